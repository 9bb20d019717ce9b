#include "base/log.h"

#include <stdarg.h>

#include "base/text.h"

#define MAX_HELD (64 * KIB)

static enum log_level log_level = LOG_NORMAL;
static bool progress_shown;
static bool holding;
static struct buffer held;

void log_set_level(enum log_level level)
{
	log_level = level;
}

bool log_enabled(enum log_level level)
{
	return level <= log_level;
}

void log_at(enum log_level level, const char *format, ...)
{
	char text[4096], *rest = text;
	scoped_buffer message = {};
	va_list args;

	if (!log_enabled(level))
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	buffer_add_string(&message, "ctrprof: ");
	for (const char *line; (line = strsep(&rest, "\n"));) {
		text_add_printable(&message, line);
		buffer_add_string(&message, "\n");
	}
	log_progress_end();
	if (!holding)
		fputs(message.items, stderr);
	else if (held.count < MAX_HELD)
		buffer_add_string(&held, message.items);
}

void log_progress(const char *format, ...)
{
	va_list args;

	if (!log_enabled(LOG_NORMAL) || holding || !isatty(STDERR_FILENO))
		return;
	fputs("\r\033[K", stderr);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	progress_shown = true;
}

void log_progress_end(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}

void log_hold(void)
{
	holding = true;
}

void log_release(void)
{
	holding = false;
	if (held.count)
		fputs(held.items, stderr);
	if (held.count >= MAX_HELD)
		log_error("further messages were left out");
	vec_free(&held);
}
