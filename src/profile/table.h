/* A profile as one row for each group, with its hottest functions. */
#pragma once

#include "profile/functions.h"
#include "profile/memory.h"

struct table_row {
	const char *name; /* printable */
	/* The labels on which the group's containers agree, and its busiest set of namespaces. */
	struct profile_context labels;
	uint64_t taken, samples, lost, kernel_samples;
	uint64_t waits[ALL_REASONS];
	uint64_t wait_count, longest_wait;
	uint64_t life; /* how much of the table's time the group was there for */
	uint64_t queued_time;
	bool queue_measured;
	struct profile_limit limit; /* summed over the group; `cpus` is 0 unless all have one */
	struct memory_use memory;
	function_vec functions; /* hottest first */
	/* Where its threads wait most, unless they are idle, or touched most memory. See
	 * analysis/places.h. */
	const char *place;
	uint64_t in_place, in_all_places;
};

enum table_order {
	ORDER_CPU,
	ORDER_NAME,
	ORDER_THROTTLED,
	ORDER_WAIT,
	ORDER_MEMORY,
	TABLE_ORDERS,
};

struct table {
	struct folded folded;
	VEC(struct table_row) rows;
	const char *event;
	uint64_t duration;
	double rate_of_one_cpu; /* the counts that a second is; 0 if they are no time */
	bool is_of_time;	/* of threads, by reason */
	bool has_memory;	/* of any of its rows */
	bool is_timed;		/* folded text has no times, and events are none */
};

#define scoped_table scoped(table_deinit) struct table

/* It borrows from `profile`. Idle contexts get a row if they are listed, or with `all`. */
void table_init(struct table *table, const struct profile *profile, const struct fold_style *style,
		bool all);
void table_deinit(struct table *table);

bool table_order_parse(enum table_order *order, const char *text);
const char *table_order_name(enum table_order order);

/* Keeps the first `max_rows`, or all with 0. */
void table_sort(struct table *table, enum table_order order, size_t max_rows);

/* A count as a share of the row's samples. */
double table_percent(const struct table_row *row, uint64_t count);

/* A count as a share of one CPU, or of one thread, during `time`. Only if the table is timed. */
double table_time_percent(const struct table *table, uint64_t count, uint64_t time);

/* Over the group's own life. False if the table has no CPU time. */
bool table_cpu_percent(const struct table *table, const struct table_row *row, double *percent);

/* The share of the limit's periods in which the group was throttled. */
double table_throttled_percent(const struct table_row *row);
