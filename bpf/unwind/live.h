/* Walks the current task's kernel and user stacks into sample->frames. */
#pragma once

#include "bpf/unwind/code.h"
#include "bpf/unwind/mapping.h"
#include "bpf/unwind/return_probes.h"

#define KERNEL_STACK_SIZE (MAX_KERNEL_FRAMES * sizeof(__u64))
/* The libraries that a program is linked with are mapped first, and so highest. */
#define MAX_SEARCHED_MAPPINGS 256

/*
 * By a runtime's id. Userspace loads a runtime's programs when it first sees the runtime. A tail
 * call reaches only a program for its caller's own hook, so there is a map for each.
 */
DEFINE_MAP(unwinders, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, MAX_RUNTIMES + 1, 0);
DEFINE_MAP(wait_unwinders, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, MAX_RUNTIMES + 1, 0);
DEFINE_MAP(waker_unwinders, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, MAX_RUNTIMES + 1, 0);

#define walk_locate(w, address) (locate_cached(address) ? WALK_MORE : TRUNCATED_ADDRESS)
#define walk_runtime_file(w) bpf_map_lookup_elem(&runtime_files, &(w)->vma.file)
#define walk_find_generated_rule(w) find_generated_rule()
#define walk_landing(w) read_landing((w)->state.pc)
#define walk_add_frame(w, object, position) add_frame(sample_of(w), object, position)

#include "bpf/unwind/native.h"

/* Returns whether the native unwinder goes on. */
__noinline int native_frame(void)
{
	struct sample *s = current_sample();

	return s && (s->head.walk.status = native_step(&s->head.walk)) == WALK_MORE &&
	       s->head.walk.next == UNWINDER_NATIVE;
}

DEFINE_LOOP(native_frame)

/* Inlined, because the deepest calls of a walk come near the limits of 8 frames and 512 bytes. */
static __always_inline void run_native(void)
{
	repeat(MAX_USER_FRAMES + 1, native_frame);
}

/* Puts the mapping at the search's address in the walk, if it holds a runtime of that style. */
static __always_inline bool try_mapping(struct sample *s)
{
	struct runtime_search *search = &s->search;

	search->is_found = read_code_vma(SCRATCH_CURRENT, search->address) &&
			   (s->found_vma.style & search->style);
	if (search->is_found)
		walk_meet_runtime(&s->head.walk, &s->found_vma);
	return search->is_found;
}

/* Moves to the mapping below, unless it has found one. */
__noinline int search_mapping(void)
{
	struct sample *s = current_sample();

	if (!s || try_mapping(s))
		return false;
	s->search.address = start_of_range(s->mm, s->search.address) - 1;
	return s->search.address != -1ULL;
}

DEFINE_LOOP(search_mapping)

/* Tries the program, and then each mapping from the stack down. The answer is kept as a hint. */
__noinline int search_runtime(__u32 style)
{
	struct sample *s = current_sample();

	if (!s)
		return 0;

	struct mm_struct *mm = (void *)s->mm;
	__u64 key = id_mix(id_mix(s->head.walk.process, style), BPF_CORE_READ(mm, exec_vm));
	__u64 *known = bpf_map_lookup_elem(&hints, &key), none = 0;

	/* With no room for the answer, it would be searched for at every sample. */
	if (known ? !*known : bpf_map_update_elem(&hints, &key, &none, BPF_NOEXIST))
		return 0;
	s->search.style = style;
	s->search.address = known ? *known : BPF_CORE_READ(mm, start_code);
	search_mapping();
	if (known)
		return 0;
	if (!s->search.is_found) {
		s->search.address = s->head.walk.state.first_sp;
		repeat(MAX_SEARCHED_MAPPINGS, search_mapping);
	}
	if (s->search.is_found)
		bpf_map_update_elem(&hints, &key, &s->search.address, BPF_ANY);
	return 0;
}

#define walk_run_native(w) run_native()
#define walk_search_runtime(w, style) search_runtime(style)

#include "bpf/unwind/dispatch.h"

/* Returns the id of the runtime whose turn it is, with its mapping in runtime_vma; or 0. */
__noinline int next_runtime(void)
{
	struct sample *s = current_sample();

	if (!s)
		return 0;

	__u64 i = dispatch(&s->head.walk);

	asm volatile("" : "+r"(i));
	if (i >= MAX_WALK_RUNTIMES)
		return 0;
	s->runtime_vma = s->head.walk.runtimes[i];
	s->with_lines = config.lines;
	return (int)s->runtime_vma.runtime;
}

/* A tail call replaces only the function that makes it, so the runtime returns to our caller. */
static __noinline int call_runtime(void *context, void *programs, __u32 runtime)
{
	int nothing = 0;

	bpf_tail_call(context, programs, runtime);
	asm volatile("" : "+r"(nothing));
	return nothing;
}

/* Goes on from begin_user_walk() until the walk has ended or must be deferred. */
static __always_inline void walk_user(void *context, void *programs)
{
#pragma nounroll
	for (int turn = 0; turn <= MAX_TURNS; turn++) {
		__u32 runtime = next_runtime();

		if (!runtime)
			break;
		/* The verifier wants an int back, so the compiler must think that it is used. */
		asm volatile("" : : "r"(call_runtime(context, programs, runtime)));
	}
}

/* A caller's position is inside its call. */
__noinline int add_kernel_frame(__u32 scratch, __u32 index)
{
	struct sample *s = sample_at(scratch);

	if (s)
		add_frame(s, 0, s->kernel_addresses[index & MAX_KERNEL_FRAMES] - (index > 0));
	return 0;
}

/* `size` is what the helper that filled kernel_addresses returned. */
__noinline int add_kernel_frames(__u32 scratch, __s64 size)
{
#pragma nounroll
	for (__s64 i = 0; i < MAX_KERNEL_FRAMES && i * (__s64)sizeof(__u64) < size; i++)
		add_kernel_frame(scratch, i);
	return 0;
}

static __always_inline void walk_kernel(struct sample *s, void *context)
{
	add_kernel_frames(SCRATCH_CURRENT,
			  bpf_get_stack(context, s->kernel_addresses, KERNEL_STACK_SIZE, 0));
}

/* `regs` is a kernel address. Returns whether only the leaf can be taken. */
__noinline int read_user_regs(__u32 scratch, __u64 regs)
{
	struct sample *s = sample_at(scratch);

	return s && read_regs((void *)regs, &s->head.walk.state);
}

static __always_inline void begin_user_walk(struct sample *s, __u32 scratch,
					    struct task_struct *task)
{
	struct task_struct *leader = follow(task, group_leader);
	struct mm_struct *mm = follow(task, mm);
	struct walk *w = &s->head.walk;
	bool only_leaf = read_user_regs(scratch, address_of(task_user_regs(task)));

	w->state.first_sp = follow(mm, start_stack);
	w->thread_pointer = thread_pointer_of(task);
	w->bytecode_hint = w->state.regs[REG_POSITION];
	w->process = id_mix(id_mix(id_mix(0, s->head.key.pid), follow(leader, start_time)),
			    follow(task, self_exec_id));
	w->status = WALK_MORE;
	w->stop_with = only_leaf ? TRUNCATED_32_BIT : 0;
	w->next = UNWINDER_NATIVE;
	w->styles = runtime_styles;
	w->depth = w->turns = w->declined = w->met_jit = w->runtime_count = w->walked_lists = 0;
	w->lacks_generated_rule = w->runtime_frames = w->has_searched_lists = 0;
	w->vma.start = w->vma.end = s->window_at = 0;
	s->mm = (__u64)BPF_CORE_READ(task, mm);
	find_return_probes(s, scratch, task);

	/* A busy thread's next sample finds its mappings still there. */
	__u64 version = mappings_version(mm);
	__u64 space = id_mix(id_mix(w->process + s->mm, version), table_version);

	if (!version || s->recent_of != space)
		s->recent_count = 0;
	s->recent_of = space;
}
