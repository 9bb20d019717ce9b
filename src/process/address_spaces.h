/*
 * A picture of each address space over time, from sideband records. /proc fills in what was mapped
 * before they began, or while they were being lost. Only first sight needs it: the kernel finds
 * mappings by itself.
 */
#pragma once

#include "base/map.h"
#include "process/sideband_record.h"

/* Zeroed is empty. */
struct spaces {
	struct map by_pid; /* the newest of each */
	uint64_t losses;
};

void spaces_deinit(struct spaces *spaces);
void spaces_apply(struct spaces *spaces, const struct sideband_record *record);

struct moment {
	uint32_t pid;
	uint32_t tid; /* its /proc entry works even if the main thread has ended */
	uint64_t time;
};

/* Borrowed until the next call of any of these. NULL if nothing executable was known there. */
struct mapping *spaces_find(struct spaces *spaces, const struct moment *moment, uint64_t address);

/* An address in the process's mapping of a file whose name begins with one of these; or 0. */
uint64_t spaces_find_named(struct spaces *spaces, const struct moment *moment,
			   const char *const *prefixes);

/* Forgets the address spaces that ended before `time`. */
void spaces_sweep(struct spaces *spaces, uint64_t time);
