#include "binary/debug_paths.h"

#include "base/fs.h"
#include "base/text.h"

#define SYSTEM_DEBUG "/usr/lib/debug"

void debug_paths_deinit(debug_path_vec *paths)
{
	vec_for_each(path, paths)
		free(path->rest);
	vec_free(paths);
}

static void add(debug_path_vec *paths, int root, char *path)
{
	vec_push(paths, (struct debug_path){ root, NULL, path });
}

static void add_by_build_id(debug_path_vec *paths, int root, const char *directory,
			    const struct build_id *id, bool as_in_cache)
{
	char hex[2 * MAX_BUILD_ID + 1];

	if (!id->size)
		return;
	text_hex(hex, id->bytes, id->size);
	add(paths, root, mem_printf("%s/.build-id/%.2s/%s.debug", directory, hex, hex + 2));
	if (as_in_cache)
		add(paths, root, mem_printf("%s/%s/debuginfo", directory, hex));
}

/* The link, made absolute by the referring file's directory and `between`. */
static char *linked_path(const struct debug_wanted *wanted, const char *between)
{
	int length = (int)(text_basename(wanted->path) - wanted->path);

	return wanted->link[0] == '/'
		       ? mem_strdup(wanted->link)
		       : mem_printf("%.*s%s%s", length, wanted->path, between, wanted->link);
}

static void add_link_within(debug_path_vec *paths, int root, const char *directory,
			    const struct debug_wanted *wanted)
{
	scoped_free char *path = linked_path(wanted, "");
	const char *rest = fs_path_within(path, directory)	? path + strlen(directory)
			   : fs_path_within(path, SYSTEM_DEBUG) ? path + strlen(SYSTEM_DEBUG)
								: path;

	if (wanted->link[0])
		vec_push(paths, (struct debug_path){ root, directory, mem_strdup(rest) });
}

/*
 * The package; then the .dwo where it was written, and beside the binary. A `directory` stands for
 * the root, and no path leads out of it.
 */
static void add_split(debug_path_vec *paths, int root, const char *directory,
		      const struct debug_wanted *wanted)
{
	scoped_free char *package = mem_printf("%s.dwp", wanted->path);
	scoped_free char *written =
		wanted->link[0] == '/' || !wanted->build_directory[0]
			? mem_strdup(wanted->link)
			: mem_printf("%s/%s", wanted->build_directory, wanted->link);
	const char *links[] = { text_basename(package), written, wanted->link,
				text_basename(wanted->link) };

	for (size_t i = 0; i < (wanted->link[0] ? ARRAY_SIZE(links) : 1); i++) {
		struct debug_wanted linked = { .link = links[i], .path = wanted->path };

		if (i && !strcmp(links[i], links[i - 1]))
			continue;
		if (!directory) {
			add(paths, root, linked_path(&linked, ""));
			continue;
		}
		add_link_within(paths, root, directory, &linked);
		if (links[i][0] != '/')
			vec_push(paths,
				 (struct debug_path){ root, directory, mem_strdup(links[i]) });
	}
}

void debug_paths_in_container(debug_path_vec *paths, int root, const struct debug_wanted *wanted)
{
	if (wanted->is_split) {
		add_split(paths, root, NULL, wanted);
		add_split(paths, root, SYSTEM_DEBUG, wanted);
		return;
	}
	add_by_build_id(paths, root, SYSTEM_DEBUG, &wanted->build_id, false);
	if (wanted->link[0])
		add(paths, root, linked_path(wanted, ""));
	if (wanted->link[0] && wanted->link[0] != '/') {
		scoped_free char *beside = linked_path(wanted, "");

		add(paths, root, linked_path(wanted, ".debug/"));
		add(paths, root, mem_printf(SYSTEM_DEBUG "%s", beside));
	}
}

void debug_paths_on_host(debug_path_vec *paths, int root, const struct debug_wanted *wanted)
{
	if (wanted->is_split) {
		add_split(paths, root, SYSTEM_DEBUG, wanted);
		return;
	}
	add_by_build_id(paths, root, SYSTEM_DEBUG, &wanted->build_id, false);
	add_link_within(paths, root, SYSTEM_DEBUG, wanted);
}

void debug_paths_in_directory(debug_path_vec *paths, int root, const char *directory,
			      const struct debug_wanted *wanted)
{
	const char *name = text_basename(wanted->path);

	if (wanted->is_split) {
		add_split(paths, root, directory, wanted);
		return;
	}
	add_by_build_id(paths, root, directory, &wanted->build_id, true);
	add_link_within(paths, root, directory, wanted);
	if (wanted->link[0])
		add(paths, root, mem_printf("%s/%s", directory, text_basename(wanted->link)));
	add(paths, root, mem_printf("%s/%s.debug", directory, name));
	add(paths, root, mem_printf("%s/%s", directory, name));
}

int debug_path_open(const struct debug_path *path)
{
	scoped_fd limit = path->directory ? fs_find_in_root(path->root, path->directory) : -1;

	return fs_open_in_root(path->directory ? limit : path->root, "%s", path->rest);
}
