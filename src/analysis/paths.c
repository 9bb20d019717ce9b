#include "analysis/paths.h"

#include <fnmatch.h>

#include "base/hash.h"
#include "base/text.h"
#include "runtimes/runtime.h"

#define FRAMES_DESCRIBED 3

/* A callee stands out if it has this much of its caller's weight, and of all. */
#define PERCENT_OF_CALLER 50
#define PERCENT_OF_ALL 20

#define KERNEL "\\[kernel*"

/* Those of the kernel, and of compiled languages. Each runtime has its own too. */
static const struct frame_rule common_rules[] = {
	{ "*sys_epoll_*", KERNEL, USE_IDLE },
	{ "*sys_accept*", KERNEL, USE_IDLE },
	{ "*sys_rt_sig[ts][iu]*", KERNEL, USE_IDLE }, /* sigtimedwait, sigsuspend */
	{ "*sys_pause", KERNEL, USE_IDLE },
	{ "*sys_io_uring_enter", KERNEL, USE_IDLE },
	{ "do_epoll_wait", KERNEL, USE_IDLE },
	{ "*sys_f*sync", KERNEL, USE_DISK },
	{ "*sys_[ms]*sync*", KERNEL, USE_DISK },
	{ "vfs_fsync*", KERNEL, USE_DISK },
	{ "*_sync_file", KERNEL, USE_DISK },
	{ "balance_dirty_pages*", KERNEL, USE_DISK },
	{ "rwsem_down_*", KERNEL, USE_LOCK },
	{ "__mutex_lock*", KERNEL, USE_LOCK },
	{ "*lock_inode_wait", KERNEL, USE_LOCK },
	{ "fcntl_setlk*", KERNEL, USE_LOCK },
	{ "futex_lock_pi", KERNEL, USE_LOCK },
	{ "tcp_sendmsg", KERNEL, USE_SEND },
	{ "unix_stream_sendmsg", KERNEL, USE_SEND },

	{ "*pthread_mutex_*lock*", "*", USE_LOCK },
	{ "*pthread_rwlock_*lock*", "*", USE_LOCK },
	{ "*lll_lock_wait*", "*", USE_LOCK },
	{ "*pthread_cond_*wait*", "*", USE_SIGNAL },
	{ "std::*::lock_contended", "*", USE_LOCK },
	{ "std::*::read_contended", "*", USE_LOCK },
	{ "std::*::write_contended", "*", USE_LOCK },
	{ "std::*Condvar*", "*", USE_SIGNAL },
	{ "parking_lot::raw_*lock_*slow", "*", USE_LOCK },
	{ "absl::*Mutex::LockSlow*", "*", USE_LOCK },
	{ "absl::*Mutex::*When*", "*", USE_SIGNAL },
	{ "runtime.schedule", "*", USE_IDLE },
	{ "runtime.sysmon", "*", USE_IDLE },
	{ "runtime.stopm", "*", USE_IDLE },
	{ "runtime.note*sleep*", "*", USE_IDLE },

	{ "*", "*/libc[.-]*", USE_LIBRARY },
	{ "*", "*/libpthread[.-]*", USE_LIBRARY },
	{ "*", "*/ld-*.so*", USE_LIBRARY },
	{ "*", "*/libstdc++.*", USE_LIBRARY },
	{ "*", "*/libc++*", USE_LIBRARY },
	{ "*", "\\[vdso*", USE_LIBRARY },
	{ "std::*", "*", USE_LIBRARY },
	{ "core::*", "*", USE_LIBRARY },
	{ "__*", "*", USE_LIBRARY },
	{ "runtime.*", "*", USE_LIBRARY },
	{ "runtime/*", "*", USE_LIBRARY },
	{ "syscall.*", "*", USE_LIBRARY },
	{ "internal/*", "*", USE_LIBRARY },
	{ "os.*", "*", USE_LIBRARY },
	{},
};

/* ---- One frame ---- */

static enum frame_use use_by_rules(const struct frame_rule *rule, const char *function,
				   const char *file, const char *source)
{
	for (; rule && rule->function; rule++)
		if (!fnmatch(rule->function, function, 0) &&
		    (!fnmatch(rule->file, file, 0) || (source && !fnmatch(rule->file, source, 0))))
			return rule->use;
	return USE_OWN;
}

/* With no frame and no id. */
static struct step step_of(const struct profile_location *location, const struct profile_line *line)
{
	const char *file = location->mapping->path ?: "", *function = line->function ?: "";
	enum profile_code code = location->code;
	const char *source = code == CODE_JIT ? line->file : NULL;
	bool is_library = code == CODE_KERNEL || !line->function, is_interpreter = false;
	const struct runtime *runtime;
	enum frame_use use = USE_OWN;

	for (uint32_t id = 1; !use && (runtime = runtime_by_id(id)); id++) {
		const struct advice_ops *advice = runtime->advice;

		if (!advice || code == CODE_KERNEL)
			continue;
		use = use_by_rules(advice->frame_rules, function, file, source);
		is_library |=
			advice_part_of(advice, code, text_basename(file), function) > PART_HOST;
		/* With no file, since an interpreter's also waits for work outside any script. */
		is_interpreter |= advice_part_of(advice, code, "", function) == PART_INTERPRETER;
	}
	if (!use && code != CODE_JIT)
		use = use_by_rules(common_rules, function, file, NULL);
	if (!use && is_library)
		use = USE_LIBRARY;
	return (struct step){ .use = use,
			      .is_script = code == CODE_JIT && line->function,
			      .is_interpreter = is_interpreter,
			      .is_named = line->function };
}

/* Outermost first. Their ids are not set. */
static const struct step *steps_of(struct paths *paths, const struct profile_location *location)
{
	struct step *steps = map_get(&paths->by_location, map_key(location));

	if (steps)
		return steps;

	const struct expansion *expansion = folder_expand(paths->folder, location);

	steps = interner_alloc(&paths->folded.pool, expansion->count * sizeof(*steps));
	for (size_t i = 0; i < expansion->count; i++) {
		const struct profile_line *line =
			location->line_count ? &location->lines[expansion->count - 1 - i]
					     : &(struct profile_line){};

		steps[i] = step_of(location, line);
		steps[i].frame = expansion->frames[i];
	}
	map_set(&paths->by_location, map_key(location), steps);
	return steps;
}

/* ---- One stack ---- */

/* In a script's stack, native code that it calls is never its own. */
static bool is_own(const struct path *path, const struct step *step)
{
	return (step->use == USE_OWN || step->use == USE_CALL) &&
	       (step->is_script || !path->has_script);
}

/* From the leaf to the program's own code. An outer frame knows better what its callees are for. */
static enum frame_use hint_of(const struct path *path)
{
	enum frame_use hint = USE_OWN;

	for (size_t i = path->depth; i--;) {
		const struct step *step = &path->steps[i];

		if (step->use == USE_SIGNAL)
			hint = hint == USE_LOCK ? USE_OWN : hint;
		else if (step->use >= USE_LOCK && (step->is_named || path->has_script))
			hint = step->use;
		if (is_own(path, step))
			break;
	}
	return hint;
}

const struct path *paths_get(struct paths *paths, const struct profile_stack *stack)
{
	struct path *path = map_get(&paths->by_stack, map_key(stack));
	uint64_t id = stack->truncation != NULL;
	size_t depth = 0;

	if (path)
		return path;
	for (size_t i = 0; i < stack->depth; i++)
		depth += MAX(stack->locations[i]->line_count, 1U);
	path = interner_alloc(&paths->folded.pool, sizeof(*path) + depth * sizeof(struct step));
	for (size_t i = stack->depth; i--;) {
		const struct profile_location *location = stack->locations[i];
		const struct step *steps = steps_of(paths, location);

		for (size_t n = 0; n < MAX(location->line_count, 1U); n++) {
			struct step *step = &path->steps[path->depth++];

			*step = steps[n];
			/* By name, since a JIT inlines a function in one place and not in another.
			 */
			step->id = id = hash_u64(id, map_key(step->frame->name));
			path->has_script |= step->is_script;
			path->has_interpreter |= step->is_interpreter;
			path->is_sending |= step->use == USE_SEND;
		}
		if (location->code != CODE_KERNEL)
			path->user_depth = path->depth;
	}
	path->is_truncated = stack->truncation;
	path->hint = hint_of(path);
	map_set(&paths->by_stack, map_key(stack), path);
	return path;
}

void paths_init(struct paths *paths, const struct fold_style *style)
{
	*paths = (struct paths){ .style = { .full_names = style->full_names } };
	paths->folder = folder_create(&paths->folded, &paths->style);
}

void paths_deinit(struct paths *paths)
{
	folder_destroy(paths->folder);
	map_deinit(&paths->by_stack);
	map_deinit(&paths->by_location);
	folded_deinit(&paths->folded);
}

bool path_has_kernel_frame(const struct path *path, const char *part)
{
	for (size_t i = path->user_depth; i < path->depth; i++)
		if (strstr(path->steps[i].frame->name, part))
			return true;
	return false;
}

/* ---- Traces ---- */

static int fitness_of(const struct path *path, const struct step *step)
{
	if (is_own(path, step))
		return 5;
	if (step->frame->role == ROLE_KERNEL)
		return 0;
	if (step->is_script)
		return step->use == USE_LIBRARY ? 4 : 3;
	return step->is_named ? 2 : 1;
}

const struct step *trace_own_step(struct trace trace)
{
	const struct step *best = NULL;

	for (size_t i = 0; i < trace.depth; i++)
		if (!best ||
		    fitness_of(trace.path, &trace.path->steps[i]) >= fitness_of(trace.path, best))
			best = &trace.path->steps[i];
	return best;
}

struct trace trace_to_own_step(struct trace trace)
{
	const struct step *own = trace_own_step(trace);

	return (struct trace){ trace.path, own ? own - trace.path->steps + 1 : 0 };
}

void trace_describe(struct trace trace, struct buffer *text)
{
	const struct step *own = trace_own_step(trace);
	size_t shown = 1;

	buffer_add_string(text, own ? own->frame->name : "an unknown place");
	for (const struct step *step = own;
	     own && step-- > trace.path->steps && shown < FRAMES_DESCRIBED;) {
		if (step->is_named && (step->is_script || !own->is_script)) {
			buffer_printf(text, " < %s", step->frame->name);
			shown++;
		}
	}
}

/* Keeps those that go on through the heaviest frame at this depth. Returns their weight. */
static uint64_t keep_heaviest(weighted_path_vec *paths, size_t depth)
{
	scoped_interner memory = {};
	scoped_map weights = {};
	uint64_t best = 0, most = 0;
	size_t kept = 0;

	vec_for_each(entry, paths) {
		if (depth >= entry->path->depth)
			continue;

		uint64_t id = entry->path->steps[depth].id;
		uint64_t *weight =
			map_get(&weights, id) ?: interner_alloc(&memory, sizeof(*weight));

		map_set(&weights, id, weight);
		if ((*weight += entry->weight) > most) {
			most = *weight;
			best = id;
		}
	}
	vec_for_each(entry, paths)
		if (most && depth < entry->path->depth && entry->path->steps[depth].id == best)
			paths->items[kept++] = *entry;
	paths->count = kept;
	return most;
}

struct trace paths_heaviest(weighted_path_vec *paths)
{
	struct trace trace = {};
	uint64_t all = 0;

	vec_for_each(entry, paths)
		all += entry->weight;
	for (uint64_t caller = 0, callee; (callee = keep_heaviest(paths, trace.depth));
	     caller = callee) {
		/* Before the program's own code there is nothing to stop at. */
		const struct step *own = trace_own_step(trace);

		if (own && is_own(trace.path, own) &&
		    (100 * callee < PERCENT_OF_CALLER * caller ||
		     100 * callee < PERCENT_OF_ALL * all))
			break;
		trace = (struct trace){ paths->items[0].path, trace.depth + 1 };
	}
	return trace;
}

uint64_t paths_weight_below(const weighted_path_vec *paths, struct trace trace)
{
	uint64_t weight = 0;

	vec_for_each(entry, paths)
		if (!trace.depth || (entry->path->depth >= trace.depth &&
				     entry->path->steps[trace.depth - 1].id ==
					     trace.path->steps[trace.depth - 1].id))
			weight += entry->weight;
	return weight;
}
