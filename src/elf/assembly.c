#include "elf/assembly.h"

#define NAMES_INDEX 1

static Elf_Type data_type(const GElf_Shdr *header)
{
	if (header->sh_type == SHT_NOTE)
		return header->sh_addralign == 8 ? ELF_T_NHDR8 : ELF_T_NHDR;
	return header->sh_type == SHT_DYNSYM ? ELF_T_SYM : ELF_T_BYTE;
}

static void set_bytes(struct elf_section *section, const void *bytes, size_t size)
{
	Elf_Data *data = elf_getdata(section->scn, NULL);

	data->d_buf = (void *)bytes;
	data->d_size = section->header.sh_size = size;
	data->d_type = data_type(&section->header);
	gelf_update_shdr(section->scn, &section->header);
}

static bool add_empty(struct elf_file *file, const char *name, GElf_Shdr header)
{
	Elf_Scn *scn = elf_newscn(file->elf);

	if (!scn || !elf_newdata(scn))
		return false;
	header.sh_name = file->section_names.count;
	buffer_add(&file->section_names, name, strlen(name) + 1);
	vec_push(&file->sections,
		 (struct elf_section){ .scn = scn, .name = name, .header = header });
	set_bytes(&file->sections.items[NAMES_INDEX], file->section_names.items,
		  file->section_names.count);
	return true;
}

bool assembly_begin(struct elf_file *file, const struct elf_file *like)
{
	GElf_Ehdr header = like->header;

	/* libelf wants a descriptor, but only elf_update() would use it. */
	file->elf = elf_begin(like->fd, ELF_C_WRITE, NULL);
	file->header = header;
	file->is_assembled = true;
	header.e_shstrndx = NAMES_INDEX;
	vec_push(&file->sections, (struct elf_section){ .name = "" });
	return gelf_newehdr(file->elf, header.e_ident[EI_CLASS]) &&
	       gelf_update_ehdr(file->elf, &header) &&
	       add_empty(file, "", (GElf_Shdr){ .sh_type = SHT_STRTAB });
}

size_t assembly_add(struct elf_file *file, const char *name, GElf_Shdr header, struct cursor bytes)
{
	if (!cursor_left(&bytes) || !add_empty(file, name, header))
		return 0;
	set_bytes(&vec_last(&file->sections), bytes.base + bytes.at, cursor_left(&bytes));
	return file->sections.count - 1;
}

void assembly_shorten(struct elf_section *section, size_t size)
{
	set_bytes(section, elf_section_bytes(section).base, MIN(size, section->header.sh_size));
}
