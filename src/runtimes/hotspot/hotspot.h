/* What the files of this folder share: a JVM's settings, and asking it to write its perf map. */
#pragma once

#include "process/memory.h"
#include "runtimes/advice.h"

extern const struct advice_ops hotspot_advice;

struct hotspot_flags {
	bool keeps_frame_pointers;
	bool allows_attach;
};

/*
 * In a parser. Reads them from the tables that the JVM keeps for debuggers, at these two addresses,
 * so they are right however they were set. False if there are no such tables.
 */
bool hotspot_read_flags(struct process_memory *jvm, uint64_t structs, uint64_t types,
			struct hotspot_flags *flags);

enum dump_result {
	DUMP_NOT_YET, /* the JVM is still starting, or busy */
	DUMP_DONE,
	DUMP_DENIED,
	DUMP_NO_TMP,
	DUMP_TOO_OLD,
};

/* With a pidfd of the JVM. */
struct dump_request {
	pid_t pid, own_pid;
	bool takes_map; /* only ctrprof wants the file: it is removed, and sent back in a box */
};

struct dump_answer {
	enum dump_result result;
	uint64_t duration; /* that the JVM took */
};

/*
 * In a visitor. Takes on the JVM's user and asks it for /tmp/perf-OWN_PID.map. Only for one that
 * allows attaching, since it may be sent SIGQUIT.
 */
void hotspot_run_dump(struct job_call *call);
