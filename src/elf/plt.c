#include "elf/plt.h"

#include "base/map.h"
#include "elf/arch.h"
#include "elf/gaps.h"

static uint64_t relative_count(const struct elf_file *file)
{
	struct cursor c = elf_section_bytes(elf_file_section_of_type(file, SHT_DYNAMIC));
	Elf64_Dyn entry;

	while (cursor_copy(&c, &entry, sizeof(entry)))
		if (entry.d_tag == DT_RELACOUNT)
			return entry.d_un.d_val;
	return 0;
}

struct cursor plt_relocations(const struct elf_file *file, const struct elf_section *section)
{
	bool wanted = section->header.sh_type == SHT_RELA && (section->header.sh_flags & SHF_ALLOC);
	struct cursor c = elf_section_bytes(wanted ? section : NULL);

	if (wanted && strcmp(section->name, ".rela.plt") != 0)
		cursor_bytes(&c, relative_count(file) * sizeof(Elf64_Rela));
	return c;
}

static const char *target_of(const struct symtab *symtab, const struct elf_file *file,
			     const struct elf_section *dynsym, const Elf64_Rela *rela)
{
	uint32_t type = ELF64_R_TYPE(rela->r_info);
	GElf_Sym sym;

	if (type == arch_relocations.indirect) {
		const struct symbol *resolver = symtab_find(symtab, rela->r_addend);

		return resolver ? resolver->name : NULL;
	}
	if ((type != arch_relocations.jump_slot && type != arch_relocations.global) || !dynsym ||
	    !gelf_getsym(elf_getdata(dynsym->scn, NULL), (int)ELF64_R_SYM(rela->r_info), &sym))
		return NULL;
	return elf_strptr(file->elf, dynsym->header.sh_link, sym.st_name);
}

static void read_slots(const struct symtab *symtab, const struct elf_file *file, struct map *slots)
{
	const struct elf_section *dynsym = elf_file_section_of_type(file, SHT_DYNSYM);
	Elf64_Rela rela;

	vec_for_each(section, &file->sections) {
		struct cursor c = plt_relocations(file, section);

		while (cursor_copy(&c, &rela, sizeof(rela))) {
			const char *name = target_of(symtab, file, dynsym, &rela);

			if (name && *name)
				map_set(slots, rela.r_offset, (void *)name);
		}
	}
}

static const char *stub_target(struct cursor stub, uint64_t section_address,
			       const struct map *slots)
{
	for (; cursor_left(&stub); cursor_u8(&stub)) {
		uint64_t slot = arch_stub_slot(stub, section_address);
		const char *name = slot ? map_get(slots, slot) : NULL;

		if (name)
			return name;
	}
	return NULL;
}

static void add_stubs(struct symtab *symtab, const struct elf_section *section,
		      const struct map *slots)
{
	struct cursor code = elf_section_bytes(section);
	uint64_t address = section->header.sh_addr;
	size_t first, size = arch_stub_size(section, &first);

	cursor_bytes(&code, first);
	while (cursor_left(&code)) {
		uint64_t start = address + code.at;
		const char *name = stub_target(cursor_take(&code, MIN(size, cursor_left(&code))),
					       address, slots);

		if (name)
			vec_push(&symtab->symbols, (struct symbol){ .start = start,
								    .end = address + code.at,
								    .name = name,
								    .sized = true,
								    .is_plt = true });
	}
}

void plt_add_symbols(struct symtab *symtab, const struct elf_file *file)
{
	scoped_map slots = {};

	if (!arch_owns(file))
		return;
	read_slots(symtab, file, &slots);
	vec_for_each(section, &file->sections)
		if (elf_section_is_plt(section))
			add_stubs(symtab, section, &slots);
}

void plt_visit_imports(const struct elf_file *file,
		       void (*visit)(void *data, uint64_t address, const char *name), void *data)
{
	scoped(symtab_deinit) struct symtab stubs = {};
	scoped_map slots = {};

	read_slots(&stubs, file, &slots);
	vec_for_each(section, &file->sections)
		if (elf_section_is_plt(section))
			add_stubs(&stubs, section, &slots);
	vec_for_each(stub, &stubs.symbols)
		visit(data, stub->start, stub->name);
	for (size_t i = 0; i < slots.capacity; i++)
		if (slots.slots[i].value)
			visit(data, slots.slots[i].key, slots.slots[i].value);
}
