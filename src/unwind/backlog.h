/*
 * First-sight samples, from the ring buffer until they are finished. They hold copies of users'
 * stacks, and so their secrets: nothing here is ever written to a file or a log.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "shared.h"

typedef VEC(struct page_record *) page_vec;

struct sighting {
	struct sighting *next;
	uint64_t arrival;
	page_vec pages;
	struct unfinished_record record;
	struct frame frames[]; /* record.stack.frame_count of them */
};

/* Zeroed is empty. */
struct sightings {
	struct map arriving; /* a page_vec for each CPU */
	struct sighting *first, *last;
	size_t memory;
};

void sightings_deinit(struct sightings *sightings);
void sightings_add_page(struct sightings *sightings, const struct page_record *page);

/* Queues the sample with its pages. False if too much waits already. */
bool sightings_add(struct sightings *sightings, const struct unfinished_record *record,
		   size_t size);

void sightings_drop_first(struct sightings *sightings);

/* The copy of the page at `address`, or NULL. */
const uint8_t *sighting_page(const struct sighting *sighting, uint64_t address);
