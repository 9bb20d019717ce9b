/* A profile as backends store it: one series for each container and kind of sample. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "profile/group.h"
#include "profile/memory.h"

/* Pyroscope drops the samples beyond this many, and refuses a profile of over 4 MiB. */
#define MAX_SERIES_SAMPLES 16000
#define MAX_SERIES_SIZE (1 * MIB)
/* It lets a tenant send 2 MB at once. */
#define MAX_REQUEST_SIZE (3 * MIB / 2)
#define MAX_LABEL_VALUE 2048

enum series_kind {
	SERIES_CPU,    /* counts periods */
	SERIES_EVENTS, /* those of -e */
	SERIES_WAITS,  /* microseconds */
	SERIES_MEMORY, /* bytes */
	SERIES_KINDS,
};

/* All are printable, and NULL if they are not known or the grouping does not have them. */
struct series_labels {
	const char *service, *host;
	const char *kube_namespace, *pod, *container;
	const char *id, *image, *runtime;
	const char *cgroup; /* only where there is no container */
};

/* One that would be too large is split into several with the same labels. */
struct series {
	enum series_kind kind;
	struct series_labels labels;
	unsigned int ordinal; /* among those of its kind and its group's name */
	sample_vec samples;
	size_t size; /* an upper bound, once it is encoded */
};

struct series_list {
	const struct profile *profile;
	const char *event; /* of SERIES_EVENTS, with "_" for "-" */
	VEC(struct series) all;
	struct interner memory;
};

#define scoped_series_list scoped(series_list_deinit) struct series_list

/* Fails for a profile that no backend could place in time. */
int series_check_profile(const struct profile *profile, struct error *err);

/* It borrows from the profile. The same profile always gives the same series, in the same order. */
void series_list_init(struct series_list *list, const struct profile *profile,
		      const struct grouping *grouping);
void series_list_deinit(struct series_list *list);

/* Pyroscope takes profiles with the same labels and millisecond for copies of one. */
static inline uint64_t series_time(const struct series_list *list, const struct series *series)
{
	return list->profile->start_time + series->ordinal * MILLISECOND;
}

/* The series from `from` up to, but not including, `to`. */
struct series_range {
	size_t from, to;
};

/* As much of the start of a range as fits in one request, and at least one series. */
struct series_range series_fit_request(const struct series_list *list, struct series_range range);
