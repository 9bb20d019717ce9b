#include "cli/options.h"

#include "base/clock.h"
#include "base/values.h"
#include "unit.h"

TEST(durations)
{
	static const char *const wrong[] = { "",    "-1",	 "1e3",		"0x10",
					     "inf", "1 s",	 "1.2.3",	".",
					     "5w",  "99999999h", "0.0000000001" };
	uint64_t duration;

	assert_true(value_parse_duration("1.5s", &duration) && duration == 1500 * MILLISECOND);
	assert_true(value_parse_duration("2", &duration) && duration == 2 * SECOND);
	assert_true(value_parse_duration("500ms", &duration) && duration == 500 * MILLISECOND);
	assert_true(value_parse_duration("5m", &duration) && duration == 300 * SECOND);
	assert_true(value_parse_duration("0", &duration) && duration == 0);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(value_parse_duration(wrong[i], &duration));
}

TEST(times_and_sizes)
{
	const uint64_t now = 1769868300 * SECOND; /* 2026-01-31 14:05:00 UTC */
	uint64_t value;

	setenv("TZ", "UTC-1", 1);
	tzset();
	assert_true(value_parse_time("10m", now, &value) && value == now - 600 * SECOND);
	assert_true(value_parse_time("15:00", now, &value) && value == now - 300 * SECOND);
	assert_true(value_parse_time("15:05:01", now, &value) && value == now - 86399 * SECOND);
	assert_true(value_parse_time("2026-01-31T14:05:00Z", now, &value) && value == now);
	assert_true(value_parse_time("2026-01-31T09:05:00.5-05:00", now, &value) &&
		    value == now + SECOND / 2);
	assert_true(value_parse_time("2026-01-31 15:05", now, &value) && value == now);
	assert_false(value_parse_time("25:00", now, &value) ||
		     value_parse_time("2026-01-31", now, &value) ||
		     value_parse_time("2026-01-31T14:05:00Y", now, &value));
	assert_true(value_parse_size("1.5MiB", &value) && value == 1536 * KIB);
	assert_false(value_parse_size("5 apples", &value));
}

TEST(namespace_selectors)
{
	static const char *const wrong[] = { "pid",    "pid:",		 "pid:0",
					     "pid:[",  "pid:[]",	 "pid:1:2:3",
					     "pids:1", "pid:4294967296", ":1" };
	struct ns_selector ns;

	assert_true(ns_selector_parse(&ns, "net:4:7") && ns.type == NAMESPACE_NET && ns.dev == 4 &&
		    ns.ino == 7);
	assert_true(ns_selector_parse(&ns, "pid:[7]") && ns.type == NAMESPACE_PID && !ns.dev &&
		    ns.ino == 7);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(ns_selector_parse(&ns, wrong[i]));
}

/* Returns the error's text, or NULL. `line` is split at spaces. */
static const char *parse(struct options *options, const char *line)
{
	static const struct command command = { .name = "folded",
						.option_sets = OPTIONS_OF_A_VIEW };
	static char copy[256], *argv[48];
	static struct error err;
	int argc = 0;

	snprintf(copy, sizeof(copy), "folded %s", line);
	for (char *rest = copy; (argv[argc] = strsep(&rest, " "));)
		argc++;
	options_deinit(options);
	return options_parse(options, &command, argc, argv, &err) ? err.text : NULL;
}

TEST(command_lines)
{
	scoped(options_deinit) struct options options = {};

	assert_null(parse(&options, "-qF999 --pod a --pod=b --by ns:net --tune counts=5"));
	assert_true(options.quiet && options.frequency == 999 && options.tuning.counts == 5 &&
		    !options.has_duration);
	assert_int_equal(options.selector.names[SELECT_POD].count, 2);
	assert_int_equal(options.selector.grouping.ns_type, NAMESPACE_NET);

	assert_null(parse(&options, "-o -- -- ls -l"));
	assert_string_equal(options.output, "--");
	assert_string_equal(options.command[1], "-l");

	assert_non_null(
		strstr(parse(&options, "--attach a --drain --pod b"), "takes no selectors"));
	assert_non_null(strstr(parse(&options, "--attach ../a"), "name is up to"));
	assert_non_null(strstr(parse(&options, "--since 5m"), "go with --attach"));
	assert_text(parse(&options, "-F"), "--frequency takes HZ");
	assert_text(parse(&options, "--lines=3"), "--lines takes no value");
	assert_text(parse(&options, "-qn 3"), "folded has no option -n");
	assert_text(parse(&options, "--json"), "folded has no option --json");
	assert_text(parse(&options, "--"), "-- needs a command after it");
	assert_text(parse(&options, "-F 0"),
		    "--frequency 0: expected a whole number from 1 to 100000");
	assert_non_null(strstr(parse(&options, "-o -- web"), "unexpected argument 'web'"));
	assert_non_null(strstr(parse(&options, "--cgroup="), "empty"));
}

/* A cursor's file is named after the subset, so a change would make pushers start again. */
TEST(selectors_and_options_for_nodes_are_kept_apart)
{
	static const char subset[] = "--cgroup=/a\0--container=b\0--pod=c\0--namespace=d\0"
				     "--ns=net:1\0--pid=2\0--exclude=e\0--by=pod";
	static const char remote[] = "--cgroup=/a\0--container=b\0--ns=net:1\0--pid=2\0"
				     "--frequency=9\0--wall\0--tune=counts=5";
	scoped(options_deinit) struct options options = {};

	assert_null(parse(&options, "--cgroup /a --container b --pod c --namespace d --ns net:1 "
				    "--pid 2 --exclude e --by pod --wait --host-root / -i f "
				    "-F9 --wall --tune counts=5 --lines"));
	assert_int_equal(options.subset_words.count, sizeof(subset));
	assert_memory_equal(options.subset_words.items, subset, sizeof(subset));
	assert_int_equal(options.remote_words.count, sizeof(remote));
	assert_memory_equal(options.remote_words.items, remote, sizeof(remote));
}

RUN_TESTS(T(durations), T(times_and_sizes), T(namespace_selectors), T(command_lines),
	  T(selectors_and_options_for_nodes_are_kept_apart))
