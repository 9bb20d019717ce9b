/* Walks the current task's kernel and user stacks into sample->frames. */
#pragma once

#include "frames.bpf.h"
#include "mapping.bpf.h"

__noinline __u64 pool_word(__u32 index)
{
	struct pool_page *page = array_at(&pool, index >> POOL_PAGE_SHIFT);

	return page ? page->words[index & (POOL_PAGE_WORDS - 1)] : 0;
}

#define unwind_word(words, index) pool_word(index)

#include "unwind_search.h"
#include "unwind_step.h"

#define CHUNK_ABSENT (-1)

__noinline int search_rule(const struct chunk *chunk, __u64 offset, struct rule *rule)
{
	if (!chunk || !rule)
		return 0;

	__u32 word = unwind_search(NULL, chunk, offset);
	struct pool_page *page = array_at(&pool, word >> POOL_PAGE_SHIFT);

	if (page)
		*rule = *(struct rule *)&page->words[word & (POOL_PAGE_WORDS - RULE_WORDS)];
	return 0;
}

/* Returns the chunk's kind, or CHUNK_ABSENT. With CHUNK_ROWS, s->rule is set. */
static __always_inline int find_rule(struct sample *s, __u64 file, __u64 offset)
{
	__u64 tag = rule_tag(file, table_version, offset);
	struct cached_rule *cached = array_at(&rule_cache, tag & (CACHED_RULES - 1));

	if (!cached)
		return CHUNK_ABSENT;
	if (cached->tag != tag) {
		struct chunk_key key = { file, offset >> CHUNK_SHIFT };
		struct chunk *found = bpf_map_lookup_elem(&chunks, &key);

		if (!found)
			return CHUNK_ABSENT;

		/* A deleted element is reused at once, so it is read once. */
		struct chunk chunk = *found;

		if (chunk.kind != CHUNK_ROWS)
			return (int)chunk.kind;
		search_rule(&chunk, offset, &cached->rule);
		cached->tag = tag;
	}
	s->rule = cached->rule;
	return CHUNK_ROWS;
}

__noinline int step(struct sample *s)
{
	return s ? (int)unwind_step(&s->head.state, s, &s->rule) : CUT_RULE;
}

/* Records the frame at state.pc and moves to its caller. Returns an enum walk_status. */
__noinline int walk_frame(struct sample *s)
{
	if (!s)
		return CUT_READ;

	struct unwind_state *state = &s->head.state;
	struct vma *vma = &s->head.vma;
	__u64 address = unwind_position(state);

	/* Most callers are in their callee's file. */
	if (address - vma->start >= vma->end - vma->start && !locate(s, address))
		return CUT_ADDRESS;

	if (vma->is_interpreter)
		s->interpreter_at = address;

	__u64 offset = address - vma->start + vma->offset;
	int kind = vma->file ? find_rule(s, vma->file, offset) : CHUNK_JIT;

	if (kind == CHUNK_ABSENT)
		return WALK_NO_TABLE;
	if (kind == CHUNK_NO_FILE) {
		add_frame(s, vma->file, offset);
		return CUT_NO_FILE;
	}
	if (kind == CHUNK_JIT) {
		s->rule.kind = RULE_GENERATED;
		s->met_jit = true;
		add_frame(s, s->head.process, address | FRAME_JIT_BIT);
		return step(s);
	}
	offset += unwind_name_shift(state, &s->rule);

	int status = step(s);

	add_frame(s, vma->file,
		  offset | (vma->is_interpreter ? frame_place(state->regs[REG_SP]) : 0));
	return status;
}

#define FRAMES_IN_A_ROUND 8

static long walk_user_frames(__u32 index, void *unused)
{
	struct sample *s = current_sample();

	if (!s)
		return 1;
	for (int i = 0; i < FRAMES_IN_A_ROUND; i++)
		if ((s->head.stack.status = walk_frame(s)) != WALK_MORE)
			return 1;
	return 0;
}

static long add_kernel_frame(__u32 index, const __u32 *scratch)
{
	struct sample *s = array_at(&samples, *scratch);

	if (s)
		add_frame(s, 0, s->kernel_addresses[index & MAX_KERNEL_FRAMES] - (index > 0));
	return 0;
}

#define KERNEL_STACK_SIZE (MAX_KERNEL_FRAMES * sizeof(__u64))

/* `size` is what the helper that filled kernel_addresses returned. */
__noinline int add_kernel_frames(__u32 scratch, __s64 size)
{
	__u32 argument = scratch;

	if (size > 0)
		bpf_loop((__u64)size / sizeof(__u64), add_kernel_frame, &argument, 0);
	return 0;
}

static __always_inline void walk_kernel(struct sample *s, void *context)
{
	add_kernel_frames(SCRATCH_CURRENT,
			  bpf_get_stack(context, s->kernel_addresses, KERNEL_STACK_SIZE, 0));
}

/* From the registers that a task last entered the kernel with. Returns whether it is 32-bit. */
__noinline int read_user_regs(struct unwind_state *state, __u64 address)
{
	return state && read_regs((void *)address, state);
}

/* Returns whether only a leaf is wanted. */
static __always_inline bool begin_user_walk(struct sample *s, struct task_struct *task)
{
	bool leaf_only = read_user_regs(&s->head.state, address_of((void *)bpf_task_pt_regs(task)));

	s->head.state.first_sp = task->mm->start_stack;
	s->mm = (__u64)BPF_CORE_READ(task, mm);
	s->met_jit = s->interpreter_at = s->window_at = s->head.vma.start = s->head.vma.end = 0;
	s->head.thread_pointer = thread_pointer_of(task);
	s->head.process = id_mix(id_mix(id_mix(0, s->head.key.pid), task->group_leader->start_time),
				 task->self_exec_id);

	/* A busy thread's next sample finds its mappings still there. */
	__u64 version = mappings_version(task->mm);
	__u64 space = id_mix(id_mix(s->head.process + s->mm, version), table_version);

	if (!version || s->recent_of != space)
		s->recent_count = 0;
	s->recent_of = space;
	return leaf_only;
}

static __always_inline void walk_user(struct sample *s, struct task_struct *task)
{
	struct stack_record *stack = &s->head.stack;

	if ((s->leaf_only = begin_user_walk(s, task)))
		stack->status = walk_frame(s);
	else
		bpf_loop(MAX_USER_FRAMES / FRAMES_IN_A_ROUND, walk_user_frames, NULL, 0);
	if (stack->status == WALK_MORE)
		stack->status = CUT_DEPTH;
}
