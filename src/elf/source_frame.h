#pragma once

#include "base/vec.h"

/* A function at an address. Strings are borrowed from the file, and any may be NULL. */
struct source_frame {
	const char *name; /* as linked: not yet demangled */
	const char *file;
	uint32_t line;
};

/* Innermost first: all but the last were inlined. */
typedef VEC(struct source_frame) source_frame_vec;
