/*
 * unusual MODE MS: spends MS below code that has no unwind data, or in a stack that was not made by
 * calls alone. The process takes the mode's name. The assembly is in unusual-ARCH.S.
 */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

typedef void function(void);

/* Each calls `callee`. The second argument is a frame that never was, or another stack. */
typedef void routine(function *callee, void *other);

routine misleading, by_table, opaque, jumped_into, switches_stack, null_ended;
void frameless(long rounds), from_scratch(void);
/* Generated code is copied from between these labels. */
extern const char three_methods[], three_methods_end[], endless[], endless_end[];
extern const char small_frame[], large_frame[], frames_end[];
extern char __executable_start[], etext[]; /* NOLINT(bugprone-reserved-identifier) */

static long ms;
static _Alignas(16) char other_stack[1 << 16];

static NAMED void leaf(void)
{
	SPIN(ROUND);
}

static NAMED void burn(void)
{
	FOR_MS(ms)
		leaf();
}

static NAMED void burn_and_exit(void)
{
	burn();
	_exit(0);
}

/* ---- Assembly ---- */

static NAMED void transform(void)
{
	FOR_MS(ms)
		frameless(ROUND);
}

/* An array of variable length makes this keep a frame, which a step from `frameless` would skip to.
 */
static NAMED void beside_frame(void)
{
	char array[ms % 64 + 1];

	KEEP(array);
	transform();
}

static NAMED void run(routine *through)
{
	uintptr_t fake_frame[2] = { 0, (uintptr_t)transform + 1 };

	through(burn, fake_frame);
	KEEP(fake_frame);
}

#define RUNS(name)                                                                                 \
	static NAMED void in_##name(void)                                                          \
	{                                                                                          \
		run(name);                                                                         \
	}

RUNS(misleading)
RUNS(by_table)
RUNS(opaque)
RUNS(jumped_into)

static NAMED void in_from_scratch(void)
{
#ifdef __x86_64__
	FOR_MS(ms)
		from_scratch();
#endif
}

/* ---- Other stacks ---- */

static NAMED void on_other_stack(void)
{
	/* Deferred samples have a copy of one stack only, so the first ones go by under another
	 * name. */
	long all = ms;

	ms /= 2;
	prctl(PR_SET_NAME, "warming");
	switches_stack(burn, other_stack + sizeof(other_stack));
	prctl(PR_SET_NAME, "on_other_stack");
	ms = all;
	switches_stack(burn, other_stack + sizeof(other_stack));
}

static NAMED void fiber_entry(void)
{
	burn_and_exit();
}

static NAMED void in_context(void)
{
	ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	makecontext(&context, fiber_entry, 0);
	setcontext(&context);
}

static NAMED void in_null_ended(void)
{
	null_ended(fiber_entry, other_stack + sizeof(other_stack));
}

/* ---- Generated and moved code ---- */

static NAMED void generate(const char *start, const char *end, function *callee)
{
	static char *memory;

	memory = memory
			 ?: mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(memory, start, end - start);
	__builtin___clear_cache(memory, memory + 4096);
	((routine *)memory)(callee, NULL);
}

static NAMED void jit_frameless(void)
{
	generate(three_methods, three_methods_end, burn);
}

static NAMED void jit_endless(void)
{
	generate(endless, endless_end, burn_and_exit);
}

/* Both have their call at one address. */
static NAMED void jit_replaced(void)
{
	generate(small_frame, large_frame, burn);
	generate(large_frame, frames_end, burn);
}

/* As the helpers do that put a program's code in huge pages. The copy replaces all of it at once.
 */
static NAMED void moved_text(void)
{
	uintptr_t page = getpagesize();
	char *start = (char *)((uintptr_t)leaf & -page);
	size_t size = (etext - start + page - 1) & -page;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, start, size);
	__builtin___clear_cache(copy, copy + size);
	if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
		abort();
	burn();
}

/* ---- Return probes, as a tracing agent sets them ---- */

static NAMED void probed_inner(void)
{
	burn();
}

static NAMED void probed_outer(void)
{
	probed_inner();
}

static void probe_return(function *probed)
{
	FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
	char text[16] = "";

	if (!type || !fgets(text, sizeof(text), type))
		abort();
	fclose(type);

	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = strtol(text, NULL, 10),
		.config = 1,
		.config1 = (uintptr_t) "/proc/self/exe",
		.config2 = (char *)probed - __executable_start,
	};

	if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0)
		abort();
}

static NAMED void return_probes(void)
{
	probe_return(probed_outer);
	probe_return(probed_inner);
	probed_outer();
}

/* clang-format off */
#define MODE(name) { #name, name }
/* clang-format on */

static const struct mode modes[] = {
	MODE(beside_frame),   MODE(in_misleading),  MODE(in_by_table),
	MODE(in_opaque),      MODE(in_jumped_into), MODE(in_from_scratch),
	MODE(on_other_stack), MODE(in_context),	    MODE(in_null_ended),
	MODE(jit_frameless),  MODE(jit_endless),    MODE(jit_replaced),
	MODE(moved_text),     MODE(return_probes),  {},
};

int main(int argc, char **argv)
{
	ms = strtol(argv[2], NULL, 10);
	prctl(PR_SET_NAME, argv[1]);
	return RUN_MODE(modes, argv[1]);
}
