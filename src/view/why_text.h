/* Findings, for people and as JSON. */
#pragma once

#include "analysis/why.h"

/* Appends lines, each with its newline. A finding's first is the only one that is not indented. */
void why_format(const struct why *why, struct buffer *text);

void why_print(const struct why *why, FILE *out);
void why_print_json(const struct why *why, FILE *out);
struct json_object *why_json_of(const struct finding *finding);
