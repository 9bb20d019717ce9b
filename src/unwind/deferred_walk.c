#include "unwind/deferred_walk.h"

#include <limits.h>

#include "base/clock.h"
#include "base/text.h"
#include "unwind/stacks.h"
#include "process/memory.h"

/* After this many first sights of a file that cannot be found, the kernel stops for a while. */
#define MAX_MISSES 16
#define MAX_PRELOAD (4 * MIB) /* of code */

/* The stack's copy; and for a thread that waits, its memory too. */
struct memory {
	const struct sighting *sighting;
	struct remote *remote;
};

/* A read may straddle pages. */
static bool unwind_read_bytes(const void *source, __u64 address, void *bytes, __u64 size)
{
	const struct memory *memory = source;

	for (size_t done = 0, part; done < size; done += part) {
		size_t into = (address + done) % COPIED_PAGE_SIZE;
		const uint8_t *page = sighting_page(memory->sighting, address + done - into);

		part = MIN(size - done, COPIED_PAGE_SIZE - into);
		if (page)
			memcpy((char *)bytes + done, page + into, part);
		else if (!remote_read(memory->remote, address + done, (char *)bytes + done, part))
			return false;
	}
	return true;
}

static bool unwind_read(const void *source, __u64 address, __u64 *word)
{
	const struct unfinished_record *record = &((const struct memory *)source)->sighting->record;

	if (address != record->state.pc || !record->code)
		return unwind_read_bytes(source, address, word, sizeof(*word));
	*word = record->code;
	return true;
}

#include "interpreted_step.h"

struct walk {
	struct library *library;
	struct intake *intake;
	const struct resident *resident;
	const struct sighting *sighting;
	struct memory memory;
	struct moment moment;
	struct unwind_state state;
	struct vma vma;	   /* of the last frame */
	struct file *file; /* behind it; NULL for JIT code */
	struct vma interpreter_vma;
	const struct file *interpreter; /* the file of one that the walk has met */
	VEC(struct frame) frames;
};

static bool holds(const struct vma *vma, uint64_t address)
{
	return address >= vma->start && address < vma->end;
}

/* The kernel's word on a mapping overrules the picture's. */
static bool apply_kernel_view(const struct walk *walk, uint64_t address, struct file_query *query)
{
	const struct unfinished_record *record = &walk->sighting->record;
	const struct vma *vma = holds(&record->vma, address) ? &record->vma : NULL;

	for (size_t i = 0; i < ARRAY_SIZE(record->headers); i++) {
		if (record->headers[i].page && holds(&record->headers[i].vma, address)) {
			vma = &record->headers[i].vma;
			query->first_page = sighting_page(walk->sighting, record->headers[i].page);
		}
	}
	if (!vma)
		return false;
	query->mapping.start = vma->start;
	query->mapping.end = vma->end;
	query->mapping.offset = vma->offset;
	query->mapping.file = vma->file;
	if (query->first_page)
		build_id_from_page(query->first_page, COPIED_PAGE_SIZE, &query->mapping.build_id);
	return true;
}

/* Copies the path too: records keep arriving while the worker is waited for. */
static bool describe_mapping(struct walk *walk, uint64_t address, struct file_query *query,
			     char *path)
{
	const struct mapping *pictured = spaces_find(&walk->intake->spaces, &walk->moment, address);
	struct mapping *mapping = &query->mapping;

	*query = (struct file_query){ .moment = walk->moment, .resident = walk->resident };
	if (pictured)
		*mapping = *pictured;
	snprintf(path, PATH_MAX, "%s", pictured ? pictured->path : "");
	text_cut_suffix(path, " (deleted)");
	mapping->path = path;
	if (!strcmp(path, "[vdso]")) {
		mapping->file = mapping->start >> 32 ? FILE_VDSO : FILE_VDSO32;
		mapping->offset = 0;
	}
	return apply_kernel_view(walk, address, query) || pictured;
}

static enum walk_status locate(struct walk *walk, uint64_t address)
{
	struct file_query query;
	const struct mapping *mapping = &query.mapping;
	char path[PATH_MAX];

	if (holds(&walk->vma, address))
		return WALK_MORE;
	if (!describe_mapping(walk, address, &query, path))
		return CUT_ADDRESS;
	walk->vma = (struct vma){ mapping->start, mapping->end, mapping->offset, 0, 0 };
	walk->file = NULL;
	if (!mapping->file && !mapping->inode.ino && !mapping->build_id.size)
		return WALK_MORE;

	walk->file = library_resolve(walk->library, &query);
	if (!walk->file)
		return CUT_NO_FILE;

	struct mapping *pictured = spaces_find(&walk->intake->spaces, &walk->moment, address);

	if (pictured && pictured->start - pictured->offset == mapping->start - mapping->offset)
		pictured->file = walk->file->id;
	if (walk->file->is_walked && file_interpreter(walk->file)) {
		walk->interpreter = walk->file;
		walk->interpreter_vma = walk->vma;
		walk->interpreter_vma.file = walk->file->id;
	}
	return WALK_MORE;
}

/* A Go stack may go on in another, which the copy lacks. So it gets one first sight, not many. */
static void preload_if_go(struct walk *walk)
{
	const struct vma *vma = &walk->vma;
	uint64_t size = vma->end - vma->start;
	struct error ignored;
	struct rule rule;

	if (!walk->file->binary->contents[OBJECT_MAIN].info.go.table || size > MAX_PRELOAD)
		return;
	for (uint64_t at = vma->offset & -(1UL << CHUNK_SHIFT); at < vma->offset + size;
	     at += 1UL << CHUNK_SHIFT)
		if (tables_find_rule(walk->library->tables, walk->file, at, &rule, &ignored))
			return;
}

static bool find_rule(struct walk *walk, uint64_t offset, struct rule *rule)
{
	struct tables *tables = walk->library->tables;
	struct file *file = walk->file;
	struct error err;

	if (file->binary && !file->binary->rows_failed) {
		bool is_first = !file->linked.count;

		if (!tables_find_rule(tables, file, offset, rule, &err)) {
			if (is_first)
				preload_if_go(walk);
			return true;
		}
		if (err.code) /* a system call failed, and may work in a while */
			file->given_up_at = file->given_up_at ?: clock_now();
		else
			file->binary->rows_failed = file->binary->names_failed = true;
		library_blame(walk->library, file, &err);
	}
	if (file_is_absent(file) && file->misses < MAX_MISSES)
		return false;
	if (file_is_absent(file))
		file->given_up_at = file->given_up_at ?: clock_now();
	tables_link_without_rows(tables, file, offset, CHUNK_NO_FILE);
	return false;
}

static void add_jit_frame(struct walk *walk, uint64_t address, uint64_t offset)
{
	const struct unfinished_record *record = &walk->sighting->record;

	if (walk->file)
		tables_link_without_rows(walk->library->tables, walk->file, offset, CHUNK_JIT);
	jits_announce(&walk->intake->jits,
		      &(struct jit_record){ RECORD_JIT, record->key.pid, record->process,
					    record->identity.id, record->birth });
	vec_push(&walk->frames, (struct frame){ record->process, address | FRAME_JIT_BIT });
}

/* The counterpart of the kernel's walk_frame(). */
static enum walk_status walk_frame(struct walk *walk)
{
	uint64_t address = unwind_position(&walk->state);
	enum walk_status status = locate(walk, address);
	struct rule rule = { .kind = RULE_GENERATED };

	if (status != WALK_MORE)
		return status;

	uint64_t offset = address - walk->vma.start + walk->vma.offset;

	if (!walk->file || walk->file->state == FILE_NOT_ELF) {
		add_jit_frame(walk, address, offset);
	} else if (find_rule(walk, offset, &rule)) {
		vec_push(&walk->frames,
			 (struct frame){ walk->file->id,
					 offset + unwind_name_shift(&walk->state, &rule) });
	} else {
		vec_push(&walk->frames, (struct frame){ walk->file->id, offset });
		return CUT_NO_FILE;
	}
	status = unwind_step(&walk->state, &walk->memory, &rule);
	if (walk->file && walk->file->is_walked)
		vec_last(&walk->frames).position |= frame_place(walk->state.regs[REG_SP]);
	if (status != CUT_READ || walk->memory.remote->task)
		return status;
	return walk->sighting->pages.count ? CUT_SIGHT_COPY : CUT_WOKE;
}

static void add_interpreted_frame(struct walk *walk, struct interpreted_walk *w)
{
	const struct sampler *sampler = walk->intake->sampler;
	scoped_free struct code_record *code = mem_new(struct code_record);

	interpreted_describe(w, &walk->memory, code, sampler_keeps_lines(sampler));
	code->place = walk->resident->place;
	code->pid = walk->moment.pid;
	codes_add(&walk->intake->codes, &walk->intake->finder, code, sampler_phase(sampler).epoch);
	vec_push(&walk->frames, w->next);
}

/* The counterpart of the kernel's. Only a thread that waits still has its frames. */
static void walk_interpreted(struct walk *walk)
{
	const struct unfinished_record *record = &walk->sighting->record;
	struct interpreted_walk w = { .interpreter = *file_interpreter(walk->interpreter),
				      .process = record->process,
				      .thread_pointer = record->thread_pointer };
	enum step_result step = STEP_SKIP;
	const void *memory = &walk->memory;

	if (!interpreted_locate(&w, &walk->interpreter_vma))
		return;
	interpreted_begin_search(&w, memory);
	for (int i = 0; i < MAX_THREAD_STATES && step == STEP_SKIP; i++)
		step = interpreted_search(&w, memory);
	if (step != STEP_FRAME)
		return;
	for (int i = 0; i < MAX_INTERPRETED_FRAMES - 1 && step < STEP_END; i++) {
		step = interpreted_step(&w, memory);
		if (step == STEP_FRAME && (!interpreted_string(&w, memory, &w.name) ||
					   !interpreted_string(&w, memory, &w.file)))
			step = STEP_BROKEN;
		if (step == STEP_FRAME)
			add_interpreted_frame(walk, &w);
		else if (step == STEP_MARK)
			vec_push(&walk->frames, w.next);
	}
	if (step != STEP_END)
		vec_push(&walk->frames, (struct frame){ OBJECT_CUT, FRAME_INTERPRETED_BIT });
}

/* A stack may be cut before it meets the interpreter, which would then never be read. */
static void look_for_interpreter(struct walk *walk)
{
	static const char *const names[] = { "libpython3", "python", NULL };
	uint64_t address = spaces_find_named(&walk->intake->spaces, &walk->moment, names);

	if (address)
		locate(walk, address);
}

/* Returns how the stack ends. */
static enum walk_status walk_native(struct walk *walk)
{
	const struct unfinished_record *record = &walk->sighting->record;
	/* Past its budget the kernel sends no stack, but a waiting thread's is still there. */
	bool goes_on = record->stack.status == WALK_NO_TABLE ||
		       (record->stack.status == CUT_SIGHT_BUDGET && walk->memory.remote->task);
	size_t user_frames = 0;
	enum walk_status status;

	walk->state = record->state;
	walk->frames.count = 0;
	vec_append(&walk->frames, walk->sighting->frames, record->stack.frame_count);
	if (record->stack.status == WALK_WHOLE)
		return WALK_WHOLE;
	vec_for_each(frame, &walk->frames)
		user_frames += frame_kind(frame) == FRAME_FILE || frame_kind(frame) == FRAME_JIT;
	do
		status = walk_frame(walk);
	while (status == WALK_MORE && goes_on && ++user_frames < MAX_USER_FRAMES);
	return !goes_on ? record->stack.status : status == WALK_MORE ? CUT_DEPTH : status;
}

static enum walk_status walk_stack(struct walk *walk)
{
	enum walk_status status = walk_native(walk);
	bool has_interpreted = false;

	if (status == CUT_NO_ROW && !walk->interpreter)
		look_for_interpreter(walk);
	vec_for_each(frame, &walk->frames)
		has_interpreted |= frame_kind(frame) == FRAME_INTERPRETED;
	if (walk->interpreter && walk->memory.remote->task && !has_interpreted)
		walk_interpreted(walk);
	return status;
}

uint64_t finish_sighting(struct library *library, struct intake *intake,
			 const struct resident *resident)
{
	const struct sighting *sighting = intake->sightings.first;
	const struct unfinished_record *record = &sighting->record;
	const struct sampler *sampler = intake->sampler;
	bool waits = record->waiter.task && sampler_still_waits(sampler, record->waiter);
	scoped_remote remote = { .task = waits ? (pid_t)record->tid : 0 };
	struct walk walk = {
		.library = library,
		.intake = intake,
		.resident = resident,
		.sighting = sighting,
		.memory = { sighting, &remote },
		.moment = { record->key.pid, record->tid, record->time },
	};
	struct stack_record stack = record->stack;

	stack.status = walk_stack(&walk);
	/* What was read of a thread that has run since may not be its stack of that time. */
	if (remote.pages.count && !sampler_still_waits(sampler, record->waiter)) {
		remote_deinit(&remote);
		remote.task = 0;
		stack.status = walk_stack(&walk);
	}
	for (; stack.frame_count < walk.frames.count; stack.frame_count++) {
		const struct frame *frame = &walk.frames.items[stack.frame_count];

		stack.id = stack_id_add(stack.id, frame->object, frame->position);
	}
	stack.id = record->waiter.task ? record->key.stack : stack_id_end(stack.id, stack.status);
	stack.epoch = sampler_phase(sampler).epoch;
	stacks_add(&intake->stacks, &stack, walk.frames.items);
	free(walk.frames.items);
	return stack.id;
}
