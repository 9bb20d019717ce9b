#include "kernel/timers.h"

#include "base/clock.h"
#include "base/macros.h"

#define CANDIDATES 1000
/* Its multiples, less their whole part, spread evenly between 0 and 1. */
#define GOLDEN_SECTION 0.6180339887498949
/* A timer that visits this many points of a cycle covers it well enough. */
#define ENOUGH_POINTS 1000

/*
 * How nearly a period is a simple fraction of a cycle: the largest term of their ratio's continued
 * fraction. A term of N means that the ticks return to almost the same points N times. For a
 * multiple or a divisor of the cycle, the terms are at most about that many times larger.
 */
static uint64_t resonance(uint64_t period, uint64_t cycle)
{
	uint64_t larger = MIN(period, cycle), smaller = MAX(period, cycle) % larger;
	uint64_t points = MAX(cycle / period, 1UL), earlier = cycle > period, worst = 0;

	while (points < ENOUGH_POINTS) {
		if (!smaller)
			return UINT64_MAX;

		uint64_t term = larger / smaller, rest = larger % smaller;
		uint64_t next = term * points + earlier;

		worst = MAX(worst, term);
		larger = smaller;
		smaller = rest;
		earlier = points;
		points = next;
	}
	return worst;
}

/* It stops as soon as it has reached `limit`. */
static uint64_t worst_resonance(const struct timers *timers, uint64_t period, uint64_t limit)
{
	const uint64_t cycles[] = { period, MILLISECOND, 10 * MILLISECOND, 100 * MILLISECOND,
				    SECOND / 60 };
	uint64_t worst = 0;

	for (size_t i = 0; i < ARRAY_SIZE(cycles) && worst < limit; i++)
		for (size_t timer = 0; timer < TIMERS_PER_CPU; timer++)
			worst = MAX(worst, resonance(timers->periods[timer], cycles[i]));
	return worst;
}

/* The first timer takes `share` of the samples. */
static struct timers split(uint64_t period, double share)
{
	double first = (double)(uint64_t)((double)period / share);
	double second = 1 / (1 / (double)period - 1 / first);

	return (struct timers){ { (uint64_t)first, (uint64_t)(2 * second + 1) / 2 } };
}

/* Each gets a third of the samples at least, so a cycle that fits one leaves the other's right. */
struct timers timers_choose(unsigned int frequency)
{
	uint64_t period = SECOND / frequency, least = UINT64_MAX;
	struct timers best = split(period, GOLDEN_SECTION);

	for (int i = 1; i <= CANDIDATES; i++) {
		double step = i * GOLDEN_SECTION;
		struct timers timers = split(period, (3 + step - (int)step) / 6);
		uint64_t worst = worst_resonance(&timers, period, least);

		if (worst < least) {
			least = worst;
			best = timers;
		}
	}
	return best;
}
