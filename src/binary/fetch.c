#include "binary/fetch.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "binary/debuginfod.h"

#define MAX_DOUBLINGS 10
#define MAX_WARNINGS 8
/* A helper gives up this long before it would be killed, to clean up and say what it waited for. */
#define TIME_TO_ANSWER (100 * MILLISECOND)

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
	const struct download *download = container_of(job, struct download, job);
	struct debuginfod_query query = {
		.build_id = download->build_id,
		.deadline = job->submitted + download->fetcher->time_limit - TIME_TO_ANSWER,
		.cache_size = download->fetcher->cache_size,
	};

	message_add(request, query);
}

/* Answers with the result, and then the path or the error. */
static void run_download(struct job_call *call)
{
	struct debuginfod_query query;
	scoped_free char *path = NULL;
	struct error err = {};

	cursor_copy(&call->request, &query, sizeof(query));

	uint32_t result = debuginfod_find(&query, &path, &err);

	message_add(&call->answer, result);
	message_add_string(&call->answer, path ?: err.text);
}

/* The text names no build id, so a server that fails for every file gives one warning. */
static void warn_once(struct fetcher *fetcher, const char *text)
{
	uint64_t key = hash_string(text);

	if (fetcher->warnings.count >= MAX_WARNINGS || map_get(&fetcher->warnings, key))
		return;
	map_set(&fetcher->warnings, key, fetcher);
	log_warning("debuginfod: %s", text);
}

static void warn_of_lateness(struct fetcher *fetcher, const char *detail)
{
	if (!fetcher->was_late)
		log_warning(
			"debuginfod: a download took too long and was given up%s%s; see --tune fetch-seconds",
			*detail ? ": " : "", detail);
	fetcher->was_late = true;
}

static void retry_later(struct download *download)
{
	download->failures = MIN(download->failures + 1, MAX_DOUBLINGS);
	download->retry_at = clock_now() + (download->fetcher->time_limit << download->failures);
}

static void complete_download(struct job *job, struct job_outcome *outcome)
{
	struct download *download = container_of(job, struct download, job);
	enum debuginfod_result result = cursor_u32(&outcome->answer);
	const char *text = cursor_string(&outcome->answer);

	if (outcome->result == JOB_LATE) {
		result = DEBUGINFOD_LATE;
	} else if (outcome->result != JOB_DONE) {
		result = DEBUGINFOD_FAILED;
		text = outcome->error.text;
	}
	if (result == DEBUGINFOD_FOUND)
		download->path = mem_strdup(text);
	else if (result == DEBUGINFOD_LATE)
		warn_of_lateness(download->fetcher, text);
	else if (result == DEBUGINFOD_FAILED)
		warn_once(download->fetcher, text);
	if (result == DEBUGINFOD_LATE || result == DEBUGINFOD_FAILED)
		retry_later(download);
}

static const struct job_type download_job = { HELPER_FETCHER, prepare_download, run_download, NULL,
					      complete_download };

static uint64_t key_of(const struct build_id *build_id)
{
	return hash_bytes(0, build_id->bytes, build_id->size);
}

enum lookup fetcher_find(struct fetcher *fetcher, const struct build_id *build_id,
			 const char **path)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !urls[strspn(urls, " ")] || !build_id->size)
		return LOOKUP_FAILED;

	uint64_t key = key_of(build_id);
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

void fetcher_report_gone(struct fetcher *fetcher, const struct build_id *build_id)
{
	struct download *download = map_get(&fetcher->downloads, key_of(build_id));

	if (!download || !download->path)
		return;
	free(take_ptr(download->path));
	retry_later(download);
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
	map_deinit(&fetcher->warnings);
}
