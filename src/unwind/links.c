#include "unwind/links.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/usage.h"
#include "kernel/sampler.h"
#include "runtimes/runtime.h"

/* Each deferred sample copies its stack, so a file that stays unreadable gets only so many. */
#define MAX_MISSES 16
#define PAUSE_AFTER_MISSES (3 * SECOND)

struct file_links {
	uint64_t file;
	uint64_t owner; /* that needed the last one */
	u64_vec chunks; /* their indices */
	uint64_t last_linked;
	unsigned int misses;
	u64_vec paused; /* the chunks that are linked as unreadable, until: */
	uint64_t paused_until;
};

static void destroy_file_links(void *value)
{
	struct file_links *linked = value;

	free(linked->chunks.items);
	free(linked->paused.items);
	free(linked);
}

void links_deinit(struct links *links)
{
	map_deinit_with(&links->by_file, destroy_file_links);
	map_deinit(&links->runtimes);
	map_deinit(&links->noted);
}

static struct file_links *get_or_create(struct links *links, uint64_t file)
{
	struct file_links *linked = map_get(&links->by_file, file);

	if (!linked) {
		linked = mem_new(struct file_links);
		linked->file = file;
		map_set(&links->by_file, file, linked);
	}
	return linked;
}

static uint64_t *find_index(const u64_vec *indices, uint64_t index)
{
	vec_for_each(entry, indices)
		if (*entry == index)
			return entry;
	return NULL;
}

static void unlink_all(struct links *links, uint64_t file, u64_vec *indices)
{
	vec_for_each(index, indices)
		sampler_unlink_chunk(links->sampler, (struct chunk_key){ file, *index });
	indices->count = 0;
}

static void make_room(struct links *links)
{
	struct file_links *linked, *oldest = NULL;
	scoped_usage usage = {};

	map_for_each(linked, &links->by_file)
		usage_add(&usage, linked->owner, linked->chunks.count + linked->paused.count);
	map_for_each(linked, &links->by_file)
		if (linked->owner == usage.heaviest &&
		    linked->chunks.count + linked->paused.count &&
		    (!oldest || linked->last_linked < oldest->last_linked))
			oldest = linked;
	if (oldest) {
		unlink_all(links, oldest->file, &oldest->chunks);
		unlink_all(links, oldest->file, &oldest->paused);
	}
}

/* A chunk that finds no room is not noted, so the next deferred sample in it tries again. */
static void link_chunk(struct links *links, struct file_links *linked, u64_vec *indices,
		       uint64_t index, const struct chunk *chunk)
{
	struct chunk_key key = { linked->file, index };

	if (find_index(indices, index))
		return;
	if (!sampler_link_chunk(links->sampler, key, chunk)) {
		make_room(links);
		if (!sampler_link_chunk(links->sampler, key, chunk))
			return;
	}
	vec_push(indices, index);
	linked->last_linked = clock_now();
}

bool links_add(struct links *links, struct chunk_key key, const struct chunk *chunk, uint64_t owner)
{
	struct file_links *linked = get_or_create(links, key.file);
	uint64_t *paused = find_index(&linked->paused, key.index);
	bool is_first = !linked->chunks.count;

	if (paused)
		vec_remove_unordered(&linked->paused, paused - linked->paused.items);
	linked->owner = owner;
	link_chunk(links, linked, &linked->chunks, key.index, chunk);
	return is_first;
}

bool links_has(const struct links *links, struct chunk_key key)
{
	const struct file_links *linked = map_get(&links->by_file, key.file);

	return linked && find_index(&linked->chunks, key.index);
}

void links_remove(struct links *links, struct chunk_key key)
{
	struct file_links *linked = map_get(&links->by_file, key.file);
	uint64_t *index = linked ? find_index(&linked->chunks, key.index) : NULL;

	if (!index)
		return;
	vec_remove_unordered(&linked->chunks, index - linked->chunks.items);
	sampler_unlink_chunk(links->sampler, key);
}

void links_note_miss(struct links *links, struct chunk_key key, uint64_t owner)
{
	struct file_links *linked = get_or_create(links, key.file);

	linked->owner = owner;
	if (++linked->misses < MAX_MISSES)
		return;
	linked->paused_until = linked->paused_until ?: clock_now() + PAUSE_AFTER_MISSES;
	link_chunk(links, linked, &linked->paused, key.index,
		   &(struct chunk){ .kind = CHUNK_NO_FILE });
}

void links_sweep(struct links *links)
{
	uint64_t now = clock_now();
	struct file_links *linked;

	map_for_each(linked, &links->by_file) {
		if (linked->paused_until && linked->paused_until < now) {
			unlink_all(links, linked->file, &linked->paused);
			linked->paused_until = linked->misses = 0;
		}
	}
}

static bool load_unwinder(struct links *links, uint32_t id)
{
	const struct runtime *runtime = runtime_by_id(id);
	struct error err;

	if (links->unwinders[id] == UNWINDER_UNTRIED) {
		int verified = sampler_load_unwinder(
			links->sampler, id, interpreter_object(runtime->interpreter), &err);

		links->unwinders[id] = verified < 0 ? UNWINDER_REFUSED : UNWINDER_LOADED;
		if (verified < 0)
			log_warning("%s will have native stacks only: %s", runtime->name, err.text);
		else if (!verified) /* kernels before 5.16 do not say */
			log_detail("the unwinder of %s is loaded", runtime->name);
		else
			log_detail(
				"the unwinder of %s is loaded: the verifier went through %d instructions",
				runtime->name, verified);
	}
	return links->unwinders[id] == UNWINDER_LOADED;
}

uint32_t links_add_runtime(struct links *links, const struct file *file)
{
	const struct runtime *runtime =
		file->runtime ? runtime_by_id(file->runtime->runtime) : NULL;

	if (!runtime || !runtime->interpreter || links->native_only)
		return 0;
	if (!file->runtime->is_supported) {
		if (!map_set(&links->noted, hash_string(file->path), links))
			log_note("%s is no %s that ctrprof knows (%s), so its stacks are native",
				 file->path, runtime->name, runtime->versions);
		return 0;
	}

	struct runtime_file *layout = file->runtime;

	if (!load_unwinder(links, layout->runtime))
		return 0;
	layout->style = runtime->interpreter->style;
	if (layout->needs_process) /* until then, all its samples are deferred */
		return layout->style;
	if (!map_get(&links->runtimes, file->id) &&
	    sampler_set_runtime(links->sampler, file->id, layout))
		map_set(&links->runtimes, file->id, links);
	return map_get(&links->runtimes, file->id) ? layout->style : 0;
}

void links_remove_runtime(struct links *links, const struct file *file)
{
	if (!map_remove(&links->runtimes, file->id))
		return;
	sampler_set_runtime(links->sampler, file->id, NULL);
	sampler_forget_rules(links->sampler);
}

void links_remove_file(struct links *links, const struct file *file)
{
	struct file_links *linked = map_remove(&links->by_file, file->id);

	if (!linked)
		return;
	unlink_all(links, file->id, &linked->chunks);
	unlink_all(links, file->id, &linked->paused);
	/* Each CPU's cached rules and mappings outlive their chunks. */
	sampler_forget_rules(links->sampler);
	destroy_file_links(linked);
}
