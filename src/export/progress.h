/*
 * How far pushing to one target has come: its cursor in a recorder's store. It is a JSON file that
 * is replaced after each request, so a pusher that is killed repeats at most that request.
 *
 * Root keeps it in the store. Other users cannot write there, and keep it in their state directory.
 */
#pragma once

#include "export/series.h"
#include "recorder/intervals.h"

#define MAX_BATCHES 2048
#define PUSH_MESSAGE_SIZE 512
#define ALL_SERIES UINT32_MAX

/* Consecutive intervals that are merged and sent together, or some of their series. */
struct batch {
	uint64_t first, last; /* their numbers */
	uint64_t from, to;    /* the series that are still to be sent */
	uint64_t refusals;
};

struct progress {
	char *target;
	uint64_t taken, taken_end; /* the newest interval that has been put in a batch */
	/* Those with no refusals come before any later interval. The rest take turns in between. */
	VEC(struct batch) batches;
	uint64_t requests, bytes; /* that were accepted */
	uint64_t failures;
	uint64_t missed;     /* intervals that were gone, damaged or too old when their turn came */
	uint64_t rejected;   /* as in an answer */
	uint64_t error_time; /* since the epoch */
	bool is_failing;     /* the last request failed */
	char error[PUSH_MESSAGE_SIZE];
};

#define scoped_progress scoped(progress_deinit) struct progress

void progress_deinit(struct progress *progress);

/* `progress` starts zeroed, and stays so if the text is not a cursor. */
bool progress_parse(struct progress *progress, const char *text);

/* A cursor's file. Zeroed is none. */
struct progress_file {
	struct archive directory;
	char *name;
	int lock;
};

/* Takes the cursor's lock, and reads it if it exists. Fails if another pusher has it. */
int progress_open(struct progress_file *file, const struct archive *store, const char *target,
		  struct progress *progress, struct error *err);
int progress_save(const struct progress_file *file, const struct progress *progress,
		  struct error *err);
void progress_close(struct progress_file *file);

/* What `status` and /metrics show of a cursor. */
struct push_status {
	struct progress progress;
	char *path;
	int is_running;	  /* -1 if we may not know */
	uint64_t lag;	  /* how long the oldest interval that awaits its turn has been stored */
	uint64_t refused; /* requests that are to be tried again */
};

typedef VEC(struct push_status) push_status_vec;

/* Appends the store's cursors, and this user's own for it. A pusher must not call this. */
void push_status_list(const struct archive *store, push_status_vec *statuses);
void push_status_vec_deinit(push_status_vec *statuses);
