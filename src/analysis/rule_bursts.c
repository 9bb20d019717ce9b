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

/* One frame under one chain of callers. */
struct function {
	struct stalls bursts; /* first, for stalls_destroy() */
	uint64_t time;	      /* in all */
};

/* A function that has been on every sample since `start`. */
struct run {
	const struct doing *doing;
	uint64_t start, time, samples;
};

struct search {
	struct map *functions; /* by their paths' ids */
	uint64_t tick;
	uint64_t not_before;  /* what comes before a thread's first wait for work is start-up */
	VEC(struct run) runs; /* by depth */
	uint64_t last_start, last_end;
};

static void end_runs(struct search *search, size_t depth)
{
	for (; search->runs.count > depth; search->runs.count--) {
		const struct run *run = &vec_last(&search->runs);
		uint64_t id = run->doing->path->steps[search->runs.count - 1].id;
		struct function *function =
			map_get(search->functions, id) ?: mem_new(struct function);
		/* Its first sample came, on average, half a period into it. */
		uint64_t margin = search->tick * MICROSECOND / 2;

		map_set(search->functions, id, function);
		function->bursts.trace = (struct trace){ run->doing->path, search->runs.count };
		function->time += run->time;
		if (run->time >= STALL_TIME && run->samples >= LEAST_SAMPLES &&
		    run->start >= search->not_before)
			stalls_add(&function->bursts,
				   (struct range){ run->start * MILLISECOND - margin,
						   search->last_end * MILLISECOND + margin },
				   run->time, run->doing);
	}
}

static void add_sample(struct search *search, const struct stretch *stretch)
{
	const struct path *path = stretch->doing->path;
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
		run->time += stretch->time;
		run->samples += MAX(share_of_amount(stretch->time, 1, search->tick), 1UL);
	}
	search->last_start = stretch->start;
	search->last_end = stretch->end;
}

/* Whether a wait for work lies after the last sample, and ends before the next. */
static bool is_break(const struct stretch *stretch, const struct stretch *idle,
		     const struct search *search)
{
	return idle && idle->start >= search->last_start && idle->end <= stretch->end;
}

static uint64_t first_idle(const stretch_vec *timeline)
{
	vec_for_each(stretch, timeline)
		if (stretch->doing->state == STATE_IDLE)
			return stretch->start;
	return 0;
}

/* A thread that hardly ever waits for work was not starting up until then. */
static void search_thread(struct why *why, struct thread *thread, struct map *functions)
{
	const stretch_vec *timeline = thread_timeline(&why->activity, thread);
	bool is_saturated = 10 * thread->times[STATE_IDLE] < thread->times[STATE_CPU];
	struct search search = { .functions = functions,
				 .tick = MAX(why->activity.tick, 1UL),
				 .not_before = is_saturated ? 0 : first_idle(timeline) };
	const struct stretch *idle = NULL;

	vec_for_each(stretch, timeline) {
		if (stretch->doing->state == STATE_IDLE)
			idle = stretch;
		if (stretch->doing->state != STATE_CPU || stretch->doing->path->is_truncated)
			continue;
		if (is_break(stretch, idle, &search))
			end_runs(&search, 0);
		add_sample(&search, stretch);
	}
	end_runs(&search, 0);
	vec_free(&search.runs);
}

static bool is_bursty(const struct function *function, uint64_t life)
{
	return stalls_are_notable(&function->bursts) &&
	       100 * function->bursts.time >= BURST_PERCENT * function->time &&
	       100 * function->time <= MOST_PERCENT * life;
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
	uint64_t life = 0;

	stalls_list_quick_threads(why, group, &quick);
	vec_for_each(thread, &group->threads) {
		if (map_get(&quick, map_key(*thread)) &&
		    (*thread)->times[STATE_CPU] >= STALL_TIME) {
			search_thread(why, *thread, &functions);
			life += group->life;
		}
	}

	struct function *worst = find_worst(&functions, life);

	if (worst)
		finding_suggest(
			why, stalls_report(why, group, &worst->bursts, "CPU burst", "running in"),
			"flame", stalls_longest(&worst->bursts));
	map_deinit_with(&functions, stalls_destroy);
}
