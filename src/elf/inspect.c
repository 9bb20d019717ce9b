#include "elf/inspect.h"

#include "base/digest.h"
#include "base/text.h"
#include "elf/cfi.h"
#include "elf/gaps.h"
#include "elf/go_locate.h"
#include "elf/go_table.h"
#include "elf/plt.h"

#define COPY_PAGE 4096UL
#define COPY_BLOCK (64 * KIB)
#define MIN_COMPILED_GAP (16 * KIB) /* a smaller one is mostly stubs or assembly */
#define MAX_CONSTANTS MIB
#define SMALL_FILE (32 * KIB) /* copied whole */

struct part {
	uint64_t start, end;
};

struct plan {
	const struct elf_file *file;
	VEC(struct part) parts;
};

static void keep(struct plan *plan, uint64_t offset, uint64_t size)
{
	uint64_t file_size = plan->file->bytes.size;

	if (offset < file_size && size)
		vec_push(&plan->parts,
			 (struct part){ offset & -COPY_PAGE,
					MIN(roundup(offset + MIN(size, file_size), COPY_PAGE),
					    file_size) });
}

static void keep_at_address(struct plan *plan, uint64_t address, uint64_t size)
{
	struct cursor bytes = elf_file_at(plan->file, address);

	if (bytes.size)
		keep(plan, bytes.base - plan->file->bytes.base, MIN(size, bytes.size));
}

static bool is_needed(const struct elf_section *section, bool with_dwarf)
{
	static const char *const names[] = {
		".eh_frame",	  ".init",	    ".fini",
		".gnu_debugdata", ".gnu_debuglink", ".gnu_debugaltlink",
	};
	const char *dwarf =
		text_after(section->name, ".debug_") ?: text_after(section->name, ".zdebug_");

	switch (section->header.sh_type) {
	case SHT_NOBITS:
		return false;
	case SHT_SYMTAB:
	case SHT_DYNSYM:
	case SHT_STRTAB:
	case SHT_NOTE:
	case SHT_DYNAMIC:
	case SHT_GNU_versym:
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(section->name, names[i]))
			return true;
	/* Locations of variables are large and of no use, but libdw unpacks what is compressed. */
	if (dwarf && with_dwarf)
		return !text_after(dwarf, "loc") || (section->header.sh_flags & SHF_COMPRESSED);
	return elf_section_is_plt(section);
}

static void keep_sections(struct plan *plan, bool with_dwarf)
{
	const struct elf_file *file = plan->file;
	const GElf_Ehdr *header = &file->header;

	keep(plan, 0, file->bytes.size <= SMALL_FILE ? SMALL_FILE : sizeof(*header));
	keep(plan, header->e_phoff, (uint64_t)header->e_phnum * header->e_phentsize);
	keep(plan, header->e_shoff, file->sections.count * header->e_shentsize);
	vec_for_each(segment, &file->segments)
		if (segment->p_type == PT_NOTE)
			keep(plan, segment->p_offset, segment->p_filesz);
	vec_for_each(section, &file->sections) {
		struct cursor relocations = plt_relocations(file, section);

		if (is_needed(section, with_dwarf) ||
		    (file->is_assembled && section->header.sh_type != SHT_RELA))
			keep(plan, section->header.sh_offset, section->header.sh_size);
		keep(plan, section->header.sh_offset + relocations.at, cursor_left(&relocations));
	}
}

/* Returns how much it kept. */
static uint64_t keep_gap(struct plan *plan, const struct go_table *go, uint64_t start, uint64_t end)
{
	/* Go's text is one run, with at most a gap on either side. */
	if (start < go->end && go->start < end) {
		if (start < go->start)
			keep_at_address(plan, start, go->start - start);
		start = go->end;
	}
	if (start >= end || end - start < MIN_GAP_SIZE)
		return 0;
	keep_at_address(plan, start, end - start);
	return end - start;
}

/* Unwind data, and the code that has none: its rows come from its bytes. */
static void keep_unwind_data(struct plan *plan, const struct go_table *go)
{
	const GElf_Phdr *header = elf_file_segment_of_type(plan->file, PT_GNU_EH_FRAME);
	const struct elf_section *constants = elf_file_section(plan->file, ".rodata");
	uint64_t largest_gap = 0;
	struct cfi cfi;

	cfi_init(&cfi, plan->file, !go->count);
	if (header)
		keep_at_address(plan, header->p_vaddr, 16);
	keep_at_address(plan, cfi.sections[0].address, cfi.sections[0].bytes.size);

	vec_for_each(segment, &plan->file->segments) {
		uint64_t at = segment->p_vaddr, end = at + segment->p_filesz;

		while (elf_segment_is_code(segment) && at < end) {
			const struct cfi_function *function = cfi_function_from(&cfi, at);

			uint64_t kept =
				keep_gap(plan, go, at, function ? MIN(function->start, end) : end);

			largest_gap = MAX(largest_gap, kept);
			at = function ? function->end : end;
		}
	}
	/* Compilers put jump tables there. Without them, most cases are still found by probing. */
	if (constants && largest_gap >= MIN_COMPILED_GAP &&
	    constants->header.sh_size <= MAX_CONSTANTS)
		keep(plan, constants->header.sh_offset, constants->header.sh_size);
	cfi_deinit(&cfi);
}

static void keep_go_table(struct plan *plan, const struct go_table *go,
			  const struct go_location *location)
{
	uint64_t table_size, funcdata_size;

	if (!go->count)
		return;
	go_table_extent(go, &table_size, &funcdata_size);
	keep_at_address(plan, location->table, table_size);
	if (location->funcdata)
		keep_at_address(plan, location->funcdata, funcdata_size);
}

/* Returns the size of the parts once those that touch are joined. */
static uint64_t join_parts(struct plan *plan)
{
	uint64_t total = 0;
	size_t kept = 0;

	vec_sort(&plan->parts, vec_compare_first_u64);
	vec_for_each(part, &plan->parts) {
		struct part *last = kept ? &plan->parts.items[kept - 1] : NULL;

		if (last && part->start <= last->end)
			last->end = MAX(last->end, part->end);
		else
			plan->parts.items[kept++] = *part;
	}
	plan->parts.count = kept;
	vec_for_each(part, &plan->parts)
		total += part->end - part->start;
	return total;
}

/*
 * The digest is of the very bytes that are copied, since the file may change between two reads.
 * Reading, unlike the mapping, gives an error and no SIGBUS if the file was cut short.
 */
static bool copy_parts(const struct plan *plan, int fd, int snapshot, struct object_info *info)
{
	scoped_free char *block = mem_resize(NULL, 1, COPY_BLOCK);
	digest_state digest;

	_Static_assert(sizeof(info->digest) == DIGEST_SIZE, "the digest fits");
	digest_begin(&digest);
	digest_add(&digest, info, sizeof(*info));
	digest_add(&digest, &plan->file->bytes.size, sizeof(plan->file->bytes.size));
	vec_for_each(part, &plan->parts) {
		digest_add(&digest, part, sizeof(*part));
		for (uint64_t at = part->start; at < part->end; at += COPY_BLOCK) {
			ssize_t size = (ssize_t)MIN(part->end - at, COPY_BLOCK);

			if (pread(fd, block, size, (off_t)at) != size ||
			    pwrite(snapshot, block, size, (off_t)at) != size)
				return false;
			digest_add(&digest, block, size);
		}
	}
	digest_end(&digest, info->digest);
	return true;
}

static void read_links(const struct elf_file *file, struct object_info *info)
{
	struct cursor link = elf_section_bytes(elf_file_section(file, ".gnu_debuglink"));
	struct cursor alt = elf_section_bytes(elf_file_section(file, ".gnu_debugaltlink"));

	snprintf(info->debuglink, sizeof(info->debuglink), "%s", cursor_string(&link));
	cursor_bytes(&link, -link.at & 3);
	info->debuglink_crc = cursor_u32(&link);

	snprintf(info->alt_path, sizeof(info->alt_path), "%s", cursor_string(&alt));
	info->alt_build_id.size = MIN(cursor_left(&alt), MAX_BUILD_ID);
	cursor_copy(&alt, info->alt_build_id.bytes, info->alt_build_id.size);
}

static void find_code(const struct elf_file *file, struct object_info *info)
{
	const GElf_Phdr *first = NULL;

	vec_for_each(segment, &file->segments) {
		if (!elf_segment_is_code(segment))
			continue;
		first = first ?: segment;
		if (segment->p_vaddr - segment->p_offset != first->p_vaddr - first->p_offset)
			break;
		info->code_start = first->p_offset;
		info->code_end = first->p_offset + first->p_filesz;
		info->text_end = segment->p_offset + segment->p_filesz;
	}
}

void inspect_file(int fd, int snapshot, struct object_info *info)
{
	scoped_elf_file file = {};
	struct plan plan = { .file = &file };
	struct build_id in_first_page;
	struct go_table go;

	memset(info, 0, sizeof(*info));
	if (!elf_file_open(&file, fd))
		return;
	info->flags = OBJECT_ELF;
	info->go = go_locate(&file);
	go_table_init(&go, &file, &info->go);
	elf_file_build_id(&file, &info->build_id);
	read_links(&file, info);
	find_code(&file, info);
	inspect_first_page(file.bytes.base, MIN(file.bytes.size, COPY_PAGE), &in_first_page);
	if (build_id_equal(&in_first_page, &info->build_id))
		info->flags |= OBJECT_ID_IN_FIRST_PAGE;
	if (elf_file_section_of_type(&file, SHT_SYMTAB))
		info->flags |= OBJECT_SYMTAB;
	if (elf_file_has_dwarf(&file))
		info->flags |= OBJECT_DWARF;
	if (elf_file_section(&file, ".debug_addr"))
		info->flags |= OBJECT_MAY_BE_SPLIT;
	if (go_is_in(&file))
		info->flags |= OBJECT_GO;
	if (snapshot < 0)
		return;

	/* DWARF adds nothing to Go's table, unless there is C in the program too. */
	keep_sections(&plan, !go.count || elf_file_section(&file, ".eh_frame"));
	keep_unwind_data(&plan, &go);
	keep_go_table(&plan, &go, &info->go);

	if (join_parts(&plan) <= MAX_SNAPSHOT && copy_parts(&plan, fd, snapshot, info))
		info->flags |= OBJECT_COPIED;
	free(plan.parts.items);
}

void inspect_first_page(const void *page, size_t size, struct build_id *id)
{
	const uint64_t type_and_name = 0x00554e4700000003; /* NT_GNU_BUILD_ID, "GNU" */

	for (struct cursor c = cursor_over(page, size); cursor_left(&c); cursor_u32(&c)) {
		struct cursor note = c;
		uint32_t name_size = cursor_u32(&note);

		id->size = cursor_u32(&note);
		if (name_size == 4 && cursor_u64(&note) == type_and_name &&
		    id->size <= MAX_BUILD_ID && cursor_copy(&note, id->bytes, id->size))
			return;
	}
	id->size = 0;
}
