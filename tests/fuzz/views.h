/* A profile that was read must come through every view, and through its own recording unchanged. */
#pragma once

#include "fuzz.h"
#include "profile/pprof.h"
#include "profile/table.h"
#include "view/flame.h"
#include "view/listing.h"

static inline uint64_t count_of(const struct profile *profile)
{
	uint64_t count = 0;

	vec_for_each(sample, &profile->samples)
		count += (*sample)->count;
	return count;
}

static inline void exercise(const struct profile *profile)
{
	if (!profile)
		return;

	const struct fold_style style = { .lines = true, .threads = true };
	scoped_file out = fopen("/dev/null", "w");
	scoped_buffer bytes = {};
	scoped_table table = {};
	scoped_quality quality = {};
	struct error err;

	table_init(&table, profile, &style, true);
	folded_write(&table.folded, out);
	quality_add(&quality, profile);
	listing_print_json(&table, &quality, out);
	flame_write(profile, &style, "input", out);
	pprof_write_plain(profile, &bytes);

	scoped_profile again = pprof_read(bytes.items, bytes.count, "input", &err);

	assert(again && count_of(again) == count_of(profile));
}
