#include "view/top_screen.h"

#include "base/clock.h"
#include "base/log.h"
#include "view/columns.h"
#include "view/top_text.h"

/* Last, since they define macros with names such as `lines`. */
#include <curses.h>
#include <term.h>

/* ncurses notes a resize in a signal handler, which wakes no poll. */
#define RESIZE_POLL (250 * MILLISECOND)
#define ESCAPE 27

struct screen_state {
	struct top_options options;
	struct profile *profile;
	struct table table;
	char *selected_name; /* the selection follows a container, not a row */
	size_t selected, first_shown, first_function;
	bool paused;
	struct buffer line;
};

static void put_line(int y, const char *text, attr_t attributes)
{
	scoped_buffer fitted = {};

	columns_add(&fitted, text, COLS);
	attrset(attributes);
	mvaddstr(y, 0, fitted.items);
}

static size_t table_height(const struct screen_state *state)
{
	return MAX(MIN(state->table.rows.count, (size_t)MAX(LINES - 4, 2) / 2), 1);
}

static void draw_status(struct screen_state *state)
{
	double cpu = 0;
	uint64_t samples = 0, lost = 0;

	vec_for_each(row, &state->table.rows) {
		cpu += row->cpu_percent;
		samples += row->samples;
		lost += row->lost;
	}
	buffer_clear(&state->line);
	if (state->profile)
		buffer_printf(&state->line,
			      "ctrprof  %.1f%% CPU  %lu samples in %.1f s, %lu lost  by %s%s", cpu,
			      samples, clock_seconds(state->profile->duration), lost,
			      table_order_name(state->options.order),
			      state->paused ? "  PAUSED" : "");
	else
		buffer_add_string(&state->line, "ctrprof  sampling...");
	put_line(0, state->line.items, A_BOLD);
}

static void draw_rows(struct screen_state *state)
{
	struct top_layout layout = top_layout_for(&state->table, COLS);
	size_t height = table_height(state), count = state->table.rows.count;

	state->first_shown =
		MIN(state->first_shown, MIN(state->selected, count - MIN(count, height)));
	if (state->selected >= state->first_shown + height)
		state->first_shown = state->selected - height + 1;

	top_format_heading(&layout, &state->line);
	put_line(1, state->line.items, A_UNDERLINE);
	for (size_t i = state->first_shown; i < MIN(count, state->first_shown + height); i++) {
		top_format_row(&layout, &state->table.rows.items[i], &state->line);
		put_line((int)(2 + i - state->first_shown), state->line.items,
			 i == state->selected ? A_REVERSE : A_NORMAL);
	}
	if (!count && state->profile)
		put_line(2, "Nothing that is selected runs.", A_NORMAL);
}

static void draw_functions(struct screen_state *state)
{
	const struct table_row *row = &state->table.rows.items[state->selected];
	int y = (int)table_height(state) + 3;

	buffer_clear(&state->line);
	buffer_printf(&state->line, "%sS OF %s", TOP_FUNCTION_HEADING, row->name);
	put_line(y++, state->line.items, A_UNDERLINE);
	state->first_function =
		MIN(state->first_function, row->functions.count - !!row->functions.count);
	for (size_t i = state->first_function; i < row->functions.count && y < LINES - 1; i++) {
		top_format_function(row, &row->functions.items[i], &state->line);
		put_line(y++, state->line.items, A_NORMAL);
	}
}

static void draw(struct screen_state *state)
{
	erase();
	draw_status(state);
	draw_rows(state);
	if (state->table.rows.count)
		draw_functions(state);
	put_line(LINES - 1, "Up/Down container  PgUp/PgDn functions  s sort  p pause  q quit",
		 A_REVERSE);
	refresh();
}

static void select_row(struct screen_state *state, size_t index)
{
	if (index >= state->table.rows.count)
		return;
	free(state->selected_name);
	state->selected_name = mem_strdup(state->table.rows.items[index].name);
	state->selected = index;
	state->first_function = 0;
}

/* Until the user moves it, the selection is on the first row, whichever that is. */
static void arrange(struct screen_state *state)
{
	table_sort(&state->table, state->options.order, state->options.max_rows);
	state->selected = 0;
	for (size_t i = 0; state->selected_name && i < state->table.rows.count; i++)
		if (!strcmp(state->table.rows.items[i].name, state->selected_name))
			state->selected = i;
}

static void show_profile(struct screen_state *state, struct profile *profile)
{
	table_deinit(&state->table);
	profile_destroy(state->profile);
	state->profile = profile;
	table_init(&state->table, profile, &state->options.style, state->options.all);
	arrange(state);
}

/* False to quit. */
static bool handle_key(struct screen_state *state, int key)
{
	size_t page = MAX(LINES - 5 - (int)table_height(state), 1);

	if (key == KEY_UP || key == 'k')
		select_row(state, state->selected - 1);
	else if (key == KEY_DOWN || key == 'j')
		select_row(state, state->selected + 1);
	else if (key == KEY_HOME || key == KEY_END)
		select_row(state, key == KEY_HOME ? 0 : state->table.rows.count - 1);
	else if (key == KEY_NPAGE)
		state->first_function += page;
	else if (key == KEY_PPAGE)
		state->first_function -= MIN(state->first_function, page);
	else if (key == 'p' || key == ' ')
		state->paused = !state->paused;
	if (key == 's') {
		state->options.order = (state->options.order + 1) % TABLE_ORDERS;
		arrange(state);
	}
	return key != 'q' && key != ESCAPE;
}

static void run(struct screen_state *state, const struct profile_source *source,
		struct quality *quality)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 },
				{ state->options.quit_fd, POLLIN, 0 } };
	uint64_t due = clock_now() + MIN(state->options.first_interval, state->options.interval);

	for (;;) {
		draw(state);
		source->wait(source->context, fds, ARRAY_SIZE(fds),
			     MIN(due, clock_now() + RESIZE_POLL));
		if (fds[1].revents || (fds[0].revents & (POLLHUP | POLLERR)))
			return;
		for (int key; (key = getch()) != ERR;)
			if (!handle_key(state, key))
				return;
		if (clock_now() >= due) {
			scoped_profile profile = source->take(source->context);

			due = clock_now() + state->options.interval;
			if (profile)
				quality_add(quality, profile);
			if (profile && !state->paused)
				show_profile(state, take_ptr(profile));
		}
	}
}

bool top_screen_is_possible(void)
{
	int status;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return false;
	/* A node rarely has the terminfo entry of its visitor's terminal. */
	if (setupterm(NULL, STDOUT_FILENO, &status) != OK) {
		setenv("TERM", "xterm", 1);
		if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
			return false;
	}

	bool can_move = cursor_address;

	del_curterm(cur_term);
	return can_move;
}

int top_screen_run(const struct profile_source *source, const struct top_options *options,
		   struct quality *quality, struct error *err)
{
	struct screen_state state = { .options = *options };
	SCREEN *screen = newterm(NULL, stdout, stdin);

	if (!screen)
		return error_set(err, "cannot use this terminal; try --once");
	log_hold();
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(25);
	run(&state, source, quality);
	endwin();
	delscreen(screen);
	log_release();

	table_deinit(&state.table);
	profile_destroy(state.profile);
	free(state.selected_name);
	free(state.line.items);
	return 0;
}
