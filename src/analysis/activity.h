/* What each thread of a profile did with its time. All times are in microseconds. */
#pragma once

#include "analysis/paths.h"
#include "profile/timeline.h"

enum state {
	STATE_IDLE, /* waiting for work. All the rest is working time */
	STATE_CPU,
	STATE_CALL, /* blocked in the middle of its work, on nothing below */
	STATE_LOCK,
	STATE_DISK,
	STATE_QUEUED,
	STATE_THROTTLED,
	STATES,
};

/* One sample of the profile. */
struct doing {
	const struct profile_sample *sample;
	const struct path *path;
	struct thread *thread;
	enum state state;
	uint64_t time;
};

typedef VEC(struct doing *) doing_vec;

/* One span of a doing. */
struct stretch {
	uint64_t start, end; /* in milliseconds since the epoch */
	uint64_t time;
	const struct doing *doing;
	uint64_t count; /* as in its span */
};

typedef VEC(struct stretch) stretch_vec;

struct thread {
	struct group *group;
	const struct profile_sample *sample; /* any of its own, for its ids and names */
	doing_vec doings;
	uint64_t times[STATES];
	bool is_helper;	      /* of a runtime: its process runs a script, and it never does */
	stretch_vec timeline; /* see thread_timeline() */
};

typedef VEC(struct profile_reading) reading_vec;

struct group {
	const char *name;		       /* printable */
	const struct profile_context *context; /* any of its own */
	VEC(const struct profile_context *) contexts;
	VEC(struct thread *) threads;
	reading_vec readings, kills; /* in order of time */
	uint64_t times[STATES];
	uint64_t life;
};

struct activity {
	const struct profile *profile;
	struct grouping grouping;
	struct paths paths;
	struct interner memory;
	VEC(struct group *) groups;
	struct map groups_by_name, threads, threads_by_tid;
	uint64_t tick; /* what a CPU sample stands for */
	bool has_cpu, has_waits;
};

#define scoped_activity scoped(activity_deinit) struct activity

/* The profile may have waits beside its CPU samples. It must outlive this. */
void activity_init(struct activity *activity, const struct profile *profile,
		   const struct fold_style *style);
void activity_deinit(struct activity *activity);

/* NULL if it is not in the profile. */
struct group *activity_group(const struct activity *activity, const char *name);
struct thread *activity_thread_of(const struct activity *activity,
				  const struct profile_other *waker);

/* Its stretches by their start. Empty if the profile has no times. */
const stretch_vec *thread_timeline(const struct activity *activity, struct thread *thread);

static inline uint64_t working_time(const uint64_t times[STATES])
{
	uint64_t sum = 0;

	for (int state = STATE_CPU; state < STATES; state++)
		sum += times[state];
	return sum;
}

static inline uint64_t doing_time_in(const struct doing *doing, const struct span *span)
{
	return share_of_amount(doing->time, span->count, doing->sample->count);
}

/* Whether each of its spans is one wait. */
static inline bool doing_is_single(const struct doing *doing)
{
	return doing->sample->at_least >= SINGLE_WAIT_LENGTH;
}

/* clang-format off */
/* `doing` is a pointer to a struct doing. A `break` leaves only one thread's. */
#define for_each_doing(doing, group)						\
	vec_for_each(thread_, &(group)->threads)				\
		vec_for_each(entry_, &(*thread_)->doings)			\
			for (const struct doing *doing = *entry_; doing; doing = NULL)
/* clang-format on */
