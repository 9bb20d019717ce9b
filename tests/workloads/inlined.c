/* inlined MS: ingest calls store, which has two calls inlined into it, one within the other. */
#include <stdlib.h>

#include "burn.h"

#define INLINED static inline __attribute__((always_inline))

volatile long sink;

INLINED void mix(long n)
{
	SPIN(n); /* in mix */
}

INLINED void checksum(void)
{
	mix(ROUND); /* in checksum */
}

NAMED void store(void)
{
	checksum(); /* in store */
}

NAMED void ingest(long ms)
{
	FOR_MS(ms) {
		store();
		sink++;
	}
}

int main(int argc, char **argv)
{
	ingest(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
	return 0;
}
