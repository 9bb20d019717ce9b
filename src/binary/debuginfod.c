/*
 * All servers are asked at once, so that one that is down delays nothing. The first that has the
 * file supplies it, and the others are hung up on. They are asked again if that download fails.
 */
#include "binary/debuginfod.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "binary/download_cache.h"
#include "binary/download_check.h"
#include "net/http_client.h"

/* libdebuginfod's defaults. */
#define TIMEOUT_SECONDS 90
#define RETRY_LIMIT 2

#define FILE_SCHEME "file://"
#define COPY_BLOCK (256 * KIB)

enum status {
	STATUS_OK = 200,
	STATUS_NOT_FOUND = 404,
	STATUS_TOO_LARGE = 406, /* debuginfod's answer to X-DEBUGINFOD-MAXSIZE */
	STATUS_SERVER_ERROR = 500,
};

struct server {
	char *url; /* of the file */
	uint64_t tries_left;
	struct http_transfer *transfer;
	bool has_failed; /* at its last try */
	struct error error;
};

struct search {
	const struct debuginfod_query *query;
	struct cache_entry *entry; /* the file goes to its `partial` */
	struct http_client *client;
	struct http_request request; /* all but the URL */
	struct buffer header_text;
	VEC(struct server) servers;
	struct server *supplier;
	bool is_found;
};

/* ---- Settings ---- */

/* A negative number means 0, which turns a limit off. */
static uint64_t number_in(const char *variable, uint64_t otherwise)
{
	const char *text = getenv(variable);

	return text && *text ? (uint64_t)MAX(strtoll(text, NULL, 10), 0) : otherwise;
}

static uint64_t duration_in(const char *variable, uint64_t seconds)
{
	return MIN(number_in(variable, seconds), UINT32_MAX) * SECOND;
}

static int read_headers(struct search *search, struct error *err)
{
	const char *path = getenv("DEBUGINFOD_HEADERS_FILE") ?: "";
	struct buffer *text = &search->header_text;

	if (*path && fs_read(text, "%s", path))
		return error_errno(err, "read DEBUGINFOD_HEADERS_FILE, %s", path);
	buffer_printf(text, "\nX-DEBUGINFOD-MAXSIZE: %lu", search->request.max_size);
	for (char *rest = text->items, *line; (line = strsep(&rest, "\r\n"));)
		if (strchr(line, ':'))
			vec_push(&search->request.headers, line);
	return 0;
}

static void list_servers(struct search *search, const char *build_id)
{
	scoped_free char *urls = mem_strdup(getenv("DEBUGINFOD_URLS"));

	for (char *rest = urls, *url; (url = strsep(&rest, " \t\n"));) {
		text_cut_suffix(url, "/");
		if (*url)
			vec_push(
				&search->servers,
				(struct server){
					.url = mem_printf("%s/buildid/%s/debuginfo", url, build_id),
					.tries_left = 1 + number_in("DEBUGINFOD_RETRY_LIMIT",
								    RETRY_LIMIT) });
	}
}

static void search_deinit(struct search *search)
{
	vec_for_each(server, &search->servers) {
		http_transfer_destroy(server->transfer);
		free(server->url);
	}
	vec_free(&search->servers);
	vec_free(&search->request.headers);
	vec_free(&search->header_text);
	http_client_destroy(search->client);
}

/* ---- One server ---- */

static void hang_up(struct server *server)
{
	http_transfer_destroy(take_ptr(server->transfer));
}

static void end_try(struct search *search, struct server *server, bool has_failed, bool may_retry)
{
	server->has_failed = has_failed;
	server->tries_left = may_retry ? server->tries_left - 1 : 0;
	if (search->supplier == server)
		search->supplier = NULL;
	hang_up(server);
}

static void fail(struct search *search, struct server *server, const char *why, bool may_retry)
{
	error_format(&server->error, 0, "%s: %s",
		     server->transfer ? http_transfer_origin(server->transfer) : FILE_SCHEME, why);
	end_try(search, server, true, may_retry);
}

static int empty_partial(const struct search *search, struct error *err)
{
	if (ftruncate(search->entry->partial, 0) || lseek(search->entry->partial, 0, SEEK_SET))
		return error_errno(err, "write to the cache %s", search->entry->cache);
	return 0;
}

static int add_to_partial(const struct search *search, const void *bytes, size_t size,
			  struct error *err)
{
	if (fs_write_all(search->entry->partial, bytes, size))
		return error_errno(err, "write to the cache %s", search->entry->cache);
	return 0;
}

static void check_file(struct search *search, struct server *server)
{
	struct error why;

	search->is_found =
		!download_check(search->entry->partial_path, &search->query->build_id, &why);
	if (!search->is_found)
		fail(search, server, why.text, false);
}

static int copy_to_partial(const struct search *search, int fd, struct error *err)
{
	scoped_free char *block = mem_resize(NULL, 1, COPY_BLOCK);
	uint64_t size = 0;

	if (empty_partial(search, err))
		return -1;
	for (ssize_t got; (got = read(fd, block, COPY_BLOCK));) {
		if (got < 0)
			return error_errno(err, "read the file");
		if ((size += got) > search->request.max_size)
			return error_set(err, "the file is larger than %lu bytes",
					 search->request.max_size);
		if (add_to_partial(search, block, got, err))
			return -1;
	}
	return 0;
}

static void copy_from_directory(struct search *search, struct server *server, const char *path)
{
	scoped_fd fd = fs_open(O_RDONLY, "%s", path);
	struct error why;

	if (fd < 0 && errno == ENOENT)
		end_try(search, server, false, false);
	else if (fd < 0 ? error_errno(&why, "open %s", path) : copy_to_partial(search, fd, &why))
		fail(search, server, why.text, false);
	else
		check_file(search, server);
}

static void ask(struct search *search, struct server *server)
{
	const char *path = text_after(server->url, FILE_SCHEME);
	struct http_request request = search->request;

	request.url = server->url;
	if (path)
		copy_from_directory(search, server, text_after(path, "localhost") ?: path);
	else
		server->transfer = http_transfer_start(search->client, &request);
}

static void take_refusal(struct search *search, struct server *server, int status)
{
	struct error why;

	if (status == STATUS_TOO_LARGE)
		error_format(&why, 0, "the file is larger than %lu bytes",
			     search->request.max_size);
	else
		error_format(&why, 0, "it answered with status %d", status);
	if (status == STATUS_NOT_FOUND)
		end_try(search, server, false, false);
	else
		fail(search, server, why.text, status >= STATUS_SERVER_ERROR);
}

static int take_body(struct search *search, struct server *server, struct error *err)
{
	struct buffer *body = http_transfer_body(server->transfer);

	if (!search->supplier) {
		search->supplier = server;
		vec_for_each(other, &search->servers)
			if (other != server)
				hang_up(other);
		if (empty_partial(search, err))
			return -1;
	}
	if (add_to_partial(search, body->items, body->count, err))
		return -1;
	buffer_clear(body);
	return 0;
}

static void follow(struct search *search, struct server *server)
{
	enum http_state state = http_transfer_state(server->transfer, &server->error);
	int status = http_transfer_status(server->transfer);
	struct error why;

	if (status && status != STATUS_OK)
		take_refusal(search, server, status);
	else if (state == HTTP_BROKEN || state == HTTP_FAILED)
		end_try(search, server, true, state == HTTP_BROKEN);
	else if (status && take_body(search, server, &why))
		fail(search, server, why.text, false);
	else if (state == HTTP_DONE)
		check_file(search, server);
}

/* ---- All of them ---- */

/* Returns the first server that is still to answer; or NULL if none is, or the file is found. */
static const struct server *advance_all(struct search *search)
{
	for (bool has_ended = true; has_ended;) {
		has_ended = false;
		vec_for_each(server, &search->servers) {
			if (!server->tries_left || (search->supplier && search->supplier != server))
				continue;
			if (!server->transfer)
				ask(search, server);
			if (server->transfer)
				follow(search, server);
			if (search->is_found)
				return NULL;
			has_ended |= !server->transfer;
		}
	}
	vec_for_each(server, &search->servers)
		if (server->transfer)
			return server;
	return NULL;
}

static enum debuginfod_result ask_all(struct search *search, struct error *err)
{
	uint64_t max_time = duration_in("DEBUGINFOD_MAXTIME", 0);
	uint64_t deadline =
		MIN(search->query->deadline, max_time ? clock_now() + max_time : UINT64_MAX);

	for (const struct server *awaited; (awaited = advance_all(search));) {
		if (http_client_wait(search->client, deadline))
			continue;

		bool is_late = deadline == search->query->deadline;

		error_format(err, 0, "%s %s%s", http_transfer_origin(awaited->transfer),
			     search->supplier ? "was still sending" : "had not answered",
			     is_late ? "" : " after DEBUGINFOD_MAXTIME");
		return is_late ? DEBUGINFOD_LATE : DEBUGINFOD_FAILED;
	}
	if (search->is_found)
		return DEBUGINFOD_FOUND;
	vec_for_each(server, &search->servers) {
		if (server->has_failed) {
			*err = server->error;
			return DEBUGINFOD_FAILED;
		}
	}
	return DEBUGINFOD_ABSENT;
}

static enum debuginfod_result download(const struct debuginfod_query *query, const char *build_id,
				       struct cache_entry *entry, struct error *err)
{
	scoped(search_deinit) struct search search = {
		.query = query,
		.entry = entry,
		.request = { .idle_time = duration_in("DEBUGINFOD_TIMEOUT", TIMEOUT_SECONDS),
			     .max_size = MIN(number_in("DEBUGINFOD_MAXSIZE", 0) ?: UINT64_MAX,
					     query->cache_size) },
	};

	list_servers(&search, build_id);
	if (read_headers(&search, err) || cache_entry_begin(entry, err) ||
	    !(search.client = http_client_create(NULL, err)))
		return DEBUGINFOD_FAILED;

	enum debuginfod_result result = ask_all(&search, err);

	/* An empty file records that it is absent. */
	if (result == DEBUGINFOD_ABSENT && empty_partial(&search, err))
		return DEBUGINFOD_FAILED;
	if ((result == DEBUGINFOD_FOUND || result == DEBUGINFOD_ABSENT) &&
	    cache_entry_commit(entry, err))
		return DEBUGINFOD_FAILED;
	return result;
}

enum debuginfod_result debuginfod_find(const struct debuginfod_query *query, char **path,
				       struct error *err)
{
	char build_id[2 * MAX_BUILD_ID + 1];

	text_hex(build_id, query->build_id.bytes, query->build_id.size);

	scoped_cache_entry entry = cache_entry_for(build_id, query->cache_size);
	enum cache_state cached = cache_entry_look_up(&entry);
	enum debuginfod_result result = cached == CACHE_FOUND ? DEBUGINFOD_FOUND
					: cached == CACHE_ABSENT
						? DEBUGINFOD_ABSENT
						: download(query, build_id, &entry, err);

	if (result != DEBUGINFOD_FOUND || (*path = realpath(entry.path, NULL)))
		return result;
	error_format(err, errno, "find the download in the cache %s", entry.cache);
	return DEBUGINFOD_FAILED;
}
