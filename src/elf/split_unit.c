#include "elf/split_unit.h"

#include <dwarf.h>

#include "base/text.h"
#include "elf/assembly.h"

enum part {
	PART_INFO,
	PART_ABBREVIATIONS,
	PART_STRING_OFFSETS,
	PART_RANGE_LISTS,
	PART_STRINGS,
	PART_ADDRESSES, /* these two are in the skeleton's file */
	PART_RANGES,
	PARTS,
};

static const struct {
	const char *name;
	uint32_t column; /* in a package's index; 0 if all units share the section */
} part_kinds[PARTS] = {
	[PART_INFO] = { ".debug_info", DW_SECT_INFO },
	[PART_ABBREVIATIONS] = { ".debug_abbrev", DW_SECT_ABBREV },
	[PART_STRING_OFFSETS] = { ".debug_str_offsets", DW_SECT_STR_OFFSETS },
	/* Before DWARF 5 this column was for macros, but there is no such section then. */
	[PART_RANGE_LISTS] = { ".debug_rnglists", DW_SECT_RNGLISTS },
	[PART_STRINGS] = { ".debug_str", 0 },
	[PART_ADDRESSES] = { ".debug_addr", 0 },
	[PART_RANGES] = { ".debug_ranges", 0 },
};

/* Empty unless the section is that part. The oldest kind of compression puts a z in its name. */
static struct cursor bytes_if(const struct elf_section *section, enum part part, const char *suffix)
{
	const char *packed = text_after(section->name, ".z");
	const char *rest = packed ? text_after(packed, part_kinds[part].name + 1)
				  : text_after(section->name, part_kinds[part].name);

	if (!rest || strcmp(rest, suffix) != 0)
		return cursor_over(NULL, 0);
	if (packed)
		elf_compress_gnu(section->scn, 0, 0);
	return elf_section_bytes(section);
}

static struct cursor find_part(const struct elf_file *file, enum part part, const char *suffix)
{
	struct cursor bytes = {};

	vec_for_each(section, &file->sections)
		if (!bytes.size)
			bytes = bytes_if(section, part, suffix);
	return bytes;
}

/* ---- Packages ---- */

static struct cursor package_index(const struct elf_file *file)
{
	return elf_section_bytes(elf_file_section(file, ".debug_cu_index"));
}

static uint32_t word_at(struct cursor words, uint64_t index)
{
	cursor_bytes(&words, 4 * index);
	return cursor_u32(&words);
}

/* Narrows each part to one unit's share. False if the package lacks the unit. */
static bool narrow_to_unit(struct cursor index, uint64_t id, struct cursor parts[PARTS])
{
	cursor_u32(&index); /* the version */

	uint64_t columns = cursor_u32(&index), units = cursor_u32(&index);
	uint64_t slots = cursor_u32(&index), row = 0;
	struct cursor ids = cursor_take(&index, 8 * slots), rows = cursor_take(&index, 4 * slots);
	struct cursor kinds = cursor_take(&index, 4 * columns);
	struct cursor offsets = cursor_take(&index, 4 * columns * units);

	for (uint64_t slot = 0; !row && cursor_left(&ids); slot++)
		if (cursor_u64(&ids) == id)
			row = word_at(rows, slot);
	if (!row || index.failed)
		return false;

	for (uint64_t cell = (row - 1) * columns; cursor_left(&kinds); cell++) {
		uint32_t kind = cursor_u32(&kinds);

		for (enum part part = 0; kind && part < PARTS; part++) {
			if (part_kinds[part].column == kind) {
				struct cursor rest =
					cursor_at(&parts[part], word_at(offsets, cell));

				parts[part] = cursor_take(&rest, word_at(index, cell));
			}
		}
	}
	return true;
}

/* ---- Units ---- */

static bool find_die(struct split_unit *unit, uint64_t id)
{
	uint64_t found;
	uint8_t type;

	for (Dwarf_CU *cu = NULL; !dwarf_get_units(unit->dwarf, cu, &cu, NULL, NULL, NULL, NULL);)
		if (!dwarf_cu_info(cu, &unit->version, &type, &unit->die, NULL, &found, NULL,
				   &unit->offset_size) &&
		    found == id && (type == DW_UT_split_compile || type == DW_UT_skeleton))
			return true;
	return false;
}

static struct split_unit *assemble(const struct elf_file *file, uint64_t id,
				   const struct cursor parts[PARTS])
{
	struct split_unit *unit = mem_new(struct split_unit);

	if (assembly_begin(&unit->parts, file)) {
		for (enum part part = 0; part < PARTS; part++)
			assembly_add(&unit->parts, part_kinds[part].name,
				     (GElf_Shdr){ .sh_type = SHT_PROGBITS }, parts[part]);
		unit->dwarf = elf_file_begin_dwarf(&unit->parts);
	}
	if (elf_file_has_dwarf(&unit->parts) && find_die(unit, id))
		return unit;
	split_unit_destroy(unit);
	return NULL;
}

/* `parts` has the skeleton's already. */
static struct split_unit *find_unit(const struct elf_file *file, uint64_t id,
				    struct cursor parts[PARTS])
{
	struct cursor index = package_index(file);
	struct split_unit *unit = NULL;

	for (enum part part = 0; part < PART_ADDRESSES; part++)
		parts[part] = find_part(file, part, ".dwo");
	if (index.size)
		return narrow_to_unit(index, id, parts) ? assemble(file, id, parts) : NULL;

	/* With -fdebug-types-section, gcc puts a section for each type before the unit's own. */
	for (size_t i = file->sections.count; i-- && !unit;) {
		parts[PART_INFO] = bytes_if(&file->sections.items[i], PART_INFO, ".dwo");
		if (parts[PART_INFO].size)
			unit = assemble(file, id, parts);
	}
	return unit;
}

bool split_unit_is_in(const struct elf_file *file, uint64_t id)
{
	struct cursor parts[PARTS] = {}, index = package_index(file);

	/* The index alone answers, so that a large package is not unpacked for this. */
	if (index.size || !id)
		return index.size && (!id || narrow_to_unit(index, id, parts));

	struct split_unit *unit = find_unit(file, id, parts);
	bool is_found = unit;

	split_unit_destroy(unit);
	return is_found;
}

/* DWARF 5 made standard what were GNU's attributes. */
static Dwarf_Attribute *either(Dwarf_Die *die, int standard, int gnu, Dwarf_Attribute *attribute)
{
	return dwarf_attr(die, standard, attribute) ?: dwarf_attr(die, gnu, attribute);
}

struct split_ref split_ref_of(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	struct split_ref ref = {
		.name = dwarf_formstring(
			either(unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute)),
	};

	if (!ref.name || dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &ref.id, NULL, NULL))
		return (struct split_ref){};
	ref.directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	return ref;
}

/* A section of the skeleton's file, from where the attribute says that this unit's share starts. */
static struct cursor share_of(const struct elf_file *file, enum part part, Dwarf_Attribute *start)
{
	struct cursor bytes = find_part(file, part, "");
	Dwarf_Word offset = 0;

	dwarf_formudata(start, &offset);
	return cursor_at(&bytes, offset);
}

struct split_unit *split_unit_create(const struct elf_file *file, Dwarf_Die *skeleton,
				     const struct elf_file *skeleton_file)
{
	struct cursor parts[PARTS] = {};
	Dwarf_Attribute start;

	parts[PART_ADDRESSES] =
		share_of(skeleton_file, PART_ADDRESSES,
			 either(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &start));
	parts[PART_RANGES] = share_of(skeleton_file, PART_RANGES,
				      dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &start));

	struct split_unit *unit = find_unit(file, split_ref_of(skeleton).id, parts);

	if (unit)
		dwarf_lowpc(skeleton, &unit->base);
	return unit;
}

void split_unit_destroy(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_end(unit->dwarf);
	elf_file_close(&unit->parts);
	free(unit);
}

/* Where a DWARF 5 list of ranges starts in its section. -1 if that cannot be read. */
static ptrdiff_t list_offset(const struct split_unit *unit, Dwarf_Attribute *ranges)
{
	struct cursor lists = find_part(&unit->parts, PART_RANGE_LISTS, "");
	size_t header_size = unit->offset_size == 8 ? 20 : 12;
	Dwarf_Word value;

	if (dwarf_formudata(ranges, &value))
		return -1;
	if (dwarf_whatform(ranges) == DW_FORM_rnglistx) {
		struct cursor entry = cursor_at(&lists, header_size + value * unit->offset_size);

		value = header_size + cursor_uint(&entry, unit->offset_size);
	}
	return value >= header_size && value < lists.size ? (ptrdiff_t)value : -1;
}

/* libdw has not seen the skeleton, so it would start each list with a base of 0. */
ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t at,
			    Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
	Dwarf_Attribute ranges;

	if (at || !dwarf_attr(die, DW_AT_ranges, &ranges))
		return dwarf_ranges(die, at, base, start, end);
	if (unit->version >= 5) {
		*base = unit->base;
		at = list_offset(unit, &ranges);
		return at < 0 ? at : dwarf_ranges(die, at, base, start, end);
	}
	/* Before DWARF 5 every entry counts from the base, so it can be added afterwards. */
	at = dwarf_ranges(die, 0, base, start, end);
	if (at > 0 && !*base) {
		*base = unit->base;
		*start += unit->base;
		*end += unit->base;
	}
	return at;
}
