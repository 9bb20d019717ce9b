#include "base/near.h"

#include "base/text.h"

/* A name that holds what was typed is near, however much longer it is. */
static unsigned int distance_between(const char *wanted, const char *name)
{
	unsigned int distance =
		MIN(text_distance(wanted, name), text_distance(wanted, text_basename(name)));

	return strstr(name, wanted) ? MIN(distance, 2) : distance;
}

void near_offer(struct near *near, const char *name)
{
	unsigned int distance = distance_between(near->wanted, name);
	size_t at = 0;

	for (; at < NEAR_MATCHES && near->best[at].name && near->best[at].distance <= distance;
	     at++)
		if (!strcmp(near->best[at].name, name))
			return;
	if (at == NEAR_MATCHES || !*name)
		return;
	free(near->best[NEAR_MATCHES - 1].name);
	memmove(&near->best[at + 1], &near->best[at],
		(NEAR_MATCHES - 1 - at) * sizeof(*near->best));
	near->best[at].name = mem_strdup(name);
	near->best[at].distance = distance;
}

void near_hint(const struct near *near, struct error *err)
{
	/* Those far behind the best would only bury it. */
	for (size_t i = 0; i < NEAR_MATCHES && near->best[i].name &&
			   near->best[i].distance <= 2 * near->best[0].distance + 1;
	     i++) {
		scoped_buffer name = {};

		text_add_printable(&name, near->best[i].name);
		error_hint(err, "near match: %.250s", name.items);
	}
}

void near_deinit(struct near *near)
{
	for (size_t i = 0; i < NEAR_MATCHES; i++)
		free(take_ptr(near->best[i].name));
}
