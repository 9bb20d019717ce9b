/* A container's path, and on the next line what a user typed for it. */
#include "container/cgroup_option.h"
#include "container/layout.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_free char *text = as_text(data, size);
	char *typed = text;
	scoped_free char *path = mem_printf("/%s", strsep(&typed, "\n"));
	const char *paths[] = { path, NULL, "/" }, *id;
	struct layout layout;

	if (layout_parse(path, &layout))
		assert(layout.length <= strlen(path));
	assert(layout_choose(paths, ARRAY_SIZE(paths)) >= 0);
	free(layout_pod_uid(path));
	free(layout_systemd_twin(path, &id));
	free(cgroup_option_among(&(string_vec){ paths, 1, 1 }, typed ?: path));
	return 0;
}
