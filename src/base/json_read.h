/* For reading JSON that another program wrote, with json-c. */
#pragma once

#include <json.h>

#include "base/cleanup.h"

static inline void cleanup_json(struct json_object **json)
{
	json_object_put(*json);
}

#define scoped_json scoped(cleanup_json) struct json_object *

/* 0 for NULL or a value of another type. json-c's own function aborts on those. */
static inline size_t json_length(const struct json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}
