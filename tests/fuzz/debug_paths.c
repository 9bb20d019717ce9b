/* The names by which a container's file refers to its debug files. Nothing is opened. */
#include "binary/debug_paths.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_free char *text = as_text(data, size);
	scoped(debug_paths_deinit) debug_path_vec paths = {};
	struct debug_wanted wanted = { .build_id.size = size % (MAX_BUILD_ID + 1),
				       .is_split = size % 2 };
	char *rest = text;

	if (size)
		memcpy(wanted.build_id.bytes, data, wanted.build_id.size);
	wanted.link = strsep(&rest, "\n");
	wanted.path = strsep(&rest, "\n") ?: "";
	wanted.build_directory = rest ?: "";
	debug_paths_on_host(&paths, -1, &wanted);
	debug_paths_in_directory(&paths, -1, "/debug", &wanted);
	/* On the host, a path that the container has a say in cannot leave its directory. */
	vec_for_each(path, &paths)
		assert(path->directory || !strstr(path->rest, "../"));
	debug_paths_in_container(&paths, -1, &wanted);
	return 0;
}
