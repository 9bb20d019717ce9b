/*
 * Walks Perl's stacks of contexts. See unwind/list.h for what a runtime's file defines.
 *
 * A context holds a subroutine and the statement that called it, so a frame takes its line from the
 * context inside its own. Callbacks, sorts and signals each get a stack, which leads to the last.
 */
#pragma once

#include "bpf/unwind/list_read.h"

struct perl_layout {
	/* Without threads these are from the globals; with them, the first two are in an
	 * interpreter. */
	__s32 statement, stack_info, compiling;
	__u8 has_threads, tls_words;
	__u8 has_extra_in_body; /* a stash's name follows its body, and not its buckets */
} __attribute__((may_alias));

struct perl_state {
	__u64 interpreter; /* or the globals */
	__u64 stack_info, contexts, count;
	__u64 statement;
	__u64 depth, ends_call, has_frames, is_over;
	__u64 flags, name, stash, file; /* of the last frame's subroutine */
} __attribute__((may_alias));

#define perl_layout_of(runtime_file) ((struct perl_layout *)(runtime_file)->layout)
#define perl_state_of(walk) ((struct perl_state *)(walk)->state)

/* The offsets that every version has. */
enum {
	INFO_STACK = 0,
	INFO_CONTEXTS = 8,
	INFO_PREVIOUS = 16,
	INFO_TOP = 32,
	CONTEXT_SIZE = 104,
	CONTEXT_CALLER = 16,
	CONTEXT_RETURN = 48,
	CONTEXT_CODE = 72,
	CONTEXT_OLD_DEPTH = 80,
	STATEMENT_LINE = 36,
	STATEMENT_FILE = 48,
	VALUE_FLAGS = 12,
	VALUE_CONTENT = 16,
	CODE_STASH = 32,
	CODE_OPS = 48,
	CODE_GLOB = 56,
	CODE_FILE = 64,
	CODE_SEQUENCE = 88,
	CODE_FLAGS = 92,
	CODE_DEPTH = 96,
	GLOB_NAME = 32,
	GLOB_STASH = 40,
	HASH_LAST_BUCKET = 24,
	HASH_EXTRA = 32,
	EXTRA_NAME_COUNT = 28,
	KEY_LENGTH = 4,
	KEY_BYTES = 8,
};

enum {
	KIND_MASK = 0xf,
	KIND_SORT_BLOCK = 0,
	KIND_SUB = 9,
	KIND_EVAL = 11,
	KIND_DEFER = 13,
	SUB_IS_FAKE = 0x80, /* a regular expression's code */
	EVAL_IS_BLOCK = 0x40,
	EVAL_IS_TRY = 0x80,
	TYPE_CODE = 13,
	HASH_HAS_EXTRA = 0x2000000,
	CODE_HAS_NAME = 0x8000,
	CODE_IS_LEXICAL = 0x10000,
	KEY_IS_UTF8 = 1,
};

enum perl_joint {
	IN_PACKAGE,
	NAMELESS_MAIN,
	NAMELESS_EVAL,
};

#define MAX_INTERPRETER_SIZE 8192

/* Leaves its stack in the block. */
shared_inline bool perl_enter_stack(struct list_walk *w, const void *source, __u64 info)
{
	struct perl_state *pl = perl_state_of(w);

	if (!is_pointer(info) || !list_read(w, source, info, INFO_TOP + 8))
		return false;
	pl->stack_info = list_field(w, INFO_PREVIOUS);
	pl->contexts = list_field(w, INFO_CONTEXTS);
	pl->count = (__u32)(list_field(w, INFO_TOP) + 1);
	return is_pointer(pl->contexts);
}

/* With threads, `slot` is the address of a word of the thread's that points to its interpreter. */
shared_inline bool runtime_enter(struct list_walk *w, const void *source, __u64 slot)
{
	const struct perl_layout *layout = perl_layout_of(&w->runtime);
	struct perl_state *pl = perl_state_of(w);
	__u64 interpreter = layout->has_threads ? list_word(source, slot) : w->globals;

	if (layout->has_threads ? !is_pointer(interpreter) : w->may_be_bystander)
		return false;
	*pl = (struct perl_state){ .interpreter = interpreter,
				   .statement =
					   list_word(source, interpreter + layout->statement) };
	if (!is_pointer(pl->statement) ||
	    !perl_enter_stack(w, source, list_word(source, interpreter + layout->stack_info)))
		return false;
	/* An interpreter keeps its current stack just before that stack's information. */
	return !layout->has_threads ||
	       (is_pointer(list_field(w, INFO_STACK)) &&
		list_field(w, INFO_STACK) ==
			list_word(source, interpreter + layout->stack_info - 8));
}

/* Before 5.36 only a pthread key leads to the interpreter. */
shared_inline void runtime_begin_search(struct list_walk *w, const void *source)
{
	thread_locals_begin(w, source, true);
	w->thread_state = w->globals;
}

shared_inline enum step_result runtime_search(struct list_walk *w, const void *source)
{
	const struct perl_layout *layout = perl_layout_of(&w->runtime);
	enum step_result step =
		layout->has_threads ? thread_locals_next(w, source, layout->tls_words) : STEP_FRAME;

	if (step != STEP_FRAME || runtime_enter(w, source, w->thread_state))
		return step;
	return layout->has_threads ? STEP_SKIP : STEP_END;
}

/* ---- Names ---- */

/* Perl keeps a name in Latin-1 if it can. A byte of flags follows its NUL. */
shared_inline struct remote_text perl_key(const void *source, __u64 key)
{
	__u64 length = (__u32)list_word(source, key + KEY_LENGTH);
	__u8 flags = 0;

	if (length)
		unwind_read_bytes(source, key + KEY_BYTES + length + 1, &flags, 1);
	return (struct remote_text){ key + KEY_BYTES, length, !(flags & KEY_IS_UTF8) };
}

shared_inline struct remote_text perl_c_string(struct list_walk *w, const void *source,
					       __u64 string)
{
	return (struct remote_text){
		string, string ? unwind_read_string(source, string, w->block, sizeof(w->block)) : 0,
		0
	};
}

/* It uses the block. */
shared_inline void perl_name_package(struct list_walk *w, const void *source, __u64 stash)
{
	if (!list_read(w, source, stash, VALUE_CONTENT + 8) ||
	    !(list_field(w, VALUE_FLAGS) & HASH_HAS_EXTRA))
		return;

	__u64 body = list_field(w, 0), extra = body + HASH_EXTRA;

	if (!perl_layout_of(&w->runtime)->has_extra_in_body)
		extra = list_field(w, VALUE_CONTENT) +
			8 * (list_word(source, body + HASH_LAST_BUCKET) + 1);
	if (!list_read(w, source, extra, EXTRA_NAME_COUNT + 4))
		return;

	__u64 name = list_field(w, 0);

	w->texts[TEXT_SCOPE] = perl_key(
		source, (__u32)list_field(w, EXTRA_NAME_COUNT) ? list_word(source, name) : name);
}

shared_inline __u32 perl_line(const struct list_walk *w, const void *source)
{
	return w->with_lines ? list_word(source, perl_state_of(w)->statement + STATEMENT_LINE) : 0;
}

/* For the main program and an eval. Without threads, the file is a glob that is named "_<FILE". */
shared_inline enum step_result perl_nameless_frame(struct list_walk *w, const void *source,
						   enum perl_joint what)
{
	__u64 file = list_word(source, perl_state_of(w)->statement + STATEMENT_FILE);
	struct remote_text *text = &w->texts[TEXT_SOURCE];

	list_begin_frame(w, perl_line(w, source));
	w->joint = what;
	if (perl_layout_of(&w->runtime)->has_threads) {
		*text = perl_c_string(w, source, file);
	} else {
		*text = perl_key(source, list_word(source, list_word(source, file) + GLOB_NAME));
		*text = (struct remote_text){ text->address + 2,
					      text->size > 2 ? text->size - 2 : 0, 0 };
	}
	return STEP_FRAME;
}

/*
 * Of the context in the block. A context is pushed before it is filled, so the innermost may still
 * have the subroutine that last used its place. One that runs is deeper than it was.
 */
shared_inline enum step_result perl_sub_frame(struct list_walk *w, const void *source)
{
	struct perl_state *pl = perl_state_of(w);
	__u64 caller = list_field(w, CONTEXT_CALLER), code = list_field(w, CONTEXT_CODE);
	__s32 old_depth = (__s32)list_field(w, CONTEXT_OLD_DEPTH);

	if (!is_pointer(code) || !list_read(w, source, code, VALUE_CONTENT) ||
	    (__u8)list_field(w, VALUE_FLAGS) != TYPE_CODE ||
	    !list_read(w, source, list_field(w, 0), CODE_DEPTH + 4) ||
	    (__s32)list_field(w, CODE_DEPTH) <= old_depth)
		return pl->depth ? STEP_BROKEN : STEP_SKIP;

	/* Before its first statement and after its last, the current one is its caller's. */
	list_begin_frame(w, pl->statement == caller && !old_depth ? 0 : perl_line(w, source));
	w->joint = IN_PACKAGE;
	pl->flags = list_field(w, CODE_FLAGS);
	pl->name = list_field(w, CODE_GLOB);
	pl->stash = list_field(w, CODE_STASH);
	pl->file = list_field(w, CODE_FILE);
	/* Each subroutine that is compiled has a higher number, which its closures share. */
	list_mix(w, id_mix(list_field(w, CODE_OPS), (__u32)list_field(w, CODE_SEQUENCE)));
	list_mix(w, pl->name);
	return STEP_FRAME;
}

shared_inline void runtime_describe(struct list_walk *w, const void *source)
{
	const struct perl_state *pl = perl_state_of(w);
	__u64 name = pl->name, stash = pl->stash;

	if (w->joint != IN_PACKAGE)
		return;
	if (!(pl->flags & CODE_HAS_NAME)) {
		if (!list_read(w, source, list_word(source, name), GLOB_STASH + 8))
			return;
		name = list_field(w, GLOB_NAME);
		stash = list_field(w, GLOB_STASH);
	}
	w->texts[TEXT_NAME] = perl_key(source, name);
	if (!(pl->flags & CODE_IS_LEXICAL))
		perl_name_package(w, source, stash);
	w->texts[TEXT_SOURCE] = perl_c_string(w, source, pl->file);
}

/* ---- Frames ---- */

/* Only the first interpreter has a main program. That is no call of the evaluator while it
 * compiles. */
shared_inline enum step_result perl_main_frame(struct list_walk *w, const void *source)
{
	const struct perl_layout *layout = perl_layout_of(&w->runtime);
	struct perl_state *pl = perl_state_of(w);

	if (pl->is_over ||
	    (layout->has_threads && pl->interpreter != list_word(source, w->globals)))
		return STEP_END;
	pl->is_over = true;
	pl->ends_call = layout->has_threads ? pl->statement - pl->interpreter > MAX_INTERPRETER_SIZE
					    : pl->statement != w->globals + layout->compiling;
	return perl_nameless_frame(w, source, NAMELESS_MAIN);
}

/* What C has called has no op to return to. */
shared_inline enum step_result perl_context(struct list_walk *w, const void *source)
{
	struct perl_state *pl = perl_state_of(w);
	__u8 type = list_field(w, 0), kind = type & KIND_MASK;
	__u64 caller = list_field(w, CONTEXT_CALLER), is_from_c = !list_field(w, CONTEXT_RETURN);
	enum step_result step = STEP_SKIP;

	/* A subroutine that ends a sort's block has none either, and has taken that call's mark. */
	if (kind == KIND_SORT_BLOCK || kind == KIND_DEFER)
		pl->ends_call = pl->has_frames || !pl->depth;
	if (kind == KIND_SUB && !(type & SUB_IS_FAKE))
		step = perl_sub_frame(w, source);
	else if (kind == KIND_EVAL && !(type & EVAL_IS_TRY) &&
		 !(is_from_c && (type & EVAL_IS_BLOCK)))
		step = perl_nameless_frame(w, source, NAMELESS_EVAL);
	if (step == STEP_FRAME) {
		pl->statement = caller;
		pl->ends_call = is_from_c;
		pl->has_frames = true;
		pl->depth++;
	}
	return step;
}

shared_inline enum step_result runtime_step(struct list_walk *w, const void *source)
{
	struct perl_state *pl = perl_state_of(w);

	if (pl->ends_call) {
		pl->ends_call = pl->has_frames = false;
		w->next = list_mark(OBJECT_CALL, 0);
		return STEP_MARK;
	}
	if (!pl->count && !pl->stack_info)
		return perl_main_frame(w, source);
	if (!pl->count)
		return perl_enter_stack(w, source, pl->stack_info) ? STEP_SKIP : STEP_BROKEN;
	pl->count--;
	if (!list_read(w, source, pl->contexts + pl->count * CONTEXT_SIZE, CONTEXT_OLD_DEPTH + 4))
		return STEP_BROKEN;
	return perl_context(w, source);
}
