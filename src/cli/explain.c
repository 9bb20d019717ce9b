#include "cli/explain.h"

#include <fcntl.h>
#include <spawn.h>

#include "view/top_screen.h"

static void add_word(string_vec *words, struct interner *memory, char *text)
{
	const char *word = intern_string(memory, text);

	free(text);
	vec_for_each(known, words)
		if (*known == word)
			return;
	vec_push(words, word);
}

/* Returns whether they select anything. */
static bool list_options(const struct options *options, const struct profile *selected,
			 const struct grouping *grouping, string_vec *words,
			 struct interner *memory)
{
	size_t before = words->count;

	vec_for_each(entry, &selected->contexts) {
		const struct profile_context *context = *entry;

		if (context->pid)
			add_word(words, memory, mem_printf("--pid=%lu", context->pid));
		else if (context->container_cgroup)
			add_word(words, memory,
				 mem_printf("--cgroup=%s", context->container_cgroup));
	}
	if (words->count == before)
		return false;
	vec_for_each(pid, &options->selector.pids)
		add_word(words, memory, mem_printf("--pid=%lu", *pid));
	vec_for_each(directory, &options->debug_directories)
		add_word(words, memory, mem_printf("--debug-dir=%s", *directory));
	if (options->host_root)
		add_word(words, memory, mem_printf("--host-root=%s", options->host_root));
	if (options->no_jvm_attach)
		vec_push(words, "--no-jvm-attach");
	if (grouping->by != BY_NS)
		add_word(words, memory, mem_printf("--by=%s", grouping_name(grouping)));
	return true;
}

pid_t explain_start(const void *options, const struct profile *selected,
		    const struct grouping *grouping, int *fd, struct error *err)
{
	static const char *const start[] = { "ctrprof", "why", "-q",
					     "--wait",	"-d",  STRINGIFY(EXPLAIN_SECONDS) };
	scoped(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	scoped_vec string_vec words = {};
	scoped_interner memory = {};
	int ends[2];
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	vec_append(&words, start, ARRAY_SIZE(start));
	if (!list_options(options, selected, grouping, &words, &memory))
		return error_set(err, "This row has no cgroup that could be sampled.");
	vec_push(&words, NULL);
	if (pipe2(ends, O_CLOEXEC))
		return error_errno(err, "make a pipe");

	scoped_fd ours = ends[0];
	scoped_fd theirs = ends[1];

	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, theirs, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, theirs, STDERR_FILENO);
	errno = posix_spawn(&pid, "/proc/self/exe", &actions, NULL, (char *const *)words.items,
			    environ);
	if (errno)
		return error_errno(err, "run ctrprof why");
	*fd = take_fd(&ours);
	return pid;
}
