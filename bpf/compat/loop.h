/*
 * Long loops that every kernel verifies quickly.
 *
 * The verifier goes through a plain loop once for each turn, but through a global function only
 * once. So a loop is split into rounds, and the round and the step are global functions. bpf_loop()
 * would need 5.17, and its callback makes 5.10 reject a program even where it cannot be reached.
 *
 * A step takes no argument, keeps its state in a map, and returns whether the loop goes on.
 */
#pragma once

#define STEPS_IN_A_ROUND 32

/* clang-format off */
#define DEFINE_LOOP(step)						\
	__noinline int step##_round(int left)				\
	{								\
		_Pragma("nounroll")					\
		for (int i = 0; i < STEPS_IN_A_ROUND; i++)		\
			if (i == left || !step())			\
				return false;				\
		return true;						\
	}

/* `most` must be a constant. */
#define repeat(most, step)						\
	do {								\
		int left = (most);					\
									\
		_Pragma("nounroll")					\
		while (left > 0 && step##_round(left))			\
			left -= STEPS_IN_A_ROUND;			\
	} while (0)
/* clang-format on */
