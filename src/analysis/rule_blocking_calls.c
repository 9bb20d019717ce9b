/* Long pauses in the middle of a quick thread's work. */
#include "analysis/stalls.h"
#include "base/clock.h"

/* A thread that is in such calls for more of its time than this is not a quick one. */
#define MOST_PERCENT 75

/* Waits for a lock or a disk are stalls too, unless they are a finding of their own. */
static bool can_stall(const struct why *why, const struct doing *doing)
{
	const struct group *group = doing->thread->group;

	return doing_is_single(doing) &&
	       (doing->state == STATE_CALL ||
		(doing->state == STATE_LOCK && !group_has_finding(why, group, CAUSE_LOCK) &&
		 !group_has_finding(why, group, CAUSE_STALL)) ||
		(doing->state == STATE_DISK && !group_has_finding(why, group, CAUSE_IO)));
}

static bool is_stall(const struct why *why, const struct stretch *stretch)
{
	return (stretch->end - stretch->start) * 1000 >= STALL_TIME &&
	       can_stall(why, stretch->doing);
}

static void add_thread(struct why *why, struct thread *thread, struct map *places)
{
	const stretch_vec *timeline = thread_timeline(&why->activity, thread);
	uint64_t stalled = 0;

	vec_for_each(stretch, timeline)
		stalled += is_stall(why, stretch) ? stretch->time : 0;
	if (100 * stalled >
	    MOST_PERCENT * (working_time(thread->times) + thread->times[STATE_IDLE]))
		return;
	vec_for_each(stretch, timeline) {
		if (!is_stall(why, stretch))
			continue;

		uint64_t id = path_user_id(stretch->doing->path);
		struct stalls *stalls = map_get(places, id) ?: mem_new(struct stalls);

		map_set(places, id, stalls);
		stalls->trace = trace_of(stretch->doing->path);
		stalls_add(
			stalls,
			(struct range){ stretch->start * MILLISECOND, stretch->end * MILLISECOND },
			stretch->time, stretch->doing);
	}
}

static void add_waker(struct why *why, struct finding *finding, const struct profile_other *waker)
{
	scoped_buffer where = {};

	if (waker->kind != OTHER_WAKER) {
		finding_add_detail(why, finding, "ended by", "%s",
				   waker->kind == OTHER_TIMER
					   ? "a timer: it slept, or timed out"
					   : "an interrupt, as from the network or a disk");
		return;
	}
	finding->other = why_group_of(why, waker);
	finding->other_stack = trace_of(paths_get(&why->activity.paths, waker->stack));
	trace_describe(finding->other_stack, &where);
	finding_add_detail(why, finding, "ended by", "%s (%s in %s)", where.items,
			   why_task(why, waker->pid, waker->tid), finding->other);
}

static void report(struct why *why, struct group *group, struct stalls *stalls)
{
	const struct doing *example = stalls->example;
	struct finding *finding = stalls_report(why, group, stalls,
						example->state == STATE_LOCK   ? "wait for a lock"
						: example->state == STATE_DISK ? "wait for a disk"
									       : "blocking call",
						"waiting in");

	if (example->sample->other)
		add_waker(why, finding, example->sample->other);
	finding_suggest(why, finding,
			why->activity.profile->has_wakers
				? "flame --off-cpu --wakers --min-wait 100ms"
				: "flame --off-cpu --min-wait 100ms",
			stalls_longest(stalls));
}

void rule_blocking_calls(struct why *why, struct group *group)
{
	struct map places = {};
	scoped_map quick = {};
	struct stalls *stalls;

	stalls_list_quick_threads(why, group, &quick);
	vec_for_each(thread, &group->threads)
		if (map_get(&quick, map_key(*thread)))
			add_thread(why, *thread, &places);
	map_for_each(stalls, &places)
		if (stalls_are_notable(stalls))
			report(why, group, stalls);
	map_deinit_with(&places, stalls_destroy);
}
