/* What the live walk reads of the code itself. Part of unwind/live.h. */
#pragma once

#include "bpf/unwind/frames.h"
#include "bpf/unwind/mapping.h"
#include "bpf/unwind/step.h"

DEFINE_MAP(generated_rules, BPF_MAP_TYPE_ARRAY, __u32, struct generated_set, GENERATED_SETS,
	   BPF_F_MMAPABLE);

/* In two reads, since code may begin or end with its mapping. A failed read gives zeros. */
static __always_inline bool read_code_words(__u64 address, struct code_words *code)
{
	unwind_read(NULL, address - sizeof(code->before), &code->before);
	return unwind_read(NULL, address, &code->after);
}

static __always_inline bool look_up_generated(__u64 key, struct rule *rule)
{
	struct generated_set *set = array_at(&generated_rules, key % GENERATED_SETS);

	return set && generated_find(set, key, rule);
}

/* Returns an enum landing. Code that has never run may not be paged in until userspace reads it. */
__noinline int read_landing(__u64 address)
{
	struct code_words code;

	return read_code_words(address, &code) ? (int)unwind_landing(&code) : LANDING_PENDING;
}

#define LOWEST_CODE (1ULL << 16)
#define HIGHEST_CODE (1ULL << 56)

static __always_inline bool walk_may_return_to(struct walk *w, __u64 word)
{
	return word >= LOWEST_CODE && word < HIGHEST_CODE &&
	       read_landing(word) == LANDING_AFTER_CALL;
}

#define walk_is_in_data(w, word) is_in_data(sample_of(w), word)

static __always_inline __u64 walk_code_before(struct walk *w, __u64 address)
{
	__u64 code = 0;

	unwind_read(NULL, address - sizeof(code), &code);
	return code;
}

#include "bpf/unwind/short_cuts.h"

/* Returns whether it has set the walk's rule. */
__noinline int find_generated_rule(void)
{
	struct sample *s = current_sample();

	if (!s)
		return false;

	struct walk *w = &s->head.walk;

	if (!look_up_generated(generated_process_key(w->process), &w->rule))
		return false;
	if (walk_try_process_rule(w))
		return true;
	read_code_words(w->state.pc, &s->head.code);
	return look_up_generated(generated_key(w->process, w->state.pc, &s->head.code), &w->rule) ||
	       walk_try_frame_pointer(w);
}
