/* The BPF side, as userspace sees it. Nothing else touches a program or a map. */
#pragma once

#include <sys/types.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/vec.h"
#include "bpf/abi/config.h"
#include "bpf/abi/probe.h"
#include "bpf/abi/records.h"
#include "kernel/event.h"
#include "kernel/tuning.h"

struct sampler;

typedef void record_handler(void *context, const void *record, size_t size);

/* For a recorder. */
struct pinning {
	const char *directory; /* NULL for none */
	bool adopt;	       /* take over what is pinned there */
	uint64_t first_interval;
};

struct sampler_options {
	struct pinning pinning;
	struct config config; /* all but its sizes, which come from `tuning` */
	struct tuning tuning;
	record_handler *on_record;
	void *context;
};

/* Loads the programs, and checks that they can find a mapping on this kernel. */
struct sampler *sampler_create(const struct sampler_options *options, struct error *err);
void sampler_destroy(struct sampler *sampler);

/* The set of enum feature that it uses. */
uint32_t sampler_features(const struct sampler *sampler);

/* Reports cgroups, execs and CPUs from now on. Call it before looking up the selected cgroups' ids.
 */
int sampler_watch(struct sampler *sampler, struct error *err);
int sampler_want(struct sampler *sampler, struct wanted wanted, struct error *err);
void sampler_unwant(struct sampler *sampler, struct wanted wanted);

/* Adopted pins are sampling already, but need this too. */
int sampler_start(struct sampler *sampler, const struct event *event, unsigned int frequency,
		  const struct pinning *pinning, struct error *err);
void sampler_stop(struct sampler *sampler);

/*
 * The kernel's time when a CPU went offline or came online, if it has since the last call; or 0.
 * Its perf events have then ended, and it must be restarted.
 */
uint64_t sampler_take_hotplug(struct sampler *sampler, int cpu);
int sampler_restart_cpu(struct sampler *sampler, int cpu, struct error *err);

/* Counts the waits in progress, and hands those that have no stack yet to on_record. */
void sampler_sweep_waits(struct sampler *sampler, enum sweep_kind kind);
/* Whether any wait has gone without a stack since the last call. */
bool sampler_thins_waits(struct sampler *sampler);
/* Whether such a wait has grown old since the last call. It is cheap, unlike a sweep. */
bool sampler_has_old_unsampled_wait(struct sampler *sampler);
bool sampler_still_waits(const struct sampler *sampler, struct waiter_id waiter);

/* Whether counters can count the tasks that wait for a CPU, and whether they do. */
bool sampler_sees_run_queues(const struct sampler *sampler);
bool sampler_counts_queues(const struct sampler *sampler);

/* Pins all that sampling needs, and last sampler_build_pin(), which says whose pins they are. */
int sampler_pin(struct sampler *sampler, const char *directory, struct error *err);
char *sampler_build_pin(void);

/* Stops sampling a set of cgroups until the next epoch. */
void sampler_reject(struct sampler *sampler, uint64_t cgroup_key);

/* Readable when records want attention. sampler_consume() hands all of them to on_record. */
int sampler_ring_fd(const struct sampler *sampler);
void sampler_consume(struct sampler *sampler);

struct count {
	struct count_key key;
	struct count_value value;
};

typedef VEC(struct count) count_vec;
typedef VEC(struct sample_counters) counters_vec;

union phase sampler_phase(const struct sampler *sampler);

/*
 * Counts are drained each generation. Sample counters stay in the kernel for a whole interval, one
 * or more generations, and until they are committed: a recorder does that only once the interval is
 * stored.
 */
void sampler_flip(struct sampler *sampler, bool new_epoch, bool new_interval, count_vec *counts);
/* A time of the kernel's, in microseconds, at which buckets begin. Each drain must renew it. */
void sampler_set_bucket_origin(struct sampler *sampler, uint64_t origin);
uint64_t sampler_interval(const struct sampler *sampler);

/* Replaces `counters` with those of the current or the ended interval so far. */
void sampler_read_counters(struct sampler *sampler, bool ended, counters_vec *counters);
void sampler_commit(struct sampler *sampler);

typedef VEC(struct page_event) page_event_vec;
typedef VEC(struct reclaim) reclaim_vec;

/* These two append what is new. */
void sampler_read_page_events(struct sampler *sampler, page_event_vec *events);
void sampler_take_reclaims(struct sampler *sampler, reclaim_vec *reclaims);

/* Stops following the pages of the sites that are keys in the map. It visits every sampled page. */
void sampler_forget_pages(struct sampler *sampler, const struct map *sites);

/* How often a program has counted something, whatever its weight. */
uint64_t sampler_runs(const struct sampler *sampler);

/* The samples that found the counters full since the last call. */
uint64_t sampler_take_overflow(struct sampler *sampler, enum count_kind kind);

/* How many stacks can be marked as sent in one epoch. */
size_t sampler_epoch_capacity(const struct sampler *sampler);

/* The id that samples get in the file that a helper has open as `fd` and mapped at `address`. */
bool sampler_probe_file(struct sampler *sampler, pid_t helper, uint64_t address, int fd,
			struct file_probe *probe);

/* Its symbol; the address in hex if the kernel knows none; or "" on failure. */
void sampler_name_kernel_address(struct sampler *sampler, uint64_t address,
				 char name[KERNEL_NAME_SIZE]);

/* The kernel's monotonic clock, which a time namespace may set apart from ours. */
uint64_t sampler_kernel_time(const struct sampler *sampler);
uint64_t sampler_clock_offset(const struct sampler *sampler);

/*
 * Unwind tables. Linking fails if the map of chunks is full. Before reusing an unlinked chunk's
 * words, wait for the samples in progress.
 */
bool sampler_link_chunk(struct sampler *sampler, struct chunk_key key, const struct chunk *chunk);
void sampler_unlink_chunk(struct sampler *sampler, struct chunk_key key);
void sampler_wait_for_samples(struct sampler *sampler);
void sampler_forget_rules(struct sampler *sampler);
int sampler_pool_fd(const struct sampler *sampler);
/* GENERATED_SETS of them, shared with the kernel. NULL if they cannot be mapped. */
struct generated_set *sampler_generated_rules(struct sampler *sampler);

/* Loads a runtime's gzipped object. Returns how many instructions the verifier went through, or -1.
 */
int sampler_load_unwinder(struct sampler *sampler, uint32_t runtime, struct cursor packed,
			  struct error *err);

/* Has that program run for the runtime in a file; or with NULL, no longer. */
bool sampler_set_runtime(struct sampler *sampler, uint64_t file,
			 const struct runtime_file *runtime);
bool sampler_keeps_lines(const struct sampler *sampler);
