/*
 * From an address to its mapping.
 *
 * bpf_find_vma() works only once in a sample, so this descends the address space's tree itself: a
 * maple tree from 6.1, and a red-black tree before. The descent holds no lock. Nodes and mappings
 * are freed through RCU or stay readable, and a result counts only if it belongs to this address
 * space and contains the address.
 */
#pragma once

#include "bpf/compat/kernel.h"

static __always_inline bool has_maple_tree(void)
{
	return bpf_core_field_exists(struct mm_struct, mm_mt);
}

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

	if (!has_maple_tree())
		return 0; /* a global function is verified even if nothing calls it */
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
static __always_inline __u64 maple_find(struct mm_struct *mm, __u64 address, __u64 *first)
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

/* Twice the logarithm of the number of mappings, for a million of them. */
#define RB_MAX_HEIGHT 40

/* The mapping that holds `address`, or 0; or where that mapping or gap starts. */
__noinline __u64 rb_find(__u64 mm, __u64 address, __u32 wants_start)
{
	struct mm_struct___5_10 *older = (void *)mm;
	__u64 gap = 0;

	if (has_maple_tree())
		return 0;

	struct rb_node *node = BPF_CORE_READ(older, mm_rb.rb_node);

	for (int height = 0; node && height < RB_MAX_HEIGHT; height++) {
		struct vm_area_struct *vma =
			(void *)node - bpf_core_field_offset(struct vm_area_struct___5_10, vm_rb);
		__u64 bound = BPF_CORE_READ(vma, vm_end);

		if (address >= bound) {
			gap = bound;
			node = BPF_CORE_READ(node, rb_right);
		} else if (address < (bound = BPF_CORE_READ(vma, vm_start))) {
			node = BPF_CORE_READ(node, rb_left);
		} else {
			return wants_start ? bound : (__u64)vma;
		}
	}
	return wants_start ? gap : 0;
}

static __always_inline struct vm_area_struct *find_vma(struct mm_struct *mm, __u64 address)
{
	struct vm_area_struct *vma =
		(void *)(has_maple_tree() ? maple_find(mm, address, NULL)
					  : rb_find((__u64)mm, address, false));

	if (BPF_CORE_READ(vma, vm_mm) != mm || address < BPF_CORE_READ(vma, vm_start) ||
	    address >= BPF_CORE_READ(vma, vm_end))
		return NULL;
	return vma;
}

/* Where the mapping or the gap that holds `address` starts. */
__noinline __u64 start_of_range(__u64 mm, __u64 address)
{
	__u64 first = 0;

	if (!has_maple_tree())
		return rb_find(mm, address, true);
	maple_find((void *)mm, address, &first);
	return first;
}
