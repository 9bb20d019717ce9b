#include "elf/exports.h"

#include "elf/cfi.h"

static void search_table(const struct elf_file *file, uint32_t type, struct wanted_symbol *wanted,
			 size_t count)
{
	const struct elf_section *table = elf_file_section_of_type(file, type);
	Elf_Data *data = elf_section_bytes(table).size ? elf_getdata(table->scn, NULL) : NULL;
	GElf_Sym sym;

	if (!data || table->header.sh_link >= file->sections.count)
		return;

	/* Far quicker than the search, for the many files that have no such name. */
	struct cursor names = elf_section_bytes(&file->sections.items[table->header.sh_link]);

	if (!names.size || !memmem(names.base, names.size, wanted->name, strlen(wanted->name)))
		return;

	for (int i = 0; gelf_getsym(data, i, &sym); i++) {
		const char *name =
			sym.st_shndx == SHN_UNDEF
				? NULL
				: elf_strptr(file->elf, table->header.sh_link, sym.st_name);

		for (size_t k = 0; name && k < count; k++)
			if (*name == *wanted[k].name && !strcmp(name, wanted[k].name))
				wanted[k] = (struct wanted_symbol){ wanted[k].name, sym.st_value,
								    sym.st_size };
	}
}

/* A runtime exports these for its extensions and debuggers, so they survive stripping. */
void exports_find(const struct elf_file *file, struct wanted_symbol *wanted, size_t count)
{
	search_table(file, elf_file_section_of_type(file, SHT_DYNSYM) ? SHT_DYNSYM : SHT_SYMTAB,
		     wanted, count);
}

void exports_find_hidden(const struct elf_file *file, struct wanted_symbol *wanted, size_t count)
{
	search_table(file, SHT_SYMTAB, wanted, count);
}

struct file_range exports_largest_gap(const struct elf_file *file)
{
	struct file_range largest = {};
	struct cfi cfi;

	cfi_init(&cfi, file, false);
	for (size_t i = 1; i < cfi.functions.count; i++) {
		uint64_t start = cfi.functions.items[i - 1].end, end = cfi.functions.items[i].start;
		const GElf_Phdr *code = end - start > largest.end - largest.start
						? elf_file_code_at(file, start)
						: NULL;

		if (code && code == elf_file_code_at(file, end))
			largest = (struct file_range){ start - code->p_vaddr + code->p_offset,
						       end - code->p_vaddr + code->p_offset };
	}
	cfi_deinit(&cfi);
	return largest;
}
