#include "container/hierarchy.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/fs.h"
#include "base/text.h"

#define FILEID_KERNFS 0xfe
#define ROOT_CGROUP_ID 1

static const char *const controllers[SLOTS] = {
	[SLOT_CPU] = "cpu",   [SLOT_CPUACCT] = "cpuacct", [SLOT_MEMORY] = "memory",
	[SLOT_PIDS] = "pids", [SLOT_CPUSET] = "cpuset",
};

/* The first slot that a comma-separated list of controllers has, or -1. */
static int slot_of_controllers(char *list)
{
	int first = SLOTS;

	for (const char *name; (name = strsep(&list, ","));)
		for (int slot = SLOT_CPU; slot < first; slot++)
			if (!strcmp(name, controllers[slot]))
				first = slot;
	return first < SLOTS ? first : -1;
}

/* mountinfo writes a space as \040. */
static char *unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; to++) {
		if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to = (char)((from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7));
			from += 4;
		} else {
			*to = *from++;
		}
	}
	*to = '\0';
	return text;
}

static void release(struct hierarchy *hierarchy)
{
	if (hierarchy->mount_point)
		fd_close(&hierarchy->fd);
	free(take_ptr(hierarchy->mount_point));
	free(take_ptr(hierarchy->root));
}

/* Of several mounts of a hierarchy, the first that shows all of it is kept. */
static void consider_mount(struct hierarchy *hierarchy, const char *viewer, const char *root,
			   const char *mount_point, dev_t device)
{
	scoped_fd fd = fs_open(O_RDONLY | O_DIRECTORY, "%s%s", viewer, mount_point);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) || st.st_dev != device)
		return; /* something is mounted over it */

	bool whole = st.st_ino == ROOT_CGROUP_ID;
	/* mountinfo's root is relative to our cgroup namespace. */
	bool root_known = !whole && strcmp(root, "/") != 0 && !strstr(root, "/..");

	if ((*viewer && !whole) || (hierarchy->mount_point &&
				    (!whole || hierarchy_id_of(hierarchy, "/") == ROOT_CGROUP_ID)))
		return;
	release(hierarchy);
	hierarchy->fd = take_fd(&fd);
	hierarchy->mount_point = mem_strdup(mount_point);
	hierarchy->root = mem_strdup(root_known ? root : "/");
	hierarchy->is_partial = !whole;
}

/* ID PARENT MAJOR:MINOR ROOT MOUNT-POINT OPTIONS [TAGS...] - TYPE SOURCE OPTIONS */
static void read_mount(struct hierarchies *hierarchies, const char *viewer, char *line)
{
	char *tail = strstr(line, " - cgroup"), *fields[5], *minor;

	if (!tail)
		return;
	*tail++ = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (!(fields[i] = strsep(&line, " ")))
			return;

	int slot = text_after(tail, "- cgroup2 ") ? SLOT_V2
						  : slot_of_controllers(strrchr(tail, ' ') + 1);
	unsigned long major = strtoul(fields[2], &minor, 10);

	if (slot >= 0 && *minor == ':')
		consider_mount(&hierarchies->slots[slot], viewer, unescape(fields[3]),
			       unescape(fields[4]), makedev(major, strtoul(minor + 1, NULL, 10)));
}

static void read_own_mount(struct hierarchies *hierarchies, char *line)
{
	read_mount(hierarchies, "", line);
}

/* A container's own mounts show only its own cgroup. With the host's pids, the host's can be
 * reached. */
static void read_host_mount(struct hierarchies *hierarchies, char *line)
{
	read_mount(hierarchies, "/proc/1/root", line);
}

static bool has_any(const struct hierarchies *hierarchies)
{
	for_each_slot(slot, hierarchies)
		return true;
	return false;
}

/* NUMBER:CONTROLLERS:PATH */
static void read_number(struct hierarchies *hierarchies, char *line)
{
	const char *number = strsep(&line, ":");
	int slot = slot_of_controllers(strsep(&line, ":"));

	if (slot >= 0)
		hierarchies->slots[slot].id = strtoul(number, NULL, 10);
}

static int read_lines(struct hierarchies *hierarchies, const char *path,
		      void (*read_line)(struct hierarchies *, char *), struct error *err)
{
	scoped_buffer text = {};

	if (fs_read(&text, "%s", path))
		return error_errno(err, "read %s", path);
	for (char *rest = text.items, *line; (line = strsep(&rest, "\n"));)
		read_line(hierarchies, line);
	return 0;
}

int hierarchies_init(struct hierarchies *hierarchies, struct error *err)
{
	*hierarchies = (struct hierarchies){};
	if (read_lines(hierarchies, "/proc/self/mountinfo", read_own_mount, err) ||
	    read_lines(hierarchies, "/proc/self/cgroup", read_number, err))
		return -1;
	if (!has_any(hierarchies) || hierarchies_are_partial(hierarchies))
		read_lines(hierarchies, "/proc/1/mountinfo", read_host_mount, err);
	if (has_any(hierarchies))
		return 0;
	error_format(err, 0, "no cgroup file system is mounted");
	error_hint(
		err,
		"mount one (mount -t cgroup2 none /sys/fs/cgroup), or in a container the host's");
	return -1;
}

void hierarchies_deinit(struct hierarchies *hierarchies)
{
	for_each_slot(slot, hierarchies)
		release(&hierarchies->slots[slot]);
}

bool hierarchies_are_partial(const struct hierarchies *hierarchies)
{
	for_each_slot(slot, hierarchies)
		if (hierarchies->slots[slot].is_partial)
			return true;
	return false;
}

int hierarchy_open(const struct hierarchy *hierarchy, const char *path, const char *file, int flags)
{
	if (!hierarchy->mount_point || !fs_path_within(path, hierarchy->root)) {
		errno = ENOENT;
		return -1;
	}

	scoped_free char *below = mem_printf("./%s/%s", path + strlen(hierarchy->root), file);

	return openat(hierarchy->fd, below, flags | O_CLOEXEC);
}

/* A cgroup's id is its directory's inode number. */
const char *hierarchy_read(const struct hierarchy *hierarchy, const char *path, const char *file,
			   struct buffer *text)
{
	scoped_fd fd = hierarchy_open(hierarchy, path, file, O_RDONLY);

	if (fd < 0 || fs_read_fd(fd, MAX_CONTROL_FILE, text))
		buffer_clear(text);
	return text->items;
}

uint64_t hierarchy_id_of(const struct hierarchy *hierarchy, const char *path)
{
	scoped_fd fd = hierarchy_open(hierarchy, path, ".", O_PATH | O_DIRECTORY);
	struct stat st;

	return fd >= 0 && !fstat(fd, &st) ? st.st_ino : 0;
}

struct search {
	uint64_t id;
	char *path;
};

static void match_id(const char *path, int directory, void *context)
{
	struct search *search = context;
	struct stat st;

	if (!search->path && !fstat(directory, &st) && st.st_ino == search->id)
		search->path = mem_strdup(path);
}

static char *path_by_walking(const struct hierarchy *hierarchy, uint64_t id)
{
	struct search search = { .id = id };

	hierarchy_walk(hierarchy, hierarchy->root, match_id, &search);
	return search.path;
}

char *hierarchy_path_of(const struct hierarchy *hierarchy, uint64_t id)
{
	union {
		struct file_handle head;
		char bytes[sizeof(struct file_handle) + sizeof(id)];
	} handle = { .head = { .handle_bytes = sizeof(id), .handle_type = FILEID_KERNFS } };
	char opened[PATH_MAX];

	memcpy(handle.bytes + sizeof(handle.head), &id, sizeof(id));

	scoped_fd fd = open_by_handle_at(hierarchy->fd, &handle.head, O_PATH | O_CLOEXEC);

	if (fd < 0 && errno == EPERM) /* no CAP_DAC_READ_SEARCH */
		return path_by_walking(hierarchy, id);
	if (fd < 0 || fs_path_of(fd, opened) || !fs_path_within(opened, hierarchy->mount_point))
		return NULL;

	const char *below = opened + strlen(hierarchy->mount_point);
	scoped_free char *path = *below && !hierarchy->root[1]
					 ? mem_strdup(below)
					 : mem_printf("%s%s", hierarchy->root, below);

	if (!hierarchy->is_partial && !text_ends_with(path, " (deleted)"))
		return take_ptr(path);
	/* A cgroup outside the mount opens too, but under a path that is not its own. */
	return hierarchy_id_of(hierarchy, path) == id ? take_ptr(path) : NULL;
}

void hierarchy_walk(const struct hierarchy *hierarchy, const char *path, cgroup_visitor *visit,
		    void *context)
{
	scoped_vec VEC(char *) pending = {};

	vec_push(&pending, mem_strdup(path));
	while (pending.count) {
		scoped_free char *parent = pending.items[--pending.count];
		int fd = hierarchy_open(hierarchy, parent, ".", O_RDONLY | O_DIRECTORY);
		scoped_dir directory = fd >= 0 ? fdopendir(fd) : NULL;

		if (!directory)
			continue;
		visit(parent, fd, context);
		for (struct dirent *entry; (entry = readdir(directory));)
			if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
			    strcmp(entry->d_name, "..") != 0)
				vec_push(&pending, mem_printf("%s/%s", parent[1] ? parent : "",
							      entry->d_name));
	}
}
