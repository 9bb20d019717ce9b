#include "binary/download_cache.h"

#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

#define MARKER_SUFFIX ".used"
#define PARTIAL_SUFFIX ".part"
/* What an entry's directory takes. With it, the entries that are empty are bounded too. */
#define ENTRY_OVERHEAD (4 * KIB)
/* libdebuginfod's defaults for its control files. */
#define MISS_SECONDS 600
#define UNUSED_SECONDS (7 * 24 * 3600)

struct our_entry {
	uint64_t age; /* in nanoseconds since its last use */
	uint64_t size;
	char build_id[NAME_MAX + 1];
};

typedef VEC(struct our_entry) our_entry_vec;

static char *find_cache(void)
{
	const char *given = getenv("DEBUGINFOD_CACHE_PATH") ?: "";
	const char *caches = getenv("XDG_CACHE_HOME") ?: "", *home = getenv("HOME") ?: "";
	scoped_free char *old = mem_printf("%s/.debuginfod_client_cache", home);

	return *given		    ? mem_strdup(given)
	       : !access(old, F_OK) ? take_ptr(old)
	       : *caches	    ? mem_printf("%s/debuginfod_client", caches)
				    : mem_printf("%s/.cache/debuginfod_client", home);
}

struct cache_entry cache_entry_for(const char *build_id, uint64_t bound)
{
	char *cache = find_cache(), *ours = mem_printf("%s/ctrprof-%u", cache, geteuid());

	return (struct cache_entry){
		.cache = cache,
		.ours = ours,
		.path = mem_printf("%s/%s/debuginfo", cache, build_id),
		.marker = mem_printf("%s/%s" MARKER_SUFFIX, ours, build_id),
		.bound = bound,
		.partial = -1,
	};
}

void cache_entry_deinit(struct cache_entry *entry)
{
	if (entry->partial >= 0)
		unlink(entry->partial_path);
	fd_close(&entry->partial);
	free(entry->partial_path);
	free(entry->marker);
	free(entry->path);
	free(entry->ours);
	free(entry->cache);
}

/* A control file has a number of seconds. */
static uint64_t read_duration(const char *cache, const char *name, uint64_t seconds)
{
	scoped_buffer text = {};
	uint64_t given;

	if (!fs_read(&text, "%s/%s", cache, name)) {
		text_cut_suffix(text.items, "\n");
		if (text_to_u64(text.items, &given))
			seconds = MIN(given, UINT64_MAX / SECOND);
	}
	return seconds * SECOND;
}

static uint64_t age_at(uint64_t now, const struct stat *st)
{
	return now - MIN(now, st->st_mtim.tv_sec * SECOND + st->st_mtim.tv_nsec);
}

enum cache_state cache_entry_look_up(const struct cache_entry *entry)
{
	struct stat st;

	if (stat(entry->path, &st))
		return CACHE_UNKNOWN;
	if (st.st_size) {
		utimensat(AT_FDCWD, entry->marker, NULL, 0);
		return CACHE_FOUND;
	}
	return age_at(clock_read(CLOCK_REALTIME), &st) <
			       read_duration(entry->cache, "cache_miss_s", MISS_SECONDS)
		       ? CACHE_ABSENT
		       : CACHE_UNKNOWN;
}

/* ---- Eviction ---- */

/* Its writer holds a lock on it, unless that was killed. */
static void remove_if_abandoned(int ours, const char *name)
{
	scoped_fd partial = openat(ours, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (partial >= 0 && !flock(partial, LOCK_EX | LOCK_NB))
		unlinkat(ours, name, 0);
}

static void list_ours(const char *cache, DIR *ours, our_entry_vec *entries)
{
	uint64_t now = clock_read(CLOCK_REALTIME);

	for (const struct dirent *file; (file = readdir(ours));) {
		struct our_entry entry = {};
		struct stat marker, st;

		if (text_ends_with(file->d_name, PARTIAL_SUFFIX))
			remove_if_abandoned(dirfd(ours), file->d_name);
		snprintf(entry.build_id, sizeof(entry.build_id), "%s", file->d_name);
		if (!text_cut_suffix(entry.build_id, MARKER_SUFFIX) ||
		    entry.build_id[strspn(entry.build_id, "0123456789abcdef")] ||
		    fstatat(dirfd(ours), file->d_name, &marker, 0))
			continue;

		scoped_free char *path = mem_printf("%s/%s/debuginfo", cache, entry.build_id);

		if (stat(path, &st)) {
			unlinkat(dirfd(ours), file->d_name, 0);
			continue;
		}
		entry.age = age_at(now, &marker);
		entry.size = st.st_size + ENTRY_OVERHEAD;
		vec_push(entries, entry);
	}
}

static void evict(const struct cache_entry *entry, const char *build_id)
{
	scoped_free char *path = mem_printf("%s/%s/debuginfo", entry->cache, build_id);
	scoped_free char *marker = mem_printf("%s/%s" MARKER_SUFFIX, entry->ours, build_id);

	unlink(path);
	unlink(marker);
	fs_path_up(path);
	rmdir(path); /* unless another client keeps sources there */
}

/* Leaves `room` bytes free within the bound. */
static void trim(const struct cache_entry *entry, DIR *ours, uint64_t room)
{
	uint64_t max_age = read_duration(entry->cache, "max_unused_age_s", UNUSED_SECONDS);
	scoped_vec our_entry_vec entries = {};
	uint64_t total = room;

	list_ours(entry->cache, ours, &entries);
	vec_sort(&entries, vec_compare_first_u64);
	vec_for_each(other, &entries) {
		total += other->size;
		if (total > entry->bound || other->age > max_age)
			evict(entry, other->build_id);
	}
}

/* ---- Adding ---- */

static int make_parents(const char *file)
{
	scoped_free char *directory = mem_strdup(file);

	fs_path_up(directory);
	return fs_make_directories(directory, 0700);
}

/* Other fetchers wait until it is closed. On a file system without locks, they go ahead. */
static DIR *lock_ours(const struct cache_entry *entry)
{
	DIR *ours = make_parents(entry->marker) ? NULL : opendir(entry->ours);

	if (ours)
		flock(dirfd(ours), LOCK_EX);
	return ours;
}

static int fail_to_write(const struct cache_entry *entry, struct error *err)
{
	error_format(err, errno, "write to the cache %s", entry->cache);
	error_hint(err, "DEBUGINFOD_CACHE_PATH can name another directory.");
	return -1;
}

int cache_entry_begin(struct cache_entry *entry, struct error *err)
{
	scoped_dir ours = lock_ours(entry);

	if (!ours)
		return fail_to_write(entry, err);
	trim(entry, ours, 0);
	entry->partial_path = mem_printf("%s/XXXXXX" PARTIAL_SUFFIX, entry->ours);
	entry->partial = mkostemps(entry->partial_path, strlen(PARTIAL_SUFFIX), O_CLOEXEC);
	if (entry->partial < 0)
		return fail_to_write(entry, err);
	flock(entry->partial, LOCK_EX);
	return 0;
}

int cache_entry_commit(struct cache_entry *entry, struct error *err)
{
	scoped_dir ours = lock_ours(entry);
	struct stat st;

	if (!ours || fstat(entry->partial, &st))
		return fail_to_write(entry, err);
	/* Another client was quicker, and may have used other servers. */
	if (cache_entry_look_up(entry) == CACHE_FOUND)
		return 0;
	trim(entry, ours, st.st_size + ENTRY_OVERHEAD);

	/* The marker comes first, so that a killed fetcher leaves no file that is never evicted. */
	scoped_fd marker = open(entry->marker, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (marker < 0 || futimens(marker, NULL) || make_parents(entry->path) ||
	    fchmod(entry->partial, 0400) || rename(entry->partial_path, entry->path))
		return fail_to_write(entry, err);
	fd_close(&entry->partial);
	return 0;
}
