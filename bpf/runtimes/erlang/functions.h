/* From an address to the BEAM's function and line. Part of erlang/step.h. */
#pragma once

#include "bpf/runtimes/erlang/layout.h"
#include "bpf/unwind/on_stack.h"

#define MAX_HALVINGS 32
#define MAX_FRAME_SEARCH 128
#define MAX_FILE_NAME (MAX_CODE_NAME / 4)

struct beam_state {
	__u64 modules, module_count, code_start, code_end, normal_exit;
	__u64 address; /* of the next frame, if that is known and not on the stack */
	__u64 has_function;
	/* Of the function in hand: */
	__u64 function, file, line;
	__u64 names[3];
	struct memo memo;
	/* A search for the last word of an array that is not above a key: */
	__u64 array, stride, key, low, high;
	__u64 at, frame_size;
	__u8 code[MAX_FRAME_SEARCH + 8];
} __attribute__((may_alias));

#define ENTER_BEAM                                                                                 \
	struct stack_walk *w = current_stack_walk();                                               \
	if (!w)                                                                                    \
		return 0;                                                                          \
	__attribute__((unused)) const struct beam_layout *layout = beam_layout_of(&w->runtime);    \
	__attribute__((unused)) struct beam_state *beam = (struct beam_state *)w->state

shared_function int halve(void)
{
	ENTER_BEAM;

	__u64 middle = (beam->low + beam->high) / 2;

	if (beam->low >= beam->high)
		return false;
	if (memory_word(beam->array + middle * beam->stride) <= beam->key)
		beam->low = middle + 1;
	else
		beam->high = middle;
	return true;
}

DEFINE_LOOP(halve)

/* The index of the last entry that starts at or below `key`, or -1. */
shared_function __u64 find_entry(__u64 array, __u64 count, __u64 stride, __u64 key)
{
	ENTER_BEAM;

	beam->array = array;
	beam->stride = stride;
	beam->key = key;
	beam->low = 0;
	beam->high = count;
	repeat(MAX_HALVINGS, halve);
	return beam->low - 1;
}

/* A file's number and a line, of the entry at `index` in the module's whole table. */
shared_inline __u32 location_at(__u64 lines, __u64 index)
{
	__u64 size = (__u32)memory_word(lines + LINES_ENTRY_SIZE) == 2 ? 2 : 4;
	__u32 location = 0;

	read_memory(memory_word(lines + LINES_ENTRIES) + index * size, &location, size);
	return location;
}

/* A function's file is that of its first line. A line of any other file is left out. */
shared_inline int find_line(__u64 lines, __u64 index, __u64 address)
{
	ENTER_BEAM;

	beam->file = beam->line = 0;
	if (!lines)
		return 0;

	__u64 all = memory_word(lines + LINES_OF_FUNCTIONS);
	__u64 first = memory_word(lines + LINES_OF_FUNCTIONS + 8 * index);
	__u64 count = (memory_word(lines + LINES_OF_FUNCTIONS + 8 * index + 8) - first) / 8;
	__u64 entry = find_entry(first, count, 8, address);
	__u32 own = count ? location_at(lines, (first - all) / 8) : 0;
	__u32 here = entry < count ? location_at(lines, (first - all) / 8 + entry) : own;

	beam->file =
		memory_word(memory_word(lines + LINES_FILES) + 8ULL * (own >> LOCATION_FILE_SHIFT));
	if (here >> LOCATION_FILE_SHIFT == own >> LOCATION_FILE_SHIFT)
		beam->line = here & ((1 << LOCATION_FILE_SHIFT) - 1);
	return 0;
}

/* False for an address in no function, such as one in the code that all modules share. */
shared_inline int find_function(__u64 address)
{
	ENTER_BEAM;

	__u64 index = find_entry(beam->modules, beam->module_count, RANGE_SIZE, address);
	__u64 range = beam->modules + index * RANGE_SIZE;

	if (index >= beam->module_count || address >= memory_word(range + 8))
		return false;

	__u64 header = memory_word(range), functions = header + layout->header_functions;
	__u64 count = memory_word(header + HEADER_FUNCTION_COUNT);

	/* One more entry marks the end of the last. */
	index = find_entry(functions, count + 1, 8, address);
	if (index >= count)
		return false;
	beam->function = memory_word(functions + 8 * index);
	find_line(memory_word(header + HEADER_LINES), index, address);
	return true;
}

/* ---- Frames that are not filled yet ---- */

/* Goes back one byte, and stops at `sub rsp`, `add rsp` or `leave`. */
shared_function int pass_byte(void)
{
	ENTER_BEAM;

	if (!beam->at--)
		return false;

	__u64 code = unaligned_word(&beam->code[beam->at % MAX_FRAME_SEARCH]);

	if ((code & 0xffffff) == 0xec8348 && beam->at + 4 <= MAX_FRAME_SEARCH)
		beam->frame_size = (__u8)(code >> 24);
	if ((code & 0xffffff) == 0xec8148 && beam->at + 7 <= MAX_FRAME_SEARCH)
		beam->frame_size = (__u16)(code >> 24);
	return !beam->frame_size && (code & 0xfffdff) != 0xc48148 && (__u8)code != 0xc9 &&
	       MAX_FRAME_SEARCH - beam->at < beam->key;
}

DEFINE_LOOP(pass_byte)

/*
 * The size of a frame that was allocated just before `pc`, or 0. Until its function makes a call,
 * its slots may still have the return addresses of earlier ones.
 */
shared_function int find_new_frame(__u64 pc)
{
	ENTER_BEAM;

	beam->frame_size = 0;
	beam->at = MAX_FRAME_SEARCH;
	beam->key = pc - beam->function;
	if (read_memory(pc - MAX_FRAME_SEARCH, beam->code, MAX_FRAME_SEARCH))
		repeat(MAX_FRAME_SEARCH, pass_byte);
	return (int)beam->frame_size;
}

/* ---- Names ---- */

shared_function int append_atom(__u64 term)
{
	ENTER_BEAM;

	__u64 index = (__u32)(term >> ATOM_SHIFT);
	__u64 pages = memory_word(w->globals + layout->atom_table + ATOM_TABLE_PAGES);
	__u64 atom = memory_word(memory_word(pages + index / ATOMS_IN_PAGE * 8) +
				 index % ATOMS_IN_PAGE * 8);
	__u64 name = memory_word(atom + ATOM_NAME), length = (__u16)memory_word(atom + ATOM_LENGTH);

	return code_append(name + (layout->has_atoms_as_binaries ? BINARY_BYTES : 0),
			   length < MAX_CODE_NAME / 2 - 8 ? length : MAX_CODE_NAME / 2 - 8);
}

/* A file's name is a list of characters. */
shared_function int append_file_character(void)
{
	ENTER_BEAM;

	struct code_record *record = current_code();
	__u64 cell[2];

	if (!record || (beam->file & TAG_MASK) != TAG_LIST ||
	    !read_memory(beam->file - TAG_LIST, cell, sizeof(cell)))
		return false;

	__u32 character = cell[0] >> SMALL_SHIFT;

	__builtin_memcpy(&record->bytes[code_record_bytes(record) % (2ULL * MAX_CODE_NAME)],
			 &character, 4);
	record->source_size += 4;
	beam->file = cell[1];
	return true;
}

DEFINE_LOOP(append_file_character)

/* As "module:name/arity". */
shared_function int send_function(__u64 id)
{
	ENTER_BEAM;

	struct code_record *record = current_code();

	if (!record)
		return false;
	code_begin(record, w, id);
	record->name_size += append_atom(beam->names[0]);
	code_add_to_name(record, ':');
	record->name_size += append_atom(beam->names[1]);
	code_add_to_name(record, '/');
	code_add_number((__u8)beam->names[2]);
	record->source_width = 4;
	repeat(MAX_FILE_NAME, append_file_character);
	return code_end(w);
}

/* A purged module's addresses are used again, so a memo counts only if the names still agree. */
shared_inline __u64 identify(struct stack_walk *w, struct beam_state *beam)
{
	if (!read_memory(beam->function + FUNCTION_NAMES, beam->names, sizeof(beam->names)))
		return 0;
	return id_mix(id_mix(id_mix(w->process, beam->names[0]), beam->names[1]), beam->names[2]);
}

/*
 * Adds the function that holds `address`, and leaves in frame_size what find_new_frame() gives.
 * Returns STEP_SKIP if there is none.
 */
shared_function int add_function_at(__u64 address, __u64 pc)
{
	ENTER_BEAM;

	__u64 key = id_mix(id_mix(w->salt, address), pc);
	struct memo *memo = &beam->memo;
	bool is_known = memo_recall(key, memo);

	beam->function = address - (__u32)memo->more;
	if (!is_known || identify(w, beam) != memo->object) {
		if (!find_function(address))
			return STEP_SKIP;
		memo->object = identify(w, beam);
		memo->position = beam->line;
		memo->more = (__u64)find_new_frame(pc) << 32 | (__u32)(address - beam->function);
		if (!memo->object || !(code_is_known(memo->object) || send_function(memo->object)))
			return STEP_BROKEN;
		memo_keep(key, memo);
	}
	beam->frame_size = memo->more >> 32;
	return add_function(memo->object, memo->position) ? STEP_FRAME : STEP_BROKEN;
}
