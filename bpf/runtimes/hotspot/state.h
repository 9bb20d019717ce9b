/* What the walk through a JVM's frames keeps between its functions. */
#pragma once

#include "bpf/runtimes/hotspot/layout.h"
#include "bpf/unwind/on_stack.h"

#define MAX_CODE_HEAPS 3

struct code_heap {
	__u64 low, high, segments, segment_shift;
};

/* What stays the same while a JVM runs. Each CPU knows it of the last that it sampled. */
struct jvm {
	__u64 process; /* 0 if the JVM was still starting */
	struct code_heap heaps[MAX_CODE_HEAPS];
	__u64 call_stub_return, java_heap;
	__u64 interpreter, interpreter_end; /* as much of it as was seen */
	__u64 nmethod_name;		    /* the address of that string */
};

enum blob_kind {
	BLOB_NONE, /* not in the code cache, or free */
	BLOB_INTERPRETER,
	BLOB_METHOD,
	BLOB_NATIVE_METHOD, /* the wrapper of one, or of an intrinsic of method handles */
	BLOB_STUB,
};

struct blob {
	__u64 kind;
	__u64 address, size, name, frame_size, method;
};

/* A frame whose caller was guessed, to go back to if that soon leads nowhere. */
struct doubt {
	struct frame_regs at;
	struct frames_mark mark;
	__u32 is_interrupted, is_in_prologue, guess;
	__u32 steps_left; /* 0 if there is none */
};

/* Two chains of scopes, as they are compared from the inside out. */
struct comparison {
	__u32 previous, next, shared;
	__s32 excess; /* how much deeper `next` is */
};

struct hotspot_state {
	struct jvm jvm;
	__u64 method_salt; /* for the memos of methods */
	struct blob blob;  /* of the frame at w->at */
	struct blob found; /* by the last search, with its bytes in `header` */
	struct frame_regs caller;
	struct doubt doubt;
	__u32 guess; /* the next to try, for the frame at w->at */
	__u32 is_in_prologue;
	__u32 callee; /* the enum blob_kind of the frame before it; BLOB_NONE if that was native */
	__u64 continuation_entry, chunk,
		chunk_end; /* while a virtual thread's heap frames are read */
	struct memo method, scope;
	struct comparison chains;
	__u64 symbols[3]; /* of the last method that was read: its class, name and source file */
	__u64 number_at;  /* the next compressed number */
	__u64 low, high;  /* of a search among PcDescs */
	__u8 header[MAX_BLOB_HEADER + 8];
} __attribute__((may_alias));

_Static_assert(sizeof(struct hotspot_state) <= 8 * STACK_STATE_WORDS, "the state fits");

/* Declares the three things that most functions need. */
#define ENTER_HOTSPOT                                                                              \
	struct stack_walk *w = current_stack_walk();                                               \
	if (!w)                                                                                    \
		return 0;                                                                          \
	__attribute__((unused)) const struct hotspot_layout *layout =                              \
		hotspot_layout_of(&w->runtime);                                                    \
	__attribute__((unused)) struct hotspot_state *vm = (struct hotspot_state *)w->state
