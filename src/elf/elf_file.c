#include "elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/buffer.h"
#include "base/text.h"
#include "elf/assembly.h"
#include "elf/dynamic.h"

#define MAX_SEGMENTS 1024
#define MAX_SECTIONS (1 << 20)

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

static void read_segments(struct elf_file *file)
{
	GElf_Phdr segment;

	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_vaddr + segment.p_memsz >= segment.p_vaddr)
			vec_push(&file->segments, segment);
}

static void read_sections(struct elf_file *file)
{
	size_t names = 0;
	Elf_Scn *scn;

	elf_getshdrstrndx(file->elf, &names);
	for (size_t i = 0; i < MAX_SECTIONS && (scn = elf_getscn(file->elf, i)); i++) {
		struct elf_section section = { .scn = scn, .is_64_bit = elf_file_word(file) == 8 };

		if (!gelf_getshdr(scn, &section.header))
			break;
		section.name = elf_strptr(file->elf, names, section.header.sh_name) ?: "";
		vec_push(&file->sections, section);
	}
}

static bool adopt(struct elf_file *file, Elf *elf)
{
	size_t size = 0;

	if (!elf || !gelf_getehdr(elf, &file->header) ||
	    file->header.e_ident[EI_DATA] != ELFDATA2LSB) {
		elf_end(elf);
		return false;
	}

	const char *bytes = elf_rawfile(elf, &size);

	file->elf = elf;
	file->bytes = cursor_over(bytes, size);
	read_segments(file);
	read_sections(file);
	return true;
}

static void make_up_sections(struct elf_file *file)
{
	file->original = file->elf;
	file->sections.count = 0;
	if (assembly_begin(file, file))
		dynamic_add_sections(file);
}

bool elf_file_open(struct elf_file *file, int fd)
{
	*file = (struct elf_file){ .fd = fd };
	elf_version(EV_CURRENT);
	if (fd < 0 || !adopt(file, elf_begin(fd, ELF_C_READ_MMAP, NULL)))
		return false;
	if (file->sections.count <= 1) /* the first is always empty */
		make_up_sections(file);
	return true;
}

/* If libelf could not map the file, it has a copy. That starts within a page, so madvise() fails.
 */
void elf_file_release_pages(const struct elf_file *file)
{
	if (file->fd >= 0)
		madvise((void *)file->bytes.base, file->bytes.size, MADV_DONTNEED);
}

static bool decompress_xz(struct cursor packed, struct buffer *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MAX_DECOMPRESSED, 0);

	stream.next_in = packed.base;
	stream.avail_in = packed.size;
	while (status == LZMA_OK && out->count < MAX_DECOMPRESSED) {
		vec_reserve(out, 64 * KIB);
		stream.next_out = (uint8_t *)out->items + out->count;
		stream.avail_out = out->capacity - out->count;
		status = lzma_code(&stream, LZMA_FINISH);
		out->count = stream.total_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

bool elf_file_open_embedded(struct elf_file *file, struct elf_file *outer)
{
	struct cursor packed = elf_section_bytes(elf_file_section(outer, ".gnu_debugdata"));
	scoped_buffer image = {};

	*file = (struct elf_file){};
	if (!packed.size || !decompress_xz(packed, &image))
		return false;
	file->owned = take_ptr(image.items);
	return adopt(file, elf_memory(file->owned, image.count));
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	elf_end(file->original);
	free(file->section_names.items);
	vec_for_each(section, &file->sections)
		free(section->unpacked);
	free(file->segments.items);
	free(file->sections.items);
	free(file->owned);
	*file = (struct elf_file){};
}

struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	vec_for_each(section, &file->sections)
		if (section->header.sh_type != SHT_NOBITS && !strcmp(section->name, name))
			return section;
	return NULL;
}

struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	vec_for_each(section, &file->sections)
		if (section->header.sh_type == type)
			return section;
	return NULL;
}

const GElf_Phdr *elf_file_segment_of_type(const struct elf_file *file, uint32_t type)
{
	vec_for_each(segment, &file->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

/* libelf unpacks zstd only from 0.189, and if built so. This leaves the section as elf_compress()
 * would. */
static bool unpack_zstd(struct elf_section *section, const GElf_Chdr *packed)
{
	size_t header_size = section->is_64_bit ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr);
	Elf_Data *raw = elf_rawdata(section->scn, NULL), *data = elf_getdata(section->scn, NULL);
	scoped_free void *bytes = mem_resize(NULL, 1, MAX(packed->ch_size, 1));
	GElf_Shdr header = section->header;

	header.sh_flags &= ~SHF_COMPRESSED;
	header.sh_size = packed->ch_size;
	if (!raw ||
	    ZSTD_decompress(bytes, packed->ch_size, (char *)data->d_buf + header_size,
			    data->d_size - header_size) != packed->ch_size ||
	    !gelf_update_shdr(section->scn, &header))
		return false;
	data->d_buf = raw->d_buf = section->unpacked = take_ptr(bytes);
	data->d_size = raw->d_size = packed->ch_size;
	data->d_type = ELF_T_BYTE;
	return true;
}

/* Returns whether the section's data is plain now. Its `header` stays as it is in the file. */
static bool unpack(struct elf_section *section)
{
	GElf_Chdr packed;

	if (!gelf_getchdr(section->scn, &packed))
		return true;
	if (packed.ch_size > MAX_DECOMPRESSED)
		return false;
	return elf_compress(section->scn, 0, 0) >= 0 ||
	       (packed.ch_type == ELFCOMPRESS_ZSTD && unpack_zstd(section, &packed));
}

struct cursor elf_section_bytes(const struct elf_section *section)
{
	/* Unpacking only fills a cache. */
	if (!section || section->header.sh_type == SHT_NOBITS ||
	    !unpack((struct elf_section *)section))
		return cursor_over(NULL, 0);

	Elf_Data *data = elf_getdata(section->scn, NULL);

	return data ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

struct cursor elf_file_at(const struct elf_file *file, uint64_t address)
{
	vec_for_each(segment, &file->segments) {
		uint64_t into = address - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || into >= segment->p_filesz)
			continue;

		struct cursor at = cursor_at(&file->bytes, segment->p_offset + into);
		size_t size = MIN(cursor_left(&at), segment->p_filesz - into);

		return cursor_over(cursor_bytes(&at, size), size);
	}
	return cursor_over(NULL, 0);
}

const GElf_Phdr *elf_file_code_at(const struct elf_file *file, uint64_t address)
{
	vec_for_each(segment, &file->segments)
		if (elf_segment_is_code(segment) && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

const GElf_Phdr *elf_file_code_at_offset(const struct elf_file *file, uint64_t offset)
{
	vec_for_each(segment, &file->segments)
		if (elf_segment_is_code(segment) && offset - segment->p_offset < segment->p_filesz)
			return segment;
	return NULL;
}

void elf_file_build_id(const struct elf_file *file, struct build_id *id)
{
	const void *bytes;
	ssize_t size = file->elf ? dwelf_elf_gnu_build_id(file->elf, &bytes) : 0;

	*id = (struct build_id){};
	if (size > 0 && size <= MAX_BUILD_ID) {
		id->size = size;
		memcpy(id->bytes, bytes, size);
	}
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

Dwarf *elf_file_begin_dwarf(const struct elf_file *file)
{
	/* libdw skips a section that libelf cannot unpack. Locations of variables are of no use. */
	vec_for_each(section, &file->sections)
		if (text_after(section->name, ".debug_") &&
		    !text_after(section->name, ".debug_loc"))
			unpack(section);
	return file->elf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
}
