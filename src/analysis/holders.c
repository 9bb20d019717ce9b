#include "analysis/holders.h"

#include "base/hash.h"

#define MOMENTS 4000
#define LONGEST_CHAIN 1000
/* One part in this: of a thread's working time that it waits for locks; of the moments that are
 * known. */
#define WAITER_SHARE 5
#define LEAST_KNOWN_SHARE 100
/* How many of a thread's stretches can overlap one moment: those of a bucket, and one long wait. */
#define MOST_OVERLAPPING 256

/* What the holder did at one moment. */
struct blame {
	const struct profile_other *task;
	const struct path *path;
	enum state state;
	bool is_doubtful; /* a fellow waiter, in a wait that was not sampled or that it began later
			   */
};

typedef VEC(struct blame) blame_vec;

/* Buckets have several waits and some CPU time, so one is drawn by its share. NULL for the CPU. */
static const struct doing *wait_at(const stretch_vec *timeline, uint64_t moment, uint64_t luck)
{
	size_t end = vec_rank(timeline, moment);
	uint64_t draw = luck % 1000; /* of the microseconds in a millisecond */

	for (size_t i = end; i-- > end - MIN(end, MOST_OVERLAPPING);) {
		const struct stretch *stretch = &timeline->items[i];
		uint64_t share = stretch->time / (stretch->end - stretch->start);

		if (stretch->end <= moment || stretch->doing->state == STATE_CPU)
			continue;
		if (draw < share || doing_is_single(stretch->doing))
			return stretch->doing;
		draw -= share;
	}
	return NULL;
}

/* The nearest CPU sample that no long wait separates from the moment. NULL if there is none. */
static const struct doing *sample_near(const stretch_vec *timeline, uint64_t moment, uint64_t reach)
{
	const struct doing *nearest = NULL;
	size_t middle = vec_rank(timeline, moment);

	for (int step = -1; step <= 1; step += 2) {
		for (size_t i = step < 0 ? middle - 1 : middle; i < timeline->count; i += step) {
			const struct stretch *stretch = &timeline->items[i];
			uint64_t distance = step < 0 ? moment - MIN(moment, stretch->end)
						     : stretch->start - moment;

			if (distance > reach || (doing_is_single(stretch->doing) &&
						 stretch->doing->state < STATE_QUEUED))
				break;
			if (stretch->doing->state == STATE_CPU) {
				nearest = stretch->doing;
				reach = distance;
				break;
			}
		}
	}
	return nearest;
}

static bool has_waker(const struct doing *doing)
{
	return doing->sample->other && doing->sample->other->kind == OTHER_WAKER;
}

/* It holds no lock. One that waits for its client may, as in an open transaction. */
static bool is_idle_in_pool(const struct doing *doing)
{
	return doing->state == STATE_IDLE && path_has_kernel_frame(doing->path, "futex");
}

static void follow_chain(struct activity *activity, const struct doing *wait, uint64_t moment,
			 uint64_t luck, blame_vec *blames)
{
	for (int links = 0; links < LONGEST_CHAIN && has_waker(wait); links++) {
		const struct profile_other *waker = wait->sample->other;
		struct thread *thread = activity_thread_of(activity, waker);
		const stretch_vec *timeline =
			thread ? thread_timeline(activity, thread) : &(stretch_vec){};
		const struct doing *doing = wait_at(timeline, moment, luck = hash_u64(luck, links));

		if (doing && doing->state == STATE_LOCK) {
			wait = doing;
			continue;
		}

		bool is_waiter = thread && WAITER_SHARE * thread->times[STATE_LOCK] >
						   working_time(thread->times);

		doing = doing ?: sample_near(timeline, moment, activity->tick / 1000);
		if (doing)
			vec_push(blames, (struct blame){ waker, doing->path, doing->state,
							 is_waiter && is_idle_in_pool(doing) });
		else
			vec_push(blames,
				 (struct blame){ waker, paths_get(&activity->paths, waker->stack),
						 STATES, is_waiter });
		return;
	}
}

/* The moments are evenly spaced in the waits' time, laid end to end. */
static void list_blames(struct activity *activity, const doing_vec *waits, blame_vec *blames)
{
	uint64_t all = 0;

	vec_for_each(wait, waits)
		all += (*wait)->time;

	uint64_t spacing = all / MOMENTS + 1, next = spacing / 2, passed = 0;

	vec_for_each(wait, waits) {
		vec_for_each(span, &(*wait)->sample->spans) {
			uint64_t time = doing_time_in(*wait, span);

			for (; next < passed + time; next += spacing)
				follow_chain(activity, *wait,
					     span->start + (next - passed) * span->length / time,
					     next, blames);
			passed += time;
		}
	}
}

/* On a busy node most waits are not sampled, so most chains break at a fellow waiter. */
static void drop_broken_chains(blame_vec *blames)
{
	size_t known = 0;

	vec_for_each(blame, blames)
		known += !blame->is_doubtful;
	if (LEAST_KNOWN_SHARE * known >= blames->count)
		vec_keep_if(blame, blames, !blame->is_doubtful);
}

static enum state commonest_state(const blame_vec *blames)
{
	size_t counts[STATES + 1] = {};
	enum state most = STATE_CPU;

	vec_for_each(blame, blames)
		counts[blame->state]++;
	/* Time with no sample near it was on the CPU too. Its stack is used only if there is no
	 * other. */
	if (counts[STATES] > 4 * counts[STATE_CPU])
		most = STATES;
	counts[most] = counts[STATES] + counts[STATE_CPU];
	for (enum state state = 0; state < STATES; state++)
		most = counts[state] > counts[most] ? state : most;
	return most;
}

static bool passes_through(const struct path *path, struct trace trace)
{
	return !trace.depth ||
	       (path->depth >= trace.depth &&
		path->steps[trace.depth - 1].id == trace.path->steps[trace.depth - 1].id);
}

static void find_thread(const blame_vec *blames, struct holder *holder)
{
	scoped_interner memory = {};
	scoped_map counts = {};
	size_t all = 0, most = 0;

	vec_for_each(blame, blames) {
		if (blame->state != holder->state || !passes_through(blame->path, holder->trace))
			continue;

		size_t *count = map_get(&counts, blame->task->tid)
					?: interner_alloc(&memory, sizeof(*count));

		map_set(&counts, blame->task->tid, count);
		all++;
		if (++*count > most) {
			most = *count;
			holder->task = blame->task;
		}
	}
	holder->thread_count = 3 * most >= 2 * all ? 1 : counts.count;
}

struct holder holder_find(struct activity *activity, const doing_vec *waits)
{
	scoped_vec weighted_path_vec paths = {};
	scoped_vec blame_vec blames = {};
	struct holder holder = {};

	list_blames(activity, waits, &blames);
	drop_broken_chains(&blames);
	holder.state = commonest_state(&blames);
	vec_for_each(blame, &blames)
		if (blame->state == holder.state)
			vec_push(&paths, (struct weighted_path){ blame->path, 1 });
	holder.trace = paths_heaviest(&paths);
	find_thread(&blames, &holder);
	holder.thread = activity_thread_of(activity, holder.task);
	return holder;
}
