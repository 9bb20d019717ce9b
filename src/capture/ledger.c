#include "capture/ledger.h"

#include <signal.h>

#include "profile/merge.h"
#include "symbolize/allocator.h"

void ledger_deinit(struct ledger *ledger)
{
	map_deinit_with(&ledger->sites, free);
}

static void take(struct ledger *ledger, const struct page_event *event, uint64_t bytes)
{
	struct site *site = map_get(&ledger->sites, event->site);

	if (!site) {
		site = mem_new(struct site);
		site->record.id = event->site;
		site->kind = event->change == PAGE_TAKEN_BY_KERNEL ? MEMORY_KERNEL : MEMORY_UNKNOWN;
		map_set(&ledger->sites, event->site, site);
	}
	site->bytes += bytes;
	ledger->sampled_bytes += bytes;
	ledger->samples++;
}

void ledger_apply(struct ledger *ledger, const struct page_event *event)
{
	uint64_t bytes = (uint64_t)event->pages * getpagesize();
	struct site *site = map_get(&ledger->sites, event->site);

	if (event->change == PAGE_TAKEN || event->change == PAGE_TAKEN_BY_KERNEL) {
		take(ledger, event, bytes);
	} else if (event->change == PAGE_KEPT) {
		ledger->has_kept = true;
	} else if (site) {
		bytes = MIN(bytes, site->bytes);
		site->bytes -= bytes;
		site->moved += event->change == PAGE_MOVED ? bytes : 0;
	}
}

/* The two rings are read apart, so a site's record may come after its pages. */
static bool find_record(struct site *site, const struct parts *parts)
{
	const struct other_record *record =
		site->context ? NULL : map_get(&parts->others, site->record.id);

	if (record) {
		site->record = *record;
		site->context = task_contexts_find(parts->contexts, record->context.id)
					?: task_contexts_get_or_create(parts->contexts,
								       &record->context, 0);
	}
	return site->context;
}

static bool drop_if_empty(void *value, void *unused)
{
	struct site *site = value;

	if (site->bytes || site->moved || site->holdings)
		return false;
	free(site);
	return true;
}

void ledger_tend(struct ledger *ledger, struct parts *parts, site_vec *unnamed)
{
	uint64_t now = clock_now();
	struct site *site;

	map_remove_if(&ledger->sites, drop_if_empty, NULL);
	map_for_each(site, &ledger->sites) {
		if (!find_record(site, parts))
			continue;
		site->context->last_seen = now;
		if (!site->is_requested)
			vec_push(unnamed, site);
		site->is_requested = true;
	}
}

void ledger_name(struct ledger *ledger, uint64_t id, struct profile *profile,
		 const struct profile_stack *stack)
{
	struct site *site = map_get(&ledger->sites, id);

	if (!site || !stack)
		return;
	site->kind = site->kind ?: allocator_kind_of(stack);
	site->stack = allocator_trim(profile, stack, site->kind);
}

void ledger_carry(struct ledger *ledger, struct profile *profile)
{
	scoped_map copies = {};
	struct site *site;

	map_for_each(site, &ledger->sites)
		site->stack = profile_copy_stack(profile, &copies, site->stack);
}

void ledger_list(struct ledger *ledger, struct parts *parts, uint64_t owner, holding_vec *holdings)
{
	struct site *site;

	map_for_each(site, &ledger->sites) {
		if ((!site->bytes && !site->moved) || !find_record(site, parts) ||
		    (owner && site->context->owner != owner))
			continue;
		site->holdings++;
		vec_push(holdings, (struct holding){ site, site->bytes, site->moved });
	}
}

void holdings_release(holding_vec *holdings)
{
	vec_for_each(holding, holdings)
		holding->site->holdings--;
	vec_free(holdings);
}

void ledger_forget_ended(struct ledger *ledger, struct parts *parts)
{
	scoped_map ended = {};
	struct site *site;

	map_for_each(site, &ledger->sites) {
		if (site->moved && site->kind == MEMORY_ANON && site->record.pid &&
		    kill((pid_t)site->record.pid, 0) && errno == ESRCH)
			site->moved = 0;
		if (!site->context || !(site->context->is_removed || site->context->is_rejected))
			continue;
		if (site->bytes)
			map_set(&ended, site->record.id, site);
		site->bytes = site->moved = 0;
	}
	if (ended.count)
		sampler_forget_pages(parts->sampler, &ended);
}
