#include "server/routes.h"

#include "export/pyroscope.h"
#include "profile/pprof.h"
#include "server/http.h"
#include "server/index_page.h"
#include "view/flame.h"
#include "view/report.h"
#include "view/why_text.h"

static void write_pprof(const struct server_state *state, const struct query *query,
			const struct profile *profile, FILE *out)
{
	scoped_buffer bytes = {};

	pprof_write(profile, &bytes);
	fwrite(bytes.items, 1, bytes.count, out);
}

static void write_pyroscope(const struct server_state *state, const struct query *query,
			    const struct profile *profile, FILE *out)
{
	scoped_buffer bytes = {};

	pyroscope_write_scraped(profile, &query->style.grouping, &bytes);
	fwrite(bytes.items, 1, bytes.count, out);
}

static char *subject_of(const struct server_state *state, const struct query *query)
{
	struct buffer subject = {};

	selector_describe(&query->selector, &subject);
	buffer_printf(&subject, "%s%s", subject.count ? "in " : "", state->subject);
	return subject.items;
}

static struct why_options why_options_of(const struct server_state *state,
					 const struct query *query)
{
	return (struct why_options){ .style = query->style,
				     .source = state->source,
				     .range = query->range_options.items };
}

static void write_flame(const struct server_state *state, const struct query *query,
			const struct profile *profile, FILE *out)
{
	scoped_free char *subject = subject_of(state, query);

	flame_write(profile, &query->style, subject, out);
}

static void write_report(const struct server_state *state, const struct query *query,
			 const struct profile *profile, FILE *out)
{
	scoped_free char *subject = subject_of(state, query);
	struct why_options options = why_options_of(state, query);

	report_write(profile, &options, subject, out);
}

static void write_folded(const struct server_state *state, const struct query *query,
			 const struct profile *profile, FILE *out)
{
	scoped_folded folded = {};

	fold_profile(&folded, profile, &query->style);
	folded_write(&folded, out);
}

static void write_why(const struct server_state *state, const struct query *query,
		      const struct profile *profile, FILE *out)
{
	struct why_options options = why_options_of(state, query);
	scoped_why why = {};

	why_init(&why, profile, &options);
	(query->json ? why_print_json : why_print)(&why, out);
}

static void write_metrics(const struct server_state *state, const struct query *query,
			  const struct profile *profile, FILE *out)
{
	metrics_write(&state->metrics, out);
	fputs(state->pushes, out);
}

static void write_index(const struct server_state *state, const struct query *query,
			const struct profile *profile, FILE *out)
{
	scoped_profile recent =
		window_select(&state->recent, &(struct grouping){}, (struct scope){});
	scoped_table table = {};

	profile_choose(recent, &state->choice);
	table_init(&table, recent, &(struct fold_style){}, false);
	table_sort(&table, ORDER_CPU, 0);
	index_page_write(&table, state->subject, out);
}

static const struct route routes[] = {
	{ "/debug/pprof/profile", "application/octet-stream", 30, write_pprof,
	  .disposition = "attachment; filename=\"profile\"", .keeps_all = true },
	{ "/pyroscope", "application/octet-stream", 10, .write = write_pyroscope },
	{ "/flame", "image/svg+xml", 10, .write = write_flame, .has_script = true },
	{ "/report", HTML_TYPE, 10, write_report, .keeps_all = true, .has_script = true },
	{ "/folded", TEXT_TYPE, 10, .write = write_folded },
	{ "/why", TEXT_TYPE, 10, write_why, .keeps_all = true, .check = why_check_profile,
	  .has_json = true },
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", .write = write_metrics,
	  .shows_pushes = true },
	{ "/", HTML_TYPE, .write = write_index },
};

const struct route *route_find(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		if (!strcmp(path, routes[i].path))
			return &routes[i];
	return NULL;
}
