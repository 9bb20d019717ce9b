/*
 * libdw finds a unit by .debug_aranges, which clang omits, and a scope by walking the whole unit.
 * So units are indexed here by their own ranges, and a unit's functions when it is first needed.
 */
#include "elf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/map.h"
#include "elf/split_unit.h"
#include "elf/unit_lines.h"

#define MAX_DIE_DEPTH 512
/* How many ranges may start between an address and the start of the one that holds it. */
#define MAX_OVERLAPS 8

struct die_range {
	uint64_t start, end;
	Dwarf_Die die;
};

typedef VEC(struct die_range) range_vec;
typedef VEC(Dwarf_Die) die_vec;

/* The functions of a unit, or of its split unit. */
struct functions {
	struct split_unit *split; /* NULL if they are the unit's own */
	range_vec ranges;
};

struct unit {
	struct unit_lines lines;
	struct split_ref split_ref;
	struct functions own;
};

struct debug_info {
	const struct elf_file *file;
	Dwarf *dwarf, *alt;
	range_vec unit_ranges;
	/* By the offset of a unit's DIE. The second has the functions from the split file in use.
	 */
	struct map units, split_functions;
};

/* `split` is the unit that has the DIE, or NULL if that is not split. */
static ptrdiff_t next_range(const struct split_unit *split, Dwarf_Die *die, ptrdiff_t at,
			    Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
	return split ? split_unit_ranges(split, die, at, base, start, end)
		     : dwarf_ranges(die, at, base, start, end);
}

static void add_ranges(range_vec *ranges, const struct split_unit *split, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	/* Linkers move the ranges of discarded code to 0 or 1. */
	for (ptrdiff_t at = 0; (at = next_range(split, die, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end)
			vec_push(ranges, (struct die_range){ start, end, *die });
}

static bool holds(const struct split_unit *split, Dwarf_Die *die, uint64_t address)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = next_range(split, die, at, &base, &start, &end)) > 0;)
		if (address >= start && address < end)
			return true;
	return false;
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

	info->file = file;
	info->dwarf = dwarf;
	info->alt = elf_file_begin_dwarf(alt);
	if (info->alt)
		dwarf_setalt(dwarf, info->alt);
	while (dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL) == 0)
		if (type == DW_UT_compile || split_ref_of(&die).id)
			add_ranges(&info->unit_ranges, NULL, &die);
	vec_sort(&info->unit_ranges, compare_ranges);
	return info;
}

static void destroy_unit(void *unit)
{
	free(((struct unit *)unit)->own.ranges.items);
	free(unit);
}

static void destroy_split_functions(void *value)
{
	struct functions *functions = value;

	split_unit_destroy(functions->split);
	free(functions->ranges.items);
	free(functions);
}

void debug_info_forget_split(struct debug_info *info)
{
	if (info)
		map_deinit_with(&info->split_functions, destroy_split_functions);
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	debug_info_forget_split(info);
	map_deinit_with(&info->units, destroy_unit);
	free(info->unit_ranges.items);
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

static void index_functions(struct functions *functions, Dwarf_Die *unit)
{
	scoped_vec die_vec scopes = {};
	Dwarf_Die die;

	vec_push(&scopes, *unit);
	while (scopes.count) {
		Dwarf_Die scope = scopes.items[--scopes.count];

		for (int end = dwarf_child(&scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
			if (dwarf_tag(&die) == DW_TAG_subprogram)
				add_ranges(&functions->ranges, functions->split, &die);
			if (may_hold_functions(dwarf_tag(&die)) && dwarf_haschildren(&die) > 0)
				vec_push(&scopes, die);
		}
	}
	vec_sort(&functions->ranges, compare_ranges);
}

static const struct unit *get_or_index_unit(struct debug_info *info, Dwarf_Die *die)
{
	struct unit *unit = map_get(&info->units, dwarf_dieoffset(die));

	if (!unit) {
		unit = mem_new(struct unit);
		unit->lines = unit_lines_read(die);
		unit->split_ref = split_ref_of(die);
		index_functions(&unit->own, die);
		map_set(&info->units, dwarf_dieoffset(die), unit);
	}
	return unit;
}

/* NULL if `file` lacks the skeleton's split unit. */
static const struct functions *get_or_index_split(struct debug_info *info, Dwarf_Die *skeleton,
						  const struct elf_file *file)
{
	struct functions *functions = map_get(&info->split_functions, dwarf_dieoffset(skeleton));

	if (!functions) {
		functions = mem_new(struct functions);
		functions->split = split_unit_create(file, skeleton, info->file);
		if (functions->split)
			index_functions(functions, &functions->split->die);
		map_set(&info->split_functions, dwarf_dieoffset(skeleton), functions);
	}
	return functions->split ? functions : NULL;
}

/* Appends the inlined calls below `scope` that hold `address`, outermost first. */
static bool descend(const struct split_unit *split, Dwarf_Die *scope, uint64_t address, int depth,
		    die_vec *chain)
{
	Dwarf_Die die;

	if (depth > MAX_DIE_DEPTH || chain->count >= MAX_INLINE_DEPTH)
		return false;
	for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && holds(split, &die, address)) {
			vec_push(chain, die);
			descend(split, &die, address, depth + 1, chain);
			return true;
		}
		/* A block's own ranges may be missing, or narrower than its children's. */
		if (tag == DW_TAG_lexical_block && descend(split, &die, address, depth + 1, chain))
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

/* Appends the frames of one function, or just the address's line if there is none. */
static void add_frames(const struct unit *unit, const struct functions *functions, uint64_t address,
		       source_frame_vec *frames)
{
	struct source_frame frame = unit_lines_at(&unit->lines, address);
	Dwarf_Die *function = find_range(&functions->ranges, address);
	scoped_vec die_vec chain = {};

	if (function) {
		vec_push(&chain, *function);
		descend(functions->split, function, address, 0, &chain);
	}
	for (size_t i = chain.count; i > 1; i--) {
		frame.name = name_of(&chain.items[i - 1]);
		if (frame.name) /* it may be in a file that dwz split off, and that is missing */
			vec_push(frames, frame);
		frame = unit_lines_of_call(&unit->lines, &chain.items[i - 1]);
	}
	frame.name = function ? name_of(function) : NULL;
	vec_push(frames, frame);
}

void debug_info_frames(struct debug_info *info, const struct elf_file *split_file, uint64_t address,
		       source_frame_vec *frames, struct split_ref *missing)
{
	Dwarf_Die *die = find_range(&info->unit_ranges, address);
	if (!die)
		return;

	const struct unit *unit = get_or_index_unit(info, die);

	if (!unit->split_ref.id) {
		add_frames(unit, &unit->own, address, frames);
		return;
	}

	const struct functions *split = get_or_index_split(info, die, split_file);

	if (!split)
		*missing = unit->split_ref;
	/*
	 * A skeleton's line may be that of an inlined callee. It is of use only if the split unit
	 * tells, or the skeleton lists the inlined calls itself, as with -fsplit-dwarf-inlining.
	 */
	if (split && find_range(&split->ranges, address))
		add_frames(unit, split, address, frames);
	else if (unit->own.ranges.count)
		add_frames(unit, &unit->own, address, frames);
}
