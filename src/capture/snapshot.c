#include "capture/snapshot.h"

#include "profile/memory.h"
#include "profile/timeline.h"

/* The bytes of one kind: as the sites have them, and as much of that as the total has room for. */
struct balance {
	uint64_t bytes, moved;
	uint64_t fitting_bytes, fitting_moved;
	uint64_t before, unattributed;
};

/*
 * Sampling errs both ways, so the sites may have more than the cgroup. Pages that were moved are
 * not known to be held, so they get only what nothing else explains.
 */
static void fit(struct balance *balance, uint64_t total, uint64_t before)
{
	total -= balance->fitting_bytes = MIN(balance->bytes, total);
	total -= balance->before = MIN(before, total);
	total -= balance->fitting_moved = MIN(balance->moved, total);
	balance->unattributed = total;
}

static void weigh(struct snapshot *snapshot, struct balance balances[MEMORY_KINDS])
{
	struct profile_reading *reading = &snapshot->reading;

	vec_for_each(holding, &snapshot->holdings) {
		if (holding->site->stack) {
			balances[holding->site->kind].bytes += holding->bytes;
			balances[holding->site->kind].moved += holding->moved;
		}
	}
	/* At a kill only the total is exact, and each part is the least that it can be. */
	for (int kind = MEMORY_ANON; reading->victim && kind < MEMORY_KINDS; kind++)
		reading->split[kind] = MAX(reading->split[kind], balances[kind].bytes);
	memory_fit_split(reading);
	for (int kind = 0; kind < MEMORY_KINDS; kind++) {
		struct balance *balance = &balances[kind];

		fit(balance,
		    snapshot->has_total ? reading->split[kind] : balance->bytes + balance->moved,
		    snapshot->has_total ? snapshot->before[kind] : 0);
	}
}

static void add_holding(const struct holding *holding, const struct balance *balance,
			struct profile_sample sample, const struct capture_options *options,
			struct profile *profile)
{
	char process[COMM_SIZE + 1] = "", thread[COMM_SIZE + 1] = "";
	uint64_t moved = share_of_amount(holding->moved, balance->fitting_moved, balance->moved);
	struct site *site = holding->site;

	if (sample.held == HELD_AT_END)
		site->moved -= MIN(site->moved, holding->moved - moved);
	sample.count =
		share_of_amount(holding->bytes, balance->fitting_bytes, balance->bytes) + moved;
	sample.context = context_in_profile(site->context, profile);
	sample.stack = site->stack;
	sample.kind = site->kind;
	sample.process = memcpy(process, site->record.process, COMM_SIZE);
	sample.thread = memcpy(thread, site->record.thread, COMM_SIZE);
	sample.pid = options->pids ? site->record.pid : 0;
	sample.tid = options->pids ? site->record.tid : 0;
	if (sample.count)
		profile_add_sample(profile, sample);
}

static void add_remainder(const struct snapshot *snapshot, struct profile_sample sample,
			  const char *mark, enum memory_kind kind, uint64_t bytes,
			  struct profile *profile)
{
	if (!bytes)
		return;
	sample.context = snapshot->reading.context;
	sample.stack = profile_stack(profile, NULL, NULL, 0);
	sample.process = mark;
	sample.kind = kind;
	sample.count = bytes;
	profile_add_sample(profile, sample);
}

void snapshot_publish(struct snapshot *snapshot, const struct capture_options *options,
		      struct profile *profile)
{
	struct profile_sample sample = { .held = snapshot->reading.victim ? HELD_AT_KILL
									  : HELD_AT_END,
					 .held_at = snapshot->reading.time };
	struct balance balances[MEMORY_KINDS] = {};

	weigh(snapshot, balances);
	vec_for_each(holding, &snapshot->holdings)
		if (holding->site->stack)
			add_holding(holding, &balances[holding->site->kind], sample, options,
				    profile);
	for (int kind = 0; kind < MEMORY_KINDS; kind++) {
		add_remainder(snapshot, sample, MARK_BEFORE, MEMORY_UNKNOWN, balances[kind].before,
			      profile);
		add_remainder(snapshot, sample, MARK_UNATTRIBUTED, kind,
			      balances[kind].unattributed, profile);
	}
	if (snapshot->reading.victim)
		profile_add_reading(profile, snapshot->reading);
}
