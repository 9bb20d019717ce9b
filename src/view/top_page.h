/* What each of top's pages says, as lines of text. Nothing here knows of the terminal. */
#pragma once

#include "view/top_window.h"
#include "view/tree.h"

enum page_kind {
	PAGE_GROUPS,
	PAGE_FUNCTIONS,
	PAGE_CALLS,
	PAGE_FLAME,
	PAGE_WHY,
	PAGE_HELP,
};

/* Where the user is. It is all in words, so that it holds as the profiles change. */
struct level {
	enum page_kind kind;
	char *group, *process, *function;
	uint64_t pid, tid;
	char *selected;		   /* a line's key, or a flame graph's path */
	size_t index, first_shown; /* of lines */
	struct buffer filter;
};

struct page_line {
	char *text;
	enum line_kind {
		LINE_TEXT,
		LINE_HEADING,
		LINE_GROUP,   /* this and the rest can be selected, and have a name and a key */
		LINE_PROCESS, /* all of one name */
		LINE_PID,
		LINE_THREAD,
		LINE_FUNCTION,
	} kind;
	char *name, *key;
	uint64_t id;		     /* a pid or tid */
	const struct table_row *row; /* for a group */
};

typedef VEC(struct page_line) line_vec;

struct page_style {
	struct fold_style fold;
	enum table_order order;
	size_t max_rows; /* 0 for all */
	bool all, by_total;
};

/* Zeroed is empty. */
struct page {
	struct profile *owned;
	const struct profile *profile; /* that it shows; NULL before the first */
	struct table table;
	struct tree tree;
	line_vec lines;
};

/* Works out the figures. It borrows from the window. */
void page_init(struct page *page, const struct level *level, const struct window *window,
	       const struct page_style *style);
void page_deinit(struct page *page);

/* Puts them into lines, afresh: for a new width or filter too. */
void page_write(struct page *page, const struct level *level, const struct window *window,
		const struct page_style *style, size_t width);

/* The pane under the table of groups. */
void page_write_hottest(const struct table_row *row, size_t most, line_vec *lines);

/* Replaces a page's lines with a text, wrapped to the width. */
void page_write_text(struct page *page, const char *text, size_t width);

void lines_add_text(line_vec *lines, enum line_kind kind, const char *text);
/* Takes `text`. `section` keeps apart the keys of lines that have one name. */
void lines_add_entry(line_vec *lines, enum line_kind kind, char section, const char *name,
		     char *text);
void lines_drop_last(line_vec *lines);
void lines_free(line_vec *lines);

static inline struct scope level_scope(const struct level *level)
{
	return (struct scope){ level->group, level->process, NULL, level->pid, level->tid };
}
