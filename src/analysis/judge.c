#include "analysis/judge.h"

#include "base/hash.h"
#include "base/text.h"
#include "profile/flaws.h"
#include "runtimes/runtime.h"

/* What is known of a location, whichever stack it is in. */
struct traits {
	const struct advice_ops *runtime; /* that it is a part of; or NULL */
	const char *own_frames; /* the path that its runtime's own frames have, if it reads them */
	enum part part;
	bool is_start; /* a process or a thread may start through it */
};

/* A user frame of the stack in hand. */
struct user_frame {
	const struct profile_location *location;
	const struct traits *traits;
	enum part part; /* in this stack */
	const struct advice_ops
		*runtime; /* its own, else its nearest caller's, else its process's */
};

struct judge {
	const struct profile *unsearched; /* NULL once `runtimes` is filled */
	struct interner memory;
	struct map traits;	       /* by location */
	struct map runtimes;	       /* by context and process name */
	VEC(struct user_frame) frames; /* outermost first */
	struct judgement judgement;
};

/* ---- Frames ---- */

static bool is_start(const char *file, const char *function)
{
	static const char *const files[] = { "libc", "libpthread", NULL };
	static const char *const functions[] = { "__libc_start_", "libc_start_main", "start_thread",
						 "clone3",	  "__clone",	     NULL };

	return advice_file_is(file, files) || text_after(file, "ld-musl-") ||
	       !strcmp(function, "clone") || advice_function_is(function, functions);
}

static struct traits find_traits(enum profile_code code, const char *file, const char *function)
{
	struct traits traits = { .is_start = is_start(file, function) };
	const struct runtime *runtime;

	/* No debug file of the container's would name it, and its caller says what it does. */
	if (!*function && !strcmp(file, "[vdso]"))
		traits.part = PART_GLUE;
	for (uint32_t id = 1; !traits.part && (runtime = runtime_by_id(id)); id++) {
		traits.part = advice_part_of(runtime->advice, code, file, function);
		/* A stub's name is too plain to tell whose it is. */
		if (traits.part && traits.part != PART_GLUE)
			traits.runtime = runtime->advice;
		if (traits.part && runtime->interpreter && !runtime->jit)
			traits.own_frames = runtime->interpreter->path;
	}
	return traits;
}

/* Folded text has no file for a named frame. The process's name is the best guess. */
static const struct traits *traits_of(struct judge *judge, const struct profile_location *location,
				      const char *process)
{
	const char *path = location->mapping->path;
	uint64_t key = path ? map_key(location) : hash_u64(map_key(location), map_key(process));
	struct traits *traits = map_get(&judge->traits, key);

	if (!traits) {
		traits = interner_alloc(&judge->memory, sizeof(*traits));
		*traits = find_traits(location->code, text_basename(path ?: process ?: ""),
				      profile_function_at(location) ?: "");
		map_set(&judge->traits, key, traits);
	}
	return traits;
}

static uint64_t process_key(const struct profile_sample *sample)
{
	return hash_u64(hash_u64(0, map_key(sample->context)), map_key(sample->process));
}

/* A stack that ends in generated code does not show its runtime, but the process's others may. */
static void find_runtime(struct judge *judge, const struct profile_sample *sample)
{
	const struct advice_ops *runtime = map_get(&judge->runtimes, process_key(sample));

	for (size_t i = sample->stack->depth; !runtime && i--;)
		if (sample->stack->locations[i]->code != CODE_KERNEL)
			runtime = traits_of(judge, sample->stack->locations[i], sample->process)
					  ->runtime;
	if (runtime)
		map_set(&judge->runtimes, process_key(sample), (void *)runtime);
}

static const struct advice_ops *runtime_of_process(struct judge *judge,
						   const struct profile_sample *sample)
{
	const struct profile *profile = take_ptr(judge->unsearched);

	for (size_t i = 0; profile && i < profile->samples.count; i++)
		if (profile->samples.items[i]->stack)
			find_runtime(judge, profile->samples.items[i]);
	return map_get(&judge->runtimes, process_key(sample))
		       ?: find_traits(CODE_NATIVE, sample->process ?: "", "").runtime;
}

static bool is_generated(const struct user_frame *frame)
{
	return frame->location->code == CODE_JIT;
}

/* Once an interpreter's frames are read, what is left of its files stands for no function. */
static enum part part_in_stack(const struct traits *traits, const struct profile_stack *stack)
{
	for (size_t i = 0;
	     traits->part == PART_INTERPRETER && traits->own_frames && i < stack->depth; i++)
		if (!strcmp(stack->locations[i]->mapping->path ?: "", traits->own_frames))
			return PART_SUPPORT;
	return traits->part;
}

static void list_frames(struct judge *judge, const struct profile_sample *sample)
{
	const struct advice_ops *runtime = NULL;

	judge->frames.count = 0;
	for (size_t i = sample->stack->depth; i--;) {
		struct user_frame frame = { .location = sample->stack->locations[i] };

		if (frame.location->code == CODE_KERNEL)
			continue;
		frame.traits = traits_of(judge, frame.location, sample->process);
		frame.part = part_in_stack(frame.traits, sample->stack);
		runtime = frame.traits->runtime ?: runtime;
		if (!runtime && is_generated(&frame))
			runtime = runtime_of_process(judge, sample);
		frame.runtime = runtime;
		vec_push(&judge->frames, frame);
	}
}

static bool is_named(const struct user_frame *frame)
{
	return profile_function_at(frame->location) && frame->part != PART_INTERPRETER &&
	       frame->part != PART_GLUE;
}

/* Whether it is a function in the runtime's language, or stands for one. */
static bool is_program(const struct user_frame *frame)
{
	if (frame->part)
		return frame->part == PART_INTERPRETER;
	return is_generated(frame) &&
	       (is_named(frame) || (frame->runtime && frame->runtime->problems[PROBLEM_NO_MAP]));
}

/* ---- Reasons ---- */

static struct reason sentence(const char *text)
{
	return (struct reason){ .text = text, .is_sentence = true };
}

static struct reason in_file(const struct user_frame *frame, const char *text)
{
	return (struct reason){ .text = text, .file = frame->location->mapping->path };
}

/* `has_names` says that other generated code in its stack is named. */
static struct reason why_unnamed(const struct user_frame *frame, bool has_names)
{
	const struct profile_mapping *mapping = frame->location->mapping;
	const struct advice_ops *runtime = frame->runtime;
	enum problem problem = mapping->problem;

	if (frame->part == PART_INTERPRETER && problem != PROBLEM_UNKNOWN_VERSION)
		return runtime && runtime->interpreted
			       ? sentence(runtime->interpreted)
			       : in_file(frame,
					 "is an interpreter whose scripts ctrprof cannot name yet");
	if (frame->part == PART_GLUE)
		return in_file(frame, "is a stub whose caller is not known");
	if (is_generated(frame) && problem == PROBLEM_UNRECORDED)
		problem = has_names ? PROBLEM_NOT_IN_MAP : PROBLEM_NO_MAP;
	if (runtime && runtime->problems[problem])
		return sentence(runtime->problems[problem]);
	return in_file(frame, problem_explain(problem, mapping->build_id));
}

/* Whether the walk ended because of the code that it had reached. */
static bool is_fault_of_code(enum flaw flaw)
{
	switch (flaw) {
	case FLAW_NO_UNWIND_DATA:
	case FLAW_UNSUPPORTED_RULE:
	case FLAW_UNKNOWN_REGISTER:
	case FLAW_UNREADABLE_STACK:
	case FLAW_BAD_ADDRESS:
	case FLAW_BAD_FRAME:
		return true;
	default:
		return false;
	}
}

/* An interpreter's list of frames is read apart from the walk, and may go on past its end. */
static const struct user_frame *last_walked(const struct judge *judge)
{
	vec_for_each(frame, &judge->frames)
		if (!is_generated(frame) || !strcmp(frame->location->mapping->path, "[jit]") ||
		    !strcmp(frame->location->mapping->path, PATH_OF_COMPILED_METHODS))
			return frame;
	return NULL;
}

static struct reason why_truncated(const struct judge *judge, const char *label)
{
	const struct user_frame *last = last_walked(judge);
	struct reason reason = { .text = flaw_explain(label) };
	enum flaw flaw = flaw_parse(label);

	if (flaw == FLAW_NO_JIT_FRAME_POINTERS)
		return sentence(reason.text);
	if (last && (is_fault_of_code(flaw) || flaw == FLAW_UNREADABLE_FILE ||
		     flaw == FLAW_UNRECORDED || flaw == FLAW_NONE))
		reason.file = last->location->mapping->path;
	if (!last || !is_generated(last) || !is_fault_of_code(flaw))
		return reason;
	if (last->runtime && last->runtime->truncated)
		return sentence(last->runtime->truncated);
	reason.text =
		"generated code that could not be followed: have its generator keep frame pointers";
	return reason;
}

/* ---- Stacks ---- */

/* How many of a complete stack's outermost frames only start its thread. */
static size_t count_start_frames(const struct judge *judge)
{
	const struct user_frame *frames = judge->frames.items;
	size_t count = 1; /* a program has its own entry, which calls the C library */

	while (count < judge->frames.count && frames[count].traits->is_start)
		count++;
	return count > 1 || frames[0].traits->is_start ? count : 0;
}

static void count_frame(struct judgement *judgement, const struct user_frame *frame, bool has_names)
{
	judgement->frames++;
	if (!is_named(frame))
		vec_push(&judgement->unnamed, why_unnamed(frame, has_names));
}

static void judge_user_frames(struct judge *judge, bool is_complete)
{
	const struct user_frame *first = judge->frames.items, *end = first + judge->frames.count;
	const struct user_frame *innermost = NULL; /* of the program's */
	struct judgement *judgement = &judge->judgement;
	bool has_names = false;

	vec_for_each(frame, &judge->frames) {
		innermost = is_program(frame) ? frame : innermost;
		has_names |= is_program(frame) && is_named(frame);
	}
	first += is_complete ? count_start_frames(judge) : 0;
	for (const struct user_frame *frame = first; frame < end; frame++) {
		bool is_support = innermost && frame->part == PART_SUPPORT;

		if (frame->part == PART_GLUE || (is_support && frame < innermost))
			continue;
		/* A runtime's work says little while it is not known for which function it is. */
		count_frame(judgement, is_support && !has_names ? innermost : frame, has_names);
	}
	if (!judgement->frames)
		count_frame(judgement, end - 1, has_names);
}

static void judge_kernel_frames(struct judgement *judgement, const struct profile_stack *stack)
{
	struct reason reason = { .text = "has generated code that no symbol covers", "[kernel]" };

	judgement->frames = stack->depth;
	for (size_t i = 0; i < stack->depth; i++)
		if (!profile_function_at(stack->locations[i]))
			vec_push(&judgement->unnamed, reason);
}

const struct judgement *judge_sample(struct judge *judge, const struct profile_sample *sample)
{
	const char *truncation = sample->stack->truncation;
	struct judgement *judgement = &judge->judgement;

	list_frames(judge, sample);
	judgement->frames = judgement->unnamed.count = 0;
	judgement->is_kernel_only = !judge->frames.count;
	if (judgement->is_kernel_only)
		judge_kernel_frames(judgement, sample->stack);
	else
		judge_user_frames(judge, !truncation);
	judgement->truncation = truncation ? why_truncated(judge, truncation) : (struct reason){};
	return judgement;
}

struct judge *judge_create(const struct profile *profile)
{
	struct judge *judge = mem_new(struct judge);

	judge->unsearched = profile;
	return judge;
}

void judge_destroy(struct judge *judge)
{
	if (!judge)
		return;
	interner_deinit(&judge->memory);
	map_deinit(&judge->traits);
	map_deinit(&judge->runtimes);
	free(judge->frames.items);
	free(judge->judgement.unnamed.items);
	free(judge);
}
