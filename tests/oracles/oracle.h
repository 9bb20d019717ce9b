/* What the oracles share: a binary opened as the parser would get it, through its snapshot. */
#pragma once

#include <sys/mman.h>

#include "base/fs.h"
#include "elf/inspect.h"
#include "elf/object.h"
#include "elf/rows.h"

#define unwind_word(words, index) (((const uint32_t *)(words))[index])
#include "bpf/unwind/search.h"

/* `debug_path` may be NULL. */
static inline struct object *open_object(const char *path, const char *debug_path)
{
	scoped_fd original = fs_open(O_RDONLY, "%s", path);
	scoped_fd snapshot = memfd_create("snapshot", 0);
	struct object_info info;

	if (original < 0 || ftruncate(snapshot, lseek(original, 0, SEEK_END))) {
		perror(path);
		exit(2);
	}
	inspect_file(original, snapshot, &info);

	int fds[OBJECT_FILES] = {
		take_fd(info.flags & OBJECT_COPIED ? &snapshot : &original),
		debug_path ? fs_open(O_RDONLY, "%s", debug_path) : -1,
		-1,
	};

	return object_create(fds, &info.go);
}

/* Searches packed rows, as the kernel does. It keeps the last chunk. */
struct rule_reader {
	struct object *object;
	struct buffer packed;
	uint64_t chunk;
};

static inline struct rule rule_at(struct rule_reader *reader, uint64_t offset)
{
	struct packed_rows head;
	struct rule rule;

	if (!reader->packed.count || reader->chunk != offset >> CHUNK_SHIFT) {
		reader->chunk = offset >> CHUNK_SHIFT;
		buffer_clear(&reader->packed);
		object_rows(reader->object, reader->chunk, &reader->packed);
		if (!answer_rows_are_sound(reader->packed.items, reader->packed.count))
			abort();
	}
	memcpy(&head, reader->packed.items, sizeof(head));

	const uint32_t *words = (const uint32_t *)(reader->packed.items + sizeof(head));
	struct chunk chunk = { CHUNK_ROWS, 0, head.rule_count * RULE_WORDS, head.row_count };

	memcpy(&rule, words + unwind_search(words, &chunk, offset), sizeof(rule));
	return rule;
}
