/* The rules behind why.h, and what they share. */
#pragma once

#include "analysis/why.h"

/* Each adds to the findings. They run in this order. */
void rule_oom(struct why *why, struct group *group);
void rule_growth(struct why *why, struct group *group);
void rule_reclaim(struct why *why, struct group *group);
void rule_throttled(struct why *why, struct group *group);
void rule_neighbour(struct why *why, struct group *group);
void rule_lock(struct why *why, struct group *group);
void rule_io(struct why *why, struct group *group);
void rule_blocking_calls(struct why *why, struct group *group);
void rule_bursts(struct why *why, struct group *group);
void rule_cpu(struct why *why, struct group *group);

/* Appends a sentence if its cgroup counts kills and the profile has none. */
void memory_describe_earlier_kills(const struct group *group, struct buffer *text);

/* ---- Whether something takes enough of a group's time ---- */

/* When it does: in the whole profile, or in some stretches of a long one. */
struct excess {
	uint64_t time, working, life; /* in microseconds, then */
	uint64_t longest;
	struct range when; /* from the first stretch to the last; empty if that is all the time */
};

struct threshold {
	unsigned int percent_of_work; /* of the group's working time */
	unsigned int percent_of_life; /* of one thread, so that a nearly idle group is left alone */
};

/* `doings` are the group's. False if they take too little. */
bool excess_measure(const struct why *why, const struct group *group, const doing_vec *doings,
		    struct threshold threshold, struct excess *excess);

/* Adds a line that says when, unless that is all the time. */
void finding_add_when(struct why *why, struct finding *finding, struct range when);

/* Appends those of the group's doings that are in this state. */
void doings_in_state(const struct group *group, enum state state, doing_vec *doings);
struct trace doings_heaviest(const doing_vec *doings);

/* ---- Writing a finding ---- */

/* Valid until the next one is added. */
struct finding *finding_add(struct why *why, struct group *group, enum why_cause cause,
			    uint64_t time);
bool group_has_finding(const struct why *why, const struct group *group, enum why_cause cause);

/* The group's name, and then this. */
printf_like(3, 4) void finding_say(struct why *why, struct finding *finding, const char *format,
				   ...);

/* "NAME `what` for 61% of its working time (longest 48 ms)", and when. */
void finding_say_excess(struct why *why, struct finding *finding, const char *what,
			const struct excess *excess);

printf_like(4, 5) void finding_add_detail(struct why *why, struct finding *finding,
					  const char *label, const char *format, ...);

/* Sets its stack, and adds a line with it. */
void finding_add_stack(struct why *why, struct finding *finding, const char *label,
		       struct trace trace);

/* `command` with the group's selector and the source. `range` narrows a stored one; it may be
 * empty. */
void finding_suggest(struct why *why, struct finding *finding, const char *command,
		     struct range range);

/* "48 ms" or "1.5 s". The text lives as long as `why`. */
const char *why_duration(struct why *why, uint64_t microseconds);
const char *why_time_of_day(struct why *why, uint64_t since_epoch);
/* "thread 41" or "process 41". */
const char *why_task(struct why *why, uint64_t pid, uint64_t tid);
const char *why_group_of(struct why *why, const struct profile_other *other);
