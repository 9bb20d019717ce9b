#include "profile/fold.h"

#include <inttypes.h>

#include "base/text.h"
#include "profile/memory.h"

typedef VEC(const struct folded_frame *) frame_vec;

struct folder {
	struct folded *folded;
	const struct fold_style *style;
	struct map expansions; /* by location */
	struct map groups;     /* by context */
	struct buffer raw, clean;
	frame_vec frames;
};

static const struct folded_frame *make_frame(struct folder *folder, const char *name,
					     enum frame_role role)
{
	struct interner *pool = &folder->folded->pool;

	buffer_clear(&folder->clean);
	text_add_name(&folder->clean, name && *name ? name : "?");

	struct folded_frame frame = { intern_string(pool, folder->clean.items), role };

	return intern_bytes(pool, &frame, sizeof(frame));
}

/* A script's functions are known by their file too. A method's name has its class. */
static bool is_in_script(const struct profile_location *location)
{
	return location->code == CODE_JIT &&
	       strcmp(location->mapping->path ?: "", PATH_OF_METHODS) != 0 &&
	       strcmp(location->mapping->path ?: "", PATH_OF_COMPILED_METHODS) != 0;
}

/* A file's own name; or with its package's, where every package has a file of that name. */
static const char *short_path(const char *path)
{
	const char *name = text_basename(path), *package = name - (name > path);

	if (strcmp(name, "__init__.py") != 0 && strcmp(name, "index.js") != 0)
		return name;
	while (package > path && package[-1] != '/')
		package--;
	return package + (*package == '/');
}

static void describe(struct folder *folder, const struct profile_location *location,
		     const struct profile_line *line)
{
	const char *name = folder->style->full_names && line->full_function ? line->full_function
									    : line->function;

	buffer_clear(&folder->raw);
	if (name)
		buffer_add_string(&folder->raw, name);
	else
		profile_add_stand_in(&folder->raw, location);
	if (!line->file || (name == line->full_function && location->code == CODE_JIT))
		return;
	if (folder->style->lines && (line->line || location->code != CODE_JIT))
		buffer_printf(&folder->raw, " (%s:%" PRIu64 ")", short_path(line->file),
			      line->line);
	else if (is_in_script(location))
		buffer_printf(&folder->raw, " (%s)", short_path(line->file));
}

const struct expansion *folder_expand(struct folder *folder,
				      const struct profile_location *location)
{
	static const enum frame_role roles[] = {
		[CODE_NATIVE] = ROLE_NATIVE,
		[CODE_KERNEL] = ROLE_KERNEL,
		[CODE_JIT] = ROLE_JIT,
	};
	struct expansion *expansion = map_get(&folder->expansions, map_key(location));
	size_t count = location->line_count ?: 1;

	if (expansion)
		return expansion;
	expansion =
		interner_alloc(&folder->folded->pool, sizeof(*expansion) + count * sizeof(void *));
	expansion->count = count;
	for (size_t i = 0; i < count; i++) {
		describe(folder, location,
			 location->line_count ? &location->lines[count - 1 - i]
					      : &(struct profile_line){});
		expansion->frames[i] = make_frame(folder, folder->raw.items,
						  i ? ROLE_INLINED : roles[location->code]);
	}
	map_set(&folder->expansions, map_key(location), expansion);
	return expansion;
}

static const struct folded_frame *group_frame(struct folder *folder,
					      const struct profile_context *context)
{
	const struct folded_frame *frame = map_get(&folder->groups, map_key(context));

	if (!frame) {
		group_name(&folder->style->grouping, context, &folder->raw);
		frame = make_frame(folder, folder->raw.items, ROLE_GROUP);
		map_set(&folder->groups, map_key(context), (void *)frame);
	}
	return frame;
}

static void add_task(struct folder *folder, const char *process, const char *thread,
		     const struct profile_stack *stack)
{
	frame_vec *frames = &folder->frames;

	if (process || stack->depth || stack->truncation)
		vec_push(frames, make_frame(folder, process, ROLE_TASK));
	if (folder->style->threads)
		vec_push(frames, make_frame(folder, thread, ROLE_TASK));
	if (stack->truncation)
		vec_push(frames, make_frame(folder, MARK_TRUNCATED, ROLE_MARK));
	for (size_t i = stack->depth; i--;) {
		const struct expansion *expansion = folder_expand(folder, stack->locations[i]);

		vec_append(frames, expansion->frames, expansion->count);
	}
}

static void add_other(struct folder *folder, const struct profile_other *other)
{
	const char *mark = other->kind == OTHER_AHEAD ? MARK_BEHIND : MARK_WOKEN_BY;

	vec_push(&folder->frames, make_frame(folder, mark, ROLE_WAIT));
	if (other->context) {
		vec_push(&folder->frames, group_frame(folder, other->context));
	} else {
		other_name(&folder->style->grouping, other, &folder->raw);
		vec_push(&folder->frames, make_frame(folder, folder->raw.items, ROLE_WAIT));
	}
	if (other->stack)
		add_task(folder, other->process, other->thread, other->stack);
}

struct folded_stack folder_fold(struct folder *folder, const struct profile_sample *sample)
{
	frame_vec *frames = &folder->frames;

	frames->count = 0;
	vec_push(frames, group_frame(folder, sample->context));
	if (memory_is_remainder(sample))
		vec_push(frames, make_frame(folder, sample->process, ROLE_TASK));
	else if (sample->stack)
		add_task(folder, sample->process, sample->thread, sample->stack);
	else
		vec_push(frames, make_frame(folder, MARK_LOST, ROLE_MARK));
	if (sample->stack && sample->wait)
		vec_push(frames, make_frame(folder, profile_wait_mark(sample->wait), ROLE_WAIT));
	if (sample->kind)
		vec_push(frames, make_frame(folder, memory_kind_mark(sample->kind), ROLE_WAIT));
	if (sample->stack && sample->wait && sample->other && folder->style->wakers)
		add_other(folder, sample->other);
	return (struct folded_stack){
		intern_bytes(&folder->folded->pool, frames->items, frames->count * sizeof(void *)),
		frames->count, sample->count, sample->waits, sample->longest
	};
}

struct folder *folder_create(struct folded *folded, const struct fold_style *style)
{
	return mem_dup(&(struct folder){ .folded = folded, .style = style }, sizeof(struct folder));
}

void folder_destroy(struct folder *folder)
{
	map_deinit(&folder->expansions);
	map_deinit(&folder->groups);
	free(folder->raw.items);
	free(folder->clean.items);
	free(folder->frames.items);
	free(folder);
}

size_t folded_own_depth(const struct folded_frame *const *frames, size_t depth)
{
	for (size_t i = 0; i < depth; i++)
		if (frames[i]->role == ROLE_WAIT)
			return i + 1;
	return depth;
}

const struct folded_frame *folded_leaf(const struct folded_frame *const *frames, size_t depth)
{
	depth = folded_own_depth(frames, depth);
	if (depth < 2 || frames[depth - 1]->role != ROLE_WAIT)
		return frames[depth - 1];
	if (profile_wait_parse(frames[depth - 1]->name) == REASON_CPU)
		return frames[depth - 2];
	for (size_t i = depth - 1; i--;)
		if (frames[i]->role >= ROLE_NATIVE && frames[i]->role != ROLE_KERNEL)
			return frames[i];
	return frames[depth - 2];
}

int folded_compare(const struct folded_frame *const *a, size_t a_depth,
		   const struct folded_frame *const *b, size_t b_depth)
{
	for (size_t i = 0; i < MIN(a_depth, b_depth); i++)
		if (a[i] != b[i])
			return strcmp(a[i]->name, b[i]->name) ?: COMPARE(a[i]->role, b[i]->role);
	return COMPARE(a_depth, b_depth);
}

static int compare_stacks(const void *left, const void *right)
{
	const struct folded_stack *a = left, *b = right;

	return folded_compare(a->frames, a->depth, b->frames, b->depth);
}

static void merge_equal_stacks(struct folded *folded)
{
	size_t kept = 0;

	vec_for_each(stack, &folded->stacks) {
		struct folded_stack *last = kept ? &folded->stacks.items[kept - 1] : NULL;

		if (!last || last->frames != stack->frames) {
			folded->stacks.items[kept++] = *stack;
			continue;
		}
		last->count += stack->count;
		last->waits += stack->waits;
		last->longest = MAX(last->longest, stack->longest);
	}
	folded->stacks.count = kept;
}

void folded_init(struct folded *folded, const struct profile *profile,
		 const struct fold_style *style)
{
	struct folder *folder = folder_create(folded, style);

	*folded = (struct folded){};
	vec_for_each(sample, &profile->samples)
		vec_push(&folded->stacks, folder_fold(folder, *sample));
	vec_sort(&folded->stacks, compare_stacks);
	merge_equal_stacks(folded);
	folder_destroy(folder);
}

void folded_deinit(struct folded *folded)
{
	interner_deinit(&folded->pool);
	vec_free(&folded->stacks);
}

const char *folded_suffix(const struct folded_frame *frame)
{
	switch (frame->role) {
	case ROLE_KERNEL:
		return "_[k]";
	case ROLE_INLINED:
		return "_[i]";
	case ROLE_JIT:
		return "_[j]";
	default:
		return "";
	}
}

char *folded_label(const struct folded_frame *frame)
{
	return mem_printf("%s%s", frame->name, folded_suffix(frame));
}

/* flamegraph.pl and its kin would read "name 12 34" as a stack with two counts. */
static void guard_trailing_number(struct buffer *line)
{
	char *space = strrchr(line->items, ' ');

	if (space && space[1] && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void folded_write(const struct folded *folded, FILE *out)
{
	scoped_vec VEC(char *) lines = {};
	scoped_buffer line = {};

	vec_for_each(stack, &folded->stacks) {
		buffer_clear(&line);
		for (size_t i = 0; i < stack->depth; i++) {
			buffer_add(&line, ";", i > 0);
			buffer_add_string(&line, stack->frames[i]->name);
			buffer_add_string(&line, folded_suffix(stack->frames[i]));
		}
		guard_trailing_number(&line);
		buffer_printf(&line, " %" PRIu64 "\n", stack->count);
		vec_push(&lines, mem_dup(line.items, line.count + 1));
	}
	vec_sort(&lines, compare_lines);
	vec_for_each(text, &lines) {
		fputs(*text, out);
		free(*text);
	}
}
