/* What top shows, and what each key does to that. */
#pragma once

#include "view/top_page.h"
#include "view/top_why.h"

struct top_state {
	const struct top_options *options;
	struct page_style style;
	struct window window;
	VEC(struct level) levels; /* the way down; the last is shown */
	struct page page;
	struct top_why why;
	size_t width, height; /* of the room for the page */
	bool is_paused, is_typing;
	char *message; /* until the next key */
};

void top_state_init(struct top_state *state, const struct top_options *options);
void top_state_deinit(struct top_state *state);

/* Takes the profile, and adds what is shown of it to `quality`. */
void top_state_add(struct top_state *state, struct profile *profile, struct quality *quality);
/* When the descriptor of the findings is readable. */
void top_state_read_findings(struct top_state *state);
void top_state_resize(struct top_state *state, size_t width, size_t height);

/* Takes a curses key. False to quit. */
bool top_state_press(struct top_state *state, int key);

static inline struct level *top_state_level(const struct top_state *state)
{
	return &vec_last(&state->levels);
}

/* NULL if the page has no line that can be selected. */
const struct page_line *top_state_selection(const struct top_state *state);
