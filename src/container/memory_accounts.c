#include "container/memory_accounts.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/text.h"
#include "container/memory_use.h"
#include "container/process.h"

#define KEEP_KILLED (300 * SECOND)
#define LARGE_CHANGE (256 * KIB)
#define FEW_ACCOUNTS 32
#define IDLE_ROUNDS 16

static void destroy_account(void *value)
{
	struct memory_account *account = value;

	free(account->cgroup);
	free(account->limit_cgroup.items);
	free(account);
}

void memory_accounts_deinit(struct memory_accounts *accounts)
{
	map_deinit_with(&accounts->by_owner, destroy_account);
	settings_deinit(&accounts->settings);
}

static void list_processes(const struct hierarchy *hierarchy, const char *path, u64_vec *pids)
{
	scoped_fd directory = hierarchy_open(hierarchy, path, ".", O_PATH);

	process_list_cgroup(directory, pids);
	vec_sort(pids, vec_compare_first_u64);
}

/*
 * On v1, a process's memory cgroup may be one that it shares with much else. It is the container's
 * own if it has the container's name, or just its processes.
 */
static void judge(const struct memory_accounts *accounts, struct memory_account *account,
		  const struct context *context)
{
	const struct hierarchy *slots = accounts->hierarchies->slots;
	scoped_free char *container =
		mem_strndup(context->cgroup, context->container_cgroup_length);
	scoped_free char *path = mem_strdup(context->memory_cgroup);
	const char *inner = context->cgroup + context->container_cgroup_length;
	scoped_vec u64_vec own = {};
	scoped_vec u64_vec its = {};

	if (*inner)
		text_cut_suffix(path, inner);
	if (strcmp(text_basename(path), text_basename(container)) != 0) {
		list_processes(&slots[context->slot], container, &own);
		if (!own.count)
			return;
		list_processes(&slots[memory_use_slot(accounts->hierarchies)], path, &its);
	}
	account->is_judged = true;
	if (own.count == its.count &&
	    (!own.count || !memcmp(own.items, its.items, own.count * sizeof(*own.items))))
		account->cgroup = take_ptr(path);
}

struct memory_account *memory_accounts_get(struct memory_accounts *accounts,
					   const struct context *context)
{
	struct memory_account *account = map_get(&accounts->by_owner, context->owner);

	if (!account) {
		account = mem_new(struct memory_account);
		account->context = context->id;
		map_set(&accounts->by_owner, context->owner, account);
	}
	if (!account->is_judged && context->memory_cgroup && context->memory_cgroup[1])
		judge(accounts, account, context);
	return account;
}

/* With `earlier`, memory.stat is read only if the usage has changed since. */
static void measure(struct memory_accounts *accounts, struct memory_account *account, uint64_t time,
		    const struct profile_reading *earlier)
{
	const struct context *context = task_contexts_find(accounts->contexts, account->context);
	uint64_t kills = MAX(account->now.kills, account->first.kills + account->kills_seen);

	/* Another cgroup may have been made under the same path. */
	account->now = account->cgroup && context && !context->is_removed
			       ? memory_use_read(accounts->hierarchies, &accounts->settings,
						 account->cgroup, earlier, &account->limit_cgroup)
			       : (struct profile_reading){};
	account->now.time = time;
	account->now.kills = MAX(account->now.kills, kills);
	if (!account->now.is_measured)
		account->now.limit = account->last_kill_limit;
	account->was_measured |= account->now.is_measured;
}

void memory_account_measure(struct memory_accounts *accounts, struct memory_account *account,
			    uint64_t time)
{
	measure(accounts, account, time, NULL);
}

/* The kernel brings memory.stat up to date lazily, so an idle container's is read now and then. */
static bool is_due(const struct memory_accounts *accounts, const struct memory_account *account)
{
	return accounts->by_owner.count <= FEW_ACCOUNTS ||
	       (account->context + accounts->round) % IDLE_ROUNDS == 0;
}

static bool was_just_killed(const struct memory_account *account)
{
	return account->last_kill && account->last_kill + KEEP_KILLED > account->now.time;
}

/* To stand for its container. */
static int fitness_of(const struct context *context)
{
	return context ? 1 + context->is_listed + 2 * !context->is_removed : 0;
}

static bool drop_if_unseen(void *account, void *round)
{
	if (((struct memory_account *)account)->round == *(uint64_t *)round)
		return false;
	destroy_account(account);
	return true;
}

static bool is_selected(const struct context *context)
{
	return !context->is_rejected && !context->is_outside && context->slot >= 0;
}

static uint64_t container_path_key(const struct context *context)
{
	return hash_bytes(0, context->cgroup, context->container_cgroup_length);
}

/*
 * On v1 a runtime enters a container's cgroups one by one, and meanwhile is known by a later
 * hierarchy than the container will be. That is no second container.
 */
static void find_accounts(struct memory_accounts *accounts)
{
	const struct map *all = task_contexts_all(accounts->contexts);
	scoped_map by_path = {};
	struct context *context;

	map_for_each(context, all) {
		if (!is_selected(context) || context->is_removed)
			continue;

		const struct context *known = map_get(&by_path, container_path_key(context));

		if (!known || context->slot < known->slot)
			map_set(&by_path, container_path_key(context), context);
	}
	map_for_each(context, all) {
		if (!is_selected(context))
			continue;

		const struct context *settled = map_get(&by_path, container_path_key(context));

		if (settled && settled->slot < context->slot)
			continue;

		struct memory_account *account = memory_accounts_get(accounts, context);

		if (fitness_of(context) >
		    fitness_of(task_contexts_find(accounts->contexts, account->context)))
			account->context = context->id;
		account->round = accounts->round;
	}
}

void memory_accounts_measure(struct memory_accounts *accounts, uint64_t time)
{
	struct memory_account *account;

	accounts->round++;
	settings_begin_round(&accounts->settings);
	find_accounts(accounts);
	map_remove_if(&accounts->by_owner, drop_if_unseen, &accounts->round);
	map_for_each(account, &accounts->by_owner) {
		measure(accounts, account, time, is_due(accounts, account) ? NULL : &account->now);
		if (accounts->round == 1)
			account->first = account->now;
		if (was_just_killed(account))
			task_contexts_find(accounts->contexts, account->context)->last_seen =
				clock_now();
	}
}

/* The page cache comes and goes, and says nothing of growth. */
static bool has_changed_much(const struct memory_account *account)
{
	uint64_t now = account->now.usage - account->now.split[MEMORY_FILE];
	uint64_t then = account->recorded.usage - account->recorded.split[MEMORY_FILE];

	return account->reclaim_time || MAX(now, then) - MIN(now, then) >= LARGE_CHANGE;
}

void memory_accounts_record(struct memory_accounts *accounts, struct profile *profile, bool all)
{
	struct memory_account *account;

	map_for_each(account, &accounts->by_owner) {
		struct context *context = task_contexts_find(accounts->contexts, account->context);
		bool has_news = account->now.is_measured || account->reclaim_time ||
				was_just_killed(account);

		if (!context || !has_news || (!all && !has_changed_much(account)))
			continue;
		account->recorded = account->now;
		account->recorded.context = context_in_profile(context, profile);
		account->recorded.reclaim_time = account->reclaim_time;
		account->reclaim_time = 0;
		profile_add_reading(profile, account->recorded);
	}
}
