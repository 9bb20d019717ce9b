#include "binary/fetch.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"

#define MAX_RUNNING 4
#define NO_LIBRARY 3 /* an exit status */

struct fetch *fetcher_request(struct fetcher *fetcher, const struct build_id *build_id)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !urls[strspn(urls, " ")] || !build_id->size)
		return NULL;

	struct fetch *fetch = mem_new(struct fetch);

	*fetch = (struct fetch){ .build_id = *build_id,
				 .output = -1,
				 .deadline = clock_now() + fetcher->time_limit };
	vec_push(&fetcher->fetches, fetch);
	fetcher_poll(fetcher);
	return fetch;
}

static void start(struct fetch *fetch)
{
	char hex[2 * MAX_BUILD_ID + 1];
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC)) {
		fetch->done = true;
		return;
	}
	fetch->output = ends[0];
	text_hex(hex, fetch->build_id.bytes, fetch->build_id.size);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP); /* it outlasts Ctrl-C */
	if (posix_spawn(&fetch->pid, "/proc/self/exe", &actions, &attributes,
			(char *[]){ "ctrprof", FETCH_ARGUMENT, hex, NULL }, environ)) {
		fetch->pid = 0;
		fetch->done = true;
	}
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
}

static void end(struct fetch *fetch)
{
	if (fetch->pid && !kill(fetch->pid, SIGKILL))
		waitpid(fetch->pid, NULL, 0);
	fd_close(&fetch->output);
	fetch->pid = 0;
	fetch->done = true;
}

static void warn_once(struct fetcher *fetcher, const char *text)
{
	if (!fetcher->warned)
		log_warning("debuginfod: %s", text);
	fetcher->warned = true;
}

static void collect(struct fetcher *fetcher, struct fetch *fetch)
{
	scoped_buffer path = {};
	int status;

	if (fetch->pid && waitpid(fetch->pid, &status, WNOHANG) == fetch->pid) {
		fetch->pid = 0;
		if (WIFEXITED(status) && WEXITSTATUS(status) == NO_LIBRARY)
			warn_once(
				fetcher,
				"libdebuginfod.so.1 is not installed, so DEBUGINFOD_URLS is ignored");
		else if (!status && !fs_read_fd(fetch->output, PATH_MAX, &path))
			fetch->path = take_ptr(path.items);
		end(fetch);
	} else if (clock_now() >= fetch->deadline) {
		warn_once(fetcher,
			  "a download took too long and was given up; see --tune fetch-seconds");
		fetch->timed_out = true;
		end(fetch);
	}
}

void fetcher_poll(struct fetcher *fetcher)
{
	size_t kept = 0;

	vec_for_each(entry, &fetcher->fetches) {
		struct fetch *fetch = *entry;

		if (!fetch->done)
			collect(fetcher, fetch);
		if (!fetch->done && !fetch->pid && kept < MAX_RUNNING)
			start(fetch);
		if (!fetch->done)
			fetcher->fetches.items[kept++] = fetch;
	}
	fetcher->fetches.count = kept;
}

void fetcher_discard(struct fetcher *fetcher, struct fetch *fetch)
{
	if (!fetch)
		return;
	end(fetch);
	for (size_t i = fetcher->fetches.count; i--;)
		if (fetcher->fetches.items[i] == fetch)
			vec_remove_unordered(&fetcher->fetches, i);
	free(fetch->path);
	free(fetch);
}

int fetch_main(const char *build_id_hex)
{
#ifdef STATIC
	return NO_LIBRARY;
#else
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
	void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
	int (*find)(void *, const char *, int, char **) =
		library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
	scoped_free char *path = NULL;
	char absolute[PATH_MAX];

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	unsetenv("DEBUGINFOD_PROGRESS");
	if (!begin || !find)
		return NO_LIBRARY;

	void *client = begin();

	/* A length of 0 means that the build id is in hex. */
	if (!client || find(client, build_id_hex, 0, &path) < 0 || !realpath(path, absolute))
		return 1;
	return fs_write_all(STDOUT_FILENO, absolute, strlen(absolute)) ? 1 : 0;
#endif
}
