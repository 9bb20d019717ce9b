/* Go's table, as the one segment of a file, with its inline trees in the same bytes. */
#include "elf/go_rows.h"
#include "fuzz.h"

#define BASE 0x400000
#define ADDRESSES 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	GElf_Phdr segment = {
		.p_type = PT_LOAD, .p_vaddr = BASE, .p_filesz = size, .p_memsz = size
	};
	struct elf_file file = { .bytes = cursor_over(data, size), .segments = { &segment, 1, 1 } };
	struct go_table table;

	if (!go_table_init(&table, &file, &(struct go_location){ BASE, BASE, BASE }))
		return 0;

	scoped_vec struct rows rows = { .start = table.start, .end = table.start + 8192 };
	scoped_vec source_frame_vec frames = {};
	uint64_t table_size, funcdata_size;

	go_table_extent(&table, &table_size, &funcdata_size);
	go_table_inlining_is_sound(&table);
	go_add_rows(&table, &rows);
	for (uint64_t i = 0; i < ADDRESSES; i++, frames.count = 0)
		go_table_frames(&table, table.start + i * 61, &frames);
	return 0;
}
