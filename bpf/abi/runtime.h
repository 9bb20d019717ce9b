/* What is common to all language runtimes. Each one's layout is in bpf/runtimes. */
#pragma once

#include "bpf/abi/walk.h"

#define MAX_RUNTIMES 16 /* ids start at 1 */

/* Where a runtime keeps its frames. With neither, it has no unwinder. */
enum runtime_style {
	RUNTIME_ON_STACK = 1 << 0, /* on the native stack: they are stepped inside the walk */
	RUNTIME_HAS_LIST = 1 << 1, /* in a list of its own: they are merged in afterwards */
};

#define MAX_CODE_SEGMENTS 4
#define RUNTIME_LAYOUT_WORDS 48

struct code_segment {
	__u64 start, end; /* in the file */
	__u64 to_globals; /* added to a mapping's start less its offset, it gives their address */
};

/* What a file's bytes say of the runtime in it. */
struct runtime_file {
	__u32 runtime; /* 0 for none */
	__u32 style;   /* 0 until its unwinder is loaded */
	__u32 version;
	__u16 is_supported;  /* this version's layout is known... */
	__u16 needs_process; /* ...or may be, once it is read from a process that runs the file */
	struct code_segment segments[MAX_CODE_SEGMENTS];
	__u64 own_start, own_end; /* code in the file that it steps through, as if generated */
	__u64 evaluator_start,
		evaluator_end; /* see interpreter_ops.evaluator; it may have no name */
	struct rule generated; /* see walk_try_process_rule(); for a runtime with a list, if it has
				  one */
	__u64 layout[RUNTIME_LAYOUT_WORDS]; /* only the runtime's own code reads this */
};

shared_inline bool runtime_steps_through(const struct runtime_file *file, __u64 offset)
{
	return offset - file->own_start < file->own_end - file->own_start;
}

/* The address of the runtime's globals in a process, from a mapping of its code; or 0. */
shared_inline __u64 runtime_globals(const struct runtime_file *file, const struct vma *vma)
{
#pragma GCC unroll 4
	for (unsigned int i = 0; i < MAX_CODE_SEGMENTS; i++) {
		const struct code_segment *segment = &file->segments[i];

		if (vma->offset < segment->end &&
		    vma->offset + (vma->end - vma->start) > segment->start)
			return vma->start - vma->offset + segment->to_globals;
	}
	return 0;
}

enum step_result {
	STEP_FRAME,
	STEP_MARK,
	STEP_SKIP,
	STEP_END, /* with this and those below, the walk is over */
	STEP_BROKEN,
	STEP_UNSENT, /* the ring buffer had no room for a function's names */
};

struct remote_text {
	__u64 address, size;
	__u64 width; /* of a character */
};

enum text {
	TEXT_SCOPE,
	TEXT_NAME,
	TEXT_SOURCE,
	TEXTS,
};

/* A search through the words that a thread has to itself. */
struct thread_locals {
	__u64 entry, stride, modules; /* in its table of each module's block */
	__u64 at, end;		      /* in one block */
	__u64 with_keys;	      /* the values of pthread keys are still to come */
};

#define LIST_STATE_WORDS 16
#define LIST_BLOCK_SIZE 512
#define LIST_TAIL_WORDS 8

/* A walk through the frames of a RUNTIME_HAS_LIST runtime. */
struct list_walk {
	struct runtime_file runtime;
	__u64 file, globals, process, thread_pointer, bytecode_hint;
	__u64 thread_state; /* the runtime's record of the thread, once it is found */
	struct frame next;  /* what the last step gave */
	struct remote_text texts[TEXTS], lines; /* of that frame's function */
	__u32 first_line, joint;
	__u32 with_lines;
	__u32 may_be_bystander; /* neither its stack nor being the first says that it runs the
				   runtime */
	struct thread_locals locals;
	__u64 tail[LIST_TAIL_WORDS];
	__u8 block[LIST_BLOCK_SIZE];
	__u64 state[LIST_STATE_WORDS]; /* only the runtime's own code reads this */
};

/* As much of a frame's registers as a RUNTIME_ON_STACK runtime needs. */
struct frame_regs {
	__u64 pc, sp, fp;
};

#define STACK_STATE_WORDS 256

/* One turn of such a runtime. */
struct stack_walk {
	struct runtime_file runtime;
	__u64 file, globals, process;
	__u64 salt; /* for the keys of memos: it changes with the process and the epoch */
	struct frame_regs at;
	__u32 is_interrupted; /* the frame stopped at at.pc, and the walk has all its registers */
	__u32 with_lines;
	__u32 status; /* an enum walk_status: how the walk goes on after the turn */
	__u32 steps;
	__u32 is_late;	     /* the thread has run on, so only what never changes is as it was */
	__u32 is_stale;	     /* a late turn has found that even functions have moved since */
	__u32 missed_stack;  /* in this step, a word of the stack could not be read */
	__u32 missed_memory; /* other memory could not, though userspace might page it in */
	__u32 is_unsent;     /* the ring buffer had no room for a function's names */
	__u64 state[STACK_STATE_WORDS]; /* only the runtime's own code reads this; it is kept */
};

/* A frame that took many reads to work out. `more` is the runtime's to define. */
struct memo {
	__u64 object, position, more;
};

/* CPUs share these without a lock. The check covers the memo, so a torn one is missed. */
struct memo_slot {
	__u64 check;
	struct memo memo;
};

#define MEMO_SLOTS 16384
