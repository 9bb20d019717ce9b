/* The reverse of fold.c. A line's first frame is its group, and its second its process. */
#include "base/text.h"
#include "profile/flaws.h"
#include "profile/group.h"
#include "profile/input.h"

#define BLANKS " \t"

struct parser {
	struct profile *profile;
	VEC(char *) frames;
	VEC(struct profile_line) lines;
	VEC(const struct profile_location *) stack;
	uint64_t total;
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

static void add_sample(struct parser *parser, uint64_t count)
{
	char **frames = parser->frames.items;
	size_t depth = parser->frames.count;
	struct profile_context context = context_for(frames[0]);
	struct profile_sample sample = { .process = depth > 1 ? frames[1] : NULL, .count = count };

	if (depth > 2 && (sample.wait = profile_wait_parse(frames[depth - 1]))) {
		parser->profile->event = EVENT_OFF_CPU;
		depth--;
	}

	/* With --threads the mark follows the thread's name, which always passes for a frame. */
	if (depth > 3 && !strcmp(frames[3], MARK_TRUNCATED)) {
		char *thread = frames[2];

		frames[2] = frames[3];
		frames[3] = thread;
	}

	bool is_cut = depth > 2 && !strcmp(frames[2], MARK_TRUNCATED);
	size_t outermost = is_cut ? 3 : 2;

	context.taken = count;
	sample.context = profile_join_context(parser->profile, &context);
	parser->stack.count = 0;
	for (size_t i = depth; i-- > outermost;) {
		const char *caller = frames[i - 1];

		/* Only native code is inlined here; any other keeps the mark in its name. */
		if (i > outermost && !text_ends_with(caller, "_[k]") &&
		    !text_ends_with(caller, "_[j]") && text_cut_suffix(frames[i], "_[i]"))
			vec_push(&parser->lines, (struct profile_line){ .function = frames[i] });
		else
			add_location(parser, frames[i]);
	}
	if (depth == 2 && !strcmp(frames[1], MARK_LOST))
		sample = (struct profile_sample){
			.context = sample.context,
			.loss = "of something that folded text does not record",
			.count = count
		};
	else
		sample.stack = profile_stack(parser->profile,
					     flaw_label(is_cut ? FLAW_UNRECORDED : FLAW_NONE),
					     parser->stack.items, parser->stack.count);
	profile_add_sample(parser->profile, sample);
}

static void trim_end(char *text)
{
	for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
		text[--length] = '\0';
}

/* Returns what is wrong with the line, or NULL. */
static const char *parse_line(struct parser *parser, char *line)
{
	char *number = line + strlen(line);
	uint64_t count;

	while (number > line && !strchr(BLANKS, number[-1]))
		number--;
	if (number == line || !text_to_u64(number, &count))
		return *line == '#' ? NULL : "does not end in a space and a whole number";
	if (count > MAX_INPUT_TOTAL - parser->total)
		return "makes the counts too large";
	parser->total += count;
	*number = '\0';
	trim_end(line);

	parser->frames.count = 0;
	for (char *frame; (frame = strsep(&line, ";"));) {
		if (parser->frames.count == MAX_INPUT_DEPTH)
			return "has too many frames";
		if (strlen(frame) > MAX_INPUT_NAME)
			frame[MAX_INPUT_NAME] = '\0';
		vec_push(&parser->frames,
			 *frame ? frame
				: memcpy(interner_alloc(&parser->profile->pool, 2), "?", 2));
	}
	if (count)
		add_sample(parser, count);
	return NULL;
}

struct profile *folded_read(char *text, struct error *err)
{
	scoped_profile profile = profile_create();
	struct parser parser = { .profile = profile };
	const char *problem = NULL;

	for (size_t number = 1; *text && !problem; number++) {
		char *line = text + strspn(text, BLANKS), *end = line + strcspn(line, "\r\n");

		text = end + (text_after(end, "\r\n") ? 2 : *end != '\0');
		*end = '\0';
		trim_end(line);
		if (*line && !text_after(line, "# ") && (problem = parse_line(&parser, line))) {
			error_format(err, 0, "line %zu %s: %.80s", number, problem, line);
			error_hint(
				err,
				"expected a pprof file, or folded stacks such as: group;process;main;work 42");
		}
	}
	free(parser.frames.items);
	free(parser.lines.items);
	free(parser.stack.items);
	return problem ? NULL : take_ptr(profile);
}
