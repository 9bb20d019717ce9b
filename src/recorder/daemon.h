/*
 * The recorder daemon loads unwind tables, and stores an interval every ten seconds and whenever a
 * reader asks. Readers get their samples from the stored files, so a slow one cannot block it.
 */
#pragma once

#include "capture/capture.h"
#include "recorder/archive.h"

struct recorder_daemon {
	const struct archive *archive;
	struct capture *capture;
	uint64_t keep, max_size;
	int quit_fd;
	void (*tend)(void *data); /* called before each interval */
	void *data;
	int listener;
	uint64_t resume_from;  /* when the adopted pins' counters started; 0 for new pins */
	uint64_t dropped;      /* intervals */
	bool store_is_removed; /* and that has been logged */
};

/* Opens the socket, and stores any interval that a dead daemon ended but did not store. */
int daemon_begin(struct recorder_daemon *daemon, struct error *err);

/* Runs until `quit_fd` is readable. The pinned programs keep counting afterwards. */
void daemon_run(struct recorder_daemon *daemon);

struct daemon_report {
	uint64_t dropped; /* intervals dropped because the disk was full */
	int64_t pid;
};

/* Returns once all samples up to now are stored. Fails if no daemon answers. */
int daemon_ask(const struct archive *archive, struct daemon_report *report, struct error *err);

/* Sends SIGTERM, then SIGKILL if need be, and waits for the exit. -1 with errno set on failure. */
int daemon_terminate(int pidfd);
