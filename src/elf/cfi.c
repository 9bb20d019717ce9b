#include "elf/cfi.h"

#include <dwarf.h>

#include "base/sort.h"

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70
#define LENGTH_IS_64 0xffffffff
#define KNOWN_CIES 13 /* a prime, since their positions are aligned */

uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *c, uint8_t encoding)
{
	uint64_t base = (encoding & ENCODING_BASE) == DW_EH_PE_pcrel ? section->address + c->at : 0;

	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return base + cursor_uint(c, section->pointer_size);
	case DW_EH_PE_uleb128:
		return base + cursor_uleb(c);
	case DW_EH_PE_sleb128:
		return base + cursor_sleb(c);
	case DW_EH_PE_udata2:
		return base + cursor_u16(c);
	case DW_EH_PE_sdata2:
		return base + (int16_t)cursor_u16(c);
	case DW_EH_PE_udata4:
		return base + cursor_u32(c);
	case DW_EH_PE_sdata4:
		return base + (int32_t)cursor_u32(c);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + cursor_u64(c);
	default:
		cursor_fail(c);
		return 0;
	}
}

#define IS_CIE UINT64_MAX

/* Steps over one record and returns its body. *cie is where its CIE is, or IS_CIE. */
static struct cursor read_record(const struct cfi_section *section, struct cursor *c, uint64_t *cie)
{
	uint64_t length = cursor_u32(c);
	bool wide = length == LENGTH_IS_64;
	struct cursor body = cursor_take(c, wide ? cursor_u64(c) : length);
	size_t here = body.at;
	uint64_t id = cursor_uint(&body, wide && !section->is_eh_frame ? 8 : 4);

	if (section->is_eh_frame)
		*cie = id ? here - id : IS_CIE;
	else
		*cie = id == UINT32_MAX ? IS_CIE : id;
	return body;
}

static void read_augmentation(const struct cfi_section *section, const char *letters,
			      struct cursor data, struct cfi_entry *entry)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			entry->encoding = cursor_u8(&data);
		else if (*letters == 'S')
			entry->is_signal = true;
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'P')
			cfi_read_pointer(section, &data, cursor_u8(&data));
	}
}

/* *augmented says whether its FDEs carry augmentation data. */
static bool read_cie(const struct cfi_section *section, uint64_t position, struct cfi_entry *entry,
		     bool *augmented)
{
	struct cursor at = cursor_at(&section->bytes, position);
	uint64_t cie;
	struct cursor c = read_record(section, &at, &cie);
	uint8_t version = cursor_u8(&c);
	const char *letters = cursor_string(&c);

	*entry = (struct cfi_entry){ .encoding = DW_EH_PE_absptr };
	if (version >= 4)
		cursor_u16(&c); /* the sizes of an address and a segment selector */
	entry->code_factor = cursor_uleb(&c);
	entry->data_factor = cursor_sleb(&c);
	entry->return_column = version == 1 ? cursor_u8(&c) : cursor_uleb(&c);
	*augmented = letters[0] == 'z';
	if (*augmented)
		read_augmentation(section, letters + 1, cursor_take(&c, cursor_uleb(&c)), entry);
	entry->initial = c;
	return !c.failed && cie == IS_CIE && (*augmented || !letters[0]);
}

/* Completes an entry that has its CIE's part. */
static bool read_fde(const struct cfi_section *section, struct cursor c, bool augmented,
		     struct cfi_entry *entry)
{
	entry->start = cfi_read_pointer(section, &c, entry->encoding);
	entry->end =
		entry->start + cfi_read_pointer(section, &c, entry->encoding & ENCODING_FORMAT);
	if (augmented)
		cursor_bytes(&c, cursor_uleb(&c));
	entry->program = c;
	return !c.failed && entry->start < entry->end;
}

bool cfi_read_entry(const struct cfi_section *section, size_t position, struct cfi_entry *entry)
{
	struct cursor at = cursor_at(&section->bytes, position);
	uint64_t cie;
	struct cursor body = read_record(section, &at, &cie);
	bool augmented;

	return cie != IS_CIE && read_cie(section, cie, entry, &augmented) &&
	       read_fde(section, body, augmented, entry);
}

/* A linker merges equal CIEs, so a program's many FDEs refer to a few. */
struct known_cie {
	uint64_t position;
	bool is_valid, augmented;
	struct cfi_entry entry;
};

static void index_section(struct cfi *cfi, uint32_t index)
{
	const struct cfi_section *section = &cfi->sections[index];
	struct known_cie known[KNOWN_CIES] = {};
	struct cursor c = section->bytes;

	while (cursor_left(&c) && c.at < UINT32_MAX) {
		uint32_t position = c.at;
		uint64_t at;
		struct cursor body = read_record(section, &c, &at);
		struct known_cie *cie = &known[at % KNOWN_CIES];

		/* A record too short for an id is the terminator. */
		if (body.failed)
			break;
		if (at == IS_CIE)
			continue;
		if (!cie->is_valid || cie->position != at) {
			cie->position = at;
			cie->is_valid = read_cie(section, at, &cie->entry, &cie->augmented);
		}
		/* The linker leaves the entries of discarded functions at address 0. */
		if (cie->is_valid && read_fde(section, body, cie->augmented, &cie->entry) &&
		    cie->entry.start)
			vec_push(&cfi->functions,
				 (struct cfi_function){ cie->entry.start, cie->entry.end, position,
							index });
	}
}

/* A file may have lost its section headers; the loader's own pointer is still there. */
static void find_eh_frame(struct cfi_section *section, const struct elf_file *file)
{
	const struct elf_section *named = elf_file_section(file, ".eh_frame");
	const GElf_Phdr *header = elf_file_segment_of_type(file, PT_GNU_EH_FRAME);

	if (named) {
		section->address = named->header.sh_addr;
		section->bytes = elf_section_bytes(named);
	} else if (header) {
		struct cursor c = elf_file_at(file, header->p_vaddr);
		uint8_t encoding = cursor_u32(&c) >> 8;

		section->address = header->p_vaddr;
		section->address = cfi_read_pointer(section, &c, encoding);
		if (!c.failed)
			section->bytes = elf_file_at(file, section->address);
	}
}

static void drop_overlaps(struct cfi *cfi)
{
	size_t kept = 0;

	vec_for_each(function, &cfi->functions) {
		struct cfi_function *last = kept ? &cfi->functions.items[kept - 1] : NULL;

		if (last && last->start == function->start)
			continue;
		/* A signal trampoline's entry starts a byte early, perhaps in its neighbour. */
		if (last)
			last->end = MIN(last->end, function->start);
		cfi->functions.items[kept++] = *function;
	}
	cfi->functions.count = kept;
}

void cfi_init(struct cfi *cfi, const struct elf_file *file, bool with_debug_frame)
{
	unsigned int pointer_size = elf_file_word(file);

	*cfi = (struct cfi){
		.sections = { { .pointer_size = pointer_size, .is_eh_frame = true },
			      { .pointer_size = pointer_size } },
	};
	find_eh_frame(&cfi->sections[0], file);
	if (with_debug_frame)
		cfi->sections[1].bytes = elf_section_bytes(elf_file_section(file, ".debug_frame"));
	for (uint32_t i = 0; i < ARRAY_SIZE(cfi->sections); i++)
		index_section(cfi, i);
	vec_sort_by_address(&cfi->functions);
	drop_overlaps(cfi);
}

void cfi_deinit(struct cfi *cfi)
{
	vec_free(&cfi->functions);
}

const struct cfi_function *cfi_function_from(const struct cfi *cfi, uint64_t address)
{
	size_t next = vec_rank(&cfi->functions, address);

	if (next && address < cfi->functions.items[next - 1].end)
		next--;
	return next < cfi->functions.count ? &cfi->functions.items[next] : NULL;
}
