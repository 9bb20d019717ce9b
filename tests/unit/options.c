#include "cli/options.h"

#include "base/clock.h"
#include "unit.h"

TEST(durations)
{
	static const char *const wrong[] = { "",    "-1",	 "1e3",		"0x10",
					     "inf", "1 s",	 "1.2.3",	".",
					     "5d",  "99999999h", "0.0000000001" };
	uint64_t duration;

	assert_true(options_parse_duration("1.5s", &duration) && duration == 1500 * MILLISECOND);
	assert_true(options_parse_duration("2", &duration) && duration == 2 * SECOND);
	assert_true(options_parse_duration("500ms", &duration) && duration == 500 * MILLISECOND);
	assert_true(options_parse_duration("5m", &duration) && duration == 300 * SECOND);
	assert_true(options_parse_duration("0", &duration) && duration == 0);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(options_parse_duration(wrong[i], &duration));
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
						.option_sets = OPTIONS_GENERAL | OPTIONS_SELECTION |
							       OPTIONS_SAMPLING | OPTIONS_OUTPUT };
	static char copy[256], *argv[32];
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

RUN_TESTS(T(durations), T(namespace_selectors), T(command_lines))
