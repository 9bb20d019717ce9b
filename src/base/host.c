#include "base/host.h"

#include "base/fs.h"

static const char *given;

void host_set_root(const char *path)
{
	given = path;
}

int host_open_root(void)
{
	int root = fs_open(O_PATH | O_DIRECTORY, "%s", given ?: "/proc/1/root");

	return root >= 0 || given ? root : fs_open(O_PATH | O_DIRECTORY, "/host");
}
