#include "kernel/privilege.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/fs.h"
#include "base/log.h"

/* The initial namespaces' inode numbers are ABI. */
#define HOST_PID_NAMESPACE 0xeffffffc
#define HOST_USER_NAMESPACE 0xeffffffd

const struct capability capabilities[] = {
	{ "CAP_BPF", CAP_BPF, NEEDED_TO_SAMPLE, true, "load BPF programs" },
	{ "CAP_PERFMON", CAP_PERFMON, NEEDED_TO_SAMPLE, true, "sample all CPUs" },
	{ "CAP_SYS_PTRACE", CAP_SYS_PTRACE, NEEDED_FOR_NAMES, false,
	  "reach other processes' files and namespaces" },
	{ "CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, NEEDED_FOR_NAMES, false,
	  "read other users' files and find cgroups by id" },
	{ "CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, NEEDED_FOR_NAMES, true,
	  "open programs that were deleted or replaced" },
	{ "CAP_SETUID", CAP_SETUID, NEEDED_RARELY, false, "run parsers as the user nobody" },
	{ "CAP_SETGID", CAP_SETGID, NEEDED_RARELY, false, "run parsers in nobody's group" },
	{ "CAP_KILL", CAP_KILL, NEEDED_RARELY, false, "end a parser that hangs" },
	{ "CAP_SYS_NICE", CAP_SYS_NICE, NEEDED_RARELY, false,
	  "open a short-lived container's files in time on a busy machine" },
	{},
};

bool privilege_holds(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

bool capability_is_held(const struct capability *capability)
{
	return privilege_holds(capability->number) ||
	       (capability->admin_will_do && privilege_holds(CAP_SYS_ADMIN));
}

int privilege_check(struct error *err)
{
	scoped_buffer missing = {};

	for (const struct capability *cap = capabilities; cap->name; cap++)
		if (cap->need == NEEDED_TO_SAMPLE && !capability_is_held(cap))
			buffer_printf(&missing, "%s%s (to %s)", missing.count ? " and " : "",
				      cap->name, cap->purpose);
	if (missing.count) {
		error_format(err, 0, "cannot sample without %s", missing.items);
		error_hint(
			err,
			"run it as root (sudo ctrprof ...), or grant the capability; `ctrprof doctor` lists all that it uses");
		return -1;
	}
	for (const struct capability *cap = capabilities; cap->name; cap++)
		if (cap->need == NEEDED_FOR_NAMES && !capability_is_held(cap))
			log_warning("without %s, ctrprof cannot %s; names may be missing",
				    cap->name, cap->purpose);
	return 0;
}

int privilege_check_btf(struct error *err)
{
	struct stat st;

	if (!stat(KERNEL_BTF, &st) && st.st_size)
		return 0;
	error_format(err, 0, "the kernel has no BTF: %s is missing", KERNEL_BTF);
	error_hint(
		err,
		"boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, as the large distributions' are; in a container, mount /sys");
	return -1;
}

static unsigned int own_namespace(const char *path, unsigned int hosts)
{
	struct stat st;

	return stat(path, &st) || st.st_ino == hosts ? 0 : st.st_ino;
}

unsigned int privilege_own_pid_namespace(void)
{
	return own_namespace("/proc/self/ns/pid", HOST_PID_NAMESPACE);
}

unsigned int privilege_own_user_namespace(void)
{
	return own_namespace("/proc/self/ns/user", HOST_USER_NAMESPACE);
}

long kernel_setting(const char *name, long otherwise)
{
	scoped_buffer text = {};

	return fs_read(&text, "/proc/sys/kernel/%s", name) ? otherwise
							   : strtol(text.items, NULL, 10);
}
