/* Values for --json, through json-c, to which NULL is null. */
#pragma once

#include <json.h>

#include "profile/fold.h"

/* Made printable. NULL gives null. */
struct json_object *json_text(const char *text);
struct json_object *json_number_if(bool known, double value);
struct json_object *json_frame_name(const struct folded_frame *frame);

/* Frees it too. */
void json_print_array(struct json_object *list, FILE *out);
