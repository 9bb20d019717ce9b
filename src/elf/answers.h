/*
 * The forms of a parser's answers, and the checks that ctrprof makes of them, since a file may have
 * taken the parser over. This is the only part of this folder that runs outside the sandbox.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "bpf/abi/generated.h"
#include "elf/info.h"

void answer_sanitise_info(struct object_info *info);

/* Heads a packed chunk, before its rules and rows. */
struct packed_rows {
	uint32_t rule_count, row_count;
};

/* Whether packed bytes are safe to search and to copy into the pool. */
bool answer_rows_are_sound(const void *bytes, size_t size);

#define MAX_GENERATED_ANSWERS 256

/* The rule of one instruction of generated code. Any bytes are safe to use as one. */
struct generated_answer {
	uint64_t address;
	struct code_words code;
	struct rule rule;
};

struct name {
	const char *function; /* "" if unknown, as are the others */
	const char *full_function;
	const char *file;
	uint32_t line;
};

struct names {
	uint64_t function_offset; /* where the function starts; the offset itself if unknown */
	VEC(struct name) list;	  /* innermost first: all but the last were inlined. Never empty */
	struct split_ref missing; /* a split unit that would give lines and inlined calls */
};

/* Reads one offset's names, whose strings then point into the cursor's bytes. */
bool answer_read_names(struct cursor *c, struct names *names);
