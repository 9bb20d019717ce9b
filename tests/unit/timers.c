#include "kernel/timers.h"
#include "base/clock.h"
#include "unit.h"

#define HIGHEST_FREQUENCY 100000
#define SAMPLES 1000

/* Every low one, and then enough of the others. */
#define for_each_frequency(frequency)                                                              \
	for (unsigned int frequency = 1; (frequency) <= HIGHEST_FREQUENCY;                         \
	     (frequency) += (frequency) < 200	 ? 1                                               \
			    : (frequency) < 2000 ? 25                                              \
						 : 1000)

/* Of that many ticks, those that come in the first fifth of a cycle. */
static unsigned int ticks_in_fifth(uint64_t period, unsigned int ticks, uint64_t cycle)
{
	uint64_t phase = next_random() % cycle;
	unsigned int count = 0;

	for (unsigned int i = 0; i < ticks; i++)
		count += (phase + i * period) % cycle < cycle / 5;
	return count;
}

/* For a cycle that repeats that many times in `span`. */
static void check_cycle(unsigned int frequency, const struct timers *timers, uint64_t span,
			unsigned int times)
{
	uint64_t duration = SAMPLES * (SECOND / frequency);
	unsigned int count = 0;

	if (duration * times < 20 * span)
		return;
	for (size_t i = 0; i < TIMERS_PER_CPU; i++)
		count += ticks_in_fifth(timers->periods[i] * times, duration / timers->periods[i],
					span);
	/* Random samples would be this far off in one run of 600. */
	if (count < SAMPLES * 16 / 100 || count > SAMPLES * 24 / 100)
		fail_msg("at %u Hz, a fifth of a cycle of %lu ns gets %u of %u samples", frequency,
			 span / times, count, SAMPLES);
}

TEST(the_rates_add_up_to_the_frequency)
{
	for_each_frequency(frequency) {
		struct timers timers = timers_choose(frequency);
		double rate = 0;

		for (size_t i = 0; i < TIMERS_PER_CPU; i++)
			rate += 1 / clock_seconds(timers.periods[i]);
		assert_float_equal(rate * clock_seconds(SECOND / frequency), 1, 0.0001);
	}
}

TEST(no_multiple_or_divisor_of_the_period_and_no_round_cycle_keeps_step)
{
	static const unsigned int hertz[] = { 1,  2,   4,   5,	 10,  20,  25,	 30,   50,
					      60, 100, 120, 200, 250, 500, 1000, 2000, 10000 };

	for_each_frequency(frequency) {
		struct timers timers = timers_choose(frequency);

		for (unsigned int times = 1; times <= 10; times++) {
			check_cycle(frequency, &timers, SECOND / frequency * times, 1);
			check_cycle(frequency, &timers, SECOND / frequency, times);
		}
		for (size_t i = 0; i < ARRAY_SIZE(hertz); i++)
			check_cycle(frequency, &timers, SECOND, hertz[i]);
	}
}

RUN_TESTS(T(the_rates_add_up_to_the_frequency),
	  T(no_multiple_or_divisor_of_the_period_and_no_round_cycle_keeps_step))
