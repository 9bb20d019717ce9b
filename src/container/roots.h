/*
 * How an opener gets into a container's file system, even after the process has gone.
 *
 * A container may live 20 ms. So at each exec, a helper opens the process's root and program with
 * O_PATH, and those holds are kept for a second, or for as long as a sample needs them.
 */
#pragma once

#include "container/task_contexts.h"

/* A sampled process. Unlike a context, it can be kept for as long as one likes. */
struct process_ref {
	uint64_t context, owner;
	uint32_t pid;
	uint32_t tid; /* its /proc entry works even if the main thread has ended */
};

static inline struct process_ref process_ref_of(const struct context *context, uint32_t pid,
						uint32_t tid)
{
	return (struct process_ref){ context->id, context->owner, pid, tid };
}

struct roots;

struct roots *roots_create(struct sandbox *sandbox, const struct task_contexts *contexts);
void roots_destroy(struct roots *roots);

/* The process has just executed a program. */
void roots_hold(struct roots *roots, const struct process_ref *process);

/* The process's later samples may need more files. Its root is held in case it ends meanwhile. */
void roots_renew(struct roots *roots, const struct process_ref *process);

/* A sample of the process is waiting: its container's holds must last until that is done. */
void roots_need(struct roots *roots, const struct process_ref *process);

/* Lets go of old holds that no sample since `done_until` needs. Each keeps a file system alive. */
void roots_expire(struct roots *roots, uint64_t done_until);

/* Ends an opener's request with all the ways into the process's container. */
void roots_add_to_request(struct roots *roots, const struct process_ref *process,
			  struct message *request);

/* The same with one process of each other container, for a file that is gone from its own. */
void roots_add_others_to_request(struct roots *roots, const struct process_ref *process,
				 struct message *request);

/* ---- In an opener ---- */

/* It borrows from the call. */
struct root_set {
	uint32_t pid, tid; /* 0 for other containers */
	bool is_on_host;
	const struct message *message;
	size_t first_fd, hold_count;
	struct cursor others;
};

/* Reads the rest of the request. */
struct root_set root_set_read(struct job_call *call);

/*
 * `is_foreign` says that the root is the host's although the process is in a container. A runtime's
 * own processes have that root for a moment. No path that the container chose may be opened there.
 */
typedef bool root_visitor(int root, bool is_foreign, void *data);

/* Visits the process's root, the held ones, and its neighbours', until `visit` returns true. */
bool root_set_visit(const struct root_set *set, root_visitor *visit, void *data);

/* The first of those that is not foreign, or -1. */
int root_set_open(const struct root_set *set);

/* A held program's O_PATH descriptor, or -1. `index` is below hold_count. */
int root_set_program(const struct root_set *set, size_t index);
