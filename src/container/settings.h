/*
 * Cgroups' limits, which are read in rounds and seldom change. Each file is read once in a round at
 * most. Where there are many, they take turns, so a change may show some rounds late.
 */
#pragma once

#include "base/map.h"
#include "container/hierarchy.h"

/* Zeroed is empty. */
struct settings {
	struct map by_file;
	uint64_t round;
};

void settings_deinit(struct settings *settings);

/* The file's text, or "" if it cannot be read. It is borrowed until the next round. */
const char *settings_read(struct settings *settings, const struct hierarchy *hierarchy,
			  const char *path, const char *file);

/* Also forgets the files that the last round did not ask for. */
void settings_begin_round(struct settings *settings);
