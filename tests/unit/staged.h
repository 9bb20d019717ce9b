/* Profiles with times, made by hand. */
#pragma once

#include "base/clock.h"
#include "base/text.h"
#include "profile/pprof.h"
#include "profile/timeline.h"
#include "unit.h"

#define START 1800000000000UL /* in milliseconds */

static inline struct profile *staged_profile(uint64_t from, uint64_t to, uint64_t hertz)
{
	struct profile *profile = profile_create();

	profile->start_time = (START + from) * MILLISECOND;
	profile->duration = (to - from) * MILLISECOND;
	profile->period = SECOND / hertz;
	profile->has_times = profile->has_waits = profile->has_wakers = true;
	return profile;
}

static inline struct profile *staged_through_pprof(const struct profile *profile)
{
	scoped_buffer bytes = {};
	struct error err;

	pprof_write_plain(profile, &bytes);

	struct profile *again = pprof_read(bytes.items, bytes.count, "test", &err);

	assert_non_null(again);
	return again;
}

/*
 * From names with spaces between them, the root first. One that ends in "_k" is the kernel's,
 * and one in "_j" a script's. After "... " at the start, it is truncated.
 */
static inline const struct profile_stack *staged_stack(struct profile *profile, const char *names)
{
	const char *cut = text_after(names, "... ");
	scoped_free char *copy = mem_strdup(cut ?: names);
	const struct profile_location *locations[16];
	size_t first = ARRAY_SIZE(locations);

	for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
		bool is_kernel = text_cut_suffix(name, "_k"),
		     is_script = text_cut_suffix(name, "_j");
		struct profile_mapping mapping = { .path = is_kernel ? "[kernel]" : "/bin/app" };
		struct profile_location head = { .mapping = profile_mapping(profile, mapping),
						 .code = is_kernel   ? CODE_KERNEL
							 : is_script ? CODE_JIT
								     : CODE_NATIVE,
						 .line_count = 1 };

		locations[--first] = profile_location(profile, &head,
						      &(struct profile_line){ .function = name });
	}
	return profile_stack(profile, cut ? "no-copy" : NULL, locations + first,
			     ARRAY_SIZE(locations) - first);
}

static inline const struct profile_other *staged_waker(struct profile *profile, uint64_t tid,
						       const char *stack)
{
	return profile_other(profile,
			     (struct profile_other){
				     .context = profile_labels(
					     profile, &(struct profile_context){ .name = "app" }),
				     .stack = staged_stack(profile, stack),
				     .process = "app",
				     .pid = 1,
				     .tid = tid });
}

/* Times are in milliseconds from START. With no reason it is one CPU sample. */
struct act {
	uint64_t tid;
	const char *stack;
	uint64_t at, length, before;
	enum profile_wait wait;
	const struct profile_other *other;
};

static inline void stage(struct profile *profile, struct act act)
{
	bool is_single = act.before + act.length >= SINGLE_WAIT_LENGTH / 1000;
	uint64_t bucket = act.wait ? 20 : 10, count = act.wait ? act.length * 1000 : 1;
	struct span span = { START + act.at - (is_single ? 0 : act.at % bucket), count,
			     is_single ? act.length : bucket, act.before };
	struct profile_sample sample = {
		.context =
			profile_join_context(profile, &(struct profile_context){ .name = "app" }),
		.stack = staged_stack(profile, act.stack),
		.process = "app",
		.pid = 1,
		.tid = act.tid,
		.wait = act.wait,
		.at_least = is_single  ? SINGLE_WAIT_LENGTH
			    : act.wait ? 1000
				       : 0,
		.other = act.other,
		.count = count,
		.waits = act.wait && !act.before,
		.longest = (act.before + act.length) * 1000,
		.cpu_time = act.wait ? 0 : profile->period / MICROSECOND,
		.spans = { &span, 1, 1 },
	};

	profile_count_as_taken(profile, &sample);
	profile_add_sample(profile, sample);
}
