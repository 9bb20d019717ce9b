/* The line table of one DWARF unit, and the names of its source files. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/source_frame.h"

/* Borrowed from libdw. Zeroed is empty. */
struct unit_lines {
	Dwarf_Lines *lines;
	size_t count;
	Dwarf_Files *files;
};

struct unit_lines unit_lines_read(Dwarf_Die *unit);

/* These give a frame its file and line: those of an address, and of an inlined call's site. */
struct source_frame unit_lines_at(const struct unit_lines *table, uint64_t address);
struct source_frame unit_lines_of_call(const struct unit_lines *table, Dwarf_Die *call);
