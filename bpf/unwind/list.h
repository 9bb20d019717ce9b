/*
 * The walk through a runtime's own list of frames, in BPF and in plain C. The includer first
 * defines unwind_read(), unwind_read_bytes() and unwind_read_string(), and includes the runtime's
 * file from bpf/runtimes. That reads through list_read.h, and defines these:
 *
 *   runtime_begin_search(w, source)      starts to look for the thread's state
 *   runtime_search(w, source)            tries one more; STEP_FRAME once w->thread_state is it
 *   runtime_enter(w, source, state)      starts at that state's innermost frame, if the state
 *                                        is this thread's
 *   runtime_step(w, source)              moves outwards, and leaves a mark or a frame in w->next.
 *                                        The ends of any names in w->texts become part of its id
 *   runtime_describe(w, source)          for a function that is to be sent: sets the rest of
 *                                        w->texts, and w->lines if it has a table of them
 *
 * A function's names are sent when it is first met, so they outlive its process.
 */
#pragma once

#include "bpf/unwind/list_read.h"

#define MAX_THREAD_STATES 4096
#define MAX_LIST_STEPS (MAX_INTERPRETED_FRAMES - 2) /* a mark comes before, and may come after */
#define MAIN_STACK_SIZE (64 << 20)

/* False if the mapping is not of the runtime's code. */
shared_inline bool list_begin(struct list_walk *w, const struct walk *walk, const struct vma *vma)
{
	w->file = vma->file;
	w->process = walk->process;
	w->thread_pointer = walk->thread_pointer;
	w->bytecode_hint = walk->bytecode_hint;
	w->may_be_bystander = walk->has_searched_lists &&
			      walk->state.first_sp - walk->state.regs[REG_SP] > MAIN_STACK_SIZE;
	w->globals = runtime_globals(&w->runtime, vma);
	return w->globals;
}

/* Mixes the end of a name into the frame's id, since a function's address may be reused. */
shared_inline bool list_mix_text(struct list_walk *w, const void *source,
				 const struct remote_text *text)
{
	__u64 size = text->size < sizeof(w->tail) ? text->size : sizeof(w->tail);

	__builtin_memset(w->tail, 0, sizeof(w->tail));
	if (!unwind_read_bytes(source, text->address + text->size - size, w->tail, size))
		return false;
	list_mix(w, text->size);
#pragma GCC unroll 8
	for (unsigned int i = 0; i < LIST_TAIL_WORDS; i++)
		list_mix(w, w->tail[i]);
	return true;
}

/* Takes what runtime_step() returned, and completes a frame's id. */
shared_inline enum step_result list_name_frame(struct list_walk *w, const void *source,
					       enum step_result step)
{
	if (step != STEP_FRAME)
		return step;
	if (!w->with_lines)
		w->next.position = FRAME_INTERPRETED_BIT;
	list_mix(w, w->joint);
#pragma GCC unroll 3
	for (unsigned int i = 0; i < TEXTS; i++)
		if (w->texts[i].size && !list_mix_text(w, source, &w->texts[i]))
			return STEP_BROKEN;
	return STEP_FRAME;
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
	const struct remote_text *texts = w->texts;

	w->lines.size = 0;
	runtime_describe(w, source);
	record->type = RECORD_CODE;
	record->id = w->next.object;
	record->file = w->file;
	record->runtime = w->runtime.runtime;
	record->version = w->runtime.version;
	record->script.key = 0;
	record->first_line = w->first_line;
	record->joint = w->joint;
	record->scope_width = texts[TEXT_SCOPE].width;
	record->name_width = texts[TEXT_NAME].width;
	record->source_width = texts[TEXT_SOURCE].width;
	record->scope_size = list_copy(record, source, 0, &texts[TEXT_SCOPE], MAX_CODE_NAME / 2);
	record->name_size = record->scope_size +
			    list_copy(record, source, record->scope_size, &texts[TEXT_NAME],
				      record->scope_size ? MAX_CODE_NAME / 2 : MAX_CODE_NAME);
	record->source_size =
		list_copy(record, source, record->name_size, &texts[TEXT_SOURCE], MAX_CODE_NAME);

	__u64 size = (__u64)record->name_size + record->source_size;

	record->lines_size = list_copy(record, source, size, &w->lines, MAX_CODE_LINES);
}
