/* How a parser's job is given a binary and its debug files. */
#pragma once

#include "binary/binary.h"
#include "sandbox/job.h"

/* After a binary's own files comes a .dwo or .dwp. One job has one, but a binary may have many. */
#define PARSED_SPLIT OBJECT_FILES
#define PARSED_FILES (OBJECT_FILES + 1)

/* Any may be NULL, even the first. */
struct parsed_files {
	struct binary *binaries[PARSED_FILES];
	bool without_dwarf;
};

/* Equal for the same files. */
uint64_t parse_key(const struct parsed_files *files);

/* The job's subject: a parser keeps what it has parsed of these files under it. */
uint64_t parse_subject(const struct parsed_files *files);

/* Begins a request. Each has its files, so a new parser needs no history. */
void parse_add_to_request(const struct parsed_files *files, struct message *request);

struct object;

/* In the parser: calls `work` with the rest of the request. */
void parse_run(struct job_call *call, void (*work)(struct object *object, struct job_call *call));

/*
 * Reads the start of the answer, and returns whether the rest can be used. If a file was rewritten
 * meanwhile, its binary becomes stale and the outcome says so.
 */
bool parse_check_answer(const struct parsed_files *files, struct job_outcome *outcome);

/* In a helper. */
bool file_stamp_read(int fd, struct file_stamp *stamp);
bool file_is_intact(int fd, struct file_stamp stamp, const struct build_id *build_id);
