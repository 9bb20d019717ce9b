/*
 * From an address to its mapping and file, with no state for each process.
 *
 * bpf_find_vma() works only once in a sample, so this walks the address space's maple tree itself.
 * The walk holds no lock. Nodes and mappings are freed through RCU or stay readable, and a result
 * counts only if it belongs to this address space and contains the address.
 */
#pragma once

#include "maps.bpf.h"

#define MAPLE_NODE_MASK 255UL
#define MAPLE_MAX_PIVOTS 15
#define MAPLE_MAX_HEIGHT 10

#define maple_type_of(entry) ((entry) >> 3 & 15)
#define maple_is(entry, type) (maple_type_of(entry) == bpf_core_enum_value(enum maple_type, type))

/* The entry of a node's slot that covers `address`. `first`, if given, is raised to its start. */
__noinline __u64 maple_child(__u64 entry, __u64 address, __u64 *first)
{
	__u64 pivots[MAPLE_MAX_PIVOTS], count, slot;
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
		if (first)
			*first = pivots[slot] + 1;
	}
	return kernel_word(first_slot + slot * sizeof(__u64));
}

/* 0 in a gap. */
static __always_inline __u64 find_entry(struct mm_struct *mm, __u64 address, __u64 *first)
{
	__u64 entry = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);

	for (int height = 0; entry && height < MAPLE_MAX_HEIGHT; height++) {
		__u64 node = entry;

		entry = maple_child(node, address, first);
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

static __always_inline void read_inode_key(struct inode *inode, struct inode_key *key)
{
	key->ino = BPF_CORE_READ(inode, i_ino);
	key->dev = BPF_CORE_READ(inode, i_sb, s_dev);
	key->generation = BPF_CORE_READ(inode, i_generation);
}

/* Size and mtime count too: files get rewritten in place, and btrfs snapshots repeat the rest. */
static __always_inline __u64 file_id(struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	struct inode_key key;

	read_inode_key(inode, &key);

	__u64 id = id_mix(id_mix(0, key.ino), (__u64)key.dev << 32 | key.generation);

	return id_mix(id_mix(id, BPF_CORE_READ(inode, i_size)), inode_mtime(inode));
}

__noinline int is_start_of_file(__u64 mm, __u64 address, __u64 file)
{
	struct vm_area_struct *vma = find_vma((void *)mm, address);

	return BPF_CORE_READ(vma, vm_start) == address && !BPF_CORE_READ(vma, vm_pgoff) &&
	       file_id(BPF_CORE_READ(vma, vm_file)) == file;
}

/* False if `address` is in no executable mapping. */
__noinline int read_code_vma(__u64 mm_address, __u64 address, struct vma *out)
{
	struct mm_struct *mm = (void *)mm_address;
	struct vm_area_struct *vma = find_vma(mm, address);

	if (!out || !vma || !(BPF_CORE_READ(vma, vm_flags) & VM_EXEC))
		return false;

	struct file *file = BPF_CORE_READ(vma, vm_file);

	out->start = BPF_CORE_READ(vma, vm_start);
	out->end = BPF_CORE_READ(vma, vm_end);
	out->offset = file ? BPF_CORE_READ(vma, vm_pgoff) << config.page_shift : 0;
	if (file)
		out->file = file_id(file);
	else if (out->start == (__u64)BPF_CORE_READ(mm, context.vdso))
		out->file = out->start >> 32 ? FILE_VDSO : FILE_VDSO32;
	else
		out->file = 0;

	__u64 key = out->file;

	out->is_interpreter = has_interpreters && bpf_map_lookup_elem(&interpreters, &key);
	return true;
}

/* Puts the mapping of `address` in head.vma. A stack goes back and forth among a few. */
__noinline int locate(struct sample *s, __u64 address)
{
	if (!s)
		return false;
#pragma unroll
	for (__u32 i = 0; i < RECENT_VMAS; i++) {
		if (i < s->recent_count && address >= s->recent[i].start &&
		    address < s->recent[i].end) {
			s->head.vma = s->recent[i];
			return true;
		}
	}
	if (!read_code_vma(s->mm, address, &s->head.vma))
		return false;
	s->recent[s->recent_count++ & (RECENT_VMAS - 1)] = s->head.vma;
	return true;
}
