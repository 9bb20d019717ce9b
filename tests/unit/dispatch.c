/*
 * The dispatcher and the native step, on made-up stacks. Each letter of a stack is a frame of one
 * word, its return address, and says which mapping the frame's code is in.
 */
#include "unit.h"

#include "bpf/abi/runtime.h"

#define STACK 0x7000000
#define MAPPING_SIZE 0x1000

enum {
	STACK_RUNTIME = 1,
	LIST_RUNTIME,
	OTHER_LIST_RUNTIME,
};

/*
 * n: native code. e: a thread's entry. x: a file with no table yet. v: the file of the runtime that
 * steps frames on the stack. j: its generated code. g: generated code that it does not know.
 * p and q: the files of two runtimes with lists.
 */
static struct machine {
	const char *stack;
	const char *mapped; /* the runtimes' files that a search would find */
	bool has_all_tables;
	struct buffer frames;
} machine;

static struct vma mapping_of(char letter)
{
	uint64_t start = (uint64_t)letter * MAPPING_SIZE;
	uint32_t runtime = letter == 'v'   ? STACK_RUNTIME
			   : letter == 'p' ? LIST_RUNTIME
			   : letter == 'q' ? OTHER_LIST_RUNTIME
					   : 0;

	return (struct vma){
		start,
		start + MAPPING_SIZE,
		0,
		strchr("jg", letter) ? 0 : letter,
		runtime,
		!runtime ? 0 : runtime == STACK_RUNTIME ? RUNTIME_ON_STACK : RUNTIME_HAS_LIST,
		false,
	};
}

static uint64_t pc_at(size_t depth)
{
	return mapping_of(machine.stack[depth]).start + 16;
}

static bool unwind_read(const void *source, __u64 address, __u64 *word)
{
	size_t depth = (address - STACK) / 8 + 1;

	if (address < STACK || depth >= strlen(machine.stack))
		return false;
	*word = pc_at(depth);
	return true;
}

static enum walk_status walk_locate(struct walk *w, __u64 address)
{
	w->vma = mapping_of((char)(address / MAPPING_SIZE));
	return WALK_MORE;
}

static enum chunk_kind walk_find_rule(struct walk *w, __u64 offset)
{
	w->rule = (struct rule){ .kind = w->vma.file == 'e' ? RULE_ENTRY : RULE_CFA,
				 .cfa_reg = REG_SP,
				 .cfa_offset = 8 };
	return w->vma.file == 'x' && !machine.has_all_tables ? CHUNK_ABSENT : CHUNK_ROWS;
}

static bool walk_find_generated_rule(struct walk *w)
{
	w->rule = (struct rule){ .kind = RULE_NONE };
	return true;
}

#define walk_runtime_file(w) NULL
#define walk_landing(w) LANDING_AFTER_CALL

/* A generated frame that the native unwinder took is written as '?'. */
static void walk_add_frame(struct walk *w, __u64 object, __u64 position)
{
	buffer_printf(&machine.frames, "%c", position & FRAME_JIT_BIT ? '?' : (char)object);
}

#include "bpf/unwind/native.h"

static void walk_run_native(struct walk *w)
{
	while (w->status == WALK_MORE && w->next == UNWINDER_NATIVE)
		w->status = native_step(w);
}

static void walk_search_runtime(struct walk *w, enum runtime_style style)
{
	for (const char *letter = machine.mapped; *letter; letter++) {
		struct vma vma = mapping_of(*letter);

		if (vma.style & style)
			walk_meet_runtime(w, &vma);
	}
}

#include "bpf/unwind/dispatch.h"

static void step_own_frames(struct walk *w)
{
	while (unwind_position(&w->state) / MAPPING_SIZE == 'j') {
		buffer_add_string(&machine.frames, "J");
		w->depth++;
		w->declined = false;
		w->status = unwind_return(&w->state, w, w->state.regs[REG_SP] + 8);
	}
}

/* As BPF does it. A list is written as its runtime's letter in brackets. */
static void run_walk(struct walk *w)
{
	uint32_t index;

	for (int turn = 0; (index = dispatch(w)) != NO_RUNTIME; turn++) {
		assert_true(turn < MAX_TURNS);
		if (w->runtimes[index].style == RUNTIME_ON_STACK)
			step_own_frames(w);
		else
			buffer_printf(&machine.frames, "[%c]", (char)w->runtimes[index].file);
	}
}

static struct walk check(const char *stack, const char *mapped, const char *expected,
			 enum walk_status status)
{
	machine = (struct machine){ stack, mapped, false, machine.frames };
	buffer_clear(&machine.frames);

	struct walk w = { .state = { .pc = pc_at(0), .regs[REG_SP] = STACK, .known = 1U << REG_SP },
			  .styles = RUNTIME_ON_STACK | RUNTIME_HAS_LIST };

	run_walk(&w);
	assert_string_equal(machine.frames.items, expected);
	assert_int_equal(w.status, status);
	return w;
}

TEST(native_and_runtime_frames_alternate_in_one_walk_and_lists_follow)
{
	check("nnne", "vp", "nnne", WALK_COMPLETE);
	check("npnjjvnjjvne", "v", "npnJJvnJJvne[p]", WALK_COMPLETE);
	check("qnpnqne", "", "qnpnqne[q][p]", WALK_COMPLETE);
}

/* The native unwinder has no rule for it either, and so ends the stack. */
TEST(generated_code_that_no_runtime_knows_goes_back_to_the_native_unwinder)
{
	check("njgne", "v", "nJ?", TRUNCATED_NO_ROW);
	check("njne", "", "n?", TRUNCATED_NO_ROW);
}

TEST(a_truncated_walk_still_finds_a_runtimes_list)
{
	check("ngpe", "p", "n?[p]", TRUNCATED_NO_ROW);
}

TEST(a_deferred_walk_goes_on_where_it_stopped_and_repeats_no_list)
{
	struct walk w = check("npxjqe", "v", "np[p]", WALK_DEFERRED);

	machine.has_all_tables = true;
	w.status = WALK_MORE;
	run_walk(&w);
	assert_string_equal(machine.frames.items, "np[p]xJqe[q]");
	assert_int_equal(w.status, WALK_COMPLETE);
}

TEST(more_turns_than_the_kernel_has_tail_calls_truncate_the_stack)
{
	scoped_buffer stack = {};
	scoped_buffer expected = {};

	for (int i = 0; i <= MAX_STACK_TURNS; i++) {
		buffer_add_string(&stack, "nj");
		buffer_add_string(&expected, i < MAX_STACK_TURNS ? "nJ" : "n");
	}
	buffer_add_string(&stack, "e");
	check(stack.items, "v", expected.items, TRUNCATED_DEPTH);
}

RUN_TESTS(T(native_and_runtime_frames_alternate_in_one_walk_and_lists_follow),
	  T(generated_code_that_no_runtime_knows_goes_back_to_the_native_unwinder),
	  T(a_truncated_walk_still_finds_a_runtimes_list),
	  T(a_deferred_walk_goes_on_where_it_stopped_and_repeats_no_list),
	  T(more_turns_than_the_kernel_has_tail_calls_truncate_the_stack))
