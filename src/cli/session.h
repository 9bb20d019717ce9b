/* What the sampling commands share: selection, signals, the user's command, and progress. */
#pragma once

#include "base/clock.h"
#include "capture/capture.h"
#include "cli/launch.h"
#include "cli/selection.h"
#include "cli/writer.h"

#define DEFAULT_DURATION (10 * SECOND)

struct session {
	const struct options *options;
	struct selection selection;
	struct launch launch;
	struct capture *capture;
	const struct event *event;
	int signals; /* readable after SIGINT, SIGTERM or SIGHUP */
};

#define scoped_session scoped(session_deinit) struct session

/* What a profile must hold besides stacks. */
enum purpose {
	FOR_STACKS,
	FOR_TABLE,     /* processes and threads, idle containers, CPU limits and run queues */
	FOR_TIMELINE,  /* those, and times */
	FOR_RECORDING, /* those, and lines */
	FOR_SERVICE,   /* the same, for a long time */
};

/* A descriptor that is readable after SIGINT, SIGTERM or SIGHUP; or -1. */
int session_catch_signals(struct error *err);

/* Closes that, and lets those signals end the process again. */
void session_release_signals(int fd);

/* Returns once sampling runs. `session` starts zeroed. `pinning` is NULL but for a recorder. */
int session_start(struct session *session, struct options *options, enum purpose purpose,
		  const struct pinning *pinning, struct error *err);
void session_deinit(struct session *session);

/* Has a live run take waits, wakers and memory too, unless the options choose; and keeps all. */
void session_want_everything(struct options *options);

/* A whole run of a command that prints one profile, from any source. Returns as a command's `run`
 * does. */
int session_run_once(struct options *options, uint64_t default_duration, enum purpose purpose,
		     struct writer *writer, struct error *err);
