#include "view/top_text.h"

#include "view/columns.h"

#define NAME_HEADING "CONTAINER"
#define SHARE_WIDTH 5 /* "100% " */
#define ROOMY_WIDTH 100
/* What names and functions get before a column is left out. */
#define LEAST_TEXT_WIDTH 34

enum column {
	CPU,
	EVENTS,
	SLEEP,
	IO,
	RUNQUEUE,
	HELD_BACK,
	HISTORY,
	LIMIT,
	THROTTLED,
	WAIT,
	SPLIT,
	HELD,
	MEMORY,
	ANON,
	CACHE,
	SHMEM,
	KERNEL,
	RECLAIM,
	COLUMNS,
};

#define BIT(column) (1U << (column))
#define OF_CPU (BIT(CPU) | BIT(LIMIT) | BIT(THROTTLED) | BIT(WAIT) | BIT(SPLIT))
#define OF_EVENTS (BIT(EVENTS) | BIT(LIMIT) | BIT(THROTTLED) | BIT(SPLIT))
#define OF_WAITS (BIT(SLEEP) | BIT(IO) | BIT(RUNQUEUE) | BIT(HELD_BACK) | BIT(LIMIT))

#define OF_MEMORY (BIT(MEMORY) | BIT(ANON) | BIT(CACHE) | BIT(SHMEM) | BIT(KERNEL) | BIT(RECLAIM))

#define MARK_KILLED "[OOM]"

/* A heading's length is its column's width. */
static const char *const headings[COLUMNS][2] = {
	[CPU] = { "  CPU%", "  CPU%" },
	[EVENTS] = { "      COUNT", "      COUNT" },
	[SLEEP] = { "  SLEEP%", " SLEEP%" },
	[IO] = { "   IO%", "  IO%" },
	[RUNQUEUE] = { " RUNQUEUE%", " RUNQ%" },
	[HELD_BACK] = { " THROTTLED%", " THROT%" },
	[HISTORY] = { "HISTORY ", "HISTORY " },
	[LIMIT] = { " LIMIT", "LIMIT" },
	[THROTTLED] = { " THROTTLED", "THROT" },
	[WAIT] = { " WAIT%", "WAIT%" },
	[SPLIT] = { " USR/SYS", "USR/SYS" },
	[HELD] = { "  HELD", "HELD" },
	[MEMORY] = { " MEM/LIMIT", "  MEM/MAX" },
	[ANON] = { " ANON", "ANON" },
	[CACHE] = { " FILE", "FILE" },
	[SHMEM] = { "SHMEM", " SHM" },
	[KERNEL] = { "KERNEL", "KERN" },
	[RECLAIM] = { "RECLAIM%", "RECL%" },
};

#define for_each_column(column, layout)                                                            \
	for (int column = 0; column < COLUMNS; column++)                                           \
		if ((layout)->columns & BIT(column))

static size_t figures_width(const struct top_layout *layout)
{
	size_t width = 2;

	for_each_column(column, layout) width += 1 + strlen(headings[column][layout->is_tight]);
	return width;
}

/* Processes, and cgroups without the controller, have only what their stacks hold. */
static unsigned int columns_for(const struct table *table, bool with_history)
{
	unsigned int memory = table->has_memory ? BIT(MEMORY) : 0;

	if (event_is_memory(table->event)) {
		unsigned int columns = table->has_memory ? OF_MEMORY : 0;

		vec_for_each(row, &table->rows)
			columns |= row->memory.is_measured ? 0 : BIT(HELD);
		return columns;
	}
	if (table->is_of_time)
		return OF_WAITS | (event_is_wall(table->event) ? BIT(CPU) : 0) | memory;
	return (table->event ? OF_EVENTS : OF_CPU) | (with_history ? BIT(HISTORY) : 0) | memory;
}

struct top_layout top_layout_for(const struct table *table, size_t width, bool with_history)
{
	static const enum column expendable[] = { SPLIT, HISTORY, KERNEL, MEMORY, LIMIT };
	struct top_layout layout = {
		.table = table,
		.columns = columns_for(table, with_history),
		.is_tight = width && width < ROOMY_WIDTH,
		.name_width = strlen(NAME_HEADING),
	};

	vec_for_each(row, &table->rows)
		layout.name_width = MAX(layout.name_width, columns_width(row->name));
	if (!width)
		return layout;
	for (size_t i = 0; i < ARRAY_SIZE(expendable); i++)
		if (figures_width(&layout) + LEAST_TEXT_WIDTH > width)
			layout.columns &= ~BIT(expendable[i]);

	size_t spare = width - MIN(width, figures_width(&layout));

	layout.name_width = MAX(MIN(layout.name_width, spare * 11 / 20), strlen(NAME_HEADING));
	layout.function_width = MAX(spare - MIN(spare, layout.name_width), 1);
	return layout;
}

void top_format_heading(const struct top_layout *layout, struct buffer *line)
{
	const char *last = layout->table->is_of_time		   ? "WAITS MOST IN"
			   : event_is_memory(layout->table->event) ? "MOST TOUCHED IN"
								   : "HOTTEST FUNCTION";

	buffer_clear(line);
	columns_add(line, NAME_HEADING, layout->name_width);
	for_each_column(column, layout)
		buffer_printf(line, " %s", headings[column][layout->is_tight]);
	buffer_printf(line, "  %.*s", (int)(layout->function_width ?: strlen(last)), last);
}

/* Full height is the limit if there is one, else one CPU, or the peak if that is more. */
static void add_history(const struct top_layout *layout, const struct table_row *row,
			const struct history *history, struct buffer *cell)
{
	static const char *const bars[][9] = {
		{ " ", "_", ".", ":", "-", "=", "+", "*", "#" },
		{ " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
	};
	double top = layout->table->rate_of_one_cpu * (row->limit.cpus > 0 ? row->limit.cpus : 1);

	for (size_t i = 0; history && i < history->length; i++)
		top = MAX(top, history->rates[i]);
	for (size_t i = 0; history && i < history->length; i++) {
		double rate = history->rates[i];

		buffer_add_string(
			cell, bars[MB_CUR_MAX > 1][rate > 0 ? 1 + (int)(7.49 * rate / top) : 0]);
	}
}

static void add_memory_figure(const struct table_row *row, enum column column, struct buffer *cell)
{
	const struct memory_use *memory = &row->memory;

	if (column == HELD)
		columns_add_bytes(cell, row->samples);
	else if (column == RECLAIM && memory->is_watched && row->life)
		buffer_printf(cell, "%.0f", 100 * (double)memory->reclaim_time / (double)row->life);
	else if (column != RECLAIM && memory->is_measured)
		columns_add_bytes(cell, column == MEMORY
						? memory->usage
						: memory->split[MEMORY_ANON + column - ANON]);
	else
		buffer_add_string(cell, "-");
	if (column == MEMORY && memory->limit) {
		buffer_add_string(cell, "/");
		columns_add_bytes(cell, memory->limit);
	}
}

static void add_figure(const struct table *table, const struct table_row *row, enum column column,
		       struct buffer *cell)
{
	uint64_t kernel = (200 * row->kernel_samples / MAX(row->samples, 1) + 1) / 2;
	double cpu;

	if (column == CPU && table_cpu_percent(table, row, &cpu))
		buffer_printf(cell, "%.1f", cpu);
	else if (column == EVENTS)
		buffer_printf(cell, "%lu", row->samples + row->lost);
	else if (column >= SLEEP && column <= HELD_BACK && table->is_timed)
		buffer_printf(cell, "%.0f",
			      table_time_percent(table, row->waits[REASON_SLEEP + column - SLEEP],
						 row->life));
	else if (column >= SLEEP && column <= HELD_BACK)
		buffer_printf(cell, "%.1fs",
			      (double)row->waits[REASON_SLEEP + column - SLEEP] / 1e6);
	else if (column == LIMIT && row->limit.cpus > 0)
		buffer_printf(cell, "%.0f%%", 100 * row->limit.cpus);
	else if (column == THROTTLED && row->limit.cpus > 0)
		buffer_printf(cell, "%.0f%%", table_throttled_percent(row));
	else if (column == WAIT && row->queue_measured && table->is_timed)
		buffer_printf(cell, "%.0f", 100 * (double)row->queued_time / (double)row->life);
	else if (column == SPLIT && row->samples)
		buffer_printf(cell, "%lu/%lu", 100 - kernel, kernel);
	else
		buffer_add_string(cell, "-");
}

static void add_function(const struct top_layout *layout, const char *name, double percent,
			 size_t room, struct buffer *line)
{
	if (!layout->is_tight) {
		buffer_printf(line, "%3.0f%% ", percent);
		room -= MIN(room, SHARE_WIDTH);
	}
	columns_add(line, name, MIN(columns_width(name), room));
}

static void add_last_column(const struct top_layout *layout, const struct table_row *row,
			    struct buffer *line)
{
	bool has_places = layout->table->is_of_time || event_is_memory(layout->table->event);
	size_t room = layout->function_width ?: SIZE_MAX;

	if (row->memory.kills) {
		buffer_printf(line, "  %.*s", (int)MIN(room, strlen(MARK_KILLED)), MARK_KILLED);
		room -= MIN(room, strlen(MARK_KILLED " "));
	}
	if (!room || (!has_places && !row->functions.count))
		return;
	buffer_add_string(line, row->memory.kills ? " " : "  ");
	if (row->place) {
		add_function(layout, row->place,
			     100 * (double)row->in_place / (double)MAX(row->in_all_places, 1UL),
			     room, line);
	} else if (has_places) {
		buffer_add_string(line, "-");
	} else {
		scoped_free char *name = folded_label(row->functions.items[0].frame);

		add_function(layout, name, table_percent(row, row->functions.items[0].self), room,
			     line);
	}
}

void top_format_row(const struct top_layout *layout, const struct table_row *row,
		    const struct history *history, struct buffer *line)
{
	scoped_buffer cell = {};

	buffer_clear(line);
	columns_add(line, row->name, layout->name_width);
	for_each_column(column, layout)
	{
		size_t width = strlen(headings[column][layout->is_tight]);

		buffer_clear(&cell);
		if (column == HISTORY)
			add_history(layout, row, history, &cell);
		else if (column >= HELD)
			add_memory_figure(row, column, &cell);
		else
			add_figure(layout->table, row, column, &cell);
		buffer_printf(line, " %*s%s", (int)(width - MIN(width, columns_width(cell.items))),
			      "", cell.items);
	}
	add_last_column(layout, row, line);
}

void top_print(const struct table *table, size_t width, FILE *out)
{
	struct top_layout layout = top_layout_for(table, width, false);
	scoped_buffer line = {};

	top_format_heading(&layout, &line);
	fprintf(out, "%s\n", line.items);
	vec_for_each(row, &table->rows) {
		top_format_row(&layout, row, NULL, &line);
		fprintf(out, "%s\n", line.items);
	}
}
