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

/* Searches packed rows, as the kernel does. It keeps the last chunk of each of the two kinds. */
struct rule_reader {
	struct object *object;
	struct read_chunk {
		struct buffer packed;
		uint64_t index;
	} chunks[2];
};

static inline struct rule rule_in_chunk(struct object *object, struct read_chunk *read,
					uint64_t offset)
{
	struct packed_rows head;
	struct rule rule;

	if (!read->packed.count || read->index != offset >> CHUNK_SHIFT) {
		read->index = offset >> CHUNK_SHIFT;
		buffer_clear(&read->packed);
		object_rows(object, read->index, &read->packed);
		if (!answer_rows_are_sound(read->packed.items, read->packed.count))
			abort();
	}
	memcpy(&head, read->packed.items, sizeof(head));

	const uint32_t *words = (const uint32_t *)(read->packed.items + sizeof(head));
	struct chunk chunk = { CHUNK_ROWS, 0, head.rule_count * RULE_WORDS, head.row_count };

	memcpy(&rule, words + unwind_search(words, &chunk, offset), sizeof(rule));
	return rule;
}

static inline struct rule rule_at(struct rule_reader *reader, uint64_t offset)
{
	struct rule rule = rule_in_chunk(reader->object, reader->chunks, offset);

	return rule.kind == RULE_GAP
		       ? rule_in_chunk(reader->object, &reader->chunks[1], offset | OFFSET_IN_GAP)
		       : rule;
}

static inline void rule_reader_deinit(struct rule_reader *reader)
{
	object_destroy(reader->object);
	free(reader->chunks[0].packed.items);
	free(reader->chunks[1].packed.items);
}
