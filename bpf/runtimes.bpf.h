/*
 * What the sampler does about runtimes: it finds a task's interpreter and calls the walker, and it
 * announces JITs.
 */
#pragma once

#include "ring.bpf.h"
#include "walk.bpf.h"

/* Holds a program of walker.bpf.c, once userspace has met an interpreter. */
DEFINE_MAP(walker, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, 1, 0);

/* The libraries that a program is linked with are mapped first, and so highest. */
#define MAX_SEARCHED_MAPPINGS 256

__noinline int is_interpreter_at(struct sample *s, __u64 address)
{
	return s && read_code_vma(s->mm, address, &s->interpreter_vma) &&
	       s->interpreter_vma.is_interpreter;
}

static long search_mapping(__u32 index, __u64 *address)
{
	struct sample *s = current_sample();
	__u64 first = 0;

	if (!s)
		return 1;
	if (find_entry((void *)s->mm, *address, &first) && is_interpreter_at(s, *address)) {
		s->interpreter_at = *address;
		return 1;
	}
	*address = first - 1;
	return !first;
}

/* For a walk that was cut before it met one, as in musl, which has no unwind data. */
__noinline int search_interpreter(struct sample *s)
{
	if (!s)
		return 0;

	struct mm_struct *mm = (void *)s->mm;
	__u64 key = id_mix(s->head.process, BPF_CORE_READ(mm, exec_vm));
	__u64 *known = bpf_map_lookup_elem(&hints, &key), address = 0;

	if (known) {
		s->interpreter_at = *known;
		return 0;
	}
	/* With no room for the answer, it would be searched for at every sample. */
	if (bpf_map_update_elem(&hints, &key, &address, BPF_NOEXIST))
		return 0;
	address = BPF_CORE_READ(mm, start_code);
	if (is_interpreter_at(s, address)) {
		s->interpreter_at = address;
	} else {
		address = s->head.state.first_sp;
		bpf_loop(MAX_SEARCHED_MAPPINGS, search_mapping, &address, 0);
	}
	address = s->interpreter_at;
	bpf_map_update_elem(&hints, &key, &address, BPF_ANY);
	return 0;
}

/* After the native walk. If the task has one, its mapping is then in s->interpreter_vma. */
static __always_inline bool find_interpreter(struct sample *s)
{
	if (!s->interpreter_at && s->head.stack.status != WALK_WHOLE)
		search_interpreter(s);
	return s->interpreter_at && is_interpreter_at(s, s->interpreter_at);
}

/* A tail call replaces only the function that makes it: the walker returns to this one's caller. */
static __noinline int enter_walker(void *context)
{
	int nothing = 0;

	bpf_tail_call(context, &walker, 0);
	asm volatile("" : "+r"(nothing));
	return nothing;
}

/* The verifier wants that function to return an int, so the compiler must think it is used. */
static __always_inline void call_walker(void *context)
{
	asm volatile("" : : "r"(enter_walker(context)));
}

/* Userspace must open a JIT's symbol files while its process lives. */
__noinline int announce_jit(struct sample *s)
{
	if (!s)
		return 0;

	__u64 mark = id_mix(s->head.process, s->phase.epoch);
	struct jit_record record = {
		RECORD_JIT, s->head.key.pid, s->head.process, s->head.identity.id, {}
	};

	if (was_sent(mark))
		return 0;
	read_birth((void *)bpf_get_current_task(), &record.birth);
	if (!bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP))
		mark_sent(mark);
	return 0;
}
