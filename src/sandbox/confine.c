#include "sandbox/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "elf/info.h"

#define NOBODY 65534

int sandbox_drop_privileges(struct error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	/* Without CAP_SETUID the ids stay, and the filter alone keeps them from being used. */
	if (!setgroups(0, NULL) && !setresgid(NOBODY, NOBODY, NOBODY) &&
	    setresuid(NOBODY, NOBODY, NOBODY) && errno != EPERM)
		return error_errno(err, "become the user nobody");
	if (syscall(SYS_capset, &header, none))
		return error_errno(err, "drop capabilities");
	/* It holds other users' files: nobody may trace it or read its core. */
	if (prctl(PR_SET_DUMPABLE, 0))
		return error_errno(err, "make the process private");
	return 0;
}

static int limit_memory(struct error *err)
{
	struct rlimit limit;

	getrlimit(RLIMIT_DATA, &limit);
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, MAX_WORKER_MEMORY);
	return setrlimit(RLIMIT_DATA, &limit) ? error_errno(err, "limit the worker's memory") : 0;
}

static int add_rules(scmp_filter_ctx filter)
{
	static const int allowed[] = {
		SCMP_SYS(read),	      SCMP_SYS(write),
		SCMP_SYS(pread64),    SCMP_SYS(pwrite64),
		SCMP_SYS(recvmsg),    SCMP_SYS(close),
		SCMP_SYS(lseek),      SCMP_SYS(fstat),
		SCMP_SYS(brk),	      SCMP_SYS(munmap),
		SCMP_SYS(mremap),     SCMP_SYS(madvise),
		SCMP_SYS(futex),      SCMP_SYS(sysinfo),
		SCMP_SYS(exit_group), SCMP_SYS(restart_syscall),
	};
	int failure = 0;

	for (size_t i = 0; i < ARRAY_SIZE(allowed) && !failure; i++)
		failure = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
	return failure ?:
		       seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
					SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)) ?:
		       seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
					SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0)) ?:
		       /* glibc's fstat() */
		       seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(newfstatat), 1,
					SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH, 0));
}

/* Other calls fail and do not kill, since libdw tries to open files that DWARF names. */
static int load_filter(struct error *err)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EACCES));
	int failure = filter ? add_rules(filter) ?: seccomp_load(filter) : -ENOMEM;

	seccomp_release(filter);
	errno = -failure;
	return failure ? error_errno(err, "load the worker's seccomp filter") : 0;
}

int sandbox_enter(struct error *err)
{
	if (limit_memory(err) || sandbox_drop_privileges(err))
		return -1;
	/* After the change of user, which clears it. A hung worker must not outlive ctrprof. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return load_filter(err);
}
