/*
 * Follows a sample of pages from their allocation until they are freed, by whichever task. A large
 * folio is sampled as its single pages, since it may be split and freed in parts.
 *
 * Samples and wake-ups can interrupt these programs. So they are loaded in a second instance of the
 * object, which has scratch space of its own: see kernel/sampler_pages.c.
 */
#pragma once

#include "bpf/compat/memory.h"
#include "bpf/events/page_rate.h"
#include "bpf/events/wakers.h"

/* Of a larger folio only this much is sampled, and stands for the rest. */
#define MAX_SAMPLED_ORDER 10
#define MAX_BLOCKS ((1 << MAX_SAMPLED_ORDER) / PAGE_BLOCK)

DEFINE_MAP(page_entries, BPF_MAP_TYPE_HASH, __u64, struct sampled_page, 1, 0);
DEFINE_MAP(page_movers, BPF_MAP_TYPE_HASH, __u64, __u32, 1, 0); /* the tasks that are migrating */

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} page_events SEC(".maps");

static __always_inline __u64 candidate_in(__u64 block)
{
	return block * PAGE_BLOCK + (id_mix(0, block) >> 32) % PAGE_BLOCK;
}

/* How many of a folio's pages can be sampled. Each is in the next block. */
static __always_inline __u64 count_candidates(__u64 first, __u32 order)
{
	if (order >= MAX_SAMPLED_ORDER)
		return MAX_BLOCKS;

	__u64 pages = 1ULL << order;

	return pages / PAGE_BLOCK ?: candidate_in(first / PAGE_BLOCK) - first < pages;
}

static __always_inline void count_entries(__u32 share_index, __s64 change)
{
	struct page_share *share = array_at(&page_shares, share_index);
	struct page_share *all = array_at(&page_shares, PAGE_SHARES);

	if (share && all) {
		atomic_add(&share->entries, change);
		atomic_add(&all->entries, change);
	}
}

static __always_inline void send_page_event(__u64 site, __u32 pages, enum page_change change)
{
	struct page_event event = { bpf_ktime_get_ns(), site, pages, change };

	bpf_ringbuf_output(&page_events, &event, sizeof(event), BPF_RB_NO_WAKEUP);
}

/* ---- Migration ---- */

SEC("raw_tp")
int on_migration(void *context)
{
	__u64 task = bpf_get_current_task();

	bpf_map_update_elem(&page_movers, &task, &(__u32){ 0 }, BPF_ANY);
	return 0;
}

SEC("raw_tp")
int on_migrated(void *context)
{
	__u64 task = bpf_get_current_task();

	bpf_map_delete_elem(&page_movers, &task);
	return 0;
}

static __always_inline bool is_migrating(void)
{
	__u64 task = bpf_get_current_task();

	return bpf_map_lookup_elem(&page_movers, &task);
}

/* It copies small pages into huge ones. */
static __always_inline bool is_khugepaged(struct task_struct *task)
{
	char name[8];

	return (follow(task, flags) & PF_KTHREAD) && !bpf_get_current_comm(name, sizeof(name)) &&
	       name[0] == 'k' && name[1] == 'h' && name[2] == 'u' && name[3] == 'g';
}

/* ---- Freeing ---- */

static __always_inline enum page_change why_freed(void)
{
	struct task_struct *task = current_task();

	if (is_migrating() || is_khugepaged(task))
		return PAGE_MOVED;
	if (config.kept_pid && (follow(task, flags) & PF_EXITING) &&
	    (__u32)visible_pid((__u64)BPF_CORE_READ(task, group_leader)) == config.kept_pid)
		return PAGE_KEPT;
	return PAGE_FREED;
}

__noinline int forget_page(__u64 number)
{
	struct sampled_page *found = bpf_map_lookup_elem(&page_entries, &number);

	if (!found)
		return 0;

	struct sampled_page page = *found;

	if (bpf_map_delete_elem(&page_entries, &number))
		return 0;
	send_page_event(page.site, page.pages, why_freed());
	count_entries(page.share, -1);
	return 0;
}

/* The arguments are the first page and the order. */
SEC("raw_tp")
int on_page_free(struct bpf_raw_tracepoint_args *context)
{
	__u64 first = page_number(context->args[0]);
	__u64 candidates = count_candidates(first, context->args[1]);

#pragma nounroll
	for (__u64 i = 0; i < MAX_BLOCKS && i < candidates; i++)
		forget_page(candidate_in(first / PAGE_BLOCK + i));
	return 0;
}

/* ---- Allocation ---- */

/* Returns whether there was room. An entry that is there is of a free that was missed. */
__noinline int follow_page(__u64 number, __u64 site, __u32 pages, __u32 share)
{
	struct sampled_page page = { site, pages, share };

	forget_page(number);
	return !bpf_map_update_elem(&page_entries, &number, &page, BPF_NOEXIST);
}

/* For the picker's folio, once its stack has been walked. `site` is 0 if that could not be sent. */
__noinline int follow_folio(__u64 site)
{
	struct page_picker *picker = array_at(&page_pickers, 0);

	if (!picker || !site)
		return 0;

	const struct pick *pick = &picker->pick;
	__u32 unsampled = pick->order > MAX_SAMPLED_ORDER ? pick->order - MAX_SAMPLED_ORDER : 0;
	__u32 pages = PAGE_BLOCK << pick->level << unsampled, count = 0;
	__u64 stride = 1ULL << pick->level;
	__u64 at = bpf_get_prandom_u32() % (stride < pick->candidates ? stride : pick->candidates);

#pragma nounroll
	for (int i = 0; i < MAX_BLOCKS && at < pick->candidates; i++, at += stride)
		count += follow_page(candidate_in(pick->first / PAGE_BLOCK + at), site, pages,
				     pick->share);
	count_entries(pick->share, count);
	send_page_event(site, count * pages, pick->change);
	return 0;
}

static __always_inline void advance_page_sequence(struct sample *s)
{
	struct cpu_state *cpu = this_cpu();

	if (cpu)
		atomic_add_and_fence(&cpu->page_sequence, 1);
	s->phase.word = phase.word;
}

static __always_inline bool has_room_for_events(void)
{
	return bpf_ringbuf_query(&page_events, BPF_RB_AVAIL_DATA) <
	       bpf_ringbuf_query(&page_events, BPF_RB_RING_SIZE) / 2;
}

/* Returns whether any page of the picker's folio is picked. The sample is then ready to be walked.
 */
__noinline int begin_site(void)
{
	struct page_picker *picker = array_at(&page_pickers, 0);
	struct sample *s = current_sample();

	if (!picker || !s || is_turned_down(s, current_task()))
		return false;

	struct pick *pick = &picker->pick;

	pick->time = bpf_ktime_get_ns();
	pick->share = current_cgroup_key(current_task()) % PAGE_SHARES;
	pick->level = page_level(pick->share, pick->time);
	if (!pick_among(picker, pick->candidates, pick->level) || is_migrating() ||
	    !has_room_for_events() || !describe_current(s))
		return false;
	advance_page_sequence(s);
	begin_stack(s);
	s->head.waiter = (struct waiter_id){ .task = bpf_get_current_task() };
	s->head.key.stack = id_mix(id_mix(0, s->head.waiter.task), pick->time);
	return true;
}

/* Sends the site and pays for the walk. Returns the site's id, or 0 if the ring is full. */
__noinline __u64 end_site(__u32 outcome)
{
	struct page_picker *picker = array_at(&page_pickers, 0);
	struct sample *s = current_sample();

	if (!picker || !s)
		return 0;

	struct page_share *share = array_at(&page_shares, picker->pick.share);
	__u64 cost = WALK_COST + FRAME_COST * (__u64)s->head.stack.frame_count +
		     (was_sent(id_mix(other_id(s), s->phase.epoch)) ? 0 : NEW_SITE_COST);
	__u64 site = outcome ? send_other(SCRATCH_CURRENT) : 0;

	advance_page_sequence(s);
	picker->was_deferred =
		outcome != SENT_STACK || s->head.walk.status == TRUNCATED_COPY_BUDGET;
	add_debt(&picker->paid_until, picker->pick.time, cost, CPU_EARNS);
	if (share)
		add_debt(&share->paid_until, picker->pick.time, cost, CONTAINER_EARNS);
	return site;
}

/*
 * The arguments are the first page, the order and the flags. Programs' pages and the page cache are
 * movable, and are charged later. Of the kernel's own, only those that are charged by now count.
 */
SEC("raw_tp")
int on_page_alloc(struct bpf_raw_tracepoint_args *context)
{
	__u64 first = page_number(context->args[0]);
	__u64 candidates = count_candidates(first, context->args[1]);
	bool is_movable = context->args[2] & GFP_MOVABLE;

	if (!candidates || !first || (!is_movable && !page_is_charged((void *)context->args[0])))
		return 0;

	struct page_picker *picker = array_at(&page_pickers, 0);
	struct sample *s = current_sample();

	/* Older kernels let an interrupt run this program again on top of itself. */
	if (!s || !picker || picker->is_busy || (follow(current_task(), flags) & PF_KTHREAD))
		return 0;
	picker->is_busy = true;
	barrier();
	picker->pick = (struct pick){ .first = first,
				      .candidates = candidates,
				      .order = context->args[1],
				      .change = is_movable ? PAGE_TAKEN : PAGE_TAKEN_BY_KERNEL };
	if (begin_site()) {
		walk_kernel(s, context);
		follow_folio(end_site(walk_and_send(context, &unwinders)));
	}
	barrier();
	picker->is_busy = false;
	return 0;
}
