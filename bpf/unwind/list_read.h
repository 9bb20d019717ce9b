/* What a runtime with a list reads its process with. See list.h. What cannot be read is 0. */
#pragma once

#include "bpf/abi/records.h"

#define MAX_TLS_MODULES 64
#define MAX_TLS_WORDS 48
#define KEY_WORDS 208 /* from the thread pointer, as far as glibc keeps the first pthread keys */

/* A read that faults takes many times as long. */
shared_inline bool is_pointer(__u64 word)
{
	return word >> 16 && !(word >> 56) && !(word & 7);
}

shared_inline __u64 list_word(const void *source, __u64 address)
{
	__u64 word = 0;

	if (address >> 16)
		unwind_read(source, address, &word);
	return word;
}

/* Reads the start of a structure, for list_field(). */
shared_inline bool list_read(struct list_walk *w, const void *source, __u64 address, __u8 size)
{
	return address >> 16 && unwind_read_bytes(source, address, w->block, size);
}

shared_inline __u64 list_field(const struct list_walk *w, __u8 offset)
{
	return ((const struct { __u64 word; }
		 __attribute__((packed, may_alias)) *)&w->block[offset])
		->word;
}

/* Starts a frame. Its position is a line, unless the runtime sends tables of lines. */
shared_inline void list_begin_frame(struct list_walk *w, __u64 position)
{
	w->next = (struct frame){ w->process,
				  FRAME_INTERPRETED_BIT | (position & FRAME_OFFSET_MASK) };
	w->first_line = w->joint = 0;
#pragma GCC unroll 3
	for (unsigned int i = 0; i < TEXTS; i++)
		w->texts[i] = (struct remote_text){};
}

/* Adds to the id of the frame's function. */
shared_inline void list_mix(struct list_walk *w, __u64 word)
{
	w->next.object = id_mix(w->next.object, word);
}

shared_inline struct frame list_mark(__u64 object, __u64 position)
{
	return (struct frame){ object, FRAME_INTERPRETED_BIT | position };
}

/* ---- Thread-local variables ---- */

/*
 * Stripping hides where such a variable is, and the dynamic linker decides which module holds it.
 * So the start of each module's block is tried, and the runtime knows its own by what it points to.
 */
shared_inline void thread_locals_begin(struct list_walk *w, const void *source, bool with_keys)
{
	__u64 table = list_word(source, w->thread_pointer + (TARGET_IS_ARM64 ? 0 : 8));

	if (TARGET_IS_ARM64 && !table) /* musl */
		table = list_word(source, w->thread_pointer - 8);

	/* Their number is musl's first entry, and lies before glibc's, which are two words. */
	bool is_musl = list_word(source, table + 8);
	__u64 modules = list_word(source, table - (is_musl ? 0 : 16));

	w->locals = (struct thread_locals){
		.entry = table,
		.stride = is_musl ? 8 : 16,
		.modules = modules < MAX_TLS_MODULES ? modules : MAX_TLS_MODULES,
		.with_keys = with_keys,
	};
}

/* With STEP_FRAME, w->thread_state is the address of a word to try. */
shared_inline enum step_result thread_locals_next(struct list_walk *w, const void *source,
						  __u32 words)
{
	struct thread_locals *locals = &w->locals;

	if (locals->at < locals->end) {
		w->thread_state = locals->at;
		locals->at += 8;
		return STEP_FRAME;
	}
	if (locals->modules) {
		locals->modules--;
		locals->entry += locals->stride;
		locals->at = list_word(source, locals->entry) & ~7ULL;
		locals->end = is_pointer(locals->at) ? locals->at + 8ULL * words : 0;
	} else if (locals->with_keys) {
		locals->with_keys = false;
		locals->at = w->thread_pointer - (TARGET_IS_ARM64 ? 8 * KEY_WORDS : 0);
		locals->end = locals->at + 8ULL * KEY_WORDS;
	} else {
		return STEP_END;
	}
	return STEP_SKIP;
}
