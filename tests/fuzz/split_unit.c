/* A .dwo or .dwp, for the skeletons of a program that is sound. */
#include "elf/split_unit.h"

#include "base/fs.h"
#include "elf/names.h"
#include "fuzz.h"

static void name_code(const char *program, const uint8_t *data, size_t size)
{
	int fds[OBJECT_FILES] = { fs_open(O_RDONLY, BUILD_DIRECTORY "/workloads/%s", program), -1,
				  -1 };
	struct object *object = object_create(fds, &(struct go_location){});
	const struct elf_section *text = elf_file_section(&object->files[OBJECT_MAIN], ".text");
	scoped_buffer answer = {};

	assert(text);
	object_set_split(object, as_file(data, size), 1);
	split_unit_is_in(&object->split, 1);
	for (uint64_t at = 0; at < text->header.sh_size; at += 8)
		names_write(object, text->header.sh_offset + at, 0, &answer);
	object_destroy(object);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	name_code("inlined-split4", data, size);
	name_code("inlined-split5", data, size);
	return 0;
}
