/* The names of V8's functions. */
#pragma once

#include "bpf/runtimes/node/objects.h"

#define MAX_STRING_STEPS 128

/* A ScopeInfo is an array with no length. Its first element has these flags. */
#define SCOPE_FLAGS 0
#define SCOPE_LOCALS 2
#define SCOPE_POSITIONS 3 /* from Node 23; until then they follow the names */
#define SCOPE_HAS_NAME (3 << 12)
#define SCOPE_HAS_INFERRED_NAME (1 << 14)
#define MAX_LISTED_LOCALS 75 /* with so many, their names are in one table */

/* Adds a piece in the form of TEXT_IN_PIECES, as much of it as fits in a name. */
shared_function int append_piece(__u64 characters, __u64 length, __u32 is_wide)
{
	ENTER_V8;

	struct code_record *record = current_code();
	__u64 size = length << (is_wide & 1), room = (MAX_CODE_NAME - 2 - v8->text_size) & ~1ULL;

	if (!record || v8->text_size >= MAX_CODE_NAME - 2)
		return false;

	__u64 at = code_record_bytes(record) % (2ULL * MAX_CODE_NAME);

	/* The text grows as the record's last part, until its caller says what it is. */
	record->lines_size += 2;
	size = code_append(characters, size < room ? size : room);
	record->lines_size += size;
	record->bytes[at] = size << 1 | is_wide;
	record->bytes[at + 1] = size >> 7;
	v8->text_size += 2 + size;
	return true;
}

/* Takes the next pending string: adds its characters, or makes its parts pending. */
shared_function int append_pending(void)
{
	ENTER_V8;

	if (!v8->string_count)
		return false;

	/* A string's new copy may have another form. */
	__u64 string = newest_copy(v8->strings[--v8->string_count % MAX_PENDING_STRINGS]),
	      skipped = 0;
	__u64 length = (__u32)field(string, STRING_LENGTH);
	__u32 type = type_of(string);

	if (type >= FIRST_NON_STRING || !length)
		return true;
	if ((type & STRING_FORM) == STRING_CONS || (type & STRING_FORM) == STRING_THIN) {
		if (v8->string_count + 2 > MAX_PENDING_STRINGS)
			v8->string_count = 0; /* a path's end says more than its start */
		if ((type & STRING_FORM) == STRING_CONS)
			v8->strings[v8->string_count++ % MAX_PENDING_STRINGS] =
				field(string, STRING_SECOND);
		v8->strings[v8->string_count++ % MAX_PENDING_STRINGS] = field(string, STRING_DATA);
		return true;
	}
	if ((type & STRING_FORM) == STRING_SLICE) {
		skipped = small_integer(field(string, STRING_SECOND));
		string = newest_copy(field(string, STRING_DATA));
		if ((type_of(string) & STRING_FORM) == STRING_THIN)
			string = newest_copy(field(string, STRING_DATA));
		type = type_of(string);
	}

	__u32 is_wide = !(type & STRING_ONE_BYTE);
	__u64 characters = untagged(string) + STRING_DATA;

	if ((type & STRING_FORM) == STRING_EXTERNAL)
		characters = type & STRING_UNCACHED ? 0 : field(string, STRING_SECOND);
	return !characters || append_piece(characters + (skipped << is_wide), length, is_wide);
}

/* Returns how many bytes it has put after the record's last. */
shared_function int append_string(__u64 string)
{
	ENTER_V8;

	struct code_record *record = current_code();

	v8->strings[0] = string;
	v8->string_count = 1;
	v8->text_size = 0;
#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_STRING_STEPS; i++)
		if (!append_pending())
			break;
	if (record)
		record->lines_size = 0;
	return (int)v8->text_size;
}

shared_inline __u64 scope_element(__u64 scope, __u64 index)
{
	return field(scope, 8 + 8 * index);
}

/* Its own name; or if that is empty, the one that V8 has inferred from where it was assigned. */
shared_function __u64 name_in_scope(__u64 scope)
{
	ENTER_V8;

	__u64 flags = scope_element(scope, SCOPE_FLAGS);
	__u64 locals = (__u32)small_integer(scope_element(scope, SCOPE_LOCALS));
	__u64 index = layout->scope_variables + locals + (locals < MAX_LISTED_LOCALS ? locals : 1);

	if (layout->scope_variables == SCOPE_POSITIONS)
		flags = small_integer(flags);
	if (!(flags & SCOPE_HAS_NAME))
		return 0;

	__u64 name = scope_element(scope, index);

	if (!(__u32)field(name, STRING_LENGTH) && (flags & SCOPE_HAS_INFERRED_NAME))
		return scope_element(scope, index + 2);
	return name;
}

shared_function int send_function(void)
{
	ENTER_V8;

	struct code_record *record = current_code();
	__u64 scope = v8->unsent.scope, script = v8->unsent.script;

	if (!record)
		return false;
	v8->last_sent = v8->unsent.id;
	code_begin(record, w, v8->unsent.id);
	record->name_width = record->source_width = TEXT_IN_PIECES;
	record->name_size =
		append_string(type_of(scope) == layout->scope_type ? name_in_scope(scope) : scope);
	record->source_size = append_string(field(script, SCRIPT_NAME));
	if (script && w->with_lines) {
		record->script.address = script;
		record->script.number = small_integer(field(script, SCRIPT_ID));
		record->script.key = id_mix(id_mix(w->process, script), record->script.number);
	}
	return code_end(w);
}

/*
 * Leaves the id of a SharedFunctionInfo in v8->function. Its address is reused once it has moved or
 * died, but not for a function of a script with the same number, unless that has moved too.
 *
 * Calls are too deep here to send names. So it fails for a new function, and the step is repeated.
 */
shared_function int find_function(__u64 shared)
{
	ENTER_V8;

	if (type_of(shared) != layout->shared_type)
		return false;

	__u64 scope = field(shared, layout->shared_scope),
	      script = field(shared, layout->shared_script);

	if (type_of(script) != layout->script_type)
		script = 0;

	__u64 id = id_mix(id_mix(id_mix(w->process, untagged(shared)), scope), script);

	v8->function.object = id = id_mix(id, field(script, SCRIPT_ID));
	if (id == v8->last_sent || code_is_known(id))
		return true;
	if (!v8->unsent.id)
		v8->unsent = (struct unsent){ id, scope, script };
	return false;
}
