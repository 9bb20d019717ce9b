/*
 * names FILE [DEBUG-FILE]: for each hex address on stdin, prints "NAME\tFILE:LINE" for each frame,
 * innermost first, and then an empty line. Split DWARF comes from FILE.dwp, or from where it was
 * written.
 */
#include "elf/names.h"

#include "base/text.h"
#include "oracle.h"

static uint64_t offset_of(const struct elf_file *file, uint64_t address)
{
	return elf_file_at(file, address).base - file->bytes.base;
}

static bool name_offset(struct object *object, uint64_t offset, struct buffer *answer,
			struct names *names)
{
	buffer_clear(answer);
	names_write(object, offset, 0, answer);

	struct cursor c = cursor_over(answer->items, answer->count);

	return answer_read_names(&c, names);
}

static int open_split(const char *path, const struct split_ref *unit)
{
	int package = fs_open(O_RDONLY, "%s.dwp", path);

	return package >= 0 ? package
			    : fs_open(O_RDONLY, "%s/%s",
				      unit->name[0] == '/' ? "" : unit->directory, unit->name);
}

int main(int argc, char **argv)
{
	struct object *object = open_object(argv[1], argc > 2 ? argv[2] : NULL);
	scoped_buffer answer = {};
	struct names names = {};
	char line[64];

	while (fgets(line, sizeof(line), stdin)) {
		uint64_t offset = offset_of(&object->files[OBJECT_MAIN], strtoull(line, NULL, 16));
		bool is_named = name_offset(object, offset, &answer, &names);

		if (is_named && names.missing.id) {
			object_set_split(object, open_split(argv[1], &names.missing), 0);
			is_named = name_offset(object, offset, &answer, &names);
		}
		if (is_named)
			vec_for_each(name, &names.list)
				printf("%s\t%s:%u\n", name->full_function,
				       text_basename(name->file), name->line);
		puts("");
	}
	free(names.list.items);
	object_destroy(object);
	return 0;
}
