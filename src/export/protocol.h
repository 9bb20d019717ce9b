/* What differs between the backends that profiles are pushed to. */
#pragma once

#include "export/series.h"

#define MAX_EXTRA_LABELS 16 /* with ctrprof's own, within Pyroscope's 30 */

struct label {
	const char *key, *value;
};

typedef VEC(struct label) label_vec;

struct answer {
	uint64_t rejected;     /* profiles that the backend dropped from a request that it took */
	struct buffer message; /* the backend's own words, or empty */
};

struct protocol {
	const char *name; /* of its option */
	const char *path;
	const char *const *headers; /* ends with a NULL */
	uint64_t max_age;	    /* of what it takes by default; 0 for any */
	bool keeps_part; /* it may store some series of a request that it answers with an error */
	/* Appends a request's body. A label in `extra` replaces one of ours with its key. */
	void (*encode)(const struct series_list *list, struct series_range range,
		       const label_vec *extra, struct buffer *body);
	/* False if the body is not of this protocol. */
	bool (*read_answer)(bool is_success, const struct buffer *body, struct answer *answer);
};

extern const struct protocol otlp_protocol, pyroscope_protocol;

/* Appends those of `own` that have a value and are not in `extra`, and then all of `extra`. */
static inline void labels_combine(const struct label *own, size_t count, const label_vec *extra,
				  label_vec *labels)
{
	for (size_t i = 0; i < count; i++) {
		bool is_wanted = own[i].value;

		vec_for_each(label, extra)
			is_wanted &= strcmp(label->key, own[i].key) != 0;
		if (is_wanted)
			vec_push(labels, own[i]);
	}
	vec_append(labels, extra->items, extra->count);
}
