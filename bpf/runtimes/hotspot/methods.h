/* The names of a JVM's methods and stubs. */
#pragma once

#include "bpf/runtimes/hotspot/code_cache.h"

#define HAS_LINE_TABLE 1 /* in a ConstMethod's flags */
#define MAX_CLASS_NAME (MAX_CODE_NAME * 3 / 4)
#define MAX_STUB_NAME 64

enum {
	SYMBOL_CLASS,
	SYMBOL_NAME,
	SYMBOL_SOURCE
};

shared_function __u64 memory_short(__u64 address)
{
	__u16 value = 0;

	read_memory(address, &value, sizeof(value));
	return value;
}

/* Returns how many bytes it added to the record. */
shared_inline __u32 append_symbol(const struct hotspot_layout *layout, __u64 symbol, __u64 most)
{
	__u64 length = memory_short(symbol + layout->symbol_length);

	return code_append(symbol + layout->symbol_body, length < most ? length : most);
}

/* A symbol's low bit may be a tag. */
shared_inline __u64 pool_symbol(const struct hotspot_layout *layout, __u64 pool, __u64 index)
{
	return index ? memory_word(pool + layout->pool_entries + 8 * index) & ~1ULL : 0;
}

/* The name is CLASS.METHOD. The table of lines follows the bytecodes, and has an end mark. */
shared_function int send_method(__u64 id, __u64 constants)
{
	ENTER_HOTSPOT;

	struct code_record *record = current_code();

	if (!record)
		return false;
	code_begin(record, w, id);
	record->name_size = append_symbol(layout, vm->symbols[SYMBOL_CLASS], MAX_CLASS_NAME - 1);
	code_add_to_name(record, '.');
	record->name_size +=
		append_symbol(layout, vm->symbols[SYMBOL_NAME], MAX_CODE_NAME - MAX_CLASS_NAME);
	if (vm->symbols[SYMBOL_SOURCE])
		record->source_size =
			append_symbol(layout, vm->symbols[SYMBOL_SOURCE], MAX_CODE_NAME);
	if (w->with_lines && (memory_short(constants + layout->flags) & HAS_LINE_TABLE)) {
		__u64 start = layout->bytecodes + memory_short(constants + layout->code_size);
		__u64 end = 8ULL * (__u32)memory_word(constants + layout->words);

		record->lines_size = code_append(constants + start, end - start);
	}
	return code_end(w);
}

/* A symbol's address may be reused. Its first word has a random hash, and its last may differ. */
shared_function __u64 mix_symbol(__u64 id, __u64 symbol)
{
	ENTER_HOTSPOT;

	__u64 length = memory_short(symbol + layout->symbol_length);

	if (!id || !length)
		return 0;
	id = id_mix(id_mix(id, symbol), memory_word(symbol));
	length += layout->symbol_body;
	return id_mix(id, memory_word(symbol + (length < 8 ? 0 : length - 8)));
}

/*
 * Leaves its id in vm->method, with the address of its bytecodes and their size. False if the
 * address is no Method's: too many pointers must lead somewhere for that to go unnoticed.
 */
shared_function int find_method(__u64 method)
{
	ENTER_HOTSPOT;

	__u64 key = id_mix(vm->method_salt, method);

	if (memo_recall(key, &vm->method))
		return true;

	__u64 constants = method & 7 ? 0 : memory_word(method + layout->method_constants);
	__u64 pool = constants ? memory_word(constants + layout->pool) : 0;
	__u64 holder = pool ? memory_word(pool + layout->pool_holder) : 0;

	if (!holder)
		return false;
	w->missed_memory = false;
	vm->symbols[SYMBOL_CLASS] = memory_word(holder + layout->class_name);
	vm->symbols[SYMBOL_NAME] =
		pool_symbol(layout, pool, memory_short(constants + layout->name_index));
	vm->symbols[SYMBOL_SOURCE] = pool_symbol(
		layout, pool,
		memory_short((layout->source_is_in_class ? holder : pool) + layout->source_index));

	__u64 id = mix_symbol(id_mix(w->process, constants), vm->symbols[SYMBOL_CLASS]);

	id = mix_symbol(id, vm->symbols[SYMBOL_NAME]);
	if (!id || w->missed_memory || (!code_is_known(id) && !send_method(id, constants)))
		return false;
	vm->method = (struct memo){ id, memory_short(constants + layout->code_size),
				    constants + layout->bytecodes };
	memo_keep(key, &vm->method);
	return true;
}

/* `bytecode` is the address of the current one, if that is known. */
shared_function int add_method(__u64 method, __u64 bytecode)
{
	ENTER_HOTSPOT;

	if (!find_method(method))
		return false;

	__u64 index = bytecode - vm->method.more;

	return add_function(vm->method.object, index < vm->method.position ? index + 1 : 0);
}

/* A stub has only the name of its blob, which may hold many. The parser finds the name's end. */
shared_function int add_stub(__u64 name)
{
	ENTER_HOTSPOT;

	struct code_record *record = current_code();
	__u64 id = id_mix(id_mix(w->process, name), memory_word(name));

	if (!record)
		return false;
	if (!code_is_known(id)) {
		code_begin(record, w, id);
		record->name_size = code_append(name, MAX_STUB_NAME);
		if (!code_end(w))
			return false;
	}
	return add_function(id, 0);
}
