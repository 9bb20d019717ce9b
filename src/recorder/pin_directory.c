#include "recorder/pin_directory.h"

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "kernel/pins.h"
#include "kernel/sampler.h"

#define BPFFS "/sys/fs/bpf"
#define ALL_PINS BPFFS "/ctrprof"

char *pin_directory_path(const char *name)
{
	return mem_printf(ALL_PINS "/%s", name);
}

enum pin_state pin_directory_state(const char *name)
{
	scoped_free char *path = pin_directory_path(name);
	scoped_free char *ours = sampler_build_pin();
	scoped_dir pins = opendir(path);

	for (struct dirent *entry; pins && (entry = readdir(pins));)
		if (text_after(entry->d_name, PIN_BUILD_PREFIX))
			return strcmp(entry->d_name, ours) ? PINS_OF_ANOTHER_BUILD : PINS_OURS;
	return PINS_NONE;
}

int pin_directory_create(const char *name, struct error *err)
{
	scoped_free char *path = pin_directory_path(name);
	struct statfs fs;

	if ((statfs(BPFFS, &fs) || fs.f_type != BPF_FS_MAGIC) &&
	    mount("bpf", BPFFS, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700"))
		return error_errno(err, "mount bpffs at " BPFFS);
	if (pin_directory_remove(name, err))
		return -1;
	if ((mkdir(ALL_PINS, 0700) && errno != EEXIST) || mkdir(path, 0700))
		return error_errno(err, "make %s", path);
	return 0;
}

int pin_directory_remove(const char *name, struct error *err)
{
	scoped_free char *path = pin_directory_path(name);
	scoped_dir pins = opendir(path);

	if (!pins)
		return errno == ENOENT ? 0 : error_errno(err, "open %s", path);
	for (struct dirent *entry; (entry = readdir(pins));)
		if (entry->d_name[0] != '.' && unlinkat(dirfd(pins), entry->d_name, 0))
			return error_errno(err, "remove %s/%s", path, entry->d_name);
	if (rmdir(path))
		return error_errno(err, "remove %s", path);
	rmdir(ALL_PINS);
	return 0;
}
