/*
 * Walks CRuby's control frames. See unwind/list.h for what a runtime's file defines.
 *
 * A thread's execution context is found through its thread-local, and not through the holder of the
 * lock. That follows a switch of fibers, and is right for a thread that waits or runs C. The VM's
 * and the ractor's structures are never read, since patch releases move their fields.
 */
#pragma once

#include "bpf/unwind/list_read.h"

/* Where a class keeps its name, and a singleton class its object. */
enum ruby_classes {
	CLASSES_WITH_TABLE,  /* in its table of variables */
	CLASSES_WITH_ARRAY,  /* as the first of its variables */
	CLASSES_WITH_FIELDS, /* in fields of their own */
};

enum ruby_joint {
	OF_INSTANCE,
	OF_SINGLETON,
};

struct ruby_layout {
	__s32 symbols; /* where ruby_global_symbols is, from the globals; 0 if it was not found */
	__u16 last_operator; /* the highest ID that is its own serial number */
	__u16 singleton_flag;
	__u8 tls_words, frame_size;
	__u8 has_small_strings; /* an embedded string's length is in its flags */
	__u8 publishes_early;	/* its JIT makes a frame the current one, and then fills it */
	__u8 body_instructions; /* insns_info */
	__u8 classes, class_path, class_attached;
} __attribute__((may_alias));

struct ruby_state {
	__u64 frame, first, end;
	__u64 ends_call;
} __attribute__((may_alias));

#define ruby_layout_of(runtime_file) ((struct ruby_layout *)(runtime_file)->layout)
#define ruby_state_of(walk) ((struct ruby_state *)(walk)->state)

/* The offsets that do not vary. */
enum {
	CONTEXT_STACK = 0,
	CONTEXT_STACK_WORDS = 8,
	CONTEXT_FRAME = 16,
	FRAME_PC = 0,
	FRAME_ISEQ = 16,
	FRAME_ENVIRONMENT = 32,
	/* From two words below an environment: */
	ENVIRONMENT_METHOD = 0,
	ENVIRONMENT_OUTER = 8,
	ENVIRONMENT_FLAGS = 16,
	SVAR_METHOD = 8,
	METHOD_DEFINITION = 16,
	METHOD_OWNER = 32,
	DEFINITION_ISEQ = 8,
	DEFINITION_ID = 32,
	ISEQ_BODY = 16,
	BODY_WORDS = 4,
	BODY_CODE = 8,
	BODY_PATH = 64,
	BODY_LABEL = 80,
	/* From insns_info: */
	INSTRUCTIONS_COUNT = 16,
	INSTRUCTIONS_INDEX = 24,
	INSTRUCTION_SIZE = 12,
	SYMBOLS_BY_SERIAL = 16,
	/* Only in those with CLASSES_WITH_ARRAY, and with CLASSES_WITH_TABLE: */
	CLASS_VARIABLES = 32,
	CLASS_EXTENSION = 24,
	EXTENSION_TABLE = 8,
	TABLE_ENTRIES = 48,
	TABLE_COUNT = 40,
	TABLE_ENTRY_SIZE = 24,
};

enum {
	TYPE_MASK = 0x1f,
	TYPE_CLASS = 2,
	TYPE_MODULE = 3,
	TYPE_STRING = 5,
	TYPE_ARRAY = 7,
	INTERNAL_MASK = 0xf01f,
	INTERNAL_SVAR = 0x201a,
	INTERNAL_METHOD = 0x601a,
	FLAG_FROZEN = 1 << 11,
	FLAG_STORAGE = 1 << 13, /* an array is embedded, or a string is not */
};

enum {
	MAGIC_MASK = 0x7fff0001,
	MAGIC_METHOD = 0x11110001,
	MAGIC_TOP = 0x44440001,
	MAGIC_C_FUNCTION = 0x55550001,
	MAGIC_DUMMY = 0x79990001,
	FRAME_IS_LOCAL = 0x2,
	FRAME_FINISHES = 0x20, /* rb_vm_exec() returns when it does */
	FRAME_IS_OF_C = 0x80,
};

#define MAX_STACK_WORDS (1 << 28)
#define MAX_NESTED_BLOCKS 12
#define MAX_CLASS_VARIABLES 4
#define ID_SCOPE_BITS 4
#define ID_SCOPE_MASK 0xe
#define IDS_IN_ROW 512

/* `slot` is the address of the thread-local. */
shared_inline bool runtime_enter(struct list_walk *w, const void *source, __u64 slot)
{
	struct ruby_state *rb = ruby_state_of(w);
	__u64 context = list_word(source, slot), size = ruby_layout_of(&w->runtime)->frame_size;

	if (!is_pointer(context) || !list_read(w, source, context, CONTEXT_FRAME + 8))
		return false;

	__u64 stack = list_field(w, CONTEXT_STACK), words = list_field(w, CONTEXT_STACK_WORDS);

	/* Frames grow down from the end of the stack, and the outermost is a dummy. */
	rb->frame = rb->first = list_field(w, CONTEXT_FRAME);
	rb->end = stack + 8 * words - size;
	rb->ends_call = false;
	return is_pointer(stack) && size && words < MAX_STACK_WORDS && rb->frame > stack &&
	       rb->frame <= rb->end && (rb->end - rb->frame) % size == 0 &&
	       (list_word(source, list_word(source, rb->end + FRAME_ENVIRONMENT)) & MAGIC_MASK) ==
		       MAGIC_DUMMY;
}

shared_inline void runtime_begin_search(struct list_walk *w, const void *source)
{
	thread_locals_begin(w, source, false);
}

shared_inline enum step_result runtime_search(struct list_walk *w, const void *source)
{
	enum step_result step =
		thread_locals_next(w, source, ruby_layout_of(&w->runtime)->tls_words);

	return step != STEP_FRAME || runtime_enter(w, source, w->thread_state) ? step : STEP_SKIP;
}

/* ---- Objects ---- */

/* 0 for what is no object in the heap. */
shared_inline __u64 ruby_flags(const void *source, __u64 object)
{
	return is_pointer(object) ? list_word(source, object) : 0;
}

shared_inline bool ruby_is_module(__u64 flags)
{
	return (flags & TYPE_MASK) == TYPE_CLASS || (flags & TYPE_MASK) == TYPE_MODULE;
}

/* Leaves `text` alone if the object is no string. It uses the block. */
shared_inline bool ruby_string(struct list_walk *w, const void *source, __u64 object,
			       struct remote_text *text)
{
	if (!is_pointer(object) || !list_read(w, source, object, 32))
		return false;

	__u64 flags = list_field(w, 0);

	if ((flags & TYPE_MASK) != TYPE_STRING)
		return false;
	if (flags & FLAG_STORAGE)
		*text = (struct remote_text){ list_field(w, 24), list_field(w, 16), 0 };
	else if (ruby_layout_of(&w->runtime)->has_small_strings)
		*text = (struct remote_text){ object + 16, flags >> 14 & 0x1f, 0 };
	else
		*text = (struct remote_text){ object + 24, list_field(w, 16), 0 };
	return true;
}

/* The caller knows that the array is long enough. 0 if it is none. */
shared_inline __u64 ruby_element(const void *source, __u64 array, __u64 index)
{
	__u64 flags = ruby_flags(source, array);

	if ((flags & TYPE_MASK) != TYPE_ARRAY)
		return 0;
	return list_word(source,
			 (flags & FLAG_STORAGE ? array + 16 : list_word(source, array + 32)) +
				 8 * index);
}

/* ---- Classes and methods ---- */

/* The VM's own variables have no @ in their names, and it sets these two first. */
shared_inline __u64 ruby_find_variable(const void *source, __u64 table, bool is_attached)
{
	__u64 entry = list_word(source, table + TABLE_ENTRIES),
	      count = list_word(source, table + TABLE_COUNT);

#pragma GCC unroll 1
	for (__u64 i = 0; i < MAX_CLASS_VARIABLES && i < count; i++, entry += TABLE_ENTRY_SIZE) {
		__u64 value = list_word(source, entry + 16), flags = ruby_flags(source, value);

		if (!(list_word(source, entry + 8) & ID_SCOPE_MASK) &&
		    (is_attached ? ruby_is_module(flags) : (flags & TYPE_MASK) == TYPE_STRING))
			return value;
	}
	return 0;
}

/* A class's name, or the object that a singleton class is attached to. The caller checks it. */
shared_inline __u64 ruby_class_field(const struct ruby_layout *layout, const void *source,
				     __u64 class, bool is_attached)
{
	if (layout->classes == CLASSES_WITH_FIELDS)
		return list_word(source, class + (is_attached ? layout->class_attached
							      : layout->class_path));

	if (layout->classes == CLASSES_WITH_TABLE)
		return ruby_find_variable(
			source,
			list_word(source,
				  list_word(source, class + CLASS_EXTENSION) + EXTENSION_TABLE),
			is_attached);

	__u64 first = list_word(source, list_word(source, class + CLASS_VARIABLES));

	return is_attached || (ruby_flags(source, first) & FLAG_FROZEN) ? first : 0;
}

/* Names the class or module that defines a method, if it has a name. */
shared_inline void ruby_name_owner(struct list_walk *w, const void *source, __u64 method)
{
	const struct ruby_layout *layout = ruby_layout_of(&w->runtime);
	__u64 owner = list_word(source, method + METHOD_OWNER), flags = ruby_flags(source, owner);

	w->joint = OF_INSTANCE;
	if ((flags & TYPE_MASK) == TYPE_CLASS && (flags & layout->singleton_flag)) {
		w->joint = OF_SINGLETON;
		owner = ruby_class_field(layout, source, owner, true);
		flags = ruby_flags(source, owner);
		if ((flags & TYPE_MASK) == TYPE_CLASS && (flags & layout->singleton_flag))
			return;
	}
	if (ruby_is_module(flags))
		ruby_string(w, source, ruby_class_field(layout, source, owner, false),
			    &w->texts[TEXT_SCOPE]);
}

/* The method that the environment in the block belongs to, or 0. A block's is further out. */
shared_inline __u64 ruby_find_method(struct list_walk *w, const void *source)
{
#pragma GCC unroll 1
	for (__u32 i = 0; !(list_field(w, ENVIRONMENT_FLAGS) & FRAME_IS_LOCAL); i++)
		if (i == MAX_NESTED_BLOCKS ||
		    !list_read(w, source, (list_field(w, ENVIRONMENT_OUTER) & ~3ULL) - 16, 24))
			return 0;

	__u64 method = list_field(w, ENVIRONMENT_METHOD), flags = ruby_flags(source, method);

	if ((flags & INTERNAL_MASK) == INTERNAL_SVAR) {
		method = list_word(source, method + SVAR_METHOD);
		flags = ruby_flags(source, method);
	}
	return (flags & INTERNAL_MASK) == INTERNAL_METHOD ? method : 0;
}

shared_inline bool ruby_name_c_function(struct list_walk *w, const void *source, __u64 method)
{
	const struct ruby_layout *layout = ruby_layout_of(&w->runtime);

	if (!method || !layout->symbols)
		return false;

	__u64 id = list_word(source, list_word(source, method + METHOD_DEFINITION) + DEFINITION_ID);
	__u64 serial = id > layout->last_operator ? id >> ID_SCOPE_BITS : id;
	__u64 rows = list_word(source, w->globals + layout->symbols + SYMBOLS_BY_SERIAL);
	__u64 row = ruby_element(source, rows, serial / IDS_IN_ROW);

	return id && ruby_string(w, source, ruby_element(source, row, serial % IDS_IN_ROW * 2),
				 &w->texts[TEXT_NAME]);
}

/* ---- Lines ---- */

/*
 * How many entries of the table of instructions start at or before a position. The index has that
 * number outright for the first positions, and then a bit for each, in blocks with running totals.
 */
shared_inline __u64 ruby_rank(const void *source, __u64 index, __u64 position)
{
	enum {
		OUTRIGHT = 54,
		IN_WORD = 9,
		IN_BLOCK = 512,
		BLOCK_SIZE = 80
	};

	if (position < OUTRIGHT)
		return list_word(source, index + position / IN_WORD * 8) >> position % IN_WORD * 7 &
		       0x7f;

	__u64 block =
		index + 8 * OUTRIGHT / IN_WORD + (position - OUTRIGHT) / IN_BLOCK * BLOCK_SIZE;
	__u64 bit = (position - OUTRIGHT) % IN_BLOCK, word = bit / 64;

	return (__u32)list_word(source, block) +
	       (word ? list_word(source, block + 8) >> (word - 1) * 9 & 0x1ff : 0) +
	       __builtin_popcountll(list_word(source, block + 16 + 8 * word) << (63 - bit % 64));
}

/* Of the body in the block. 0 if a JIT has not yet set the frame's pc, which is then another's. */
shared_inline __u32 ruby_line(const struct list_walk *w, const void *source, __u64 pc)
{
	__u8 at = ruby_layout_of(&w->runtime)->body_instructions;
	__u64 position = (pc - list_field(w, BODY_CODE)) / 8, rank = 1;
	__u32 count = list_field(w, at + INSTRUCTIONS_COUNT);

	if (!w->with_lines || position > (__u32)list_field(w, BODY_WORDS))
		return 0;
	if (count > 1)
		rank = ruby_rank(source, list_field(w, at + INSTRUCTIONS_INDEX),
				 position - (position > 0));

	__s32 line = rank - 1 < count
			     ? (__s32)list_word(source,
						list_field(w, at) + (rank - 1) * INSTRUCTION_SIZE)
			     : 0;

	return line > 0 ? line : 0;
}

/* ---- Frames ---- */

shared_inline bool ruby_name_code(struct list_walk *w, const void *source, __u64 iseq, __u64 pc)
{
	if (!list_read(w, source, list_word(source, iseq + ISEQ_BODY),
		       ruby_layout_of(&w->runtime)->body_instructions + INSTRUCTIONS_INDEX + 8))
		return false;
	list_begin_frame(w, ruby_line(w, source, pc));

	/* It may be an array, of the path as it was given and the real one. */
	__u64 path = list_field(w, BODY_PATH);

	return ruby_string(w, source, list_field(w, BODY_LABEL), &w->texts[TEXT_NAME]) &&
	       ruby_string(w, source, ruby_element(source, path, 0) ?: path,
			   &w->texts[TEXT_SOURCE]);
}

/* Whether the innermost frame has a method's new environment, and the code of the last in its
 * place. */
shared_inline bool ruby_is_half_made(struct list_walk *w, const void *source, __u64 method,
				     __u64 iseq)
{
	return ruby_layout_of(&w->runtime)->publishes_early &&
	       ruby_state_of(w)->frame == ruby_state_of(w)->first &&
	       list_word(source, list_word(source, method + METHOD_DEFINITION) + DEFINITION_ISEQ) !=
		       iseq;
}

shared_inline enum step_result ruby_frame(struct list_walk *w, const void *source)
{
	struct ruby_state *rb = ruby_state_of(w);

	if (!list_read(w, source, rb->frame, FRAME_ENVIRONMENT + 8))
		return STEP_BROKEN;

	__u64 pc = list_field(w, FRAME_PC), iseq = list_field(w, FRAME_ISEQ);

	if (!list_read(w, source, list_field(w, FRAME_ENVIRONMENT) - 16, 24))
		return STEP_BROKEN;

	__u64 flags = list_field(w, ENVIRONMENT_FLAGS), magic = flags & MAGIC_MASK;

	/* These stand for a file that is being parsed, and for an extension that is starting. */
	if (magic == MAGIC_DUMMY || (magic == MAGIC_TOP && !pc))
		return STEP_SKIP;
	if (magic != MAGIC_C_FUNCTION && (flags & FRAME_IS_OF_C))
		return STEP_SKIP;
	if (!(magic & 1) || !(magic >> 28))
		return STEP_BROKEN;

	__u64 method = ruby_find_method(w, source);

	if (magic == MAGIC_METHOD && ruby_is_half_made(w, source, method, iseq))
		return STEP_SKIP;
	if (magic == MAGIC_C_FUNCTION) {
		list_begin_frame(w, 0);
		if (!ruby_name_c_function(w, source, method))
			return STEP_SKIP;
	} else if (ruby_name_code(w, source, iseq, pc)) {
		rb->ends_call = flags & FRAME_FINISHES;
	} else {
		return STEP_BROKEN;
	}
	if (method)
		ruby_name_owner(w, source, method);
	return STEP_FRAME;
}

shared_inline enum step_result runtime_step(struct list_walk *w, const void *source)
{
	struct ruby_state *rb = ruby_state_of(w);

	if (rb->ends_call) {
		rb->ends_call = false;
		w->next = list_mark(OBJECT_CALL, 0);
		return STEP_MARK;
	}
	if (rb->frame >= rb->end)
		return STEP_END;

	enum step_result step = ruby_frame(w, source);

	/* The innermost may be in the making. */
	if (step == STEP_BROKEN && rb->frame == rb->first)
		step = STEP_SKIP;
	rb->frame += ruby_layout_of(&w->runtime)->frame_size;
	return step;
}
