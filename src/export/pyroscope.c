/*
 * A recording will not do for Pyroscope. It makes a series of each distinct set of sample labels,
 * which would be one for each thread, and it refuses a "-" in a sample type. So these profiles have
 * no such labels, and a stack's root is its process.
 */
#include "export/pyroscope.h"

#include <json.h>
#include <pyroscope.pb-c.h>

#include "base/clock.h"
#include "base/gzip.h"
#include "export/dictionary.h"
#include "export/proto.h"
#include "profile/timeline.h"

#define SERVICE_LABEL "service_name"
/* A scraper's own service_name overrides a sample's, so the server must copy it from this. */
#define SCRAPED_SERVICE_LABEL "ctrprof_service"

/* Grafana knows a profile by these five together. NULL stands for the event's name. */
static const struct profile_type {
	const char *name, *type, *unit, *period_type, *period_unit;
} profile_types[SERIES_KINDS] = {
	[SERIES_CPU] = { "process_cpu", "cpu", "nanoseconds", "cpu", "nanoseconds" },
	[SERIES_EVENTS] = { NULL, NULL, "count", NULL, "count" },
	[SERIES_WAITS] = { "off_cpu", "off_cpu", "nanoseconds", "off_cpu", "nanoseconds" },
	[SERIES_MEMORY] = { "memory", "inuse_space", "bytes", "space", "bytes" },
};

static void list_labels(const struct series_labels *of, const char *service_key,
			const label_vec *extra, label_vec *labels)
{
	const struct label own[] = {
		{ service_key, of->service },	     { "node", of->host },
		{ "namespace", of->kube_namespace }, { "pod", of->pod },
		{ "container", of->container },	     { "cgroup", of->cgroup },
	};

	labels_combine(own, ARRAY_SIZE(own), extra, labels);
}

/* ---- pprof ---- */

struct encoder {
	const struct series_list *list;
	struct dictionary dictionary;
	struct interner *memory;
	VEC(Pyro__Sample *) samples;
};

static uint64_t scale_of(const struct profile *profile, enum series_kind kind)
{
	return kind == SERIES_CPU ? profile->period : kind == SERIES_WAITS ? MICROSECOND : 1;
}

/* A sample with only its labels. */
static Pyro__Sample blank_sample(struct encoder *encoder, const label_vec *labels)
{
	Pyro__Sample sample = PYRO__SAMPLE__INIT;

	proto_reserve(encoder->memory, &sample, labels, labels->count);
	vec_for_each(label, labels) {
		Pyro__Label *message = proto_keep(encoder->memory, (Pyro__Label)PYRO__LABEL__INIT);

		message->key = dictionary_add_string(&encoder->dictionary, label->key);
		message->text = dictionary_add_string(&encoder->dictionary, label->value);
		proto_append(&sample, labels, message);
	}
	return sample;
}

/* The samples of several threads become one if they have the same stack. */
static void add_samples(struct encoder *encoder, const struct series *series,
			const label_vec *labels)
{
	uint64_t scale = scale_of(encoder->list->profile, series->kind);
	Pyro__Sample blank = blank_sample(encoder, labels);
	scoped_map by_stack = {};

	vec_for_each(sample, &series->samples) {
		int32_t number = dictionary_add_stack(&encoder->dictionary, *sample, true);
		const struct stack_row *stack = encoder->dictionary.stacks.rows.items[number - 1];
		Pyro__Sample *message = map_get(&by_stack, number);

		if (!message) {
			message = proto_keep(encoder->memory, blank);
			message->locations = (int32_t *)stack->locations;
			message->n_locations = stack->depth;
			message->n_values = 1;
			proto_reserve(encoder->memory, message, values, 1);
			map_set(&by_stack, number, message);
			vec_push(&encoder->samples, message);
		}
		message->values[0] =
			(int64_t)((uint64_t)message->values[0] + (*sample)->count * scale);
	}
}

static void encode_mappings(struct encoder *encoder, Pyro__Profile *profile)
{
	const struct numbered *table = &encoder->dictionary.mappings;

	proto_reserve(encoder->memory, profile, mappings, table->rows.count);
	vec_for_each(entry, &table->rows) {
		const struct mapping_row *row = *entry;
		Pyro__Mapping *mapping =
			proto_keep(encoder->memory, (Pyro__Mapping)PYRO__MAPPING__INIT);

		proto_append(profile, mappings, mapping);
		mapping->id = (int32_t)profile->n_mappings;
		mapping->file = row->path;
		mapping->build_id = row->build_id;
		mapping->has_functions = true;
	}
}

static void encode_functions(struct encoder *encoder, Pyro__Profile *profile)
{
	const struct numbered *table = &encoder->dictionary.functions;

	proto_reserve(encoder->memory, profile, functions, table->rows.count);
	vec_for_each(entry, &table->rows) {
		const struct function_row *row = *entry;
		Pyro__Function *function =
			proto_keep(encoder->memory, (Pyro__Function)PYRO__FUNCTION__INIT);

		proto_append(profile, functions, function);
		function->id = (int32_t)profile->n_functions;
		function->name = row->name;
		function->system_name = row->system_name;
		function->file = row->file;
	}
}

static void encode_locations(struct encoder *encoder, Pyro__Profile *profile)
{
	const struct numbered *table = &encoder->dictionary.locations;

	proto_reserve(encoder->memory, profile, locations, table->rows.count);
	vec_for_each(entry, &table->rows) {
		const struct location_row *row = *entry;
		Pyro__Location *location =
			proto_keep(encoder->memory, (Pyro__Location)PYRO__LOCATION__INIT);

		proto_append(profile, locations, location);
		location->id = (int32_t)profile->n_locations;
		location->mapping = row->mapping;
		proto_reserve(encoder->memory, location, lines, row->line_count);
		for (size_t i = 0; i < row->line_count; i++) {
			Pyro__Line *line =
				proto_keep(encoder->memory, (Pyro__Line)PYRO__LINE__INIT);

			line->function = row->lines[i].function;
			line->line = row->lines[i].line;
			proto_append(location, lines, line);
		}
	}
}

static Pyro__ValueType *value_type(struct encoder *encoder, const char *type, const char *unit)
{
	Pyro__ValueType *message =
		proto_keep(encoder->memory, (Pyro__ValueType)PYRO__VALUE_TYPE__INIT);

	message->type = dictionary_add_string(&encoder->dictionary, type ?: encoder->list->event);
	message->unit = dictionary_add_string(&encoder->dictionary, unit);
	return message;
}

static void encoder_init(struct encoder *encoder, const struct series_list *list)
{
	*encoder = (struct encoder){ .list = list, .memory = &encoder->dictionary.memory };
	dictionary_init(&encoder->dictionary);
}

/* Appends the profile, gzipped, and frees the encoder. */
static void encoder_finish(struct encoder *encoder, enum series_kind kind, uint64_t time,
			   struct buffer *out)
{
	const struct profile *source = encoder->list->profile;
	const struct profile_type *type = &profile_types[kind];
	Pyro__ValueType *sample_type = value_type(encoder, type->type, type->unit);
	Pyro__Profile profile = PYRO__PROFILE__INIT;
	scoped_buffer plain = {};

	profile.sample_types = &sample_type;
	profile.n_sample_types = 1;
	profile.period_type = value_type(encoder, type->period_type, type->period_unit);
	profile.period = (int64_t)scale_of(source, kind);
	profile.time = (int64_t)time;
	profile.duration = (int64_t)(profile_extent(source).end - source->start_time);
	profile.samples = encoder->samples.items;
	profile.n_samples = encoder->samples.count;
	encode_mappings(encoder, &profile);
	encode_functions(encoder, &profile);
	encode_locations(encoder, &profile);
	profile.strings = dictionary_list_strings(&encoder->dictionary, &profile.n_strings);
	proto_pack(&profile.base, &plain);
	gzip_compress(plain.items, plain.count, out);
	vec_free(&encoder->samples);
	dictionary_deinit(&encoder->dictionary);
}

void pyroscope_write_scraped(const struct profile *profile, const struct grouping *grouping,
			     struct buffer *out)
{
	enum series_kind kind = event_is_memory(profile->event) ? SERIES_MEMORY
				: event_is_time(profile->event) ? SERIES_WAITS
				: profile->event		? SERIES_EVENTS
								: SERIES_CPU;
	scoped_series_list list;
	struct encoder encoder;

	series_list_init(&list, profile, grouping);
	encoder_init(&encoder, &list);
	vec_for_each(series, &list.all) {
		scoped_vec label_vec labels = {};

		list_labels(&series->labels, SCRAPED_SERVICE_LABEL, &(label_vec){}, &labels);
		if (series->kind == kind)
			add_samples(&encoder, series, &labels);
	}
	encoder_finish(&encoder, kind, profile->start_time, out);
}

/* ---- The Push API ---- */

static Pyro__RawProfile *encode_profile(struct interner *memory, const struct series_list *list,
					const struct series *series)
{
	Pyro__RawProfile *raw = proto_keep(memory, (Pyro__RawProfile)PYRO__RAW_PROFILE__INIT);
	scoped_buffer bytes = {};
	struct encoder encoder;

	encoder_init(&encoder, list);
	add_samples(&encoder, series, &(label_vec){});
	encoder_finish(&encoder, series->kind, series_time(list, series), &bytes);
	raw->pprof.data = (uint8_t *)intern_bytes(memory, bytes.items, bytes.count);
	raw->pprof.len = bytes.count;
	return raw;
}

static Pyro__Series *encode_series(struct interner *memory, const struct series_list *list,
				   const struct series *series, const label_vec *extra)
{
	Pyro__Series *message = proto_keep(memory, (Pyro__Series)PYRO__SERIES__INIT);
	scoped_vec label_vec labels = {};

	vec_push(&labels,
		 (struct label){ "__name__", profile_types[series->kind].name ?: list->event });
	list_labels(&series->labels, SERVICE_LABEL, extra, &labels);
	proto_reserve(memory, message, labels, labels.count);
	vec_for_each(label, &labels) {
		Pyro__Pair *pair = proto_keep(memory, (Pyro__Pair)PYRO__PAIR__INIT);

		pair->name = (char *)label->key;
		pair->value = (char *)label->value;
		proto_append(message, labels, pair);
	}
	proto_reserve(memory, message, profiles, 1);
	proto_append(message, profiles, encode_profile(memory, list, series));
	return message;
}

static void encode(const struct series_list *list, struct series_range range,
		   const label_vec *extra, struct buffer *body)
{
	Pyro__Request request = PYRO__REQUEST__INIT;
	scoped_interner memory = {};

	proto_reserve(&memory, &request, series, range.to - range.from);
	for (size_t i = range.from; i < range.to; i++)
		proto_append(&request, series,
			     encode_series(&memory, list, &list->all.items[i], extra));
	proto_pack(&request.base, body);
}

/* As the Connect protocol has it, an error is JSON. */
static bool read_error(const struct buffer *body, struct answer *answer)
{
	struct json_object *error = json_tokener_parse(body->items ?: "");
	const char *message = json_object_get_string(json_object_object_get(error, "message"));

	buffer_add_string(&answer->message, message ?: "");
	json_object_put(error);
	return answer->message.count;
}

static bool read_answer(bool is_success, const struct buffer *body, struct answer *answer)
{
	if (!is_success)
		return read_error(body, answer);

	Pyro__Response *response =
		pyro__response__unpack(NULL, body->count, (const uint8_t *)body->items);

	if (!response)
		return false;
	pyro__response__free_unpacked(response, NULL);
	return true;
}

const struct protocol pyroscope_protocol = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.headers = (const char *const[]){ "Content-Type: application/proto",
					  "Connect-Protocol-Version: 1", NULL },
	.max_age = 59 * 60 * SECOND, /* an hour, less what the clocks may differ by */
	.keeps_part = true,
	.encode = encode,
	.read_answer = read_answer,
};
