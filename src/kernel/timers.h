/*
 * The periods of the timers that sample a CPU.
 *
 * A cpu-clock event fires at exact multiples of its period. A workload that also runs by the clock
 * would be sampled at the same few points of its cycle, however long the run. So each CPU has two
 * timers whose rates add up to the frequency, and whose periods fit no likely cycle. There are as
 * many interrupts as with one, and a sample still stands for 1/frequency of a second.
 *
 * Turned down:
 * - Random periods through PERF_EVENT_IOC_PERIOD. Each call interrupts the CPU and discards the
 *   time since the last sample, and nothing would make the calls while a recorder's daemon is dead.
 * - One faster timer, of whose ticks the program drops some. That takes more interrupts, and may
 *   exceed kernel.perf_event_max_sample_rate.
 */
#pragma once

#include <stdint.h>

#define TIMERS_PER_CPU 2

struct timers {
	uint64_t periods[TIMERS_PER_CPU];
};

/* A frequency always gives the same periods. */
struct timers timers_choose(unsigned int frequency);
