/* C++ and Rust names, through libiberty. */
#pragma once

#include "base/buffer.h"

enum name_style {
	NAME_SHORT, /* scopes and template arguments, but no parameters, return type or hash */
	NAME_FULL,
};

/* Appends a symbol's readable name, without its version. One that is not mangled stays as it is. */
void demangle_symbol(struct buffer *out, const char *symbol, enum name_style style);
