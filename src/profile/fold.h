/* A profile as people read it: its samples become stacks of printable names. */
#pragma once

#include "profile/folded.h"
#include "profile/group.h"

struct fold_style {
	struct grouping grouping;
	bool lines, threads, full_names, wakers;
	bool libraries;	  /* frames have theirs, and differ by it */
	bool every_group; /* also for another tool's folded text, whose lines have none */
};

/* Adds its samples. */
void fold_profile(struct folded *folded, const struct profile *profile,
		  const struct fold_style *style);

/* Folds one profile's samples one after another, for those who need more of each than its count. */
struct folder;

/* The frames belong to `folded`. It gets no stacks. */
struct folder *folder_create(struct folded *folded, const struct fold_style *style);
void folder_destroy(struct folder *folder);

/* Valid until the next call. */
struct folded_stack folder_fold(struct folder *folder, const struct profile_sample *sample);

/* The frames of one location, outermost first. Valid as long as the folder. */
struct expansion {
	size_t count;
	const struct folded_frame *frames[];
};

const struct expansion *folder_expand(struct folder *folder,
				      const struct profile_location *location);
