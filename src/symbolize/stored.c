#include "symbolize/stored.h"

#include "base/clock.h"
#include "base/log.h"
#include "binary/debug_files.h"
#include "binary/fetch.h"
#include "profile/merge.h"

#define FETCH_POLL (10 * MILLISECOND)

/* A mapping that has frames with no name. */
struct candidate {
	const struct profile_mapping *mapping;
	struct build_id build_id;
	struct binary binary;
};

struct renamer {
	struct worker worker;
	struct fetcher fetcher;
	const string_vec *directories;
	struct map candidates; /* by mapping */
};

static struct debug_search search_for(struct renamer *renamer, const struct candidate *candidate)
{
	return (struct debug_search){
		.worker = &renamer->worker,
		.fetcher = &renamer->fetcher,
		.container_root = -1,
		.directories = renamer->directories,
		.path = candidate->mapping->path ?: "",
		.build_id = &candidate->build_id,
	};
}

static void consider(struct renamer *renamer, const struct profile_location *location)
{
	const char *hex = location->mapping->build_id;

	if (profile_function_at(location) || !hex ||
	    map_get(&renamer->candidates, map_key(location->mapping)))
		return;

	struct candidate *candidate = mem_new(struct candidate);
	struct build_id *id = &candidate->build_id;

	candidate->mapping = location->mapping;
	for (; id->size < MAX_BUILD_ID && strspn(hex, "0123456789abcdef") >= 2; hex += 2)
		id->bytes[id->size++] = strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
	for (int i = 0; i < OBJECT_FILES; i++)
		candidate->binary.contents[i] = NO_CONTENT;
	map_set(&renamer->candidates, map_key(location->mapping), candidate);
	candidate->binary.id = renamer->candidates.count;

	struct debug_search search = search_for(renamer, candidate);

	debug_files_find(&search, &candidate->binary);
	debug_files_request(&search, &candidate->binary);
}

static void await_downloads(struct renamer *renamer)
{
	struct candidate *candidate;

	for (bool waits = true; waits;) {
		waits = false;
		fetcher_poll(&renamer->fetcher);
		map_for_each(candidate, &renamer->candidates) {
			struct debug_search search = search_for(renamer, candidate);

			if (candidate->binary.fetch && candidate->binary.fetch->done)
				debug_files_collect(&search, &candidate->binary);
			waits |= candidate->binary.fetch != NULL;
		}
		if (waits)
			usleep(FETCH_POLL / MICROSECOND);
	}
}

static const struct profile_location *relocate(void *context, struct profile *sum,
					       const struct profile_location *location)
{
	struct renamer *renamer = context;
	struct candidate *candidate = map_get(&renamer->candidates, map_key(location->mapping));

	if (profile_function_at(location) || !candidate ||
	    candidate->binary.contents[OBJECT_DEBUG].fd < 0 || candidate->binary.names_failed)
		return NULL;

	struct worker_object object = binary_for_worker(&candidate->binary);
	struct profile_location head = *location;
	struct profile_line lines[MAX_INLINE_DEPTH];
	struct names names = {};
	struct cursor answer;
	struct error err;

	if (worker_names(&renamer->worker, &object, location->mapping->code_offset,
			 &location->offset, 1, &answer, &err)) {
		log_warning("%s goes unnamed: %s", location->mapping->path ?: "a file", err.text);
		candidate->binary.names_failed = true;
		return NULL;
	}
	names_read(&answer, &names);
	head.mapping = profile_mapping(sum, *location->mapping);
	head.line_count = 0;
	vec_for_each(name, &names.list)
		lines[head.line_count++] =
			(struct profile_line){ name->function, name->full_function, name->file,
					       name->line };
	free(names.list.items);
	return profile_location(sum, &head, lines);
}

static void destroy_candidate(void *candidate)
{
	for (int i = 0; i < OBJECT_FILES; i++)
		content_release(&((struct candidate *)candidate)->binary.contents[i]);
	free(candidate);
}

struct profile *symbolize_stored(const struct profile *profile, const string_vec *directories,
			       struct tuning tuning)
{
	tuning_complete(&tuning, 1, 1);

	struct renamer renamer = {
		.worker = { .name = "ctrprof-namer", .time_limit = tuning.parse_seconds * SECOND },
		.fetcher.time_limit = tuning.fetch_seconds * SECOND,
		.directories = directories,
	};
	scoped_merger merger = { .relocate = relocate, .context = &renamer };

	vec_for_each(sample, &profile->samples)
		for (size_t i = 0; (*sample)->stack && i < (*sample)->stack->depth; i++)
			consider(&renamer, (*sample)->stack->locations[i]);
	await_downloads(&renamer);
	merger_add(&merger, profile);

	worker_deinit(&renamer.worker);
	map_deinit_with(&renamer.candidates, destroy_candidate);
	vec_free(&renamer.fetcher.fetches);
	return merger_finish(&merger);
}
