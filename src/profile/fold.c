#include "profile/fold.h"

#include <inttypes.h>

#include "base/text.h"
#include "profile/memory.h"

struct folder {
	struct folded *folded;
	const struct fold_style *style;
	struct interner memory;
	struct map expansions;	       /* by location */
	struct map groups;	       /* by context */
	struct map plain[ROLE_NATIVE]; /* by the address of a name that lasts */
	struct buffer raw, clean, library;
	u32_vec frames;
};

static const struct folded_frame *make_frame(struct folder *folder, const char *name,
					     enum frame_role role, const char *library)
{
	buffer_clear(&folder->clean);
	text_add_name(&folder->clean, name && *name ? name : "?");
	return folded_get_or_add_frame(folder->folded, folder->clean.items, role, library);
}

/* `name` is a constant, or the profile's. */
static void push_plain(struct folder *folder, const char *name, enum frame_role role)
{
	const struct folded_frame *frame = map_get(&folder->plain[role], map_key(name));

	if (!frame) {
		frame = make_frame(folder, name, role, NULL);
		map_set(&folder->plain[role], map_key(name), (void *)frame);
	}
	vec_push(&folder->frames, frame->number);
}

/* The kernel's and interpreters' mappings have made-up names in brackets. */
static const char *library_of(struct folder *folder, const struct profile_location *location)
{
	const char *path = location->mapping->path;

	if (!folder->style->libraries || !path || *path == '[')
		return NULL;
	buffer_clear(&folder->library);
	text_add_name(&folder->library, text_basename(path));
	return folder->library.items;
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
	expansion = interner_alloc(&folder->memory, sizeof(*expansion) + count * sizeof(void *));
	expansion->count = count;
	for (size_t i = 0; i < count; i++) {
		describe(folder, location,
			 location->line_count ? &location->lines[count - 1 - i]
					      : &(struct profile_line){});
		expansion->frames[i] = make_frame(folder, folder->raw.items,
						  i ? ROLE_INLINED : roles[location->code],
						  library_of(folder, location));
	}
	map_set(&folder->expansions, map_key(location), expansion);
	return expansion;
}

static void push_group(struct folder *folder, const struct profile_context *context)
{
	const struct folded_frame *frame = map_get(&folder->groups, map_key(context));

	if (!frame) {
		group_name(&folder->style->grouping, context, &folder->raw);
		frame = make_frame(folder, folder->raw.items, ROLE_GROUP, NULL);
		map_set(&folder->groups, map_key(context), (void *)frame);
	}
	vec_push(&folder->frames, frame->number);
}

static void push_task(struct folder *folder, const char *process, const char *thread,
		      const struct profile_stack *stack)
{
	if (process || stack->depth || stack->truncation)
		push_plain(folder, process, ROLE_TASK);
	if (folder->style->threads)
		push_plain(folder, thread, ROLE_TASK);
}

static void push_stack(struct folder *folder, const struct profile_stack *stack)
{
	if (stack->truncation)
		push_plain(folder, MARK_TRUNCATED, ROLE_MARK);
	for (size_t i = stack->depth; i--;) {
		const struct expansion *expansion = folder_expand(folder, stack->locations[i]);

		for (size_t n = 0; n < expansion->count; n++)
			vec_push(&folder->frames, expansion->frames[n]->number);
	}
}

static void push_other(struct folder *folder, const struct profile_other *other)
{
	push_plain(folder, other->kind == OTHER_AHEAD ? MARK_BEHIND : MARK_WOKEN_BY, ROLE_WAIT);
	if (other->context) {
		push_group(folder, other->context);
	} else {
		other_name(&folder->style->grouping, other, &folder->raw);
		vec_push(&folder->frames,
			 make_frame(folder, folder->raw.items, ROLE_WAIT, NULL)->number);
	}
	if (other->stack) {
		push_task(folder, other->process, other->thread, other->stack);
		push_stack(folder, other->stack);
	}
}

struct folded_stack folder_fold(struct folder *folder, const struct profile_sample *sample)
{
	bool is_bare = sample->stack && sample->stack->depth &&
		       !strcmp(sample->process ?: "", MARK_NO_PROCESS);

	folder->frames.count = 0;
	if (!is_bare || folder->style->every_group)
		push_group(folder, sample->context);
	if (memory_is_remainder(sample))
		push_plain(folder, sample->process, ROLE_TASK);
	else if (!sample->stack)
		push_plain(folder, MARK_LOST, ROLE_MARK);
	else if (!is_bare)
		push_task(folder, sample->process, sample->thread, sample->stack);
	if (sample->stack && !memory_is_remainder(sample))
		push_stack(folder, sample->stack);
	if (sample->stack && sample->wait)
		push_plain(folder, profile_wait_mark(sample->wait), ROLE_WAIT);
	if (sample->kind)
		push_plain(folder, memory_kind_mark(sample->kind), ROLE_WAIT);
	if (sample->stack && sample->wait && sample->other && folder->style->wakers)
		push_other(folder, sample->other);
	return (struct folded_stack){ folder->frames.items, folder->frames.count, sample->count,
				      sample->waits, sample->longest };
}

struct folder *folder_create(struct folded *folded, const struct fold_style *style)
{
	return mem_dup(&(struct folder){ .folded = folded, .style = style }, sizeof(struct folder));
}

void folder_destroy(struct folder *folder)
{
	map_deinit(&folder->expansions);
	map_deinit(&folder->groups);
	for (int role = 0; role < ROLE_NATIVE; role++)
		map_deinit(&folder->plain[role]);
	interner_deinit(&folder->memory);
	free(folder->library.items);
	free(folder->raw.items);
	free(folder->clean.items);
	free(folder->frames.items);
	free(folder);
}

void fold_profile(struct folded *folded, const struct profile *profile,
		  const struct fold_style *style)
{
	struct folder *folder = folder_create(folded, style);

	vec_for_each(sample, &profile->samples)
		folded_add_stack(folded, folder_fold(folder, *sample));
	folder_destroy(folder);
}
