/*
 * Which pages are sampled. At level N one candidate in 2^N is picked, and stands for them all. The
 * level depends only on what came before, so sums are unbiased.
 */
#pragma once

#include "bpf/events/maps.h"
#include "bpf/unwind/ring.h"

#define MAX_PAGE_LEVEL 14
#define ONE_PICK (1LL << 24)

/* About what a walk takes, in nanoseconds. It is not timed, so a slow machine samples as finely. */
#define WALK_COST 2000
#define FRAME_COST 100
#define NEW_SITE_COST 30000 /* its code is not in the caches, and userspace must name it */
/* In the long run, walks take one part in this of a CPU for a container, and of each CPU for all.
 */
#define CONTAINER_EARNS 400
#define CPU_EARNS 100
/* Walks may be this far ahead of that at level 0, and at level 1. Each step more is a level more.
 */
#define FIRST_DEBT 100000000
#define SECOND_DEBT 140000000
#define DEBT_STEP 8000000
/* While walks are deferred, this many pages of copied stack are a level. */
#define COPIES_STEP 512
/* A ring is crowded only for moments, and one lucky page must not then outweigh all the rest. */
#define MAX_LEVEL_FOR_COPIES 8

DEFINE_MAP(page_shares, BPF_MAP_TYPE_ARRAY, __u32, struct page_share, 1, BPF_F_MMAPABLE);

/* One CPU's. */
struct page_picker {
	__s64 ahead; /* the way to the next pick */
	__u64 paid_until;
	__u32 is_busy;
	__u32 was_deferred; /* of its last walk */
	/* The folio in hand. The walk leaves no room for it on the stack. */
	struct pick {
		__u64 first, candidates, time;
		__u32 order, level, share;
		enum page_change change;
	} pick;
};

DEFINE_MAP(page_pickers, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct page_picker, 1, 0);

static __always_inline void add_debt(__u64 *paid_until, __u64 now, __u64 time, __u64 earns)
{
	*paid_until = (*paid_until > now ? *paid_until : now) + time * earns;
}

static __always_inline __u32 level_for_debt(__u64 paid_until, __u64 now, __u64 earns)
{
	__u64 debt = paid_until > now ? (paid_until - now) / earns : 0;

	return debt < SECOND_DEBT ? debt >= FIRST_DEBT : 2 + (debt - SECOND_DEBT) / DEBT_STEP;
}

/* It rises as the map fills, and soonest for those who fill it. */
static __always_inline __u32 level_for_room(__s64 own, __s64 all)
{
	__s64 room = config.max_pages - all;
	__u64 ratio = room > 0 && own > 0 ? 2 * (__u64)own / (__u64)room : 0;

	if (room <= 0)
		return MAX_PAGE_LEVEL;
	return 2 * ((ratio >= 1) + (ratio >= 3) + (ratio >= 7) + (ratio >= 15) + (ratio >= 31) +
		    (ratio >= 63) + (ratio >= 127));
}

/*
 * A new program may touch much of its memory before its unwind tables are loaded. A few whole
 * stacks are then worth more than many that are truncated for want of room for their copies.
 */
static __always_inline __u32 level_for_copies(const struct sample *s, __u64 now)
{
	__u32 level = (s->copy_second == now / NS_PER_SEC ? s->copy_pages / COPIES_STEP : 0) +
		      ring_used() * 24 / ring_size();

	return level < MAX_LEVEL_FOR_COPIES ? level : MAX_LEVEL_FOR_COPIES;
}

static __always_inline __u32 larger(__u32 a, __u32 b)
{
	return a > b ? a : b;
}

__noinline int page_level(__u32 share_index, __u64 now)
{
	struct page_share *share = array_at(&page_shares, share_index);
	struct page_share *all = array_at(&page_shares, PAGE_SHARES);
	struct page_picker *picker = array_at(&page_pickers, 0);
	struct sample *s = current_sample();

	if (!share || !all || !picker || !s)
		return MAX_PAGE_LEVEL;

	__u32 level = larger(level_for_debt(share->paid_until, now, CONTAINER_EARNS),
			     level_for_debt(picker->paid_until, now, CPU_EARNS));

	level = larger(level, level_for_room(share->entries, all->entries));
	if (picker->was_deferred)
		level = larger(level, level_for_copies(s, now));
	return level < MAX_PAGE_LEVEL ? (int)level : MAX_PAGE_LEVEL;
}

/* Picks are about evenly spaced, which errs less than chance would, but follow no fixed stride. */
static __always_inline bool pick_among(struct page_picker *picker, __u64 candidates, __u32 level)
{
	if (candidates >> level)
		return true;
	/* Otherwise a CPU's first candidate would always be picked, and weigh as if it had been
	 * lucky. */
	if (!picker->ahead)
		picker->ahead = 1 + bpf_get_prandom_u32() % ONE_PICK;
	picker->ahead -= (__s64)(candidates * ONE_PICK >> level);
	if (picker->ahead > 0)
		return false;
	picker->ahead += ONE_PICK * 3 / 4 + bpf_get_prandom_u32() % (ONE_PICK / 2);
	return true;
}
