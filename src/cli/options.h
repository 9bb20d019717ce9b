/* Commands, and what their options are parsed into. The options are in option_table.c. */
#pragma once

#include "base/log.h"
#include "export/target.h"
#include "kernel/event.h"
#include "kernel/tuning.h"
#include "kubectl/cluster.h"
#include "profile/choose.h"
#include "profile/diff.h"
#include "profile/selector.h"
#include "profile/table.h"
#include "profile/time_options.h"

#define EXIT_USAGE 2

/* Each command accepts some of these sets. */
enum option_set {
	OPTIONS_GENERAL = 1 << 0,
	OPTIONS_SELECTION = 1 << 1,
	OPTIONS_SAMPLING = 1 << 2,
	OPTIONS_NAMES = 1 << 3,
	OPTIONS_SOURCE = 1 << 4,
	OPTIONS_STYLE = 1 << 5,
	OPTIONS_FULL_NAMES = 1 << 6,
	OPTIONS_TOP = 1 << 7,
	OPTIONS_ROWS = 1 << 8,
	OPTIONS_ALL = 1 << 9,
	OPTIONS_JSON = 1 << 10,
	OPTIONS_OUTPUT = 1 << 11,
	OPTIONS_RECORDER = 1 << 12,
	OPTIONS_DIRECTORY = 1 << 13,
	OPTIONS_ATTACH = 1 << 14,
	OPTIONS_SERVER = 1 << 15,
	OPTIONS_HOST = 1 << 16,
	OPTIONS_KIND = 1 << 17,
	OPTIONS_SIDES = 1 << 18,
	OPTIONS_MIX = 1 << 19, /* no options, but --memory may go with an event */
	OPTIONS_PUSH = 1 << 20,
	OPTIONS_PUSH_SOURCE = 1 << 21,
	OPTIONS_RECORD = 1 << 22,
	OPTIONS_CLUSTER = 1 << 23,
	/* No command accepts these two. They mark options of other sets. */
	OPTIONS_REMOTE = 1 << 24, /* with kubectl, nodes apply these and OPTIONS_SAMPLING */
	OPTIONS_SUBSET = 1 << 25, /* the selectors and --by, which a pusher's cursor belongs to */
};

#define OPTIONS_OF_A_VIEW                                                                          \
	(OPTIONS_GENERAL | OPTIONS_SELECTION | OPTIONS_SAMPLING | OPTIONS_NAMES | OPTIONS_SOURCE | \
	 OPTIONS_STYLE | OPTIONS_FULL_NAMES | OPTIONS_OUTPUT | OPTIONS_DIRECTORY | OPTIONS_ATTACH)

/* For inputs that the kubectl plugin has fetched. Zeroed for any others. */
struct remote_source {
	const char *subject;
	const char *reach; /* options that lead to the same cluster, each after a space */
	bool is_recorded;  /* they are from recorders, so their time can be asked for again */
};

struct options {
	struct selector selector; /* its cgroups are filled in from `cgroup_arguments` later */
	string_vec cgroup_arguments;
	string_vec debug_directories; /* absolute, and owned */
	const struct event *event;    /* NULL if not given */
	struct choice choice;
	struct time_range range, sides[SIDES];
	struct diff_options diff;
	struct buffer range_options; /* as they were typed, each after a space */
	struct tuning tuning;
	struct fold_style style;
	string_vec arguments, inputs;
	const char *output, *attach, *directory, *group, *listen, *token_file;
	char *host_root;	/* absolute */
	struct buffer settings; /* the options that define a recorder, each ending in a NUL */
	struct push_options push;
	struct buffer push_words;		  /* the options that gave that, as in `settings` */
	struct buffer remote_words, subset_words; /* the options with those marks, likewise */
	struct cluster_options cluster;
	struct remote_source remote;
	uint64_t keep, max_size; /* 0 if not given, as `frequency` is */
	char **command;		 /* after --; NULL for none */
	uint64_t duration;
	uint64_t frequency, max_rows;
	enum table_order order;
	bool has_duration, wait, once, json, all, quiet, verbose, help, drain, foreground;
	bool jvm_attach, no_jvm_attach, no_auth, no_push, stop_at_eof;
	bool writes_recording; /* which is never split by --by */
};

struct command {
	const char *program; /* NULL for ctrprof */
	const char *name, *summary, *examples;
	const char *arguments; /* for its usage line */
	size_t least_arguments, most_arguments;
	bool names_recorder; /* its argument does */
	unsigned int option_sets;
	bool parses_own_words; /* so it gets them all as its arguments */
	/* Returns the exit status, or a failure's negated, with `err` set. */
	int (*run)(struct options *options, struct error *err);
};

extern const struct command top_command, flame_command, folded_command, ps_command, doctor_command,
	record_command, diff_command, start_command, status_command, stop_command, serve_command,
	manual_command, completion_command, why_command, script_command, report_command,
	push_command, kubectl_command;

/* It ends with a NULL. */
extern const struct command *const commands[];

#define SELECTION_HELP                                                                             \
	"Names take globs. Repeating a selector widens the selection, and different ones\n"        \
	"narrow it. With none, the whole machine is selected.\n"

/* What follows the options. */
static inline const char *command_usage(const struct command *command)
{
	return command->arguments ?: command->option_sets & OPTIONS_SOURCE ? "[-- COMMAND...]" : "";
}

/* `argv` starts with the command's name, and must outlive `options`. */
int options_parse(struct options *options, const struct command *command, int argc, char **argv,
		  struct error *err);
void options_deinit(struct options *options);
/* Appends each word of a buffer such as `settings`, and then a NULL. */
void options_split_words(const struct buffer *words, string_vec *argv);

void options_print_help(const struct command *command, FILE *out);

static inline enum log_level options_log_level(const struct options *options)
{
	return options->verbose ? LOG_VERBOSE : options->quiet ? LOG_QUIET : LOG_NORMAL;
}

/* Whether stored frames that have no name are to be looked up again. */
static inline bool options_name_stored_frames(const struct options *options)
{
	return options->debug_directories.count || getenv("DEBUGINFOD_URLS");
}

static inline bool options_are_for_stored(const struct options *options)
{
	return options->inputs.count || options->attach;
}
