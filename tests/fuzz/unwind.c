/* An ELF file: its unwind data, the code that has none, its symbols, stubs and runtime. */
#include "fuzz.h"
#include "elf/inspect.h"
#include "elf/object.h"
#include "elf/plt.h"
#include "elf/rows.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = as_file(data, size);
	scoped(symtab_deinit) struct symtab symtab = {};
	scoped_buffer rows = {};
	struct object_info info;

	inspect_file(fd, -1, false, &info);

	struct object *object = object_create((int[OBJECT_FILES]){ fd, -1, -1 }, &info.go);

	object_rows(object, 0, &rows);
	assert(answer_rows_are_sound(rows.items, rows.count));
	symtab_add_file(&symtab, &object->files[OBJECT_MAIN]);
	symtab_finish(&symtab);
	plt_add_symbols(&symtab, &object->files[OBJECT_MAIN]);
	object_destroy(object);
	return 0;
}
