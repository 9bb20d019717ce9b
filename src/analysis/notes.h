/* The advice for one group: a sentence for each cause that matters. */
#pragma once

#include "analysis/quality.h"

struct note {
	char *text;
	const struct cause *cause; /* the tally's */
	double share;		   /* of the group's samples or frames */
};

/* The largest share first. Empty unless the group falls short. */
typedef VEC(struct note) note_vec;

#define scoped_notes scoped(notes_deinit) note_vec

/* `tally` is one of that quality's. */
void notes_init(note_vec *notes, const struct quality *quality, const struct tally *tally);
void notes_deinit(note_vec *notes);
