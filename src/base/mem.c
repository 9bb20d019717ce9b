#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *mem_check(void *memory)
{
	if (!memory) {
		fputs("ctrprof: out of memory\n", stderr);
		exit(1);
	}
	return memory;
}

void *mem_zalloc(size_t size)
{
	return mem_check(calloc(1, size ?: 1));
}

void *mem_resize(void *old, size_t count, size_t size)
{
	return mem_check(reallocarray(old, count ?: 1, size));
}

void *mem_dup(const void *bytes, size_t size)
{
	return memcpy(mem_resize(NULL, size, 1), bytes, size);
}

char *mem_strndup(const char *text, size_t length)
{
	return mem_check(strndup(text, length));
}

char *mem_strdup(const char *text)
{
	return text ? mem_check(strdup(text)) : NULL;
}

char *mem_printf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return mem_check(text);
}
