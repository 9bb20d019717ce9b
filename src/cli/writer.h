/* The end of a run that prints once: its profile is shaped, written and summarized. */
#pragma once

#include "analysis/quality.h"
#include "cli/options.h"
#include "cli/output.h"
#include "profile/merge.h"
#include "view/flame.h"

/* A command sets one of the two functions, and zeroes the rest. */
struct writer {
	int (*write_profile)(const struct profile *profile, const struct options *options,
			     FILE *out, struct error *err);
	/* This needs no more than stacks and sums, so it can be given a store piece by piece. */
	void (*write_stacks)(const struct flame_data *data, const struct options *options,
			     FILE *out);

	struct folded folded;
	struct totals totals;
	struct quality quality;
	uint64_t period;     /* of the pieces */
	bool has_other_rate; /* a later one's differed, so the pieces do not add up */
};

/* Forgets what it has been given. */
void writer_deinit(struct writer *writer);

#define scoped_writer scoped(writer_deinit) struct writer

/* Applies the choice of samples, and --by process or thread, as views expect. */
void writer_shape(struct profile *profile, const struct options *options);

/*
 * Folds an interval's samples now, so that they need not be kept, and merges only what it cannot
 * fold yet. The selectors must have been applied to its samples.
 */
void writer_take_interval(struct writer *writer, struct merger *merger, struct profile *interval,
			  const struct options *options);

/* Writes the profile, with any pieces that came before, and commits the output. */
int writer_write(struct writer *writer, struct profile *profile, const struct options *options,
		 struct output *output, struct error *err);

/* Prints the summary of what has been written. It may change the profile. */
void writer_summarize(struct writer *writer, struct profile *profile,
		      const struct options *options);
