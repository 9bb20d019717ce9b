#include "analysis/stalls.h"

#include "base/clock.h"
#include "base/hash.h"

#define LONE_STALL_TIME 500000
/* A thread is quick if it, with the pool that it is in, sleeps this often in a second... */
#define QUICK_WAITS 5
/* ...or if it never sleeps, and spends this much of its CPU time sending replies. */
#define SENDING_PERCENT 1
#define TIMES_LISTED 5

void stalls_add(struct stalls *stalls, struct range when, uint64_t time, const struct doing *doing)
{
	vec_push(&stalls->times, when);
	stalls->time += time;
	if (time > stalls->longest) {
		stalls->longest = time;
		stalls->example = doing;
	}
}

void stalls_destroy(void *stalls)
{
	free(((struct stalls *)stalls)->times.items);
	free(stalls);
}

bool stalls_are_notable(const struct stalls *stalls)
{
	return stalls->times.count > 1 || stalls->longest >= LONE_STALL_TIME;
}

/* Threads that wait for work in the same place are a pool. */
static uint64_t pool_of(const struct thread *thread)
{
	const struct doing *most = NULL;

	vec_for_each(doing, &thread->doings)
		if ((*doing)->state == STATE_IDLE && (!most || (*doing)->time > most->time))
			most = *doing;
	return most ? path_user_id(most->path) : map_key(thread);
}

static uint64_t sleeps_of(const struct thread *thread)
{
	uint64_t sleeps = 0;

	vec_for_each(doing, &thread->doings)
		if ((*doing)->state == STATE_IDLE || (*doing)->state == STATE_CALL)
			sleeps += (*doing)->sample->waits;
	return sleeps;
}

static bool sends_much(const struct thread *thread)
{
	uint64_t sending = 0;

	vec_for_each(doing, &thread->doings)
		if ((*doing)->state == STATE_CPU && (*doing)->path->is_sending)
			sending += (*doing)->time;
	return sending && 100 * sending >= SENDING_PERCENT * thread->times[STATE_CPU];
}

void stalls_list_quick_threads(const struct why *why, const struct group *group, struct map *quick)
{
	scoped_interner memory = {};
	scoped_map pools = {};

	vec_for_each(thread, &group->threads) {
		uint64_t pool = pool_of(*thread);
		uint64_t *sleeps =
			map_get(&pools, pool) ?: interner_alloc(&memory, sizeof(*sleeps));

		map_set(&pools, pool, sleeps);
		*sleeps += sleeps_of(*thread);
	}
	vec_for_each(thread, &group->threads) {
		const uint64_t *sleeps = map_get(&pools, pool_of(*thread));

		if (why->activity.profile->has_times && (*thread)->sample->tid &&
		    !(*thread)->is_helper &&
		    (*sleeps * (SECOND / MICROSECOND) >= QUICK_WAITS * group->life ||
		     sends_much(*thread)))
			map_set(quick, map_key(*thread), *thread);
	}
}

struct range stalls_longest(const struct stalls *stalls)
{
	struct range longest = {};

	vec_for_each(time, &stalls->times)
		if (time->end - time->start > longest.end - longest.start)
			longest = *time;
	return longest;
}

struct finding *stalls_report(struct why *why, struct group *group, struct stalls *stalls,
			      const char *what, const char *stack_label)
{
	struct finding *finding = finding_add(why, group, CAUSE_STALL, stalls->time);
	size_t count = stalls->times.count;
	scoped_buffer times = {};

	if (count == 1)
		finding_say(why, finding, "stalled for %s in a %s", why_duration(why, stalls->time),
			    what);
	else
		finding_say(why, finding, "stalled %zu times in a %s of about %s (longest %s)",
			    count, what, why_duration(why, stalls->time / count),
			    why_duration(why, stalls->longest));
	finding_add_stack(why, finding, stack_label, stalls->trace);
	vec_sort(&stalls->times, vec_compare_first_u64);
	vec_append(&finding->times, stalls->times.items, count);
	for (size_t i = 0; i < MIN(count, TIMES_LISTED); i++)
		buffer_printf(&times, "%s%s", i ? ", " : "",
			      why_time_of_day(why, stalls->times.items[i].start));
	if (count > TIMES_LISTED)
		buffer_printf(&times, " and %zu more", count - TIMES_LISTED);
	finding_add_detail(why, finding, "at", "%s", times.items);
	return finding;
}
