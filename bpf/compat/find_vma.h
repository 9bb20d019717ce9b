/*
 * From an address to its mapping.
 *
 * bpf_find_vma() works only once in a sample, so this walks the address space's maple tree itself.
 * The walk holds no lock. Nodes and mappings are freed through RCU or stay readable, and a result
 * counts only if it belongs to this address space and contains the address.
 */
#pragma once

#include "bpf/compat/kernel.h"

#define MAPLE_NODE_MASK 255UL
#define MAPLE_MAX_PIVOTS 15
#define MAPLE_MAX_HEIGHT 10

#define maple_type_of(entry) ((entry) >> 3 & 15)
#define maple_is(entry, type) (maple_type_of(entry) == bpf_core_enum_value(enum maple_type, type))

/* The entry in a node's slot that covers `address`; or where that slot starts, 0 for the first. */
__noinline __u64 maple_slot(__u64 entry, __u64 address, __u32 wants_start)
{
	__u64 pivots[MAPLE_MAX_PIVOTS], count, slot, start = 0;
	void *first_pivot, *first_slot;

	if (maple_is(entry, maple_arange_64)) {
		struct maple_arange_64 *node = (void *)(entry & ~MAPLE_NODE_MASK);

		first_pivot = __builtin_preserve_access_index(&node->pivot);
		first_slot = __builtin_preserve_access_index(&node->slot);
		count = bpf_core_field_size(node->pivot) / sizeof(__u64);
	} else {
		struct maple_range_64 *node = (void *)(entry & ~MAPLE_NODE_MASK);

		first_pivot = __builtin_preserve_access_index(&node->pivot);
		first_slot = __builtin_preserve_access_index(&node->slot);
		count = bpf_core_field_size(node->pivot) / sizeof(__u64);
	}
	if (bpf_probe_read_kernel(pivots, sizeof(pivots), first_pivot))
		return 0;

	/* A pivot is the last address of its slot. Past the first, 0 ends the node. */
	for (slot = 0; slot < MAPLE_MAX_PIVOTS && slot < count; slot++) {
		if (pivots[slot] >= address || (slot && !pivots[slot]))
			break;
		start = pivots[slot] + 1;
	}
	return wants_start ? start : kernel_word(first_slot + slot * sizeof(__u64));
}

/* 0 in a gap. `first`, if given, is raised to the start of that mapping or gap. */
static __always_inline __u64 find_entry(struct mm_struct *mm, __u64 address, __u64 *first)
{
	__u64 entry = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);

	for (int height = 0; entry && height < MAPLE_MAX_HEIGHT; height++) {
		__u64 node = entry;

		if (first)
			*first = maple_slot(node, address, true) ?: *first;
		entry = maple_slot(node, address, false);
		if (maple_is(node, maple_leaf_64))
			break;
	}
	return entry;
}

static __always_inline struct vm_area_struct *find_vma(struct mm_struct *mm, __u64 address)
{
	struct vm_area_struct *vma = (void *)find_entry(mm, address, NULL);

	if (BPF_CORE_READ(vma, vm_mm) != mm || address < BPF_CORE_READ(vma, vm_start) ||
	    address >= BPF_CORE_READ(vma, vm_end))
		return NULL;
	return vma;
}

/* Where the mapping or the gap that holds `address` starts. */
__noinline __u64 start_of_range(__u64 mm, __u64 address)
{
	__u64 first = 0;

	find_entry((void *)mm, address, &first);
	return first;
}
