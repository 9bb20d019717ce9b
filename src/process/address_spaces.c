#include "process/address_spaces.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"

/* No record reports an unmapping, so a JIT's pile up. Past this many, /proc is read afresh. */
#define MAX_RECORDED_MAPPINGS 8192
#define MAX_FORK_DEPTH 64
#define PROC_READ_INTERVAL (100 * MILLISECOND)

typedef VEC(struct mapping) mapping_vec;

/* One process between a fork or an exec and the next exec or its end. */
struct space {
	uint32_t pid;
	uint32_t references;
	uint32_t depth;
	uint64_t start;
	uint64_t end;	       /* when another took the pid; 0 until then */
	uint64_t leader_exit;  /* its other threads may live on */
	uint64_t proc_read;    /* when, by our own clock */
	struct space *earlier; /* under the same pid */
	struct space *parent;  /* whose mappings it had at `start` */
	mapping_vec recorded;  /* oldest first */
	mapping_vec from_proc; /* by address */
};

static void clear_mappings(mapping_vec *mappings)
{
	vec_for_each(mapping, mappings)
		free((char *)mapping->path);
	vec_free(mappings);
}

static void add_mapping(mapping_vec *mappings, struct mapping mapping)
{
	mapping.path = mem_strdup(mapping.path);
	vec_push(mappings, mapping);
}

static void unreference(struct space *space)
{
	while (space && !--space->references) {
		struct space *parent = space->parent;

		clear_mappings(&space->recorded);
		clear_mappings(&space->from_proc);
		free(space);
		space = parent;
	}
}

static void drop_with_earlier(void *newest)
{
	for (struct space *space = newest, *earlier; space; space = earlier) {
		earlier = take_ptr(space->earlier);
		unreference(space);
	}
}

void spaces_deinit(struct spaces *spaces)
{
	map_deinit_with(&spaces->by_pid, drop_with_earlier);
}

static struct space *begin(struct spaces *spaces, uint32_t pid, uint64_t time)
{
	struct space *space = mem_new(struct space);

	*space = (struct space){ .pid = pid, .references = 1, .start = time };
	space->earlier = map_set(&spaces->by_pid, pid, space);
	if (space->earlier)
		space->earlier->end = time;
	return space;
}

static struct space *current(struct spaces *spaces, uint32_t pid)
{
	return map_get(&spaces->by_pid, pid) ?: begin(spaces, pid, 0);
}

static void fork_space(struct spaces *spaces, const struct sideband_record *record)
{
	struct space *parent = record->parent ? current(spaces, record->parent) : NULL;
	struct space *child = begin(spaces, record->pid, record->time);

	if (parent && parent->depth < MAX_FORK_DEPTH) {
		child->parent = parent;
		child->depth = parent->depth + 1;
		parent->references++;
	}
}

static void record_mapping(struct space *space, const struct mapping *mapping)
{
	if (space->recorded.count >= MAX_RECORDED_MAPPINGS) {
		clear_mappings(&space->recorded);
		clear_mappings(&space->from_proc);
		unreference(take_ptr(space->parent));
		space->proc_read = 0;
	}
	add_mapping(&space->recorded, *mapping);
}

void spaces_apply(struct spaces *spaces, const struct sideband_record *record)
{
	if (record->type == SIDEBAND_LOST) {
		/* Any picture may now be wrong, and a wrong frame is worse than a cut stack. */
		spaces_deinit(spaces);
		spaces->losses++;
	} else if (!record->pid) {
		return; /* outside our PID namespace */
	} else if (record->type == SIDEBAND_MMAP) {
		record_mapping(current(spaces, record->pid), &record->mapping);
	} else if (record->type == SIDEBAND_FORK) {
		fork_space(spaces, record);
	} else if (record->type == SIDEBAND_EXEC) {
		begin(spaces, record->pid, record->time);
	} else if (record->type == SIDEBAND_EXIT) {
		current(spaces, record->pid)->leader_exit = record->time;
	}
}

static struct mapping *search(struct space *space, uint64_t time, uint64_t address)
{
	for (; space; time = space->start, space = space->parent) {
		for (size_t i = space->recorded.count; i--;) {
			struct mapping *mapping = &space->recorded.items[i];

			if (mapping->time <= time && address >= mapping->start &&
			    address < mapping->end)
				return mapping;
		}

		size_t after = vec_rank(&space->from_proc, address);

		if (after && address < space->from_proc.items[after - 1].end)
			return &space->from_proc.items[after - 1];
	}
	return NULL;
}

static bool read_proc(struct space *space, uint32_t task)
{
	scoped_buffer text = {};
	struct mapping mapping;

	if (space->end ||
	    (space->proc_read && clock_now() - space->proc_read < PROC_READ_INTERVAL) ||
	    fs_read(&text, "/proc/%u/maps", task) || !text.count)
		return false;
	space->proc_read = clock_now();
	clear_mappings(&space->from_proc);
	for (char *rest = text.items, *line; (line = strsep(&rest, "\n"));)
		if (mapping_parse_line(line, &mapping))
			add_mapping(&space->from_proc, mapping);
	return true;
}

static struct space *space_at(struct spaces *spaces, const struct moment *moment)
{
	struct space *space = moment->pid ? current(spaces, moment->pid) : NULL;

	while (space && space->start > moment->time)
		space = space->earlier;
	return space;
}

static uint64_t search_names(const mapping_vec *mappings, const char *const *prefixes)
{
	for (const char *const *prefix = prefixes; *prefix; prefix++)
		vec_for_each(mapping, mappings)
			if (text_after(text_basename(mapping->path), *prefix))
				return mapping->start;
	return 0;
}

uint64_t spaces_find_named(struct spaces *spaces, const struct moment *moment,
			   const char *const *prefixes)
{
	struct space *space = space_at(spaces, moment);

	if (space && !space->proc_read)
		read_proc(space, moment->tid);
	return space ? search_names(&space->from_proc, prefixes)
			       ?: search_names(&space->recorded, prefixes)
		     : 0;
}

struct mapping *spaces_find(struct spaces *spaces, const struct moment *moment, uint64_t address)
{
	struct space *space = space_at(spaces, moment);
	struct mapping *mapping = search(space, moment->time, address);

	if (mapping || !space)
		return mapping;
	if (read_proc(space, moment->tid))
		return search(space, moment->time, address);
	/* The process may be gone, but what it had from its parents is still in theirs. */
	for (struct space *owner = space; owner && !mapping; owner = owner->parent)
		if (read_proc(owner, owner->pid))
			mapping = search(space, moment->time, address);
	return mapping;
}

static bool has_other_threads(uint32_t pid)
{
	scoped_fd tasks = fs_open(O_PATH, "/proc/%u/task", pid);
	struct stat st;

	return tasks >= 0 && !fstat(tasks, &st) && st.st_nlink > 3; /* 2, and one for each thread */
}

static bool sweep_pid(void *newest, void *context)
{
	uint64_t time = *(uint64_t *)context;
	struct space *space = newest;

	if (space->leader_exit && space->leader_exit < time && !has_other_threads(space->pid)) {
		space->end = space->leader_exit;
		drop_with_earlier(space);
		return true;
	}
	while (space->earlier && space->earlier->end >= time)
		space = space->earlier;
	drop_with_earlier(take_ptr(space->earlier));
	return false;
}

void spaces_sweep(struct spaces *spaces, uint64_t time)
{
	map_remove_if(&spaces->by_pid, sweep_pid, &time);
}
