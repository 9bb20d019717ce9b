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
	/* In a parser. False if the symbol is not in this runtime's form. */
	bool (*split_name)(const char *symbol, struct jit_name *name);
	/* Its generated code is crossed by frame pointers, and is not analysed. */
	bool keeps_frame_pointers;

	/* These three may be NULL. `globals` is an address in the process. */
	void *(*begin)(struct jit_process *process, const struct runtime_file *file,
		       uint64_t globals);
	/* Starts what is due, and never blocks. It is called after jobs complete, and at drains. */
	void (*tend)(void *state, struct jit_report *report);
	void (*end)(void *state);
};
