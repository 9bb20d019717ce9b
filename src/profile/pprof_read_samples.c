#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "profile/input.h"
#include "profile/memory.h"
#include "profile/pprof_reader.h"
#include "profile/pprof_readings.h"
#include "profile/pprof_schema.h"
#include "profile/pprof_times.h"
#include "profile/timeline.h"

#define MAX_KNOWN_LABELS 4096

/* A thread's samples have the same labels, which are most of their bytes. They are read once. */
struct known_labels {
	struct cursor bytes;
	struct labels labels;
	struct profile_context *context; /* NULL until a sample has needed it */
};

/* A sample's fields, taken apart. */
struct fields {
	struct cursor labels;	       /* from the first to the last */
	VEC(struct wire_field) others; /* but not readings */
};

/* DEV:INODE[#LIFETIME] */
static void read_namespace(struct labels *labels, const char *type_name, const char *text)
{
	int type = namespace_type_parse(type_name, strlen(type_name));
	char *rest;

	if (type < 0 || !text)
		return;

	struct namespace_id *ns = &labels->context.namespaces[type];

	ns->dev = strtoull(text, &rest, 10);
	ns->ino = *rest == ':' ? strtoul(rest + 1, &rest, 10) : 0;
	ns->lifetime = *rest == '#' ? strtoul(rest + 1, NULL, 10) - 1 : 0;
}

static void read_label(struct reader *reader, struct flat flat, struct labels *labels)
{
	const char *key = string_at(reader, flat.at[LABEL_KEY]) ?: "";
	const char *text = string_at(reader, flat.at[LABEL_TEXT]);
	const char *ns_type = text_after(key, NAMESPACE_PREFIX);

	if (ns_type)
		read_namespace(labels, ns_type, text);
	for (const struct label_spec *spec = label_specs; spec->key; spec++) {
		if (*key != *spec->key || strcmp(key, spec->key) != 0)
			continue;
		if (spec->is_number)
			*(uint64_t *)label_field(labels, spec) = flat.at[LABEL_NUMBER];
		else
			*(const char **)label_field(labels, spec) = text;
	}
}

static void split_fields(struct reader *reader, struct cursor bytes, struct fields *fields)
{
	struct wire_field field;

	fields->labels = (struct cursor){};
	fields->others.count = 0;
	for (size_t at = bytes.at; next_field(reader, &bytes, &field); at = bytes.at) {
		if (field.number == SAMPLE_LABEL)
			fields->labels =
				(struct cursor){ bytes.base,
						 fields->labels.base ? fields->labels.at : at,
						 bytes.at, false };
		else if (field.number != SAMPLE_READING &&
			 fields->others.count > 2 * MAX_INPUT_DEPTH)
			damaged(reader, "a stack is too deep");
		else if (field.number != SAMPLE_READING)
			vec_push(&fields->others, field);
	}
}

static void read_labels(struct reader *reader, struct cursor bytes, struct labels *labels)
{
	struct wire_field field;

	while (next_field(reader, &bytes, &field))
		if (field.number == SAMPLE_LABEL)
			read_label(reader, read_flat(reader, field.bytes), labels);
}

static struct known_labels *get_or_read_labels(struct reader *reader, struct map *known,
					       struct cursor bytes)
{
	size_t size = cursor_left(&bytes);
	const void *start = size ? bytes.base + bytes.at : (const void *)"";
	uint64_t key = hash_bytes(0, start, size);
	struct known_labels *entry = map_get(known, key);

	if (entry && cursor_left(&entry->bytes) == size &&
	    (!size || !memcmp(entry->bytes.base + entry->bytes.at, start, size)))
		return entry;
	if (known->count >= MAX_KNOWN_LABELS)
		map_deinit_with(known, free);
	entry = mem_new(struct known_labels);
	entry->bytes = bytes;
	read_labels(reader, bytes, &entry->labels);
	free(map_set(known, key, entry));
	return entry;
}

static const struct profile_location *location_by_id(struct reader *reader, uint64_t id)
{
	return id && id <= reader->first_locations.count ? reader->first_locations.items[id - 1]
							 : entry_of(reader, &reader->locations, id);
}

/* Reads a sample's locations and values into the reader. */
static void read_numbers(struct reader *reader, const struct fields *fields)
{
	size_t frames = 0;

	reader->ids.count = reader->values.count = reader->stack.count = 0;
	vec_for_each(field, &fields->others) {
		if (field->number > SAMPLE_VALUE || reader->damage)
			continue;
		if (cursor_left(&field->bytes) / 10 + reader->ids.count > MAX_INPUT_DEPTH)
			damaged(reader, "a stack is too deep");
		else if (!wire_read_numbers(field, field->number == SAMPLE_VALUE ? &reader->values
										 : &reader->ids))
			damaged(reader, "a sample is cut short");
	}
	vec_for_each(id, &reader->ids) {
		const struct profile_location *location = location_by_id(reader, *id);

		vec_push(&reader->stack, location);
		frames += location ? MAX(location->line_count, 1U) : 0;
	}
	if (frames > MAX_INPUT_DEPTH)
		damaged(reader, "a stack is too deep");
	else if ((reader->frame_count += frames) > reader->most_frames)
		damaged(reader, "too many frames");
}

/* The marks at either end are for other tools. */
static const struct profile_stack *make_stack(struct reader *reader, const struct labels *labels)
{
	size_t first = (labels->sample.wait || labels->sample.kind) && reader->stack.count;
	size_t depth = reader->stack.count - first;
	bool is_remainder = labels->sample.held && memory_is_remainder_mark(labels->sample.process);

	return profile_stack(
		reader->profile, labels->truncation, depth ? reader->stack.items + first : NULL,
		depth - (depth && (labels->truncation || (is_remainder && depth == 1))));
}

static const struct profile_other *read_other(struct reader *reader, struct cursor bytes)
{
	struct fields fields = {};
	struct labels labels = {};

	split_fields(reader, bytes, &fields);
	read_labels(reader, fields.labels, &labels);
	read_numbers(reader, &fields);
	vec_free(&fields.others);
	if (labels.other_kind > OTHER_AHEAD)
		damaged(reader, "a wait's other side is of no known kind");
	if (reader->damage)
		return NULL;

	struct profile_other other = { .kind = labels.other_kind };

	if (other.kind == OTHER_WAKER)
		other = (struct profile_other){ .stack = make_stack(reader, &labels),
						.process = labels.sample.process,
						.thread = labels.sample.thread,
						.pid = labels.sample.pid,
						.tid = labels.sample.tid };
	if (other.kind == OTHER_WAKER || other.kind == OTHER_AHEAD)
		other.context = profile_labels(reader->profile, &labels.context);
	return profile_other(reader->profile, other);
}

static void read_times(struct reader *reader, struct cursor bytes)
{
	if (!pprof_times_read(bytes, reader->profile->start_time / MILLISECOND,
			      MAX_INPUT_SPANS - reader->span_count, &reader->spans))
		damaged(reader, "a sample's times are malformed, or there are too many");
	reader->span_count += reader->spans.count;
	reader->profile->has_times = true;
}

static void read_own_fields(struct reader *reader, const struct fields *fields,
			    struct profile_sample *sample)
{
	reader->spans.count = 0;
	vec_for_each(field, &fields->others) {
		if (reader->version < 2 || reader->damage)
			break;
		if (field->number == SAMPLE_OTHER)
			sample->other = read_other(reader, field->bytes);
		else if (field->number == SAMPLE_TIMES)
			read_times(reader, field->bytes);
	}
	sample->spans = reader->spans;
}

static void read_readings(struct reader *reader, struct cursor bytes,
			  struct profile_context *context)
{
	struct stored_reading stored;
	struct wire_field field;

	while (reader->version >= 2 && next_field(reader, &bytes, &field)) {
		if (field.number != SAMPLE_READING)
			continue;
		if (!pprof_reading_read(field.bytes, &stored))
			damaged(reader, "a reading of memory is malformed");
		stored.reading.context = context;
		stored.reading.limit_cgroup = string_at(reader, stored.limit_cgroup);
		stored.reading.victim = string_at(reader, stored.victim);
		memory_fit_split(&stored.reading);
		profile_add_reading(reader->profile, stored.reading);
	}
}

static struct profile_context *make_context(struct reader *reader, struct labels *labels)
{
	struct profile_context *context = &labels->context;

	context->is_pause = labels->pause;
	context->may_be_any = labels->unattributed;
	context->is_listed = labels->listed;
	context->queue_measured = labels->queue_measured;
	context->queue_incomplete = labels->queue_incomplete;
	context->limit.measured = labels->limit_measured;
	context->limit.cpus = (double)labels->limit_millicpus / 1000;
	return profile_join_context(reader->profile, context);
}

/* Another tool's labels say where a sample was, and nothing more. */
static void take_as_foreign(struct reader *reader, struct labels *labels, uint64_t count)
{
	struct profile_context *context = &labels->context;

	context->taken = count;
	if (!context->name && !context->id && !context->cgroup)
		context->name = reader->name;
	labels->sample.process = labels->sample.process ?: reader->program;
	labels->sample.loss = labels->truncation = NULL;
}

static uint64_t value_at(struct reader *reader, size_t index)
{
	if (reader->values.items[index] > MAX_INPUT_TOTAL - reader->total)
		damaged(reader, "a value is negative or too large");
	return reader->damage ? 0 : reader->values.items[index];
}

static void read_values(struct reader *reader, struct profile_sample *sample)
{
	bool is_side_wait = profile_is_side_wait(reader->profile, sample);
	/* What does not make a whole count is carried on to the next sample. */
	uint64_t value =
		value_at(reader, is_side_wait ? reader->waited_index : reader->value_index) +
		reader->carried;

	sample->count = value / reader->value_of_one;
	if (reader->waits_index)
		sample->waits = value_at(reader, reader->waits_index);
	if (reader->wall_index && !is_side_wait)
		sample->cpu_time = value_at(reader, reader->wall_index);
	reader->carried = value % reader->value_of_one;
	reader->total += MAX(sample->count, MAX(sample->waits, sample->cpu_time));
}

/* False if it is no sample of memory. */
static bool read_held(struct reader *reader, struct labels *labels)
{
	struct profile_sample *sample = &labels->sample;

	for (int held = HELD_EARLIER; reader->profile->has_held && held <= HELD_AT_KILL; held++)
		if (!strcmp(labels->held ?: "", held_labels[held]))
			sample->held = held;
	if (!sample->held)
		return false;
	if (labels->hidden_bytes)
		reader->values.items[reader->memory_index] = labels->hidden_bytes;
	sample->kind = memory_kind_parse(labels->kind);
	sample->wait = sample->spans.count = 0;
	sample->loss = NULL;
	sample->other = NULL;
	reader->total += sample->count = value_at(reader, reader->memory_index);
	return true;
}

/* Each time that labels with totals come, their context gains those. */
static bool has_totals(const struct profile_context *labels)
{
	return labels->taken || labels->waits_taken || labels->queued_time ||
	       labels->limit.measured;
}

static void read_sample(struct reader *reader, struct cursor bytes, struct fields *fields,
			struct map *known_labels)
{
	split_fields(reader, bytes, fields);

	struct known_labels *known = get_or_read_labels(reader, known_labels, fields->labels);
	struct labels labels = known->labels;
	struct profile_sample *sample = &labels.sample;

	read_own_fields(reader, fields, sample);
	read_numbers(reader, fields);
	if (reader->values.count != reader->types.count)
		damaged(reader, "a sample has the wrong number of values");
	if (reader->damage)
		return;
	sample->wait = profile_wait_parse(reader->version ? labels.wait : NULL);
	if (!read_held(reader, &labels))
		read_values(reader, sample);
	if (!reader->version)
		take_as_foreign(reader, &labels, sample->count);
	sample->context = known->context ?: make_context(reader, &labels);
	if (reader->version && !has_totals(&labels.context))
		known->context = sample->context;
	if (!sample->loss)
		sample->stack = make_stack(reader, &labels);
	spans_scale(&sample->spans, sample->count);
	if (sample->count)
		profile_add_sample(reader->profile, *sample);
	else
		read_readings(reader, bytes, sample->context);
}

void pprof_read_samples(struct reader *reader, struct cursor file)
{
	struct map known_labels = {};
	struct fields fields = {};
	struct wire_field field;

	while (next_field(reader, &file, &field))
		if (field.number == PROFILE_SAMPLE)
			read_sample(reader, field.bytes, &fields, &known_labels);
	map_deinit_with(&known_labels, free);
	vec_free(&fields.others);
}
