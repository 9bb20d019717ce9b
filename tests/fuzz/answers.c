/* What a parser that has been taken over might answer: rows, names, or what a file is. */
#include "elf/inspect.h"
#include "elf/names.h"
#include "elf/rows.h"
#include "fuzz.h"

#define unwind_word(words, index) (((const uint32_t *)(words))[index])
#include "bpf/unwind/search.h"

static void search_rows(const uint8_t *data, size_t size)
{
	struct packed_rows head;

	memcpy(&head, data, sizeof(head));

	scoped_free uint32_t *words = mem_dup(data + sizeof(head), size - sizeof(head));
	struct chunk chunk = { CHUNK_ROWS, 0, head.rule_count * RULE_WORDS, head.row_count };

	for (uint64_t offset = 0; offset < 1U << CHUNK_SHIFT; offset += 4099)
		assert(unwind_search(words, &chunk, offset) < chunk.rows);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor c = cursor_over(data, size);
	struct object_info info = {};
	struct names names = {};

	if (answer_rows_are_sound(data, size))
		search_rows(data, size);
	while (answer_read_names(&c, &names))
		vec_for_each(name, &names.list)
			assert(strlen(name->function) + strlen(name->full_function) +
				       strlen(name->file) <
			       size);
	free(names.list.items);
	memcpy(&info, data, MIN(size, sizeof(info)));
	answer_sanitise_info(&info);
	assert(strlen(info.debuglink) < sizeof(info.debuglink) && !strchr(info.debuglink, '/'));
	return 0;
}
