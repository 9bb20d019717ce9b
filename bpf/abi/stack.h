/* Frames, stacks and their ids. */
#pragma once

#include "bpf/abi/id.h"

#define MAX_KERNEL_FRAMES 127
#define MAX_USER_FRAMES 896
#define MAX_INTERPRETED_FRAMES 512
/* A runtime on the stack may use the room of lists, but for what their marks take. */
#define MAX_STACK_FRAMES (MAX_USER_FRAMES + MAX_INTERPRETED_FRAMES - 8)
#define FRAME_SLOTS (MAX_KERNEL_FRAMES + MAX_USER_FRAMES + MAX_INTERPRETED_FRAMES)

/* Files that are not on any file system. */
#define FILE_VDSO 1
#define FILE_VDSO32 2

enum frame_kind {
	FRAME_FILE,	   /* a file id, or the vDSO's, and an offset in it */
	FRAME_JIT,	   /* one incarnation of a process, and an address in it */
	FRAME_KERNEL,	   /* an address */
	FRAME_INTERPRETED, /* the id of a code record, and a position in that code */
};

/* Marks among the interpreted frames. Those before the first mark lie among the native ones. */
#define OBJECT_LIST 1	/* the frames of the runtime whose id is the position follow; 0 ends them */
#define OBJECT_ANCHOR 2 /* the frames before it run in the native frame at this frame_sp() */
#define OBJECT_CALL 3	/* the frames before it run in one call of the runtime's evaluator */
#define OBJECT_TRUNCATED 4 /* the runtime's outer frames are missing */
#define OBJECT_TOO_LATE 5  /* no mark, but a function that could not be told any more */

/* A caller's position is one byte before its return address, and so inside its call. */
struct frame {
	__u64 object;
	__u64 position;
};

/* The parts of a user frame's position. Only a frame in the file of a runtime with a list has a
 * stack pointer. One that any other runtime has stepped through has FRAME_OF_RUNTIME_BIT there. */
#define FRAME_JIT_BIT (1ULL << 63)
#define FRAME_INTERPRETED_BIT (1ULL << 62)
#define FRAME_SP_SHIFT 36
#define FRAME_OFFSET_MASK ((1ULL << FRAME_SP_SHIFT) - 1)
#define FRAME_OF_RUNTIME_BIT (1ULL << FRAME_SP_SHIFT)
#define FRAME_SP_MASK (FRAME_INTERPRETED_BIT - 1 - FRAME_OFFSET_MASK)

shared_inline enum frame_kind frame_kind(const struct frame *frame)
{
	if (!frame->object)
		return FRAME_KERNEL;
	if (frame->position & FRAME_JIT_BIT)
		return FRAME_JIT;
	return frame->position & FRAME_INTERPRETED_BIT ? FRAME_INTERPRETED : FRAME_FILE;
}

/* The low bits of an address on the stack, which are enough to order nearby frames. */
shared_inline __u64 frame_sp(__u64 address)
{
	return address >> 3 << FRAME_SP_SHIFT & FRAME_SP_MASK;
}

shared_inline bool frame_sp_is_below(__u64 sp, __u64 other)
{
	return (__s64)((sp - other) << 2) < 0;
}

/* A stack's id starts at 0, takes in each frame, and then how the walk ended. */
shared_inline __u64 stack_id_add(__u64 id, __u64 object, __u64 position)
{
	return id_mix(id + object, position);
}

shared_inline __u64 stack_id_end(__u64 id, __u32 status)
{
	return id_mix(id + 1, status);
}

/* How a walk ended, or that it goes on. */
enum walk_status {
	WALK_MORE,
	WALK_COMPLETE,
	WALK_DEFERRED, /* it needs an unwind table that is not loaded: userspace goes on with it */
	TRUNCATED_DEPTH,       /* more than MAX_USER_FRAMES, or MAX_STACK_FRAMES */
	TRUNCATED_NO_ROW,      /* no unwind data, and no rule from the instructions */
	TRUNCATED_RULE,	       /* unwind data that the rows cannot express */
	TRUNCATED_REGISTER,    /* a rule needs a register whose value is gone */
	TRUNCATED_READ,	       /* the stack could not be read */
	TRUNCATED_ADDRESS,     /* a return address outside any code, or after no call */
	TRUNCATED_FRAME,       /* a frame that does not lie above its callee's */
	TRUNCATED_32_BIT,      /* on arm64, where only the leaf is taken */
	TRUNCATED_COPY_BUDGET, /* deferred, with no copy of the stack: too many were made */
	TRUNCATED_COPY_END,    /* deferred, and deeper than the stack's copy */
	TRUNCATED_BACKLOG,     /* deferred, and its copy was dropped while it waited */
	TRUNCATED_NO_FILE,     /* a mapped file could not be opened or parsed */
	TRUNCATED_WOKE,	       /* a wait that ended while userspace read its stack */
	TRUNCATED_UNSAMPLED,   /* a long wait of a thread that switches too often to unwind each */
	TRUNCATED_PROCESS,     /* deferred, and the runtime's process could not be read any more */
	TRUNCATED_RUNTIME,     /* a runtime's frame that leads to no caller */
	TRUNCATED_SUSPENDED,   /* a runtime has put the outer frames away, where they were not found
				*/
	WALK_STATUSES,
};
