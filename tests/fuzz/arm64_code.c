/* Built with arm64's headers, whatever this machine is. Rules have one size on both. */
#include "fuzz.h"

#define arch_add_gap arm64_add_gap
#include "elf/arm64/gap_flow.c" /* NOLINT(bugprone-suspicious-include) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor code = cursor_over(data, size);
	scoped_vec struct rows rows = { .start = 4096, .end = 4096 + size };
	scoped_buffer packed = {};

	arm64_add_gap(&code, rows.start, NULL, true, &rows);
	rows_pack(&rows, &packed);
	assert(answer_rows_are_sound(packed.items, packed.count));
	return 0;
}
