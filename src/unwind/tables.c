#include "unwind/tables.h"

#include <sys/mman.h>

#include "binary/parse.h"
#include "elf/answers.h"
#include "elf/object.h"
#include "kernel/sampler.h"
#include "unwind/links.h"
#include "unwind/row_pool.h"

#define MAX_PRELOAD (4 * MIB) /* of code */

struct table {
	struct unwind_tables *tables;
	struct parsed_files files; /* rows come from the binary alone */
	struct map chunks;	   /* by index */
	bool is_broken;
	struct backoff retry;
};

struct table_chunk {
	struct table *table;
	uint64_t index;
	struct chunk words; /* where it is in the pool; it has no rows while it is being made */
	uint32_t *mapped;   /* from the start of the page that holds its first word */
	struct job job;
	uint64_t owner, file; /* that it is being made for */
	struct list waiters;
};

struct unwind_tables {
	struct unwind_tables_options options;
	struct map by_binary;
	struct row_pool pool;
	struct links links;
	bool has_freed_words; /* that a sample in progress may still be searching */
	struct unwind_tables_counts counts;
};

/* ---- A chunk's words ---- */

static size_t first_mapped_word(const struct table_chunk *chunk)
{
	return chunk->words.rules & -(getpagesize() / sizeof(uint32_t));
}

static size_t mapped_size(const struct table_chunk *chunk)
{
	return (chunk->words.rows + chunk->words.row_count - first_mapped_word(chunk)) *
	       sizeof(uint32_t);
}

static uint32_t *word_at(const struct table_chunk *chunk, uint32_t index)
{
	return &chunk->mapped[index - first_mapped_word(chunk)];
}

#define unwind_word(chunk, index) (*word_at(chunk, index))
#include "bpf/unwind/search.h"

static bool map_chunk(struct table_chunk *chunk)
{
	void *words = chunk->mapped
			      ?: mmap(NULL, mapped_size(chunk), PROT_READ | PROT_WRITE, MAP_SHARED,
				      sampler_pool_fd(chunk->table->tables->options.sampler),
				      (off_t)(first_mapped_word(chunk) * sizeof(uint32_t)));

	chunk->mapped = words == MAP_FAILED ? NULL : words;
	return chunk->mapped;
}

static void unmap_chunk(struct table_chunk *chunk)
{
	if (chunk->mapped)
		munmap(take_ptr(chunk->mapped), mapped_size(chunk));
}

static void destroy_chunk(void *value)
{
	struct table_chunk *chunk = value;
	struct unwind_tables *tables = chunk->table->tables;

	sandbox_cancel(tables->options.sandbox, &chunk->job);
	waiters_wake(&chunk->waiters);
	unmap_chunk(chunk);
	if (chunk->words.row_count)
		row_pool_free(&tables->pool, chunk->words.rules);
	tables->has_freed_words = true;
	free(chunk);
}

static void evict(void *data, void *value)
{
	struct unwind_tables *tables = data;
	struct table_chunk *chunk = value;

	vec_for_each(file, &chunk->table->files.binaries[OBJECT_MAIN]->files)
		links_remove(&tables->links, (struct chunk_key){ (*file)->id, chunk->index });
	unmap_chunk(chunk);
	chunk->words.row_count = 0;
	destroy_chunk(map_remove(&chunk->table->chunks, chunk->index));
	tables->counts.evictions++;
}

/* ---- Making a chunk ---- */

static void prepare_rows(struct job *job, struct message *request)
{
	struct table_chunk *chunk = container_of(job, struct table_chunk, job);

	parse_add_to_request(&chunk->table->files, request);
	message_add(request, chunk->index);
}

static void make_rows(struct object *object, struct job_call *call)
{
	object_rows(object, cursor_u64(&call->request), &call->answer.bytes);
}

static void run_rows(struct job_call *call)
{
	parse_run(call, make_rows);
}

static bool store_rows(struct table_chunk *chunk, struct job_outcome *outcome)
{
	struct unwind_tables *tables = chunk->table->tables;
	struct cursor *packed = &outcome->answer;
	struct packed_rows head;

	if (packed->failed ||
	    !answer_rows_are_sound(packed->base + packed->at, cursor_left(packed))) {
		job_reject_answer(outcome);
		return false;
	}
	cursor_copy(packed, &head, sizeof(head));

	size_t words = cursor_left(packed) / sizeof(uint32_t);

	if (words > tables->pool.size) {
		chunk->table->is_broken = true;
		error_format(&outcome->error, 0,
			     "its unwind rows do not fit in the pool: raise --tune pool-kib");
		return false;
	}

	uint32_t first = row_pool_allocate(&tables->pool, words, chunk->owner, chunk);

	chunk->words = (struct chunk){ CHUNK_ROWS, first, first + head.rule_count * RULE_WORDS,
				       head.row_count };
	if (!map_chunk(chunk)) {
		error_format(&outcome->error, errno, "map the pool of unwind rows");
		return false;
	}
	if (tables->has_freed_words)
		sampler_wait_for_samples(tables->options.sampler);
	tables->has_freed_words = false;
	cursor_copy(packed, word_at(chunk, first), cursor_left(packed));
	tables->counts.loads++;
	return true;
}

static void complete_rows(struct job *job, struct job_outcome *outcome)
{
	struct table_chunk *chunk = container_of(job, struct table_chunk, job);
	struct table *table = chunk->table;
	struct unwind_tables *tables = table->tables;
	const struct file *file = binary_cache_find(tables->options.cache, chunk->file);

	if (parse_check_answer(&table->files, outcome) && store_rows(chunk, outcome)) {
		table->retry = (struct backoff){};
		waiters_wake(&chunk->waiters);
		if (file && !file->is_retired && file->binary == table->files.binaries[OBJECT_MAIN])
			links_add(&tables->links, (struct chunk_key){ file->id, chunk->index },
				  &chunk->words, chunk->owner);
		return;
	}
	table->is_broken |= job_blames_input(outcome);
	backoff_fail(&table->retry);
	if (file)
		binary_cache_warn(tables->options.cache, file->path, "cannot be unwound",
				  &outcome->error);
	destroy_chunk(map_remove(&table->chunks, chunk->index));
}

static const struct job_type rows_job = { HELPER_PARSER, prepare_rows, run_rows, NULL,
					  complete_rows };

static struct table_chunk *start_chunk(struct table *table, struct chunk_key key, uint64_t owner)
{
	struct table_chunk *chunk = mem_new(struct table_chunk);

	*chunk = (struct table_chunk){
		.table = table,
		.index = key.index,
		.job = { .type = &rows_job,
			 .priority = JOB_URGENT,
			 .subject = parse_subject(&table->files),
			 .keeps_subject = true },
		.owner = owner,
		.file = key.file,
	};
	map_set(&table->chunks, key.index, chunk);
	sandbox_submit(table->tables->options.sandbox, &chunk->job, owner);
	return chunk;
}

/*
 * A Go stack may go on in another stack, which a deferred sample's copy lacks. So all of a Go
 * program's table is loaded at once, and only its first samples are deferred.
 */
static void preload(struct table *table, const struct file *file, uint64_t owner)
{
	const struct object_info *info = &file->binary->info;

	if (!info->go.table || info->code_end - info->code_start > MAX_PRELOAD)
		return;
	for (uint64_t index = info->code_start >> CHUNK_SHIFT;
	     index << CHUNK_SHIFT < info->code_end; index++) {
		struct table_chunk *chunk = map_get(&table->chunks, index);
		struct chunk_key key = { file->id, index };

		if (!chunk)
			start_chunk(table, key, owner);
		else if (chunk->words.row_count)
			links_add(&table->tables->links, key, &chunk->words, owner);
	}
}

/* ---- Tables ---- */

static struct table *get_or_create_table(struct unwind_tables *tables, struct binary *binary)
{
	struct table *table = map_get(&tables->by_binary, binary->id);

	if (!table) {
		table = mem_new(struct table);
		table->tables = tables;
		table->files.binaries[OBJECT_MAIN] = binary;
		map_set(&tables->by_binary, binary->id, table);
	}
	return table;
}

static void destroy_table(void *value)
{
	struct table *table = value;

	map_deinit_with(&table->chunks, destroy_chunk);
	free(table);
}

static enum chunk_kind link_without_rows(struct unwind_tables *tables, struct chunk_key key,
					 uint64_t owner, enum chunk_kind kind)
{
	links_add(&tables->links, key, &(struct chunk){ .kind = kind }, owner);
	return kind;
}

static enum chunk_kind find_rule(struct unwind_tables *tables, const struct file *file,
				 uint64_t offset, uint64_t owner, struct waiter *waiter,
				 struct rule *rule)
{
	struct table *table = file->binary ? get_or_create_table(tables, file->binary) : NULL;
	struct chunk_key key = { file->id, offset >> CHUNK_SHIFT };
	struct table_chunk *chunk = table ? map_get(&table->chunks, key.index) : NULL;

	if (file->state == FILE_NOT_ELF)
		return link_without_rows(tables, key, owner, CHUNK_JIT);
	if (file->state == FILE_BROKEN || (table && table->is_broken && !chunk))
		return link_without_rows(tables, key, owner, CHUNK_NO_FILE);
	if (table && !chunk && backoff_is_due(&table->retry)) {
		chunk = start_chunk(table, key, owner);
		if (table->chunks.count == 1)
			preload(table, file, owner);
	}
	if (chunk && job_is_pending(&chunk->job)) {
		sandbox_submit(tables->options.sandbox, &chunk->job, owner);
		waiter_wait(waiter, &chunk->waiters);
		return CHUNK_ABSENT;
	}
	if (!chunk || !map_chunk(chunk)) {
		links_note_miss(&tables->links, key, owner);
		return CHUNK_NO_FILE;
	}
	memcpy(rule, word_at(chunk, unwind_search(chunk, &chunk->words, offset)), sizeof(*rule));
	if (links_add(&tables->links, key, &chunk->words, owner))
		preload(table, file, owner);
	return CHUNK_ROWS;
}

enum chunk_kind unwind_tables_find(struct unwind_tables *tables, const struct file *file,
				   uint64_t offset, uint64_t owner, struct waiter *waiter,
				   struct rule *rule)
{
	enum chunk_kind kind = find_rule(tables, file, offset, owner, waiter, rule);

	if (kind == CHUNK_ROWS && rule->kind == RULE_GAP)
		kind = find_rule(tables, file, offset | OFFSET_IN_GAP, owner, waiter, rule);
	return kind;
}

void unwind_tables_link_text(struct unwind_tables *tables, const struct file *file, uint64_t owner)
{
	const struct object_info *info = &file->binary->info;
	struct chunk_key key = { file->id, CHUNK_OF_TEXT };
	struct chunk place = { CHUNK_JIT, info->code_start, info->text_end - info->code_start, 0 };

	if (links_has(&tables->links, key))
		return;
	links_add(&tables->links, key, &place, owner);
	sampler_forget_rules(
		tables->options.sampler); /* and the mappings that each CPU remembers */
}

uint32_t unwind_tables_link_runtime(struct unwind_tables *tables, const struct file *file)
{
	return links_add_runtime(&tables->links, file);
}

void unwind_tables_unlink_runtime(struct unwind_tables *tables, const struct file *file)
{
	links_remove_runtime(&tables->links, file);
}

void unwind_tables_unlink(struct unwind_tables *tables, const struct file *file)
{
	links_remove_file(&tables->links, file);
}

void unwind_tables_drop(struct unwind_tables *tables, const struct binary *binary)
{
	struct table *table = map_remove(&tables->by_binary, binary->id);

	if (!table)
		return;
	sandbox_forget(tables->options.sandbox, parse_subject(&table->files));
	destroy_table(table);
}

void unwind_tables_sweep(struct unwind_tables *tables)
{
	links_sweep(&tables->links);
	vec_for_each(run, &tables->pool.runs)
		unmap_chunk(run->chunk);
}

struct unwind_tables_counts unwind_tables_counts(const struct unwind_tables *tables)
{
	return tables->counts;
}

struct unwind_tables *unwind_tables_create(const struct unwind_tables_options *options)
{
	struct unwind_tables *tables = mem_new(struct unwind_tables);

	tables->options = *options;
	tables->pool = (struct row_pool){ .size = options->pool_size / sizeof(uint32_t),
					  .evict = evict,
					  .data = tables };
	tables->links =
		(struct links){ .sampler = options->sampler, .native_only = options->native_only };
	return tables;
}

void unwind_tables_destroy(struct unwind_tables *tables)
{
	if (!tables)
		return;
	map_deinit_with(&tables->by_binary, destroy_table);
	links_deinit(&tables->links);
	free(tables->pool.runs.items);
	free(tables);
}
