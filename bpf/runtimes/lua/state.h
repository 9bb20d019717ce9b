/* The state of a turn through LuaJIT's frames. Part of lua/step.h. */
#pragma once

#include "bpf/runtimes/lua/layout.h"
#include "bpf/unwind/on_stack.h"

struct luajit_state {
	__u64 thread, c_frame, has_left, is_in_helper;
	__u64 stack, stack_end;
	__u64 base;	  /* of the next frame */
	__u64 code;	  /* just past its current instruction; or 0 */
	__u64 is_passing; /* that frame is being entered or left, and is not shown */
	/* In a trace, frames from this base on are as its snapshot says, and not in memory. */
	__u64 trace_base, instructions, entries, entry_count;
	__u64 array, key, low, high, found; /* for searches */
	__u8 prototype[PROTOTYPE_SIZE];
} __attribute__((may_alias));

#define ENTER_LUAJIT                                                                               \
	struct stack_walk *w = current_stack_walk();                                               \
	if (!w)                                                                                    \
		return 0;                                                                          \
	__attribute__((unused)) const struct luajit_layout *layout =                               \
		luajit_layout_of(&w->runtime);                                                     \
	__attribute__((unused)) struct luajit_state *lj = (struct luajit_state *)w->state

/* Most of what is read is only a guess at an address, and a read that faults is slow. */
shared_inline __u64 guessed_word(__u64 address)
{
	return address >> 16 && !(address >> 47) ? memory_word(address) : 0;
}

shared_inline bool is_of_type(__u64 object, __u8 type)
{
	return !(object & 7) && (__u8)(guessed_word(object + 8) >> 8 * (OBJECT_TYPE - 8)) == type;
}
