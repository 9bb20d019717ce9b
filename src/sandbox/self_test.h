#pragma once

#include "base/error.h"

/* Has an opener open a file, and a parser read it and fail to open it. It waits for them. */
int sandbox_self_test(struct error *err);
