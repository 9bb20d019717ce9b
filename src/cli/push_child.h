/* The `ctrprof push` that a recorder's daemon keeps running. */
#pragma once

#include "cli/options.h"
#include "recorder/archive.h"

struct push_child {
	const struct archive *store;
	const struct buffer *words; /* its options, each ending in a NUL; empty for no pushing */
	pid_t pid;
	uint64_t started;
};

/* Fails if the options for pushing are wrong. There need not be any. */
int push_child_check_options(const struct options *options, struct error *err);

/* Starts it unless it runs. It takes a struct push_child. */
void push_child_tend(void *child);

/* Lets it send what is stored, which takes a few seconds at most. */
void push_child_stop(struct push_child *child);
