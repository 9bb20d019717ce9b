#include "elf/names.h"

#include "base/text.h"
#include "elf/debug_info.h"
#include "elf/demangle.h"
#include "elf/plt.h"

#define CODE_PAGE_SIZE 4096UL

/* The vDSO exports stubs that jump to functions with no symbol. Those take the stubs' names. */
static void add_vdso_targets(struct object *object)
{
	for (size_t i = 0, count = object->symtab.symbols.count; i < count; i++) {
		struct symbol symbol = object->symtab.symbols.items[i];
		struct cursor code = elf_file_at(&object->files[OBJECT_MAIN], symbol.end - 5);

		if (symbol.end - symbol.start > 9 || cursor_u8(&code) != 0xe9)
			continue;

		uint64_t target = symbol.end + (int32_t)cursor_u32(&code);
		const struct cfi_function *function = cfi_function_from(object_cfi(object), target);

		if (!function || function->start != target)
			continue;
		symbol.start = function->start;
		symbol.end = function->end;
		symbol.rank = UINT32_MAX;
		vec_push(&object->symtab.symbols, symbol);
	}
}

static bool is_vdso(const struct symtab *symtab, const struct elf_file *file)
{
	struct cursor strings = elf_section_bytes(elf_file_section(file, ".dynstr"));

	return symtab->symbols.count < 64 && strings.size &&
	       memmem(strings.base, strings.size, "linux-vdso.so", 13);
}

static const struct symtab *symtab_of(struct object *object)
{
	struct elf_file *file = &object->files[OBJECT_MAIN];
	struct symtab *symtab = &object->symtab;

	if (object->has_symtab)
		return symtab;
	object->has_symtab = true;
	symtab_add_file(symtab, file);
	symtab_add_file(symtab, &object->files[OBJECT_DEBUG]);
	if (!object->files[OBJECT_DEBUG].elf && elf_file_open_embedded(&object->embedded, file))
		symtab_add_file(symtab, &object->embedded);
	symtab_finish(symtab);
	if (is_vdso(symtab, file))
		add_vdso_targets(object);
	plt_add_symbols(symtab, file);
	symtab_finish(symtab);
	elf_file_release_pages(file);
	elf_file_release_pages(&object->files[OBJECT_DEBUG]);
	return symtab;
}

static struct debug_info *debug_info_of(struct object *object)
{
	const struct elf_file *files = object->files;

	if (!object->has_debug_info)
		object->debug_info = debug_info_create(
			&files[elf_file_has_dwarf(&files[OBJECT_DEBUG]) ? OBJECT_DEBUG
									: OBJECT_MAIN],
			&files[OBJECT_ALT]);
	object->has_debug_info = true;
	return object->debug_info;
}

/* objcopy's debug file keeps each segment's address but not its offset, so a mapping must say. */
static bool address_by_mapping(const struct elf_file *debug, uint64_t offset, uint64_t code_offset,
			       uint64_t *address)
{
	size_t candidates = 0;

	vec_for_each(segment, &debug->segments) {
		if (!elf_segment_is_code(segment))
			continue;

		/* The mapping starts below it, by less than a page of a size that is not known. */
		uint64_t lead =
			(segment->p_vaddr - code_offset) % MAX(segment->p_align, CODE_PAGE_SIZE);

		*address = segment->p_vaddr - lead + offset - code_offset;
		candidates++;
	}
	return candidates == 1;
}

static bool address_of(const struct object *object, uint64_t offset, uint64_t code_offset,
		       uint64_t *address)
{
	bool is_gone = !object->files[OBJECT_MAIN].elf;
	const struct elf_file *file = &object->files[is_gone ? OBJECT_DEBUG : OBJECT_MAIN];
	const GElf_Phdr *segment = elf_file_code_at_offset(file, offset);

	if (segment && (!is_gone || segment->p_filesz == segment->p_memsz)) {
		*address = segment->p_vaddr + offset - segment->p_offset;
		return true;
	}
	return is_gone && address_by_mapping(file, offset, code_offset, address);
}

static void write_text(struct buffer *out, const char *text)
{
	if (text)
		buffer_add(out, text, strnlen(text, MAX_NAME_LENGTH));
	buffer_add(out, "", 1);
}

enum name_form {
	FORM_SYMBOL,
	FORM_STUB,
	FORM_PLAIN
};

static void write_function(struct buffer *out, const char *name, enum name_form form,
			   enum name_style style)
{
	if (!name || form == FORM_PLAIN) {
		write_text(out, name);
		return;
	}
	demangle_symbol(out, name, style);
	write_text(out, form == FORM_STUB ? "@plt" : NULL);
}

/* By unwind data; 0 where there is none. */
static uint64_t function_start(struct object *object, uint64_t address)
{
	const struct cfi_function *function = cfi_function_from(object_cfi(object), address);

	return function && function->start <= address ? function->start : 0;
}

/* Returns how the outermost frame's name is to be read. */
static enum name_form find_frames(struct object *object, uint64_t address, source_frame_vec *frames,
				  struct split_ref *missing)
{
	if (go_table_frames(&object->go, address, frames))
		return FORM_PLAIN;

	const struct symbol *symbol = symtab_find(symtab_of(object), address);

	/* A symbol with no size ends where unwind data shows the next function. */
	if (symbol && !symbol->sized && function_start(object, address) > symbol->start)
		symbol = NULL;
	if (!(symbol && symbol->is_plt) && debug_info_of(object))
		debug_info_frames(object->debug_info, &object->split, address, frames, missing);
	if (!frames->count)
		vec_push(frames, (struct source_frame){});
	/* DWARF knows a function by its internal name; the symbol table has the public one. */
	if (symbol && (symbol->sized || !vec_last(frames).name))
		vec_last(frames).name = symbol->name;
	return symbol && symbol->is_plt ? FORM_STUB : FORM_SYMBOL;
}

void names_write(struct object *object, uint64_t offset, uint64_t code_offset, struct buffer *out)
{
	scoped_vec source_frame_vec frames = {};
	enum name_form form = FORM_PLAIN;
	struct split_ref missing = {};
	uint64_t address;

	if (address_of(object, offset, code_offset, &address)) {
		form = find_frames(object, address, &frames, &missing);
		if (!vec_last(&frames).name)
			offset -= address - (function_start(object, address) ?: address);
	} else {
		vec_push(&frames, (struct source_frame){});
	}

	buffer_add(out, &offset, sizeof(offset));
	buffer_add(out, &(uint32_t){ frames.count }, sizeof(uint32_t));
	vec_for_each(frame, &frames) {
		write_function(out, frame->name, form, NAME_SHORT);
		write_function(out, frame->name, form, NAME_FULL);
		write_text(out, frame->file);
		buffer_add(out, &frame->line, sizeof(frame->line));
	}
	buffer_add(out, &missing.id, sizeof(missing.id));
	write_text(out, missing.name);
	write_text(out, missing.directory);
}
