/* Per-CPU rings of perf's records about processes and mappings, merged by time. */
#pragma once

#include "kernel/tuning.h"
#include "process/sideband_record.h"

struct sideband;

struct sideband *sideband_create(const struct tuning *tuning, struct error *err);
void sideband_destroy(struct sideband *sideband);

/* Replaces the ring of a CPU that has gone offline or come online. Read the old one first. */
int sideband_open_cpu(struct sideband *sideband, int cpu, struct error *err);

/* Readable when a ring is filling up. Until then, records wait to be asked for. */
int sideband_fd(const struct sideband *sideband);

typedef void sideband_handler(void *context, const struct sideband_record *record);

/* Delivers the records up to `time`, oldest first. A later one may need one not yet written. */
void sideband_read(struct sideband *sideband, uint64_t time, sideband_handler *handle,
		   void *context);

/*
 * Whether MMAP2 records with build ids can be had without harm. Linux leaves their flag set on the
 * same record for every other perf user, whose inode numbers then pass for a build id, and
 * `perf record` crashes. Where it does, the sampler sends files' first pages instead.
 */
bool sideband_build_ids_are_safe(void);
