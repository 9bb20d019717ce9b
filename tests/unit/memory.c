/* Which moment of memory a view shows, through merges, cuts and files; and the rules on growth. */
#include "analysis/why.h"
#include "profile/choose.h"
#include "profile/input.h"
#include "profile/merge.h"
#include "profile/table.h"
#include "staged.h"

static uint64_t at(uint64_t second)
{
	return START * MILLISECOND + second * SECOND;
}

static struct profile *interval(uint64_t from, uint64_t to)
{
	struct profile *profile = staged_profile(1000 * from, 1000 * to, 99);

	profile->has_held = true;
	profile->held_at = at(to);
	return profile;
}

/* Containers of one name are its restarts. */
static struct profile_context *container(struct profile *profile, const char *name, uint64_t id)
{
	scoped_free char *cgroup = mem_printf("/pod/%lu", id);

	return profile_join_context(profile, &(struct profile_context){ .name = name,
									.container_cgroup = cgroup,
									.container_cgroup_id = id,
									.is_listed = true });
}

/* At the profile's end, or with `killed`, at a kill in that second. */
static void hold(struct profile *profile, struct profile_context *context, const char *stack,
		 uint64_t bytes, uint64_t killed)
{
	profile_add_sample(profile, (struct profile_sample){
					    .context = context,
					    .stack = staged_stack(profile, stack),
					    .process = "app",
					    .held = killed ? HELD_AT_KILL : HELD_AT_END,
					    .held_at = killed ? at(killed) : profile->held_at,
					    .kind = MEMORY_ANON,
					    .count = bytes,
				    });
}

static void add_reading(struct profile *profile, struct profile_context *context, uint64_t second,
			uint64_t mib, uint64_t limit_mib)
{
	profile_add_reading(profile, (struct profile_reading){
					     .time = at(second),
					     .context = context,
					     .is_measured = true,
					     .usage = mib * MIB,
					     .split[MEMORY_ANON] = mib * MIB,
					     .limit = limit_mib * MIB,
					     .limit_usage = mib * MIB,
					     .limit_cgroup = limit_mib ? "/pod" : NULL,
				     });
}

static void assert_shown(const struct profile *profile, const char *expected)
{
	scoped_profile again = staged_through_pprof(profile);
	scoped_folded folded = {};

	profile_choose(again, &(struct choice){ .memory = true });
	fold_profile(&folded, again, &(struct fold_style){});

	scoped_free char *text = written_by(folded_write(&folded, out));

	assert_string_equal(text, expected);
}

/* `web` is killed at 15 and 25 s, and runs again each time. `job` has ended by 20 s. */
static struct profile *recorded_between(uint64_t from, uint64_t to)
{
	scoped_merger merger = {};

	for (uint64_t n = from / 10; n * 10 < to; n++) {
		scoped_profile profile = interval(10 * n, 10 * n + 10);

		hold(profile, container(profile, "db", 1), "main cache", 100 + n, 0);
		hold(profile, container(profile, "web", 10 + MIN(n, 2UL)), "main start", 10 + n, 0);
		if (n == 0)
			hold(profile, container(profile, "job", 2), "main sort", 7, 0);
		if (n == 1 || n == 2)
			hold(profile, container(profile, "web", 9 + n), "main leak", 500 + n,
			     10 * n + 5);

		scoped_profile stored = staged_through_pprof(profile);

		profile_cut(stored, (struct range){ at(from), at(to) });
		merger_add(&merger, stored);
	}
	return merger_finish(&merger);
}

static void intervals_show_the_last_kill_or_the_last_state(void **state)
{
	scoped_profile all = recorded_between(0, 40);
	scoped_profile first_kill = recorded_between(0, 22);
	scoped_profile since = recorded_between(26, 40);
	scoped_profile early = recorded_between(0, 12);

	assert_shown(all, "db;app;main;cache;[anon] 103\nweb;app;main;leak;[anon] 502\n");
	assert_shown(first_kill, "db;app;main;cache;[anon] 101\nweb;app;main;leak;[anon] 501\n");
	assert_shown(since, "db;app;main;cache;[anon] 103\nweb;app;main;start;[anon] 13\n");
	assert_shown(
		early,
		"db;app;main;cache;[anon] 100\njob;app;main;sort;[anon] 7\nweb;app;main;start;[anon] 10\n");
}

static void files_of_other_times_keep_their_own_containers(void **state)
{
	scoped_merger merger = { .is_of_many_sources = true };
	scoped_profile monday = interval(0, 10);
	scoped_profile friday = interval(90, 100);

	hold(monday, container(monday, "db", 1), "main cache", 1, 0);
	hold(monday, container(monday, "job", 2), "main sort", 2, 0);
	hold(friday, container(friday, "db", 1), "main cache", 3, 0);
	merger_add(&merger, friday);
	merger_add(&merger, monday);

	scoped_profile both = merger_finish(&merger);

	assert_shown(both, "db;app;main;cache;[anon] 3\njob;app;main;sort;[anon] 2\n");
}

static void folded_text_is_memory_only_if_every_line_is(void **state)
{
	char memory[] = "db;[before] 5\ndb;[unattributed];[kernel] 4\ndb;app;main;[file] 3\n";
	char perf[] = "db;app;main;[kernel] 3\ndb;app;main 2\n";
	scoped_free char *expected = mem_strdup(memory);
	struct error err;
	scoped_profile bytes = folded_read(memory, &err);
	scoped_profile samples = folded_read(perf, &err);

	assert_shown(bytes, expected);
	assert_null(samples->event);
	assert_int_equal(samples->samples.count, 2);
}

static void a_pods_limit_counts_once(void **state)
{
	scoped_profile profile = interval(0, 10);
	scoped_table table = {};

	add_reading(profile, container(profile, "web", 1), 0, 5, 100);
	add_reading(profile, container(profile, "web", 1), 10, 30, 100);
	add_reading(profile, container(profile, "web", 2), 10, 20, 100);
	table_init(&table, profile, &(struct fold_style){}, false);
	assert_int_equal(table.rows.count, 1);
	assert_int_equal(table.rows.items[0].memory.usage, 50 * MIB);
	assert_int_equal(table.rows.items[0].memory.limit, 100 * MIB);
}

/* A reading each second for a minute. Returns the seconds left; 0 with none, and -1 for no finding.
 */
static double judge(uint64_t (*mib_at)(uint64_t second), uint64_t limit_mib)
{
	scoped_profile profile = interval(0, 60);
	scoped_why why = {};

	for (uint64_t second = 0; second <= 60; second++)
		add_reading(profile, container(profile, "web", 1), second, mib_at(second),
			    limit_mib);
	why_init(&why, profile, &(struct why_options){});
	return why.findings.count ? why.findings.items[0].seconds_left : -1;
}

static uint64_t leaks(uint64_t second)
{
	return 100 + second;
}

static uint64_t collects(uint64_t second)
{
	return 100 + 30 * (second % 5);
}

static uint64_t collects_and_leaks(uint64_t second)
{
	return collects(second) + second;
}

static uint64_t warms_up(uint64_t second)
{
	return 100 + 10 * MIN(second, 40UL);
}

static uint64_t jumps(uint64_t second)
{
	return second < 57 ? 100 : 400;
}

static uint64_t begins_to_leak(uint64_t second)
{
	return 100 + 2 * (MAX(second, 40UL) - 40);
}

static uint64_t creeps(uint64_t second)
{
	return 1000 + second / 6;
}

static void only_steady_growth_is_a_finding(void **state)
{
	assert_float_equal(judge(leaks, 500), 340, 1);
	assert_float_equal(judge(collects_and_leaks, 500), 340, 1);
	assert_float_equal(judge(begins_to_leak, 500), 180, 20);
	assert_float_equal(judge(leaks, 0), 0, 0);
	assert_float_equal(judge(collects, 500), -1, 0);
	assert_float_equal(judge(warms_up, 600), -1, 0);
	assert_float_equal(judge(jumps, 500), -1, 0);
	assert_float_equal(judge(creeps, 8000), -1, 0);
}

static void growth_is_put_down_to_what_grew_and_not_to_what_is_large(void **state)
{
	scoped_merger merger = {};
	scoped_why why = {};

	for (uint64_t n = 0; n < 6; n++) {
		scoped_profile profile = interval(10 * n, 10 * n + 10);
		struct profile_context *web = container(profile, "web", 1);

		hold(profile, web, "main load_index", 900 * MIB, 0);
		hold(profile, web, "main keep_session", 10 * (n + 1) * MIB, 0);
		add_reading(profile, web, 10 * n + 10, 910 + 10 * n, 1024);
		merger_add(&merger, profile);
	}

	scoped_profile all = merger_finish(&merger);

	why_init(&why, all, &(struct why_options){});
	assert_int_equal(why.findings.count, 1);
	assert_string_equal(trace_own_step(why.findings.items[0].stack)->frame->name,
			    "keep_session");
}

RUN_TESTS(T(intervals_show_the_last_kill_or_the_last_state),
	  T(files_of_other_times_keep_their_own_containers),
	  T(folded_text_is_memory_only_if_every_line_is), T(a_pods_limit_counts_once),
	  T(only_steady_growth_is_a_finding),
	  T(growth_is_put_down_to_what_grew_and_not_to_what_is_large))
