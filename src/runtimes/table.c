#include "runtimes/runtime.h"

extern const struct runtime dotnet_runtime, erlang_runtime, hotspot_runtime, lua_runtime,
	node_runtime, perl_runtime, php_runtime, postgres_runtime, pypy_runtime, python_runtime,
	ruby_runtime, scripts_runtime;

/* A runtime's id is its place here, from 1. */
static const struct runtime *const runtimes[] = {
	&python_runtime, &node_runtime,	    &hotspot_runtime, &ruby_runtime,
	&php_runtime,	 &perl_runtime,	    &lua_runtime,     &erlang_runtime,
	&dotnet_runtime, &postgres_runtime, &pypy_runtime,    &scripts_runtime,
};

_Static_assert(ARRAY_SIZE(runtimes) <= MAX_RUNTIMES, "the sampler has room for each");

const struct runtime *runtime_by_id(uint32_t id)
{
	return id - 1 < ARRAY_SIZE(runtimes) ? runtimes[id - 1] : NULL;
}
