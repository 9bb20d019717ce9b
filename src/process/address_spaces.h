/*
 * The executable mappings of each process over time, from sideband records. /proc fills in what
 * was mapped before they began, or while they were being lost. BPF finds mappings by itself, so
 * only deferred unwinding and JITs need this.
 *
 * Reading /proc/PID/maps takes the process's mmap_lock, so a helper does it.
 */
#pragma once

#include "base/waiter.h"
#include "process/sideband_record.h"
#include "sandbox/sandbox.h"

struct address_spaces;

/* With no sandbox, /proc is never read. */
struct address_spaces *address_spaces_create(struct sandbox *sandbox);
void address_spaces_destroy(struct address_spaces *spaces);

void address_spaces_apply(struct address_spaces *spaces, const struct sideband_record *record);

/* A process at the time of a sample. */
struct moment {
	uint32_t pid;
	uint32_t tid;	    /* its /proc entry works even if the main thread has ended */
	uint64_t time;	    /* by the kernel's clock */
	uint64_t arrival;   /* by ours. /proc is not read again if it was read after this */
	uint64_t owner;	    /* of any job that this takes */
	struct vma witness; /* a mapping that BPF saw then, or zeros */
};

/* LOOKUP_FAILED if nothing executable was there. The mapping is borrowed until the next change. */
enum lookup address_spaces_find(struct address_spaces *spaces, const struct moment *moment,
				uint64_t address, struct waiter *waiter, struct mapping **mapping);

typedef VEC(struct mapping *) mapping_pointer_vec;

/* Appends all of the process's mappings, borrowed likewise. Some may have been unmapped since. */
enum lookup address_spaces_list(struct address_spaces *spaces, const struct moment *moment,
				struct waiter *waiter, mapping_pointer_vec *mappings);

/* Forgets the address spaces that ended before `time`. */
void address_spaces_sweep(struct address_spaces *spaces, uint64_t time);

size_t address_spaces_count(const struct address_spaces *spaces);
uint64_t address_spaces_losses(const struct address_spaces *spaces);
