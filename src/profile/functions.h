/* Which functions a set of stacks spends its time in, and who calls whom. */
#pragma once

#include "profile/fold.h"

/* A function that recurs counts once in a stack. */
struct function_time {
	const struct folded_frame *frame;
	uint64_t self, total;
	uint64_t waits, longest; /* in it and in what it calls */
};

typedef VEC(struct function_time) function_vec;

/* Appends those of some of its stacks, hottest first. */
void functions_rank(const struct folded *folded, const struct folded_stack *stacks, size_t count,
		    function_vec *functions);
void functions_sort_by_total(function_vec *functions);

/* Appends the direct callers and callees, largest first. A total is the time in those calls. */
void functions_around(const struct folded *folded, const struct folded_frame *frame,
		      function_vec *callers, function_vec *callees);
