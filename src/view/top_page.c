#include "view/top_page.h"

#include "base/hash.h"
#include "base/text.h"

#define MOST_PROCESSES 5 /* unless a filter asks for others */

static const char *const help[] = {
	"KEYS",
	" Up Down PgUp PgDn Home End  move; j and k too",
	" Enter, Right   go down: to processes and functions, then callers and callees",
	" Esc, Left      go back",
	" f   flame graph: Down zooms in, Up zooms out, Left and Right go sideways",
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
	" With --off-cpu, each column is a reason for waiting, and 100 is one thread.",
	" The table shows the last interval, and the pages below it the last eight.",
};

static void add_text(line_vec *lines, int kind, const char *text)
{
	vec_push(lines, (struct page_line){ .text = mem_strdup(text), .kind = kind });
}

/* `section` keeps apart the keys of lines that have one name. */
static void add_entry(line_vec *lines, int kind, char section, const char *name, char *text)
{
	vec_push(lines, (struct page_line){ text, kind, mem_strdup(name),
					    mem_printf("%c%s", section, name), NULL });
}

void lines_free(line_vec *lines)
{
	vec_for_each(line, lines) {
		free(line->text);
		free(line->name);
		free(line->key);
	}
	vec_free(lines);
}

static void write_groups(struct page *page, const struct level *level, const struct window *window,
			 const struct page_style *style, size_t width)
{
	struct top_layout layout = top_layout_for(&page->table, width, true);
	struct map histories = {};
	scoped_buffer text = {};

	window_histories(window, &style->fold.grouping, &histories);
	top_format_heading(&layout, &text);
	add_text(&page->lines, LINE_HEADING, text.items);
	vec_for_each(row, &page->table.rows) {
		if (!filter_passes(level->filter.items, row->name) ||
		    (style->max_rows && page->lines.count > style->max_rows))
			continue;
		top_format_row(&layout, row, map_get(&histories, hash_string(row->name)), &text);
		add_entry(&page->lines, LINE_GROUP, 'g', row->name, mem_strdup(text.items));
		vec_last(&page->lines).row = row;
	}
	map_deinit_with(&histories, free);
	if (page->lines.count == 1 && page->profile)
		add_text(&page->lines, LINE_TEXT,
			 page->table.rows.count ? "Nothing passes the filter."
						: "Nothing that is selected runs.");
}

struct process {
	uint64_t count; /* first, to sort by */
	const char *name;
	uint64_t pid;
	struct map pids;
};

static void list_processes(const struct profile *profile, struct map *processes)
{
	vec_for_each(entry, &profile->samples) {
		const struct profile_sample *sample = *entry;
		struct process *process = map_get(processes, map_key(sample->process));

		if (!sample->stack)
			continue;
		if (!process) {
			process = mem_new(struct process);
			process->name = sample->process ?: "?";
			map_set(processes, map_key(sample->process), process);
		}
		process->count += sample->count;
		process->pid = sample->pid;
		map_set(&process->pids, sample->pid, process);
	}
}

/* Processes of one name are one line: a server's workers, or a thousand runs of a job. */
static void write_processes(struct page *page, const struct table_row *row, const char *filter)
{
	scoped_vec VEC(struct process) sorted = {};
	struct map processes = {};
	struct process *process;
	size_t shown = 0;

	list_processes(page->profile, &processes);
	map_for_each(process, &processes)
		vec_push(&sorted, *process);
	map_deinit_with(&processes, free);
	vec_sort(&sorted, vec_compare_first_u64);

	add_text(&page->lines, LINE_HEADING, "TOTAL%     PID  PROCESS");
	for (size_t i = sorted.count; i--; map_deinit(&sorted.items[i].pids)) {
		scoped_buffer name = {};
		char pid[32] = "-";

		process = &sorted.items[i];
		text_add_name(&name, process->name);
		if (!filter_passes(filter, name.items) || shown++ >= MOST_PROCESSES)
			continue;
		if (process->pids.count > 1)
			snprintf(pid, sizeof(pid), "(%zu)", process->pids.count);
		else if (process->pid)
			snprintf(pid, sizeof(pid), "%lu", process->pid);
		add_entry(&page->lines, LINE_PROCESS, 'p', name.items,
			  mem_printf("%6.1f %7s  %s", table_percent(row, process->count), pid,
				     name.items));
	}
	if (shown > MOST_PROCESSES) {
		scoped_free char *rest =
			mem_printf("%16sand %zu more: / finds them", "", shown - MOST_PROCESSES);

		add_text(&page->lines, LINE_TEXT, rest);
	}
}

static void add_function(line_vec *lines, char section, const struct table_row *row,
			 const struct function_time *function, const char *filter)
{
	scoped_free char *name = folded_label(function->frame);
	char self[16] = "";

	if (section != '<')
		snprintf(self, sizeof(self), "%.1f", table_percent(row, function->self));
	if (filter_passes(filter, name))
		add_entry(lines, function->frame->role >= ROLE_NATIVE ? LINE_FUNCTION : LINE_TEXT,
			  section, name,
			  mem_printf("%6s  %6.1f  %s", self, table_percent(row, function->total),
				     name));
}

static void add_heading(line_vec *lines, const char *what, const char *name)
{
	scoped_free char *text = mem_printf(" SELF%%  TOTAL%%  %s%s", what, name);

	add_text(lines, LINE_HEADING, text);
}

void page_write_hottest(const struct table_row *row, size_t most, line_vec *lines)
{
	add_heading(lines, "FUNCTIONS OF ", row->name);
	for (size_t i = 0; i < MIN(row->functions.count, most); i++)
		add_function(lines, 'f', row, &row->functions.items[i], NULL);
}

static void write_functions(struct page *page, const struct level *level,
			    const struct table_row *row)
{
	if (!level->process) {
		write_processes(page, row, level->filter.items);
		add_text(&page->lines, LINE_TEXT, "");
	}
	add_heading(&page->lines, "FUNCTION", "");
	vec_for_each(function, &row->functions)
		add_function(&page->lines, 'f', row, function, level->filter.items);
}

static void write_calls(struct page *page, const struct level *level, const struct table_row *row)
{
	scoped_vec function_vec callers = {};
	scoped_vec function_vec callees = {};

	add_heading(&page->lines, "FUNCTION", "");
	vec_for_each(function, &row->functions) {
		scoped_free char *name = folded_label(function->frame);

		if (strcmp(name, level->function) != 0)
			continue;
		add_function(&page->lines, 'f', row, function, NULL);
		vec_last(&page->lines).kind = LINE_TEXT;
		functions_around(&page->table.folded, function->frame, &callers, &callees);
		break;
	}
	add_text(&page->lines, LINE_TEXT, "");
	add_text(&page->lines, LINE_HEADING, "        TOTAL%  CALLERS");
	vec_for_each(caller, &callers)
		add_function(&page->lines, '<', row, caller, level->filter.items);
	add_text(&page->lines, LINE_TEXT, "");
	add_heading(&page->lines, "CALLEES", "");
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
			add_text(&page->lines, *help[i] == ' ' ? LINE_TEXT : LINE_HEADING, help[i]);
	else if (!page->table.rows.count || !row->samples)
		add_text(&page->lines, LINE_TEXT, "No samples in the last intervals.");
	else if (level->kind == PAGE_FUNCTIONS)
		write_functions(page, level, row);
	else if (level->kind == PAGE_CALLS)
		write_calls(page, level, row);
}

void page_init(struct page *page, const struct level *level, const struct window *window,
	       const struct page_style *style)
{
	*page = (struct page){ .profile = window_newest(window) };
	if (!page->profile || level->kind == PAGE_HELP)
		return;
	if (level->kind != PAGE_GROUPS)
		page->profile = page->owned =
			window_select(window, &style->fold.grouping, level_scope(level));
	table_init(&page->table, page->profile, &style->fold, style->all);
	table_sort(&page->table, style->order, 0);
	if (level->kind == PAGE_FLAME)
		tree_add_all(&page->tree, &page->table.folded);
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
