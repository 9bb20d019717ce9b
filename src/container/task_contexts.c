#include "container/task_contexts.h"

#include <signal.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/hash.h"
#include "container/cpu_limit.h"
#include "container/layout.h"
#include "container/process.h"

_Static_assert(SLOTS == HIERARCHY_SLOTS, "hierarchies are in the sampler's order");
_Static_assert((int)NAMESPACE_TYPES == NS_SLOTS && (int)NAMESPACE_PID == NS_PID,
	       "namespaces are in the sampler's order");

#define RECENT_LIFETIMES 8

/* The namespaces that have had one inode number. Samples from the last few may still arrive. */
struct lifetimes {
	uint32_t count;
	uint64_t births[RECENT_LIFETIMES];
};

void residents_init(struct residents *residents, const struct hierarchies *hierarchies,
		    const struct selector *selector, bool list_all)
{
	*residents = (struct residents){
		.hierarchies = hierarchies,
		.selector = selector,
		.list_all = list_all,
		.cgroups.hierarchies = hierarchies,
	};
	process_namespaces(getpid(), residents->own);
	gethostname(residents->host, sizeof(residents->host) - 1);
}

static void destroy_resident(void *value)
{
	struct resident *resident = value;

	free(resident->cgroup);
	free(resident->cpu_cgroup);
	free(resident);
}

void residents_deinit(struct residents *residents)
{
	map_deinit_with(&residents->by_identity, destroy_resident);
	map_deinit(&residents->listed);
	map_deinit(&residents->last_whole);
	map_deinit_with(&residents->lifetimes, free);
	containers_deinit(&residents->containers);
	cgroup_cache_deinit(&residents->cgroups);
}

static uint32_t lifetime_of(struct residents *residents, int type, uint32_t inode, uint64_t birth)
{
	uint64_t key = (uint64_t)type << 32 | inode;
	struct lifetimes *known = map_get(&residents->lifetimes, key);

	if (!known) {
		known = mem_new(struct lifetimes);
		map_set(&residents->lifetimes, key, known);
	}
	for (uint32_t back = 1; back <= MIN(known->count, RECENT_LIFETIMES); back++)
		if (known->births[(known->count - back) % RECENT_LIFETIMES] == birth)
			return known->count - back;
	known->births[known->count % RECENT_LIFETIMES] = birth;
	return known->count++;
}

/* An exiting task has let go of most of its namespaces, and gets those last seen in its place. */
static void set_namespaces(struct residents *residents, struct resident *resident,
			   const struct identity *identity)
{
	const struct resident *whole = map_get(&residents->last_whole, identity->place);

	for (int type = 0; type < NAMESPACE_TYPES; type++) {
		uint32_t inode = identity->ns_inode[type];

		if (inode)
			resident->namespaces[type] = (struct namespace_id){
				.dev = residents->own[NAMESPACE_PID].dev, /* all are on one nsfs */
				.ino = inode,
				.lifetime = lifetime_of(residents, type, inode,
							identity->ns_birth[type]),
			};
		else if (whole)
			resident->namespaces[type] = whole->namespaces[type];
	}
	if (identity->ns_inode[NS_MNT])
		map_set(&residents->last_whole, identity->place, resident);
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

static void set_paths(struct residents *residents, struct resident *resident,
		      const char *const paths[SLOTS])
{
	resident->slot = choose_slot(residents->selector, paths);
	if (resident->slot < 0)
		return;
	resident->cgroup = mem_strdup(paths[resident->slot]);
	resident->cpu_cgroup = mem_strdup(paths[cpu_limit_slot(residents->hierarchies)]);
}

/* The process that was sampled may be gone while its container lives. */
static pid_t living_pid(const struct residents *residents, const struct resident *resident)
{
	scoped_vec u64_vec pids = {};

	if (resident->pid && (!kill(resident->pid, 0) || errno == EPERM))
		return resident->pid;

	scoped_fd directory = hierarchy_open(&residents->hierarchies->slots[resident->slot],
					     resident->cgroup, ".", O_PATH);

	process_list_cgroup(directory, &pids);
	return pids.count ? (pid_t)pids.items[0] : 0;
}

static const struct container *container_of(struct residents *residents,
					    const struct resident *resident)
{
	struct container *container = containers_get(&residents->containers, resident->cgroup);

	if (container_wants_naming(container))
		containers_name(&residents->containers, container, living_pid(residents, resident));
	return container;
}

/* The strings are borrowed. Returns whether the names are final enough to judge by. */
static bool read_labels(struct residents *residents, const struct resident *resident,
			struct profile_origin *labels)
{
	*labels = (struct profile_origin){ .cgroup = resident->cgroup,
					   .is_listed = resident->is_listed };
	labels->host = residents->host;
	memcpy(labels->namespaces, resident->namespaces, sizeof(labels->namespaces));
	labels->may_be_any = !resident->place && !resident->cgroup;
	if (resident->slot < 0)
		return resident->cgroup;

	const struct container *container = container_of(residents, resident);

	labels->cgroup_id = resident->cgroups[resident->slot];
	labels->container_cgroup = container->cgroup;
	labels->container_cgroup_id = resident->container_cgroup_id;
	labels->id = container->id;
	labels->name = container->metadata.name;
	labels->pod = container->metadata.pod;
	labels->kube_namespace = container->metadata.kube_namespace;
	labels->image = container->metadata.image;
	labels->runtime = container->metadata.runtime;
	labels->is_pause = container->metadata.is_pause;
	return container_is_settled(container);
}

/* A container that no runtime claims still shows by its own PID namespace. */
static bool deserves_listing(const struct residents *residents, const struct profile_origin *labels)
{
	uint32_t pid_ns = labels->namespaces[NAMESPACE_PID].ino;

	return labels->id || labels->name || residents->list_all ||
	       !selector_is_empty(residents->selector) ||
	       (pid_ns && pid_ns != residents->own[NAMESPACE_PID].ino && labels->cgroup[1]);
}

static void judge(struct residents *residents, struct resident *resident)
{
	struct profile_origin labels;
	bool settled = read_labels(residents, resident, &labels);
	bool accepts = selector_accepts_names(residents->selector, &labels);

	resident->is_rejected = settled && !accepts;
	resident->is_accepted = accepts && (settled || !residents->selector->excludes.count);
	if (resident->slot < 0)
		return;
	if (!resident->container_cgroup_id)
		resident->container_cgroup_id =
			strcmp(labels.container_cgroup, labels.cgroup)
				? hierarchy_id_of(&residents->hierarchies->slots[resident->slot],
						  labels.container_cgroup)
				: labels.cgroup_id;

	uint64_t key = hash_string(labels.container_cgroup);

	if (!map_get(&residents->listed, key) && deserves_listing(residents, &labels)) {
		resident->is_listed = true;
		map_set(&residents->listed, key, resident);
	}
}

struct resident *residents_find(const struct residents *residents, uint64_t identity)
{
	return map_get(&residents->by_identity, identity);
}

static struct resident *add(struct residents *residents, uint64_t identity)
{
	struct resident *resident = mem_new(struct resident);

	resident->slot = -1;
	resident->last_seen = clock_now();
	map_set(&residents->by_identity, identity, resident);
	return resident;
}

struct resident *residents_meet(struct residents *residents, const struct identity *identity,
				pid_t pid)
{
	struct resident *resident = residents_find(residents, identity->id);
	const char *paths[SLOTS] = {};

	if (!resident) {
		resident = add(residents, identity->id);
		resident->place = identity->place;
		memcpy(resident->cgroups, identity->cgroups, sizeof(resident->cgroups));
		set_namespaces(residents, resident, identity);
		if (identity->id == IDENTITY_IDLE)
			resident->cgroup = mem_strdup("[softirq]");
	}
	if (!resident->cgroup) {
		for_each_slot(slot, residents->hierarchies)
			if (resident->cgroups[slot])
				paths[slot] = cgroup_cache_path(&residents->cgroups, slot,
								resident->cgroups[slot]);
		set_paths(residents, resident, paths);
	}
	resident->pid = pid ?: resident->pid;
	resident->last_seen = clock_now();
	judge(residents, resident);
	return resident;
}

static void count_process(const struct process_cgroups *process, void *context)
{
	struct residents *residents = context;
	const struct selector *selector = residents->selector;
	int slot = choose_slot(selector, process->paths);
	struct profile_origin origin = {};

	if (slot < 0 || !selector_has_pid(selector, process->pid) ||
	    (selector->cgroups.count && !selector_has_cgroup(selector, process->paths[slot])))
		return;

	/* One process speaks for its cgroup, unless a namespace is what is being looked for. */
	uint64_t key = hash_string(process->paths[slot]);

	if (residents_find(residents, key))
		return;
	process_namespaces(process->pid, origin.namespaces);
	if (!selector_has_namespace(selector, &origin))
		return;

	struct resident *resident = add(residents, key);

	resident->pid = process->pid;
	memcpy(resident->namespaces, origin.namespaces, sizeof(origin.namespaces));
	set_paths(residents, resident, process->paths);
	resident->cgroups[slot] =
		hierarchy_id_of(&residents->hierarchies->slots[slot], resident->cgroup);
	judge(residents, resident);
}

void task_contexts_scan(struct residents *residents)
{
	process_scan(residents->hierarchies, count_process, residents);
}

struct profile_origin *resident_origin(struct resident *resident, struct profile *profile)
{
	if (!resident->origin)
		resident->origin = profile_add_origin(profile);
	return resident->origin;
}

void resident_name(struct residents *residents, const struct resident *resident,
		   struct buffer *name)
{
	struct profile_origin labels;

	read_labels(residents, resident, &labels);
	group_name(&(struct grouping){}, &labels, name);
}

static void label_origin(struct residents *residents, struct resident *resident,
			 struct profile *profile)
{
	struct profile_origin labels;

	if (!resident->origin)
		return;
	read_labels(residents, resident, &labels);
	labels.limit = resident->limit;
	profile_set_origin(profile, resident->origin, &labels);
}

/* The cache forgets a removal in time, so the resident remembers it. */
static bool is_removed(const struct residents *residents, struct resident *resident)
{
	resident->is_removed |=
		resident->slot < 0 || cgroup_cache_is_removed(&residents->cgroups, resident->slot,
							      resident->cgroups[resident->slot]);
	return resident->is_removed;
}

void residents_end_profile(struct residents *residents, struct profile *profile, bool with_listed)
{
	struct resident *resident;

	map_for_each(resident, &residents->by_identity) {
		if (with_listed && resident->is_listed && !is_removed(residents, resident))
			resident_origin(resident, profile);
		label_origin(residents, resident, profile);
		resident->origin = NULL;
	}
}

struct sweep {
	struct residents *residents;
	struct profile *profile;
	uint64_t time;
};

static bool is_stale(void *value, void *context)
{
	struct resident *resident = value;
	const struct sweep *sweep = context;

	return (is_removed(sweep->residents, resident) || !resident->is_listed) &&
	       resident->last_seen < sweep->time;
}

static bool sweep_resident(void *value, void *context)
{
	struct resident *resident = value;
	struct sweep *sweep = context;

	if (!is_stale(resident, sweep)) {
		if (resident->slot >= 0)
			containers_get(&sweep->residents->containers,
				       resident->cgroup); /* keeps it */
		return false;
	}
	label_origin(sweep->residents, resident, sweep->profile);
	destroy_resident(resident);
	return true;
}

void residents_sweep(struct residents *residents, struct profile *profile, uint64_t time)
{
	struct sweep sweep = { residents, profile, time };

	map_remove_if(&residents->listed, is_stale, &sweep);
	map_remove_if(&residents->last_whole, is_stale, &sweep);
	map_remove_if(&residents->by_identity, sweep_resident, &sweep);
	containers_sweep(&residents->containers, time);
	cgroup_cache_sweep(&residents->cgroups, time);
}
