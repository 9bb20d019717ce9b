#include "unwind/backlog.h"

#include <stddef.h>

#include "base/clock.h"

/* While the worker is slow. Past the first, samples wait without their stacks' copies. */
#define MAX_WAITING_PAGES (32 * MIB)
#define MAX_WAITING (48 * MIB)

static void drop_pages(struct sightings *sightings, page_vec *pages)
{
	vec_for_each(page, pages)
		free(*page);
	sightings->memory -= pages->count * sizeof(struct page_record);
	vec_free(pages);
}

void sightings_deinit(struct sightings *sightings)
{
	page_vec *pages;

	while (sightings->first)
		sightings_drop_first(sightings);
	map_for_each(pages, &sightings->arriving)
		drop_pages(sightings, pages);
	map_deinit_with(&sightings->arriving, free);
}

/* Pages whose sample did not fit in the ring are dropped when the next sample's come. */
static page_vec *pages_of(struct sightings *sightings, uint32_t cpu, uint64_t time)
{
	page_vec *pages = map_get(&sightings->arriving, cpu);

	if (!pages) {
		pages = mem_new(page_vec);
		map_set(&sightings->arriving, cpu, pages);
	}
	if (pages->count && pages->items[0]->time != time)
		drop_pages(sightings, pages);
	return pages;
}

void sightings_add_page(struct sightings *sightings, const struct page_record *page)
{
	page_vec *pages = pages_of(sightings, page->cpu, page->time);

	if (sightings->memory >= MAX_WAITING_PAGES)
		return;
	vec_push(pages, mem_dup(page, sizeof(*page)));
	sightings->memory += sizeof(*page);
}

static size_t size_of(const struct sighting *sighting)
{
	return sizeof(*sighting) + sighting->record.stack.frame_count * sizeof(struct frame);
}

bool sightings_add(struct sightings *sightings, const struct unfinished_record *record, size_t size)
{
	page_vec *pages = pages_of(sightings, record->cpu, record->time);

	if (sightings->memory >= MAX_WAITING)
		return false;

	struct sighting *sighting = mem_zalloc(offsetof(struct sighting, record) + size);

	sighting->arrival = clock_now();
	sighting->record = *record;
	memcpy(sighting->frames, record + 1, size - sizeof(*record));
	sighting->pages = *pages;
	*pages = (page_vec){};
	*(sightings->first ? &sightings->last->next : &sightings->first) = sighting;
	sightings->last = sighting;
	sightings->memory += size_of(sighting);
	return true;
}

void sightings_drop_first(struct sightings *sightings)
{
	struct sighting *sighting = sightings->first;

	sightings->first = sighting->next;
	drop_pages(sightings, &sighting->pages);
	sightings->memory -= size_of(sighting);
	free(sighting);
}

const uint8_t *sighting_page(const struct sighting *sighting, uint64_t address)
{
	vec_for_each(page, &sighting->pages)
		if ((*page)->address == address)
			return (*page)->bytes;
	return NULL;
}
