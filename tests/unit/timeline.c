/* Cutting by time, joining a wait's pieces, and choosing among kinds of sample. */
#include "base/values.h"
#include "profile/choose.h"
#include "profile/merge.h"
#include "profile/table.h"
#include "profile/time_options.h"
#include "staged.h"

static struct range between(uint64_t from, uint64_t to)
{
	return (struct range){ (START + from) * MILLISECOND, (START + to) * MILLISECOND };
}

static void assert_part(const struct profile *profile, struct range range, struct choice choice,
			const char *expected)
{
	scoped_profile part = staged_through_pprof(profile);
	scoped_folded folded = {};

	profile_cut(part, range);
	profile_choose(part, &choice);
	fold_profile(&folded, part, &(struct fold_style){ .wakers = choice.wakers });

	scoped_free char *text = written_by(folded_write(&folded, out));

	assert_string_equal(text, expected);
}

static struct profile *one_of_each(void)
{
	struct profile *profile = staged_profile(0, 1000, 100);

	stage(profile, (struct act){ 1, "early", .at = 100 });
	stage(profile, (struct act){ 1, "early", .at = 110 });
	stage(profile, (struct act){ 1, "nap", 120, 3, .wait = REASON_SLEEP });
	stage(profile, (struct act){ 1, "read", 400, 200, .wait = REASON_IO });
	stage(profile, (struct act){ 1, "late", .at = 900 });
	return profile;
}

TEST(each_kind_is_chosen_from_one_file)
{
	scoped_profile profile = one_of_each();

	assert_part(profile, ALL_TIME, (struct choice){}, "app;app;early 2\napp;app;late 1\n");
	assert_part(profile, ALL_TIME, (struct choice){ .event = EVENT_OFF_CPU },
		    "app;app;nap;[sleep] 3000\napp;app;read;[io] 200000\n");
	assert_part(
		profile, ALL_TIME, (struct choice){ .event = EVENT_WALL, .min_wait = 2000 },
		"app;app;early;[cpu] 20000\napp;app;late;[cpu] 10000\napp;app;read;[io] 200000\n");
	assert_part(profile, ALL_TIME, (struct choice){ .min_wait = 200000 },
		    "app;app;read;[io] 200000\n");
	assert_part(profile, ALL_TIME, (struct choice){ .min_wait = 201000 }, "");
}

TEST(a_range_has_its_samples_and_its_part_of_a_wait)
{
	scoped_profile profile = one_of_each();
	struct choice wall = { .event = EVENT_WALL };

	assert_part(
		profile, between(110, 450), wall,
		"app;app;early;[cpu] 10000\napp;app;nap;[sleep] 3000\napp;app;read;[io] 50000\n");
	assert_part(profile, between(450, 900), wall, "app;app;read;[io] 150000\n");
	/* What it had lasted before the range still makes it long. */
	assert_part(profile, between(590, 900), (struct choice){ .min_wait = 100000 },
		    "app;app;read;[io] 10000\n");
}

TEST(neighbouring_ranges_add_up_to_the_whole)
{
	scoped_profile profile = staged_profile(0, 10000, 100);

	for (int i = 0; i < 2000; i++)
		stage(profile, (struct act){ 1 + i % 3, i % 2 ? "a" : "b", next_random() % 9900,
					     i % 4 ? 1 + next_random() % 99 : 0, .wait = i % 4 });
	for (int round = 0; round < 20; round++) {
		scoped_profile before = staged_through_pprof(profile);
		scoped_profile after = staged_through_pprof(profile);
		uint64_t cut = (START + 1 + next_random() % 9998) * MILLISECOND;

		profile_cut(before, (struct range){ 0, cut });
		profile_cut(after, (struct range){ cut, UINT64_MAX });
		assert_int_equal(before->duration + after->duration, profile->duration);
		assert_int_equal(before->contexts.items[0]->taken + after->contexts.items[0]->taken,
				 500);
		assert_int_equal(before->contexts.items[0]->waits_taken +
					 after->contexts.items[0]->waits_taken,
				 profile->contexts.items[0]->waits_taken);
	}
}

TEST(a_wait_across_two_intervals_is_one_with_its_waker)
{
	scoped_profile first = staged_profile(0, 1000, 100);
	scoped_profile second = staged_profile(1000, 2000, 100);
	scoped_merger merger = {};

	stage(first, (struct act){ 2, "lock", 700, 300, .wait = REASON_SLEEP });
	stage(second, (struct act){ 2, "lock", 1000, 150, 300, REASON_SLEEP,
				    staged_waker(second, 3, "unlock") });
	merger_add(&merger, first);
	merger_add(&merger, second);

	scoped_profile both = merger_finish(&merger);

	assert_int_equal(both->samples.count, 1);
	assert_int_equal(both->samples.items[0]->waits, 1);
	assert_int_equal(both->samples.items[0]->longest, 450000);
	assert_part(both, ALL_TIME, (struct choice){ .wakers = true, .min_wait = 400000 },
		    "app;app;lock;[sleep];[woken by];app;app;unlock 450000\n");
}

TEST(a_profile_with_no_times_is_one_bucket)
{
	scoped_profile profile = one_of_each();

	profile->has_times = false;
	assert_part(profile, between(950, 5000), (struct choice){},
		    "app;app;early 2\napp;app;late 1\n");
	assert_part(profile, between(1000, 5000), (struct choice){}, "");
}

TEST(cpu_percent_is_over_the_life_within_what_is_covered)
{
	scoped_profile first = staged_profile(0, 1000, 100);
	scoped_profile second = staged_profile(5000, 6000, 100);
	scoped_merger merger = {};
	scoped_table table = {};
	double percent;

	for (int i = 0; i < 25; i++) {
		stage(first, (struct act){ 1, "work", .at = 750 + 10 * i });
		stage(second, (struct act){ 1, "work", .at = 5000 + 30 * i });
	}
	first->contexts.items[0]->created = (START + 750) * MILLISECOND;
	second->contexts.items[0]->removed = (START + 5750) * MILLISECOND;
	merger_add(&merger, first);
	merger_add(&merger, second);

	scoped_profile both = merger_finish(&merger);
	scoped_profile stored = staged_through_pprof(both);

	profile_choose(stored, &(struct choice){});
	table_init(&table, stored, &(struct fold_style){}, false);
	assert_true(table_cpu_percent(&table, table.rows.items, &percent));
	assert_float_equal(percent, 50, 1e-6);
}

TEST(durations_and_ranges_are_read_as_typed)
{
	static const char *const wrong[] = {
		"", "2m30", "m", "1h 2m", "2x3s", "-1s", "1..s", "400d"
	};
	struct time_range range;
	uint64_t time;

	assert_true(value_parse_duration("2m30s", &time) && time == 150 * SECOND);
	assert_true(value_parse_duration("1h0.5s250us", &time) && time == 3600500250 * MICROSECOND);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(value_parse_duration(wrong[i], &time));
	assert_true(time_range_parse(&range, "+1.5..+2.5s"));
	assert_true(range.since.is_offset && range.since.time == 1500 * MILLISECOND);
	assert_int_equal(time_range_resolve(&range, between(0, 9000)).end, between(0, 2500).end);
	assert_true(time_range_parse(&range, "5m..") && !range.until.time);
	assert_false(time_range_parse(&range, "5m") || time_range_parse(&range, ".."));
}

RUN_TESTS(T(each_kind_is_chosen_from_one_file), T(a_range_has_its_samples_and_its_part_of_a_wait),
	  T(neighbouring_ranges_add_up_to_the_whole),
	  T(a_wait_across_two_intervals_is_one_with_its_waker),
	  T(a_profile_with_no_times_is_one_bucket),
	  T(cpu_percent_is_over_the_life_within_what_is_covered),
	  T(durations_and_ranges_are_read_as_typed))
