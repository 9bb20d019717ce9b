/* An ELF file: its unwind data, the code that has none, its symbols, stubs and runtime. */
#include "elf/inspect.h"
#include "elf/object.h"
#include "elf/plt.h"
#include "elf/rows.h"
#include "fuzz.h"
#include "runtimes/runtime.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = as_file(data, size);
	scoped(symtab_deinit) struct symtab symtab = {};
	scoped_buffer rows = {};
	struct object_info info;

	scoped_fd snapshot = as_file(data, 0);

	runtime_detect(fd, &(struct runtime_file){});
	inspect_file(fd, snapshot, &info);

	struct object *object = object_create((int[OBJECT_FILES]){ fd, -1, -1 }, &info.go);

	for (uint64_t offset = 0; offset <= OFFSET_IN_GAP; offset += OFFSET_IN_GAP) {
		buffer_clear(&rows);
		object_rows(object, offset >> CHUNK_SHIFT, &rows);
		assert(answer_rows_are_sound(rows.items, rows.count));
	}
	symtab_add_file(&symtab, &object->files[OBJECT_MAIN]);
	symtab_finish(&symtab);
	plt_add_symbols(&symtab, &object->files[OBJECT_MAIN]);
	object_destroy(object);
	return 0;
}
