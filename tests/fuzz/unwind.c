/* An ELF file: its unwind data, the code that has none, its symbols, DWARF and runtime. */
#include "elf/inspect.h"
#include "elf/names.h"
#include "elf/rows.h"
#include "fuzz.h"
#include "runtimes/runtime.h"

#define NAMED_OFFSETS 32

/* runtime_detect() stops at the first, and seeds/runtimes.s has them all. */
static void detect_each(const struct elf_file *file)
{
	const struct runtime *runtime;

	for (uint32_t id = 1; file->elf && (runtime = runtime_by_id(id)); id++)
		if (runtime->detect)
			runtime->detect(file, &(struct runtime_file){}, &(uint64_t){ 0 });
}

static void name_code(struct object *object)
{
	const struct elf_section *text = elf_file_section(&object->files[OBJECT_MAIN], ".text");
	GElf_Shdr code = text ? text->header : (GElf_Shdr){ .sh_offset = 4096, .sh_size = 1024 };
	scoped_buffer answer = {};

	for (uint64_t i = 0; i < NAMED_OFFSETS; i++)
		names_write(object, code.sh_offset + code.sh_size / NAMED_OFFSETS * i, 0, &answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = as_file(data, size);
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
	name_code(object);
	detect_each(&object->files[OBJECT_MAIN]);
	object_destroy(object);
	return 0;
}
