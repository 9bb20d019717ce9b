/*
 * The frames that a trace has inlined. Part of lua/step.h.
 *
 * A trace writes nothing to Lua's stack while it runs. Its snapshots say what an exit would write,
 * which includes the link of each frame, as a constant.
 */
#pragma once

#include "bpf/runtimes/lua/state.h"

#define MAX_HALVINGS 16
#define MAX_SLOTS 256
#define ENTRY_SLOT_SHIFT 24

shared_function int halve_snapshots(void)
{
	ENTER_LUAJIT;

	__u64 middle = (lj->low + lj->high) / 2;

	if (lj->low >= lj->high)
		return false;
	if ((__u16)memory_word(lj->array + middle * SNAPSHOT_SIZE + SNAPSHOT_CODE_OFFSET) <=
	    lj->key)
		lj->low = middle + 1;
	else
		lj->high = middle;
	return true;
}

DEFINE_LOOP(halve_snapshots)

/* Starts at the innermost frame of the last snapshot before `pc`, if that is in the trace. */
shared_function int enter_snapshot(__u64 trace, __u64 pc)
{
	ENTER_LUAJIT;

	lj->key = pc - memory_word(trace + TRACE_CODE);
	lj->array = memory_word(trace + TRACE_SNAPSHOTS);
	lj->low = 0;
	lj->high = (__u16)memory_word(trace + TRACE_SNAPSHOT_COUNT);
	/* Before 2021 a snapshot has no offset, and what is there instead is never 0. */
	if (lj->key >= (__u32)memory_word(trace + TRACE_CODE_SIZE) || lj->key > 0xffff ||
	    (__u16)memory_word(lj->array + SNAPSHOT_CODE_OFFSET))
		return false;
	repeat(MAX_HALVINGS, halve_snapshots);

	__u64 snapshot = lj->array + (lj->low - 1) * SNAPSHOT_SIZE;

	lj->instructions = memory_word(trace + TRACE_INSTRUCTIONS);
	lj->entries = memory_word(trace + TRACE_ENTRIES) + 4ULL * (__u32)memory_word(snapshot);
	lj->entry_count = (__u8)(memory_word(snapshot + 4) >> 8 * (SNAPSHOT_ENTRY_COUNT - 4));

	__u64 position = memory_word(lj->entries + 4 * lj->entry_count);

	lj->trace_base = lj->base;
	lj->base += 8ULL * (__u8)position;
	lj->code = position >> 8;
	/* One that is taken for a loop's test says where the loop would be left. */
	if (lj->low == 1 || (__u8)(guessed_word(lj->code - 4) - OPCODE_FIRST_LOOP_END) >= LOOP_ENDS)
		lj->code += 4;
	return true;
}

/* Entries are in the order of their slots, and frames are asked for from the last on. */
shared_function int pass_entry(void)
{
	ENTER_LUAJIT;

	if (!lj->entry_count)
		return false;

	__u32 entry = memory_word(lj->entries + 4 * (lj->entry_count - 1));

	if (entry >> ENTRY_SLOT_SHIFT == lj->key && (__u16)entry < FIRST_VARIABLE)
		lj->found = memory_word(lj->instructions + 8ULL * (__u16)entry + 8);
	lj->entry_count -= entry >> ENTRY_SLOT_SHIFT >= lj->key;
	return entry >> ENTRY_SLOT_SHIFT > lj->key;
}

DEFINE_LOOP(pass_entry)

/* A link, or another constant of the frame in hand; 0 if it is not known. */
shared_function __u64 frame_constant(__u64 address)
{
	ENTER_LUAJIT;

	if (!lj->trace_base || lj->base <= lj->trace_base)
		return memory_word(address);
	lj->key = (address - lj->trace_base) / 8 + 2;
	lj->found = 0;
	repeat(MAX_SLOTS, pass_entry);
	return lj->found;
}
