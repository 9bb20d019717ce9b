/*
 * All that the rest of ctrprof knows of a language. Adding one takes a folder here that defines a
 * struct runtime, a line in table.c, and for one whose frames are walked, a file in bpf/runtimes.
 *
 * What takes a container's bytes runs in a parser, and is marked so.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "bpf/abi/records.h"
#include "runtimes/advice.h"
#include "runtimes/jit.h"

struct elf_file;
struct process_memory;
struct runtime_replay;

/* The line of each position in a function that is below `end`, and in no earlier range. */
struct line_range {
	uint64_t end, line;
};

typedef VEC(struct line_range) line_range_vec;

#define MAX_JOINTS 4
#define MAX_SCRIPT_SIZE (128 * MIB)
#define MAX_SCRIPT_LINES (1UL << 21)

/* For a runtime that has an unwinder. */
struct interpreter_ops {
	enum runtime_style style;
	const char *object, *object_end; /* its BPF program, gzipped */
	/* In a parser: the same walk, for a deferred sample. See replay.h. */
	void (*replay)(struct runtime_replay *replay);
	const char *path; /* of the mapping that its frames are in */

	/* What may stand between a function's scope and its name, or for one that has neither. */
	const char *joints[MAX_JOINTS];
	/* In a parser: completes a layout that needs_process. False if it is none that is known. */
	bool (*read_layout)(struct process_memory *memory, uint64_t globals,
			    struct runtime_file *file);
	/* In a parser: rewrite a function's and its source's names for users. May be NULL. */
	void (*tidy_name)(struct buffer *name);
	void (*tidy_source)(struct buffer *source);
	/* In a parser: the offsets at which a script's lines end. Or else... */
	bool (*read_script)(struct process_memory *memory, const struct script_ref *script,
			    uint32_t *first_line, u32_vec *line_ends);
	/* ...decodes the table in a code record. With neither, a frame's position is its line. */
	void (*read_lines)(unsigned int version, struct cursor table, uint64_t first_line,
			   line_range_vec *ranges);
	/* In a parser: whether a name lacks its scopes, and how to get those from the source. */
	bool (*needs_source)(unsigned int version, const char *source_path);
	bool (*qualify)(const char *source, const char *name, uint64_t line,
			struct buffer *qualified);

	/*
	 * For a walk that gives no anchors: each call of this function runs the frames up to the
	 * next OBJECT_CALL, or with no such marks, one frame. NULL if the file says where it is.
	 */
	const char *evaluator;
	/* How the names in a perf map begin, of code that it generates to run the same frames. */
	const char *generated_prefix;
	/* Its evaluator may jump to that code, whose frame then takes the evaluator's place. */
	bool jumps_to_generated_code;
	/* The function that its main() jumps to, which then stands in for main. */
	const char *entry;
	/*
	 * Whether a native frame of the runtime's file says nothing. With RUNTIME_ON_STACK it is
	 * asked only of those that the runtime has stepped through. `function` may be NULL.
	 */
	bool (*is_plumbing)(const char *file, const char *function);
};

struct runtime {
	const char *name;
	const char *frame_type; /* as OpenTelemetry calls its frames; NULL if they are not named */
	/* Whether a mapped file's name suggests it, for when no stack leads there. May be NULL. */
	bool (*owns_file)(const char *name);
	/*
	 * In a parser: whether the file holds it. If so, it sets the version, and for one that is
	 * supported, the layout and the address of the globals. May be NULL.
	 */
	bool (*detect)(const struct elf_file *elf, struct runtime_file *file, uint64_t *globals);
	const char *versions;			   /* that are supported, in words */
	const struct interpreter_ops *interpreter; /* either may be NULL */
	const struct jit_ops *jit;
	const struct advice_ops *advice; /* all that a runtime needs for the summary to know it */
};

/* Ids start at 1. NULL for any other number, so counting up from 1 visits them all. */
const struct runtime *runtime_by_id(uint32_t id);

/* The id of the first that owns a file at this path, or 0. */
uint32_t runtime_owning(const char *path);

/* Of the runtime whose frames are in the mapping with this path, or NULL. */
const char *runtime_frame_type(const char *path);

/* NULL unless the file holds a supported version of such a runtime. `file` may be NULL. */
const struct interpreter_ops *runtime_interpreter(const struct runtime_file *file);

static inline struct cursor interpreter_object(const struct interpreter_ops *interpreter)
{
	return cursor_over(interpreter->object, interpreter->object_end - interpreter->object);
}

/* In a parser: the binary cache's runtime_detector. */
bool runtime_detect(int fd, struct runtime_file *file);

/* In a parser. A symbol that no runtime recognises is all function. */
struct jit_name runtime_split_jit_name(const char *symbol);
