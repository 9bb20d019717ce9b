/*
 * The walk through a runtime's own list of frames, in BPF and in plain C. The includer first
 * defines unwind_read() and unwind_read_bytes(source, address, bytes, size), and includes the
 * runtime's file from bpf/runtimes, which defines these:
 *
 *   runtime_begin_search(w, source)      starts to look for the thread's state
 *   runtime_search(w, source)            tries one more; STEP_FRAME once w->thread_state is it
 *   runtime_enter(w, source, state)      starts at that state's innermost frame, if the state
 *                                        is this thread's
 *   runtime_step(w, source)              moves outwards, and leaves a frame or a mark in w->next
 *   runtime_string(w, source, text)      turns the address of a string into its characters
 *   runtime_find_lines(w, source)        does the same for w->lines
 *
 * A function's names are sent when it is first met, so they outlive its process.
 */
#pragma once

#include "bpf/abi/records.h"

#define MAX_THREAD_STATES 4096
#define MAX_LIST_STEPS (MAX_INTERPRETED_FRAMES - 2) /* a mark comes before, and may come after */

/* In BPF this is a global function, so that it is verified only once. */
#ifndef list_read_name
#define list_read_name(w, source, of_source)                                                       \
	runtime_string(w, source, (of_source) ? &(w)->source_name : &(w)->name)
#endif

/* False if the mapping is not of the runtime's code. */
shared_inline bool list_begin(struct list_walk *w, const struct walk *walk, const struct vma *vma)
{
	w->file = vma->file;
	w->process = walk->process;
	w->thread_pointer = walk->thread_pointer;
	w->globals = runtime_globals(&w->runtime, vma);
	return w->globals;
}

shared_inline struct frame list_mark(__u64 object, __u64 position)
{
	return (struct frame){ object, FRAME_INTERPRETED_BIT | position };
}

/* Takes what runtime_step() returned. A frame's id is final once both of its names are read. */
shared_inline enum step_result list_name_frame(struct list_walk *w, const void *source,
					       enum step_result step)
{
	if (step != STEP_FRAME)
		return step;
	if (!w->with_lines)
		w->next.position = FRAME_INTERPRETED_BIT;
	return list_read_name(w, source, false) && list_read_name(w, source, true) ? STEP_FRAME
										   : STEP_BROKEN;
}

/* Copies at most `most` bytes. */
shared_inline __u32 list_copy(struct code_record *record, const void *source, __u64 at,
			      const struct remote_text *text, __u32 most)
{
	__u64 size = text->size < most ? text->size : most;

	if (at > 2 * MAX_CODE_NAME ||
	    !unwind_read_bytes(source, text->address, &record->bytes[at], size))
		return 0;
	return size;
}

/* Describes the function of the last frame. */
shared_inline void list_describe(struct list_walk *w, const void *source,
				 struct code_record *record)
{
	record->type = RECORD_CODE;
	record->id = w->next.object;
	record->file = w->file;
	record->runtime = w->runtime.runtime;
	record->version = w->runtime.version;
	record->script.key = 0;
	record->first_line = w->first_line;
	record->name_width = w->name.width;
	record->source_width = w->source_name.width;
	record->name_size = list_copy(record, source, 0, &w->name, MAX_CODE_NAME);
	record->source_size =
		list_copy(record, source, record->name_size, &w->source_name, MAX_CODE_NAME);

	__u64 size = (__u64)record->name_size + record->source_size;

	w->lines.size = 0;
	if (w->with_lines)
		runtime_find_lines(w, source);
	record->lines_size = list_copy(record, source, size, &w->lines, MAX_CODE_LINES);
}
