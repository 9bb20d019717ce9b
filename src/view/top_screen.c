#include "view/top_screen.h"

#include "base/clock.h"
#include "base/text.h"
#include "view/columns.h"
#include "view/terminal.h"
#include "view/top_flame.h"
#include "view/top_state.h"

/* Last, since it defines macros with common names. */
#include <curses.h>

/* ncurses notes a resize in a signal handler, which may wake no poll. */
#define RESIZE_POLL (250 * MILLISECOND)
/* The first screen comes soon, with few samples. Each interval is this much longer, up to the usual
 * one. */
#define INTERVAL_GROWTH 5
#define PAGE_TOP 1
/* The share of periods from which a container's row stands out. */
#define NOTABLE_THROTTLING 10

/* Colour pairs. Those of frames follow, by role. */
enum {
	PAIR_HEADING = 1,
	PAIR_SELECTED,
	PAIR_THROTTLED,
	PAIR_MATCH,
	PAIR_ROLES,
};

static void define_colours(void)
{
	static const short backgrounds[] = {
		[ROLE_GROUP] = COLOR_WHITE,   [ROLE_TASK] = COLOR_WHITE,
		[ROLE_MARK] = COLOR_RED,      [ROLE_WAIT] = COLOR_MAGENTA,
		[ROLE_NATIVE] = COLOR_YELLOW, [ROLE_INLINED] = COLOR_YELLOW,
		[ROLE_KERNEL] = COLOR_CYAN,   [ROLE_JIT] = COLOR_GREEN,
	};

	init_pair(PAIR_HEADING, COLOR_BLACK, COLOR_GREEN);
	init_pair(PAIR_SELECTED, COLOR_BLACK, COLOR_CYAN);
	init_pair(PAIR_THROTTLED, COLOR_RED, -1);
	init_pair(PAIR_MATCH, COLOR_WHITE, COLOR_BLUE);
	for (size_t role = 0; role < ARRAY_SIZE(backgrounds); role++)
		init_pair((short)(PAIR_ROLES + role), COLOR_BLACK, backgrounds[role]);
}

static attr_t paint(size_t pair, attr_t without_colours)
{
	return terminal_has_colours() ? COLOR_PAIR(pair) : without_colours;
}

static void put_line(size_t y, const char *text, attr_t attributes)
{
	scoped_buffer printable = {};
	scoped_buffer fitted = {};

	text_add_printable(&printable, text);
	columns_add(&fitted, printable.items ?: "", COLS);
	attrset(attributes);
	mvaddstr((int)y, 0, fitted.items);
}

static void describe_place(const struct top_state *state, struct buffer *text)
{
	const struct level *level = top_state_level(state);
	scoped_free char *pid = level->pid ? mem_printf("%lu", level->pid) : NULL;
	scoped_free char *tid = level->tid ? mem_printf("thread %lu", level->tid) : NULL;
	const char *const steps[] = { level->group, level->process, pid, tid, level->function };
	const struct table *table = &state->page.table;
	uint64_t all = 0;

	vec_for_each(row, &table->rows)
		all += row->samples + row->lost;
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (steps[i])
			buffer_printf(text, "%s%s", i ? " > " : "", steps[i]);
	if (!level->group)
		buffer_add_string(text, "ctrprof");
	if (table->is_timed && !table->event)
		buffer_printf(text, "  %.1f%% CPU",
			      table_time_percent(table, all, table->duration));
}

static void draw_status(const struct top_state *state)
{
	const struct level *level = top_state_level(state);
	const struct profile *profile = state->page.profile;
	char amount[AMOUNT_TEXT_SIZE];
	uint64_t samples = 0, lost = 0;
	scoped_buffer text = {};

	vec_for_each(row, &state->page.table.rows) {
		samples += row->samples;
		lost += row->lost;
	}
	describe_place(state, &text);
	if (!profile)
		buffer_add_string(&text, "  sampling...");
	else if (level->kind < PAGE_WHY)
		buffer_printf(&text, "  %s",
			      profile_format_amount(profile->event, samples, amount));
	if (profile && profile->duration && level->kind < PAGE_WHY &&
	    !event_is_memory(profile->event))
		buffer_printf(&text, " in %.1f s", clock_seconds(profile->duration));
	if (lost)
		buffer_printf(&text, ", %.1f%% lost",
			      100 - totals_percent(samples, samples + lost));
	if (level->kind == PAGE_GROUPS)
		buffer_printf(&text, "  %s%s by %s", grouping_name(&state->style.fold.grouping),
			      grouping_plural_ending(&state->style.fold.grouping),
			      table_order_name(state->style.order));
	if (level->kind == PAGE_FUNCTIONS)
		buffer_printf(&text, "  by %s", state->style.by_total ? "total" : "self");
	if (state->is_paused)
		buffer_add_string(&text, "  PAUSED");
	put_line(0, text.items, A_BOLD);
}

static void draw_line(size_t y, const struct page_line *line, bool is_selected)
{
	bool is_throttled = line->row && table_throttled_percent(line->row) >= NOTABLE_THROTTLING;

	put_line(y, line->text,
		 is_selected		      ? paint(PAIR_SELECTED, A_REVERSE)
		 : line->kind == LINE_HEADING ? paint(PAIR_HEADING, A_UNDERLINE)
		 : is_throttled		      ? paint(PAIR_THROTTLED, A_BOLD)
					      : A_NORMAL);
}

/* The heading of the section that is scrolled into stays on the first row. */
static void draw_list(const struct top_state *state, size_t height)
{
	struct level *level = top_state_level(state);
	const line_vec *list = &state->page.lines;
	const struct page_line *selection = top_state_selection(state);

	level->first_shown = MIN(level->first_shown, list->count - MIN(list->count, height));
	if (selection)
		level->first_shown = MAX(MIN(level->first_shown, level->index - 1),
					 level->index + 1 - MIN(height, level->index + 1));
	for (size_t y = 0; y < height && level->first_shown + y < list->count; y++) {
		size_t at = level->first_shown + y, selected = selection ? level->index : SIZE_MAX;

		while (!y && at && at != selected && list->items[at].kind != LINE_HEADING)
			at--;
		draw_line(PAGE_TOP + y, &list->items[at], at == selected);
	}
}

static void draw_groups(const struct top_state *state)
{
	const struct page_line *selection = top_state_selection(state);
	size_t height = MIN(state->page.lines.count, MAX(state->height * 3 / 5, 2UL));
	size_t rest = state->height - MIN(state->height, height + 1);
	scoped(lines_free) line_vec hottest = {};

	draw_list(state, height);
	if (selection && rest > 1)
		page_write_hottest(selection->row, rest - 1, &hottest);
	for (size_t i = 0; i < hottest.count; i++)
		draw_line(PAGE_TOP + height + 1 + i, &hottest.items[i], false);
}

static void draw_cell(const struct top_state *state, const struct flame_cell *cell)
{
	const struct level *level = top_state_level(state);
	const struct folded_frame *frame = state->page.tree.nodes.items[cell->node].frame;
	bool matches = level->filter.count && filter_passes(level->filter.items, frame->name);
	scoped_buffer text = {};

	buffer_add_string(&text, "|");
	columns_add_start(&text, frame->name, cell->width - 1);
	attrset(cell->node == level->index ? A_REVERSE | A_BOLD
		: matches		   ? paint(PAIR_MATCH, A_BOLD | A_UNDERLINE)
					   : paint(PAIR_ROLES + frame->role, A_NORMAL));
	mvaddstr((int)(PAGE_TOP + 1 + cell->y), (int)cell->x, text.items);
}

static void draw_flame(const struct top_state *state)
{
	const struct tree *tree = &state->page.tree;
	const struct node *node = &tree->nodes.items[top_state_level(state)->index];
	double scale = 100 / (double)tree_total(tree);
	scoped_free char *label = folded_label(node->frame);
	scoped_free char *details =
		mem_printf("total %.1f%%  self %.1f%%  %s", scale * (double)node->total,
			   scale * (double)node->self, label);
	scoped_vec flame_cell_vec cells = {};

	put_line(PAGE_TOP, details, A_NORMAL);
	flame_lay_out(tree, top_state_level(state)->index, state->width, state->height - 1, &cells);
	vec_for_each(cell, &cells)
		draw_cell(state, cell);
	/* If it was widened to be seen, its neighbour has covered it. */
	vec_for_each(cell, &cells)
		if (cell->node == top_state_level(state)->index)
			draw_cell(state, cell);
}

/* Where room is short, keys are left out from the end; but never the way to help. */
static void draw_keys(const struct top_state *state)
{
	static const char last[] = "? help  q quit";
	static const char *const keys[] = {
		[PAGE_GROUPS] =
			"Enter open  y why  f flame  w save  / filter  s sort  g group  p pause  ",
		[PAGE_FUNCTIONS] =
			"Enter open  Esc back  f flame  w save  / filter  s sort  p pause  ",
		[PAGE_CALLS] = "Enter open  Esc back  f flame  w save  / filter  p pause  ",
		[PAGE_FLAME] = "Arrows zoom  Esc back  w save  / search  p pause  ",
		[PAGE_WHY] = "Esc back  ",
		[PAGE_HELP] = "Esc back  ",
	};
	const struct level *level = top_state_level(state);
	const char *filter = level->filter.items ?: "";
	scoped_buffer text = {};

	if (state->message) {
		buffer_add_string(&text, state->message);
	} else if (state->is_typing) {
		buffer_printf(&text, "Filter: %s_   Enter keep  Esc clear", filter);
	} else {
		buffer_printf(&text, *filter ? "[%s]  Esc clear  %s" : "%s%s", filter,
			      keys[level->kind]);
		while (text.count && columns_width(text.items) + strlen(last) > state->width) {
			const char *gap = memrchr(text.items, ' ', text.count - 2);

			while (gap && gap > text.items && gap[-1] != ' ')
				gap = memrchr(text.items, ' ', gap - text.items);
			text.count = gap && gap > text.items ? gap + 1 - text.items : 0;
			buffer_add(&text, "", 0);
		}
		buffer_add_string(&text, last);
	}
	put_line(LINES - 1, text.items, paint(PAIR_SELECTED, A_REVERSE));
}

static void draw(struct top_state *state)
{
	enum page_kind kind = top_state_level(state)->kind;

	top_state_resize(state, MAX(COLS, 1), MAX(LINES - PAGE_TOP - 1, 1));
	erase();
	draw_status(state);
	if (kind == PAGE_GROUPS)
		draw_groups(state);
	else if (kind == PAGE_FLAME && tree_total(&state->page.tree))
		draw_flame(state);
	else
		draw_list(state, state->height);
	draw_keys(state);
	refresh();
}

static void run(struct top_state *state, const struct profile_source *source,
		struct quality *quality)
{
	const struct top_options *options = state->options;
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 },
				{ options->quit_fd, POLLIN, 0 },
				{ -1, POLLIN, 0 } };
	uint64_t interval = MIN(options->first_interval, options->interval);
	uint64_t due = clock_now() + interval;

	for (bool changed = true;;) {
		if (changed)
			draw(state);
		fds[2].fd = state->why.sampler ? state->why.fd : -1;
		source->wait(source->context, fds, ARRAY_SIZE(fds),
			     MIN(due, clock_now() + RESIZE_POLL));
		if (fds[1].revents || (fds[0].revents & (POLLHUP | POLLERR)))
			return;
		changed = clock_now() >= due;
		if (changed) {
			struct profile *profile = source->take(source->context);

			interval = MIN(INTERVAL_GROWTH * interval ?: UINT64_MAX, options->interval);
			due = clock_now() + interval;
			if (profile)
				top_state_add(state, profile, quality);
		}
		if (fds[2].revents) {
			top_state_read_findings(state);
			changed = true;
		}
		for (int key; (key = getch()) != ERR; changed = true)
			if (!top_state_press(state, key))
				return;
	}
}

int top_screen_run(const struct profile_source *source, const struct top_options *options,
		   struct quality *quality, struct error *err)
{
	struct top_state state;

	if (terminal_enter(err))
		return -1;
	if (terminal_has_colours())
		define_colours();
	top_state_init(&state, options);
	run(&state, source, quality);
	top_state_deinit(&state);
	terminal_leave();
	return 0;
}
