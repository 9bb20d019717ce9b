/* PostgreSQL compiles the expressions of slow queries, and names them in a jitdump if told to. */
#include "runtimes/runtime.h"

static enum part native_part(const char *file, const char *function)
{
	return strcmp(file, "postgres") != 0 ? PART_NONE : PART_HOST;
}

static const struct frame_rule frame_rules[] = {
	{ "ProcSleep", "*/postgres", USE_LOCK },
	{ "LWLockAcquire*", "*/postgres", USE_LOCK },
	{ "LWLockWaitForVar", "*/postgres", USE_LOCK },
	{ "s_lock", "*/postgres", USE_LOCK },
	{ "pg_sleep", "*/postgres", USE_CALL },
	{ "SyncRepWaitForLSN", "*/postgres", USE_CALL },
	{ "Lock[ABDPRST]*", "*/postgres", USE_LIBRARY }, /* LockAcquire, LockTuple and so on */
	{ "XactLockTableWait", "*/postgres", USE_LIBRARY },
	{ "WaitOnLock", "*/postgres", USE_LIBRARY },
	{ "WaitEventSetWait*", "*/postgres", USE_LIBRARY },
	{ "WaitLatch*", "*/postgres", USE_LIBRARY },
	{ "PGSemaphoreLock", "*/postgres", USE_LIBRARY },
	{ "pg_usleep", "*/postgres", USE_LIBRARY },
	{},
};

static const struct advice_ops advice = {
	.frame_rules = frame_rules,
	.native_part = native_part,
	.truncated = "set jit=off in PostgreSQL for complete stacks",
	.problems[PROBLEM_NO_MAP] =
		"start PostgreSQL with jit_profiling_support=on to name the code that it generates",
};

const struct runtime postgres_runtime = { .name = "PostgreSQL", .advice = &advice };
