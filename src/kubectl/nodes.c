#include "kubectl/nodes.h"

#include <stdarg.h>

#include "base/log.h"
#include "base/text.h"
#include "kubectl/label_selector.h"

#define AGENT_LABEL "app.kubernetes.io/name=ctrprof"
#define POD_ROW "{.metadata.namespace}\t{.metadata.name}\t{.spec.nodeName}\t{.status.phase}"
#define AGENT_ROW                                                                                      \
	POD_ROW "\t{.spec.containers[0].image}\t{.spec.initContainers[?(@.name==\"" RECORDER_CONTAINER \
		"\")].name}"
#define EACH(row) "--output=jsonpath={range .items[*]}" row "{\"\\n\"}{end}"

enum column {
	NAMESPACE,
	NAME,
	NODE,
	PHASE,
	IMAGE,
	SIDECAR,
	COLUMNS,
};

void nodes_deinit(struct nodes *nodes)
{
	vec_for_each(node, &nodes->all) {
		call_deinit(&node->call);
		vec_free(&node->pods);
	}
	vec_free(&nodes->all);
	interner_deinit(&nodes->memory);
}

void node_fail(struct nodes *nodes, struct node *node, const char *format, ...)
{
	char text[sizeof(struct error)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	node->failure = intern_string(&nodes->memory, text);
}

static struct node *find_node(const struct nodes *nodes, const char *name)
{
	vec_for_each(node, &nodes->all)
		if (!strcmp(node->name, name))
			return node;
	return NULL;
}

static struct node *add_node(struct nodes *nodes, const char *name)
{
	vec_push(&nodes->all,
		 (struct node){ .name = intern_string(&nodes->memory, name), .call = NO_CALL });
	return &vec_last(&nodes->all);
}

/* `kubectl get`, in the user's namespace. `more` may be NULL. */
static int get(const struct cluster *cluster, const char *what, const char *format,
	       const char *more, struct buffer *output, struct error *err)
{
	const struct cluster_options *options = cluster->options;
	scoped_free char *where =
		options->all_namespaces
			? mem_strdup("--all-namespaces")
			: mem_printf("--namespace=%s", options->kube_namespace ?: "");

	return cluster_run(cluster, (const char *[]){ "get", what, format, where, more, NULL },
			   NULL, output, err);
}

static int add_pods(struct nodes *nodes, const struct cluster *cluster, char *rows,
		    const char *wanted, struct error *err)
{
	uint64_t most = cluster->options->max_nodes ?: DEFAULT_MAX_NODES;
	size_t idle = 0, beyond = 0;

	for (const char *row[COLUMNS]; next_row(&rows, row, COLUMNS);) {
		scoped_free char *pod = mem_printf("%s/%s", row[NAMESPACE], row[NAME]);
		struct node *node = find_node(nodes, row[NODE]);
		bool has_ended = !strcmp(row[PHASE], "Succeeded") || !strcmp(row[PHASE], "Failed");

		if (!*row[NODE] || (has_ended && !nodes->with_ended)) {
			idle++;
		} else if (!node && nodes->all.count == most) {
			beyond++;
		} else {
			node = node ?: add_node(nodes, row[NODE]);
			vec_push(&node->pods, intern_string(&nodes->memory, pod));
			nodes->pod_namespace =
				nodes->pod_namespace
					?: intern_string(&nodes->memory, row[NAMESPACE]);
		}
	}
	if (beyond)
		log_warning(
			"%zu pods are left out, on nodes beyond the first %lu: raise --max-nodes",
			beyond, most);
	if (nodes->all.count)
		return 0;
	error_format(err, 0, idle ? "no pod of %s is running" : "there is no pod of %s", wanted);
	if (!idle && !cluster->options->kube_namespace && !cluster->options->all_namespaces)
		error_hint(err, "if they are in another namespace, give it with -n");
	return -1;
}

static bool is_of_kind(const char *target, const char *short_name, const char *name)
{
	const char *rest = text_after(target, name) ?: text_after(target, short_name);

	return rest && (*rest == '/' || text_after(rest, "s/"));
}

static int find_pods(struct nodes *nodes, const struct cluster *cluster, const char *target,
		     struct error *err)
{
	scoped_buffer selector = {};
	scoped_buffer output = {};

	if (target && (!strchr(target, '/') || is_of_kind(target, "po", "pod"))) {
		scoped_free char *pod = mem_printf("pod/%s", text_basename(target));

		return get(cluster, pod, "--output=jsonpath=" POD_ROW, NULL, &output, err)
			       ?: add_pods(nodes, cluster, output.items, target, err);
	}
	if (!target) {
		buffer_add_string(&selector, cluster->options->selector);
	} else if (get(cluster, target, "--output=jsonpath={.spec.selector}", NULL, &output, err)) {
		if (err->code != EINTR)
			error_hint(err, "give POD or KIND/NAME, and the namespace with -n");
		return -1;
	} else {
		label_selector_add(&selector, output.items);
	}
	if (!selector.count)
		return error_set(err, "%s selects no pods", target);

	scoped_free char *option = mem_printf("--selector=%s", selector.items);

	return get(cluster, "pods", EACH(POD_ROW), option, &output, err)
		       ?: add_pods(nodes, cluster, output.items, target ?: selector.items, err);
}

int nodes_find(struct nodes *nodes, const struct cluster *cluster, const char *target,
	       struct error *err)
{
	scoped_buffer output = {};

	if (!target || !is_of_kind(target, "no", "node"))
		return find_pods(nodes, cluster, target, err);
	if (get(cluster, target, "--output=name", NULL, &output, err))
		return -1;
	add_node(nodes, text_basename(target));
	return 0;
}

int nodes_find_agents(struct nodes *nodes, const struct cluster *cluster, struct error *err)
{
	const char *where = cluster->options->own_namespace ?: DEFAULT_OWN_NAMESPACE;
	struct interner *memory = &nodes->memory;
	scoped_buffer output = {};

	if (cluster_run(cluster,
			(const char *[]){ "get", "pods", "--namespace", where, "--selector",
					  AGENT_LABEL, EACH(AGENT_ROW), NULL },
			NULL, &output, err)) {
		nodes->not_listed = intern_string(memory, err->text);
		return err->code == EINTR ? -1 : 0;
	}

	char *rows = output.items;

	for (const char *row[COLUMNS]; next_row(&rows, row, COLUMNS);) {
		struct node *node = find_node(nodes, row[NODE]);

		nodes->image = intern_string(memory, row[IMAGE]);
		if (!node || strcmp(row[PHASE], "Running") != 0)
			continue;
		node->agent = intern_string(memory, row[NAME]);
		node->agent_namespace = where;
		/* The recorder has the capabilities. A DaemonSet of version 0.1.0 has none. */
		node->agent_container = *row[SIDECAR] ? RECORDER_CONTAINER : AGENT_CONTAINER;
	}
	return 0;
}
