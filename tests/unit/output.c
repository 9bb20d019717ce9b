#include <json.h>
#include <locale.h>

#include "base/clock.h"
#include "base/gzip.h"
#include "profile/pprof.h"
#include "profile/selector.h"
#include "server/index_page.h"
#include "server/query.h"
#include "unit.h"
#include "view/columns.h"
#include "view/flame.h"
#include "view/listing.h"
#include "view/name_parts.h"
#include "view/report.h"

static struct profile_context *add_context(struct profile *profile, struct profile_context labels)
{
	struct profile_context *context = profile_add_context(profile);

	profile_set_context(profile, context, &labels);
	return context;
}

/* `frames` is outermost first, split at '|'. "?" has no name, and a leading '!' is the kernel's. */
static void add_sample(struct profile *profile, struct profile_context *context, const char *frames,
		       const char *truncation, uint64_t count)
{
	const struct profile_mapping *mapping = profile_mapping(
		profile, (struct profile_mapping){ "/lib/libx.so", NULL, PROBLEM_STRIPPED, 0 });
	const struct profile_location *locations[64];
	scoped_free char *copy = mem_strdup(frames);
	size_t at = ARRAY_SIZE(locations);

	for (char *rest = copy, *name; (name = strsep(&rest, "|"));) {
		struct profile_location head = { mapping, 0x1a48, 0x1a40,
						 *name == '!' ? CODE_KERNEL : CODE_NATIVE,
						 *name != '?' };

		locations[--at] = profile_location(
			profile, &head,
			&(struct profile_line){ .function = name + (*name == '!') });
	}
	profile_add_sample(
		profile,
		(struct profile_sample){ .context = context,
					 .stack = profile_stack(profile, truncation, locations + at,
								ARRAY_SIZE(locations) - at),
					 .process = "app",
					 .count = count });
	context->taken += count;
}

static struct profile *small_profile(void)
{
	struct profile *profile = profile_create();
	struct profile_context web = { .cgroup = "/k/1",
				       .id = "0123456789abcdef",
				       .name = "app",
				       .pod = "web",
				       .kube_namespace = "shop" };
	struct profile_context *first = add_context(profile, web);

	web.id = "restarted";
	profile->period = 10 * MILLISECOND;
	profile->duration = SECOND;
	add_sample(profile, first, "main|f|f|!read", NULL, 30);
	add_sample(profile, add_context(profile, web), "main|f|f|!read", NULL, 10);
	add_sample(profile, first, "?|f", "too deep", 10);
	add_sample(profile,
		   add_context(profile, (struct profile_context){ .cgroup = "/k/2",
								  .id = "fedcba9876543210" }),
		   "main|top 10", NULL, 5);
	profile_add_sample(profile,
			   (struct profile_sample){ .context = first, .loss = "full", .count = 2 });
	return profile;
}

TEST(folded_text_is_merged_marked_and_sorted)
{
	scoped_profile profile = small_profile();
	scoped_folded folded = {};

	fold_profile(&folded, profile, &(struct fold_style){});

	scoped_free char *text = written_by(folded_write(&folded, out));

	assert_string_equal(text, "fedcba987654;app;main;top_10 5\n"
				  "shop/web/app;[lost] 2\n"
				  "shop/web/app;app;[truncated];libx.so+0x1a40;f 10\n"
				  "shop/web/app;app;main;f;f;read_[k] 40\n");
}

TEST(the_table_counts_recursion_once_and_keeps_only_labels_that_agree)
{
	scoped_profile profile = small_profile();
	scoped_table table = {};

	table_init(&table, profile, &(struct fold_style){}, false);
	table_sort(&table, ORDER_CPU, 1);
	assert_int_equal(table.rows.count, 1);

	const struct table_row *row = table.rows.items;

	assert_string_equal(row->name, "shop/web/app");
	assert_float_equal(table_time_percent(&table, row->samples + row->lost, table.duration), 52,
			   0.001);
	assert_int_equal(row->kernel_samples, 40);
	assert_null(row->labels.id);
	assert_string_equal(row->labels.pod, "web");
	assert_string_equal(row->functions.items[1].frame->name, "f");
	assert_int_equal(row->functions.items[1].self, 10);
	assert_int_equal(row->functions.items[1].total, 50);
}

TEST(a_pods_limit_covers_its_containers_own)
{
	static const struct profile_limit limits[] = {
		{ "/pod/app", 1, 10, 5, 0, true },
		{ "/pod", 1.5, 10, 2, 0, true },
		{ "/pod/side", 0.5, 10, 0, 0, true },
	};
	scoped_profile profile = profile_create();
	scoped_table table = {};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		add_context(profile, (struct profile_context){ .pod = "web",
							       .kube_namespace = "shop",
							       .limit = limits[i] });
	table_init(&table, profile, &(struct fold_style){ .grouping.by = BY_POD }, true);
	assert_float_equal(table.rows.items[0].limit.cpus, 1.5, 0.001);
	assert_float_equal(table_throttled_percent(table.rows.items), 20, 0.001);
}

TEST(quality_adds_up_across_profiles)
{
	scoped_quality quality = {};

	for (int i = 0; i < 2; i++) {
		scoped_profile profile = small_profile();

		quality_add(&quality, profile);
	}

	const struct shortfall_tally *truncated =
		tally_shortfall(&quality.all, SHORTFALL_TRUNCATED);
	const struct shortfall_tally *unnamed = tally_shortfall(&quality.all, SHORTFALL_UNNAMED);

	assert_int_equal(quality.all.totals.samples, 110);
	assert_int_equal(quality.all.totals.complete, 90);
	assert_int_equal(quality.all.totals.lost, 4);
	assert_int_equal(unnamed->count, 20);
	assert_int_equal(truncated->causes.count, 1);
	assert_int_equal(truncated->causes.items[0].count, 20);
	assert_string_equal(unnamed->causes.items[0].reason.file, "/lib/libx.so");
	assert_int_equal(quality_of_group(&quality, "shop/web/app")->totals.samples, 100);
	assert_float_equal(totals_percent(9999, 10000), 99.9, 0.001);
}

TEST(names_select_by_glob_prefix_and_namespace)
{
	static const struct {
		const char *pattern;
		enum name_option option;
		bool matches;
	} cases[] = {
		{ "app", SELECT_CONTAINER, true },     { "0123", SELECT_CONTAINER, true },
		{ "123", SELECT_CONTAINER, false },    { "shop/*/app", SELECT_CONTAINER, true },
		{ "ap", SELECT_CONTAINER, false },     { "01", SELECT_CONTAINER, false },
		{ "*ab*", SELECT_CONTAINER, false },   { "w?b", SELECT_POD, true },
		{ "shop/web", SELECT_POD, true },      { "bank/web", SELECT_POD, false },
		{ "s*", SELECT_KUBE_NAMESPACE, true }, { "web", SELECT_KUBE_NAMESPACE, false },
	};
	scoped_profile profile = small_profile();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(selector_name_matches(cases[i].option, cases[i].pattern,
						       profile->contexts.items[0]),
				 cases[i].matches);
	assert_false(selector_name_matches(SELECT_POD, "*", profile->contexts.items[2]));
}

static void assert_harmless(const char *text)
{
	assert_true(mbstowcs(NULL, text, 0) != (size_t)-1);
	for (const char *at = text; *at; at++)
		assert_true((uint8_t)*at >= ' ' || *at == '\n' || *at == '\t');
}

TEST(random_bytes_in_every_name_stay_text_in_every_format)
{
	scoped_profile profile = profile_create();
	scoped_table table = {};
	char name[12] = "";

	for (int i = 0; i < 1000; i++) {
		for (size_t at = 0; at < sizeof(name) - 1; at++)
			name[at] = (char)(next_random() % 255 + 1);
		add_sample(profile,
			   add_context(profile, (struct profile_context){ .cgroup = name,
									  .container_cgroup = name,
									  .name = name,
									  .image = name,
									  .id = name }),
			   name, NULL, 1);
	}
	table_init(&table, profile, &(struct fold_style){}, false);

	scoped_free char *folded = written_by(folded_write(&table.folded, out));
	scoped_free char *flame =
		written_by(flame_write(profile, &(struct fold_style){}, name, out));
	scoped_free char *report =
		written_by(report_write(profile, &(struct why_options){}, name, out));
	scoped_free char *listing = written_by(listing_print(&table, out));
	scoped_quality quality = {};

	quality_add(&quality, profile);

	scoped_free char *json = written_by(listing_print_json(&table, &quality, out));
	struct json_object *parsed = json_tokener_parse(json);

	scoped_buffer recording = {};
	struct error err;

	pprof_write(profile, &recording);

	scoped_buffer unpacked = {};

	gzip_expand(recording.items, recording.count, GIB, &unpacked, &err);

	scoped_profile read = pprof_read(unpacked.items, unpacked.count, "test", &err);

	vec_for_each(context, &read->contexts)
		assert_harmless((*context)->name);
	assert_harmless(folded);
	assert_harmless(flame);
	assert_harmless(report);
	assert_harmless(listing);
	assert_harmless(json);
	assert_int_equal(json_object_array_length(parsed), table.rows.count);
	json_object_put(parsed);
}

TEST(a_flame_graph_of_100000_stacks_is_under_2_mb)
{
	scoped_profile profile = profile_create();
	struct profile_context *context =
		add_context(profile, (struct profile_context){ .name = "large" });

	for (int i = 0; i < 100000; i++) {
		scoped_free char *frames =
			mem_printf("main|%s|a<%d>|b<%d>|shop::Cart<long>::price_%d|c<%d>",
				   i % 2 ? "half" : "rest", i % 50, i % 5000, i, i % 4999);

		add_sample(profile, context, frames, NULL, 1);
	}

	scoped_free char *svg =
		written_by(flame_write(profile, &(struct fold_style){}, "a test", out));

	assert_in_range(strlen(svg), 500000, 2000000);
	assert_non_null(strstr(svg, "<title>half (50000 samples, total 50.00%, self 0.00%)"));
	assert_non_null(strstr(svg, "frames of at most 1 samples are merged"));
	/* The browser test opens this one. */
	if (getenv("FLAME_COPY")) {
		scoped_fd copy = creat(getenv("FLAME_COPY"), 0600);

		fs_write_all(copy, svg, strlen(svg));
	}
}

TEST(columns_are_measured_and_cut_as_a_terminal_shows_them)
{
	static const char *const cases[][2] = {
		{ "abc", "abc     " },		{ "12345678", "12345678" },
		{ "123456789", "12..6789" },	{ "日本語の名前", "日..名前" },
		{ "a日本語の名b", "a..の名b" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scoped_buffer line = {};

		columns_add(&line, cases[i][0], 8);
		assert_string_equal(line.items, cases[i][1]);
		for (size_t width = 0; width < 16; width++) {
			buffer_clear(&line);
			columns_add(&line, cases[i][0], width);
			assert_int_equal(columns_width(line.items), width);
		}
	}
}

TEST(a_long_name_is_cut_before_its_class_or_its_own_name)
{
	static const char *const cases[][3] = {
		{ "shop::detail::", "Cart<std::pair<int, a::b> >::", "total" },
		{ "(anonymous namespace)::", "Key::", "operator<" },
		{ "a::", "Stream::", "operator std::string" },
		{ "org.apache.catalina.", "StandardHostValve.", "invoke" },
		{ "net/http.", "(*conn).", "serve" },
		{ "", "Cart#", "total (cart.rb)" },
		{ "App\\", "Cart::", "total (Cart.php:12)" },
		{ "", "", "hash.isra.0" },
		{ "", "", "libc.so.6+?" },
		{ "", "", "libcrypto.so.3" },
		{ "", "", "JS:*handler /srv/app/index.js:12:3" },
		{ "", "", "libsqlite3.so.0.8.6+0x1a40" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scoped_free char *name =
			mem_printf("%s%s%s", cases[i][0], cases[i][1], cases[i][2]);
		struct name_parts parts =
			name_parts_of(&(struct folded_frame){ .name = name, .role = ROLE_NATIVE });

		assert_int_equal(parts.class, strlen(cases[i][0]));
		assert_string_equal(name + parts.own, cases[i][2]);
	}
}

static struct profile *nested_profile(void)
{
	static const struct profile_context contexts[] = {
		{ .cgroup = "/" },
		{ .cgroup = "[softirq]" },
		{ .cgroup = "/a\\x2d[b]*" },
		{ .cgroup = "/a\\x2d[b]*/c" },
		{ .cgroup = "/a\\x2d[b]*/c/1", .id = "0123456789abcdef", .name = "app" },
	};
	struct profile *profile = profile_create();

	for (size_t i = 0; i < ARRAY_SIZE(contexts); i++)
		add_sample(profile, add_context(profile, contexts[i]), "main", NULL, 100 - i);
	return profile;
}

TEST(rows_sort_by_each_column)
{
	static const char *const first[] = { [ORDER_CPU] = "/d",
					     [ORDER_NAME] = "/a",
					     [ORDER_THROTTLED] = "/b",
					     [ORDER_WAIT] = "/c",
					     [ORDER_MEMORY] = "/b" };
	static const struct profile_context contexts[] = {
		{ .cgroup = "/a" },
		{ .cgroup = "/b", .limit = { "/b", 0.5, 10, 4, 300, true } },
		{ .cgroup = "/c" },
		{ .cgroup = "/d" },
	};
	scoped_profile profile = profile_create();
	scoped_table table = {};

	for (size_t i = 0; i < ARRAY_SIZE(contexts); i++)
		add_sample(profile, add_context(profile, contexts[i]), "main", NULL, 1 + i);
	profile->contexts.items[2]->queued_time = SECOND;
	profile_add_reading(profile,
			    (struct profile_reading){ .context = profile->contexts.items[1],
						      .is_measured = true,
						      .usage = MIB });
	table_init(&table, profile, &(struct fold_style){}, false);
	for (int order = 0; order < TABLE_ORDERS; order++) {
		table_sort(&table, order, 0);
		assert_text(table.rows.items[0].name, first[order]);
	}
}

TEST(each_link_of_the_servers_page_selects_its_row_alone)
{
	scoped_profile profile = nested_profile();
	scoped_table table = {};

	table_init(&table, profile, &(struct fold_style){}, false);
	table_sort(&table, ORDER_CPU, 0);
	assert_int_equal(table.rows.count, 5);

	scoped_free char *page = written_by(index_page_write(&table, "all", out));
	char *rest = page;

	vec_for_each(row, &table.rows) {
		scoped_profile selected = nested_profile();
		scoped(query_deinit) struct query query = {};
		struct error err;

		assert_non_null(rest = strstr(rest, "\"flame?"));
		rest += strlen("\"flame?");

		char *link = strsep(&rest, "\"");

		for (char *entity; (entity = strstr(link, "amp;"));)
			memset(entity, '&', strlen("amp;"));
		assert_int_equal(query_parse(&query, link, &err), 0);
		assert_int_equal(query_apply(&query, selected, &err), 0);
		assert_int_equal(selected->contexts.count, 1);
		assert_text(selected->contexts.items[0]->cgroup, row->labels.cgroup);
	}
}

static __attribute__((constructor)) void use_utf8(void)
{
	setlocale(LC_CTYPE, "C.UTF-8");
}

RUN_TESTS(T(folded_text_is_merged_marked_and_sorted),
	  T(the_table_counts_recursion_once_and_keeps_only_labels_that_agree),
	  T(a_pods_limit_covers_its_containers_own), T(quality_adds_up_across_profiles),
	  T(names_select_by_glob_prefix_and_namespace),
	  T(random_bytes_in_every_name_stay_text_in_every_format),
	  T(a_flame_graph_of_100000_stacks_is_under_2_mb), T(rows_sort_by_each_column),
	  T(a_long_name_is_cut_before_its_class_or_its_own_name),
	  T(each_link_of_the_servers_page_selects_its_row_alone),
	  T(columns_are_measured_and_cut_as_a_terminal_shows_them))
