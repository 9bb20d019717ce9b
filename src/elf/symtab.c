#include "elf/symtab.h"

#include "base/sort.h"

#define VERSION_HIDDEN 0x8000
/* How many smaller symbols may lie inside a function before an address. */
#define MAX_NESTED 16

/* The bits of a rank, from the one that matters least. Below them is the name's length. */
enum {
	RANK_UNDERSCORES = 16,
	RANK_RETIRED = 18,
	RANK_LOCAL,
	RANK_UNSIZED,
};

static uint32_t rank_of(const GElf_Sym *sym, bool retired)
{
	uint32_t local = GELF_ST_BIND(sym->st_info) == STB_LOCAL;

	return (uint32_t)!sym->st_size << RANK_UNSIZED | local << RANK_LOCAL |
	       (uint32_t)retired << RANK_RETIRED;
}

/*
 * Prefers malloc to __libc_malloc and __GI___libc_malloc, and free to the retired cfree. Only
 * aliases are ranked by name, so most of a large file's names are never read.
 */
static uint32_t rank_with_name(const struct symbol *symbol)
{
	const char *name = symbol->name;
	size_t length = strcspn(name, "@");
	uint32_t underscores = MIN(strspn(name, "_"), 3);
	uint32_t retired = name[length] && name[length + 1] != '@';

	if (symbol->is_plt)
		return 0;
	return symbol->rank | retired << RANK_RETIRED | underscores << RANK_UNDERSCORES |
	       MIN(length, UINT16_MAX);
}

/* Where the section of a symbol that names code ends; 0 for any other symbol. */
static uint64_t code_end(const struct elf_file *file, const GElf_Sym *sym)
{
	int type = GELF_ST_TYPE(sym->st_info);

	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
	    sym->st_shndx == SHN_UNDEF || sym->st_shndx >= SHN_LORESERVE)
		return 0;
	/* Its index is of a section header that is gone. */
	if (file->is_assembled) {
		const GElf_Phdr *segment = elf_file_code_at(file, sym->st_value);

		return segment ? segment->p_vaddr + segment->p_filesz : 0;
	}
	if (sym->st_shndx >= file->sections.count)
		return 0;

	const GElf_Shdr *section = &file->sections.items[sym->st_shndx].header;

	return (section->sh_flags & SHF_EXECINSTR) &&
			       sym->st_value - section->sh_addr < section->sh_size
		       ? section->sh_addr + section->sh_size
		       : 0;
}

/* Not mold's "name$plt", an assembler's ".L" labels, or arm64's marks of code and data. None
 * of those has a size, so most names need not be read. */
static bool names_a_function(const GElf_Sym *sym, const char *name)
{
	if (GELF_ST_TYPE(sym->st_info) == STT_FUNC && sym->st_size)
		return sym->st_name;

	bool is_mark = name[0] == '$' && (name[1] == 'x' || name[1] == 'd') &&
		       (!name[2] || name[2] == '.');

	return *name && *name != '.' && !is_mark && !strstr(name, "$plt");
}

static void add_table(struct symtab *symtab, const struct elf_file *file, uint32_t type)
{
	const struct elf_section *table = elf_file_section_of_type(file, type);
	const struct elf_section *versioning = elf_file_section_of_type(file, SHT_GNU_versym);
	struct cursor versions = elf_section_bytes(type == SHT_DYNSYM ? versioning : NULL);
	Elf_Data *data = elf_section_bytes(table).size ? elf_getdata(table->scn, NULL) : NULL;
	GElf_Sym sym;

	for (int i = 0; data && gelf_getsym(data, i, &sym); i++) {
		bool retired = cursor_u16(&versions) & VERSION_HIDDEN;
		uint64_t end = code_end(file, &sym);
		const char *name =
			end ? elf_strptr(file->elf, table->header.sh_link, sym.st_name) : NULL;

		if (!name || !names_a_function(&sym, name))
			continue;

		/* With no size it runs to the next symbol, which a partial table may lack. */
		uint64_t bound = type == SHT_SYMTAB ? end : sym.st_value + 1;

		vec_push(&symtab->symbols,
			 (struct symbol){
				 .start = sym.st_value,
				 .end = sym.st_size ? sym.st_value + sym.st_size : bound,
				 .name = name,
				 .rank = rank_of(&sym, retired),
				 .sized = sym.st_size,
			 });
	}
}

void symtab_add_file(struct symtab *symtab, const struct elf_file *file)
{
	add_table(symtab, file, SHT_SYMTAB);
	add_table(symtab, file, SHT_DYNSYM);
}

static int compare_aliases(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return COMPARE(rank_with_name(a), rank_with_name(b)) ?: strcmp(a->name, b->name);
}

static void sort_symbols(struct symtab *symtab)
{
	struct symbol *symbols = symtab->symbols.items;

	vec_sort_by_address(&symtab->symbols);
	for (size_t first = 0, end = 1; first < symtab->symbols.count; first = end++) {
		while (end < symtab->symbols.count && symbols[end].start == symbols[first].start)
			end++;
		if (end - first > 1)
			qsort(symbols + first, end - first, sizeof(*symbols), compare_aliases);
	}
}

void symtab_finish(struct symtab *symtab)
{
	struct symbol *last = NULL;
	uint64_t covered = 0;
	size_t kept = 0;

	sort_symbols(symtab);
	vec_for_each(symbol, &symtab->symbols) {
		if (last && last->start == symbol->start) {
			if (last->sized == symbol->sized)
				last->end = MAX(last->end, symbol->end);
			continue;
		}
		if (!symbol->sized && symbol->start < covered)
			continue; /* a label inside a function */
		if (last && !last->sized)
			last->end = MIN(last->end, symbol->start);
		if (symbol->sized)
			covered = MAX(covered, symbol->end);
		last = &symtab->symbols.items[kept++];
		*last = *symbol;
	}
	symtab->symbols.count = kept;
}

void symtab_deinit(struct symtab *symtab)
{
	vec_free(&symtab->symbols);
}

const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address)
{
	size_t after = vec_rank(&symtab->symbols, address);

	for (size_t back = 1; back <= MIN(after, MAX_NESTED); back++)
		if (address < symtab->symbols.items[after - back].end)
			return &symtab->symbols.items[after - back];
	return NULL;
}
