#include "recorder/keeper.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/log.h"
#include "profile/merge.h"
#include "recorder/intervals.h"

#define INTERVAL (10 * SECOND)
/* However many readers ask, there is no more than one interval in this time. */
#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define MAX_WAITING 256
#define ANSWER_TIME (60 * SECOND)
#define EXIT_TIME (15 * SECOND)

#define LOST_WITH_KEEPER "the recorder's keeper died"

/* By descriptor, since the directory's own path may be too long for a socket's. */
static struct sockaddr_un address_of(const struct archive *archive)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" ARCHIVE_SOCKET,
		 archive->fd);
	return address;
}

static void store(struct keeper *keeper, const struct profile *profile)
{
	uint64_t dropped = keeper->dropped;
	struct error err;

	if (intervals_store(keeper->archive, capture_interval(keeper->capture) - 1, profile,
			    &keeper->dropped, &err))
		log_warning("%s", err.text);
	else if (keeper->dropped && !dropped)
		log_warning("the disk under %s is full, so the oldest intervals are being dropped",
			    keeper->archive->path);
	intervals_prune(keeper->archive, keeper->keep, keeper->max_size);
}

static void store_orphans(struct keeper *keeper)
{
	scoped_vec interval_vec stored = {};
	scoped_profile orphans = capture_take_orphans(keeper->capture);

	if (orphans->origins.count && intervals_list(keeper->archive, &stored).number + 1 <
					      capture_interval(keeper->capture)) {
		orphans->start_time = keeper->resume_from;
		profile_settle_accounts(orphans, LOST_WITH_KEEPER);
		store(keeper, orphans);
	}
	capture_commit(keeper->capture);
}

int keeper_begin(struct keeper *keeper, struct error *err)
{
	struct sockaddr_un address = address_of(keeper->archive);

	keeper->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	unlink(address.sun_path);
	if (bind(keeper->listener, (struct sockaddr *)&address, sizeof(address)) ||
	    chmod(address.sun_path, 0660) || listen(keeper->listener, MAX_WAITING))
		return error_errno(err, "listen on %s/" ARCHIVE_SOCKET, keeper->archive->path);
	if (keeper->resume_from)
		store_orphans(keeper);
	return 0;
}

static void end_interval(struct keeper *keeper, const struct profile_source *source)
{
	scoped_profile profile = source->take(source->context);

	/* The kernel's tallies hold all since the last stored interval, whatever the dead keeper
	 * had. */
	if (keeper->resume_from) {
		uint64_t earlier =
			profile->start_time - MIN(keeper->resume_from, profile->start_time);

		profile->start_time -= earlier;
		profile->duration += earlier;
		profile_settle_accounts(profile, LOST_WITH_KEEPER);
		keeper->resume_from = 0;
	}
	store(keeper, profile);
	capture_commit(keeper->capture);
}

void keeper_run(struct keeper *keeper)
{
	struct profile_source source = capture_source(keeper->capture);
	struct pollfd fds[] = { { keeper->quit_fd, POLLIN, 0 }, { keeper->listener, POLLIN, 0 } };

	while (!fds[0].revents) {
		scoped(fd_vec_close) fd_vec readers = {};
		uint64_t start = clock_now();

		source.wait(source.context, fds, 1, start + SHORTEST_INTERVAL);
		source.wait(source.context, fds, ARRAY_SIZE(fds), start + INTERVAL);
		for (int fd; readers.count < MAX_WAITING &&
			     (fd = accept4(keeper->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
			vec_push(&readers, fd);
		end_interval(keeper, &source);
		vec_for_each(reader, &readers)
			send(*reader, &(struct keeper_report){ keeper->dropped, getpid() },
			     sizeof(struct keeper_report), MSG_DONTWAIT | MSG_NOSIGNAL);
	}
	fd_close(&keeper->listener);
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

int keeper_ask(const struct archive *archive, struct keeper_report *report, struct error *err)
{
	struct sockaddr_un address = address_of(archive);
	scoped_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    !wait_readable(fd, ANSWER_TIME) ||
	    read(fd, report, sizeof(*report)) != sizeof(*report)) {
		error_format(err, 0,
			     "the keeper of %s does not answer, so the newest samples are missing",
			     archive->name);
		error_hint(err, "if it has died, `ctrprof start %s` takes over", archive->name);
		return -1;
	}
	return 0;
}

int keeper_stop(const struct archive *archive, struct error *err)
{
	pid_t pid = archive_keeper(archive);
	scoped_fd process = pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;

	if (pid < 0)
		return error_set(
			err,
			"the keeper of %s is outside this PID namespace: stop it from the host",
			archive->name);
	/* If it still holds the lock, the descriptor is of the keeper and no later process. */
	if (process < 0 || archive_keeper(archive) != pid)
		return 0;
	if (syscall(SYS_pidfd_send_signal, process, SIGTERM, NULL, 0) && errno != ESRCH)
		return error_errno(err, "stop the keeper of %s", archive->name);
	if (!wait_readable(process, EXIT_TIME)) {
		syscall(SYS_pidfd_send_signal, process, SIGKILL, NULL, 0);
		wait_readable(process, EXIT_TIME);
	}
	return 0;
}
