/* A flame graph in a terminal's cells. The selected frame's caller fills the width. */
#pragma once

#include "view/tree.h"

enum flame_move {
	TO_CALLER,
	TO_CALLEE, /* the largest */
	TO_PREVIOUS,
	TO_NEXT,
};

/* These take and give indexes of nodes, in a tree that has some. */
size_t flame_move(const struct tree *tree, size_t selected, enum flame_move move);

/* A node's place in words, to be freed, which holds in the next tree too. */
char *flame_path_of(const struct tree *tree, size_t selected);

/* The deepest node along that path. With none, where the graph first branches. */
size_t flame_follow(const struct tree *tree, const char *path);

struct flame_cell {
	size_t node;
	size_t x, y, width;
};

typedef VEC(struct flame_cell) flame_cell_vec;

void flame_lay_out(const struct tree *tree, size_t selected, size_t width, size_t height,
		   flame_cell_vec *cells);
