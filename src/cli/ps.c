#include "base/log.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "container/scan.h"
#include "kernel/privilege.h"
#include "view/listing.h"

static int run(struct options *options, struct error *err)
{
	scoped_selection selection;
	scoped_output output = {};

	if (selection_init(&selection, options, err) || output_open(&output, options->output, err))
		return -1;

	scoped_profile running =
		scan_containers(&selection.hierarchies, &options->selector, options->all);
	scoped_table table = {};

	table_init(&table, running, &options->style, options->all);
	table_sort(&table, ORDER_NAME, 0);
	if (options->json)
		listing_print_json(&table, NULL, output.stream);
	else
		listing_print(&table, output.stream);
	if (output_commit(&output, err))
		return -1;
	if (geteuid())
		log_note("names and namespaces may be missing: only root can read them");
	if (privilege_own_pid_namespace())
		log_note(
			"only processes in ctrprof's PID namespace are listed: for the rest it needs the host's");
	return 0;
}

const struct command ps_command = {
	.name = "ps",
	.summary = "list containers, idle ones too, with their cgroups and namespaces",
	.examples = "  sudo ctrprof ps\n"
		    "  sudo ctrprof ps --namespace shop --json\n",
	.option_sets =
		OPTIONS_GENERAL | OPTIONS_SELECTION | OPTIONS_JSON | OPTIONS_ALL | OPTIONS_OUTPUT,
	.run = run,
};
