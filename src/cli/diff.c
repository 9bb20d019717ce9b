#include "base/log.h"
#include "base/text.h"
#include "cli/stored.h"
#include "profile/input.h"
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

/* With one source, both sides are ranges of it. */
static const char *source_of(const struct options *options, int side)
{
	return options->attach
		       ?: options->arguments.items[MIN((size_t)side, options->arguments.count - 1)];
}

static int check_usage(const struct options *options, struct error *err)
{
	bool has_ranges = time_range_is_set(&options->sides[BEFORE]) &&
			  time_range_is_set(&options->sides[AFTER]);

	if (options->diff.relative_to && options->diff.requests[BEFORE] > 0)
		return error_set(err, "give --relative-to or --requests, not both");
	if (options->attach && options->arguments.count)
		return error_set(err, "give files or --attach, not both");
	if (options->arguments.count == SIDES ||
	    (has_ranges && (options->attach || options->arguments.count)))
		return 0;
	return error_set(
		err, "diff needs BEFORE AFTER; or one file or --attach, with --before and --after");
}

static struct profile *read_side(const struct options *options, int side, struct error *err)
{
	const char *path = source_of(options, side);

	if (options->attach)
		return stored_read_range(options, &options->sides[side], err);
	return stored_read_files(&(string_vec){ &path, 1, 1 }, &options->sides[side],
				 &options->choice, err);
}

static char *describe_side(const struct options *options, const struct profile *profile, int side)
{
	char when[CLOCK_TEXT_SIZE];

	if (!time_range_is_set(&options->sides[side]))
		return mem_strdup(source_of(options, side));
	return mem_printf("%s at %s", source_of(options, side),
			  clock_format(profile->start_time, when));
}

static int read_sides(const struct options *options, struct profile *profiles[SIDES],
		      struct error *err)
{
	bool selects = !selector_is_empty(&options->selector) || options->cgroup_arguments.count;

	for (int side = 0; side < SIDES; side++)
		if (!(profiles[side] = read_side(options, side, err)))
			return -1;
	if (folded_match_layouts(&profiles[BEFORE], &profiles[AFTER], err) ||
	    (selects && check_selection(options, profiles, err)))
		return -1;
	for (int side = 0; side < SIDES; side++) {
		stored_select(&profiles[side], options);
		writer_shape(profiles[side], options);

		scoped_free char *name = describe_side(options, profiles[side], side);

		if (!profiles[side]->samples.count)
			return error_set(err, "%s has no samples to compare%s", name,
					 selects ? " in what is selected" : "");
	}
	if (event_is_memory(profiles[BEFORE]->event) && options->arguments.count < SIDES &&
	    profiles[BEFORE]->samples.items[0]->held_at ==
		    profiles[AFTER]->samples.items[0]->held_at) {
		error_format(err, 0, "both ranges come to the same moment of %s",
			     source_of(options, BEFORE));
		error_hint(
			err,
			"a recording has the memory that was held at its end, and a recorder at the end of each 10 s");
		return -1;
	}
	return profiles_check_alike(profiles[BEFORE], profiles[AFTER], err);
}

static void note_saturation(const struct diff *diff)
{
	const struct diff_function *squeezed = diff_squeezed_function(diff);
	scoped_buffer name = {};

	if (!squeezed)
		return;
	text_add_quoted(&name, squeezed->frame->name);
	log_note(
		"%s, so code that did not change seems to shrink\n"
		"  compare them for the same work: give --requests BEFORE,AFTER, or a function that did not change, as in --relative-to %s",
		diff->is_cpu ? "both sides have the same total, as a saturated service does"
			     : "these are shares of each profile",
		name.items);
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

	if (check_usage(options, err))
		return -EXIT_USAGE;
	if (output_open(&output, options->output, err) || read_sides(options, profiles, err))
		return -1;
	options->diff.full_names = options->style.full_names;
	if (diff_init(&diff, (const struct profile *const *)profiles, &options->diff, err))
		return -1;

	scoped_free char *before = describe_side(options, profiles[BEFORE], BEFORE);
	scoped_free char *after = describe_side(options, profiles[AFTER], AFTER);
	scoped_free char *subject = mem_printf("From %s to %s", before, after);

	if (options->json)
		diff_print_json(&diff, options->max_rows ?: SIZE_MAX, output.stream);
	else if (options->output)
		flame_write_diff(&diff, subject, output.stream);
	else
		diff_print(&diff, options->max_rows ?: DEFAULT_ROWS, output.stream);
	if (output_commit(&output, err))
		return -1;
	note_saturation(&diff);
	return 0;
}

const struct command diff_command = {
	.name = "diff",
	.arguments = "BEFORE AFTER",
	.most_arguments = 2,
	.summary =
		"which functions grew and shrank between two files or times; with -o, as a flame graph",
	.examples = "  ctrprof diff monday.pb.gz friday.pb.gz --container app\n"
		    "  ctrprof diff old.pb.gz new.pb.gz -o change.svg\n"
		    "  ctrprof diff old.pb.gz new.pb.gz --requests 91000,64000\n"
		    "  sudo ctrprof diff --attach node --before 20m..10m --after 5m..\n",
	.option_sets = OPTIONS_GENERAL | OPTIONS_SELECTION | OPTIONS_NAMES | OPTIONS_FULL_NAMES |
		       OPTIONS_JSON | OPTIONS_ROWS | OPTIONS_OUTPUT | OPTIONS_KIND | OPTIONS_SIDES |
		       OPTIONS_ATTACH | OPTIONS_DIRECTORY,
	.run = run,
};
