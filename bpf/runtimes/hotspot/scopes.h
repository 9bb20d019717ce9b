/*
 * Which methods are inlined at an address of the nmethod that was found last. A PcDesc leads from
 * there to a chain of scopes, one for each method, from the innermost out.
 */
#pragma once

#include "bpf/runtimes/hotspot/methods.h"

#define PC_DESC_SIZE                                                                               \
	16 /* it starts with two ints: an offset in the code, and one in the scopes                \
	    */
#define MAX_SEARCH_STEPS 24
#define MAX_LOOP_END 24 /* bytes from an instruction to its loop's branch back */
#define MAX_LOOP_SIZE 65536
#define MAX_EMPTY_PC_DESCS 8
#define MAX_INLINED 128

/* In UNSIGNED5, each byte from 192 up says that another follows, which counts 64 times as much. */
shared_inline int read_number(void)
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

/* Reads the next step of a chain into vm->scope: its method's index, position and caller's scope.
 */
shared_function int read_link(__u32 scope)
{
	ENTER_HOTSPOT;

	vm->number_at = blob_part(PART_SCOPES) + scope;
	vm->scope.more = (__u32)read_number();
	vm->scope.object = (__u32)read_number();
	vm->scope.position = (__u32)read_number();
	return (int)vm->scope.more;
}

shared_function int count_links(__u32 scope)
{
	int count = 0;

#pragma GCC unroll 1
	for (; count < MAX_INLINED && scope; count++)
		scope = read_link(scope);
	return count;
}

/* Moves outwards in the deeper of two chains, or in both. */
shared_function int compare_links(void)
{
	ENTER_HOTSPOT;

	struct comparison *chains = &vm->chains;

	if (chains->excess > 0) {
		chains->excess--;
		chains->shared = chains->next = read_link(chains->next);
		return true;
	}
	chains->previous = read_link(chains->previous);
	if (chains->excess < 0) {
		chains->excess++;
		return true;
	}

	struct memo previous = vm->scope;
	__u32 scope = chains->next;

	chains->next = read_link(scope);
	if (previous.object != vm->scope.object)
		chains->shared = chains->next;
	else if (previous.position != vm->scope.position)
		chains->shared = scope;
	return chains->next != 0;
}

/* The innermost scope of `next` whose inlined call holds `previous` as well. */
shared_inline int shared_scope(__u32 previous, __u32 next)
{
	ENTER_HOTSPOT;

	vm->chains = (struct comparison){ previous, next, next,
					  count_links(next) - count_links(previous) };
	if (!previous || !next)
		return 0;
#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_INLINED; i++)
		if (!compare_links())
			break;
	return (int)vm->chains.shared;
}

/* How far the branch in those bytes jumps from its own address; or 0 if they are no branch. */
shared_inline __s64 branch_distance(__u64 code)
{
	if (TARGET_IS_ARM64 && (code & 0xfc000000) == 0x14000000) /* b */
		return (__s32)(code << 6) >> 4;
	if (TARGET_IS_ARM64)
		return conditional_jump(code);
	if ((code & 0xf0) == 0x70 || (__u8)code == 0xeb) /* short jcc and jmp */
		return 2 + (__s8)(code >> 8);
	return (__u8)code == 0xe9 ? 5 + (__s32)(code >> 8) : conditional_jump(code); /* jmp */
}

/* Whether a branch just ahead, but before the next safepoint, goes back round the previous one. */
shared_function int is_end_of_loop(__u64 pc, __u64 previous, __u64 next)
{
#pragma GCC unroll 1
	for (__u64 i = 0; i < MAX_LOOP_END; i += TARGET_IS_ARM64 ? 4 : 1) {
		if (pc + i >= next)
			break;

		__s64 distance = branch_distance(memory_word(pc + i));

		if (distance < 0 && distance > -MAX_LOOP_SIZE && pc + i + distance <= previous)
			return true;
	}
	return false;
}

/*
 * The innermost scope at an address, or 0. By default only safepoints have a PcDesc. An instruction
 * that was interrupted counts for the next of those, which in a loop is the loop's own, unless it
 * is one of the few between that and the branch back. A call of a stub or of C has none either, and
 * must not seem to come from a method that never made it.
 */
shared_function int find_scope(__u64 pc)
{
	ENTER_HOTSPOT;

	__u64 table = blob_part(PART_PCS), end = blob_part(PART_PCS_END), found = 0;
	__s64 offset = (__s64)(pc - blob_part(PART_CODE));

	vm->low = 0;
	vm->high = (end - table) / PC_DESC_SIZE;
#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_SEARCH_STEPS; i++)
		if (!halve_pc_descs(table, offset))
			break;
	table += vm->low * PC_DESC_SIZE;
#pragma GCC unroll 1
	for (__u64 i = 0; i < MAX_EMPTY_PC_DESCS; i++)
		if (table + i * PC_DESC_SIZE >= end ||
		    (found = memory_word(table + i * PC_DESC_SIZE)) >> 32)
			break;
	if ((__s32)found == offset)
		return (int)(found >> 32);

	__u64 previous = memory_word(table - PC_DESC_SIZE), code = pc - offset;

	if (!w->is_interrupted)
		return shared_scope(previous >> 32, found >> 32);
	if (previous >> 32 && is_end_of_loop(pc, code + (__s32)previous, code + (__s32)found))
		return (int)(previous >> 32);
	return (int)(found >> 32);
}

/* Fills in vm->scope: its method's id, its position there, and its caller's scope. */
shared_inline int read_scope(__u32 scope)
{
	ENTER_HOTSPOT;

	__u64 method = vm->found.method;

	vm->scope = (struct memo){};
	if (scope) {
		read_link(scope);
		method = memory_word(blob_part(PART_METADATA) + 8 * (vm->scope.object - 1));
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

	key = id_mix(key, scope ?: 2 * pc + w->is_interrupted);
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
