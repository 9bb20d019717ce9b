#include "profile/quality.h"

#include "base/hash.h"

/* A live view adds profiles for as long as it runs. Further causes count only in the totals. */
#define MAX_CAUSES 1024

static uint64_t cause_key(const cause_vec *causes, const char *reason, const char *file)
{
	return hash_u64(hash_u64(map_key(causes), map_key(reason)), map_key(file));
}

static void blame(struct quality *quality, cause_vec *causes, const char *reason, const char *file,
		  uint64_t count)
{
	uint64_t key = cause_key(causes, reason, file);
	size_t *index = map_get(&quality->index, key);

	if (!index) {
		struct cause cause = { reason, file, 0 };

		index = mem_new(size_t);
		*index = causes->count;
		map_set(&quality->index, key, index);
		vec_push(causes, cause);
	}
	causes->items[*index].count += count;
}

static int compare_text(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "");
}

static int by_text(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return compare_text(a->reason, b->reason) ?: compare_text(a->file, b->file);
}

static int by_count(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: by_text(a, b);
}

/* Joins the new causes, whose strings are still the profile's, with the earlier ones. */
static void settle(struct quality *quality, cause_vec *causes)
{
	size_t kept = 0;

	vec_sort(causes, by_text);
	vec_for_each(cause, causes) {
		if (kept && !by_text(&causes->items[kept - 1], cause))
			causes->items[kept - 1].count += cause->count;
		else
			causes->items[kept++] = *cause;
	}
	causes->count = kept;
	vec_sort(causes, by_count);
	causes->count = MIN(kept, MAX_CAUSES);
	vec_for_each(cause, causes) {
		cause->reason = intern_string(&quality->strings, cause->reason);
		cause->file = intern_string(&quality->strings, cause->file);
	}
}

static void add_stack(struct quality *quality, const struct profile_stack *stack, uint64_t count)
{
	const struct profile_location *outermost =
		stack->depth ? stack->locations[stack->depth - 1] : NULL;

	quality->samples += count;
	if (stack->truncation)
		blame(quality, &quality->truncations, stack->truncation,
		      outermost && outermost->code != CODE_KERNEL ? outermost->mapping->path : NULL,
		      count);
	else
		quality->complete += count;

	quality->frames += stack->depth * count;
	for (size_t i = 0; i < stack->depth; i++) {
		const struct profile_mapping *mapping = stack->locations[i]->mapping;

		if (profile_function_at(stack->locations[i]))
			quality->named_frames += count;
		else
			blame(quality, &quality->unnamed, mapping->problem, mapping->path, count);
	}
}

void quality_add(struct quality *quality, const struct profile *profile)
{
	quality->event = intern_string(&quality->strings, profile->event);
	vec_for_each(context, &profile->contexts)
		quality->taken += (*context)->taken;
	vec_for_each(entry, &profile->samples) {
		const struct profile_sample *sample = *entry;

		if (sample->stack) {
			add_stack(quality, sample->stack, sample->count);
		} else {
			quality->lost += sample->count;
			blame(quality, &quality->losses, sample->loss, NULL, sample->count);
		}
	}
	map_deinit_with(&quality->index, free);
	settle(quality, &quality->losses);
	settle(quality, &quality->truncations);
	settle(quality, &quality->unnamed);
}

void quality_deinit(struct quality *quality)
{
	vec_free(&quality->losses);
	vec_free(&quality->truncations);
	vec_free(&quality->unnamed);
	interner_deinit(&quality->strings);
}

double quality_percent(uint64_t part, uint64_t all)
{
	uint64_t tenths = all ? (uint64_t)((__uint128_t)part * 1000 / all) : 1000;

	return (double)tenths / 10;
}
