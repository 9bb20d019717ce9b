/* A profile that was read must come through every view, and through its own recording unchanged. */
#pragma once

#include "analysis/places.h"
#include "export/protocol.h"
#include "fuzz.h"
#include "profile/choose.h"
#include "profile/merge.h"
#include "profile/pprof.h"
#include "profile/table.h"
#include "view/flame.h"
#include "view/listing.h"
#include "view/report.h"
#include "view/script.h"
#include "view/why_text.h"

static inline uint64_t count_of(const struct profile *profile)
{
	uint64_t count = 0;

	vec_for_each(sample, &profile->samples)
		count += (*sample)->count;
	return count;
}

static inline void show(const struct profile *whole, const struct choice *choice,
			const struct fold_style *style, struct range range, FILE *out)
{
	scoped_profile profile = profile_copy(whole);
	scoped_table table = {};
	scoped_quality quality = {};
	struct error err;

	profile_cut(profile, range);
	profile_choose(profile, choice);
	profile_split_tasks(profile, &style->grouping);
	table_init(&table, profile, style, true);
	places_add_to_table(&table, profile, style);
	folded_write(&table.folded, out);
	quality_add(&quality, profile);
	listing_print_json(&table, &quality, out);
	flame_write(profile, style, "input", out);
	if (profile->event || count_of(profile) < 5000)
		script_write(profile, style, out, &err);
}

static inline void push(const struct profile *profile)
{
	scoped_series_list list;
	scoped_buffer body = {};

	series_list_init(&list, profile, &(struct grouping){});

	struct series_range range =
		series_fit_request(&list, (struct series_range){ 0, MIN(list.all.count, 4U) });

	otlp_protocol.encode(&list, range, &(label_vec){}, &body);
	pyroscope_protocol.encode(&list, range, &(label_vec){}, &body);
}

static inline void exercise(const struct profile *profile)
{
	if (!profile)
		return;

	struct range middle = { profile->start_time + profile->duration / 3,
				profile->start_time + profile->duration / 2 };
	scoped_file out = fopen("/dev/null", "w");
	scoped_buffer bytes = {};
	scoped_why why = {};
	struct error err;

	show(profile, &(struct choice){}, &(struct fold_style){ .lines = true, .threads = true },
	     ALL_TIME, out);
	show(profile, &(struct choice){ .event = EVENT_WALL, .min_wait = 1000 },
	     &(struct fold_style){ .grouping.by = BY_THREAD, .wakers = true }, middle, out);
	show(profile, &(struct choice){ .memory = true },
	     &(struct fold_style){ .grouping.by = BY_PROCESS }, middle, out);
	if (!why_check_profile(profile, &err)) {
		why_init(&why, profile, &(struct why_options){});
		why_print(&why, out);
		why_print_json(&why, out);
	}
	report_write(profile, &(struct why_options){}, "input", out);
	push(profile);
	pprof_write_plain(profile, &bytes);

	scoped_profile again = pprof_read(bytes.items, bytes.count, "input", &err);

	assert(again && count_of(again) == count_of(profile));
}
