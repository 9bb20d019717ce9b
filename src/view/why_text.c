#include "view/why_text.h"

#include "base/clock.h"
#include "view/json_values.h"

#define LABEL_WIDTH 10

static void format_finding(const struct finding *finding, struct buffer *text)
{
	int width = LABEL_WIDTH;

	vec_for_each(detail, &finding->details)
		width = MAX(width, (int)strlen(detail->label));
	buffer_printf(text, "%s\n", finding->text);
	vec_for_each(detail, &finding->details)
		buffer_printf(text, "  %-*s  %s\n", width, detail->label, detail->text);
	buffer_printf(text, "  %-*s  %s\n", width, "next", finding->next);
}

void why_format(const struct why *why, struct buffer *text)
{
	scoped_buffer gaps = {};

	vec_for_each(finding, &why->findings) {
		buffer_add(text, "\n", finding != why->findings.items);
		format_finding(finding, text);
	}
	if (!why->findings.count) {
		buffer_printf(text, "%s\n", why_without_findings(why));
		why_describe_checks(why, text);
		buffer_add_string(text, "\n");
	}
	why_describe_gaps(why, &gaps);
	if (gaps.count)
		buffer_printf(text, "\n%s\n", gaps.items);
}

void why_print(const struct why *why, FILE *out)
{
	scoped_buffer text = {};

	why_format(why, &text);
	fputs(text.items, out);
}

static struct json_object *frames_of(struct trace trace)
{
	struct json_object *list = json_object_new_array();

	for (size_t i = 0; i < trace.depth; i++)
		json_object_array_add(list, json_frame_name(trace.path->steps[i].frame));
	return list;
}

static struct json_object *times_of(const struct finding *finding)
{
	struct json_object *list = json_object_new_array();

	vec_for_each(time, &finding->times) {
		struct json_object *object = json_object_new_object();

		json_object_object_add(object, "start",
				       json_number_if(true, clock_seconds(time->start)));
		json_object_object_add(object, "end",
				       json_number_if(true, clock_seconds(time->end)));
		json_object_array_add(list, object);
	}
	return list;
}

struct json_object *why_json_of(const struct finding *finding)
{
	struct json_object *object = json_object_new_object(), *evidence = json_object_new_object();

	vec_for_each(detail, &finding->details)
		json_object_object_add(evidence, detail->label, json_text(detail->text));
	json_object_object_add(object, "name", json_text(finding->group->name));
	json_object_object_add(object, "cause", json_text(why_cause_name(finding->cause)));
	json_object_object_add(object, "seconds",
			       json_number_if(true, clock_seconds(finding->time * MICROSECOND)));
	json_object_object_add(object, "bytes",
			       finding->bytes ? json_object_new_uint64(finding->bytes) : NULL);
	json_object_object_add(object, "seconds_left",
			       json_number_if(finding->seconds_left > 0, finding->seconds_left));
	json_object_object_add(object, "stack", frames_of(finding->stack));
	json_object_object_add(object, "other", json_text(finding->other));
	json_object_object_add(object, "other_stack",
			       finding->other_stack.depth ? frames_of(finding->other_stack) : NULL);
	json_object_object_add(object, "text", json_text(finding->text));
	json_object_object_add(object, "evidence", evidence);
	json_object_object_add(object, "times", times_of(finding));
	json_object_object_add(object, "next", json_text(finding->next));
	return object;
}

void why_print_json(const struct why *why, FILE *out)
{
	struct json_object *list = json_object_new_array();

	vec_for_each(finding, &why->findings)
		json_object_array_add(list, why_json_of(finding));
	json_print_array(list, out);
}
