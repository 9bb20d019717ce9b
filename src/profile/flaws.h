/* Why a sample was lost or a stack truncated. */
#pragma once

enum flaw {
	FLAW_NONE,
	/* Lost: */
	FLAW_COUNTS_FULL,
	FLAW_CONTEXTS_FULL,
	FLAW_RING_FULL,
	FLAW_THREADS_FULL,
	FLAW_BACKLOG_FULL,
	FLAW_DAEMON_DIED,
	FLAW_STACK_DIED_WITH_DAEMON,
	/* Truncated: */
	FLAW_TOO_DEEP,
	FLAW_NO_UNWIND_DATA,
	FLAW_UNSUPPORTED_RULE,
	FLAW_UNKNOWN_REGISTER,
	FLAW_UNREADABLE_STACK,
	FLAW_BAD_ADDRESS,
	FLAW_BAD_FRAME,
	FLAW_32_BIT,
	FLAW_NO_COPY,
	FLAW_BEYOND_COPY,
	FLAW_COPY_DROPPED,
	FLAW_UNREADABLE_FILE,
	FLAW_WAIT_ENDED,
	FLAW_WAIT_NOT_SAMPLED,
	FLAW_INTERPRETED_FRAMES,
	FLAW_NO_JIT_FRAME_POINTERS,
	FLAW_PROCESS_ENDED,
	FLAW_RUNTIME_FRAME,
	FLAW_SUSPENDED_FRAMES,
	FLAW_KERNEL_UNWINDER,
	FLAW_UNRECORDED,
	FLAWS,
};

/* What a profile keeps, and a recording has as a label's value. NULL for FLAW_NONE. */
const char *flaw_label(enum flaw flaw);

/* FLAW_NONE for a label that is not ours. */
enum flaw flaw_parse(const char *label);

/* For people: what a label means, and what helps. One that is not ours explains itself. */
const char *flaw_explain(const char *label);

/* For programs: a label's short name. NULL for one that is not ours. */
const char *flaw_code(const char *label);
