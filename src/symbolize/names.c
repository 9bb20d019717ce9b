#include "symbolize/names.h"

#include "elf/answers.h"
#include "elf/names.h"

struct name_table {
	struct native_names *all;
	uint64_t key;
	struct parsed_files files;
	char *path;
	uint64_t code_offset;
	struct map names; /* by offset. The table itself stands for one that is wanted */
	struct interner memory;
	u64_vec wanted;
	size_t asked; /* how many of those the job has */
	uint64_t owner;
	struct job job;
	bool is_broken;
	struct backoff retry;
};

struct native_names {
	struct sandbox *sandbox;
	struct binary_cache *cache;
	struct map tables;
};

static void prepare_names(struct job *job, struct message *request)
{
	struct name_table *table = container_of(job, struct name_table, job);

	vec_sort(&table->wanted, vec_compare_first_u64);
	table->asked = MIN(table->wanted.count, MAX_NAMES_IN_BATCH);
	parse_add_to_request(&table->files, request);
	message_add(request, table->code_offset);
	buffer_add(&request->bytes, table->wanted.items, table->asked * sizeof(uint64_t));
}

static void find_names(struct object *object, struct job_call *call)
{
	uint64_t code_offset = cursor_u64(&call->request);

	while (cursor_left(&call->request))
		names_write(object, cursor_u64(&call->request), code_offset, &call->answer.bytes);
}

static void run_names(struct job_call *call)
{
	parse_run(call, find_names);
}

static void remember(struct name_table *table, uint64_t offset, const struct names *names)
{
	struct interner *memory = &table->memory;
	struct offset_name *kept =
		interner_alloc(memory, sizeof(*kept) + names->list.count * sizeof(*kept->lines));

	kept->function_offset = names->function_offset;
	if (names->missing.id)
		kept->missing =
			(struct split_ref){ names->missing.id,
					    intern_string(memory, names->missing.name),
					    intern_string(memory, names->missing.directory) };
	vec_for_each(name, &names->list)
		kept->lines[kept->line_count++] = (struct profile_line){
			.function = intern_string(memory, name->function),
			.full_function = intern_string(memory, name->full_function),
			.file = intern_string(memory, name->file),
			.line = name->line,
		};
	map_set(&table->names, offset, kept);
}

static bool take_names(struct name_table *table, struct job_outcome *outcome)
{
	struct names names = {};
	size_t count = 0;

	while (count < table->asked && answer_read_names(&outcome->answer, &names))
		remember(table, table->wanted.items[count++], &names);
	free(names.list.items);
	table->wanted.count -= count;
	memmove(table->wanted.items, table->wanted.items + count,
		table->wanted.count * sizeof(uint64_t));
	if (count < table->asked)
		job_reject_answer(outcome);
	return count == table->asked;
}

static bool has_debug_information(const struct parsed_files *files)
{
	const struct binary *own = files->binaries[OBJECT_MAIN];

	return own && !files->without_dwarf &&
	       (files->binaries[OBJECT_DEBUG] || (own->info.flags & OBJECT_DWARF));
}

static void complete_names(struct job *job, struct job_outcome *outcome)
{
	struct name_table *table = container_of(job, struct name_table, job);

	if (parse_check_answer(&table->files, outcome) && take_names(table, outcome)) {
		table->retry = (struct backoff){};
		if (table->wanted.count)
			sandbox_submit(table->all->sandbox, job, table->owner);
		return;
	}
	vec_for_each(offset, &table->wanted)
		map_remove(&table->names, *offset);
	table->wanted.count = 0;
	table->is_broken = job_blames_input(outcome);
	backoff_fail(&table->retry);
	binary_cache_warn(table->all->cache, table->path,
			  has_debug_information(&table->files) ? "has only its own symbols"
							       : GOES_UNNAMED,
			  &outcome->error);
}

static const struct job_type names_job = { HELPER_PARSER, prepare_names, run_names, NULL,
					   complete_names };

enum lookup name_table_find(struct name_table *table, uint64_t offset, uint64_t owner,
			    const struct offset_name **name)
{
	const void *known = map_get(&table->names, offset);

	*name = known == table ? NULL : known;
	if (*name)
		return LOOKUP_FOUND;
	if (table->is_broken || !backoff_is_due(&table->retry))
		return LOOKUP_FAILED;
	if (!known) {
		map_set(&table->names, offset, table);
		vec_push(&table->wanted, offset);
	}
	table->owner = owner;
	sandbox_submit(table->all->sandbox, &table->job, owner);
	return LOOKUP_PENDING;
}

bool name_table_is_broken(const struct name_table *table)
{
	return table->is_broken;
}

uint64_t name_table_key(const struct name_table *table)
{
	return table ? table->key : 0;
}

struct name_table *native_names_table(struct native_names *names, const struct file *file,
				      const struct parsed_files *files)
{
	if (!files->binaries[OBJECT_MAIN] && !files->binaries[OBJECT_DEBUG])
		return NULL;

	/* With only a debug file, where the code was mapped from stands in for program headers. */
	uint64_t code_offset = files->binaries[OBJECT_MAIN] ? 0 : file->code_offset;
	uint64_t key = id_mix(parse_key(files), code_offset);
	struct name_table *table = map_get(&names->tables, key);

	if (!table) {
		table = mem_new(struct name_table);
		*table = (struct name_table){
			.all = names,
			.key = key,
			.files = *files,
			.path = mem_strdup(file->path),
			.code_offset = code_offset,
			.job = { .type = &names_job,
				 .priority = JOB_NORMAL,
				 .subject = parse_subject(files),
				 .keeps_subject = true },
		};
		map_set(&names->tables, key, table);
	}
	return table;
}

static void destroy_table(void *value)
{
	struct name_table *table = value;

	sandbox_cancel(table->all->sandbox, &table->job);
	sandbox_forget(table->all->sandbox, table->job.subject);
	map_deinit(&table->names);
	interner_deinit(&table->memory);
	free(table->wanted.items);
	free(table->path);
	free(table);
}

static bool drop_if_using(void *value, void *binary)
{
	struct name_table *table = value;

	for (int i = 0; i < PARSED_FILES; i++) {
		if (table->files.binaries[i] == binary) {
			destroy_table(table);
			return true;
		}
	}
	return false;
}

void native_names_drop(struct native_names *names, const struct binary *binary)
{
	map_remove_if(&names->tables, drop_if_using, (void *)binary);
}

struct native_names *native_names_create(struct sandbox *sandbox, struct binary_cache *cache)
{
	return mem_dup(&(struct native_names){ sandbox, cache, {} }, sizeof(struct native_names));
}

void native_names_destroy(struct native_names *names)
{
	if (names)
		map_deinit_with(&names->tables, destroy_table);
	free(names);
}
