/* A JVM writes its perf map only when it is asked. This decides when to ask. */
#include "base/backoff.h"
#include "base/text.h"
#include "bpf/runtimes/hotspot/layout.h"
#include "runtimes/hotspot/hotspot.h"

/* A JVM is asked this soon if a name is missing, and this late anyhow: it reuses addresses. */
#define SOONEST_ASKING (1 * SECOND)
#define LATEST_ASKING (10 * SECOND)
#define ASKING_SHARE 20 /* and it spends at most one part in this of its time answering */
#define MAX_REFUSALS 20

struct jvm {
	struct jit_process *process;
	struct runtime_file file;
	uint64_t globals;
	struct job job;
	int memory;
	bool is_confirmed; /* the tables were there, so it surely is a JVM */
	bool is_known;	   /* its layout is */
	struct backoff retry;
	struct hotspot_flags flags;
	uint64_t asked_at, next_asking, dumped_at;
	unsigned int refusals;
	enum dump_result result;
	bool map_is_ours;
	int map_box;
};

static struct jvm *jvm_of(struct job *job)
{
	return container_of(job, struct jvm, job);
}

static void submit(struct jvm *jvm, const struct job_type *type)
{
	jvm->job = (struct job){ .type = type, .priority = JOB_NORMAL };
	sandbox_submit(jvm->process->sandbox, &jvm->job, jvm->process->owner);
}

/* ---- Its flags ---- */

static void prepare_flags(struct job *job, struct message *request)
{
	message_add(request, jvm_of(job)->globals);
	message_add(request, jvm_of(job)->file);
	message_add_fd(request, jvm_of(job)->memory);
}

static void run_flags(struct job_call *call)
{
	scoped_memory memory = { .fd = message_fd(&call->message, 0) };
	uint64_t globals = cursor_u64(&call->request);
	struct hotspot_flags flags;
	struct runtime_file file;

	cursor_copy(&call->request, &file, sizeof(file));
	if (hotspot_read_flags(&memory, globals, globals + hotspot_layout_of(&file)->types, &flags))
		buffer_add(&call->answer.bytes,
			   (uint8_t[]){ flags.keeps_frame_pointers, flags.allows_attach,
					hotspot_read_layout(&memory, globals, &file) },
			   3);
}

static void complete_flags(struct job *job, struct job_outcome *outcome)
{
	struct jvm *jvm = jvm_of(job);

	fd_close(&jvm->memory);
	jvm->flags.keeps_frame_pointers = cursor_u8(&outcome->answer);
	jvm->flags.allows_attach = cursor_u8(&outcome->answer);
	jvm->is_known = cursor_u8(&outcome->answer);
	/* The pid was this process's throughout only if it still lives. */
	jvm->is_confirmed = !outcome->answer.failed && jit_process_is_alive(jvm->process);
	backoff_fail(&jvm->retry);
}

static const struct job_type flags_job = { HELPER_PARSER, prepare_flags, run_flags, NULL,
					   complete_flags };

static void prepare_memory(struct job *job, struct message *request)
{
	message_add(request, jvm_of(job)->process->pid);
}

static void complete_memory(struct job *job, struct job_outcome *outcome)
{
	struct jvm *jvm = jvm_of(job);

	jvm->memory = message_take_fd(&outcome->message, 0);
	if (jvm->memory >= 0)
		submit(jvm, &flags_job);
	else
		backoff_fail(&jvm->retry);
}

static const struct job_type memory_job = { HELPER_OPENER, prepare_memory, process_memory_run_open,
					    NULL, complete_memory };

/* ---- Its names ---- */

static void prepare_dump(struct job *job, struct message *message)
{
	const struct jvm *jvm = jvm_of(job);
	struct dump_request request = { jvm->process->pid, jvm->process->own_pid,
					jvm->map_is_ours };

	message_add(message, request);
	message_add_fd(message, jvm->process->pidfd);
}

static void complete_dump(struct job *job, struct job_outcome *outcome)
{
	struct jvm *jvm = jvm_of(job);
	struct dump_answer answer;

	cursor_copy(&outcome->answer, &answer, sizeof(answer));
	jvm->result = answer.result;
	jvm->refusals = jvm->result == DUMP_DONE      ? 0
			: jvm->result == DUMP_NOT_YET ? jvm->refusals + 1
						      : MAX_REFUSALS;
	if (jvm->result != DUMP_DONE)
		return;
	jvm->dumped_at = jvm->asked_at;
	jvm->next_asking = MAX(jvm->next_asking, clock_now() + ASKING_SHARE * answer.duration);
	sandbox_release_box(jvm->process->sandbox, &jvm->map_box);
	jvm->map_box = message_take_fd(&outcome->message, 0);
}

static const struct job_type dump_job = { HELPER_VISITOR, prepare_dump, hotspot_run_dump, NULL,
					  complete_dump };

static bool may_ask(const struct jvm *jvm)
{
	return jvm->process->attaching >= (jvm->is_known ? ATTACH_ALWAYS : ATTACH_IF_UNKNOWN);
}

static bool can_ask(const struct jvm *jvm)
{
	return jvm->is_confirmed && jvm->flags.allows_attach && may_ask(jvm) &&
	       jvm->process->pidfd >= 0 && jvm->refusals < MAX_REFUSALS;
}

static bool is_due(const struct jvm *jvm)
{
	const struct jit_process *process = jvm->process;
	uint64_t now = clock_now();

	if (process->hurry_since)
		return process->lacks_names && jvm->asked_at < process->hurry_since;
	return now >= jvm->next_asking &&
	       (process->lacks_names || now - jvm->dumped_at >= LATEST_ASKING);
}

static void ask(struct jvm *jvm)
{
	if (!jvm->asked_at)
		jvm->map_is_ours = !jvm->process->has_perf_map;
	jvm->process->lacks_names = false;
	jvm->asked_at = clock_now();
	jvm->next_asking = jvm->asked_at + SOONEST_ASKING;
	submit(jvm, &dump_job);
}

static enum problem why_no_names(const struct jvm *jvm)
{
	if (!jvm->flags.allows_attach)
		return PROBLEM_ATTACH_DISABLED;
	if (!may_ask(jvm))
		return PROBLEM_NOT_ASKED;
	if (jvm->result == DUMP_TOO_OLD)
		return PROBLEM_TOO_OLD_TO_ASK;
	if (jvm->result == DUMP_NO_TMP)
		return PROBLEM_NO_TMP;
	return jvm->refusals < MAX_REFUSALS ? PROBLEM_NO_MAP : PROBLEM_ATTACH_REFUSED;
}

/* The generated code that is left to the native unwinder is then not the JVM's. */
static bool is_walked(const struct jvm *jvm)
{
	return jvm->is_known && jvm->file.style;
}

static void tend(void *state, struct jit_report *report)
{
	struct jvm *jvm = state;

	if (!job_is_pending(&jvm->job)) {
		if (!jvm->is_confirmed && backoff_is_due(&jvm->retry) &&
		    jit_process_is_alive(jvm->process))
			submit(jvm, &memory_job);
		else if (can_ask(jvm) && !is_walked(jvm) && jvm->process->is_wanted &&
			 is_due(jvm) && jit_process_is_alive(jvm->process))
			ask(jvm);
	}
	report->is_identifying =
		!jvm->is_confirmed && !jvm->retry.failures && job_is_pending(&jvm->job);
	if (!jvm->is_confirmed || is_walked(jvm))
		return;
	report->is_writing = job_is_pending(&jvm->job);
	report->can_be_asked = can_ask(jvm) && (!jvm->process->hurry_since ||
						jvm->asked_at < jvm->process->hurry_since);
	report->rewrites_map = true;
	report->names_as_of = jvm->dumped_at;
	if (report->map_box < 0)
		report->map_box = take_fd(&jvm->map_box);
	report->problem = why_no_names(jvm);
	/* Its compiled code leaves the frame pointer untouched, so a walk would skip callers. */
	if (!jvm->flags.keeps_frame_pointers)
		report->truncation = FLAW_NO_JIT_FRAME_POINTERS;
}

static void *begin(struct jit_process *process, const struct runtime_file *file, uint64_t globals)
{
	return mem_dup(&(struct jvm){ .process = process,
				      .file = *file,
				      .globals = globals,
				      .memory = -1,
				      .map_box = -1 },
		       sizeof(struct jvm));
}

static void end(void *state)
{
	struct jvm *jvm = state;

	sandbox_cancel(jvm->process->sandbox, &jvm->job);
	sandbox_release_box(jvm->process->sandbox, &jvm->map_box);
	fd_close(&jvm->memory);
	free(jvm);
}

/* RESULT CLASS.METHOD(PARAMETERS) */
static bool split_name(const char *symbol, struct jit_name *name)
{
	const char *method = symbol + strcspn(symbol, " (");
	size_t length = *method == ' ' ? strcspn(++method, " (") : 0;

	name->function_at = method - symbol;
	name->function_length = length;
	return method[length] == '(' && memchr(method, '.', length) && text_ends_with(method, ")");
}

const struct jit_ops hotspot_jit = {
	.split_name = split_name,
	.rule = RULE_FRAME_POINTER,
	.begin = begin,
	.tend = tend,
	.end = end,
};
