#include "binary/cache.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "binary/debug_files.h"

#define MAX_VDSO_SIZE (64 * KIB)

/* What is kept for files that are not being sampled. */
#define IDLE_TIME (300 * SECOND)
#define IDLE_TIME_IN_PLACE (30 * SECOND)
#define IDLE_TIME_ABSENT (30 * SECOND)
#define RETRY_ABSENT (3 * SECOND)
#define MAX_IDLE_MEMORY (48 * MIB)
#define MAX_IDLE_FILES 1024

#define MAX_REFETCH_DOUBLINGS 10

static struct binary *add_binary(struct library *library, struct content content)
{
	struct binary *binary = mem_new(struct binary);

	binary->id = ++library->last_id;
	binary->contents[OBJECT_MAIN] = content;
	binary->contents[OBJECT_DEBUG] = binary->contents[OBJECT_ALT] = NO_CONTENT;
	vec_push(&library->binaries, binary);
	return binary;
}

static void forget_names(struct library *library, struct binary *binary)
{
	vec_push(&library->obsolete, binary->id);
	map_deinit(&binary->names);
	interner_deinit(&binary->strings);
	binary->id = ++library->last_id;
}

static void destroy_binary(struct library *library, struct binary *binary)
{
	forget_names(library, binary);
	fetcher_discard(&library->fetcher, binary->fetch);
	tables_drop(library->tables, binary);
	for (int i = 0; i < OBJECT_FILES; i++)
		content_release(&binary->contents[i]);
	free(binary->files.items);
	free(binary);
}

static void destroy_file(void *value)
{
	struct file *file = value;

	free(file->linked.items);
	free(file->path);
	free(file);
}

void library_deinit(struct library *library)
{
	vec_for_each(binary, &library->binaries)
		destroy_binary(library, *binary);
	map_deinit_with(&library->files, destroy_file);
	map_deinit(&library->warned);
	vec_free(&library->binaries);
	vec_free(&library->obsolete);
	vec_free(&library->fetcher.fetches);
}

void library_blame(struct library *library, const struct file *file, const struct error *err)
{
	if (!map_set(&library->warned, hash_string(file->path), library))
		log_warning("%s goes unnamed: %s", file->path, err->text);
}

void library_use(struct file *file, uint64_t place, pid_t pid)
{
	file->last_used = clock_now();
	if (file->binary && file->binary->lender.place == place) {
		file->binary->lender.pid = pid;
		file->binary->lender.last_used = file->last_used;
	}
}

static struct debug_search debug_search_for(struct library *library, const struct file *file)
{
	return (struct debug_search){
		.worker = library->reader,
		.fetcher = &library->fetcher,
		.container_root = -1,
		.directories = library->debug_directories,
		.path = file->path,
		.build_id = &file->build_id,
	};
}

static void unbind_file(struct file *file)
{
	for (size_t i = file->binary ? file->binary->files.count : 0; i--;)
		if (file->binary->files.items[i] == file)
			vec_remove_unordered(&file->binary->files, i);
}

static void link_interpreter(struct library *library, struct file *file)
{
	const struct interpreter *interpreter = file_interpreter(file);

	if (!library->walks_interpreters || !interpreter)
		return;
	tables_link_interpreter(library->tables, file, interpreter);
	if (interpreter->kind == INTERPRETER_UNKNOWN_PYTHON &&
	    !map_set(&library->warned, hash_u64(1, hash_string(file->path)), library))
		log_note(
			"%s is no Python that ctrprof knows (CPython 3.8 to 3.14), so its stacks are native",
			file->path);
}

static void bind_file(struct library *library, struct file *file, struct binary *binary)
{
	library->has_new_names |= file->misses || file->binary;
	tables_unlink(library->tables, file);
	unbind_file(file);
	file->binary = binary;
	file->state = FILE_READ;
	file->given_up_at = 0;
	vec_push(&binary->files, file);
	link_interpreter(library, file);
}

static void name_afresh(struct library *library, struct binary *binary)
{
	library->has_new_names |= binary->names.count > 0;
	forget_names(library, binary);
}

/* Each container that has the binary may be the one that has its debug file. */
static void find_debug_files(struct library *library, struct file *file, int root, uint64_t place)
{
	struct debug_search search = debug_search_for(library, file);
	struct binary *binary = file->binary;

	search.container_root = root;
	search.place = place;
	if (debug_files_find(&search, binary))
		name_afresh(library, binary);
	if (binary->files.count == 1)
		debug_files_request(&search, binary);
}

static struct binary *find_twin(const struct library *library, const struct content *content)
{
	vec_for_each(entry, &library->binaries) {
		struct content *known = &(*entry)->contents[OBJECT_MAIN];

		if (known->fd >= 0 && known->info.digest == content->info.digest &&
		    binary_is_intact(*entry) && !(*entry)->is_stale)
			return *entry;
	}
	return NULL;
}

/* Reading all of it takes some 20 ms, whose samples would have none of the interpreter's frames. */
static void link_interpreter_early(struct library *library, struct file *file, int fd)
{
	struct object_info info;
	struct error ignored;

	if (library->walks_interpreters && strstr(text_basename(file->path), "python") &&
	    !worker_detect(library->reader, fd, &info, &ignored))
		tables_link_interpreter(library->tables, file, &info.interpreter);
}

static void read_file(struct library *library, struct file *file, int fd,
		      const struct file_query *query)
{
	scoped_fd root = finder_open_root(library->finder, query);
	struct content content;
	struct error err;

	link_interpreter_early(library, file, fd);
	if (content_load(&content, library->reader, fd, CONTENT_COPY, &err)) {
		if (!err.code) /* a system call that failed is not the file's fault */
			file->state = FILE_BROKEN;
		if (err.code != ESTALE)
			library_blame(library, file, &err);
		return;
	}
	if (content.fd < 0) {
		file->state = FILE_NOT_ELF;
		return;
	}

	struct binary *twin = find_twin(library, &content);

	file->build_id = content.info.build_id;
	if (twin)
		content_release(&content);
	bind_file(library, file, twin ?: add_binary(library, content));
	if (content.is_original)
		file->binary->lender.place = query->resident->place;
	find_debug_files(library, file, root, query->resident->place);
	library_use(file, query->resident->place, (pid_t)query->moment.pid);
}

/* Ours is the same as every 64-bit process's. A 32-bit one has to lend its own. */
static int copy_vdso(const struct file_query *query)
{
	const struct mapping *mapping = &query->mapping;
	bool lent = mapping->file == FILE_VDSO32;
	size_t size = MIN(mapping->end - mapping->start, MAX_VDSO_SIZE);
	scoped_free char *image = mem_zalloc(size);
	scoped_fd copy = memfd_create("ctrprof-vdso", MFD_CLOEXEC);
	scoped_fd memory = lent ? fs_open(O_RDONLY, "/proc/%u/mem", query->moment.tid)
				: fs_open(O_RDONLY, "/proc/self/mem");
	ssize_t got = pread(memory, image, size,
			    (off_t)(lent ? mapping->start : getauxval(AT_SYSINFO_EHDR)));

	return got > 0 && !fs_write_all(copy, image, got) ? take_fd(&copy) : -1;
}

static struct file *file_for(struct library *library, uint64_t id, const struct file_query *query)
{
	struct file *file = map_get(&library->files, id);

	if (!file) {
		file = mem_new(struct file);
		file->id = id;
		file->code_offset = query->mapping.offset;
		map_set(&library->files, id, file);
	}
	if (!file->path || (!file->path[0] && query->mapping.path[0])) {
		free(file->path);
		file->path = mem_strdup(query->mapping.path);
	}
	if (!file->build_id.size)
		file->build_id = query->mapping.build_id;
	file->is_retired = false;
	link_interpreter(library, file);
	library_use(file, query->resident->place, (pid_t)query->moment.pid);
	return file;
}

static bool needs_reading(const struct file *file)
{
	if (file->state == FILE_BROKEN || file->state == FILE_NOT_ELF)
		return false;
	return file_is_absent(file) || file->binary->is_stale;
}

struct file *library_resolve(struct library *library, const struct file_query *query)
{
	uint64_t id = query->mapping.file;
	const struct file *known = map_get(&library->files, id);
	struct file_probe probe;

	if (known && !needs_reading(known))
		return file_for(library, id, query);

	scoped_fd fd = id == FILE_VDSO || id == FILE_VDSO32
			       ? copy_vdso(query)
			       : finder_open(library->finder, query, &probe);

	if (!id && fd < 0)
		return NULL;

	struct file *file = file_for(library, id ?: probe.file, query);

	if (fd >= 0 && needs_reading(file))
		read_file(library, file, fd, query);
	if (file_is_absent(file)) {
		file->misses++;
		library_rescue(library, file, false);
	}
	return file;
}

void library_rescue(struct library *library, struct file *file, bool last_chance)
{
	if (file->state != FILE_MISSING || !file->build_id.size)
		return;
	vec_for_each(binary, &library->binaries) {
		if (!(*binary)->is_stale &&
		    build_id_equal(&file->build_id,
				   &(*binary)->contents[OBJECT_MAIN].info.build_id)) {
			bind_file(library, file, *binary);
			return;
		}
	}
	/* A debug file gives names but no unwind rows, so the real file is waited for first. */
	if (last_chance) {
		bind_file(library, file, add_binary(library, NO_CONTENT));
		file->binary->rows_failed = true;
		find_debug_files(library, file, -1, 0);
	}
}

bool library_awaits(const struct file *file)
{
	return file->binary ? file->binary->fetch != NULL : file->state == FILE_MISSING;
}

/* A server that was slow may recover, so it is asked again at ever longer intervals. */
static void tend_download(struct library *library, struct binary *binary)
{
	struct debug_search search = debug_search_for(library, binary->files.items[0]);

	if (binary->refetch_at && !library->is_ending && clock_now() >= binary->refetch_at) {
		binary->refetch_at = 0;
		debug_files_request(&search, binary);
	}
	if (!binary->fetch || !binary->fetch->done)
		return;
	if (binary->fetch->timed_out) {
		binary->timeouts = MIN(binary->timeouts + 1, MAX_REFETCH_DOUBLINGS);
		binary->refetch_at =
			clock_now() + (library->fetcher.time_limit << binary->timeouts);
	}
	if (debug_files_collect(&search, binary))
		name_afresh(library, binary);
}

bool library_collect(struct library *library)
{
	fetcher_poll(&library->fetcher);
	vec_for_each(binary, &library->binaries)
		if ((*binary)->files.count)
			tend_download(library, *binary);
	return library->fetcher.fetches.count;
}

static bool is_running(pid_t pid)
{
	scoped_fd program = fs_open(O_PATH, "/proc/%d/exe", pid);

	return program >= 0;
}

/* A container's file system must end with it, even if others run the same binary. */
static void find_stale_binaries(struct library *library, uint64_t time)
{
	vec_for_each(entry, &library->binaries) {
		struct binary *binary = *entry;

		if (binary->lender.place && binary->lender.last_used < time)
			binary->is_stale |= time - binary->lender.last_used > IDLE_TIME_IN_PLACE ||
					    !is_running(binary->lender.pid);
	}
}

static void retire(struct library *library, struct file *file)
{
	tables_unlink(library->tables, file);
	file->is_retired = true;
	file->retired_at = clock_now();
}

static int by_last_use(const void *a, const void *b)
{
	return COMPARE((*(struct file *const *)b)->last_used,
		       (*(struct file *const *)a)->last_used);
}

static void retire_files(struct library *library, uint64_t time)
{
	scoped_vec VEC(struct file *) idle = {};
	size_t memory = 0, count = 0;
	struct file *file;

	map_for_each(file, &library->files) {
		/* Another container may have come that has it. */
		if (file->given_up_at && file->given_up_at + RETRY_ABSENT < time) {
			tables_unlink(library->tables, file);
			file->given_up_at = file->misses = 0;
		}
		if (!file->is_retired && file->binary && file->binary->is_stale)
			retire(library, file);
		if (!file->is_retired && file->last_used < time)
			vec_push(&idle, file);
	}
	vec_sort(&idle, by_last_use);
	vec_for_each(entry, &idle) {
		file = *entry;
		for (int i = 0; file->binary && i < OBJECT_FILES; i++)
			memory += file->binary->contents[i].memory / file->binary->files.count;
		if (memory > MAX_IDLE_MEMORY || ++count > MAX_IDLE_FILES ||
		    time - file->last_used > (file_is_absent(file) ? IDLE_TIME_ABSENT : IDLE_TIME))
			retire(library, file);
	}
}

static bool free_if_retired(void *value, void *time)
{
	struct file *file = value;

	if (!file->is_retired || MAX(file->retired_at, file->last_used) >= *(uint64_t *)time)
		return false;
	unbind_file(file);
	destroy_file(file);
	return true;
}

void library_sweep(struct library *library, uint64_t named_until)
{
	map_remove_if(&library->files, free_if_retired, &named_until);
	for (size_t i = library->binaries.count; i--;) {
		if (!library->binaries.items[i]->files.count) {
			destroy_binary(library, library->binaries.items[i]);
			vec_remove_unordered(&library->binaries, i);
		}
	}
	vec_for_each(binary, &library->binaries) {
		if ((*binary)->names_are_put_off) {
			(*binary)->names_are_put_off = (*binary)->names_failed = false;
			library->has_new_names = true;
		}
	}
	vec_for_each(id, &library->obsolete) {
		worker_forget(library->reader, *id);
		worker_forget(library->namer, *id);
	}
	library->obsolete.count = 0;
	find_stale_binaries(library, named_until);
	retire_files(library, named_until);
}
