#include "profile/memory.h"

#include "base/fs.h"
#include "base/hash.h"
#include "profile/group.h"

static const char *const kind_marks[MEMORY_KINDS] = {
	[MEMORY_ANON] = "[anon]",
	[MEMORY_FILE] = "[file]",
	[MEMORY_SHMEM] = "[shmem]",
	[MEMORY_KERNEL] = "[kernel]",
};

const char *memory_kind_mark(enum memory_kind kind)
{
	return kind_marks[kind];
}

enum memory_kind memory_kind_parse(const char *mark)
{
	for (int kind = MEMORY_ANON; mark && kind < MEMORY_KINDS; kind++)
		if (!strcmp(mark, kind_marks[kind]))
			return kind;
	return MEMORY_UNKNOWN;
}

bool memory_is_remainder_mark(const char *name)
{
	return name && (!strcmp(name, MARK_BEFORE) || !strcmp(name, MARK_UNATTRIBUTED));
}

bool memory_is_remainder(const struct profile_sample *sample)
{
	return sample->held && sample->stack && !sample->stack->depth &&
	       memory_is_remainder_mark(sample->process);
}

/* The page cache is cut first, since it changes fastest near a limit. */
void memory_fit_split(struct profile_reading *reading)
{
	static const enum memory_kind order[] = { MEMORY_ANON, MEMORY_SHMEM, MEMORY_KERNEL,
						  MEMORY_FILE };
	uint64_t left = reading->usage;

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		left -= reading->split[order[i]] = MIN(reading->split[order[i]], left);
	reading->split[MEMORY_UNKNOWN] = left;
}

uint64_t memory_cgroup_key(const struct profile_context *context)
{
	return hash_u64(hash_u64(hash_u64(0, map_key(context->host)), context->container_cgroup_id),
			map_key(context->container_cgroup));
}

/* ---- What is held ---- */

/* By name, since a container that is restarted has a new cgroup. */
static uint64_t holder_key(const struct profile_context *context, struct buffer *name)
{
	group_name(&(struct grouping){}, context, name);
	return hash_u64(hash_string(name->items), map_key(context->host));
}

static int compare_moments(const struct profile_sample *a, const struct profile_sample *b)
{
	return COMPARE(a->held, b->held) ?: COMPARE(a->held_at, b->held_at);
}

void memory_list_shown(const struct profile *profile, sample_vec *shown)
{
	scoped_buffer name = {};
	scoped_map chosen = {};

	vec_for_each(sample, &profile->held) {
		uint64_t key = holder_key((*sample)->context, &name);

		if (compare_moments(*sample, map_get(&chosen, key) ?: *sample) >= 0)
			map_set(&chosen, key, *sample);
	}
	vec_for_each(sample, &profile->held)
		if ((*sample)->held != HELD_EARLIER &&
		    !compare_moments(*sample,
				     map_get(&chosen, holder_key((*sample)->context, &name))))
			vec_push(shown, *sample);
}

void memory_show(struct profile *profile)
{
	scoped_vec sample_vec shown = {};

	if (!event_is_memory(profile->event))
		return;
	memory_list_shown(profile, &shown);
	map_deinit(&profile->sample_index);
	profile->samples.count = 0;
	vec_append(&profile->samples, shown.items, shown.count);
	vec_for_each(context, &profile->contexts)
		(*context)->taken = (*context)->waits_taken = 0;
	vec_for_each(sample, &shown)
		(*sample)->context->taken += (*sample)->count;
}

void memory_follow_contexts(struct profile *profile)
{
	scoped_map present = {};

	vec_for_each(context, &profile->contexts)
		map_set(&present, map_key(*context), *context);
	vec_keep_if(reading, &profile->readings, map_get(&present, map_key(reading->context)));
	vec_keep_if(sample, &profile->held, map_get(&present, map_key((*sample)->context)));
	map_deinit(&profile->held_index);
}

/* ---- Readings ---- */

/* How far outside it lies. A reading is of what happened up to its time. */
static uint64_t distance_from(struct range range, uint64_t time)
{
	return time <= range.start ? 1 + range.start - time : time - MIN(time, range.end);
}

void memory_cut(struct profile *profile, struct range range)
{
	scoped_map nearest = {};

	vec_for_each(reading, &profile->readings) {
		uint64_t key = memory_cgroup_key(reading->context);
		const struct profile_reading *known = map_get(&nearest, key);

		if (!reading->victim && (!known || distance_from(range, reading->time) <
							   distance_from(range, known->time)))
			map_set(&nearest, key, reading);
		if (distance_from(range, reading->time))
			reading->reclaim_time = 0;
	}
	vec_keep_if(reading, &profile->readings,
		    !distance_from(range, reading->time) ||
			    map_get(&nearest, memory_cgroup_key(reading->context)) == reading);
	vec_keep_if(sample, &profile->held,
		    (*sample)->held != HELD_AT_KILL || !distance_from(range, (*sample)->held_at));
}

static void keep_later(const struct profile_reading **kept, const struct profile_reading *reading)
{
	if (!*kept || (*kept)->time <= reading->time)
		*kept = reading;
}

void memory_list_totals(const struct profile *profile, memory_total_vec *totals)
{
	scoped_map by_cgroup = {};

	vec_reserve(totals, profile->contexts.count);
	vec_for_each(reading, &profile->readings) {
		uint64_t key = memory_cgroup_key(reading->context);
		struct memory_total *total = map_get(&by_cgroup, key);

		if (!total) {
			total = &totals->items[totals->count++];
			*total = (struct memory_total){ .last = reading };
			map_set(&by_cgroup, key, total);
		}
		keep_later(&total->last, reading);
		if (reading->is_measured || reading->limit)
			keep_later(&total->last_limit, reading);
		total->reclaim_time += reading->reclaim_time;
		total->kills = MAX(total->kills, reading->kills);
	}
}

static bool is_current(const struct memory_total *total)
{
	return total->last->is_measured && !total->last->context->removed;
}

static const char *cgroup_of(const struct memory_total *total, bool of_limit)
{
	if (!of_limit)
		return total->last->context->container_cgroup;
	return total->last_limit ? total->last_limit->limit_cgroup : NULL;
}

static uint64_t path_key(const struct memory_total *total, const char *path)
{
	return hash_u64(hash_string(path), map_key(total->last->context->host));
}

/* By host and path. Of two that are the same, the one that was read last covers the other. */
static void index_cgroups(const memory_total_vec *totals, bool of_limit, struct map *index)
{
	vec_for_each(total, totals) {
		const char *path = cgroup_of(total, of_limit);
		const struct memory_total *other =
			path ? map_get(index, path_key(total, path)) : NULL;

		if (path && is_current(total) && (!other || other->last->time <= total->last->time))
			map_set(index, path_key(total, path), total);
	}
}

static bool is_covered(const struct map *index, const struct memory_total *total, bool of_limit)
{
	scoped_free char *path = mem_strdup(cgroup_of(total, of_limit));

	for (bool has_more = path; has_more; has_more = fs_path_up(path))
		if ((map_get(index, path_key(total, path)) ?: total) != total)
			return true;
	return false;
}

struct memory_use memory_use_of(const memory_total_vec *totals)
{
	const struct profile_reading *last_limit = NULL;
	struct memory_use use = { .is_watched = totals->count };
	bool is_unlimited = false;
	scoped_map cgroups = {};
	scoped_map limits = {};

	index_cgroups(totals, false, &cgroups);
	index_cgroups(totals, true, &limits);
	vec_for_each(total, totals) {
		use.reclaim_time += total->reclaim_time;
		use.kills += total->kills;
		if (total->last_limit)
			keep_later(&last_limit, total->last_limit);
		if (!is_current(total) || is_covered(&cgroups, total, false))
			continue;
		use.is_measured = true;
		use.usage += total->last->usage;
		for (int kind = 0; kind < MEMORY_KINDS; kind++)
			use.split[kind] += total->last->split[kind];
		is_unlimited |= !total->last->limit;
		use.limit += is_covered(&limits, total, true) ? 0 : total->last->limit;
	}
	/* A container that is gone still has the limit that it was killed at. */
	use.limit = !use.is_measured && last_limit ? last_limit->limit
		    : is_unlimited		   ? 0
						   : use.limit;
	return use;
}
