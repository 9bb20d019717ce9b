/* From the .spec.selector of a controller or a Service to the text that `kubectl -l` takes. */
#pragma once

#include "base/buffer.h"

/* Appends nothing if the JSON selects no pods, or is not valid. */
void label_selector_add(struct buffer *selector, const char *json);
