#include "kernel/privilege.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/fs.h"
#include "base/log.h"

/* The initial namespaces' inode numbers are ABI. */
#define HOST_PID_NAMESPACE 0xeffffffc
#define HOST_USER_NAMESPACE 0xeffffffd

const struct capability capabilities[] = {
	{ "CAP_BPF", CAP_BPF, true, true, "load BPF programs" },
	{ "CAP_PERFMON", CAP_PERFMON, true, true, "sample all CPUs" },
	{ "CAP_SYS_PTRACE", CAP_SYS_PTRACE, false, false,
	  "reach other processes' files and namespaces" },
	{ "CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, false, false,
	  "read other users' files and find cgroups by id" },
	{ "CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, false, true,
	  "open programs that were deleted or replaced" },
	{},
};

static bool holds(int number)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(number)].effective & CAP_TO_MASK(number));
}

bool capability_is_held(const struct capability *capability)
{
	return holds(capability->number) || (capability->admin_will_do && holds(CAP_SYS_ADMIN));
}

int privilege_check(struct error *err)
{
	scoped_buffer missing = {};

	for (const struct capability *cap = capabilities; cap->name; cap++)
		if (cap->essential && !capability_is_held(cap))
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
		if (!capability_is_held(cap))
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

int privilege_check_kernel(struct error *err)
{
	struct utsname system;
	char *rest;

	uname(&system);

	long major = strtol(system.release, &rest, 10),
	     minor = strtol(rest + (*rest == '.'), NULL, 10);

	if (major > 6 || (major == 6 && minor >= 1))
		return 0;
	error_format(err, 0, "Linux %s is too old", system.release);
	error_hint(err, "ctrprof needs Linux 6.1 or later");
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

long kernel_setting(const char *name, long otherwise)
{
	scoped_buffer text = {};

	return fs_read(&text, "/proc/sys/kernel/%s", name) ? otherwise
							   : strtol(text.items, NULL, 10);
}

void privilege_explain_bpf(struct error *err)
{
	scoped_buffer lockdown = {};
	struct error old;

	if (own_namespace("/proc/self/ns/user", HOST_USER_NAMESPACE))
		error_hint(
			err,
			"capabilities in a user namespace do not count: ctrprof needs the host's user namespace");
	else if (privilege_check_kernel(&old))
		error_hint(err, "%s", old.text);
	else if (!fs_read(&lockdown, "/sys/kernel/security/lockdown") &&
		 strstr(lockdown.items, "[confidentiality]"))
		error_hint(
			err,
			"kernel lockdown forbids BPF to read kernel memory: boot with lockdown=integrity");
	else if (err->code == EPERM || err->code == ENOSYS)
		error_hint(
			err,
			"a seccomp profile or security module may forbid bpf(): in a container, run unconfined");
	else
		error_hint(err, "run again with -v for the kernel's reasons");
}

void privilege_explain_perf(struct error *err)
{
	long paranoid = kernel_setting("perf_event_paranoid", 0);

	if (err->code != EACCES && err->code != EPERM)
		return;
	/* Debian's and Ubuntu's kernels add levels that CAP_PERFMON does not pass. */
	if (paranoid > 2 && !holds(CAP_SYS_ADMIN))
		error_hint(
			err,
			"kernel.perf_event_paranoid is %ld, which needs CAP_SYS_ADMIN: grant that, or run `sysctl kernel.perf_event_paranoid=2`",
			paranoid);
	else
		error_hint(
			err,
			"a seccomp profile or security module may forbid perf_event_open(): in a container, run unconfined");
}
