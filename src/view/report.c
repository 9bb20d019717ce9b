/*
 * The page's data is one gzipped block in base 64, so no name ever meets the HTML parser. The block
 * holds a JSON object, a NUL, and then each graph's numbers. web/data.js reads it.
 */
#include "view/report.h"

#include <sodium/utils.h>
#include <time.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/gzip.h"
#include "profile/choose.h"
#include "profile/merge.h"
#include "view/facts.h"
#include "view/json_values.h"
#include "view/markup.h"
#include "view/report_graph.h"
#include "view/why_text.h"

/* Packed, before base 64. That leaves 1.2 MB of a 10 MB page for packed names. */
#define ROOM_FOR_TIME (6000 * KIB)
#define ROOM_FOR_MEMORY (400 * KIB)
#define MEMORY_POINTS 240

EMBED(report_body, "src/view/web/report.html");
EMBED(report_script, BUILD_DIRECTORY "/gen/report.js");
EMBED(report_style, BUILD_DIRECTORY "/gen/report.css");

struct report {
	const struct profile *profile;
	struct fold_style style;
	uint64_t origin; /* all times count milliseconds from this whole second */
	struct json_object *graphs;
	struct buffer numbers;
};

static struct json_object *json_time(const struct report *report, uint64_t time)
{
	return json_object_new_int64((int64_t)(time / MILLISECOND - report->origin));
}

static struct json_object *json_pair(struct json_object *first, struct json_object *second)
{
	struct json_object *pair = json_object_new_array_ext(2);

	json_object_array_add(pair, first);
	json_object_array_add(pair, second);
	return pair;
}

static struct json_object *json_range(const struct report *report, struct range range)
{
	return json_pair(json_time(report, range.start), json_time(report, range.end));
}

/* ---- Graphs ---- */

static void add_graph(struct report *report, const char *event, const sample_vec *samples,
		      size_t room)
{
	const struct profile *profile = report->profile;
	bool is_timed = profile->has_times && profile->start_time && !event_is_memory(event);
	struct range extent = profile_extent(profile);
	struct report_graph_options options = { .style = &report->style, .room = room };
	struct totals totals = {};
	scoped_buffer facts = {};

	if (is_timed) {
		options.origin = report->origin;
		options.extent =
			(struct range){ extent.start / MILLISECOND, extent.end / MILLISECOND };
	}
	vec_for_each(sample, samples)
		totals_add_sample(&totals, *sample);
	if (event_is_memory(event))
		facts_of_memory(profile, &facts);
	else
		facts_of_samples(profile, event, totals, &facts);

	struct json_object *graph = report_graph_pack(samples, &options, &report->numbers);

	json_object_object_add(graph, "event", json_text(event ?: EVENT_CPU));
	json_object_object_add(graph, "title", json_text(profile_event_title(event)));
	json_object_object_add(graph, "facts", json_text(facts.items));
	json_object_array_add(report->graphs, graph);
}

static void add_graphs(struct report *report)
{
	const struct profile *profile = report->profile;
	size_t room = ROOM_FOR_TIME / (profile->has_waits ? 2 : 1);
	scoped_vec sample_vec samples = {};

	for (int are_waits = 0; are_waits <= profile->has_waits && !event_is_memory(profile->event);
	     are_waits++) {
		vec_for_each(sample, &profile->samples)
			if (profile_is_side_wait(profile, *sample) == are_waits)
				vec_push(&samples, *sample);
		add_graph(report, are_waits ? EVENT_OFF_CPU : profile->event, &samples, room);
		samples.count = 0;
	}
	memory_list_shown(profile, &samples);
	if (profile->has_held || event_is_memory(profile->event))
		add_graph(report, EVENT_MEMORY, &samples, ROOM_FOR_MEMORY);
}

/* ---- Readings of memory ---- */

/* One cgroup's. */
struct series {
	struct json_object *object, *points, *kills;
	uint64_t last_slot, last_usage;
};

static struct series *series_create(const struct report *report, struct interner *memory,
				    const struct profile_context *context)
{
	struct series *series = interner_alloc(memory, sizeof(*series));
	scoped_buffer name = {};

	*series = (struct series){ json_object_new_object(), json_object_new_array(),
				   json_object_new_array(), UINT64_MAX, 0 };
	json_object_object_add(
		series->object, "group",
		json_text(group_printable_name(&report->style.grouping, context, &name)));
	json_object_object_add(series->object, "points", series->points);
	json_object_object_add(series->object, "kills", series->kills);
	return series;
}

/* Of the readings that would be drawn at one place, the highest stays. */
static void series_add(const struct report *report, struct series *series,
		       const struct profile_reading *reading)
{
	struct range extent = profile_extent(report->profile);
	uint64_t slot =
		share_of_amount(MEMORY_POINTS, reading->time - MIN(reading->time, extent.start),
				extent.end - extent.start);

	if (reading->limit)
		json_object_object_add(series->object, "limit",
				       json_object_new_uint64(reading->limit));
	if (reading->victim)
		json_object_array_add(series->kills, json_time(report, reading->time));
	if ((!reading->is_measured && !reading->victim) ||
	    (slot == series->last_slot && reading->usage <= series->last_usage))
		return;
	json_object_array_put_idx(series->points,
				  json_object_array_length(series->points) -
					  (slot == series->last_slot),
				  json_pair(json_time(report, reading->time),
					    json_object_new_uint64(reading->usage)));
	series->last_slot = slot;
	series->last_usage = reading->usage;
}

static struct json_object *json_readings(const struct report *report)
{
	struct json_object *list = json_object_new_array();
	scoped_vec reading_vec readings = {};
	scoped_interner memory = {};
	scoped_map by_cgroup = {};

	if (report->profile->has_held)
		vec_append(&readings, report->profile->readings.items,
			   report->profile->readings.count);
	vec_sort(&readings, vec_compare_first_u64);
	vec_for_each(reading, &readings) {
		uint64_t key = memory_cgroup_key(reading->context);
		struct series *series = map_get(&by_cgroup, key);

		if (!series) {
			series = series_create(report, &memory, reading->context);
			map_set(&by_cgroup, key, series);
			json_object_array_add(list, series->object);
		}
		series_add(report, series, reading);
	}
	return list;
}

/* ---- Findings ---- */

static struct json_object *json_finding(const struct report *report, const struct finding *finding)
{
	struct json_object *object = why_json_of(finding);
	const struct step *own = finding->stack.depth ? trace_own_step(finding->stack) : NULL;

	json_object_object_add(object, "function", json_text(own ? own->frame->name : NULL));
	json_object_object_add(object, "range",
			       finding->shown_in.end ? json_range(report, finding->shown_in)
						     : NULL);
	return object;
}

static void add_findings(const struct report *report, const struct profile *profile,
			 const struct why_options *options, struct json_object *root)
{
	struct json_object *list = json_object_new_array();
	scoped_buffer checks = {};
	scoped_buffer gaps = {};
	scoped_why why = {};
	struct error err;

	json_object_object_add(root, "findings", list);
	if (why_check_profile(profile, &err)) {
		json_object_object_add(root, "gaps", json_text(err.text));
		return;
	}
	why_init(&why, profile, options);
	vec_for_each(finding, &why.findings)
		json_object_array_add(list, json_finding(report, finding));
	buffer_printf(&checks, "%s ", why_without_findings(&why));
	why_describe_checks(&why, &checks);
	why_describe_gaps(&why, &gaps);
	json_object_object_add(root, "checks", json_text(checks.items));
	json_object_object_add(root, "gaps", json_text(gaps.items));
}

/* ---- The page ---- */

static void add_times(const struct report *report, struct json_object *root)
{
	struct json_object *list = json_object_new_array();
	time_t start = (time_t)(report->origin / 1000);
	scoped_vec range_vec covered = {};
	struct tm local = {};

	profile_list_ranges(report->profile, &covered);
	vec_for_each(range, &covered)
		json_object_array_add(list, json_range(report, *range));
	json_object_object_add(root, "origin", json_object_new_uint64(report->origin));
	json_object_object_add(root, "covered", list);
	localtime_r(&start, &local);
	json_object_object_add(root, "zone", json_object_new_int64(local.tm_gmtoff * 1000));
	json_object_object_add(
		root, "period",
		json_object_new_double((double)report->profile->period / MILLISECOND));
}

static void write_page(const char *subject, const struct buffer *data, FILE *out)
{
	size_t size = sodium_base64_encoded_len(data->count, sodium_base64_VARIANT_ORIGINAL);
	scoped_free char *text = mem_resize(NULL, size, 1);

	fputs("<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"" PAGE_POLICY "\">\n<title>",
	      out);
	markup_write(subject, out);
	fprintf(out,
		" · ctrprof</title>\n<style>\n%s</style>\n%s"
		"<script id=\"data\" type=\"application/gzip\">%s</script>\n"
		"<script type=\"module\">\n%s</script></html>\n",
		report_style, report_body,
		sodium_bin2base64(text, size, (const uint8_t *)data->items, data->count,
				  sodium_base64_VARIANT_ORIGINAL),
		report_script);
}

void report_write(const struct profile *profile, const struct why_options *options,
		  const char *subject, FILE *out)
{
	scoped_profile by_task =
		grouping_is_by_task(&options->style.grouping) ? profile_copy(profile) : NULL;
	struct report report = { by_task ?: profile,
				 options->style,
				 profile->start_time / SECOND * 1000,
				 json_object_new_array(),
				 {} };
	struct json_object *root = json_object_new_object();
	scoped_buffer data = {};
	scoped_buffer packed = {};

	if (by_task)
		profile_split_tasks(by_task, &options->style.grouping);
	report.style.libraries = report.style.every_group = true;
	report.style.wakers = profile->has_wakers;
	json_object_object_add(root, "subject", json_text(subject));
	add_times(&report, root);
	add_findings(&report, profile, options, root);
	add_graphs(&report);
	json_object_object_add(root, "graphs", report.graphs);
	json_object_object_add(root, "readings", json_readings(&report));

	buffer_add_string(&data, json_object_to_json_string_ext(root, JSON_C_TO_STRING_PLAIN));
	buffer_add(&data, "", 1);
	buffer_add(&data, report.numbers.items, report.numbers.count);
	json_object_put(root);
	vec_free(&report.numbers);
	gzip_compress(data.items, data.count, &packed);
	write_page(subject, &packed, out);
}
