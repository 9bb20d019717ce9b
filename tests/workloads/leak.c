/*
 * Holds known amounts of memory in known functions. Each argument is a step, STEP or STEP=MIB, and
 * they run in order. It then prints "ready" and stays, unless the last step is "exit".
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <unistd.h>

#define MIB (1UL << 20)
#define PIECE (256UL << 10)
#define HUGE_PAGE (2 * MIB)
#define NOINLINE __attribute__((noinline))

static char *last; /* the mapping that the next step works on */
static size_t last_size;
static char line[PIECE]; /* what the log is made of */

static void check(int is_done, const char *what)
{
	if (!is_done) {
		perror(what);
		exit(1);
	}
}

static char *map(size_t size, int flags, int advice)
{
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	check(start != MAP_FAILED, "mmap");
	madvise(start, size, advice);
	return start;
}

static char *map_small(size_t size)
{
	return map(size, MAP_PRIVATE, MADV_NOHUGEPAGE);
}

static inline __attribute__((always_inline)) void touch(volatile char *start, size_t size)
{
	for (size_t at = 0; at < size; at += 4096)
		start[at] = 1;
}

static NOINLINE void leak_large(void)
{
	touch(map_small(3 * MIB), 3 * MIB);
}

static NOINLINE void leak_small(void)
{
	touch(map_small(MIB), MIB);
}

static NOINLINE void use_scratch(size_t size)
{
	char *start = map_small(size);

	touch(start, size);
	munmap(start, size);
}

/* Two leaks of 3 to 1, beside a scratch buffer that turns over ten times as much as both. */
static NOINLINE void mix(size_t size)
{
	for (size_t done = 0; done < size; done += 4 * MIB) {
		leak_large();
		use_scratch(20 * MIB);
		leak_small();
		use_scratch(20 * MIB);
	}
}

static NOINLINE void keep_request(size_t size)
{
	char *request = malloc(size);

	check(request != NULL, "malloc");
	touch(request, size);
	last = request;
}

/* At 20 MiB a second. */
static NOINLINE void grow(size_t size)
{
	for (size_t done = 0; done < size; done += PIECE) {
		keep_request(PIECE);
		usleep(12500);
	}
}

static NOINLINE void fill_anon(size_t size)
{
	touch(last = map_small(size), last_size = size);
}

static NOINLINE void fill_huge(size_t size)
{
	last = map(size + HUGE_PAGE, MAP_PRIVATE, MADV_HUGEPAGE);
	last += -(size_t)last % HUGE_PAGE;
	touch(last, last_size = size);
}

static NOINLINE void fill_shared(size_t size)
{
	touch(last = map(size, MAP_SHARED, MADV_NORMAL), last_size = size);
}

/* Of each huge page, which must be split for that, it gives back the second half. */
static NOINLINE void halve(size_t size)
{
	for (size_t at = 0; at < last_size; at += HUGE_PAGE) {
		madvise(last + at, 4096, MADV_COLD);
		madvise(last + at + MIB, MIB, MADV_DONTNEED);
	}
}

static NOINLINE void page_out(size_t size)
{
	check(!madvise(last, size, MADV_PAGEOUT), "madvise");
}

static NOINLINE void retouch(size_t size)
{
	touch(last, size);
}

/* khugepaged will make huge pages of it. */
static NOINLINE void join(size_t size)
{
	check(!madvise(last, last_size, MADV_HUGEPAGE), "madvise");
}

/*
 * Shared pages go first. An interrupt frees the page tables soon after munmap, and BPF would not
 * see that while it is busy with another free.
 */
static NOINLINE void unmap(size_t size)
{
	madvise(last, last_size, MADV_REMOVE);
	munmap(last, last_size);
}

/* The child stays, with its own copy of that much. */
static NOINLINE void copy_on_write(size_t size)
{
	int ends[2];
	char byte = 0;

	check(!pipe(ends), "pipe");
	if (fork()) {
		check(read(ends[0], &byte, 1) == 1, "read");
		return;
	}
	touch(last, size);
	check(write(ends[1], &byte, 1) == 1, "write");
	pause();
}

static NOINLINE void write_log(size_t size)
{
	int fd = open("/tmp/log", O_WRONLY | O_CREAT | O_APPEND, 0600);

	for (size_t done = 0; done < size; done += sizeof(line))
		check(write(fd, line, sizeof(line)) == sizeof(line), "write");
	close(fd);
}

/* Over and over, until it has read that much. */
static NOINLINE void read_data(size_t size)
{
	static char block[PIECE];
	int fd = open("/tmp/log", O_RDONLY);

	check(fd >= 0 && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), "open");
	for (size_t done = 0; done < size; done += sizeof(block))
		if (read(fd, block, sizeof(block)) <= 0)
			lseek(fd, 0, SEEK_SET);
	close(fd);
}

/* Reads through a mapping of the file, for ever. */
static NOINLINE void thrash(size_t size)
{
	int fd = open("/tmp/log", O_RDONLY);
	volatile char *start = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	check(start != MAP_FAILED && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), "mmap");
	puts("thrashing");
	for (size_t at = 0;; at = (at + 4096) % size)
		(void)start[at];
}

/* Every other page is given back, which leaves compaction much to do. */
static NOINLINE void fill_holes(size_t size)
{
	touch(last = map_small(2 * size), last_size = 2 * size);
	for (size_t at = 0; at < last_size; at += 2UL * getpagesize())
		madvise(last + at, getpagesize(), MADV_DONTNEED);
}

/* Pipes' buffers are the kernel's memory. */
static NOINLINE void fill_pipes(size_t size)
{
	static char bytes[MIB];
	int ends[2];

	for (size_t done = 0; done < size; done += MIB)
		check(!pipe(ends) && fcntl(ends[1], F_SETPIPE_SZ, MIB) > 0 &&
			      write(ends[1], bytes, MIB) == MIB,
		      "fill a pipe");
}

/* Until the file /go is there, which it removes. */
static NOINLINE void await_gate(size_t size)
{
	puts("waiting");
	while (unlink("/go"))
		usleep(10000);
}

static NOINLINE void leave(size_t size)
{
	exit(0);
}

static const struct {
	const char *name;
	void (*run)(size_t size);
} steps[] = {
	{ "mix", mix },
	{ "grow", grow },
	{ "anon", fill_anon },
	{ "huge", fill_huge },
	{ "shared", fill_shared },
	{ "halve", halve },
	{ "pageout", page_out },
	{ "unmap", unmap },
	{ "cow", copy_on_write },
	{ "write", write_log },
	{ "pipes", fill_pipes },
	{ "gate", await_gate },
	{ "read", read_data },
	{ "holes", fill_holes },
	{ "retouch", retouch },
	{ "join", join },
	{ "thrash", thrash },
	{ "exit", leave },
	{},
};

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	touch(line, sizeof(line)); /* or write_log would hold its page table */
	for (int i = 1; i < argc; i++) {
		char *size = argv[i];
		const char *name = strsep(&size, "=");
		int step = 0;

		while (steps[step].name && strcmp(steps[step].name, name) != 0)
			step++;
		check(steps[step].name != NULL, name);
		steps[step].run(size ? strtoul(size, NULL, 10) * MIB : 0);
	}
	puts("ready");
	pause();
	return 0;
}
