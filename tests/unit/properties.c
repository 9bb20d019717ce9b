/* What must hold of any profile. The profiles are random, and the same in every run. */
#include "base/clock.h"
#include "profile/filter.h"
#include "profile/fold.h"
#include "profile/input.h"
#include "profile/merge.h"
#include "profile/pprof.h"
#include "unit.h"

#define ROUNDS 100

#define ONE_OF(...)                                                                                \
	({                                                                                         \
		static const char *const choices_[] = { __VA_ARGS__ };                             \
		choices_[next_random() % ARRAY_SIZE(choices_)];                                    \
	})

static const struct profile_location *random_location(struct profile *profile)
{
	static const char *const paths[] = {
		[CODE_NATIVE] = "/lib/libx.so", [CODE_KERNEL] = "[kernel]", [CODE_JIT] = "[jit]"
	};
	struct profile_location head = { .code = next_random() % 3 };
	struct profile_line lines[3];

	head.mapping =
		profile_mapping(profile, (struct profile_mapping){ .path = paths[head.code] });
	head.offset = head.function_offset = head.code == CODE_NATIVE ? next_random() % 3 * 16 : 0;
	head.line_count = next_random() % (head.code == CODE_NATIVE ? 4 : 2);
	for (size_t i = 0; i < head.line_count; i++)
		lines[i] =
			(struct profile_line){ ONE_OF("main", "a::b<int, 2>", "x y", "größe",
						      "f;g"),
					       NULL, ONE_OF(NULL, "/src/a.c"), next_random() % 3 };
	return profile_location(profile, &head, lines);
}

static struct profile_sample random_sample(struct profile *profile)
{
	struct profile_context labels = { .name = ONE_OF("web", "db", "worker"),
					  .taken = 1 + next_random() % 1000 };
	const struct profile_location *locations[6];
	size_t depth = 1 + next_random() % ARRAY_SIZE(locations);

	labels.pod = ONE_OF(NULL, "one", "two");
	labels.kube_namespace = labels.pod ? "shop" : NULL;
	labels.namespaces[NAMESPACE_PID] = (struct namespace_id){ 4, 1 + next_random() % 2, 0 };
	for (size_t i = 0; i < depth; i++)
		locations[i] = random_location(profile);

	struct profile_sample sample = { .context = profile_join_context(profile, &labels),
					 .count = labels.taken };

	if (next_random() % 10 == 0) {
		sample.loss = "the ring buffer was full";
		return sample;
	}
	sample.stack = profile_stack(profile, ONE_OF(NULL, NULL, "too deep"), locations, depth);
	sample.process = ONE_OF("nginx", "a b");
	sample.thread = ONE_OF("main", "gc");
	sample.pid = 1 + next_random() % 3;
	sample.wait = profile->event ? 1 + next_random() % (REASONS - 1) : REASON_NONE;
	return sample;
}

static struct profile *random_profile(int round)
{
	struct profile *profile = profile_create();

	profile->event = round % 2 ? EVENT_OFF_CPU : NULL;
	profile->period = round % 2 ? MICROSECOND : SECOND / 99;
	profile->start_time = (1 + next_random() % 100) * SECOND;
	profile->duration = 10 * SECOND;
	for (uint64_t count = 1 + next_random() % 40; count--;)
		profile_add_sample(profile, random_sample(profile));
	return profile;
}

static const struct fold_style plain,
	detailed = { .grouping = { BY_NS, NAMESPACE_PID }, .lines = true, .threads = true };

static char *text_of(const struct profile *profile, const struct fold_style *style)
{
	scoped_folded folded = {};

	fold_profile(&folded, profile, style);
	return written_by(folded_write(&folded, out));
}

static void assert_alike(const struct profile *a, const struct profile *b,
			 const struct fold_style *style)
{
	scoped_free char *first = text_of(a, style);
	scoped_free char *second = text_of(b, style);

	assert_string_equal(first, second);
}

/* It also checks the accounts. */
static uint64_t count_of(const struct profile *profile)
{
	uint64_t count = 0, taken = 0;

	vec_for_each(sample, &profile->samples)
		count += (*sample)->count;
	vec_for_each(context, &profile->contexts)
		taken += (*context)->taken;
	assert_int_equal(count, taken);
	return count;
}

static struct profile *sum_of(const struct profile *a, const struct profile *b)
{
	scoped_merger merger = {};

	merger_add(&merger, a);
	if (b)
		merger_add(&merger, b);
	return merger_finish(&merger);
}

static struct profile *selected_from(const struct profile *profile, const struct selector *selector)
{
	struct profile *copy = sum_of(profile, NULL);

	filter_by_all(copy, selector);
	return copy;
}

TEST(a_profile_comes_back_from_pprof_and_from_folded_text)
{
	for (int round = 0; round < ROUNDS; round++) {
		scoped_profile profile = random_profile(round);
		scoped_free char *text = text_of(profile, &plain);
		scoped_buffer bytes = {};
		struct error err;

		pprof_write_plain(profile, &bytes);

		scoped_profile from_pprof = pprof_read(bytes.items, bytes.count, "test", &err);
		scoped_profile from_text = folded_read(text, &err);

		assert_alike(profile, from_pprof, &plain);
		assert_alike(profile, from_pprof, &detailed);
		assert_int_equal(from_pprof->period, profile->period);
		assert_alike(profile, from_text, &plain);
		assert_int_equal(count_of(from_text), count_of(from_pprof));
	}
}

TEST(merging_keeps_every_count_in_any_order)
{
	for (int round = 0; round < ROUNDS; round++) {
		scoped_profile a = random_profile(round);
		scoped_profile b = random_profile(round);
		scoped_profile c = random_profile(round);
		scoped_profile ab = sum_of(a, b);
		scoped_profile cb = sum_of(c, b);
		scoped_profile ab_c = sum_of(ab, c);
		scoped_profile cb_a = sum_of(cb, a);

		assert_alike(ab_c, cb_a, &detailed);
		assert_int_equal(count_of(ab_c), count_of(a) + count_of(b) + count_of(c));
	}
}

TEST(selecting_and_excluding_split_a_profile_and_commute_with_merging)
{
	for (int round = 0; round < ROUNDS; round++) {
		const char *name = ONE_OF("w*", "db", "nothing");
		scoped_free char *in_pods = mem_printf("shop/*/%s", name);
		const char *excluded[] = { name, in_pods };
		const struct selector only = { .names[SELECT_CONTAINER] = { &name, 1, 1 } };
		const struct selector but = { .excludes = { excluded, 2, 2 } };
		scoped_profile a = random_profile(round);
		scoped_profile b = random_profile(round);
		scoped_profile both = sum_of(a, b);
		scoped_profile of_a = selected_from(a, &only);
		scoped_profile of_b = selected_from(b, &only);
		scoped_profile of_both = selected_from(both, &only);
		scoped_profile of_each = sum_of(of_a, of_b);
		scoped_profile rest = selected_from(both, &but);
		scoped_profile together = sum_of(of_both, rest);

		assert_alike(of_both, of_each, &detailed);
		assert_alike(together, both, &plain);
		assert_int_equal(count_of(of_both) + count_of(rest), count_of(both));
	}
}

RUN_TESTS(T(a_profile_comes_back_from_pprof_and_from_folded_text),
	  T(merging_keeps_every_count_in_any_order),
	  T(selecting_and_excluding_split_a_profile_and_commute_with_merging))
