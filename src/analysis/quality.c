#include "analysis/quality.h"

#include "base/clock.h"
#include "base/hash.h"
#include "profile/memory.h"

/* A live view meets new groups for as long as it runs. Past this many, the smallest are dropped. */
#define MAX_GROUPS 4096
/* Waits are not counted one by one, so they are taken as if a timer had sampled them. */
#define WAIT_GRAIN (10 * MILLISECOND / MICROSECOND)

static void destroy_group(void *value)
{
	struct quality_group *group = value;

	tally_deinit(&group->tally);
	free(group->name);
	free(group);
}

static bool drop_if_small(void *value, void *fewest)
{
	const struct totals *totals = &((struct quality_group *)value)->tally.totals;

	if (totals->samples + totals->lost >= *(uint64_t *)fewest)
		return false;
	destroy_group(value);
	return true;
}

static struct quality_group *group_get_or_create(struct quality *quality,
						 const struct profile_context *context)
{
	scoped_buffer name = {};
	uint64_t key = hash_string(group_printable_name(&quality->grouping, context, &name));
	struct quality_group *group = map_get(&quality->groups, key);

	if (!group) {
		group = mem_new(struct quality_group);
		group->name = mem_strdup(name.items);
		map_set(&quality->groups, key, group);
	}
	return group;
}

static uint64_t grain_of(const struct profile *profile)
{
	if (event_is_memory(profile->event))
		return MAX(profile->held_grain, 1UL);
	if (event_is_time(profile->event))
		return WAIT_GRAIN;
	if (!profile->period && !profile->event)
		return 1;
	return MAX(profile->coarsest_period / MAX(profile->period, 1UL), 1UL);
}

void quality_add(struct quality *quality, const struct profile *profile)
{
	struct judge *judge = judge_create(profile);
	scoped_map by_context = {};
	struct quality_group *group;

	/* What is held now replaces what was held before. */
	if (event_is_memory(profile->event)) {
		struct quality old = *quality;

		*quality = (struct quality){ .grouping = old.grouping };
		quality_deinit(&old);
	}
	for (uint64_t fewest = 2; fewest && quality->groups.count > MAX_GROUPS; fewest *= 2)
		map_remove_if(&quality->groups, drop_if_small, &fewest);
	free(quality->event);
	quality->event = mem_strdup(profile->event);
	quality->grain = MAX(quality->grain, grain_of(profile));
	quality->all.totals.taken += totals_of(profile).taken;
	vec_for_each(entry, &profile->samples) {
		const struct profile_sample *sample = *entry;

		if (memory_is_remainder(sample)) {
			quality->remainder += sample->count;
			quality->all.totals.taken -= sample->count;
			continue;
		}

		const struct judgement *judgement =
			sample->stack ? judge_sample(judge, sample) : NULL;

		if (!(group = map_get(&by_context, map_key(sample->context)))) {
			group = group_get_or_create(quality, sample->context);
			map_set(&by_context, map_key(sample->context), group);
		}
		tally_add(&group->tally, sample, judgement);
		tally_add(&quality->all, sample, judgement);
	}
	map_for_each(group, &by_context)
		tally_settle(&group->tally);
	tally_settle(&quality->all);
	judge_destroy(judge);
}

void quality_deinit(struct quality *quality)
{
	map_deinit_with(&quality->groups, destroy_group);
	tally_deinit(&quality->all);
	free(quality->event);
}

const struct tally *quality_of_group(const struct quality *quality, const char *name)
{
	const struct quality_group *group = map_get(&quality->groups, hash_string(name));

	return group ? &group->tally : NULL;
}
