/* What the files of this folder share. */
#pragma once

#include "runtimes/hotspot/tables.h"
#include "runtimes/runtime.h"

#define HOTSPOT_VERSIONS "JDK 8 to 25"
#define FIRST_WITHOUT_ZEROS 20 /* in the bytes of its compressed numbers */

extern const struct advice_ops hotspot_advice;
extern const struct jit_ops hotspot_jit;

/* ---- Its frames. These run in a parser, as members of struct runtime and its interpreter ---- */

bool hotspot_detect(const struct elf_file *elf, struct runtime_file *file, uint64_t *globals);
bool hotspot_read_layout(struct process_memory *jvm, uint64_t globals, struct runtime_file *file);
void hotspot_tidy_name(struct buffer *name);
void hotspot_read_lines(unsigned int version, struct cursor table, uint64_t first_line,
			line_range_vec *ranges);

/* ---- Asking for a perf map, where its frames are not walked ---- */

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
