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
	map_deinit(&profile->held_index);
	free(profile->held.items);
	free(profile->readings.items);
	free(profile->parts.items);
	free(profile);
}

static const char *const wait_marks[ALL_REASONS] = {
	[REASON_SLEEP] = "[sleep]",	  [REASON_IO] = "[io]",
	[REASON_RUNQUEUE] = "[runqueue]", [REASON_THROTTLED] = "[throttled]",
	[REASON_CPU] = "[cpu]",		  [REASON_UNKNOWN] = "[unknown reason]",
};

const char *profile_wait_mark(enum profile_wait wait)
{
	return wait_marks[wait];
}

enum profile_wait profile_wait_parse(const char *mark)
{
	for (int wait = REASON_SLEEP; mark && wait < ALL_REASONS; wait++)
		if (!strcmp(mark, wait_marks[wait]))
			return wait;
	return REASON_NONE;
}

const char *profile_event_title(const char *event)
{
	if (event_is_time(event))
		return event_is_wall(event) ? "Wall-clock time" : "Time off the CPU";
	return event_is_memory(event) ? "Memory" : event ?: "CPU time";
}

const char *profile_format_bytes(uint64_t bytes, char text[AMOUNT_TEXT_SIZE])
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1024;
	snprintf(text, AMOUNT_TEXT_SIZE, "%.*f %s",
		 !unit || value >= 99.95 ? 0
		 : value >= 9.995	 ? 1
					 : 2,
		 value, units[unit]);
	return text;
}

const char *profile_format_amount(const char *event, uint64_t count, char text[AMOUNT_TEXT_SIZE])
{
	if (event_is_memory(event))
		return profile_format_bytes(count, text);
	if (!event_is_time(event))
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
	uint64_t waits_taken = context->waits_taken;
	bool queue_incomplete = context->queue_incomplete;

	*context = *labels;
	context->taken = taken;
	context->waits_taken = waits_taken;
	context->queued_time = queued_time;
	context->queue_incomplete = queue_incomplete;
	adopt(profile, &context->host, &context->cgroup, &context->container_cgroup, &context->id,
	      &context->name, &context->pod, &context->kube_namespace, &context->image,
	      &context->runtime, &context->service, &context->command, &context->thread,
	      &context->limit.cgroup);
}

const struct profile_context *profile_labels(struct profile *profile,
					     const struct profile_context *labels)
{
	struct profile_context own = {}, bare;

	profile_set_context(profile, &own, labels);
	memset(&bare, 0, sizeof(bare));
	memcpy(&bare, &own, offsetof(struct profile_context, is_pause));
	memcpy(bare.namespaces, own.namespaces, sizeof(bare.namespaces));
	return intern_bytes(&profile->pool, &bare, sizeof(bare));
}

const struct profile_other *profile_other(struct profile *profile, struct profile_other other)
{
	adopt(profile, &other.process, &other.thread);
	return intern_bytes(&profile->pool, &other, sizeof(other));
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
	context->waits_taken += labels->waits_taken;
	context->created = context->created ?: labels->created;
	context->removed = context->removed ?: labels->removed;
	context->queued_time += labels->queued_time;
	context->queue_measured |= labels->queue_measured;
	context->queue_incomplete |= labels->queue_incomplete;
	context->is_listed |= own.is_listed;
	if (own.limit.measured)
		context->limit = own.limit;
	return context;
}

/* They grow in the pool, so a filter can drop a sample without freeing anything. */
void profile_add_spans(struct profile *profile, struct profile_sample *sample,
		       const struct span *spans, size_t count)
{
	span_vec *own = &sample->spans;

	if (own->count + count > own->capacity) {
		span_vec larger = { .capacity = MAX(own->count + count, 2 * own->capacity) };

		larger.items = interner_alloc(&profile->pool, larger.capacity * sizeof(*spans));
		vec_append(&larger, own->items, own->count);
		*own = larger;
	}
	vec_append(own, spans, count);
}

bool span_absorb(const struct profile_sample *sample, struct span *last, const struct span *next)
{
	bool is_same = last->start == next->start && last->length == next->length;

	if (sample->at_least >= SINGLE_WAIT_LENGTH)
		is_same = next->before &&
			  last->start - last->before == next->start - next->before &&
			  next->start - last->start <= last->length + 1UL &&
			  span_end(next) - last->start <= UINT32_MAX;
	if (!is_same)
		return false;
	last->count += next->count;
	last->length = MAX(span_end(last), span_end(next)) - last->start;
	return true;
}

static struct profile_sample *get_or_add_sample(struct profile *profile,
						const struct profile_sample *labels)
{
	const size_t key_size = offsetof(struct profile_sample, count);
	uint64_t key = hash_bytes(0, labels, key_size);
	struct map *index = labels->held ? &profile->held_index : &profile->sample_index;
	struct profile_sample *sample;

	for (; (sample = map_get(index, key)); key++)
		if (!memcmp(sample, labels, key_size))
			return sample;
	sample = memcpy(interner_alloc(&profile->pool, sizeof(*sample)), labels, key_size);
	map_set(index, key, sample);
	if (labels->held)
		vec_push(&profile->held, sample);
	else
		vec_push(&profile->samples, sample);
	return sample;
}

void profile_add_sample(struct profile *profile, struct profile_sample sample)
{
	adopt(profile, &sample.loss, &sample.process, &sample.thread);

	struct profile_sample *sum = get_or_add_sample(profile, &sample);

	sum->count += sample.count;
	sum->waits += sample.waits;
	sum->cpu_time += sample.cpu_time;
	sum->longest = MAX(sum->longest, sample.longest);
	sum->command = sum->command ?: profile_string(profile, sample.command);
	/* An idle thread adds a piece at every drain, for as long as a run lasts. */
	bool continues = sample.spans.count && sum->spans.count &&
			 span_absorb(sum, &vec_last(&sum->spans), sample.spans.items);

	if (sample.spans.count)
		profile_add_spans(profile, sum, sample.spans.items + continues,
				  sample.spans.count - continues);
}

void profile_add_reading(struct profile *profile, struct profile_reading reading)
{
	adopt(profile, &reading.limit_cgroup, &reading.victim);
	vec_push(&profile->readings, reading);
}

void profile_drop_empty_samples(struct profile *profile)
{
	size_t kept = 0;

	vec_for_each(sample, &profile->samples)
		if ((*sample)->count)
			profile->samples.items[kept++] = *sample;
	if (kept < profile->samples.count)
		map_deinit(&profile->sample_index);
	profile->samples.count = kept;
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
