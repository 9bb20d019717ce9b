/* An ELF file through libelf: its segments, its sections, and its bytes by address. */
#pragma once

#include <gelf.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "elf/info.h"

struct elf_section {
	Elf_Scn *scn;
	const char *name;
	GElf_Shdr header;
	bool is_64_bit;
	void *unpacked; /* its contents, if they were unpacked here and not by libelf */
};

struct elf_file {
	Elf *elf; /* NULL if the file is no ELF */
	GElf_Ehdr header;
	struct cursor bytes;
	VEC(GElf_Phdr) segments;
	VEC(struct elf_section) sections; /* by index */
	void *owned;			  /* the memory behind `elf`, if it is not a mapping */
	int fd;				  /* borrowed */
	/* If its sections were put together in memory, as they are for a file that has none: */
	bool is_assembled;
	Elf *original; /* which has the mapping behind `bytes` */
	struct buffer section_names;
};

#define scoped_elf_file scoped(elf_file_close) struct elf_file

/* False for a file that is no ELF; `file` can still be used, and is empty. `fd` must outlive it. */
bool elf_file_open(struct elf_file *file, int fd);

/* The same for the xz-compressed symbol file that MiniDebugInfo embeds in `outer`. */
bool elf_file_open_embedded(struct elf_file *file, struct elf_file *outer);
void elf_file_close(struct elf_file *file);

/* Unmaps the pages that were read, as after a pass over a whole table. Pointers stay valid. */
void elf_file_release_pages(const struct elf_file *file);

/* NULL unless it has contents. */
struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
const GElf_Phdr *elf_file_segment_of_type(const struct elf_file *file, uint32_t type);

/* The section's contents, decompressed. Empty for NULL. */
struct cursor elf_section_bytes(const struct elf_section *section);

/* The bytes from a virtual address to the end of its segment. Empty if it is in none. */
struct cursor elf_file_at(const struct elf_file *file, uint64_t address);

/* The executable segment that holds a virtual address or a file offset, or NULL. */
const GElf_Phdr *elf_file_code_at(const struct elf_file *file, uint64_t address);
const GElf_Phdr *elf_file_code_at_offset(const struct elf_file *file, uint64_t offset);

void elf_file_build_id(const struct elf_file *file, struct build_id *id);
bool elf_file_has_dwarf(const struct elf_file *file);

/* libdw's handle on the file's DWARF, or NULL. */
struct Dwarf *elf_file_begin_dwarf(const struct elf_file *file);

/* The size of an address. */
static inline size_t elf_file_word(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static inline bool elf_segment_is_code(const GElf_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}
