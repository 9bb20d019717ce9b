/* How much memory each site still holds. A site is one stack of one thread. */
#pragma once

#include "capture/parts.h"

struct site {
	struct other_record record; /* only its id, until the sampler's record has been found */
	struct context *context;    /* NULL until then. It is kept for as long as the site is */
	uint64_t bytes;
	uint64_t moved; /* to pages that are not followed, so it may have been freed since */
	enum memory_kind kind;
	const struct profile_stack *stack; /* in the profile being built; NULL until it is named */
	bool is_requested;		   /* its names were asked for */
	size_t holdings;		   /* that refer to it */
};

/* What a site held at one moment. */
struct holding {
	struct site *site;
	uint64_t bytes, moved;
};

typedef VEC(struct holding) holding_vec;
typedef VEC(struct site *) site_vec;

/* Zeroed is empty. */
struct ledger {
	struct map sites;
	uint64_t sampled_bytes, samples; /* ever taken */
	bool has_kept;			 /* pages that are no longer charged */
};

void ledger_deinit(struct ledger *ledger);

void ledger_apply(struct ledger *ledger, const struct page_event *event);

/* Frees the sites that hold nothing, and appends those that are yet to be named. */
void ledger_tend(struct ledger *ledger, struct parts *parts, site_vec *unnamed);

/* `stack` is as the symbolizer gave it, in `profile`. */
void ledger_name(struct ledger *ledger, uint64_t id, struct profile *profile,
		 const struct profile_stack *stack);

/* Copies the stacks to the next profile. */
void ledger_carry(struct ledger *ledger, struct profile *profile);

/* Appends what a container holds now, or with 0, what all do. Each must be released. */
void ledger_list(struct ledger *ledger, struct parts *parts, uint64_t owner, holding_vec *holdings);
void holdings_release(holding_vec *holdings);

/* Stops following what removed containers left in the page cache, and what dead processes moved. */
void ledger_forget_ended(struct ledger *ledger, struct parts *parts);
