#include "cli/options.h"

#include <ctype.h>
#include <getopt.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/near.h"
#include "base/text.h"
#include "base/values.h"
#include "recorder/archive.h"
#include "server/listener.h"

#define MAX_FREQUENCY 100000 /* the kernel's timer goes no faster */
#define HELP_COLUMN 28

static int parse_flag(void *field, const char *text, struct error *err)
{
	*(bool *)field = true;
	return 0;
}

static int parse_string(void *field, const char *text, struct error *err)
{
	*(const char **)field = text;
	return 0;
}

static int parse_strings(void *field, const char *text, struct error *err)
{
	vec_push((string_vec *)field, text);
	return 0;
}

static int parse_duration(void *field, const char *text, struct error *err)
{
	struct options *options = field;

	options->has_duration = true;
	return value_parse_duration(text, &options->duration)
		       ? 0
		       : error_set(
				 err,
				 "expected a time such as 2, 1.5s, 500ms or 5m, of at most a year");
}

static int parse_span(void *field, const char *text, struct error *err)
{
	return value_parse_duration(text, field) && *(uint64_t *)field
		       ? 0
		       : error_set(err, "expected a time such as 30m, 6h or 7d, of at most a year");
}

static int parse_size(void *field, const char *text, struct error *err)
{
	return value_parse_size(text, field) && *(uint64_t *)field
		       ? 0
		       : error_set(err, "expected a size such as 500K, 64M or 2G");
}

static int parse_time(void *field, const char *text, struct error *err)
{
	return time_bound_parse(field, text) ? 0 : error_set(err, "expected " TIME_BOUND_CHOICES);
}

static int parse_range(void *field, const char *text, struct error *err)
{
	if (!time_range_parse(field, text))
		return error_set(err, "expected FROM..TO, each " TIME_BOUND_CHOICES);
	return time_range_check_order(field, err)
		       ? error_set(err, "it must start before it ends: 10m is earlier than 5m")
		       : 0;
}

static int parse_requests(void *field, const char *text, struct error *err)
{
	scoped_free char *before = mem_strndup(text, strcspn(text, ","));
	const char *after = text_after(text + strlen(before), ",");
	uint64_t counts[SIDES];

	if (!after || !text_to_u64(before, &counts[BEFORE]) ||
	    !text_to_u64(after, &counts[AFTER]) || !counts[BEFORE] || !counts[AFTER])
		return error_set(err,
				 "expected how many each side served in all, such as 91000,64000");
	for (int side = 0; side < SIDES; side++)
		((double *)field)[side] = (double)counts[side];
	return 0;
}

static int parse_min_wait(void *field, const char *text, struct error *err)
{
	uint64_t time;

	if (!value_parse_duration(text, &time))
		return error_set(err, "expected a time such as 500us, 20ms or 1s");
	*(uint64_t *)field = time / MICROSECOND;
	return 0;
}

static int parse_count(uint64_t *value, const char *text, uint64_t most, struct error *err)
{
	if (text_to_u64(text, value) && *value && *value <= most)
		return 0;
	return error_set(err, "expected a whole number from 1 to %lu", most);
}

static int parse_frequency(void *field, const char *text, struct error *err)
{
	return parse_count(field, text, MAX_FREQUENCY, err);
}

static int parse_rows(void *field, const char *text, struct error *err)
{
	return parse_count(field, text, INT32_MAX, err);
}

static int parse_pid(void *field, const char *text, struct error *err)
{
	uint64_t pid;

	if (parse_count(&pid, text, INT32_MAX, err))
		return -1;
	vec_push((u64_vec *)field, pid);
	return 0;
}

static int parse_ns(void *field, const char *text, struct error *err)
{
	struct selector *selector = field;
	struct ns_selector ns;

	if (!ns_selector_parse(&ns, text))
		return error_set(
			err,
			"expected TYPE:INODE or TYPE:DEV:INODE, where TYPE is " NAMESPACE_TYPE_LIST);
	vec_push(&selector->namespaces, ns);
	return 0;
}

static int parse_by(void *field, const char *text, struct error *err)
{
	return grouping_parse(field, text) ? 0 : error_set(err, "expected " GROUPING_CHOICES);
}

static int parse_sort(void *field, const char *text, struct error *err)
{
	return table_order_parse(field, text)
		       ? 0
		       : error_set(err, "expected cpu, name, throttled, wait or memory");
}

static int parse_directory(void *field, const char *text, struct error *err)
{
	scoped_free char *path = realpath(text, NULL);
	struct stat st;

	if (!path || stat(path, &st))
		return error_errno(err, "open it");
	if (!S_ISDIR(st.st_mode))
		return error_set(err, "it is not a directory");
	vec_push((string_vec *)field, take_ptr(path));
	return 0;
}

static int parse_host_root(void *field, const char *text, struct error *err)
{
	scoped_vec string_vec paths = {};

	if (parse_directory(&paths, text, err))
		return -1;
	free(*(char **)field);
	*(const char **)field = paths.items[0];
	return 0;
}

static int parse_tune(void *field, const char *text, struct error *err)
{
	return tuning_parse(field, text, err);
}

static int choose_event(const struct event **field, const struct event *event, struct error *err)
{
	if (event && *field && *field != event)
		return error_set(
			err,
			"only one of --wall, --off-cpu and the events can be sampled at a time");
	*field = event;
	return event ? 0 : -1;
}

static int parse_event(void *field, const char *text, struct error *err)
{
	return choose_event(field, event_find(text, err), err);
}

static int parse_off_cpu(void *field, const char *text, struct error *err)
{
	return choose_event(field, &event_off_cpu, err);
}

static int parse_wall(void *field, const char *text, struct error *err)
{
	return choose_event(field, &event_wall, err);
}

#define FIELD(member) offsetof(struct options, member)
#define ALL_OPTIONS 0 /* the offset of the whole struct */

const struct option_spec option_specs[] = {
	{ "namespace", 'n', "NAME", OPTIONS_CLUSTER, parse_string, FIELD(cluster.kube_namespace),
	  "with kubectl: the namespace of the pods" },
	{ "all-namespaces", 'A', NULL, OPTIONS_CLUSTER, parse_flag, FIELD(cluster.all_namespaces),
	  "with kubectl and -l: look in every namespace" },
	{ "selector", 'l', "LABELS", OPTIONS_CLUSTER, parse_string, FIELD(cluster.selector),
	  "with kubectl: the pods with these labels" },
	{ "context", 0, "NAME", OPTIONS_CLUSTER, parse_string, FIELD(cluster.context),
	  "as for kubectl" },
	{ "kubeconfig", 0, "FILE", OPTIONS_CLUSTER, parse_string, FIELD(cluster.kubeconfig),
	  "as for kubectl" },
	{ "image", 0, "IMAGE", OPTIONS_CLUSTER, parse_string, FIELD(cluster.image),
	  "of temporary pods ($CTRPROF_IMAGE, or the DaemonSet's)" },
	{ "ctrprof-namespace", 0, "NAME", OPTIONS_CLUSTER, parse_string,
	  FIELD(cluster.own_namespace),
	  "of the DaemonSet and of temporary pods (" DEFAULT_OWN_NAMESPACE ")" },
	{ "max-nodes", 0, "COUNT", OPTIONS_CLUSTER, parse_rows, FIELD(cluster.max_nodes),
	  "sample at most this many nodes (" STRINGIFY(DEFAULT_MAX_NODES) ")" },
	{ "cgroup", 0, "PATH", OPTIONS_SELECTION, parse_strings, FIELD(cgroup_arguments),
	  "this cgroup and all below it" },
	{ "container", 0, "NAME|ID", OPTIONS_SELECTION, parse_strings,
	  FIELD(selector.names[SELECT_CONTAINER]), "a container, by name or the start of its id" },
	{ "pod", 0, "[NAMESPACE/]NAME", OPTIONS_SELECTION, parse_strings,
	  FIELD(selector.names[SELECT_POD]), "a Kubernetes pod" },
	{ "namespace", 0, "NAME", OPTIONS_SELECTION, parse_strings,
	  FIELD(selector.names[SELECT_KUBE_NAMESPACE]), "a Kubernetes namespace" },
	{ "ns", 0, "TYPE:[DEV:]INODE", OPTIONS_SELECTION, parse_ns, FIELD(selector),
	  "a kernel namespace" },
	{ "pid", 0, "PID", OPTIONS_SELECTION, parse_pid, FIELD(selector.pids), "a process" },
	{ "exclude", 0, "GROUP", OPTIONS_SELECTION, parse_strings, FIELD(selector.excludes),
	  "leave this group out" },
	{ "by", 0, "KIND", OPTIONS_SELECTION, parse_by, FIELD(style.grouping),
	  "container, pod, namespace, service, image, cgroup, host, process, thread, ns:TYPE" },
	{ "wait", 0, NULL, OPTIONS_SELECTION, parse_flag, FIELD(wait),
	  "what is selected may be yet to start" },
	{ "duration", 'd', "TIME", OPTIONS_SOURCE, parse_duration, ALL_OPTIONS,
	  "2, 1.5s, 500ms, 5m; 0 is until a signal" },
	{ "frequency", 'F', "HZ", OPTIONS_SAMPLING, parse_frequency, FIELD(frequency),
	  "samples a second on each CPU (99; for a recorder, 19)" },
	{ "wall", 0, NULL, OPTIONS_SAMPLING | OPTIONS_KIND, parse_wall, FIELD(event),
	  "CPU time and waits together" },
	{ "off-cpu", 0, NULL, OPTIONS_SAMPLING | OPTIONS_KIND, parse_off_cpu, FIELD(event),
	  "time off the CPU, with the reason for it" },
	{ "memory", 0, NULL, OPTIONS_SAMPLING | OPTIONS_KIND, parse_flag, FIELD(choice.memory),
	  "bytes still held, by the stack that first touched them" },
	{ "wakers", 0, NULL, OPTIONS_SAMPLING, parse_flag, FIELD(choice.wakers),
	  "who ended each wait, and who had the CPU" },
	{ "min-wait", 0, "TIME", OPTIONS_SAMPLING | OPTIONS_KIND, parse_min_wait,
	  FIELD(choice.min_wait), "only waits at least this long" },
	{ "event", 'e', "NAME", OPTIONS_SAMPLING | OPTIONS_KIND, parse_event, FIELD(event),
	  "cpu-clock (default), page-faults, cycles, ..." },
	{ "jvm-attach", 0, NULL, OPTIONS_SAMPLING, parse_flag, FIELD(jvm_attach),
	  "ask JVMs whose frames are not walked for their methods' names" },
	{ "no-jvm-attach", 0, NULL, OPTIONS_SAMPLING, parse_flag, FIELD(no_jvm_attach),
	  "never do that" },
	{ "input", 'i', "FILE", OPTIONS_SOURCE | OPTIONS_PUSH_SOURCE, parse_strings, FIELD(inputs),
	  "read pprof or folded text; repeat to merge" },
	{ "attach", 0, "NAME", OPTIONS_ATTACH, parse_string, FIELD(attach),
	  "read what a recorder holds" },
	{ "since", 0, "TIME", OPTIONS_SOURCE, parse_time, FIELD(range.since),
	  "with -i or --attach: from 10m ago, 14:05, RFC 3339, or +2.5s" },
	{ "until", 0, "TIME", OPTIONS_SOURCE, parse_time, FIELD(range.until),
	  "with -i or --attach: up to this time" },
	{ "before", 0, "FROM..TO", OPTIONS_SIDES, parse_range, FIELD(sides[BEFORE]),
	  "the time range of the first side" },
	{ "after", 0, "FROM..TO", OPTIONS_SIDES, parse_range, FIELD(sides[AFTER]),
	  "the time range of the second" },
	{ "relative-to", 0, "FUNCTION", OPTIONS_SIDES, parse_string, FIELD(diff.relative_to),
	  "scale AFTER so that this function, which did not change, is as in BEFORE" },
	{ "requests", 0, "BEFORE,AFTER", OPTIONS_SIDES, parse_requests, FIELD(diff.requests),
	  "scale AFTER to as many requests as BEFORE served" },
	{ "drain", 0, NULL, OPTIONS_SOURCE, parse_flag, FIELD(drain),
	  "with --attach: consume what is returned" },
	{ "keep", 0, "TIME", OPTIONS_RECORDER, parse_span, FIELD(keep),
	  "how long samples are kept (default 1h)" },
	{ "max-size", 0, "SIZE", OPTIONS_RECORDER, parse_size, FIELD(max_size),
	  "how much is stored (default 256M)" },
	{ "group", 0, "GROUP", OPTIONS_RECORDER, parse_string, FIELD(group),
	  "let this Unix group attach, read-only" },
	{ "foreground", 0, NULL, OPTIONS_RECORDER, parse_flag, FIELD(foreground),
	  "be the daemon, for systemd or Kubernetes" },
	{ "no-push", 0, NULL, OPTIONS_RECORDER, parse_flag, FIELD(no_push),
	  "do not go on pushing as it did before" },
	{ "listen", 0, "ADDRESS", OPTIONS_SERVER, parse_string, FIELD(listen),
	  "ADDRESS:PORT (" DEFAULT_LISTEN "), or a socket's path" },
	{ "token-file", 0, "FILE", OPTIONS_SERVER, parse_string, FIELD(token_file),
	  "requests must give the token in this file" },
	{ "no-auth", 0, NULL, OPTIONS_SERVER, parse_flag, FIELD(no_auth),
	  "let anyone who can reach the address ask" },
	{ "pyroscope", 0, "URL", OPTIONS_PUSH, parse_string, FIELD(push.pyroscope),
	  "push to the Pyroscope at this base address" },
	{ "otlp", 0, "URL", OPTIONS_PUSH, parse_string, FIELD(push.otlp),
	  "push OTLP profiles over HTTP to this base address" },
	{ "token-file", 0, "FILE", OPTIONS_PUSH, parse_string, FIELD(push.token_file),
	  "push with this bearer token, or password of the URL's user" },
	{ "tenant", 0, "NAME", OPTIONS_PUSH, parse_string, FIELD(push.tenant),
	  "push with this X-Scope-OrgID" },
	{ "header", 0, "HEADER", OPTIONS_PUSH, parse_strings, FIELD(push.headers),
	  "push with 'Name: value', or with each line of @FILE" },
	{ "ca-file", 0, "FILE", OPTIONS_PUSH, parse_string, FIELD(push.ca_file),
	  "trust these CAs, in place of the system's" },
	{ "label", 0, "KEY=VALUE", OPTIONS_PUSH, parse_strings, FIELD(push.labels),
	  "add this to all that is pushed" },
	{ "push-interval", 0, "TIME", OPTIONS_PUSH, parse_span, FIELD(push.interval),
	  "the time that each pushed profile covers (10s)" },
	{ "push-timeout", 0, "TIME", OPTIONS_PUSH, parse_span, FIELD(push.timeout),
	  "how long the server may be silent (30s)" },
	{ "push-max-age", 0, "TIME", OPTIONS_PUSH, parse_span, FIELD(push.max_age),
	  "push nothing older (for Pyroscope, 59m)" },
	{ "once", 0, NULL, OPTIONS_PUSH_SOURCE, parse_flag, FIELD(once),
	  "push what is stored, and exit" },
	{ "stop-at-eof", 0, NULL, OPTIONS_RECORD, parse_flag, FIELD(stop_at_eof),
	  "stop sampling when the pipe on standard input is closed" },
	{ "dir", 0, "DIR", OPTIONS_DIRECTORY, parse_string, FIELD(directory),
	  "where recorders are (" DEFAULT_ARCHIVES ")" },
	{ "lines", 0, NULL, OPTIONS_STYLE, parse_flag, FIELD(style.lines),
	  "add file and line to each frame" },
	{ "threads", 0, NULL, OPTIONS_STYLE, parse_flag, FIELD(style.threads),
	  "add a frame with the thread's name" },
	{ "full-names", 0, NULL, OPTIONS_FULL_NAMES, parse_flag, FIELD(style.full_names),
	  "keep C++ parameters and Rust hashes" },
	{ "debug-dir", 0, "DIR", OPTIONS_NAMES, parse_directory, FIELD(debug_directories),
	  "look for debug files here too" },
	{ "tune", 0, "KEY=NUMBER", OPTIONS_NAMES, parse_tune, FIELD(tuning),
	  "set a size or a time limit" },
	{ "once", 0, NULL, OPTIONS_TOP, parse_flag, FIELD(once), "print one table and exit" },
	{ "rows", 'n', "COUNT", OPTIONS_ROWS, parse_rows, FIELD(max_rows),
	  "show at most this many rows" },
	{ "sort", 0, "KEY", OPTIONS_TOP, parse_sort, FIELD(order),
	  "cpu (default), name, throttled, wait or memory" },
	{ "json", 0, NULL, OPTIONS_JSON, parse_flag, FIELD(json), "print one JSON array" },
	{ "all", 'a', NULL, OPTIONS_ALL, parse_flag, FIELD(all),
	  "list idle pause containers and plain cgroups too" },
	{ "output", 'o', "FILE", OPTIONS_OUTPUT, parse_string, FIELD(output),
	  "write to FILE; - is stdout" },
	{ "host-root", 0, "DIR", OPTIONS_SELECTION | OPTIONS_HOST, parse_host_root,
	  FIELD(host_root), "in a container, where the node's files are" },
	{ "quiet", 'q', NULL, OPTIONS_GENERAL, parse_flag, FIELD(quiet),
	  "no progress and no summary" },
	{ "verbose", 'v', NULL, OPTIONS_GENERAL, parse_flag, FIELD(verbose),
	  "say why samples were lost, truncated or unnamed" },
	{ "help", 'h', NULL, OPTIONS_GENERAL, parse_flag, FIELD(help), "print this help" },
	{},
};

bool command_has_option(const struct command *command, const struct option_spec *spec)
{
	const struct option_spec *first = option_specs;

	while (first < spec &&
	       (!(first->set & command->option_sets) || strcmp(first->name, spec->name) != 0))
		first++;
	return first == spec && (spec->set & command->option_sets);
}

/* What getopt returns for a long option. */
static int code_of(const struct option_spec *spec)
{
	return 256 + (int)(spec - option_specs);
}

/* Of two options with one letter, the first has it. */
static const struct option_spec *spec_for(const struct command *command, int code)
{
	for (const struct option_spec *spec = option_specs; code && spec->name; spec++)
		if ((code_of(spec) == code || spec->letter == code) &&
		    command_has_option(command, spec))
			return spec;
	return NULL;
}

static int unknown_option(const struct command *command, const char *word, struct error *err)
{
	scoped_free char *typed = text_after(word, "--") ? mem_strndup(word, strcspn(word, "="))
							 : mem_printf("-%c", optopt);
	scoped_near near = { .wanted = typed };

	for (size_t i = 0; typed[1] == '-' && option_specs[i].name; i++) {
		scoped_free char *name = mem_printf("--%s", option_specs[i].name);

		if ((option_specs[i].set & command->option_sets) && text_distance(typed, name) <= 2)
			near_offer(&near, name);
	}
	error_format(err, 0, "%s has no option %s", command->name, typed);
	near_hint(&near, err);
	return -1;
}

/* A daemon that takes over may start in another directory. Symlinks stay, as a secret's change. */
static void add_push_word(struct options *options, const struct option_spec *spec, const char *text)
{
	const char *path = spec->field == FIELD(push.headers) ? text_after(text, "@")
			   : !strcmp(spec->argument ?: "", "FILE") ? text
								   : NULL;
	scoped_free char *directory = path && *path != '/' ? getcwd(NULL, 0) : NULL;

	if (directory)
		buffer_printf(&options->push_words, "--%s=%.*s%s/%s%c", spec->name,
			      (int)(path - text), text, directory, path, 0);
	else
		buffer_printf(&options->push_words, "--%s=%s%c", spec->name, text, 0);
}

static int apply(struct options *options, const struct option_spec *spec, const char *text,
		 struct error *err)
{
	struct error cause;

	if (spec->argument && !*text)
		return error_set(err, "--%s needs %s, and was given an empty one", spec->name,
				 spec->argument);
	if (spec->parse((char *)options + spec->field, text, &cause))
		return error_set(err, "--%s%s%s: %s", spec->name, text ? " " : "", text ?: "",
				 cause.text);

	if (spec->set == OPTIONS_PUSH) {
		add_push_word(options, spec, text ?: "");
		return 0;
	}
	if (spec->parse == parse_time)
		text_add_option(&options->range_options, spec->name, text);
	/* A daemon that takes over may start in another directory. */
	if (spec->parse == parse_directory)
		text = vec_last(&options->debug_directories);
	if (spec->parse == parse_host_root)
		text = options->host_root;
	if (!(spec->set & (OPTIONS_GENERAL | OPTIONS_DIRECTORY)) &&
	    spec->field != FIELD(foreground) && spec->field != FIELD(no_push))
		buffer_printf(&options->settings, "--%s%s%s%c", spec->name, text ? "=" : "",
			      text ?: "", 0);
	return 0;
}

/* What follows "--" is a command to run, for those that can; else more arguments. */
static int take_rest(struct options *options, const struct command *command, char **rest,
		     bool after_dashes, struct error *err)
{
	if (!(command->option_sets & OPTIONS_SOURCE)) {
		for (; *rest; rest++)
			vec_push(&options->arguments, *rest);
		return 0;
	}
	if (!*rest)
		return after_dashes ? error_set(err, "-- needs a command after it") : 0;
	if (options->cgroup_arguments.count || !selector_is_empty(&options->selector))
		return error_set(
			err,
			"a command is its own selection: leave out the selectors, or the command");
	options->command = rest;
	return 0;
}

static int check_arguments(const struct options *options, const struct command *command,
			   struct error *err)
{
	const string_vec *arguments = &options->arguments;
	const char *recorder =
		command->names_recorder && arguments->count ? arguments->items[0] : options->attach;

	if (arguments->count < command->least_arguments)
		return error_set(err, "%s needs %s", command->name, command->arguments);
	if (arguments->count > command->most_arguments) {
		error_format(err, 0, "unexpected argument '%s'",
			     arguments->items[command->most_arguments]);
		if (command->option_sets & OPTIONS_SOURCE && !command->arguments)
			error_hint(
				err,
				"select a container with --container, read a file with -i, or put -- before a command to run");
		return -1;
	}
	if (recorder && !archive_name_is_valid(recorder))
		return error_set(
			err,
			"a recorder's name is up to 64 letters, digits, _ and -, which '%s' is not",
			recorder);
	return 0;
}

static int check_source(const struct options *options, const struct command *command,
			struct error *err)
{
	const struct selector *selector = &options->selector;

	if (options->choice.memory && choice_event(&options->choice) &&
	    !(command->option_sets & OPTIONS_MIX))
		return error_set(
			err,
			"%s shows memory or time, not both: `record --wall --memory` keeps both, and -i chooses",
			command->name);

	if (!!options->command + !!options->inputs.count + !!options->attach > 1)
		return error_set(err, "give only one source: -i, --attach or a command");
	if (!options->attach && options->drain)
		return error_set(err, "--drain goes with --attach");
	if (!options_are_for_stored(options) && !(command->option_sets & OPTIONS_CLUSTER) &&
	    time_range_is_set(&options->range))
		return error_set(err, "--since and --until go with --attach or -i");
	if (time_range_check_order(&options->range, err))
		return -1;
	if (options->event && !options->event->with_waits &&
	    (options->choice.wakers || options->choice.min_wait))
		return error_set(
			err,
			"--wakers and --min-wait go with --wall or --off-cpu, and not with -e");
	if (options->drain && (options->cgroup_arguments.count || !selector_is_empty(selector) ||
			       selector->excludes.count))
		return error_set(
			err,
			"--drain consumes whole intervals, so it takes no selectors: drain with `record`, and select with -i");
	return 0;
}

int options_parse(struct options *options, const struct command *command, int argc, char **argv,
		  struct error *err)
{
	struct option longs[ARRAY_SIZE(option_specs)] = {}, *next = longs;
	scoped_buffer letters = {};
	int code, word;

	*options = (struct options){};
	if (command->parses_own_words) {
		vec_append(&options->arguments, argv + 1, argc - 1);
		return 0;
	}
	buffer_add_string(&letters, "-:");
	for (const struct option_spec *spec = option_specs; spec->name; spec++) {
		if (!command_has_option(command, spec))
			continue;
		*next++ =
			(struct option){ spec->name, spec->argument != NULL, NULL, code_of(spec) };
		if (spec->letter)
			buffer_printf(&letters, "%c%s", spec->letter, spec->argument ? ":" : "");
	}

	optind = 0;
	while (word = MAX(optind, 1),
	       (code = getopt_long(argc, argv, letters.items, longs, NULL)) != -1) {
		if (code == 1) {
			vec_push(&options->arguments, optarg);
			continue;
		}

		const struct option_spec *spec =
			spec_for(command, code == ':' || code == '?' ? optopt : code);

		if (!spec)
			return unknown_option(command, argv[word], err);
		if (code == ':' || code == '?')
			return error_set(err, "--%s takes %s", spec->name,
					 spec->argument ?: "no value");
		if (apply(options, spec, optarg, err))
			return -1;
	}
	options->selector.grouping = options->style.grouping;
	options->style.wakers = options->choice.wakers;
	options->choice.event = options->event ? options->event->name : NULL;
	if (options->help)
		return 0;
	return take_rest(options, command, argv + optind, optind > word, err) ?: check_arguments(options, command, err) ?: check_source(options, command, err);
}

void options_deinit(struct options *options)
{
	vec_for_each(path, &options->debug_directories)
		free((char *)*path);
	free(options->host_root);
	vec_free(&options->debug_directories);
	vec_free(&options->cgroup_arguments);
	vec_free(&options->arguments);
	vec_free(&options->inputs);
	vec_free(&options->settings);
	vec_free(&options->push_words);
	vec_free(&options->push.headers);
	vec_free(&options->push.labels);
	vec_free(&options->range_options);
	selector_deinit(&options->selector);
}

void options_split_words(const struct buffer *words, string_vec *argv)
{
	for (size_t at = 0; at < words->count; at += strlen(words->items + at) + 1)
		vec_push(argv, words->items + at);
	vec_push(argv, NULL);
}

void options_print_help(const struct command *command, FILE *out)
{
	fprintf(out, "Usage: %s %s [OPTIONS] %s\n\n%c%s.\n\nOptions:\n",
		command->program ?: "ctrprof", command->name, command_usage(command),
		toupper(command->summary[0]), command->summary + 1);
	for (const struct option_spec *spec = option_specs; spec->name; spec++) {
		scoped_buffer usage = {};

		if (!command_has_option(command, spec))
			continue;
		buffer_printf(&usage, spec_for(command, spec->letter) == spec ? "-%c, " : "    ",
			      spec->letter);
		buffer_printf(&usage, "--%s %s", spec->name, spec->argument ?: "");
		fprintf(out, "  %-*s %s\n", HELP_COLUMN - 1, usage.items, spec->help);
	}
	if (command->option_sets & OPTIONS_SELECTION)
		fputs("\n" SELECTION_HELP, out);
	fprintf(out, "\nExamples:\n%s", command->examples);
}
