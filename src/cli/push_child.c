#include "cli/push_child.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"

#define RESTART_DELAY SECOND

int push_child_check_options(const struct options *options, struct error *err)
{
	scoped_target target = {};

	if (options->push_words.count && options->no_push)
		return error_set(err, "give --no-push or options for pushing, not both");
	return options->push_words.count ? target_init(&target, &options->push, "", err) : 0;
}

/* A fresh image, so that it has no BPF descriptor. Ctrl-C must reach only the daemon. */
static void become_pusher(char **argv)
{
	setpgid(0, 0);
	setpriority(PRIO_PROCESS, 0,
		    MAX(getpriority(PRIO_PROCESS, 0), 0)); /* the daemon has raised its own */
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	closefrom(STDERR_FILENO + 1);
	execve("/proc/self/exe", argv, environ);
	_exit(EXIT_FAILURE);
}

void push_child_tend(void *data)
{
	struct push_child *child = data;
	const char *name = child->store->name;
	int status;

	if (child->pid && waitpid(child->pid, &status, WNOHANG)) {
		log_warning("the pusher has ended, and is started again");
		child->pid = 0;
	}
	if (!child->words->count || child->pid || archive_is_removed(child->store) ||
	    (child->started && clock_now() < child->started + RESTART_DELAY))
		return;

	scoped_free char *parent = mem_strdup(child->store->path);
	const char *start[] = { "ctrprof", "push", "--attach", name, "--dir", parent };
	scoped_vec string_vec argv = {};

	fs_path_up(parent);
	vec_append(&argv, start, ARRAY_SIZE(start));
	options_split_words(child->words, &argv);
	child->started = clock_now();
	child->pid = fork();
	if (!child->pid)
		become_pusher((char **)argv.items);
	child->pid = MAX(child->pid, 0);
}

void push_child_stop(struct push_child *child)
{
	if (child->pid && !kill(child->pid, SIGTERM))
		waitpid(child->pid, NULL, 0);
}
