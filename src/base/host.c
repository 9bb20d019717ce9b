#include "base/host.h"

#include <sys/stat.h>

#include "base/fs.h"

static const char *given;

void host_set_root(const char *path)
{
	given = path;
}

const char *host_given_root(void)
{
	return given;
}

int host_open_root(void)
{
	int root = fs_open(O_PATH | O_DIRECTORY, "%s", given ?: "/proc/1/root");

	return root >= 0 || given ? root : fs_open(O_PATH | O_DIRECTORY, "/host");
}

/* It asks no file server, which may not answer. */
static bool is_same_directory(int a, int b)
{
	struct statx first, second;

	return !statx(a, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &first) &&
	       !statx(b, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &second) &&
	       first.stx_ino == second.stx_ino && first.stx_dev_major == second.stx_dev_major &&
	       first.stx_dev_minor == second.stx_dev_minor;
}

int host_open_other_root(void)
{
	scoped_fd own = fs_open(O_PATH | O_DIRECTORY, "/");
	scoped_fd host = host_open_root();

	return is_same_directory(own, host) ? -1 : take_fd(&host);
}

const char *host_name(char name[HOST_NAME_SIZE])
{
	snprintf(name, HOST_NAME_SIZE, "%s", getenv("CTRPROF_HOST") ?: "");
	if (!*name)
		gethostname(name, HOST_NAME_SIZE);
	return name;
}

bool host_is_root(int directory)
{
	scoped_fd own = fs_open(O_PATH | O_DIRECTORY, "/");
	scoped_fd first = fs_open(O_PATH | O_DIRECTORY, "/proc/1/root");
	scoped_fd host = given || first < 0 ? host_open_root() : -1;

	return is_same_directory(directory, own) || is_same_directory(directory, first) ||
	       is_same_directory(directory, host);
}
