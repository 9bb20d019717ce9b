#include <signal.h>

#include "fake_kernel.h"
#include "sandbox/box.h"
#include "sandbox/pool.h"

enum task {
	ECHO,
	BLOCK, /* until a byte comes through its descriptor */
	SPIN,
	DIE_IF_TOLD, /* of the signal that comes through its descriptor, if any */
};

struct test_job {
	struct job job;
	enum task task;
	struct buffer bytes;
	int fd;
	bool is_done;
	enum job_result result;
};

static void prepare_test(struct job *job, struct message *request)
{
	struct test_job *test = container_of(job, struct test_job, job);

	message_add(request, test->task);
	buffer_add(&request->bytes, test->bytes.items, test->bytes.count);
	message_add_fd(request, -1);
	message_add_fd(request, test->fd ?: -1);
}

static void run_task(struct job_call *call)
{
	volatile enum task task = cursor_u32(&call->request);
	char byte = 0;

	while (task == SPIN)
		;
	if (task != ECHO && read(message_fd(&call->message, 1), &byte, 1) == 1 &&
	    task == DIE_IF_TOLD)
		kill(getpid(), byte);
	buffer_add(&call->answer.bytes, call->request.base + call->request.at,
		   cursor_left(&call->request));
}

static void complete_test(struct job *job, struct job_outcome *outcome)
{
	struct test_job *test = container_of(job, struct test_job, job);

	test->is_done = true;
	test->result = outcome->result;
	if (outcome->result == JOB_DONE && test->bytes.count) {
		assert_int_equal(outcome->answer.size, test->bytes.count);
		assert_memory_equal(outcome->answer.base, test->bytes.items, test->bytes.count);
	}
}

static const struct job_type test_type = { HELPER_PARSER, prepare_test, run_task, NULL,
					   complete_test };

static void submit(struct sandbox *sandbox, struct test_job *test, uint64_t owner)
{
	test->job.type = &test_type;
	test->is_done = false;
	sandbox_submit(sandbox, &test->job, owner);
	assert_false(test->is_done);
}

static enum job_result run_to_end(struct sandbox *sandbox, struct test_job *test, uint64_t owner)
{
	for (submit(sandbox, test, owner); !test->is_done;)
		sandbox_wait(sandbox);
	return test->result;
}

static struct sandbox *create(uint64_t job_time)
{
	struct error err;

	return sandbox_create((struct sandbox_limits){ .job_time = job_time }, &err);
}

TEST(a_message_larger_than_the_socket_goes_both_ways)
{
	struct sandbox *sandbox = create(60 * SECOND);
	struct test_job echo = {};

	for (uint64_t i = 0; i < MIB / 2; i++)
		buffer_add(&echo.bytes, &i, sizeof(i));
	assert_int_equal(run_to_end(sandbox, &echo, 1), JOB_DONE);
	free(echo.bytes.items);
	sandbox_destroy(sandbox);
}

TEST(an_owner_with_slow_jobs_delays_only_itself)
{
	struct sandbox *sandbox = create(600 * SECOND);
	struct test_job slow[40] = {}, quick = {};
	size_t running = 0;

	for (size_t i = 0; i < ARRAY_SIZE(slow); i++) {
		slow[i].task = SPIN;
		submit(sandbox, &slow[i], 1);
	}
	assert_int_equal(run_to_end(sandbox, &quick, 2), JOB_DONE);
	for (size_t i = 0; i < ARRAY_SIZE(slow); i++) {
		assert_false(slow[i].is_done);
		running += slow[i].job.helper != NULL;
	}
	assert_in_range(running, 1, 2);

	/* One of its queued jobs turns out to be needed by the other owner too. */
	slow[ARRAY_SIZE(slow) - 1].task = ECHO;
	assert_int_equal(run_to_end(sandbox, &slow[ARRAY_SIZE(slow) - 1], 2), JOB_DONE);
	sandbox_destroy(sandbox);
}

static enum job_result die_of(struct sandbox *sandbox, const char *signals)
{
	struct test_job test = { .task = DIE_IF_TOLD };
	int ends[2];

	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	fs_write_all(ends[1], signals, strlen(signals));
	close(ends[1]);
	test.fd = ends[0];
	run_to_end(sandbox, &test, 1);
	close(ends[0]);
	return test.result;
}

TEST(only_a_second_crash_or_too_much_cpu_is_blamed_on_the_input)
{
	struct sandbox *sandbox = create(100 * MILLISECOND);

	assert_int_equal(die_of(sandbox, (char[]){ SIGUSR1, 0 }), JOB_DONE);
	assert_int_equal(die_of(sandbox, (char[]){ SIGUSR1, SIGUSR1, 0 }), JOB_CRASHED);
	assert_int_equal(die_of(sandbox, (char[]){ SIGKILL, SIGKILL, 0 }), JOB_INTERRUPTED);
	assert_int_equal(run_to_end(sandbox, &(struct test_job){ .task = SPIN }, 1), JOB_TOO_SLOW);
	assert_int_equal(run_to_end(sandbox, &(struct test_job){}, 1), JOB_DONE);
	sandbox_destroy(sandbox);
}

TEST(a_helper_that_blocks_is_given_up_and_its_input_is_not_blamed)
{
	struct sandbox *sandbox = create(100 * MILLISECOND);
	struct test_job blocked = { .task = BLOCK, .job.priority = JOB_NORMAL };
	int ends[2];

	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	blocked.fd = ends[0];
	assert_int_equal(run_to_end(sandbox, &(struct test_job){}, 1), JOB_DONE);
	assert_int_equal(run_to_end(sandbox, &blocked, 1), JOB_STALLED);
	close(ends[0]);
	close(ends[1]);
	sandbox_destroy(sandbox);
}

static bool is_job(void *held_up, const struct job *job)
{
	return job == held_up;
}

TEST(the_owner_that_has_had_least_goes_first)
{
	scoped(shares_deinit) struct shares shares = {};
	struct job heavy = { .type = &test_type, .share = shares_get(&shares, 1) };
	struct job light = { .type = &test_type,
			     .priority = JOB_OPTIONAL,
			     .share = shares_get(&shares, 2) };

	shares_queue(&shares, &light);
	shares_queue(&shares, &heavy);
	assert_ptr_equal(shares_next(&shares, HELPER_PARSER, is_job, NULL), &heavy);
	heavy.share->time = SECOND;
	assert_ptr_equal(shares_next(&shares, HELPER_PARSER, is_job, NULL), &light);
	assert_ptr_equal(shares_next(&shares, HELPER_PARSER, is_job, &light), &heavy);
	assert_null(shares_next(&shares, HELPER_OPENER, is_job, NULL));
}

/* A real parser, which is said to keep that many subjects, from 1 on. */
static struct helper *add_parser(struct pool *pool, uint64_t subjects)
{
	struct error err;
	struct helper *helper = pool_add(pool, HELPER_PARSER, &err);

	assert_non_null(helper);
	for (uint64_t subject = 1; subject <= subjects; subject++)
		map_set(&helper->subjects, subject, helper);
	return helper;
}

TEST(a_job_waits_for_the_parser_that_keeps_its_subject)
{
	struct pool pool = {};
	struct error err;
	struct share share = {};
	struct job job = { .subject = 1, .keeps_subject = true, .priority = JOB_NORMAL };

	assert_int_equal(pool_init(&pool, 256 * MIB, &err), 0);

	struct helper *keeper = add_parser(&pool, 2);

	assert_int_equal(pool_wait_for_subject(&pool, &job), 0);
	keeper->share = &share;
	keeper->priority = JOB_NORMAL;
	keeper->subject = 1;
	assert_int_equal(pool_wait_for_subject(&pool, &job), UINT64_MAX);

	/* Behind another subject it waits only for a while, and an urgent job for less. */
	keeper->subject = 2;

	uint64_t until = pool_wait_for_subject(&pool, &job);

	assert_in_range(until, keeper->since + 1, keeper->since + SECOND);
	job.priority = JOB_URGENT;
	assert_in_range(pool_wait_for_subject(&pool, &job), keeper->since + 1, until - 1);

	job.subject = 3;
	assert_int_equal(pool_wait_for_subject(&pool, &job), 0);
	job.subject = 1;
	keeper->is_stuck = true;
	assert_int_equal(pool_wait_for_subject(&pool, &job), 0);
	pool_deinit(&pool);
}

TEST(of_the_idle_parsers_the_one_that_has_parsed_most_is_kept)
{
	struct pool pool = {};
	struct error err;

	assert_int_equal(pool_init(&pool, 256 * MIB, &err), 0);

	struct helper *poor = add_parser(&pool, 3), *rich = add_parser(&pool, 1);
	struct helper *recent = add_parser(&pool, 2), *old = add_parser(&pool, 2);

	rich->memory = MIB;
	poor->since = rich->since = clock_now() - 11 * SECOND;
	recent->since = old->since = clock_now();
	old->started = rich->started = clock_now() - 31 * SECOND;
	pool_trim(&pool, false);
	assert_true(poor->is_ending && old->is_ending);
	assert_false(rich->is_ending || recent->is_ending);
	pool_trim(&pool, true);
	assert_true(rich->is_ending && recent->is_ending);
	pool_deinit(&pool);
}

TEST(a_box_keeps_its_file_open_until_it_is_emptied)
{
	int ends[2];
	char byte;

	assert_int_equal(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);

	scoped_fd box = box_pack(&ends[1], 1);

	close(ends[1]);
	for (int i = 0; i < 2; i++) {
		scoped_fd copy = box_peek(box);

		assert_int_equal(write(copy, "x", 1), 1);
		assert_int_equal(read(ends[0], &byte, 1), 1);
	}
	assert_int_equal(read(ends[0], &byte, 1), -1);
	box_empty(box);
	assert_int_equal(read(ends[0], &byte, 1), 0);
	close(ends[0]);
}

RUN_TESTS(T(a_message_larger_than_the_socket_goes_both_ways),
	  T(an_owner_with_slow_jobs_delays_only_itself),
	  T(only_a_second_crash_or_too_much_cpu_is_blamed_on_the_input),
	  T(a_helper_that_blocks_is_given_up_and_its_input_is_not_blamed),
	  T(the_owner_that_has_had_least_goes_first),
	  T(a_job_waits_for_the_parser_that_keeps_its_subject),
	  T(of_the_idle_parsers_the_one_that_has_parsed_most_is_kept),
	  T(a_box_keeps_its_file_open_until_it_is_emptied))
