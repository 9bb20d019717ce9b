#include "binary/cache.h"

#include "base/hash.h"
#include "base/log.h"
#include "binary/eviction.h"
#include "binary/finder.h"
#include "binary/inspection.h"

/* How long the end of a search is remembered, if it found a file and if it did not. */
#define KEEP_SUCCESS (2 * SECOND)
#define KEEP_FAILURE (120 * SECOND)
#define MAX_WARNINGS 4096

/* One container's search for one file. It is no other's, since it may stall. */
struct search {
	struct file_search search;
	struct binary_cache *cache;
	struct list waiters;
	uint64_t file; /* its id, once that is known */
	uint64_t ended_at;
	struct backoff retry;
	bool was_proved, helper_failed;
};

struct binary_cache {
	struct binary_cache_options options;
	struct map files;    /* by id */
	struct map searches; /* by search_key() */
	VEC(struct binary *) binaries;
	struct map warned;
	uint64_t last_id;
};

/* ---- Files and binaries ---- */

static void unbind(struct file *file)
{
	struct binary *binary = take_ptr(file->binary);

	for (size_t i = binary ? binary->files.count : 0; i--;)
		if (binary->files.items[i] == file)
			vec_remove_unordered(&binary->files, i);
}

/* `binary` may be NULL. */
static void bind(struct binary_cache *cache, struct file *file, struct binary *binary, int state)
{
	const struct binary_observer *observer = &cache->options.observer;

	if (observer->file_changed)
		observer->file_changed(observer->data, file);
	unbind(file);
	file->binary = binary;
	file->state = state;
	file->is_retired = false;
	if (binary)
		vec_push(&binary->files, file);
}

static void forget_runtime(struct binary_cache *cache, struct file *file)
{
	if (!file->runtime)
		return;
	free(take_ptr(file->runtime));
	cache->options.observer.runtime_changed(cache->options.observer.data, file);
}

static void destroy_binary(struct binary_cache *cache, struct binary *binary)
{
	if (binary->is_boxed)
		sandbox_release_box(cache->options.sandbox, &binary->fd);
	fd_close(&binary->fd);
	free(binary->files.items);
	free(binary);
}

static void destroy_file(void *value)
{
	struct file *file = value;

	inspection_destroy(file->inspection);
	unbind(file);
	free(file->runtime);
	free(file->path);
	free(file);
}

static struct file *get_or_create_file(struct binary_cache *cache, uint64_t id,
				       const struct mapping *mapping)
{
	struct file *file = map_get(&cache->files, id);

	if (!file) {
		file = mem_new(struct file);
		file->id = id;
		map_set(&cache->files, id, file);
	}
	if (!file->path || (!file->path[0] && mapping->path[0])) {
		free(file->path);
		file->path = mem_strdup(mapping->path);
	}
	if (!file->build_id.size)
		file->build_id = mapping->build_id;
	file->code_offset = file->code_offset ?: mapping->offset;
	file->is_retired = false;
	file->last_used = clock_now();
	return file;
}

/* Takes `binary`, and returns it or one with the same content. */
static struct binary *share_or_add(struct binary_cache *cache, struct binary *binary)
{
	vec_for_each(entry, &cache->binaries) {
		if (!binary->is_in_place && !(*entry)->is_in_place &&
		    !memcmp((*entry)->info.digest, binary->info.digest,
			    sizeof(binary->info.digest))) {
			destroy_binary(cache, binary);
			return *entry;
		}
	}
	binary->id = ++cache->last_id;
	vec_push(&cache->binaries, binary);
	return binary;
}

/* The last resort for a file that is gone: code with its build id that another container ran. */
static void rescue(struct binary_cache *cache, struct file *file)
{
	if (file->state != FILE_MISSING || file->inspection)
		return;
	vec_for_each(binary, &cache->binaries) {
		if ((*binary)->is_mapped && !(*binary)->is_stale &&
		    build_id_equal(&file->build_id, &(*binary)->info.build_id)) {
			file->supplier = OWNER_SHARED;
			bind(cache, file, *binary, FILE_READ);
			return;
		}
	}
}

void binary_cache_warn(struct binary_cache *cache, const char *path, const char *effect,
		       const struct error *err)
{
	if (cache->warned.count < MAX_WARNINGS &&
	    !map_set(&cache->warned, hash_string(path) + hash_string(effect), cache))
		log_warning("%s %s: %s", path, effect, err->text);
}

void binary_cache_touch(struct file *file, const struct process_ref *process)
{
	file->last_used = clock_now();
	if (file->binary && file->binary->lender.owner == process->owner) {
		file->binary->lender.pid = (pid_t)process->pid;
		file->binary->lender.last_used = file->last_used;
	}
}

/* ---- Reading ---- */

static bool needs_reading(const struct file *file)
{
	return !file->inspection &&
	       (file->binary ? file->binary->is_stale : file->state == FILE_MISSING);
}

static bool is_due_for_reading(const struct file *file)
{
	return needs_reading(file) && backoff_is_due(&file->retry);
}

static void warn_of_unknown_go(struct binary_cache *cache, const struct file *file)
{
	const struct object_info *info = &file->binary->info;
	struct error err;

	if (!(info->flags & OBJECT_GO) || info->go.funcdata)
		return;
	error_format(&err, 0, "its Go tables have an unknown layout");
	error_hint(&err, "ctrprof knows Go " GO_VERSIONS ", and `go version FILE` shows a file's");
	binary_cache_warn(cache, file->path,
			  info->go.table ? "lacks inlined calls and their lines"
					 : "may lack names and complete stacks",
			  &err);
}

static void end_inspection(struct inspection *inspection, struct binary *binary,
			   const struct job_outcome *outcome)
{
	struct binary_cache *cache = inspection->cache;
	struct file *file = inspection->file;

	file->inspection = NULL;
	if (outcome->result == JOB_DONE || job_blames_input(outcome))
		file->supplier = inspection->supplier;
	if (binary) {
		binary = share_or_add(cache, binary);
		binary->is_mapped |= inspection->is_mapped;
		binary->lender.owner = binary->is_boxed ? inspection->process.owner : 0;
		file->build_id = binary->info.build_id;
		file->retry = (struct backoff){};
		bind(cache, file, binary, FILE_READ);
		if (inspection->is_mapped)
			warn_of_unknown_go(cache, file);
	} else if (outcome->result == JOB_DONE) {
		bind(cache, file, NULL, FILE_NOT_ELF);
	} else if (job_blames_input(outcome)) {
		bind(cache, file, NULL, FILE_BROKEN);
	} else {
		backoff_fail(&file->retry);
	}
	if (outcome->result != JOB_DONE && outcome->error.code != ESTALE)
		binary_cache_warn(cache, file->path,
				  inspection->is_mapped ? GOES_UNNAMED : "is left out",
				  &outcome->error);
	binary_cache_touch(file, &inspection->process);
	inspection_destroy(inspection);
}

/* Takes opened->fd. `mapping` is NULL for a debug file. */
static void inspect(struct binary_cache *cache, struct file *file, struct opened *opened,
		    const struct process_ref *process, const struct mapping *mapping,
		    enum job_priority priority)
{
	inspection_destroy(file->inspection);
	/* What the file itself said still holds, and samples need it while it is read again. */
	if (!file->binary || file->supplier)
		forget_runtime(cache, file);
	file->inspection = mem_new(struct inspection);
	*file->inspection = (struct inspection){
		.options = &cache->options,
		.cache = cache,
		.file = file,
		.opened = *opened,
		.process = *process,
		.is_mapped = mapping,
		.wanted = mapping ? mapping->build_id : (struct build_id){},
		.end = end_inspection,
	};
	opened->fd = -1;
	inspection_start(file->inspection, priority);
}

struct file *binary_cache_adopt(struct binary_cache *cache, struct opened *opened, const char *path,
				const struct process_ref *process, enum job_priority priority)
{
	/* The same inode may be mapped too, and a debug file must not decide what that is. */
	struct file *file =
		get_or_create_file(cache, id_mix(opened->id, 1), &(struct mapping){ .path = path });

	if (is_due_for_reading(file))
		inspect(cache, file, opened, process, NULL, priority);
	opened_release(cache->options.sandbox, opened);
	return file;
}

struct file *binary_cache_add_missing(struct binary_cache *cache, const char *path,
				      const struct build_id *build_id, uint64_t code_offset)
{
	return get_or_create_file(
		cache, id_mix(0, ++cache->last_id),
		&(struct mapping){ .path = path, .build_id = *build_id, .offset = code_offset });
}

/* ---- Searching ---- */

/* Whether its bytes are another's word, or will be once they are read. */
static bool is_foreign_to(const struct file *file, uint64_t owner)
{
	uint64_t supplier = file->inspection ? file->inspection->supplier : file->supplier;

	return supplier && supplier != owner;
}

/* A container's lookalike of a file, if another container's came first, is a file of its own. */
static uint64_t own_copy_id(const struct file *file, uint64_t owner)
{
	return id_mix(id_mix(file->id, 2), owner);
}

static void take_found(struct search *search, struct file *file, struct opened *found)
{
	const struct file_search *ended = &search->search;
	bool is_proved = found->id == file->id && found->proof != PROOF_SAME_INODE;
	uint64_t supplier = is_proved		  ? 0
			    : ended->is_elsewhere ? OWNER_SHARED
						  : ended->process.owner;

	search->was_proved = is_proved;
	if (!is_proved && !ended->is_elsewhere && !needs_reading(file) &&
	    is_foreign_to(file, supplier))
		file = get_or_create_file(search->cache, own_copy_id(file, supplier),
					  &ended->mapping);
	if (is_due_for_reading(file) || (is_proved && is_foreign_to(file, 0))) {
		inspect(search->cache, file, found, &ended->process, &ended->mapping, JOB_URGENT);
		file->inspection->supplier = supplier;
	}
	opened_release(search->cache->options.sandbox, found);
}

static void end_search(struct file_search *ended, struct opened *found, const struct error *failure)
{
	struct search *search = container_of(ended, struct search, search);
	struct binary_cache *cache = search->cache;

	search->file = ended->mapping.file ?: found ? found->id : 0;
	search->ended_at = clock_now();
	search->helper_failed = failure;
	search->was_proved = false;

	struct file *file =
		search->file ? get_or_create_file(cache, search->file, &ended->mapping) : NULL;

	if (file && found)
		take_found(search, file, found);
	else if (file)
		rescue(cache, file);
	if (failure)
		binary_cache_warn(cache, ended->mapping.path, GOES_UNNAMED, failure);
	if (search->was_proved)
		search->retry.failures = 0;
	backoff_fail(&search->retry);
	free(take_ptr(ended->first_page));
	waiters_wake(&search->waiters);
}

static void destroy_search(void *value)
{
	struct search *search = value;

	file_search_deinit(&search->search);
	waiters_wake(&search->waiters);
	free(search);
}

/* Without an id, an inode that was rewritten cannot be told apart: each mapping is searched for. */
static uint64_t search_key(const struct file_query *query)
{
	const struct mapping *mapping = &query->mapping;
	uint64_t file =
		mapping->file
			?: id_mix(id_mix(id_mix(hash_string(mapping->path), query->process.pid),
					 mapping->start),
				  mapping->time);

	return id_mix(id_mix(0, file), query->process.owner);
}

/* Another process, or the same after an exec, may well have what the last one had no more. */
static bool is_worth_repeating(const struct search *search, const struct file_query *query)
{
	const struct file_search *last = &search->search;
	bool is_other = last->process.pid != query->process.pid ||
			(query->mapping.start && (query->mapping.start != last->mapping.start ||
						  (*query->mapping.path && !*last->mapping.path)));

	return !job_is_pending(&last->job) &&
	       (backoff_is_due(&search->retry) || (!search->helper_failed && is_other));
}

static struct search *start_search(struct binary_cache *cache, const struct file_query *query)
{
	struct search *search = map_get(&cache->searches, search_key(query));

	if (!search) {
		search = mem_new(struct search);
		search->cache = cache;
		search->search =
			(struct file_search){ .options = &cache->options, .end = end_search };
		map_set(&cache->searches, search_key(query), search);
	}
	file_search_start(&search->search, query);
	return search;
}

static bool needs_search(const struct file *file, uint64_t owner)
{
	return is_due_for_reading(file) || is_foreign_to(file, owner);
}

static enum lookup await_inspection(struct binary_cache *cache, struct file *file, uint64_t owner,
				    struct waiter *waiter)
{
	if (!file->inspection)
		return LOOKUP_FOUND;
	sandbox_submit(cache->options.sandbox, &file->inspection->job, owner);
	return waiter_wait(waiter, &file->inspection->waiters);
}

enum lookup binary_cache_resolve(struct binary_cache *cache, const struct file_query *query,
				 struct waiter *waiter, struct file **file)
{
	struct search *search = map_get(&cache->searches, search_key(query));
	uint64_t owner = query->process.owner;

	*file = map_get(&cache->files, query->mapping.file ?: search ? search->file : 0);
	if (!*file || (query->mapping.file && needs_search(*file, owner))) {
		if (!search || is_worth_repeating(search, query))
			search = start_search(cache, query);
		if (job_is_pending(&search->search.job))
			return waiter_wait(waiter, &search->waiters);
	}
	if (!*file && !query->mapping.file)
		return LOOKUP_FAILED;
	*file = get_or_create_file(cache, *file ? (*file)->id : query->mapping.file,
				   &query->mapping);
	binary_cache_touch(*file, &query->process);
	return await_inspection(cache, *file, owner, waiter);
}

bool binary_cache_verify(struct binary_cache *cache, struct file **chosen,
			 const struct process_ref *process)
{
	struct file *file = *chosen;

	binary_cache_touch(file, process);
	if (file->state != FILE_MISSING && (!file->supplier || file->supplier == process->owner))
		return file->inspection && !file->binary;

	struct file_query query = { *process, { .path = file->path, .file = file->id }, NULL };
	struct search *search = map_get(&cache->searches, search_key(&query));

	if ((!search || (search->helper_failed && is_worth_repeating(search, &query))) &&
	    cache->options.roots && needs_search(file, process->owner))
		search = start_search(cache, &query);
	if (search && job_is_pending(&search->search.job))
		return true;
	rescue(cache, file);

	struct file *own = map_get(&cache->files, own_copy_id(file, process->owner));

	if (own && (own->binary || own->inspection) && is_foreign_to(file, process->owner))
		binary_cache_touch(*chosen = own, process);
	return await_inspection(cache, *chosen, process->owner, NULL) == LOOKUP_PENDING;
}

/* ---- The whole ---- */

static bool drop_if_old(void *value, void *time)
{
	struct search *search = value;

	if (job_is_pending(&search->search.job) ||
	    search->ended_at + (search->was_proved || !search->file ? KEEP_SUCCESS : KEEP_FAILURE) >
		    *(uint64_t *)time)
		return false;
	destroy_search(search);
	return true;
}

struct sweep {
	struct binary_cache *cache;
	uint64_t time;
};

static bool free_if_retired(void *value, void *data)
{
	const struct sweep *sweep = data;
	struct file *file = value;

	if (!file->is_retired || file->inspection ||
	    MAX(file->retired_at, file->last_used) >= sweep->time)
		return false;
	forget_runtime(sweep->cache, file);
	destroy_file(file);
	return true;
}

void binary_cache_sweep(struct binary_cache *cache, uint64_t time)
{
	const struct binary_observer *observer = &cache->options.observer;
	scoped_vec file_vec evicted = {};

	map_remove_if(&cache->searches, drop_if_old, &time);
	map_remove_if(&cache->files, free_if_retired, &(struct sweep){ cache, time });
	for (size_t i = cache->binaries.count; i--;) {
		struct binary *binary = cache->binaries.items[i];

		if (!binary->files.count) {
			observer->binary_freed(observer->data, binary);
			destroy_binary(cache, binary);
			vec_remove_unordered(&cache->binaries, i);
		}
	}
	eviction_choose(&cache->files, time, &evicted);
	vec_for_each(file, &evicted) {
		observer->file_changed(observer->data, *file);
		(*file)->is_retired = true;
		(*file)->retired_at = clock_now();
	}
}

struct binary_cache *binary_cache_create(const struct binary_cache_options *options)
{
	struct binary_cache *cache = mem_new(struct binary_cache);

	cache->options = *options;
	return cache;
}

void binary_cache_destroy(struct binary_cache *cache)
{
	if (!cache)
		return;
	map_deinit_with(&cache->searches, destroy_search);
	map_deinit_with(&cache->files, destroy_file);
	vec_for_each(binary, &cache->binaries)
		destroy_binary(cache, *binary);
	map_deinit(&cache->warned);
	free(cache->binaries.items);
	free(cache);
}

struct file *binary_cache_find(const struct binary_cache *cache, uint64_t id)
{
	return map_get(&cache->files, id);
}

struct binary_cache_size binary_cache_size(const struct binary_cache *cache)
{
	return (struct binary_cache_size){ cache->files.count, cache->binaries.count };
}
