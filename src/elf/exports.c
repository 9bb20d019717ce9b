#include "elf/exports.h"

#include "elf/cfi_rows.h"
#include "elf/instruction.h"

#define MAX_SEARCHED_CODE 4096
#define MAX_PROLOGUE 40 /* instructions */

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

const char *exports_text_after(const struct elf_file *file, const char *text)
{
	const uint8_t *found = memmem(file->bytes.base, file->bytes.size, text, strlen(text));
	struct cursor rest = cursor_at(&file->bytes, found ? found - file->bytes.base + strlen(text)
							   : UINT64_MAX);

	return cursor_string(&rest);
}

static struct file_range to_offsets(const GElf_Phdr *code, uint64_t start, uint64_t end)
{
	return (struct file_range){ start - code->p_vaddr + code->p_offset,
				    end - code->p_vaddr + code->p_offset };
}

struct file_range exports_function_at(const struct elf_file *file, uint64_t address)
{
	const GElf_Phdr *code = elf_file_code_at(file, address);
	struct file_range range = {};
	struct cfi cfi;

	cfi_init(&cfi, file, false);

	const struct cfi_function *function = cfi_function_from(&cfi, address);

	if (code && function && function->start <= address)
		range = to_offsets(code, function->start, function->end);
	cfi_deinit(&cfi);
	return range;
}

struct rule exports_usual_rule(const struct elf_file *file, uint64_t address)
{
	struct rows rows = { .start = address, .end = address + (1 << CHUNK_SHIFT) };
	struct rule usual = {};
	uint64_t longest = 0;
	struct cfi cfi;

	cfi_init(&cfi, file, false);

	const struct cfi_function *function = cfi_function_from(&cfi, address);

	if (function && function->start == address)
		cfi_add_rows(&cfi, function, &rows);
	vec_for_each(row, &rows.list) {
		uint64_t end =
			row == &vec_last(&rows.list) ? function->end - address : row[1].offset;

		if (end > row->offset + longest) {
			longest = end - row->offset;
			usual = row->rule;
		}
	}
	free(rows.list.items);
	cfi_deinit(&cfi);
	return usual;
}

uint64_t exports_tail_call(const struct elf_file *file, const struct wanted_symbol *function)
{
	struct instruction instruction;

	for (uint64_t at = 0; at < MIN(function->size, MAX_SEARCHED_CODE);
	     at += instruction.length) {
		arch_decode(arch_convention(elf_file_word(file)),
			    elf_file_at(file, function->address + at), function->address + at,
			    &instruction);
		if (instruction.transfer == TRANSFER_JUMP &&
		    instruction.target - function->address >= function->size)
			return instruction.target;
	}
	return 0;
}

uint64_t exports_first_variable(const struct elf_file *file, uint64_t function, uint64_t known)
{
	struct instruction instruction;
	uint64_t at = function;

	for (size_t i = 0; i < MAX_PROLOGUE; i++) {
		arch_decode(arch_convention(elf_file_word(file)), elf_file_at(file, at), at,
			    &instruction);
		if (instruction.mentioned && instruction.mentioned != known)
			return instruction.mentioned;
		at = instruction.transfer == TRANSFER_CALL ? instruction.target
							   : at + instruction.length;
	}
	return 0;
}

size_t exports_tls_words(const struct elf_file *file, size_t most)
{
	const GElf_Phdr *segment = elf_file_segment_of_type(file, PT_TLS);

	return segment ? MIN(segment->p_memsz / 8, most) : 0;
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
			largest = to_offsets(code, start, end);
	}
	cfi_deinit(&cfi);
	return largest;
}
