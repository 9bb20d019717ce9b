#include "binary/fetch.h"

#include <dlfcn.h>
#include <limits.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"

#define MAX_DOUBLINGS 10

struct download {
	struct fetcher *fetcher;
	struct build_id build_id;
	struct job job;
	char *path;
	uint64_t retry_at; /* 0 for never */
	unsigned int failures;
	uint64_t last_used;
};

static void prepare_download(struct job *job, struct message *request)
{
	const struct build_id *id = &container_of(job, struct download, job)->build_id;
	char hex[2 * MAX_BUILD_ID + 1];

	text_hex(hex, id->bytes, id->size);
	message_add_string(request, hex);
}

/* Answers with the path, which is "" if no server has the file; or with nothing if it cannot ask.
 */
static void run_download(struct job_call *call)
{
#ifndef STATIC
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
	void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
	int (*find)(void *, const char *, int, char **) =
		library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
	scoped_free char *path = NULL;
	char absolute[PATH_MAX];

	unsetenv("DEBUGINFOD_PROGRESS");
	if (!begin || !find)
		return;

	void *client = begin();
	/* A length of 0 means that the build id is in hex. */
	bool found = client && find(client, cursor_string(&call->request), 0, &path) >= 0;

	message_add_string(&call->answer, found ? realpath(path, absolute) : NULL);
#endif
}

static void warn_once(struct fetcher *fetcher, const char *text)
{
	if (!fetcher->has_warned)
		log_warning("debuginfod: %s", text);
	fetcher->has_warned = true;
}

static void complete_download(struct job *job, struct job_outcome *outcome)
{
	struct download *download = container_of(job, struct download, job);
	struct fetcher *fetcher = download->fetcher;
	const char *path = cursor_string(&outcome->answer);

	if (outcome->result != JOB_DONE) {
		download->failures = MIN(download->failures + 1, MAX_DOUBLINGS);
		download->retry_at = clock_now() + (fetcher->time_limit << download->failures);
		warn_once(
			fetcher,
			outcome->result == JOB_LATE
				? "a download took too long and was given up; see --tune fetch-seconds"
				: outcome->error.text);
	} else if (outcome->answer.failed) {
		warn_once(fetcher,
			  "libdebuginfod.so.1 is not installed, so DEBUGINFOD_URLS is ignored");
	} else if (*path) {
		download->path = mem_strdup(path);
	}
}

static const struct job_type download_job = { HELPER_FETCHER, prepare_download, run_download, NULL,
					      complete_download };

enum lookup fetcher_find(struct fetcher *fetcher, const struct build_id *build_id,
			 const char **path)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !urls[strspn(urls, " ")] || !build_id->size)
		return LOOKUP_FAILED;

	uint64_t key = hash_bytes(0, build_id->bytes, build_id->size);
	struct download *download = map_get(&fetcher->downloads, key);
	bool is_due = !download || (download->retry_at && !fetcher->is_ending &&
				    clock_now() >= download->retry_at);

	if (!download) {
		download = mem_new(struct download);
		*download = (struct download){ .fetcher = fetcher,
					       .build_id = *build_id,
					       .job = { .type = &download_job,
							.priority = JOB_NORMAL } };
		map_set(&fetcher->downloads, key, download);
	}
	if (is_due) {
		download->retry_at = 0;
		sandbox_submit(fetcher->sandbox, &download->job, OWNER_SHARED);
	}
	download->last_used = clock_now();
	*path = download->path;
	return job_is_pending(&download->job) ? LOOKUP_PENDING
	       : *path			      ? LOOKUP_FOUND
					      : LOOKUP_FAILED;
}

static void destroy_download(void *value)
{
	struct download *download = value;

	sandbox_cancel(download->fetcher->sandbox, &download->job);
	free(download->path);
	free(download);
}

static bool drop_if_older(void *download, void *time)
{
	if (((struct download *)download)->last_used >= *(uint64_t *)time)
		return false;
	destroy_download(download);
	return true;
}

void fetcher_sweep(struct fetcher *fetcher, uint64_t time)
{
	map_remove_if(&fetcher->downloads, drop_if_older, &time);
}

void fetcher_deinit(struct fetcher *fetcher)
{
	map_deinit_with(&fetcher->downloads, destroy_download);
}
