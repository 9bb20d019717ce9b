#include "view/top_text.h"

#include "view/columns.h"

#define NAME_HEADING "CONTAINER"
#define FIGURES_HEADING "   CPU%  LIMIT  THROTTLED  KERNEL  "
#define FUNCTION_HEADING "HOTTEST FUNCTION"
#define SHARE_WIDTH 5 /* "100% " */

struct top_layout top_layout_for(const struct table *table, size_t width)
{
	struct top_layout layout = { .name_width = strlen(NAME_HEADING) };

	vec_for_each(row, &table->rows)
		layout.name_width = MAX(layout.name_width, columns_width(row->name));
	if (width) {
		size_t spare = width - MIN(width, strlen(FIGURES_HEADING) + SHARE_WIDTH);

		layout.name_width =
			MAX(MIN(layout.name_width, spare * 3 / 5), strlen(NAME_HEADING));
		layout.function_width = MAX(spare - MIN(spare, layout.name_width), 1);
	}
	return layout;
}

void top_format_heading(const struct top_layout *layout, struct buffer *line)
{
	buffer_clear(line);
	columns_add(line, NAME_HEADING, layout->name_width);
	buffer_add_string(line, FIGURES_HEADING FUNCTION_HEADING);
}

void top_format_row(const struct top_layout *layout, const struct table_row *row,
		    struct buffer *line)
{
	buffer_clear(line);
	columns_add(line, row->name, layout->name_width);
	if (row->has_cpu)
		buffer_printf(line, " %6.1f", row->cpu_percent);
	else
		buffer_printf(line, " %6s", "-");
	if (row->limit.cpus > 0)
		buffer_printf(line, " %5.0f%% %9.0f%%", 100 * row->limit.cpus,
			      table_throttled_percent(row));
	else
		buffer_printf(line, " %6s %10s", "-", "-");
	if (!row->functions.count) {
		buffer_printf(line, " %7s", "-");
		return;
	}

	const struct table_function *hottest = row->functions.items;
	scoped_free char *name =
		mem_printf("%s%s", hottest->frame->name, folded_suffix(hottest->frame));

	buffer_printf(line, " %6.0f%%  %3.0f%% ", table_percent(row, row->kernel_samples),
		      table_percent(row, hottest->self));
	columns_add(line, name, MIN(columns_width(name), layout->function_width ?: SIZE_MAX));
}

void top_format_function(const struct table_row *row, const struct table_function *function,
			 struct buffer *line)
{
	buffer_clear(line);
	buffer_printf(line, "%6.1f  %6.1f  %s%s", table_percent(row, function->self),
		      table_percent(row, function->total), function->frame->name,
		      folded_suffix(function->frame));
}

void top_print(const struct table *table, size_t width, FILE *out)
{
	struct top_layout layout = top_layout_for(table, width);
	scoped_buffer line = {};

	top_format_heading(&layout, &line);
	fprintf(out, "%s\n", line.items);
	vec_for_each(row, &table->rows) {
		top_format_row(&layout, row, &line);
		fprintf(out, "%s\n", line.items);
	}
}
