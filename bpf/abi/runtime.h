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
#define RUNTIME_LAYOUT_WORDS 16

struct code_segment {
	__u64 start, end; /* in the file */
	__u64 to_globals; /* added to a mapping's start less its offset, it gives their address */
};

/* What a file's bytes say of the runtime in it. */
struct runtime_file {
	__u32 runtime; /* 0 for none */
	__u32 style;
	__u32 version;
	__u32 is_supported; /* this version's layout is known */
	struct code_segment segments[MAX_CODE_SEGMENTS];
	__u64 layout[RUNTIME_LAYOUT_WORDS]; /* only the runtime's own code reads this */
};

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

#define LIST_STATE_WORDS 48

/* A walk through the frames of a RUNTIME_HAS_LIST runtime. */
struct list_walk {
	struct runtime_file runtime;
	__u64 file, globals, process, thread_pointer;
	__u64 thread_state; /* the runtime's record of the thread, once it is found */
	struct frame next;  /* what the last step gave */
	struct remote_text name, source_name, lines; /* of that frame's function */
	__u32 first_line;
	__u32 with_lines;
	__u64 state[LIST_STATE_WORDS]; /* only the runtime's own code reads this */
};
