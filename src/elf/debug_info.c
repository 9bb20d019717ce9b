/*
 * libdw finds a unit by .debug_aranges, which clang omits, and a scope by walking the whole unit.
 * So units are indexed here by their own ranges, and a unit's functions when it is first needed.
 */
#include "elf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/map.h"

#define MAX_DIE_DEPTH 512
/* How many ranges may start between an address and the start of the one that holds it. */
#define MAX_OVERLAPS 8

struct die_range {
	uint64_t start, end;
	Dwarf_Die die;
};

typedef VEC(struct die_range) range_vec;
typedef VEC(Dwarf_Die) die_vec;

struct debug_info {
	Dwarf *dwarf, *alt;
	range_vec units;
	struct map functions; /* a range_vec for each unit, by its DIE's offset */
};

static void add_ranges(range_vec *ranges, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	/* Linkers move the ranges of discarded code to 0 or 1. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end)
			vec_push(ranges, (struct die_range){ start, end, *die });
}

static Dwarf_Die *find_range(const range_vec *ranges, uint64_t address)
{
	size_t after = vec_rank(ranges, address);

	for (size_t back = 1; back <= MIN(after, MAX_OVERLAPS); back++)
		if (address < ranges->items[after - back].end)
			return &ranges->items[after - back].die;
	return NULL;
}

/* Code that several units define, as C++ templates are, is the first one's: the linker kept it. */
static int compare_ranges(const void *left, const void *right)
{
	const struct die_range *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(map_key(b->die.addr), map_key(a->die.addr));
}

struct debug_info *debug_info_create(const struct elf_file *file, const struct elf_file *alt)
{
	Dwarf *dwarf = elf_file_has_dwarf(file) ? elf_file_begin_dwarf(file) : NULL;
	if (!dwarf)
		return NULL;

	struct debug_info *info = mem_new(struct debug_info);
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;

	info->dwarf = dwarf;
	info->alt = elf_file_begin_dwarf(alt);
	if (info->alt)
		dwarf_setalt(dwarf, info->alt);
	while (dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL) == 0)
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			add_ranges(&info->units, &die);
	vec_sort(&info->units, compare_ranges);
	return info;
}

static void destroy_ranges(void *ranges)
{
	free(((range_vec *)ranges)->items);
	free(ranges);
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	map_deinit_with(&info->functions, destroy_ranges);
	free(info->units.items);
	dwarf_end(info->dwarf);
	dwarf_end(info->alt);
	free(info);
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_module;
}

static void index_functions(range_vec *functions, Dwarf_Die *unit)
{
	scoped_vec die_vec scopes = {};
	Dwarf_Die die;

	vec_push(&scopes, *unit);
	while (scopes.count) {
		Dwarf_Die scope = scopes.items[--scopes.count];

		for (int end = dwarf_child(&scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
			if (dwarf_tag(&die) == DW_TAG_subprogram)
				add_ranges(functions, &die);
			if (may_hold_functions(dwarf_tag(&die)) && dwarf_haschildren(&die) > 0)
				vec_push(&scopes, die);
		}
	}
	vec_sort(functions, compare_ranges);
}

static Dwarf_Die *find_function(struct debug_info *info, Dwarf_Die *unit, uint64_t address)
{
	range_vec *functions = map_get(&info->functions, dwarf_dieoffset(unit));

	if (!functions) {
		functions = mem_new(range_vec);
		index_functions(functions, unit);
		map_set(&info->functions, dwarf_dieoffset(unit), functions);
	}
	return find_range(functions, address);
}

/* Appends the inlined calls below `scope` that hold `address`, outermost first. */
static bool descend(Dwarf_Die *scope, uint64_t address, int depth, die_vec *chain)
{
	Dwarf_Die die;

	if (depth > MAX_DIE_DEPTH || chain->count >= MAX_INLINE_DEPTH)
		return false;
	for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
			vec_push(chain, die);
			descend(&die, address, depth + 1, chain);
			return true;
		}
		/* A block's own ranges may be missing, or narrower than its children's. */
		if (tag == DW_TAG_lexical_block && descend(&die, address, depth + 1, chain))
			return true;
	}
	return false;
}

static const char *name_of(Dwarf_Die *die)
{
	static const int attributes[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	Dwarf_Attribute attribute;

	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		const char *name =
			dwarf_formstring(dwarf_attr_integrate(die, attributes[i], &attribute));

		if (name)
			return name;
	}
	return NULL;
}

static struct source_frame call_site_of(Dwarf_Die *unit, Dwarf_Die *call)
{
	struct source_frame site = {};
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word value;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &value))
		site.line = value;
	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &value) &&
	    !dwarf_getsrcfiles(unit, &files, NULL))
		site.file = dwarf_filesrc(files, value, NULL, NULL);
	return site;
}

static struct source_frame position_of(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number;

	if (!line || dwarf_lineno(line, &number))
		return (struct source_frame){};
	return (struct source_frame){ .file = dwarf_linesrc(line, NULL, NULL), .line = number };
}

void debug_info_frames(struct debug_info *info, uint64_t address, source_frame_vec *frames)
{
	Dwarf_Die *unit = find_range(&info->units, address);
	if (!unit)
		return;

	struct source_frame frame = position_of(unit, address);
	Dwarf_Die *function = find_function(info, unit, address);
	scoped_vec die_vec chain = {};

	if (function) {
		vec_push(&chain, *function);
		descend(function, address, 0, &chain);
	}
	for (size_t i = chain.count; i > 1; i--) {
		frame.name = name_of(&chain.items[i - 1]);
		if (frame.name) /* it may be in a file that dwz split off, and that is missing */
			vec_push(frames, frame);
		frame = call_site_of(unit, &chain.items[i - 1]);
	}
	frame.name = function ? name_of(function) : NULL;
	vec_push(frames, frame);
}
