/* Finds the few names nearest to one that matched nothing. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

#define NEAR_MATCHES 4

/* Set `wanted` and zero the rest. */
struct near {
	const char *wanted;
	struct {
		char *name;
		unsigned int distance;
	} best[NEAR_MATCHES];
};

#define scoped_near scoped(near_deinit) struct near

void near_offer(struct near *near, const char *name);

/* Adds a line for each to the error. */
void near_hint(const struct near *near, struct error *err);
void near_deinit(struct near *near);
