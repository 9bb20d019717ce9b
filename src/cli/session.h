/* What the sampling commands share: selection, signals, the user's command, and progress. */
#pragma once

#include "base/clock.h"
#include "capture/capture.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "cli/selection.h"

#define DEFAULT_DURATION (10 * SECOND)

struct session {
	const struct options *options;
	struct selection selection;
	struct launch launch;
	struct capture *capture;
	int signals; /* readable after SIGINT, SIGTERM or SIGHUP */
};

#define scoped_session scoped(session_deinit) struct session

/* Returns once sampling runs. `session` can be deinitialised even after a failure. */
int session_start(struct session *session, struct options *options, const struct output *output,
		  bool for_table, struct error *err);
void session_deinit(struct session *session);

typedef void profile_writer(const struct profile *profile, const struct options *options,
			    FILE *out);

/* A whole run of a command that prints one profile. Returns as a command's `run` does. */
int session_run_once(struct options *options, uint64_t default_duration, bool for_table,
		     profile_writer *write, struct error *err);
