/*
 * Walks CPython's frames. See unwind/list.h for what a runtime's file defines.
 *
 * A thread's state is found in the interpreter's lists by its pthread_t, and not through the GIL's
 * holder or a thread-local, which a thread that has released the GIL may lack.
 */
#pragma once

#include "bpf/unwind/list_read.h"

/* How to tell the frames that one call of the evaluator runs. */
enum python_entries {
	ENTRIES_EACH,	    /* each call runs one */
	ENTRIES_FLAGGED,    /* the first is flagged, and the call has a C frame */
	ENTRIES_OWN_FRAMES, /* the call puts a frame of its own, on its stack, before them */
};

/* Offsets in CPython's structures. */
struct python_layout {
	__s32 code_type; /* where PyCode_Type is, from _PyRuntime */
	__u16 interpreters, interpreter_next, threads;
	__u16 thread_next, thread_id, thread_frame;
	__u16 code_instructions; /* 0 where a frame's position counts position_units */
	__u8 position_unit;
	__u8 has_c_frames, c_frame_current, c_frame_previous;
	__u8 entries;
	__u8 frame_size, frame_previous, frame_code, frame_position, frame_mark;
	__u8 code_size, code_name, code_file, code_lines, code_first_line;
	__u8 object_type, type_name;
	__u8 string_length, string_state, kind_shift, ascii_size, compact_size;
	__u8 bytes_length, bytes_data;
} __attribute__((may_alias));

struct python_state {
	__u64 next_interpreter, thread;
	__u64 frame, c_frame, anchor, code_type;
	__u64 has_frames; /* since the last anchor */
} __attribute__((may_alias));

_Static_assert(sizeof(struct python_layout) <= 8 * RUNTIME_LAYOUT_WORDS, "the layout fits");
_Static_assert(sizeof(struct python_state) <= 8 * LIST_STATE_WORDS, "the state fits");

#define python_layout_of(runtime_file) ((struct python_layout *)(runtime_file)->layout)
#define python_state_of(walk) ((struct python_state *)(walk)->state)

/* A pthread_t is the thread pointer on x86-64, and lies just below it on arm64. */
#define MAX_THREAD_BLOCK 4096
#define OWNED_BY_C_STACK 3 /* and higher */
#define STRING_KIND_MASK 7
#define STRING_COMPACT 8
#define STRING_ASCII 16
#define TYPE_NAME_CODE 0x0065646f63 /* "code" with its NUL */

/* Begins at this state's innermost frame, if it is the thread's and runs code. */
shared_inline bool python_enter(struct list_walk *w, const void *source, __u64 state)
{
	const struct python_layout *layout = python_layout_of(&w->runtime);
	struct python_state *py = python_state_of(w);

	if (w->thread_pointer - list_word(source, state + layout->thread_id) > MAX_THREAD_BLOCK)
		return false;
	py->frame = list_word(source, state + layout->thread_frame);
	py->c_frame = py->frame;
	if (layout->has_c_frames)
		py->frame = list_word(source, py->c_frame + layout->c_frame_current);
	return py->frame;
}

shared_inline void runtime_begin_search(struct list_walk *w, const void *source)
{
	python_state_of(w)->next_interpreter =
		list_word(source, w->globals + python_layout_of(&w->runtime)->interpreters);
	python_state_of(w)->thread = 0;
}

/* Moves to the next thread's state, in this interpreter or the next. */
shared_inline enum step_result python_next_thread(struct list_walk *w, const void *source)
{
	const struct python_layout *layout = python_layout_of(&w->runtime);
	struct python_state *py = python_state_of(w);

	if (py->thread) {
		py->thread = list_word(source, py->thread + layout->thread_next);
	} else if (py->next_interpreter) {
		py->thread = list_word(source, py->next_interpreter + layout->threads);
		py->next_interpreter =
			list_word(source, py->next_interpreter + layout->interpreter_next);
	} else {
		return STEP_END;
	}
	return py->thread ? STEP_FRAME : STEP_SKIP;
}

/* With several interpreters a thread may have frames in each, and the walk visits them all. */
shared_inline bool runtime_enter(struct list_walk *w, const void *source, __u64 state)
{
	const struct python_layout *layout = python_layout_of(&w->runtime);
	struct python_state *py = python_state_of(w);

	if (!python_enter(w, source, state))
		return false;
	py->anchor = py->has_frames = 0;
	py->code_type = w->globals + layout->code_type;
	runtime_begin_search(w, source);
	if (list_word(source, py->next_interpreter + layout->interpreter_next))
		py->frame = 0;
	else
		py->next_interpreter = 0;
	return true;
}

shared_inline enum step_result runtime_search(struct list_walk *w, const void *source)
{
	enum step_result step = python_next_thread(w, source);

	w->thread_state = python_state_of(w)->thread;
	return step != STEP_FRAME || runtime_enter(w, source, w->thread_state) ? step : STEP_SKIP;
}

/* Finds a str's characters. It uses the block. */
shared_inline bool python_string(struct list_walk *w, const void *source, __u64 object,
				 struct remote_text *text)
{
	const struct python_layout *layout = python_layout_of(&w->runtime);

	if (!list_read(w, source, object, layout->ascii_size))
		return false;

	__u32 state = list_field(w, layout->string_state) >> (layout->kind_shift & 31);

	text->width = state & STRING_KIND_MASK;
	text->size = list_field(w, layout->string_length) * text->width;
	text->address = object + (state & STRING_ASCII ? layout->ascii_size : layout->compact_size);
	if (!(state & STRING_COMPACT))
		text->address = list_word(source, object + layout->compact_size);
	return text->width;
}

/* Reads a code object, if it is one. */
shared_inline bool python_code(struct list_walk *w, const void *source, __u64 code)
{
	const struct python_layout *layout = python_layout_of(&w->runtime);
	struct python_state *py = python_state_of(w);

	if (!list_read(w, source, code, layout->code_size))
		return false;

	/* A program that embeds the library may have a copy of the type, known only by its name. */
	__u64 type = list_field(w, layout->object_type);

	if (!type || (type != py->code_type &&
		      list_word(source, list_word(source, type + layout->type_name)) << 24 >> 24 !=
			      TYPE_NAME_CODE))
		return false;
	py->code_type = type;
	w->first_line = list_field(w, layout->code_first_line);
	w->lines.address = list_field(w, layout->code_lines);
	w->next.object = id_mix(id_mix(id_mix(w->process, code), w->lines.address), w->first_line);

	__u64 file = list_field(w, layout->code_file);

	return python_string(w, source, list_field(w, layout->code_name), &w->texts[TEXT_NAME]) &&
	       python_string(w, source, file, &w->texts[TEXT_SOURCE]);
}

/* Looks for the thread's frames in another interpreter. */
shared_inline enum step_result python_look_further(struct list_walk *w, const void *source)
{
	struct python_state *py = python_state_of(w);
	enum step_result step = python_next_thread(w, source);

	if (step == STEP_FRAME && python_enter(w, source, py->thread))
		py->thread = 0; /* it has no second state there */
	return step == STEP_END ? STEP_END : STEP_SKIP;
}

shared_inline enum step_result runtime_step(struct list_walk *w, const void *source)
{
	const struct python_layout *layout = python_layout_of(&w->runtime);
	struct python_state *py = python_state_of(w);
	__u64 frame = py->frame;

	if (py->anchor) {
		w->next = list_mark(OBJECT_ANCHOR, frame_sp(py->anchor));
		py->anchor = py->has_frames = 0;
		return STEP_MARK;
	}
	if (!frame)
		return python_look_further(w, source);
	if (!list_read(w, source, frame, layout->frame_size))
		return STEP_BROKEN;

	__u64 code = list_field(w, layout->frame_code) & ~3ULL; /* tagged from 3.14 */
	__u64 position = list_field(w, layout->frame_position);
	__u8 mark = list_field(w, layout->frame_mark);

	py->frame = list_field(w, layout->frame_previous);
	if (layout->entries == ENTRIES_OWN_FRAMES && mark >= OWNED_BY_C_STACK) {
		py->anchor = py->has_frames ? frame : 0; /* 3.15's outermost is in the heap */
		return STEP_SKIP;
	}
	if (layout->entries == ENTRIES_FLAGGED && mark) {
		py->anchor = py->c_frame;
		py->c_frame = list_word(source, py->c_frame + layout->c_frame_previous);
	}

	/* In bytes, from 1; and 0 before the first instruction. */
	position = layout->code_instructions ? position - code - layout->code_instructions + 1
					     : (__u64)(__s32)position * layout->position_unit + 1;
	/* Out of range, it is before the first, or in a thread's own copy, whose line is unknown.
	 */
	if (position > FRAME_OFFSET_MASK)
		position = position >= -2ULL ? 0 : FRAME_OFFSET_MASK;
	list_begin_frame(w, position);
	if (!python_code(w, source, code))
		return STEP_BROKEN;
	py->has_frames = true;
	return w->first_line ? STEP_FRAME : STEP_SKIP; /* with no line, it is a trampoline */
}

shared_inline void runtime_describe(struct list_walk *w, const void *source)
{
	if (!w->with_lines)
		return;
	w->lines.size =
		list_word(source, w->lines.address + python_layout_of(&w->runtime)->bytes_length);
	w->lines.address += python_layout_of(&w->runtime)->bytes_data;
}
