#include "view/top_page.h"

#include "analysis/places.h"
#include "base/clock.h"
#include "base/hash.h"
#include "view/top_tasks.h"

#define WRAP_INDENT "              "

static const char *const help[] = {
	"KEYS",
	" Up Down PgUp PgDn Home End  move; j and k too",
	" Enter, Right   go down: to processes, threads, functions, callers and callees",
	" Esc, Left      go back",
	" f   flame graph: Down zooms in, Up zooms out, Left and Right go sideways",
	" y   why is it slow? Without --wall --wakers, it samples waits for 5 s",
	" w   save this view as an SVG flame graph",
	" /   filter as you type; Enter keeps it, and Esc clears it",
	" s   sort by the next column          g   group by container, pod or namespace",
	" p   pause                            q   quit",
	"COLUMNS",
	" CPU%       100 is one CPU; HISTORY is its last values, up to the limit",
	" LIMIT      the tightest CPU limit over the container",
	" THROTTLED  the share of the limit's periods in which it was used up",
	" WAIT%      time ready to run but behind others; 100 is one thread all the time",
	" USR/SYS    the shares of user and kernel code",
	" SELF%      in the function itself; TOTAL% is with all that it calls",
	" With --off-cpu or --wall, a column is a reason for waiting; 100 is one thread.",
	" The table shows the last interval, and the pages below it the last eight.",
};

void lines_add_text(line_vec *lines, enum line_kind kind, const char *text)
{
	vec_push(lines, (struct page_line){ .text = mem_strdup(text), .kind = kind });
}

void lines_add_entry(line_vec *lines, enum line_kind kind, char section, const char *name,
		     char *text)
{
	vec_push(lines, (struct page_line){ text, kind, mem_strdup(name),
					    mem_printf("%c%s", section, name), 0, NULL });
}

void lines_drop_last(line_vec *lines)
{
	struct page_line *line = &lines->items[--lines->count];

	free(line->text);
	free(line->name);
	free(line->key);
}

void lines_free(line_vec *lines)
{
	while (lines->count)
		lines_drop_last(lines);
	vec_free(lines);
}

/* Bytes stand in for columns, which at worst breaks a line early. */
void page_write_text(struct page *page, const char *text, size_t width)
{
	scoped_free char *copy = mem_printf("%s", text);

	lines_free(&page->lines);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		for (const char *indent = ""; line; indent = WRAP_INDENT) {
			size_t room = width - MIN(width, strlen(indent));
			char *gap = strlen(line) > room ? memrchr(line, ' ', room + 1) : NULL;
			bool breaks = gap && gap > line + strspn(line, " ");
			scoped_free char *part = mem_printf(
				"%s%.*s", indent, breaks ? (int)(gap - line) : INT32_MAX, line);

			lines_add_text(&page->lines, LINE_TEXT, part);
			line = breaks ? gap + 1 : NULL;
		}
	}
}

static void write_groups(struct page *page, const struct level *level, const struct window *window,
			 const struct page_style *style, size_t width)
{
	struct top_layout layout = top_layout_for(&page->table, width, true);
	struct map histories = {};
	scoped_buffer text = {};

	window_histories(window, &style->fold.grouping, &histories);
	top_format_heading(&layout, &text);
	lines_add_text(&page->lines, LINE_HEADING, text.items);
	vec_for_each(row, &page->table.rows) {
		if (!filter_passes(level->filter.items, row->name) ||
		    (style->max_rows && page->lines.count > style->max_rows))
			continue;
		top_format_row(&layout, row, map_get(&histories, hash_string(row->name)), &text);
		lines_add_entry(&page->lines, LINE_GROUP, 'g', row->name, mem_strdup(text.items));
		vec_last(&page->lines).row = row;
	}
	map_deinit_with(&histories, free);
	if (page->lines.count == 1 && page->profile)
		lines_add_text(&page->lines, LINE_TEXT,
			       page->table.rows.count ? "Nothing passes the filter."
						      : "Nothing that is selected runs.");
}

static void add_function(line_vec *lines, char section, const struct table_row *row,
			 const struct function_time *function, const char *filter)
{
	scoped_free char *name = folded_label(function->frame);
	char self[16] = "", waits[2 * CLOCK_TEXT_SIZE] = "", longest[CLOCK_TEXT_SIZE] = "-";

	if (section != '<')
		snprintf(self, sizeof(self), "%.1f", table_percent(row, function->self));
	if (function->longest)
		clock_format_duration(function->longest * MICROSECOND, longest);
	if (row->longest_wait)
		snprintf(waits, sizeof(waits), "%7lu %8s  ", function->waits, longest);
	if (filter_passes(filter, name))
		lines_add_entry(lines,
				function->frame->role >= ROLE_NATIVE ? LINE_FUNCTION : LINE_TEXT,
				section, name,
				mem_printf("%6s  %6.1f  %s%s", self,
					   table_percent(row, function->total), waits, name));
}

static void add_heading(line_vec *lines, const struct table_row *row, bool with_self,
			const char *what, const char *name)
{
	scoped_free char *text =
		mem_printf("%6s  TOTAL%%  %s%s%s", with_self ? "SELF%" : "",
			   row->longest_wait ? "  WAITS  LONGEST  " : "", what, name);

	lines_add_text(lines, LINE_HEADING, text);
}

void page_write_hottest(const struct table_row *row, size_t most, line_vec *lines)
{
	add_heading(lines, row, true, "FUNCTIONS OF ", row->name);
	for (size_t i = 0; i < MIN(row->functions.count, most); i++)
		add_function(lines, 'f', row, &row->functions.items[i], NULL);
}

static void write_functions(struct page *page, const struct level *level,
			    const struct table_row *row)
{
	top_tasks_write(page, level, row);
	add_heading(&page->lines, row, true, "FUNCTION", "");
	vec_for_each(function, &row->functions)
		add_function(&page->lines, 'f', row, function, level->filter.items);
}

static void write_calls(struct page *page, const struct level *level, const struct table_row *row)
{
	scoped_vec function_vec callers = {};
	scoped_vec function_vec callees = {};

	add_heading(&page->lines, row, true, "FUNCTION", "");
	vec_for_each(function, &row->functions) {
		scoped_free char *name = folded_label(function->frame);

		if (strcmp(name, level->function) != 0)
			continue;
		add_function(&page->lines, 'f', row, function, NULL);
		vec_last(&page->lines).kind = LINE_TEXT;
		functions_around(&page->table.folded, function->frame, &callers, &callees);
		break;
	}
	lines_add_text(&page->lines, LINE_TEXT, "");
	add_heading(&page->lines, row, false, "CALLERS", "");
	vec_for_each(caller, &callers)
		add_function(&page->lines, '<', row, caller, level->filter.items);
	lines_add_text(&page->lines, LINE_TEXT, "");
	add_heading(&page->lines, row, true, "CALLEES", "");
	vec_for_each(callee, &callees)
		add_function(&page->lines, '>', row, callee, level->filter.items);
}

void page_write(struct page *page, const struct level *level, const struct window *window,
		const struct page_style *style, size_t width)
{
	const struct table_row *row = page->table.rows.items;

	lines_free(&page->lines);
	if (level->kind == PAGE_GROUPS)
		write_groups(page, level, window, style, width);
	else if (level->kind == PAGE_HELP)
		for (size_t i = 0; i < ARRAY_SIZE(help); i++)
			lines_add_text(&page->lines, *help[i] == ' ' ? LINE_TEXT : LINE_HEADING,
				       help[i]);
	else if (!page->table.rows.count || !row->samples)
		lines_add_text(&page->lines, LINE_TEXT, "No samples in the last intervals.");
	else if (level->kind == PAGE_FUNCTIONS)
		write_functions(page, level, row);
	else if (level->kind == PAGE_CALLS)
		write_calls(page, level, row);
}

void page_init(struct page *page, const struct level *level, const struct window *window,
	       const struct page_style *style)
{
	*page = (struct page){ .profile = window_newest(window) };
	if (!page->profile || level->kind >= PAGE_WHY)
		return;
	if (level->kind != PAGE_GROUPS)
		page->profile = page->owned =
			window_select(window, &style->fold.grouping, level_scope(level));
	table_init(&page->table, page->profile, &style->fold, style->all);
	table_sort(&page->table, style->order, 0);
	if (level->kind == PAGE_GROUPS)
		places_add_to_table(&page->table, page->profile, &style->fold);
	if (level->kind == PAGE_FLAME)
		tree_build(&page->tree, &page->table.folded, (struct tree_options){});
	if (level->kind == PAGE_FUNCTIONS && style->by_total && page->table.rows.count)
		functions_sort_by_total(&page->table.rows.items[0].functions);
}

void page_deinit(struct page *page)
{
	lines_free(&page->lines);
	tree_deinit(&page->tree);
	table_deinit(&page->table);
	profile_destroy(take_ptr(page->owned));
}
