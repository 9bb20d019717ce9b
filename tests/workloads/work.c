/* work MODE MS [ARGUMENT...]: workloads whose profiles are known. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <linux/bpf.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static long ms;
static char **arguments;

/* Aligned alike, so that each runs its loop at the same speed. */
#define SHARE(name)                                                                                \
	static NAMED __attribute__((aligned(64))) void name(long rounds)                           \
	{                                                                                          \
		SPIN(rounds);                                                                      \
	}

SHARE(half)
SHARE(three_tenths)
SHARE(fifth)

/* In steps of about a sampling period or more, so that the split is even within a short run. */
static NAMED void split(void)
{
	FOR_MS(ms) {
		half(5L * ROUND);
		three_tenths(3L * ROUND);
		fifth(2L * ROUND);
	}
}

static void branch(uint32_t path, int depth);

#define FORK_IN_THE_ROAD(name)                                                                     \
	static NAMED void name(uint32_t path, int depth)                                           \
	{                                                                                          \
		branch(path, depth);                                                               \
	}

FORK_IN_THE_ROAD(north)
FORK_IN_THE_ROAD(east)
FORK_IN_THE_ROAD(south)
FORK_IN_THE_ROAD(west)

static inline __attribute__((always_inline)) void branch(uint32_t path, int depth)
{
	static void (*const ways[])(uint32_t, int) = { north, east, south, west };

	if (depth)
		ways[path & 3](path >> 2, depth - 1);
	else
		SPIN(ROUND / 100);
}

/* Nearly every sample has a stack of its own. */
static NAMED void distinct(void)
{
	FOR_MS(ms)
		for (int i = 0; i < 100; i++)
			branch(random(), 14);
}

static NAMED void in_child(void)
{
	SPIN(ROUND);
}

/* MS is the number of forks. */
static NAMED void forks(void)
{
	for (long i = 0; i < ms; i++) {
		if (!fork()) {
			in_child();
			_exit(0);
		}
		wait(NULL);
	}
}

static NAMED void before(void)
{
	FOR_MS(ms)
		SPIN(ROUND);
}

static NAMED void load(void)
{
	before();

	void (*entry)(long) = dlsym(dlopen(arguments[0], RTLD_NOW), "library_entry");

	entry(ms);
}

static NAMED void replace(void)
{
	before();
	execv(arguments[0], arguments);
}

/* The symbol's bytes are made hostile after linking. */
static NAMED void HOSTILE_SYMBOL_PLACEHOLDER(void)
{
	FOR_MS(ms)
		SPIN(ROUND);
}

static NAMED void hostile(void)
{
	prctl(PR_SET_NAME, "a;b<&\033[31m\xff\n\"z");
	HOSTILE_SYMBOL_PLACEHOLDER();
}

static NAMED void *survivor(void *unused)
{
	before();
	return NULL;
}

/* The main thread ends, and takes the process's /proc entries with it. */
static NAMED void headless(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, survivor, NULL);
	syscall(SYS_exit, 0);
}

/* Spends its time in a BPF program of its own, which counts down and drops the packet. */
static NAMED void in_bpf(void)
{
	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 4000 },
		{ .code = BPF_ALU64 | BPF_SUB | BPF_K, .imm = 1 },
		{ .code = BPF_JMP | BPF_JNE | BPF_K, .off = -2 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr program = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
					  .prog_name = "count_down" };
	static union bpf_attr run;
	static char packet[64];

	/* Before 5.11 it would count against this limit, along with all of ctrprof's maps. */
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	program.insns = (uintptr_t)code;
	program.insn_cnt = sizeof(code) / sizeof(*code);
	program.license = (uintptr_t) "";
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program));
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 1000;
	FOR_MS(ms)
		syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run));
}

/* Sends datagrams to a socket of its own on loopback, or to a dummy device's network. */
static NAMED void datagrams(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int in = socket(AF_INET, SOCK_DGRAM, 0), out = socket(AF_INET, SOCK_DGRAM, 0);
	socklen_t size = sizeof(address);

	if (bind(in, (struct sockaddr *)&address, size) ||
	    getsockname(in, (struct sockaddr *)&address, &size))
		exit(1);
	if (arguments[0])
		inet_pton(AF_INET, arguments[0], &address.sin_addr);
	FOR_MS(ms)
		sendto(out, "", 1, 0, (struct sockaddr *)&address, size);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "split", split },	    { "distinct", distinct },
		{ "forks", forks },	    { "load", load },
		{ "replace", replace },	    { "hostile", hostile },
		{ "headless", headless },   { "bpf", in_bpf },
		{ "datagrams", datagrams }, {},
	};

	if (argc < 3)
		return 2;
	ms = strtol(argv[2], NULL, 10);
	arguments = argv + 3;
	return RUN_MODE(modes, argv[1]);
}
