#include "container/pod_logs.h"

#include "base/fs.h"
#include "base/text.h"
#include "container/layout.h"

#define POD_LOGS "/var/log/pods"

/* The kubelet mounts pods/UID/containers/NAME/RANDOM for the termination message. */
char *pod_container_in_mounts(const char *mountinfo, const char *uid)
{
	scoped_free char *before = mem_printf("/%s/containers/", uid);
	const char *found = strstr(mountinfo, before);

	if (!found)
		return NULL;
	found += strlen(before);

	size_t length = strspn(found, "abcdefghijklmnopqrstuvwxyz0123456789-");

	return length && found[length] == '/' ? mem_strndup(found, length) : NULL;
}

static void read_container(pid_t pid, const char *uid, struct metadata *metadata)
{
	scoped_buffer mounts = {};

	if (pid <= 0 || fs_read(&mounts, "/proc/%d/mountinfo", pid))
		return;

	scoped_free char *name = pod_container_in_mounts(mounts.items, uid);

	metadata_fill(&metadata->name, name);
}

/* Each is NAMESPACE_POD_UID, and none of the three can have an underscore. */
static bool read_directory_name(char *rest, const char *uid, struct metadata *metadata)
{
	const char *kube_namespace = strsep(&rest, "_"), *pod = strsep(&rest, "_");

	if (!rest || strcmp(rest, uid) != 0)
		return false;
	metadata_fill(&metadata->kube_namespace, kube_namespace);
	metadata_fill(&metadata->pod, pod);
	return true;
}

bool pod_logs_read(int root, const char *cgroup, pid_t pid, struct metadata *metadata)
{
	scoped_free char *uid = layout_pod_uid(cgroup);
	scoped_dir pods = uid ? fs_list_in_root(root, POD_LOGS) : NULL;

	for (struct dirent *entry; pods && (entry = readdir(pods));) {
		if (read_directory_name(entry->d_name, uid, metadata)) {
			read_container(pid, uid, metadata);
			return true;
		}
	}
	return false;
}
