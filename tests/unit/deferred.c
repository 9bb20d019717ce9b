/* Deferred samples of this very program: its registers and stack, unwound through real helpers. */
#include <execinfo.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "fake_kernel.h"
#include "unwind/backlog.h"
#include "unwind/deferred.h"
#include "unwind/links.h"
#include "unwind/row_pool.h"

#define MAX_DEPTH 64

struct fixture {
	struct world world;
	struct deferred_options options;
	struct deferred *deferred;
	size_t statuses[WALK_STATUSES], dropped;
	VEC(struct frame) frames; /* of the last sample */
};

static void sample_done(void *data, const struct deferred_record *record,
			const struct stack_record *stack, const struct frame *frames)
{
	struct fixture *f = data;

	f->dropped += !stack;
	if (!stack)
		return;
	f->statuses[stack->status]++;
	f->frames.count = 0;
	vec_append(&f->frames, frames, stack->frame_count);
}

static void ignore_file(void *data, struct file *file, const struct process_ref *process)
{
}

static void fixture_init(struct fixture *f, size_t pool_size)
{
	struct deferred_options *options = &f->options;

	*f = (struct fixture){};
	world_init(&f->world);
	*options = (struct deferred_options){ .sandbox = f->world.sandbox,
					      .spaces = address_spaces_create(f->world.sandbox),
					      .roots = f->world.roots,
					      .observer = { sample_done, ignore_file, NULL, NULL,
							    f } };
	options->cache = binary_cache_create(&(struct binary_cache_options){
		.sandbox = options->sandbox, .roots = options->roots });
	options->tables = unwind_tables_create(&(struct unwind_tables_options){
		options->sandbox, NULL, options->cache, pool_size, false });
	options->sites = code_sites_create(options->sandbox, NULL);
	f->deferred = deferred_create(options);
}

static void fixture_deinit(struct fixture *f)
{
	deferred_destroy(f->deferred);
	code_sites_destroy(f->options.sites);
	unwind_tables_destroy(f->options.tables);
	binary_cache_destroy(f->options.cache);
	address_spaces_destroy(f->options.spaces);
	world_deinit(&f->world);
	free(f->frames.items);
}

#define scoped_fixture scoped(fixture_deinit) struct fixture

static void unwind_all(struct fixture *f)
{
	while (deferred_run(f->deferred, UINT64_MAX), deferred_oldest(f->deferred) != UINT64_MAX)
		sandbox_wait(f->world.sandbox);
}

/* What BPF would send from the caller of getcontext(), with at most `pages` of its stack. */
static void send_sample(struct fixture *f, const ucontext_t *at, uint64_t container, size_t pages,
			bool is_wait)
{
	static const int order[] = {
		13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7
	}; /* DWARF's, in gregs */
	static struct page_record page;
	struct process_ref process = world_process(&f->world, container);
	struct deferred_record record = { .time = ++page.time,
					  .tid = process.tid,
					  .key.pid = process.pid,
					  .waiter.task = is_wait };
	struct unwind_state *state = &record.walk.state;

	for (int r = 0; r < REGS; r++)
		state->regs[r] = at->uc_mcontext.gregs[order[r]];
	state->pc = at->uc_mcontext.gregs[16];
	state->known = (1U << REGS) - 1;
	state->after_call = 1;
	record.walk.status = WALK_DEFERRED;
	for (page.address = state->regs[REG_SP] & -COPIED_PAGE_SIZE; pages--;
	     page.address += COPIED_PAGE_SIZE) {
		struct iovec ours = { page.bytes, COPIED_PAGE_SIZE },
			     theirs = { (void *)page.address, COPIED_PAGE_SIZE };

		if (syscall(SYS_process_vm_readv, getpid(), &ours, 1UL, &theirs, 1UL, 0UL) !=
		    COPIED_PAGE_SIZE)
			break;
		deferred_add_page(f->deferred, &page);
	}
	deferred_add(f->deferred, &record, &process);
}

/* The C library's unwinder is the oracle. A file's offsets and addresses agree within a page. */
static __attribute__((noinline)) int check_own_stack(struct fixture *f, size_t pages, bool is_wait)
{
	void *expected[MAX_DEPTH];
	size_t depth = backtrace(expected, MAX_DEPTH), first = 0;
	ucontext_t here;

	getcontext(&here);
	send_sample(f, &here, 101, pages, is_wait);
	unwind_all(f);
	while (first < depth && expected[first] != __builtin_return_address(0))
		first++;
	assert_int_equal(f->statuses[WALK_COMPLETE], 1);
	assert_int_equal(f->frames.count, 1 + depth - first);
	for (size_t i = first; i < depth; i++)
		assert_int_equal((f->frames.items[1 + i - first].position + 1) % 4096,
				 (uintptr_t)expected[i] % 4096);
	return 0;
}

static struct fixture *sorting;
static size_t sorting_pages;

static int compare_and_check(const void *a, const void *b)
{
	return check_own_stack(sorting, sorting_pages, !sorting_pages) + (a > b);
}

static void check_through_libc(size_t pool_size, size_t pages)
{
	scoped_fixture f;

	fixture_init(&f, pool_size);
	sorting = &f;
	sorting_pages = pages;
	assert_non_null(bsearch(&f, &f, 1, 1, compare_and_check));
	assert_int_equal(unwind_tables_counts(f.options.tables).evictions > 0,
			 pool_size < FAKE_POOL_SIZE);
	assert_int_not_equal(kernel.chunks.count, 0);
}

TEST(a_copied_stack_is_unwound_as_the_c_library_does)
{
	check_through_libc(FAKE_POOL_SIZE, MAX_STACK_PAGES);
}

TEST(so_it_is_when_the_pool_holds_only_some_of_its_tables)
{
	check_through_libc(48 * KIB, MAX_STACK_PAGES);
}

TEST(a_waiting_threads_stack_is_read_by_a_helper)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for Yama, where there is that */
	check_through_libc(FAKE_POOL_SIZE, 0);
}

TEST(a_flood_of_samples_loses_its_own_copies_under_their_own_reason)
{
	const size_t flood = 2 * MAX_BACKLOG_PAGES / COPIED_PAGE_SIZE / 2;
	scoped_fixture f;
	ucontext_t here;

	fixture_init(&f, FAKE_POOL_SIZE);
	getcontext(&here);
	for (size_t i = 0; i < flood; i++)
		send_sample(&f, &here, 101, MAX_STACK_PAGES, false);
	send_sample(&f, &here, 102, MAX_STACK_PAGES, false);
	unwind_all(&f);
	assert_int_not_equal(f.statuses[TRUNCATED_BACKLOG], 0);
	assert_int_equal(f.statuses[WALK_COMPLETE] + f.statuses[TRUNCATED_BACKLOG] + f.dropped,
			 flood + 1);
}

TEST(the_backlog_sheds_the_heaviest_owners_newest)
{
	scoped(backlog_deinit) struct backlog backlog = {};
	static struct page_record page;
	struct deferred_record record = {};
	struct deferred_sample *first = NULL, *light, *shed;

	while (backlog.sample_memory <= MAX_BACKLOG_SAMPLES) {
		backlog_add_arriving(&backlog, &page);
		shed = backlog_add(&backlog, &record, &(struct process_ref){ .owner = 1 });
		first = first ?: shed;
	}
	backlog_add_arriving(&backlog, &page);
	light = backlog_add(&backlog, &record, &(struct process_ref){ .owner = 2 });
	assert_ptr_equal(backlog_shed(&backlog), shed);
	assert_in_range(backlog.page_memory, MAX_BACKLOG_PAGES / 2, MAX_BACKLOG_PAGES);
	assert_true(shed->lost_pages);
	assert_non_null(deferred_sample_page(first, 0));
	assert_non_null(deferred_sample_page(light, 0));
	while ((shed = list_first(&backlog.samples, struct deferred_sample, in_backlog)))
		backlog_remove(&backlog, shed);
	assert_int_equal(backlog.page_memory + backlog.sample_memory, 0);
}

static void note_eviction(void *evicted, void *chunk)
{
	buffer_add_string(evicted, chunk);
}

TEST(a_full_pool_evicts_the_heaviest_owners_oldest_rows)
{
	scoped_buffer evicted = {};
	struct row_pool pool = { .size = 100, .evict = note_eviction, .data = &evicted };

	assert_int_equal(row_pool_allocate(&pool, 10, 1, "a"), 0);
	assert_int_equal(row_pool_allocate(&pool, 40, 2, "B"), 12);
	assert_int_equal(row_pool_allocate(&pool, 40, 2, "C"), 52);
	assert_int_equal(row_pool_allocate(&pool, 30, 2, "D"), 12);
	assert_int_equal(row_pool_allocate(&pool, 20, 1, "e"), 44);
	assert_string_equal(evicted.items, "BC");
	row_pool_free(&pool, 0);
	assert_int_equal(row_pool_allocate(&pool, 12, 1, "f"), 0);
	free(pool.runs.items);
}

static bool is_linked(uint64_t file, uint64_t index)
{
	return map_get(&kernel.chunks, chunk_id((struct chunk_key){ file, index }));
}

TEST(a_chunk_that_meets_a_full_map_takes_the_heaviest_owners_place_or_is_linked_later)
{
	scoped(links_deinit) struct links links = {};
	const struct chunk chunk = {};

	kernel.chunk_capacity = 0;
	links_add(&links, (struct chunk_key){ 10, 0 }, &chunk, 1);
	kernel.chunk_capacity = 4;
	links_add(&links, (struct chunk_key){ 10, 0 }, &chunk, 1);
	assert_true(is_linked(10, 0));

	for (uint64_t index = 0; index < 3; index++)
		links_add(&links, (struct chunk_key){ 20, index }, &chunk, 2);
	links_add(&links, (struct chunk_key){ 30, 0 }, &chunk, 3);
	assert_true(is_linked(10, 0) && is_linked(30, 0) && !is_linked(20, 0));
	links_add(&links, (struct chunk_key){ 20, 0 }, &chunk, 2);
	assert_true(is_linked(20, 0));
	kernel.chunk_capacity = SIZE_MAX;
	map_deinit(&kernel.chunks);
}

RUN_TESTS(T(a_copied_stack_is_unwound_as_the_c_library_does),
	  T(so_it_is_when_the_pool_holds_only_some_of_its_tables),
	  T(a_waiting_threads_stack_is_read_by_a_helper),
	  T(a_flood_of_samples_loses_its_own_copies_under_their_own_reason),
	  T(the_backlog_sheds_the_heaviest_owners_newest),
	  T(a_full_pool_evicts_the_heaviest_owners_oldest_rows),
	  T(a_chunk_that_meets_a_full_map_takes_the_heaviest_owners_place_or_is_linked_later))
