/* job MS: main calls outer, which calls LEAF. Built many ways, under many names for LEAF. */
#include <stdlib.h>

#include "burn.h"

#ifndef LEAF
#define LEAF leaf
#endif

NAMED void LEAF(void)
{
	SPIN(ROUND);
}

NAMED void outer(long ms)
{
	FOR_MS(ms)
		LEAF();
}

int main(int argc, char **argv)
{
	outer(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
	return 0;
}
