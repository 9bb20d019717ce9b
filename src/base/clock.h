/* Times and durations are nanoseconds in a uint64_t. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define MICROSECOND 1000UL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* That long before now; or 0, just after the machine has booted. */
static inline uint64_t clock_ago(uint64_t duration)
{
	uint64_t now = clock_now();

	return now > duration ? now - duration : 0;
}

/* A timeout for poll(), rounded up. */
static inline int clock_ms_until(uint64_t deadline)
{
	uint64_t now = clock_now();
	uint64_t ms = deadline > now ? (deadline - now - 1) / MILLISECOND + 1 : 0;

	return ms > INT32_MAX ? INT32_MAX : (int)ms;
}

static inline double clock_seconds(uint64_t duration)
{
	return (double)duration / SECOND;
}

#define CLOCK_TEXT_SIZE 64

/* To about three digits, such as "0.25 ms", "48 ms" or "1.5 s". Returns `text`. */
static inline const char *clock_format_duration(uint64_t duration, char text[CLOCK_TEXT_SIZE])
{
	bool is_short = duration < SECOND - MILLISECOND / 2;
	double value = clock_seconds(duration) * (is_short ? 1000 : 1);

	snprintf(text, CLOCK_TEXT_SIZE, "%.*f %s",
		 value < 1    ? 2
		 : value < 10 ? 1
			      : 0,
		 value, is_short ? "ms" : "s");
	return text;
}

/* A time since the epoch, in the local zone. Returns `text`. */
static inline const char *clock_format(uint64_t time, char text[CLOCK_TEXT_SIZE])
{
	time_t seconds = (time_t)(time / SECOND);
	struct tm local;

	strftime(text, CLOCK_TEXT_SIZE, "%F %T %Z", localtime_r(&seconds, &local));
	return text;
}
