#include "analysis/work_loop.h"

/* In milliseconds. Two phases that follow each other may share a bucket. */
#define OVERLAP_SLACK 40
/*
 * A callee that never waits for work must have this much of the CPU samples or of the waits.
 * Otherwise a stray stack, such as one wait for the GIL, would pass for a loop.
 */
#define LEAST_SAMPLES 3
#define LEAST_PERCENT 3
/* The callee that does the work has so many samples in user code, and this much CPU in its time. */
#define SAMPLES_OF_WORK 5
#define WORK_CPU_PERCENT 5
#define FAR_MORE_OFTEN 10

/* The doings that go through one callee. They are neighbours. */
struct branch {
	struct doing **doings;
	size_t count;
	uint64_t first, last;
	uint64_t time, idle_time; /* the second is in functions that are known to wait for work */
	uint64_t cpu, samples, user_cpu, user_samples;
	uint64_t waits, sleeps; /* sleeps are the waits that may be for work */
	uint64_t places;	/* where it waits; counted only if it alternates */
	bool alternates;
};

typedef VEC(struct branch) branch_vec;

static uint64_t id_at(const struct doing *doing, size_t depth)
{
	return depth < doing->path->user_depth ? doing->path->steps[depth].id : 0;
}

static int by_path(const void *left, const void *right)
{
	const struct doing *a = *(struct doing *const *)left, *b = *(struct doing *const *)right;
	size_t depth = 0;

	while (id_at(a, depth) && id_at(a, depth) == id_at(b, depth))
		depth++;
	return COMPARE(id_at(a, depth), id_at(b, depth));
}

static void add_doing(struct branch *branch, const struct doing *doing)
{
	const struct profile_sample *sample = doing->sample;
	const span_vec *spans = &sample->spans;

	branch->count++;
	branch->first = MIN(branch->first, spans->count ? spans->items[0].start : 0);
	branch->last =
		MAX(branch->last, spans->count ? span_end(&vec_last(spans)) : UINT64_MAX / 2);
	branch->time += doing->time;
	branch->idle_time += doing->path->hint == USE_IDLE ? doing->time : 0;
	if (doing->state != STATE_CPU) {
		branch->waits += MAX(sample->waits, 1UL);
		branch->sleeps += doing->state == STATE_IDLE ? MAX(sample->waits, 1UL) : 0;
		return;
	}
	branch->cpu += doing->time;
	branch->samples += MAX(spans->count, 1UL);
	if (doing->path->depth == doing->path->user_depth) {
		branch->user_cpu += doing->time;
		branch->user_samples += MAX(spans->count, 1UL);
	}
}

static void split(struct doing **doings, size_t count, size_t depth, branch_vec *branches)
{
	branches->count = 0;
	for (size_t i = 0; i < count; i++) {
		if (!i || id_at(doings[i], depth) != id_at(doings[i - 1], depth))
			vec_push(branches,
				 (struct branch){ .doings = doings + i, .first = UINT64_MAX });
		add_doing(&vec_last(branches), doings[i]);
	}
}

static bool is_notable(const struct branch *branch, uint64_t all_cpu, uint64_t all_waits)
{
	return branch->sleeps ||
	       (branch->waits >= LEAST_SAMPLES &&
		100 * branch->waits >= LEAST_PERCENT * all_waits) ||
	       (branch->samples >= LEAST_SAMPLES && 100 * branch->cpu >= LEAST_PERCENT * all_cpu);
}

static int by_first(const void *left, const void *right)
{
	return COMPARE(((const struct branch *)left)->first, ((const struct branch *)right)->first);
}

/* Returns whether any two alternate. */
static bool mark_alternating(branch_vec *branches)
{
	struct branch *furthest = NULL; /* of those that began earlier, the last to end */
	uint64_t all_cpu = 0, all_waits = 0;
	bool is_loop = false;

	vec_for_each(branch, branches) {
		all_cpu += branch->cpu;
		all_waits += branch->waits;
	}
	vec_sort(branches, by_first);
	vec_for_each(branch, branches) {
		if (!is_notable(branch, all_cpu, all_waits))
			continue;
		if (furthest && branch->first + OVERLAP_SLACK < furthest->last &&
		    furthest->first + OVERLAP_SLACK < branch->last)
			is_loop = branch->alternates = furthest->alternates = true;
		furthest = furthest && furthest->last >= branch->last ? furthest : branch;
	}
	return is_loop;
}

/* A script's function is one place, since its interpreter may wait for the GIL after any call. */
static uint64_t place_of(const struct path *path, size_t depth)
{
	for (size_t i = path->user_depth; i-- > depth;)
		if (path->steps[i].is_script)
			return path->steps[i].id;
	return path_user_id(path);
}

/* Any code may wait now and then, for a page or a lock. Such a stray stack is no place. */
static uint64_t count_places(const struct branch *branch, size_t depth)
{
	scoped_map places = {};
	struct branch stack = {};

	for (size_t i = 0; i < branch->count; i++) {
		struct doing *doing = branch->doings[i];

		add_doing(&stack, doing);
		if (i + 1 < branch->count &&
		    path_user_id(doing->path) == path_user_id(branch->doings[i + 1]->path))
			continue;
		if (stack.waits && (100 * stack.waits >= LEAST_PERCENT * branch->waits ||
				    100 * (stack.time - stack.cpu) >=
					    LEAST_PERCENT * (branch->time - branch->cpu)))
			map_set(&places, place_of(doing->path, depth), doing);
		stack = (struct branch){};
	}
	return places.count;
}

static bool is_known_idle(const struct branch *branch)
{
	return branch->idle_time && 2 * branch->idle_time >= branch->time;
}

static bool is_far_more_frequent(const struct branch *a, const struct branch *b)
{
	return a->sleeps > FAR_MORE_OFTEN * b->sleeps;
}

static bool is_likelier_idle(const struct branch *a, const struct branch *b)
{
	return (COMPARE(is_known_idle(a), is_known_idle(b)) ?: COMPARE(b->places, a->places) ?:
		COMPARE(is_far_more_frequent(a, b), is_far_more_frequent(b, a)) ?: COMPARE(a->time, b->time)) > 0;
}

/* NULL if the thread was never seen to wait for work here. */
static const struct branch *find_idle(const branch_vec *branches)
{
	const struct branch *idle = NULL;
	uint64_t all_user_cpu = 0;

	vec_for_each(branch, branches)
		all_user_cpu += branch->user_cpu;
	vec_for_each(branch, branches) {
		bool works = branch->user_samples >= SAMPLES_OF_WORK &&
			     2 * branch->user_cpu > all_user_cpu &&
			     100 * branch->cpu >= WORK_CPU_PERCENT * branch->time;

		if (branch->alternates && !works && (branch->sleeps || is_known_idle(branch)) &&
		    (!idle || is_likelier_idle(branch, idle)))
			idle = branch;
	}
	return idle;
}

/* A queue's take() and poll() alternate too. Nothing then shows that one of them is work. */
static bool is_like(const struct branch *branch, const struct branch *idle)
{
	return branch->user_samples < LEAST_SAMPLES && branch->places <= idle->places &&
	       !is_known_idle(idle) && !is_far_more_frequent(idle, branch);
}

static void mark_calls(const struct branch *branch)
{
	for (size_t i = 0; i < branch->count; i++)
		if (branch->doings[i]->state == STATE_IDLE &&
		    branch->doings[i]->path->hint != USE_IDLE)
			branch->doings[i]->state = STATE_CALL;
}

/* Where the search goes on. */
struct place {
	struct branch branch;
	size_t depth;
	bool is_in_loop; /* whose wait for work was not seen, as in a saturated server */
};

typedef VEC(struct place) place_vec;

static void visit(struct place place, branch_vec *branches, place_vec *pending)
{
	split(place.branch.doings, place.branch.count, place.depth, branches);

	bool is_loop = mark_alternating(branches);

	vec_for_each(branch, branches)
		branch->places = branch->alternates ? count_places(branch, place.depth) : 0;

	const struct branch *idle = is_loop ? find_idle(branches) : NULL;

	vec_for_each(branch, branches) {
		bool is_in_loop = place.is_in_loop || branch->alternates;
		bool is_leaf = !id_at(branch->doings[0], place.depth);

		if (branch == idle || !branch->sleeps ||
		    (idle && branch->alternates && is_like(branch, idle)))
			continue;
		if ((idle && branch->alternates) || (is_leaf && is_in_loop))
			mark_calls(branch);
		else if (!is_leaf)
			vec_push(pending, (struct place){ *branch, place.depth + 1, is_in_loop });
	}
}

/* A stack from before its runtime's unwinder was loaded would pass for another place in the script.
 */
static bool shows_its_place(const struct path *path, bool runs_script)
{
	return !path->is_truncated && path->user_depth &&
	       (!runs_script || path->has_script || !path->has_interpreter);
}

void work_loop_find_calls(const doing_vec *doings, bool runs_script)
{
	scoped_vec doing_vec sorted = {};
	scoped_vec branch_vec branches = {};
	scoped_vec place_vec pending = {};

	vec_for_each(doing, doings)
		if (shows_its_place((*doing)->path, runs_script) && (*doing)->state < STATE_QUEUED)
			vec_push(&sorted, *doing);
	vec_sort(&sorted, by_path);
	vec_push(&pending,
		 (struct place){ .branch = { .doings = sorted.items, .count = sorted.count } });
	while (sorted.count > 1 && pending.count)
		visit(pending.items[--pending.count], &branches, &pending);
}
