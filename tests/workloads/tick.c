/* tick MICROSECONDS: by the clock, the first fifth of every such cycle is spent in on_tick(). */
#include <stdlib.h>

#include "burn.h"

static long cycle;

static NAMED int is_tick(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (now.tv_sec * 1000000000 + now.tv_nsec) % cycle < cycle / 5;
}

static NAMED void on_tick(void)
{
	while (is_tick())
		SPIN(200);
}

static NAMED void background(void)
{
	while (!is_tick())
		SPIN(200);
}

int main(int argc, char **argv)
{
	cycle = argc == 2 ? strtol(argv[1], NULL, 10) * 1000 : 0;
	if (cycle <= 0)
		return 2;
	for (;;) {
		on_tick();
		background();
	}
}
