#include "base/clock.h"
#include "export/progress.h"
#include "server/metrics.h"

enum figure {
	LAG,
	RUNNING,
	FAILING,
	BYTES,
	FAILURES,
	REFUSED,
	MISSED,
	REJECTED,
	ERROR_TIME,
	FIGURES,
};

static const struct {
	const char *name, *help;
} families[FIGURES] = {
	[LAG] = { "push_lag_seconds", "The age of the oldest interval that awaits its turn." },
	[RUNNING] = { "push_running", "Whether a pusher runs." },
	[FAILING] = { "push_failing", "Whether the last request failed." },
	[BYTES] = { "push_sent_bytes_total", "The size of the requests that were accepted." },
	[FAILURES] = { "push_failures_total", "Requests that failed." },
	[REFUSED] = { "push_refused_requests", "Refused requests that are to be tried again." },
	[MISSED] = { "push_missed_intervals_total",
		     "Intervals that were gone, damaged or too old." },
	[REJECTED] = { "push_rejected_profiles_total",
		       "Profiles that the server took and dropped." },
	[ERROR_TIME] = { "push_last_error_timestamp_seconds",
			 "When the last error was, and what." },
};

/* Negative if there is none. */
static double figure_of(const struct push_status *push, enum figure figure)
{
	const struct progress *progress = &push->progress;
	const double figures[FIGURES] = {
		[LAG] = clock_seconds(push->lag),
		[RUNNING] = push->is_running,
		[FAILING] = progress->is_failing,
		[BYTES] = (double)progress->bytes,
		[FAILURES] = (double)progress->failures,
		[REFUSED] = (double)push->refused,
		[MISSED] = (double)progress->missed,
		[REJECTED] = (double)progress->rejected,
		[ERROR_TIME] = progress->error_time ? clock_seconds(progress->error_time) : -1,
	};

	return figures[figure];
}

void metrics_add_pushes(const struct archive *store, struct buffer *text)
{
	scoped(push_status_vec_deinit) push_status_vec pushes = {};

	push_status_list(store, &pushes);
	for (int figure = 0; pushes.count && figure < FIGURES; figure++) {
		metrics_add_family(text, families[figure].name, families[figure].help);
		vec_for_each(push, &pushes) {
			scoped_buffer labels = {};

			metrics_add_label(&labels, "target", push->progress.target);
			metrics_add_label(&labels, "error",
					  figure == ERROR_TIME ? push->progress.error : NULL);
			if (figure_of(push, figure) >= 0)
				buffer_printf(text, "ctrprof_%s{%s} %.15g\n", families[figure].name,
					      labels.items, figure_of(push, figure));
		}
	}
}
