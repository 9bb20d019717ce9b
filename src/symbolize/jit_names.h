/* From what a JIT calls its code to what people call it. */
#pragma once

#include "base/buffer.h"

/* Zeroed is ready. */
struct jit_name {
	struct buffer function, file; /* the file is "" if it is not known */
	uint64_t line;
};

/* One function is one name, whichever tier compiled it. What is not recognised stays as it is. */
void jit_name_parse(struct jit_name *name, const char *symbol);
void jit_name_deinit(struct jit_name *name);
