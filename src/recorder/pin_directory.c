#include "recorder/pin_directory.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/fs.h"
#include "base/text.h"
#include "kernel/pins.h"
#include "kernel/sampler.h"

#define BPFFS "/sys/fs/bpf"
#define ALL_PINS BPFFS "/ctrprof"

/* bpffs has no regular files, so these notes are the targets of symlinks. */
#define NOTE_PATH "store"
#define NOTE_ID "store-id"

char *pin_directory_path(const char *name)
{
	return mem_printf(ALL_PINS "/%s", name);
}

/* The name of the first entry that starts with `prefix`, or NULL. The caller frees it. */
static char *find_entry(const char *name, const char *prefix)
{
	scoped_free char *path = pin_directory_path(name);
	scoped_dir pins = opendir(path);

	for (struct dirent *entry; pins && (entry = readdir(pins));)
		if (entry->d_name[0] != '.' && text_after(entry->d_name, prefix))
			return mem_strdup(entry->d_name);
	return NULL;
}

enum pin_state pin_directory_state(const char *name)
{
	scoped_free char *build = find_entry(name, PIN_BUILD_PREFIX);
	scoped_free char *ours = sampler_build_pin();

	return !build ? PINS_NONE : strcmp(build, ours) ? PINS_OF_ANOTHER_BUILD : PINS_OURS;
}

bool pin_directory_is_empty(const char *name)
{
	scoped_free char *any = find_entry(name, "");

	return !any;
}

void pin_directory_list_names(string_vec *names)
{
	scoped_dir all = opendir(ALL_PINS);

	for (struct dirent *entry; all && (entry = readdir(all));)
		if (archive_name_is_valid(entry->d_name) && !pin_directory_is_empty(entry->d_name))
			vec_push(names, mem_strdup(entry->d_name));
}

int pin_directory_open_map(const char *name)
{
	scoped_free char *build = find_entry(name, PIN_BUILD_PREFIX);
	scoped_free char *path = build ? mem_printf(ALL_PINS "/%s/%s", name, build) : NULL;

	return path ? pins_open(path) : -1;
}

int pin_directory_mount(struct error *err)
{
	struct statfs fs;

	if ((statfs(BPFFS, &fs) || fs.f_type != BPF_FS_MAGIC) &&
	    mount("bpf", BPFFS, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700"))
		return error_errno(err, "mount bpffs at " BPFFS);
	return 0;
}

int pin_directory_try_lock(const char *name, struct error *err)
{
	scoped_free char *path = pin_directory_path(name);

	if (mkdir(ALL_PINS, 0700) && errno != EEXIST)
		return error_errno(err, "make " ALL_PINS);

	bool exists = !mkdir(path, 0700) || errno == EEXIST;
	scoped_fd fd = exists ? fs_open(O_RDONLY | O_DIRECTORY, "%s", path) : -1;
	struct stat st;

	if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) || fstat(fd, &st))
		error_format(err, errno == ENOENT ? EAGAIN : errno, "lock %s", path);
	else if (!st.st_nlink)
		error_format(err, EAGAIN, "lock %s", path);
	else
		return take_fd(&fd);
	return -1;
}

bool pin_directory_is_locked(const char *name)
{
	scoped_fd fd = fs_open(O_RDONLY | O_DIRECTORY, ALL_PINS "/%s", name);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EAGAIN;
}

static char *read_note(const char *name, const char *note)
{
	scoped_free char *path = mem_printf(ALL_PINS "/%s/%s", name, note);
	char text[PATH_MAX];
	ssize_t length = readlink(path, text, sizeof(text));

	return length < 0 ? NULL : mem_strndup(text, length);
}

static int write_note(const char *name, const char *note, const char *text, struct error *err)
{
	scoped_free char *path = mem_printf(ALL_PINS "/%s/%s", name, note);

	unlink(path);
	return symlink(text, path) ? error_errno(err, "write %s", path) : 0;
}

/* The settings are written once for each set of pins, and `mv` keeps their mtime. */
static char *store_id(const struct archive *archive)
{
	return mem_printf("%lu", archive_settings_time(archive));
}

int pin_directory_set_store(const struct archive *archive, struct error *err)
{
	scoped_free char *id = store_id(archive);

	return write_note(archive->name, NOTE_PATH, archive->path, err)
		       ?: write_note(archive->name, NOTE_ID, id, err);
}

char *pin_directory_store_path(const char *name)
{
	return read_note(name, NOTE_PATH);
}

bool pin_directory_matches_store(const struct archive *archive)
{
	scoped_free char *noted = read_note(archive->name, NOTE_ID);
	scoped_free char *id = store_id(archive);

	return !noted || !strcmp(noted, id);
}

int pin_directory_clear(const char *name, struct error *err)
{
	scoped_free char *path = pin_directory_path(name);
	scoped_dir pins = opendir(path);

	if (!pins)
		return errno == ENOENT ? 0 : error_errno(err, "open %s", path);
	for (struct dirent *entry; (entry = readdir(pins));)
		if (entry->d_name[0] != '.' && unlinkat(dirfd(pins), entry->d_name, 0))
			return error_errno(err, "remove %s/%s", path, entry->d_name);
	return 0;
}

void pin_directory_remove_if_empty(const char *name)
{
	scoped_free char *path = pin_directory_path(name);

	rmdir(path);
	rmdir(ALL_PINS);
}
