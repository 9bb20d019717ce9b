#include "symbolize/stored.h"

#include "profile/merge.h"
#include "symbolize/native.h"

struct stored {
	struct native_sources sources;
	struct map files;   /* by the profile's mapping */
	struct map unnamed; /* the profile's locations that are to be named */
};

static const struct process_ref nobody = { .owner = OWNER_SHARED };

static struct build_id parse_build_id(const char *hex)
{
	struct build_id id = {};

	for (; id.size < MAX_BUILD_ID && strspn(hex, "0123456789abcdef") >= 2; hex += 2)
		id.bytes[id.size++] = strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
	return id;
}

static void consider(struct stored *stored, const struct profile_location *location)
{
	const struct profile_mapping *mapping = location->mapping;

	if (profile_function_at(location) || !mapping->build_id)
		return;
	map_set(&stored->unnamed, map_key(location), (void *)location);
	if (!map_get(&stored->files, map_key(mapping))) {
		struct build_id id = parse_build_id(mapping->build_id);

		map_set(&stored->files, map_key(mapping),
			binary_cache_add_missing(stored->sources.cache, mapping->path ?: "", &id,
						 mapping->code_offset));
	}
}

static void consider_stack(struct stored *stored, const struct profile_stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++)
		consider(stored, stack->locations[i]);
}

/* False while its name is on its way. */
static bool find(struct stored *stored, const struct profile_location *location,
		 struct native_name *found)
{
	const struct file *file = map_get(&stored->files, map_key(location->mapping));
	struct native_view view;

	return native_view_open(&view, &stored->sources, file->id, &nobody, WAIT_FOR_DOWNLOADS) &&
	       native_view_find(&view, &stored->sources, location->offset, found);
}

static bool are_all_found(struct stored *stored)
{
	const struct profile_location *location;
	struct native_name found;
	bool are_found = true;

	map_for_each(location, &stored->unnamed)
		are_found &= find(stored, location, &found);
	return are_found;
}

static const struct profile_location *relocate(void *data, struct profile *sum,
					       const struct profile_location *location)
{
	struct stored *stored = data;
	struct profile_mapping mapping = *location->mapping;
	struct profile_location head = *location;
	struct native_name found;

	if (!map_get(&stored->unnamed, map_key(location)) || !find(stored, location, &found) ||
	    !found.name)
		return NULL;
	mapping.problem = found.problem;
	head.mapping = profile_mapping(sum, mapping);
	head.line_count = found.name->line_count;
	return profile_location(sum, &head, found.name->lines);
}

struct profile *symbolize_stored(const struct profile *profile, const string_vec *directories,
				 struct tuning tuning, struct error *err)
{
	tuning_complete(&tuning, 1, 1);

	struct sandbox_limits limits = { tuning.parse_seconds * SECOND,
					 tuning.fetch_seconds * SECOND, 0 };
	struct sandbox *sandbox = sandbox_create(limits, err);
	struct stored stored = {};
	struct native_sources *sources = &stored.sources;
	scoped_merger merger = { .relocate = relocate, .data = &stored };

	if (!sandbox)
		return NULL;
	sources->cache = binary_cache_create(&(struct binary_cache_options){ .sandbox = sandbox });
	sources->names = native_names_create(sandbox, sources->cache);
	sources->debug = debug_files_create(
		&(struct debug_files_options){ .sandbox = sandbox,
					       .cache = sources->cache,
					       .directories = directories,
					       .fetch_time = limits.fetch_time,
					       .fetch_cache_size = tuning.fetch_cache_mib * MIB });
	debug_files_end_retries(sources->debug);

	vec_for_each(sample, &profile->samples) {
		consider_stack(&stored, (*sample)->stack);
		consider_stack(&stored, (*sample)->other ? (*sample)->other->stack : NULL);
	}
	while (!are_all_found(&stored))
		sandbox_wait(sandbox);
	merger_add(&merger, profile);

	native_names_destroy(sources->names);
	debug_files_destroy(sources->debug);
	binary_cache_destroy(sources->cache);
	sandbox_destroy(sandbox);
	map_deinit(&stored.files);
	map_deinit(&stored.unnamed);
	return merger_finish(&merger);
}
