#include "recorder/archive.h"

#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/near.h"
#include "base/text.h"
#include "recorder/intervals.h"

/* A symlink to each archive, wherever --dir put it. */
#define REGISTRY "/run/ctrprof"

#define UNFINISHED ".new"
#define MAX_NAME 64
#define LOCK_TRIES 50
#define MAX_SMALL_FILE (1 * MIB)

bool archive_name_is_valid(const char *name)
{
	size_t length =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");

	return length && length <= MAX_NAME && !name[length] && name[0] != '-';
}

static int open_at(struct archive *archive, const char *name, const char *path, struct error *err)
{
	scoped_fd fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st)) {
		error_format(err, errno, "open recorder %s at %s", name, path);
		if (err->code == EACCES)
			error_hint(
				err,
				"only root may read it, and the group given to `ctrprof start --group`");
		return -1;
	}
	if (st.st_uid != 0 || (st.st_mode & (S_IWGRP | S_IWOTH)))
		return error_set(err, "%s is not a recorder's: others than root can write there",
				 path);
	*archive = (struct archive){ name, realpath(path, NULL) ?: mem_strdup(path), take_fd(&fd) };
	return 0;
}

static int no_such_recorder(const char *name, const char *parent, struct error *err)
{
	scoped_vec string_vec names = {};
	scoped_near near = { .wanted = name };

	archive_list_names(parent, &names);
	vec_for_each(other, &names) {
		near_offer(&near, *other);
		free((char *)*other);
	}
	error_format(err, 0, "there is no recorder named %s", name);
	near_hint(&near, err);
	error_hint(
		err,
		"`ctrprof status` lists them; after a reboot, one that was moved needs its --dir");
	err->code = ENOENT;
	return -1;
}

int archive_open_path(struct archive *archive, const char *name, const char *path,
		      struct error *err)
{
	if (open_at(archive, name, path, err))
		return -1;
	if (!faccessat(archive->fd, ARCHIVE_LOCK, F_OK, 0))
		return 0;
	archive_close(archive);
	error_format(err, ENOENT, "open %s/" ARCHIVE_LOCK, path);
	return -1;
}

int archive_open(struct archive *archive, const char *name, const char *parent, struct error *err)
{
	scoped_free char *link = mem_printf(REGISTRY "/%s", name);
	scoped_free char *path = (parent ? NULL : realpath(link, NULL))
					 ?: mem_printf("%s/%s", parent ?: DEFAULT_ARCHIVES, name);

	if (archive_open_path(archive, name, path, err))
		return err->code == ENOENT ? no_such_recorder(name, parent, err) : -1;
	return 0;
}

bool archive_is_removed(const struct archive *archive)
{
	return faccessat(archive->fd, ARCHIVE_LOCK, F_OK, 0) && errno == ENOENT;
}

int archive_create(struct archive *archive, const char *name, const char *parent, struct error *err)
{
	scoped_free char *path = mem_printf("%s/%s", parent ?: DEFAULT_ARCHIVES, name);

	if (!mkdir(parent ?: DEFAULT_ARCHIVES, 0755))
		chmod(parent ?: DEFAULT_ARCHIVES, 0755);
	/* Reuse an existing directory only if it is empty, because `stop` will remove it. */
	if (mkdir(path, 0700) && (errno != EEXIST || rmdir(path) || mkdir(path, 0700)))
		return error_errno(err, "make the recorder's directory %s", path);
	if (open_at(archive, name, path, err))
		return -1;

	/* Mode 0600, so that a reader cannot take the lock and block the daemon. */
	scoped_fd lock = openat(archive->fd, ARCHIVE_LOCK, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	return lock < 0 ? error_errno(err, "write to %s", path) : 0;
}

void archive_close(struct archive *archive)
{
	if (archive->path)
		fd_close(&archive->fd);
	free(take_ptr(archive->path));
}

static DIR *list(const struct archive *archive)
{
	int fd = openat(archive->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 ? fdopendir(fd) : NULL;
}

static bool is_ours(const char *file)
{
	static const char *const fixed[] = {
		ARCHIVE_LOCK, ARCHIVE_SETTINGS,	  ARCHIVE_SOCKET,
		ARCHIVE_LOG,  INTERVALS_CONSUMED, INTERVALS_DRAIN_LOCK
	};
	struct interval interval;

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		if (!strcmp(file, fixed[i]))
			return true;
	return interval_parse(file, &interval) || text_after(file, UNFINISHED) ||
	       text_after(file, ARCHIVE_PUSH_PREFIX);
}

int archive_publish(const struct archive *archive, gid_t group, struct error *err)
{
	scoped_free char *link = mem_printf(REGISTRY "/%s", archive->name);
	scoped_dir files = list(archive);
	gid_t owner = group == NO_GROUP ? 0 : group;

	/* The directory's mode controls all access. With setgid, new files inherit its group. */
	if (fchown(archive->fd, 0, owner) || fchmod(archive->fd, group == NO_GROUP ? 0700 : 02750))
		return error_errno(err, "set who may read %s", archive->path);
	for (struct dirent *entry; files && (entry = readdir(files));)
		if (is_ours(entry->d_name) &&
		    fchownat(archive->fd, entry->d_name, 0, owner, AT_SYMLINK_NOFOLLOW) &&
		    errno != ENOENT)
			return error_errno(err, "set who may read %s/%s", archive->path,
					   entry->d_name);

	if (!mkdir(REGISTRY, 0755))
		chmod(REGISTRY, 0755);
	unlink(link);
	return symlink(archive->path, link) ? error_errno(err, "register the recorder as %s", link)
					    : 0;
}

char *archive_linked_path(const char *name)
{
	scoped_free char *link = mem_printf(REGISTRY "/%s", name);
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path));

	return length < 0 ? NULL : mem_strndup(path, length);
}

void archive_remove_dead_link(const char *name)
{
	scoped_free char *link = mem_printf(REGISTRY "/%s", name);
	scoped_free char *lock = mem_printf("%s/" ARCHIVE_LOCK, link);

	if (access(lock, F_OK))
		unlink(link);
	rmdir(REGISTRY);
	rmdir(DEFAULT_ARCHIVES);
}

uint64_t archive_settings_time(const struct archive *archive)
{
	struct stat st = {};

	fstatat(archive->fd, ARCHIVE_SETTINGS, &st, 0);
	return st.st_mtim.tv_sec * SECOND + st.st_mtim.tv_nsec;
}

int archive_remove(const struct archive *archive, struct error *err)
{
	scoped_free char *link = mem_printf(REGISTRY "/%s", archive->name);
	scoped_free char *registered = realpath(link, NULL);
	scoped_dir files = list(archive);

	/* The lock file marks a store. Remove it last, so an interrupted removal can be rerun. */
	for (struct dirent *entry; files && (entry = readdir(files));)
		if (is_ours(entry->d_name) && strcmp(entry->d_name, ARCHIVE_LOCK) != 0 &&
		    unlinkat(archive->fd, entry->d_name, 0) && errno != ENOENT)
			return error_errno(err, "remove %s/%s", archive->path, entry->d_name);
	unlinkat(archive->fd, ARCHIVE_LOCK, 0);
	if (!registered || !strcmp(registered, archive->path))
		unlink(link);
	rmdir(REGISTRY);
	if (rmdir(archive->path))
		return error_errno(err, "remove %s", archive->path);
	rmdir(DEFAULT_ARCHIVES);
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static void add_names(const char *directory, string_vec *names)
{
	scoped_dir entries = opendir(directory);

	for (struct dirent *entry; entries && (entry = readdir(entries));) {
		scoped_free char *lock = mem_printf("%s/" ARCHIVE_LOCK, entry->d_name);
		bool wanted = archive_name_is_valid(entry->d_name) &&
			      (!faccessat(dirfd(entries), lock, F_OK, 0) || errno == EACCES);

		vec_for_each(name, names)
			wanted &= strcmp(*name, entry->d_name) != 0;
		if (wanted)
			vec_push(names, mem_strdup(entry->d_name));
	}
}

void archive_list_names(const char *parent, string_vec *names)
{
	if (!parent)
		add_names(REGISTRY, names);
	add_names(parent ?: DEFAULT_ARCHIVES, names);
	vec_sort(names, compare_names);
}

/* Each file has one writer at a time. Intervals share a temporary name, so that none piles up. */
int archive_write(const struct archive *archive, const char *file, const void *bytes, size_t size)
{
	struct interval interval;
	scoped_free char *temporary = interval_parse(file, &interval)
					      ? mem_strdup(UNFINISHED)
					      : mem_printf(UNFINISHED "-%s", file);
	scoped_fd fd = openat(archive->fd, temporary,
			      O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0640);

	if (fd >= 0 && !fchmod(fd, 0640) && !fs_write_all(fd, bytes, size) && !fsync(fd) &&
	    !renameat(archive->fd, temporary, archive->fd, file))
		return fsync(archive->fd);

	int saved = errno;

	unlinkat(archive->fd, temporary, 0);
	errno = saved;
	return -1;
}

int archive_read(const struct archive *archive, const char *file, struct buffer *bytes)
{
	scoped_fd fd = openat(archive->fd, file, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -1 : fs_read_fd(fd, MAX_SMALL_FILE, bytes);
}

int archive_lock(const struct archive *archive, struct error *err)
{
	scoped_fd fd = openat(archive->fd, ARCHIVE_LOCK, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return error_errno(err, "open %s/" ARCHIVE_LOCK, archive->path);
	/* A daemon that has just been killed takes a moment to release the lock. */
	for (int tries = 0; fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }); tries++) {
		if (tries < LOCK_TRIES) {
			usleep(10000);
			continue;
		}
		error_format(err, 0, "recorder %s is already running", archive->name);
		error_hint(err, "see `ctrprof status %s`, or choose another name", archive->name);
		return -1;
	}
	take_fd(&fd); /* closing it would drop the lock */
	return 0;
}

pid_t archive_daemon_pid(const struct archive *archive)
{
	scoped_fd fd = openat(archive->fd, ARCHIVE_LOCK, O_RDONLY | O_CLOEXEC);
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(fd, F_GETLK, &lock) || lock.l_type == F_UNLCK ? 0 : lock.l_pid ?: -1;
}
