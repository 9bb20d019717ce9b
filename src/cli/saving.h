/* Pages whose file the user need not name. They get a new name in the current directory. */
#pragma once

#include "cli/session.h"

/* As session_run_once(). In place of a terminal it writes such a file, and prints the name. */
int saving_run_once(struct options *options, const char *type, enum purpose purpose,
		    struct writer *writer, struct error *err);

/* Returns the file's name. */
char *saving_write_flame(const struct profile *profile, const struct fold_style *style,
			 const char *subject, struct error *err);
