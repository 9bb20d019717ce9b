/* Pages, and the counters of memory cgroups and address spaces. */
#pragma once

#include "bpf/compat/context.h"

/* It differs from the page frame number by a constant. */
static __always_inline __u64 page_number(__u64 page)
{
	return page / bpf_core_type_size(struct page);
}

static __always_inline bool page_is_charged(struct page *page)
{
	struct page___5_10 *older = (void *)page;

	if (bpf_core_field_exists(page->memcg_data))
		return BPF_CORE_READ(page, memcg_data);
	return bpf_core_field_exists(older->mem_cgroup) && BPF_CORE_READ(older, mem_cgroup);
}

static __always_inline __u64 mapped_pages(struct mm_struct *mm, __u64 counter)
{
	struct mm_struct___6_1 *older = (void *)mm;
	__s64 pages = 0;

	if (bpf_core_field_exists(mm->rss_stat[0].count))
		pages = (__s64)kernel_word((void *)mm +
					   bpf_core_field_offset(mm->rss_stat[0].count) +
					   counter * bpf_core_type_size(struct percpu_counter));
	else if (bpf_core_field_exists(older->rss_stat.count))
		pages = (__s64)kernel_word((void *)mm +
					   bpf_core_field_offset(older->rss_stat.count) +
					   counter * sizeof(long));
	return pages > 0 ? pages : 0;
}

/* NULL on a kernel without the controller. */
static __always_inline struct mem_cgroup *memory_cgroup_of(struct task_struct *task)
{
	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return NULL;

	struct css_set *cset = BPF_CORE_READ(task, cgroups);

	return (void *)kernel_word((void *)cset + bpf_core_field_offset(cset->subsys) +
				   8 * bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
}
