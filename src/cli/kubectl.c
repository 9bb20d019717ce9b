/* `kubectl ctrprof`: takes recordings on the nodes, and gives them to a view as if with -i. */
#include <signal.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/session.h"
#include "kubectl/sampling.h"
#include "kubectl/temporary.h"

#define TARGETS "(POD | KIND/NAME | -l LABELS | node/NAME)"
#define LONGEST_LIFE (24 * 3600 * SECOND) /* of a temporary pod, with -d 0 */
#define SPARE_LIFE (600 * SECOND)
#define LOOK_BACK_TIME (120 * SECOND)
#define EXIT_INTERRUPTED (128 + SIGINT)

#define EXAMPLES                                                                                   \
	"  kubectl ctrprof flame -n shop deploy/web -o web.svg\n"                                  \
	"  kubectl ctrprof why -n shop web-7d9f\n"                                                 \
	"  kubectl ctrprof report -n shop -l app=web --since 10m -o web.html\n"                    \
	"  kubectl ctrprof top node/worker-3\n"

static const struct view {
	const struct command *command;
	bool wants_everything; /* as session_want_everything() has it */
} views[] = {
	{ &flame_command, false },  { &report_command, true },	{ &why_command, true },
	{ &top_command, false },    { &folded_command, false }, { &script_command, false },
	{ &record_command, false },
};

static bool looks_back(const struct options *options)
{
	return time_range_is_set(&options->range);
}

static uint64_t duration_of(const struct options *options)
{
	return options->has_duration ? options->duration : DEFAULT_DURATION;
}

static void add_word(struct nodes *nodes, string_vec *words, char *text)
{
	vec_push(words, intern_string(&nodes->memory, text));
	free(text);
}

/* A time such as 14:05 is in the user's zone, and a node's is UTC. */
static void add_bound(struct nodes *nodes, string_vec *words, const char *name,
		      struct time_bound bound)
{
	time_t seconds = (time_t)(bound.time / SECOND);
	uint64_t ms = bound.time / MILLISECOND;
	char text[CLOCK_TEXT_SIZE];
	struct tm utc;

	strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &utc));
	if (bound.is_offset)
		add_word(nodes, words, mem_printf("--%s=+%lums", name, ms));
	else if (bound.time)
		add_word(nodes, words, mem_printf("--%s=%s.%03luZ", name, text, ms % 1000));
}

static void list_remote_words(const struct options *options, const struct view *view,
			      struct nodes *nodes, string_vec *words)
{
	options_split_words(&options->remote_words, words);
	words->count--; /* the NULL */
	if (!nodes->pod_namespace && options->cluster.kube_namespace)
		add_word(nodes, words,
			 mem_printf("--namespace=%s", options->cluster.kube_namespace));
	if (looks_back(options)) {
		vec_push(words, "--attach=" RECORDER_NAME);
		add_bound(nodes, words, "since", options->range.since);
		add_bound(nodes, words, "until", options->range.until);
		return;
	}
	add_word(nodes, words, mem_printf("--duration=%lums", duration_of(options) / MILLISECOND));
	if (view->wants_everything && !options->event)
		vec_append(words, ((const char *[]){ "--wall", "--memory" }), 2);
	if (view->wants_everything && (!options->event || options->event->with_waits))
		vec_push(words, "--wakers");
}

static int check_options(const struct options *options, struct error *err)
{
	if (!options->arguments.count == !options->cluster.selector)
		return error_set(err, "give one of " TARGETS);
	if (options->cluster.all_namespaces && !options->cluster.selector)
		return error_set(err, "-A goes with -l");
	if (options->inputs.count || options->command || options->drain)
		return error_set(err, "-i, --drain and a command to run are for ctrprof itself");
	if (looks_back(options) && (options->has_duration || options->frequency))
		return error_set(err,
				 "-d and -F are for live sampling, and --since reads the past");
	return 0;
}

static void require_recorders(struct nodes *nodes)
{
	vec_for_each(node, &nodes->all)
		if (!node->agent || strcmp(node->agent_container, RECORDER_CONTAINER) != 0)
			node_fail(nodes, node, "--since needs the DaemonSet's recorder, %s%s",
				  nodes->not_listed ? "whose pods cannot be listed: "
						    : "which does not run there",
				  nodes->not_listed ?: "");
}

/* Nodes that failed alike share a message. Fails if no node is left. */
static int report_failures(const struct nodes *nodes, struct error *err)
{
	size_t failed = 0;

	vec_for_each(node, &nodes->all) {
		scoped_buffer names = {};
		bool is_first = node->failure;
		size_t count = 0;

		failed += is_first;
		vec_for_each(other, &nodes->all) {
			if (other->failure != node->failure)
				continue;
			is_first &= other >= node;
			buffer_printf(&names, "%s%s", count++ ? ", " : "", other->name);
		}
		if (is_first && count == nodes->all.count)
			return error_set(err, "node%s %s: %s", count > 1 ? "s" : "", names.items,
					 node->failure);
		if (is_first)
			log_warning("node%s %s: %s", count > 1 ? "s" : "", names.items,
				    node->failure);
	}
	if (failed == nodes->all.count)
		return error_set(err, "no node could be sampled");
	if (failed)
		log_warning("this shows only %zu of %zu nodes", nodes->all.count - failed,
			    nodes->all.count);
	return 0;
}

static int take_recordings(const struct options *options, const struct view *view,
			   struct nodes *nodes, struct error *err)
{
	const char *target = options->arguments.count ? options->arguments.items[0] : NULL;
	struct cluster cluster = { &options->cluster, -1 };
	uint64_t duration = looks_back(options) ? LOOK_BACK_TIME : duration_of(options);
	scoped_vec string_vec words = {};
	struct temporary_pods pods = {};

	cluster_sign_in(&cluster);
	if (nodes_find(nodes, &cluster, target, err) ||
	    (cluster.quit_fd = session_catch_signals(err)) < 0 ||
	    nodes_find_agents(nodes, &cluster, err))
		return -1;
	if (looks_back(options))
		require_recorders(nodes);
	list_remote_words(options, view, nodes, &words);

	int result = temporary_pods_start(&pods, nodes, &cluster,
					  (duration ?: LONGEST_LIFE) + SPARE_LIFE, err)
			     ?: nodes_sample(nodes, &cluster, &words, duration, err);

	temporary_pods_remove(&pods, &cluster);
	session_release_signals(cluster.quit_fd);
	return result ?: report_failures(nodes, err);
}

static char *describe(const struct options *options, const struct nodes *nodes)
{
	struct buffer text = {};

	buffer_printf(&text, "%s", options->cluster.selector ?: options->arguments.items[0]);
	if (nodes->pod_namespace && !options->cluster.all_namespaces)
		buffer_printf(&text, " in %s", nodes->pod_namespace);
	if (nodes->all.count > 1)
		buffer_printf(&text, ", on %zu of its %zu nodes", options->inputs.count,
			      nodes->all.count);
	return text.items;
}

/* Before any node is asked, or the samples would be taken in vain. */
static int check_output(const struct options *options, const struct view *view, struct error *err)
{
	scoped_output output = {};
	struct stat st;

	if (options->output && !stat(options->output, &st) && S_ISFIFO(st.st_mode))
		return 0; /* its reader would take the closing for the end */
	return (view->command == &record_command && output_check_binary(options->output, err)) ||
			       output_open(&output, options->output, err)
		       ? -1
		       : 0;
}

static int run_view(struct options *options, const struct view *view, struct error *err)
{
	const struct cluster_options *cluster = &options->cluster;
	scoped_buffer reach = {};
	scoped_nodes nodes = { .with_ended = looks_back(options) };

	if (check_output(options, view, err) || take_recordings(options, view, &nodes, err))
		return err->code == EINTR ? -EXIT_INTERRUPTED : -1;
	vec_for_each(node, &nodes.all)
		if (!node->failure)
			add_word(&nodes, &options->inputs,
				 mem_printf("/proc/self/fd/%d", node->call.output));

	scoped_free char *subject = describe(options, &nodes);

	buffer_clear(&reach);
	text_add_option(&reach, "context", cluster->context);
	text_add_option(&reach, "kubeconfig", cluster->kubeconfig);
	text_add_option(&reach, "image", cluster->image);
	text_add_option(&reach, "ctrprof-namespace", cluster->own_namespace);
	options->remote = (struct remote_source){ subject, reach.items, looks_back(options) };
	options->range = (struct time_range){};
	options->has_duration = false;
	options->duration = options->frequency = 0;
	/* A pod that used no CPU is not a mistyped name. */
	options->wait |= selector_is_empty(&options->selector) && !options->cgroup_arguments.count;
	return view->command->run(options, err);
}

static void print_overview(FILE *out)
{
	fputs("Usage: kubectl ctrprof COMMAND [-n NAMESPACE] " TARGETS " [OPTIONS]\n\n"
	      "Samples pods on all their nodes at once, and leaves the result on this machine.\n\nCommands:",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		fprintf(out, " %s", views[i].command->name);
	fputs("\n\nExamples:\n" EXAMPLES
	      "\n`kubectl ctrprof COMMAND --help` lists a command's options.\n",
	      out);
}

static int run_words(const struct view *view, int argc, char **argv, struct error *err)
{
	scoped(options_deinit) struct options options = {};
	struct command command = *view->command;

	command.program = "kubectl ctrprof";
	command.arguments = TARGETS;
	command.most_arguments = 1;
	command.examples = EXAMPLES;
	command.option_sets |= OPTIONS_CLUSTER;
	command.option_sets &= ~(OPTIONS_ATTACH | OPTIONS_DIRECTORY | OPTIONS_RECORD);
	if (options_parse(&options, &command, argc, argv, err) ||
	    (!options.help && check_options(&options, err))) {
		error_hint(err, "see `kubectl ctrprof %s --help`", command.name);
		return -EXIT_USAGE;
	}
	if (options.help) {
		options_print_help(&command, stdout);
		return 0;
	}
	log_set_level(options_log_level(&options));
	return run_view(&options, view, err);
}

static int run(struct options *outer, struct error *err)
{
	string_vec *words = &outer->arguments;
	const char *name = words->count ? words->items[0] : NULL;
	int count = (int)words->count;

	vec_push(words, NULL);
	for (size_t i = 0; name && i < ARRAY_SIZE(views); i++)
		if (!strcmp(name, views[i].command->name))
			return run_words(&views[i], count, (char **)words->items, err);

	bool wants_help =
		name && (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help"));

	if (name && !wants_help)
		log_error("'%s' is not a command", name);
	print_overview(wants_help ? stdout : stderr);
	return wants_help ? 0 : EXIT_USAGE;
}

const struct command kubectl_command = {
	.name = "kubectl",
	.arguments = "COMMAND " TARGETS,
	.summary = "sample pods through the API server; as kubectl-ctrprof, it is a kubectl plugin",
	.examples = EXAMPLES "  ctrprof kubectl top node/worker-3\n",
	.parses_own_words = true,
	.run = run,
};
