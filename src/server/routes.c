#include "server/routes.h"

#include "profile/pprof.h"
#include "server/http.h"
#include "server/index_page.h"
#include "view/flame.h"
#include "view/why_text.h"

static void write_pprof(const struct totals *totals, const struct query *query,
			const struct profile *profile, FILE *out)
{
	scoped_buffer bytes = {};

	pprof_write(profile, &bytes);
	fwrite(bytes.items, 1, bytes.count, out);
}

static void write_flame(const struct totals *totals, const struct query *query,
			const struct profile *profile, FILE *out)
{
	scoped_buffer subject = {};

	selector_describe(&query->selector, &subject);
	buffer_printf(&subject, "%s%s", subject.count ? "in " : "", totals->subject);
	flame_write(profile, &query->style, subject.items, out);
}

static void write_folded(const struct totals *totals, const struct query *query,
			 const struct profile *profile, FILE *out)
{
	scoped_folded folded = {};

	folded_init(&folded, profile, &query->style);
	folded_write(&folded, out);
}

static void write_why(const struct totals *totals, const struct query *query,
		      const struct profile *profile, FILE *out)
{
	scoped_why why = {};

	why_init(&why, profile,
		 &(struct why_options){ .style = query->style,
					.source = totals->source,
					.range = query->range_options.items });
	(query->json ? why_print_json : why_print)(&why, out);
}

static void write_metrics(const struct totals *totals, const struct query *query,
			  const struct profile *profile, FILE *out)
{
	metrics_write(&totals->metrics, out);
}

static void write_index(const struct totals *totals, const struct query *query,
			const struct profile *profile, FILE *out)
{
	scoped_profile recent =
		window_select(&totals->recent, &(struct grouping){}, (struct scope){});
	scoped_table table = {};

	profile_choose(recent, &totals->choice);
	table_init(&table, recent, &(struct fold_style){}, false);
	table_sort(&table, ORDER_CPU, 0);
	index_page_write(&table, totals->subject, out);
}

static const struct route routes[] = {
	{ "/debug/pprof/profile", "application/octet-stream", 30, write_pprof,
	  .disposition = "attachment; filename=\"profile\"", .keeps_all = true },
	{ "/flame", "image/svg+xml", 10, .write = write_flame },
	{ "/folded", TEXT_TYPE, 10, .write = write_folded },
	{ "/why", TEXT_TYPE, 10, write_why, .keeps_all = true, .check = why_check_profile,
	  .has_json = true },
	{ "/metrics", "text/plain; version=0.0.4; charset=utf-8", .write = write_metrics },
	{ "/", "text/html; charset=utf-8", .write = write_index },
};

const struct route *route_find(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++)
		if (!strcmp(path, routes[i].path))
			return &routes[i];
	return NULL;
}
