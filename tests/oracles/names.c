/*
 * names FILE [DEBUG-FILE]: for each hex address on stdin, prints "NAME\tFILE:LINE" for each frame,
 * innermost first, and then an empty line.
 */
#include "elf/names.h"

#include "base/text.h"
#include "oracle.h"

static uint64_t offset_of(const struct elf_file *file, uint64_t address)
{
	return elf_file_at(file, address).base - file->bytes.base;
}

int main(int argc, char **argv)
{
	struct object *object = open_object(argv[1], argc > 2 ? argv[2] : NULL);
	scoped_buffer answer = {};
	struct names names = {};
	char line[64];

	while (fgets(line, sizeof(line), stdin)) {
		buffer_clear(&answer);
		names_write(object,
			    offset_of(&object->files[OBJECT_MAIN], strtoull(line, NULL, 16)), 0,
			    &answer);

		struct cursor c = cursor_over(answer.items, answer.count);

		if (answer_read_names(&c, &names))
			vec_for_each(name, &names.list)
				printf("%s\t%s:%u\n", name->full_function,
				       text_basename(name->file), name->line);
		puts("");
	}
	free(names.list.items);
	object_destroy(object);
	return 0;
}
