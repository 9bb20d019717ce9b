/* OTLP profiles over HTTP, with the attributes of OpenTelemetry's semantic conventions. */
#include <otlp.pb-c.h>

#include "base/clock.h"
#include "base/gzip.h"
#include "export/dictionary.h"
#include "export/proto.h"
#include "export/protocol.h"
#include "export/workload.h"
#include "profile/timeline.h"

#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE 8

/* It has a text or a number. */
struct attribute_row {
	int64_t key, number;
	const char *text;
};

struct encoder {
	const struct series_list *list;
	struct dictionary dictionary;
	struct numbered attributes;
	struct interner *memory;
};

static Otlp__Value *value_of(struct interner *memory, const char *text, int64_t number)
{
	Otlp__Value *value = proto_keep(memory, (Otlp__Value)OTLP__VALUE__INIT);

	value->kind_case = text ? OTLP__VALUE__KIND_TEXT : OTLP__VALUE__KIND_NUMBER;
	if (text)
		value->text = (char *)intern_string(memory, text);
	else
		value->number = number;
	return value;
}

/* `text` is the number of a string. Returns 0 if there is neither that nor a number. */
static int32_t add_attribute(struct encoder *encoder, const char *key, int32_t text,
			     uint64_t number)
{
	struct dictionary *dictionary = &encoder->dictionary;

	if (!text && !number)
		return 0;

	struct attribute_row row = { dictionary_add_string(dictionary, key), (int64_t)number,
				     NULL };

	row.text = text ? dictionary->strings.rows.items[text - 1] : NULL;
	return dictionary_add_row(dictionary, &encoder->attributes, &row, sizeof(row));
}

/* ---- Series ---- */

static Otlp__Sample *encode_sample(struct encoder *encoder, const struct profile_sample *sample,
				   uint64_t scale)
{
	struct dictionary *dictionary = &encoder->dictionary;
	Otlp__Sample *message = proto_keep(encoder->memory, (Otlp__Sample)OTLP__SAMPLE__INIT);
	const char *process = memory_is_remainder(sample) ? NULL : sample->process;
	int32_t attributes[] = {
		add_attribute(encoder, "process.executable.name",
			      dictionary_add_string(dictionary, process), 0),
		add_attribute(encoder, "process.pid", 0, sample->pid),
		add_attribute(encoder, "thread.name",
			      dictionary_add_string(dictionary, sample->thread), 0),
		add_attribute(encoder, "thread.id", 0, sample->tid),
	};

	message->stack = dictionary_add_stack(dictionary, sample, false);
	proto_reserve(encoder->memory, message, attributes, ARRAY_SIZE(attributes));
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
		if (attributes[i])
			proto_append(message, attributes, attributes[i]);
	proto_reserve(encoder->memory, message, values, 1);
	proto_append(message, values, (int64_t)(sample->count * scale));
	return message;
}

static Otlp__ValueType *value_type(struct encoder *encoder, const char *type, const char *unit)
{
	Otlp__ValueType *message =
		proto_keep(encoder->memory, (Otlp__ValueType)OTLP__VALUE_TYPE__INIT);

	message->type = dictionary_add_string(&encoder->dictionary, type ?: encoder->list->event);
	message->unit = dictionary_add_string(&encoder->dictionary, unit);
	return message;
}

static Otlp__Profile *encode_profile(struct encoder *encoder, const struct series *series)
{
	/* Pyroscope, as a backend, refuses memory and events that have no period. */
	static const struct sample_type {
		const char *name, *unit, *period_name, *period_unit; /* NULL names the event */
	} types[SERIES_KINDS] = {
		[SERIES_CPU] = { "samples", "count", "cpu", "nanoseconds" },
		[SERIES_EVENTS] = { NULL, "count", NULL, "count" },
		[SERIES_WAITS] = { "off_cpu", "nanoseconds", NULL, NULL },
		[SERIES_MEMORY] = { "inuse_space", "bytes", "space", "bytes" },
	};
	const struct sample_type *type = &types[series->kind];
	const struct profile *profile = encoder->list->profile;
	Otlp__Profile *message = proto_keep(encoder->memory, (Otlp__Profile)OTLP__PROFILE__INIT);

	message->sample_type = value_type(encoder, type->name, type->unit);
	message->time = series_time(encoder->list, series);
	message->duration = profile_extent(profile).end - profile->start_time;
	if (type->period_unit) {
		message->period_type = value_type(encoder, type->period_name, type->period_unit);
		message->period = series->kind == SERIES_CPU ? (int64_t)profile->period : 1;
	}
	proto_reserve(encoder->memory, message, samples, series->samples.count);
	vec_for_each(sample, &series->samples)
		proto_append(message, samples,
			     encode_sample(encoder, *sample,
					   series->kind == SERIES_WAITS ? MICROSECOND : 1));
	return message;
}

static Otlp__Value *list_of_one(struct interner *memory, Otlp__Value *item)
{
	Otlp__Value *value = proto_keep(memory, (Otlp__Value)OTLP__VALUE__INIT);

	value->kind_case = OTLP__VALUE__KIND_LIST;
	value->list = proto_keep(memory, (Otlp__List)OTLP__LIST__INIT);
	proto_reserve(memory, value->list, values, 1);
	proto_append(value->list, values, item);
	return value;
}

static Otlp__Resource *encode_resource(struct interner *memory, const struct series_labels *of,
				       const label_vec *extra)
{
	static const char tags[] = "container.image.tags";
	scoped_free char *image = of->image ? image_name(of->image) : NULL;
	scoped_free char *tag = of->image ? image_tag(of->image) : NULL;
	const struct label own[] = {
		{ "service.name", of->service },
		{ "service.namespace", of->kube_namespace },
		{ "host.name", of->host },
		{ "k8s.node.name", of->kube_namespace ? of->host : NULL },
		{ "k8s.namespace.name", of->kube_namespace },
		{ "k8s.pod.name", of->pod },
		{ of->pod ? "k8s.container.name" : "container.name", of->container },
		{ "container.id", of->id },
		{ "container.image.name", image },
		{ tags, tag },
		{ "container.runtime.name", of->runtime },
		{ "process.linux.cgroup", of->cgroup },
	};
	Otlp__Resource *resource = proto_keep(memory, (Otlp__Resource)OTLP__RESOURCE__INIT);
	scoped_vec label_vec labels = {};

	labels_combine(own, ARRAY_SIZE(own), extra, &labels);
	proto_reserve(memory, resource, attributes, labels.count);
	vec_for_each(label, &labels) {
		Otlp__KeyValue *pair = proto_keep(memory, (Otlp__KeyValue)OTLP__KEY_VALUE__INIT);
		Otlp__Value *value = value_of(memory, label->value, 0);

		pair->key = (char *)label->key;
		pair->value = strcmp(label->key, tags) ? value : list_of_one(memory, value);
		proto_append(resource, attributes, pair);
	}
	return resource;
}

static Otlp__ResourceProfiles *encode_series(struct encoder *encoder, const struct series *series,
					     const label_vec *extra)
{
	struct interner *memory = encoder->memory;
	Otlp__ScopeProfiles *scope =
		proto_keep(memory, (Otlp__ScopeProfiles)OTLP__SCOPE_PROFILES__INIT);
	Otlp__ResourceProfiles *message =
		proto_keep(memory, (Otlp__ResourceProfiles)OTLP__RESOURCE_PROFILES__INIT);

	scope->scope = proto_keep(memory, (Otlp__Scope)OTLP__SCOPE__INIT);
	scope->scope->name = "ctrprof";
	scope->scope->version = VERSION;
	proto_reserve(memory, scope, profiles, 1);
	proto_append(scope, profiles, encode_profile(encoder, series));
	message->resource = encode_resource(memory, &series->labels, extra);
	proto_reserve(memory, message, scope_profiles, 1);
	proto_append(message, scope_profiles, scope);
	return message;
}

/* ---- The dictionary ---- */

/* Fills a table with its zero entry, and then with `encode(encoder, row, entry)` for each row. */
#define encode_table(encoder, message, field, table, zero, encode)                                 \
	do {                                                                                       \
		proto_reserve((encoder)->memory, message, field, (table)->rows.count + 1);         \
		for (size_t i = 0; i <= (table)->rows.count; i++) {                                \
			proto_append(message, field, proto_keep((encoder)->memory, zero));         \
			if (i)                                                                     \
				encode(encoder, (table)->rows.items[i - 1], (message)->field[i]);  \
		}                                                                                  \
	} while (0)

static void encode_mapping(struct encoder *encoder, const struct mapping_row *row,
			   Otlp__Mapping *message)
{
	int32_t id = add_attribute(encoder, "process.executable.build_id.gnu", row->build_id, 0);

	message->file = row->path;
	message->attributes = proto_keep(encoder->memory, id);
	message->n_attributes = id != 0;
}

static void encode_location(struct encoder *encoder, const struct location_row *row,
			    Otlp__Location *message)
{
	int32_t type = add_attribute(encoder, "profile.frame.type", row->frame_type, 0);

	message->mapping = row->mapping;
	message->attributes = proto_keep(encoder->memory, type);
	message->n_attributes = type != 0;
	proto_reserve(encoder->memory, message, lines, row->line_count);
	for (size_t i = 0; i < row->line_count; i++) {
		Otlp__Line *line = proto_keep(encoder->memory, (Otlp__Line)OTLP__LINE__INIT);

		line->function = row->lines[i].function;
		line->line = row->lines[i].line;
		proto_append(message, lines, line);
	}
}

static void encode_function(struct encoder *encoder, const struct function_row *row,
			    Otlp__Function *message)
{
	message->name = row->name;
	message->system_name = row->system_name;
	message->file = row->file;
}

static void encode_stack(struct encoder *encoder, const struct stack_row *row, Otlp__Stack *message)
{
	message->locations = (int32_t *)row->locations;
	message->n_locations = row->depth;
}

static void encode_attribute(struct encoder *encoder, const struct attribute_row *row,
			     Otlp__Attribute *message)
{
	message->key = (int32_t)row->key;
	message->value = value_of(encoder->memory, row->text, row->number);
}

/* Mappings and locations add attributes, and those add strings, so the order matters. */
static Otlp__Dictionary *encode_dictionary(struct encoder *encoder)
{
	static uint8_t zeros[TRACE_ID_SIZE];
	struct dictionary *dictionary = &encoder->dictionary;
	Otlp__Dictionary *message =
		proto_keep(encoder->memory, (Otlp__Dictionary)OTLP__DICTIONARY__INIT);
	Otlp__Link *no_link = proto_keep(encoder->memory, (Otlp__Link)OTLP__LINK__INIT);

	encode_table(encoder, message, mappings, &dictionary->mappings,
		     (Otlp__Mapping)OTLP__MAPPING__INIT, encode_mapping);
	encode_table(encoder, message, locations, &dictionary->locations,
		     (Otlp__Location)OTLP__LOCATION__INIT, encode_location);
	encode_table(encoder, message, functions, &dictionary->functions,
		     (Otlp__Function)OTLP__FUNCTION__INIT, encode_function);
	encode_table(encoder, message, stacks, &dictionary->stacks, (Otlp__Stack)OTLP__STACK__INIT,
		     encode_stack);
	encode_table(encoder, message, attributes, &encoder->attributes,
		     (Otlp__Attribute)OTLP__ATTRIBUTE__INIT, encode_attribute);
	no_link->trace_id = (ProtobufCBinaryData){ TRACE_ID_SIZE, zeros };
	no_link->span_id = (ProtobufCBinaryData){ SPAN_ID_SIZE, zeros };
	proto_reserve(encoder->memory, message, links, 1);
	proto_append(message, links, no_link);
	message->strings = dictionary_list_strings(dictionary, &message->n_strings);
	return message;
}

static void encode(const struct series_list *list, struct series_range range,
		   const label_vec *extra, struct buffer *body)
{
	struct encoder encoder = { .list = list, .memory = &encoder.dictionary.memory };
	Otlp__Request request = OTLP__REQUEST__INIT;
	scoped_buffer plain = {};

	dictionary_init(&encoder.dictionary);
	proto_reserve(encoder.memory, &request, resource_profiles, range.to - range.from);
	for (size_t i = range.from; i < range.to; i++)
		proto_append(&request, resource_profiles,
			     encode_series(&encoder, &list->all.items[i], extra));
	request.dictionary = encode_dictionary(&encoder);
	proto_pack(&request.base, &plain);
	gzip_compress(plain.items, plain.count, body);
	numbered_deinit(&encoder.attributes);
	dictionary_deinit(&encoder.dictionary);
}

/* ---- Answers ---- */

static bool read_response(const struct buffer *body, struct answer *answer)
{
	Otlp__Response *response =
		otlp__response__unpack(NULL, body->count, (const uint8_t *)body->items);

	if (!response)
		return false;
	if (response->partial_success) {
		answer->rejected = MAX(response->partial_success->rejected_profiles, 0);
		buffer_add_string(&answer->message, response->partial_success->error_message);
	}
	otlp__response__free_unpacked(response, NULL);
	return true;
}

static bool read_status(const struct buffer *body, struct answer *answer)
{
	Otlp__Status *status =
		otlp__status__unpack(NULL, body->count, (const uint8_t *)body->items);

	if (!status)
		return false;
	buffer_add_string(&answer->message, status->message);
	otlp__status__free_unpacked(status, NULL);
	return true;
}

static bool read_answer(bool is_success, const struct buffer *body, struct answer *answer)
{
	return (is_success ? read_response : read_status)(body, answer);
}

const struct protocol otlp_protocol = {
	.name = "otlp",
	.path = "/v1development/profiles",
	.headers = (const char *const[]){ "Content-Type: application/x-protobuf",
					  "Content-Encoding: gzip",
					  "OTLP-Profiles-Development-Version: 1", NULL },
	.encode = encode,
	.read_answer = read_answer,
};
