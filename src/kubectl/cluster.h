/* A cluster, as the user's own kubectl reaches it: with its credentials, contexts and plugins. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define DEFAULT_OWN_NAMESPACE "ctrprof"
#define DEFAULT_MAX_NODES 50 /* each takes a kubectl process */

/* As they were typed. Zeroed is none. */
struct cluster_options {
	const char *kube_namespace, *selector;
	const char *context, *kubeconfig;
	const char *image, *own_namespace;
	uint64_t max_nodes;
	bool all_namespaces;
};

struct cluster {
	const struct cluster_options *options;
	int quit_fd; /* a byte on it interrupts a call, and is taken; -1 for none */
};

/* On a terminal, lets a credential plugin ask the user, which it cannot do in any later call. */
void cluster_sign_in(const struct cluster *cluster);

/* A running kubectl. Its output and its messages go to files in memory, so it never blocks. */
struct call {
	pid_t pid; /* 0 once it has ended */
	int input; /* a pipe to it */
	int output, messages;
	bool has_failed;
};

#define NO_CALL ((struct call){ .input = -1, .output = -1, .messages = -1 })

/* `words` ends with a NULL. It has a process group of its own, so Ctrl-C does not reach it. */
int call_start(struct call *call, const struct cluster *cluster, const char *const *words,
	       struct error *err);

bool call_has_ended(struct call *call);

/* Replaces `text` with its last few messages, on one line. */
void call_read_messages(const struct call *call, struct buffer *text);

/* Kills it if it still runs. */
void call_deinit(struct call *call);

/*
 * Runs kubectl to its end, with `input` unless that is NULL. The error has kubectl's own message,
 * and its code is EINTR after a signal.
 */
int cluster_run(const struct cluster *cluster, const char *const *words, const char *input,
		struct buffer *output, struct error *err);

/* Waits for a moment. Returns whether there has been a signal, and takes it. */
bool cluster_pause(const struct cluster *cluster);

/* Fills in the error for that. Returns -1. */
int cluster_interrupted(struct error *err);

/* Takes a line off `*text`, and splits it at tabs. Missing fields are "". False if there is none.
 */
bool next_row(char **text, const char **fields, size_t count);
