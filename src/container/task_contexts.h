/* Turns the task contexts that the sampler reports into labels: cgroup, container, namespaces. */
#pragma once

#include "bpf/abi/task.h"
#include "container/cgroup_cache.h"
#include "profile/selector.h"
#include "sandbox/sandbox.h"

/* What userspace knows of one set of cgroups with one set of namespaces. */
struct context {
	uint64_t id;
	uint64_t cgroup_key;
	uint64_t owner; /* the same for all of one container: whose share it uses, whom it trusts */
	uint64_t cgroups[SLOTS];
	int slot;     /* the hierarchy that `cgroup` is in; -1 if none says anything */
	char *cgroup; /* NULL while it is unknown */
	char *cpu_cgroup, *memory_cgroup; /* in the hierarchies that have those controllers */
	uint64_t container_cgroup_id;
	size_t container_cgroup_length;
	struct namespace_id namespaces[NAMESPACE_TYPES];
	pid_t pid; /* a process that was seen in it */
	uint64_t last_seen;
	bool is_on_host; /* it is no container, so the host's root may be its own */
	bool is_listed;	 /* it stands for its container in tables, and is kept while that lives */
	bool is_rejected, is_accepted; /* neither, while its names are not known */
	bool is_outside; /* of the selection: it is known only as the other side of waits */
	bool is_removed, removal_is_told;
	struct profile_limit limit;		/* as last measured */
	struct profile_context *entry, *labels; /* in the profile being built */
};

struct task_contexts;

/*
 * With `list_all`, cgroups that are no containers are listed too. With no sandbox, containers'
 * names are read in this process, which may block.
 */
struct task_contexts *task_contexts_create(const struct hierarchies *hierarchies,
					   const struct selector *selector, bool list_all,
					   struct sandbox *sandbox);
void task_contexts_destroy(struct task_contexts *contexts);

/* A context is borrowed until a sweep that is later than its `last_seen`. `pid` may be 0. */
struct context *task_contexts_get_or_create(struct task_contexts *contexts,
					    const struct task_context *ids, pid_t pid);
struct context *task_contexts_find(const struct task_contexts *contexts, uint64_t id);

/* Each struct context, by its id. */
const struct map *task_contexts_all(const struct task_contexts *contexts);

/* Adds the processes that exist now, idle ones too. Only --cgroup and --pid are applied. */
void task_contexts_scan(struct task_contexts *contexts);

/* The kernel's report that a cgroup was made or removed. `path` may be NULL. */
void task_contexts_note_cgroup(struct task_contexts *contexts, int slot, uint64_t id,
			       const char *path, struct cgroup_life news);

/* Borrowed until the next sweep. NULL if it is not known. */
const char *task_contexts_cgroup_path(struct task_contexts *contexts, int slot, uint64_t id);

/* Whether the first try at some container's names is still under way. */
bool task_contexts_await_names(const struct task_contexts *contexts);

/* An O_PATH descriptor of its cgroup's directory, or -1. */
int task_contexts_open_cgroup(const struct task_contexts *contexts, const struct context *context);

/* Replaces `name` with its container's. */
void task_contexts_name(struct task_contexts *contexts, const struct context *context,
			struct buffer *name);

/* The context's entry in `profile`, added if need be. It is labelled when the profile ends. */
struct profile_context *context_in_profile(struct context *context, struct profile *profile);

/* The same for the other side of a wait, which is not among the profile's contexts. */
const struct profile_context *context_as_other(struct context *context, struct profile *profile);

/* Labels every entry, adds the listed contexts if asked, and lets go of the profile. */
void task_contexts_end_profile(struct task_contexts *contexts, struct profile *profile,
			       bool with_listed);

/* Forgets those last seen before `time`, after labelling their entries. */
void task_contexts_sweep(struct task_contexts *contexts, struct profile *profile, uint64_t time);
