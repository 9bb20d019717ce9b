#include <inttypes.h>

#include "base/clock.h"
#include "base/gzip.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "profile/flaws.h"
#include "profile/group.h"
#include "profile/input.h"
#include "profile/memory.h"
#include "profile/pprof.h"
#include "profile/pprof_readings.h"
#include "profile/pprof_schema.h"
#include "profile/pprof_times.h"
#include "profile/totals.h"
#include "profile/wire.h"

struct writer {
	const struct profile *profile;
	bool with_times;
	struct buffer out, label, printable;
	struct interner memory;
	struct map strings, mappings, functions, locations;
	struct map namespaces; /* a struct buffer with the label of each */
	struct map shown;      /* the samples of memory that a view shows */
	struct map readings;   /* by context: a struct buffer of its fields */
	struct map totals;     /* by the context of its last reading: a struct memory_total */
};

/* Numbers each distinct key from 1, and says whether this one is new. */
static bool is_new(struct map *table, const void *key, uint64_t *id)
{
	if ((*id = (uintptr_t)map_get(table, map_key(key))))
		return false;
	*id = table->count + 1;
	map_set(table, map_key(key), (void *)*id);
	return true;
}

/* For a string that is neither the profile's nor a constant. */
static const char *keep(struct writer *writer, const char *text)
{
	return intern_string(&writer->memory, text);
}

/*
 * A string is known by its address, so it must outlive the writer. It is made printable, because it
 * must be valid UTF-8 and other tools print it as it is.
 */
static uint64_t string_id(struct writer *writer, const char *text)
{
	uint64_t id = 0;

	if (text && is_new(&writer->strings, text, &id)) {
		text_add_printable(&writer->printable, text);
		wire_add_message(&writer->out, PROFILE_STRING, &writer->printable);
	}
	return id;
}

static void add_string(struct writer *writer, struct buffer *message, unsigned int field,
		       const char *text)
{
	wire_add_number(message, field, string_id(writer, text));
}

static uint64_t mapping_id(struct writer *writer, const struct profile_mapping *mapping)
{
	scoped_buffer message = {};
	uint64_t id;

	if (!is_new(&writer->mappings, mapping, &id))
		return id;
	wire_add_number(&message, MAPPING_ID, id);
	wire_add_number(&message, MAPPING_START, (id << MAPPING_SPAN_SHIFT) + mapping->code_offset);
	wire_add_number(&message, MAPPING_LIMIT, (id + 1) << MAPPING_SPAN_SHIFT);
	wire_add_number(&message, MAPPING_OFFSET, mapping->code_offset);
	add_string(writer, &message, MAPPING_PATH, mapping->path);
	add_string(writer, &message, MAPPING_BUILD_ID, mapping->build_id);
	/* Or pprof would take names from whatever file has that path where it runs. */
	for (unsigned int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		wire_add_number(&message, field, true);
	wire_add_message(&writer->out, PROFILE_MAPPING, &message);
	if (mapping->problem) {
		scoped_free char *comment = mem_printf(PROBLEM_COMMENT "%" PRIu64 ": %s", id,
						       problem_label(mapping->problem));

		add_string(writer, &writer->out, PROFILE_COMMENT, keep(writer, comment));
	}
	return id;
}

static uint64_t function_id(struct writer *writer, const struct profile_line *line)
{
	uint64_t strings[] = { string_id(writer, line->function),
			       string_id(writer, line->full_function),
			       string_id(writer, line->file) };
	scoped_buffer message = {};
	uint64_t id;

	if (!is_new(&writer->functions, intern_bytes(&writer->memory, strings, sizeof(strings)),
		    &id))
		return id;
	wire_add_number(&message, FUNCTION_ID, id);
	for (unsigned int i = 0; i < ARRAY_SIZE(strings); i++)
		wire_add_number(&message, FUNCTION_NAME + i, strings[i]);
	wire_add_message(&writer->out, PROFILE_FUNCTION, &message);
	return id;
}

static void add_line(struct writer *writer, struct buffer *location,
		     const struct profile_line *line)
{
	scoped_buffer message = {};

	wire_add_number(&message, LINE_FUNCTION, function_id(writer, line));
	wire_add_number(&message, LINE_NUMBER, line->line);
	wire_add_message(location, LOCATION_LINE, &message);
}

static const char *stand_in_for(struct writer *writer, const struct profile_location *location)
{
	scoped_buffer name = {};

	profile_add_stand_in(&name, location);
	return keep(writer, name.items);
}

static uint64_t location_id(struct writer *writer, const struct profile_location *location)
{
	scoped_buffer message = {};
	uint64_t id;

	if (!is_new(&writer->locations, location, &id))
		return id;

	uint64_t mapping = mapping_id(writer, location->mapping);

	wire_add_number(&message, LOCATION_ID, id);
	wire_add_number(&message, LOCATION_MAPPING, mapping);
	wire_add_number(&message, LOCATION_ADDRESS,
			(mapping << MAPPING_SPAN_SHIFT) + location->offset);
	for (size_t i = 0; i < MAX(location->line_count, 1U); i++) {
		struct profile_line line =
			location->line_count ? location->lines[i] : (struct profile_line){};

		line.function = line.function ?: stand_in_for(writer, location);
		add_line(writer, &message, &line);
	}
	wire_add_message(&writer->out, PROFILE_LOCATION, &message);
	return id;
}

/* A frame that shows in other tools what the labels tell ctrprof. */
static uint64_t mark_id(struct writer *writer, const char *mark)
{
	scoped_buffer message = {};
	uint64_t id;

	if (!is_new(&writer->locations, mark, &id))
		return id;
	wire_add_number(&message, LOCATION_ID, id);
	add_line(writer, &message, &(struct profile_line){ .function = mark });
	wire_add_message(&writer->out, PROFILE_LOCATION, &message);
	return id;
}

static void add_label(struct writer *writer, struct buffer *sample, const char *key,
		      const char *text, uint64_t number)
{
	if (!text && !number)
		return;
	add_string(writer, &writer->label, LABEL_KEY, key);
	add_string(writer, &writer->label, LABEL_TEXT, text);
	wire_add_number(&writer->label, LABEL_NUMBER, number);
	wire_add_message(sample, SAMPLE_LABEL, &writer->label);
}

static struct labels labels_of(const struct profile_sample *sample)
{
	const struct profile_context *context = sample->context;
	const char *truncation = sample->stack ? sample->stack->truncation : NULL;

	return (struct labels){
		.context = *context,
		.sample = *sample,
		.truncation = truncation,
		.truncation_code = flaw_code(truncation),
		.loss_code = flaw_code(sample->loss),
		.wait = profile_wait_mark(sample->wait),
		.kind = memory_kind_mark(sample->kind),
		.held = held_labels[sample->held],
		.queue_measured = context->queue_measured,
		.queue_incomplete = context->queue_incomplete,
		.pause = context->is_pause,
		.unattributed = context->may_be_any,
		.listed = context->is_listed,
		.limit_measured = context->limit.measured,
		.limit_millicpus = (uint64_t)(context->limit.cpus * 2000 + 1) / 2,
	};
}

/* Many samples have each namespace, so its label is encoded once. */
static void add_namespace(struct writer *writer, struct buffer *message, int type,
			  const struct namespace_id *ns)
{
	uint64_t id = hash_u64(hash_u64(hash_u64(type, ns->dev), ns->ino), ns->lifetime);
	struct buffer *label = map_get(&writer->namespaces, id);

	if (!label) {
		char key[16], value[64];

		snprintf(key, sizeof(key), NAMESPACE_PREFIX "%s", namespace_type_name(type));
		snprintf(value, sizeof(value), ns->lifetime ? "%lu:%u#%u" : "%lu:%u", ns->dev,
			 ns->ino, ns->lifetime + 1);
		label = mem_new(struct buffer);
		add_label(writer, label, keep(writer, key), keep(writer, value), 0);
		map_set(&writer->namespaces, id, label);
	}
	buffer_add(message, label->items, label->count);
}

static void add_labels(struct writer *writer, struct buffer *message, struct labels *labels,
		       bool with_totals)
{
	for (const struct label_spec *spec = label_specs; spec->key; spec++) {
		void *field = label_field(labels, spec);

		if (!spec->is_total || with_totals)
			add_label(writer, message, spec->key,
				  spec->is_number ? NULL : *(const char **)field,
				  spec->is_number ? *(uint64_t *)field : 0);
	}
	for (int type = 0; type < NAMESPACE_TYPES; type++)
		if (labels->context.namespaces[type].ino)
			add_namespace(writer, message, type, &labels->context.namespaces[type]);
}

static void add_stack(struct writer *writer, struct buffer *message,
		      const struct profile_sample *sample)
{
	scoped_buffer numbers = {};

	vec_reserve(&numbers, sample->stack ? 3 * sample->stack->depth : 0);
	if (sample->wait && sample->stack)
		wire_add_varint(&numbers, mark_id(writer, profile_wait_mark(sample->wait)));
	if (sample->kind)
		wire_add_varint(&numbers, mark_id(writer, memory_kind_mark(sample->kind)));
	for (size_t i = 0; sample->stack && i < sample->stack->depth; i++)
		wire_add_varint(&numbers, location_id(writer, sample->stack->locations[i]));
	if (sample->loss || (sample->stack && sample->stack->truncation))
		wire_add_varint(&numbers,
				mark_id(writer, sample->loss ? MARK_LOST : MARK_TRUNCATED));
	if (memory_is_remainder(sample))
		wire_add_varint(&numbers, mark_id(writer, sample->process));
	wire_add_message(message, SAMPLE_LOCATION, &numbers);
}

static void add_other(struct writer *writer, struct buffer *message,
		      const struct profile_other *other)
{
	struct profile_context context =
		other->context ? *other->context : (struct profile_context){};
	struct profile_sample side = { .context = &context,
				       .stack = other->stack,
				       .process = other->process,
				       .thread = other->thread,
				       .pid = other->pid,
				       .tid = other->tid };
	struct labels labels = labels_of(&side);
	scoped_buffer nested = {};

	labels.other_kind = other->kind;
	add_stack(writer, &nested, &side);
	add_labels(writer, &nested, &labels, false);
	wire_add_message(message, SAMPLE_OTHER, &nested);
}

/* 0 for a profile that has no value in nanoseconds of CPU time. */
static uint64_t cpu_period(const struct profile *profile)
{
	return profile->event ? 0 : profile->period;
}

/* In the order of write_types(). */
static void add_values(const struct profile *profile, struct buffer *message,
		       const struct profile_sample *sample, uint64_t bytes)
{
	uint64_t waited = profile_is_side_wait(profile, sample) ? sample->count : 0;
	uint64_t events = sample->held ? 0 : sample->count - waited;
	scoped_buffer numbers = {};

	if (!event_is_memory(profile->event))
		wire_add_varint(&numbers, events);
	if (cpu_period(profile))
		wire_add_varint(&numbers, events * cpu_period(profile));
	if (profile->has_waits) {
		wire_add_varint(&numbers, waited);
		wire_add_varint(&numbers, waited ?: sample->cpu_time);
	}
	if (profile->has_waits || event_is_time(profile->event))
		wire_add_varint(&numbers, sample->waits);
	if (profile->has_held)
		wire_add_varint(&numbers, bytes);
	wire_add_message(message, SAMPLE_VALUE, &numbers);
}

/* To a context's sample of value 0. */
static void add_readings(const struct writer *writer, const struct profile_context *context,
			 struct buffer *message, struct labels *labels)
{
	const struct memory_total *total = map_get(&writer->totals, map_key(context));
	const struct buffer *fields = map_get(&writer->readings, map_key(context));

	if (fields)
		buffer_add(message, fields->items, fields->count);
	if (total) {
		labels->memory_bytes = total->last->usage;
		labels->memory_limit = total->last_limit ? total->last_limit->limit : 0;
		labels->oom_kills = total->kills;
	}
}

static void write_sample(struct writer *writer, const struct profile_sample *sample)
{
	const struct profile_other *other = sample->other;
	struct labels labels = labels_of(sample);
	scoped_buffer message = {};
	scoped_buffer times = {};
	scoped_buffer name = {};

	if (other) {
		other_name(&(struct grouping){}, other, &name);
		*(other->kind == OTHER_AHEAD ? &labels.behind : &labels.woken_by) =
			keep(writer, name.items);
	}
	add_stack(writer, &message, sample);
	if (sample->held && !map_get(&writer->shown, map_key(sample)))
		labels.hidden_bytes = sample->count;
	add_values(writer->profile, &message, sample,
		   sample->held ? sample->count - labels.hidden_bytes : 0);
	if (!sample->count)
		add_readings(writer, sample->context, &message, &labels);
	add_labels(writer, &message, &labels, !sample->count);
	if (other)
		add_other(writer, &message, other);
	if (writer->with_times && sample->spans.count) {
		pprof_times_write(sample, writer->profile->start_time / MILLISECOND, &times);
		wire_add_message(&message, SAMPLE_TIMES, &times);
	}
	wire_add_message(&writer->out, PROFILE_SAMPLE, &message);
}

static void write_type(struct writer *writer, unsigned int field, const char *name,
		       const char *unit)
{
	scoped_buffer message = {};

	add_string(writer, &message, TYPE_NAME, name);
	add_string(writer, &message, TYPE_UNIT, unit);
	wire_add_message(&writer->out, field, &message);
}

static void write_types(struct writer *writer, const struct profile *profile)
{
	if (!event_is_memory(profile->event))
		write_type(writer, PROFILE_SAMPLE_TYPE, profile->event ?: "samples",
			   event_is_time(profile->event) ? "microseconds" : "count");
	if (cpu_period(profile)) {
		write_type(writer, PROFILE_SAMPLE_TYPE, "cpu", "nanoseconds");
		write_type(writer, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
	}
	if (profile->has_waits) {
		write_type(writer, PROFILE_SAMPLE_TYPE, EVENT_OFF_CPU, "microseconds");
		write_type(writer, PROFILE_SAMPLE_TYPE, EVENT_WALL, "microseconds");
	}
	if (profile->has_waits || event_is_time(profile->event))
		write_type(writer, PROFILE_SAMPLE_TYPE, TYPE_WAITS, "count");
	if (profile->has_held)
		write_type(writer, PROFILE_SAMPLE_TYPE, EVENT_MEMORY, "bytes");
	if (profile->has_waits || event_is_time(profile->event) || profile->has_held) {
		add_string(writer, &writer->out, PROFILE_DEFAULT_TYPE,
			   profile->event
				   ?: cpu_period(profile) ? "cpu"
							  : "samples");
	}
}

/* Frees `text`. */
static void write_comment(struct writer *writer, char *text)
{
	add_string(writer, &writer->out, PROFILE_COMMENT, keep(writer, text));
	free(text);
}

static void write_header(struct writer *writer, const struct profile *profile)
{
	struct totals totals = totals_of(profile);

	wire_add_bytes(&writer->out, PROFILE_STRING, "", 0);
	write_types(writer, profile);
	wire_add_number(&writer->out, PROFILE_PERIOD, cpu_period(profile));
	wire_add_number(&writer->out, PROFILE_TIME, profile->start_time);
	wire_add_number(&writer->out, PROFILE_DURATION, profile->duration);
	write_comment(writer, mem_printf(FORMAT_COMMENT "%d", PPROF_FORMAT_VERSION));
	write_comment(writer, mem_printf("taken %" PRIu64 ", reported %" PRIu64 ", lost %" PRIu64,
					 totals.taken, totals.samples, totals.lost));
	if (profile->event)
		write_comment(writer, mem_printf(EVENT_COMMENT "%s", profile->event));
	if (profile->coarsest_period > profile->period)
		write_comment(writer,
			      mem_printf(COARSEST_COMMENT "%" PRIu64, profile->coarsest_period));
	if (profile->has_wakers)
		write_comment(writer, mem_strdup(WAKERS_COMMENT));
	if (profile->min_wait)
		write_comment(writer, mem_printf(MIN_WAIT_COMMENT "%" PRIu64, profile->min_wait));
	if (profile->has_held)
		write_comment(writer, mem_printf(MEMORY_COMMENT "%" PRIu64 " %" PRIu64,
						 profile->held_at, profile->held_grain));
	vec_for_each(part, &profile->parts)
		write_comment(writer, mem_printf(PART_COMMENT "%" PRIu64 " %" PRIu64, part->start,
						 part->end));
}

/* A file must never be one that a reader refuses. */
static bool times_fit(const struct profile *profile)
{
	size_t spans = 0;

	vec_for_each(sample, &profile->samples)
		spans += (*sample)->spans.count;
	if (profile->has_times && spans > MAX_INPUT_SPANS)
		log_warning(
			"a recording holds %d distinct times and this has more, so it gets none: record for less long, or use a recorder",
			MAX_INPUT_SPANS);
	return profile->has_times && spans <= MAX_INPUT_SPANS;
}

static void destroy_buffer(void *buffer)
{
	free(((struct buffer *)buffer)->items);
	free(buffer);
}

static void encode_reading(struct writer *writer, const struct profile_reading *reading)
{
	struct buffer *fields =
		map_get(&writer->readings, map_key(reading->context)) ?: mem_new(struct buffer);
	struct stored_reading stored = { .reading = *reading };
	scoped_buffer message = {};

	stored.limit_cgroup = string_id(writer, reading->limit_cgroup);
	stored.victim = string_id(writer, reading->victim);
	pprof_reading_write(&stored, &message);
	wire_add_message(fields, SAMPLE_READING, &message);
	map_set(&writer->readings, map_key(reading->context), fields);
}

static void write_held(struct writer *writer, const struct profile *profile)
{
	scoped_vec sample_vec shown = {};

	memory_list_shown(profile, &shown);
	vec_for_each(sample, &shown)
		map_set(&writer->shown, map_key(*sample), *sample);
	vec_for_each(sample, &profile->held)
		if ((*sample)->count)
			write_sample(writer, *sample);
	map_deinit(&writer->shown);
}

static void write_contexts(struct writer *writer, const struct profile *profile)
{
	scoped_vec memory_total_vec totals = {};

	memory_list_totals(profile, &totals);
	vec_for_each(total, &totals)
		map_set(&writer->totals, map_key(total->last->context), total);
	vec_for_each(reading, &profile->readings)
		encode_reading(writer, reading);
	vec_for_each(context, &profile->contexts)
		write_sample(writer, &(struct profile_sample){ .context = *context });
	map_deinit_with(&writer->readings, destroy_buffer);
	map_deinit(&writer->totals);
}

void pprof_write_plain(const struct profile *profile, struct buffer *out)
{
	struct writer writer = { .profile = profile,
				 .with_times = times_fit(profile),
				 .out = *out };

	write_header(&writer, profile);
	vec_for_each(sample, &profile->samples)
		if ((*sample)->count && !(*sample)->held)
			write_sample(&writer, *sample);
	write_held(&writer, profile);
	write_contexts(&writer, profile);
	*out = writer.out;

	free(writer.label.items);
	free(writer.printable.items);
	map_deinit_with(&writer.namespaces, destroy_buffer);
	interner_deinit(&writer.memory);
	map_deinit(&writer.strings);
	map_deinit(&writer.mappings);
	map_deinit(&writer.functions);
	map_deinit(&writer.locations);
}

void pprof_write(const struct profile *profile, struct buffer *out)
{
	scoped_buffer plain = {};

	pprof_write_plain(profile, &plain);
	gzip_compress(plain.items, plain.count, out);
}
