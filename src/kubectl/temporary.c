#include "kubectl/temporary.h"

#include <json.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/log.h"
#include "base/text.h"

#define RUN_LABEL "ctrprof-run"
#define DEFAULT_IMAGE "localhost/ctrprof:latest"
#define NOTICE_TIME (45 * SECOND)
#define START_TIME (180 * SECOND)
#define PAUSES_PER_CHECK 10
#define MAX_FAILURES 5 /* of checks in a row */
#define WAITING "{.status.containerStatuses[0].state.waiting"
#define ENDED "{.status.containerStatuses[0].state.terminated"
#define STATUS_ROWS                                                                                                             \
	"--output=jsonpath={range .items[*]}{.metadata.name}\t{.spec.nodeName}\t{.status.startTime}\t{.status.phase}\t" WAITING \
	".reason}" ENDED ".reason}{.status.reason}\t" WAITING ".message}" ENDED                                                 \
	".message}{.status.message}{\"\\n\"}{end}"

enum column {
	NAME,
	NODE,
	SEEN_AT, /* by its kubelet */
	PHASE,
	REASON,
	MESSAGE,
	COLUMNS,
};

EMBED(pod_template, "src/kubectl/pod.json");

struct launch {
	struct temporary_pods *pods;
	struct nodes *nodes;
	const struct cluster *cluster;
	const char *image, *run;
	uint64_t life;
};

static bool needs_pod(const struct node *node)
{
	return !node->agent && !node->failure;
}

static size_t count_in_need(const struct nodes *nodes)
{
	size_t count = 0;

	vec_for_each(node, &nodes->all)
		count += needs_pod(node);
	return count;
}

static void fail_the_rest(struct nodes *nodes, const char *what, const char *why)
{
	vec_for_each(node, &nodes->all)
		if (needs_pod(node))
			node_fail(nodes, node, "%s: %s", what, why);
}

static void set_text(struct json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, json_object_new_string(text));
}

static struct json_object *pod_for(const struct launch *launch, const struct node *node)
{
	struct json_object *pod = json_tokener_parse(pod_template);
	struct json_object *metadata = json_object_object_get(pod, "metadata");
	struct json_object *spec = json_object_object_get(pod, "spec");
	scoped_free char *name =
		mem_printf("ctrprof-%s-%td", launch->run, node - launch->nodes->all.items);

	set_text(metadata, "name", name);
	set_text(json_object_object_get(metadata, "labels"), RUN_LABEL, launch->run);
	set_text(spec, "nodeName", node->name);
	json_object_object_add(spec, "activeDeadlineSeconds",
			       json_object_new_uint64((launch->life + START_TIME) / SECOND));
	set_text(json_object_array_get_idx(json_object_object_get(spec, "containers"), 0), "image",
		 launch->image);
	return pod;
}

/* It is never interrupted: a request in flight could make a pod after they were all removed. */
static int create(const struct launch *launch, const char *where, struct error *err)
{
	struct cluster cluster = { launch->cluster->options, -1 };
	struct json_object *list =
		json_tokener_parse("{\"apiVersion\": \"v1\", \"kind\": \"List\"}");
	struct json_object *items = json_object_new_array();
	scoped_buffer output = {};

	vec_for_each(node, &launch->nodes->all)
		if (needs_pod(node))
			json_object_array_add(items, pod_for(launch, node));
	json_object_object_add(list, "items", items);

	int result = cluster_run(&cluster,
				 (const char *[]){ "create", "--namespace", where, "--filename=-",
						   "--output=name", NULL },
				 json_object_to_json_string(list), &output, err);

	json_object_put(list);
	vec_push(&launch->pods->tried, where);
	launch->pods->home = output.count ? where : NULL;
	return result;
}

/* The kubelet would try these again for ever. */
static bool is_about_image(const char *reason)
{
	return text_after(reason, "ErrImage") || !strcmp(reason, "ImagePullBackOff") ||
	       !strcmp(reason, "InvalidImageName");
}

static void judge(const struct launch *launch, struct node *node, const char *const *row,
		  const char *where, uint64_t waited)
{
	struct nodes *nodes = launch->nodes;

	if (!strcmp(row[PHASE], "Running")) {
		node->agent = intern_string(&nodes->memory, row[NAME]);
		node->agent_namespace = where;
		node->agent_container = AGENT_CONTAINER;
	} else if (is_about_image(row[REASON])) {
		node_fail(
			nodes, node,
			"it cannot pull the image %s: %s\n  give one from `make image` that the nodes can pull, with --image or $CTRPROF_IMAGE",
			launch->image, row[MESSAGE]);
	} else if (strcmp(row[PHASE], "Pending") != 0 || text_ends_with(row[REASON], "Error")) {
		node_fail(nodes, node, "the temporary pod failed: %s %s", row[REASON],
			  row[MESSAGE]);
	} else if (!*row[SEEN_AT] && waited > NOTICE_TIME) {
		node_fail(nodes, node, "its kubelet does not answer: see `kubectl get nodes`");
	} else if (waited > START_TIME) {
		node_fail(nodes, node, "the temporary pod did not start in %g s: %s",
			  clock_seconds(START_TIME), row[REASON]);
	}
}

/* `lacking` is what to say of a node that has no pod. */
static int check(const struct launch *launch, const char *where, const char *lacking,
		 uint64_t waited, struct error *err)
{
	struct nodes *nodes = launch->nodes;
	scoped_buffer output = {};

	if (cluster_run(launch->cluster,
			(const char *[]){ "get", "pods", "--namespace", where,
					  launch->pods->selector, STATUS_ROWS, NULL },
			NULL, &output, err))
		return -1;
	vec_for_each(node, &nodes->all) {
		scoped_free char *copy = mem_strdup(output.items);
		const char *row[COLUMNS];
		bool has_pod = false;

		for (char *rows = copy; !has_pod && next_row(&rows, row, COLUMNS);)
			has_pod = !strcmp(row[NODE], node->name);
		if (needs_pod(node) && has_pod)
			judge(launch, node, row, where, waited);
		else if (needs_pod(node))
			node_fail(nodes, node, "there is no temporary pod: %s", lacking);
	}
	return 0;
}

static int await_pods(const struct launch *launch, const char *where, const char *lacking,
		      struct error *err)
{
	uint64_t begun = clock_now();
	unsigned int failures = 0;

	for (size_t left; (left = count_in_need(launch->nodes));) {
		log_progress("starting temporary pods: %zu to go", left);
		for (int i = 0; i < PAUSES_PER_CHECK; i++)
			if (cluster_pause(launch->cluster))
				return cluster_interrupted(err);
		if (!check(launch, where, lacking, clock_now() - begun, err))
			failures = 0;
		else if (err->code == EINTR)
			return -1;
		else if (++failures == MAX_FAILURES)
			fail_the_rest(launch->nodes, "cannot watch the temporary pod", err->text);
	}
	log_progress_end();
	return 0;
}

int temporary_pods_start(struct temporary_pods *pods, struct nodes *nodes,
			 const struct cluster *cluster, uint64_t life, struct error *err)
{
	const struct cluster_options *options = cluster->options;
	const char *where = options->own_namespace ?: DEFAULT_OWN_NAMESPACE;
	struct error refusal = { .text = "it was deleted" };
	uint8_t random[5];
	char run[2 * sizeof(random) + 1];
	struct launch launch = {
		pods,	 nodes,
		cluster, options->image ?: getenv("CTRPROF_IMAGE") ?: nodes->image ?: DEFAULT_IMAGE,
		run,	 life
	};

	if (!count_in_need(nodes))
		return 0;
	if (getentropy(random, sizeof(random)))
		return error_errno(err, "choose a name for the temporary pods");
	text_hex(run, random, sizeof(random));
	snprintf(pods->selector, sizeof(pods->selector), "--selector=" RUN_LABEL "=%s", run);
	/* A cluster that has never had ctrprof has no namespace for it. */
	if (create(&launch, where, &refusal) && !pods->home && !options->own_namespace) {
		where = nodes->pod_namespace ?: options->kube_namespace ?: "";
		create(&launch, where, &refusal);
	}
	if (pods->home)
		return await_pods(&launch, where, refusal.text, err);
	error_hint(
		&refusal,
		"it takes the right to create pods and pods/exec, in a namespace that admits privileged pods: name one with --ctrprof-namespace");
	fail_the_rest(nodes, "cannot create a temporary pod", refusal.text);
	return 0;
}

void temporary_pods_remove(struct temporary_pods *pods, const struct cluster *cluster)
{
	scoped_buffer output = {};
	struct error err;

	/* Forced, since a node that is down would never confirm it. Its kubelet ends the pod later.
	 */
	vec_for_each(where, &pods->tried) {
		log_progress("removing the temporary pods");
		if (cluster_run(&(struct cluster){ cluster->options, -1 },
				(const char *[]){ "delete", "pods", "--namespace", *where,
						  pods->selector, "--force", "--wait=false", NULL },
				NULL, &output, &err) &&
		    *where == pods->home)
			log_warning(
				"temporary pods may be left: %s\n  remove them with `kubectl delete pods -n '%s' %s`",
				err.text, *where, pods->selector);
	}
	log_progress_end();
	vec_free(&pods->tried);
}
