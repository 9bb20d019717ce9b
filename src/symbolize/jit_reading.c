#include "symbolize/jit_reading.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "sandbox/box.h"
#include "symbolize/jit_files.h"

static struct jit_reading *reading_of(struct job *job)
{
	return container_of(job, struct jit_reading, job);
}

static void submit(struct jit_reading *reading, const struct job_type *type)
{
	reading->job.type = type;
	sandbox_submit(reading->sandbox, &reading->job, reading->process.owner);
}

/* ---- Reading ---- */

static void prepare_read(struct job *job, struct message *request)
{
	for (int i = 0; i < JIT_FILES; i++) {
		message_add(request, reading_of(job)->files[i].state.position);
		message_add_fd(request, reading_of(job)->files[i].box);
	}
}

/* Answers with each file's new position and whether it has more, and then with the changes. */
static void run_read(struct job_call *call)
{
	static jit_reader *const readers[JIT_FILES] = { perf_map_read, jitdump_read };
	scoped_buffer changes = {};

	for (int i = 0; i < JIT_FILES; i++) {
		scoped_fd fd = box_peek(message_fd(&call->message, i));
		uint64_t position = cursor_u64(&call->request);
		bool has_more = fd >= 0 && readers[i](fd, &position, &changes);

		message_add(&call->answer, position);
		message_add(&call->answer, has_more);
	}
	buffer_add(&call->answer.bytes, changes.items, changes.count);
}

static void complete_read(struct job *job, struct job_outcome *outcome)
{
	struct jit_reading *reading = reading_of(job);

	reading->is_behind = false;
	for (int i = 0; i < JIT_FILES; i++) {
		uint64_t position = cursor_u64(&outcome->answer);

		if (cursor_u8(&outcome->answer))
			reading->is_behind = true;
		else
			sandbox_release_box(reading->sandbox, &reading->files[i].box);
		if (!outcome->answer.failed)
			reading->files[i].state.position = position;
	}
	jit_symbols_apply(&reading->symbols, outcome->answer);
	reading->read_at = reading->started_at;
}

static const struct job_type read_job = { HELPER_PARSER, prepare_read, run_read, NULL,
					  complete_read };

/* ---- Opening ---- */

static void prepare_open(struct job *job, struct message *request)
{
	struct jit_reading *reading = reading_of(job);

	message_add(request, reading->began);
	message_add_fd(request, reading->root);
	for (int i = 0; i < JIT_FILES; i++) {
		buffer_add(&request->bytes, &(bool){ i == JIT_PERF_MAP && reading->rewrites_map },
			   sizeof(bool));
		message_add(request, reading->files[i].state);
		message_add_string(request, reading->paths[i]);
		message_add_fd(request, reading->files[i].path_fd);
	}
	if (reading->root < 0)
		roots_add_to_request(reading->roots, &reading->process, request);
}

struct open_request {
	bool is_rewritten;
	struct jit_file_state state;
	const char *path;
};

/* Answers with its state, a descriptor of its path if that is new, and a box if it has grown. */
static void open_file(struct open_request file, int root, int old, uint64_t began,
		      struct message *answer)
{
	scoped_fd found = *file.path ? fs_find_in_root(root, file.path) : -1;
	struct stat st = {};

	if (fstat(found, &st) || !S_ISREG(st.st_mode) ||
	    (uint64_t)st.st_mtime + 1 < began / SECOND ||
	    (old >= 0 && st.st_ino == file.state.inode))
		fd_close(&found);

	bool exists = found >= 0 || !fstat(old, &st);
	uint64_t mtime = st.st_mtim.tv_sec * SECOND + st.st_mtim.tv_nsec;

	if (found >= 0 || (exists && file.is_rewritten && mtime != file.state.mtime))
		file.state = (struct jit_file_state){ st.st_ino, mtime, 0 };

	scoped_fd fd = exists && (uint64_t)st.st_size != file.state.position
			       ? fs_reopen_regular(found >= 0 ? found : old)
			       : -1;

	message_add(answer, file.state);
	message_add_fd(answer, take_fd(&found));
	message_add_fd(answer, fd < 0 ? -1 : box_pack(&fd, 1));
}

static void run_open(struct job_call *call)
{
	uint64_t began = cursor_u64(&call->request);
	struct open_request files[JIT_FILES];
	int root = message_fd(&call->message, 0), new_root = -1;

	for (int i = 0; i < JIT_FILES; i++) {
		files[i].is_rewritten = cursor_u8(&call->request);
		cursor_copy(&call->request, &files[i].state, sizeof(files[i].state));
		files[i].path = cursor_string(&call->request);
	}
	if (root < 0) {
		struct root_set roots = root_set_read(call);

		root = new_root = root_set_open(&roots);
	}
	message_add_fd(&call->answer, new_root);
	for (int i = 0; i < JIT_FILES; i++)
		open_file(files[i], root, message_fd(&call->message, 1 + i), began, &call->answer);
}

static void complete_open(struct job *job, struct job_outcome *outcome)
{
	struct jit_reading *reading = reading_of(job);
	bool has_more = false;

	if (reading->root < 0)
		reading->root = message_take_fd(&outcome->message, 0);
	for (int i = 0; outcome->result == JOB_DONE && i < JIT_FILES; i++) {
		int path_fd = message_take_fd(&outcome->message, 1 + 2 * i);

		cursor_copy(&outcome->answer, &reading->files[i].state,
			    sizeof(struct jit_file_state));
		if (path_fd >= 0) {
			sandbox_release_path(reading->sandbox, &reading->files[i].path_fd);
			reading->files[i].path_fd = path_fd;
			reading->has_names = true;
		}
		reading->files[i].box = message_take_fd(&outcome->message, 2 + 2 * i);
		has_more |= reading->files[i].box >= 0;
	}
	if (has_more)
		submit(reading, &read_job);
	else
		reading->read_at = reading->started_at;
}

static const struct job_type open_job = { HELPER_OPENER, prepare_open, run_open, NULL,
					  complete_open };

/* ---- The whole ---- */

void jit_reading_start(struct jit_reading *reading)
{
	if (!reading->is_behind)
		reading->started_at = clock_now();
	submit(reading, reading->is_behind ? &read_job : &open_job);
}

void jit_reading_take_map(struct jit_reading *reading, int *box)
{
	sandbox_release_box(reading->sandbox, &reading->files[JIT_PERF_MAP].box);
	reading->files[JIT_PERF_MAP].box = take_fd(box);
	reading->files[JIT_PERF_MAP].state.position = 0;
	reading->has_names = true;
	submit(reading, &read_job);
}

void jit_reading_init(struct jit_reading *reading, struct sandbox *sandbox, struct roots *roots,
		      const struct process_ref *process)
{
	*reading = (struct jit_reading){
		.sandbox = sandbox,
		.roots = roots,
		.process = *process,
		.root = -1,
		.job = { .priority = JOB_NORMAL, .subject = id_mix(process->owner, process->pid) },
	};
	for (int i = 0; i < JIT_FILES; i++)
		reading->files[i].path_fd = reading->files[i].box = -1;
}

void jit_reading_release(struct jit_reading *reading)
{
	sandbox_cancel(reading->sandbox, &reading->job);
	sandbox_release_path(reading->sandbox, &reading->root);
	for (int i = 0; i < JIT_FILES; i++) {
		sandbox_release_path(reading->sandbox, &reading->files[i].path_fd);
		sandbox_release_box(reading->sandbox, &reading->files[i].box);
		free(take_ptr(reading->paths[i]));
	}
}

void jit_reading_deinit(struct jit_reading *reading)
{
	jit_reading_release(reading);
	jit_symbols_deinit(&reading->symbols);
}
