/*
 * The table has its own section, unless an external linker merged it into a PIE's .data.rel.ro.
 * Its addresses count from the start of Go's text, which only runtime.firstmoduledata gives for
 * certain. With no symbols, that is found as the data that points at the table.
 *
 * Go adds fields to that struct without changing the table's magic number. So the two that are
 * needed are found by what they must satisfy, and not by their offsets.
 */
#include "elf/go_locate.h"

#include "elf/go_table.h"

/* How far into runtime.moduledata its fields are looked for. Go 1.27's last is word 43. */
#define MODULE_WORDS 96

struct search {
	const struct elf_file *file;
	size_t word;
	struct cursor relocations;
};

bool go_is_in(const struct elf_file *file)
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
static void read_words(const struct search *search, uint64_t address, uint64_t *words, size_t count)
{
	struct cursor c = elf_file_at(search->file, address), relocations = search->relocations;
	Elf64_Rela rela;

	for (size_t i = 0; i < count; i++)
		words[i] = cursor_uint(&c, search->word);
	while (cursor_copy(&relocations, &rela, sizeof(rela))) {
		uint64_t i = (rela.r_offset - address) / search->word;

		if (i < count && !words[i])
			words[i] = rela.r_addend;
	}
}

/* `words` would be minpc, maxpc and text. */
static bool gives_text(const struct elf_file *file, uint64_t table_address, const uint64_t words[3])
{
	struct go_location location = { .table = table_address, .text = words[2] };
	struct go_table table;

	return elf_file_code_at(file, location.text) && go_table_init(&table, file, &location) &&
	       words[0] == table.start && words[1] > table.start;
}

/* The field is gofunc. */
static uint64_t find_funcdata(const struct elf_file *file, struct go_location location,
			      const uint64_t *words, size_t count)
{
	struct go_table table;

	for (size_t i = 0; i < count; i++) {
		location.funcdata = words[i];
		if (go_table_init(&table, file, &location) && table.funcdata.size &&
		    go_table_inlining_is_sound(&table))
			return location.funcdata;
	}
	return 0;
}

static bool read_module(const struct search *search, uint64_t module, struct go_location *location)
{
	uint64_t words[MODULE_WORDS];

	read_words(search, module, words, MODULE_WORDS);
	for (size_t i = 0; i + 3 < MODULE_WORDS; i++) {
		if (gives_text(search->file, location->table, words + i)) {
			location->text = words[i + 2];
			location->funcdata = find_funcdata(search->file, *location, words + i + 3,
							   MODULE_WORDS - i - 3);
			return true;
		}
	}
	return false;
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
	struct go_location location = { .table = go_is_in(file) ? find_table(file) : 0 };
	struct search search = {
		.file = file,
		.word = elf_file_word(file),
		.relocations = elf_section_bytes(elf_file_section_of_type(file, SHT_RELA)),
	};

	if (!location.table || find_module(&search, &location))
		return location;

	/* Until Go 1.25 the table's header has the text's address too, after two counts. */
	read_words(&search, location.table + 8 + 2 * search.word, &location.text, 1);
	return location.text ? location : (struct go_location){};
}
