#include "process/sideband.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>

#include "base/buffer.h"
#include "base/log.h"
#include "kernel/perf.h"

/* A ring with less room than this may have dropped a record; perf says so only with the next. */
#define ROOM_FOR_A_RECORD 512

struct ring {
	int fd;
	struct perf_event_mmap_page *page;
	size_t size;	    /* of the data, which follows that page */
	uint64_t last_time; /* of the last record that was read */
	bool was_full;	    /* so the loss that perf's next record tells of is known already */
};

/* A record copied out of its ring. */
struct copy {
	uint64_t time;
	size_t position, size;
};

struct sideband {
	VEC(struct ring) rings; /* by CPU; one that is offline has no page */
	size_t ring_size;
	int epoll;
	bool build_ids;
	struct buffer bytes;
	VEC(struct copy) copies;
};

/* The ring takes the descriptor, even if it fails. */
static bool ring_map(struct ring *ring, int fd, size_t size)
{
	void *memory = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	*ring = (struct ring){ fd, memory == MAP_FAILED ? NULL : memory, size, 0, 0 };
	return ring->page;
}

static void ring_close(struct ring *ring)
{
	if (ring->page)
		munmap(ring->page, getpagesize() + ring->size);
	ring->page = NULL;
	fd_close(&ring->fd);
}

static void ring_copy(const struct ring *ring, uint64_t position, void *out, size_t size)
{
	const char *data = (const char *)ring->page + getpagesize();
	size_t at = position & (ring->size - 1), first = MIN(size, ring->size - at);

	memcpy(out, data + at, first);
	memcpy((char *)out + first, data, size - first);
}

static struct perf_event_attr mapping_event(bool build_ids)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = build_ids,
	};
}

/* Two events on this thread alone see one mapping; the plain one must come unflagged. */
static bool flag_stays_put(bool plain_first)
{
	struct perf_event_attr first = mapping_event(!plain_first),
			       second = mapping_event(plain_first);
	scoped_fd first_fd = perf_open(&first, 0, -1);
	scoped_fd second_fd = perf_open(&second, 0, -1);
	scoped_fd program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	scoped(ring_close) struct ring plain = { .fd = -1 };
	scoped(ring_close) struct ring flagged = { .fd = -1 };
	struct perf_event_header plain_header, flagged_header;

	if (!ring_map(&plain, take_fd(plain_first ? &first_fd : &second_fd), 2UL * getpagesize()) ||
	    !ring_map(&flagged, take_fd(plain_first ? &second_fd : &first_fd), 2UL * getpagesize()))
		return false;

	void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, program, 0);

	if (code != MAP_FAILED)
		munmap(code, 1);
	ring_copy(&plain, 0, &plain_header, sizeof(plain_header));
	ring_copy(&flagged, 0, &flagged_header, sizeof(flagged_header));
	return (flagged_header.misc & ~plain_header.misc) & PERF_RECORD_MISC_MMAP_BUILD_ID;
}

bool sideband_build_ids_are_safe(void)
{
	return flag_stays_put(true) && flag_stays_put(false);
}

static bool has_build_ids(void)
{
	struct perf_event_attr attr = mapping_event(true);
	scoped_fd fd = perf_open(&attr, 0, -1);

	if (fd >= 0 || errno != EINVAL)
		return true;
	log_warning("mmap-build-ids is ignored: MMAP2 records have build ids from Linux 5.12");
	return false;
}

int sideband_open_cpu(struct sideband *sideband, int cpu, struct error *err)
{
	struct perf_event_attr attr = mapping_event(sideband->build_ids);
	struct epoll_event ready = { .events = EPOLLIN };
	struct ring *ring = &sideband->rings.items[cpu];
	int fd;

	attr.comm = attr.comm_exec = attr.task = attr.ksymbol = 1;
	attr.sample_id_all = attr.use_clockid = attr.watermark = 1;
	attr.sample_type = PERF_SAMPLE_TIME;
	attr.clockid = CLOCK_MONOTONIC;
	attr.wakeup_watermark = sideband->ring_size / 4;
	ring_close(ring);
	if (perf_open_on(&attr, cpu, "processes and mappings", &fd, err))
		return -1;
	if (fd < 0)
		return 0;
	if (!ring_map(ring, fd, sideband->ring_size)) {
		error_format(err, errno, "map a perf ring of %zu KiB", sideband->ring_size / KIB);
		error_hint(err,
			   "grant CAP_IPC_LOCK, raise `ulimit -l`, or pass --tune sideband-kib=16");
		return -1;
	}
	if (epoll_ctl(sideband->epoll, EPOLL_CTL_ADD, fd, &ready))
		return error_errno(err, "watch a perf ring");
	return 0;
}

struct sideband *sideband_create(const struct tuning *tuning, struct error *err)
{
	struct sideband *sideband = mem_new(struct sideband);

	sideband->build_ids =
		tuning->mmap_build_ids ? has_build_ids() : sideband_build_ids_are_safe();
	sideband->ring_size = tuning->sideband_kib * KIB;
	sideband->epoll = epoll_create1(EPOLL_CLOEXEC);
	for (int cpu = 0; cpu < perf_cpu_count(); cpu++) {
		vec_push(&sideband->rings, (struct ring){ .fd = -1 });
		if (sideband_open_cpu(sideband, cpu, err)) {
			sideband_destroy(sideband);
			return NULL;
		}
	}
	return sideband;
}

void sideband_destroy(struct sideband *sideband)
{
	if (!sideband)
		return;
	vec_for_each(ring, &sideband->rings)
		ring_close(ring);
	fd_close(&sideband->epoll);
	free(sideband->rings.items);
	free(sideband->bytes.items);
	free(sideband->copies.items);
	free(sideband);
}

int sideband_fd(const struct sideband *sideband)
{
	return sideband->epoll;
}

/* Returns the time after which it dropped records, or UINT64_MAX. */
static uint64_t copy_records(struct sideband *sideband, struct ring *ring, uint64_t until)
{
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->page->data_tail;
	bool full = ring->size - (head - tail) < ROOM_FOR_A_RECORD;
	uint64_t lost_after = UINT64_MAX;
	struct perf_event_header header;

	for (; tail < head; tail += header.size) {
		struct copy copy = { .position = sideband->bytes.count };

		ring_copy(ring, tail, &header, sizeof(header));
		ring_copy(ring, tail + header.size - sizeof(copy.time), &copy.time,
			  sizeof(copy.time));
		if (copy.time > until)
			break;
		if (header.type == PERF_RECORD_LOST) {
			lost_after = ring->was_full ? lost_after : MIN(lost_after, ring->last_time);
			ring->was_full = false;
			continue;
		}
		ring->last_time = copy.time;
		copy.size = header.size;
		vec_reserve(&sideband->bytes, copy.size);
		ring_copy(ring, tail, sideband->bytes.items + copy.position, copy.size);
		sideband->bytes.count += copy.size;
		vec_push(&sideband->copies, copy);
	}
	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
	ring->was_full |= full;
	return full ? MIN(lost_after, ring->last_time) : lost_after;
}

static int compare_copies(const void *left, const void *right)
{
	const struct copy *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->position, b->position);
}

void sideband_read(struct sideband *sideband, uint64_t time, sideband_handler *handle,
		   void *context)
{
	struct sideband_record record;
	uint64_t lost_after = UINT64_MAX;

	sideband->bytes.count = sideband->copies.count = 0;
	vec_for_each(ring, &sideband->rings)
		if (ring->page)
			lost_after = MIN(lost_after, copy_records(sideband, ring, time));
	vec_sort(&sideband->copies, compare_copies);
	vec_for_each(copy, &sideband->copies) {
		sideband_record_parse(sideband->bytes.items + copy->position, copy->size,
				      sideband->build_ids, &record);
		handle(context, &record);
	}
	if (lost_after != UINT64_MAX)
		handle(context,
		       &(struct sideband_record){ .type = SIDEBAND_LOST, .time = lost_after });
}
