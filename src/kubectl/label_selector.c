#include "kubectl/label_selector.h"

#include "base/json_read.h"

static const char *text_at(struct json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key)) ?: "";
}

static void add_expression(struct json_object *expression, struct buffer *selector)
{
	struct json_object *values = json_object_object_get(expression, "values");
	const char *operator= text_at(expression, "operator");

	buffer_printf(selector, "%s%s%s", selector->count ? "," : "",
		      strcmp(operator, "DoesNotExist") ? "" : "!", text_at(expression, "key"));
	for (size_t i = 0; i < json_length(values); i++)
		buffer_printf(selector, "%s%s%s",
			      i			       ? ","
			      : strcmp(operator, "In") ? " notin ("
						       : " in (",
			      json_object_get_string(json_object_array_get_idx(values, i)) ?: "",
			      i + 1 == json_length(values) ? ")" : "");
}

/* A controller's selector has labels and expressions. A Service's is just the labels. */
void label_selector_add(struct buffer *selector, const char *json)
{
	scoped_json object = json_tokener_parse(json);
	struct json_object *expressions = json_object_object_get(object, "matchExpressions");
	struct json_object *labels = json_object_object_get(object, "matchLabels")
					     ?: expressions ? NULL
							    : object;

	if (json_object_is_type(labels, json_type_object)) {
		json_object_object_foreach(labels, key, value)
			buffer_printf(selector, "%s%s=%s", selector->count ? "," : "", key,
				      json_object_get_string(value) ?: "");
	}
	for (size_t i = 0; i < json_length(expressions); i++)
		add_expression(json_object_array_get_idx(expressions, i), selector);
}
