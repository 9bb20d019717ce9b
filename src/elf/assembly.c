#include "elf/assembly.h"

#define NAMES_INDEX 1
#define MAX_SECTIONS 32

static Elf_Type data_type(const GElf_Shdr *header)
{
	if (header->sh_type == SHT_NOTE)
		return header->sh_addralign == 8 ? ELF_T_NHDR8 : ELF_T_NHDR;
	return header->sh_type == SHT_DYNSYM ? ELF_T_SYM : ELF_T_BYTE;
}

/* libdw takes the raw data from 0.189 on, and the translated data before. They are the same here.
 */
static void set_bytes(struct elf_section *section, const void *bytes, size_t size)
{
	Elf_Data *raw = elf_rawdata(section->scn, NULL), *data = elf_getdata(section->scn, NULL);

	data->d_buf = raw->d_buf = (void *)bytes;
	data->d_size = raw->d_size = section->header.sh_size = size;
	data->d_type = data_type(&section->header);
	gelf_update_shdr(section->scn, &section->header);
}

static bool add_empty(struct elf_file *file, const char *name, GElf_Shdr header)
{
	Elf_Scn *scn = elf_getscn(file->elf, file->sections.count);

	if (!scn || !elf_rawdata(scn, NULL) || !elf_getdata(scn, NULL))
		return false;
	header.sh_name = file->section_names.count;
	buffer_add(&file->section_names, name, strlen(name) + 1);
	vec_push(&file->sections,
		 (struct elf_section){ .scn = scn, .name = name, .header = header });
	set_bytes(&file->sections.items[NAMES_INDEX], file->section_names.items,
		  file->section_names.count);
	return true;
}

/* A file of nothing but empty sections. libelf gives raw data only for those that it has read. */
struct image {
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	};
	Elf64_Shdr sections[MAX_SECTIONS];
};

#define EMPTY_HEADER(type, section_type)                                                           \
	(type)                                                                                     \
	{                                                                                          \
		.e_shoff = offsetof(struct image, sections), .e_shentsize = sizeof(section_type),  \
		.e_shnum = MAX_SECTIONS, .e_shstrndx = NAMES_INDEX                                 \
	}

bool assembly_begin(struct elf_file *file, const struct elf_file *like)
{
	struct image *image = mem_new(struct image);

	if (elf_file_word(like) == 8)
		image->wide = EMPTY_HEADER(Elf64_Ehdr, Elf64_Shdr);
	else
		image->narrow = EMPTY_HEADER(Elf32_Ehdr, Elf32_Shdr);
	memcpy(image, like->header.e_ident, EI_NIDENT);
	file->owned = image;
	file->elf = elf_memory(file->owned, sizeof(*image));
	file->header = like->header;
	file->is_assembled = true;
	vec_push(&file->sections, (struct elf_section){ .name = "" });
	return add_empty(file, "", (GElf_Shdr){ .sh_type = SHT_STRTAB });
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
