#include "export/dictionary.h"

#include "base/text.h"
#include "profile/memory.h"
#include "runtimes/runtime.h"

static const struct fold_style plain_style;

void dictionary_init(struct dictionary *dictionary)
{
	*dictionary = (struct dictionary){};
	dictionary->folder = folder_create(&dictionary->folded, &plain_style);
}

void numbered_deinit(struct numbered *table)
{
	vec_free(&table->rows);
	map_deinit(&table->numbers);
}

void dictionary_deinit(struct dictionary *dictionary)
{
	numbered_deinit(&dictionary->strings);
	numbered_deinit(&dictionary->mappings);
	numbered_deinit(&dictionary->functions);
	numbered_deinit(&dictionary->locations);
	numbered_deinit(&dictionary->stacks);
	map_deinit(&dictionary->known);
	folder_destroy(dictionary->folder);
	folded_deinit(&dictionary->folded);
	interner_deinit(&dictionary->memory);
}

/* A map's values are pointers, and these numbers are never 0. */
static int32_t get_number(const struct map *map, const void *key)
{
	return (int32_t)(intptr_t)map_get(map, map_key(key));
}

static int32_t set_number(struct map *map, const void *key, intptr_t number)
{
	map_set(map, map_key(key), (void *)number);
	return (int32_t)number;
}

int32_t dictionary_add_row(struct dictionary *dictionary, struct numbered *table, const void *row,
			   size_t size)
{
	const void *kept = intern_bytes(&dictionary->memory, row, size);
	int32_t number = get_number(&table->numbers, kept);

	if (number)
		return number;
	vec_push(&table->rows, kept);
	return set_number(&table->numbers, kept, (intptr_t)table->rows.count);
}

int32_t dictionary_add_string(struct dictionary *dictionary, const char *text)
{
	if (!text || !*text)
		return 0;

	int32_t number = get_number(&dictionary->known, text);
	scoped_buffer printable = {};

	if (number)
		return number;
	text_add_printable(&printable, text);
	return set_number(&dictionary->known, text,
			  dictionary_add_row(dictionary, &dictionary->strings, printable.items,
					     printable.count));
}

static struct line_row line_of(struct dictionary *dictionary, const char *name,
			       const struct profile_line *line)
{
	struct function_row function = {};

	function.name = dictionary_add_string(dictionary, name);
	function.system_name = dictionary_add_string(dictionary, line->full_function);
	function.file = dictionary_add_string(dictionary, line->file);
	return (struct line_row){ dictionary_add_row(dictionary, &dictionary->functions, &function,
						     sizeof(function)),
				  (int32_t)MIN(line->line, (uint64_t)INT32_MAX) };
}

static int32_t add_mapping(struct dictionary *dictionary, const struct profile_mapping *mapping)
{
	struct mapping_row row = {};

	row.path = dictionary_add_string(dictionary, mapping->path);
	row.build_id = dictionary_add_string(dictionary, mapping->build_id);
	return row.path || row.build_id
		       ? dictionary_add_row(dictionary, &dictionary->mappings, &row, sizeof(row))
		       : 0;
}

static const char *frame_type_of(const struct profile_location *location)
{
	return location->code == CODE_KERNEL   ? "kernel"
	       : location->code == CODE_NATIVE ? "native"
					       : runtime_frame_type(location->mapping->path);
}

static int32_t add_location(struct dictionary *dictionary, const struct profile_location *location)
{
	int32_t number = get_number(&dictionary->known, location);

	if (number)
		return number;

	const struct expansion *names = folder_expand(dictionary->folder, location);
	size_t size = sizeof(struct location_row) + names->count * sizeof(struct line_row);
	scoped_free struct location_row *row = mem_zalloc(size);

	row->mapping = add_mapping(dictionary, location->mapping);
	row->frame_type = dictionary_add_string(dictionary, frame_type_of(location));
	row->line_count = names->count;
	for (size_t i = 0; i < names->count; i++)
		row->lines[i] = line_of(dictionary, names->frames[names->count - 1 - i]->name,
					location->line_count ? &location->lines[i]
							     : &(struct profile_line){});
	return set_number(&dictionary->known, location,
			  dictionary_add_row(dictionary, &dictionary->locations, row, size));
}

/* A frame that is no code. Does nothing for NULL. */
static void push_mark(struct dictionary *dictionary, struct stack_row *stack, const char *name)
{
	if (!name)
		return;

	size_t size = sizeof(struct location_row) + sizeof(struct line_row);
	scoped_free struct location_row *row = mem_zalloc(size);

	row->line_count = 1;
	row->lines[0] = line_of(dictionary, name, &(struct profile_line){});
	stack->locations[stack->depth++] =
		dictionary_add_row(dictionary, &dictionary->locations, row, size);
}

int32_t dictionary_add_stack(struct dictionary *dictionary, const struct profile_sample *sample,
			     bool with_process)
{
	enum {
		MOST_MARKS = 4
	};
	const struct profile_stack *stack = sample->stack;
	size_t depth = stack ? stack->depth : 0;
	scoped_free struct stack_row *row =
		mem_zalloc(sizeof(*row) + (depth + MOST_MARKS) * sizeof(int32_t));

	push_mark(dictionary, row, memory_kind_mark(sample->kind));
	push_mark(dictionary, row, stack && sample->wait ? profile_wait_mark(sample->wait) : NULL);
	for (size_t i = 0; i < depth; i++)
		row->locations[row->depth++] = add_location(dictionary, stack->locations[i]);
	push_mark(dictionary, row, !stack ? MARK_LOST : stack->truncation ? MARK_TRUNCATED : NULL);
	/* A backend would drop a sample that has no frame. */
	if (stack && (with_process || !row->depth || memory_is_remainder(sample)))
		push_mark(dictionary, row, sample->process ?: "?");
	return dictionary_add_row(dictionary, &dictionary->stacks, row,
				  sizeof(*row) + row->depth * sizeof(int32_t));
}

char **dictionary_list_strings(struct dictionary *dictionary, size_t *count)
{
	char **strings = interner_alloc(&dictionary->memory,
					(dictionary->strings.rows.count + 1) * sizeof(char *));

	*count = 0;
	strings[(*count)++] = "";
	vec_for_each(row, &dictionary->strings.rows)
		strings[(*count)++] = (char *)*row;
	return strings;
}
