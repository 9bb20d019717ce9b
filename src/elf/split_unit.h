/*
 * With -gsplit-dwarf, a binary keeps a skeleton of each unit, with its lines and addresses. The
 * functions and inlined calls are in a split unit: in a .dwo file, or with others in a .dwp
 * package.
 *
 * libdw joins the two only by opening the .dwo itself, which a parser cannot, and reads packages
 * only from 0.191. So it is given a file assembled from one unit's parts and its skeleton's.
 */
#pragma once

#include <elfutils/libdw.h>

#include "elf/elf_file.h"

struct split_unit {
	struct elf_file parts;
	Dwarf *dwarf;
	Dwarf_Die die;
	Dwarf_Half version;
	uint8_t offset_size;
	Dwarf_Addr base; /* the skeleton's, which ranges count from */
};

/* What a unit says of its split unit. The id is 0 if it is no skeleton. */
struct split_ref split_ref_of(Dwarf_Die *unit);

/* Whether `file` has the unit with this id. For 0, whether it is a package. */
bool split_unit_is_in(const struct elf_file *file, uint64_t id);

/* NULL unless `file` has the unit. It borrows from both files. */
struct split_unit *split_unit_create(const struct elf_file *file, Dwarf_Die *skeleton,
				     const struct elf_file *skeleton_file);
void split_unit_destroy(struct split_unit *unit);

/* As dwarf_ranges(), for one of the unit's DIEs. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t at,
			    Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);
