#include "runtimes/runtime.h"

extern const struct runtime hotspot_runtime, node_runtime, python_runtime;

/* A runtime's id is its place here, from 1. */
static const struct runtime *const runtimes[] = {
	&python_runtime,
	&node_runtime,
	&hotspot_runtime,
};

_Static_assert(ARRAY_SIZE(runtimes) <= MAX_RUNTIMES, "the sampler has room for each");

const struct runtime *runtime_by_id(uint32_t id)
{
	return id - 1 < ARRAY_SIZE(runtimes) ? runtimes[id - 1] : NULL;
}
