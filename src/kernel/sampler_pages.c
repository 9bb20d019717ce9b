/*
 * The programs that follow pages. They run with interrupts on, so they cannot use the scratch space
 * of the others. They get a second instance of the BPF object, which shares all other maps and the
 * globals. It is never pinned: what it counts is of no use without the daemon that has the stacks.
 */
#include <sys/mman.h>

#include "base/text.h"
#include "kernel/batch.h"
#include "kernel/features.h"
#include "kernel/sampler_private.h"

#define MAX_MOVERS 1024
#define SHARES_SIZE ((PAGE_SHARES + 1) * sizeof(struct page_share))

struct page_sampler {
	struct sampler_bpf *bpf;
	struct ring_buffer *ring;
	struct page_share *shares;
	link_vec links;
	page_event_vec *events; /* while the ring is being read */
};

static bool is_private(const struct sampler_bpf *bpf, const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY || map == bpf->maps.unwinders ||
	       text_after(bpf_map__name(map), "page_");
}

static int share_maps(struct sampler_bpf *own, const struct sampler_bpf *first)
{
	struct bpf_map *map, *shared = NULL;

	bpf_object__for_each_map(map, own->obj) {
		shared = bpf_object__next_map(first->obj, shared);
		if (!is_private(own, map) && bpf_map__reuse_fd(map, bpf_map__fd(shared)))
			return -1;
	}
	return 0;
}

/* Allocations may fill half of the ring. The other half is for every sampled page to be freed. */
static void size_maps(struct sampler_bpf *bpf, uint32_t pages)
{
	uint32_t ring = getpagesize();

	while (ring < 2 * PAGE_EVENT_SIZE * pages)
		ring *= 2;
	bpf_map__set_max_entries(bpf->maps.page_events, ring);
	bpf_map__set_max_entries(bpf->maps.page_entries, pages);
	bpf_map__set_max_entries(bpf->maps.page_shares, PAGE_SHARES + 1);
	bpf_map__set_max_entries(bpf->maps.page_movers, MAX_MOVERS);
}

void page_sampler_choose_programs(struct sampler_bpf *bpf, bool load)
{
	bpf_program__set_autoload(bpf->progs.on_page_alloc, load);
	bpf_program__set_autoload(bpf->progs.on_page_free, load);
	bpf_program__set_autoload(bpf->progs.on_migration, load);
	bpf_program__set_autoload(bpf->progs.on_migrated, load);
}

static int take_event(void *context, void *event, size_t size)
{
	vec_push(((struct page_sampler *)context)->events, *(const struct page_event *)event);
	return 0;
}

int page_sampler_load(struct sampler *sampler, const struct bpf_object_open_opts *opening,
		      struct error *err)
{
	struct page_sampler *pages = sampler->pages = mem_new(struct page_sampler);
	struct bpf_program *program;

	if (!(pages->bpf = sampler_bpf__open_opts(opening)))
		return error_errno(err, "open the built-in BPF object");
	bpf_object__for_each_program(program, pages->bpf->obj)
		bpf_program__set_autoload(program, false);
	page_sampler_choose_programs(pages->bpf, true);
	features_edit_programs(sampler_features(sampler), pages->bpf->obj);
	size_maps(pages->bpf, sampler->bpf->rodata->config.max_pages);
	if (share_maps(pages->bpf, sampler->bpf) || sampler_bpf__load(pages->bpf))
		return error_errno(err, "load the BPF programs that sample memory");

	void *shares = mmap(NULL, SHARES_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(pages->bpf->maps.page_shares), 0);

	pages->shares = shares == MAP_FAILED ? NULL : shares;
	pages->ring = ring_buffer__new(bpf_map__fd(pages->bpf->maps.page_events), take_event, pages,
				       NULL);
	return pages->shares && pages->ring ? 0 : error_errno(err, "map the sampled pages");
}

const struct bpf_object *page_sampler_object(const struct page_sampler *pages)
{
	return pages->bpf->obj;
}

int page_sampler_start(struct page_sampler *pages, struct error *err)
{
	__typeof__(pages->bpf->progs) *programs = &pages->bpf->progs;
	link_vec *links = &pages->links;

	/* Before 5.13 a migration has no tracepoint at its start. Most are part of a compaction. */
	if (attach_raw(links, programs->on_migrated, "mm_migrate_pages") &&
	    !attach_raw(links, programs->on_migration, "mm_migrate_pages_start")) {
		bpf_link__destroy(links->items[--links->count]);
		if (attach_raw(links, programs->on_migrated, "mm_compaction_end"))
			attach_raw(links, programs->on_migration, "mm_compaction_begin");
	}
	if (!attach_raw(links, programs->on_page_free, "mm_page_free") ||
	    !attach_raw(links, programs->on_page_alloc, "mm_page_alloc"))
		return error_errno(err, "attach to the page allocator");
	return 0;
}

void page_sampler_stop(struct page_sampler *pages)
{
	if (pages)
		detach_all(&pages->links);
}

void page_sampler_destroy(struct page_sampler *pages)
{
	if (!pages)
		return;
	page_sampler_stop(pages);
	ring_buffer__free(pages->ring);
	if (pages->shares)
		munmap(pages->shares, SHARES_SIZE);
	sampler_bpf__destroy(pages->bpf);
	free(pages);
}

void sampler_read_page_events(struct sampler *sampler, page_event_vec *events)
{
	if (!sampler->pages)
		return;
	sampler->pages->events = events;
	ring_buffer__consume(sampler->pages->ring);
}

struct forgetting {
	struct page_sampler *pages;
	const struct map *sites;
};

static void forget_page(void *context, const void *key, const void *value)
{
	const struct forgetting *forgetting = context;
	const struct sampled_page *page = value;
	struct page_sampler *pages = forgetting->pages;

	if (!map_get(forgetting->sites, page->site) ||
	    bpf_map_delete_elem(bpf_map__fd(pages->bpf->maps.page_entries), key))
		return;
	__atomic_fetch_sub(&pages->shares[page->share].entries, 1, __ATOMIC_RELAXED);
	__atomic_fetch_sub(&pages->shares[PAGE_SHARES].entries, 1, __ATOMIC_RELAXED);
}

void sampler_forget_pages(struct sampler *sampler, const struct map *sites)
{
	batch_read(sampler->pages->bpf->maps.page_entries, false, forget_page,
		   &(struct forgetting){ sampler->pages, sites });
}
