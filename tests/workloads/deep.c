/*
 * deep MS: spins under 35 frames, and prints the share of its time that was taken from it, in
 * millionths. It watches the clock for gaps, which is far more exact than timing a whole run.
 */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

#define SHORTEST_GAP 500 /* ns */
/* A longer one is another task's turn, or the hypervisor's, and no interrupt. */
#define LONGEST_GAP 200000

static long wall_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static NAMED void watch(long ms)
{
	long start = wall_ns(), last = start, stolen = 0;

	for (long now = start; now - start < ms * 1000000; last = now) {
		SPIN(100);
		now = wall_ns();
		stolen += now - last > SHORTEST_GAP && now - last < LONGEST_GAP ? now - last : 0;
	}
	printf("%ld\n", stolen / ms);
}

#define LEVEL(name, callee)                                                                        \
	static NAMED void name(long ms)                                                            \
	{                                                                                          \
		volatile char locals[64];                                                          \
                                                                                                   \
		locals[0] = 0;                                                                     \
		callee(ms + locals[0]);                                                            \
	}
#define FIVE_LEVELS(name, callee)                                                                  \
	LEVEL(name##4, callee)                                                                     \
	LEVEL(name##3, name##4) LEVEL(name##2, name##3) LEVEL(name##1, name##2) LEVEL(name, name##1)

FIVE_LEVELS(f, watch)
FIVE_LEVELS(e, f)
FIVE_LEVELS(d, e)
FIVE_LEVELS(c, d)
FIVE_LEVELS(b, c)
FIVE_LEVELS(a, b)

int main(int argc, char **argv)
{
	a(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
	return 0;
}
