/* Contended locks, and threads that are stuck on one. */
#include "analysis/holders.h"
#include "analysis/rules.h"
#include "base/clock.h"

static const struct threshold lock_threshold = { .percent_of_work = 20, .percent_of_life = 5 };

/* A thread is stuck if its last wait is for a lock, and this long or most of a short profile. */
#define STUCK_TIME 2000000
#define STUCK_PERCENT 80
#define LEAST_STUCK_TIME 500000
/* In milliseconds: what a thread may still do once it is killed. */
#define EXIT_TIME 200

static const char *const holder_states[STATES + 1] = {
	[STATE_IDLE] = "asleep",
	[STATE_CPU] = "on the CPU",
	[STATE_CALL] = "in a blocking call",
	[STATE_LOCK] = "waiting for a lock",
	[STATE_DISK] = "waiting for a disk",
	[STATE_QUEUED] = "waiting for a CPU",
	[STATE_THROTTLED] = "held back by a CPU limit",
	[STATES] = "as it released the lock",
};

static void add_holder(struct why *why, struct finding *finding, const char *label, const char *who,
		       struct trace trace, enum state state)
{
	bool is_elsewhere = strcmp(finding->other, finding->group->name) != 0;
	scoped_buffer where = {};

	finding->other_stack = trace;
	finding->holder_state = state < STATES ? state : STATE_CPU;
	trace_describe(trace, &where);
	finding_add_detail(why, finding, label, "%s (%s%s%s), %s", where.items, who,
			   is_elsewhere ? " in " : "", is_elsewhere ? finding->other : "",
			   holder_states[state]);
}

static void suggest(struct why *why, struct finding *finding, struct range when)
{
	finding_suggest(why, finding,
			why->activity.profile->has_wakers ? "flame --off-cpu --wakers"
							  : "flame --off-cpu",
			when);
}

/* ---- Stuck threads ---- */

/* Whether it ended because its holder let go, and not because its thread was killed. */
static bool was_granted(struct why *why, const struct doing *wait)
{
	const struct profile_other *waker = wait->sample->other;

	return waker && waker->kind == OTHER_WAKER &&
	       (!path_has_kernel_frame(wait->path, "futex") ||
		path_has_kernel_frame(paths_get(&why->activity.paths, waker->stack), "futex"));
}

/*
 * Some locks wake their waiter now and then, only to look again. That it then queues for a CPU, or
 * has a truncated stack, does not show that it got any further.
 */
static bool is_in_vain(struct why *why, const struct stretch *stretch)
{
	const struct doing *doing = stretch->doing;
	bool has_wakers = why->activity.profile->has_wakers;

	if (doing->state == STATE_LOCK)
		return has_wakers ? !was_granted(why, doing) : stretch->time >= LEAST_STUCK_TIME;
	return doing->path->hint == USE_LOCK ||
	       (has_wakers && (doing->state == STATE_QUEUED || doing->state == STATE_THROTTLED ||
			       (doing->path->is_truncated && !was_granted(why, doing))));
}

/* The wait for a lock that it never got, together with those that came in vain before it. */
static struct stretch last_lock_wait(struct why *why, const stretch_vec *timeline)
{
	struct stretch all = {};
	uint64_t last_end = 0;

	vec_for_each(stretch, timeline)
		last_end = MAX(last_end, stretch->end);
	for (size_t i = timeline->count; i--;) {
		const struct stretch *stretch = &timeline->items[i];

		if (all.doing && !is_in_vain(why, stretch))
			break;
		/* What came just before a wait may sort after it, since it has its bucket's time.
		 */
		if (!all.doing && stretch->end + EXIT_TIME < last_end)
			continue;
		if (stretch->doing->state != STATE_LOCK ||
		    (!all.doing && !doing_is_single(stretch->doing)))
			continue;
		if (!all.doing && was_granted(why, stretch->doing))
			break;
		all.start = stretch->start;
		all.end = all.end ?: stretch->end;
		all.time += stretch->time;
		all.doing = all.doing ?: stretch->doing;
	}
	return all;
}

static void list_stuck(struct why *why, const struct group *group, stretch_vec *stuck)
{
	uint64_t least = MAX(MIN(STUCK_TIME, group->life * STUCK_PERCENT / 100), LEAST_STUCK_TIME);

	vec_for_each(thread, &group->threads) {
		if ((*thread)->times[STATE_LOCK] < least)
			continue;

		struct stretch wait = last_lock_wait(why, thread_timeline(&why->activity, *thread));

		if (wait.time >= least)
			vec_push(stuck, wait);
	}
}

/* What a thread did, if it worked without a break all through a wait; else nothing. */
static void list_work_during(struct why *why, struct thread *thread, const struct stretch *wait,
			     doing_vec *work)
{
	uint64_t worked = 0;

	work->count = 0;
	vec_for_each(stretch, thread_timeline(&why->activity, thread)) {
		if (stretch->start >= wait->end || stretch->end <= wait->start + EXIT_TIME)
			continue;
		if (stretch->doing->state == STATE_IDLE || stretch->doing->state == STATE_LOCK) {
			work->count = 0;
			return;
		}
		worked += stretch->time;
		vec_push(work, (struct doing *)stretch->doing);
	}
	if (100 * worked < STUCK_PERCENT * wait->time)
		work->count = 0;
}

/*
 * A lock that is never released has no waker, so its holder can only be guessed. This adds a thread
 * that was in this state all the time.
 */
static bool add_busy_holder(struct why *why, struct finding *finding, const struct stretch *wait,
			    bool on_cpu)
{
	scoped_vec doing_vec work = {};

	vec_for_each(thread, &finding->group->threads) {
		const struct profile_sample *ids = (*thread)->sample;
		const uint64_t *times = (*thread)->times;

		if ((*thread)->is_helper ||
		    on_cpu != (times[STATE_CPU] > times[STATE_CALL] + times[STATE_DISK]))
			continue;
		list_work_during(why, *thread, wait, &work);
		if (!work.count)
			continue;
		finding->other = finding->group->name;
		add_holder(why, finding, "likely holder", why_task(why, ids->pid, ids->tid),
			   doings_heaviest(&work),
			   on_cpu				   ? STATE_CPU
			   : times[STATE_DISK] > times[STATE_CALL] ? STATE_DISK
								   : STATE_CALL);
		return true;
	}
	return false;
}

/*
 * Another stuck thread of the first one's process. The threads of a deadlock got stuck before those
 * that have since piled up behind it.
 */
static const struct stretch *find_partner(const stretch_vec *stuck, bool elsewhere)
{
	const struct doing *first = stuck->items[0].doing;

	for (const struct stretch *wait = stuck->items + 1; wait < stuck->items + stuck->count;
	     wait++)
		if (wait->doing->sample->pid == first->sample->pid &&
		    elsewhere == (trace_own_step(trace_of(wait->doing->path))->id !=
				  trace_own_step(trace_of(first->path))->id))
			return wait;
	return NULL;
}

/* Returns whether it looks like a deadlock. The guesses are in the order of their likelihood. */
static bool guess_holder(struct why *why, struct finding *finding, const stretch_vec *stuck)
{
	const struct stretch *partner = find_partner(stuck, true);

	if (add_busy_holder(why, finding, stuck->items, false) ||
	    (!partner && add_busy_holder(why, finding, stuck->items, true)))
		return false;
	if (!partner && !(partner = find_partner(stuck, false))) {
		finding_add_detail(
			why, finding, "held by",
			"not known: it was not released, and no thread was busy all that time");
		return false;
	}
	finding->other = finding->group->name;
	add_holder(why, finding, "likely holder",
		   why_task(why, partner->doing->sample->pid, partner->doing->sample->tid),
		   trace_of(partner->doing->path), STATE_LOCK);
	return true;
}

static int by_age(const void *left, const void *right)
{
	const struct stretch *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->doing->sample->tid, b->doing->sample->tid);
}

static void report_stuck(struct why *why, struct group *group, stretch_vec *stuck)
{
	uint64_t time = 0;

	vec_sort(stuck, by_age);
	vec_for_each(wait, stuck)
		time += wait->time;

	struct finding *finding = finding_add(why, group, CAUSE_LOCK, time);
	const struct stretch *first = stuck->items;
	const char *length = why_duration(why, MAX(first->time, first->doing->sample->longest));
	scoped_buffer where = {};

	finding->severity = 1;
	finding->stack = trace_of(first->doing->path);
	trace_describe(finding->stack, &where);
	finding_add_detail(why, finding, "waiting in", "%s (%s)", where.items,
			   why_task(why, first->doing->sample->pid, first->doing->sample->tid));
	finding_say(why, finding, "%s %zu thread%s stuck on a lock for at least %s",
		    guess_holder(why, finding, stuck) ? "looks like a deadlock: it has" : "has",
		    stuck->count, stuck->count == 1 ? "" : "s", length);
	suggest(why, finding, (struct range){});
}

/* ---- Contention ---- */

/* A runtime stops its threads for a collection with locks of its own. */
static void report_pauses(struct why *why, struct finding *finding, const struct holder *holder,
			  const struct excess *excess)
{
	finding->cause = CAUSE_STALL;
	finding_say_excess(why, finding, "was paused by its runtime, as for garbage collection,",
			   excess);
	finding->other = finding->group->name;
	add_holder(why, finding, "paused by", holder->task->thread ?: "its thread", holder->trace,
		   holder->state);
	finding_suggest(why, finding, "flame --wall --threads", excess->when);
}

static void report_contention(struct why *why, struct group *group, const doing_vec *waits,
			      const struct excess *excess)
{
	struct finding *finding = finding_add(why, group, CAUSE_LOCK, excess->time);
	struct holder holder = holder_find(&why->activity, waits);

	if (holder.thread && holder.thread->is_helper) {
		finding->stack = doings_heaviest(waits);
		report_pauses(why, finding, &holder, excess);
		return;
	}
	finding_say_excess(why, finding, "waited for a lock", excess);
	finding_add_stack(why, finding, "waiting in", doings_heaviest(waits));
	if (holder.task) {
		scoped_free char *several = mem_printf("%zu threads in turn", holder.thread_count);

		finding->holder = holder.thread ? holder.thread->group : NULL;
		finding->other =
			holder.thread ? finding->holder->name : why_group_of(why, holder.task);
		add_holder(why, finding, "held by",
			   holder.thread_count > 1
				   ? several
				   : why_task(why, holder.task->pid, holder.task->tid),
			   holder.trace, holder.state);
	}
	suggest(why, finding, excess->when);
}

void rule_lock(struct why *why, struct group *group)
{
	scoped_vec stretch_vec stuck = {};
	scoped_vec doing_vec waits = {};
	uint64_t stuck_time = 0;
	struct excess excess;

	list_stuck(why, group, &stuck);
	vec_for_each(wait, &stuck)
		stuck_time += wait->time;
	/* In a convoy with long holds, the last waits are only cut short by the profile's end. */
	if (2 * stuck_time > group->times[STATE_LOCK]) {
		report_stuck(why, group, &stuck);
		return;
	}
	doings_in_state(group, STATE_LOCK, &waits);
	if (excess_measure(why, group, &waits, lock_threshold, &excess))
		report_contention(why, group, &waits, &excess);
}
