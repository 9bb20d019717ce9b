/*
 * The part of an interpreter's walk that is the same for all, in BPF and in plain C. A runtime adds
 * a layout to struct interpreter, and its cases to the functions here.
 */
#pragma once

#include "python_step.h"

#define MAX_THREAD_STATES 4096

/* Finds the interpreter's globals from a mapping of its code. */
unwind_inline bool interpreted_locate(struct interpreted_walk *w, const struct vma *vma)
{
#pragma GCC unroll 4
	for (unsigned int i = 0; i < MAX_CODE_SEGMENTS; i++) {
		const struct code_segment *segment = &w->interpreter.segments[i];

		if (vma->offset < segment->end &&
		    vma->offset + (vma->end - vma->start) > segment->start) {
			w->interpreter_file = vma->file;
			w->globals = vma->start - vma->offset + segment->to_globals;
			return w->interpreter.kind == INTERPRETER_PYTHON;
		}
	}
	return false;
}

#define interpreted_enter python_enter
#define interpreted_begin_search python_begin_search
#define interpreted_search python_search
#define interpreted_step python_step
#define interpreted_string python_string

/* A text that does not fit is cut. */
unwind_inline __u32 interpreted_copy(struct code_record *record, const void *source, __u64 at,
				     const struct remote_text *text, __u32 most)
{
	__u64 size = text->size < most ? text->size : most;

	if (at > 2 * MAX_CODE_NAME ||
	    !unwind_read_bytes(source, text->address, &record->bytes[at], size))
		return 0;
	return size;
}

/* Describes the code of the last frame. Returns the record's size. */
unwind_inline __u64 interpreted_describe(struct interpreted_walk *w, const void *source,
					 struct code_record *record, bool with_lines)
{
	record->type = RECORD_CODE;
	record->id = w->next.object;
	record->interpreter = w->interpreter_file;
	record->kind = w->interpreter.kind;
	record->version = w->interpreter.version;
	record->first_line = w->first_line;
	record->name_width = w->name.width;
	record->file_width = w->file.width;
	record->name_size = interpreted_copy(record, source, 0, &w->name, MAX_CODE_NAME);
	record->file_size =
		interpreted_copy(record, source, record->name_size, &w->file, MAX_CODE_NAME);

	__u64 size = (__u64)record->name_size + record->file_size;

	w->lines.size = 0;
	if (with_lines)
		python_find_lines(w, source);
	record->lines_size = interpreted_copy(record, source, size, &w->lines, MAX_CODE_LINES);
	return __builtin_offsetof(struct code_record, bytes) + size + record->lines_size;
}
