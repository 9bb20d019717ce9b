#include "cli/session.h"

#include <fcntl.h>
#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/stored.h"
#include "kernel/privilege.h"

#define DEFAULT_FREQUENCY 99
#define PROGRESS_INTERVAL (250 * MILLISECOND)

static const int ending[] = { SIGINT, SIGTERM, SIGHUP };
static int signal_pipe = -1;

/* Writes the signal to pass on to the command, or 0: the terminal has sent its own to both. */
static void on_signal(int number, siginfo_t *info, void *unused)
{
	char byte = (char)(info->si_code == SI_KERNEL ? 0 : number);
	int saved = errno;

	if (write(signal_pipe, &byte, 1) < 0)
		errno = saved;
}

int session_catch_signals(struct error *err)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART },
			 old;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return error_errno(err, "make a pipe for signals");
	signal_pipe = ends[1];
	for (size_t i = 0; i < ARRAY_SIZE(ending); i++)
		if (ending[i] != SIGHUP || sigaction(SIGHUP, NULL, &old) ||
		    old.sa_handler != SIG_IGN) /* nohup */
			sigaction(ending[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); /* if it came ignored, no child could be waited for */
	return ends[0];
}

void session_release_signals(int fd)
{
	for (size_t i = 0; i < ARRAY_SIZE(ending); i++)
		if (signal(ending[i], SIG_DFL) == SIG_IGN)
			signal(ending[i], SIG_IGN);
	fd_close(&signal_pipe);
	close(fd);
}

static enum attaching attaching_for(const struct options *options, enum purpose purpose)
{
	if (options->no_jvm_attach)
		return ATTACH_NEVER;
	if (options->jvm_attach)
		return ATTACH_ALWAYS;
	return purpose != FOR_SERVICE && !selector_is_empty(&options->selector) ? ATTACH_IF_UNKNOWN
										: ATTACH_NEVER;
}

int session_start(struct session *session, struct options *options, enum purpose purpose,
		  const struct pinning *pinning, struct error *err)
{
	*session = (struct session){ .options = options, .signals = -1 };
	if (privilege_check(err) || selection_init(&session->selection, options, err))
		return -1;

	/* First, so that the command inherits none of the signal handling, limits and priority. */
	if (options->command) {
		if (launch_prepare(&session->launch, &session->selection.hierarchies,
				   options->command,
				   !options->output || !strcmp(options->output, "-"), err))
			return -1;
		vec_push(&options->selector.cgroups, session->launch.cgroup);
	}

	const struct choice *choice = &options->choice;
	const struct event *event = options->event
					    ?: choice_event(choice) ? &event_off_cpu
				       : choice->memory		    ? &event_memory
								    : &event_cpu_clock;
	bool wants_tasks = purpose != FOR_STACKS || grouping_is_by_task(&options->style.grouping);
	/* A wait's pieces are joined by their thread and time, and idle threads are told by those
	 * too. */
	bool wants_times = purpose >= FOR_TIMELINE || choice->wakers || choice->min_wait ||
			   (purpose == FOR_TABLE && event->with_waits);
	struct capture_options sampling = {
		.hierarchies = &session->selection.hierarchies,
		.selector = &options->selector,
		.debug_directories = &options->debug_directories,
		.tuning = options->tuning,
		.frequency = options->frequency ?: DEFAULT_FREQUENCY,
		.event = event,
		.pinning = pinning ? *pinning : (struct pinning){},
		.pids = wants_tasks || wants_times,
		.threads = options->style.threads || wants_tasks || wants_times,
		.times = wants_times,
		.wakers = choice->wakers,
		.min_wait = choice->min_wait,
		.memory = choice->memory,
		.kept_pid = session->launch.pid,
		.is_service = purpose == FOR_SERVICE,
		.lines = options->style.lines || purpose >= FOR_RECORDING,
		.attaching = attaching_for(options, purpose),
		.for_table = purpose != FOR_STACKS,
		.list_all = options->all,
	};

	session->event = event;
	if ((session->signals = session_catch_signals(err)) < 0 ||
	    !(session->capture = capture_start(&sampling, err)))
		return -1;
	if (options->command)
		launch_release(&session->launch);
	return 0;
}

void session_deinit(struct session *session)
{
	capture_destroy(take_ptr(session->capture));
	launch_deinit(&session->launch);
	selection_deinit(&session->selection);
}

/* Returns whether there was a signal. */
static bool pass_signals_on(struct session *session)
{
	bool any = false;

	for (char number; read(session->signals, &number, 1) == 1; any = true)
		if (number && session->launch.pid)
			kill(session->launch.pid, number);
	return any;
}

static void show_progress(const struct session *session, uint64_t elapsed, uint64_t duration)
{
	const struct event *event = session->event;
	char samples[AMOUNT_TEXT_SIZE];

	profile_format_amount(
		event->measure != MEASURE_TIMER && event != &event_memory ? event->name : NULL,
		capture_samples_taken(session->capture), samples);
	if (session->options->command)
		return; /* the terminal is the command's */
	if (duration)
		log_progress("sampling: %.0f of %g s, %s (Ctrl-C ends it early)",
			     clock_seconds(elapsed), clock_seconds(duration), samples);
	else
		log_progress("sampling: %.0f s, %s (Ctrl-C ends it)", clock_seconds(elapsed),
			     samples);
}

/* Until the time is up or the command has ended. With no command, a signal ends it too. */
static void sample(struct session *session, uint64_t duration)
{
	struct profile_source source = capture_source(session->capture);
	struct pollfd fds[] = { { session->signals, POLLIN, 0 },
				{ session->launch.pid ? session->launch.pidfd : -1, POLLIN, 0 },
				{ session->options->stop_at_eof ? STDIN_FILENO : -1, POLLRDHUP,
				  0 } };
	uint64_t start = clock_now(), end = duration ? start + duration : UINT64_MAX;

	for (uint64_t now = start; now < end && !fds[1].revents && !fds[2].revents;
	     now = clock_now()) {
		show_progress(session, now - start, duration);
		source.wait(source.context, fds, ARRAY_SIZE(fds),
			    MIN(end, now + PROGRESS_INTERVAL));
		if (pass_signals_on(session) && !session->launch.pid)
			break;
	}
	log_progress_end();
}

/* The command may outlast --duration. */
static int await_command(struct session *session)
{
	struct pollfd fds[] = { { session->signals, POLLIN, 0 },
				{ session->launch.pidfd, POLLIN, 0 } };

	capture_destroy(take_ptr(session->capture));
	while (session->launch.pid && !fds[1].revents) {
		poll(fds, ARRAY_SIZE(fds), -1);
		pass_signals_on(session);
	}
	return launch_reap(&session->launch);
}

void session_want_everything(struct options *options)
{
	options->choice.keeps_all = true;
	if (options_are_for_stored(options))
		return;
	options->choice.memory |= !options->event;
	options->event = options->event ?: &event_wall;
	options->choice.event = options->event->name;
	options->choice.wakers = options->event->with_waits;
}

int session_run_once(struct options *options, uint64_t default_duration, enum purpose purpose,
		     struct writer *writer, struct error *err)
{
	scoped_output output = {};

	if (options_are_for_stored(options))
		return stored_run_once(options, writer, err);
	if (output_open(&output, options->output, err))
		return -1;

	scoped_session session = {};

	if (session_start(&session, options, purpose, NULL, err))
		return -1;
	sample(&session, options->has_duration ? options->duration
			 : options->command    ? 0
					       : default_duration);

	scoped_profile profile = capture_finish(session.capture);

	if (writer_write(writer, profile, options, &output, err))
		return -1;
	writer_summarize(writer, profile, options);
	return await_command(&session);
}
