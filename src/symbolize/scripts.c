#include "symbolize/scripts.h"

#include "process/memory.h"

struct script {
	struct scripts *scripts;
	struct script_ref ref;
	struct process_ref process;
	uint32_t runtime, epoch;
	struct job job;
	int memory;
	uint32_t first_line;
	u32_vec line_ends;
};

static struct script *script_of(struct job *job)
{
	return container_of(job, struct script, job);
}

static void prepare_lines(struct job *job, struct message *request)
{
	message_add(request, script_of(job)->runtime);
	message_add(request, script_of(job)->ref);
	message_add_fd(request, script_of(job)->memory);
}

/* The source itself never leaves the parser. */
static void run_lines(struct job_call *call)
{
	const struct runtime *runtime = runtime_by_id(cursor_u32(&call->request));
	scoped_memory memory = { .fd = message_fd(&call->message, 0) };
	scoped_vec u32_vec ends = {};
	struct script_ref ref;
	uint32_t first_line;

	cursor_copy(&call->request, &ref, sizeof(ref));
	if (!runtime->interpreter->read_script(&memory, &ref, &first_line, &ends))
		return;
	message_add(&call->answer, first_line);
	buffer_add(&call->answer.bytes, ends.items, ends.count * sizeof(*ends.items));
}

static void complete_lines(struct job *job, struct job_outcome *outcome)
{
	struct script *script = script_of(job);

	fd_close(&script->memory);
	script->first_line = cursor_u32(&outcome->answer);

	size_t count = MIN(cursor_left(&outcome->answer) / sizeof(uint32_t), MAX_SCRIPT_LINES);

	if (count)
		vec_append(&script->line_ends,
			   cursor_bytes(&outcome->answer, count * sizeof(uint32_t)), count);
}

static const struct job_type lines_job = { HELPER_PARSER, prepare_lines, run_lines, NULL,
					   complete_lines };

static void submit(struct script *script, const struct job_type *type)
{
	script->job = (struct job){ .type = type, .priority = JOB_NORMAL };
	sandbox_submit(script->scripts->sandbox, &script->job, script->process.owner);
}

static void prepare_memory(struct job *job, struct message *request)
{
	message_add(request, script_of(job)->process.pid);
}

static void complete_memory(struct job *job, struct job_outcome *outcome)
{
	script_of(job)->memory = message_take_fd(&outcome->message, 0);
	if (script_of(job)->memory >= 0)
		submit(script_of(job), &lines_job);
}

static const struct job_type memory_job = { HELPER_OPENER, prepare_memory, process_memory_run_open,
					    NULL, complete_memory };

void scripts_add(struct scripts *scripts, const struct script_ref *ref, uint32_t runtime,
		 const struct process_ref *process, uint32_t epoch)
{
	struct script *script = map_get(&scripts->by_key, ref->key);

	if (!script) {
		script = mem_new(struct script);
		*script = (struct script){ .scripts = scripts,
					   .ref = *ref,
					   .process = *process,
					   .runtime = runtime,
					   .memory = -1 };
		map_set(&scripts->by_key, ref->key, script);
		submit(script, &memory_job);
	}
	script->epoch = epoch;
}

bool scripts_renew(struct scripts *scripts, uint64_t key, uint32_t epoch)
{
	struct script *script = map_get(&scripts->by_key, key);

	if (script)
		script->epoch = MAX(script->epoch, epoch);
	return script && job_is_pending(&script->job);
}

uint64_t scripts_line_at(const struct scripts *scripts, uint64_t key, uint64_t offset)
{
	const struct script *script = map_get(&scripts->by_key, key);
	size_t low = 0, high = script ? script->line_ends.count : 0;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (script->line_ends.items[middle] < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return script && low < script->line_ends.count ? (uint32_t)(script->first_line + low) : 0;
}

static void destroy_script(void *value)
{
	struct script *script = value;

	sandbox_cancel(script->scripts->sandbox, &script->job);
	fd_close(&script->memory);
	free(script->line_ends.items);
	free(script);
}

static bool drop_if_older(void *script, void *epoch)
{
	if (((struct script *)script)->epoch >= *(uint32_t *)epoch)
		return false;
	destroy_script(script);
	return true;
}

void scripts_sweep(struct scripts *scripts, uint32_t epoch)
{
	map_remove_if(&scripts->by_key, drop_if_older, &epoch);
}

void scripts_deinit(struct scripts *scripts)
{
	map_deinit_with(&scripts->by_key, destroy_script);
}
