/* The state of one stack walk. It passes between unwinders, and from BPF to userspace. */
#pragma once

#include "bpf/abi/stack.h"
#include "bpf/abi/table.h"

struct unwind_state {
	__u64 pc;
	__u64 regs[REGS];
	__u64 first_sp;	   /* the process's stack pointer at exec */
	__u32 known;	   /* bit r: regs[r] is of use... */
	__u32 spilled;	   /* ...and holds not the value but its address */
	__u32 after_call;  /* pc is just past a call or a system call */
	__u32 interrupted; /* the frame stopped at pc, perhaps in a prologue */
	__u32 inferred;	   /* no unwind data vouches for pc */
	__u32 narrow;	   /* how many bytes of 8 a word lacks: 4 in a 32-bit program, else 0 */
};

/* An executable mapping. */
struct vma {
	__u64 start, end;
	__u64 offset;	      /* of `start` in the file */
	__u64 file;	      /* 0 if anonymous */
	__u16 runtime, style; /* from the file's struct runtime_file; 0 if it has none */
	__u32 is_shared_memory;
};

shared_inline bool vma_holds(const struct vma *vma, __u64 address)
{
	return address - vma->start < vma->end - vma->start;
}

/*
 * Some programs move their own code to anonymous memory, to have it in huge pages. Its place in the
 * file is then known only to userspace. Until BPF has been told, it gives the mapping this offset.
 */
#define OFFSET_OF_MOVED_TEXT (1ULL << (FRAME_SP_SHIFT - 1))

#define MAX_RETURN_PROBES 8

/* The return addresses that probes have replaced, and the stack pointers at those functions'
 * entries. */
struct return_probes {
	__u64 trampoline; /* 0 if there are none */
	__u64 sps[MAX_RETURN_PROBES], addresses[MAX_RETURN_PROBES];
};

enum unwinder {
	UNWINDER_NATIVE,
	UNWINDER_RUNTIME, /* that of the process's RUNTIME_ON_STACK runtime */
};

#define MAX_WALK_RUNTIMES 4

struct walk {
	struct unwind_state state;
	struct vma vma;	  /* of the last frame */
	struct rule rule; /* of the last frame */
	__u64 process;	  /* one incarnation of the process: the object of its JIT frames */
	__u64 thread_pointer;
	__u64 bytecode_hint; /* REG_POSITION, as it was sampled */
	__u32 status;	     /* an enum walk_status */
	__u32 stop_with; /* unless 0, one more frame is taken and the walk ends with this status */
	__u32 next;	 /* an enum unwinder */
	__u32 depth;	 /* user frames so far */
	__u32 turns;
	__u32 styles;	/* the runtime styles that are worth looking for */
	__u32 declined; /* the runtime did not know the frame at state.pc */
	__u32 met_jit;
	__u32 lacks_generated_rule; /* that is why it was deferred */
	__u32 runtime_frames;	    /* of `depth`, those that a runtime has added */
	__u32 runtime_count;
	__u32 has_searched_lists; /* the runtime with a list was found in the process, not the stack
				   */
	__u32 walked_lists;	  /* bit i: the frames of runtimes[i] were added */
	struct vma runtimes[MAX_WALK_RUNTIMES]; /* a mapping of each runtime that was met */
	struct return_probes probes;
};
