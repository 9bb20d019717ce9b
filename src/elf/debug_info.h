/* Inlined frames and source lines from DWARF, through libdw. */
#pragma once

#include "elf/elf_file.h"
#include "elf/source_frame.h"

struct debug_info;

/* NULL if `file` has no usable DWARF. `alt` holds what dwz moved out of it, and may be empty. */
struct debug_info *debug_info_create(const struct elf_file *file, const struct elf_file *alt);
void debug_info_destroy(struct debug_info *info);

/*
 * Appends the frames at `address`; none if DWARF does not cover it. `split_file` is a .dwo or .dwp,
 * and may be empty. If it lacks the split unit that the address needs, `missing` is set to that.
 */
void debug_info_frames(struct debug_info *info, const struct elf_file *split_file, uint64_t address,
		       source_frame_vec *frames, struct split_ref *missing);

/* Call this before the split file is closed, or another one is given. */
void debug_info_forget_split(struct debug_info *info);
