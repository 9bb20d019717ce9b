#include "symbolize/codes.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/text.h"

#define MAX_SOURCE (2 * MIB)
#define MAX_READ_IN_A_SECOND (32 * MIB)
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

/* No more than its size, which for a file of the kernel's is 0. NULL if it cannot be read. */
static char *read_source(struct codes *codes, int root, pid_t pid, const char *path)
{
	scoped_fd cwd = *path == '/' ? -1 : fs_open(O_PATH, "/proc/%d/cwd", pid);
	char directory[PATH_MAX] = "";
	struct stat st;

	if (cwd >= 0)
		fs_path_of(cwd, directory);

	scoped_fd fd = fs_open_in_root(root, "%s/%s", directory, path);

	if (fd < 0 || fstat(fd, &st) || !st.st_size || (size_t)st.st_size > MAX_SOURCE)
		return NULL;

	scoped_free char *source = mem_zalloc(st.st_size + 1);

	codes->bytes_read += st.st_size;
	return read(fd, source, st.st_size) > 0 ? take_ptr(source) : NULL;
}

/* Nothing is remembered if the process is gone, or too much was read: another try may do better. */
static void look_up_source(struct codes *codes, struct finder *finder,
			   const struct code_record *record, const struct code *code, uint64_t key)
{
	if (codes->second != clock_now() / SECOND)
		codes->bytes_read = 0;
	codes->second = clock_now() / SECOND;

	scoped_fd root = codes->bytes_read < MAX_READ_IN_A_SECOND
				 ? finder_open_held_root(finder, record->place, (pid_t)record->pid)
				 : -1;

	if (root < 0)
		return;

	scoped_free char *source = read_source(codes, root, (pid_t)record->pid, code->file);
	scoped_buffer qualified = {};
	bool found =
		source && code->runtime->qualify(source, code->name, code->first_line, &qualified);

	if (codes->qualified.count >= MAX_QUALIFIED)
		map_deinit_with(&codes->qualified, free);
	map_set(&codes->qualified, key, mem_strdup(found ? qualified.items : code->name));
}

static void qualify(struct codes *codes, struct finder *finder, const struct code_record *record,
		    struct code *code)
{
	uint64_t key = hash_u64(hash_u64(record->place, code->first_line),
				hash_u64(hash_string(code->file), hash_string(code->name)));

	if (!map_get(&codes->qualified, key) && text_ends_with(code->file, ".py"))
		look_up_source(codes, finder, record, code, key);
	if (map_get(&codes->qualified, key)) {
		free(code->name);
		code->name = mem_strdup(map_get(&codes->qualified, key));
	}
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
				       .interpreter = record->interpreter,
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
