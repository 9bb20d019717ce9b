/* The rules of `why`, on profiles whose every moment is known. */
#include "view/why_text.h"

#include "staged.h"

#define IDLE "main serve next_request poll"
#define HANDLE "main serve handle "

static char *findings_of(struct profile *profile)
{
	scoped_why why = {};

	profile_join_waits(profile);
	why_init(&why, profile, &(struct why_options){});
	return written_by(why_print(&why, out));
}

static void assert_says(struct profile *profile, const char *expected)
{
	scoped_free char *text = findings_of(profile);

	if (!strstr(text, expected))
		fail_msg("expected: %s\nin: %s", expected, text);
}

/* A request in every 10 ms, each with a short wait of its own. */
static void serve(struct profile *profile, uint64_t from, uint64_t to)
{
	for (uint64_t at = from; at < to; at += 10) {
		stage(profile, (struct act){ 1, IDLE, at, 5, .wait = REASON_SLEEP });
		stage(profile,
		      (struct act){ 1, HANDLE "cache read", at + 5, 1, .wait = REASON_SLEEP });
		if (next_random() % 3 == 0)
			stage(profile, (struct act){ 1, HANDLE "render", .at = at + 6 });
	}
}

static struct profile *with_pauses_in(const char *stack)
{
	struct profile *profile = staged_profile(0, 9000, 100);

	for (uint64_t at = 0; at < 9000; at += 3000) {
		serve(profile, at, at + 2700);
		stage(profile, (struct act){ 1, stack, at + 2700, 300, .wait = REASON_SLEEP });
	}
	return profile;
}

TEST(a_lull_in_requests_is_no_stall_but_a_slow_call_is)
{
	scoped_profile lulls = with_pauses_in(IDLE);
	scoped_profile own_place = with_pauses_in(HANDLE "fetch poll");
	scoped_profile usual_place = with_pauses_in(HANDLE "cache read");

	assert_says(lulls, "Nothing stands out");
	assert_says(own_place, "app stalled 3 times in a blocking call of about 300 ms");
	assert_says(usual_place, "waiting in  read < cache < handle\n");
}

/* With no CPU samples, nothing shows that the outer callee, which has the whole loop, does work. */
TEST(one_wait_for_a_lock_outside_the_loop_hides_no_slow_call)
{
	scoped_profile profile = staged_profile(0, 9000, 100);

	for (uint64_t at = 0; at < 9000; at += 3000) {
		for (uint64_t tick = at; tick < at + 2700; tick += 10)
			stage(profile, (struct act){ 1, IDLE, tick, 5, .wait = REASON_SLEEP });
		stage(profile,
		      (struct act){ 1, HANDLE "fetch poll", at + 2700, 300, .wait = REASON_SLEEP });
	}
	stage(profile,
	      (struct act){ 1, "main notify pthread_mutex_lock", 4006, 1, .wait = REASON_SLEEP });
	assert_says(profile, "app stalled 3 times in a blocking call of about 300 ms");
}

/* It never waits for work. `wait` follows one in `every` of its requests' own short sleeps. */
static struct profile *saturated_with(const char *wait, uint64_t every)
{
	struct profile *profile = staged_profile(0, 9000, 100);

	for (uint64_t at = 0; at < 9000; at += 3000) {
		for (uint64_t tick = at; tick < at + 2700; tick += 10) {
			stage(profile, (struct act){ 1, "main app_j cache_j nanosleep", tick, 5,
						     .wait = REASON_SLEEP });
			if (tick / 10 % every == 0)
				stage(profile,
				      (struct act){ 1, wait, tick + 5, 1, .wait = REASON_SLEEP });
			stage(profile, (struct act){ 1, "main app_j render_j", .at = tick + 6 });
		}
		stage(profile, (struct act){ 1, "main app_j fetch_j poll", at + 2700, 300,
					     .wait = REASON_SLEEP });
	}
	return profile;
}

/* In a stripped interpreter, only the condition variable shows of a wait for the GIL. */
TEST(waits_for_the_gil_hide_no_slow_call_in_a_saturated_thread)
{
	scoped_profile often = saturated_with("main app_j cache_j pthread_cond_timedwait", 2);
	scoped_profile stray =
		saturated_with("main app_j cache_j parse_j pthread_cond_timedwait", 400);

	assert_says(often, "app stalled 3 times in a blocking call of about 300 ms");
	assert_says(stray, "app stalled 3 times in a blocking call of about 300 ms");
}

TEST(a_job_that_works_and_sleeps_in_turn_is_no_finding)
{
	scoped_profile profile = staged_profile(0, 9000, 100);

	for (uint64_t at = 0; at < 9000; at += 1000) {
		for (uint64_t tick = at; tick < at + 250; tick += 10)
			stage(profile, (struct act){ 1, "main batch", .at = tick });
		stage(profile,
		      (struct act){ 1, "main nanosleep", at + 250, 750, .wait = REASON_SLEEP });
	}
	assert_says(profile, "Nothing stands out");
}

TEST(sleeps_that_lack_their_scripts_frames_are_no_other_place)
{
	scoped_profile profile = staged_profile(0, 9000, 100);

	for (uint64_t at = 0; at < 9000; at += 100) {
		const char *stack = at == 200 || at == 400
					    ? "main _PyEval_EvalFrameDefault nanosleep"
					    : "main module_j nanosleep";

		stage(profile, (struct act){ 1, stack, at, 100, .wait = REASON_SLEEP });
		if (at % 500 == 0)
			stage(profile, (struct act){ 1, "main module_j remember_j", .at = at });
	}
	assert_says(profile, "Nothing stands out");
}

TEST(an_empty_selection_is_not_called_healthy)
{
	scoped_profile profile = staged_profile(0, 1000, 100);

	assert_says(profile, "Nothing that is selected was running.\n");
	assert_says(profile, "only a recorder that ran then");
}

/* At 19 Hz, three samples in a row are all that a burst leaves. */
TEST(runs_that_come_by_chance_are_no_bursts)
{
	static const char *const stacks[] = { HANDLE "parse", HANDLE "render", HANDLE "log",
					      HANDLE "log", HANDLE "send tcp_sendmsg_k" };

	for (int round = 0; round < 300; round++) {
		scoped_profile profile = staged_profile(0, 10000, 19);

		for (uint64_t at = 0; at < 10000; at += 53)
			stage(profile, (struct act){ 1, stacks[next_random() % ARRAY_SIZE(stacks)],
						     .at = at });

		scoped_free char *text = findings_of(profile);

		assert_null(strstr(text, "stalled"));
		assert_non_null(strstr(text, "of a CPU in one thread"));
	}
}

/* Thread 9 keeps the lock for 60 ms and wakes thread 1, which wakes thread 2, and so on. */
static void stage_convoy(struct profile *profile, uint64_t at)
{
	const char *stack = "worker lookup pthread_mutex_lock";

	for (uint64_t tick = at; tick < at + 60; tick += 10)
		stage(profile, (struct act){ 9, "maintenance compact", .at = tick });
	for (uint64_t tid = 1; tid <= 8; tid++) {
		const struct profile_other *waker =
			tid == 1 ? staged_waker(profile, 9, "maintenance unlock")
				 : staged_waker(profile, tid - 1, "worker lookup unlock");

		stage(profile, (struct act){ tid, stack, at + tid, 60, 0, REASON_SLEEP, waker });
		stage(profile, (struct act){ tid, "worker reply", .at = at + 80 });
	}
}

TEST(a_convoy_leads_to_the_thread_that_kept_the_lock)
{
	scoped_profile profile = staged_profile(0, 5000, 100);

	for (uint64_t at = 0; at < 5000; at += 100)
		stage_convoy(profile, at);
	assert_says(profile, "app waited for a lock for 77% of its working time (longest 60 ms)\n"
			     "  waiting in  lookup < worker\n"
			     "  held by     compact < maintenance (thread 9), on the CPU\n");
}

TEST(a_fellow_waiter_whose_waits_were_not_sampled_is_not_the_holder)
{
	scoped_profile profile = staged_profile(0, 5000, 100);

	for (uint64_t at = 0; at < 5000; at += 100) {
		/* Thread 10 is first in the queue, and one in ten of its waits was sampled. */
		for (uint64_t tid = at % 1000 ? 11 : 10; tid < 15; tid++)
			stage(profile,
			      (struct act){ tid, "worker lookup pthread_mutex_lock", at, 60, 0,
					    REASON_SLEEP,
					    tid == 10
						    ? staged_waker(profile, 9, "maintenance unlock")
						    : staged_waker(profile, 10,
								   "worker lookup unlock") });
		for (uint64_t tick = 0; tick < 60; tick += 10)
			stage(profile, (struct act){ 9, "maintenance compact", .at = at + tick });
	}
	assert_says(profile, "held by     compact < maintenance (thread 9), on the CPU");
}

TEST(a_long_wait_that_was_granted_is_no_deadlock)
{
	scoped_profile profile = staged_profile(0, 10000, 100);

	for (uint64_t tid = 1; tid <= 2; tid++) {
		stage(profile, (struct act){ tid,
					     tid == 1 ? "worker a pthread_mutex_lock"
						      : "worker b pthread_mutex_lock",
					     0, 3000, 0, REASON_SLEEP,
					     staged_waker(profile, 9, "batch unlock") });
		stage(profile, (struct act){ tid, "worker epoll_wait __x64_sys_epoll_wait_k", 3000,
					     7000, .wait = REASON_SLEEP });
	}
	for (uint64_t tick = 0; tick < 3000; tick += 10)
		stage(profile, (struct act){ 9, "batch sort", .at = tick });
	assert_says(profile, "held by     sort < batch (thread 9), on the CPU");
}

/* As HotSpot's do, each waiter looks again every second. */
TEST(a_deadlock_is_found_although_one_of_its_waits_is_truncated)
{
	const char *const stacks[] = { "main debit pthread_mutex_lock",
				       "main credit pthread_mutex_lock" };
	scoped_profile profile = staged_profile(0, 4000, 100);

	for (uint64_t tid = 1; tid <= 2; tid++)
		for (uint64_t at = 0; at < 4000; at += 1000)
			stage(profile, (struct act){ tid,
						     tid == 2 && at == 2000 ? "... futex_wait_k"
									    : stacks[tid - 1],
						     at, 1000, .wait = REASON_SLEEP });
	assert_says(profile, "looks like a deadlock: it has 2 threads stuck");
}

TEST(a_deadlock_is_found_although_its_last_waits_begin_with_a_bucket)
{
	const char *const stacks[] = { "main debit pthread_mutex_lock",
				       "main credit pthread_mutex_lock" };
	scoped_profile profile = staged_profile(0, 4000, 100);

	for (uint64_t tid = 1; tid <= 2; tid++) {
		for (uint64_t at = 0; at < 4000; at += 1000) {
			stage(profile,
			      (struct act){ tid, stacks[tid - 1], at, 1000, .wait = REASON_SLEEP });
			stage(profile,
			      (struct act){ tid, stacks[tid - 1], at, 1, .wait = REASON_RUNQUEUE });
		}
	}
	assert_says(profile, "looks like a deadlock: it has 2 threads stuck");
}

TEST(workers_that_take_turns_at_accept_are_idle)
{
	scoped_profile profile = staged_profile(0, 10000, 100);

	stage(profile, (struct act){ 1, "main child accept __x64_sys_accept4_k", 0, 10000,
				     .wait = REASON_SLEEP });
	for (uint64_t tid = 2; tid < 6; tid++)
		stage(profile, (struct act){ tid, "main child take_turn pthread_mutex_lock", 0,
					     10000, .wait = REASON_SLEEP });
	assert_says(profile, "Nothing stands out");
}

TEST(a_short_incident_is_found_in_a_long_profile)
{
	scoped_profile profile = staged_profile(0, 600000, 100);

	setenv("TZ", "UTC", true);
	serve(profile, 0, 600000);
	for (uint64_t at = 120000; at < 125000; at += 100)
		stage_convoy(profile, at);
	assert_says(profile, "when        between 08:02:00.00 and 08:02:10.00\n");
}

RUN_TESTS(T(a_fellow_waiter_whose_waits_were_not_sampled_is_not_the_holder),
	  T(a_lull_in_requests_is_no_stall_but_a_slow_call_is),
	  T(one_wait_for_a_lock_outside_the_loop_hides_no_slow_call),
	  T(waits_for_the_gil_hide_no_slow_call_in_a_saturated_thread),
	  T(a_job_that_works_and_sleeps_in_turn_is_no_finding),
	  T(sleeps_that_lack_their_scripts_frames_are_no_other_place),
	  T(an_empty_selection_is_not_called_healthy), T(runs_that_come_by_chance_are_no_bursts),
	  T(a_convoy_leads_to_the_thread_that_kept_the_lock),
	  T(a_long_wait_that_was_granted_is_no_deadlock),
	  T(a_deadlock_is_found_although_one_of_its_waits_is_truncated),
	  T(a_deadlock_is_found_although_its_last_waits_begin_with_a_bucket),
	  T(workers_that_take_turns_at_accept_are_idle),
	  T(a_short_incident_is_found_in_a_long_profile))
