#include "view/top_window.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "profile/merge.h"

void window_add(struct window *window, struct profile *profile)
{
	if (window->count == HISTORY_LENGTH) {
		profile_destroy(window->profiles[0]);
		memmove(window->profiles, window->profiles + 1, --window->count * sizeof(void *));
	}
	window->profiles[window->count++] = profile;
}

void window_join(struct window *window, const struct profile *profile)
{
	struct profile **newest = &window->profiles[window->count - 1];
	scoped_merger merger = {};

	merger_add(&merger, *newest);
	merger_add(&merger, profile);
	profile_destroy(*newest);
	*newest = merger_finish(&merger);
}

void window_deinit(struct window *window)
{
	while (window->count)
		profile_destroy(window->profiles[--window->count]);
}

void window_histories(const struct window *window, const struct grouping *grouping,
		      struct map *histories)
{
	scoped_buffer name = {};

	for (size_t i = 0; i < window->count; i++) {
		const struct profile *profile = window->profiles[i];

		vec_for_each(context, &profile->contexts) {
			uint64_t key = hash_string(group_printable_name(grouping, *context, &name));

			if (!map_get(histories, key))
				map_set(histories, key, mem_new(struct history));

			struct history *history = map_get(histories, key);

			history->length = window->count;
			if (profile->duration)
				history->rates[i] += (double)(*context)->taken /
						     clock_seconds(profile->duration);
		}
	}
}

struct selecting {
	const struct grouping *grouping;
	struct scope scope;
};

static bool is_in_scope(void *data, const struct profile_context *context)
{
	const struct selecting *selecting = data;
	scoped_buffer name = {};

	group_printable_name(selecting->grouping, context, &name);
	return filter_passes(selecting->scope.filter, name.items) &&
	       (!selecting->scope.group || !strcmp(selecting->scope.group, name.items));
}

static void keep_process(struct profile *profile, struct scope scope)
{
	scoped_buffer name = {};
	size_t kept = 0;

	vec_for_each(sample, &profile->samples) {
		buffer_clear(&name);
		text_add_name(&name, (*sample)->process ?: "?");
		if ((*sample)->stack && !strcmp(name.items, scope.process) &&
		    (!scope.pid || scope.pid == (*sample)->pid) &&
		    (!scope.tid || scope.tid == (*sample)->tid))
			profile->samples.items[kept++] = *sample;
	}
	profile->samples.count = kept;
}

struct profile *window_select(const struct window *window, const struct grouping *grouping,
			      struct scope scope)
{
	struct selecting selecting = { grouping, scope };
	scoped_merger merger = { .admits = is_in_scope, .data = &selecting };

	for (size_t i = 0; i < window->count; i++)
		merger_add(&merger, window->profiles[i]);

	struct profile *profile = merger_finish(&merger);

	if (scope.process)
		keep_process(profile, scope);
	return profile;
}
