#include "symbolize/jit_files.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/mem.h"
#include "runtimes/runtime.h"

#define BLOCK (64 * KIB)
#define JITDUMP_MAGIC 0x4a695444
#define MAX_JITDUMP_RECORDS 8192 /* in one call */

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

static void add_symbol(struct buffer *changes, uint64_t start, uint64_t size, const char *name,
		       size_t length)
{
	scoped_free char *text = mem_strndup(name, MIN(length, MAX_JIT_NAME));
	struct jit_change change = { JIT_ADD, runtime_split_jit_name(text), start, size, 0 };

	buffer_add(changes, &change, sizeof(change));
	buffer_add(changes, text, strlen(text) + 1);
}

/* START SIZE NAME, the first two in hex, with or without 0x. */
static void read_line(char *line, struct buffer *changes)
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
	add_symbol(changes, numbers[0], numbers[1], line, strcspn(line, "\r"));
}

bool perf_map_read(int fd, uint64_t *position, struct buffer *changes)
{
	uint64_t size = size_of(fd, position);
	bool in_line = size - MIN(size, *position) > MAX_JIT_BACKLOG;
	scoped_free char *block = mem_resize(NULL, 1, BLOCK + 1);
	uint64_t start = in_line ? size - MAX_JIT_BACKLOG : *position;

	if (in_line)
		buffer_add(changes, &(struct jit_change){ .kind = JIT_SKIP },
			   sizeof(struct jit_change));
	for (uint64_t at = start; at < size;) {
		if (at - start >= MAX_JIT_READ)
			return true;

		ssize_t got = pread(fd, block, MIN(BLOCK, size - at), (off_t)at);
		char *line = block, *end;

		for (; got > 0 && (end = memchr(line, '\n', block + got - line)); line = end + 1) {
			*end = '\0';
			if (!in_line)
				read_line(line, changes);
			in_line = false;
		}
		if (line > block) {
			at += line - block;
		} else if (got == BLOCK) { /* of a line this long, the start is enough */
			block[BLOCK] = '\0';
			if (!in_line)
				read_line(block, changes);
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
static void read_record(uint32_t type, struct cursor c, struct buffer *changes)
{
	cursor_bytes(&c, 16); /* the pid, the thread, and the address as the kernel sees it */

	uint64_t address = cursor_u64(&c);

	if (type == CODE_LOAD) {
		uint64_t size = cursor_u64(&c);

		cursor_u64(&c); /* its number */

		size_t length = cursor_left(&c);

		if (length)
			add_symbol(changes, address, size, cursor_bytes(&c, length), length);
	} else if (type == CODE_MOVE) {
		struct jit_change change = { .kind = JIT_MOVE, .from = address };

		change.start = cursor_u64(&c);
		change.size = cursor_u64(&c);
		if (!c.failed)
			buffer_add(changes, &change, sizeof(change));
	}
}

bool jitdump_read(int fd, uint64_t *position, struct buffer *changes)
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
				    changes);
		*position += length;
	}
	return false;
}
