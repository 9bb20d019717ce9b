/*
 * CPU bursts: a function that keeps a quick thread to itself for a long time, and seldom runs
 * otherwise. They are found by their stacks, so they show in a thread that never sleeps too.
 */
#include "analysis/stalls.h"
#include "base/clock.h"

#define LEAST_SAMPLES 3
/* Of a function's time, what must be in bursts; and of its thread's life, the most that they take.
 */
#define BURST_PERCENT 60
#define MOST_PERCENT 33
/* A callee that has this much of its caller's bursts is the better answer. */
#define CALLEE_PERCENT 70
/* In milliseconds, beyond the time between two samples: a burst may be preempted. */
#define LONGEST_GAP 30
/* Its samples must follow each other more often than by chance, by this many standard deviations.
 */
#define DEVIATIONS 4.5

/* One frame under one chain of callers. */
struct function {
	struct stalls bursts; /* first, for stalls_destroy() */
	uint64_t time, samples, runs;
	uint64_t threads;
	const struct thread *last_thread;
};

/* A function that has been on every sample since `start`, with no sleep in between. */
struct run {
	const struct doing *doing;
	uint64_t start, samples;
};

struct search {
	struct map *functions; /* by their paths' ids */
	uint64_t tick;
	uint64_t not_before;  /* what comes before a thread's first wait for work is start-up */
	VEC(struct run) runs; /* by depth */
	uint64_t last_end;
};

static void end_runs(struct search *search, size_t depth)
{
	for (; search->runs.count > depth; search->runs.count--) {
		const struct run *run = &vec_last(&search->runs);
		uint64_t id = run->doing->path->steps[search->runs.count - 1].id;
		struct function *function =
			map_get(search->functions, id) ?: mem_new(struct function);
		uint64_t time = run->samples * search->tick;
		/* Its first sample came, on average, half a period into it. */
		uint64_t margin = search->tick * MICROSECOND / 2;
		struct range when = { run->start * MILLISECOND - margin,
				      search->last_end * MILLISECOND + margin };

		map_set(search->functions, id, function);
		function->bursts.trace = (struct trace){ run->doing->path, search->runs.count };
		function->time += time;
		function->samples += run->samples;
		function->runs++;
		function->threads += function->last_thread != run->doing->thread;
		function->last_thread = run->doing->thread;
		if (time >= STALL_TIME && run->samples >= LEAST_SAMPLES &&
		    run->start >= search->not_before)
			stalls_add(&function->bursts, when, time, run->doing);
	}
}

static void add_sample(struct search *search, const struct stretch *stretch)
{
	const struct path *path = stretch->doing->path;
	/* The time that one sample stands for may reach far back, so a run goes by their number. */
	uint64_t samples = stretch->doing->sample->wait ? 1 : stretch->count;
	size_t shared = 0;

	if (stretch->start > search->last_end + 2 * search->tick / 1000 + LONGEST_GAP)
		end_runs(search, 0);
	while (shared < MIN(search->runs.count, path->user_depth) &&
	       search->runs.items[shared].doing->path->steps[shared].id == path->steps[shared].id)
		shared++;
	end_runs(search, shared);
	while (search->runs.count < path->user_depth)
		vec_push(&search->runs,
			 (struct run){ .doing = stretch->doing, .start = stretch->start });
	vec_for_each(run, &search->runs) {
		run->samples += samples;
	}
	search->last_end = stretch->end;
}

/* A thread that hardly ever waits for work was not starting up until it first did. */
static uint64_t end_of_start_up(const struct thread *thread, const stretch_vec *timeline)
{
	vec_for_each(stretch, timeline)
		if (stretch->doing->state == STATE_IDLE)
			return 10 * thread->times[STATE_IDLE] < thread->times[STATE_CPU]
				       ? 0
				       : stretch->start;
	return 0;
}

static void search_thread(struct why *why, struct thread *thread, struct map *functions)
{
	const stretch_vec *timeline = thread_timeline(&why->activity, thread);
	struct search search = { .functions = functions,
				 .tick = MAX(why->activity.tick, 1UL),
				 .not_before = end_of_start_up(thread, timeline) };
	uint64_t slept_by = UINT64_MAX; /* when a sleep that came after the last sample had ended */

	vec_for_each(stretch, timeline) {
		enum state state = stretch->doing->state;

		if ((state == STATE_IDLE || state == STATE_CALL) &&
		    stretch->start >= search.last_end)
			slept_by = MIN(slept_by, stretch->end);
		if (state != STATE_CPU || stretch->doing->path->is_truncated)
			continue;
		if (slept_by <= stretch->start)
			end_runs(&search, 0);
		slept_by = UINT64_MAX;
		add_sample(&search, stretch);
	}
	end_runs(&search, 0);
	vec_free(&search.runs);
}

/* A function that has a share of the time is followed by itself that often, with no bursts at all.
 */
static bool is_beyond_chance(const struct function *function, uint64_t life)
{
	double share = (double)function->time / (double)life, samples = (double)function->samples;
	double excess = samples - (double)function->runs - samples * share;

	return excess > 0 &&
	       excess * excess >= DEVIATIONS * DEVIATIONS * samples * share * (1 - share);
}

static bool is_bursty(const struct function *function, uint64_t group_life)
{
	uint64_t life = group_life * function->threads;

	return stalls_are_notable(&function->bursts) &&
	       100 * function->bursts.time >= BURST_PERCENT * function->time &&
	       100 * function->time <= MOST_PERCENT * life && is_beyond_chance(function, life);
}

static bool is_under(struct trace inner, struct trace outer)
{
	return inner.depth > outer.depth &&
	       inner.path->steps[outer.depth - 1].id == outer.path->steps[outer.depth - 1].id;
}

/* The callers of a bursty function are often bursty too. NULL if there is none. */
static struct function *find_worst(const struct map *functions, uint64_t life)
{
	struct function *function, *worst = NULL;

	map_for_each(function, functions)
		if (is_bursty(function, life) &&
		    (!worst || function->bursts.time > worst->bursts.time))
			worst = function;

	uint64_t most = worst ? worst->bursts.time : 0;

	map_for_each(function, functions)
		if (worst && is_bursty(function, life) &&
		    100 * function->bursts.time >= CALLEE_PERCENT * most &&
		    is_under(function->bursts.trace, worst->bursts.trace))
			worst = function;
	return worst;
}

void rule_bursts(struct why *why, struct group *group)
{
	struct map functions = {};
	scoped_map quick = {};

	stalls_list_quick_threads(why, group, &quick);
	vec_for_each(thread, &group->threads)
		if (map_get(&quick, map_key(*thread)) && (*thread)->times[STATE_CPU] >= STALL_TIME)
			search_thread(why, *thread, &functions);

	struct function *worst = find_worst(&functions, group->life);

	if (worst)
		finding_suggest(
			why, stalls_report(why, group, &worst->bursts, "CPU burst", "running in"),
			"flame", stalls_longest(&worst->bursts));
	map_deinit_with(&functions, stalls_destroy);
}
