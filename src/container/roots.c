#include "container/roots.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/host.h"
#include "base/usage.h"
#include "container/process.h"

#define HOLD_TIME (1 * SECOND)
#define RENEWAL_TIME (HOLD_TIME / 4)
#define MAX_HOLDS 256
#define MAX_HOLDS_IN_REQUEST 24
/* How many other processes' roots are tried, in the container and then elsewhere. */
#define MAX_NEIGHBOURS 4
#define MAX_OTHERS 256

struct hold {
	struct process_ref process;
	uint64_t expiry, last_needed;
	int root, program;
	struct job job;
};

struct roots {
	struct sandbox *sandbox;
	const struct task_contexts *contexts;
	VEC(struct hold *) holds; /* oldest first */
	int lent_cgroup;	  /* to the last request */
};

struct request_head {
	uint32_t pid, tid;
	uint32_t is_on_host;
	uint32_t first_fd, hold_count;
};

static int open_root_of(uint64_t pid)
{
	return pid ? fs_open(O_PATH | O_DIRECTORY, "/proc/%lu/root", pid) : -1;
}

static void prepare_hold(struct job *job, struct message *request)
{
	message_add(request, container_of(job, struct hold, job)->process.tid);
}

static void run_hold(struct job_call *call)
{
	uint32_t tid = cursor_u32(&call->request);

	message_add_fd(&call->answer, open_root_of(tid));
	message_add_fd(&call->answer, fs_open(O_PATH, "/proc/%u/exe", tid));
}

static void complete_hold(struct job *job, struct job_outcome *outcome)
{
	struct hold *hold = container_of(job, struct hold, job);

	hold->root = message_take_fd(&outcome->message, 0);
	hold->program = message_take_fd(&outcome->message, 1);
}

static const struct job_type hold_job = { HELPER_OPENER, prepare_hold, run_hold, NULL,
					  complete_hold };

static void release(struct roots *roots, size_t index)
{
	scoped_free struct hold *hold = roots->holds.items[index];

	sandbox_cancel(roots->sandbox, &hold->job);
	sandbox_release_path(roots->sandbox, &hold->root);
	sandbox_release_path(roots->sandbox, &hold->program);
	memmove(&roots->holds.items[index], &roots->holds.items[index + 1],
		(--roots->holds.count - index) * sizeof(hold));
}

struct roots *roots_create(struct sandbox *sandbox, const struct task_contexts *contexts)
{
	return mem_dup(
		&(struct roots){ .sandbox = sandbox, .contexts = contexts, .lent_cgroup = -1 },
		sizeof(struct roots));
}

void roots_destroy(struct roots *roots)
{
	if (!roots)
		return;
	while (roots->holds.count)
		release(roots, roots->holds.count - 1);
	fd_close(&roots->lent_cgroup);
	free(roots->holds.items);
	free(roots);
}

/* The oldest hold of the container that has the most. */
static size_t choose_victim(const struct roots *roots)
{
	scoped_usage usage = {};
	size_t victim = 0;

	vec_for_each(hold, &roots->holds)
		usage_add(&usage, (*hold)->process.owner, 1);
	while (roots->holds.items[victim]->process.owner != usage.heaviest)
		victim++;
	return victim;
}

void roots_hold(struct roots *roots, const struct process_ref *process)
{
	if (!process->tid)
		return;
	if (roots->holds.count >= MAX_HOLDS)
		release(roots, choose_victim(roots));

	struct hold *hold = mem_new(struct hold);

	*hold = (struct hold){ .process = *process,
			       .expiry = clock_now() + HOLD_TIME,
			       .root = -1,
			       .program = -1,
			       .job = { .type = &hold_job, .priority = JOB_URGENT } };
	vec_push(&roots->holds, hold);
	sandbox_submit(roots->sandbox, &hold->job, process->owner);
}

void roots_renew(struct roots *roots, const struct process_ref *process)
{
	uint64_t fresh = clock_now() + HOLD_TIME - RENEWAL_TIME;

	for (size_t i = roots->holds.count; i-- && roots->holds.items[i]->expiry > fresh;)
		if (roots->holds.items[i]->process.owner == process->owner)
			return;
	roots_hold(roots, process);
}

void roots_need(struct roots *roots, const struct process_ref *process)
{
	uint64_t now = clock_now();
	bool is_held = false;

	vec_for_each(hold, &roots->holds)
		is_held |= (*hold)->process.context == process->context &&
			   (*hold)->process.pid == process->pid;
	if (!is_held)
		roots_hold(roots, process);
	vec_for_each(hold, &roots->holds)
		if ((*hold)->process.owner == process->owner)
			(*hold)->last_needed = now;
}

void roots_expire(struct roots *roots, uint64_t done_until)
{
	uint64_t now = clock_now();

	for (size_t i = roots->holds.count; i--;)
		if (roots->holds.items[i]->expiry <= now &&
		    roots->holds.items[i]->last_needed < done_until)
			release(roots, i);
}

void roots_add_to_request(struct roots *roots, const struct process_ref *process,
			  struct message *request)
{
	const struct context *context = task_contexts_find(roots->contexts, process->context);
	struct request_head head = { process->pid, process->tid, context && context->is_on_host,
				     request->fds.count, 0 };

	fd_close(&roots->lent_cgroup);
	if (context)
		roots->lent_cgroup = task_contexts_open_cgroup(roots->contexts, context);
	message_add_fd(request, roots->lent_cgroup);
	/* The process's own holds go first, and the newest before older ones. */
	for (int own = 1; own >= 0; own--) {
		for (size_t i = roots->holds.count;
		     i-- && head.hold_count < MAX_HOLDS_IN_REQUEST;) {
			const struct hold *hold = roots->holds.items[i];

			if (hold->process.owner != process->owner ||
			    (hold->process.pid == process->pid) != own)
				continue;
			message_add_fd(request, hold->root);
			message_add_fd(request, hold->program);
			head.hold_count++;
		}
	}
	message_add(request, head);
}

void roots_add_others_to_request(struct roots *roots, const struct process_ref *process,
				 struct message *request)
{
	const struct context *context = task_contexts_find(roots->contexts, process->context);
	struct request_head head = { .is_on_host = context && context->is_on_host,
				     .first_fd = request->fds.count };
	scoped_map seen = {};

	message_add(request, head);
	map_for_each(context, task_contexts_all(roots->contexts))
		if (context->pid && seen.count < MAX_OTHERS &&
		    !sandbox_is_stuck_on(roots->sandbox, context->owner) &&
		    !map_set(&seen, context->owner, roots))
			message_add(request, context->pid);
}

struct root_set root_set_read(struct job_call *call)
{
	struct request_head head;

	cursor_copy(&call->request, &head, sizeof(head));
	return (struct root_set){ head.pid,	 head.tid,	  head.is_on_host, &call->message,
				  head.first_fd, head.hold_count, call->request };
}

int root_set_program(const struct root_set *set, size_t index)
{
	return message_fd(set->message, set->first_fd + 2 + 2 * index);
}

static bool visit_root(const struct root_set *set, int root, root_visitor *visit, void *data)
{
	return root >= 0 && visit(root, !set->is_on_host && host_is_root(root), data);
}

static bool visit_root_of(const struct root_set *set, uint64_t pid, root_visitor *visit, void *data)
{
	scoped_fd root = open_root_of(pid);

	return visit_root(set, root, visit, data);
}

bool root_set_visit(const struct root_set *set, root_visitor *visit, void *data)
{
	scoped_vec u64_vec pids = {};

	if (visit_root_of(set, set->tid, visit, data) ||
	    (set->pid != set->tid && visit_root_of(set, set->pid, visit, data)))
		return true;
	for (size_t i = 0; i < set->hold_count; i++)
		if (visit_root(set, message_fd(set->message, set->first_fd + 1 + 2 * i), visit,
			       data))
			return true;

	process_list_cgroup(message_fd(set->message, set->first_fd), &pids);
	pids.count = MIN(pids.count, MAX_NEIGHBOURS);
	for (struct cursor others = set->others; cursor_left(&others);)
		vec_push(&pids, cursor_u32(&others));
	if (set->is_on_host) {
		vec_push(&pids, getpid());
		vec_push(&pids, 1);
	}
	vec_for_each(pid, &pids)
		if (visit_root_of(set, *pid, visit, data))
			return true;
	return false;
}

static bool keep_own_root(int root, bool is_foreign, void *kept)
{
	return !is_foreign && (*(int *)kept = fcntl(root, F_DUPFD_CLOEXEC, 0)) >= 0;
}

int root_set_open(const struct root_set *set)
{
	int root = -1;

	root_set_visit(set, keep_own_root, &root);
	return root;
}
