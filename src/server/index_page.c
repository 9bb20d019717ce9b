#include "server/index_page.h"

#include <event2/http.h>

#include "base/clock.h"
#include "view/markup.h"

static const char head[] =
	"<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>ctrprof</title>\n"
	"<meta name=\"viewport\" content=\"width=device-width\">\n"
	"<style>:root { color-scheme: light dark; font: 15px system-ui, sans-serif; }\n"
	"td, th { padding: 3px 12px 3px 0; text-align: left; } .n { text-align: right; }</style>\n";

/* The pattern of every path below a cgroup's. */
static char *pattern_below(const char *cgroup)
{
	scoped_buffer pattern = {};

	for (const char *at = strcmp(cgroup, "/") ? cgroup : ""; *at; at++)
		buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
	buffer_add_string(&pattern, "/?*");
	return evhttp_uriencode(pattern.items, -1, false);
}

/* Selects the row by its cgroup where possible: a name is a glob, and may match other rows. */
static char *query_for(const struct table_row *row)
{
	const char *cgroup = row->labels.cgroup;
	scoped_free char *value = evhttp_uriencode(cgroup ?: row->name, -1, false);

	if (!cgroup || row->labels.id || row->labels.name)
		return mem_printf("%s=%s", cgroup ? "cgroup" : "container", value ?: "");

	/* This cgroup is not a container. Its descendants have their own rows, so exclude them. */
	scoped_free char *below = pattern_below(cgroup);

	return mem_printf("cgroup=%s&amp;by=cgroup&amp;exclude=%s", value ?: "", below ?: "");
}

static void write_row(const struct table *table, const struct table_row *row, FILE *out)
{
	scoped_free char *query = query_for(row);
	char amount[AMOUNT_TEXT_SIZE];
	double cpu;

	fprintf(out, "<tr><td><a href=\"report?%s&amp;keep=1\">", query);
	markup_write(row->name, out);
	fputs("</a><td class=\"n\">", out);
	if (!table->event && table_cpu_percent(table, row, &cpu))
		fprintf(out, "%.1f%%", cpu);
	else
		markup_write(profile_format_amount(table->event, row->samples + row->lost, amount),
			     out);
	fputs("<td class=\"n\">", out);
	if (row->limit.cpus > 0)
		fprintf(out, "%.0f%%", table_throttled_percent(row));
	fputs("<td>", out);
	markup_write(row->functions.count ? row->functions.items[0].frame->name : "", out);
	fprintf(out,
		"<td><a href=\"flame?%s&amp;keep=1\">flame</a> <a href=\"why?%s&amp;keep=1\">why</a> "
		"<a href=\"folded?%s&amp;keep=1\">folded</a> <a href=\"debug/pprof/profile?%s\">pprof</a>\n",
		query, query, query, query);
}

void index_page_write(const struct table *table, const char *subject, FILE *out)
{
	fprintf(out, "%s<h1>", head);
	markup_write(profile_event_title(table->event), out);
	fputs(" of ", out);
	markup_write(subject, out);
	fprintf(out,
		"</h1>\n<p>The last %.0f s. A name leads to a report on the next 10 s, and so does "
		"<a href=\"report?keep=1\">everything</a>. <a href=\"metrics\">Metrics</a>.\n"
		"<table><tr><th>Container<th class=\"n\">%s<th class=\"n\">Throttled<th>Hottest function<th>\n",
		clock_seconds(table->duration), table->event ? "Total" : "CPU");
	vec_for_each(row, &table->rows)
		write_row(table, row, out);
	fputs("</table></html>\n", out);
}

char *index_page_of_progress(uint64_t done, uint64_t seconds)
{
	scoped_free char *state =
		done < seconds
			? mem_printf(
				  "<progress value=\"%lu\" max=\"%lu\"></progress> Sampling: %lu s to go.",
				  done, seconds, seconds - done)
			: mem_strdup("<progress></progress> Building the reply.");

	return mem_printf("%s<p><a href=\"./\">All containers</a>\n<p role=\"status\">%s</html>\n",
			  head, state);
}
