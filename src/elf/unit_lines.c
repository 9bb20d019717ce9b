#include "elf/unit_lines.h"

#include <dwarf.h>

struct unit_lines unit_lines_read(Dwarf_Die *unit)
{
	struct unit_lines table = {};
	Dwarf_Attribute attribute;
	Dwarf_Off offset, next;
	Dwarf_CU *found = NULL;
	uint8_t type = 0;
	int failed;

	/*
	 * A DWARF 4 skeleton may list inlined calls, as rustc's do. libdw then takes it for a split
	 * unit, and finds no lines through it.
	 */
	dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	if (type == DW_UT_split_compile)
		failed = dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) ||
			 dwarf_next_lines(dwarf_cu_getdwarf(unit->cu), offset, &next, &found,
					  &table.files, NULL, &table.lines, &table.count);
	else
		failed = dwarf_getsrclines(unit, &table.lines, &table.count) ||
			 dwarf_getsrcfiles(unit, &table.files, NULL);
	return failed ? (struct unit_lines){} : table;
}

/* The last row at or before the address, or NULL. */
static Dwarf_Line *row_at(const struct unit_lines *table, uint64_t address)
{
	size_t low = 0, high = table->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		Dwarf_Addr start = 0;

		dwarf_lineaddr(dwarf_onesrcline(table->lines, middle), &start);
		if (start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? dwarf_onesrcline(table->lines, low - 1) : NULL;
}

struct source_frame unit_lines_at(const struct unit_lines *table, uint64_t address)
{
	Dwarf_Line *row = row_at(table, address);
	bool is_end;
	int number;

	if (!row || dwarf_lineendsequence(row, &is_end) || is_end || dwarf_lineno(row, &number))
		return (struct source_frame){};
	return (struct source_frame){ .file = dwarf_linesrc(row, NULL, NULL), .line = number };
}

struct source_frame unit_lines_of_call(const struct unit_lines *table, Dwarf_Die *call)
{
	struct source_frame site = {};
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &value))
		site.line = value;
	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &value))
		site.file = dwarf_filesrc(table->files, value, NULL, NULL);
	return site;
}
