#include "profile/flaws.h"

#include <string.h>

/* Users store the codes and labels and select by them, so none may change. */
static const struct {
	const char *code, *label;
	const char *explanation;
} flaws[FLAWS] = {
	[FLAW_COUNTS_FULL] = { "counts-full", "the map of counts was full",
			       "the map of counts was full: lower -F, or raise --tune counts" },
	[FLAW_CONTEXTS_FULL] = { "containers-full", "the map of containers was full",
				 "too many containers ran at once: raise --tune containers" },
	[FLAW_RING_FULL] = { "ring-full", "the ring buffer was full",
			     "the ring buffer was full: lower -F, or raise --tune ring-kib" },
	[FLAW_THREADS_FULL] = { "threads-full", "the map of threads was full",
				"a container had more than its share of threads: raise --tune threads" },
	[FLAW_BACKLOG_FULL] = { "backlog-full", "too many first sights were waiting",
				"too many samples were waiting for their files to be read: lower -F" },
	[FLAW_DAEMON_DIED] = { "daemon-died", "the recorder's keeper died",
			       "the recorder daemon died: `ctrprof start` takes over" },
	[FLAW_STACK_DIED_WITH_DAEMON] = { "stack-missing",
					  "its stack was sent to a keeper that died",
					  "their stacks were sent to a recorder daemon that died: `ctrprof start` takes over" },
	[FLAW_TOO_DEEP] = { "too-deep", "too deep",
			    "too deep: ctrprof keeps only the innermost frames of such a stack" },
	[FLAW_NO_UNWIND_DATA] = { "no-unwind-data", "no unwind data or frame pointer",
				  "no unwind data or frame pointer, and its instructions could not be followed: build it with -fasynchronous-unwind-tables, and give assembly .cfi directives" },
	[FLAW_UNSUPPORTED_RULE] = { "unsupported-rule", "unsupported unwind rule",
				    "unsupported unwind rule: ctrprof cannot cross that code yet" },
	[FLAW_UNKNOWN_REGISTER] = { "unknown-register", "a needed register is unknown",
				    "a needed register is unknown: build what it calls with -fasynchronous-unwind-tables" },
	[FLAW_UNREADABLE_STACK] = { "unreadable-stack", "unreadable stack",
				    "unreadable stack: it was swapped out, or that code's unwind data is wrong; try it with swap off" },
	[FLAW_BAD_ADDRESS] = { "bad-address", "return address outside known code",
			       "return address outside known code: its unwind data or frame pointer is wrong, so only a fix to that code helps" },
	[FLAW_BAD_FRAME] = { "bad-frame", "inconsistent frame",
			     "inconsistent frame: its unwind data or frame pointer is wrong, so only a fix to that code helps" },
	[FLAW_32_BIT] = { "32-bit", "32-bit process",
			  "32-bit process: only its innermost frame was taken; sample a 64-bit build" },
	[FLAW_NO_COPY] = { "no-copy", "first sight, over the rate limit",
			   "deferred unwind: too many stacks were being copied: lower -F, or raise --tune sight-pages" },
	[FLAW_BEYOND_COPY] = { "beyond-copy", "first sight, beyond the stack's copy",
			       "deferred unwind: the stack goes on beyond its copy; this ends once its files are read, so sample for longer" },
	[FLAW_COPY_DROPPED] = { "copy-dropped", "deferred unwind, copy dropped",
				"deferred unwind: the stack's copy was dropped while it waited for a file: lower -F" },
	[FLAW_UNREADABLE_FILE] = { "unreadable-file", "unreadable file",
				   "unreadable file: it was gone, or could not be read or parsed; sample while it is still there" },
	[FLAW_WAIT_ENDED] = { "wait-ended", "the wait ended while its stack was read",
			      "the wait ended while its stack was read: raise -F, so that more waits are unwound as they begin" },
	[FLAW_WAIT_NOT_SAMPLED] = { "wait-not-sampled", "a long wait among very frequent ones",
				    "stack not sampled: this thread switches too often (raise -F)" },
	[FLAW_INTERPRETED_FRAMES] = { "interpreted-frames",
				      "the interpreter's frames are too many, or not laid out as expected",
				      "the interpreter's frames are too many, or not laid out as expected: ctrprof keeps the innermost" },
	[FLAW_NO_JIT_FRAME_POINTERS] = { "no-jit-frame-pointers",
					 "the JVM runs without -XX:+PreserveFramePointer",
					 "start its JVM with -XX:+PreserveFramePointer for complete stacks" },
	[FLAW_PROCESS_ENDED] = { "process-ended", "deferred unwind, process ended",
				 "deferred unwind: the process ended before its runtime's frames were read; this ends once its files are read, so sample for longer" },
	[FLAW_RUNTIME_FRAME] = { "runtime-frame", "a runtime's frame was changing",
				 "its runtime was building, removing or rewriting a frame: a few samples of any run are so, and nothing helps" },
	[FLAW_SUSPENDED_FRAMES] = { "suspended-frames", "the outer frames are suspended",
				    "its runtime has put the outer frames away in its heap, where ctrprof did not find them: run a build of it that keeps its symbols" },
	[FLAW_KERNEL_UNWINDER] = { "kernel-unwinder", "the kernel's unwinder stopped",
				   "the kernel's unwinder stopped: it does at a few of the kernel's instructions, and nothing helps" },
	[FLAW_UNRECORDED] = { "not-recorded", "not recorded",
			      "folded text does not say why, but a file from `ctrprof record` does" },
};

const char *flaw_label(enum flaw flaw)
{
	return flaws[flaw].label;
}

enum flaw flaw_parse(const char *label)
{
	for (enum flaw flaw = FLAW_NONE + 1; label && flaw < FLAWS; flaw++)
		if (!strcmp(flaws[flaw].label, label))
			return flaw;
	return FLAW_NONE;
}

const char *flaw_explain(const char *label)
{
	return flaws[flaw_parse(label)].explanation ?: label;
}

const char *flaw_code(const char *label)
{
	return flaws[flaw_parse(label)].code;
}
