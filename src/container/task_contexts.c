#include "container/task_contexts.h"

#include <signal.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/host.h"
#include "container/container.h"
#include "container/cpu_limit.h"
#include "container/layout.h"
#include "container/memory_use.h"
#include "container/process.h"

_Static_assert(SLOTS == HIERARCHY_SLOTS, "hierarchies are in the sampler's order");
_Static_assert((int)NAMESPACE_TYPES == NS_SLOTS && (int)NAMESPACE_PID == NS_PID,
	       "namespaces are in the sampler's order");

#define RECENT_LIFETIMES 8
/* A sweep visits every container, so it waits this long unless a cgroup has been removed. */
#define SWEEP_INTERVAL (10 * SECOND)

/* The namespaces that have had one inode number. Samples from the last few may still arrive. */
struct lifetimes {
	uint32_t count;
	uint64_t births[RECENT_LIFETIMES];
};

struct task_contexts {
	const struct hierarchies *hierarchies;
	const struct selector *selector;
	bool list_all;
	struct cgroup_cache cgroups;
	struct containers containers;
	struct map by_id;
	struct map listed;	  /* by the hash of the container's cgroup */
	struct map last_complete; /* by cgroup key: the newest one that had all its namespaces */
	struct map lifetimes;	  /* by namespace type and inode number */
	struct namespace_id own[NAMESPACE_TYPES];
	char host[HOST_NAME_SIZE];
	uint64_t next_sweep;
};

struct task_contexts *task_contexts_create(const struct hierarchies *hierarchies,
					   const struct selector *selector, bool list_all,
					   struct sandbox *sandbox)
{
	struct task_contexts *contexts = mem_new(struct task_contexts);

	*contexts = (struct task_contexts){
		.hierarchies = hierarchies,
		.selector = selector,
		.list_all = list_all,
		.cgroups.hierarchies = hierarchies,
		.containers.sandbox = sandbox,
	};
	process_namespaces(getpid(), contexts->own);
	host_name(contexts->host);
	return contexts;
}

static void destroy_context(void *value)
{
	struct context *context = value;

	free(context->cgroup);
	free(context->cpu_cgroup);
	free(context->memory_cgroup);
	free(context);
}

void task_contexts_destroy(struct task_contexts *contexts)
{
	if (!contexts)
		return;
	map_deinit_with(&contexts->by_id, destroy_context);
	map_deinit(&contexts->listed);
	map_deinit(&contexts->last_complete);
	map_deinit_with(&contexts->lifetimes, free);
	containers_deinit(&contexts->containers);
	cgroup_cache_deinit(&contexts->cgroups);
	free(contexts);
}

static uint32_t lifetime_of(struct task_contexts *contexts, int type, uint32_t inode,
			    uint64_t birth)
{
	uint64_t key = (uint64_t)type << 32 | inode;
	struct lifetimes *known = map_get(&contexts->lifetimes, key);

	if (!known) {
		known = mem_new(struct lifetimes);
		map_set(&contexts->lifetimes, key, known);
	}
	for (uint32_t back = 1; back <= MIN(known->count, RECENT_LIFETIMES); back++)
		if (known->births[(known->count - back) % RECENT_LIFETIMES] == birth)
			return known->count - back;
	known->births[known->count % RECENT_LIFETIMES] = birth;
	return known->count++;
}

/* An exiting task has let go of most of its namespaces, and gets those last seen in its cgroups. */
static void set_namespaces(struct task_contexts *contexts, struct context *context,
			   const struct task_context *ids)
{
	const struct context *complete = map_get(&contexts->last_complete, ids->cgroup_key);

	for (int type = 0; type < NAMESPACE_TYPES; type++) {
		uint32_t inode = ids->ns_inode[type];

		if (inode)
			context->namespaces[type] = (struct namespace_id){
				.dev = contexts->own[NAMESPACE_PID].dev, /* all are on one nsfs */
				.ino = inode,
				.lifetime = lifetime_of(contexts, type, inode, ids->ns_birth[type]),
			};
		else if (complete)
			context->namespaces[type] = complete->namespaces[type];
	}
	if (ids->ns_inode[NS_MNT])
		map_set(&contexts->last_complete, ids->cgroup_key, context);
}

/* If the user chose a cgroup, its hierarchy speaks, unless another says the same and more. */
static int choose_slot(const struct selector *selector, const char *const paths[SLOTS])
{
	const char *chosen[SLOTS] = {};

	for (int slot = 0; slot < SLOTS; slot++)
		if (selector_has_cgroup(selector, paths[slot]))
			chosen[slot] = paths[slot];

	int slot = layout_choose(chosen, SLOTS);

	return slot >= 0 ? slot : layout_choose(paths, SLOTS);
}

static void set_paths(struct task_contexts *contexts, struct context *context,
		      const char *const paths[SLOTS])
{
	context->slot = choose_slot(contexts->selector, paths);
	if (context->slot < 0)
		return;
	context->cgroup = mem_strdup(paths[context->slot]);
	context->cpu_cgroup = mem_strdup(paths[cpu_limit_slot(contexts->hierarchies)]);
	context->memory_cgroup = mem_strdup(paths[memory_use_slot(contexts->hierarchies)]);
}

int task_contexts_open_cgroup(const struct task_contexts *contexts, const struct context *context)
{
	return context->slot < 0 ? -1
				 : hierarchy_open(&contexts->hierarchies->slots[context->slot],
						  context->cgroup, ".", O_PATH);
}

/* The process that was sampled may be gone while its container lives. */
static pid_t living_pid(const struct task_contexts *contexts, const struct context *context)
{
	scoped_vec u64_vec pids = {};

	if (context->pid && (!kill(context->pid, 0) || errno == EPERM))
		return context->pid;

	scoped_fd directory = task_contexts_open_cgroup(contexts, context);

	process_list_cgroup(directory, &pids);
	return pids.count ? (pid_t)pids.items[0] : 0;
}

static struct container *container_for(struct task_contexts *contexts,
				       const struct context *context)
{
	return containers_get(&contexts->containers, context->cgroup);
}

/* The strings are borrowed. Returns whether the names are final enough to judge by. */
static bool read_labels(struct task_contexts *contexts, const struct context *context,
			struct profile_context *labels)
{
	*labels = (struct profile_context){ .cgroup = context->cgroup,
					    .is_listed = context->is_listed };
	labels->host = contexts->host;
	memcpy(labels->namespaces, context->namespaces, sizeof(labels->namespaces));
	labels->may_be_any = !context->cgroup_key && !context->cgroup;
	if (context->slot < 0)
		return context->cgroup;

	const struct container *container = container_for(contexts, context);

	labels->cgroup_id = context->cgroups[context->slot];
	labels->container_cgroup = container->cgroup;
	labels->container_cgroup_id = context->container_cgroup_id;
	labels->id = container->id;
	labels->name = container->metadata.name;
	labels->pod = container->metadata.pod;
	labels->kube_namespace = container->metadata.kube_namespace;
	labels->service = container->metadata.service;
	labels->image = container->metadata.image;
	labels->runtime = container->metadata.runtime;
	labels->is_pause = container->metadata.is_pause;
	return container_is_settled(container);
}

/* A container that no runtime claims still shows by its own PID namespace. */
static bool deserves_listing(const struct task_contexts *contexts,
			     const struct profile_context *labels)
{
	uint32_t pid_ns = labels->namespaces[NAMESPACE_PID].ino;

	return labels->id || labels->name || contexts->list_all ||
	       !selector_is_empty(contexts->selector) ||
	       (pid_ns && pid_ns != contexts->own[NAMESPACE_PID].ino && labels->cgroup[1]);
}

/* A containerd task may turn out to be above the cgroup that stood for the container at first. */
static void set_owner(struct task_contexts *contexts, struct context *context, const char *cgroup)
{
	if (context->container_cgroup_id && context->container_cgroup_length == strlen(cgroup))
		return;
	context->container_cgroup_length = strlen(cgroup);
	context->container_cgroup_id =
		strcmp(cgroup, context->cgroup)
			? hierarchy_id_of(&contexts->hierarchies->slots[context->slot], cgroup)
			: context->cgroups[context->slot];
	if (context->container_cgroup_id)
		context->owner = hash_u64(context->slot, context->container_cgroup_id);
}

static void start_naming(struct task_contexts *contexts, struct context *context)
{
	struct container *container = context->slot < 0 ? NULL : container_for(contexts, context);

	if (!container)
		return;
	set_owner(contexts, context, container->cgroup);
	if (container_wants_naming(container))
		containers_name(&contexts->containers, container, living_pid(contexts, context),
				context->owner);
}

static void judge(struct task_contexts *contexts, struct context *context)
{
	struct profile_context labels;
	bool settled = read_labels(contexts, context, &labels);
	bool accepts = selector_accepts_names(contexts->selector, &labels);
	const struct namespace_id *own = contexts->own, *its = context->namespaces;

	context->is_rejected = settled && !accepts && !context->is_outside;
	context->is_accepted =
		accepts && (settled || !contexts->selector->excludes.count) && !context->is_outside;
	context->is_on_host =
		its[NAMESPACE_MNT].ino == own[NAMESPACE_MNT].ino ||
		(!labels.id && !labels.name && its[NAMESPACE_PID].ino == own[NAMESPACE_PID].ino);
	if (context->slot < 0)
		return;
	set_owner(contexts, context, labels.container_cgroup);

	uint64_t key = hash_string(labels.container_cgroup);

	if (!context->is_outside && !map_get(&contexts->listed, key) &&
	    deserves_listing(contexts, &labels)) {
		context->is_listed = true;
		map_set(&contexts->listed, key, context);
	}
}

struct context *task_contexts_find(const struct task_contexts *contexts, uint64_t id)
{
	return map_get(&contexts->by_id, id);
}

const struct map *task_contexts_all(const struct task_contexts *contexts)
{
	return &contexts->by_id;
}

void task_contexts_note_cgroup(struct task_contexts *contexts, int slot, uint64_t id,
			       const char *path, struct cgroup_life news)
{
	cgroup_cache_note(&contexts->cgroups, slot, id, path, news);
	if (news.removed)
		contexts->next_sweep = 0;
}

const char *task_contexts_cgroup_path(struct task_contexts *contexts, int slot, uint64_t id)
{
	return cgroup_cache_path(&contexts->cgroups, slot, id);
}

bool task_contexts_await_names(const struct task_contexts *contexts)
{
	return contexts->containers.first_tries;
}

static struct context *add(struct task_contexts *contexts, uint64_t id)
{
	struct context *context = mem_new(struct context);

	context->id = context->owner = id;
	context->slot = -1;
	context->last_seen = clock_now();
	map_set(&contexts->by_id, id, context);
	return context;
}

struct context *task_contexts_get_or_create(struct task_contexts *contexts,
					    const struct task_context *ids, pid_t pid)
{
	struct context *context = task_contexts_find(contexts, ids->id);
	const char *paths[SLOTS] = {};

	if (!context) {
		context = add(contexts, ids->id);
		context->cgroup_key = ids->cgroup_key;
		context->is_outside = ids->is_outside;
		memcpy(context->cgroups, ids->cgroups, sizeof(context->cgroups));
		set_namespaces(contexts, context, ids);
		if (ids->id == CONTEXT_IDLE)
			context->cgroup = mem_strdup("[softirq]");
	}
	if (!context->cgroup) {
		for_each_slot(slot, contexts->hierarchies)
			if (context->cgroups[slot])
				paths[slot] = cgroup_cache_path(&contexts->cgroups, slot,
								context->cgroups[slot]);
		set_paths(contexts, context, paths);
	}
	context->pid = pid ?: context->pid;
	context->last_seen = clock_now();
	start_naming(contexts, context);
	judge(contexts, context);
	return context;
}

static void count_process(const struct process_cgroups *process, void *data)
{
	struct task_contexts *contexts = data;
	const struct selector *selector = contexts->selector;
	int slot = choose_slot(selector, process->paths);
	struct profile_context labels = {};

	if (slot < 0 || !selector_has_pid(selector, process->pid) ||
	    (selector->cgroups.count && !selector_has_cgroup(selector, process->paths[slot])))
		return;

	/* One process speaks for its cgroup, unless a namespace is what is being looked for. */
	uint64_t key = hash_string(process->paths[slot]);

	if (task_contexts_find(contexts, key))
		return;
	process_namespaces(process->pid, labels.namespaces);
	if (!selector_has_namespace(selector, &labels))
		return;

	struct context *context = add(contexts, key);

	context->pid = process->pid;
	memcpy(context->namespaces, labels.namespaces, sizeof(labels.namespaces));
	set_paths(contexts, context, process->paths);
	context->cgroups[slot] =
		hierarchy_id_of(&contexts->hierarchies->slots[slot], context->cgroup);
	start_naming(contexts, context);
	judge(contexts, context);
}

void task_contexts_scan(struct task_contexts *contexts)
{
	process_scan(contexts->hierarchies, count_process, contexts);
}

struct profile_context *context_in_profile(struct context *context, struct profile *profile)
{
	if (!context->entry)
		context->entry = profile_add_context(profile);
	return context->entry;
}

const struct profile_context *context_as_other(struct context *context, struct profile *profile)
{
	if (!context->labels)
		context->labels = interner_alloc(&profile->pool, sizeof(*context->labels));
	return context->labels;
}

void task_contexts_name(struct task_contexts *contexts, const struct context *context,
			struct buffer *name)
{
	struct profile_context labels;

	read_labels(contexts, context, &labels);
	group_name(&(struct grouping){}, &labels, name);
}

static struct cgroup_life container_life(struct task_contexts *contexts,
					 const struct context *context)
{
	if (context->slot < 0)
		return (struct cgroup_life){};
	return cgroup_cache_life(&contexts->cgroups, context->slot,
				 context->container_cgroup_id ?: context->cgroups[context->slot]);
}

static void label_entry(struct task_contexts *contexts, struct context *context,
			struct profile *profile)
{
	struct profile_context labels;

	if (!context->entry && !context->labels)
		return;

	struct cgroup_life life = container_life(contexts, context);

	read_labels(contexts, context, &labels);
	if (context->labels)
		profile_set_context(profile, context->labels, &labels);
	labels.limit = context->limit;
	labels.created = life.created;
	labels.removed = life.removed;
	if (context->entry)
		profile_set_context(profile, context->entry, &labels);
}

static bool is_removed(struct task_contexts *contexts, struct context *context)
{
	context->is_removed |=
		context->slot < 0 || cgroup_cache_life(&contexts->cgroups, context->slot,
						       context->cgroups[context->slot])
					     .removed;
	return context->is_removed;
}

/* A container that ends while idle is in one more profile, unlisted, to say when its life ended. */
static void end_entry(struct task_contexts *contexts, struct context *context,
		      struct profile *profile, bool with_listed)
{
	bool has_samples = context->entry;

	if (with_listed && context->is_listed && !context->removal_is_told)
		context_in_profile(context, profile);
	context->removal_is_told = is_removed(contexts, context);
	label_entry(contexts, context, profile);
	if (context->entry && context->removal_is_told && !has_samples)
		context->entry->is_listed = false;
	context->entry = context->labels = NULL;
}

void task_contexts_end_profile(struct task_contexts *contexts, struct profile *profile,
			       bool with_listed)
{
	struct context *context;

	map_for_each(context, &contexts->by_id) {
		/* An idle container is never sampled, so this is its only chance. */
		if (context->entry || context->labels || context->is_listed)
			start_naming(contexts, context);
		if (contexts->containers.have_changed)
			judge(contexts, context);
		end_entry(contexts, context, profile, with_listed);
	}
	contexts->containers.have_changed = false;
}

struct sweep {
	struct task_contexts *contexts;
	struct profile *profile;
	uint64_t time;
};

static bool is_stale(void *value, void *data)
{
	struct context *context = value;
	const struct sweep *sweep = data;

	return (is_removed(sweep->contexts, context) || !context->is_listed) &&
	       context->last_seen < sweep->time;
}

static bool sweep_context(void *value, void *data)
{
	struct context *context = value;
	struct sweep *sweep = data;

	if (!is_stale(context, sweep)) {
		/* Asking for these two keeps them. */
		container_life(sweep->contexts, context);
		if (context->slot >= 0)
			containers_get(&sweep->contexts->containers, context->cgroup);
		return false;
	}
	label_entry(sweep->contexts, context, sweep->profile);
	destroy_context(context);
	return true;
}

void task_contexts_sweep(struct task_contexts *contexts, struct profile *profile, uint64_t time)
{
	struct sweep sweep = { contexts, profile, time };

	if (time < contexts->next_sweep)
		return;
	contexts->next_sweep = time + SWEEP_INTERVAL;
	map_remove_if(&contexts->listed, is_stale, &sweep);
	map_remove_if(&contexts->last_complete, is_stale, &sweep);
	map_remove_if(&contexts->by_id, sweep_context, &sweep);
	containers_sweep(&contexts->containers, time);
	cgroup_cache_sweep(&contexts->cgroups, time);
}
