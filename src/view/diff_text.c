#include "view/diff_text.h"

#include "view/json_values.h"

static void print_change(const struct diff *diff, const uint64_t counts[SIDES], FILE *out)
{
	fprintf(out, "%+8.2f%c", diff_change(diff, counts),
		diff_is_noise(diff, counts) ? '~' : ' ');
}

static void print_row(const struct diff *diff, const struct diff_function *function, FILE *out)
{
	fprintf(out, "%7.2f %7.2f ", diff_percent(diff, function->self, BEFORE),
		diff_percent(diff, function->self, AFTER));
	print_change(diff, function->self, out);
	print_change(diff, function->total, out);
	fprintf(out, "  %s%s\n", function->frame->name, folded_suffix(function->frame));
}

void diff_print(const struct diff *diff, size_t max_rows, FILE *out)
{
	bool is_memory = event_is_memory(diff->event);

	fprintf(out, "%s; ~ marks a change within sampling noise.\n", diff->basis.items);
	fprintf(out, "%7s %7s %8s %8s   %s\n", "BEFORE", "AFTER", "SELF", "TOTAL", "FUNCTION");
	if (diff->is_cpu || diff->is_scaled || is_memory)
		print_row(diff,
			  &(struct diff_function){
				  .frame = &(struct folded_frame){ .name = "(all)" },
				  .self = { diff->samples[BEFORE], diff->samples[AFTER] },
				  .total = { diff->samples[BEFORE], diff->samples[AFTER] } },
			  out);
	for (size_t i = 0; i < MIN(diff->functions.count, max_rows); i++)
		print_row(diff, diff->ranking.items[i], out);
}

static struct json_object *change_of(const struct diff *diff, const uint64_t counts[SIDES])
{
	struct json_object *object = json_object_new_object();

	json_object_object_add(object, "before",
			       json_number_if(true, diff_percent(diff, counts, BEFORE)));
	json_object_object_add(object, "after",
			       json_number_if(true, diff_percent(diff, counts, AFTER)));
	json_object_object_add(object, "noise",
			       json_object_new_boolean(diff_is_noise(diff, counts)));
	return object;
}

void diff_print_json(const struct diff *diff, size_t max_rows, FILE *out)
{
	struct json_object *list = json_object_new_array();

	for (size_t i = 0; i < MIN(diff->functions.count, max_rows); i++) {
		const struct diff_function *function = diff->ranking.items[i];
		struct json_object *object = json_object_new_object();

		json_object_object_add(object, "name", json_frame_name(function->frame));
		json_object_object_add(object, "unit",
				       json_text(event_is_memory(diff->event) ? "mib"
						 : !diff->is_cpu	      ? "sample_percent"
						 : diff->event		      ? "thread_percent"
									      : "cpu_percent"));
		json_object_object_add(object, "self", change_of(diff, function->self));
		json_object_object_add(object, "total", change_of(diff, function->total));
		json_object_array_add(list, object);
	}
	json_print_array(list, out);
}
