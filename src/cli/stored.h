/* Profiles that are not live: files given with -i, and recorders given with --attach. */
#pragma once

#include "cli/session.h"
#include "recorder/intervals.h"

/* Each of these fails if it has nothing in the range, or lacks what is chosen. "-" is stdin. */
struct profile *stored_read_files(const string_vec *paths, const struct time_range *range,
				  const struct choice *choice, struct error *err);
struct profile *stored_read_range(const struct options *options, const struct time_range *range,
				  struct error *err);

/* Applies the selectors. The second also symbolizes frames for which there are now debug files. */
void stored_filter(struct profile *profile, const struct options *options);
void stored_select(struct profile **profile, const struct options *options);

/* Fails, with near matches, if a selector matches nothing and there is no --wait. */
int stored_check_selection(const struct profile *profile, const struct options *options,
			   struct error *err);

/* Opens the store of the recorder that --attach names. */
int stored_open_store(struct archive *archive, const struct options *options, struct error *err);

struct stored {
	const struct options *options;
	struct writer *writer; /* NULL for a live view */
	struct archive archive;
	interval_vec read; /* the intervals in the last profile */
	uint64_t newest;   /* the last interval that was read or passed over */
	int drain_turn;
	bool complete;	       /* no interval was unreadable */
	struct profile *first; /* not yet taken */
};

#define scoped_stored scoped(stored_close) struct stored

/*
 * Reads the first profile. The writer may take most of a recorder's samples out of it. With no
 * writer it is for a live view, and has only a recorder's last few seconds.
 */
int stored_open(struct stored *stored, const struct options *options, struct writer *writer,
		struct error *err);
void stored_close(struct stored *stored);

/* After the first profile it gives a recorder's new samples, or NULL if nothing can be new. */
struct profile_source stored_source(struct stored *stored);

/* Reads one profile and writes it: session_run_once() for stored profiles. */
int stored_run_once(const struct options *options, struct writer *writer, struct error *err);
