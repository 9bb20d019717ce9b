#include "binary/finder.h"

#include "base/clock.h"
#include "base/fs.h"
#include "container/process.h"

#define HOLD_TIME (1 * SECOND)
#define MAX_HOLDS 256
/* How many other processes' roots are tried, in the container and then elsewhere. */
#define MAX_NEIGHBOURS 4
#define MAX_STRANGERS 256

static void release(struct finder *finder, size_t index)
{
	struct hold *hold = &finder->holds.items[index];

	fd_close(&hold->root);
	fd_close(&hold->program);
	memmove(hold, hold + 1, (--finder->holds.count - index) * sizeof(*hold));
}

void finder_deinit(struct finder *finder)
{
	while (finder->holds.count)
		release(finder, finder->holds.count - 1);
	vec_free(&finder->holds);
}

static int open_root_of(uint64_t pid)
{
	return fs_open(O_PATH | O_DIRECTORY, "/proc/%lu/root", pid);
}

void finder_hold(struct finder *finder, uint64_t place, pid_t pid)
{
	struct hold hold = {
		.place = place,
		.pid = pid,
		.expiry = clock_now() + HOLD_TIME,
		.root = open_root_of(pid),
		.program = fs_open(O_PATH, "/proc/%d/exe", pid),
	};

	if (hold.root < 0 && hold.program < 0)
		return;
	if (finder->holds.count >= MAX_HOLDS)
		release(finder, 0);
	vec_push(&finder->holds, hold);
}

void finder_need(struct finder *finder, uint64_t place, pid_t pid)
{
	bool held = false;

	vec_for_each(hold, &finder->holds)
		held |= hold->place == place && hold->pid == pid;
	if (!held)
		finder_hold(finder, place, pid);

	uint64_t now = clock_now();

	vec_for_each(hold, &finder->holds)
		if (hold->place == place)
			hold->last_needed = now;
}

void finder_expire(struct finder *finder, uint64_t done_until)
{
	uint64_t now = clock_now();

	for (size_t i = finder->holds.count; i--;)
		if (finder->holds.items[i].expiry <= now &&
		    finder->holds.items[i].last_needed < done_until)
			release(finder, i);
}

struct search {
	struct finder *finder;
	const struct file_query *query;
	struct file_probe *probe;
	int fd;
};

/* /proc gives no generation. */
static bool same_inode(const struct inode_key *wanted, const struct inode_key *key)
{
	return wanted->ino && wanted->ino == key->ino && wanted->dev == key->dev &&
	       (!wanted->generation || wanted->generation == key->generation);
}

/*
 * The kernel's id is the best proof. But a chmod copies a running program up on overlayfs, and a
 * touch changes its mtime, so the same code may have another id: then its first page decides.
 */
static bool is_the_file(const struct file_query *query, int fd, const struct file_probe *probe)
{
	const struct mapping *mapping = &query->mapping;
	char page[COPIED_PAGE_SIZE] = {};
	struct build_id build_id;

	if (probe->file == mapping->file)
		return true;
	if (!mapping->build_id.size && !query->first_page)
		return !mapping->file && (same_inode(&mapping->inode, &probe->mapped) ||
					  same_inode(&mapping->inode, &probe->opened));
	if (pread(fd, page, sizeof(page), 0) <= 0)
		return false;
	build_id_from_page(page, sizeof(page), &build_id);
	if (mapping->build_id.size)
		return build_id_equal(&mapping->build_id, &build_id);
	/* With no build id, two builds can begin alike: it must be the mapped inode too. */
	return !memcmp(page, query->first_page, sizeof(page)) &&
	       mapping->inode.ino == probe->opened.ino;
}

static bool try_file(struct search *search, int path_fd)
{
	scoped_fd fd = fs_reopen_regular(path_fd);

	if (fd < 0 || !sampler_probe_file(search->finder->sampler, fd, search->probe) ||
	    !is_the_file(search->query, fd, search->probe))
		return false;
	search->fd = take_fd(&fd);
	return true;
}

static bool try_root(struct search *search, int root)
{
	const char *path = search->query->mapping.path;
	scoped_fd found = root >= 0 && path[0] == '/' ? fs_find_in_root(root, path) : -1;

	return try_file(search, found);
}

static bool try_root_of(struct search *search, uint64_t pid)
{
	scoped_fd root = pid ? open_root_of(pid) : -1;

	return try_root(search, root);
}

static bool try_process(struct search *search, uint32_t task)
{
	const struct mapping *mapping = &search->query->mapping;
	scoped_fd mapped =
		fs_open(O_PATH, "/proc/%u/map_files/%lx-%lx", task, mapping->start, mapping->end);

	if (try_file(search, mapped) || try_root_of(search, task))
		return true;

	/* Unlike map_files, this needs no CAP_CHECKPOINT_RESTORE. */
	scoped_fd program = fs_open(O_PATH, "/proc/%u/exe", task);

	return try_file(search, program);
}

static bool try_holds(struct search *search)
{
	for (size_t i = search->finder->holds.count; i--;) {
		const struct hold *hold = &search->finder->holds.items[i];

		if (hold->place == search->query->resident->place &&
		    (try_root(search, hold->root) || try_file(search, hold->program)))
			return true;
	}
	return false;
}

static void list_neighbours(const struct finder *finder, const struct resident *resident,
			    u64_vec *pids)
{
	if (resident->slot < 0)
		return;

	scoped_fd directory = hierarchy_open(&finder->residents->hierarchies->slots[resident->slot],
					     resident->cgroup, ".", O_PATH);

	process_list_cgroup(directory, pids);
	pids->count = MIN(pids->count, MAX_NEIGHBOURS);
}

static bool try_neighbours(struct search *search)
{
	scoped_vec u64_vec pids = {};

	list_neighbours(search->finder, search->query->resident, &pids);
	vec_for_each(pid, &pids)
		if (try_root_of(search, *pid))
			return true;
	return false;
}

/* Another container of the same image has the same file at the same path. */
static bool try_strangers(struct search *search)
{
	const struct resident *other;
	size_t tried = 0;

	map_for_each(other, &search->finder->residents->by_identity)
		if (tried++ < MAX_STRANGERS && try_root_of(search, other->pid))
			return true;
	return false;
}

int finder_open(struct finder *finder, const struct file_query *query, struct file_probe *probe)
{
	struct search search = { finder, query, probe, -1 };
	const struct moment *moment = &query->moment;

	if (try_process(&search, moment->tid) ||
	    (moment->pid != moment->tid && try_process(&search, moment->pid)) ||
	    try_holds(&search) || try_neighbours(&search) || try_root_of(&search, getpid()) ||
	    try_root_of(&search, 1) || try_strangers(&search))
		return search.fd;
	return -1;
}

int finder_open_held_root(struct finder *finder, uint64_t place, pid_t pid)
{
	int root = open_root_of(pid);

	for (size_t i = finder->holds.count; root < 0 && i--;)
		if (finder->holds.items[i].place == place)
			root = fcntl(finder->holds.items[i].root, F_DUPFD_CLOEXEC, 0);
	return root;
}

int finder_open_root(struct finder *finder, const struct file_query *query)
{
	scoped_vec u64_vec pids = {};
	int root = finder_open_held_root(finder, query->resident->place, (pid_t)query->moment.tid);

	if (root < 0)
		list_neighbours(finder, query->resident, &pids);
	return pids.count ? open_root_of(pids.items[0]) : root;
}
