/*
 * The table has its own section, unless an external linker merged it into a PIE's .data.rel.ro.
 * Its addresses count from the start of Go's text, which only runtime.firstmoduledata gives for
 * certain. With no symbols, that is found as the data that points at the table.
 */
#include "elf/go_locate.h"

#include "elf/go_table.h"

/* Word indexes in runtime.moduledata. */
#define MODULE_MIN_PC 20
#define MODULE_TEXT 22
#define MODULE_FUNCDATA_1_18 38
#define MODULE_FUNCDATA_1_20 40

struct search {
	const struct elf_file *file;
	size_t word;
	struct cursor relocations;
};

static bool is_go_program(const struct elf_file *file)
{
	return elf_file_section(file, ".go.buildinfo") || elf_file_section(file, ".gopclntab") ||
	       elf_file_section(file, ".note.go.buildid");
}

static bool has_table_at(const struct elf_file *file, uint64_t address)
{
	struct go_table table;

	return go_table_init(&table, file, &(struct go_location){ .table = address });
}

static uint64_t find_table(const struct elf_file *file)
{
	static const char *const homes[] = { ".gopclntab", ".data.rel.ro.gopclntab",
					     ".data.rel.ro" };
	static const char magic_tail[] = "\xff\xff\xff\x00\x00";

	for (size_t i = 0; i < ARRAY_SIZE(homes); i++) {
		const struct elf_section *section = elf_file_section(file, homes[i]);
		struct cursor bytes = elf_section_bytes(section);

		for (size_t at = 0; at + 8 <= bytes.size; at += 4)
			if (!memcmp(bytes.base + at + 1, magic_tail, sizeof(magic_tail) - 1) &&
			    has_table_at(file, section->header.sh_addr + at))
				return section->header.sh_addr + at;
	}
	return 0;
}

/* Some linkers leave a PIE's pointers zero in the file, and give them only as relocations. */
static uint64_t pointer_at(const struct search *search, uint64_t address)
{
	struct cursor c = elf_file_at(search->file, address), relocations = search->relocations;
	uint64_t stored = cursor_uint(&c, search->word);
	Elf64_Rela rela;

	while (!stored && cursor_copy(&relocations, &rela, sizeof(rela)))
		if (rela.r_offset == address)
			return rela.r_addend;
	return stored;
}

static bool read_module(const struct search *search, uint64_t module, struct go_location *location)
{
	struct go_location found = {
		.table = location->table,
		.text = pointer_at(search, module + MODULE_TEXT * search->word),
	};
	struct go_table table;

	if (!found.text || !go_table_init(&table, search->file, &found) ||
	    table.start != pointer_at(search, module + MODULE_MIN_PC * search->word))
		return false;

	size_t funcdata = table.since_1_20 ? MODULE_FUNCDATA_1_20 : MODULE_FUNCDATA_1_18;

	found.funcdata = pointer_at(search, module + funcdata * search->word);
	*location = found;
	return true;
}

static bool find_module(const struct search *search, struct go_location *location)
{
	static const char *const homes[] = { ".go.module", ".noptrdata" };
	struct cursor relocations = search->relocations;
	Elf64_Rela rela;

	for (size_t i = 0; i < ARRAY_SIZE(homes); i++) {
		const struct elf_section *section = elf_file_section(search->file, homes[i]);
		struct cursor c = elf_section_bytes(section);

		while (cursor_left(&c))
			if (cursor_uint(&c, search->word) == location->table &&
			    read_module(search, section->header.sh_addr + c.at - search->word,
					location))
				return true;
	}
	while (cursor_copy(&relocations, &rela, sizeof(rela)))
		if ((uint64_t)rela.r_addend == location->table &&
		    read_module(search, rela.r_offset, location))
			return true;
	return false;
}

struct go_location go_locate(const struct elf_file *file)
{
	struct go_location location = { .table = is_go_program(file) ? find_table(file) : 0 };
	struct search search = {
		.file = file,
		.word = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
		.relocations = elf_section_bytes(elf_file_section_of_type(file, SHT_RELA)),
	};

	if (!location.table || find_module(&search, &location))
		return location;

	/* Until Go 1.25 the table's header has the text's address too, after two counts. */
	location.text = pointer_at(&search, location.table + 8 + 2 * search.word);
	return location.text ? location : (struct go_location){};
}
