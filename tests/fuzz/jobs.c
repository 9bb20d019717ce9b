/*
 * A parser that has been taken over, as the event loop sees it. Samples of this process are unwound
 * and named by the real jobs, and the input is a list of changes to the parsers' answers.
 */
#include <elf.h>

#include "base/log.h"
#include "capture/parts.h"
#include "no_helpers.h"
#include "no_kernel.h"
#include "runtimes/runtime.h"

#define MAX_JOBS 200 /* with no end to them, the loop is stuck */
#define MAX_ANSWERS 16
#define PROCESS 7
#define CONTEXT 9
#define CODES 2

/* With no bytes, the answer is cut at the offset. */
struct change {
	uint8_t answer, size;
	uint16_t offset;
	uint8_t bytes[4];
};

static struct cursor changes;
static size_t answers;

static void tamper(struct buffer *bytes)
{
	struct cursor rest = changes;

	for (struct change change; cursor_copy(&rest, &change, sizeof(change));) {
		size_t offset = change.offset % (bytes->count + 1);
		size_t size = change.size % (sizeof(change.bytes) + 1);

		if (change.answer % MAX_ANSWERS != answers % MAX_ANSWERS)
			continue;
		vec_reserve(bytes, size);
		memcpy(bytes->items + offset, change.bytes, size);
		bytes->count = size ? MAX(bytes->count, offset + size) : offset;
	}
	answers++;
}

/* ---- The process ---- */

static uint64_t native_pc, runtime_pc, generated_pc;

/* Returns where its entry point would be. */
static uint64_t map_file(const char *path)
{
	scoped_fd fd = fs_open(O_RDONLY, "%s", path);
	const Elf64_Ehdr *head =
		mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	assert(head != MAP_FAILED);
	return (uintptr_t)head + head->e_entry;
}

static void set_up(void)
{
	void *page = mmap(NULL, COPIED_PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	generated_pc = (uintptr_t)memcpy(page, "\x5b\xc3", 2); /* pop rbx; ret */
	native_pc = map_file(BUILD_DIRECTORY "/workloads/inlined-plain");
	runtime_pc = map_file(BUILD_DIRECTORY "/fuzz/seeds/unwind/runtimes");
	map_file(BUILD_DIRECTORY "/fuzz/seeds/jit-1.dump");
	unsetenv("DEBUGINFOD_URLS");
}

/* ---- The event loop ---- */

struct run {
	struct parts parts;
	struct process_ref process;
	uint64_t start;
	u64_vec stacks;
};

static void take_stack(void *data, const struct deferred_record *record,
		       const struct stack_record *stack, const struct frame *frames)
{
	struct run *run = data;

	assert(record->walk.state.narrow == 0);
	vec_push(&run->stacks, stacks_add(&run->parts.stacks, stack, frames));
	jits_prefetch(run->parts.jits, frames, stack->frame_count);
}

static void take_file(void *run, struct file *file, const struct process_ref *process)
{
	symbolizer_prefetch(((struct run *)run)->parts.symbolizer, file, process);
}

static void take_code(void *data, const struct code_record *code)
{
	struct run *run = data;

	codes_add(run->parts.codes, code, &run->process, 0);
}

static void take_jit(void *data, const struct jit_record *jit)
{
	struct run *run = data;

	jits_announce(run->parts.jits, jit, &run->process);
}

/* A waiting thread, so that its memory may be read. All of its stack is return addresses. */
static void add_sample(struct run *run, uint64_t pc)
{
	static uint64_t stack[COPIED_PAGE_SIZE / sizeof(uint64_t)];
	struct deferred_record record = {
		.time = clock_now(),
		.waiter.task = 1,
		.tid = run->process.tid,
		.key = { .stack = pc, .pid = run->process.pid },
		.walk = { .state = { .pc = pc, .known = ~0U, .interrupted = true },
			  .process = PROCESS,
			  .status = WALK_DEFERRED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(stack); i++)
		stack[i] = native_pc + 1;
	record.walk.state.regs[REG_SP] = (uintptr_t)stack;
	deferred_add(run->parts.deferred, &record, &run->process);
}

/* A function of Python's, whose source is read, and one of Node's, whose script is. */
static void add_interpreted(struct run *run)
{
	static const char text[] = "tampertests/workloads/scripts/mixed.py";
	scoped_free struct code_record *code = mem_new(struct code_record);
	struct frame frames[CODES];

	memcpy(code->bytes, text, sizeof(text));
	code->name_size = strlen("tamper");
	code->source_size = strlen(text) - code->name_size;
	for (uint8_t i = 0; i < CODES; i++) {
		code->id = 100 + i;
		code->runtime = runtime_owning(i ? "node" : "python3.10");
		code->script.key = i;
		code->version = 10;
		take_code(run, code);
		frames[i] = (struct frame){ code->id, FRAME_INTERPRETED_BIT | 1 };
	}
	take_stack(run, &(struct deferred_record){},
		   &(struct stack_record){ .id = 1, .frame_count = CODES, .status = WALK_COMPLETE },
		   frames);
}

/* Returns how many of their innermost frames have a name. */
static size_t symbolize(struct run *run, enum patience patience)
{
	struct stack_use use = { run->process, run->start, 0, patience, STACK_OF_EVENT };
	size_t named = 0;

	vec_for_each(id, &run->stacks) {
		const struct profile_stack *stack = symbolizer_stack(
			run->parts.symbolizer, map_get(&run->parts.stacks, *id), &use);

		assert(stack || patience != WAIT_FOR_NOTHING);
		named += stack && stack->depth && stack->locations[0]->lines[0].function;
	}
	jits_tend(run->parts.jits);
	return named;
}

static void settle(struct run *run)
{
	size_t jobs = 0;

	do {
		assert(jobs++ < MAX_JOBS);
		deferred_run(run->parts.deferred, UINT64_MAX);
		symbolize(run, WAIT_FOR_HELPERS);
	} while (sandbox_poll(run->parts.sandbox));
	deferred_give_up(run->parts.deferred, UINT64_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct capture_options options = { &(struct hierarchies){}, &(struct selector){},
					   &(string_vec){}, .tuning.pool_kib = 64, .lines = true };
	struct run run = { .start = clock_now() };
	struct deferred_observer observer = { take_stack, take_file, take_code, take_jit, &run };
	scoped_profile profile = profile_create();
	struct error err;

	if (!native_pc)
		set_up();
	changes = cursor_over(data, size);
	answers = 0;
	assert(!parts_init(&run.parts, &options,
			   &(struct sampler_options){ .tuning = options.tuning }, observer, &err));

	struct context *context = task_contexts_get_or_create(
		run.parts.contexts, &(struct task_context){ .id = CONTEXT }, getpid());

	context->is_on_host = true;
	run.process = process_ref_of(context, getpid(), getpid());
	symbolizer_begin_profile(run.parts.symbolizer, profile);
	add_sample(&run, native_pc);
	add_sample(&run, runtime_pc);
	add_sample(&run, generated_pc);
	add_interpreted(&run);
	settle(&run);

	/* Unless answers were changed, all but the generated code has a name. */
	size_t named = symbolize(&run, WAIT_FOR_NOTHING);

	assert(run.stacks.count == 4 && (size || named == 3));
	parts_deinit(&run.parts);
	free(run.stacks.items);
	return 0;
}
