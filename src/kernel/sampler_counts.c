/* Takes the counts and the records without stopping the programs. */
#include <sched.h>

#include "base/clock.h"
#include "kernel/batch.h"
#include "kernel/sampler_private.h"

static const struct bpf_map *counts_map(const struct sampler *sampler, uint32_t generation)
{
	return generation & 1 ? sampler->bpf->maps.counts_odd : sampler->bpf->maps.counts_even;
}

/* The kernel writes whole records, but a read may end inside one. */
static void read_sweep(struct sampler *sampler, record_handler *on_record)
{
	scoped_fd fd = bpf_iter_create(bpf_link__fd(sampler->sweep));
	scoped_free struct deferred_record *record =
		mem_zalloc(sizeof(*record) + FRAME_SLOTS * sizeof(struct frame));
	scoped_file in = fdopen(fd, "r");

	if (in)
		take_fd(&fd);
	while (in && fread(record, sizeof(*record), 1, in)) {
		size_t frames = MIN(record->stack.frame_count, FRAME_SLOTS);

		if (fread(record + 1, sizeof(struct frame), frames, in) == frames && on_record)
			on_record(sampler->context, record,
				  sizeof(*record) + frames * sizeof(struct frame));
	}
}

void sampler_sweep_waits(struct sampler *sampler, enum sweep_kind kind)
{
	uint64_t now = clock_now() / MICROSECOND;

	if (!sampler->sweep || sampler->bpf->bss->stopped)
		return;
	sampler->bpf->bss->sweep_kind = kind;
	if (kind != SWEEP_UNWIND) {
		sampler->bpf->bss->since_last_sweep = now - (sampler->last_sweep ?: now);
		sampler->last_sweep = now;
	}
	read_sweep(sampler, sampler->on_record);
}

bool sampler_thins_waits(struct sampler *sampler)
{
	return __atomic_exchange_n(&sampler->bpf->bss->has_unsampled_waits, 0, __ATOMIC_RELAXED);
}

bool sampler_has_old_unsampled_wait(struct sampler *sampler)
{
	uint32_t now = sampler_kernel_time(sampler) / MICROSECOND;
	bool has_one = false;

	for (size_t i = 0; i < WATCH_SLOTS; i++) {
		__u32 *slot = &sampler->bpf->bss->unsampled_waits[i];
		__u32 began = __atomic_load_n(slot, __ATOMIC_RELAXED);

		if (began && (int32_t)(now - began) >= SINGLE_WAIT)
			has_one |= __atomic_compare_exchange_n(slot, &began, 0, false,
							       __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	}
	return has_one;
}

bool sampler_still_waits(const struct sampler *sampler, struct waiter_id waiter)
{
	struct wait wait;

	return !bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.waits), &waiter.task, &wait) &&
	       wait.since && wait.began == waiter.began;
}

bool sampler_sees_run_queues(const struct sampler *sampler)
{
	return sampler->bpf->bss->knows_run_queues;
}

bool sampler_counts_queues(const struct sampler *sampler)
{
	return sampler->bpf->rodata->config.queues && sampler_sees_run_queues(sampler);
}

/* The kernel must send again all that only the dead daemon knew: stacks, and files to open. */
void sampler_take_over(struct sampler *sampler)
{
	struct sampler_bpf__bss *bss = sampler->bpf->bss;

	bss->interval -=
		(bss->interval & 1) != bss->phase.page; /* it died in the middle of a flip */
	memcpy(sampler->overflow, bss->overflow_stored, sizeof(sampler->overflow));
	batch_empty(counts_map(sampler, bss->phase.generation + 1));
	batch_empty(sampler->bpf->maps.chunks);
	batch_empty(sampler->bpf->maps.runtime_files);
	batch_empty(sampler->bpf->maps.sent);
	if (sampler->sweep) {
		/* The waits in progress have stacks that died with it. They begin afresh. */
		bss->sweep_kind = SWEEP_COUNT;
		read_sweep(sampler, NULL);
		bss->stopped = true;
		sampler_wait_for_samples(sampler);
		batch_empty(sampler->bpf->maps.waits);
		batch_empty(sampler->bpf->maps.shares);
		bss->waits_used = 0;
		bss->stopped = false;
	}
	sampler_forget_rules(sampler);
	sampler_wait_for_samples(sampler);
}

int sampler_ring_fd(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.ring);
}

/* All that is in the ring now, but not all that keeps coming: other work must get its turn. */
void sampler_consume(struct sampler *sampler)
{
	sampler->allowance = bpf_map__max_entries(sampler->bpf->maps.ring);
	ring_buffer__consume(sampler->ring);
}

static void wait_while_odd(const __u64 *sequence)
{
	__u64 seen = __atomic_load_n(sequence, __ATOMIC_ACQUIRE);

	while ((seen & 1) && __atomic_load_n(sequence, __ATOMIC_ACQUIRE) == seen)
		sched_yield();
}

void sampler_wait_for_samples(struct sampler *sampler)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++) {
		wait_while_odd(&sampler->cpus[cpu].sequence);
		wait_while_odd(&sampler->cpus[cpu].page_sequence);
	}
}

union phase sampler_phase(const struct sampler *sampler)
{
	return sampler->bpf->bss->phase;
}

static void add_count(void *counts, const void *key, const void *value)
{
	vec_push((count_vec *)counts, (struct count){ *(const struct count_key *)key,
						      *(const struct count_value *)value });
}

static void add_counters(void *counters, const void *key, const void *value)
{
	vec_push((counters_vec *)counters, *(const struct sample_counters *)value);
}

static void drop_unused_share(void *map, const void *key, const void *value)
{
	if (((const struct share_use *)value)->waits <= 0)
		bpf_map_delete_elem(bpf_map__fd(map), key);
}

void sampler_flip(struct sampler *sampler, bool new_epoch, bool new_interval, count_vec *counts)
{
	union phase next = sampler_phase(sampler);
	const struct bpf_map *ended = counts_map(sampler, next.generation++);

	/* Each CPU remembers a verdict for a phase, so an old one must not reach the next. */
	if (new_epoch)
		batch_empty(sampler->bpf->maps.verdicts);
	next.epoch += new_epoch;
	next.page = (sampler->bpf->bss->interval += new_interval) & 1;
	__atomic_store_n(&sampler->bpf->bss->phase.word, next.word, __ATOMIC_SEQ_CST);
	sampler_wait_for_samples(sampler);

	counts->count = 0;
	batch_read(ended, true, add_count, counts);
	if (new_epoch) {
		batch_empty(sampler->bpf->maps.sent);
		batch_empty(sampler->bpf->maps.hints);
		batch_empty(sampler->bpf->maps.verdicts);
		batch_read(sampler->bpf->maps.shares, false, drop_unused_share,
			   sampler->bpf->maps.shares);
	}

	/* A newer sample's half-written record would hide the ended generation's behind it. */
	sampler_wait_for_samples(sampler);
	sampler_consume(sampler);
}

void sampler_set_bucket_origin(struct sampler *sampler, uint64_t origin)
{
	sampler->bpf->bss->bucket_origin = origin;
}

uint64_t sampler_interval(const struct sampler *sampler)
{
	return sampler->bpf->bss->interval;
}

static const struct bpf_map *counters_map(const struct sampler *sampler, bool ended)
{
	bool current_is_odd = sampler_phase(sampler).page;

	return current_is_odd != ended ? sampler->bpf->maps.counters_odd
				       : sampler->bpf->maps.counters_even;
}

void sampler_read_counters(struct sampler *sampler, bool ended, counters_vec *counters)
{
	counters->count = 0;
	batch_read(counters_map(sampler, ended), false, add_counters, counters);
}

void sampler_commit(struct sampler *sampler)
{
	batch_empty(counters_map(sampler, true));
	memcpy(sampler->bpf->bss->overflow_stored, sampler->overflow, sizeof(sampler->overflow));
}

static void add_reclaim(void *reclaims, const void *key, const void *value)
{
	vec_push((reclaim_vec *)reclaims, *(const struct reclaim *)value);
}

void sampler_take_reclaims(struct sampler *sampler, reclaim_vec *reclaims)
{
	batch_read(sampler->bpf->maps.reclaims, true, add_reclaim, reclaims);
}

uint64_t sampler_runs(const struct sampler *sampler)
{
	uint64_t steps = 0;

	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++)
		steps += __atomic_load_n(&sampler->cpus[cpu].sequence, __ATOMIC_RELAXED);
	return steps / 2;
}

uint64_t sampler_take_overflow(struct sampler *sampler, enum count_kind kind)
{
	uint64_t before = sampler->overflow[kind], all = 0;

	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++)
		all += __atomic_load_n(&sampler->cpus[cpu].overflow[kind], __ATOMIC_RELAXED);
	sampler->overflow[kind] = all;
	return all - before;
}

size_t sampler_epoch_capacity(const struct sampler *sampler)
{
	return bpf_map__max_entries(sampler->bpf->maps.sent);
}
