#include "capture/loop.h"

#include "base/log.h"

/* How long deferred samples may keep the rings waiting, and how long they wait themselves. */
#define DEFERRED_SLICE (10 * MILLISECOND)
#define DEFERRED_PATIENCE (10 * SECOND)
/* While jobs keep completing, trying the waiting entries again takes one part in this of the time.
 */
#define PUBLISH_SHARE 8
/* When a profile is taken in mid-run, a job is waited for until it is this old. */
#define SLOW_JOB (1500 * MILLISECOND)
#define SETTLE_POLL (50 * MILLISECOND)

static uint32_t current_generation(const struct loop *loop)
{
	return sampler_phase(loop->parts.sampler).generation;
}

static void publish(struct loop *loop, uint32_t generation, enum patience patience)
{
	uint64_t start = clock_now();

	codes_retry(loop->parts.codes);
	loop->entries_wait = aggregate_publish(&loop->aggregate, generation, patience);
	loop->has_news = false;
	loop->next_publish = clock_now() + PUBLISH_SHARE * (clock_now() - start);
}

/*
 * Binaries, stacks and contexts are freed only here, right after each waiting entry has renewed
 * what it refers to. So the other steps may keep pointers to them.
 */
static void sweep(struct loop *loop)
{
	struct parts *parts = &loop->parts;
	uint32_t epoch = sampler_phase(parts->sampler).epoch;
	bool counts_late =
		loop->aggregate.options->event->with_waits || loop->aggregate.options->memory;

	if (epoch != loop->swept_epoch) {
		/* The stack of a wait, or of a page, may be first counted an epoch after it is
		 * sent. */
		parts_sweep_epoch(parts, epoch - counts_late);
		codes_sweep(parts->codes, epoch - 1);
		loop->swept_epoch = epoch;
	}
	parts_sweep(parts, loop->aggregate.profile, loop->reader.last_drain);
}

/* Waits for something to do, or for the deadline, and does all but drain and publish. */
static bool turn(struct loop *loop, struct pollfd *fds, size_t count, uint64_t deadline)
{
	struct parts *parts = &loop->parts;
	struct pollfd all[3 + MAX_WATCHED_FDS] = {
		{ sampler_ring_fd(parts->sampler), POLLIN, 0 },
		{ sideband_fd(parts->sideband), POLLIN, 0 },
		{ sandbox_fd(parts->sandbox), POLLIN, 0 },
	};
	bool is_ready = false;

	for (size_t i = 0; i < count; i++)
		all[3 + i] = (struct pollfd){ fds[i].fd, fds[i].events, 0 };
	deadline = MIN(MIN(deadline, sandbox_deadline(parts->sandbox)), loop->reader.next_watch);
	poll(all, 3 + count, loop->has_ready_samples ? 0 : clock_ms_until(deadline));
	for (size_t i = 0; i < count; i++)
		is_ready |= (fds[i].revents = all[3 + i].revents) != 0;

	reader_poll(&loop->reader);
	loop->has_news |= sandbox_poll(parts->sandbox) > 0;
	deferred_give_up(parts->deferred, clock_ago(DEFERRED_PATIENCE));
	loop->has_ready_samples = deferred_run(parts->deferred, clock_now() + DEFERRED_SLICE);
	return is_ready;
}

static bool has_jobs_younger_than(const struct loop *loop, uint64_t age)
{
	return sandbox_is_busy_since(loop->parts.sandbox, clock_ago(age));
}

static uint64_t publish_deadline(const struct loop *loop)
{
	if (!loop->entries_wait || !loop->has_news)
		return UINT64_MAX;
	/* Each try visits all of them, so it is put off while the helpers have more quick jobs. */
	return loop->next_publish + (has_jobs_younger_than(loop, SETTLE_POLL) ? SETTLE_POLL : 0);
}

static void expire_holds(struct loop *loop)
{
	roots_expire(loop->parts.roots, MIN(deferred_oldest(loop->parts.deferred), clock_now()));
}

bool loop_run(struct loop *loop, struct pollfd *fds, size_t count, uint64_t deadline)
{
	bool is_ready;

	do {
		uint64_t next = MIN(MIN(loop->reader.next_drain, publish_deadline(loop)),
				    jits_deadline(loop->parts.jits));

		is_ready = turn(loop, fds, count, MIN(deadline, next));
		if (clock_now() >= loop->reader.next_drain) {
			reader_drain(&loop->reader, false);
			publish(loop, current_generation(loop), WAIT_FOR_FILES);
			expire_holds(loop);
			sweep(loop);
		} else if (clock_now() >= publish_deadline(loop)) {
			publish(loop, current_generation(loop), WAIT_FOR_FILES);
		} else if (clock_now() >= jits_deadline(loop->parts.jits)) {
			jits_tend(loop->parts.jits);
		}
	} while (!is_ready && clock_now() < deadline);
	return is_ready;
}

/* One step of settling. Samples that come meanwhile stay in the kernel, or in later generations. */
struct settling {
	uint32_t generation;
	uint64_t drained_at; /* deferred samples that came before this belong to the profile */
	bool is_ending;
};

static bool has_deferred(const struct loop *loop, const struct settling *settling)
{
	return deferred_oldest(loop->parts.deferred) < settling->drained_at;
}

static void settle_with(struct loop *loop, const struct settling *settling, enum patience patience)
{
	const struct parts *parts = &loop->parts;
	uint64_t start = clock_now();

	for (publish(loop, settling->generation, patience);;) {
		bool others_wait = has_deferred(loop, settling) ||
				   task_contexts_await_names(parts->contexts) ||
				   parts->commands.pending;
		uint64_t now = clock_now(), deadline = now + SETTLE_POLL;
		bool is_slow = !has_jobs_younger_than(loop, SLOW_JOB) && !loop->has_ready_samples;

		if (!loop->has_news && !others_wait && !loop->entries_wait)
			return;
		if (!settling->is_ending &&
		    (now - start > SLOW_JOB || (is_slow && !loop->has_news)))
			return;
		if (settling->is_ending && now - start > SECOND)
			log_progress("waiting for names");
		turn(loop, NULL, 0, loop->has_news ? MIN(deadline, loop->next_publish) : deadline);
		/* The last deferred samples become entries, which must be tried. */
		loop->has_news |=
			clock_now() >= deadline || (others_wait && !has_deferred(loop, settling));
		if (loop->has_news && clock_now() >= loop->next_publish)
			publish(loop, settling->generation, patience);
	}
}

void loop_settle(struct loop *loop, bool is_ending)
{
	struct settling settling = { current_generation(loop), clock_now(), is_ending };

	if (is_ending)
		jits_hurry(loop->parts.jits);
	loop->has_ready_samples = deferred_run(loop->parts.deferred, clock_now() + DEFERRED_SLICE);
	settle_with(loop, &settling, is_ending ? WAIT_FOR_DOWNLOADS : WAIT_FOR_HELPERS);
	deferred_give_up(loop->parts.deferred, settling.drained_at);
	settle_with(loop, &settling, WAIT_FOR_SYMBOLS);
	publish(loop, settling.generation, WAIT_FOR_NOTHING);
	log_progress_end();
	expire_holds(loop);
	sweep(loop);
}
