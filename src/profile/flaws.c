#include "profile/flaws.h"

#include <string.h>

/* Users store the labels and select by them, so none may change. */
static const struct {
	const char *label;
	const char *explanation; /* NULL where the label says enough */
} flaws[FLAWS] = {
	[FLAW_COUNTS_FULL] = { "the map of counts was full",
			       "the map of counts was full: lower -F, or raise --tune counts" },
	[FLAW_CONTEXTS_FULL] = { "the map of containers was full",
				 "too many containers ran at once: raise --tune containers" },
	[FLAW_RING_FULL] = { "the ring buffer was full",
			     "the ring buffer was full: lower -F, or raise --tune ring-kib" },
	[FLAW_THREADS_FULL] = { "the map of threads was full",
				"a container had more than its share of threads: raise --tune threads" },
	[FLAW_BACKLOG_FULL] = { "too many first sights were waiting",
				"too many samples were waiting for their files to be read" },
	[FLAW_DAEMON_DIED] = { "the recorder's keeper died", "the recorder daemon died" },
	[FLAW_STACK_DIED_WITH_DAEMON] = { "its stack was sent to a keeper that died",
					  "their stacks were sent to a recorder daemon that died" },
	[FLAW_TOO_DEEP] = { "too deep", NULL },
	[FLAW_NO_UNWIND_DATA] = { "no unwind data or frame pointer", NULL },
	[FLAW_UNSUPPORTED_RULE] = { "unsupported unwind rule", NULL },
	[FLAW_UNKNOWN_REGISTER] = { "a needed register is unknown", NULL },
	[FLAW_UNREADABLE_STACK] = { "unreadable stack", NULL },
	[FLAW_BAD_ADDRESS] = { "return address outside known code", NULL },
	[FLAW_BAD_FRAME] = { "inconsistent frame", NULL },
	[FLAW_32_BIT] = { "32-bit process", NULL },
	[FLAW_NO_COPY] = { "first sight, over the rate limit",
			   "deferred unwind: too many stacks were being copied" },
	[FLAW_BEYOND_COPY] = { "first sight, beyond the stack's copy",
			       "deferred unwind: the stack goes on beyond its copy" },
	[FLAW_COPY_DROPPED] = { "deferred unwind, copy dropped",
				"deferred unwind: the stack's copy was dropped while it waited for a file" },
	[FLAW_UNREADABLE_FILE] = { "unreadable file", NULL },
	[FLAW_WAIT_ENDED] = { "the wait ended while its stack was read", NULL },
	[FLAW_WAIT_NOT_SAMPLED] = { "a long wait among very frequent ones",
				    "stack not sampled: this thread switches too often (raise -F)" },
	[FLAW_INTERPRETED_FRAMES] = { "the interpreter's frames are too many, or not laid out as expected",
				      NULL },
	[FLAW_NO_JIT_FRAME_POINTERS] = { "the JVM runs without -XX:+PreserveFramePointer", NULL },
};

const char *flaw_label(enum flaw flaw)
{
	return flaws[flaw].label;
}

const char *flaw_explain(const char *label)
{
	for (enum flaw flaw = FLAW_NONE + 1; label && flaw < FLAWS; flaw++)
		if (!strcmp(flaws[flaw].label, label))
			return flaws[flaw].explanation ?: label;
	return label;
}
