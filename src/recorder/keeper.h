/*
 * The process that looks after a recorder: it loads tables, and stores an interval every ten
 * seconds and whenever a reader asks. Readers then go to the files, so none can hold it up.
 */
#pragma once

#include "capture/capture.h"
#include "recorder/archive.h"

struct keeper {
	const struct archive *archive;
	struct capture *capture;
	uint64_t keep, max_size;
	int quit_fd;
	int listener;
	uint64_t
		resume_from; /* if it adopted pins, the time that their counts go back to; else 0 */
	uint64_t dropped;
};

/* Opens the socket, and stores what a dead keeper had ended but not stored. */
int keeper_begin(struct keeper *keeper, struct error *err);

/* Until `quit_fd` is readable. The pins count on afterwards. */
void keeper_run(struct keeper *keeper);

struct keeper_report {
	uint64_t dropped; /* intervals, for want of disk space */
	int64_t pid;
};

/* Returns once all samples up to now are stored. Fails if no keeper answers. */
int keeper_ask(const struct archive *archive, struct keeper_report *report, struct error *err);

/* Ends the keeper if there is one, and waits for that. */
int keeper_stop(const struct archive *archive, struct error *err);
