#include "unwind/runtime_turn.h"

#include "kernel/sampler.h"
#include "runtimes/replay.h"
#include "runtimes/runtime.h"
#include "unwind/replay.h"

static struct file *runtime_of(const struct deferred_options *options,
			       const struct deferred_sample *sample)
{
	struct file *file = binary_cache_find(
		options->cache, sample->record.walk.runtimes[sample->wanted_runtime].file);

	return file && file->runtime ? file : NULL;
}

void runtime_turn_prepare(const struct deferred_options *options,
			  const struct deferred_sample *sample, struct message *request)
{
	const struct file *file = runtime_of(options, sample);
	const struct walk *walk = &sample->record.walk;
	struct runtime_replay replay = {
		.walk = *walk,
		.vma = walk->runtimes[sample->wanted_runtime],
		.runtime = file ? *file->runtime : (struct runtime_file){},
		.with_lines = sampler_keeps_lines(options->sampler),
		.is_late = !sample->is_readable,
	};

	message_add(request, replay);
	message_add_fd(request, sample->memory);
	vec_for_each(page, &sample->pages)
		if (walk->status == WALK_MORE)
			message_add(request, **page);
}

/* ---- In the parser ---- */

/* Once a process has ended, all of its memory reads as nothing. */
static bool is_there(int memory, uint64_t address)
{
	char byte;

	return pread(memory, &byte, 1, (off_t)address) == 1;
}

static void answer_turn(struct message *answer, const struct runtime_replay *replay)
{
	message_add(answer, replay->runtime);
	message_add(answer, replay->walk);
	message_add(answer, replay->frames.count);
	buffer_add(&answer->bytes, replay->frames.items,
		   replay->frames.count * sizeof(struct frame));
	buffer_add(&answer->bytes, replay->codes.items, replay->codes.count);
}

void runtime_turn_run(struct job_call *call)
{
	struct runtime_replay replay;
	struct stack_page page;

	cursor_copy(&call->request, &replay, sizeof(replay));

	const struct interpreter_ops *interpreter = runtime_interpreter(&replay.runtime);
	uint64_t globals = runtime_globals(&replay.runtime, &replay.vma);

	replay.memory.fd = message_fd(&call->message, 0);
	replay.stack.fd = replay.is_late ? -1 : replay.memory.fd;
	while (cursor_copy(&call->request, &page, sizeof(page)))
		process_memory_add_page(&replay.stack, page.address, page.bytes);
	if (interpreter && interpreter->read_layout && replay.runtime.needs_process) {
		replay.runtime.is_supported =
			interpreter->read_layout(&replay.memory, globals, &replay.runtime);
		replay.runtime.needs_process = false;
	}
	if (interpreter && replay.runtime.is_supported)
		interpreter->replay(&replay);
	if (is_there(replay.memory.fd, replay.vma.start))
		answer_turn(&call->answer, &replay);
	process_memory_deinit(&replay.memory);
	process_memory_deinit(&replay.stack);
	free(replay.frames.items);
	free(replay.codes.items);
}

/* ---- In ctrprof ---- */

void runtime_turn_cancel(struct deferred_sample *sample)
{
	struct walk *walk = &sample->record.walk;

	if (walk->stop_with == TRUNCATED_PROCESS)
		walk->stop_with = walk->declined = 0;
}

static void take_layout(const struct deferred_options *options, struct file *file,
			const struct runtime_file *read)
{
	file->runtime->needs_process = false;
	file->runtime->is_supported = read->is_supported;
	file->runtime->version = read->version;
	memcpy(file->runtime->layout, read->layout, sizeof(read->layout));
	unwind_tables_link_runtime(options->tables, file);
}

static void take_walk(struct deferred_sample *sample, const struct walk *moved, size_t frames)
{
	struct walk *walk = &sample->record.walk;
	uint32_t narrow = walk->state.narrow; /* words are shifted by it */

	walk->stop_with = 0;
	walk->state = moved->state;
	walk->state.narrow = narrow;
	walk->declined = moved->declined;
	walk->met_jit |= moved->met_jit;
	walk->depth += frames;
	walk->runtime_frames += frames;
	if (moved->status == TRUNCATED_READ)
		walk->status = replay_why_unreadable(sample);
	else if (moved->status != WALK_DEFERRED)
		walk->status = moved->status % WALK_STATUSES;
}

static void take_codes(const struct deferred_observer *observer,
		       const struct deferred_sample *sample, struct cursor *answer)
{
	scoped_free struct code_record *code = mem_new(struct code_record);

	while (cursor_copy(answer, code, offsetof(struct code_record, bytes)) &&
	       code_record_bytes(code) <= sizeof(code->bytes) &&
	       cursor_copy(answer, code->bytes, code_record_bytes(code))) {
		code->context = sample->record.context;
		code->pid = sample->process.pid;
		observer->code_met(observer->data, code);
	}
}

void runtime_turn_take(const struct deferred_options *options, struct deferred_sample *sample,
		       struct cursor *answer)
{
	struct file *file = runtime_of(options, sample);
	struct walk *walk = &sample->record.walk, moved;
	struct runtime_file runtime;
	struct frame frame;

	cursor_copy(answer, &runtime, sizeof(runtime));
	cursor_copy(answer, &moved, sizeof(moved));

	uint64_t count = cursor_u64(answer);

	if (answer->failed || !file || count > FRAME_SLOTS - sample->frames.count)
		return;
	if (file->runtime->needs_process)
		take_layout(options, file, &runtime);
	if (!runtime.is_supported) {
		walk->runtimes[sample->wanted_runtime].style = 0;
		runtime_turn_cancel(sample);
		return;
	}
	if (walk->status == WALK_MORE)
		take_walk(sample, &moved, count);
	while (count-- && cursor_copy(answer, &frame, sizeof(frame)))
		if (frame_kind(&frame) == FRAME_INTERPRETED ||
		    frame.object == (frame_kind(&frame) == FRAME_JIT ? walk->process : file->id))
			vec_push(&sample->frames, frame);
	take_codes(&options->observer, sample, answer);
}
