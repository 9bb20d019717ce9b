/* Where a long name can be shortened from the left, so that the function's own name stays. */
#pragma once

#include "base/buffer.h"
#include "profile/folded.h"

/* Offsets in a name such as "shop::Cart<long>::total". They are 0 where it has no such part. */
struct name_parts {
	size_t class, own;
};

struct name_parts name_parts_of(const struct folded_frame *frame);

/* Appends the frame as the pages' scripts read it: its library, its suffix and its three parts,
 * with tabs. */
void name_parts_add_fields(struct buffer *text, const struct folded_frame *frame);
