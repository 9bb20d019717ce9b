/*
 * A profile's memory: the readings of its containers, and what they held, by stack. That is a state
 * and no sum, so a view shows one moment of each container.
 */
#pragma once

#include "profile/profile.h"

/* "[anon]" and so on, or NULL; and the reverse, which gives MEMORY_UNKNOWN for any other text. */
const char *memory_kind_mark(enum memory_kind kind);
enum memory_kind memory_kind_parse(const char *mark);

/* Whether it is a part of a cgroup's charge that has no stack. */
bool memory_is_remainder(const struct profile_sample *sample);
bool memory_is_remainder_mark(const char *name);

/* Cuts the parts of a reading down to its usage, and puts what they leave under MEMORY_UNKNOWN. */
void memory_fit_split(struct profile_reading *reading);

/* The same for the readings of one cgroup on one machine. */
uint64_t memory_cgroup_key(const struct profile_context *context);

typedef VEC(struct profile_sample *) sample_vec;

/* Appends what each container held at its last OOM kill, or if it had none, at the end. */
void memory_list_shown(const struct profile *profile, sample_vec *shown);

/* In a profile of EVENT_MEMORY, makes those its samples. Call it after any change to `held`. */
void memory_show(struct profile *profile);

/* Drops what belongs to contexts that the profile no longer has. */
void memory_follow_contexts(struct profile *profile);

/* Keeps the readings and kills in a range. A cgroup with no reading there keeps its nearest. */
void memory_cut(struct profile *profile, struct range range);

/* One cgroup's readings in a profile, taken together. */
struct memory_total {
	const struct profile_reading *last;
	const struct profile_reading
		*last_limit; /* the last that says what the limit is, or NULL */
	uint64_t reclaim_time, kills;
};

typedef VEC(struct memory_total) memory_total_vec;

void memory_list_totals(const struct profile *profile, memory_total_vec *totals);

/* A group's. Zeroed is of none. */
struct memory_use {
	bool is_measured; /* some of its cgroups are still there, and have the controller */
	bool is_watched;  /* so reclaim and kills are known */
	uint64_t usage, split[MEMORY_KINDS];
	uint64_t limit; /* 0 unless all have one */
	uint64_t reclaim_time, kills;
};

/* Cgroups and limits that lie within others count once. */
struct memory_use memory_use_of(const memory_total_vec *totals);
