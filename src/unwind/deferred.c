#include "unwind/deferred.h"

#include "kernel/sampler.h"
#include "process/memory.h"
#include "unwind/replay.h"
#include "unwind/runtime_turn.h"

struct deferred {
	struct deferred_options options;
	struct backlog backlog;
	struct list ready; /* of waiters */
	uint64_t count;
};

/* ---- Reading a sample's process ---- */

static struct deferred_sample *sample_of(struct job *job)
{
	return container_of(job, struct deferred_sample, job);
}

static void submit(struct deferred_sample *sample, const struct job_type *type)
{
	sample->job =
		(struct job){ .type = type,
			      .priority = JOB_NORMAL,
			      .subject = type->helper == HELPER_OPENER ? sample->record.walk.process
								       : 0 };
	sandbox_submit(sample->deferred->options.sandbox, &sample->job, sample->process.owner);
}

/* What was read of a thread that has run since may not be its stack of that time. */
static bool end_reading(struct deferred_sample *sample, const struct job_outcome *outcome)
{
	list_append(sample->waiter.ready, &sample->waiter.node);
	fd_close(&sample->memory);
	sample->is_readable =
		sample->is_readable && outcome->result == JOB_DONE &&
		sampler_still_waits(sample->deferred->options.sampler, sample->record.waiter);
	return sample->is_readable;
}

static void prepare_thread(struct job *job, struct message *request)
{
	message_add(request, sample_of(job)->record.tid);
	message_add(request, sample_of(job)->wanted_page);
}

static void complete_pages(struct job *job, struct job_outcome *outcome)
{
	struct deferred_sample *sample = sample_of(job);
	uint64_t address = sample->wanted_page;
	const void *page;

	vec_push(&sample->asked_pages, address);
	if (!end_reading(sample, outcome))
		return;
	for (; (page = cursor_bytes(&outcome->answer, COPIED_PAGE_SIZE));
	     address += COPIED_PAGE_SIZE)
		backlog_add_page(&sample->deferred->backlog, sample, address, page);
}

static const struct job_type pages_job = { HELPER_OPENER, prepare_thread, process_memory_run_read,
					   NULL, complete_pages };

static void prepare_turn(struct job *job, struct message *request)
{
	runtime_turn_prepare(&sample_of(job)->deferred->options, sample_of(job), request);
}

static void complete_turn(struct job *job, struct job_outcome *outcome)
{
	struct deferred_sample *sample = sample_of(job);
	bool was_readable = sample->is_readable;

	/* If it has woken meanwhile, a turn on the stack is taken again, with only the copy. */
	if (end_reading(sample, outcome) == was_readable && outcome->result == JOB_DONE)
		runtime_turn_take(&sample->deferred->options, sample, &outcome->answer);
	else if (outcome->result == JOB_DONE)
		runtime_turn_cancel(sample);
}

static const struct job_type turn_job = { HELPER_PARSER, prepare_turn, runtime_turn_run, NULL,
					  complete_turn };

static void complete_memory(struct job *job, struct job_outcome *outcome)
{
	struct deferred_sample *sample = sample_of(job);

	sample->memory = message_take_fd(&outcome->message, 0);
	if (sample->memory >= 0) {
		submit(sample, &turn_job);
		return;
	}
	sample->is_forbidden = cursor_u32(&outcome->answer) == EACCES;
	if (sample->is_forbidden)
		runtime_turn_cancel(sample);
	end_reading(sample, outcome);
}

static const struct job_type memory_job = { HELPER_OPENER, prepare_thread, process_memory_run_open,
					    NULL, complete_memory };

/* ---- Samples ---- */

static void remove_sample(struct deferred *deferred, struct deferred_sample *sample)
{
	sandbox_cancel(deferred->options.sandbox, &sample->job);
	fd_close(&sample->memory);
	backlog_remove(&deferred->backlog, sample);
}

/* A wait is counted later, under the id that BPF gave it when it began. */
static void finish(struct deferred *deferred, struct deferred_sample *sample)
{
	const struct deferred_observer *observer = &deferred->options.observer;
	const struct deferred_record *record = &sample->record;
	struct stack_record stack = record->stack;

	stack.status = record->walk.status;
	for (; stack.frame_count < sample->frames.count; stack.frame_count++) {
		const struct frame *frame = &sample->frames.items[stack.frame_count];

		stack.id = stack_id_add(stack.id, frame->object, frame->position);
	}
	stack.id = record->waiter.task ? record->key.stack : stack_id_end(stack.id, stack.status);
	stack.epoch = sampler_phase(deferred->options.sampler).epoch;
	observer->sample_done(observer->data, record, &stack, sample->frames.items);
	remove_sample(deferred, sample);
}

static void advance(struct deferred *deferred, struct deferred_sample *sample, bool is_last_try)
{
	const struct deferred_options *options = &deferred->options;
	const struct deferred_record *record = &sample->record;
	enum replay_state state = replay_sample(options, sample, is_last_try);

	if (record->walk.met_jit)
		options->observer.jit_met(options->observer.data,
					  &(struct jit_record){ RECORD_JIT, record->key.pid,
								record->walk.process,
								record->context, record->birth });
	if (state == REPLAY_DONE)
		finish(deferred, sample);
	else if (state == REPLAY_WAITING)
		roots_need(options->roots, &sample->process);
	else
		submit(sample, state == REPLAY_WANTS_PAGE ? &pages_job : &memory_job);
}

static void shed(struct deferred *deferred)
{
	const struct deferred_observer *observer = &deferred->options.observer;

	for (struct deferred_sample *sample; (sample = backlog_shed(&deferred->backlog));) {
		if (sample->record.waiter.task) {
			sample->record.walk.status = TRUNCATED_BACKLOG;
			finish(deferred, sample);
		} else {
			observer->sample_done(observer->data, &sample->record, NULL, NULL);
			remove_sample(deferred, sample);
		}
	}
}

void deferred_add_page(struct deferred *deferred, const struct page_record *page)
{
	backlog_add_arriving(&deferred->backlog, page);
}

/* The files of the frames that BPF walked must last until the sample is symbolized. */
static void keep_files(struct deferred *deferred, const struct deferred_sample *sample)
{
	vec_for_each(frame, &sample->frames) {
		struct file *file = binary_cache_find(deferred->options.cache, frame->object);

		if (file)
			binary_cache_touch(file, &sample->process);
	}
}

void deferred_add(struct deferred *deferred, const struct deferred_record *record,
		  const struct process_ref *process)
{
	struct deferred_sample *sample = backlog_add(&deferred->backlog, record, process);
	struct walk *walk = &sample->record.walk;

	sample->deferred = deferred;
	sample->memory = -1;
	sample->witness = walk->vma;
	sample->code_address = walk->state.pc;
	sample->has_copy = sample->pages.count;
	sample->is_readable = record->waiter.task && record->tid &&
			      sampler_still_waits(deferred->options.sampler, record->waiter);
	/* BPF had no budget to copy the stack, but a waiting thread's is still there. */
	if (sample->is_readable && walk->stop_with == TRUNCATED_COPY_BUDGET)
		walk->stop_with = 0;
	keep_files(deferred, sample);
	sample->waiter.ready = &deferred->ready;
	list_append(&deferred->ready, &sample->waiter.node);
	deferred->count++;
}

bool deferred_run(struct deferred *deferred, uint64_t deadline)
{
	struct waiter *waiter;

	while ((waiter = list_first(&deferred->ready, struct waiter, node)) &&
	       clock_now() < deadline) {
		list_remove(&waiter->node);
		advance(deferred, container_of(waiter, struct deferred_sample, waiter), false);
	}
	shed(deferred);
	code_sites_expire(deferred->options.sites);
	return !list_is_empty(&deferred->ready);
}

static struct deferred_sample *oldest(const struct deferred *deferred)
{
	return list_first(&deferred->backlog.samples, struct deferred_sample, in_backlog);
}

uint64_t deferred_oldest(const struct deferred *deferred)
{
	return oldest(deferred) ? oldest(deferred)->arrival : UINT64_MAX;
}

void deferred_give_up(struct deferred *deferred, uint64_t time)
{
	while (deferred_oldest(deferred) < time)
		advance(deferred, oldest(deferred), true);
}

uint64_t deferred_count(const struct deferred *deferred)
{
	return deferred->count;
}

struct deferred *deferred_create(const struct deferred_options *options)
{
	struct deferred *deferred = mem_new(struct deferred);

	deferred->options = *options;
	return deferred;
}

void deferred_destroy(struct deferred *deferred)
{
	if (!deferred)
		return;
	while (oldest(deferred))
		remove_sample(deferred, oldest(deferred));
	backlog_deinit(&deferred->backlog);
	free(deferred);
}
