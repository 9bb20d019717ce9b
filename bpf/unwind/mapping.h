/* From an address to its mapping and file, with no state for each process. */
#pragma once

#include "bpf/abi/probe.h"
#include "bpf/compat/changes.h"
#include "bpf/compat/find_vma.h"
#include "bpf/unwind/tables.h"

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

static __always_inline void find_runtime(struct vma *vma)
{
	__u64 key = vma->file;
	struct runtime_file *runtime =
		runtime_styles ? bpf_map_lookup_elem(&runtime_files, &key) : NULL;

	vma->runtime = runtime ? runtime->runtime : 0;
	vma->style = runtime ? runtime->style : 0;
}

/* Fills in the sample's found_vma. False if `address` is in no executable mapping. */
__noinline int read_code_vma(__u32 scratch, __u64 address)
{
	struct sample *s = sample_at(scratch);

	if (!s)
		return false;

	struct mm_struct *mm = (void *)s->mm;
	struct vm_area_struct *vma = find_vma(mm, address);
	struct vma *out = &s->found_vma;

	if (!vma || !(BPF_CORE_READ(vma, vm_flags) & VM_EXEC))
		return false;

	struct file *file = BPF_CORE_READ(vma, vm_file);
	bool is_linked = BPF_CORE_READ(file, f_inode, i_nlink);

	/* Shared memory holds generated code, and each write would give its file another id. */
	out->is_shared_memory = !is_linked && (BPF_CORE_READ(vma, vm_flags) & VM_MAYSHARE);
	if (out->is_shared_memory)
		file = NULL;
	out->start = BPF_CORE_READ(vma, vm_start);
	out->end = BPF_CORE_READ(vma, vm_end);
	out->offset = file ? BPF_CORE_READ(vma, vm_pgoff) << config.page_shift : 0;
	if (file)
		out->file = file_id(file);
	else if (out->start == (__u64)BPF_CORE_READ(mm, context.vdso))
		out->file = out->start >> 32 ? FILE_VDSO : FILE_VDSO32;
	else
		out->file = 0;
	s->found_is_linked = is_linked;
	find_runtime(out);
	return true;
}

/*
 * False also if the mapping cannot be found. Code that the walk has met needs no search. Inlined,
 * because one more call here would pass the limit of 512 bytes of stack.
 */
static __always_inline bool is_in_data(const struct sample *s, __u64 address)
{
#pragma unroll
	for (__u32 i = 0; i < RECENT_VMAS; i++)
		if (i < s->recent_count && vma_holds(&s->recent[i], address))
			return false;

	struct vm_area_struct *vma = find_vma((void *)s->mm, address);

	return vma && !(BPF_CORE_READ(vma, vm_flags) & VM_EXEC);
}

/* Fills in the sample's `text`. The program's file is that of its data, which is never moved. */
__noinline int read_text(__u32 scratch, __u64 address_space)
{
	struct mm_struct *mm = (void *)address_space;
	struct vm_area_struct *data = find_vma(mm, BPF_CORE_READ(mm, start_data));
	struct file *file = BPF_CORE_READ(data, vm_file);
	struct sample *s = sample_at(scratch);

	if (!s)
		return 0;
	s->head.text.start = BPF_CORE_READ(mm, start_code);
	s->head.text.end = BPF_CORE_READ(mm, end_code);
	s->head.text.offset = OFFSET_OF_MOVED_TEXT;
	s->head.text.file = file ? file_id(file) : 0;
	return 0;
}

/* Replaces found_vma, which is of no linked file, if the program has moved its own code there. */
static __always_inline void find_moved_text(struct sample *s, __u64 address)
{
	struct mm_struct *mm = (void *)s->mm;
	struct vma *text = &s->head.text;

	if (address >= BPF_CORE_READ(mm, end_code) || address < BPF_CORE_READ(mm, start_code))
		return;
	read_text(SCRATCH_CURRENT, s->mm);

	struct chunk *place =
		bpf_map_lookup_elem(&chunks, &(struct chunk_key){ text->file, CHUNK_OF_TEXT });

	if (!text->file || text->file == s->found_vma.file ||
	    (place && address - text->start >= place->rows))
		return;
	s->found_vma = *text;
	if (place) {
		s->found_vma.offset = place->rules;
		s->found_vma.end = text->start + place->rows;
	}
	find_runtime(&s->found_vma);
}

/* Puts the mapping of `address` in the walk. A stack goes back and forth among a few. */
__noinline int locate_cached(__u64 address)
{
	struct sample *s = current_sample();

	if (!s)
		return false;
#pragma unroll
	for (__u32 i = 0; i < RECENT_VMAS; i++) {
		if (i < s->recent_count && vma_holds(&s->recent[i], address)) {
			s->head.walk.vma = s->recent[i];
			return true;
		}
	}
	if (!read_code_vma(SCRATCH_CURRENT, address))
		return false;
	if (!s->found_is_linked)
		find_moved_text(s, address);
	s->head.walk.vma = s->recent[s->recent_count++ & (RECENT_VMAS - 1)] = s->found_vma;
	return true;
}
