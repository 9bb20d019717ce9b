/*
 * Walks the Zend engine's frames. See unwind/list.h for what a runtime's file defines.
 *
 * Without opcache each request compiles its functions again, so a function's id has its names and
 * not its address.
 */
#pragma once

#include "bpf/unwind/list_read.h"

enum php_joint {
	OF_OBJECT,
	OF_CLASS,
	OF_FILE,
};

/* The first is in executor_globals, and the others in a zend_op_array. */
struct php_layout {
	__u16 current_frame;
	__u8 opcode_count, opcodes, file;
} __attribute__((may_alias));

struct php_state {
	__u64 frame, depth;
	__u64 ends_call;
} __attribute__((may_alias));

#define php_layout_of(runtime_file) ((struct php_layout *)(runtime_file)->layout)
#define php_state_of(walk) ((struct php_state *)(walk)->state)

/* The offsets and constants that every version has. */
enum {
	FRAME_OPCODE = 0,
	FRAME_FUNCTION = 24,
	FRAME_CALL_INFO = 40,
	FRAME_CALLER = 48,
	FUNCTION_TYPE = 0,
	FUNCTION_FLAGS = 4,
	FUNCTION_NAME = 8,
	FUNCTION_CLASS = 16,
	CLASS_NAME = 8,
	STRING_LENGTH = 16,
	STRING_BYTES = 24,
	OPCODE_LINE = 24,
	OPCODE_SIZE = 32,
	TYPE_INTERNAL = 1,
	TYPE_USER = 2,
	TYPE_EVAL = 4,
	FLAG_STATIC = 1 << 4,
	CALL_FROM_C = 1 << 17,
};

/* The state is a global, so it is the thread's only if that runs PHP. */
shared_inline bool runtime_enter(struct list_walk *w, const void *source, __u64 state)
{
	*php_state_of(w) = (struct php_state){
		.frame = list_word(source, w->globals + php_layout_of(&w->runtime)->current_frame)
	};
	return !w->may_be_bystander;
}

shared_inline void runtime_begin_search(struct list_walk *w, const void *source)
{
	w->thread_state = w->globals;
}

shared_inline enum step_result runtime_search(struct list_walk *w, const void *source)
{
	return runtime_enter(w, source, w->thread_state) ? STEP_FRAME : STEP_END;
}

shared_inline struct remote_text php_string(const void *source, __u64 string)
{
	return (struct remote_text){ string + STRING_BYTES,
				     list_word(source, string + STRING_LENGTH), 0 };
}

/* Whether it is one of the function in the block. A JIT may not have set a frame's yet. */
shared_inline bool php_is_opcode(const struct list_walk *w, __u64 opcode)
{
	const struct php_layout *layout = php_layout_of(&w->runtime);
	__u64 offset = opcode - list_field(w, layout->opcodes);

	return offset % OPCODE_SIZE == 0 &&
	       offset / OPCODE_SIZE < (__u32)list_field(w, layout->opcode_count);
}

/* The evaluator keeps the innermost opcode in a register, and stores it only to call out. */
shared_inline __u32 php_line(const struct list_walk *w, const void *source, __u64 opcode)
{
	if (!php_state_of(w)->depth && php_is_opcode(w, w->bytecode_hint))
		opcode = w->bytecode_hint;
	return w->with_lines && php_is_opcode(w, opcode) ? list_word(source, opcode + OPCODE_LINE)
							 : 0;
}

shared_inline enum step_result runtime_step(struct list_walk *w, const void *source)
{
	const struct php_layout *layout = php_layout_of(&w->runtime);
	struct php_state *php = php_state_of(w);

	if (php->ends_call) {
		php->ends_call = false;
		w->next = list_mark(OBJECT_CALL, 0);
		return STEP_MARK;
	}
	if (!php->frame)
		return STEP_END;
	if (!list_read(w, source, php->frame, FRAME_CALLER + 8))
		return STEP_BROKEN;
	php->frame = list_field(w, FRAME_CALLER);

	__u64 opcode = list_field(w, FRAME_OPCODE), function = list_field(w, FRAME_FUNCTION);
	__u64 is_from_c = list_field(w, FRAME_CALL_INFO) & CALL_FROM_C;

	if (!function)
		return STEP_SKIP;
	if (!list_read(w, source, function, FUNCTION_CLASS + 8))
		return STEP_BROKEN;

	__u8 type = list_field(w, FUNCTION_TYPE);
	__u64 name = list_field(w, FUNCTION_NAME), class = list_field(w, FUNCTION_CLASS);

	if (type == TYPE_INTERNAL) {
		/* A fiber starts with such a frame. Those beyond are on another native stack. */
		if (!name)
			return php->depth ? STEP_END : STEP_SKIP;
		list_begin_frame(w, 0);
	} else if ((type == TYPE_USER || type == TYPE_EVAL) &&
		   list_read(w, source, function, layout->file + 8)) {
		list_begin_frame(w, php_line(w, source, opcode));
		w->texts[TEXT_SOURCE] = php_string(source, list_field(w, layout->file));
		php->ends_call = is_from_c;
	} else {
		return STEP_BROKEN;
	}
	w->joint = !name					 ? OF_FILE
		   : list_field(w, FUNCTION_FLAGS) & FLAG_STATIC ? OF_CLASS
								 : OF_OBJECT;
	w->texts[TEXT_NAME] = php_string(source, name);
	if (name && class)
		w->texts[TEXT_SCOPE] = php_string(source, list_word(source, class + CLASS_NAME));
	php->depth++;
	return STEP_FRAME;
}

/* Its id has all its names already. */
shared_inline void runtime_describe(struct list_walk *w, const void *source)
{
}
