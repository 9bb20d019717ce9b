#include "base/clock.h"
#include "export/queue.h"
#include "export/workload.h"
#include "unit.h"

static void assert_workload(struct profile_context context, const char *expected)
{
	scoped_buffer name = {};

	workload_name(&context, &name);
	assert_text(name.items, expected);
}

TEST(a_pod_is_named_after_its_workload)
{
	static const char *const cases[][2] = {
		{ "web-7d9f8b6c5d-x2k4p", "web" },
		{ "cart-api-5bd7c9f4-zzzzz", "cart-api" },
		{ "fluent-bit-8xk2v", "fluent-bit" },
		{ "backup-29483710-q7w9z", "backup" },
		{ "db-0", "db" },
		{ "kafka-2-12", "kafka-2" },
		{ "etcd-worker-3", "etcd" },
		{ "redis-cache", "redis-cache" },
		{ "billing", "billing" },
		{ "-bcdfg", "-bcdfg" },
		{ "the-operator-of-a-release-with-a-very-long-name-here-7d9f8x2k4p",
		  "the-operator-of-a-release-with-a-very-long-name-here" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_workload((struct profile_context){ .host = "worker-3",
							  .pod = cases[i][0],
							  .name = "app" },
				cases[i][1]);
	assert_workload((struct profile_context){ .name = "shop-web-1", .service = "shop/web" },
			"shop/web");
	assert_workload((struct profile_context){ .name = "db", .cgroup = "/docker/1" }, "db");
	assert_workload((struct profile_context){ .cgroup = "/system.slice/ssh.service" },
			"ssh.service");
	assert_workload((struct profile_context){ .cgroup = "/" }, "/");
}

TEST(an_image_has_a_name_and_a_tag)
{
	static const char *const cases[][3] = {
		{ "host:5000/a/web:1.2@sha256:ab", "host:5000/a/web", "1.2" },
		{ "host:5000/web@sha256:ab", "host:5000/web", NULL },
		{ "web", "web", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scoped_free char *name = image_name(cases[i][0]);
		scoped_free char *tag = image_tag(cases[i][0]);

		assert_text(name, cases[i][1]);
		assert_text(tag, cases[i][2]);
	}
}

#define INTERVALS 200
#define SERIES 9
#define SERIES_PER_REQUEST 4

static void add_interval(interval_vec *stored, uint64_t number, uint64_t start, uint64_t length)
{
	vec_push(stored,
		 (struct interval){ .number = number, .start = start, .end = start + length });
}

/* As a delivery would. Returns whether the batch goes on. */
static bool answer(struct progress *progress, struct batch *batch, enum outcome outcome,
		   unsigned int accepted[][SERIES])
{
	uint64_t end = MIN(batch->to, (uint64_t)SERIES),
		 to = MIN(batch->from + SERIES_PER_REQUEST, end);

	for (uint64_t number = batch->first; number <= batch->last; number++)
		for (uint64_t series = batch->from; series < to; series++)
			accepted[number - 1][series] += outcome == OUTCOME_ACCEPTED;
	return queue_settle(
		progress, batch,
		&(struct delivery_report){ .outcome = outcome, .to = to, .is_last = to == end });
}

/* The cursor goes through its file after every request, as if the pusher were killed each time. */
TEST(whatever_the_server_does_each_series_is_accepted_once)
{
	static unsigned int accepted[INTERVALS][SERIES];
	struct batching batching = { .length = 10 * SECOND, .takes_rest = true };
	scoped_scratch scratch = scratch_create();
	struct progress_file file = { { .path = scratch.path, .fd = scratch.fd }, "cursor", -1 };
	scoped_progress progress = { .target = mem_strdup("target") };
	scoped_vec interval_vec stored = {};
	scoped_buffer text = {};
	struct error err;

	for (uint64_t number = 1; number <= INTERVALS; number++)
		add_interval(&stored, number, stored.count ? vec_last(&stored).end : SECOND,
			     (1 + next_random() % 10) * SECOND);
	do {
		struct batch *batch = queue_find(&progress, next_random() % 3);

		while (batch && answer(&progress, batch, next_random() % 3, accepted))
			;
		if (!queue_find(&progress, LANE_FRESH))
			queue_add_batch(&progress, &stored, &batching);
		assert_int_equal(progress_save(&file, &progress, &err), 0);
		progress_deinit(&progress);
		assert_int_equal(archive_read(&file.directory, file.name, &text), 0);
		assert_true(progress_parse(&progress, text.items));
		queue_match_store(&progress, &stored, INTERVALS);
		queue_drop_expired(&progress, &stored, &batching);
	} while (progress.batches.count);
	for (size_t i = 0; i < INTERVALS; i++)
		for (size_t series = 0; series < SERIES; series++)
			assert_int_equal(accepted[i][series], 1);
	assert_int_equal(progress.missed, 0);
}

TEST(a_batch_waits_to_be_full_but_not_across_a_gap_or_for_ever)
{
	struct batching batching = { .now = 106 * SECOND, .length = 10 * SECOND };
	scoped_vec interval_vec stored = {};
	scoped_progress progress = {};

	add_interval(&stored, 7, 100 * SECOND, 5 * SECOND);
	queue_add_batch(&progress, &stored, &batching);
	assert_int_equal(progress.batches.count, 0);
	add_interval(&stored, 8, 105 * SECOND, 4900 * MILLISECOND);
	add_interval(&stored, 9, 110 * SECOND, SECOND);
	add_interval(&stored, 10, 200 * SECOND, SECOND);
	for (int i = 0; i < 3; i++)
		queue_add_batch(&progress, &stored, &batching);
	assert_int_equal(progress.batches.count, 2);
	assert_true(progress.batches.items[0].last == 8 && progress.batches.items[1].last == 9);
	batching.now = 240 * SECOND;
	queue_add_batch(&progress, &stored, &batching);
	assert_true(progress.taken == 10 && !progress.missed);

	/* The first interval is pruned, and the second of its batch is still sent. */
	vec_keep_if(interval, &stored, interval->number != 7);
	queue_drop_expired(&progress, &stored, &batching);
	assert_true(progress.missed == 1 && progress.batches.items[0].first == 8);

	/* Another recorder with the same name. */
	vec_last(&stored).end++;
	queue_match_store(&progress, &stored, 10);
	assert_true(!progress.taken && !progress.batches.count);
}

/* Users' stores have cursors like this one. */
TEST(a_stored_cursor_still_opens)
{
	scoped_progress progress = {};

	assert_true(progress_parse(
		&progress,
		"{ \"taken\": 12, \"taken_end\": 1798685290000000000, \"requests\": 9, \"bytes\": 4096, \"failures\": 2, "
		"\"missed\": 1, \"rejected\": 3, \"error_time\": 1798685280000000000, \"target\": \"http://a\", \"batches\": "
		"[ { \"first\": 4, \"last\": 5, \"from\": 2, \"to\": 6, \"refusals\": 1 } ], \"failing\": true, \"error\": \"status 400\" }"));
	assert_true(progress.taken == 12 && progress.taken_end == 1798685290 * SECOND &&
		    progress.requests == 9 && progress.bytes == 4096 && progress.failures == 2 &&
		    progress.missed == 1 && progress.rejected == 3 &&
		    progress.error_time == 1798685280 * SECOND && progress.is_failing);
	assert_memory_equal(progress.batches.items, (&(struct batch){ 4, 5, 2, 6, 1 }),
			    sizeof(struct batch));
	assert_text(progress.error, "status 400");
}

RUN_TESTS(T(a_pod_is_named_after_its_workload), T(an_image_has_a_name_and_a_tag),
	  T(whatever_the_server_does_each_series_is_accepted_once),
	  T(a_batch_waits_to_be_full_but_not_across_a_gap_or_for_ever),
	  T(a_stored_cursor_still_opens))
