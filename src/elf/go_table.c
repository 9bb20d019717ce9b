#include "elf/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

/* How many functions' inlined calls are checked. With the wrong data, hardly any pass. */
#define CHECKED_FUNCTIONS 32

/* The tables give no length for the last function's record or the last inline tree. */
#define LAST_RECORD_SIZE (64 * KIB)

static struct cursor part_at(const struct cursor *whole, uint64_t offset)
{
	struct cursor at = cursor_at(whole, offset);
	size_t size = cursor_left(&at);

	return cursor_over(cursor_bytes(&at, size), size);
}

/* The index holds two words for each function, its start and its record, and then the end. */
static uint32_t index_word(const struct go_table *table, uint64_t word)
{
	struct cursor c = cursor_at(&table->functions, 4 * word);

	return cursor_u32(&c);
}

static uint64_t function_start(const struct go_table *table, uint64_t index)
{
	return table->text + index_word(table, 2 * index);
}

bool go_table_init(struct go_table *table, const struct elf_file *file,
		   const struct go_location *location)
{
	struct cursor whole =
		location->table ? elf_file_at(file, location->table) : cursor_over(NULL, 0);
	struct cursor c = whole;
	uint32_t magic = cursor_u32(&c);
	uint16_t padding = cursor_u16(&c);
	uint8_t quantum = cursor_u8(&c), word = cursor_u8(&c);

	*table = (struct go_table){};
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding || !quantum ||
	    (word != 4 && word != 8))
		return false;

	uint64_t count = cursor_uint(&c, word);
	struct go_table found = {
		.text = location->text,
		.count = count,
		.quantum = quantum,
		.word = word,
		.since_1_20 = magic == MAGIC_1_20,
	};

	cursor_bytes(&c, 2UL * word); /* the number of files, and the text's address until 1.25 */
	found.names = part_at(&whole, cursor_uint(&c, word));
	found.units = part_at(&whole, cursor_uint(&c, word));
	found.files = part_at(&whole, cursor_uint(&c, word));
	found.values = part_at(&whole, cursor_uint(&c, word));
	found.functions = part_at(&whole, cursor_uint(&c, word));
	if (c.failed || !count || count >= MIN(found.functions.size / 8, UINT32_MAX))
		return false;
	if (location->funcdata)
		found.funcdata = elf_file_at(file, location->funcdata);
	found.start = function_start(&found, 0);
	found.end = function_start(&found, count);
	if (found.start >= found.end)
		return false;
	*table = found;
	return true;
}

uint32_t go_table_index(const struct go_table *table, uint64_t address)
{
	uint32_t low = 0, high = table->count;

	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (function_start(table, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	return low;
}

static const char *string_at(const struct cursor *strings, uint32_t offset)
{
	struct cursor c = cursor_at(strings, offset);
	const char *text = cursor_string(&c);

	return *text ? text : NULL;
}

static uint32_t array_word(struct cursor array, uint32_t count, uint32_t index, uint32_t absent)
{
	cursor_bytes(&array, 4UL * index);

	uint32_t word = cursor_u32(&array);

	return index < count && !array.failed ? word : absent;
}

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function)
{
	struct cursor c = cursor_at(&table->functions, index_word(table, 2UL * index + 1));

	function->start = function_start(table, index);
	function->end = function_start(table, index + 1UL);
	cursor_u32(&c); /* its start again */
	function->name = string_at(&table->names, cursor_u32(&c));
	cursor_u64(&c); /* the size of its arguments, and its call of deferreturn */
	function->sp_values = cursor_u32(&c);
	function->file_values = cursor_u32(&c);
	function->line_values = cursor_u32(&c);

	uint32_t pcdata_count = cursor_u32(&c);

	function->unit = cursor_u32(&c);
	cursor_bytes(&c, table->since_1_20 ? 5 : 1); /* its first line, and its id */
	function->flags = cursor_u16(&c) & 0xff;

	uint8_t funcdata_count = cursor_u8(&c);

	function->inline_values = array_word(c, pcdata_count, PCDATA_INLINE_INDEX, 0);
	cursor_bytes(&c, 4UL * pcdata_count);
	function->inline_tree = array_word(c, funcdata_count, FUNCDATA_INLINE_TREE, GO_NO_FUNCDATA);
	return index < table->count && !c.failed && function->name;
}

struct go_values go_values_of(const struct go_table *table, const struct go_function *function,
			      uint32_t offset)
{
	return (struct go_values){
		.bytes = offset ? cursor_at(&table->values, offset) : cursor_over(NULL, 0),
		.end = function->start,
		.value = -1,
		.quantum = table->quantum,
	};
}

/* Pairs of varints: a zig-zag change in the value, then how far it holds. A change of 0 ends it. */
bool go_values_next(struct go_values *values)
{
	uint32_t change = cursor_uleb(&values->bytes);

	if (!change && values->begun)
		return false;

	uint64_t length = (uint32_t)cursor_uleb(&values->bytes) * (uint64_t)values->quantum;

	if (values->bytes.failed)
		return false;
	values->begun = true;
	values->value = (int32_t)((uint32_t)values->value + ((change >> 1) ^ -(change & 1)));
	values->start = values->end;
	values->end += length;
	return true;
}

/* -1 where the table says nothing. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t offset, uint64_t address)
{
	struct go_values values = go_values_of(table, function, offset);

	while (go_values_next(&values))
		if (address < values.end)
			return values.value;
	return -1;
}

static struct source_frame frame_at(const struct go_table *table,
				    const struct go_function *function, uint64_t address)
{
	int32_t file = value_at(table, function, function->file_values, address);
	int32_t line = value_at(table, function, function->line_values, address);
	uint32_t name = array_word(table->units, UINT32_MAX, function->unit + file, UINT32_MAX);

	return (struct source_frame){
		.name = function->name,
		.file = file < 0 ? NULL : string_at(&table->files, name),
		.line = MAX(line, 0),
	};
}

/* Gives an inlined call's name, and moves `address` to an instruction of its call site. */
static const char *leave_inlined(const struct go_table *table, const struct go_function *function,
				 int32_t index, uint64_t *address)
{
	uint64_t size = table->since_1_20 ? 16 : 20, name_at = table->since_1_20 ? 4 : 12;
	struct cursor c =
		cursor_at(&table->funcdata, function->inline_tree + index * size + name_at);
	const char *name = string_at(&table->names, cursor_u32(&c));

	*address = function->start + cursor_u32(&c);
	return c.failed ? NULL : name;
}

bool go_table_frames(const struct go_table *table, uint64_t address, source_frame_vec *frames)
{
	struct go_function function;

	/* C objects that Go's own linker places have no entry, and must not take a neighbour's. */
	if (!go_table_covers(table, address) ||
	    !go_table_function(table, go_table_index(table, address), &function) ||
	    value_at(table, &function, function.sp_values, address) == -1)
		return false;

	for (int depth = 1;; depth++) {
		struct source_frame frame = frame_at(table, &function, address);
		int32_t index = value_at(table, &function, function.inline_values, address);
		const char *inlined = NULL;

		if (index >= 0 && depth < MAX_INLINE_DEPTH)
			inlined = leave_inlined(table, &function, index, &address);
		if (inlined)
			frame.name = inlined;
		else if (index >= 0) /* the position is that of a function we cannot name */
			frame = (struct source_frame){ .name = function.name };
		vec_push(frames, frame);
		if (!inlined)
			return true;
	}
}

/* Each call has a whole name, and is made in this function, by code that was inlined before it. */
static bool calls_are_sound(const struct go_table *table, const struct go_function *function)
{
	struct go_values calls = go_values_of(table, function, function->inline_values);
	const char *first_name = (const char *)table->names.base;

	while (go_values_next(&calls)) {
		uint64_t site;

		if (calls.value < 0)
			continue;

		const char *name = leave_inlined(table, function, calls.value, &site);

		/* Zeros would give the first name and the function's start. */
		if (!name || (name == first_name ? site == function->start : name[-1] != '\0') ||
		    site >= function->end ||
		    value_at(table, function, function->inline_values, site) >= calls.value)
			return false;
	}
	return true;
}

bool go_table_inlining_is_sound(const struct go_table *table)
{
	struct go_function function;
	uint32_t checked = 0, sound = 0;

	for (uint32_t i = 0; i < table->count && checked < CHECKED_FUNCTIONS; i++) {
		if (go_table_function(table, i, &function) && function.inline_values) {
			checked++;
			sound += calls_are_sound(table, &function);
		}
	}
	/* One odd function must not cost all the others their inlined calls. */
	return 4 * sound >= 3 * checked;
}

void go_table_extent(const struct go_table *table, uint64_t *table_size, uint64_t *funcdata_size)
{
	struct go_function function;

	*table_size = *funcdata_size = 0;
	for (uint32_t i = 0; i < table->count; i++) {
		*table_size = MAX(*table_size, index_word(table, 2UL * i + 1));
		if (go_table_function(table, i, &function) &&
		    function.inline_tree != GO_NO_FUNCDATA)
			*funcdata_size =
				MAX(*funcdata_size, function.inline_tree + LAST_RECORD_SIZE);
	}
	/* The header is 72 bytes at most, and the names follow it. */
	*table_size += table->names.size - table->functions.size + LAST_RECORD_SIZE;
}
