#include "symbolize/allocator.h"

#include "runtimes/advice.h"

static const char *function_at(const struct profile_stack *stack, size_t i)
{
	return profile_function_at(stack->locations[i]) ?: "";
}

static size_t count_kernel_frames(const struct profile_stack *stack)
{
	size_t count = 0;

	while (count < stack->depth && stack->locations[count]->code == CODE_KERNEL)
		count++;
	return count;
}

/* The innermost frame that tells decides: a read from tmpfs may fault on an anonymous buffer. */
enum memory_kind allocator_kind_of(const struct profile_stack *stack)
{
	static const char *const shmem[] = { "shmem_", NULL };
	static const char *const file[] = { "filemap_",	   "__filemap_",
					    "page_cache_", "__page_cache",
					    "pagecache_",  "__do_fault",
					    NULL };
	static const char *const anon[] = { "handle_mm_fault",
					    "__handle_mm_fault",
					    "mfill_atomic",
					    "mcopy_atomic",
					    "madvise_collapse",
					    "copy_page_range",
					    NULL };

	for (size_t i = 0, count = count_kernel_frames(stack); i < count; i++) {
		if (advice_function_is(function_at(stack, i), shmem))
			return MEMORY_SHMEM;
		if (advice_function_is(function_at(stack, i), anon))
			return MEMORY_ANON;
		if (advice_function_is(function_at(stack, i), file))
			break;
	}
	return MEMORY_FILE;
}

const struct profile_stack *allocator_trim(struct profile *profile,
					   const struct profile_stack *stack, enum memory_kind kind)
{
	static const char *const plumbing[] = {
		"bpf_prog_", "bpf_get_stack", "bpf_trace_run", "__bpf_trace_", "__traceiter_",
		"trace_",    "__alloc_",      "alloc_pages",   "alloc_frozen", NULL
	};
	size_t count = count_kernel_frames(stack), first = 0;

	if (kind != MEMORY_KERNEL && count < stack->depth)
		first = count;
	while (first < count && advice_function_is(function_at(stack, first), plumbing))
		first++;
	return profile_stack(profile, stack->truncation, stack->locations + first,
			     stack->depth - first);
}
