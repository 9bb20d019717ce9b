/*
 * stacks MS SHAPE...: spends MS in each kind of stack that unwinders get wrong. The process takes
 * the shape's name meanwhile, so that one profile can be checked shape by shape.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

#ifdef __aarch64__
#define CALLEE_SAVED "x19", "x20", "x21", "x22", "x23", "x24", "x30"
/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
#define GENERATED "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"
#elif defined(__i386__)
#define CALLEE_SAVED "ebx", "esi", "edi"
/* sub $12, %esp; call *16(%esp); add $12, %esp; ret */
#define GENERATED "\x83\xec\x0c\xff\x54\x24\x10\x83\xc4\x0c\xc3"
#else
#define CALLEE_SAVED "rbx", "r12", "r13", "r14", "r15"
#define GENERATED "\x55\x48\x89\xe5\xff\xd7\x5d\xc3"
#endif

static long ms;

static NAMED void leaf(void)
{
	SPIN(ROUND);
}

static NAMED void burn(void)
{
	FOR_MS(ms)
		leaf();
}

static NAMED int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static NAMED void in_qsort(void)
{
	static int numbers[4096];

	FOR_MS(ms) {
		for (int i = 0; i < 4096; i++)
			numbers[i] = i * 7919 % 4099;
		qsort(numbers, 4096, sizeof(int), compare);
	}
}

/* Nearly all of this one is prologue and epilogue. */
static NAMED void tiny(void)
{
	__asm__ volatile("" : : : CALLEE_SAVED);
}

static NAMED void in_prologue(void)
{
	FOR_MS(ms)
		for (int i = 0; i < 50000; i++)
			tiny();
}

static NAMED void in_plt(void)
{
	FOR_MS(ms)
		for (int i = 0; i < 2000; i++)
			KEEP(pthread_getconcurrency());
}

static NAMED void in_vdso(void)
{
	struct timespec now;

	FOR_MS(ms)
		for (int i = 0; i < 20000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static NAMED void in_kernel(void)
{
	FOR_MS(ms)
		for (int i = 0; i < 1000; i++)
			syscall(SYS_getppid);
}

static NAMED void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		burn();
	KEEP(depth);
}

static NAMED void depth_300(void)
{
	recurse(300);
}

static NAMED void depth_800(void)
{
	recurse(800);
}

static NAMED void depth_5000(void)
{
	recurse(5000);
}

/* With alloca too, gcc keeps the CFA in memory and describes it with an expression. */
static NAMED void realigned(void)
{
	_Alignas(256) char aligned[256];
	char *more = alloca(ms % 64 + 1);

	KEEP(aligned);
	KEEP(more);
	burn();
}

static NAMED void large_frame(void)
{
	char large[3 << 20];

	KEEP(large);
	burn();
}

static NAMED void handler(int number)
{
	burn(); /* NOLINT(bugprone-signal-handler): raise() delivers it at a known point */
}

static NAMED void in_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
}

static NAMED void on_altstack(void)
{
	static char memory[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof(memory) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
}

static NAMED void *thread_entry(void *unused)
{
	prctl(PR_SET_NAME, "helper");
	burn();
	return NULL;
}

static NAMED void in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_entry, NULL);
	pthread_join(thread, NULL);
}

static NAMED void *enter_kernel(void *unused)
{
	in_kernel();
	return NULL;
}

/* Only a thread uses the CPU. It ends, and the process stays. */
static NAMED void outlive_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, enter_kernel, NULL);
	pthread_join(thread, NULL);
	dprintf(STDOUT_FILENO, "ready\n");
	pause();
}

static NAMED void *nothing(void *unused)
{
	return NULL;
}

static NAMED void in_clone(void)
{
	pthread_t thread;

	FOR_MS(ms) {
		pthread_create(&thread, NULL, nothing, NULL);
		pthread_join(thread, NULL);
	}
}

/* Generated code that keeps a frame pointer and calls its argument. */
static NAMED void call_generated(int fd)
{
	static const char code[] = GENERATED;
	void *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			    fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	memcpy(memory, code, sizeof(code));
	__builtin___clear_cache(memory, (char *)memory + sizeof(code));
	((void (*)(void (*)(void)))memory)(burn);
}

static NAMED void jit_anonymous(void)
{
	call_generated(-1);
}

static NAMED void jit_memfd(void)
{
	int fd = memfd_create("generated", 0);

	if (!ftruncate(fd, 4096))
		call_generated(fd);
}

/* clang-format off */
#define SHAPE(name) { #name, name }
/* clang-format on */

static const struct {
	const char *name;
	void (*run)(void);
} shapes[] = {
	SHAPE(in_qsort),       SHAPE(in_prologue), SHAPE(in_plt),	 SHAPE(in_vdso),
	SHAPE(in_kernel),      SHAPE(depth_300),   SHAPE(depth_800),	 SHAPE(depth_5000),
	SHAPE(realigned),      SHAPE(large_frame), SHAPE(in_signal),	 SHAPE(on_altstack),
	SHAPE(in_thread),      SHAPE(in_clone),	   SHAPE(jit_anonymous), SHAPE(jit_memfd),
	SHAPE(outlive_thread),
};

int main(int argc, char **argv)
{
	/* It keeps the last shape's name, so it must end with no destructors and no lazy binding.
	 */
	void (*volatile quit)(int) = _exit;

	ms = strtol(argv[1], NULL, 10);
	for (int arg = 2; arg < argc; arg++) {
		size_t i = 0;

		while (strcmp(shapes[i].name, argv[arg]) != 0)
			if (++i == sizeof(shapes) / sizeof(*shapes))
				return 2;
		prctl(PR_SET_NAME, shapes[i].name);
		shapes[i].run();
	}
	quit(0);
	return 0;
}
