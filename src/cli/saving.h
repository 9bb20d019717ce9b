/* Flame graphs whose file the user has not named. */
#pragma once

#include "base/error.h"
#include "profile/fold.h"

/* A name in the current directory that no file has; to be freed. */
char *saving_unused_name(void);

/* Writes one under such a name, which it returns. */
char *saving_write_flame(const struct profile *profile, const struct fold_style *style,
			 const char *subject, struct error *err);
