#include <sys/mman.h>

#include "base/clock.h"
#include "base/gzip.h"
#include "profile/diff.h"
#include "profile/filter.h"
#include "profile/input.h"
#include "profile/merge.h"
#include "profile/pprof.h"
#include "profile/pprof_schema.h"
#include "profile/wire.h"
#include "unit.h"

#define SAMPLE                                                                                     \
	"/system.slice/a.service;a;[truncated];libx.so+0x1a40;f 10\n"                              \
	"0123456789ab;b;main;g_[i];[jit]_[j];read_[k] 7\n"                                         \
	"main 1\n"                                                                                 \
	"shop/web/app;[lost] 2\n"                                                                  \
	"shop/web/app;app;main;operator new(unsigned long) 40\n"

static struct profile *read_bytes(const void *bytes, size_t size, struct error *err)
{
	scoped_fd fd = memfd_create("input", 0);

	fs_write_all(fd, bytes, size);
	lseek(fd, 0, SEEK_SET);
	return input_read(fd, "test", err);
}

static struct profile *read_text(const char *text, uint64_t hertz, uint64_t start, uint64_t seconds)
{
	struct error err;
	struct profile *profile = read_bytes(text, strlen(text), &err);

	assert_non_null(profile);
	profile->period = hertz ? SECOND / hertz : 0;
	profile->start_time = start * SECOND;
	profile->duration = seconds * SECOND;
	return profile;
}

static void assert_folds_to(const struct profile *profile, const char *expected)
{
	scoped_folded folded = {};

	assert_non_null(profile);
	fold_profile(&folded, profile, &(struct fold_style){});

	scoped_free char *text = written_by(folded_write(&folded, out));

	assert_string_equal(text, expected);
}

TEST(folded_text_comes_back_the_same_through_pprof)
{
	scoped_profile profile = read_text(SAMPLE, 99, 1000, 10);
	struct profile_context *context = profile->contexts.items[0];
	scoped_buffer bytes = {};
	struct error err;

	context->namespaces[NAMESPACE_NET] = (struct namespace_id){ 4, 4026532000, 1 };
	context->limit = (struct profile_limit){ "/system.slice", 0.25, 10, 4, 300, true };
	assert_folds_to(profile, SAMPLE);
	pprof_write(profile, &bytes);

	scoped_profile again = read_bytes(bytes.items, bytes.count, &err);

	assert_folds_to(again, SAMPLE);
	assert_true(again->period == profile->period && again->start_time == profile->start_time &&
		    again->duration == profile->duration);
	assert_memory_equal(again->contexts.items[0]->namespaces, context->namespaces,
			    sizeof(context->namespaces));
	assert_int_equal(again->contexts.items[0]->taken, 10);
	assert_int_equal(again->contexts.items[0]->limit.throttled_time, 300);
	assert_float_equal(again->contexts.items[0]->limit.cpus, 0.25, 1e-6);
}

TEST(folded_text_is_read_as_people_save_it)
{
	static const char *const forms[] = {
		"\xef\xbb\xbf"
		"a;b;c 1\r\na;b;d 2\r\n",
		"\n\na;b;c\t1\n \n a;b;d   2 ",
		"a;b;c 1\ra;b;d 2\r",
		"# made on 3\na;b;d 1\na;b;c 1\na;b;d 1\na;b;e 0\n",
	};
	static const uint16_t wide[] = u"\ufeffa;b;c 1\r\na;b;d 2";
	struct error err;
	scoped_profile from_wide = read_bytes(wide, sizeof(wide) - 2, &err);

	assert_folds_to(from_wide, "a;b;c 1\na;b;d 2\n");
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		scoped_buffer packed = {};

		gzip_compress(forms[i], strlen(forms[i]), &packed);

		scoped_profile plain = read_text(forms[i], 0, 0, 0);
		scoped_profile unpacked = read_bytes(packed.items, packed.count, &err);

		assert_folds_to(plain, "a;b;c 1\na;b;d 2\n");
		assert_folds_to(unpacked, "a;b;c 1\na;b;d 2\n");
	}
}

TEST(wrong_text_is_refused_with_its_line)
{
	static const char *const wrong[] = { "a 1\na;b",
					     "a 1\na -1",
					     "a 1\r\na 1,5",
					     "a 1\n7",
					     "a 9007199254740992\nb 1",
					     "a 1\na 1.2.3",
					     "a 1\na 99999999999999999999999" };
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		assert_null(read_bytes(wrong[i], strlen(wrong[i]), &err));
		assert_memory_equal(err.text, "line 2 ", 7);
	}
}

TEST(two_counts_on_every_line_are_refused_as_the_differential_format)
{
	static const char *const wrong[] = { "a;b;c 10 25",
					     "# x\na;b;c\t0\t2.5\r\na;b;d 1.5 0\r\n" };
	scoped_profile numbered = read_text("a;Worker 1 25\na;Worker 1;c 5\n", 0, 0, 0);
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		assert_null(read_bytes(wrong[i], strlen(wrong[i]), &err));
		assert_non_null(strstr(err.text, "differential format"));
	}
	assert_folds_to(numbered, "a;Worker 1;c 5\na;Worker_1 25\n");
}

TEST(counts_with_fractions_keep_their_shares)
{
	static const char *const cases[][2] = {
		{ "a;b;c 30.5\na;b;d 2", "a;b;c 305\na;b;d 20\n" },
		{ "a;b;c 30.00\na;b;d 2.", "a;b;c 30\na;b;d 2\n" },
		{ "a;b;c 0.000000000003\na;b;d 0.000000000001", "a;b;c 3\na;b;d 1\n" },
		{ "a;b;c 0.30000000000000004\na;b;d 0.69999999999999999999999",
		  "a;b;c 300000000\na;b;d 700000000\n" },
		{ "a;b;c 9000000000000000.5", "a;b;c 9000000000000001\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scoped_profile profile = read_text(cases[i][0], 0, 0, 0);

		assert_folds_to(profile, cases[i][1]);
	}
}

TEST(a_cut_or_damaged_recording_is_refused_or_read_within_bounds)
{
	scoped_profile profile = read_text(SAMPLE, 99, 1000, 10);
	scoped_buffer packed = {};
	scoped_buffer plain = {};
	struct error err;

	pprof_write(profile, &packed);
	for (size_t size = 2; size < packed.count; size++) {
		assert_null(read_bytes(packed.items, size, &err));
		assert_string_equal(err.text, "its gzip data is cut short");
	}
	assert_int_equal(gzip_expand(packed.items, packed.count, 100, &plain, &err), -1);
	plain.count = 0;
	assert_int_equal(gzip_expand(packed.items, packed.count, MIB, &plain, &err), 0);

	for (int round = 0; round < 5000; round++) {
		scoped_free char *changed = mem_dup(plain.items, plain.count);
		scoped_folded folded = {};

		for (int i = 0; i <= round % 3; i++)
			changed[next_random() % plain.count] =
				(char)(next_random() >> round % 2 * 60);

		scoped_profile read = pprof_read(changed, plain.count, "test", &err);

		if (read)
			fold_profile(&folded, read, &(struct fold_style){});
		else
			assert_memory_equal(err.text, "it is ", 6);
	}

	*((char *)memmem(plain.items, plain.count, "format 2", 8) + 7) = '3';
	assert_null(pprof_read(plain.items, plain.count, "test", &err));
	assert_non_null(strstr(err.text, "needs a newer ctrprof"));
}

TEST(merging_scales_rates_and_covers_the_union_of_times)
{
	scoped_profile slow = read_text("a;p;f 10\nb;p;f 1\n", 25, 100, 10);
	scoped_profile fast = read_text("a;p;f 7\n", 100, 105, 10);
	scoped_profile later = read_text("a;p;g 1\n", 50, 200, 1);
	scoped_merger merger = {};

	merger_add(&merger, slow);
	merger_add(&merger, later);
	merger_add(&merger, fast);

	scoped_profile sum = merger_finish(&merger);

	assert_true(sum->period == SECOND / 100 && sum->start_time == 100 * SECOND &&
		    sum->duration == 16 * SECOND);
	assert_int_equal(sum->coarsest_period, SECOND / 25);
	assert_folds_to(sum, "a;p;f 47\na;p;g 2\nb;p;f 4\n");
}

TEST(merging_sums_throttling_for_each_host_and_invents_no_time)
{
	scoped_merger merger = {};

	for (int i = 0; i < 3; i++) {
		scoped_profile profile = read_text("a;p;f 1\nb;p;f 1\n", i ? 99 : 0, 100 + i, 1);

		vec_for_each(context, &profile->contexts) {
			(*context)->host = i ? "one" : "two";
			(*context)->limit = (struct profile_limit){ "/pod", 1, 10, 4, 0, true };
		}
		merger_add(&merger, profile);
	}

	scoped_profile sum = merger_finish(&merger);

	assert_int_equal(sum->period, 0);
	assert_int_equal(sum->contexts.count, 4);
	vec_for_each(context, &sum->contexts)
		assert_int_equal((*context)->limit.throttled_periods,
				 strcmp((*context)->host, "one") ? 4 : 8);
}

TEST(a_difference_is_in_cpu_by_name_and_marks_noise)
{
	scoped_profile before = read_text(
		"web-1;app;main;grows.isra.0 100\nweb-1;app;main;steady 300\nweb-1;app;main;app+0x10 9\n",
		100, 0, 10);
	scoped_profile after = read_text(
		"web-2;app2;main;grows_[i] 1600\nweb-2;app2;main;steady 1250\nweb-2;app2;main;app+0x20 30\n",
		200, 0, 20);
	scoped_diff diff = {};
	struct error err;

	diff_init(&diff, (const struct profile *[]){ before, after }, &(struct diff_options){},
		  &err);
	assert_int_equal(diff.functions.count, 4);

	const struct diff_function **first = diff.ranking.items;

	assert_string_equal(first[0]->frame->name, "grows");
	assert_float_equal(diff_change(&diff, first[0]->self), 30, 0.001);
	assert_false(diff_is_noise(&diff, first[0]->self));
	assert_string_equal(first[1]->frame->name, "main");
	assert_string_equal(first[2]->frame->name, "steady");
	assert_true(diff_is_noise(&diff, first[2]->self));
	assert_string_equal(first[3]->frame->name, "app+?");
}

/* Each stack is as deep as any may be. */
static struct profile *read_inlined_stacks(size_t count, struct error *err)
{
	scoped_profile profile = profile_create();
	struct profile_context *context = profile_add_context(profile);
	const struct profile_location *both[2], *locations[MAX_INPUT_DEPTH / 256];
	struct profile_line lines[256];
	scoped_buffer bytes = {};

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		lines[i] = (struct profile_line){ .function = "inlined", .line = i };
	for (size_t i = 0; i < ARRAY_SIZE(both); i++)
		both[i] = profile_location(
			profile,
			&(struct profile_location){
				profile_mapping(profile,
						(struct profile_mapping){ .path = "/app" }),
				i, i, CODE_NATIVE, ARRAY_SIZE(lines) },
			lines);
	for (uint64_t bits = 0; bits < count; bits++) {
		for (size_t i = 0; i < ARRAY_SIZE(locations); i++)
			locations[i] = both[bits >> i & 1];
		profile_add_sample(profile, (struct profile_sample){
						    .context = context,
						    .stack = profile_stack(profile, NULL, locations,
									   ARRAY_SIZE(locations)),
						    .count = 1 });
	}
	pprof_write(profile, &bytes);
	assert_in_range(bytes.count, 1, 64 * KIB);
	return read_bytes(bytes.items, bytes.count, err);
}

TEST(a_small_file_of_very_many_inlined_frames_is_refused)
{
	struct error err;
	scoped_profile within = read_inlined_stacks(400, &err);

	assert_int_equal(within->samples.count, 400);
	assert_null(read_inlined_stacks(10000, &err));
	assert_non_null(strstr(err.text, "frames with their inlined calls, which is the limit"));
}

TEST(a_cut_stack_stays_cut_in_text_that_names_threads)
{
	scoped_profile profile =
		read_text("a;p;thread;main;f 3\na;p;thread;[truncated];f 1\n", 0, 0, 0);

	assert_folds_to(profile, "a;p;[truncated];thread;f 1\na;p;thread;main;f 3\n");
}

TEST(a_selected_process_keeps_the_lost_samples_of_its_container)
{
	scoped_profile profile = read_text("a;p;f 3\na;q;f 4\na;[lost] 5\nb;[lost] 6\n", 0, 0, 0);
	uint64_t pid = 7;

	profile->samples.items[0]->pid = pid;
	filter_by_all(profile, &(struct selector){ .pids = { &pid, 1, 1 } });
	assert_folds_to(profile, "a;[lost] 5\na;p;f 3\n");
}

/* One sample of 30,000,000, with a period of 10 ms. */
static struct profile *read_foreign(const char *type, const char *unit)
{
	const char *strings[] = { "", type, unit };
	scoped_buffer bytes = {};
	scoped_buffer message = {};
	struct error err;

	for (int i = 0; i < 2; i++) {
		wire_add_number(&message, TYPE_NAME, 1);
		wire_add_number(&message, TYPE_UNIT, 2);
		wire_add_message(&bytes, i ? PROFILE_PERIOD_TYPE : PROFILE_SAMPLE_TYPE, &message);
	}
	wire_add_number(&bytes, PROFILE_PERIOD, 10 * MILLISECOND);
	wire_add_number(&message, SAMPLE_VALUE, 30 * MILLISECOND);
	wire_add_message(&bytes, PROFILE_SAMPLE, &message);
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		wire_add_bytes(&bytes, PROFILE_STRING, strings[i], strlen(strings[i]));
	return pprof_read(bytes.items, bytes.count, "foreign", &err);
}

TEST(another_tools_value_is_cpu_samples_only_if_it_is_cpu_time)
{
	scoped_profile cpu = read_foreign("cpu", "nanoseconds");
	scoped_profile heap = read_foreign("inuse_space", "bytes");
	struct error err;

	assert_true(!cpu->event && cpu->period == 10 * MILLISECOND);
	assert_int_equal(cpu->samples.items[0]->count, 3);
	assert_text(heap->event, "inuse_space/bytes");
	assert_int_equal(heap->samples.items[0]->count, 30000000);
	assert_int_equal(profiles_check_alike(cpu, heap, &err), -1);
}

RUN_TESTS(T(a_cut_stack_stays_cut_in_text_that_names_threads),
	  T(a_selected_process_keeps_the_lost_samples_of_its_container),
	  T(another_tools_value_is_cpu_samples_only_if_it_is_cpu_time),
	  T(folded_text_comes_back_the_same_through_pprof),
	  T(folded_text_is_read_as_people_save_it), T(wrong_text_is_refused_with_its_line),
	  T(two_counts_on_every_line_are_refused_as_the_differential_format),
	  T(counts_with_fractions_keep_their_shares),
	  T(a_cut_or_damaged_recording_is_refused_or_read_within_bounds),
	  T(merging_scales_rates_and_covers_the_union_of_times),
	  T(merging_sums_throttling_for_each_host_and_invents_no_time),
	  T(a_difference_is_in_cpu_by_name_and_marks_noise),
	  T(a_small_file_of_very_many_inlined_frames_is_refused))
