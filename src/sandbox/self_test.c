#include "sandbox/self_test.h"

#include "base/clock.h"
#include "base/fs.h"
#include "sandbox/box.h"
#include "sandbox/sandbox.h"

#define TEST_FILE "/proc/self/exe"

struct self_test {
	struct job job;
	int box;
	struct error *err;
	int result;
};

static void prepare_test(struct job *job, struct message *request)
{
	message_add_fd(request, container_of(job, struct self_test, job)->box);
}

static void run_open(struct job_call *call)
{
	scoped_fd fd = fs_open(O_RDONLY, TEST_FILE);

	message_add_fd(&call->answer, box_pack(&fd, 1));
	if (message_fd(&call->answer, 0) >= 0)
		message_add_string(&call->answer, NULL);
}

static void run_read(struct job_call *call)
{
	scoped_fd handed = box_peek(message_fd(&call->message, 0));
	scoped_fd opened = fs_open(O_RDONLY, TEST_FILE);
	char byte;

	if (opened < 0 && pread(handed, &byte, 1, 0) == 1)
		message_add_string(&call->answer, NULL);
}

static void complete_test(struct job *job, struct job_outcome *outcome)
{
	struct self_test *test = container_of(job, struct self_test, job);

	if (outcome->result == JOB_DONE && !cursor_left(&outcome->answer))
		job_reject_answer(outcome);
	if (outcome->result != JOB_DONE)
		test->result = error_set(test->err, "%s", outcome->error.text);
	if (test->box < 0)
		test->box = message_take_fd(&outcome->message, 0);
}

int sandbox_self_test(struct error *err)
{
	static const struct job_type steps[] = {
		{ HELPER_OPENER, prepare_test, run_open, NULL, complete_test },
		{ HELPER_PARSER, prepare_test, run_read, NULL, complete_test },
	};
	struct sandbox *sandbox =
		sandbox_create((struct sandbox_limits){ .job_time = 30 * SECOND }, err);
	struct self_test test = { .box = -1, .err = err, .result = sandbox ? 0 : -1 };

	for (size_t i = 0; !test.result && i < ARRAY_SIZE(steps); i++) {
		test.job.type = &steps[i];
		sandbox_submit(sandbox, &test.job, OWNER_SHARED);
		sandbox_wait(sandbox);
	}
	fd_close(&test.box);
	sandbox_destroy(sandbox);
	return test.result;
}
