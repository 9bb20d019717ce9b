#include "symbolize/codes.h"

#include "base/backoff.h"
#include "base/text.h"
#include "symbolize/scripts.h"
#include "symbolize/sources.h"

#define MAX_BATCH (256 * KIB)
#define HIGH_SURROGATE 0xd800
#define RECORD_HEAD offsetof(struct code_record, bytes)

/* One container's records, on their way to a parser. */
struct batch {
	struct codes *codes;
	uint64_t owner;
	struct buffer records;
	u64_vec ids;
	struct job job;
	struct backoff retry;
	struct list in_codes;
};

struct codes {
	struct sandbox *sandbox;
	struct map by_id;
	struct list batches;
	struct map open_batches; /* those that can take more, by owner */
	struct sources sources;
	struct scripts scripts;
};

/* ---- In the parser ---- */

static void decode_pieces(struct cursor *pieces, struct buffer *text)
{
	while (cursor_left(pieces)) {
		uint16_t head = cursor_u16(pieces);
		struct cursor piece = cursor_take(pieces, head >> 1);

		while (cursor_left(&piece)) {
			uint32_t unit = cursor_uint(&piece, 1 + (head & 1));

			if (unit >> 10 == HIGH_SURROGATE >> 10)
				unit = 0x10000 +
				       ((unit & 0x3ff) << 10 | (cursor_u16(&piece) & 0x3ff));
			text_add_character(text, unit);
		}
	}
}

/* From characters of `width` bytes each; or with no width, from UTF-8 up to any NUL. */
static void decode_text(struct cursor *bytes, size_t size, size_t width, struct buffer *text)
{
	struct cursor characters = cursor_take(bytes, size);

	buffer_clear(text);
	if (width == TEXT_IN_PIECES)
		decode_pieces(&characters, text);
	for (uint8_t byte; !width && (byte = cursor_u8(&characters));)
		buffer_add(text, &byte, 1);
	while (width && width <= 4 && cursor_left(&characters) >= width)
		text_add_character(text, cursor_uint(&characters, width));
}

static void decode_name(const struct code_record *head, struct cursor *bytes, struct buffer *name)
{
	const char *joint =
		runtime_by_id(head->runtime)->interpreter->joints[head->joint % MAX_JOINTS];
	size_t scope_size = MIN(head->scope_size, head->name_size);
	scoped_buffer own = {};

	decode_text(bytes, scope_size, head->scope_width, name);
	decode_text(bytes, head->name_size - scope_size, head->name_width, &own);
	if (joint && !name->count == !own.count)
		buffer_add_string(name, joint);
	buffer_add_string(name, own.items);
}

void codes_decode(const struct code_record *head, struct cursor *bytes, struct message *answer)
{
	const struct interpreter_ops *interpreter = runtime_by_id(head->runtime)->interpreter;
	scoped_vec line_range_vec lines = {};
	scoped_buffer name = {};
	scoped_buffer source = {};

	decode_name(head, bytes, &name);
	decode_text(bytes, head->source_size, head->source_width, &source);
	if (interpreter->tidy_name)
		interpreter->tidy_name(&name);
	if (interpreter->tidy_source)
		interpreter->tidy_source(&source);

	struct cursor table = cursor_take(bytes, head->lines_size);

	if (interpreter->read_lines)
		interpreter->read_lines(head->version, table, head->first_line, &lines);

	bool needs_source =
		interpreter->needs_source && interpreter->needs_source(head->version, source.items);

	message_add_string(answer, name.items);
	message_add_string(answer, source.items);
	message_add(answer, needs_source);
	message_add(answer, lines.count);
	buffer_add(&answer->bytes, lines.items, lines.count * sizeof(*lines.items));
}

static void run_batch(struct job_call *call)
{
	scoped_free struct code_record *head = mem_new(struct code_record);

	while (cursor_copy(&call->request, head, RECORD_HEAD))
		codes_decode(head, &call->request, &call->answer);
}

/* ---- In ctrprof ---- */

static void close_batch(struct batch *batch)
{
	if (map_get(&batch->codes->open_batches, batch->owner) == batch)
		map_remove(&batch->codes->open_batches, batch->owner);
}

static void destroy_batch(struct batch *batch)
{
	close_batch(batch);
	sandbox_cancel(batch->codes->sandbox, &batch->job);
	list_remove(&batch->in_codes);
	free(batch->records.items);
	free(batch->ids.items);
	free(batch);
}

static void prepare_batch(struct job *job, struct message *request)
{
	struct batch *batch = container_of(job, struct batch, job);

	close_batch(batch);
	buffer_add(&request->bytes, batch->records.items, batch->records.count);
}

static void qualify(struct codes *codes, struct code *code)
{
	struct source_query query = { code->process, code->runtime, code->source, code->name,
				      code->first_line };
	const char *qualified = NULL;

	if (code->script ? scripts_renew(&codes->scripts, code->script, code->epoch)
			 : sources_qualify(&codes->sources, &query, &qualified) == LOOKUP_PENDING)
		return;
	code->state = CODE_SETTLED;
	if (qualified) {
		free(code->name);
		code->name = mem_strdup(qualified);
	}
}

/* `code` may be NULL. One that has no answer stays unnamed. */
static void take_decoded(struct codes *codes, struct code *code, struct cursor *answer)
{
	const char *name = cursor_string(answer), *source = cursor_string(answer);
	bool needs_source = cursor_u8(answer);
	uint64_t count = MIN(cursor_u64(answer), MAX_CODE_LINES);
	const void *lines = cursor_bytes(answer, count * sizeof(struct line_range));

	if (!code || code->state != CODE_UNDECODED)
		return;
	needs_source = code->script ||
		       (needs_source && runtime_by_id(code->runtime)->interpreter->qualify);
	code->state = lines && needs_source ? CODE_UNQUALIFIED : CODE_SETTLED;
	if (!lines)
		return;
	code->name = mem_strndup(name, 4UL * MAX_CODE_NAME);
	code->source = mem_strndup(source, 4UL * MAX_CODE_NAME);
	vec_append(&code->lines, lines, count);
	if (needs_source)
		qualify(codes, code);
}

static void complete_batch(struct job *job, struct job_outcome *outcome)
{
	struct batch *batch = container_of(job, struct batch, job);

	if (outcome->result != JOB_DONE && !job_blames_input(outcome) &&
	    batch->retry.failures < BACKOFF_QUICK_TRIES) {
		backoff_fail(&batch->retry);
		return;
	}
	vec_for_each(id, &batch->ids)
		take_decoded(batch->codes, map_get(&batch->codes->by_id, *id), &outcome->answer);
	destroy_batch(batch);
}

static const struct job_type batch_job = { HELPER_PARSER, prepare_batch, run_batch, NULL,
					   complete_batch };

static void add_to_batch(struct codes *codes, const struct code_record *record, uint64_t owner)
{
	struct batch *batch = map_get(&codes->open_batches, owner);

	if (!batch || batch->records.count > MAX_BATCH) {
		batch = mem_new(struct batch);
		*batch = (struct batch){ .codes = codes,
					 .owner = owner,
					 .job = { .type = &batch_job, .priority = JOB_NORMAL } };
		list_append(&codes->batches, &batch->in_codes);
		map_set(&codes->open_batches, owner, batch);
		sandbox_submit(codes->sandbox, &batch->job, owner);
	}
	buffer_add(&batch->records, record, RECORD_HEAD + code_record_bytes(record));
	vec_push(&batch->ids, record->id);
}

void codes_add(struct codes *codes, const struct code_record *record,
	       const struct process_ref *process, uint32_t epoch)
{
	const struct runtime *runtime = runtime_by_id(record->runtime);
	struct code *code = map_get(&codes->by_id, record->id);

	if (!runtime || !runtime->interpreter)
		return;
	if (!code) {
		code = mem_new(struct code);
		*code = (struct code){ .runtime = record->runtime,
				       .file = record->file,
				       .first_line = record->first_line,
				       .process = *process,
				       .script = record->script.key,
				       .has_plain_lines = !runtime->interpreter->read_lines };
		map_set(&codes->by_id, record->id, code);
		add_to_batch(codes, record, process->owner);
	}
	code->epoch = epoch;
	if (record->script.key && runtime->interpreter->read_script)
		scripts_add(&codes->scripts, &record->script, record->runtime, process, epoch);
}

void codes_renew(struct codes *codes, struct code *code, uint32_t epoch)
{
	code->epoch = epoch;
	if (code->script)
		scripts_renew(&codes->scripts, code->script, epoch);
}

struct code *codes_find(struct codes *codes, uint64_t id)
{
	struct code *code = map_get(&codes->by_id, id);

	if (code && code->state == CODE_UNQUALIFIED)
		qualify(codes, code);
	return code;
}

uint64_t codes_line_at(const struct codes *codes, const struct code *code, uint64_t position)
{
	size_t index = vec_rank(&code->lines, position);

	if (code->script)
		return position ? scripts_line_at(&codes->scripts, code->script, position - 1) : 0;
	if (code->has_plain_lines)
		return position;
	return index < code->lines.count ? code->lines.items[index].line : 0;
}

void codes_retry(struct codes *codes)
{
	struct batch *batch;

	list_for_each(batch, &codes->batches, in_codes)
		if (backoff_is_due(&batch->retry))
			sandbox_submit(codes->sandbox, &batch->job, batch->owner);
}

static void destroy_code(void *value)
{
	struct code *code = value;

	free(code->lines.items);
	free(code->name);
	free(code->source);
	free(code);
}

static bool drop_if_older(void *code, void *epoch)
{
	if (((struct code *)code)->epoch >= *(uint32_t *)epoch)
		return false;
	destroy_code(code);
	return true;
}

void codes_sweep(struct codes *codes, uint32_t epoch)
{
	map_remove_if(&codes->by_id, drop_if_older, &epoch);
	sources_sweep(&codes->sources);
	scripts_sweep(&codes->scripts, epoch);
}

struct codes *codes_create(struct sandbox *sandbox, struct roots *roots)
{
	return mem_dup(&(struct codes){ .sandbox = sandbox,
					.sources = { sandbox, roots, {} },
					.scripts = { sandbox, {} } },
		       sizeof(struct codes));
}

void codes_destroy(struct codes *codes)
{
	if (!codes)
		return;
	for (struct list *node = codes->batches.next; node && node != &codes->batches;) {
		struct batch *batch = container_of(node, struct batch, in_codes);

		node = node->next;
		destroy_batch(batch);
	}
	map_deinit(&codes->open_batches);
	map_deinit_with(&codes->by_id, destroy_code);
	sources_deinit(&codes->sources);
	scripts_deinit(&codes->scripts);
	free(codes);
}
