#include "kubectl/sampling.h"

#include "base/clock.h"
#include "base/log.h"
#include "profile/input.h"

/* Beyond the sampling itself: for reading symbols, and sending the recording. */
#define SPARE_TIME (180 * SECOND)

static void start(struct nodes *nodes, struct node *node, const struct cluster *cluster,
		  const string_vec *words)
{
	/* A pod may have no samples yet, or none any more, and that must not fail the others. */
	const char *command[] = { "exec",
				  "--stdin",
				  "--namespace",
				  node->agent_namespace,
				  node->agent,
				  "--container",
				  node->agent_container,
				  "--",
				  "/ctrprof",
				  "record",
				  "--quiet",
				  "--wait",
				  "--stop-at-eof",
				  "--output=-" };
	scoped_vec string_vec argv = {};
	struct error err;

	vec_append(&argv, command, ARRAY_SIZE(command));
	vec_for_each(pod, &node->pods)
		vec_append(&argv, ((const char *[]){ "--pod", *pod }), 2);
	vec_append(&argv, words->items, words->count);
	vec_push(&argv, NULL);
	if (call_start(&node->call, cluster, argv.items, &err))
		node_fail(nodes, node, "%s", err.text);
}

static size_t count_running(struct nodes *nodes)
{
	size_t count = 0;

	vec_for_each(node, &nodes->all)
		count += !call_has_ended(&node->call);
	return count;
}

static void finish(struct nodes *nodes, struct node *node)
{
	scoped_buffer messages = {};
	struct error err;

	call_read_messages(&node->call, &messages);
	if (node->call.pid) {
		node_fail(nodes, node, "it did not answer in time");
		return;
	}
	if (node->call.has_failed) {
		node_fail(nodes, node, "%s",
			  messages.count ? messages.items : "ctrprof was killed");
		return;
	}
	lseek(node->call.output, 0, SEEK_SET);

	scoped_profile profile = input_read(node->call.output, node->name, &err);

	if (!profile)
		node_fail(nodes, node, "its recording is damaged: %s", err.text);
	else if (messages.count)
		log_note("node %s: %s", node->name, messages.items);
}

int nodes_sample(struct nodes *nodes, const struct cluster *cluster, const string_vec *words,
		 uint64_t duration, struct error *err)
{
	uint64_t begun = clock_now(),
		 deadline = duration ? begun + duration + SPARE_TIME : UINT64_MAX;
	bool is_stopping = false;

	vec_for_each(node, &nodes->all)
		if (!node->failure)
			start(nodes, node, cluster, words);
	for (size_t left; (left = count_running(nodes)) && clock_now() < deadline;) {
		log_progress(is_stopping ? "collecting from %zu node%s: %.0f s (Ctrl-C gives up)"
					 : "sampling on %zu node%s: %.0f s (Ctrl-C ends it early)",
			     left, left > 1 ? "s" : "", clock_seconds(clock_now() - begun));
		if (!cluster_pause(cluster))
			continue;
		if (is_stopping)
			return cluster_interrupted(err);
		is_stopping = true;
		deadline = MIN(deadline, clock_now() + SPARE_TIME);
		vec_for_each(node, &nodes->all)
			fd_close(&node->call.input);
	}
	log_progress_end();
	vec_for_each(node, &nodes->all)
		if (!node->failure)
			finish(nodes, node);
	return 0;
}
