#include "cli/stored.h"
#include "profile/merge.h"
#include "view/diff_text.h"
#include "view/flame.h"

#define DEFAULT_ROWS 30

/* A pod's name changes with its build, so a selector need match only one side. */
static int check_selection(const struct options *options, struct profile *profiles[SIDES],
			   struct error *err)
{
	scoped_merger merger = {};

	for (int side = 0; side < SIDES; side++)
		merger_add(&merger, profiles[side]);

	scoped_profile both = merger_finish(&merger);

	return stored_check_selection(both, options, err);
}

static int read_sides(const struct options *options, struct profile *profiles[SIDES],
		      struct error *err)
{
	bool selects = !selector_is_empty(&options->selector) || options->cgroup_arguments.count;

	for (int side = 0; side < SIDES; side++)
		if (!(profiles[side] = stored_read_file(options->arguments.items[side], err)))
			return -1;
	if (selects && check_selection(options, profiles, err))
		return -1;
	for (int side = 0; side < SIDES; side++) {
		stored_select(&profiles[side], options);
		if (!profiles[side]->samples.count)
			return error_set(err, "%s has no samples to compare%s",
					 options->arguments.items[side],
					 selects ? " in what is selected" : "");
	}
	return profiles_check_alike(profiles[BEFORE], profiles[AFTER], err);
}

static void destroy_sides(struct profile *(*profiles)[SIDES])
{
	for (int side = 0; side < SIDES; side++)
		profile_destroy((*profiles)[side]);
}

static int run(struct options *options, struct error *err)
{
	scoped(destroy_sides) struct profile *profiles[SIDES] = {};
	scoped_output output = {};
	scoped_diff diff = {};

	if (output_open(&output, options->output, err) || read_sides(options, profiles, err))
		return -1;
	diff_init(&diff, (const struct profile *const *)profiles, options->style.full_names);

	scoped_free char *subject = mem_printf("From %s to %s", options->arguments.items[BEFORE],
					       options->arguments.items[AFTER]);

	if (options->json)
		diff_print_json(&diff, options->max_rows ?: SIZE_MAX, output.stream);
	else if (options->output)
		flame_write_diff(&diff, subject, output.stream);
	else
		diff_print(&diff, options->max_rows ?: DEFAULT_ROWS, output.stream);
	return output_commit(&output, err);
}

const struct command diff_command = {
	.name = "diff",
	.arguments = "BEFORE AFTER",
	.least_arguments = 2,
	.most_arguments = 2,
	.summary = "which functions grew and shrank between two files; with -o, as a flame graph",
	.examples = "  ctrprof diff monday.pb.gz friday.pb.gz --container app\n"
		    "  ctrprof diff old.pb.gz new.pb.gz -o change.svg\n",
	.option_sets = OPTIONS_GENERAL | OPTIONS_SELECTION | OPTIONS_NAMES | OPTIONS_FULL_NAMES |
		       OPTIONS_JSON | OPTIONS_ROWS | OPTIONS_OUTPUT,
	.run = run,
};
