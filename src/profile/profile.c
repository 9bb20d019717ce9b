#include "profile/profile.h"

#include <stddef.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/text.h"

struct profile *profile_create(void)
{
	return mem_new(struct profile);
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	interner_deinit(&profile->pool);
	map_deinit(&profile->origin_index);
	map_deinit(&profile->sample_index);
	free(profile->origins.items);
	free(profile->samples.items);
	free(profile);
}

static const char *const wait_marks[REASONS] = {
	[REASON_SLEEP] = "[sleep]",
	[REASON_IO] = "[io]",
	[REASON_RUNQUEUE] = "[runqueue]",
	[REASON_THROTTLED] = "[throttled]",
};

const char *profile_wait_mark(enum profile_wait wait)
{
	return wait_marks[wait];
}

enum profile_wait profile_wait_parse(const char *mark)
{
	for (int wait = REASON_SLEEP; mark && wait < REASONS; wait++)
		if (!strcmp(mark, wait_marks[wait]))
			return wait;
	return REASON_NONE;
}

const char *profile_event_title(const char *event)
{
	return !event ? "CPU time" : !strcmp(event, EVENT_OFF_CPU) ? "Time off the CPU" : event;
}

const char *profile_format_amount(const char *event, uint64_t count, char text[AMOUNT_TEXT_SIZE])
{
	if (!event || strcmp(event, EVENT_OFF_CPU) != 0)
		snprintf(text, AMOUNT_TEXT_SIZE, "%lu %s", count, event ?: "samples");
	else if (count < 1000000)
		snprintf(text, AMOUNT_TEXT_SIZE, "%.3g ms", (double)MIN(count, 999000) / 1e3);
	else
		snprintf(text, AMOUNT_TEXT_SIZE, "%.2f s", (double)count / 1e6);
	return text;
}

const char *profile_string(struct profile *profile, const char *text)
{
	return text && *text ? intern_string(&profile->pool, text) : NULL;
}

static void adopt_strings(struct profile *profile, const char **const *strings)
{
	for (; *strings; strings++)
		**strings = profile_string(profile, **strings);
}

#define adopt(profile, ...) adopt_strings(profile, (const char **const[]){ __VA_ARGS__, NULL })

const struct profile_mapping *profile_mapping(struct profile *profile,
					      struct profile_mapping mapping)
{
	adopt(profile, &mapping.path, &mapping.build_id, &mapping.problem);
	return intern_bytes(&profile->pool, &mapping, sizeof(mapping));
}

const struct profile_location *profile_location(struct profile *profile,
						const struct profile_location *head,
						const struct profile_line *lines)
{
	scoped_buffer bytes = {};

	buffer_add(&bytes, head, sizeof(*head));
	for (size_t i = 0; i < head->line_count; i++) {
		struct profile_line line = lines[i];

		adopt(profile, &line.function, &line.full_function, &line.file);
		buffer_add(&bytes, &line, sizeof(line));
	}
	return intern_bytes(&profile->pool, bytes.items, bytes.count);
}

const struct profile_stack *profile_stack(struct profile *profile, const char *truncation,
					  const struct profile_location *const *locations,
					  size_t depth)
{
	struct profile_stack head = { profile_string(profile, truncation), depth };
	scoped_buffer bytes = {};

	buffer_add(&bytes, &head, sizeof(head));
	buffer_add(&bytes, locations, depth * sizeof(void *));
	return intern_bytes(&profile->pool, bytes.items, bytes.count);
}

struct profile_origin *profile_add_origin(struct profile *profile)
{
	struct profile_origin *origin = interner_alloc(&profile->pool, sizeof(*origin));

	vec_push(&profile->origins, origin);
	return origin;
}

void profile_set_origin(struct profile *profile, struct profile_origin *origin,
			const struct profile_origin *labels)
{
	uint64_t taken = origin->taken, queued_time = origin->queued_time;

	*origin = *labels;
	origin->taken = taken;
	origin->queued_time = queued_time;
	adopt(profile, &origin->host, &origin->cgroup, &origin->container_cgroup, &origin->id,
	      &origin->name, &origin->pod, &origin->kube_namespace, &origin->image,
	      &origin->runtime, &origin->limit.cgroup);
}

struct profile_origin *profile_join_origin(struct profile *profile,
					   const struct profile_origin *labels)
{
	struct profile_origin own = {};

	profile_set_origin(profile, &own, labels);

	/* Every label that tells origins apart comes before `is_pause`, with no padding. */
	uint64_t key = hash_bytes(hash_bytes(0, &own, offsetof(struct profile_origin, is_pause)),
				  own.namespaces, sizeof(own.namespaces));
	struct profile_origin *origin = map_get(&profile->origin_index, key);

	if (!origin) {
		origin = profile_add_origin(profile);
		*origin = own;
		map_set(&profile->origin_index, key, origin);
	}
	origin->taken += labels->taken;
	origin->queued_time += labels->queued_time;
	origin->queue_measured |= labels->queue_measured;
	origin->is_listed |= own.is_listed;
	if (own.limit.measured)
		origin->limit = own.limit;
	return origin;
}

void profile_add_sample(struct profile *profile, struct profile_sample sample)
{
	const size_t key_size = offsetof(struct profile_sample, count);
	struct profile_sample *same;

	adopt(profile, &sample.loss, &sample.process, &sample.thread);

	uint64_t key = hash_bytes(0, &sample, key_size);

	for (; (same = map_get(&profile->sample_index, key)); key++) {
		if (!memcmp(same, &sample, key_size)) {
			same->count += sample.count;
			return;
		}
	}
	same = interner_alloc(&profile->pool, sizeof(*same));
	*same = sample;
	map_set(&profile->sample_index, key, same);
	vec_push(&profile->samples, same);
}

void profile_add_stand_in(struct buffer *out, const struct profile_location *location)
{
	const char *path = location->mapping->path ?: "[unknown]";

	buffer_add_string(out, *text_basename(path) ? text_basename(path) : path);
	if (location->code == CODE_NATIVE)
		buffer_printf(out, "+0x%lx", location->function_offset);
}

bool profile_parse_stand_in(const char *name, struct profile_location *location)
{
	const char *plus = name ? strrchr(name, '+') : NULL;
	struct profile_location guess = *location;
	scoped_buffer expected = {};

	if (!name || (!plus && location->code == CODE_NATIVE))
		return false;
	guess.function_offset = plus ? strtoull(plus + 1, NULL, 16) : 0;
	profile_add_stand_in(&expected, &guess);
	if (strcmp(expected.items, name) != 0)
		return false;
	location->function_offset = guess.function_offset;
	return true;
}
