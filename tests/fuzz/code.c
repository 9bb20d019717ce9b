/* The analysis of instructions. It is built for arm64 too, whatever this machine is. */
#include "elf/flow.h"
#include "elf/generated.h"
#include "fuzz.h"

#define START 4096

static struct cursor input;

static struct cursor read_code(struct code_source *source, uint64_t address)
{
	return cursor_at(&input, address - START);
}

static bool read_memory(void *memory, uint64_t address, void *bytes, size_t size)
{
	struct cursor at = read_code(NULL, address);

	return cursor_copy(&at, bytes, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct code_source source = {
		size % 8 == 7 ? 4 : 8, START, read_code, read_code, NULL, NULL
	};
	scoped_vec struct rows rows = { .start = START, .end = START + size };
	scoped_flow flow = flow_create(&source);
	scoped_buffer packed = {};

	input = cursor_over(data, size);
	flow_add_rows(flow, rows.start, rows.end, &rows);
	rows_pack(&rows, &packed);
	assert(answer_rows_are_sound(packed.items, packed.count));
	generated_add_rules(read_memory, NULL, source.word, START + size / 8 * 4, &packed);
	return 0;
}
