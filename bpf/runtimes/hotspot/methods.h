/* The names of a JVM's methods and stubs, and which methods are inlined at an address. */
#pragma once

#include "bpf/runtimes/hotspot/code_cache.h"

#define HAS_LINE_TABLE 1 /* in a ConstMethod's flags */
#define MAX_CLASS_NAME (MAX_CODE_NAME * 3 / 4)
#define MAX_STUB_NAME 64
#define PC_DESC_SIZE 16 /* it starts with two ints: an offset in the code, and one in the scopes */
#define MAX_SEARCH_STEPS 24
#define MAX_EMPTY_PC_DESCS 8
#define MAX_INLINED 128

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
	record->bytes[record->name_size++ % MAX_CODE_NAME] = '.';
	record->name_size +=
		append_symbol(layout, vm->symbols[SYMBOL_NAME], MAX_CODE_NAME - MAX_CLASS_NAME);
	if (vm->symbols[SYMBOL_SOURCE])
		record->source_size = append_symbol(layout, vm->symbols[SYMBOL_SOURCE], MAX_CODE_NAME);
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

/* ---- Compiled methods. These go by the blob that was found last ---- */

/* In UNSIGNED5, each byte from 192 up says that another follows, which counts 64 times as much. */
shared_function int read_number(void)
{
	ENTER_HOTSPOT;

	__u64 bytes = memory_word(vm->number_at);
	__u32 sum = 0;

#pragma GCC unroll 5
	for (__u32 i = 0; i < 5; i++, bytes >>= 8) {
		sum += ((__u8)bytes - (__u32)layout->excludes_zero) << 6 * i;
		vm->number_at++;
		if ((__u8)bytes < 192)
			break;
	}
	return (int)sum;
}

shared_function int halve_pc_descs(__u64 table, __s64 offset)
{
	ENTER_HOTSPOT;

	__u64 middle = (vm->low + vm->high) / 2;

	if (vm->low >= vm->high)
		return false;
	if ((__s32)memory_word(table + middle * PC_DESC_SIZE) < offset)
		vm->low = middle + 1;
	else
		vm->high = middle;
	return true;
}

/*
 * The innermost scope at an address, or 0. By default only calls and safepoints have a PcDesc, so
 * any other instruction counts for the next of those.
 */
shared_function int find_scope(__u64 pc)
{
	ENTER_HOTSPOT;

	__u64 table = blob_part(PART_PCS), end = blob_part(PART_PCS_END);
	__s64 offset = (__s64)(pc - blob_part(PART_CODE));

	vm->low = 0;
	vm->high = (end - table) / PC_DESC_SIZE;
#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_SEARCH_STEPS; i++)
		if (!halve_pc_descs(table, offset))
			break;
	table += vm->low * PC_DESC_SIZE;
#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_EMPTY_PC_DESCS && table < end; i++, table += PC_DESC_SIZE) {
		int scope = (int)(memory_word(table) >> 32);

		if (scope)
			return scope;
	}
	return 0;
}

/* Fills in vm->scope: its method's id, its position there, and its caller's scope. */
shared_function int read_scope(__u32 scope)
{
	ENTER_HOTSPOT;

	__u64 method = vm->found.method;

	vm->scope = (struct memo){};
	if (scope) {
		vm->number_at = blob_part(PART_SCOPES) + scope;
		vm->scope.more = (__u32)read_number();
		method = memory_word(blob_part(PART_METADATA) + 8ULL * ((__u32)read_number() - 1));
		vm->scope.position = (__u32)read_number();
	}
	if (!find_method(method))
		return false;
	vm->scope.object = vm->method.object;
	return true;
}

/* With no scope, it takes the innermost at `pc`. Returns whether it has added a frame. */
shared_function int add_scope(__u64 pc, __u32 scope)
{
	ENTER_HOTSPOT;

	/* A JVM gives no two compilations one id. */
	__u64 key = id_mix(id_mix(w->salt, blob_field(vm, &layout->compile_id)), vm->found.address);

	key = id_mix(key, scope ?: pc);
	if (!memo_recall(key, &vm->scope)) {
		if (!read_scope(scope ?: (__u32)find_scope(pc)))
			return false;
		memo_keep(key, &vm->scope);
	}
	return add_function(vm->scope.object, vm->scope.position);
}

/* Adds the methods that are inlined at an address, and then the one that was compiled. */
shared_function int add_scopes(__u64 pc)
{
	ENTER_HOTSPOT;

	vm->scope.more = 0;
#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_INLINED; i++) {
		if (!add_scope(pc, vm->scope.more))
			return false;
		if (!vm->scope.more)
			return true;
	}
	w->status = TRUNCATED_DEPTH;
	return false;
}
