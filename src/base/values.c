#include "base/values.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/mem.h"

#define DAY (86400 * SECOND)
#define DIGITS "0123456789."

struct unit {
	const char *suffix;
	uint64_t size;
};

static bool parse_scaled(const char *text, const struct unit *units,
			 int (*compare)(const char *, const char *), uint64_t most, uint64_t *value)
{
	size_t digits = strspn(text, DIGITS);
	char *end;
	double number = strtod(text, &end);

	for (; digits && end == text + digits && units->suffix; units++) {
		double scaled = number * (double)units->size;

		if (!compare(end, units->suffix) && scaled <= (double)most &&
		    (scaled >= 1 || number == 0)) {
			*value = (uint64_t)scaled;
			return true;
		}
	}
	return false;
}

bool value_parse_duration(const char *text, uint64_t *duration)
{
	static const struct unit units[] = {
		{ "", SECOND },	       { "s", SECOND },
		{ "ms", MILLISECOND }, { "us", MICROSECOND },
		{ "m", 60 * SECOND },  { "h", 3600 * SECOND },
		{ "d", DAY },	       {},
	};

	const char *rest = text;

	/* In a compound one, each part has its unit. */
	for (*duration = 0; *rest;) {
		size_t digits = strspn(rest, DIGITS),
		       length = digits + strcspn(rest + digits, DIGITS);
		scoped_free char *part = mem_strndup(rest, length);
		uint64_t value;

		if ((length == digits && rest != text) ||
		    !parse_scaled(part, units, strcmp, 366 * DAY - *duration, &value))
			return false;
		*duration += value;
		rest += length;
	}
	return *text;
}

bool value_parse_size(const char *text, uint64_t *size)
{
	static const struct unit units[] = {
		{ "", 1 },	{ "B", 1 },    { "K", KIB },   { "KB", KIB },
		{ "KiB", KIB }, { "M", MIB },  { "MB", MIB },  { "MiB", MIB },
		{ "G", GIB },	{ "GB", GIB }, { "GiB", GIB }, {},
	};

	return parse_scaled(text, units, strcasecmp, 1UL << 50, size);
}

/* Returns what follows the decimals, if there are any. `text` may be NULL. */
static char *parse_fraction(char *text, uint64_t *fraction)
{
	*fraction = 0;
	if (text && *text == '.')
		for (uint64_t place = SECOND / 10; *++text >= '0' && *text <= '9'; place /= 10)
			*fraction += (*text - '0') * place;
	return text;
}

static bool parse_time_of_day(const char *text, time_t now, time_t *seconds, uint64_t *fraction)
{
	struct tm day;

	localtime_r(&now, &day);
	day.tm_sec = 0;

	const char *rest = strptime(text, "%H:%M", &day);

	if (rest && *rest)
		rest = parse_fraction(strptime(rest, ":%S", &day), fraction);
	for (int back = 0; rest && !*rest && back < 2; back++) {
		struct tm then = day;

		then.tm_mday -= back;
		then.tm_isdst = -1;
		if ((*seconds = mktime(&then)) <= now)
			return true;
	}
	return false;
}

/* With no zone it is local. */
static bool parse_date(const char *text, time_t *seconds, uint64_t *fraction)
{
	struct tm date = { .tm_isdst = -1 };
	char *rest = strptime(text, "%Y-%m-%d", &date);

	if (!rest || !*rest || !strchr("Tt ", *rest) ||
	    !(rest = strptime(rest + 1, "%H:%M", &date)))
		return false;
	if (*rest == ':' && !(rest = strptime(rest, ":%S", &date)))
		return false;
	rest = parse_fraction(rest, fraction);

	bool has_zone = *rest;

	if (has_zone && strcasecmp(rest, "z") != 0 &&
	    (!(rest = strptime(rest, "%z", &date)) || *rest))
		return false;

	long offset = date.tm_gmtoff;

	*seconds = has_zone ? timegm(&date) - offset : mktime(&date);
	return *seconds > 0 && (uint64_t)*seconds < INT64_MAX / SECOND;
}

bool value_parse_time(const char *text, uint64_t now, uint64_t *time)
{
	uint64_t ago, part = 0;
	time_t seconds;

	if (value_parse_duration(text, &ago))
		*time = now - ago;
	else if (parse_time_of_day(text, (time_t)(now / SECOND), &seconds, &part) ||
		 parse_date(text, &seconds, &part))
		*time = seconds * SECOND + part;
	else
		return false;
	return true;
}
