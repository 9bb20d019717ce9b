/* Why containers are slow or killed: findings, by the rules in docs/why.md. */
#pragma once

#include "analysis/activity.h"

enum why_cause {
	CAUSE_OOM,
	CAUSE_MEMORY,
	CAUSE_THROTTLED,
	CAUSE_NEIGHBOUR,
	CAUSE_LOCK,
	CAUSE_IO,
	CAUSE_STALL,
	CAUSE_CPU,
	CAUSES,
};

/* A line of evidence, such as "held by" and its text. */
struct detail {
	const char *label, *text;
};

/* All text is printable. */
struct finding {
	enum why_cause cause;
	const struct group *group;
	uint64_t time;	 /* in microseconds, summed over threads */
	double severity; /* the share of the group's working time that it took */
	struct trace stack, other_stack;
	const char *other; /* the group that is responsible, or NULL */
	const char *text, *next;
	VEC(struct detail) details;
	struct range shown_in;	    /* the time that `next` shows, or an empty one for all */
	range_vec times;	    /* of each stall or kill */
	uint64_t bytes;		    /* for memory: what it held */
	double seconds_left;	    /* to its memory limit; 0 if it is not heading there */
	enum state holder_state;    /* for a lock: what its holder did */
	const struct group *holder; /* NULL if that is not in the profile */
};

struct why_options {
	struct fold_style style;
	/* Options that lead another command to the same samples, each after a space; or NULL. */
	const char *source, *range;
	const char *group; /* the only one to report on, or NULL */
	/* If the next command is to be the kubectl plugin's: more options for it, or "". */
	const char *cluster;
};

struct why {
	struct why_options options;
	struct profile *owned;
	struct activity activity;
	VEC(struct finding) findings; /* the most serious first */
};

#define scoped_why scoped(why_deinit) struct why

/* Fails for a profile that no rule could judge. */
int why_check_profile(const struct profile *profile, struct error *err);

/* It borrows from the profile, which may have waits beside its CPU samples. */
void why_init(struct why *why, const struct profile *profile, const struct why_options *options);
void why_deinit(struct why *why);

/* As in JSON. */
const char *why_cause_name(enum why_cause cause);

/* The sentence that stands for the findings when there is none. */
const char *why_without_findings(const struct why *why);

/* Appends a sentence on what was looked for. */
void why_describe_checks(const struct why *why, struct buffer *text);

/* Appends a sentence on what the profile lacks to look for the rest, if it does. */
void why_describe_gaps(const struct why *why, struct buffer *text);
