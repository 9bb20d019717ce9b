#include "container/container.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/hash.h"
#include "container/layout.h"
#include "container/naming.h"

#define FIRST_RETRY (10 * MILLISECOND)
#define LAST_RETRY (600 * SECOND)
/* With the delay doubling, this many take about five seconds. */
#define PATIENT_TRIES 10
/* A plain cgroup is rarely a container, and is not asked about for long. */
#define PLAIN_TRIES 3

static void destroy_container(void *value)
{
	struct container *container = value;

	container->all->first_tries -= !container->tries && job_is_pending(&container->naming);
	sandbox_cancel(container->all->sandbox, &container->naming);
	metadata_deinit(&container->metadata);
	free(container->cgroup);
	free(container->id);
	free(container);
}

void containers_deinit(struct containers *containers)
{
	map_deinit_with(&containers->by_cgroup, destroy_container);
	stores_deinit(&containers->stores);
	interner_deinit(&containers->strings);
}

static struct container *find(const struct containers *containers, const char *cgroup)
{
	return map_get(&containers->by_cgroup, hash_string(cgroup));
}

/* A containerd task that its path does not show may have cgroups below its own too. */
static struct container *find_above(const struct containers *containers, const char *cgroup)
{
	scoped_free char *level = mem_strdup(cgroup);

	while (fs_path_up(level)) {
		struct container *container = find(containers, level);

		if (container && container->id)
			return container;
	}
	return NULL;
}

static struct container *find_or_add(struct containers *containers, const char *path)
{
	struct layout layout;
	bool shown = layout_parse(path, &layout);
	scoped_free char *cgroup = mem_strndup(path, shown ? layout.length : strlen(path));
	struct container *container = find(containers, cgroup)
					      ?: shown ? NULL
						       : find_above(containers, cgroup);

	if (container)
		return container;
	container = mem_new(struct container);
	container->all = containers;
	container->cgroup = take_ptr(cgroup);
	container->id = layout.id[0] ? mem_strdup(layout.id) : NULL;
	container->metadata.name = layout.name[0] ? mem_strdup(layout.name) : NULL;
	container->metadata.runtime = layout.runtime;
	container->is_named = layout.name[0] || !strcmp(path, "/");
	map_set(&containers->by_cgroup, hash_string(container->cgroup), container);
	return container;
}

void containers_name(struct containers *containers, struct container *container, pid_t pid,
		     uint64_t owner)
{
	containers->first_tries += !container->tries;
	container->owner = owner;
	naming_start(containers, container, pid);
}

static uint64_t delay_after(unsigned int tries)
{
	return MIN(FIRST_RETRY << MIN(tries, 16), LAST_RETRY);
}

void container_end_try(struct container *container, bool found, uint64_t age)
{
	struct metadata *metadata = &container->metadata;

	container->all->first_tries -= !container->tries;
	container->all->have_changed |= container->id != NULL;
	/* A runtime claims a container as it starts, so the age counts as time waited. */
	while (container->tries < PATIENT_TRIES && delay_after(container->tries + 1) <= age)
		container->tries++;
	container->next_try = clock_now() + delay_after(container->tries++);
	if (!container->id) {
		container->is_named = container->tries >= PLAIN_TRIES;
		return;
	}
	/* The kubelet's logs give no image, so its runtime's own files are tried a while more. */
	container->is_named = found && (metadata->image || metadata->is_pause || !metadata->pod ||
					container->tries >= PATIENT_TRIES);
	/* ctr has no names but the ids that its user chose. */
	if (container->is_named && !metadata->name && strlen(container->id) != CONTAINER_ID_LENGTH)
		metadata->name = mem_strdup(container->id);
}

struct container *containers_get(struct containers *containers, const char *cgroup)
{
	/* Most paths are a known container's own, and need no parsing. */
	struct container *container = find(containers, cgroup) ?: find_or_add(containers, cgroup);

	container->last_used = clock_now();
	return container;
}

bool container_wants_naming(const struct container *container)
{
	return !container->is_named && !job_is_pending(&container->naming) &&
	       clock_now() >= container->next_try;
}

bool container_is_settled(const struct container *container)
{
	return container->is_named || (container->metadata.pod && container->metadata.name) ||
	       container->tries >= PATIENT_TRIES;
}

static bool drop_if_older(void *container, void *time)
{
	if (((struct container *)container)->last_used >= *(uint64_t *)time)
		return false;
	destroy_container(container);
	return true;
}

void containers_sweep(struct containers *containers, uint64_t time)
{
	map_remove_if(&containers->by_cgroup, drop_if_older, &time);
}
