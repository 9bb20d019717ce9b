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

#define NOBODY 65534
#define BIT(capability) (1UL << (capability))

static uint64_t held_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	syscall(SYS_capget, &header, sets);
	return (uint64_t)sets[1].effective << 32 | sets[0].effective;
}

static int keep_capabilities(uint64_t kept, struct error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
		{ .effective = kept, .permitted = kept },
		{ .effective = kept >> 32, .permitted = kept >> 32 },
	};

	/* Without the second, root would get them all back by executing something. */
	if (syscall(SYS_capset, &header, sets) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return error_errno(err, "drop capabilities");
	return 0;
}

int confine_opener(struct error *err)
{
	uint64_t held = held_capabilities();
	uint64_t needed =
		BIT(CAP_SYS_PTRACE) | BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_CHECKPOINT_RESTORE);

	/* Broader ones stand in where ctrprof was given only those. */
	if (!(held & BIT(CAP_DAC_READ_SEARCH)))
		needed |= BIT(CAP_DAC_OVERRIDE);
	if (!(held & BIT(CAP_CHECKPOINT_RESTORE)))
		needed |= BIT(CAP_SYS_ADMIN);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return keep_capabilities(held & needed, err);
}

int confine_launcher(struct error *err)
{
	return keep_capabilities(held_capabilities() &
					 (BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_DAC_OVERRIDE) |
					  BIT(CAP_SETUID) | BIT(CAP_SETGID) | BIT(CAP_KILL)),
				 err);
}

static bool become(uid_t uid, gid_t gid)
{
	return !setgroups(0, NULL) && !setresgid(gid, gid, gid) && !setresuid(uid, uid, uid);
}

int confine_as_user(uid_t uid, gid_t gid, struct error *err)
{
	if (!become(uid, gid) && (uid != geteuid() || gid != getegid()))
		return error_errno(err, "become user %u", uid);
	return keep_capabilities(0, err);
}

int confine_as_nobody(struct error *err)
{
	/* Without CAP_SETUID the ids stay, and the filter alone keeps them from being used. */
	if (!become(NOBODY, NOBODY) && errno != EPERM && errno != EINVAL)
		return error_errno(err, "become the user nobody");
	if (keep_capabilities(0, err))
		return -1;
	/* It holds other users' files: nobody may trace it or read its core. */
	if (prctl(PR_SET_DUMPABLE, 0))
		return error_errno(err, "make the process private");
	return 0;
}

static int limit_memory(struct error *err)
{
	struct rlimit limit;

	getrlimit(RLIMIT_DATA, &limit);
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, MAX_PARSER_MEMORY);
	return setrlimit(RLIMIT_DATA, &limit) ? error_errno(err, "limit a parser's memory") : 0;
}

void confine_memory(uint64_t size)
{
	struct rlimit limit;

	getrlimit(RLIMIT_DATA, &limit);
	limit.rlim_cur = MIN(limit.rlim_max, size);
	setrlimit(RLIMIT_DATA, &limit);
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
		SCMP_SYS(sendmsg),    SCMP_SYS(getrandom),
		SCMP_SYS(ppoll),
	};
	int failure = 0;

	for (size_t i = 0; i < ARRAY_SIZE(allowed) && !failure; i++)
		failure = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
	return failure ?:
		       seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
					SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)) ?:
		       seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
					SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0)) ?:
		       seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(prlimit64), 2,
					SCMP_A0(SCMP_CMP_EQ, 0, 0), SCMP_A1(SCMP_CMP_EQ, RLIMIT_DATA, 0)) ?:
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
	return failure ? error_errno(err, "load a parser's seccomp filter") : 0;
}

int confine_parser(struct error *err)
{
	if (limit_memory(err) || confine_as_nobody(err))
		return -1;
	/* After the change of user, which clears it. A hung parser must not outlive ctrprof. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return load_filter(err);
}
