#include "process/sideband_record.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/macros.h"
#include "base/text.h"

#define MMAP_BUILD_ID_SIZE 20

/* As the kernel packs a device number. */
static uint32_t kernel_dev(uint32_t major, uint32_t minor)
{
	return major << 20 | minor;
}

/* As in BPF, shared memory counts as anonymous: a JIT maps it twice, to write it and to run it. */
static void drop_shared_memory(struct mapping *mapping, bool is_shared)
{
	if (is_shared && text_ends_with(mapping->path, " (deleted)")) {
		mapping->inode = (struct inode_key){};
		mapping->build_id = (struct build_id){};
	}
}

static void parse_mmap(struct cursor *c, bool has_build_id, struct sideband_record *record)
{
	struct mapping *mapping = &record->mapping;

	record->pid = cursor_u32(c);
	cursor_u32(c); /* the thread */
	mapping->start = cursor_u64(c);
	mapping->end = mapping->start + cursor_u64(c);
	mapping->offset = cursor_u64(c);
	mapping->time = record->time;
	if (has_build_id) {
		uint8_t size = cursor_u32(c) & 0xff;

		mapping->build_id.size = MIN(size, MMAP_BUILD_ID_SIZE);
		cursor_copy(c, mapping->build_id.bytes, MMAP_BUILD_ID_SIZE);
	} else {
		uint32_t major = cursor_u32(c);

		mapping->inode.dev = kernel_dev(major, cursor_u32(c));
		mapping->inode.ino = cursor_u64(c);
		mapping->inode.generation = cursor_u64(c);
	}
	cursor_u32(c); /* the protection */

	bool is_shared = cursor_u32(c) & MAP_SHARED;

	mapping->path = cursor_string(c);
	drop_shared_memory(mapping, is_shared);
	record->type = SIDEBAND_MMAP;
}

static void parse_task(struct cursor *c, bool is_fork, struct sideband_record *record)
{
	record->pid = cursor_u32(c);
	record->parent = cursor_u32(c);
	if (cursor_u32(c) == record->pid)
		record->type = is_fork ? SIDEBAND_FORK : SIDEBAND_EXIT;
}

static void parse_kernel_symbol(struct cursor *c, struct sideband_record *record)
{
	record->mapping.start = cursor_u64(c);
	record->mapping.end = record->mapping.start + cursor_u32(c);
	cursor_u16(c); /* its kind */
	if (!(cursor_u16(c) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		record->type = SIDEBAND_KERNEL_SYMBOL;
	record->mapping.path = cursor_string(c);
}

void sideband_record_parse(const void *bytes, size_t size, bool build_ids,
			   struct sideband_record *record)
{
	struct cursor whole = cursor_over(bytes, size);
	struct cursor c = cursor_take(&whole, size - sizeof(record->time));
	struct perf_event_header header;

	*record = (struct sideband_record){ .time = cursor_u64(&whole) };
	cursor_copy(&c, &header, sizeof(header));
	switch (header.type) {
	case PERF_RECORD_MMAP2:
		parse_mmap(&c, build_ids && (header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID), record);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		parse_task(&c, header.type == PERF_RECORD_FORK, record);
		break;
	case PERF_RECORD_COMM:
		record->pid = cursor_u32(&c);
		if (header.misc & PERF_RECORD_MISC_COMM_EXEC)
			record->type = SIDEBAND_EXEC;
		break;
	case PERF_RECORD_KSYMBOL:
		parse_kernel_symbol(&c, record);
		break;
	}
	if (c.failed)
		record->type = SIDEBAND_OTHER;
}

/* Reads a number and the one byte after it. */
static uint64_t next_field(const char **at, int base)
{
	char *end;
	uint64_t value = strtoull(*at, &end, base);

	*at = end + (*end != '\0');
	return value;
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
bool mapping_parse_line(const char *line, struct mapping *mapping)
{
	*mapping = (struct mapping){};
	mapping->start = next_field(&line, 16);
	mapping->end = next_field(&line, 16);
	if (strnlen(line, 5) < 5 || line[2] != 'x')
		return false;

	bool is_shared = line[3] == 's';

	line += 5;
	mapping->offset = next_field(&line, 16);

	uint32_t major = next_field(&line, 16);

	mapping->inode.dev = kernel_dev(major, next_field(&line, 16));
	mapping->inode.ino = next_field(&line, 10);
	mapping->path = line + strspn(line, " ");
	drop_shared_memory(mapping, is_shared);
	return true;
}
