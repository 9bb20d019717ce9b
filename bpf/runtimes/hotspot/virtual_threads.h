/*
 * A virtual thread that resumes gets only its innermost frames back on the stack. The last of them
 * returns to a barrier, and the others stay in chunks in the Java heap until then. Frames lie there
 * as on a stack, but an interpreted one's pointers into the stack count words from themselves.
 */
#pragma once

#include "bpf/runtimes/hotspot/callers.h"

/*
 * A ContinuationEntry is the frame of Continuation.enterSpecial. It starts with its parent, which a
 * virtual thread's lacks; but in some builds, an unused word comes first. These are from the
 * parent.
 */
#define ENTRY_CONTINUATION 8
#define ENTRY_FLAGS 24 /* an int, and then one for the words of arguments */
#define MAX_ENTRY_DISTANCE 512
#define MAX_EMPTY_CHUNKS 4

shared_function __u64 thread_variable(__u32 which)
{
	ENTER_HOTSPOT;

	if (which >= THREAD_VARIABLES)
		return 0;
	return memory_word(w->globals + layout->thread_variables[which]);
}

shared_inline __u64 object_field(__u64 object, __u32 which)
{
	return memory_word(object + (__u32)thread_variable(which));
}

/* ZGC keeps colours in a reference's low bits. On x86-64 one of four says how many. */
shared_function __u64 object_reference(__u64 object, __u32 which)
{
	ENTER_HOTSPOT;

	__u64 word = object_field(object, which);

	if ((__u8)thread_variable(COMPRESSES_OOPS))
		return (__u32)word ? memory_word(w->globals + layout->oop_base) +
					     ((__u64)(__u32)word
					      << (memory_word(w->globals + layout->oop_shift) & 31))
				   : 0;
	if (!(word >> 48))
		return word >> 16 ? word : 0;
	return word >> (TARGET_IS_ARM64 || (word & 0x8000) ? 16
			: word & 0x4000			   ? 15
			: word & 0x2000			   ? 14
							   : 13);
}

/* Sets the caller from a frame pointer and a return address that end at `top`. */
shared_function int caller_in_chunk(__u64 top, __u64 sp)
{
	ENTER_HOTSPOT;

	caller_at(vm, code_address(stack_word(top - 8)), sp, top - 16 + 8 * stack_word(top - 16),
		  FIT_MAY);
	return is_in_code_cache(vm->caller.pc);
}

/* Sets the caller to the first frame from this chunk on; or with none, to the carrier's. */
shared_function int enter_chunk(__u64 chunk)
{
	ENTER_HOTSPOT;

#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_EMPTY_CHUNKS && chunk; i++) {
		__u64 start = chunk + (__u32)thread_variable(CHUNK_STACK);
		__u32 sp = object_field(chunk, CHUNK_SP), size = object_field(chunk, CHUNK_SIZE);
		__u32 bottom = object_field(chunk, CHUNK_BOTTOM);

		if (!size || sp > size || bottom > size)
			return false;
		if (sp < bottom) {
			vm->chunk = chunk;
			vm->chunk_end = start + 8ULL * bottom;
			return caller_in_chunk(start + 8ULL * sp, start + 8ULL * sp);
		}
		chunk = object_reference(chunk, CHUNK_PARENT);
	}
	vm->chunk = 0;
	return !chunk &&
	       caller_at(vm, thread_variable(ENTRY_RETURN), vm->continuation_entry, 0, FIT_MAY);
}

/* At the barrier. Only the last frame's arguments lie between it and the entry. */
shared_function int enter_continuation(void)
{
	ENTER_HOTSPOT;

	if (w->is_late || !layout->has_thread_variables ||
	    find_blob(thread_variable(ENTRY_RETURN)) != BLOB_NATIVE_METHOD)
		return false;
#pragma GCC unroll 1
	for (__u64 distance = 0; distance <= MAX_ENTRY_DISTANCE; distance += 16) {
		__u64 entry = ((w->at.sp + 15) & -16ULL) + distance;
		__u64 parent = stack_word(entry + 8) ? entry : entry + 8;
		__u32 arguments = stack_word(parent + ENTRY_FLAGS) >> 32;

		if (distance <= 8ULL * arguments + 16 && 8ULL * arguments <= MAX_ENTRY_DISTANCE &&
		    is_in_code_cache(code_address(stack_word(entry + vm->found.frame_size - 8)))) {
			vm->continuation_entry = entry;
			return enter_chunk(object_reference(stack_word(parent + ENTRY_CONTINUATION),
							    CONTINUATION_TAIL)) &&
			       vm->chunk;
		}
	}
	return false;
}

shared_function int step_in_chunk(void)
{
	ENTER_HOTSPOT;

	__u64 fp = w->at.fp, top = w->at.sp + vm->blob.frame_size, sp = top, end = top;

	if (vm->blob.kind == BLOB_INTERPRETER) {
		top = fp + 16;
		sp = fp + 8 * stack_word(fp + SLOT_CALLER_SP);
		/* Its locals, whose slot follows the bytecode's. */
		end = fp + 8 * stack_word(fp + SLOT_BYTECODE(w->runtime.version) + 8) + 8;
	}
	if (end >= vm->chunk_end)
		return enter_chunk(object_reference(vm->chunk, CHUNK_PARENT));
	return top > w->at.sp && caller_in_chunk(top, sp);
}
