#include "symbolize/symbolizer.h"

#include "base/hash.h"
#include "base/text.h"
#include "symbolize/merge.h"

static const enum flaw truncations[WALK_STATUSES] = {
	[TRUNCATED_DEPTH] = FLAW_TOO_DEEP,
	[TRUNCATED_NO_ROW] = FLAW_NO_UNWIND_DATA,
	[TRUNCATED_RULE] = FLAW_UNSUPPORTED_RULE,
	[TRUNCATED_REGISTER] = FLAW_UNKNOWN_REGISTER,
	[TRUNCATED_READ] = FLAW_UNREADABLE_STACK,
	[TRUNCATED_ADDRESS] = FLAW_BAD_ADDRESS,
	[TRUNCATED_FRAME] = FLAW_BAD_FRAME,
	[TRUNCATED_32_BIT] = FLAW_32_BIT,
	[TRUNCATED_COPY_BUDGET] = FLAW_NO_COPY,
	[TRUNCATED_COPY_END] = FLAW_BEYOND_COPY,
	[TRUNCATED_BACKLOG] = FLAW_COPY_DROPPED,
	[TRUNCATED_NO_FILE] = FLAW_UNREADABLE_FILE,
	[TRUNCATED_WOKE] = FLAW_WAIT_ENDED,
	[TRUNCATED_UNSAMPLED] = FLAW_WAIT_NOT_SAMPLED,
	[TRUNCATED_PROCESS] = FLAW_PROCESS_ENDED,
	[TRUNCATED_RUNTIME] = FLAW_RUNTIME_FRAME,
	[TRUNCATED_SUSPENDED] = FLAW_SUSPENDED_FRAMES,
};

struct symbolizer {
	struct symbolizer_options options;
	struct profile *profile;
	uint64_t profile_number;
	struct map locations; /* in that profile, by a hash of what they were made from */
	/* For the stack in hand: */
	VEC(struct native_view) views;
	VEC(struct native_name) names; /* of its frames in files, in order */
};

static uint64_t offset_of(const struct frame *frame)
{
	return frame->position & FRAME_OFFSET_MASK;
}

static uint64_t jit_address_of(const struct frame *frame)
{
	return frame->position & ~FRAME_JIT_BIT;
}

static const struct native_view *view_of(const struct symbolizer *symbolizer, uint64_t id)
{
	vec_for_each(view, &symbolizer->views)
		if (view->id == id)
			return view;
	return NULL;
}

/* ---- Whether a stack is ready ---- */

/* A file that is read in place keeps its container's file system alive, so it must not wait long.
 */
static enum patience patience_for(const struct symbolizer *symbolizer,
				  const struct raw_stack *stack, enum patience patience)
{
	for (uint32_t i = 0; patience == WAIT_FOR_FILES && i < stack->frame_count; i++) {
		const struct frame *frame = &stack->frames[i];
		const struct file *file =
			frame_kind(frame) == FRAME_FILE && (!i || frame->object != frame[-1].object)
				? binary_cache_find(symbolizer->options.native.cache, frame->object)
				: NULL;

		if (file && file->binary && file->binary->lender.owner)
			return WAIT_FOR_HELPERS;
	}
	return patience;
}

/* A truncated stack may have no native frame in its runtime's file, which must be kept too. */
static bool code_is_ready(struct symbolizer *symbolizer, uint64_t id, const struct stack_use *use,
			  bool *is_final)
{
	struct code *code = codes_find(symbolizer->options.codes, id);

	if (!code)
		return true;

	struct file *file = binary_cache_find(symbolizer->options.native.cache, code->file);

	codes_renew(symbolizer->options.codes, code, use->epoch);
	if (file)
		binary_cache_touch(file, &use->process);
	*is_final &= code->state == CODE_SETTLED;
	return code->state == CODE_SETTLED ||
	       use->patience <
		       (code->state == CODE_UNDECODED ? WAIT_FOR_SYMBOLS : WAIT_FOR_HELPERS);
}

/* Every frame is visited even after one is not ready, so that all that they need starts at once. */
static bool open_sources(struct symbolizer *symbolizer, const struct raw_stack *stack,
			 const struct stack_use *use, bool *is_final)
{
	const struct symbolizer_options *options = &symbolizer->options;
	enum patience patience = patience_for(symbolizer, stack, use->patience);
	bool is_ready = true;

	symbolizer->views.count = 0;
	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->frame_count;
	     frame++) {
		enum frame_kind kind = frame_kind(frame);
		struct jit *jit =
			kind == FRAME_JIT ? jits_find(options->jits, frame->object) : NULL;
		struct native_view view;

		/* The same address may have another name by the next time. */
		*is_final &= kind != FRAME_JIT;
		if (jit)
			is_ready &=
				jit_is_ready(jit, jit_address_of(frame), use->time, use->patience);
		if (kind == FRAME_INTERPRETED)
			is_ready &= code_is_ready(symbolizer, frame->object, use, is_final);
		if (kind == FRAME_FILE && !view_of(symbolizer, frame->object)) {
			is_ready &= native_view_open(&view, &options->native, frame->object,
						     &use->process, patience);
			vec_push(&symbolizer->views, view);
		}
	}
	return is_ready;
}

static bool find_native_names(struct symbolizer *symbolizer, const struct raw_stack *stack,
			      bool *is_final)
{
	bool is_ready = true;

	symbolizer->names.count = 0;
	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->frame_count;
	     frame++) {
		struct native_name name;

		if (frame_kind(frame) != FRAME_FILE)
			continue;
		is_ready &= native_view_find(view_of(symbolizer, frame->object),
					     &symbolizer->options.native, offset_of(frame), &name);
		*is_final &= name.is_final;
		vec_push(&symbolizer->names, name);
	}
	return is_ready;
}

/* ---- Locations ---- */

/* No address is kept: a profile that is passed around must not give away the kernel's layout. */
static const struct profile_location *kernel_location(struct symbolizer *symbolizer,
						      uint64_t address)
{
	struct profile_line line = { .function = kernel_symbols_find(symbolizer->options.kernel,
								     address) };
	struct profile_mapping mapping = { .path = "[kernel]", .problem = PROBLEM_NO_SYMBOL };
	struct profile_location location = { .mapping =
						     profile_mapping(symbolizer->profile, mapping),
					     .code = CODE_KERNEL,
					     .line_count = line.function != NULL };

	return profile_location(symbolizer->profile, &location, &line);
}

/* `line` has no function if it is unnamed. */
static const struct profile_location *generated_location(struct profile *profile, const char *path,
							 enum problem problem,
							 struct profile_line line)
{
	struct profile_mapping mapping = { .path = path, .problem = problem };
	struct profile_location location = { .mapping = profile_mapping(profile, mapping),
					     .code = CODE_JIT,
					     .line_count = line.function != NULL };

	return profile_location(profile, &location, &line);
}

static const struct profile_location *unnamed_location(struct profile *profile,
						       enum problem problem)
{
	return generated_location(profile, "[jit]", problem, (struct profile_line){});
}

static const struct profile_location *jit_location(struct profile *profile,
						   const struct jit_symbol *symbol, bool is_method)
{
	const struct jit_name *name = &symbol->parts;
	scoped_free char *function =
		mem_strndup(symbol->text + name->function_at, name->function_length);
	scoped_free char *file = mem_strndup(symbol->text + name->file_at, name->file_length);

	return generated_location(profile, is_method ? PATH_OF_COMPILED_METHODS : "[jit]",
				  PROBLEM_UNRECORDED,
				  (struct profile_line){ *function ? function : "(anonymous)",
							 symbol->text, file, name->line });
}

static const struct profile_location *code_location(struct symbolizer *symbolizer,
						    const struct code *code, uint64_t position)
{
	struct profile *profile = symbolizer->profile;

	if (!code || !code->name)
		return unnamed_location(profile, PROBLEM_LATE);
	return generated_location(
		profile, runtime_by_id(code->runtime)->interpreter->path, PROBLEM_UNRECORDED,
		(struct profile_line){ code->name, NULL, *code->source ? code->source : NULL,
				       codes_line_at(symbolizer->options.codes, code, position) });
}

/* `name` is for a frame in a file. */
static const struct profile_location *
locate(struct symbolizer *symbolizer, const struct frame *frame, const struct native_name *name)
{
	enum frame_kind kind = frame_kind(frame);
	const struct jit *jit =
		kind == FRAME_JIT ? jits_find(symbolizer->options.jits, frame->object) : NULL;
	bool is_method = false;
	const struct jit_symbol *symbol =
		jit ? jit_find_symbol(jit, jit_address_of(frame), &is_method) : NULL;
	const struct code *code = kind == FRAME_INTERPRETED
					  ? codes_find(symbolizer->options.codes, frame->object)
					  : NULL;
	enum problem problem = jit && !symbol ? jit_problem(jit) : PROBLEM_NO_MAP;
	uint64_t key = kind == FRAME_FILE ? name->key
		       : kind == FRAME_JIT
			       ? hash_string(symbol ? symbol->text : "") + problem
			       : hash_bytes(code ? 1 + code->state : 0, frame, sizeof(*frame));
	const struct profile_location *location = map_get(&symbolizer->locations, key);

	if (location)
		return location;
	if (kind == FRAME_FILE)
		location = native_location(symbolizer->profile,
					   view_of(symbolizer, frame->object)->file,
					   offset_of(frame), name);
	else if (kind == FRAME_KERNEL)
		location = kernel_location(symbolizer, frame->position);
	else if (kind == FRAME_JIT)
		location = symbol ? jit_location(symbolizer->profile, symbol, is_method)
				  : unnamed_location(symbolizer->profile, problem);
	else
		location = code_location(symbolizer, code, offset_of(frame));
	map_set(&symbolizer->locations, key, (void *)location);
	return location;
}

/* ---- Stacks ---- */

static bool is_main(const char *function)
{
	const struct runtime *runtime;

	for (uint32_t id = 1; function && (runtime = runtime_by_id(id)); id++)
		if (runtime->interpreter && runtime->interpreter->entry &&
		    !strcmp(function, runtime->interpreter->entry))
			return true;
	return function && !strcmp(function, "main");
}

/* Generated code at which a deferred walk had to stop, before any runtime could take its turn. */
static bool is_runtime_unread(const struct symbolizer *symbolizer, const struct raw_stack *stack,
			      const struct frame *frame)
{
	if (frame != stack->frames + stack->frame_count - 1 || frame_kind(frame) != FRAME_JIT ||
	    (stack->status != TRUNCATED_COPY_BUDGET && stack->status != TRUNCATED_PROCESS))
		return false;

	const struct jit *jit = jits_find(symbolizer->options.jits, frame->object);

	return !jit || !jit_find_symbol(jit, jit_address_of(frame), &(bool){ false });
}

/* That of a runtime with a list is dropped as the list is merged in. */
static bool is_plumbing_on_stack(const struct merge_frame *frame)
{
	return frame->interpreter && frame->interpreter->style == RUNTIME_ON_STACK &&
	       frame->sp == FRAME_OF_RUNTIME_BIT && frame->interpreter->is_plumbing &&
	       frame->interpreter->is_plumbing(frame->location->mapping->path ?: "",
					       profile_function_at(frame->location));
}

static bool is_in_evaluator(const struct runtime_file *file, const struct frame *frame,
			    const struct merge_frame *located)
{
	const char *evaluator = located->interpreter->evaluator;

	if (evaluator)
		return text_after(profile_function_at(located->location) ?: "", evaluator);
	return offset_of(frame) >= file->evaluator_start && offset_of(frame) < file->evaluator_end;
}

/* A loop that is compiled while it runs goes on in a new frame, above that of its first version. */
static bool is_replaced(const struct jit *jit, const struct raw_stack *stack,
			const struct frame *frame)
{
	bool is_method;

	if (!jit || frame == stack->frames || frame[-1].object != frame->object)
		return false;

	const struct jit_symbol *inner =
		jit_find_symbol(jit, jit_address_of(frame - 1), &is_method);
	const struct jit_symbol *own =
		inner && inner->parts.replaces_caller
			? jit_find_symbol(jit, jit_address_of(frame), &is_method)
			: NULL;

	return own && !own->parts.replaces_caller &&
	       own->parts.function_length == inner->parts.function_length &&
	       !strncmp(own->text, inner->text, own->parts.function_length);
}

/* Adds all but the frames of lists. Returns why they end too soon, or FLAW_NONE. */
static enum flaw add_native_frames(struct symbolizer *symbolizer, const struct raw_stack *stack,
				   merge_frame_vec *frames)
{
	const struct native_name *name = symbolizer->names.items;
	bool is_in_list = false;

	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->frame_count;
	     frame++) {
		enum frame_kind kind = frame_kind(frame);
		const struct file *file =
			kind == FRAME_FILE ? view_of(symbolizer, frame->object)->file : NULL;
		const struct jit *jit = kind == FRAME_JIT
						? jits_find(symbolizer->options.jits, frame->object)
						: NULL;
		bool is_mark = kind == FRAME_INTERPRETED && frame->object == OBJECT_LIST;

		if (is_mark)
			is_in_list = offset_of(frame);
		if (is_mark || is_in_list)
			continue;

		struct merge_frame added = {
			is_runtime_unread(symbolizer, stack, frame)
				? unnamed_location(symbolizer->profile, PROBLEM_LATE)
				: locate(symbolizer, frame, kind == FRAME_FILE ? name++ : NULL),
			frame->position & FRAME_SP_MASK,
			runtime_interpreter(file ? file->runtime : NULL), false
		};

		added.is_call =
			file && added.interpreter && is_in_evaluator(file->runtime, frame, &added);
		if (!is_plumbing_on_stack(&added) && !is_replaced(jit, stack, frame))
			vec_push(frames, added);
		if (jit && jit_truncation(jit))
			return jit_truncation(jit);
	}
	/* Where the C library has no unwind data, a walk gets one frame past main and no further.
	 */
	if (stack->status == TRUNCATED_NO_ROW && frames->count >= 2 &&
	    is_main(profile_function_at(frames->items[frames->count - 2].location))) {
		frames->count--;
		return FLAW_NONE;
	}
	return truncations[stack->status % WALK_STATUSES];
}

/* Merges in the list that begins with the mark at `first`. Returns whether it is complete. */
static bool merge_list(struct symbolizer *symbolizer, const struct raw_stack *stack,
		       const struct frame *first, merge_frame_vec *frames, bool native_is_complete)
{
	const struct runtime *runtime = runtime_by_id(offset_of(first));
	scoped_vec merge_frame_vec list = {};
	bool has_code = false, is_complete = true;

	for (const struct frame *frame = first + 1;
	     frame < stack->frames + stack->frame_count && frame_kind(frame) == FRAME_INTERPRETED &&
	     frame->object != OBJECT_LIST;
	     frame++) {
		bool is_code = frame->object > OBJECT_TRUNCATED;

		has_code |= is_code;
		if (frame->object == OBJECT_TRUNCATED)
			is_complete = false;
		else
			vec_push(&list, (struct merge_frame){
						is_code ? locate(symbolizer, frame, NULL) : NULL,
						frame->position & FRAME_SP_MASK, NULL,
						frame->object == OBJECT_CALL });
	}
	if (has_code && runtime && runtime->interpreter)
		merge_interpreted(runtime->interpreter, frames, &list, native_is_complete);
	return is_complete;
}

/*
 * The kernel's unwinder finds no caller inside a retpoline, nor on Linux 5.10 between a `pushf` and
 * `pop` that were patched over a call. Of a task with no user frames, only a new one has one frame.
 */
static bool is_cut_by_kernel(const merge_frame_vec *frames)
{
	const struct profile_location *only = frames->count == 1 ? frames->items[0].location : NULL;
	const char *function = only && only->code == CODE_KERNEL ? profile_function_at(only) : NULL;

	return function && !text_after(function, "ret_from_fork");
}

static const struct profile_stack *build_stack(struct symbolizer *symbolizer,
					       const struct raw_stack *stack, enum stack_kind kind)
{
	scoped_vec VEC(const struct profile_location *) locations = {};
	scoped_vec merge_frame_vec frames = {};
	enum flaw native = add_native_frames(symbolizer, stack, &frames), flaw = native;

	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->frame_count;
	     frame++)
		if (frame_kind(frame) == FRAME_INTERPRETED && frame->object == OBJECT_LIST &&
		    !merge_list(symbolizer, stack, frame, &frames, !native))
			flaw = flaw ?: FLAW_INTERPRETED_FRAMES;
	if (!flaw && is_cut_by_kernel(&frames))
		flaw = FLAW_KERNEL_UNWINDER;
	vec_for_each(frame, &frames)
		vec_push(&locations, frame->location);
	return profile_stack(symbolizer->profile, flaw_label(flaw), locations.items,
			     scheduler_drop_frames(kind, locations.items, locations.count));
}

const struct profile_stack *symbolizer_stack(struct symbolizer *symbolizer, struct raw_stack *stack,
					     const struct stack_use *use)
{
	uint64_t with = id_mix(id_mix(0, symbolizer->profile_number), use->kind);
	bool is_final = true;

	if (!open_sources(symbolizer, stack, use, &is_final))
		return NULL;
	vec_for_each(view, &symbolizer->views)
		with = id_mix(with, name_table_key(view->table));
	if (stack->symbolized && stack->symbolized_with == with)
		return stack->symbolized;
	if (!find_native_names(symbolizer, stack, &is_final))
		return NULL;

	const struct profile_stack *built = build_stack(symbolizer, stack, use->kind);

	stack->symbolized = is_final ? built : NULL;
	stack->symbolized_with = with;
	return built;
}

void symbolizer_prefetch(struct symbolizer *symbolizer, const struct file *file,
			 const struct process_ref *process)
{
	if (file->binary)
		debug_files_lookup(symbolizer->options.native.debug, file, process,
				   &(struct parsed_files){});
}

void symbolizer_begin_profile(struct symbolizer *symbolizer, struct profile *profile)
{
	symbolizer->profile = profile;
	symbolizer->profile_number++;
	map_deinit(&symbolizer->locations);
}

struct symbolizer *symbolizer_create(const struct symbolizer_options *options)
{
	return mem_dup(&(struct symbolizer){ .options = *options }, sizeof(struct symbolizer));
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	map_deinit(&symbolizer->locations);
	free(symbolizer->views.items);
	free(symbolizer->names.items);
	free(symbolizer);
}
