#include "base/fs.h"

#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define MAX_KERNEL_FILE (64 * MIB)

/* Formats a variadic function's arguments into the array `path`; false if they do not fit. */
#define format_path(path, format)                                                                  \
	({                                                                                         \
		va_list args_;                                                                     \
		va_start(args_, format);                                                           \
		size_t length_ = vsnprintf(path, sizeof(path), format, args_);                     \
		va_end(args_);                                                                     \
		errno = ENAMETOOLONG;                                                              \
		length_ < sizeof(path);                                                            \
	})

int fs_read_fd(int fd, size_t limit, struct buffer *out)
{
	buffer_clear(out);
	while (out->count <= limit) {
		vec_reserve(out, 4 * KIB);

		ssize_t got = read(fd, out->items + out->count, out->capacity - out->count - 1);

		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return (int)got;
		out->count += got;
		out->items[out->count] = '\0';
	}
	errno = EFBIG;
	return -1;
}

int fs_read(struct buffer *out, const char *format, ...)
{
	char path[PATH_MAX];

	if (!format_path(path, format))
		return -1;

	scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -1 : fs_read_fd(fd, MAX_KERNEL_FILE, out);
}

int fs_open(int flags, const char *format, ...)
{
	char path[PATH_MAX];

	return format_path(path, format) ? open(path, flags | O_CLOEXEC) : -1;
}

int fs_reopen_regular(int path_fd)
{
	struct stat st;

	if (path_fd < 0 || fstat(path_fd, &st))
		return -1;
	if (!S_ISREG(st.st_mode)) {
		errno = EINVAL;
		return -1;
	}
	/* O_NONBLOCK, or a lease on the file would make us wait for its holder. */
	return fs_open(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d", path_fd);
}

int fs_find_in_root(int root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	int fd, tries = 0;

	/* Any mount or rename on the machine can make a walk through ".." ask for a retry. */
	do
		fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN && ++tries < 8);
	return fd;
}

int fs_open_in_root(int root, const char *format, ...)
{
	char path[PATH_MAX];

	if (!format_path(path, format))
		return -1;

	scoped_fd found = fs_find_in_root(root, path);

	return fs_reopen_regular(found);
}

DIR *fs_list_in_root(int root, const char *path)
{
	scoped_fd found = fs_find_in_root(root, path);
	int fd = found >= 0 ? openat(found, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	return fd >= 0 ? fdopendir(fd) : NULL;
}

int fs_path_of(int fd, char *path)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t length = readlink(link, path, PATH_MAX - 1);

	if (length < 0)
		return -1;
	path[length] = '\0';
	return 0;
}

int fs_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(fd, (const char *)bytes + done, size - done);

		if (wrote < 0 && errno != EINTR)
			return -1;
		done += MAX(wrote, 0);
	}
	return 0;
}

int fs_make_directories(const char *path, mode_t mode)
{
	for (size_t length = 0; path[length];) {
		length += 1 + strcspn(path + length + 1, "/");

		scoped_free char *directory = mem_strndup(path, length);

		if (mkdir(directory, mode) && errno != EEXIST)
			return -1;
	}
	return 0;
}

bool fs_path_within(const char *path, const char *ancestor)
{
	size_t length = strcmp(ancestor, "/") ? strlen(ancestor) : 0;

	return !strncmp(path, ancestor, length) && (!path[length] || path[length] == '/');
}

bool fs_path_up(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash || !path[1])
		return false;
	slash[slash == path] = '\0';
	return true;
}
