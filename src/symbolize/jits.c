#include "symbolize/jits.h"

#include <sys/syscall.h>

#include "base/log.h"
#include "base/text.h"
#include "base/usage.h"
#include "runtimes/runtime.h"
#include "symbolize/jit_lookup.h"
#include "symbolize/jit_reading.h"

#define IDLE_TIME (60 * SECOND)
#define IN_USE_TIME (12 * SECOND)
#define SHORTEST_LOOK_INTERVAL (200 * MILLISECOND)
#define LONGEST_LOOK_INTERVAL (30 * SECOND)
/* Taking names in is the event loop's work, so a file that is behind is read only this often. */
#define READ_INTERVAL (100 * MILLISECOND)
#define LONGEST_CATCHING_UP (2 * SECOND) /* when the run has ended */
#define LOOKUP_INTERVAL (40 * MILLISECOND)
#define LOOKUP_IN_USE_TIME (2 * SECOND)

struct jit {
	struct jit_process process;
	struct jit_reading reading;
	struct jit_lookup lookup;
	const struct jit_ops *runtime; /* NULL unless one was recognised */
	void *state;		       /* that runtime's */
	struct jit_report report;
	bool has_looked;  /* at its mappings, at least once */
	bool is_released; /* it has ended, and nothing of its container is held */
	uint64_t first_seen, last_used, ended_at;
	uint64_t next_look, next_read;
	uint64_t wanted_as_of; /* samples wait for its files to be read as they were at this time */
};

struct jits {
	struct jits_options options;
	struct map by_process;
	uint64_t hurry_since, deadline;
	bool has_trimmed;
};

static void release(struct jit *jit)
{
	if (jit->state)
		jit->runtime->end(take_ptr(jit->state));
	sandbox_release_box(jit->process.sandbox, &jit->report.map_box);
	jit_reading_release(&jit->reading);
	jit_lookup_release(&jit->lookup);
	fd_close(&jit->process.pidfd);
	jit->is_released = true;
}

static void destroy_jit(void *value)
{
	struct jit *jit = value;

	release(jit);
	jit_reading_deinit(&jit->reading);
	jit_lookup_deinit(&jit->lookup);
	free(jit);
}

void jits_announce(struct jits *jits, const struct jit_record *record,
		   const struct process_ref *process)
{
	struct jit *jit = map_get(&jits->by_process, record->process);

	if (jit)
		jit->last_used = clock_now();
	if (jit || !record->pid)
		return;
	jit = mem_new(struct jit);
	jit->process = (struct jit_process){
		.sandbox = jits->options.sandbox,
		.owner = process->owner,
		.pid = (pid_t)record->pid,
		.own_pid = (pid_t)record->birth.own_pid,
		.pidfd = (int)syscall(SYS_pidfd_open, record->pid, 0),
		.attaching = jits->options.attaching,
	};
	jit->lookup = (struct jit_lookup){ .sandbox = jits->options.sandbox,
					   .roots = jits->options.roots,
					   .spaces = jits->options.spaces,
					   .process = *process,
					   .with_lines = jits->options.with_lines };
	jit->report.map_box = -1;
	jits->deadline = clock_now();
	jit->first_seen = jit->last_used = clock_now();
	jit_reading_init(&jit->reading, jits->options.sandbox, jits->options.roots, process);
	jit->reading.began =
		clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) + record->birth.time;
	jit->reading.paths[JIT_PERF_MAP] = mem_printf("/tmp/perf-%u.map", record->birth.own_pid);
	jit_reading_start(&jit->reading);
	map_set(&jits->by_process, record->process, jit);
}

/* ---- What it is ---- */

/* A runtime with state of its own is believed only if its file holds it. False while that is read.
 */
static bool try_runtime(struct jits *jits, struct jit *jit, const struct mapping *mapping)
{
	uint32_t id = runtime_owning(mapping->path);
	const struct jit_ops *runtime = id ? runtime_by_id(id)->jit : NULL;
	struct file_query query = { jit->reading.process, *mapping, NULL };
	struct vma vma = { .start = mapping->start,
			   .end = mapping->end,
			   .offset = mapping->offset };
	struct file *file;

	if (!runtime || !(runtime->begin || runtime->look_up)) {
		jit->runtime = runtime;
		return true;
	}
	if (binary_cache_resolve(jits->options.cache, &query, NULL, &file) == LOOKUP_PENDING)
		return false;
	if (!file || !file->runtime || file->runtime->runtime != id)
		return true;
	jit->runtime = runtime;
	if (runtime->begin)
		jit->state = runtime->begin(&jit->process, file->runtime,
					    runtime_globals(file->runtime, &vma));
	if (runtime->look_up && file->runtime->is_supported && !jits->options.native_only) {
		jit->lookup.runtime = id;
		jit->lookup.version = file->runtime->version;
	}
	return true;
}

/* Its mappings say what it is. One that writes a jitdump maps that, for perf to find. */
static void look_at(struct jits *jits, struct jit *jit)
{
	const struct process_ref *process = &jit->reading.process;
	struct moment moment = { process->pid,	  process->tid,	  UINT64_MAX,
				 jit->first_seen, process->owner, {} };
	scoped_vec mapping_pointer_vec mappings = {};
	uint64_t now = clock_now();

	if (address_spaces_list(jits->options.spaces, &moment, NULL, &mappings) == LOOKUP_PENDING)
		return;
	vec_for_each(mapping, &mappings) {
		const char *name = text_basename((*mapping)->path);

		if (text_after(name, "jit-") && text_ends_with(name, ".dump") &&
		    !jit->reading.paths[JIT_DUMP]) {
			jit->reading.paths[JIT_DUMP] = mem_strdup((*mapping)->path);
			jit->wanted_as_of = clock_now();
		} else if (!jit->runtime && !try_runtime(jits, jit, *mapping)) {
			return;
		}
	}
	if (!jit->lookup.runtime)
		jit_lookup_release(&jit->lookup);
	jit->has_looked = true;
	jit->next_look = now + MIN(MAX(now - jit->first_seen, SHORTEST_LOOK_INTERVAL),
				   LONGEST_LOOK_INTERVAL);
	if (!jit->state)
		jit->process.lacks_names = false;
}

/* ---- When its files are read ---- */

static void tend_runtime(struct jit *jit)
{
	uint64_t names_as_of = jit->report.names_as_of;

	jit->process.has_perf_map = jit->reading.files[JIT_PERF_MAP].path_fd >= 0;
	jit->runtime->tend(jit->state, &jit->report);
	jit->reading.rewrites_map = jit->report.rewrites_map;
	if (jit->report.names_as_of != names_as_of)
		jit->wanted_as_of = clock_now();
}

static void tend_files(struct jits *jits, struct jit *jit)
{
	struct jit_reading *reading = &jit->reading;
	uint64_t now = clock_now();

	if (job_is_pending(&reading->job) || jit->report.is_writing)
		return;
	if (jit->report.map_box >= 0) {
		jit_reading_take_map(reading, &jit->report.map_box);
	} else if (reading->is_behind ? jits->hurry_since || now >= jit->next_read
				      : reading->read_at < jit->wanted_as_of) {
		jit->next_read = now + READ_INTERVAL;
		jit_reading_start(reading);
	} else if (jit->ended_at && jit->has_looked && !reading->is_behind) {
		release(jit);
	}
}

static void tend(struct jits *jits, struct jit *jit)
{
	const struct context *context =
		task_contexts_find(jits->options.contexts, jit->reading.process.context);
	bool is_in_use =
		context && !context->is_rejected && jit->last_used + IN_USE_TIME > clock_now();

	/* All that it wrote is read before it is let go. */
	if (!jit->ended_at && !jit_process_is_alive(&jit->process))
		jit->ended_at = jit->wanted_as_of = clock_now();
	if (!jit->has_looked || (is_in_use && !jit->ended_at && jit->process.lacks_names &&
				 clock_now() >= jit->next_look))
		look_at(jits, jit);
	jit->process.is_wanted = is_in_use && context->is_accepted;
	jit->process.hurry_since = jits->hurry_since;
	/* Whether it had a perf map must be known before it is asked to write one. */
	if (jit->state && jit->reading.read_at)
		tend_runtime(jit);
	jit_lookup_tend(&jit->lookup);
	if (!jit->has_looked ||
	    (jit->lookup.runtime && jit->last_used + LOOKUP_IN_USE_TIME > clock_now()))
		jits->deadline = clock_now() + LOOKUP_INTERVAL;
	tend_files(jits, jit);
}

static bool drop_if_idle(void *value, void *now)
{
	const struct jit *jit = value;

	if (jit->report.is_writing ||
	    *(uint64_t *)now - jit->last_used < (jit->is_released ? IN_USE_TIME : IDLE_TIME))
		return false;
	destroy_jit(value);
	return true;
}

/* Returns whether all names are within their limit. */
static bool trim_heaviest(struct jits *jits)
{
	scoped_usage usage = {};
	struct jit *jit;

	map_for_each(jit, &jits->by_process)
		usage_add(&usage, jit->process.owner,
			  jit->reading.symbols.memory + jit->lookup.symbols.memory);
	if (usage.total <= MAX_ALL_JIT_MEMORY)
		return true;
	if (!jits->has_trimmed)
		log_detail(
			"names of generated code have outgrown %lu MiB, so the container with the most loses its oldest",
			MAX_ALL_JIT_MEMORY / MIB);
	jits->has_trimmed = true;
	map_for_each(jit, &jits->by_process) {
		if (jit->process.owner == usage.heaviest) {
			jit_symbols_trim(&jit->reading.symbols,
					 jit->reading.symbols.memory / 8 * 7);
			jit_symbols_trim(&jit->lookup.symbols, jit->lookup.symbols.memory / 8 * 7);
		}
	}
	return false;
}

void jits_tend(struct jits *jits)
{
	struct jit *jit;

	map_remove_if(&jits->by_process, drop_if_idle, &(uint64_t){ clock_now() });
	jits->deadline = UINT64_MAX;
	map_for_each(jit, &jits->by_process)
		if (!jit->is_released)
			tend(jits, jit);
	while (!trim_heaviest(jits))
		;
}

uint64_t jits_deadline(const struct jits *jits)
{
	return jits->deadline;
}

/* ---- Its names ---- */

static void want(struct jit *jit, uint64_t address)
{
	if (jit->lookup.runtime || !jit->has_looked)
		jit_lookup_want(&jit->lookup, address);
}

void jits_prefetch(struct jits *jits, const struct frame *frames, size_t count)
{
	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		struct jit *jit =
			frame_kind(frame) == FRAME_JIT ? jits_find(jits, frame->object) : NULL;

		if (jit)
			want(jit, frame->position & ~FRAME_JIT_BIT);
	}
}

/* Whether its files are being read or are about to be, as they were at `time` or later. */
static bool is_reading(struct jit *jit, uint64_t time)
{
	jit->wanted_as_of = MAX(jit->wanted_as_of, time);
	return !jit->has_looked || jit->report.is_identifying || jit->report.map_box >= 0 ||
	       (job_is_pending(&jit->reading.job) && !jit->reading.is_behind) ||
	       (!jit->reading.is_behind && !jit->report.is_writing &&
		jit->reading.read_at < jit->wanted_as_of);
}

bool jit_is_ready(struct jit *jit, uint64_t address, uint64_t time, enum patience patience)
{
	uint64_t hurry_since = jit->process.hurry_since;

	jit->last_used = clock_now();
	if (jit->is_released || patience < WAIT_FOR_SYMBOLS)
		return true;
	want(jit, address);
	if (is_reading(jit, time) || jit_lookup_is_pending(&jit->lookup, address))
		return false;
	if (jit_symbols_find(&jit->lookup.symbols, address))
		return true;
	/* A name that is there may be replaced by one that is not read yet. */
	if (jit->reading.is_behind)
		return hurry_since ? jit->last_used - hurry_since > LONGEST_CATCHING_UP
				   : patience < WAIT_FOR_DOWNLOADS;
	if (jit_symbols_find(&jit->reading.symbols, address) || jit->report.names_as_of > time)
		return true;
	jit->process.lacks_names |= !jit->report.is_writing;
	if (jit->report.is_writing ||
	    (jit->report.can_be_asked && jit->process.is_wanted && !jit->ended_at))
		return patience < WAIT_FOR_DOWNLOADS;
	if (patience < WAIT_FOR_FILES || !jit->reading.paths[JIT_DUMP])
		return true;
	/* A jitdump is written through a buffer, so its names may come late. */
	if (jit->last_used >= jit->next_read)
		jit->wanted_as_of = jit->last_used;
	return false;
}

const struct jit_symbol *jit_find_symbol(const struct jit *jit, uint64_t address, bool *is_method)
{
	const struct jit_symbol *method = jit_symbols_find(&jit->lookup.symbols, address);

	*is_method = method;
	return method ?: jit_symbols_find(&jit->reading.symbols, address);
}

enum problem jit_problem(const struct jit *jit)
{
	if (jit->reading.symbols.has_dropped)
		return PROBLEM_NAMES_DROPPED;
	return jit->reading.has_names || jit->lookup.symbols.memory ? PROBLEM_NOT_IN_MAP : jit->report.problem ?: PROBLEM_NO_MAP;
}

enum flaw jit_truncation(const struct jit *jit)
{
	return jit->report.truncation;
}

struct jit *jits_find(const struct jits *jits, uint64_t process)
{
	return map_get(&jits->by_process, process);
}

void jits_hurry(struct jits *jits)
{
	jits->hurry_since = clock_now();
}

struct jits *jits_create(const struct jits_options *options)
{
	return mem_dup(&(struct jits){ .options = *options, .deadline = UINT64_MAX },
		       sizeof(struct jits));
}

void jits_destroy(struct jits *jits)
{
	if (!jits)
		return;
	map_deinit_with(&jits->by_process, destroy_jit);
	free(jits);
}
