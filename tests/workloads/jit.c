/* jit MODE MS: a JIT of one function, which calls back into C, and is made again under another
 * name. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const uint8_t instructions[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
static long ms;
static int fd;

static NAMED void in_c(void)
{
	FOR_MS(ms)
		SPIN(ROUND);
}

static NAMED void in_c_again(void)
{
	in_c();
}

/* The second name comes when the first one's samples have long been named. */
static NAMED void run(void (*announce)(void *code, const char *name))
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*call)(void (*)(void)) = memcpy(code, instructions, sizeof(instructions));

	announce(code, "first;<name> 1");
	call(in_c);
	usleep(1500000);
	announce(code, "second name");
	call(in_c_again);
}

static int create(const char *format)
{
	char path[64];

	snprintf(path, sizeof(path), format, getpid());
	return open(path, O_RDWR | O_CREAT | O_NONBLOCK, 0600);
}

static void write_line(void *code, const char *name)
{
	dprintf(fd, "not a line\n%lx %zx %s\n", (uintptr_t)code, sizeof(instructions), name);
}

static NAMED void map(void)
{
	fd = create("/tmp/perf-%d.map");
	run(write_line);
}

static void write_record(void *code, const char *name)
{
	uint64_t size = 56 + strlen(name) + 1;
	uint64_t words[] = { size << 32,	   0, 0, (uintptr_t)code, (uintptr_t)code,
			     sizeof(instructions), 0 };

	if (write(fd, words, sizeof(words)) < 0 || write(fd, name, strlen(name) + 1) < 0)
		exit(1);
}

static NAMED void dump(void)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof(header) };

	fd = create("/jit-%d.dump");
	if (write(fd, header, sizeof(header)) < 0 ||
	    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		exit(1);
	run(write_record);
}

static void say_nothing(void *code, const char *name)
{
}

static NAMED void silent(void)
{
	run(say_nothing);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "map", map }, { "dump", dump }, { "silent", silent }, {}
	};

	if (argc < 3)
		return 2;
	ms = strtol(argv[2], NULL, 10);
	return RUN_MODE(modes, argv[1]);
}
