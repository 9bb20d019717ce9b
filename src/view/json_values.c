#include "view/json_values.h"

#include "base/text.h"

struct json_object *json_text(const char *text)
{
	scoped_buffer printable = {};

	if (!text)
		return NULL;
	text_add_printable(&printable, text);
	return json_object_new_string(printable.items);
}

struct json_object *json_number_if(bool known, double value)
{
	scoped_free char *text = mem_printf("%.3f", value);

	return known ? json_object_new_double_s(value, text) : NULL;
}

struct json_object *json_frame_name(const struct folded_frame *frame)
{
	scoped_free char *name = folded_label(frame);

	return json_text(name);
}

void json_print_array(struct json_object *list, FILE *out)
{
	int style = json_object_array_length(list)
			    ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED
			    : 0;

	fprintf(out, "%s\n",
		json_object_to_json_string_ext(list, style | JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(list);
}
