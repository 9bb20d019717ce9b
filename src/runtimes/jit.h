/* What a runtime that generates code adds to the reading of perf maps and jitdump files. */
#pragma once

#include <sys/types.h>

#include "bpf/abi/runtime.h"
#include "profile/flaws.h"
#include "profile/problems.h"
#include "sandbox/sandbox.h"

/* Parts of a symbol. One function has one name, whichever tier compiled it. */
struct jit_name {
	uint16_t function_at, function_length; /* with no length, it is anonymous */
	uint16_t file_at, file_length;
	uint32_t line;
	uint8_t is_temporary;	 /* its address may soon be another's */
	uint8_t replaces_caller; /* if that is the same function, it is no call */
};

struct process_memory;

/* For a runtime whose names are read from its process's memory. */
struct code_query {
	struct process_memory *memory;
	unsigned int version;
	bool with_lines;
	uint64_t address;
	uint64_t file_start;   /* in a file of code: the mapping's start less its offset. Else 0 */
	uint64_t companion_of; /* the mapping that a file of lines was sought for; or 0 */
	int companion;	       /* that file, or -1 */
	void *kept;	       /* the runtime's own, from query to query about one process */
};

struct code_answer {
	uint64_t start, end;
	struct buffer name, file;
	struct jit_name parts; /* its line and its flags */
	uint64_t wants_companion_of;
};

/* Whether a runtime may be asked for names, which may take a signal. */
enum attaching {
	ATTACH_NEVER,
	ATTACH_IF_UNKNOWN, /* its layout is */
	ATTACH_ALWAYS,
};

/* A process in which the runtime's file was found. It outlives the runtime's state for it. */
struct jit_process {
	struct sandbox *sandbox;
	uint64_t owner;
	pid_t pid, own_pid; /* the second in its own PID namespace */
	int pidfd;	    /* -1 once it has ended */
	enum attaching attaching;
	bool is_wanted;	      /* it is selected, and was sampled lately */
	bool has_perf_map;    /* in its container */
	bool lacks_names;     /* a sample has had no name since the runtime last cleared this */
	uint64_t hurry_since; /* when sampling ended; else 0 */
};

bool jit_process_is_alive(const struct jit_process *process);

/* What the runtime says of a process. It starts zeroed, and is kept from call to call. */
struct jit_report {
	bool is_identifying; /* the rest is not known yet */
	bool is_writing;     /* it has been asked for names, and its files are not to be read */
	bool can_be_asked;
	bool rewrites_map;    /* it writes its whole perf map afresh each time */
	uint64_t names_as_of; /* its files have the names of all code from before this time */
	int map_box;	      /* a perf map that is at no path, for the caller to take; else -1 */
	enum flaw truncation; /* why a walk must not go on past its generated code */
	enum problem problem; /* why it gives no names, if that is known */
};

struct jit_ops {
	/* In a parser. False if the symbol is not in this runtime's form. May be NULL. */
	bool (*split_name)(const char *symbol, struct jit_name *name);
	/* For all of its generated code. With RULE_FRAME_POINTER, that is not analysed. */
	enum rule_kind rule;

	/* In a parser. False if the address has no name. These four may be NULL. */
	bool (*look_up)(struct code_query *query, struct code_answer *answer);
	void (*forget)(void *kept);
	const char *code_suffix,
		*companion_suffix; /* of a file of code, and of its lines beside it */

	/* These three may be NULL. `globals` is an address in the process. */
	void *(*begin)(struct jit_process *process, const struct runtime_file *file,
		       uint64_t globals);
	/* Starts what is due, and never blocks. It is called after jobs complete, and at drains. */
	void (*tend)(void *state, struct jit_report *report);
	void (*end)(void *state);
};
