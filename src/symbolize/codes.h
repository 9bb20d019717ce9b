/* Interpreted functions, by id. BPF sends their bytes as they lie in memory, and a parser decodes.
 */
#pragma once

#include "bpf/abi/records.h"
#include "container/roots.h"
#include "runtimes/runtime.h"

struct code {
	uint32_t runtime;
	uint64_t file;	/* the id of the runtime's */
	uint32_t epoch; /* the last that it is needed in */
	uint32_t first_line;
	struct process_ref process;
	enum {
		CODE_UNDECODED,
		CODE_UNQUALIFIED, /* its source or its script is being read */
		CODE_SETTLED,
	} state;
	char *name, *source; /* NULL unless it was decoded */
	line_range_vec lines;
	uint64_t script;      /* the key of the one that its positions are in; or 0 */
	bool has_plain_lines; /* with no script, its positions are lines */
};

struct codes;

struct codes *codes_create(struct sandbox *sandbox, struct roots *roots);
void codes_destroy(struct codes *codes);

/* Does nothing but renew one that is there. */
void codes_add(struct codes *codes, const struct code_record *record,
	       const struct process_ref *process, uint32_t epoch);

/* NULL if there is none. Unless it is settled, ask again when a job has completed. */
struct code *codes_find(struct codes *codes, uint64_t id);

/* It is needed through `epoch`. */
void codes_renew(struct codes *codes, struct code *code, uint32_t epoch);

/* 0 if it is not known. */
uint64_t codes_line_at(const struct codes *codes, const struct code *code, uint64_t position);

/* Tries again what helpers failed at. */
void codes_retry(struct codes *codes);

/* Forgets those last needed before `epoch`. */
void codes_sweep(struct codes *codes, uint32_t epoch);

/* In a parser: takes the bytes that follow a record's head, and answers with its names and lines.
 */
void codes_decode(const struct code_record *head, struct cursor *bytes, struct message *answer);
