/*
 * The model that every source fills and every view reads: labelled stacks with counts.
 *
 * A profile owns all that it points to. Strings, mappings, locations and stacks are interned, so
 * equal ones are the same pointer. A string that is not known is NULL.
 */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "base/namespace.h"
#include "base/vec.h"
#include "profile/problems.h"

#define MARK_TRUNCATED "[truncated]"
#define MARK_LOST "[lost]"

#define MARK_WOKEN_BY "[woken by]"
#define MARK_BEHIND "[behind]"
#define MARK_TIMER "[timer]"
#define MARK_INTERRUPT "[interrupt]"

/* In place of a process: memory that was charged before sampling began, and all else with no stack.
 */
#define MARK_BEFORE "[before]"
#define MARK_UNATTRIBUTED "[unattributed]"
/* In place of a process, for another tool's folded text. Its lines have only functions. */
#define MARK_NO_PROCESS "[no process]"

/* Events. A profile of the first has NULL for its event. The next two count microseconds. */
#define EVENT_CPU "cpu-clock"
#define EVENT_OFF_CPU "off-cpu"
#define EVENT_WALL "wall"
#define EVENT_MEMORY "memory" /* bytes. See memory.h */

enum memory_kind {
	MEMORY_UNKNOWN,
	MEMORY_ANON,
	MEMORY_FILE,
	MEMORY_SHMEM,
	MEMORY_KERNEL,
	MEMORY_KINDS,
};

/* When a sample's bytes were held. A view shows the last of these that a container has. */
enum profile_held {
	HELD_NEVER,   /* it is no sample of memory */
	HELD_EARLIER, /* at the end of the first of several intervals, to show what has grown since
		       */
	HELD_AT_END,
	HELD_AT_KILL,
};

/* Why a thread was off the CPU. */
enum profile_wait {
	REASON_NONE,
	REASON_SLEEP,
	REASON_IO,
	REASON_RUNQUEUE,
	REASON_THROTTLED,
	REASONS,
	REASON_CPU = REASONS, /* under EVENT_WALL: it was not */
	REASON_UNKNOWN,	      /* of a wait that was lost */
	ALL_REASONS,
};

/* In microseconds. Each wait of this length has a span of its own. */
#define SINGLE_WAIT_LENGTH 20000

/* In nanoseconds since the epoch. `end` is not part of it. */
struct range {
	uint64_t start, end;
};

typedef VEC(struct range) range_vec;

/* A part of a sample's count, spread evenly over a time. Times are in milliseconds. */
struct span {
	uint64_t start; /* since the epoch */
	uint64_t count;
	uint32_t length; /* at least 1 */
	uint32_t before; /* for a single wait, how long it had lasted by `start` */
};

typedef VEC(struct span) span_vec;

/* Of the mappings whose functions are named by their classes, and not by their files. */
#define PATH_OF_METHODS "[java]"
#define PATH_OF_COMPILED_METHODS "[managed]"

struct profile_mapping {
	const char *path;
	const char *build_id; /* in hex */
	uint64_t problem;     /* an enum problem: why it may lack names */
	uint64_t code_offset; /* where in the file its code was mapped from */
};

enum profile_code {
	CODE_NATIVE,
	CODE_KERNEL,
	CODE_JIT,
};

struct profile_line {
	const char *function, *full_function, *file;
	uint64_t line;
};

struct profile_location {
	const struct profile_mapping *mapping;
	uint64_t offset;	  /* in the file; 0 for kernel and JIT code */
	uint64_t function_offset; /* shown in place of a name */
	enum profile_code code;
	uint32_t line_count;
	struct profile_line lines[]; /* innermost first: all but the last were inlined */
};

struct profile_stack {
	const char *truncation; /* why it does not reach its thread's entry; NULL if complete */
	size_t depth;
	const struct profile_location *locations[]; /* innermost first */
};

/* What the CPU limit over a container did during the profile. */
struct profile_limit {
	const char *cgroup; /* the one that sets it, perhaps the pod's; NULL with no limit */
	double cpus;
	uint64_t periods, throttled_periods, throttled_time;
	bool measured;
};

/* Where samples ran: one cgroup with one set of namespaces. */
struct profile_context {
	const char *host;
	const char *cgroup;
	uint64_t cgroup_id;
	const char *container_cgroup; /* `cgroup` or an ancestor */
	uint64_t container_cgroup_id;
	const char *id, *name, *pod, *kube_namespace, *image, *runtime;
	const char *service; /* Docker Compose's PROJECT/SERVICE, or ECS's FAMILY/CONTAINER */
	/* Only once profile_split_tasks() has narrowed it to one process, or thread: */
	uint64_t pid, tid;
	const char *command, *thread;
	bool is_pause;
	bool may_be_any; /* samples lost before their task was known: no selection rules them out */
	bool is_listed;	 /* it belongs in a table even with no samples */
	struct namespace_id namespaces[NAMESPACE_TYPES];
	struct profile_limit limit;
	bool queue_measured;
	bool queue_incomplete; /* some threads are of a scheduling class that was not measured */
	uint64_t queued_time;  /* that its threads waited for a CPU, throttling apart */
	uint64_t taken;	      /* as the sampler counted it, apart from what became of each sample */
	uint64_t waits_taken; /* the same in microseconds, if the profile `has_waits` */
	uint64_t created, removed; /* its cgroup, since the epoch; 0 if that was not seen */
};

enum other_kind {
	OTHER_WAKER,
	OTHER_TIMER, /* this and the next have nothing more */
	OTHER_INTERRUPT,
	OTHER_AHEAD, /* it had the CPU; this has only a context */
};

/* The other side of a wait. */
struct profile_other {
	uint64_t kind;
	const struct profile_context *context; /* only labels, and not among the profile's */
	const struct profile_stack *stack;
	const char *process, *thread;
	uint64_t pid, tid;
};

struct profile_sample {
	struct profile_context *context;
	const struct profile_stack *stack; /* NULL if lost */
	const char *loss;		   /* why */
	const char *process, *thread;
	uint64_t pid, tid;
	uint64_t wait;	   /* an enum profile_wait */
	uint64_t at_least; /* microseconds that each of its waits lasted, in a few steps */
	const struct profile_other *other; /* NULL if not known */
	uint64_t held, held_at;		   /* an enum profile_held, and the time since the epoch */
	uint64_t kind;			   /* an enum memory_kind */
	/* The rest does not tell samples apart. */
	uint64_t count;
	uint64_t waits, longest; /* how many there were, and microseconds; 0 if not known */
	uint64_t cpu_time;	 /* microseconds that CPU samples stand for, if `has_waits` */
	const char *command;	 /* the process's command line */
	span_vec spans;		 /* if the profile `has_times`; their counts add up to `count` */
};

/* A container's memory at one time, in bytes. It holds until the next. */
struct profile_reading {
	uint64_t time; /* since the epoch */
	struct profile_context *context;
	uint64_t is_measured; /* from its cgroup's files; a kill's figures are from the kernel */
	uint64_t usage, split[MEMORY_KINDS];
	/* The tightest limit, perhaps the pod's, or the one that a kill was at. 0 for none. */
	uint64_t limit, limit_usage;
	const char *limit_cgroup;
	uint64_t reclaim_time; /* of its threads, since the reading before */
	uint64_t kills;	       /* in all of its cgroup's life */
	const char *victim;    /* NULL unless this is an OOM kill */
	uint64_t victim_pid;
};

/* Whether the lines of the folded text that a profile was read from begin with a group and a
 * process. */
enum text_layout {
	TEXT_OURS,   /* they do; or it is not from text */
	TEXT_EITHER, /* they are taken to, but nothing shows it */
	TEXT_BARE,
};

struct profile {
	struct interner pool;
	VEC(struct profile_context *) contexts;
	VEC(struct profile_sample *) samples;
	VEC(struct profile_sample *) held;
	VEC(struct profile_reading) readings;
	struct map context_index, sample_index, held_index;
	uint64_t start_time; /* since the epoch */
	uint64_t duration;   /* the time that it covers */
	range_vec parts;     /* that time, if it has gaps */
	const char *event;   /* what is counted */
	/*
	 * Beside CPU samples it has waits, in microseconds. A view shows one unit, so it needs
	 * profile_choose() first.
	 */
	bool has_waits;
	bool has_times, has_wakers;
	bool has_held;	     /* memory was sampled */
	uint64_t held_at;    /* the time of what is HELD_AT_END */
	uint64_t held_grain; /* the bytes that one sampled page stood for, on average */
	uint64_t min_wait;   /* in microseconds: shorter ones were left out */
	uint64_t period;     /* the time that a count of 1 stands for; 0 if that is not known */
	/* What one real sample stands for, if that is more: after a merge, or in events. */
	uint64_t coarsest_period;
	/* Folded text's counts may have fractions. They were multiplied by 10 to this power. */
	unsigned int decimals;
	enum text_layout layout;
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

static inline void cleanup_profile(struct profile **profile)
{
	profile_destroy(*profile);
}

#define scoped_profile scoped(cleanup_profile) struct profile *

static inline bool event_is_wall(const char *event)
{
	return event && !strcmp(event, EVENT_WALL);
}

static inline bool event_is_memory(const char *event)
{
	return event && !strcmp(event, EVENT_MEMORY);
}

/* Whether it counts microseconds of threads' time, and gives each stack a reason. */
static inline bool event_is_time(const char *event)
{
	return event_is_wall(event) || (event && !strcmp(event, EVENT_OFF_CPU));
}

/* Whether a sample is one of the waits that the profile has beside its event. */
static inline bool profile_is_side_wait(const struct profile *profile,
					const struct profile_sample *sample)
{
	return profile->has_waits && sample->wait;
}

/* For those who work the totals out anew, from the samples that they keep. */
static inline void profile_count_as_taken(const struct profile *profile,
					  const struct profile_sample *sample)
{
	if (profile_is_side_wait(profile, sample))
		sample->context->waits_taken += sample->count;
	else
		sample->context->taken += sample->count;
}

/* "[sleep]" and so on; and the reverse, which gives REASON_NONE for any other text. */
const char *profile_wait_mark(enum profile_wait wait);
enum profile_wait profile_wait_parse(const char *mark);

/* What it counts, for a message. */
static inline const char *profile_contents(const struct profile *profile)
{
	return profile->has_waits ? EVENT_CPU " and " EVENT_OFF_CPU : profile->event ?: EVENT_CPU;
}

/* What an event is called in a heading, such as "CPU time". */
const char *profile_event_title(const char *event);

#define AMOUNT_TEXT_SIZE 96

/* To three digits, such as "1.50 GiB". Returns `text`. */
const char *profile_format_bytes(uint64_t bytes, char text[AMOUNT_TEXT_SIZE]);

/* A count with its unit, such as "42 samples" or "1.50 s". Returns `text`. */
const char *profile_format_amount(const char *event, uint64_t count, char text[AMOUNT_TEXT_SIZE]);

/* "" gives NULL. */
const char *profile_string(struct profile *profile, const char *text);

/* These copy their arguments, strings included. */
const struct profile_mapping *profile_mapping(struct profile *profile,
					      struct profile_mapping mapping);
const struct profile_location *profile_location(struct profile *profile,
						const struct profile_location *head,
						const struct profile_line *lines);
const struct profile_stack *profile_stack(struct profile *profile, const char *truncation,
					  const struct profile_location *const *locations,
					  size_t depth);

/* A blank context. It is not interned: a container's name may be learnt after its samples. */
struct profile_context *profile_add_context(struct profile *profile);
void profile_set_context(struct profile *profile, struct profile_context *context,
			 const struct profile_context *labels);

/*
 * The context with these labels, added if need be. It gains their totals, and their limit if that
 * was measured. Not for a profile that profile_add_context() is used on.
 */
struct profile_context *profile_join_context(struct profile *profile,
					     const struct profile_context *labels);

/* The labels alone, interned: the context of a wait's other side. */
const struct profile_context *profile_labels(struct profile *profile,
					     const struct profile_context *labels);

/* Its context and stack must be the profile's already. */
const struct profile_other *profile_other(struct profile *profile, struct profile_other other);

/*
 * Adds to the sample with the same labels and stack, if there is one. Its spans are copied. One of
 * memory goes among the `held`.
 */
void profile_add_sample(struct profile *profile, struct profile_sample sample);

/* Its context must be the profile's already. */
void profile_add_reading(struct profile *profile, struct profile_reading reading);

static inline uint64_t span_end(const struct span *span)
{
	return span->start + span->length;
}

/* Adds `next` to `last` if they are the same bucket, or pieces of one wait. Returns whether so. */
bool span_absorb(const struct profile_sample *sample, struct span *last, const struct span *next);

/* Appends to a sample's spans, and leaves its count alone. */
void profile_add_spans(struct profile *profile, struct profile_sample *sample,
		       const struct span *spans, size_t count);

/* Removes those whose count is 0. From then on, a sample that is added joins none of the rest. */
void profile_drop_empty_samples(struct profile *profile);

static inline const char *profile_function_at(const struct profile_location *location)
{
	return location->line_count ? location->lines[location->line_count - 1].function : NULL;
}

/* Appends what is shown for a location with no name, such as "libfoo.so+0x1a40". */
void profile_add_stand_in(struct buffer *out, const struct profile_location *location);

/* Whether `name` is that for this location's mapping. If so, it sets the function's offset. */
bool profile_parse_stand_in(const char *name, struct profile_location *location);
