/*
 * Stands in for the sandbox: jobs run in this process, in order. The includer defines tamper(),
 * which is given all that a parser sends.
 */
#pragma once

#include "base/map.h"
#include "fuzz.h"
#include "sandbox/sandbox.h"

static void tamper(struct buffer *bytes);

struct kept {
	void *parsed;
	void (*destroy)(void *parsed);
};

struct sandbox {
	struct list jobs;
	struct job *running;
	struct map kept;
};

static struct sandbox only;

struct sandbox *sandbox_create(struct sandbox_limits limits, struct error *err)
{
	return &only;
}

int sandbox_warm_up(struct sandbox *sandbox, struct error *err)
{
	return 0;
}

static void destroy_kept(void *item)
{
	scoped_free struct kept *kept = item;

	if (kept)
		kept->destroy(kept->parsed);
}

void sandbox_destroy(struct sandbox *sandbox)
{
	assert(list_is_empty(&sandbox->jobs));
	map_deinit_with(&sandbox->kept, destroy_kept);
}

void sandbox_submit(struct sandbox *sandbox, struct job *job, uint64_t owner)
{
	job->share = (void *)sandbox; /* which makes it pending */
	list_append(&sandbox->jobs, &job->in_sandbox);
}

void sandbox_cancel(struct sandbox *sandbox, struct job *job)
{
	job->share = NULL;
	list_remove(&job->in_sandbox);
}

void job_run_here(struct job *job)
{
	struct job_call call = {};

	only.running = job;
	job->type->prepare(job, &call.message);
	vec_for_each(fd, &call.message.fds)
		*fd = dup(*fd);
	call.request = cursor_over(call.message.bytes.items, call.message.bytes.count);
	job->type->run(&call);
	message_deinit(&call.message);
	if (job->type->helper == HELPER_PARSER)
		tamper(&call.answer.bytes);

	/* In a block of its exact size, so that a read past its end is seen. */
	size_t size = call.answer.bytes.count;
	scoped_free void *answer = size ? mem_dup(call.answer.bytes.items, size) : NULL;
	struct job_outcome outcome = { .message = call.answer,
				       .answer = cursor_over(answer, size) };

	sandbox_cancel(&only, job);
	job->type->complete(job, &outcome);
	message_deinit(&outcome.message);
}

size_t sandbox_poll(struct sandbox *sandbox)
{
	struct job *job = list_first(&sandbox->jobs, struct job, in_sandbox);

	if (job)
		job_run_here(job);
	return !!job;
}

bool job_ask(const void *question, size_t size, void *reply, size_t reply_size)
{
	scoped_buffer sent = {};
	scoped_buffer replied = {};

	buffer_add(&sent, question, size);
	if (only.running->type->helper == HELPER_PARSER)
		tamper(&sent);
	only.running->type->reply(only.running, getpid(), cursor_over(sent.items, sent.count),
				  &replied);
	if (reply && replied.count == reply_size)
		memcpy(reply, replied.items, reply_size);
	return replied.count == reply_size;
}

void job_tell(const void *notice, size_t size)
{
	job_ask(notice, size, NULL, 0);
}

void job_reject_answer(struct job_outcome *outcome)
{
	outcome->result = JOB_CRASHED;
}

int64_t job_pack_address(const void *address)
{
	return (intptr_t)address;
}

const void *job_unpack_address(int64_t packed)
{
	return (const void *)packed;
}

void *job_kept(uint64_t subject)
{
	const struct kept *kept = map_get(&only.kept, subject);

	return kept ? kept->parsed : NULL;
}

void job_keep(uint64_t subject, void *parsed, void (*destroy)(void *parsed))
{
	map_set(&only.kept, subject,
		mem_dup(&(struct kept){ parsed, destroy }, sizeof(struct kept)));
}

void sandbox_forget(struct sandbox *sandbox, uint64_t subject)
{
	destroy_kept(map_remove(&sandbox->kept, subject));
}

void sandbox_release_box(struct sandbox *sandbox, int *box)
{
	fd_close(box);
}

void sandbox_release_path(struct sandbox *sandbox, int *path_fd)
{
	fd_close(path_fd);
}

bool sandbox_is_stuck_on(const struct sandbox *sandbox, uint64_t owner)
{
	return false;
}
