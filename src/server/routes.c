/* The HTTP process: each request becomes a job, which waits for one cut or spans several. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>

#include "base/clock.h"
#include "base/log.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "profile/pprof.h"
#include "server/http.h"
#include "server/index_page.h"
#include "server/metrics.h"
#include "server/query.h"
#include "view/flame.h"
#include "view/top_window.h"

#define MAX_PROFILES 32 /* that are being taken at once */
#define SHORTEST_CUT (100 * MILLISECOND)
#define LONGEST_CUT (5 * SECOND)
#define UNHEALTHY_AFTER (60 * SECOND)
#define NO_CUT UINT64_MAX

struct job;

struct server {
	const struct server_options *options;
	struct event_base *events;
	struct bufferevent *link;
	struct event *timer;
	uint64_t asked, received; /* cuts */
	uint64_t asked_at, last_good;
	VEC(struct job *) jobs;
	size_t profiles;
	struct metrics metrics;
	struct window recent;
};

struct route {
	const char *path, *type;
	uint64_t seconds; /* by default; 0 for a route that takes no profile */
	void (*write)(const struct server *server, const struct job *job, FILE *out);
};

struct job {
	struct evhttp_request *request;
	const struct route *route;
	struct query query;
	uint64_t first_cut; /* the profile is of what comes after it */
	uint64_t due;	    /* when the next cut is needed; NO_CUT while one is on its way */
	uint64_t last_cut;
	struct merger merger;
	struct profile *profile;
};

static void write_pprof(const struct server *server, const struct job *job, FILE *out)
{
	scoped_buffer bytes = {};

	evhttp_add_header(evhttp_request_get_output_headers(job->request), "Content-Disposition",
			  "attachment; filename=\"profile\"");
	pprof_write(job->profile, &bytes);
	fwrite(bytes.items, 1, bytes.count, out);
}

static void write_flame(const struct server *server, const struct job *job, FILE *out)
{
	scoped_buffer subject = {};

	selector_describe(&job->query.selector, &subject);
	buffer_printf(&subject, "%s%s", subject.count ? "in " : "", server->options->subject);
	flame_write(job->profile, &job->query.style, subject.items, out);
}

static void write_folded(const struct server *server, const struct job *job, FILE *out)
{
	scoped_folded folded = {};

	folded_init(&folded, job->profile, &job->query.style);
	folded_write(&folded, out);
}

static void write_metrics(const struct server *server, const struct job *job, FILE *out)
{
	metrics_write(&server->metrics, out);
}

static void write_index(const struct server *server, const struct job *job, FILE *out)
{
	scoped_profile profile =
		window_select(&server->recent, &(struct grouping){}, (struct scope){});
	scoped_table table = {};

	table_init(&table, profile, &(struct fold_style){}, false);
	table_sort(&table, ORDER_CPU, 0);
	index_page_write(&table, server->options->subject, out);
}

static const struct route routes[] = {
	{ "/debug/pprof/profile", "application/octet-stream", 30, write_pprof },
	{ "/flame", "image/svg+xml", 10, write_flame },
	{ "/folded", TEXT_TYPE, 10, write_folded },
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", 0, write_metrics },
	{ "/", "text/html; charset=utf-8", 0, write_index },
};

static void destroy_job(struct server *server, struct job *job)
{
	server->profiles -= job->route->seconds > 0;
	query_deinit(&job->query);
	merger_deinit(&job->merger);
	profile_destroy(job->profile);
	free(job);
}

static void answer(const struct server *server, struct job *job)
{
	char *body = NULL;
	size_t size = 0;

	job->profile = merger_finish(&job->merger);
	/* A scraper would store an empty profile as an idle machine. */
	if (job->route->seconds && !job->profile->duration) {
		http_refuse(job->request, HTTP_SERVUNAVAIL, "no samples are coming");
		return;
	}

	FILE *out = open_memstream(&body, &size);

	query_filter(&job->query, job->profile);
	if (out)
		job->route->write(server, job, out);
	if (out && !fclose(out))
		http_reply(job->request, HTTP_OK, job->route->type, body, size);
	else
		http_refuse(job->request, HTTP_SERVUNAVAIL, "out of memory");
}

static bool is_named_by_query(void *query, const struct profile_origin *origin)
{
	return selector_accepts_names(&((struct query *)query)->selector, origin);
}

/* Returns whether the job has had its reply. */
static bool advance(const struct server *server, struct job *job, const struct profile *cut)
{
	struct error err;

	if (job->route->seconds && http_is_abandoned(job->request)) {
		http_refuse(job->request, HTTP_SERVUNAVAIL, "the client has closed its side");
		return true;
	}
	if (server->received == job->first_cut && job->route->seconds) {
		if (!job->query.wait && cut->duration &&
		    filter_check_names(cut, &job->query.selector, &err)) {
			http_refuse(job->request, HTTP_NOTFOUND,
				    "%s\n  if it is yet to start, add wait=1", err.text);
			return true;
		}
		job->due = server->asked_at + job->query.seconds * SECOND;
	}
	if (server->received > job->first_cut)
		merger_add(&job->merger, cut);
	if (server->received < (job->route->seconds ? job->last_cut : job->first_cut))
		return false;
	answer(server, job);
	return true;
}

/* One cut is on its way at a time. */
static void schedule(struct server *server)
{
	uint64_t due = server->asked ? server->asked_at + LONGEST_CUT : 0;

	if (server->asked != server->received)
		return;
	vec_for_each(job, &server->jobs)
		due = MIN(due, (*job)->due);

	uint64_t wait = clock_ms_until(MAX(due, server->asked_at + SHORTEST_CUT));

	evtimer_add(server->timer, (&(struct timeval){ (time_t)(wait / 1000),
						       (suseconds_t)(wait % 1000 * 1000) }));
}

static void ask_for_cut(int fd, short what, void *context)
{
	struct server *server = context;

	server->asked++;
	server->asked_at = clock_now();
	vec_for_each(entry, &server->jobs) {
		struct job *job = *entry;

		if (job->due > server->asked_at)
			continue;
		*(job->first_cut == NO_CUT ? &job->first_cut : &job->last_cut) = server->asked;
		job->due = NO_CUT;
	}
	bufferevent_write(server->link, "", 1);
}

static void receive_cut(struct bufferevent *link, void *context)
{
	struct evbuffer *input = bufferevent_get_input(link);
	struct server *server = context;
	struct error err;
	uint64_t size;

	if (evbuffer_copyout(input, &size, sizeof(size)) != sizeof(size) ||
	    evbuffer_get_length(input) < sizeof(size) + size)
		return;
	evbuffer_drain(input, sizeof(size));

	struct profile *cut = pprof_read(evbuffer_pullup(input, -1), size, "", &err);

	evbuffer_drain(input, size);
	if (!cut) {
		log_warning("a profile is lost: %s", err.text);
		cut = profile_create();
	}
	server->received++;
	if (cut->duration)
		server->last_good = clock_now();
	metrics_add(&server->metrics, cut);
	window_add(&server->recent, cut);
	for (size_t i = server->jobs.count; i--;) {
		if (advance(server, server->jobs.items[i], cut)) {
			destroy_job(server, server->jobs.items[i]);
			vec_remove_unordered(&server->jobs, i);
		}
	}
	schedule(server);
}

static void add_job(struct server *server, struct evhttp_request *request,
		    const struct route *route)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
	struct job *job = mem_new(struct job);
	struct error err;

	*job = (struct job){
		.request = request,
		.route = route,
		.query = { .style = server->options->style, .seconds = route->seconds },
		.first_cut = NO_CUT,
		.last_cut = NO_CUT,
		.merger = { .admits = is_named_by_query, .context = &job->query },
	};
	server->profiles += route->seconds > 0;
	if (route->seconds && query_parse(&job->query, query, &err)) {
		http_refuse(request, HTTP_BADREQUEST, "%s", err.text);
	} else if (server->profiles > MAX_PROFILES) {
		http_refuse(request, HTTP_SERVUNAVAIL,
			    "too many profiles are being taken: the limit is %d", MAX_PROFILES);
	} else if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD) {
		http_reply(request, HTTP_OK, route->type, NULL, 0);
	} else {
		vec_push(&server->jobs, job);
		schedule(server);
		return;
	}
	destroy_job(server, job);
}

static void answer_health(const struct server *server, struct evhttp_request *request)
{
	if (server->last_good && clock_now() - server->last_good < UNHEALTHY_AFTER)
		http_reply(request, HTTP_OK, TEXT_TYPE, mem_strdup("ok\n"), strlen("ok\n"));
	else
		http_refuse(request, HTTP_SERVUNAVAIL, "no samples are coming");
}

static void handle(struct evhttp_request *request, void *context)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";
	struct server *server = context;

	if (!http_admit(request, server->options, !strcmp(path, "/healthz")))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		if (!strcmp(path, routes[i].path)) {
			add_job(server, request, &routes[i]);
			return;
		}
	}
	if (!strcmp(path, "/healthz"))
		answer_health(server, request);
	else
		http_refuse(
			request, HTTP_NOTFOUND,
			"there are /, /debug/pprof/profile, /flame, /folded, /metrics and /healthz");
}

static void end_with_link(struct bufferevent *link, short what, void *context)
{
	event_base_loopbreak(((struct server *)context)->events);
}

/* The process ends with this, so nothing is freed. */
int server_main(int link, const struct server_options *options)
{
	struct server server = { .options = options, .events = event_base_new() };

	if (!server.events || !(server.link = bufferevent_socket_new(server.events, link, 0)) ||
	    !(server.timer = evtimer_new(server.events, ask_for_cut, &server)))
		return 1;
	bufferevent_setcb(server.link, receive_cut, NULL, end_with_link, &server);
	bufferevent_enable(server.link, EV_READ);

	/* Requests wait in the kernel until sampling runs. */
	schedule(&server);
	while (!server.received && !event_base_loop(server.events, EVLOOP_ONCE))
		if (event_base_got_break(server.events))
			return 0;
	if (!http_create(server.events, options->listener, handle, &server))
		return 1;
	return event_base_dispatch(server.events) < 0;
}
