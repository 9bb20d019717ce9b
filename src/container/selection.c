#include "container/selection.h"

#include "container/process.h"

static int want_cgroup_ids(struct sampler *sampler, const struct hierarchies *hierarchies,
			   const char *path, struct error *err)
{
	for_each_slot(slot, hierarchies) {
		uint64_t id = hierarchy_id_of(&hierarchies->slots[slot], path);

		if (id && sampler_want(sampler, (struct wanted){ WANTED_CGROUP, slot, id }, err))
			return -1;
	}
	return 0;
}

static int want_cgroup(struct sampler *sampler, const struct hierarchies *hierarchies,
		       const char *path, struct error *err)
{
	struct wanted wanted = { .kind = WANTED_CGROUP_PATH };

	for (const char *byte = path; *byte; byte++)
		wanted.value = id_mix(wanted.value, (uint8_t)*byte);
	/* In this order, or one made between the two would be missed. */
	return sampler_want(sampler, wanted, err)
		       ?: want_cgroup_ids(sampler, hierarchies, path, err);
}

int selection_send(struct sampler *sampler, const struct hierarchies *hierarchies,
		   const struct selector *selector, struct error *err)
{
	struct namespace_id own[NAMESPACE_TYPES];

	process_namespaces(getpid(), own);
	vec_for_each(path, &selector->cgroups)
		if (want_cgroup(sampler, hierarchies, *path, err))
			return -1;
	vec_for_each(pid, &selector->pids)
		if (sampler_want(sampler, (struct wanted){ WANTED_PID, 0, *pid }, err))
			return -1;
	vec_for_each(ns, &selector->namespaces)
		if ((!ns->dev || ns->dev == own[NAMESPACE_PID].dev) &&
		    sampler_want(sampler, (struct wanted){ WANTED_NS, ns->type, ns->ino }, err))
			return -1;
	return 0;
}

bool selection_follow(struct sampler *sampler, const struct hierarchies *hierarchies,
		      const struct selector *selector, const struct cgroup_record *record)
{
	struct error ignored;

	if (record->type == RECORD_RMDIR)
		sampler_unwant(sampler, (struct wanted){ WANTED_CGROUP, record->slot, record->id });
	/* The kernel matches new cgroups by the host's paths, which a partial mount lacks. */
	if (record->type != RECORD_MKDIR || !hierarchies->slots[record->slot].is_partial)
		return false;
	vec_for_each(path, &selector->cgroups)
		want_cgroup_ids(sampler, hierarchies, *path, &ignored);
	return true;
}
