/* A profile as one row for each group, with its hottest functions. */
#pragma once

#include "profile/fold.h"

struct table_function {
	const struct folded_frame *frame;
	uint64_t self, total;
};

struct table_row {
	const char *name; /* printable */
	/* The labels on which the group's containers agree, and its busiest set of namespaces. */
	struct profile_origin labels;
	uint64_t taken, samples, lost, kernel_samples;
	double cpu_percent;
	bool has_cpu;		    /* folded text has no times */
	struct profile_limit limit; /* summed over the group; `cpus` is 0 unless all have one */
	VEC(struct table_function) functions; /* hottest first */
};

enum table_order {
	ORDER_CPU,
	ORDER_NAME,
	ORDER_THROTTLED,
	TABLE_ORDERS,
};

struct table {
	struct folded folded;
	VEC(struct table_row) rows;
};

#define scoped_table scoped(table_deinit) struct table

/* It borrows from `profile`. Idle origins get a row if they are listed, or with `all`. */
void table_init(struct table *table, const struct profile *profile, const struct fold_style *style,
		bool all);
void table_deinit(struct table *table);

bool table_order_parse(enum table_order *order, const char *text);
const char *table_order_name(enum table_order order);

/* Keeps the first `max_rows`, or all with 0. */
void table_sort(struct table *table, enum table_order order, size_t max_rows);

/* A count as a share of the row's samples. */
double table_percent(const struct table_row *row, uint64_t count);

/* The share of the limit's periods in which the group was throttled. */
double table_throttled_percent(const struct table_row *row);
