/* What the walk through V8's frames keeps between its functions, and how it reads V8's heap. */
#pragma once

#include "bpf/runtimes/node/layout.h"
#include "bpf/unwind/on_stack.h"

#define BLOCK_SIZE 512
#define MAX_PENDING_STRINGS 16

/* A function's instructions in V8's heap. */
struct v8_code {
	__u64 object; /* 0 if none was found */
	__u64 start, kind, data;
};

/* A search through a table of numbers. */
struct table_walk {
	__u64 at, end;
	__u64 block_at; /* of what is in the block */
	__u64 offset, wanted, position;
	__u64 bytecode;
};

/* A walk through the frames that optimised code stands for at one of its exits. */
struct translation {
	__u64 at, earlier;
	__u32 matching; /* how many more opcodes are the earlier translation's */
	__u32 operands[8], operands_left;
	__u32 frames_left, depth, wanted;
	__u32 offset, literal; /* of the wanted frame */
};

/* A function whose names must be sent before the step can be taken. */
struct unsent {
	__u64 id; /* 0 if there is none */
	__u64 scope, script;
};

struct v8_state {
	__u64 shared; /* the SharedFunctionInfo of the frame at w->at.fp; 0 if it has none */
	__u64 frame_key;
	__u64 script, script_number; /* of the last frame, since the next often has the same */
	__u64 marker, caller_fp,
		return_address; /* from its slots; the first is 0 if it is half made */
	__u64 scan_at, scan_end, instructions_map;
	__u32 has_left; /* the last frame was the first that C++ called */
	__u32 string_count, text_size;
	__u64 strings[MAX_PENDING_STRINGS];
	struct v8_code code;
	struct table_walk table;
	struct translation translation;
	struct memo function, builtins;
	struct unsent unsent;
	__u64 last_sent;
	struct frames_mark mark; /* where this step began */
	__u8 block[BLOCK_SIZE + 8];
} __attribute__((may_alias));

_Static_assert(sizeof(struct v8_state) <= 8 * STACK_STATE_WORDS, "the state fits");

/* Declares the three things that most functions need. */
#define ENTER_V8                                                                                   \
	struct stack_walk *w = current_stack_walk();                                               \
	if (!w)                                                                                    \
		return 0;                                                                          \
	__attribute__((unused)) const struct v8_layout *layout = v8_layout_of(&w->runtime);        \
	__attribute__((unused)) struct v8_state *v8 = (struct v8_state *)w->state

/* A pointer has its lowest bit set, and a weak one the next too. A number is in the upper half. */
shared_inline bool is_object(__u64 word)
{
	return (word & 5) == 1 && word >> 16 && !(word >> 56);
}

shared_inline __u64 untagged(__u64 object)
{
	return object & ~3ULL;
}

shared_inline __s32 small_integer(__u64 word)
{
	return (__s32)(word >> 32);
}

/* For what every frame reads: a call costs about as much as the read. */
shared_inline __u64 inline_field(__u64 object, __u64 offset)
{
	return is_object(object) ? memory_word(untagged(object) + offset) : 0;
}

shared_function __u64 field(__u64 object, __u64 offset)
{
	return inline_field(object, offset);
}

shared_inline __u64 element(__u64 array, __u64 index)
{
	return field(array, ARRAY_DATA + 8 * index);
}

/* While the collector moves an object, the old copy has the new one's address for a map. */
shared_function __u64 newest_copy(__u64 object)
{
	__u64 map = is_object(object) ? memory_word(untagged(object)) : 0;

	return map && !(map & 7) ? map + 1 : object;
}

/* Or -1. */
shared_function int type_of(__u64 object)
{
	__u64 map = is_object(object) ? memory_word(untagged(object)) : 0;

	if (map && !(map & 7))
		map = memory_word(map);
	return is_object(map) ? (__u16)memory_word(untagged(map) + MAP_TYPE) : -1;
}
