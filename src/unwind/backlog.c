#include "unwind/backlog.h"

#include "base/clock.h"

struct backlog_share {
	struct list samples, with_pages; /* oldest first */
	size_t page_memory, sample_memory;
};

struct arriving {
	uint64_t time;
	stack_page_vec pages;
};

static void free_pages(stack_page_vec *pages)
{
	vec_for_each(page, pages)
		free(*page);
	vec_free(pages);
}

static void destroy_arriving(void *arriving)
{
	free_pages(&((struct arriving *)arriving)->pages);
	free(arriving);
}

void backlog_deinit(struct backlog *backlog)
{
	map_deinit_with(&backlog->arriving, destroy_arriving);
	map_deinit(&backlog->shares);
}

/* Pages whose sample did not fit in the ring are dropped when the next sample's come. */
static stack_page_vec *arriving_pages(struct backlog *backlog, uint32_t cpu, uint64_t time)
{
	struct arriving *arriving = map_get(&backlog->arriving, cpu);

	if (!arriving) {
		arriving = mem_new(struct arriving);
		map_set(&backlog->arriving, cpu, arriving);
	}
	if (arriving->time != time)
		free_pages(&arriving->pages);
	arriving->time = time;
	return &arriving->pages;
}

static struct stack_page *copy_page(uint64_t address, const void *bytes)
{
	struct stack_page *page = mem_resize(NULL, 1, sizeof(*page));

	page->address = address;
	memcpy(page->bytes, bytes, sizeof(page->bytes));
	return page;
}

void backlog_add_arriving(struct backlog *backlog, const struct page_record *page)
{
	stack_page_vec *pages = arriving_pages(backlog, page->cpu, page->time);

	vec_push(pages, copy_page(page->address, page->bytes));
}

static void attach_page(struct backlog *backlog, struct deferred_sample *sample,
			struct stack_page *page)
{
	vec_push(&sample->pages, page);
	list_append(&sample->share->with_pages, &sample->in_share_pages);
	sample->share->page_memory += sizeof(*page);
	backlog->page_memory += sizeof(*page);
}

void backlog_add_page(struct backlog *backlog, struct deferred_sample *sample, uint64_t address,
		      const void *bytes)
{
	attach_page(backlog, sample, copy_page(address, bytes));
}

static void drop_pages(struct backlog *backlog, struct deferred_sample *sample)
{
	sample->share->page_memory -= sample->pages.count * sizeof(struct stack_page);
	backlog->page_memory -= sample->pages.count * sizeof(struct stack_page);
	list_remove(&sample->in_share_pages);
	free_pages(&sample->pages);
	vec_free(&sample->asked_pages);
	sample->lost_pages = true;
}

struct deferred_sample *backlog_add(struct backlog *backlog, const struct deferred_record *record,
				    const struct process_ref *process)
{
	struct deferred_sample *sample = mem_new(struct deferred_sample);
	stack_page_vec *pages = arriving_pages(backlog, record->cpu, record->time);

	sample->record = *record;
	vec_append(&sample->frames, record + 1, record->stack.frame_count);
	sample->process = *process;
	sample->arrival = clock_now();
	sample->size = sizeof(*sample) + record->stack.frame_count * sizeof(struct frame);
	sample->share = map_get(&backlog->shares, process->owner) ?: mem_new(struct backlog_share);
	map_set(&backlog->shares, process->owner, sample->share);
	list_append(&backlog->samples, &sample->in_backlog);
	list_append(&sample->share->samples, &sample->in_share);
	sample->share->sample_memory += sample->size;
	backlog->sample_memory += sample->size;
	vec_for_each(page, pages)
		attach_page(backlog, sample, *page);
	pages->count = 0;
	return sample;
}

void backlog_remove(struct backlog *backlog, struct deferred_sample *sample)
{
	drop_pages(backlog, sample);
	list_remove(&sample->waiter.node);
	list_remove(&sample->in_backlog);
	list_remove(&sample->in_share);
	sample->share->sample_memory -= sample->size;
	backlog->sample_memory -= sample->size;
	if (list_is_empty(&sample->share->samples))
		free(map_remove(&backlog->shares, sample->process.owner));
	free(sample->frames.items);
	free(sample);
}

static struct backlog_share *heaviest(const struct backlog *backlog, bool in_pages)
{
	struct backlog_share *share, *most = NULL;

	map_for_each(share, &backlog->shares)
		if (!most || (in_pages ? share->page_memory > most->page_memory
				       : share->sample_memory > most->sample_memory))
			most = share;
	return most;
}

struct deferred_sample *backlog_shed(struct backlog *backlog)
{
	while (backlog->page_memory > MAX_BACKLOG_PAGES)
		drop_pages(backlog, list_last(&heaviest(backlog, true)->with_pages,
					      struct deferred_sample, in_share_pages));
	if (backlog->sample_memory <= MAX_BACKLOG_SAMPLES)
		return NULL;
	return list_last(&heaviest(backlog, false)->samples, struct deferred_sample, in_share);
}

const uint8_t *deferred_sample_page(const struct deferred_sample *sample, uint64_t address)
{
	vec_for_each(page, &sample->pages)
		if ((*page)->address == address)
			return (*page)->bytes;
	return NULL;
}
