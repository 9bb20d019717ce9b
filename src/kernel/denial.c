#include "kernel/denial.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/fs.h"
#include "kernel/features.h"
#include "kernel/privilege.h"

#define NO_SUCH_COMMAND 1000

/* Takes the result of a call whose arguments are invalid: only a filter answers anything else. */
static bool was_filtered(long result)
{
	return result < 0 && errno != EINVAL && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER;
}

static void explain_seccomp(const char *call, struct error *err)
{
	error_hint(
		err,
		"a seccomp profile forbids %s(): grant CAP_SYS_ADMIN, for which container runtimes' default profiles allow it, or run unconfined",
		call);
}

/* An SELinux label has colons, and an AppArmor one ends with its mode. */
static bool explain_security_module(const char *call, struct error *err)
{
	scoped_buffer label = {};

	if (fs_read(&label, "/proc/self/attr/current"))
		return false;
	label.items[strcspn(label.items, "\n")] = '\0';
	if (strstr(label.items, " (enforce)"))
		error_hint(err, "the AppArmor profile %s may forbid %s(): run unconfined",
			   label.items, call);
	else if (strchr(label.items, ':') && !strstr(label.items, ":unconfined_t:") &&
		 !strstr(label.items, ":spc_t:"))
		error_hint(
			err,
			"SELinux may forbid %s() to %s: in a pod, set seLinuxOptions.type to spc_t",
			call, label.items);
	else
		return false;
	return true;
}

/* libbpf has lifted the limit, if it was allowed to. */
static bool explain_locked_memory(struct error *err)
{
	struct rlimit limit;

	if (err->code != EPERM || !features_maps_are_locked_memory() ||
	    getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return false;
	error_hint(
		err,
		"before Linux 5.11, BPF maps count against `ulimit -l`, which is %lu KiB: grant CAP_SYS_RESOURCE",
		limit.rlim_cur / KIB);
	return true;
}

void denial_explain_bpf(struct error *err)
{
	bool is_denied = err->code == EPERM || err->code == EACCES;

	if (privilege_own_user_namespace())
		error_hint(
			err,
			"capabilities in a user namespace do not count: ctrprof needs the host's user namespace");
	else if (was_filtered(syscall(SYS_bpf, NO_SUCH_COMMAND, NULL, 0)))
		explain_seccomp("bpf", err);
	else if (features_kernel_is_too_old())
		error_hint(err,
			   "this kernel is too old: ctrprof needs the BPF of Linux 5.10 or later");
	else if (features_kernel_is_locked_down())
		error_hint(
			err,
			"kernel lockdown forbids BPF to read kernel memory: boot with lockdown=integrity");
	else if (!explain_locked_memory(err) && !(is_denied && explain_security_module("bpf", err)))
		error_hint(err, "run again with -v for the kernel's reasons");
}

void denial_explain_perf(struct error *err)
{
	long paranoid = kernel_setting("perf_event_paranoid", 0);

	if (was_filtered(syscall(SYS_perf_event_open, NULL, 0, 0, -1, -1L)))
		explain_seccomp("perf_event_open", err);
	else if (err->code != EACCES && err->code != EPERM)
		return;
	/* Debian's and Ubuntu's kernels add levels that CAP_PERFMON does not pass. */
	else if (paranoid > 2 && !privilege_holds(CAP_SYS_ADMIN))
		error_hint(
			err,
			"kernel.perf_event_paranoid is %ld, which needs CAP_SYS_ADMIN: grant that, or run `sysctl kernel.perf_event_paranoid=2`",
			paranoid);
	else
		explain_security_module("perf_event_open", err);
}
