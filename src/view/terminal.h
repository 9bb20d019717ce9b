/* The terminal in curses' hands, and back as it was however ctrprof ends. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Whether stdin and stdout are a terminal that can show a full screen. */
bool terminal_is_usable(void);

/* Messages are held back until it is left. */
int terminal_enter(struct error *err);
void terminal_leave(void);

/* Whether it has colours, and NO_COLOR does not forbid them. */
bool terminal_has_colours(void);
