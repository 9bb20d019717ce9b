/* pprof's field numbers, and the labels that ctrprof stores. Users keep these: never change one. */
#pragma once

#include <stddef.h>

#include "profile/profile.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_TYPE
};
enum {
	TYPE_NAME = 1,
	TYPE_UNIT
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL,
	/* Our own, which other readers skip: */
	SAMPLE_READING = 13, /* of memory, on a context's sample of value 0 */
	SAMPLE_OTHER,	     /* a wait's other side, as a sample with no value */
	SAMPLE_TIMES
};
enum {
	LABEL_KEY = 1,
	LABEL_TEXT,
	LABEL_NUMBER
};
enum {
	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_OFFSET,
	MAPPING_PATH,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FULL_NAME,
	FUNCTION_FILE
};

#define FORMAT_COMMENT "ctrprof format "
#define COARSEST_COMMENT "coarsest period "
#define EVENT_COMMENT "event "
#define WAKERS_COMMENT "with wakers"
#define MIN_WAIT_COMMENT "shortest wait " /* in microseconds */
#define MEMORY_COMMENT "# memory "	  /* "HELD_AT GRAIN", if memory was sampled */
#define PART_COMMENT "# covers "	  /* "START END", once for each if there are gaps */
/* Followed by "NUMBER: LABEL". pprof shows no comment that starts with "#". */
#define PROBLEM_COMMENT "# mapping "
#define NAMESPACE_PREFIX "ns_"

/* The names of values, beside the event's own. */
#define TYPE_WAITS "waits"

/* Files are not in any one address space, so each gets a made-up range, by its number. */
#define MAPPING_SPAN_SHIFT 40

/* All that a sample's labels say. */
struct labels {
	struct profile_context context;
	struct profile_sample sample;
	const char *truncation, *wait;
	const char *truncation_code, *loss_code, *woken_by, *behind; /* only for other tools */
	uint64_t other_kind;
	const char *kind, *held;
	uint64_t hidden_bytes; /* in place of a value that other tools must not add in */
	uint64_t memory_bytes, memory_limit, oom_kills; /* only for other tools */
	uint64_t pause, unattributed, listed, limit_measured, limit_millicpus;
	uint64_t queue_measured, queue_incomplete;
};

struct label_spec {
	const char *key;
	size_t offset; /* in struct labels, of a string or a uint64_t */
	bool is_number;
	bool is_total; /* only on the one sample of value 0 that each context has */
};

/* By enum profile_held. */
extern const char *const held_labels[HELD_AT_KILL + 1];

/* Ends with a NULL key. */
extern const struct label_spec label_specs[];

static inline void *label_field(struct labels *labels, const struct label_spec *spec)
{
	return (char *)labels + spec->offset;
}
