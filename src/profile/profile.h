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

#define EVENT_OFF_CPU "off-cpu"

/* Why a thread was off the CPU. */
enum profile_wait {
	REASON_NONE,
	REASON_SLEEP,
	REASON_IO,
	REASON_RUNQUEUE,
	REASON_THROTTLED,
	REASONS,
};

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
	bool is_pause;
	bool may_be_any; /* samples lost before their task was known: no selection rules them out */
	bool is_listed;	 /* it belongs in a table even with no samples */
	struct namespace_id namespaces[NAMESPACE_TYPES];
	struct profile_limit limit;
	bool queue_measured;
	bool queue_incomplete; /* some threads are of a scheduling class that was not measured */
	uint64_t queued_time;  /* that its threads waited for a CPU, throttling apart */
	uint64_t taken; /* as the sampler counted it, apart from what became of each sample */
};

struct profile_sample {
	struct profile_context *context;
	const struct profile_stack *stack; /* NULL if lost */
	const char *loss;		   /* why */
	const char *process, *thread;
	uint64_t pid;
	uint64_t wait; /* an enum profile_wait */
	uint64_t count;
};

struct profile {
	struct interner pool;
	VEC(struct profile_context *) contexts;
	VEC(struct profile_sample *) samples;
	struct map context_index, sample_index;
	uint64_t start_time; /* since the epoch */
	uint64_t duration;
	/* What is counted: NULL for CPU samples, EVENT_OFF_CPU for microseconds, or events. */
	const char *event;
	uint64_t period; /* the time that a count of 1 stands for; 0 if that is not known */
	/* What one real sample stands for, if that is more: after a merge, or in events. */
	uint64_t coarsest_period;
	/* Folded text's counts may have fractions. They were multiplied by 10 to this power. */
	unsigned int decimals;
};

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);

static inline void cleanup_profile(struct profile **profile)
{
	profile_destroy(*profile);
}

#define scoped_profile scoped(cleanup_profile) struct profile *

static inline bool profile_is_off_cpu(const struct profile *profile)
{
	return profile->event && !strcmp(profile->event, EVENT_OFF_CPU);
}

/* "[sleep]" and so on; and the reverse, which gives REASON_NONE for any other text. */
const char *profile_wait_mark(enum profile_wait wait);
enum profile_wait profile_wait_parse(const char *mark);

/* What an event is called in a heading, such as "CPU time". */
const char *profile_event_title(const char *event);

#define AMOUNT_TEXT_SIZE 96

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

/* Adds to the sample with the same labels and stack, if there is one. */
void profile_add_sample(struct profile *profile, struct profile_sample sample);

static inline const char *profile_function_at(const struct profile_location *location)
{
	return location->line_count ? location->lines[location->line_count - 1].function : NULL;
}

/* Appends what is shown for a location with no name, such as "libfoo.so+0x1a40". */
void profile_add_stand_in(struct buffer *out, const struct profile_location *location);

/* Whether `name` is that for this location's mapping. If so, it sets the function's offset. */
bool profile_parse_stand_in(const char *name, struct profile_location *location);
