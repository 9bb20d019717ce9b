#include "symbolize/sources.h"

#include <limits.h>

#include "base/fs.h"
#include "base/hash.h"
#include "binary/parse.h"
#include "runtimes/runtime.h"
#include "sandbox/box.h"

#define MAX_LOOKUPS 65536

struct source_lookup {
	struct sources *sources;
	struct source_query query; /* its strings are owned */
	struct job job;
	int box;
	char *qualified;
	bool is_final; /* another try would do no better */
};

static struct source_lookup *lookup_of(struct job *job)
{
	return container_of(job, struct source_lookup, job);
}

static void prepare_qualify(struct job *job, struct message *request)
{
	const struct source_lookup *lookup = lookup_of(job);

	message_add(request, lookup->query.runtime);
	message_add(request, lookup->query.line);
	message_add_string(request, lookup->query.name);
	message_add_fd(request, lookup->box);
}

/* It reads no more than the file's size, which for a file of the kernel's is 0. */
static void run_qualify(struct job_call *call)
{
	const struct runtime *runtime = runtime_by_id(cursor_u32(&call->request));
	uint64_t line = cursor_u64(&call->request);
	scoped_fd fd = box_peek(message_fd(&call->message, 0));
	struct file_stamp stamp;

	if (!file_stamp_read(fd, &stamp) || !stamp.size || stamp.size > MAX_SOURCE)
		return;

	scoped_free char *source = mem_zalloc(stamp.size + 1);
	scoped_buffer qualified = {};

	if (pread(fd, source, stamp.size, 0) > 0 &&
	    runtime->interpreter->qualify(source, cursor_string(&call->request), line, &qualified))
		message_add_string(&call->answer, qualified.items);
}

static void complete_qualify(struct job *job, struct job_outcome *outcome)
{
	struct source_lookup *lookup = lookup_of(job);
	const char *qualified = cursor_string(&outcome->answer);

	sandbox_release_box(lookup->sources->sandbox, &lookup->box);
	lookup->is_final = outcome->result == JOB_DONE || job_blames_input(outcome);
	lookup->qualified = *qualified ? mem_strndup(qualified, MAX_NAME_LENGTH) : NULL;
}

static const struct job_type qualify_job = { HELPER_PARSER, prepare_qualify, run_qualify, NULL,
					     complete_qualify };

static void prepare_open(struct job *job, struct message *request)
{
	const struct source_lookup *lookup = lookup_of(job);

	message_add_string(request, lookup->query.path);
	roots_add_to_request(lookup->sources->roots, &lookup->query.process, request);
}

/* Answers with whether the container was still there, and the file in a box. */
static void run_open(struct job_call *call)
{
	const char *path = cursor_string(&call->request);
	struct root_set roots = root_set_read(call);
	scoped_fd root = root_set_open(&roots);
	scoped_fd cwd = *path == '/' ? -1 : fs_open(O_PATH, "/proc/%u/cwd", roots.pid);
	char directory[PATH_MAX] = "";

	if (cwd >= 0)
		fs_path_of(cwd, directory);

	scoped_fd fd = fs_open_in_root(root, "%s/%s", directory, path);

	buffer_add(&call->answer.bytes, &(bool){ root >= 0 }, sizeof(bool));
	message_add_fd(&call->answer, fd < 0 ? -1 : box_pack(&fd, 1));
}

static void complete_open(struct job *job, struct job_outcome *outcome)
{
	struct source_lookup *lookup = lookup_of(job);

	lookup->is_final = cursor_u8(&outcome->answer);
	lookup->box = message_take_fd(&outcome->message, 0);
	job->type = &qualify_job;
	if (lookup->box >= 0)
		sandbox_submit(lookup->sources->sandbox, job, lookup->query.process.owner);
}

static const struct job_type open_job = { HELPER_OPENER, prepare_open, run_open, NULL,
					  complete_open };

enum lookup sources_qualify(struct sources *sources, const struct source_query *query,
			    const char **qualified)
{
	uint64_t file = id_mix(hash_string(query->path), query->process.owner);
	uint64_t key = id_mix(id_mix(file, query->line), hash_string(query->name));
	struct source_lookup *lookup = map_get(&sources->lookups, key);

	if (!lookup) {
		lookup = mem_new(struct source_lookup);
		*lookup = (struct source_lookup){
			.sources = sources,
			.query = *query,
			.job = { .type = &open_job, .priority = JOB_OPTIONAL, .subject = file },
			.box = -1,
		};
		lookup->query.path = mem_strdup(query->path);
		lookup->query.name = mem_strdup(query->name);
		map_set(&sources->lookups, key, lookup);
		sandbox_submit(sources->sandbox, &lookup->job, query->process.owner);
	}
	*qualified = lookup->qualified;
	return job_is_pending(&lookup->job) ? LOOKUP_PENDING
	       : *qualified		    ? LOOKUP_FOUND
					    : LOOKUP_FAILED;
}

static void destroy_lookup(void *value)
{
	struct source_lookup *lookup = value;

	sandbox_cancel(lookup->sources->sandbox, &lookup->job);
	sandbox_release_box(lookup->sources->sandbox, &lookup->box);
	free((char *)lookup->query.path);
	free((char *)lookup->query.name);
	free(lookup->qualified);
	free(lookup);
}

static bool drop_if_done(void *value, void *are_too_many)
{
	const struct source_lookup *lookup = value;

	if (job_is_pending(&lookup->job) || (lookup->is_final && !*(bool *)are_too_many))
		return false;
	destroy_lookup(value);
	return true;
}

void sources_sweep(struct sources *sources)
{
	map_remove_if(&sources->lookups, drop_if_done,
		      &(bool){ sources->lookups.count > MAX_LOOKUPS });
}

void sources_deinit(struct sources *sources)
{
	map_deinit_with(&sources->lookups, destroy_lookup);
}
