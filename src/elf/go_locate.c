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

/* Bytes of the file that may hold what is looked for. */
struct area {
	struct cursor bytes;
	uint64_t address;
};

typedef VEC(struct area) area_vec;

/* The sections with these names, up to a NULL. Without section headers, segments with `flags`. */
static area_vec areas_of(const struct elf_file *file, const char *const *names, uint32_t flags)
{
	area_vec areas = {};

	for (; *names; names++) {
		const struct elf_section *section = elf_file_section(file, *names);

		if (section)
			vec_push(&areas, (struct area){ elf_section_bytes(section),
							section->header.sh_addr });
	}
	vec_for_each(segment, &file->segments)
		if (file->is_assembled && segment->p_type == PT_LOAD && (segment->p_flags & flags))
			vec_push(&areas, (struct area){ elf_file_at(file, segment->p_vaddr),
							segment->p_vaddr });
	return areas;
}

/* Its header is aligned, and has the size of a pointer after the text. */
static bool has_build_info(struct cursor bytes, uint64_t address, size_t word)
{
	static const char magic[] = "\xff Go buildinf:";

	for (size_t at = -address % 16; at + 16 <= bytes.size; at += 16)
		if (!memcmp(bytes.base + at, magic, sizeof(magic) - 1) &&
		    bytes.base[at + sizeof(magic) - 1] == word)
			return true;
	return false;
}

bool go_is_in(const struct elf_file *file)
{
	scoped_vec area_vec areas = areas_of(file, (const char *[]){ NULL }, PF_W);

	vec_for_each(area, &areas)
		if (has_build_info(area->bytes, area->address, elf_file_word(file)))
			return true;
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
	static const char *const homes[] = { ".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro",
					     NULL };
	static const char magic_tail[] = "\xff\xff\xff\x00\x00";
	scoped_vec area_vec areas = areas_of(file, homes, PF_R);

	vec_for_each(area, &areas)
		for (size_t at = 0; at + 8 <= area->bytes.size; at += 4)
			if (!memcmp(area->bytes.base + at + 1, magic_tail,
				    sizeof(magic_tail) - 1) &&
			    has_table_at(file, area->address + at))
				return area->address + at;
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
	static const char *const homes[] = { ".go.module", ".noptrdata", NULL };
	scoped_vec area_vec areas = areas_of(search->file, homes, PF_W);
	struct cursor relocations = search->relocations;
	Elf64_Rela rela;

	vec_for_each(area, &areas) {
		struct cursor c = area->bytes;

		while (cursor_left(&c))
			if (cursor_uint(&c, search->word) == location->table &&
			    read_module(search, area->address + c.at - search->word, location))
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
