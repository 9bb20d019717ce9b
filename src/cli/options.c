#include "cli/options.h"

#include <ctype.h>
#include <getopt.h>

#include "base/near.h"
#include "base/text.h"
#include "cli/option_table.h"
#include "recorder/archive.h"

#define HELP_COLUMN 28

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

static void add_word(struct buffer *words, const struct option_spec *spec, const char *text)
{
	buffer_printf(words, "--%s%s%s%c", spec->name, text ? "=" : "", text ?: "", 0);
}

/* A daemon that takes over may start in another directory. Symlinks stay, as a secret's change. */
static void add_push_word(struct options *options, const struct option_spec *spec, const char *text)
{
	const char *path = spec->field == OPTION_FIELD(push.headers) ? text_after(text, "@")
			   : !strcmp(spec->argument ?: "", "FILE") ? text
								   : NULL;
	scoped_free char *directory = path && *path != '/' ? getcwd(NULL, 0) : NULL;

	if (directory)
		buffer_printf(&options->push_words, "--%s=%.*s%s/%s%c", spec->name,
			      (int)(path - text), text, directory, path, 0);
	else
		add_word(&options->push_words, spec, text);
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
	if (spec->parse == option_parse_time)
		text_add_option(&options->range_options, spec->name, text);
	/* A daemon that takes over may start in another directory. */
	if (spec->parse == option_parse_directory)
		text = vec_last(&options->debug_directories);
	if (spec->parse == option_parse_host_root)
		text = options->host_root;
	if (!(spec->set & (OPTIONS_GENERAL | OPTIONS_DIRECTORY)) &&
	    spec->field != OPTION_FIELD(foreground) && spec->field != OPTION_FIELD(no_push))
		add_word(&options->settings, spec, text);
	if (spec->set & (OPTIONS_SAMPLING | OPTIONS_REMOTE))
		add_word(&options->remote_words, spec, text);
	if (spec->set & OPTIONS_SUBSET)
		add_word(&options->subset_words, spec, text);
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
	scoped_vec VEC(struct option) longs = {};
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
		vec_push(&longs, (struct option){ spec->name, spec->argument != NULL, NULL,
						  code_of(spec) });
		if (spec->letter)
			buffer_printf(&letters, "%c%s", spec->letter, spec->argument ? ":" : "");
	}
	vec_push(&longs, (struct option){});

	optind = 0;
	while (word = MAX(optind, 1),
	       (code = getopt_long(argc, argv, letters.items, longs.items, NULL)) != -1) {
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
	vec_free(&options->remote_words);
	vec_free(&options->subset_words);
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
