#include "unwind/replay.h"

#include <limits.h>

#include "base/text.h"
#include "runtimes/runtime.h"

#define MAX_PAGE_REQUESTS 64

/* One call's state. The shared code is given its walk. */
struct replay {
	struct walk walk;
	const struct deferred_options *options;
	struct deferred_sample *sample;
	struct moment moment;
	struct waiter *waiter;	      /* NULL on the last try */
	struct file *file;	      /* behind walk.vma; NULL for anonymous memory */
	mapping_pointer_vec mappings; /* all of the process's, once they are needed */
	enum replay_state state;
};

static struct replay *replay_of(const void *walk)
{
	return container_of(walk, struct replay, walk);
}

/* ---- Memory ---- */

static void want_page(struct replay *replay, uint64_t address)
{
	struct deferred_sample *sample = replay->sample;

	if (!sample->is_readable || !replay->waiter || replay->state ||
	    sample->asked_pages.count >= MAX_PAGE_REQUESTS)
		return;
	vec_for_each(asked, &sample->asked_pages)
		if (*asked == address)
			return;
	sample->wanted_page = address;
	replay->state = REPLAY_WANTS_PAGE;
}

/* A word may straddle two pages. */
static bool unwind_read(const void *source, __u64 address, __u64 *word)
{
	struct replay *replay = replay_of(source);
	const struct deferred_sample *sample = replay->sample;

	if (sample->record.code.after && address == sample->code_address) {
		*word = sample->record.code.after;
		return true;
	}
	for (size_t done = 0, part; done < sizeof(*word); done += part) {
		size_t into = (address + done) % COPIED_PAGE_SIZE;
		const uint8_t *page = deferred_sample_page(sample, address + done - into);

		if (!page) {
			want_page(replay, address + done - into);
			return false;
		}
		part = MIN(sizeof(*word) - done, COPIED_PAGE_SIZE - into);
		memcpy((char *)word + done, page + into, part);
	}
	return true;
}

enum walk_status replay_why_unreadable(const struct deferred_sample *sample)
{
	if (sample->is_readable)
		return TRUNCATED_READ;
	if (sample->lost_pages)
		return TRUNCATED_BACKLOG;
	if (sample->record.waiter.task && !sample->has_copy)
		return TRUNCATED_WOKE;
	return TRUNCATED_COPY_END;
}

/* ---- Mappings and rules ---- */

/* The mapping that BPF reported for an address, if any, and the first page of its file. */
static const struct vma *reported_mapping(const struct deferred_sample *sample, uint64_t address,
					  const void **first_page)
{
	const struct file_header *headers = sample->record.headers;

	for (size_t i = 0; i < ARRAY_SIZE(sample->record.headers); i++) {
		if (headers[i].page && vma_holds(&headers[i].vma, address)) {
			*first_page = deferred_sample_page(sample, headers[i].page);
			return &headers[i].vma;
		}
	}
	return vma_holds(&sample->witness, address) ? &sample->witness : NULL;
}

static bool is_anonymous(const struct mapping *mapping)
{
	return (!mapping->inode.ino && !mapping->build_id.size) ||
	       text_after(mapping->path, "/anon_hugepage");
}

/* What BPF reported is newer than our sideband state, so it wins where they differ. */
static void describe_mapping(const struct mapping *known, const struct vma *reported,
			     struct mapping *mapping, char path[PATH_MAX])
{
	*mapping = known ? *known : (struct mapping){};
	snprintf(path, PATH_MAX, "%s", known ? known->path : "");
	text_cut_suffix(path, " (deleted)");
	mapping->path = path;
	if (reported) {
		mapping->start = reported->start;
		mapping->end = reported->end;
		mapping->offset = reported->offset;
		mapping->file = reported->file;
	} else if (!strcmp(path, "[vdso]")) {
		mapping->file = mapping->start >> 32 ? FILE_VDSO : FILE_VDSO32;
		mapping->offset = 0;
	}
}

static bool must_wait(struct replay *replay, enum lookup lookup)
{
	if (lookup == LOOKUP_PENDING && replay->waiter)
		replay->state = REPLAY_WAITING;
	return replay->state;
}

/* False if it must wait. The list stays empty if the process is not known. */
static bool list_mappings(struct replay *replay)
{
	replay->mappings.count = 0;
	return !must_wait(replay, address_spaces_list(replay->options->spaces, &replay->moment,
						      replay->waiter, &replay->mappings));
}

static enum walk_status meet_file(struct replay *replay)
{
	const struct deferred_options *options = replay->options;
	struct vma *vma = &replay->walk.vma;

	vma->style = unwind_tables_link_runtime(options->tables, replay->file);
	vma->runtime = vma->style ? replay->file->runtime->runtime : 0;
	options->observer.file_met(options->observer.data, replay->file, &replay->sample->process);
	return WALK_MORE;
}

/* Whether the address is in the program's code, but that is now anonymous memory or huge pages. */
static bool is_moved_text(const struct deferred_sample *sample, uint64_t address,
			  const struct mapping *known, const struct mapping *mapping)
{
	const struct vma *text = &sample->record.text;

	if (!text->file || !vma_holds(text, address))
		return false;
	return mapping->offset == OFFSET_OF_MOVED_TEXT || (known && is_anonymous(known));
}

/* TRUNCATED_NO_FILE if the program's file does not have that code after all. */
static enum walk_status locate_moved_text(struct replay *replay, uint64_t address)
{
	const struct vma *text = &replay->sample->record.text;
	struct file_query query = { replay->sample->process,
				    { .path = "", .file = text->file },
				    NULL };

	if (must_wait(replay, binary_cache_resolve(replay->options->cache, &query, replay->waiter,
						   &replay->file)))
		return WALK_DEFERRED;
	if (!replay->file || !replay->file->binary)
		return TRUNCATED_NO_FILE;

	const struct object_info *info = &replay->file->binary->info;

	unwind_tables_link_text(replay->options->tables, replay->file, replay->moment.owner);
	replay->walk.vma = (struct vma){ .start = text->start,
					 .end = text->start + info->text_end - info->code_start,
					 .offset = info->code_start,
					 .file = replay->file->id };
	return vma_holds(&replay->walk.vma, address) ? meet_file(replay) : TRUNCATED_NO_FILE;
}

static enum walk_status walk_locate(struct walk *w, __u64 address)
{
	struct replay *replay = replay_of(w);
	const struct deferred_options *options = replay->options;
	struct file_query query = { .process = replay->sample->process };
	const struct vma *reported = reported_mapping(replay->sample, address, &query.first_page);
	const struct mapping *mapping = &query.mapping;
	struct mapping *known;
	char path[PATH_MAX];

	if (must_wait(replay, address_spaces_find(options->spaces, &replay->moment, address,
						  replay->waiter, &known)))
		return WALK_DEFERRED;
	if (!known && !reported)
		return TRUNCATED_ADDRESS;
	describe_mapping(known, reported, &query.mapping, path);
	if (is_moved_text(replay->sample, address, known, mapping)) {
		enum walk_status status = locate_moved_text(replay, address);

		if (status != TRUNCATED_NO_FILE)
			return status;
		describe_mapping(known, NULL, &query.mapping, path);
	}
	replay->file = NULL;
	if (mapping->file || mapping->inode.ino || mapping->build_id.size) {
		if (must_wait(replay, binary_cache_resolve(options->cache, &query, replay->waiter,
							   &replay->file)))
			return WALK_DEFERRED;
		if (!replay->file && !mapping->file)
			return TRUNCATED_NO_FILE;
	}
	w->vma = (struct vma){ .start = mapping->start,
			       .end = mapping->end,
			       .offset = mapping->offset,
			       .file = replay->file ? replay->file->id : mapping->file,
			       .is_shared_memory = reported ? reported->is_shared_memory
							    : !strcmp(path, "/dev/zero") };
	if (!replay->file)
		return WALK_MORE;
	if (known && known->start - known->offset == mapping->start - mapping->offset)
		known->file = replay->file->id;
	return meet_file(replay);
}

static enum chunk_kind walk_find_rule(struct walk *w, __u64 offset)
{
	struct replay *replay = replay_of(w);
	enum chunk_kind kind =
		replay->file ? unwind_tables_find(replay->options->tables, replay->file, offset,
						  replay->moment.owner, replay->waiter, &w->rule)
			     : CHUNK_NO_FILE;

	return kind == CHUNK_ABSENT && !must_wait(replay, LOOKUP_PENDING) ? CHUNK_NO_FILE : kind;
}

static const struct runtime_file *walk_runtime_file(struct walk *w)
{
	return replay_of(w)->file ? replay_of(w)->file->runtime : NULL;
}

static void walk_add_frame(struct walk *w, __u64 object, __u64 position)
{
	vec_push(&replay_of(w)->sample->frames, (struct frame){ object, position });
}

/* ---- Code ---- */

/* BPF reads the code before the address. Here that would take a helper for each word. */
shared_inline bool walk_may_return_to(struct walk *w, __u64 word)
{
	vec_for_each(mapping, &replay_of(w)->mappings)
		if (word >= (*mapping)->start && word < (*mapping)->end)
			return true;
	return false;
}

/* The mappings that walk_may_return_to() searches are all of code. */
#define walk_is_in_data(w, word) false

shared_inline __u64 walk_code_before(struct walk *w, __u64 address)
{
	struct replay *replay = replay_of(w);
	struct code_words code = {};

	must_wait(replay, code_sites_read(replay->options->sites, replay->sample, address,
					  replay->waiter, &code));
	return code.before;
}

#include "bpf/unwind/step.h"

#include "bpf/unwind/short_cuts.h"

static enum rule_kind rule_of_jit(const mapping_pointer_vec *mappings)
{
	vec_for_each(mapping, mappings) {
		const struct runtime *runtime = runtime_by_id(runtime_owning((*mapping)->path));

		if (runtime && runtime->jit)
			return runtime->jit->rule;
	}
	return RULE_GAP;
}

/* One that walks its own frames leaves only what others have generated. */
static bool has_runtime_on_stack(const struct walk *w)
{
	for (uint32_t i = 0; i < w->runtime_count && i < MAX_WALK_RUNTIMES; i++)
		if (w->runtimes[i].style & RUNTIME_ON_STACK)
			return true;
	return false;
}

static void find_runtime(struct walk *w, enum runtime_style style);

/* The file of the process's runtime with a list; or NULL. The sample's own walk is left alone. */
static const struct file *find_interpreter(struct replay *replay, struct waiter *waiter)
{
	struct replay aside = { .options = replay->options,
				.sample = replay->sample,
				.moment = replay->moment,
				.waiter = waiter };

	find_runtime(&aside.walk, RUNTIME_HAS_LIST);
	free(aside.mappings.items);
	replay->state = replay->state ?: aside.state;
	return binary_cache_find(replay->options->cache, aside.walk.runtimes[0].file);
}

/* False if it must wait. */
static bool choose_process_rule(struct replay *replay, struct rule *rule)
{
	const struct file *interpreter = find_interpreter(replay, replay->waiter);
	enum rule_kind kind = rule_of_jit(&replay->mappings);

	if (kind != RULE_GAP &&
	    (!has_runtime_on_stack(&replay->walk) || replay->sample->is_forbidden))
		*rule = (struct rule){ .kind = kind };
	else if (interpreter && interpreter->runtime->generated.kind)
		*rule = interpreter->runtime->generated;
	else
		*rule = (struct rule){ .kind = RULE_GAP };
	return !replay->state;
}

static bool walk_find_generated_rule(struct walk *w)
{
	struct replay *replay = replay_of(w);
	struct code_sites *sites = replay->options->sites;
	bool has_rule = code_sites_find_process_rule(sites, w->process, &w->rule);

	if (has_rule && w->rule.kind == RULE_FRAME_POINTER)
		return true;
	if (!replay->mappings.count && !list_mappings(replay))
		return false;
	if (!has_rule && replay->mappings.count) {
		if (!choose_process_rule(replay, &w->rule))
			return false;
		code_sites_set_process_rule(sites, w->process, w->rule);
		has_rule = true;
	}
	if (has_rule && walk_try_process_rule(w))
		return true;
	if (replay->state)
		return false;
	if (replay->mappings.count && walk_try_frame_pointer(w))
		return true;
	w->rule = (struct rule){ .kind = RULE_NONE };
	return !must_wait(replay, code_sites_find_rule(sites, replay->sample, w->state.pc,
						       replay->waiter, &w->rule));
}

/* A stack of generated code is not worth a helper's reading for each of its frames. */
static enum landing walk_landing(struct walk *w)
{
	struct replay *replay = replay_of(w);
	struct code_sites *sites = replay->options->sites;
	struct code_words code;

	if (!replay->file || !replay->file->binary)
		code_sites_recall(sites, replay->sample, w->state.pc, &code);
	else if (must_wait(replay, code_sites_read(sites, replay->sample, w->state.pc,
						   replay->waiter, &code)))
		return LANDING_PENDING;
	return unwind_landing(&code);
}

#include "bpf/unwind/native.h"

/* ---- The dispatcher's hooks ---- */

/* A runtime's file is known by its name, or is the program. */
static void find_runtime(struct walk *w, enum runtime_style style)
{
	struct replay *replay = replay_of(w);
	scoped_vec u64_vec addresses = {};
	struct file *its_file = replay->file;
	struct vma frames_own = w->vma;

	list_mappings(replay);
	vec_for_each(mapping, &replay->mappings) {
		const struct runtime *runtime = runtime_by_id(runtime_owning((*mapping)->path));

		if (runtime && runtime->interpreter && runtime->interpreter->style == style)
			vec_push(&addresses, (*mapping)->start);
	}
	if (style == RUNTIME_ON_STACK && replay->sample->record.text.file)
		vec_push(&addresses, replay->sample->record.text.start);
	vec_for_each(address, &addresses) {
		if (!replay->state && walk_locate(w, *address) == WALK_MORE &&
		    (w->vma.style & style)) {
			walk_meet_runtime(w, &w->vma);
			break;
		}
	}
	w->vma = frames_own;
	replay->file = its_file;
	if (replay->state && w->status == WALK_MORE)
		w->status = WALK_DEFERRED;
}

/* A step that lacked a page of a waiting thread is taken back, to be repeated with that page. */
static void walk_run_native(struct walk *w)
{
	struct replay *replay = replay_of(w);
	struct deferred_sample *sample = replay->sample;

	while (w->status == WALK_MORE && w->next == UNWINDER_NATIVE) {
		size_t frames = sample->frames.count;
		struct walk before = *w;

		w->status = native_step(w);
		if (replay->state == REPLAY_WANTS_PAGE) {
			*w = before;
			w->status = WALK_DEFERRED;
			sample->frames.count = frames;
		} else if (w->status == TRUNCATED_READ) {
			w->status = replay_why_unreadable(sample);
		}
	}
}

/*
 * BPF finds a runtime only once its file has been read. If the stack is in generated code, or ends
 * in code that has no rule, nothing else would read it.
 */
static void walk_search_runtime(struct walk *w, enum runtime_style style)
{
	if (style == RUNTIME_ON_STACK || w->status == TRUNCATED_NO_ROW)
		find_runtime(w, style);
}

#include "bpf/unwind/dispatch.h"

/* Frames on the stack are in its copy. Only a thread that still waits has its lists as they were.
 */
static void run_unwinders(struct replay *replay)
{
	struct walk *w = &replay->walk;

	while (!replay->state) {
		uint32_t walked_lists = w->walked_lists, runtime = dispatch(w);

		if (replay->state)
			w->walked_lists = walked_lists;
		if (replay->state || runtime == NO_RUNTIME)
			return;
		if (w->status == WALK_MORE)
			w->stop_with = TRUNCATED_PROCESS; /* unless the turn is taken */
		if (replay->waiter && (w->status == WALK_MORE || replay->sample->is_readable)) {
			replay->sample->wanted_runtime = runtime;
			replay->state = REPLAY_WANTS_RUNTIME;
		}
	}
}

enum replay_state replay_sample(const struct deferred_options *options,
				struct deferred_sample *sample, bool is_last_try)
{
	struct deferred_record *record = &sample->record;
	struct replay replay = {
		.walk = record->walk,
		.options = options,
		.sample = sample,
		.moment = { record->key.pid, record->tid, record->time, sample->arrival,
			    sample->process.owner, sample->witness },
		.waiter = is_last_try ? NULL : &sample->waiter,
	};

	/* Its file may have been evicted since the last call. */
	replay.walk.vma = (struct vma){};
	replay.walk.styles = RUNTIME_HAS_LIST | (sample->is_forbidden ? 0 : RUNTIME_ON_STACK);
	if (replay.walk.status == WALK_DEFERRED)
		replay.walk.status = WALK_MORE;
	run_unwinders(&replay);
	/*
	 * A list cannot be walked later. So while a sample waits, as for the analysis of musl's
	 * instructions, its interpreter is read too, and BPF walks the lists of those that follow.
	 */
	if (replay.state == REPLAY_WAITING &&
	    runtime_of_style(&replay.walk, RUNTIME_HAS_LIST, 0) == NO_RUNTIME)
		find_interpreter(&replay, NULL);
	free(replay.mappings.items);
	record->walk = replay.walk;
	return replay.state;
}
