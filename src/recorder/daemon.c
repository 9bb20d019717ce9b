#include "recorder/daemon.h"

#include <malloc.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/log.h"
#include "profile/flaws.h"
#include "profile/merge.h"
#include "recorder/intervals.h"

#define INTERVAL (10 * SECOND)
/* Limits how often readers can make the daemon end an interval. */
#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define MAX_WAITING 256
#define ANSWER_TIME (60 * SECOND)
#define EXIT_TIME (15 * SECOND)

/* Goes through /proc/self/fd, because the store's path may be too long for sun_path. */
static struct sockaddr_un address_of(const struct archive *archive)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" ARCHIVE_SOCKET,
		 archive->fd);
	return address;
}

static void store(struct recorder_daemon *daemon, const struct profile *profile)
{
	uint64_t dropped = daemon->dropped;
	struct error err;

	if (archive_is_removed(daemon->archive)) {
		if (!daemon->store_is_removed)
			log_warning(
				"%s was removed, so samples are discarded: run `ctrprof stop %s`",
				daemon->archive->path, daemon->archive->name);
		daemon->store_is_removed = true;
		return;
	}
	if (intervals_store(daemon->archive, capture_interval(daemon->capture) - 1, profile,
			    &daemon->dropped, &err))
		log_warning("%s", err.text);
	else if (daemon->dropped && !dropped)
		log_warning("the disk under %s is full, so the oldest intervals are being dropped",
			    daemon->archive->path);
	intervals_prune(daemon->archive, daemon->keep, daemon->max_size);
}

static void store_orphans(struct recorder_daemon *daemon)
{
	scoped_vec interval_vec stored = {};
	scoped_profile orphans = capture_take_orphans(daemon->capture);

	if (orphans->contexts.count && intervals_list(daemon->archive, &stored).number + 1 <
					       capture_interval(daemon->capture)) {
		orphans->start_time = daemon->resume_from;
		profile_settle_accounts(orphans, flaw_label(FLAW_DAEMON_DIED));
		store(daemon, orphans);
	}
	capture_commit(daemon->capture);
}

int daemon_begin(struct recorder_daemon *daemon, struct error *err)
{
	struct sockaddr_un address = address_of(daemon->archive);

	daemon->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	unlink(address.sun_path);
	if (bind(daemon->listener, (struct sockaddr *)&address, sizeof(address)) ||
	    chmod(address.sun_path, 0660) || listen(daemon->listener, MAX_WAITING))
		return error_errno(err, "listen on %s/" ARCHIVE_SOCKET, daemon->archive->path);
	if (daemon->resume_from)
		store_orphans(daemon);
	return 0;
}

static void end_interval(struct recorder_daemon *daemon, const struct profile_source *source)
{
	scoped_profile profile = source->take(source->context);

	/*
	 * After a takeover, the kernel's sample counters go back to the last stored interval. They
	 * include samples whose stacks only the dead daemon had, and those count as lost.
	 */
	if (daemon->resume_from) {
		uint64_t earlier =
			profile->start_time - MIN(daemon->resume_from, profile->start_time);

		profile->start_time -= earlier;
		profile->duration += earlier;
		profile_settle_accounts(profile, flaw_label(FLAW_DAEMON_DIED));
		daemon->resume_from = 0;
	}
	store(daemon, profile);
	capture_commit(daemon->capture);
}

void daemon_run(struct recorder_daemon *daemon)
{
	struct profile_source source = capture_source(daemon->capture);
	struct pollfd fds[] = { { daemon->quit_fd, POLLIN, 0 }, { daemon->listener, POLLIN, 0 } };

	while (!fds[0].revents) {
		scoped(fd_vec_close) fd_vec readers = {};
		uint64_t start = clock_now();

		daemon->tend(daemon->data);
		source.wait(source.context, fds, 1, start + SHORTEST_INTERVAL);
		source.wait(source.context, fds, ARRAY_SIZE(fds), start + INTERVAL);
		for (int fd; readers.count < MAX_WAITING &&
			     (fd = accept4(daemon->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
			vec_push(&readers, fd);
		end_interval(daemon, &source);
		malloc_trim(0); /* or the heap stays at its peak */
		vec_for_each(reader, &readers)
			send(*reader, &(struct daemon_report){ daemon->dropped, getpid() },
			     sizeof(struct daemon_report), MSG_DONTWAIT | MSG_NOSIGNAL);
	}
	fd_close(&daemon->listener);
}

static bool wait_readable(int fd, uint64_t time)
{
	uint64_t deadline = clock_now() + time;
	int ready;

	do
		ready = poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, clock_ms_until(deadline));
	while (ready < 0 && errno == EINTR);
	return ready > 0;
}

int daemon_ask(const struct archive *archive, struct daemon_report *report, struct error *err)
{
	struct sockaddr_un address = address_of(archive);
	scoped_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    !wait_readable(fd, ANSWER_TIME) ||
	    read(fd, report, sizeof(*report)) != sizeof(*report)) {
		error_format(err, 0,
			     "the daemon of %s does not answer, so the newest samples are missing",
			     archive->name);
		error_hint(err, "if it has died, `ctrprof start %s` takes over", archive->name);
		return -1;
	}
	return 0;
}

int daemon_terminate(int pidfd)
{
	if (syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0) && errno != ESRCH)
		return -1;
	if (!wait_readable(pidfd, EXIT_TIME)) {
		syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0);
		wait_readable(pidfd, EXIT_TIME);
	}
	return 0;
}
