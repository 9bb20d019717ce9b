#include "capture/codes.h"

#include <limits.h>

#include "base/fs.h"
#include "base/hash.h"
#include "base/text.h"

#define MAX_SOURCE (4 * MIB)
#define MAX_QUALIFIED 65536

static void destroy_code(void *value)
{
	struct code *code = value;

	free(code->name);
	free(code->file);
	free(code);
}

void codes_deinit(struct codes *codes)
{
	map_deinit_with(&codes->by_id, destroy_code);
	map_deinit_with(&codes->qualified, free);
}

/* From characters of `width` bytes each. */
static char *read_text(struct cursor *bytes, size_t size, size_t width)
{
	struct cursor characters = cursor_take(bytes, size);
	struct buffer text = {};

	buffer_clear(&text);
	while (width && width <= 4 && cursor_left(&characters) >= width)
		text_add_character(&text, cursor_uint(&characters, width));
	return text.items;
}

static bool read_source(struct finder *finder, const struct code_record *record, const char *path,
			struct buffer *source)
{
	scoped_fd root = finder_open_held_root(finder, record->place, (pid_t)record->pid);
	scoped_fd cwd = *path == '/' ? -1 : fs_open(O_PATH, "/proc/%u/cwd", record->pid);
	char directory[PATH_MAX] = "";

	if (cwd >= 0)
		fs_path_of(cwd, directory);

	scoped_fd fd = fs_open_in_root(root, "%s/%s", directory, path);

	return fd >= 0 && !fs_read_fd(fd, MAX_SOURCE, source);
}

static void qualify(struct codes *codes, struct finder *finder, const struct code_record *record,
		    struct code *code)
{
	uint64_t key = hash_u64(hash_u64(record->place, code->first_line),
				hash_u64(hash_string(code->file), hash_string(code->name)));
	scoped_buffer source = {};
	scoped_buffer qualified = {};

	if (!map_get(&codes->qualified, key)) {
		bool found = text_ends_with(code->file, ".py") &&
			     read_source(finder, record, code->file, &source) &&
			     code->runtime->qualify(source.items, code->name, code->first_line,
						    &qualified);

		if (codes->qualified.count >= MAX_QUALIFIED)
			map_deinit_with(&codes->qualified, free);
		map_set(&codes->qualified, key, mem_strdup(found ? qualified.items : code->name));
	}
	free(code->name);
	code->name = mem_strdup(map_get(&codes->qualified, key));
}

void codes_add(struct codes *codes, struct finder *finder, const struct code_record *record,
	       uint32_t epoch)
{
	struct cursor bytes = cursor_over(record->bytes, sizeof(record->bytes));
	struct code *code = map_get(&codes->by_id, record->id);
	const struct runtime *runtime = runtime_of(record->kind);

	if (!code && runtime) {
		code = mem_zalloc(sizeof(*code) + record->lines_size);
		*code = (struct code){ .runtime = runtime,
				       .version = record->version,
				       .first_line = record->first_line,
				       .lines_size = record->lines_size };
		code->name = read_text(&bytes, record->name_size, record->name_width);
		code->file = read_text(&bytes, record->file_size, record->file_width);
		cursor_copy(&bytes, code->lines, code->lines_size);
		if (runtime->needs_source(code->version))
			qualify(codes, finder, record, code);
		map_set(&codes->by_id, record->id, code);
	}
	if (code)
		code->epoch = epoch;
}

static bool drop_if_older(void *code, void *epoch)
{
	if (((struct code *)code)->epoch >= *(uint32_t *)epoch)
		return false;
	destroy_code(code);
	return true;
}

void codes_sweep(struct codes *codes, uint32_t epoch)
{
	map_remove_if(&codes->by_id, drop_if_older, &epoch);
}
