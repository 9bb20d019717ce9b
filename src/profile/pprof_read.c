/* A file's parts may come in any order, so it is read in passes, each on the last's results. */
#include "base/clock.h"
#include "base/text.h"
#include "profile/input.h"
#include "profile/memory.h"
#include "profile/pprof.h"
#include "profile/pprof_reader.h"
#include "profile/pprof_schema.h"
#include "profile/timeline.h"

#define MAX_EVENT_NAME 64

struct stored_mapping {
	const struct profile_mapping *mapping;
	uint64_t start;
};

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

	const struct profile_location *location =
		profile_location(reader->profile, &head, lines.items);

	if (flat.at[LOCATION_ID] == reader->first_locations.count + 1)
		vec_push(&reader->first_locations, location);
	else
		map_set(&reader->locations, flat.at[LOCATION_ID], (void *)location);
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
	struct reader reader = { .profile = profile,
				 .name = name,
				 .value_of_one = 1,
				 .most_frames = MAX_INPUT_FRAMES(size) };
	struct cursor whole = cursor_over(bytes, size);

	read_pass(&reader, whole, PROFILE_STRING, read_string);
	read_pass(&reader, whole, PROFILE_COMMENT, read_comments);
	read_pass(&reader, whole, 0, read_header);
	choose_value(&reader);
	read_pass(&reader, whole, PROFILE_LOCATION, read_location);
	if (reader.parts.count)
		profile_set_ranges(profile, &reader.parts);
	pprof_read_samples(&reader, whole);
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
	free(reader.first_locations.items);
	if (reader.version > PPROF_FORMAT_VERSION)
		return error_set_null(err, "it is in format %lu, which needs a newer ctrprof",
				      reader.version);
	if (reader.frame_count > reader.most_frames)
		return error_set_null(
			err,
			"its stacks have more than %zu frames with their inlined calls, which is the limit for a file of its size",
			reader.most_frames);
	if (reader.damage)
		return error_set_null(err, "it is damaged, or no pprof file: %s", reader.damage);
	return take_ptr(profile);
}
