/* Reads a living process's memory. Like a stack's copy, it is never written to a file or a log. */
#pragma once

#include "base/map.h"
#include "sandbox/job.h"

/* ---- In an opener. The request of both begins with a uint32_t, a thread's id ---- */

/* Answers with a read-only descriptor for a parser, or an errno. Closing it never blocks. */
void process_memory_run_open(struct job_call *call);

#define MEMORY_READ_AHEAD 8

/* The request goes on with a page's address. Answers with up to MEMORY_READ_AHEAD pages from it. */
void process_memory_run_read(struct job_call *call);

/* The request goes on with an address. Answers with the struct code_words there. */
void process_memory_run_read_code(struct job_call *call);

/* ---- In a parser ---- */

/* Zeroed but for `fd`, which it borrows, it is ready. Each page is read once. */
struct process_memory {
	int fd;
	struct map pages;
	bool has_ended; /* a read gave nothing, which shows that the process is gone */
};

#define scoped_memory scoped(process_memory_deinit) struct process_memory

void process_memory_deinit(struct process_memory *memory);
/* Gives it an earlier copy of a page, to use in place of what is there now. */
void process_memory_add_page(struct process_memory *memory, uint64_t address, const void *bytes);
bool process_memory_read(struct process_memory *memory, uint64_t address, void *bytes, size_t size);
