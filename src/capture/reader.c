#include "capture/reader.h"

#include "base/hash.h"
#include "base/log.h"
#include "container/selection.h"
#include "kernel/perf.h"

#define DRAIN_INTERVAL (500 * MILLISECOND)
#define EPOCH_LENGTH (30 * SECOND)

/* Waits with no stack are looked for this often, until this long after the last one. */
#define WATCH_INTERVAL (20 * MILLISECOND)
#define WATCH_TIME (10 * SECOND)
/* The sweeps that find them take at most one part in this of a CPU. */
#define WATCH_SHARE 50

/* For samples whose context was lost with them. */
#define CONTEXT_UNKNOWN 2

static const enum flaw losses[LOSSES] = {
	[LOSS_COUNTS_FULL] = FLAW_COUNTS_FULL,
	[LOSS_RING_FULL] = FLAW_RING_FULL,
	[LOSS_THREADS_FULL] = FLAW_THREADS_FULL,
};

void reader_deinit(struct reader *reader)
{
	map_deinit_with(&reader->counters_seen, free);
	memory_watch_deinit(&reader->memory);
	vec_free(&reader->counts);
	vec_free(&reader->counters);
}

static struct context *get_or_create_context(struct reader *reader, const struct task_context *ids,
					     uint32_t pid)
{
	struct context *context =
		task_contexts_get_or_create(reader->parts->contexts, ids, (pid_t)pid);

	/* The kernel rejects cgroups, and a namespace may share its cgroup with others. */
	if (context->is_rejected && reader->options->selector->grouping.by != BY_NS)
		sampler_reject(reader->parts->sampler, context->cgroup_key);
	return context;
}

/* ---- Records ---- */

static void take_deferred(struct reader *reader, const struct deferred_record *record)
{
	struct context *context = get_or_create_context(reader, &record->context, record->key.pid);
	struct process_ref process = process_ref_of(context, record->key.pid, record->tid);

	reader->saw_foreign_pid |= !record->key.pid && !context->is_outside;
	if (!context->is_rejected && (int32_t)(record->generation - reader->first_generation) >= 0)
		deferred_add(reader->parts->deferred, record, &process);
}

static void take_exec(struct reader *reader, const struct exec_record *record)
{
	struct context *context = get_or_create_context(reader, &record->context, record->pid);
	struct process_ref process = process_ref_of(context, record->pid, record->pid);

	if (!context->is_rejected)
		roots_hold(reader->parts->roots, &process);
}

static void take_code(void *data, const struct code_record *record)
{
	struct reader *reader = data;
	struct context *context = get_or_create_context(reader, &record->context, record->pid);
	struct process_ref process = process_ref_of(context, record->pid, record->pid);

	codes_add(reader->parts->codes, record, &process,
		  sampler_phase(reader->parts->sampler).epoch);
}

static void take_jit(void *data, const struct jit_record *record)
{
	struct reader *reader = data;
	struct context *context = get_or_create_context(reader, &record->context, record->pid);
	struct process_ref process = process_ref_of(context, record->pid, record->pid);

	if (!context->is_rejected)
		jits_announce(reader->parts->jits, record, &process);
}

static void take_other(struct reader *reader, const struct other_record *record)
{
	get_or_create_context(reader, &record->context, record->pid);
	free(map_set(&reader->parts->others, record->id, mem_dup(record, sizeof(*record))));
}

static void take_kill(struct reader *reader, const struct kill_record *record)
{
	memory_watch_note_kill(&reader->memory,
			       get_or_create_context(reader, &record->context, record->pid),
			       record);
}

static void take_cgroup(struct reader *reader, const struct cgroup_record *record)
{
	bool is_too_long = strlen(record->path) >= MAX_CGROUP_PATH - 1;
	struct cgroup_life news = {};

	*(record->type == RECORD_RMDIR ? &news.removed : &news.created) =
		record->time + reader->aggregate->clocks.kernel_to_epoch;
	task_contexts_note_cgroup(reader->parts->contexts, (int)record->slot, record->id,
				  is_too_long ? NULL : record->path, news);
	if (selection_follow(reader->parts->sampler, reader->options->hierarchies,
			     reader->options->selector, record))
		reader->epoch_start = 0;
}

void reader_take_record(void *data, const void *record, size_t size)
{
	enum record_type type = *(const __u32 *)record;
	const struct stack_record *stack = record;
	struct reader *reader = data;

	/* Each of these has left a mark in the kernel, so that it is sent once in an epoch. */
	reader->epoch_marks += type == RECORD_STACK || type == RECORD_EXEC || type == RECORD_CODE ||
			       type == RECORD_JIT || type == RECORD_OTHER;
	switch (type) {
	case RECORD_STACK:
		stacks_add(&reader->parts->stacks, stack, (const struct frame *)(stack + 1));
		jits_prefetch(reader->parts->jits, (const struct frame *)(stack + 1),
			      stack->frame_count);
		break;
	case RECORD_PAGE:
		deferred_add_page(reader->parts->deferred, record);
		break;
	case RECORD_DEFERRED:
		take_deferred(reader, record);
		break;
	case RECORD_EXEC:
		take_exec(reader, record);
		break;
	case RECORD_CODE:
		take_code(reader, record);
		break;
	case RECORD_JIT:
		take_jit(reader, record);
		break;
	case RECORD_OTHER:
		take_other(reader, record);
		break;
	case RECORD_KILL:
		take_kill(reader, record);
		break;
	case RECORD_HOTPLUG:
		reader->saw_hotplug = true;
		break;
	case RECORD_MKDIR:
	case RECORD_RMDIR:
		take_cgroup(reader, record);
	}
}

static void add_count(const struct reader *reader, struct entry *entry, const struct count *count)
{
	entry->value.count += count->value.count;
	entry->value.time += count->value.time;
	entry->value.waits += count->value.waits;
	entry->value.longest = MAX(entry->value.longest, count->value.longest);
	if (count->key.timing && count->value.count)
		vec_push(&entry->spans, timing_span_of(&reader->aggregate->clocks, count));
}

static void take_unwound(void *data, const struct deferred_record *record,
			 const struct stack_record *stack, const struct frame *frames)
{
	struct reader *reader = data;
	struct entry entry = { .kind = stack ? ENTRY_STACK : ENTRY_LOST,
			       .context = get_or_create_context(reader, &record->context, 0),
			       .key = record->key,
			       .generation = record->generation,
			       .loss = stack ? FLAW_NONE : FLAW_BACKLOG_FULL };

	if (stack) {
		entry.key.stack = stacks_add(&reader->parts->stacks, stack, frames);
		jits_prefetch(reader->parts->jits, frames, stack->frame_count);
	}
	add_count(reader, &entry,
		  &(struct count){ record->key,
				   { .count = record->weight, .time = record->cpu_time } });
	aggregate_add(reader->aggregate, entry);
}

static void prefetch(void *reader, struct file *file, const struct process_ref *process)
{
	symbolizer_prefetch(((struct reader *)reader)->parts->symbolizer, file, process);
}

struct deferred_observer reader_observer(struct reader *reader)
{
	return (struct deferred_observer){ take_unwound, prefetch, take_code, take_jit, reader };
}

static void take_sideband(void *data, const struct sideband_record *record)
{
	const struct mapping *mapping = &record->mapping;
	struct parts *parts = data;

	if (record->type == SIDEBAND_KERNEL_SYMBOL)
		kernel_symbols_announce(&parts->kernel_symbols, mapping->start, mapping->end,
					mapping->path);
	else
		address_spaces_apply(parts->spaces, record);
}

/* After the sampler's ring, so that what is known of mappings is never older than a sample. */
static void read_sideband(struct parts *parts)
{
	sideband_read(parts->sideband, sampler_kernel_time(parts->sampler), take_sideband, parts);
}

/* A CPU that has come online ran for a moment with no sideband ring, which is a loss. */
static void follow_hotplugs(struct reader *reader)
{
	struct parts *parts = reader->parts;
	struct error err;

	reader->saw_hotplug = false;
	for (int cpu = 0; cpu < perf_cpu_count(); cpu++) {
		uint64_t time = sampler_take_hotplug(parts->sampler, cpu);

		if (!time)
			continue;
		read_sideband(parts);
		if (sideband_open_cpu(parts->sideband, cpu, &err) ||
		    sampler_restart_cpu(parts->sampler, cpu, &err))
			log_warning("CPU %d came online and is not sampled: %s", cpu, err.text);
		take_sideband(parts,
			      &(struct sideband_record){ .type = SIDEBAND_LOST, .time = time });
		log_detail("CPU %d went offline or came online", cpu);
	}
}

void reader_begin_watch(struct reader *reader)
{
	reader->watch_until = reader->options->event->with_waits ? clock_now() + WATCH_TIME : 0;
	reader->next_watch = reader->watch_until ? 0 : UINT64_MAX;
}

/* A wait that was not picked can be unwound only from outside, and only while it lasts. */
static void watch_waits(struct reader *reader)
{
	struct sampler *sampler = reader->parts->sampler;
	uint64_t now = clock_now(), pause = WATCH_INTERVAL;

	if (now < reader->next_watch && reader->next_watch != UINT64_MAX)
		return;
	if (sampler_thins_waits(sampler))
		reader->watch_until = now + WATCH_TIME;
	if (now < reader->watch_until && sampler_has_old_unsampled_wait(sampler)) {
		uint64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID);

		sampler_sweep_waits(sampler, SWEEP_UNWIND);
		pause = MAX(pause, WATCH_SHARE * (clock_read(CLOCK_THREAD_CPUTIME_ID) - used));
	}
	reader->next_watch = now < reader->watch_until ? now + pause : UINT64_MAX;
}

void reader_poll(struct reader *reader)
{
	memory_watch_read(&reader->memory);
	sampler_consume(reader->parts->sampler);
	memory_watch_apply(&reader->memory);
	if (reader->options->event->with_waits)
		watch_waits(reader);
	read_sideband(reader->parts);
	if (reader->saw_hotplug)
		follow_hotplugs(reader);
}

/* ---- Counts ---- */

/* All that is known of its time is that it was counted since the drain before. */
static void add_lost(struct reader *reader, struct entry entry, enum flaw loss, uint64_t count)
{
	struct span span = timing_span_between(&reader->aggregate->clocks, reader->previous_drain,
					       reader->last_drain, count);

	entry.kind = ENTRY_LOST;
	entry.loss = loss;
	entry.value.count = count;
	if (count && reader->options->times)
		vec_push(&entry.spans, span);
	aggregate_add(reader->aggregate, entry);
}

static void add_total(struct reader *reader, struct entry entry, enum entry_kind kind,
		      uint64_t count)
{
	entry.kind = kind;
	entry.value.count = count;
	aggregate_add(reader->aggregate, entry);
}

static void add_taken(struct reader *reader, struct entry entry, uint64_t count)
{
	add_total(reader, entry, ENTRY_TAKEN, count);
	if (!entry.is_wait || reader->options->event->measure == MEASURE_NONE)
		*(entry.context->is_rejected ? &reader->taken_in_vain : &reader->taken) += count;
}

static void add_counters(struct reader *reader, const struct sample_counters *counters,
			 uint32_t generation)
{
	struct entry entry = { .context = get_or_create_context(reader, &counters->context, 0),
			       .generation = generation };

	add_total(reader, entry, ENTRY_QUEUED, counters->queued);
	add_total(reader, entry, ENTRY_UNLISTED, counters->unlisted);
	for (int kind = 0; kind < COUNT_KINDS; kind++) {
		entry.is_wait = kind == COUNT_WAITS;
		add_taken(reader, entry, counters->accounts[kind].taken);
		for (int loss = 0; loss < LOSSES; loss++)
			add_lost(reader, entry, losses[loss], counters->accounts[kind].lost[loss]);
	}
}

/* Returns whether anything is left. */
static bool subtract_counters(struct sample_counters *counters, const struct sample_counters *seen)
{
	uint64_t news = counters->unlisted -= seen->unlisted;

	news |= counters->queued -= seen->queued;
	for (int kind = 0; kind < COUNT_KINDS; kind++) {
		news |= counters->accounts[kind].taken -= seen->accounts[kind].taken;
		for (int loss = 0; loss < LOSSES; loss++)
			news |= counters->accounts[kind].lost[loss] -=
				seen->accounts[kind].lost[loss];
	}
	return news;
}

void reader_read_counters(struct reader *reader, bool ended, uint32_t generation)
{
	sampler_read_counters(reader->parts->sampler, ended, &reader->counters);
	vec_for_each(counters, &reader->counters) {
		scoped_free struct sample_counters *seen =
			map_set(&reader->counters_seen, counters->context.id,
				mem_dup(counters, sizeof(*counters)));

		if (subtract_counters(counters, seen ?: &(struct sample_counters){}))
			add_counters(reader, counters, generation);
	}
	if (ended)
		map_deinit_with(&reader->counters_seen, free);
}

static void add_overflow(struct reader *reader, enum count_kind kind, uint32_t generation)
{
	uint64_t count = sampler_take_overflow(reader->parts->sampler, kind);

	if (!count)
		return;

	struct entry entry = {
		.context = get_or_create_context(
			reader, &(struct task_context){ .id = CONTEXT_UNKNOWN }, 0),
		.generation = generation,
		.is_wait = kind == COUNT_WAITS,
	};

	add_taken(reader, entry, count);
	add_lost(reader, entry, FLAW_CONTEXTS_FULL, count);
}

/* Counts that differ only in their time become one entry, so that their stack is looked up once. */
static void add_counts(struct reader *reader, uint32_t generation)
{
	scoped_vec VEC(struct entry) entries = {};
	scoped_map by_key = {};

	vec_reserve(&entries, reader->counts.count);
	vec_for_each(count, &reader->counts) {
		uint64_t key = hash_bytes(0, &count->key, offsetof(struct count_key, timing));
		struct entry *entry = map_get(&by_key, key);

		if (!entry) {
			entry = &entries.items[entries.count++];
			*entry = (struct entry){
				.context = task_contexts_find(reader->parts->contexts,
							      count->key.context),
				.key = count->key,
				.generation = generation,
				.is_wait = count->key.wait,
			};
			map_set(&by_key, key, entry);
		}
		add_count(reader, entry, count);
	}
	vec_for_each(entry, &entries)
		aggregate_add(reader->aggregate, *entry);
}

void reader_drain(struct reader *reader, bool end_interval)
{
	struct sampler *sampler = reader->parts->sampler;
	bool is_recorder = reader->options->pinning.directory, ends = end_interval || !is_recorder;
	uint32_t generation = sampler_phase(sampler).generation;
	uint64_t now = clock_now();
	bool new_epoch = now - reader->epoch_start > EPOCH_LENGTH ||
			 reader->epoch_marks > sampler_epoch_capacity(sampler) * 3 / 4;

	if (new_epoch) {
		reader->epoch_start = now;
		reader->epoch_marks = 0;
	}
	sampler_sweep_waits(sampler, SWEEP_COUNT);
	timing_align_buckets(&reader->aggregate->clocks, sampler);
	reader->previous_drain = reader->last_drain;
	reader->last_drain = now;
	reader->next_drain = now + DRAIN_INTERVAL;
	memory_watch_read(&reader->memory);
	sampler_flip(sampler, new_epoch, ends, &reader->counts);
	read_sideband(reader->parts);
	follow_hotplugs(reader); /* their records are lost if the ring is full */

	reader_read_counters(reader, ends, generation);
	if (!is_recorder)
		sampler_commit(sampler);
	for (int kind = 0; kind < COUNT_KINDS; kind++)
		add_overflow(reader, kind, generation);
	add_counts(reader, generation);
	memory_watch_drain(&reader->memory, generation, now, end_interval);
}
