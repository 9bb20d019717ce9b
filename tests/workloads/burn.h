/* What the workloads share: spending a known amount of CPU time in a known function. */
#pragma once

#include <time.h>

#define NAMED __attribute__((noinline, used))

/* The loop is in the caller itself, and the compiler can neither drop nor shorten it. */
#define SPIN(rounds)                                                                               \
	for (long left_ = (rounds); left_ > 0; left_--)                                            \
	__asm__ volatile("" : "+r"(left_) : : "memory")

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#define ROUND 500000

/* Repeats the statement until this thread has used `ms` more of the CPU. */
#define FOR_MS(ms) for (long end_ = cpu_ms() + (ms); cpu_ms() < end_;)

static NAMED long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

struct mode {
	const char *name;
	void (*run)(void);
};

/* In main() itself, so that stacks show no frame between. Gives the exit status. */
#define RUN_MODE(modes, wanted)                                                                    \
	({                                                                                         \
		const struct mode *mode_ = (modes);                                                \
                                                                                                   \
		while (mode_->name && strcmp(mode_->name, wanted) != 0)                            \
			mode_++;                                                                   \
		if (mode_->name)                                                                   \
			mode_->run();                                                              \
		mode_->name ? 0 : 2;                                                               \
	})
