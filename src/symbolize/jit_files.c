#include "symbolize/jit_files.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/mem.h"

#define BLOCK (64 * KIB)
#define JITDUMP_MAGIC 0x4a695444
#define MAX_JITDUMP_RECORDS 20000 /* in one call */

/* A file that has shrunk was begun afresh. */
static uint64_t size_of(int fd, uint64_t *position)
{
	struct stat st;

	if (fstat(fd, &st))
		return 0;
	if ((uint64_t)st.st_size < *position)
		*position = 0;
	return st.st_size;
}

/* START SIZE NAME, the first two in hex, with or without 0x. */
static void read_line(char *line, struct jit_symbols *symbols)
{
	uint64_t numbers[2];

	for (int i = 0; i < 2; i++) {
		if (!isxdigit((unsigned char)*line))
			return;
		numbers[i] = strtoull(line, &line, 16);
		if (*line != ' ' && *line != '\t')
			return;
		line += strspn(line, " \t");
	}
	jit_symbols_add(symbols, numbers[0], numbers[1], line, strcspn(line, "\r"));
}

bool perf_map_read(int fd, uint64_t *position, struct jit_symbols *symbols)
{
	uint64_t size = size_of(fd, position);
	bool in_line = size - MIN(size, *position) > MAX_JIT_BACKLOG;
	scoped_free char *block = mem_resize(NULL, 1, BLOCK + 1);
	uint64_t start = in_line ? size - MAX_JIT_BACKLOG : *position;

	for (uint64_t at = start; at < size;) {
		if (at - start >= MAX_JIT_READ)
			return true;

		ssize_t got = pread(fd, block, MIN(BLOCK, size - at), (off_t)at);
		char *line = block, *end;

		for (; got > 0 && (end = memchr(line, '\n', block + got - line)); line = end + 1) {
			*end = '\0';
			if (!in_line)
				read_line(line, symbols);
			in_line = false;
		}
		if (line > block) {
			at += line - block;
		} else if (got == BLOCK) { /* of a line this long, the start is enough */
			block[BLOCK] = '\0';
			if (!in_line)
				read_line(block, symbols);
			in_line = true;
			at += BLOCK;
		} else {
			break;
		}
		*position = at;
	}
	return false;
}

enum {
	CODE_LOAD,
	CODE_MOVE,
};

/* `c` is past the record's header. */
static void read_record(uint32_t type, struct cursor c, struct jit_symbols *symbols)
{
	cursor_bytes(&c, 16); /* the pid, the thread, and the address as the kernel sees it */

	uint64_t address = cursor_u64(&c);

	if (type == CODE_LOAD) {
		uint64_t size = cursor_u64(&c);

		cursor_u64(&c); /* its number */

		size_t length = cursor_left(&c);

		if (length)
			jit_symbols_add(symbols, address, size, cursor_bytes(&c, length), length);
	} else if (type == CODE_MOVE) {
		scoped_free char *name = mem_strdup(jit_symbols_find(symbols, address));
		uint64_t moved = cursor_u64(&c), size = cursor_u64(&c);

		if (name && !c.failed)
			jit_symbols_add(symbols, moved, size, name, strlen(name));
	}
}

bool jitdump_read(int fd, uint64_t *position, struct jit_symbols *symbols)
{
	uint64_t size = size_of(fd, position);
	uint8_t bytes[64 + MAX_JIT_NAME];

	for (int i = 0; *position < size; i++) {
		if (i == MAX_JITDUMP_RECORDS)
			return true;

		ssize_t got = pread(fd, bytes, sizeof(bytes), (off_t)*position);
		struct cursor c = cursor_over(bytes, MAX(got, 0));
		uint32_t type = cursor_u32(&c), length = cursor_u32(&c);

		/* The file's header has its version there, and its length next. */
		if (!*position)
			length = type == JITDUMP_MAGIC ? cursor_u32(&c) : 0;
		else
			cursor_u64(&c); /* the time */
		if (c.failed || length < 16 || length > size - *position)
			break;
		if (*position)
			read_record(type, cursor_take(&c, MIN(cursor_left(&c), length - 16UL)),
				    symbols);
		*position += length;
	}
	return false;
}
