/* Stripped, this has a hot function with no symbol right after an exported one. */
#include "burn.h"

NAMED void library_neighbour(void)
{
	SPIN(1);
}

static NAMED void library_hidden(void)
{
	SPIN(ROUND);
}

NAMED void library_entry(long ms)
{
	FOR_MS(ms)
		library_hidden();
}
