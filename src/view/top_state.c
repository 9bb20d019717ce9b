#include "view/top_state.h"

#include "view/top_flame.h"

/* Last, since it defines macros with common names. */
#include <curses.h>

#define ESCAPE 27
#define MAX_FILTER 200
#define SAMPLING_WAITS "Sampling its CPU time and its waits for " STRINGIFY(EXPLAIN_SECONDS) " s..."

static bool can_select(const struct page *page, size_t index)
{
	return index < page->lines.count && page->lines.items[index].kind >= LINE_GROUP;
}

const struct page_line *top_state_selection(const struct top_state *state)
{
	size_t index = top_state_level(state)->index;

	return can_select(&state->page, index) ? &state->page.lines.items[index] : NULL;
}

/* The nearest line from `index` on, in the direction of `step`, that can be selected. */
static size_t find_line(const struct page *page, size_t index, int step)
{
	while (index < page->lines.count && !can_select(page, index))
		index += step;
	return index;
}

static void set_selected(struct level *level, char *selected)
{
	free(level->selected);
	level->selected = selected;
}

static void select_near(struct top_state *state, size_t index, int step)
{
	const struct page *page = &state->page;
	size_t last = page->lines.count - !!page->lines.count;
	size_t found = find_line(page, MIN(index, last), step);

	top_state_level(state)->index =
		found <= last ? found : find_line(page, MIN(index, last), -step);
}

/* The selection follows its line wherever that goes, and waits near its place if it is gone. */
static void rewrite(struct top_state *state)
{
	struct level *level = top_state_level(state);
	const line_vec *lines = &state->page.lines;

	if (level->kind == PAGE_WHY)
		page_write_text(&state->page,
				state->why.sampler ? SAMPLING_WAITS : state->why.text.items,
				state->width);
	else
		page_write(&state->page, level, &state->window, &state->style, state->width);
	if (level->kind == PAGE_FLAME) {
		level->index = tree_total(&state->page.tree)
				       ? flame_follow(&state->page.tree, level->selected)
				       : 0;
		return;
	}
	select_near(state, level->index < lines->count ? level->index : 0, 1);
	vec_for_each(line, lines) {
		if (level->selected ? line->key && !strcmp(line->key, level->selected)
				    : line->kind == LINE_GROUP || line->kind == LINE_FUNCTION) {
			level->index = line - lines->items;
			set_selected(level, mem_strdup(line->key));
			break;
		}
	}
}

static void rebuild(struct top_state *state)
{
	page_deinit(&state->page);
	page_init(&state->page, top_state_level(state), &state->window, &state->style);
	rewrite(state);
}

static void enter(struct top_state *state, enum page_kind kind, struct scope scope,
		  const char *function)
{
	vec_push(&state->levels, (struct level){ .kind = kind,
						 .group = mem_strdup(scope.group),
						 .process = mem_strdup(scope.process),
						 .pid = scope.pid,
						 .tid = scope.tid,
						 .function = mem_strdup(function) });
	rebuild(state);
}

static void drop_place(struct top_state *state)
{
	struct level *level = &state->levels.items[--state->levels.count];

	if (level->kind == PAGE_WHY)
		top_why_end(&state->why);
	free(level->group);
	free(level->process);
	free(level->function);
	free(level->selected);
	free(level->filter.items);
}

void top_state_init(struct top_state *state, const struct top_options *options)
{
	*state = (struct top_state){
		.options = options,
		.style = { options->style, options->order, options->max_rows, options->all, false },
	};
	enter(state, PAGE_GROUPS, (struct scope){}, NULL);
}

void top_state_deinit(struct top_state *state)
{
	while (state->levels.count)
		drop_place(state);
	vec_free(&state->levels);
	page_deinit(&state->page);
	window_deinit(&state->window);
	top_why_deinit(&state->why);
	free(state->message);
}

void top_state_add(struct top_state *state, struct profile *profile, struct quality *quality)
{
	bool is_ignored = state->is_paused && state->window.count;

	if (!is_ignored)
		top_why_note(&state->why, profile);
	profile_choose(profile, &state->options->choice);
	profile_split_tasks(profile, &state->options->style.grouping);
	quality_add(quality, profile);
	if (is_ignored) {
		profile_destroy(profile);
		return;
	}
	window_add(&state->window, profile);
	rebuild(state);
}

void top_state_read_findings(struct top_state *state)
{
	top_why_read(&state->why);
	rewrite(state);
}

void top_state_resize(struct top_state *state, size_t width, size_t height)
{
	bool is_wider_or_narrower = width != state->width;

	state->width = width;
	state->height = height;
	if (is_wider_or_narrower)
		rewrite(state);
}

/* The level's own scope, narrowed to the group or process that is selected. */
static struct scope selected_scope(const struct top_state *state)
{
	const struct page_line *line = top_state_selection(state);
	struct scope scope = level_scope(top_state_level(state));

	if (line && line->kind == LINE_GROUP)
		scope.group = line->name;
	if (line && line->kind == LINE_PROCESS)
		scope.process = line->name;
	if (line && line->kind == LINE_PID)
		scope.pid = line->id;
	if (line && line->kind == LINE_THREAD)
		scope.tid = line->id;
	return scope;
}

static void go_down(struct top_state *state)
{
	const struct page_line *line = top_state_selection(state);

	if (line && line->kind == LINE_FUNCTION)
		enter(state, PAGE_CALLS, selected_scope(state), line->name);
	else if (line)
		enter(state, PAGE_FUNCTIONS, selected_scope(state), NULL);
}

static void go_back(struct top_state *state)
{
	struct buffer *filter = &top_state_level(state)->filter;

	if (filter->count) {
		buffer_clear(filter);
		rewrite(state);
	} else if (state->levels.count > 1) {
		drop_place(state);
		rebuild(state);
	}
}

static void toggle_page(struct top_state *state, enum page_kind kind)
{
	struct scope scope = selected_scope(state);

	if (top_state_level(state)->kind == kind) {
		drop_place(state);
		rebuild(state);
	} else if (kind == PAGE_HELP || scope.group) {
		if (kind == PAGE_WHY)
			top_why_begin(&state->why, &state->window, state->options,
				      &state->style.fold, scope.group);
		enter(state, kind, scope, NULL);
	}
}

static void regroup(struct top_state *state)
{
	struct grouping *grouping = &state->style.fold.grouping;

	grouping->by = grouping->by == BY_CONTAINER ? BY_POD
		       : grouping->by == BY_POD	    ? BY_KUBE_NAMESPACE
						    : BY_CONTAINER;
	while (state->levels.count > 1)
		drop_place(state);
	set_selected(top_state_level(state), NULL);
	rebuild(state);
}

static void sort_next(struct top_state *state)
{
	if (top_state_level(state)->kind == PAGE_GROUPS)
		state->style.order = (state->style.order + 1) % TABLE_ORDERS;
	else
		state->style.by_total = !state->style.by_total;
	rebuild(state);
}

static void save(struct top_state *state)
{
	const struct level *level = top_state_level(state);
	struct scope scope = level_scope(level);
	struct error err;

	scope.filter = level->kind == PAGE_GROUPS ? level->filter.items : NULL;

	scoped_profile profile = window_select(&state->window, &state->style.fold.grouping, scope);
	scoped_free char *subject =
		mem_printf("%s%s%s", scope.process ?: "", scope.process ? " in " : "",
			   scope.group ?: state->options->subject);
	scoped_free char *path = state->options->save(profile, &state->style.fold, subject, &err);

	state->message = path ? mem_printf("Saved %s", path) : mem_strdup(err.text);
}

static bool move_in_flame(struct top_state *state, int key)
{
	struct level *level = top_state_level(state);
	const struct tree *tree = &state->page.tree;
	int move = key == KEY_UP || key == 'k'			  ? TO_CALLER
		   : key == KEY_DOWN || key == 'j' || key == '\n' ? TO_CALLEE
		   : key == KEY_LEFT				  ? TO_PREVIOUS
		   : key == KEY_RIGHT				  ? TO_NEXT
								  : -1;

	if (move < 0 && key != KEY_HOME)
		return false;
	if (tree_total(tree)) {
		level->index = move < 0 ? 0 : flame_move(tree, level->index, move);
		set_selected(level, flame_path_of(tree, level->index));
	}
	return true;
}

static bool move_in_list(struct top_state *state, int key)
{
	struct level *level = top_state_level(state);
	size_t far = key == KEY_HOME || key == KEY_END	    ? state->page.lines.count
		     : key == KEY_PPAGE || key == KEY_NPAGE ? MAX(state->height / 2, 1UL)
							    : 1;
	bool up = key == KEY_UP || key == 'k' || key == KEY_PPAGE || key == KEY_HOME;

	if (!up && key != KEY_DOWN && key != 'j' && key != KEY_NPAGE && key != KEY_END)
		return false;
	if (!top_state_selection(state)) {
		level->first_shown += up ? -MIN(far, level->first_shown) : far;
		return true;
	}
	select_near(state, up ? level->index - MIN(far, level->index) : level->index + far,
		    up ? -1 : 1);
	set_selected(level, mem_strdup(top_state_selection(state)->key));
	return true;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == 127 || key == '\b';
}

/* False for a key that is not for the filter. A character arrives as its bytes. */
static bool type(struct top_state *state, int key)
{
	struct buffer *filter = &top_state_level(state)->filter;

	if (key == '\n' || key == ESCAPE)
		state->is_typing = false;
	if (key == ESCAPE) {
		buffer_clear(filter);
	} else if (is_backspace(key)) {
		while (filter->count && (filter->items[--filter->count] & 0xc0) == 0x80)
			;
		buffer_add(filter, "", 0);
	} else if (key > UINT8_MAX) {
		return false;
	} else if (key >= ' ' && filter->count < MAX_FILTER) {
		buffer_add(filter, &(char){ (char)key }, 1);
	}
	rewrite(state);
	return true;
}

bool top_state_press(struct top_state *state, int key)
{
	enum page_kind kind = top_state_level(state)->kind;

	key = key == KEY_ENTER || key == '\r' ? '\n' : key;
	if (key != KEY_RESIZE)
		free(take_ptr(state->message));
	if ((state->is_typing && type(state, key)) ||
	    (kind == PAGE_FLAME ? move_in_flame(state, key) : move_in_list(state, key)))
		return true;
	if (key != KEY_RESIZE)
		state->is_typing = key == '/' && kind < PAGE_WHY;

	if (key == '\n' || key == KEY_RIGHT)
		go_down(state);
	else if (key == ESCAPE || key == KEY_LEFT || is_backspace(key))
		go_back(state);
	else if (key == 'f' && kind != PAGE_HELP)
		toggle_page(state, PAGE_FLAME);
	else if (key == 'y' && kind != PAGE_HELP)
		toggle_page(state, PAGE_WHY);
	else if (key == '?' || key == 'h' || key == KEY_F(1))
		toggle_page(state, PAGE_HELP);
	else if (key == 'w')
		save(state);
	else if (key == 's')
		sort_next(state);
	else if (key == 'g')
		regroup(state);
	else if (key == 'p' || key == ' ')
		state->is_paused = !state->is_paused;
	return key != 'q' && key != KEY_F(10);
}
