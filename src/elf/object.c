#include "elf/object.h"

#include "elf/arch.h"
#include "elf/cfi_rows.h"
#include "elf/debug_info.h"
#include "elf/gaps.h"
#include "elf/go_rows.h"

struct object *object_create(const int fds[OBJECT_FILES], const struct go_location *go)
{
	struct object *object = mem_new(struct object);

	for (int i = 0; i < OBJECT_FILES; i++) {
		object->fds[i] = fds[i];
		elf_file_open(&object->files[i], fds[i]);
	}
	object->split.fd = -1;
	go_table_init(&object->go, &object->files[OBJECT_MAIN], go);
	return object;
}

void object_set_split(struct object *object, int fd, uint64_t key)
{
	int old = object->split.fd;

	debug_info_forget_split(object->debug_info);
	elf_file_close(&object->split);
	fd_close(&old);
	elf_file_open(&object->split, fd);
	object->split_key = key;
}

void object_destroy(struct object *object)
{
	if (!object)
		return;
	object_set_split(object, -1, 0);
	debug_info_destroy(object->debug_info);
	symtab_deinit(&object->symtab);
	cfi_deinit(&object->cfi);
	elf_file_close(&object->embedded);
	for (int i = 0; i < OBJECT_FILES; i++) {
		elf_file_close(&object->files[i]);
		fd_close(&object->fds[i]);
	}
	free(object);
}

const struct cfi *object_cfi(struct object *object)
{
	if (!object->has_cfi) {
		cfi_init(&object->cfi, &object->files[OBJECT_MAIN], !object->go.count);
		elf_file_release_pages(&object->files[OBJECT_MAIN]);
	}
	object->has_cfi = true;
	return &object->cfi;
}

/* Each address takes its rows from Go's table, else from DWARF, else from what its code shows. */
static void add_segment_rows(struct object *object, struct gaps *gaps, const GElf_Phdr *segment,
			     struct rows *rows)
{
	const struct cfi *cfi = object_cfi(object);
	const struct cfi_function *function = cfi_function_from(cfi, rows->start);
	uint64_t at = segment->p_vaddr;

	/* A gap is judged from its start, which may lie before the window. */
	if (cfi->functions.count && function != cfi->functions.items)
		at = MAX(at, function ? function[-1].end : vec_last(&cfi->functions).end);

	while (at < rows->end) {
		uint64_t next = segment->p_vaddr + segment->p_filesz;

		function = cfi_function_from(cfi, at);
		if (go_table_covers(&object->go, at)) {
			if (!gaps->infers)
				go_add_rows(&object->go, rows);
			next = object->go.end;
		} else if (function && function->start <= at) {
			if (!gaps->infers)
				cfi_add_rows(cfi, function, rows);
			next = function->end;
		} else {
			if (function)
				next = MIN(next, function->start);
			if (object->go.start > at)
				next = MIN(next, object->go.start);
			gaps_add_rows(gaps, at, next, rows);
		}
		at = next;
	}
}

void object_rows(struct object *object, uint64_t chunk, struct buffer *out)
{
	const struct elf_file *file = &object->files[OBJECT_MAIN];
	uint64_t first = chunk << CHUNK_SHIFT & ~OFFSET_IN_GAP,
		 limit = first + (1UL << CHUNK_SHIFT);
	scoped_vec struct rows rows = {};
	scoped_gaps gaps;

	gaps_init(&gaps, file, object_cfi(object), &object->go);
	gaps.infers = chunk << CHUNK_SHIFT & OFFSET_IN_GAP;
	vec_for_each(segment, &file->segments) {
		uint64_t start = MAX(first, segment->p_offset);
		uint64_t end = MIN(limit, segment->p_offset + segment->p_filesz);

		if (!arch_owns(file) || !elf_segment_is_code(segment) || start >= end ||
		    segment->p_filesz > segment->p_memsz)
			continue;
		rows.start = segment->p_vaddr + (start - segment->p_offset);
		rows.end = rows.start + (end - start);
		rows.start_offset = start - first;
		add_segment_rows(object, &gaps, segment, &rows);
		rows.end++;
		rows_add(&rows, rows.end - 1, rule_of_kind(RULE_NONE));
	}
	rows_pack(&rows, out);
}
