#include "analysis/activity.h"

#include "analysis/work_loop.h"
#include "base/clock.h"
#include "base/hash.h"

#define FRAMES_APART 1
#define MOST_ACCEPTS 16

static struct group *get_or_add_group(struct activity *activity,
				      const struct profile_context *context)
{
	scoped_buffer name = {};
	struct group *group =
		activity_group(activity, group_printable_name(&activity->grouping, context, &name));

	if (!group) {
		group = interner_alloc(&activity->memory, sizeof(*group));
		group->name = intern_string(&activity->memory, name.items);
		group->context = context;
		map_set(&activity->groups_by_name, hash_string(group->name), group);
		vec_push(&activity->groups, group);
	}
	vec_push(&group->contexts, context);
	return group;
}

static uint64_t tid_key(const struct profile_context *context, uint64_t tid)
{
	return hash_u64(hash_u64(0, map_key(context->host)), tid);
}

static uint64_t process_key(const struct profile_sample *sample)
{
	return hash_u64(tid_key(sample->context, sample->pid), map_key(sample->process));
}

/* Where there are no tids, the threads of one name pass for one. */
static struct thread *get_or_add_thread(struct activity *activity, struct group *group,
					const struct profile_sample *sample)
{
	uint64_t key = hash_u64(hash_u64(process_key(sample), map_key(group)),
				sample->tid ?: map_key(sample->thread));
	struct thread *thread = map_get(&activity->threads, key);

	if (!thread) {
		thread = interner_alloc(&activity->memory, sizeof(*thread));
		*thread = (struct thread){ .group = group, .sample = sample };
		map_set(&activity->threads, key, thread);
		vec_push(&group->threads, thread);
	}
	if (sample->tid)
		map_set(&activity->threads_by_tid, tid_key(sample->context, sample->tid), thread);
	return thread;
}

/* A sleep that no name explains is idle, until the thread's loop shows otherwise. */
static enum state state_of(const struct profile_sample *sample, const struct path *path)
{
	switch (sample->wait) {
	case REASON_RUNQUEUE:
		return STATE_QUEUED;
	case REASON_THROTTLED:
		return STATE_THROTTLED;
	case REASON_IO:
		return path->hint == USE_IDLE ? STATE_IDLE : STATE_DISK;
	case REASON_SLEEP:
		return path->hint == USE_LOCK	? STATE_LOCK
		       : path->hint == USE_DISK ? STATE_DISK
		       : path->hint == USE_CALL ? STATE_CALL
						: STATE_IDLE;
	default:
		return STATE_CPU;
	}
}

static void add_sample(struct activity *activity, struct group *group,
		       const struct profile_sample *sample)
{
	struct doing *doing = interner_alloc(&activity->memory, sizeof(*doing));

	doing->sample = sample;
	doing->path = paths_get(&activity->paths, sample->stack);
	doing->thread = get_or_add_thread(activity, group, sample);
	doing->state = state_of(sample, doing->path);
	doing->time = sample->wait ? sample->count : sample->cpu_time ?: share_of_amount(sample->count, activity->profile->period, MICROSECOND);
	vec_push(&doing->thread->doings, doing);
}

static bool runs_script(const struct thread *thread)
{
	vec_for_each(doing, &thread->doings)
		if ((*doing)->path->has_script)
			return true;
	return false;
}

/* A runtime's compilers and collectors have no work loop, and sleep on locks while they are idle.
 */
static void settle_thread(struct thread *thread, const struct map *script_processes)
{
	thread->is_helper =
		map_get(script_processes, process_key(thread->sample)) && !runs_script(thread);
	if (!thread->is_helper && thread->sample->tid)
		work_loop_find_calls(&thread->doings, runs_script(thread));
	vec_for_each(entry, &thread->doings) {
		struct doing *doing = *entry;

		if (thread->is_helper && doing->state == STATE_LOCK)
			doing->state = STATE_IDLE;
		thread->times[doing->state] += doing->time;
		thread->group->times[doing->state] += doing->time;
	}
}

/* Whether the two paths part at most a few frames before the first one's own code ends. */
static bool is_beside(const struct path *lock, const struct path *idle)
{
	const struct step *own = trace_own_step(trace_of(lock));
	size_t depth = own ? (size_t)(own - lock->steps) : 0;

	return depth >= FRAMES_APART && depth - FRAMES_APART < idle->depth &&
	       lock->steps[depth - FRAMES_APART].id == idle->steps[depth - FRAMES_APART].id;
}

/* Workers may take turns at accept() under a lock, and then wait for work in both. */
static void excuse_accept_locks(const struct group *group)
{
	const struct path *accepts[MOST_ACCEPTS];
	scoped_map seen = {};
	size_t count = 0;

	for_each_doing(doing, group) if (doing->state == STATE_IDLE && count < MOST_ACCEPTS &&
					 !map_set(&seen, map_key(doing->path), (void *)doing) &&
					 path_has_kernel_frame(doing->path, "sys_accept"))
		accepts[count++] = doing->path;
	vec_for_each(thread, &group->threads)
		vec_for_each(doing, &(*thread)->doings)
			for (size_t i = 0; i < count && (*doing)->state == STATE_LOCK; i++)
				if (is_beside((*doing)->path, accepts[i]))
					(*doing)->state = STATE_IDLE;
}

static uint64_t life_of(const struct profile *profile, const struct group *group)
{
	scoped_vec range_vec lives = {};

	vec_for_each(context, &group->contexts)
		vec_push(&lives, context_life(*context));
	return profile_time_within_any(profile, &lives) / MICROSECOND;
}

static void add_readings(struct activity *activity, const struct map *groups)
{
	vec_for_each(reading, &activity->profile->readings) {
		struct group *group = map_get(groups, map_key(reading->context));
		reading_vec *own = reading->victim ? &group->kills : &group->readings;

		vec_push(own, *reading);
	}
	vec_for_each(group, &activity->groups) {
		vec_sort(&(*group)->readings, vec_compare_first_u64);
		vec_sort(&(*group)->kills, vec_compare_first_u64);
	}
}

void activity_init(struct activity *activity, const struct profile *profile,
		   const struct fold_style *style)
{
	scoped_map groups = {};
	scoped_map script_processes = {};
	struct thread *thread;

	*activity = (struct activity){
		.profile = profile,
		.grouping = style->grouping,
		.tick = MAX(profile->period, profile->coarsest_period) / MICROSECOND,
		.has_cpu = !profile->event || event_is_wall(profile->event),
		.has_waits = profile->has_waits || event_is_time(profile->event),
	};
	paths_init(&activity->paths, style);
	vec_for_each(context, &profile->contexts)
		map_set(&groups, map_key(*context), get_or_add_group(activity, *context));
	add_readings(activity, &groups);
	vec_for_each(sample, &profile->samples)
		if ((*sample)->stack && (activity->has_cpu || activity->has_waits))
			add_sample(activity, map_get(&groups, map_key((*sample)->context)),
				   *sample);
	map_for_each(thread, &activity->threads)
		if (runs_script(thread))
			map_set(&script_processes, process_key(thread->sample), thread);
	vec_for_each(group, &activity->groups)
		excuse_accept_locks(*group);
	map_for_each(thread, &activity->threads)
		settle_thread(thread, &script_processes);
	vec_for_each(group, &activity->groups)
		(*group)->life = life_of(profile, *group);
}

void activity_deinit(struct activity *activity)
{
	struct thread *thread;

	map_for_each(thread, &activity->threads) {
		vec_free(&thread->doings);
		vec_free(&thread->timeline);
	}
	vec_for_each(group, &activity->groups) {
		vec_free(&(*group)->contexts);
		vec_free(&(*group)->threads);
		vec_free(&(*group)->readings);
		vec_free(&(*group)->kills);
	}
	vec_free(&activity->groups);
	map_deinit(&activity->groups_by_name);
	map_deinit(&activity->threads);
	map_deinit(&activity->threads_by_tid);
	interner_deinit(&activity->memory);
	paths_deinit(&activity->paths);
}

struct group *activity_group(const struct activity *activity, const char *name)
{
	return map_get(&activity->groups_by_name, hash_string(name));
}

struct thread *activity_thread_of(const struct activity *activity,
				  const struct profile_other *waker)
{
	if (!waker || !waker->context)
		return NULL;
	return map_get(&activity->threads_by_tid, tid_key(waker->context, waker->tid));
}

const stretch_vec *thread_timeline(const struct activity *activity, struct thread *thread)
{
	if (thread->timeline.count || !activity->profile->has_times)
		return &thread->timeline;
	vec_for_each(doing, &thread->doings)
		vec_for_each(span, &(*doing)->sample->spans)
			vec_push(&thread->timeline, (struct stretch){ span->start, span_end(span),
								      doing_time_in(*doing, span),
								      *doing, span->count });
	vec_sort(&thread->timeline, vec_compare_first_u64);
	return &thread->timeline;
}
