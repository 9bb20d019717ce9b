#include "unwind/row_pool.h"

#include "base/usage.h"
#include "bpf/abi/table.h"

static void remove_run(struct row_pool *pool, size_t index)
{
	memmove(&pool->runs.items[index], &pool->runs.items[index + 1],
		(--pool->runs.count - index) * sizeof(struct row_run));
}

void row_pool_free(struct row_pool *pool, size_t first)
{
	remove_run(pool, vec_rank(&pool->runs, first) - 1);
}

static void evict_one(struct row_pool *pool)
{
	scoped_usage usage = {};
	const struct row_run *oldest = NULL;

	vec_for_each(run, &pool->runs)
		usage_add(&usage, run->owner, run->words);
	vec_for_each(run, &pool->runs)
		if (run->owner == usage.heaviest && (!oldest || run->number < oldest->number))
			oldest = run;
	if (!oldest)
		return;

	void *chunk = oldest->chunk;

	remove_run(pool, oldest - pool->runs.items);
	pool->evict(pool->data, chunk);
}

/* The index of the run that the first large enough gap lies before; or -1. */
static ssize_t find_gap(const struct row_pool *pool, size_t words, size_t *first)
{
	*first = 0;
	vec_for_each(run, &pool->runs) {
		if (*first + words <= run->first)
			return run - pool->runs.items;
		*first = roundup(run->first + run->words, RULE_WORDS);
	}
	return *first + words <= pool->size ? (ssize_t)pool->runs.count : -1;
}

size_t row_pool_allocate(struct row_pool *pool, size_t words, uint64_t owner, void *chunk)
{
	ssize_t index;
	size_t first;

	while ((index = find_gap(pool, words, &first)) < 0)
		evict_one(pool);
	vec_reserve(&pool->runs, 1);
	memmove(&pool->runs.items[index + 1], &pool->runs.items[index],
		(pool->runs.count++ - index) * sizeof(struct row_run));
	pool->runs.items[index] =
		(struct row_run){ first, words, owner, pool->allocations++, chunk };
	return first;
}
