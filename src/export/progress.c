#include "export/progress.h"

#include <json.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"

#define CURSOR_SUFFIX ".json"
#define LOCK_SUFFIX ".lock"
#define NAME_BYTES 8

struct number_field {
	const char *key;
	size_t offset;
};

/* These are stored: never change a key or its meaning. */
static const struct number_field progress_fields[] = {
	{ "taken", offsetof(struct progress, taken) },
	{ "taken_end", offsetof(struct progress, taken_end) },
	{ "requests", offsetof(struct progress, requests) },
	{ "bytes", offsetof(struct progress, bytes) },
	{ "failures", offsetof(struct progress, failures) },
	{ "missed", offsetof(struct progress, missed) },
	{ "rejected", offsetof(struct progress, rejected) },
	{ "error_time", offsetof(struct progress, error_time) },
	{},
}, batch_fields[] = {
	{ "first", offsetof(struct batch, first) },
	{ "last", offsetof(struct batch, last) },
	{ "from", offsetof(struct batch, from) },
	{ "to", offsetof(struct batch, to) },
	{ "refusals", offsetof(struct batch, refusals) },
	{},
};

void progress_deinit(struct progress *progress)
{
	free(progress->target);
	vec_free(&progress->batches);
	*progress = (struct progress){};
}

/* ---- The format ---- */

static struct json_object *write_numbers(const void *source, const struct number_field *field)
{
	struct json_object *object = json_object_new_object();

	for (; field->key; field++)
		json_object_object_add(
			object, field->key,
			json_object_new_uint64(*(uint64_t *)((char *)source + field->offset)));
	return object;
}

static void read_numbers(struct json_object *object, const struct number_field *field, void *out)
{
	for (; field->key; field++)
		*(uint64_t *)((char *)out + field->offset) =
			json_object_get_uint64(json_object_object_get(object, field->key));
}

static void copy_printable(struct json_object *object, const char *key, struct buffer *text)
{
	buffer_clear(text);
	text_add_printable(text, json_object_get_string(json_object_object_get(object, key)) ?: "");
}

bool progress_parse(struct progress *progress, const char *text)
{
	struct json_object *object = json_tokener_parse(text);
	struct json_object *batches = json_object_object_get(object, "batches");
	bool is_valid = json_object_is_type(batches, json_type_array);
	scoped_buffer printable = {};

	for (size_t i = 0; is_valid && i < json_object_array_length(batches); i++) {
		struct batch batch = {};

		read_numbers(json_object_array_get_idx(batches, i), batch_fields, &batch);
		is_valid = batch.first <= batch.last && batch.from < batch.to;
		vec_push(&progress->batches, batch);
	}
	read_numbers(object, progress_fields, progress);
	progress->is_failing = json_object_get_boolean(json_object_object_get(object, "failing"));
	copy_printable(object, "error", &printable);
	snprintf(progress->error, sizeof(progress->error), "%s", printable.items);
	copy_printable(object, "target", &printable);
	progress->target = take_ptr(printable.items);
	json_object_put(object);
	if (!is_valid)
		progress_deinit(progress);
	return is_valid;
}

int progress_save(const struct progress_file *file, const struct progress *progress,
		  struct error *err)
{
	struct json_object *object = write_numbers(progress, progress_fields);
	struct json_object *batches = json_object_new_array();

	vec_for_each(batch, &progress->batches)
		json_object_array_add(batches, write_numbers(batch, batch_fields));
	json_object_object_add(object, "target", json_object_new_string(progress->target));
	json_object_object_add(object, "batches", batches);
	json_object_object_add(object, "failing", json_object_new_boolean(progress->is_failing));
	json_object_object_add(object, "error", json_object_new_string(progress->error));

	const char *text = json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE);
	int result = archive_write(&file->directory, file->name, text, strlen(text))
			     ? error_errno(err, "write %s/%s", file->directory.path, file->name)
			     : 0;

	json_object_put(object);
	return result;
}

/* ---- Files ---- */

/* NULL if this user has no home. */
static char *state_directory(const struct archive *store)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

	if (state && *state == '/')
		return mem_printf("%s/ctrprof/%s", state, store->name);
	return home ? mem_printf("%s/.local/state/ctrprof/%s", home, store->name) : NULL;
}

/* Takes `path`. */
static bool open_directory(struct archive *directory, char *path)
{
	*directory = (struct archive){ .path = path, .fd = -1 };
	return path && (directory->fd = fs_open(O_RDONLY | O_DIRECTORY, "%s", path)) >= 0;
}

static int open_own_directory(struct archive *directory, const struct archive *store,
			      struct error *err)
{
	char *path = geteuid() ? state_directory(store) : mem_strdup(store->path);

	if (!path)
		return error_set(err, "there is nowhere to keep the cursor: set XDG_STATE_HOME");
	if (geteuid())
		fs_make_directories(path, 0700);
	return open_directory(directory, path)
		       ? 0
		       : error_errno(err, "open %s, to keep the cursor there", path);
}

static char *file_for(const char *target)
{
	uint8_t digest[DIGEST_SIZE];
	char hex[2 * NAME_BYTES + 1];
	digest_state state;

	digest_begin(&state);
	digest_add(&state, target, strlen(target));
	digest_end(&state, digest);
	text_hex(hex, digest, NAME_BYTES);
	return mem_printf(ARCHIVE_PUSH_PREFIX "%s" CURSOR_SUFFIX, hex);
}

/* Mode 0600, so that a reader cannot take the lock and block the pusher. */
static int open_lock(const struct archive *directory, const char *cursor, int flags)
{
	scoped_free char *name = mem_printf("%.*s" LOCK_SUFFIX,
					    (int)(strlen(cursor) - strlen(CURSOR_SUFFIX)), cursor);

	return openat(directory->fd, name, flags | O_NOFOLLOW | O_CLOEXEC, 0600);
}

int progress_open(struct progress_file *file, const struct archive *store, const char *target,
		  struct progress *progress, struct error *err)
{
	scoped_buffer text = {};

	*file = (struct progress_file){ .name = file_for(target), .lock = -1 };
	if (open_own_directory(&file->directory, store, err))
		return -1;
	if ((file->lock = open_lock(&file->directory, file->name, O_RDWR | O_CREAT)) < 0)
		return error_errno(err, "write to %s", file->directory.path);
	if (fcntl(file->lock, F_SETLK, &(struct flock){ .l_type = F_WRLCK }))
		return error_set(err, "recorder %s is already being pushed to %s", store->name,
				 target);

	progress_deinit(progress);
	if (archive_read(&file->directory, file->name, &text)
		    ? errno != ENOENT
		    : !progress_parse(progress, text.items))
		log_warning("%s/%s is damaged, so all that is stored is sent again",
			    file->directory.path, file->name);
	free(progress->target);
	progress->target = mem_strdup(target);
	return 0;
}

void progress_close(struct progress_file *file)
{
	if (file->name)
		fd_close(&file->lock);
	archive_close(&file->directory);
	free(take_ptr(file->name));
}

/* ---- For readers ---- */

static int is_locked(const struct archive *directory, const char *cursor)
{
	scoped_fd fd = open_lock(directory, cursor, O_RDONLY);
	struct flock lock = { .l_type = F_RDLCK };

	return fd < 0 || fcntl(fd, F_GETLK, &lock) ? -1 : lock.l_type != F_UNLCK;
}

static void add_backlog(struct push_status *status, const interval_vec *intervals)
{
	uint64_t now = clock_read(CLOCK_REALTIME), next = status->progress.taken + 1;

	vec_for_each(batch, &status->progress.batches) {
		status->refused += batch->refusals > 0;
		next = batch->refusals ? next : MIN(next, batch->first);
	}

	size_t before = vec_rank(intervals, next - 1);

	if (before < intervals->count)
		status->lag = now - MIN(intervals->items[before].end, now);
}

static void list_directory(const struct archive *directory, push_status_vec *statuses)
{
	scoped_dir files = fs_list_in_root(directory->fd, "/");
	scoped_buffer text = {};

	for (struct dirent *entry; files && (entry = readdir(files));) {
		const char *name = entry->d_name;
		struct push_status status = {};

		if (!text_after(name, ARCHIVE_PUSH_PREFIX) ||
		    !text_ends_with(name, CURSOR_SUFFIX) || archive_read(directory, name, &text) ||
		    !progress_parse(&status.progress, text.items))
			continue;
		status.path = mem_printf("%s/%s", directory->path, name);
		status.is_running = is_locked(directory, name);
		vec_push(statuses, status);
	}
}

static int compare_targets(const void *a, const void *b)
{
	return strcmp(((const struct push_status *)a)->progress.target,
		      ((const struct push_status *)b)->progress.target);
}

void push_status_list(const struct archive *store, push_status_vec *statuses)
{
	scoped_vec interval_vec intervals = {};
	scoped_archive own = {};

	list_directory(store, statuses);
	if (geteuid() && open_directory(&own, state_directory(store)))
		list_directory(&own, statuses);
	if (statuses->count)
		intervals_list(store, &intervals);
	vec_for_each(status, statuses)
		add_backlog(status, &intervals);
	vec_sort(statuses, compare_targets);
}

void push_status_vec_deinit(push_status_vec *statuses)
{
	vec_for_each(status, statuses) {
		progress_deinit(&status->progress);
		free(status->path);
	}
	vec_free(statuses);
}
