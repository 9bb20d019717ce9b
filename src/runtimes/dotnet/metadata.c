#include "runtimes/dotnet/metadata.h"

#include "base/text.h"

#define MAX_STREAMS 8
#define MAX_NAME 256
#define MAX_NESTING 8
#define MAX_COLUMNS 9

/* A column is one of these, or the number of a table that it is a row of. 0 ends a row. */
enum column {
	U16 = TABLES,
	U32,
	STRING,
	GUID,
	BLOB,
	/* A row of one of several tables: */
	SCOPE,
	ANY_TYPE,
	ANY_METHOD,
	MEMBER_PARENT,
	HAS_CONSTANT,
	HAS_ATTRIBUTE,
	ATTRIBUTE_TYPE,
	HAS_MARSHAL,
	HAS_SECURITY,
	HAS_SEMANTICS,
	FORWARDED,
	IMPLEMENTATION,
	COLUMN_KINDS,
};

#define T(table) (1ULL << (table))

static const struct {
	uint64_t tables;
	uint8_t tag_bits;
} choices[COLUMN_KINDS] = {
	[SCOPE] = { T(0x00) | T(0x01) | T(0x1a) | T(0x23), 2 },
	[ANY_TYPE] = { T(0x01) | T(0x02) | T(0x1b), 2 },
	[ANY_METHOD] = { T(0x06) | T(0x0a), 1 },
	[MEMBER_PARENT] = { T(0x01) | T(0x02) | T(0x06) | T(0x1a) | T(0x1b), 3 },
	[HAS_CONSTANT] = { T(0x04) | T(0x08) | T(0x17), 2 },
	[HAS_ATTRIBUTE] = { T(0x00) | T(0x01) | T(0x02) | T(0x04) | T(0x06) | T(0x08) | T(0x09) |
				    T(0x0a) | T(0x0e) | T(0x11) | T(0x14) | T(0x17) | T(0x1a) |
				    T(0x1b) | T(0x20) | T(0x23) | T(0x26) | T(0x27) | T(0x28) |
				    T(0x2a) | T(0x2b) | T(0x2c),
			    5 },
	[ATTRIBUTE_TYPE] = { T(0x06) | T(0x0a), 3 },
	[HAS_MARSHAL] = { T(0x04) | T(0x08), 1 },
	[HAS_SECURITY] = { T(0x02) | T(0x06) | T(0x20), 2 },
	[HAS_SEMANTICS] = { T(0x14) | T(0x17), 1 },
	[FORWARDED] = { T(0x04) | T(0x06), 1 },
	[IMPLEMENTATION] = { T(0x23) | T(0x26) | T(0x27), 2 },
};

/* Tables lie one after another, so each one before the last that is read needs its row's size. */
static const uint8_t columns[TABLES][MAX_COLUMNS + 1] = {
	[0x00] = { U16, STRING, GUID, GUID, GUID },
	[0x01] = { SCOPE, STRING, STRING },
	[TABLE_TYPE] = { U32, STRING, STRING, ANY_TYPE, 0x04, TABLE_METHOD },
	[0x04] = { U16, STRING, BLOB },
	[TABLE_METHOD] = { U32, U16, U16, STRING, BLOB, 0x08 },
	[0x08] = { U16, U16, STRING },
	[0x09] = { TABLE_TYPE, ANY_TYPE },
	[0x0a] = { MEMBER_PARENT, STRING, BLOB },
	[0x0b] = { U16, HAS_CONSTANT, BLOB },
	[0x0c] = { HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB },
	[0x0d] = { HAS_MARSHAL, BLOB },
	[0x0e] = { U16, HAS_SECURITY, BLOB },
	[0x0f] = { U16, U32, TABLE_TYPE },
	[0x10] = { U32, 0x04 },
	[0x11] = { BLOB },
	[0x12] = { TABLE_TYPE, 0x14 },
	[0x14] = { U16, STRING, ANY_TYPE },
	[0x15] = { TABLE_TYPE, 0x17 },
	[0x17] = { U16, STRING, BLOB },
	[0x18] = { U16, TABLE_METHOD, HAS_SEMANTICS },
	[0x19] = { TABLE_TYPE, ANY_METHOD, ANY_METHOD },
	[0x1a] = { STRING },
	[0x1b] = { BLOB },
	[0x1c] = { U16, FORWARDED, STRING, 0x1a },
	[0x1d] = { U32, 0x04 },
	[0x20] = { U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING },
	[0x23] = { U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB },
	[0x26] = { U32, STRING, BLOB },
	[0x27] = { U32, U32, STRING, STRING, IMPLEMENTATION },
	[0x28] = { U32, U32, STRING, IMPLEMENTATION },
	[TABLE_NESTED_TYPE] = { TABLE_TYPE, TABLE_TYPE },
	[TABLE_DOCUMENT] = { BLOB, GUID, BLOB, GUID },
	[TABLE_METHOD_LINES] = { TABLE_DOCUMENT, BLOB },
};

enum {
	TYPE_NAME = 1,
	TYPE_NAMESPACE = 2,
	TYPE_FIRST_METHOD = 5,
	METHOD_NAME = 3,
	NESTED_INNER = 0,
	NESTED_OUTER = 1,
};

static size_t column_size(const struct metadata *metadata, uint8_t kind)
{
	uint64_t tables = kind < TABLES ? T(kind) : choices[kind].tables;

	if (kind >= STRING && kind <= BLOB)
		return metadata->wide_heaps >> (kind - STRING) & 1 ? 4 : 2;
	for (; tables; tables &= tables - 1)
		if (metadata->rows[__builtin_ctzll(tables)] >> (16 - choices[kind].tag_bits))
			return 4;
	return kind == U32 ? 4 : 2;
}

/* Of the column, or with MAX_COLUMNS, of the next row. */
static size_t column_offset(const struct metadata *metadata, enum table table, size_t column)
{
	size_t offset = 0;

	for (size_t i = 0; i < column && columns[table][i]; i++)
		offset += column_size(metadata, columns[table][i]);
	return offset;
}

uint32_t metadata_cell(const struct metadata *metadata, enum table table, uint32_t row,
		       size_t column)
{
	if (row - 1 >= metadata->rows[table])
		return 0;
	return memory_number(metadata->memory,
			     metadata->tables[table] +
				     (row - 1) * column_offset(metadata, table, MAX_COLUMNS) +
				     column_offset(metadata, table, column),
			     column_size(metadata, columns[table][column]));
}

/* False for a table that compilers do not write, and that would shift those that are read. */
static bool read_tables(struct metadata *metadata, uint64_t stream)
{
	uint64_t present = memory_number(metadata->memory, stream + 8, 8), at = stream + 24;

	metadata->wide_heaps = memory_number(metadata->memory, stream + 6, 1);
	for (size_t table = 0; table < TABLES; table++) {
		if (present & T(table)) {
			metadata->rows[table] = memory_number(metadata->memory, at, 4);
			at += 4;
		}
	}
	for (size_t table = 0; table <= TABLE_METHOD_LINES; table++) {
		if (metadata->rows[table] && !columns[table][0] && table < TABLE_NESTED_TYPE)
			return false;
		metadata->tables[table] = at;
		at += metadata->rows[table] * column_offset(metadata, table, MAX_COLUMNS);
	}
	return true;
}

bool metadata_open(struct metadata *metadata, struct process_memory *memory, uint64_t root)
{
	uint64_t at = root + 20 + memory_number(memory, root + 12, 4), tables = 0;
	size_t count = MIN(memory_number(memory, at - 2, 2), MAX_STREAMS);
	scoped_buffer name = {};

	*metadata = (struct metadata){ .memory = memory };
	for (; count--; at += 8 + roundup(name.count + 1, 4)) {
		uint64_t stream = root + memory_number(memory, at, 4);

		buffer_clear(&name);
		memory_add_string(memory, at + 8, MAX_NAME, &name);
		if (!strcmp(name.items, "#~"))
			tables = stream;
		else if (!strcmp(name.items, "#Strings"))
			metadata->strings = stream;
		else if (!strcmp(name.items, "#Blob"))
			metadata->blobs = stream;
		else if (!strcmp(name.items, "#Pdb"))
			metadata->pdb = stream;
	}
	return tables && read_tables(metadata, tables);
}

uint32_t metadata_number(struct process_memory *memory, uint64_t *address)
{
	uint32_t number = memory_number(memory, (*address)++, 1);
	size_t more = number < 0x80 ? 0 : number < 0xc0 ? 1 : 3;

	for (number &= more ? 0x3f : 0x7f; more--;)
		number = number << 8 | memory_number(memory, (*address)++, 1);
	return number;
}

/* ---- Names ---- */

/* In a table that is sorted by the column: the last row whose cell is not above `value`, or 0. */
static uint32_t find_row(const struct metadata *metadata, enum table table, size_t column,
			 uint32_t value)
{
	uint32_t low = 0, high = metadata->rows[table];

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (metadata_cell(metadata, table, middle + 1, column) <= value)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_string(const struct metadata *metadata, enum table table, uint32_t row,
		       size_t column, struct buffer *name)
{
	memory_add_string(metadata->memory,
			  metadata->strings + metadata_cell(metadata, table, row, column), MAX_NAME,
			  name);
}

/* With the types that it is nested in. */
static void add_type_name(const struct metadata *metadata, uint32_t type, struct buffer *name)
{
	uint32_t types[MAX_NESTING] = { type };
	size_t depth = 1;

	for (; depth < MAX_NESTING; depth++) {
		uint32_t nesting =
			find_row(metadata, TABLE_NESTED_TYPE, NESTED_INNER, types[depth - 1]);

		if (metadata_cell(metadata, TABLE_NESTED_TYPE, nesting, NESTED_INNER) !=
		    types[depth - 1])
			break;
		types[depth] = metadata_cell(metadata, TABLE_NESTED_TYPE, nesting, NESTED_OUTER);
	}
	add_string(metadata, TABLE_TYPE, types[depth - 1], TYPE_NAMESPACE, name);
	while (depth--) {
		buffer_add_string(name, name->count ? "." : "");
		add_string(metadata, TABLE_TYPE, types[depth], TYPE_NAME, name);
	}
}

/* The compiler moves an async method or an iterator to "Type.<Method>d__7.MoveNext". */
static void undo_state_machine(struct buffer *name, size_t type_size)
{
	char *type = strstr(name->items, ".<"), *end = memrchr(name->items, '>', type_size);

	if (!type || !end || end < type || !text_after(end, ">d") ||
	    strcmp(name->items + type_size, ".MoveNext") != 0)
		return;
	/* A lambda's is nested in the class of its closure. */
	for (char *next; (next = strstr(type + 1, ".<")) && next + 1 < end && next[-1] != '>';)
		type = next;
	memmove(type + 1, type + 2, end - type - 2);
	name->count = end - 1 - name->items;
	name->items[name->count] = '\0';
}

bool metadata_add_method_name(const struct metadata *metadata, uint32_t row, struct buffer *name)
{
	uint32_t type = find_row(metadata, TABLE_TYPE, TYPE_FIRST_METHOD, row);

	if (!type || row - 1 >= metadata->rows[TABLE_METHOD])
		return false;
	add_type_name(metadata, type, name);

	size_t type_size = name->count;

	buffer_add_string(name, ".");
	add_string(metadata, TABLE_METHOD, row, METHOD_NAME, name);
	undo_state_machine(name, type_size);
	return name->count > 1;
}
