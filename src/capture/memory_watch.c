#include "capture/memory_watch.h"

#include "container/memory_use.h"

/* Readings within a profile show growth. They come this often, in one part in this of a CPU. */
#define READING_INTERVAL (400 * MILLISECOND)
#define READING_SHARE 100
#define SERVICE_READING_INTERVAL (1900 * MILLISECOND)
#define SERVICE_READING_SHARE 1000

/* The kills of one container within this time keep the stacks of only the first. */
#define KILLS_APART SECOND
/* With more than one part in this of every limit free, it was the machine that ran out. */
#define LIMIT_SLACK 16

static const struct capture_options *options_of(const struct memory_watch *watch)
{
	return watch->aggregate->options;
}

static bool is_on(const struct memory_watch *watch)
{
	return watch->aggregate && capture_watches_memory(options_of(watch));
}

/* A selection of processes is only a part of their cgroups. */
static bool has_totals(const struct memory_watch *watch)
{
	const struct capture_options *options = options_of(watch);

	return options->memory && !options->selector->pids.count &&
	       !options->selector->namespaces.count && !watch->aggregate->ledger.has_kept;
}

/* ---- Readings ---- */

static void take_reclaims(struct memory_watch *watch)
{
	struct parts *parts = watch->aggregate->parts;
	scoped_vec reclaim_vec reclaims = {};

	sampler_take_reclaims(parts->sampler, &reclaims);
	vec_for_each(reclaim, &reclaims)
		memory_accounts_get(
			&watch->accounts,
			task_contexts_get_or_create(parts->contexts, &reclaim->context, 0))
			->reclaim_time += reclaim->time;
}

static void measure(struct memory_watch *watch, uint64_t time, bool records_all)
{
	uint64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID);

	memory_accounts_measure(&watch->accounts, time + watch->aggregate->clocks.own_to_epoch);
	memory_accounts_record(&watch->accounts, watch->aggregate->profile, records_all);
	used = clock_read(CLOCK_THREAD_CPUTIME_ID) - used;
	watch->next_reading =
		time + (options_of(watch)->is_service
				? MAX(SERVICE_READING_INTERVAL, SERVICE_READING_SHARE * used)
				: MAX(READING_INTERVAL, READING_SHARE * used));
}

void memory_watch_start(struct memory_watch *watch, struct aggregate *aggregate)
{
	watch->aggregate = aggregate;
	watch->accounts = (struct memory_accounts){ .hierarchies = aggregate->options->hierarchies,
						    .contexts = aggregate->parts->contexts };
	if (is_on(watch))
		measure(watch, clock_now(), true);
}

void memory_watch_deinit(struct memory_watch *watch)
{
	vec_for_each(kill, &watch->kills)
		free(kill->limit_cgroup);
	vec_for_each(snapshot, &watch->snapshots)
		holdings_release(&snapshot->holdings);
	vec_free(&watch->kills);
	vec_free(&watch->snapshots);
	vec_free(&watch->events);
	memory_accounts_deinit(&watch->accounts);
}

/* ---- Kills ---- */

static void set_limit(const struct memory_watch *watch, const struct kill_record *record,
		      struct pending_kill *kill)
{
	if (!record->limit_cgroup ||
	    record->limit_usage + record->limit / LIMIT_SLACK < record->limit)
		return;
	kill->reading.limit = record->limit * getpagesize();
	kill->reading.limit_usage = record->limit_usage * getpagesize();
	kill->limit_cgroup = mem_strdup(task_contexts_cgroup_path(
		watch->accounts.contexts, memory_use_slot(watch->accounts.hierarchies),
		record->limit_cgroup));
}

/*
 * The victim's memory is being freed by now. Each part is taken from what the victim had mapped,
 * and from the readings just before and after. The page cache has been reclaimed since the one
 * before.
 */
static void set_split(struct profile_reading *reading, const struct kill_record *record,
		      const struct profile_reading *before, const struct profile_reading *after)
{
	reading->split[MEMORY_ANON] = record->anon * getpagesize();
	reading->split[MEMORY_SHMEM] = record->shared * getpagesize();
	for (int kind = MEMORY_ANON; kind < MEMORY_KINDS; kind++)
		reading->split[kind] = MAX(MAX(reading->split[kind], after->split[kind]),
					   kind == MEMORY_FILE ? 0 : before->split[kind]);
}

void memory_watch_note_kill(struct memory_watch *watch, struct context *context,
			    const struct kill_record *record)
{
	if (!is_on(watch) || context->is_rejected)
		return;

	struct memory_account *account = memory_accounts_get(&watch->accounts, context);
	struct pending_kill kill = { .time = record->time, .context = context };
	struct profile_reading before = account->now, *reading = &kill.reading;

	account->last_kill = record->time + watch->aggregate->clocks.kernel_to_epoch;
	account->kills_seen += account->last_kill > account->first.time || !account->first.kills;
	memory_account_measure(&watch->accounts, account, account->last_kill);
	*reading = (struct profile_reading){ .time = account->last_kill,
					     .usage = record->usage * getpagesize(),
					     .kills = account->now.kills,
					     .victim_pid = record->pid };
	memcpy(kill.victim, record->process, COMM_SIZE);
	set_limit(watch, record, &kill);
	account->last_kill_limit = reading->limit;
	set_split(reading, record, &before, &account->now);

	bool has_own_limit =
		account->cgroup && kill.limit_cgroup && !strcmp(account->cgroup, kill.limit_cgroup);

	/* The victim may be in a cgroup within the container's. */
	if (account->cgroup && strcmp(account->cgroup, context->memory_cgroup ?: "") != 0)
		reading->usage =
			MAX(reading->usage, has_own_limit ? reading->limit_usage : before.usage);
	kill.is_of_own_cgroup = account->was_measured || has_own_limit;
	vec_push(&watch->kills, kill);
}

static struct snapshot *add_snapshot(struct memory_watch *watch, struct context *context,
				     struct profile_reading reading, bool has_total)
{
	const struct memory_account *account = memory_accounts_get(&watch->accounts, context);
	struct snapshot snapshot = { .reading = reading,
				     .has_total = has_total && has_totals(watch) };

	if (has_total || reading.victim)
		snapshot.reading.context = context_in_profile(context, watch->aggregate->profile);

	memcpy(snapshot.before, account->first.split, sizeof(snapshot.before));
	vec_push(&watch->snapshots, snapshot);
	return &vec_last(&watch->snapshots);
}

static void take_kill(struct memory_watch *watch, struct pending_kill *kill)
{
	struct memory_account *account = memory_accounts_get(&watch->accounts, kill->context);
	struct aggregate *aggregate = watch->aggregate;
	bool is_apart = kill->time - account->last_kill_kept > KILLS_APART;

	kill->reading.victim =
		profile_string(aggregate->profile, *kill->victim ? kill->victim : "?");
	kill->reading.limit_cgroup = profile_string(aggregate->profile, kill->limit_cgroup);
	free(kill->limit_cgroup);

	struct snapshot *snapshot = add_snapshot(watch, kill->context, kill->reading,
						 is_apart && kill->is_of_own_cgroup);

	if (!is_apart)
		return;
	account->last_kill_kept = kill->time;
	ledger_list(&aggregate->ledger, aggregate->parts, kill->context->owner,
		    &snapshot->holdings);
}

/* ---- Pages ---- */

void memory_watch_read(struct memory_watch *watch)
{
	if (!is_on(watch))
		return;
	watch->events_time = sampler_kernel_time(watch->aggregate->parts->sampler);
	sampler_read_page_events(watch->aggregate->parts->sampler, &watch->events);
}

static void apply_events(struct memory_watch *watch, uint64_t until)
{
	vec_for_each(event, &watch->events)
		if (event->time < until)
			ledger_apply(&watch->aggregate->ledger, event);
	vec_keep_if(event, &watch->events, event->time >= until);
}

/* A kill is reported before its victim frees anything, so none before `events_time` is missing. */
void memory_watch_apply(struct memory_watch *watch)
{
	if (!is_on(watch) || watch->is_closing)
		return;
	vec_for_each(kill, &watch->kills) {
		if (kill->time < watch->events_time) {
			apply_events(watch, kill->time);
			take_kill(watch, kill);
		}
	}
	vec_keep_if(kill, &watch->kills, kill->time >= watch->events_time);
	apply_events(watch, watch->events_time);
}

static void request_names(struct aggregate *aggregate, uint32_t generation)
{
	scoped_vec site_vec unnamed = {};

	ledger_tend(&aggregate->ledger, aggregate->parts, &unnamed);
	vec_for_each(site, &unnamed) {
		const struct other_record *record = &(*site)->record;
		struct entry entry = {
			.kind = ENTRY_SITE,
			.context = (*site)->context,
			.key = { .stack = record->stack, .other = record->id, .pid = record->pid },
			.value.count = 1,
			.generation = generation,
		};

		memcpy(entry.key.process, record->process, COMM_SIZE);
		aggregate_add(aggregate, entry);
	}
}

/* ---- The end of a profile ---- */

static void add_last_snapshots(struct memory_watch *watch, uint64_t time)
{
	struct aggregate *aggregate = watch->aggregate;
	scoped_vec holding_vec holdings = {};
	scoped_map by_account = {};
	struct memory_account *account;

	aggregate->profile->held_at = time + aggregate->clocks.own_to_epoch;
	ledger_forget_ended(&aggregate->ledger, aggregate->parts);
	ledger_list(&aggregate->ledger, aggregate->parts, 0, &holdings);
	vec_reserve(&watch->snapshots, watch->accounts.by_owner.count);
	map_for_each(account, &watch->accounts.by_owner)
		map_set(&by_account, map_key(account),
			add_snapshot(watch,
				     task_contexts_find(watch->accounts.contexts, account->context),
				     account->now, account->now.is_measured));
	vec_for_each(holding, &holdings) {
		struct snapshot *snapshot = map_get(
			&by_account,
			map_key(map_get(&watch->accounts.by_owner, holding->site->context->owner)));

		if (snapshot)
			vec_push(&snapshot->holdings, *holding);
		else
			holding->site->holdings--;
	}
}

void memory_watch_drain(struct memory_watch *watch, uint32_t generation, uint64_t time,
			bool ends_profile)
{
	if (!is_on(watch))
		return;
	memory_watch_apply(watch);
	take_reclaims(watch);
	request_names(watch->aggregate, generation);
	if (ends_profile || (options_of(watch)->times && time >= watch->next_reading))
		measure(watch, time, ends_profile);
	if (ends_profile && options_of(watch)->memory)
		add_last_snapshots(watch, time);
	watch->is_closing = ends_profile;
}

void memory_watch_publish(struct memory_watch *watch)
{
	vec_for_each(snapshot, &watch->snapshots) {
		snapshot_publish(snapshot, options_of(watch), watch->aggregate->profile);
		holdings_release(&snapshot->holdings);
	}
	watch->snapshots.count = 0;
	watch->is_closing = false;
}
