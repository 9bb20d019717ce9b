/* The manual page and the shells' completions, all made from the table of options. */
#include <ctype.h>

#include "cli/option_table.h"

#define for_each_command(command)                                                                  \
	for (const struct command *const *command = commands; *command; command++)

#define for_each_option(spec, sets)                                                                \
	for (const struct option_spec *spec = option_specs; spec->name; spec++)                    \
		if (spec->set & (sets))

static void put_roff(const char *text)
{
	for (; *text; text++)
		if (*text == '-' || *text == '\'' || *text == '\\')
			fputs(*text == '-' ? "\\-" : *text == '\'' ? "\\(aq" : "\\e", stdout);
		else
			putchar(*text);
}

static void put_roff_command(const struct command *command)
{
	printf(".SS %s %s\n%c", command->name, command_usage(command), toupper(*command->summary));
	put_roff(command->summary + 1);
	puts(".\n.PP\n.nh\n.ad l\nOptions:");
	for_each_option(spec, command->option_sets)
	{
		fputs("\\-\\-", stdout);
		put_roff(spec->name);
		putchar('\n');
	}
	puts(".PP\n.EX");
	put_roff(command->examples);
	puts(".EE");
}

static int print_manual(struct options *options, struct error *err)
{
	puts(".TH CTRPROF 8 \"\" \"ctrprof " VERSION "\"\n"
	     ".SH NAME\nctrprof \\- profile containers with eBPF\n"
	     ".SH SYNOPSIS\n.B ctrprof\n.I COMMAND\n.RI [ OPTIONS ]\n"
	     ".SH DESCRIPTION\n.B ctrprof\n"
	     "shows which container, and which code in it, uses the CPU or waits.\n"
	     "It needs no server, no rebuild and no restart.\n"
	     "Sampling needs root; reading a recording does not.\n.PP\n" SELECTION_HELP
	     ".SH COMMANDS");
	for_each_command(command) put_roff_command(*command);
	puts(".SH OPTIONS");
	for_each_option(spec, ~0U)
	{
		printf(spec->letter ? ".TP\n\\fB\\-%c\\fR, " : ".TP\n", spec->letter);
		fputs("\\fB\\-\\-", stdout);
		put_roff(spec->name);
		printf("\\fR \\fI%s\\fR\n\\&", spec->argument ?: "");
		put_roff(spec->help);
		putchar('\n');
	}
	puts(".SH EXIT STATUS\n0 for success, 1 for a failure, 2 for wrong usage.\n"
	     "With a command to run, that command's.\n"
	     ".SH ENVIRONMENT\n.TP\n.B DEBUGINFOD_URLS\nServers to ask for debug files.\n"
	     ".TP\n.BR https_proxy \", \" http_proxy \", \" all_proxy \", \" no_proxy\nHow to reach them.\n"
	     ".TP\n.BR SSL_CERT_FILE \", \" SSL_CERT_DIR\nThe CAs to trust, in place of the system's.\n"
	     ".TP\n.B CTRPROF_HOST\nThe node's name, in place of the host name.\n"
	     ".TP\n.B CTRPROF_IMAGE\nThe image of the kubectl plugin's temporary pods.\n"
	     ".TP\n.B NO_COLOR\nTurns off the colours of\n.BR top .\n"
	     ".SH SEE ALSO\n.BR perf (1),\nand the full manual in\n.IR /usr/share/doc/ctrprof .");
	return 0;
}

/* The words that an option takes, or NULL. */
static char *choices_of(const struct option_spec *spec)
{
	struct buffer words = {};

	for (size_t i = 0; spec->letter == 'e' && event_at(i); i++)
		buffer_printf(&words, "%s%s", i ? " " : "", event_at(i)->name);
	for (int i = 0; !strcmp(spec->name, "sort") && i < TABLE_ORDERS; i++)
		buffer_printf(&words, "%s%s", i ? " " : "", table_order_name(i));
	for (int by = 0; !strcmp(spec->name, "by") && by < BY_NS; by++)
		buffer_printf(&words, "%s%s", by ? " " : "",
			      grouping_name(&(struct grouping){ .by = by }));
	return words.items;
}

static bool takes_path(const struct option_spec *spec)
{
	return !strcmp(spec->argument, "FILE") || !strcmp(spec->argument, "DIR");
}

static void print_bash(void)
{
	puts("# bash completion for ctrprof\n_ctrprof() {\n\tlocal words=\n\n\tif ((COMP_CWORD == 1)); then");
	fputs("\t\twords='--help --version", stdout);
	for_each_command(command) printf(" %s", (*command)->name);
	puts("'\n\telif [[ $2 == -* ]]; then\n\t\tcase ${COMP_WORDS[1]} in");
	for_each_command(command)
	{
		printf("\t\t%s) words='", (*command)->name);
		for_each_option(spec, (*command)->option_sets) printf(" --%s", spec->name);
		puts("' ;;");
	}
	puts("\t\tesac\n\telse\n\t\tcase $3 in");
	for_each_option(spec, ~0U)
	{
		scoped_free char *choices = choices_of(spec);

		if (!spec->argument || takes_path(spec))
			continue;
		printf(spec->letter ? "\t\t-%c | " : "\t\t", spec->letter);
		printf("--%s) words='%s ' ;;\n", spec->name, choices ?: "");
	}
	puts("\t\tesac\n\tfi\n\t[[ -z $words ]] || compopt +o default 2>/dev/null\n"
	     "\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
	     "complete -o default -F _ctrprof ctrprof");
}

/* Inside single quotes, and inside a specification. */
static void put_zsh(const char *text)
{
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf(strchr("[]:\\", *text) ? "\\%c" : "%c", *text);
}

static void put_zsh_option(const struct option_spec *spec, const char *name)
{
	scoped_free char *choices = choices_of(spec);

	printf(" \\\n\t\t'*%s%s[", name, !spec->argument ? "" : name[1] == '-' ? "=" : "+");
	put_zsh(spec->help);
	putchar(']');
	if (spec->argument) {
		putchar(':');
		put_zsh(spec->argument);
		printf(choices ? ":(%s)" : takes_path(spec) ? ":_files" : ": ", choices);
	}
	putchar('\'');
}

static void print_zsh(void)
{
	puts("#compdef ctrprof\n\nlocal -a subcommands=(");
	for_each_command(command)
	{
		printf("\t'%s:", (*command)->name);
		put_zsh((*command)->summary);
		puts("'");
	}
	puts(")\n\nif ((CURRENT == 2)); then\n\t_describe command subcommands\n\treturn\nfi\n"
	     "shift words\n((CURRENT--))\ncase $words[1] in");
	for_each_command(command)
	{
		printf("%s)\n\t_arguments -S '*:file:_files'", (*command)->name);
		for_each_option(spec, (*command)->option_sets)
		{
			scoped_free char *name = mem_printf("--%s", spec->name);

			put_zsh_option(spec, name);
			if (spec->letter)
				put_zsh_option(spec, (char[]){ '-', spec->letter, 0 });
		}
		puts("\n\t;;");
	}
	puts("esac");
}

static int print_completion(struct options *options, struct error *err)
{
	const char *shell = options->arguments.items[0];

	if (strcmp(shell, "bash") != 0 && strcmp(shell, "zsh") != 0) {
		error_format(err, 0, "there are completions for bash and zsh, but not for '%s'",
			     shell);
		return -EXIT_USAGE;
	}
	(*shell == 'b' ? print_bash : print_zsh)();
	return 0;
}

const struct command manual_command = {
	.name = "manual",
	.summary = "print the manual page",
	.examples = "  ctrprof manual | man -l -\n",
	.option_sets = OPTIONS_GENERAL,
	.run = print_manual,
};

const struct command completion_command = {
	.name = "completion",
	.arguments = "bash|zsh",
	.least_arguments = 1,
	.most_arguments = 1,
	.summary = "print a shell's completions",
	.examples = "  source <(ctrprof completion bash)\n",
	.option_sets = OPTIONS_GENERAL,
	.run = print_completion,
};
