/*
 * The tables that pprof and OTLP both have: strings, mappings, functions, locations and stacks.
 * Rows are numbered from 1 and refer to each other by number, and equal rows are one.
 *
 * Frames are named as in folded text. They have no addresses, since a backend needs none.
 */
#pragma once

#include "profile/fold.h"

struct mapping_row {
	int32_t path, build_id;
};

struct function_row {
	int32_t name, system_name, file;
};

struct location_row {
	int32_t mapping;
	int32_t frame_type; /* a string: the value of OpenTelemetry's profile.frame.type, or 0 */
	uint32_t line_count;
	struct line_row {
		int32_t function, line;
	} lines[]; /* innermost first */
};

struct stack_row {
	uint32_t depth;
	int32_t locations[]; /* innermost first */
};

/* Zeroed is empty. Row N is `rows.items[N - 1]`. */
struct numbered {
	VEC(const void *) rows;
	struct map numbers;
};

struct dictionary {
	struct interner memory;
	struct numbered strings, mappings, functions, locations, stacks;
	struct folded folded;
	struct folder *folder;
	struct map known; /* by the address of a location or a string: its number */
};

#define scoped_dictionary scoped(dictionary_deinit) struct dictionary

void dictionary_init(struct dictionary *dictionary);
void dictionary_deinit(struct dictionary *dictionary);

/* For any table. The row's padding must be zero. */
int32_t dictionary_add_row(struct dictionary *dictionary, struct numbered *table, const void *row,
			   size_t size);
void numbered_deinit(struct numbered *table);

/* It is made printable, and must outlive the dictionary. NULL and "" are 0. */
int32_t dictionary_add_string(struct dictionary *dictionary, const char *text);

/* With marks such as [truncated] and [sleep] as frames; and with its process as the root, or not.
 */
int32_t dictionary_add_stack(struct dictionary *dictionary, const struct profile_sample *sample,
			     bool with_process);

/* All strings, from "" on, as protobuf-c wants them. Add none afterwards. */
char **dictionary_list_strings(struct dictionary *dictionary, size_t *count);
