#include "symbolize/jit_lookup.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "process/memory.h"
#include "runtimes/runtime.h"
#include "sandbox/box.h"

/* Code is freed and its addresses reused, so a name is read again when it is this old. */
#define LIFETIME (60 * SECOND)
#define TEMPORARY_LIFETIME SECOND
#define MAX_ASKED 65536
#define MAX_IN_HAND 1024
#define MAX_ROUNDS 64 /* for the same addresses: one for each companion file */

enum {
	FD_MEMORY,
	FD_COMPANION,
};

struct request {
	uint32_t runtime, version;
	uint64_t subject, companion_of;
	bool with_lines;
};

static struct jit_lookup *lookup_of(struct job *job)
{
	return container_of(job, struct jit_lookup, job);
}

static uint64_t subject_of(const struct jit_lookup *lookup)
{
	return id_mix(map_key(lookup), lookup->process.pid);
}

static void submit(struct jit_lookup *lookup, const struct job_type *type)
{
	bool is_parser = type->helper == HELPER_PARSER;

	lookup->job = (struct job){ .type = type,
				    .priority = JOB_NORMAL,
				    .subject = is_parser ? subject_of(lookup) : 0,
				    .keeps_subject = is_parser };
	sandbox_submit(lookup->sandbox, &lookup->job, lookup->process.owner);
}

/* Only failures are remembered. A name may be displaced by one that overlaps it, and is then read
 * again. */
static void finish(struct jit_lookup *lookup)
{
	vec_for_each(address, &lookup->in_hand) {
		const struct jit_symbol *symbol = jit_symbols_find(&lookup->symbols, *address);

		if (symbol && symbol->added_at >= lookup->asked_at)
			map_remove(&lookup->asked, *address);
		else
			map_set(&lookup->asked, *address, (void *)clock_now());
	}
	lookup->in_hand.count = lookup->companion_of = lookup->rounds = 0;
	if (lookup->fds.count > FD_COMPANION)
		sandbox_release_box(lookup->sandbox, &lookup->fds.items[FD_COMPANION]);
	fd_vec_close(&lookup->fds);
}

/* ---- Names ---- */

/* Where the file of code that holds an address would start, or 0 if it is in none. */
static uint64_t file_start(const struct jit_lookup *lookup, uint64_t address)
{
	const struct process_ref *process = &lookup->process;
	struct moment moment = { process->pid, process->tid, UINT64_MAX, 0, process->owner, {} };
	struct mapping *mapping = NULL;

	address_spaces_find(lookup->spaces, &moment, address, NULL, &mapping);
	return mapping && strstr(text_basename(mapping->path),
				 runtime_by_id(lookup->runtime)->jit->code_suffix)
		       ? mapping->start - mapping->offset
		       : 0;
}

static void prepare_names(struct job *job, struct message *request)
{
	const struct jit_lookup *lookup = lookup_of(job);
	struct request head = { lookup->runtime, lookup->version, subject_of(lookup),
				lookup->companion_of, lookup->with_lines };

	message_add(request, head);
	vec_for_each(fd, &lookup->fds)
		message_add_fd(request, *fd);
	vec_for_each(address, &lookup->in_hand) {
		uint64_t start = file_start(lookup, *address);

		message_add(request, *address);
		message_add(request, start);
	}
}

/* Its text is the function, and the file and line if it has those. */
static void add_change(struct code_answer *answer, struct buffer *changes)
{
	struct jit_change change = { JIT_ADD, answer->parts, answer->start,
				     answer->end - answer->start, 0 };
	scoped_buffer text = {};

	change.parts.function_length = MIN(answer->name.count, MAX_JIT_NAME / 2);
	buffer_add(&text, answer->name.items, change.parts.function_length);
	if (answer->parts.line && answer->file.count < MAX_JIT_NAME / 2 - 16) {
		change.parts.file_at = text.count + 1;
		change.parts.file_length = answer->file.count;
		buffer_printf(&text, " %s:%" PRIu32, answer->file.items ?: "", answer->parts.line);
	}
	buffer_add(changes, &change, sizeof(change));
	buffer_add(changes, text.items, text.count + 1);
}

/* Answers with the mapping whose companion file it wants, or 0, and then with changes. */
static void run_names(struct job_call *call)
{
	scoped_memory memory = { .fd = message_fd(&call->message, FD_MEMORY) };
	scoped_fd companion = box_peek(message_fd(&call->message, FD_COMPANION));
	scoped_buffer changes = {};
	uint64_t wanted = 0;
	struct request head;

	cursor_copy(&call->request, &head, sizeof(head));

	const struct jit_ops *runtime = runtime_by_id(head.runtime)->jit;
	struct code_query query = { .memory = &memory,
				    .version = head.version,
				    .with_lines = head.with_lines,
				    .companion_of = head.companion_of,
				    .companion = companion,
				    .kept = job_kept(head.subject) };

	while (cursor_left(&call->request)) {
		struct code_answer answer = {};

		query.address = cursor_u64(&call->request);
		query.file_start = cursor_u64(&call->request);
		if (runtime->look_up(&query, &answer))
			add_change(&answer, &changes);
		wanted = answer.wants_companion_of ?: wanted;
		free(answer.name.items);
		free(answer.file.items);
	}
	if (query.kept && !job_kept(head.subject))
		job_keep(head.subject, query.kept, runtime->forget);
	message_add(&call->answer, wanted);
	buffer_add(&call->answer.bytes, changes.items, changes.count);
}

static const struct job_type companion_job;

static void complete_names(struct job *job, struct job_outcome *outcome)
{
	struct jit_lookup *lookup = lookup_of(job);

	lookup->companion_of = cursor_u64(&outcome->answer);
	jit_symbols_apply(&lookup->symbols, outcome->answer);
	if (lookup->companion_of && ++lookup->rounds < MAX_ROUNDS) {
		submit(lookup, &companion_job);
		return;
	}
	finish(lookup);
	jit_lookup_tend(lookup);
}

static const struct job_type names_job = { HELPER_PARSER, prepare_names, run_names, NULL,
					   complete_names };

/* ---- The file of lines that lies beside a mapped one ---- */

static void prepare_companion(struct job *job, struct message *request)
{
	const struct jit_lookup *lookup = lookup_of(job);

	message_add(request, lookup->runtime);
	message_add(request, lookup->companion_of);
	roots_add_to_request(lookup->roots, &lookup->process, request);
}

static void run_companion(struct job_call *call)
{
	const struct jit_ops *runtime = runtime_by_id(cursor_u32(&call->request))->jit;
	uint64_t start = cursor_u64(&call->request);
	struct root_set roots = root_set_read(call);
	scoped_fd root = root_set_open(&roots);
	scoped_buffer maps = {};

	fs_read(&maps, "/proc/%u/maps", roots.pid);
	for (char *rest = maps.items, *line; (line = strsep(&rest, "\n"));) {
		char *path = strchr(line, '/');

		if (strtoull(line, NULL, 16) != start || !path ||
		    !text_cut_suffix(path, runtime->code_suffix))
			continue;

		scoped_fd fd = fs_open_in_root(root, "%s%s", path, runtime->companion_suffix);

		message_add_fd(&call->answer, fd < 0 ? -1 : box_pack(&fd, 1));
	}
}

static void complete_companion(struct job *job, struct job_outcome *outcome)
{
	struct jit_lookup *lookup = lookup_of(job);

	if (lookup->fds.count > FD_COMPANION)
		sandbox_release_box(lookup->sandbox, &lookup->fds.items[--lookup->fds.count]);

	int box = message_take_fd(&outcome->message, 0);

	if (box >= 0)
		vec_push(&lookup->fds, box);
	submit(lookup, &names_job);
}

static const struct job_type companion_job = { HELPER_OPENER, prepare_companion, run_companion,
					       NULL, complete_companion };

/* ---- The process's memory ---- */

static void prepare_memory(struct job *job, struct message *request)
{
	message_add(request, lookup_of(job)->process.pid);
}

static void complete_memory(struct job *job, struct job_outcome *outcome)
{
	struct jit_lookup *lookup = lookup_of(job);
	int memory = message_take_fd(&outcome->message, 0);

	if (memory < 0) {
		finish(lookup);
		jit_lookup_tend(lookup);
		return;
	}
	vec_push(&lookup->fds, memory);
	submit(lookup, &names_job);
}

static const struct job_type memory_job = { HELPER_OPENER, prepare_memory, process_memory_run_open,
					    NULL, complete_memory };

/* ---- Addresses ---- */

#define PENDING ((void *)1)

void jit_lookup_want(struct jit_lookup *lookup, uint64_t address)
{
	const struct jit_symbol *symbol = jit_symbols_find(&lookup->symbols, address);
	uint64_t lifetime = symbol && symbol->parts.is_temporary ? TEMPORARY_LIFETIME : LIFETIME;
	uint64_t last =
		MAX(symbol ? symbol->added_at : 0, (uint64_t)map_get(&lookup->asked, address));

	if (jit_lookup_is_pending(lookup, address) || (last && clock_now() - last < lifetime) ||
	    lookup->wanted.count >= MAX_ASKED)
		return;
	map_set(&lookup->asked, address, PENDING);
	vec_push(&lookup->wanted, address);
}

bool jit_lookup_is_pending(const struct jit_lookup *lookup, uint64_t address)
{
	return map_get(&lookup->asked, address) == PENDING;
}

void jit_lookup_tend(struct jit_lookup *lookup)
{
	size_t count = MIN(lookup->wanted.count, MAX_IN_HAND);

	if (!lookup->runtime || job_is_pending(&lookup->job))
		return;
	if (!count && lookup->asked.count > MAX_ASKED)
		map_deinit(&lookup->asked);
	if (!count)
		return;
	lookup->asked_at = clock_now();
	lookup->wanted.count -= count;
	vec_append(&lookup->in_hand, lookup->wanted.items + lookup->wanted.count, count);
	submit(lookup, &memory_job);
}

void jit_lookup_release(struct jit_lookup *lookup)
{
	sandbox_cancel(lookup->sandbox, &lookup->job);
	if (lookup->runtime)
		sandbox_forget(lookup->sandbox, subject_of(lookup));
	finish(lookup);
	map_deinit(&lookup->asked);
	vec_free(&lookup->wanted);
	vec_free(&lookup->in_hand);
	lookup->runtime = 0;
}

void jit_lookup_deinit(struct jit_lookup *lookup)
{
	jit_lookup_release(lookup);
	jit_symbols_deinit(&lookup->symbols);
}
