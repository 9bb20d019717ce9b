#include "elf/dynamic.h"

#include "elf/arch.h"
#include "elf/assembly.h"

#define MAX_NOTE_SEGMENTS 16
#define PLT_ALIGNMENT 16UL
/* The most that a PLT has for one function, and for its header and stubs of other kinds. */
#define PLT_BYTES_PER_SLOT 32
#define PLT_OTHER_BYTES 4096
#define SHORT_STUB_SIZE 8

struct tables {
	struct elf_file *file;
	struct cursor entries; /* of PT_DYNAMIC */
};

/* 0 if there is no such entry. */
static uint64_t entry_value(const struct tables *tables, uint64_t wanted)
{
	struct cursor c = tables->entries;
	size_t word = elf_file_word(tables->file);

	for (uint64_t tag; (tag = cursor_uint(&c, word)) != DT_NULL;) {
		uint64_t value = cursor_uint(&c, word);

		if (tag == wanted)
			return value;
	}
	return 0;
}

/* Empty for address 0, which stands for none. It ends early if the segment does. */
static struct cursor bytes_at(const struct elf_file *file, uint64_t address, uint64_t size)
{
	struct cursor rest = elf_file_at(file, address);

	return cursor_over(rest.base, address ? MIN(size, rest.size) : 0);
}

static size_t add(struct elf_file *file, const char *name, GElf_Shdr header, uint64_t address,
		  uint64_t size)
{
	struct cursor bytes = bytes_at(file, address, size);

	header.sh_addr = address;
	header.sh_offset = bytes.size ? bytes.base - file->bytes.base : 0;
	header.sh_flags |= SHF_ALLOC;
	return assembly_add(file, name, header, bytes);
}

/* ---- Symbols. Nothing says how many there are, but a hash table covers those that are defined
 * ---- */

static uint64_t count_by_hash(const struct tables *tables)
{
	uint64_t address = entry_value(tables, DT_HASH);
	struct cursor c = bytes_at(tables->file, address, 8);

	add(tables->file, ".hash", (GElf_Shdr){ .sh_type = SHT_HASH }, address, c.size);
	cursor_u32(&c); /* the number of buckets */
	return cursor_u32(&c);
}

/* The last symbol ends the chain of the highest bucket. An odd hash ends a chain. */
static uint64_t count_by_gnu_hash(const struct tables *tables)
{
	uint64_t address = entry_value(tables, DT_GNU_HASH), count = 0;
	struct cursor c = bytes_at(tables->file, address, UINT64_MAX);
	uint32_t buckets = cursor_u32(&c), first = cursor_u32(&c), filter_words = cursor_u32(&c);

	cursor_bytes(&c, 4 + filter_words * elf_file_word(tables->file));
	for (; buckets && !c.failed; buckets--) {
		uint32_t start = cursor_u32(&c);

		count = MAX(count, start);
	}
	if (count) {
		cursor_bytes(&c, 4 * (count - first));
		for (count++; !(cursor_u32(&c) & 1) && !c.failed;)
			count++;
	}
	if (c.failed)
		return 0;
	add(tables->file, ".gnu.hash", (GElf_Shdr){ .sh_type = SHT_GNU_HASH }, address, c.at);
	return count;
}

/* Returns how many symbols they need. The first `relative` have none, and are not read. */
static uint64_t add_relocations(const struct tables *tables, const char *name, uint64_t address,
				uint64_t size, uint64_t relative)
{
	struct cursor c = bytes_at(tables->file, address, size);
	uint64_t count = 0;
	Elf64_Rela rela;

	if (elf_file_word(tables->file) != 8)
		return 0;
	add(tables->file, name, (GElf_Shdr){ .sh_type = SHT_RELA }, address, size);
	cursor_bytes(&c, relative * sizeof(rela));
	while (cursor_copy(&c, &rela, sizeof(rela)))
		count = MAX(count, ELF64_R_SYM(rela.r_info) + 1);
	return count;
}

static void add_symbols(const struct tables *tables)
{
	struct elf_file *file = tables->file;
	uint64_t defined = count_by_hash(tables) ?: count_by_gnu_hash(tables);
	uint64_t used =
		add_relocations(tables, ".rela.dyn", entry_value(tables, DT_RELA),
				entry_value(tables, DT_RELASZ), entry_value(tables, DT_RELACOUNT));
	uint64_t called = add_relocations(tables, ".rela.plt", entry_value(tables, DT_JMPREL),
					  entry_value(tables, DT_PLTRELSZ), 0);
	uint64_t count = MAX(defined, MAX(used, called));
	size_t names = add(file, ".dynstr", (GElf_Shdr){ .sh_type = SHT_STRTAB },
			   entry_value(tables, DT_STRTAB), entry_value(tables, DT_STRSZ));

	add(file, ".dynsym", (GElf_Shdr){ .sh_type = SHT_DYNSYM, .sh_link = names },
	    entry_value(tables, DT_SYMTAB), gelf_fsize(file->elf, ELF_T_SYM, count, EV_CURRENT));
	add(file, ".gnu.version", (GElf_Shdr){ .sh_type = SHT_GNU_versym },
	    entry_value(tables, DT_VERSYM), 2 * count);
}

/* ---- The PLT. No entry gives its address, but until they are bound its slots point into it ----
 */

struct slots {
	uint64_t first, last, count;
	uint64_t lowest_target;
};

static struct slots find_slots(const struct elf_file *file)
{
	struct cursor c = elf_section_bytes(elf_file_section(file, ".rela.plt"));
	struct slots slots = { .first = UINT64_MAX, .lowest_target = UINT64_MAX };
	Elf64_Rela rela;

	while (cursor_copy(&c, &rela, sizeof(rela))) {
		struct cursor slot = elf_file_at(file, rela.r_offset);
		uint64_t target = cursor_u64(&slot);
		uint32_t type = ELF64_R_TYPE(rela.r_info);

		if (type != arch_relocations.jump_slot && type != arch_relocations.indirect)
			continue;
		slots.count++;
		slots.first = MIN(slots.first, rela.r_offset);
		slots.last = MAX(slots.last, rela.r_offset);
		/* Some linkers start an indirect function's slot at 0, or at its resolver. */
		if (target && target != (uint64_t)rela.r_addend)
			slots.lowest_target = MIN(slots.lowest_target, target);
	}
	return slots;
}

static bool jumps_through(struct cursor stub, uint64_t section_address, const struct slots *slots)
{
	for (; cursor_left(&stub); cursor_u8(&stub)) {
		uint64_t slot = arch_stub_slot(stub, section_address);

		if (slot >= slots->first && slot <= slots->last)
			return true;
	}
	return false;
}

/* Up to the last stub that uses one of the slots. That takes in .plt.sec, where there is one. */
static size_t plt_size(const struct elf_section *plt, const struct slots *slots)
{
	struct cursor code = elf_section_bytes(plt);
	size_t first, size = arch_stub_size(plt, &first), end = 0;

	cursor_bytes(&code, first);
	for (uint64_t found = 0; found < slots->count && cursor_left(&code);) {
		if (jumps_through(cursor_take(&code, MIN(size, cursor_left(&code))),
				  plt->header.sh_addr, slots)) {
			found++;
			end = code.at;
		}
	}
	return end;
}

/* .plt.got follows, with a bare jump for each function whose address is also taken. */
static size_t short_stubs_size(const struct elf_file *file, uint64_t address)
{
	struct cursor code = elf_file_at(file, address);
	size_t size = 0;

	while (arch_stub_slot(cursor_at(&code, size), address))
		size += SHORT_STUB_SIZE;
	/* A single one could be the first function of .text. */
	return size > SHORT_STUB_SIZE ? size : 0;
}

static void add_plt(struct elf_file *file)
{
	const GElf_Shdr code = { .sh_type = SHT_PROGBITS, .sh_flags = SHF_EXECINSTR };
	struct slots slots = find_slots(file);
	uint64_t start = slots.lowest_target & -PLT_ALIGNMENT;

	if (!elf_file_code_at(file, start))
		return;
	add(file, ".got.plt", (GElf_Shdr){ .sh_type = SHT_PROGBITS }, slots.first,
	    slots.last - slots.first + 8);
	if (!add(file, ".plt", code, start, slots.count * PLT_BYTES_PER_SLOT + PLT_OTHER_BYTES))
		return;

	size_t size = plt_size(&vec_last(&file->sections), &slots);

	assembly_shorten(&vec_last(&file->sections), size);
	if (size)
		add(file, ".plt.got", code, start + size, short_stubs_size(file, start + size));
}

void dynamic_add_sections(struct elf_file *file)
{
	const GElf_Phdr *dynamic = elf_file_segment_of_type(file, PT_DYNAMIC);
	size_t notes = 0;

	vec_for_each(segment, &file->segments) {
		struct cursor rest = cursor_at(&file->bytes, segment->p_offset);
		GElf_Shdr header = { .sh_type = SHT_NOTE,
				     .sh_offset = segment->p_offset,
				     .sh_addralign = segment->p_align };

		if (segment->p_type == PT_NOTE && notes++ < MAX_NOTE_SEGMENTS)
			assembly_add(file, ".note", header, cursor_take(&rest, segment->p_filesz));
	}
	if (!dynamic)
		return;

	struct tables tables = { file, bytes_at(file, dynamic->p_vaddr, dynamic->p_filesz) };

	add(file, ".dynamic", (GElf_Shdr){ .sh_type = SHT_DYNAMIC }, dynamic->p_vaddr,
	    dynamic->p_filesz);
	add_symbols(&tables);
	if (arch_owns(file))
		add_plt(file);
}
