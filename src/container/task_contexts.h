/* Turns the identities that the sampler reports into labels: cgroup, container and namespaces. */
#pragma once

#include "container/cgroup_cache.h"
#include "container/container.h"
#include "profile/selector.h"
#include "shared.h"

/* One set of cgroups with one set of namespaces. */
struct resident {
	uint64_t place;
	uint64_t cgroups[SLOTS];
	int slot;	  /* the hierarchy that `cgroup` is in; -1 if none says anything */
	char *cgroup;	  /* NULL while it is unknown */
	char *cpu_cgroup; /* in the hierarchy that has its CPU limit */
	uint64_t container_cgroup_id;
	struct namespace_id namespaces[NAMESPACE_TYPES];
	pid_t pid; /* a process that was seen in it */
	uint64_t last_seen;
	bool is_listed; /* it stands for its container in tables, and is kept while that lives */
	bool is_rejected, is_accepted; /* neither, while its names are not known */
	bool is_removed;
	struct profile_limit limit;    /* as last measured */
	struct profile_origin *origin; /* in the profile being built */
};

struct residents {
	const struct hierarchies *hierarchies;
	const struct selector *selector;
	bool list_all;
	struct cgroup_cache cgroups;
	struct containers containers;
	struct map by_identity;
	struct map listed;     /* by the hash of the container's cgroup */
	struct map last_whole; /* by place: the newest one that had all its namespaces */
	struct map lifetimes;  /* by namespace type and inode number */
	struct namespace_id own[NAMESPACE_TYPES];
	char host[256];
};

/* With `list_all`, cgroups that are no containers are listed too. */
void residents_init(struct residents *residents, const struct hierarchies *hierarchies,
		    const struct selector *selector, bool list_all);
void residents_deinit(struct residents *residents);

/* Finds or adds. A resident is borrowed until a sweep that is later than its `last_seen`. */
struct resident *residents_meet(struct residents *residents, const struct identity *identity,
				pid_t pid);
struct resident *residents_find(const struct residents *residents, uint64_t identity);

/* Adds the processes that exist now, idle ones too. Only --cgroup and --pid are applied. */
void task_contexts_scan(struct residents *residents);

/* The resident's origin in `profile`, added if need be. It is labelled when the profile ends. */
struct profile_origin *resident_origin(struct resident *resident, struct profile *profile);

/* Replaces `name` with its container's. */
void resident_name(struct residents *residents, const struct resident *resident,
		   struct buffer *name);

/* Labels every origin, adds the listed residents if asked, and lets go of the profile. */
void residents_end_profile(struct residents *residents, struct profile *profile, bool with_listed);

/* Forgets those last seen before `time`, after labelling their origins. */
void residents_sweep(struct residents *residents, struct profile *profile, uint64_t time);
