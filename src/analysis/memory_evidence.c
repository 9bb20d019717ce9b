#include "analysis/memory_evidence.h"

/* A stack is blamed only if the stacks together explain this much of what is in question. */
#define EXPLAINED_PERCENT 10

const char *why_bytes(struct why *why, uint64_t bytes)
{
	char text[AMOUNT_TEXT_SIZE];

	return intern_string(&why->activity.memory, profile_format_bytes(bytes, text));
}

void finding_add_split(struct why *why, struct finding *finding, const char *label,
		       const struct profile_reading *reading)
{
	static const char *const names[MEMORY_KINDS] = {
		[MEMORY_UNKNOWN] = "of unknown kind", [MEMORY_ANON] = "anonymous",
		[MEMORY_FILE] = "page cache",	      [MEMORY_SHMEM] = "shared or tmpfs",
		[MEMORY_KERNEL] = "kernel",
	};
	scoped_buffer parts = {};

	for (int i = 1; i <= MEMORY_KINDS; i++)
		if (100 * reading->split[i % MEMORY_KINDS] > reading->usage)
			buffer_printf(&parts, "%s%s %s", parts.count ? ", " : ": ",
				      why_bytes(why, reading->split[i % MEMORY_KINDS]),
				      names[i % MEMORY_KINDS]);
	finding->bytes = reading->usage;
	if (reading->usage)
		finding_add_detail(why, finding, label, "%s%s", why_bytes(why, reading->usage),
				   parts.items ?: "");
}

void finding_add_limit(struct why *why, struct finding *finding,
		       const struct profile_reading *reading)
{
	finding_add_detail(why, finding, "limit", "%s%s%s", why_bytes(why, reading->limit),
			   reading->limit_cgroup ? ", set on " : "", reading->limit_cgroup ?: "");
}

static bool is_held_in(const struct profile_sample *sample, const struct profile_reading *reading,
		       uint64_t until)
{
	return (sample->held == HELD_AT_KILL) == !!reading->victim && sample->held_at <= until &&
	       memory_cgroup_key(sample->context) == memory_cgroup_key(reading->context);
}

void memory_list_held(struct why *why, const struct profile_reading *reading, uint64_t until,
		      weighted_path_vec *paths)
{
	const struct profile *profile = why->activity.profile;
	uint64_t latest = 0;

	vec_for_each(sample, &profile->held)
		if (is_held_in(*sample, reading, until))
			latest = MAX(latest, (*sample)->held_at);
	vec_for_each(entry, &profile->held) {
		const struct profile_sample *sample = *entry;

		if (sample->held_at == latest && is_held_in(sample, reading, until) &&
		    sample->kind != MEMORY_FILE && !memory_is_remainder(sample))
			vec_push(paths, (struct weighted_path){
						paths_get(&why->activity.paths, sample->stack),
						sample->count });
	}
}

void finding_add_heaviest(struct why *why, struct finding *finding, const weighted_path_vec *paths,
			  uint64_t bytes)
{
	uint64_t all = paths_weight_below(paths, (struct trace){});
	scoped_vec weighted_path_vec copy = {};
	scoped_buffer text = {};

	if (!why->activity.profile->has_held)
		return;
	vec_append(&copy, paths->items, paths->count);

	struct trace trace = paths_heaviest(&copy);
	const struct step *own = trace_own_step(trace);

	if (own && 100 * all >= EXPLAINED_PERCENT * bytes) {
		finding->stack = trace;
		trace_describe(trace, &text);
		finding_add_detail(
			why, finding, "touched in", "%s (%s)", text.items,
			why_bytes(why, paths_weight_below(paths, trace_to_own_step(trace))));
	}
	if (2 * all < bytes)
		finding_add_detail(
			why, finding, "no stack",
			"%s, which was charged before sampling began or could not be attributed",
			why_bytes(why, bytes - all));
}

void finding_suggest_memory(struct why *why, struct finding *finding)
{
	struct why_options options = why->options;
	bool has_held = why->activity.profile->has_held;

	if (!has_held)
		why->options.source = why->options.range = NULL;
	finding_suggest(why, finding,
			finding->cause == CAUSE_OOM && !why->options.source
				? "flame --memory --wait -d 0"
				: "flame --memory",
			(struct range){});
	why->options = options;
}
