/* The one table of options, and what they are parsed into. */
#pragma once

#include "capture/tuning.h"
#include "profile/selector.h"
#include "profile/table.h"

#define EXIT_USAGE 2

/* Each command accepts some of these sets. */
enum option_set {
	OPTIONS_GENERAL = 1 << 0,
	OPTIONS_SELECTION = 1 << 1,
	OPTIONS_SAMPLING = 1 << 2,
	OPTIONS_TABLE = 1 << 3,
	OPTIONS_TOP = 1 << 4,
	OPTIONS_OUTPUT = 1 << 5,
};

struct options {
	struct selector selector; /* its cgroups are filled in from `cgroup_arguments` later */
	string_vec cgroup_arguments;
	string_vec debug_directories; /* absolute, and owned */
	struct tuning tuning;
	struct fold_style style;
	const char *output;
	char **command; /* after --; NULL for none */
	uint64_t duration;
	uint64_t frequency, max_rows;
	enum table_order order;
	bool has_duration, wait, once, json, all, quiet, verbose, help;
};

struct command {
	const char *name, *summary, *examples;
	unsigned int option_sets;
	/* Returns the exit status, or -1 with `err` set. */
	int (*run)(struct options *options, struct error *err);
};

extern const struct command top_command, flame_command, folded_command, ps_command, doctor_command;

/* `argv` starts with the command's name, and must outlive `options`. */
int options_parse(struct options *options, const struct command *command, int argc, char **argv,
		  struct error *err);
void options_deinit(struct options *options);
void options_print_help(const struct command *command, FILE *out);

/* 2, 1.5s, 500ms, 5m or 1h. */
bool options_parse_duration(const char *text, uint64_t *duration);
