/* waits MODE COUNT [FILE]: workloads whose time off the CPU is known. */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "burn.h"

static long count;
static const char *file;

static long clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* A clock that advances only while this thread sleeps or waits for a CPU. */
static long off_cpu_us(void)
{
	long used = clock_us(CLOCK_THREAD_CPUTIME_ID);

	return clock_us(CLOCK_MONOTONIC) - used;
}

/* These have frames of one size, so only a walk of the stack tells their sleeps apart. */
#define NAP(name)                                                                                  \
	static long name##_slept;                                                                  \
	static NAMED void name(long us)                                                            \
	{                                                                                          \
		long start = off_cpu_us();                                                         \
                                                                                                   \
		usleep(us);                                                                        \
		name##_slept += off_cpu_us() - start;                                              \
	}

NAP(long_nap)
NAP(short_nap)

/* Prints the microseconds that each spent off the CPU. */
static NAMED void nap_in_turn(long unit)
{
	for (long i = 0; i < count; i++) {
		long_nap(3 * unit);
		short_nap(unit);
	}
	printf("%ld %ld\n", long_nap_slept, short_nap_slept);
}

static NAMED void sleeps(void)
{
	nap_in_turn(10000);
}

static NAMED void blinks(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	nap_in_turn(150);
}

static NAMED void rare_nap(void)
{
	usleep(301000); /* its timer starts a little before it leaves the CPU */
}

/* The long sleeps are the same system call as thousands of short ones. */
static NAMED void hiccups(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	for (long i = 0; i < count; i++) {
		for (int n = 0; n < 2000; n++)
			short_nap(50);
		rare_nap();
	}
}

/* Its runs and sleeps are of random lengths, and far shorter than the time between two samples. */
static NAMED void *fidget(void *unused)
{
	unsigned int seed = (unsigned int)clock_us(CLOCK_MONOTONIC);

	for (;;) {
		for (long end = clock_us(CLOCK_MONOTONIC) + rand_r(&seed) % 400;
		     clock_us(CLOCK_MONOTONIC) < end;)
			;
		usleep(rand_r(&seed) % 50 ? rand_r(&seed) % 300 : 8000);
	}
	return NULL;
}

static NAMED void fidgets(void)
{
	pthread_t thread;

	while (--count)
		pthread_create(&thread, NULL, fidget, NULL);
	fidget(NULL);
}

static NAMED void produce(void)
{
	int fd = open(file, O_WRONLY);

	while (count-- && write(fd, "", 1) == 1)
		usleep(30000);
}

static NAMED void consume(void)
{
	int fd = open(file, O_RDONLY);

	for (char byte; read(fd, &byte, 1) == 1;)
		;
}

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static NAMED void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_hold_one);
	if (write(STDOUT_FILENO, "stuck\n", 6) > 0)
		pthread_mutex_lock(second);
}

static NAMED void *left_then_right(void *unused)
{
	take_both(&left, &right);
	return NULL;
}

static NAMED void right_then_left(void)
{
	take_both(&right, &left);
}

static NAMED void deadlock(void)
{
	pthread_t thread;

	pthread_barrier_init(&both_hold_one, NULL, 2);
	pthread_create(&thread, NULL, left_then_right, NULL);
	right_then_left();
}

static NAMED void update_balance(void)
{
	pthread_mutex_lock(&left);
	SPIN(ROUND / 100);
	pthread_mutex_unlock(&left);
}

static NAMED void *serve_requests(void *unused)
{
	for (;; usleep(5000))
		update_balance();
	return NULL;
}

/* The fault: it keeps the lock all the while. */
static NAMED void recount_ledger(void)
{
	pthread_mutex_lock(&left);
	FOR_MS(40)
		SPIN(ROUND);
	pthread_mutex_unlock(&left);
}

static NAMED void convoy(void)
{
	pthread_t thread;

	for (long i = 0; i < count; i++)
		pthread_create(&thread, NULL, serve_requests, NULL);
	for (;; usleep(60000))
		recount_ledger();
}

static NAMED void *spin(void *unused)
{
	SPIN(LONG_MAX);
	return NULL;
}

static NAMED void spinners(void)
{
	pthread_t thread;

	while (--count)
		pthread_create(&thread, NULL, spin, NULL);
	spin(NULL);
}

static NAMED void *idle_thread(void *unused)
{
	pause();
	return NULL;
}

static NAMED void crowd(void)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
	while (--count)
		if (pthread_create(&thread, &small, idle_thread, NULL))
			exit(1);
	dprintf(STDOUT_FILENO, "waiting\n");
	idle_thread(NULL);
}

static NAMED void write_through(void)
{
	static char block[65536] __attribute__((aligned(4096)));
	int fd = open(file, O_WRONLY | O_CREAT | O_DIRECT | O_DSYNC, 0600);

	while (count--)
		if (pwrite(fd, block, sizeof(block), 0) < 0)
			exit(1);
}

static NAMED void touch_pages(void)
{
	char *pages = mmap(NULL, count * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, count * 4096, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		pages[i * 4096] = 1;
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "sleeps", sleeps },
		{ "blinks", blinks },
		{ "deadlock", deadlock },
		{ "spinners", spinners },
		{ "crowd", crowd },
		{ "io", write_through },
		{ "faults", touch_pages },
		{ "hiccups", hiccups },
		{ "fidgets", fidgets },
		{ "produce", produce },
		{ "consume", consume },
		{ "convoy", convoy },
		{},
	};

	count = argc >= 3 ? strtol(argv[2], NULL, 10) : 0;
	file = argc >= 4 ? argv[3] : "";
	return RUN_MODE(modes, argc >= 3 ? argv[1] : "");
}
