/* The one table of options. Parsing, the help, the manual and the completions are made from it. */
#pragma once

#include "cli/option_values.h"
#include "cli/options.h"

#define OPTION_FIELD(member) offsetof(struct options, member)

struct option_spec {
	const char *name;
	char letter;
	const char *argument;
	unsigned int set;
	option_parser *parse;
	size_t field; /* its offset in struct options */
	const char *help;
};

/* The last has no name. */
extern const struct option_spec option_specs[];

/* Whether the command has it. Of two options with one name, a command has only the first. */
bool command_has_option(const struct command *command, const struct option_spec *spec);
