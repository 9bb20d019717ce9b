/* The HTTP process's event loop. It answers /healthz and errors, and gives the builder the rest. */
#include "server/server.h"

#include "server/http.h"
#include "server/kept.h"
#include "view/markup.h"

#define MAX_PROFILES 32 /* that are being taken at once */

struct server {
	const struct server_options *options;
	struct builder *builder;
	size_t profiles;
	struct kept kept;
};

static const char *type_of(const struct job *job)
{
	return job->route->has_json && job->query.json ? "application/json" : job->route->type;
}

/* It takes the body. */
static void reply(struct connection *connection, const struct job *job, char *body)
{
	if (job->status != HTTP_OK) {
		http_refuse(connection, job->status, "%s", body);
		free(body);
		return;
	}
	if (job->route->disposition)
		http_add_header(connection, "Content-Disposition", job->route->disposition);
	if (job->route->has_script)
		http_add_header(connection, POLICY_HEADER, PAGE_POLICY);
	http_reply(connection, HTTP_OK, type_of(job), body, job->size);
}

static void reply_to_finished(int fd, short what, void *context)
{
	struct server *server = context;
	struct job *job = builder_take_finished(server->builder);

	if (!job)
		return;
	server->profiles -= job->route->seconds > 0;
	if (!job->connection) {
		kept_finish(&server->kept, job);
		return;
	}
	reply(job->connection, job, take_ptr(job->body));
	job_destroy(job);
}

static void reply_with_kept(const struct server *server, struct connection *connection)
{
	const struct evhttp_uri *uri =
		evhttp_request_get_evhttp_uri(connection_request(connection));
	const struct job *job = kept_find(&server->kept, evhttp_uri_get_query(uri), connection);

	if (job)
		reply(connection, job, mem_dup(job->body, job->size + 1));
}

static void add_job(struct server *server, struct connection *connection, const struct route *route)
{
	struct evhttp_request *request = connection_request(connection);
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
	struct job *job = mem_new(struct job);
	struct error err;

	*job = (struct job){
		.connection = connection,
		.route = route,
		.query = { .style = server->options->style,
			   .choice = server->options->choice,
			   .seconds = route->seconds },
	};
	job->query.choice.keeps_all = route->keeps_all;
	if (route->seconds && query_parse(&job->query, query, &err)) {
		http_refuse(connection, HTTP_BADREQUEST, "%s", err.text);
	} else if (route->seconds && server->profiles >= MAX_PROFILES) {
		http_refuse(connection, HTTP_SERVUNAVAIL,
			    "too many profiles are being taken: the limit is %d", MAX_PROFILES);
	} else if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD) {
		http_reply(connection, HTTP_OK, type_of(job), NULL, 0);
	} else if (!job->query.keep && !connection_protect(connection)) {
		http_refuse(connection, HTTP_SERVUNAVAIL,
			    "too many requests are in progress: the limit is %d", MAX_PROTECTED);
	} else {
		server->profiles += route->seconds > 0;
		if (job->query.keep)
			kept_add(&server->kept, job, take_ptr(job->connection));
		builder_submit(server->builder, job);
		return;
	}
	job_destroy(job);
}

static void answer_health(const struct server *server, struct connection *connection)
{
	if (builder_is_healthy(server->builder))
		http_reply(connection, HTTP_OK, TEXT_TYPE, mem_strdup("ok\n"), strlen("ok\n"));
	else
		http_refuse(connection, HTTP_SERVUNAVAIL, "no samples are coming");
}

static void handle(struct connection *connection, void *context)
{
	struct evhttp_request *request = connection_request(connection);
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";
	struct server *server = context;
	const struct route *route = route_find(path);
	bool is_health = !strcmp(path, "/healthz");

	if (!http_admit(connection, server->options, is_health))
		return;
	if (route)
		add_job(server, connection, route);
	else if (!strcmp(path, "/kept"))
		reply_with_kept(server, connection);
	else if (is_health)
		answer_health(server, connection);
	else
		http_refuse(
			connection, HTTP_NOTFOUND,
			"there are /, /debug/pprof/profile, /pyroscope, /report, /flame, /folded, /why, /metrics and /healthz");
}

/* The process exits when this returns, so nothing is freed. */
int server_main(int link, const struct server_options *options, struct error *err)
{
	/* This waits until sampling runs. Until then, requests wait in the listen queue. */
	struct server server = { options, builder_start(link, options, err), 0, {} };

	if (!server.builder)
		return -1;

	struct event_base *events = event_base_new();
	struct event *finished =
		events ? event_new(events, builder_finished_fd(server.builder),
				   EV_READ | EV_PERSIST, reply_to_finished, &server)
		       : NULL;

	if (finished && !event_add(finished, NULL) &&
	    connections_serve(events, options->listener->fd, handle, &server))
		event_base_dispatch(events);
	return error_errno(err, "run the HTTP server's event loop");
}
