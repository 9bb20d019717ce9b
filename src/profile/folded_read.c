/*
 * The reverse of fold.c. A line's first frame is its group, and its second its process; or, in
 * another tool's text, all are functions.
 */
#include <sys/mman.h>

#include "base/text.h"
#include "profile/flaws.h"
#include "profile/fold.h"
#include "profile/input.h"
#include "profile/memory.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

/* Counts are read in fixed point, since they may have fractions. */
#define ONE ((__uint128_t)1000000000000000000)
/* Once the counts sum to this, further decimals change no share that is shown. */
#define PRECISE_TOTAL 1000000000

#define RELEASE_STEP MIB

struct line {
	__uint128_t count;
	char *stack;
	size_t number;
};

struct parser {
	struct profile *profile;
	VEC(char *) frames;
	VEC(struct profile_line) lines;
	VEC(const struct profile_location *) stack;
	VEC(struct line) input;
	__uint128_t total;
	bool is_bare; /* its lines have no group or process */
};

static struct profile_context context_for(char *group)
{
	char *first = strchr(group, '/'), *last = strrchr(group, '/');

	if (first == group)
		return (struct profile_context){ .cgroup = group, .container_cgroup = group };
	if (first && first + 1 < last && strchr(first + 1, '/') == last && last[1]) {
		*first = *last = '\0';
		return (struct profile_context){ .kube_namespace = group,
						 .pod = first + 1,
						 .name = last + 1 };
	}
	if (strspn(group, "0123456789abcdef") == SHORT_ID_LENGTH && !group[SHORT_ID_LENGTH])
		return (struct profile_context){ .id = group };
	return (struct profile_context){ .name = group };
}

/* `name` ends a run of inlined frames, which are in parser->lines. */
static void add_location(struct parser *parser, char *name)
{
	struct profile_location head = { .code = CODE_NATIVE };
	const char *plus = strrchr(name, '+');
	scoped_free char *path = plus ? mem_strndup(name, plus - name) : NULL;
	struct profile_mapping mapping = { .path = path };

	if (text_cut_suffix(name, "_[k]")) {
		head.code = CODE_KERNEL;
		mapping.path = "[kernel]";
	} else if (text_cut_suffix(name, "_[j]")) {
		head.code = CODE_JIT;
		mapping.path = "[jit]";
	}
	head.mapping = &mapping;
	vec_push(&parser->lines,
		 (struct profile_line){ .function = profile_parse_stand_in(name, &head) ? NULL
											: name });
	head.offset = head.function_offset;
	head.mapping = profile_mapping(parser->profile, mapping);
	head.line_count = parser->lines.count;
	vec_push(&parser->stack, profile_location(parser->profile, &head, parser->lines.items));
	parser->lines.count = 0;
}

/* `frames` begin with a group and a process, unless the text is bare. */
static const struct profile_stack *make_stack(struct parser *parser, char **frames, size_t depth)
{
	size_t first = parser->is_bare ? 0 : 2;

	/* With --threads the mark follows the thread's name, which always passes for a frame. */
	if (first && depth > 3 && !strcmp(frames[3], MARK_TRUNCATED)) {
		char *thread = frames[2];

		frames[2] = frames[3];
		frames[3] = thread;
	}

	bool is_cut = depth > first + parser->is_bare && !strcmp(frames[first], MARK_TRUNCATED);
	size_t outermost = first + is_cut;

	parser->stack.count = 0;
	for (size_t i = depth; i-- > outermost;) {
		const char *caller = i > outermost ? frames[i - 1] : NULL;

		/* Only native code is inlined here; any other keeps the mark in its name. */
		if (caller && !text_ends_with(caller, "_[k]") && !text_ends_with(caller, "_[j]") &&
		    text_cut_suffix(frames[i], "_[i]"))
			vec_push(&parser->lines, (struct profile_line){ .function = frames[i] });
		else
			add_location(parser, frames[i]);
	}
	return profile_stack(parser->profile, flaw_label(is_cut ? FLAW_UNRECORDED : FLAW_NONE),
			     parser->stack.items, parser->stack.count);
}

/* `frames` begin after "[woken by]" or "[behind]". */
static const struct profile_other *make_other(struct parser *parser, char **frames, size_t depth,
					      bool is_ahead)
{
	struct profile_other other = { .kind = is_ahead ? OTHER_AHEAD : OTHER_WAKER };

	parser->profile->has_wakers = true;
	if (!strcmp(frames[0], MARK_TIMER) || !strcmp(frames[0], MARK_INTERRUPT)) {
		other.kind = strcmp(frames[0], MARK_TIMER) ? OTHER_INTERRUPT : OTHER_TIMER;
		return profile_other(parser->profile, other);
	}

	struct profile_context labels = context_for(frames[0]);

	other.context = profile_labels(parser->profile, &labels);
	if (!is_ahead) {
		other.process = depth > 1 ? frames[1] : NULL;
		other.stack = make_stack(parser, frames, depth);
	}
	return profile_other(parser->profile, other);
}

/* Takes the reason and the other side off the end of a line. Returns how many frames are left. */
static size_t take_wait(struct parser *parser, struct profile_sample *sample)
{
	char **frames = parser->frames.items;
	size_t depth = parser->frames.count;

	for (size_t i = 3; i + 1 < depth; i++) {
		bool is_ahead = !strcmp(frames[i], MARK_BEHIND);

		if ((is_ahead || !strcmp(frames[i], MARK_WOKEN_BY)) &&
		    profile_wait_parse(frames[i - 1])) {
			sample->other = make_other(parser, frames + i + 1, depth - i - 1, is_ahead);
			depth = i;
		}
	}
	if (depth <= 2 || !(sample->wait = profile_wait_parse(frames[depth - 1])))
		return depth;
	if (!event_is_wall(parser->profile->event))
		parser->profile->event = sample->wait == REASON_CPU ? EVENT_WALL : EVENT_OFF_CPU;
	return depth - 1;
}

static bool is_of_memory(const char *stack)
{
	const char *last = strrchr(stack, ';');

	return last && (memory_kind_parse(last + 1) || memory_is_remainder_mark(last + 1));
}

/* Other tools call unnamed code "[kernel]" or "[anon]" too, but not on every line. */
static void detect_memory(struct parser *parser)
{
	vec_for_each(line, &parser->input)
		if (!is_of_memory(line->stack))
			return;
	parser->profile->has_held = parser->input.count;
	parser->profile->event = parser->input.count ? EVENT_MEMORY : NULL;
}

/* Whether only ctrprof would begin a line so: with a cgroup, an id, or NAMESPACE/POD/NAME. */
static bool has_our_group(const char *stack)
{
	scoped_free char *group = mem_strndup(stack, strcspn(stack, ";"));
	bool is_lowercase = !group[strspn(group, "abcdefghijklmnopqrstuvwxyz0123456789-./")];
	struct profile_context context = context_for(group);

	return context.cgroup || context.id ||
	       (context.pod && is_lowercase && !strchr(context.kube_namespace, '.'));
}

/* A line with no frame after what would be its process shows that the text has neither. */
static enum text_layout detect_layout(const struct parser *parser)
{
	bool has_short_line = false;

	vec_for_each(line, &parser->input) {
		const char *last = strrchr(line->stack, ';');
		bool is_short = last == strchr(line->stack, ';');

		if ((!is_short && has_our_group(line->stack)) ||
		    (last && (!strcmp(last + 1, MARK_LOST) || profile_wait_parse(last + 1))))
			return TEXT_OURS;
		has_short_line |= is_short;
	}
	return parser->profile->has_held ? TEXT_OURS : has_short_line ? TEXT_BARE : TEXT_EITHER;
}

/* Takes the kind off the end of a line. Returns how many frames are left. */
static size_t take_kind(struct parser *parser, struct profile_sample *sample)
{
	size_t depth = parser->frames.count;

	sample->held = HELD_AT_END;
	sample->kind = memory_kind_parse(parser->frames.items[depth - 1]);
	return depth - !!sample->kind;
}

static void add_sample(struct parser *parser, uint64_t count)
{
	char **frames = parser->frames.items;
	scoped_free char *group = mem_strdup(frames[0]);
	struct profile_context context = context_for(group);
	struct profile_sample sample = { .count = count };
	size_t depth = (parser->profile->has_held ? take_kind : take_wait)(parser, &sample);

	context.taken = count;
	sample.context = profile_join_context(parser->profile, &context);
	if (depth == 2 && !sample.held && !strcmp(frames[1], MARK_LOST)) {
		sample = (struct profile_sample){
			.context = sample.context,
			.loss = "of something that folded text does not record",
			.count = count
		};
	} else {
		sample.process = parser->is_bare ? MARK_NO_PROCESS : depth > 1 ? frames[1] : NULL;
		sample.stack = make_stack(parser, frames, depth);
	}
	profile_add_sample(parser->profile, sample);
}

static void trim_end(char *text)
{
	for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
		text[--length] = '\0';
}

/* Where the last of several words starts, or NULL. */
static char *last_word(char *text)
{
	char *word = text + strlen(text);

	while (word > text && !strchr(BLANKS, word[-1]))
		word--;
	return word > text ? word : NULL;
}

/* As flamegraph.pl takes them: 30, 30.5 or "30.". One that is too large stays too large. */
static bool parse_count(const char *text, __uint128_t *count)
{
	size_t digits = text ? strspn(text, DIGITS) : 0;
	__uint128_t place = ONE;

	if (!digits)
		return false;
	*count = strtoull(text, NULL, 10) * ONE;
	text += digits;
	if (*text == '.')
		for (text++; *text && strchr(DIGITS, *text); text++)
			*count += (*text - '0') * (place /= 10);
	return !*text;
}

static size_t count_frames(const char *stack)
{
	size_t count = 1;

	for (; (stack = strchr(stack, ';')); stack++)
		count++;
	return count;
}

/* Returns what is wrong with the line, or NULL. */
static const char *take_line(struct parser *parser, char *text, size_t number)
{
	struct line line = { .stack = text, .number = number };
	char *word = last_word(text);

	if (!parse_count(word, &line.count))
		return *text == '#' ? NULL : "does not end in a space and a number";
	if (line.count > MAX_INPUT_TOTAL * ONE - parser->total)
		return "makes the counts too large";
	if (count_frames(text) > MAX_INPUT_DEPTH)
		return "has too many frames";
	parser->total += line.count;
	*word = '\0';
	trim_end(text);
	vec_push(&parser->input, line);
	return NULL;
}

static int take_lines(struct parser *parser, char *text, struct error *err)
{
	for (size_t number = 1; *text; number++) {
		char *line = text + strspn(text, BLANKS), *end = line + strcspn(line, "\r\n");
		const char *problem;

		text = end + (text_after(end, "\r\n") ? 2 : *end != '\0');
		*end = '\0';
		trim_end(line);
		if (*line && !text_after(line, "# ") &&
		    (problem = take_line(parser, line, number))) {
			error_format(err, 0, "line %zu %s: %.80s", number, problem, line);
			error_hint(
				err,
				"expected a pprof file, or folded stacks such as: group;process;main;work 42");
			return -1;
		}
	}
	return 0;
}

/* A name may end in a number, as "Worker 1" does. In a differential file, every line's would. */
static int refuse_differential(const struct parser *parser, struct error *err)
{
	__uint128_t count;

	vec_for_each(line, &parser->input)
		if (!parse_count(last_word(line->stack), &count))
			return 0;
	if (!parser->input.count)
		return 0;
	error_format(
		err, 0,
		"line %zu has two counts, and so has every other: this is the differential format of difffolded.pl",
		parser->input.items[0].number);
	error_hint(err,
		   "give the two profiles that it was made from to: ctrprof diff BEFORE AFTER");
	return -1;
}

/* The largest power of ten that keeps the shares when counts are rounded to multiples of it. */
static __uint128_t choose_unit(struct parser *parser)
{
	__uint128_t unit = ONE;

	vec_for_each(line, &parser->input) {
		while (line->count % unit && parser->total / unit < PRECISE_TOTAL) {
			unit /= 10;
			parser->profile->decimals++;
		}
	}
	return unit;
}

static void add_line(struct parser *parser, char *stack, uint64_t count)
{
	parser->frames.count = 0;
	for (char *frame; (frame = strsep(&stack, ";"));) {
		if (strlen(frame) > MAX_INPUT_NAME)
			frame[MAX_INPUT_NAME] = '\0';
		vec_push(&parser->frames,
			 *frame ? frame
				: memcpy(interner_alloc(&parser->profile->pool, 2), "?", 2));
	}
	if (count)
		add_sample(parser, count);
}

/* Gives back the pages from `*text` to `end`, so that the text shrinks as the profile grows. */
static void release_text(char **text, const char *end)
{
	char *start = *text + -(uintptr_t)*text % RELEASE_STEP;

	if (end - start < (ptrdiff_t)RELEASE_STEP)
		return;
	madvise(start, RELEASE_STEP, MADV_DONTNEED);
	*text = start + RELEASE_STEP;
}

static void parser_deinit(struct parser *parser)
{
	free(parser->input.items);
	free(parser->frames.items);
	free(parser->lines.items);
	free(parser->stack.items);
}

static struct profile *read_text(char *text, bool is_bare, struct error *err)
{
	scoped_profile profile = profile_create();
	scoped(parser_deinit) struct parser parser = { .profile = profile };

	if (take_lines(&parser, text, err) || refuse_differential(&parser, err))
		return NULL;

	__uint128_t unit = choose_unit(&parser);

	detect_memory(&parser);
	profile->layout = is_bare ? TEXT_BARE : detect_layout(&parser);
	parser.is_bare = profile->layout == TEXT_BARE;
	vec_for_each(line, &parser.input) {
		release_text(&text, line->stack);
		add_line(&parser, line->stack, (line->count + unit / 2) / unit);
	}
	memory_show(profile);
	return take_ptr(profile);
}

struct profile *folded_read(char *text, struct error *err)
{
	return read_text(text, false, err);
}

int folded_match_layouts(struct profile **a, struct profile **b, struct error *err)
{
	struct profile **unsure = (*a)->layout == TEXT_EITHER ? a : b;
	scoped_free char *text = NULL;
	scoped_folded folded = {};
	size_t size;

	if ((*unsure)->layout != TEXT_EITHER || (*(unsure == a ? b : a))->layout != TEXT_BARE)
		return 0;

	FILE *out = open_memstream(&text, &size);

	fold_profile(&folded, *unsure, &(struct fold_style){});
	if (out)
		folded_write(&folded, out);
	if (!out || fclose(out))
		return error_errno(err, "read folded text again");

	struct profile *bare = read_text(text, true, err);

	if (!bare)
		return -1;
	bare->decimals = (*unsure)->decimals;
	profile_destroy(*unsure);
	*unsure = bare;
	return 0;
}
