/*
 * Walks CPython's frames. Like unwind_step.h, it compiles both as BPF and as plain C. The includer
 * first defines unwind_read(), and unwind_read_bytes(source, address, bytes, size).
 *
 * A thread's state is found in the interpreter's lists by its pthread_t, and not through the GIL's
 * holder or a thread-local, which a thread that has released the GIL may lack.
 */
#pragma once

#include "unwind_step.h"

/* A pthread_t is the thread pointer on x86-64, and lies just below it on arm64. */
#define MAX_THREAD_BLOCK 4096
#define OWNED_BY_C_STACK 3 /* and higher */
#define STRING_KIND_MASK 7
#define STRING_COMPACT 8
#define STRING_ASCII 16
#define TYPE_NAME_CODE 0x0065646f63 /* "code" with its NUL */

unwind_inline __u64 python_word(const void *source, __u64 address)
{
	__u64 word = 0;

	unwind_read(source, address, &word);
	return word;
}

/* Of the block that was read last. */
unwind_inline __u64 python_field(const struct interpreted_walk *w, __u8 offset)
{
	return ((const struct { __u64 word; } __attribute__((packed)) *)&w->block[offset])->word;
}

/* Begins at this state's innermost frame, if it is the thread's and runs code. */
unwind_inline bool python_enter(struct interpreted_walk *w, const void *source, __u64 state)
{
	const struct python_layout *layout = &w->interpreter.python;

	if (w->thread_pointer - python_word(source, state + layout->thread_id) > MAX_THREAD_BLOCK)
		return false;
	w->frame = python_word(source, state + layout->thread_frame);
	w->c_frame = w->frame;
	if (layout->has_c_frames)
		w->frame = python_word(source, w->c_frame + layout->c_frame_current);
	w->anchor = 0;
	w->code_type = w->globals + layout->code_type;
	return w->frame;
}

unwind_inline void python_begin_search(struct interpreted_walk *w, const void *source)
{
	w->next_interpreter = python_word(source, w->globals + w->interpreter.python.interpreters);
	w->thread_state = 0;
}

/* Tries one more thread's state. STEP_FRAME means that it is found. */
unwind_inline enum step_result python_search(struct interpreted_walk *w, const void *source)
{
	const struct python_layout *layout = &w->interpreter.python;

	if (w->thread_state) {
		w->thread_state = python_word(source, w->thread_state + layout->thread_next);
	} else if (w->next_interpreter) {
		w->thread_state = python_word(source, w->next_interpreter + layout->threads);
		w->next_interpreter =
			python_word(source, w->next_interpreter + layout->interpreter_next);
	} else {
		return STEP_END;
	}
	return w->thread_state && python_enter(w, source, w->thread_state) ? STEP_FRAME : STEP_SKIP;
}

/* Finds a str's characters, and mixes its end into w->next.object. It uses the block. */
unwind_inline bool python_string(struct interpreted_walk *w, const void *source,
				 struct remote_text *text)
{
	const struct python_layout *layout = &w->interpreter.python;
	__u64 object = text->address;

	if (!unwind_read_bytes(source, object, w->block, layout->ascii_size))
		return false;

	__u32 state = python_field(w, layout->string_state) >> (layout->kind_shift & 31);

	text->width = state & STRING_KIND_MASK;
	text->size = python_field(w, layout->string_length) * text->width;
	text->address += state & STRING_ASCII ? layout->ascii_size : layout->compact_size;
	if (!(state & STRING_COMPACT))
		text->address = python_word(source, object + layout->compact_size);

	__u64 tail = text->size < sizeof(w->tail) ? text->size : sizeof(w->tail);

	__builtin_memset(w->tail, 0, sizeof(w->tail));
	if (!unwind_read_bytes(source, text->address + text->size - tail, w->tail, tail))
		return false;
	w->next.object = id_mix(w->next.object, text->size);
#pragma GCC unroll 8
	for (unsigned int i = 0; i < sizeof(w->tail) / sizeof(*w->tail); i++)
		w->next.object = id_mix(w->next.object, w->tail[i]);
	return text->width;
}

/* Reads a code object, if it is one. Its address may be reused, so its names are in its id too. */
unwind_inline bool python_code(struct interpreted_walk *w, const void *source, __u64 code)
{
	const struct python_layout *layout = &w->interpreter.python;

	if (!unwind_read_bytes(source, code, w->block, layout->code_size))
		return false;

	/* A program that embeds the library may have a copy of the type, known only by its name. */
	__u64 type = python_field(w, layout->object_type);

	if (!type ||
	    (type != w->code_type &&
	     python_word(source, python_word(source, type + layout->type_name)) << 24 >> 24 !=
		     TYPE_NAME_CODE))
		return false;
	w->code_type = type;
	w->first_line = python_field(w, layout->code_first_line);
	w->name.address = python_field(w, layout->code_name);
	w->file.address = python_field(w, layout->code_file);
	w->lines.address = python_field(w, layout->code_lines);
	w->next.object = id_mix(id_mix(id_mix(w->process, code), w->lines.address), w->first_line);
	return true;
}

/* Moves to the next frame outwards. With STEP_FRAME, python_string() must follow for both names. */
unwind_inline enum step_result python_step(struct interpreted_walk *w, const void *source)
{
	const struct python_layout *layout = &w->interpreter.python;
	__u64 frame = w->frame;

	if (w->anchor) {
		w->next = (struct frame){ OBJECT_ANCHOR,
					  FRAME_INTERPRETED_BIT | frame_place(w->anchor) };
		w->anchor = 0;
		return STEP_MARK;
	}
	if (!frame)
		return STEP_END;
	if (!unwind_read_bytes(source, frame, w->block, layout->frame_size))
		return STEP_BROKEN;

	__u64 code = python_field(w, layout->frame_code) & ~3ULL; /* tagged from 3.14 */
	__u64 position = python_field(w, layout->frame_position);
	__u8 mark = python_field(w, layout->frame_mark);

	w->frame = python_field(w, layout->frame_previous);
	if (layout->entries == ENTRIES_OWN_FRAMES && mark >= OWNED_BY_C_STACK) {
		w->anchor = frame;
		return STEP_SKIP;
	}
	if (layout->entries == ENTRIES_FLAGGED && mark) {
		w->anchor = w->c_frame;
		w->c_frame = python_word(source, w->c_frame + layout->c_frame_previous);
	}
	if (!python_code(w, source, code))
		return STEP_BROKEN;

	/* In bytes, from 1; and 0 before the first instruction. */
	position = layout->code_instructions ? position - code - layout->code_instructions + 1
					     : (__u64)(__s32)position * layout->position_unit + 1;
	if (position >
	    FRAME_OFFSET_MASK) /* or else in a thread's own copy of the code: no line is known */
		position = position >= -2ULL ? 0 : FRAME_OFFSET_MASK;
	w->next.position = FRAME_INTERPRETED_BIT | position;
	return w->first_line ? STEP_FRAME : STEP_SKIP; /* with no line, it is a trampoline */
}

unwind_inline void python_find_lines(struct interpreted_walk *w, const void *source)
{
	w->lines.size = python_word(source, w->lines.address + w->interpreter.python.bytes_length);
	w->lines.address += w->interpreter.python.bytes_data;
}
