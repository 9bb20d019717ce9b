#include "server/kept.h"

#include <sodium/randombytes.h>

#include "base/clock.h"
#include "base/text.h"
#include "server/http.h"
#include "server/index_page.h"

void kept_add(struct kept *kept, struct job *job, struct connection *connection)
{
	struct kept_reply reply = { .began = clock_now(), .job = job };
	uint8_t id[KEPT_ID_BYTES];

	randombytes_buf(id, sizeof(id));
	text_hex(reply.id, id, sizeof(id));
	reply.seconds = time_range_is_set(&job->query.range) ? 0 : job->query.seconds;
	vec_push(&kept->replies, reply);

	/* Relative, so that it also works behind a proxy that adds to the path. */
	scoped_buffer address = {};

	for (const char *at = job->route->path + 1; (at = strchr(at, '/')); at++)
		buffer_add_string(&address, "../");
	buffer_printf(&address, "kept?id=%s", reply.id);
	http_add_header(connection, "Location", address.items);
	http_reply(connection, HTTP_SEE_OTHER, TEXT_TYPE, NULL, 0);
}

void kept_finish(struct kept *kept, struct job *job)
{
	size_t count = 0, bytes = 0;

	for (size_t i = kept->replies.count; i--;) {
		struct kept_reply *reply = &kept->replies.items[i];

		reply->is_finished |= reply->job == job;
		if (!reply->is_finished)
			continue;
		bytes += reply->job->size;
		if ((++count > MAX_KEPT || bytes > MAX_KEPT_BYTES) && reply->job != job)
			job_destroy(take_ptr(reply->job));
	}
	vec_keep_if(reply, &kept->replies, reply->job);
}

static void show_progress(const struct kept_reply *reply, struct connection *connection)
{
	char *page = index_page_of_progress((clock_now() - reply->began) / SECOND, reply->seconds);

	http_add_header(connection, "Refresh", "1");
	http_reply(connection, HTTP_ACCEPTED, HTML_TYPE, page, strlen(page));
}

const struct job *kept_find(const struct kept *kept, const char *query,
			    struct connection *connection)
{
	const char *id = text_after(query ?: "", "id=") ?: "";

	vec_for_each(reply, &kept->replies) {
		if (strcmp(reply->id, id) != 0)
			continue;
		if (reply->is_finished)
			return reply->job;
		show_progress(reply, connection);
		return NULL;
	}
	http_refuse(
		connection, HTTP_NOTFOUND,
		"this reply is no longer kept: the server has the last %d, up to %lu MiB, while it runs",
		MAX_KEPT, MAX_KEPT_BYTES / MIB);
	return NULL;
}
