/* What runs now, found without BPF: for `ps`, and to tell a mistyped selector from a quiet one. */
#pragma once

#include "container/hierarchy.h"
#include "profile/selector.h"

/* A profile with no samples, and a context for each selected container. */
struct profile *scan_containers(const struct hierarchies *hierarchies,
				const struct selector *selector, bool list_all);

/* Fails, with near matches, if a selector matches nothing that runs now. */
int scan_check_selector(const struct hierarchies *hierarchies, const struct selector *selector,
			struct error *err);
