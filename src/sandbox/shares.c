#include "sandbox/shares.h"

#include "base/clock.h"

/* An owner's job goes before another's more urgent one if it has had this much less time. */
#define PRIORITY_WORTH (100 * MILLISECOND)
/* Beyond this many jobs that are held up in one queue, the next starts anyway. */
#define MOST_PASSED 32

/* How many helpers of one kind an owner's jobs of each priority may occupy. */
static const unsigned int most_running[JOB_PRIORITIES] = {
	[JOB_URGENT] = 2,
	[JOB_NORMAL] = 2,
	[JOB_OPTIONAL] = 1,
};

void shares_deinit(struct shares *shares)
{
	map_deinit_with(&shares->by_owner, free);
}

struct share *shares_get(struct shares *shares, uint64_t owner)
{
	struct share *share = map_get(&shares->by_owner, owner);

	if (!share) {
		share = mem_new(struct share);
		share->owner = owner;
		map_set(&shares->by_owner, owner, share);
	}
	return share;
}

void shares_queue(struct shares *shares, struct job *job)
{
	list_append(&job->share->queues[job->type->helper][job->priority], &job->in_queue);
	if (list_is_empty(&job->share->in_waiting))
		list_append(&shares->waiting, &job->share->in_waiting);
}

/* Downloads are all one owner's, so only their pool limits them. */
static bool has_room(const struct share *share, enum helper_kind kind, enum job_priority priority)
{
	return kind == HELPER_FETCHER || share->running[kind][priority] < most_running[priority];
}

bool shares_prefer(const struct job *job, const struct share *other)
{
	return has_room(other, job->type->helper, job->priority) &&
	       (!has_room(job->share, job->type->helper, job->priority) ||
		other->time + PRIORITY_WORTH < job->share->time);
}

static bool has_queued(const struct share *share)
{
	for (int kind = 0; kind < HELPER_KINDS; kind++)
		for (int priority = 0; priority < JOB_PRIORITIES; priority++)
			if (!list_is_empty(&share->queues[kind][priority]))
				return true;
	return false;
}

static struct job *first_ready(struct list *queue,
			       bool (*is_held_up)(void *data, const struct job *job), void *data)
{
	size_t passed = 0;
	struct job *job;

	list_for_each(job, queue, in_queue)
		if (passed++ == MOST_PASSED || !is_held_up(data, job))
			return job;
	return NULL;
}

struct job *shares_next(struct shares *shares, enum helper_kind kind,
			bool (*is_held_up)(void *data, const struct job *job), void *data)
{
	uint64_t best_rank = UINT64_MAX;
	struct job *best = NULL;

	for (struct list *node = shares->waiting.next; node && node != &shares->waiting;) {
		struct share *share = container_of(node, struct share, in_waiting);

		node = node->next;
		if (!has_queued(share))
			list_remove(&share->in_waiting);
		for (int priority = 0; priority < JOB_PRIORITIES; priority++) {
			uint64_t rank = share->time + priority * PRIORITY_WORTH;
			struct job *job = rank < best_rank && has_room(share, kind, priority)
						  ? first_ready(&share->queues[kind][priority],
								is_held_up, data)
						  : NULL;

			if (job) {
				best = job;
				best_rank = rank;
			}
		}
	}
	return best;
}

static bool age_share(void *value, void *unused)
{
	struct share *share = value;

	share->time /= 2;
	if (share->jobs || share->time > MILLISECOND)
		return false;
	list_remove(&share->in_waiting);
	free(share);
	return true;
}

void shares_age(struct shares *shares)
{
	map_remove_if(&shares->by_owner, age_share, NULL);
}
