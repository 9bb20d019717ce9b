#include "cli/selection.h"

#include "base/host.h"
#include "base/text.h"
#include "container/cgroup_option.h"
#include "container/process.h"
#include "container/scan.h"

int selection_init(struct selection *selection, struct options *options, struct error *err)
{
	struct selector *selector = &options->selector;

	selection->paths = (struct interner){};
	host_set_root(options->host_root);
	if (hierarchies_init(&selection->hierarchies, err))
		return -1;
	vec_for_each(argument, &options->cgroup_arguments) {
		scoped_free char *path = cgroup_option_resolve(&selection->hierarchies, *argument,
							       options->wait, err);

		if (!path)
			return -1;
		vec_push(&selector->cgroups, intern_string(&selection->paths, path));
	}
	vec_for_each(pid, &selector->pids) {
		pid_t process = process_of_thread((pid_t)*pid);

		if (!process && !options->wait) {
			error_format(err, 0, "no process matches --pid %lu", *pid);
			error_hint(err,
				   "give the pid as ctrprof sees it, not as its container does");
			return -1;
		}
		*pid = process ? (uint64_t)process : *pid;
	}
	return options->wait ? 0 : scan_check_selector(&selection->hierarchies, selector, err);
}

void selection_deinit(struct selection *selection)
{
	hierarchies_deinit(&selection->hierarchies);
	interner_deinit(&selection->paths);
}

char *selection_describe(const struct options *options)
{
	struct selector selector = options->selector;
	struct buffer text = {};
	char host[HOST_NAME_SIZE];

	if (options->remote.subject)
		return mem_strdup(options->remote.subject);
	buffer_clear(&text);
	for (char **word = options->command; word && *word; word++)
		buffer_printf(&text, "%s ", *word);
	selector.cgroups = options->cgroup_arguments;
	selector_describe(&selector, &text);

	bool is_all = !text.count;

	vec_for_each(path, &options->inputs)
		buffer_printf(&text, "%s%s",
			      path != options->inputs.items ? ", "
			      : is_all			    ? "everything in "
							    : "in ",
			      *path);
	if (!options->inputs.count)
		buffer_printf(&text, "%son %s", is_all ? "everything " : "", host_name(host));
	if (options->attach)
		buffer_printf(&text, ", from recorder %s", options->attach);
	return text.items;
}

char *selection_source_options(const struct options *options)
{
	struct buffer text = {};

	if (options->remote.subject)
		return options->remote.is_recorded ? mem_strdup("") : NULL;
	vec_for_each(path, &options->inputs) {
		buffer_add_string(&text, " -i ");
		text_add_quoted(&text, *path);
	}
	if (options->attach) {
		buffer_printf(&text, " --attach %s", options->attach);
		text_add_option(&text, "dir", options->directory);
	}
	return text.items;
}
