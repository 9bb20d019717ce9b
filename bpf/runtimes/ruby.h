/*
 * Walks CRuby's control frames. See unwind/list.h for what a runtime's file defines.
 *
 * A thread's execution context is found through its thread-local, and not through the holder of the
 * lock. That follows a switch of fibers, and is right for a thread that waits or runs C. The VM's
 * and the ractor's structures are never read, since patch releases move their fields.
 */
#pragma once

#include "bpf/runtimes/ruby/lines.h"
#include "bpf/runtimes/ruby/names.h"

/* ---- The thread ---- */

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

/* ---- Frames ---- */

/*
 * Reading all of a frame's names takes some fifteen reads, so its id has only the start of its
 * label. Code that is freed would have to leave all these addresses to code of the same label.
 */
shared_inline bool ruby_identify_code(struct list_walk *w, const void *source, __u64 iseq, __u64 pc)
{
	struct ruby_state *rb = ruby_state_of(w);
	__u64 body = list_word(source, iseq + ISEQ_BODY);

	if (!list_read(w, source, body,
		       ruby_layout_of(&w->runtime)->body_instructions + INSTRUCTIONS_INDEX + 8))
		return false;
	list_begin_frame(w, ruby_line(w, source, pc));
	rb->label = list_field(w, BODY_LABEL);
	rb->path = list_field(w, BODY_PATH);
	list_mix(w, id_mix(id_mix(iseq, body), list_field(w, BODY_CODE)));
	list_mix(w, id_mix(rb->label, rb->path));
	if (!is_pointer(rb->label) || !list_read(w, source, rb->label, SMALLEST_OBJECT))
		return false;
	list_mix(w, id_mix(id_mix(list_field(w, 16), list_field(w, 24)), list_field(w, 32)));
	return (list_field(w, 0) & TYPE_MASK) == TYPE_STRING;
}

shared_inline bool ruby_identify_c_function(struct list_walk *w, const void *source)
{
	struct ruby_state *rb = ruby_state_of(w);

	if (!rb->method || !ruby_layout_of(&w->runtime)->symbols ||
	    !list_read(w, source, rb->method, SMALLEST_OBJECT))
		return false;
	list_begin_frame(w, 0);
	rb->label = 0;
	list_mix(w, id_mix(list_field(w, METHOD_DEFINITION), list_field(w, METHOD_OWNER)));
	list_mix(w, list_field(w, METHOD_CALLED_ID));
	return true;
}

shared_inline void runtime_describe(struct list_walk *w, const void *source)
{
	const struct ruby_state *rb = ruby_state_of(w);

	if (rb->label) {
		ruby_string(w, source, rb->label, &w->texts[TEXT_NAME]);
		/* It may be an array, of the path as it was given and the real one. */
		ruby_string(w, source, ruby_element(source, rb->path, 0) ?: rb->path,
			    &w->texts[TEXT_SOURCE]);
	} else if (!ruby_name_c_function(w, source, rb->method)) {
		return;
	}
	if (rb->method)
		ruby_name_owner(w, source, rb->method);
}

/* Whether the innermost frame still has the code of the last one in its place. */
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

	rb->method = ruby_find_method(w, source);
	if (magic == MAGIC_METHOD && ruby_is_half_made(w, source, rb->method, iseq))
		return STEP_SKIP;
	if (magic == MAGIC_C_FUNCTION) {
		if (!ruby_identify_c_function(w, source))
			return STEP_SKIP;
	} else if (ruby_identify_code(w, source, iseq, pc)) {
		rb->ends_call = flags & FRAME_FINISHES;
	} else {
		return STEP_BROKEN;
	}
	list_mix(w, rb->method);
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
