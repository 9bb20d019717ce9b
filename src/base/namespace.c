#include "base/namespace.h"

#include <string.h>

static const char *const names[NAMESPACE_TYPES] = {
	"cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts",
};

const char *namespace_type_name(enum namespace_type type)
{
	return names[type];
}

int namespace_type_parse(const char *name, size_t length)
{
	for (int type = 0; type < NAMESPACE_TYPES; type++)
		if (strlen(names[type]) == length && !memcmp(names[type], name, length))
			return type;
	return -1;
}
