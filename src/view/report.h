/* One HTML page that needs no other file. Its script is in web/. */
#pragma once

#include "analysis/why.h"

/* The profile may have waits and memory beside its event. `subject` is what was selected. */
void report_write(const struct profile *profile, const struct why_options *options,
		  const char *subject, FILE *out);
