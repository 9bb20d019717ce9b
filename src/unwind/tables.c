#include "unwind/tables.h"

#include <sys/mman.h>

#include "elf/rows.h"
#include "runtimes/runtime.h"

struct table_chunk {
	struct binary *binary; /* NULL once that is gone */
	uint64_t index;
	struct chunk place;
	uint32_t *mapped; /* from the start of the page that holds its first word */
};

static size_t first_mapped_word(const struct table_chunk *chunk)
{
	return chunk->place.rules & -(getpagesize() / sizeof(uint32_t));
}

static size_t end_word(const struct table_chunk *chunk)
{
	return chunk->place.rows + chunk->place.row_count;
}

static uint32_t *word_at(const struct table_chunk *chunk, uint32_t index)
{
	return &chunk->mapped[index - first_mapped_word(chunk)];
}

#define unwind_word(chunk, index) (*word_at(chunk, index))
#include "unwind_search.h"

static size_t mapped_size(const struct table_chunk *chunk)
{
	return (end_word(chunk) - first_mapped_word(chunk)) * sizeof(uint32_t);
}

static int map_chunk(const struct tables *tables, struct table_chunk *chunk, struct error *err)
{
	if (chunk->mapped)
		return 0;

	void *words = mmap(NULL, mapped_size(chunk), PROT_READ | PROT_WRITE, MAP_SHARED,
			   sampler_pool_fd(tables->sampler),
			   (off_t)(first_mapped_word(chunk) * sizeof(uint32_t)));

	if (words == MAP_FAILED)
		return error_errno(err, "map the pool of unwind rows");
	chunk->mapped = words;
	return 0;
}

static void unmap_chunk(struct table_chunk *chunk)
{
	if (chunk->mapped)
		munmap(take_ptr(chunk->mapped), mapped_size(chunk));
}

void tables_unmap(struct tables *tables)
{
	vec_for_each(chunk, &tables->chunks)
		unmap_chunk(*chunk);
}

void tables_deinit(struct tables *tables)
{
	tables_unmap(tables);
	vec_for_each(chunk, &tables->chunks)
		free(*chunk);
	vec_free(&tables->chunks);
}

static uint64_t *find_link(const struct file *file, uint64_t index)
{
	vec_for_each(linked, &file->linked)
		if (*linked == index)
			return linked;
	return NULL;
}

static void link_chunk(struct tables *tables, struct file *file, uint64_t index,
		       const struct chunk *chunk)
{
	if (find_link(file, index))
		return;
	vec_push(&file->linked, index);
	sampler_link_chunk(tables->sampler, (struct chunk_key){ file->id, index }, chunk);
}

void tables_link_without_rows(struct tables *tables, struct file *file, uint64_t offset,
			      enum chunk_kind kind)
{
	link_chunk(tables, file, offset >> CHUNK_SHIFT, &(struct chunk){ .kind = kind });
}

void tables_link_interpreter(struct tables *tables, struct file *file,
			     const struct interpreter *interpreter)
{
	if (!file->is_walked && runtime_of(interpreter->kind))
		file->is_walked = sampler_set_interpreter(tables->sampler, file->id, interpreter);
}

void tables_unlink(struct tables *tables, struct file *file)
{
	vec_for_each(index, &file->linked)
		sampler_unlink_chunk(tables->sampler, (struct chunk_key){ file->id, *index });
	if (file->is_walked)
		sampler_set_interpreter(tables->sampler, file->id, NULL);
	file->is_walked = false;
	/* Cached rules outlive their chunk's eviction. */
	if (file->binary)
		sampler_forget_rules(tables->sampler);
	vec_free(&file->linked);
}

void tables_drop(struct tables *tables, struct binary *binary)
{
	struct table_chunk *chunk;

	map_for_each(chunk, &binary->chunks)
		chunk->binary = NULL;
	map_deinit(&binary->chunks);
}

static void evict(struct tables *tables, struct table_chunk *chunk)
{
	if (chunk->binary) {
		vec_for_each(entry, &chunk->binary->files) {
			struct file *file = *entry;
			uint64_t *link = find_link(file, chunk->index);

			if (link)
				vec_remove_unordered(&file->linked, link - file->linked.items);
			sampler_unlink_chunk(tables->sampler,
					     (struct chunk_key){ file->id, chunk->index });
		}
		map_remove(&chunk->binary->chunks, chunk->index);
		tables->evictions++;
	}
	unmap_chunk(chunk);
	free(chunk);
}

/* Returns the first of `words` free words. */
static size_t allocate(struct tables *tables, size_t words)
{
	bool wraps = tables->next + words > tables->size;
	size_t first = wraps ? 0 : tables->next, evicted = 0;

	/* The oldest chunks lie from `next` on, and then from the pool's start. */
	vec_for_each(chunk, &tables->chunks) {
		size_t start = (*chunk)->place.rules;

		if (!(wraps && start >= tables->next) && (start < first || start >= first + words))
			break;
		evict(tables, *chunk);
		evicted++;
	}
	if (evicted) {
		tables->chunks.count -= evicted;
		memmove(tables->chunks.items, tables->chunks.items + evicted,
			tables->chunks.count * sizeof(void *));
		sampler_wait_for_samples(tables->sampler);
	}
	tables->next = roundup(first + words, RULE_WORDS);
	return first;
}

static struct table_chunk *load(struct tables *tables, struct binary *binary, uint64_t index,
				struct error *err)
{
	struct worker_object object = binary_for_worker(binary);
	struct packed_rows head;
	struct cursor packed;

	/* Rows come from the main file alone. */
	object.fds[OBJECT_DEBUG] = object.fds[OBJECT_ALT] = -1;
	if (worker_rows(tables->worker, &object, index, &packed, err))
		return NULL;
	if (!binary_is_intact(binary))
		return error_set_null(err, "it was rewritten while it was in use");
	cursor_copy(&packed, &head, sizeof(head));

	size_t words = cursor_left(&packed) / sizeof(uint32_t);

	if (words > tables->size)
		return error_set_null(
			err, "its unwind rows do not fit in the pool: raise --tune pool-kib");

	uint32_t first = allocate(tables, words);
	scoped_free struct table_chunk *chunk = mem_new(struct table_chunk);

	chunk->binary = binary;
	chunk->index = index;
	chunk->place = (struct chunk){ CHUNK_ROWS, first, first + head.rule_count * RULE_WORDS,
				       head.row_count };
	if (map_chunk(tables, chunk, err))
		return NULL;
	cursor_copy(&packed, word_at(chunk, first), cursor_left(&packed));
	vec_push(&tables->chunks, chunk);
	map_set(&binary->chunks, index, chunk);
	tables->loads++;
	return take_ptr(chunk);
}

int tables_find_rule(struct tables *tables, struct file *file, uint64_t offset, struct rule *rule,
		     struct error *err)
{
	uint64_t index = offset >> CHUNK_SHIFT;
	struct table_chunk *chunk =
		map_get(&file->binary->chunks, index) ?: load(tables, file->binary, index, err);

	if (!chunk || map_chunk(tables, chunk, err))
		return -1;
	link_chunk(tables, file, index, &chunk->place);
	memcpy(rule, word_at(chunk, unwind_search(chunk, &chunk->place, offset)), sizeof(*rule));
	return 0;
}
