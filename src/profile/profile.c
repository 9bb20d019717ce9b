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
	map_deinit(&profile->context_index);
	map_deinit(&profile->sample_index);
	free(profile->contexts.items);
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
	adopt(profile, &mapping.path, &mapping.build_id);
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

struct profile_context *profile_add_context(struct profile *profile)
{
	struct profile_context *context = interner_alloc(&profile->pool, sizeof(*context));

	vec_push(&profile->contexts, context);
	return context;
}

void profile_set_context(struct profile *profile, struct profile_context *context,
			 const struct profile_context *labels)
{
	uint64_t taken = context->taken, queued_time = context->queued_time;
	bool queue_incomplete = context->queue_incomplete;

	*context = *labels;
	context->taken = taken;
	context->queued_time = queued_time;
	context->queue_incomplete = queue_incomplete;
	adopt(profile, &context->host, &context->cgroup, &context->container_cgroup, &context->id,
	      &context->name, &context->pod, &context->kube_namespace, &context->image,
	      &context->runtime, &context->service, &context->limit.cgroup);
}

struct profile_context *profile_join_context(struct profile *profile,
					     const struct profile_context *labels)
{
	struct profile_context own = {};

	profile_set_context(profile, &own, labels);

	/* Every label that tells contexts apart comes before `is_pause`, with no padding. */
	uint64_t key = hash_bytes(hash_bytes(0, &own, offsetof(struct profile_context, is_pause)),
				  own.namespaces, sizeof(own.namespaces));
	struct profile_context *context = map_get(&profile->context_index, key);

	if (!context) {
		context = profile_add_context(profile);
		*context = own;
		map_set(&profile->context_index, key, context);
	}
	context->taken += labels->taken;
	context->queued_time += labels->queued_time;
	context->queue_measured |= labels->queue_measured;
	context->queue_incomplete |= labels->queue_incomplete;
	context->is_listed |= own.is_listed;
	if (own.limit.measured)
		context->limit = own.limit;
	return context;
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
