#include "symbolize/symbolizer.h"

#include "base/hash.h"
#include "base/text.h"
#include "symbolize/merge.h"
#include "symbolize/jit_names.h"

/* What the worker said of one offset. */
struct binary_name {
	uint64_t function_offset;
	uint32_t line_count;
	struct profile_line lines[];
};

struct question {
	struct file *file;
	struct binary *binary; /* the file may get another while the worker is waited for */
	u64_vec offsets;
};

static const char *const cut_reasons[WALK_STATUSES] = {
	[CUT_DEPTH] = "too deep",
	[CUT_NO_ROW] = "no unwind data or frame pointer",
	[CUT_RULE] = "unsupported unwind rule",
	[CUT_REGISTER] = "a needed register is unknown",
	[CUT_READ] = "unreadable stack",
	[CUT_ADDRESS] = "return address outside known code",
	[CUT_FRAME] = "inconsistent frame",
	[CUT_32_BIT] = "32-bit process",
	[CUT_SIGHT_BUDGET] = "first sight, over the rate limit",
	[CUT_SIGHT_COPY] = "first sight, beyond the stack's copy",
	[CUT_NO_FILE] = "unreadable file",
	[CUT_WOKE] = "the wait ended while its stack was read",
	[CUT_UNPICKED] = "a long wait among very frequent ones",
};

static void destroy_question(void *question)
{
	free(((struct question *)question)->offsets.items);
	free(question);
}

void naming_deinit(struct naming *naming)
{
	kernel_symbols_deinit(&naming->kernel);
	map_deinit(&naming->locations);
	map_deinit_with(&naming->wanted, destroy_question);
}

void naming_reset(struct naming *naming, struct map *stacks)
{
	struct raw_stack *stack;

	map_for_each(stack, stacks)
		stack->named = NULL;
	map_deinit(&naming->locations);
}

static struct file *file_of(const struct naming *naming, const struct frame *frame)
{
	return frame_kind(frame) == FRAME_FILE ? map_get(&naming->library->files, frame->object)
					       : NULL;
}

static uint64_t offset_of(const struct frame *frame)
{
	return frame->position & FRAME_OFFSET_MASK;
}

static struct jit *jit_of(const struct naming *naming, const struct frame *frame)
{
	return frame_kind(frame) == FRAME_JIT ? map_get(&naming->jits->by_process, frame->object)
					      : NULL;
}

static struct code *code_of(const struct naming *naming, const struct frame *frame)
{
	return frame_kind(frame) == FRAME_INTERPRETED
		       ? map_get(&naming->codes->by_id, frame->object)
		       : NULL;
}

/* A stack that is cut may have no native frame in its interpreter's file. */
static void touch_code(struct naming *naming, struct code *code, const struct naming_use *use)
{
	struct file *interpreter = map_get(&naming->library->files, code->interpreter);

	code->epoch = use->epoch;
	if (interpreter)
		library_use(interpreter, use->place, use->pid);
}

bool naming_touch(struct naming *naming, const struct raw_stack *stack,
		  const struct naming_use *use)
{
	bool awaited = false, urgent = false;

	for (uint32_t i = 0; i < stack->frame_count; i++) {
		bool repeated = i && stack->frames[i].object == stack->frames[i - 1].object;
		struct file *file = repeated ? NULL : file_of(naming, &stack->frames[i]);
		struct jit *jit = jit_of(naming, &stack->frames[i]);
		struct code *code = code_of(naming, &stack->frames[i]);

		if (jit)
			awaited |= jit_awaits(jit, stack->frames[i].position & ~FRAME_JIT_BIT,
					      use->time) &&
				   !use->last_chance;
		if (code)
			touch_code(naming, code, use);
		/* After a keeper's death, files are yet to be seen again. */
		awaited |= !repeated && !file && frame_kind(&stack->frames[i]) == FRAME_FILE;
		if (file) {
			library_use(file, use->place, use->pid);
			library_rescue(naming->library, file, use->last_chance);
			awaited |= library_awaits(file);
			urgent |= file->binary &&
				  file->binary->lender.place; /* it may have to be let go */
		}
	}
	return awaited && !urgent;
}

void naming_want(struct naming *naming, const struct raw_stack *stack)
{
	for (uint32_t i = 0; !stack->named && i < stack->frame_count; i++) {
		const struct frame *frame = &stack->frames[i];
		struct file *file = file_of(naming, frame);

		if (!file || !file->binary || file->binary->names_failed ||
		    map_get(&file->binary->names, offset_of(frame)))
			continue;

		struct question *question = map_get(&naming->wanted, map_key(file->binary));

		if (!question) {
			question = mem_new(struct question);
			*question = (struct question){ .file = file, .binary = file->binary };
			map_set(&naming->wanted, map_key(file->binary), question);
		}
		vec_push(&question->offsets, offset_of(frame));
	}
}

static void remember(struct binary *binary, uint64_t offset, const struct names *names)
{
	struct interner *strings = &binary->strings;
	struct binary_name *kept =
		interner_alloc(strings, sizeof(*kept) + names->list.count * sizeof(*kept->lines));

	kept->function_offset = names->function_offset;
	vec_for_each(name, &names->list)
		kept->lines[kept->line_count++] = (struct profile_line){
			.function = intern_string(strings, name->function),
			.full_function = intern_string(strings, name->full_function),
			.file = intern_string(strings, name->file),
			.line = name->line,
		};
	map_set(&binary->names, offset, kept);
}

static int ask_batch(struct naming *naming, const struct question *question,
		     const uint64_t *offsets, size_t count, struct error *err)
{
	struct binary *binary = question->binary;
	struct worker_object object = binary_for_worker(binary);
	struct names names = {};
	struct cursor answers;

	if (worker_names(naming->library->namer, &object, question->file->code_offset, offsets,
			 count, &answers, err))
		return -1;
	if (!binary_is_intact(binary))
		return error_set(err, "it was rewritten while it was in use");
	/* If it gained a debug file meanwhile, it is asked again. */
	for (size_t i = 0; binary->id == object.id && i < count && names_read(&answers, &names);
	     i++)
		remember(binary, offsets[i], &names);
	free(names.list.items);
	return 0;
}

static void sort_unique(u64_vec *values)
{
	size_t kept = 0;

	vec_sort(values, vec_compare_first_u64);
	vec_for_each(value, values)
		if (!kept || values->items[kept - 1] != *value)
			values->items[kept++] = *value;
	values->count = kept;
}

bool naming_ask(struct naming *naming)
{
	bool asked = naming->wanted.count;
	struct question *question;
	struct error err;

	map_for_each(question, &naming->wanted) {
		u64_vec *offsets = &question->offsets;

		sort_unique(offsets);
		for (size_t at = 0; at < offsets->count; at += MAX_NAMES_IN_BATCH) {
			if (ask_batch(naming, question, offsets->items + at,
				      MIN(offsets->count - at, MAX_NAMES_IN_BATCH), &err)) {
				question->binary->names_failed = true;
				question->binary->names_are_put_off = err.code;
				library_blame(naming->library, question->file, &err);
				break;
			}
		}
	}
	map_deinit_with(&naming->wanted, destroy_question);
	return asked;
}

static const char *problem_of(const struct file *file)
{
	const struct binary *binary = file ? file->binary : NULL;

	if (file && (file->state == FILE_BROKEN || (binary && binary->names_failed)))
		return "could not be parsed";
	if (!binary ||
	    (binary->contents[OBJECT_MAIN].fd < 0 && binary->contents[OBJECT_DEBUG].fd < 0))
		return "could not be opened: if it is gone, pass a copy with --debug-dir";
	if (binary->contents[OBJECT_DEBUG].fd >= 0 ||
	    (binary->contents[OBJECT_MAIN].info.flags & OBJECT_SYMTAB))
		return "has code that no symbol covers";
	return "is stripped: install its debug file, pass --debug-dir, or set DEBUGINFOD_URLS";
}

static const struct profile_location *locate_in_file(struct naming *naming, struct profile *profile,
						     const struct frame *frame)
{
	const struct file *file = file_of(naming, frame);
	const struct binary_name *name =
		file && file->binary ? map_get(&file->binary->names, offset_of(frame)) : NULL;
	char build_id[2 * MAX_BUILD_ID + 1] = "";

	if (file)
		text_hex(build_id, file->build_id.bytes, file->build_id.size);

	struct profile_location location = {
		.mapping = profile_mapping(
			profile,
			(struct profile_mapping){ file ? file->path : NULL, build_id,
						  problem_of(file), file ? file->code_offset : 0 }),
		.offset = offset_of(frame),
		.function_offset = name ? name->function_offset : offset_of(frame),
		.code = CODE_NATIVE,
		.line_count = name ? name->line_count : 0,
	};

	return profile_location(profile, &location, name ? name->lines : NULL);
}

/* No address is kept: a profile that is passed around must not give away the kernel's layout. */
static const struct profile_location *locate_in_kernel(struct naming *naming,
						       struct profile *profile, uint64_t address)
{
	struct profile_line line = { .function = kernel_symbols_find(&naming->kernel, address) };
	const char *problem = "has code that no symbol covers";
	struct profile_location location = {
		.mapping = profile_mapping(profile, (struct profile_mapping){ .path = "[kernel]",
									      .problem = problem }),
		.code = CODE_KERNEL,
		.line_count = line.function != NULL,
	};

	return profile_location(profile, &location, &line);
}

/* `line` has no function if it is unnamed. */
static const struct profile_location *locate_generated(struct profile *profile, const char *path,
						       struct profile_line line)
{
	struct profile_mapping mapping = {
		.path = path,
		.problem = "is generated code that no perf map or jitdump names",
	};
	struct profile_location location = { .mapping = profile_mapping(profile, mapping),
					     .code = CODE_JIT,
					     .line_count = line.function != NULL };

	return profile_location(profile, &location, &line);
}

static const struct profile_location *locate_in_jit(struct profile *profile, const char *symbol)
{
	scoped(jit_name_deinit) struct jit_name name = {};

	if (symbol)
		jit_name_parse(&name, symbol);
	return locate_generated(
		profile, "[jit]",
		(struct profile_line){ name.function.items, symbol, name.file.items, name.line });
}

static const struct profile_location *locate_in_code(struct profile *profile,
						     const struct code *code, uint64_t position)
{
	if (!code)
		return locate_in_jit(profile, NULL);

	uint64_t line =
		code->runtime->line_at(code->version, cursor_over(code->lines, code->lines_size),
				       code->first_line, position);

	return locate_generated(profile, code->runtime->path,
				(struct profile_line){ code->name, NULL, code->file, line });
}

static const struct profile_location *locate(struct naming *naming, struct profile *profile,
					     struct frame frame)
{
	enum frame_kind kind = frame_kind(&frame);
	const struct file *file = file_of(naming, &frame);
	const struct jit *jit = jit_of(naming, &frame);
	const char *symbol =
		jit ? jit_symbols_find(&jit->symbols, frame.position & ~FRAME_JIT_BIT) : NULL;

	if (kind == FRAME_FILE)
		frame.position = offset_of(&frame);

	/* A file that is found late, or gains a debug file, is named afresh. */
	uint64_t key = kind == FRAME_JIT ? hash_string(symbol ?: "")
					 : hash_bytes(file && file->binary ? file->binary->id : 0,
						      &frame, sizeof(frame));
	const struct profile_location *location = map_get(&naming->locations, key);

	if (location)
		return location;
	if (kind == FRAME_FILE)
		location = locate_in_file(naming, profile, &frame);
	else if (kind == FRAME_KERNEL)
		location = locate_in_kernel(naming, profile, frame.position);
	else if (kind == FRAME_JIT)
		location = locate_in_jit(profile, symbol);
	else
		location = locate_in_code(profile, code_of(naming, &frame), offset_of(&frame));
	map_set(&naming->locations, key, (void *)location);
	return location;
}

/* Where the C library has no unwind data, a walk gets one frame past main and no further. */
static bool ends_above_main(const strand_vec *native)
{
	const char *function =
		native->count >= 2 ? profile_function_at(native->items[native->count - 2].location)
				   : NULL;

	/* Python's main() jumps to the second. */
	return function && (!strcmp(function, "main") || !strcmp(function, "Py_BytesMain"));
}

/* A wait's kernel stack is taken from inside the tracepoint, whose own frames say nothing. */
static size_t count_tracing_frames(const struct profile_location *const *locations, size_t depth)
{
	for (size_t i = 0; i < depth && locations[i]->code == CODE_KERNEL; i++)
		if (!strcmp(profile_function_at(locations[i]) ?: "", "__schedule"))
			return i;
	return 0;
}

/* A stack's two walks, named. */
struct walks {
	strand_vec native, interpreted;
	const struct runtime *runtime;
	const char *native_cut, *interpreted_cut;
	bool has_jit;
};

static void walks_deinit(struct walks *walks)
{
	vec_free(&walks->native);
	vec_free(&walks->interpreted);
}

/* False if the frames beyond this one are not to be trusted. */
static bool add_strand(struct naming *naming, struct profile *profile, const struct frame *frame,
		       struct walks *walks)
{
	bool is_interpreted = frame_kind(frame) == FRAME_INTERPRETED;
	struct strand strand = { .place = frame->position & FRAME_PLACE_MASK };
	const struct file *file = file_of(naming, frame);
	const struct code *code = code_of(naming, frame);
	const struct jit *jit = jit_of(naming, frame);

	if (is_interpreted && frame->object == OBJECT_CUT) {
		walks->interpreted_cut =
			"the interpreter's frames are too many, or not laid out as expected";
		return true;
	}
	if (!is_interpreted || frame->object != OBJECT_ANCHOR)
		strand.location = locate(naming, profile, *frame);
	strand.is_interpreters =
		file && file_interpreter(file) && runtime_of(file_interpreter(file)->kind);
	walks->runtime = code ? code->runtime : walks->runtime;
	walks->has_jit |= frame_kind(frame) == FRAME_JIT;
	vec_push(is_interpreted ? &walks->interpreted : &walks->native, strand);

	/* Its compiled code leaves the frame pointer untouched, so a walk would skip callers. */
	if (jit && jit->kind == JIT_HOTSPOT && !jit->jvm.flags.keeps_frame_pointers) {
		walks->native_cut = "the JVM runs without -XX:+PreserveFramePointer";
		return false;
	}
	return true;
}

const struct profile_stack *naming_stack(struct naming *naming, struct profile *profile,
					 struct raw_stack *stack)
{
	scoped(walks_deinit) struct walks walks = {
		.native_cut = cut_reasons[stack->status % WALK_STATUSES]
	};
	scoped_vec location_vec locations = {};

	if (stack->named)
		return stack->named;
	for (size_t i = 0;
	     i < stack->frame_count && add_strand(naming, profile, &stack->frames[i], &walks);)
		i++;
	if (stack->status == CUT_NO_ROW && ends_above_main(&walks.native)) {
		walks.native_cut = NULL;
		walks.native.count--;
	}
	if (walks.runtime)
		weave(walks.runtime, &walks.native, &walks.interpreted, !walks.native_cut,
		      &locations);
	else
		vec_for_each(strand, &walks.native)
			vec_push(&locations, strand->location);

	size_t first =
		naming->is_off_cpu ? count_tracing_frames(locations.items, locations.count) : 0;
	const struct profile_stack *named = profile_stack(
		profile, walks.native_cut ?: walks.interpreted_cut,
		first ? locations.items + first : locations.items, locations.count - first);

	/* The same address may have another name by the next time. */
	stack->named = walks.has_jit ? NULL : named;
	return named;
}
