#include "binary/inspection.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "binary/parse.h"
#include "elf/answers.h"
#include "elf/inspect.h"
#include "sandbox/box.h"

struct request {
	struct opened opened;
	int64_t detect; /* a packed runtime_detector, or 0 */
};

static struct inspection *inspection_of(struct job *job)
{
	return container_of(job, struct inspection, job);
}

/* It cannot grow, so the parser can fill no more memory than the file's size. */
static int create_snapshot(uint64_t size)
{
	scoped_fd fd = memfd_create("ctrprof-snapshot", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || ftruncate(fd, (off_t)size) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK))
		return -1;
	return take_fd(&fd);
}

static bool seal_snapshot(int fd, size_t *memory)
{
	struct stat st;

	if (fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) || fstat(fd, &st))
		return false;
	*memory = st.st_blocks * 512;
	return true;
}

static void prepare_inspection(struct job *job, struct message *message)
{
	struct inspection *inspection = inspection_of(job);
	runtime_detector *detect = inspection->is_mapped ? inspection->options->detect : NULL;
	struct request request = { inspection->opened, detect ? job_pack_address(detect) : 0 };

	/* The host's debug files stay where they are, so they need no copy. */
	fd_close(&inspection->snapshot);
	if (inspection->opened.is_boxed)
		inspection->snapshot = create_snapshot(inspection->opened.stamp.size);
	message_add(message, request);
	message_add_fd(message, inspection->opened.fd);
	message_add_fd(message, inspection->snapshot);
}

static void run_inspection(struct job_call *call)
{
	struct runtime_file runtime = {};
	struct object_info info;
	struct request request;

	cursor_copy(&call->request, &request, sizeof(request));

	scoped_fd fd = request.opened.is_boxed ? box_peek(message_fd(&call->message, 0))
					       : message_take_fd(&call->message, 0);

	/* Copying takes some 20 ms, and samples lack a runtime's frames until ctrprof knows of it.
	 */
	if (request.detect &&
	    ((runtime_detector *)job_unpack_address(request.detect))(fd, &runtime))
		job_tell(&runtime, sizeof(runtime));
	inspect_file(fd, message_fd(&call->message, 1), &info);

	bool is_intact = !(info.flags & OBJECT_ELF) ||
			 file_is_intact(fd, request.opened.stamp, &info.build_id);

	message_add(&call->answer, info);
	message_add(&call->answer, is_intact);
}

static void take_runtime(struct job *job, pid_t helper, struct cursor notice, struct buffer *unused)
{
	struct inspection *inspection = inspection_of(job);
	const struct binary_observer *observer = &inspection->options->observer;
	struct file *file = inspection->file;

	if (notice.size != sizeof(*file->runtime) || file->runtime)
		return;
	file->runtime = mem_dup(notice.base, notice.size);
	observer->runtime_changed(observer->data, file);
}

static struct binary *make_binary(struct inspection *inspection, const struct object_info *info)
{
	struct binary *binary = mem_new(struct binary);

	binary->info = *info;
	binary->stamp = inspection->opened.stamp;
	if ((info->flags & OBJECT_COPIED) && seal_snapshot(inspection->snapshot, &binary->memory)) {
		binary->fd = take_fd(&inspection->snapshot);
	} else {
		binary->fd = take_fd(&inspection->opened.fd);
		binary->is_in_place = true;
		binary->is_boxed = inspection->opened.is_boxed;
	}
	return binary;
}

/* With no build id, two builds can begin alike. */
static bool confirms_proof(const struct inspection *inspection, const struct object_info *info)
{
	if (inspection->opened.proof == PROOF_BUILD_ID)
		return build_id_equal(&inspection->wanted, &info->build_id);
	return inspection->opened.proof != PROOF_FIRST_PAGE ||
	       (info->flags & OBJECT_ID_IN_FIRST_PAGE);
}

static void complete_inspection(struct job *job, struct job_outcome *outcome)
{
	struct inspection *inspection = inspection_of(job);
	struct object_info info;

	cursor_copy(&outcome->answer, &info, sizeof(info));
	answer_sanitise_info(&info);

	bool is_intact = cursor_u8(&outcome->answer);

	if (outcome->result == JOB_DONE && outcome->answer.failed)
		job_reject_answer(outcome);
	if (outcome->result == JOB_DONE && (!is_intact || !confirms_proof(inspection, &info))) {
		outcome->result = JOB_INTERRUPTED;
		error_format(&outcome->error, ESTALE, "it was rewritten");
	}
	inspection->end(inspection,
			outcome->result == JOB_DONE && (info.flags & OBJECT_ELF)
				? make_binary(inspection, &info)
				: NULL,
			outcome);
}

static const struct job_type inspection_job = { HELPER_PARSER, prepare_inspection, run_inspection,
						take_runtime, complete_inspection };

void inspection_start(struct inspection *inspection, enum job_priority priority)
{
	inspection->snapshot = -1;
	inspection->job = (struct job){ .type = &inspection_job,
					.priority = priority,
					.subject = inspection->opened.id };
	sandbox_submit(inspection->options->sandbox, &inspection->job, inspection->process.owner);
}

void inspection_destroy(struct inspection *inspection)
{
	if (!inspection)
		return;
	sandbox_cancel(inspection->options->sandbox, &inspection->job);
	waiters_wake(&inspection->waiters);
	opened_release(inspection->options->sandbox, &inspection->opened);
	fd_close(&inspection->snapshot);
	free(inspection);
}
