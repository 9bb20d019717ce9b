/* A file's parts may come in any order, so it is read in passes, each on the last's results. */
#include "base/clock.h"
#include "base/text.h"
#include "profile/input.h"
#include "profile/memory.h"
#include "profile/pprof.h"
#include "profile/pprof_readings.h"
#include "profile/pprof_schema.h"
#include "profile/pprof_times.h"
#include "profile/timeline.h"
#include "profile/wire.h"

#define MAX_EVENT_NAME 64
#define MAX_FLAT_FIELD 7 /* no higher field of a flat message is read */

struct stored_mapping {
	const struct profile_mapping *mapping;
	uint64_t start;
};

struct reader {
	struct profile *profile;
	const char *name, *program;
	const char *damage; /* the first thing found wrong */
	struct interner memory;
	string_vec strings;
	struct map mappings, functions, locations; /* by id */
	struct map problems;			   /* labels, by the number of a mapping's range */
	string_vec types, units;
	const char *default_type, *period_unit;
	size_t value_index;
	size_t waited_index, wall_index, waits_index; /* 0 for none */
	size_t memory_index;			      /* if the profile `has_held` */
	uint64_t value_of_one;			      /* what one count is, in the chosen value */
	uint64_t version, total, carried;
	u64_vec ids, values;
	span_vec spans;
	size_t span_count;
	range_vec parts;
	VEC(const struct profile_location *) stack;
};

static void *damaged(struct reader *reader, const char *what)
{
	reader->damage = reader->damage ?: what;
	return NULL;
}

static const char *string_at(struct reader *reader, uint64_t index)
{
	return index < reader->strings.count ? reader->strings.items[index]
					     : damaged(reader, "a string is missing");
}

static void *entry_of(struct reader *reader, const struct map *table, uint64_t id)
{
	return map_get(table, id) ?: damaged(reader, "a location, mapping or function is missing");
}

static bool next_field(struct reader *reader, struct cursor *c, struct wire_field *field)
{
	if (wire_next(c, field))
		return !reader->damage;
	if (c->failed)
		damaged(reader, "a field is cut short or malformed");
	return false;
}

/* A message of numbers, by field. */
struct flat {
	uint64_t at[MAX_FLAT_FIELD + 1];
};

static struct flat read_flat(struct reader *reader, struct cursor c)
{
	struct wire_field field;
	struct flat flat = {};

	while (next_field(reader, &c, &field))
		if (field.number <= MAX_FLAT_FIELD)
			flat.at[field.number] = field.value;
	return flat;
}

static void read_string(struct reader *reader, struct wire_field *field)
{
	size_t size = cursor_left(&field->bytes);
	scoped_free char *text =
		mem_strndup(cursor_bytes(&field->bytes, size) ?: "", MIN(size, MAX_INPUT_NAME));

	vec_push(&reader->strings, profile_string(reader->profile, text));
}

static void read_mapping(struct reader *reader, struct flat flat)
{
	struct stored_mapping *stored = interner_alloc(&reader->memory, sizeof(*stored));
	/* A tool that rewrites the file keeps a mapping's range, but not its id. */
	const char *problem =
		map_get(&reader->problems, flat.at[MAPPING_START] >> MAPPING_SPAN_SHIFT);
	struct profile_mapping mapping = {
		.path = string_at(reader, flat.at[MAPPING_PATH]),
		.build_id = string_at(reader, flat.at[MAPPING_BUILD_ID]),
		.problem = problem_parse(problem ?: ""),
		.code_offset = flat.at[MAPPING_OFFSET],
	};

	*stored = (struct stored_mapping){ profile_mapping(reader->profile, mapping),
					   flat.at[MAPPING_START] };
	map_set(&reader->mappings, flat.at[MAPPING_ID], stored);
	if (!reader->program && mapping.path)
		reader->program = text_basename(mapping.path);
}

static void read_function(struct reader *reader, struct flat flat)
{
	struct profile_line *line = interner_alloc(&reader->memory, sizeof(*line));

	line->full_function = string_at(reader, flat.at[FUNCTION_FULL_NAME]);
	line->function = string_at(reader, flat.at[FUNCTION_NAME]) ?: line->full_function;
	line->file = string_at(reader, flat.at[FUNCTION_FILE]);
	map_set(&reader->functions, flat.at[FUNCTION_ID], line);
}

/* It is shown as it is. */
static void set_event(struct profile *profile, const char *name)
{
	scoped_free char *start = mem_strndup(name, MAX_EVENT_NAME);
	scoped_buffer printable = {};

	text_add_printable(&printable, start);
	profile->event = profile_string(profile, printable.items);
}

/* NUMBER: LABEL */
static void read_problem(struct reader *reader, const char *text)
{
	char *rest;
	uint64_t number = strtoull(text, &rest, 10);

	if (text_after(rest, ": "))
		map_set(&reader->problems, number, rest + 2);
}

/* START END */
static void read_part(struct reader *reader, const char *text)
{
	char *rest;
	uint64_t start = strtoull(text, &rest, 10), end = strtoull(rest, NULL, 10);

	if (start && start < end && end <= INT64_MAX)
		vec_push(&reader->parts, (struct range){ start, end });
}

/* HELD_AT GRAIN */
static void read_memory_comment(struct profile *profile, const char *text)
{
	char *rest;

	profile->held_at = strtoull(text, &rest, 10) & INT64_MAX;
	profile->held_grain = strtoull(rest, NULL, 10);
}

static void read_own_comment(struct reader *reader, const char *comment)
{
	struct profile *profile = reader->profile;
	const char *rest;

	if ((rest = text_after(comment, EVENT_COMMENT)))
		set_event(profile, rest);
	else if ((rest = text_after(comment, PROBLEM_COMMENT)))
		read_problem(reader, rest);
	else if ((rest = text_after(comment, PART_COMMENT)))
		read_part(reader, rest);
	else if ((rest = text_after(comment, MEMORY_COMMENT)))
		read_memory_comment(profile, rest);
	else if ((rest = text_after(comment, MIN_WAIT_COMMENT)))
		text_to_u64(rest, &profile->min_wait);
	profile->has_wakers |= !strcmp(comment, WAKERS_COMMENT);
}

static void read_comments(struct reader *reader, struct wire_field *field)
{
	scoped_vec u64_vec indexes = {};

	wire_read_numbers(field, &indexes);
	vec_for_each(index, &indexes) {
		const char *comment = string_at(reader, *index) ?: "";
		const char *version = text_after(comment, FORMAT_COMMENT);
		const char *coarsest = text_after(comment, COARSEST_COMMENT);

		if (reader->version)
			read_own_comment(reader, comment);
		if (version)
			text_to_u64(version, &reader->version);
		if (coarsest)
			text_to_u64(coarsest, &reader->profile->coarsest_period);
	}
}

static void read_sample_type(struct reader *reader, struct flat flat)
{
	vec_push(&reader->types, string_at(reader, flat.at[TYPE_NAME]));
	vec_push(&reader->units, string_at(reader, flat.at[TYPE_UNIT]));
}

static void read_header(struct reader *reader, struct wire_field *field)
{
	switch (field->number) {
	case PROFILE_SAMPLE_TYPE:
		read_sample_type(reader, read_flat(reader, field->bytes));
		break;
	case PROFILE_MAPPING:
		read_mapping(reader, read_flat(reader, field->bytes));
		break;
	case PROFILE_FUNCTION:
		read_function(reader, read_flat(reader, field->bytes));
		break;
	case PROFILE_TIME:
		reader->profile->start_time = field->value & INT64_MAX;
		break;
	case PROFILE_DURATION:
		reader->profile->duration = field->value & INT64_MAX;
		break;
	case PROFILE_PERIOD_TYPE:
		reader->period_unit =
			string_at(reader, read_flat(reader, field->bytes).at[TYPE_UNIT]);
		break;
	case PROFILE_PERIOD:
		reader->profile->period = field->value & INT64_MAX;
		break;
	case PROFILE_DEFAULT_TYPE:
		reader->default_type = string_at(reader, field->value);
		break;
	}
}

/* Another tool's value that is no count of samples must not pass for one. */
static void name_foreign_value(struct reader *reader)
{
	const char *type = reader->types.items[reader->value_index] ?: "value";
	const char *unit = reader->units.items[reader->value_index] ?: "count";
	scoped_free char *event = mem_printf("%s/%s", type, unit);

	if (!strcmp(event, "cpu/nanoseconds") && reader->profile->period) {
		reader->value_of_one = reader->profile->period;
		return;
	}
	set_event(reader->profile, event);
	reader->profile->period = 0;
}

static size_t index_of_type(const struct reader *reader, const char *name)
{
	for (size_t i = 0; reader->version && i < reader->types.count; i++)
		if (!strcmp(reader->types.items[i] ?: "", name))
			return i;
	return 0;
}

/* The count of samples if there is one; else what pprof itself would show. */
static void choose_value(struct reader *reader)
{
	const char *samples = profile_string(reader->profile, "samples");

	if (!reader->types.count) {
		damaged(reader, "it has no sample type");
		return;
	}
	reader->value_index = reader->types.count - 1;
	for (size_t i = 0; i < reader->types.count; i++)
		if (reader->types.items[reader->value_index] != samples && reader->types.items[i] &&
		    (reader->types.items[i] == samples ||
		     reader->types.items[i] == reader->default_type))
			reader->value_index = i;

	bool counts_samples = reader->types.items[reader->value_index] == samples;

	if ((reader->version && !counts_samples) ||
	    strcmp(reader->period_unit ?: "", "nanoseconds") != 0)
		reader->profile->period = 0;
	if (!reader->version && !counts_samples)
		name_foreign_value(reader);
	if (event_is_time(reader->profile->event) && reader->profile->duration)
		reader->profile->period = MICROSECOND;
	reader->waited_index = index_of_type(reader, EVENT_OFF_CPU);
	reader->wall_index = index_of_type(reader, EVENT_WALL);
	reader->waits_index = index_of_type(reader, TYPE_WAITS);
	reader->memory_index = index_of_type(reader, EVENT_MEMORY);
	reader->profile->has_held = reader->memory_index || event_is_memory(reader->profile->event);
	reader->profile->has_waits = reader->waited_index && !reader->profile->event;
}

static void read_location(struct reader *reader, struct wire_field *message)
{
	struct flat flat = read_flat(reader, message->bytes);
	const struct stored_mapping *stored =
		flat.at[LOCATION_MAPPING]
			? entry_of(reader, &reader->mappings, flat.at[LOCATION_MAPPING])
			: NULL;
	const struct profile_mapping *mapping =
		stored ? stored->mapping
		       : profile_mapping(reader->profile, (struct profile_mapping){});
	uint64_t offset =
		flat.at[LOCATION_ADDRESS] - (stored ? stored->start - mapping->code_offset : 0);
	struct profile_location head = { mapping, offset, offset, CODE_NATIVE, 0 };
	scoped_vec VEC(struct profile_line) lines = {};
	struct wire_field field;

	if (text_after(mapping->path ?: "", "[kernel"))
		head.code = CODE_KERNEL;
	/* An interpreter's frames are in a mapping such as "[NAME]", and have no offset in it. */
	else if (!strcmp(mapping->path ?: "", "[jit]") ||
		 (text_after(mapping->path ?: "", "[") && !offset))
		head.code = CODE_JIT;
	while (next_field(reader, &message->bytes, &field)) {
		struct flat line = field.number == LOCATION_LINE ? read_flat(reader, field.bytes)
								 : (struct flat){};
		const struct profile_line *function =
			line.at[LINE_FUNCTION]
				? entry_of(reader, &reader->functions, line.at[LINE_FUNCTION])
				: NULL;

		if (!function)
			continue;
		vec_push(&lines, *function);
		vec_last(&lines).line = line.at[LINE_NUMBER];
		if (profile_parse_stand_in(function->function, &head))
			vec_last(&lines).function = NULL;
	}
	if (lines.count > MAX_INPUT_DEPTH)
		damaged(reader, "a stack is too deep");
	head.line_count = lines.count;
	map_set(&reader->locations, flat.at[LOCATION_ID],
		(void *)profile_location(reader->profile, &head, lines.items));
}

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

/* Reads a sample's labels, and its locations and values into the reader. */
static void read_fields(struct reader *reader, struct cursor bytes, struct labels *labels)
{
	struct wire_field field;
	size_t frames = 0;

	reader->ids.count = reader->values.count = reader->stack.count = 0;
	while (next_field(reader, &bytes, &field)) {
		if (field.number == SAMPLE_LABEL)
			read_label(reader, read_flat(reader, field.bytes), labels);
		else if (field.number <= SAMPLE_VALUE &&
			 cursor_left(&field.bytes) / 10 + reader->ids.count > MAX_INPUT_DEPTH)
			damaged(reader, "a stack is too deep");
		else if (field.number <= SAMPLE_VALUE &&
			 !wire_read_numbers(&field, field.number == SAMPLE_VALUE ? &reader->values
										 : &reader->ids))
			damaged(reader, "a sample is cut short");
	}
	vec_for_each(id, &reader->ids)
		vec_push(&reader->stack, entry_of(reader, &reader->locations, *id));
	vec_for_each(location, &reader->stack)
		frames += *location ? MAX((*location)->line_count, 1U) : 0;
	if (frames > MAX_INPUT_DEPTH)
		damaged(reader, "a stack is too deep");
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
	struct labels labels = {};

	read_fields(reader, bytes, &labels);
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

static void read_own_fields(struct reader *reader, struct cursor bytes,
			    struct profile_sample *sample)
{
	struct wire_field field;

	reader->spans.count = 0;
	while (reader->version >= 2 && next_field(reader, &bytes, &field)) {
		if (field.number == SAMPLE_OTHER)
			sample->other = read_other(reader, field.bytes);
		else if (field.number == SAMPLE_TIMES)
			read_times(reader, field.bytes);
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

static void read_sample(struct reader *reader, struct wire_field *message)
{
	struct labels labels = {};
	struct profile_sample *sample = &labels.sample;

	read_own_fields(reader, message->bytes, sample);
	read_fields(reader, message->bytes, &labels);
	if (reader->values.count != reader->types.count)
		damaged(reader, "a sample has the wrong number of values");
	if (reader->damage)
		return;
	sample->wait = profile_wait_parse(reader->version ? labels.wait : NULL);
	if (!read_held(reader, &labels))
		read_values(reader, sample);
	if (!reader->version)
		take_as_foreign(reader, &labels, sample->count);
	sample->context = make_context(reader, &labels);
	if (!sample->loss)
		sample->stack = make_stack(reader, &labels);
	spans_scale(&sample->spans, sample->count);
	if (sample->count)
		profile_add_sample(reader->profile, *sample);
	else
		read_readings(reader, message->bytes, sample->context);
}

/* A tool that rewrites a file drops its times. What has none lies anywhere in it. */
static void complete_times(struct profile *profile)
{
	vec_for_each(entry, &profile->samples) {
		struct profile_sample *sample = *entry;
		struct span rest = profile_whole_span(profile, sample->count);

		vec_for_each(span, &sample->spans)
			rest.count -= span->count;
		if (profile->has_times && rest.count)
			profile_add_spans(profile, sample, &rest, 1);
	}
}

/* Reads the top-level fields of one number, or with 0, all. */
static void read_pass(struct reader *reader, struct cursor c, unsigned int number,
		      void (*read)(struct reader *, struct wire_field *))
{
	struct wire_field field;

	while (next_field(reader, &c, &field))
		if (!number || field.number == number)
			read(reader, &field);
}

struct profile *pprof_read(const void *bytes, size_t size, const char *name, struct error *err)
{
	scoped_profile profile = profile_create();
	struct reader reader = { .profile = profile, .name = name, .value_of_one = 1 };
	struct cursor whole = cursor_over(bytes, size);

	read_pass(&reader, whole, PROFILE_STRING, read_string);
	read_pass(&reader, whole, PROFILE_COMMENT, read_comments);
	read_pass(&reader, whole, 0, read_header);
	choose_value(&reader);
	read_pass(&reader, whole, PROFILE_LOCATION, read_location);
	if (reader.parts.count)
		profile_set_ranges(profile, &reader.parts);
	read_pass(&reader, whole, PROFILE_SAMPLE, read_sample);
	complete_times(profile);
	memory_show(profile);

	interner_deinit(&reader.memory);
	map_deinit(&reader.problems);
	map_deinit(&reader.mappings);
	map_deinit(&reader.functions);
	map_deinit(&reader.locations);
	free(reader.strings.items);
	free(reader.types.items);
	free(reader.units.items);
	free(reader.ids.items);
	free(reader.values.items);
	free(reader.spans.items);
	free(reader.parts.items);
	free(reader.stack.items);
	if (reader.version > PPROF_FORMAT_VERSION)
		return error_set_null(err, "it is in format %lu, which needs a newer ctrprof",
				      reader.version);
	if (reader.damage)
		return error_set_null(err, "it is damaged, or no pprof file: %s", reader.damage);
	return take_ptr(profile);
}
