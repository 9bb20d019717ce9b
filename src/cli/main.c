#include <fcntl.h>
#include <locale.h>

#include "base/log.h"
#include "base/near.h"
#include "base/text.h"
#include "cli/options.h"
#include "kubectl/temporary.h"
#include "sandbox/helper.h"

const struct command *const commands[] = {
	&top_command,	 &why_command,	  &report_command,     &flame_command, &folded_command,
	&script_command, &record_command, &diff_command,       &ps_command,    &start_command,
	&status_command, &stop_command,	  &serve_command,      &push_command,  &kubectl_command,
	&doctor_command, &manual_command, &completion_command, NULL,
};

static void print_overview(FILE *out)
{
	fputs("Usage: ctrprof COMMAND [OPTIONS]\n\n"
	      "Shows which container, and which code in it, uses the CPU or waits.\n\nCommands:\n",
	      out);
	for (size_t i = 0; commands[i]; i++)
		fprintf(out, "  %-12s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\nExamples:\n"
	      "  sudo ctrprof top\n"
	      "  sudo ctrprof why --pod shop/web-7d9f\n"
	      "  sudo ctrprof flame --pod shop/web-7d9f -o web.svg\n\n"
	      "`ctrprof COMMAND --help` lists a command's options; `ctrprof --version` prints the version.\n",
	      out);
}

static const struct command *find_command(const char *name, struct error *err)
{
	scoped_near near = { .wanted = name };

	for (size_t i = 0; commands[i]; i++) {
		if (!strcmp(commands[i]->name, name))
			return commands[i];
		if (text_distance(commands[i]->name, name) <= 2)
			near_offer(&near, commands[i]->name);
	}
	error_format(err, 0, "'%s' is not a command", name);
	near_hint(&near, err);
	error_hint(err, "see `ctrprof --help`");
	return NULL;
}

static int run(int argc, char **argv, struct error *err)
{
	const struct command *command = find_command(argv[0], err);
	scoped(options_deinit) struct options options = {};

	if (!command)
		return -EXIT_USAGE;
	if (options_parse(&options, command, argc, argv, err)) {
		error_hint(err, "see `ctrprof %s --help`", command->name);
		return -EXIT_USAGE;
	}
	if (options.help) {
		options_print_help(command, stdout);
		return 0;
	}
	log_set_level(options_log_level(&options));
	return command->run(&options, err);
}

/* Or the first file opened would become stdout or stderr, and be written to. */
static void fill_closed_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
			return;
}

static int run_and_report(int argc, char **argv)
{
	struct error err;

	fill_closed_descriptors();
	/* sudo and ssh often leave no locale, or one that the node lacks. */
	if (!setlocale(LC_CTYPE, "") || MB_CUR_MAX == 1)
		setlocale(LC_CTYPE, "C.UTF-8");

	/* A failure is the negated exit status. */
	int status = run(argc, argv, &err);

	if (status < 0)
		log_error("%s", err.text);
	return abs(status);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], HELPER_ARGUMENT))
		return helper_main(argc, argv);
	if (argc > 1 && !strcmp(argv[1], IDLE_ARGUMENT))
		return pause();
	if (argc && !strcmp(text_basename(argv[0]), "kubectl-ctrprof")) {
		argv[0] = (char *)kubectl_command.name;
		return run_and_report(argc, argv);
	}
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts("ctrprof " VERSION);
		return 0;
	}

	bool wants_help =
		!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help");

	if (wants_help && argc == 2) {
		print_overview(stdout);
		return 0;
	}
	return wants_help ? run_and_report(2, (char *[]){ argv[2], "--help", NULL })
			  : run_and_report(argc - 1, argv + 1);
}
