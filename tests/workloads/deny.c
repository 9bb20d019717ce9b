/*
 * deny CALL ERRNO FIRST COMMAND...: runs the command under a seccomp filter that fails bpf or
 * perf_event_open. FIRST limits that to calls with this first argument, unless it is "any".
 */
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (argc < 5 ||
	    seccomp_rule_add(filter, SCMP_ACT_ERRNO(strtoul(argv[2], NULL, 10)),
			     seccomp_syscall_resolve_name(argv[1]), strcmp(argv[3], "any") != 0,
			     SCMP_A0_32(SCMP_CMP_EQ, strtoul(argv[3], NULL, 10), 0)) ||
	    seccomp_load(filter)) {
		fputs("usage: deny CALL ERRNO FIRST COMMAND...\n", stderr);
		return 2;
	}
	execvp(argv[4], argv + 4);
	perror(argv[4]);
	return 127;
}
