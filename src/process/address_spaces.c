#include "process/address_spaces.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/map.h"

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
	bool is_after_loss;   /* its parent is the same process, and may have missed some changes */
	bool may_have_exited; /* leader_exit is a guess, since the record may have been lost */
	bool is_gone;	      /* /proc had nothing */
	bool read_failed;     /* for its helper's fault, so it is tried again */
	struct address_spaces *all;
	struct job reading;
	uint32_t task; /* whose /proc entry is being read */
	struct list waiters;
};

struct address_spaces {
	struct sandbox *sandbox;
	struct map by_pid; /* the newest of each */
	uint64_t losses;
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

		sandbox_cancel(space->all->sandbox, &space->reading);
		waiters_wake(&space->waiters);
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

struct address_spaces *address_spaces_create(struct sandbox *sandbox)
{
	struct address_spaces *spaces = mem_new(struct address_spaces);

	spaces->sandbox = sandbox;
	return spaces;
}

void address_spaces_destroy(struct address_spaces *spaces)
{
	if (spaces)
		map_deinit_with(&spaces->by_pid, drop_with_earlier);
	free(spaces);
}

size_t address_spaces_count(const struct address_spaces *spaces)
{
	return spaces->by_pid.count;
}

uint64_t address_spaces_losses(const struct address_spaces *spaces)
{
	return spaces->losses;
}

static struct space *begin(struct address_spaces *spaces, uint32_t pid, uint64_t time)
{
	struct space *space = mem_new(struct space);

	*space = (struct space){ .pid = pid, .references = 1, .start = time, .all = spaces };
	space->earlier = map_set(&spaces->by_pid, pid, space);
	if (space->earlier)
		space->earlier->end = time;
	return space;
}

static struct space *current(struct address_spaces *spaces, uint32_t pid)
{
	return map_get(&spaces->by_pid, pid) ?: begin(spaces, pid, 0);
}

static void inherit(struct space *child, struct space *parent)
{
	if (parent && parent->depth < MAX_FORK_DEPTH) {
		child->parent = parent;
		child->depth = parent->depth + 1;
		parent->references++;
	}
}

static void fork_space(struct address_spaces *spaces, const struct sideband_record *record)
{
	struct space *parent = record->parent ? current(spaces, record->parent) : NULL;

	inherit(begin(spaces, record->pid, record->time), parent);
}

/*
 * Any process may have changed after `time`. What is known stays right for earlier samples. For
 * later ones each process begins afresh from /proc, and what is known is only the last resort.
 */
static void doubt_all(struct address_spaces *spaces, uint64_t time)
{
	scoped_vec VEC(struct space *) all = {};
	struct space *space;

	spaces->losses++;
	map_for_each(space, &spaces->by_pid)
		if (!space->is_after_loss || space->recorded.count || space->proc_read)
			vec_push(&all, space);
		else if (space->may_have_exited)
			space->leader_exit = MAX(time, space->start);
	vec_for_each(old, &all) {
		space = begin(spaces, (*old)->pid, MAX(time, (*old)->start) + 1);
		space->is_after_loss = true;
		space->may_have_exited = !(*old)->leader_exit || (*old)->may_have_exited;
		space->leader_exit = space->start;
		inherit(space, *old);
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

void address_spaces_apply(struct address_spaces *spaces, const struct sideband_record *record)
{
	if (record->type == SIDEBAND_LOST) {
		doubt_all(spaces, record->time);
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
		current(spaces, record->pid)->may_have_exited = false;
	}
}

/* The space whose mappings this one began with. NULL across a loss, unless that is to be risked. */
static struct space *inherited(const struct space *space, bool across_losses)
{
	return space->is_after_loss && !across_losses ? NULL : space->parent;
}

static struct mapping *search(struct space *space, uint64_t time, uint64_t address,
			      bool across_losses)
{
	for (; space; space = inherited(space, across_losses)) {
		for (size_t i = space->recorded.count; i--;) {
			struct mapping *mapping = &space->recorded.items[i];

			if (mapping->time <= time && address >= mapping->start &&
			    address < mapping->end)
				return mapping;
		}

		size_t after = vec_rank(&space->from_proc, address);

		if (after && address < space->from_proc.items[after - 1].end)
			return &space->from_proc.items[after - 1];
		if (!space->is_after_loss)
			time = space->start;
	}
	return NULL;
}

static void prepare_reading(struct job *job, struct message *request)
{
	message_add(request, container_of(job, struct space, reading)->task);
}

static void run_reading(struct job_call *call)
{
	scoped_buffer text = {};
	struct mapping mapping;

	if (fs_read(&text, "/proc/%u/maps", cursor_u32(&call->request)))
		return;
	for (char *rest = text.items, *line; (line = strsep(&rest, "\n"));) {
		if (mapping_parse_line(line, &mapping)) {
			message_add(&call->answer, mapping);
			message_add_string(&call->answer, mapping.path);
		}
	}
}

static void complete_reading(struct job *job, struct job_outcome *outcome)
{
	struct space *space = container_of(job, struct space, reading);
	struct mapping mapping;

	space->proc_read = clock_now();
	space->read_failed = outcome->result != JOB_DONE;
	/* If it has ended meanwhile, what was read may be of its next program. */
	space->is_gone = space->end || !cursor_left(&outcome->answer);
	if (!space->is_gone)
		clear_mappings(&space->from_proc);
	while (!space->is_gone && cursor_copy(&outcome->answer, &mapping, sizeof(mapping))) {
		mapping.path = cursor_string(&outcome->answer);
		add_mapping(&space->from_proc, mapping);
	}
	waiters_wake(&space->waiters);
}

static const struct job_type reading_job = { HELPER_OPENER, prepare_reading, run_reading, NULL,
					     complete_reading };

/* Returns whether /proc is being read, and so may have more to say. */
static bool read_proc(struct space *space, uint32_t task, const struct moment *moment)
{
	if (job_is_pending(&space->reading))
		return true;
	if (space->end || !space->all->sandbox ||
	    (space->proc_read && (space->proc_read >= moment->arrival ||
				  clock_now() - space->proc_read < PROC_READ_INTERVAL)))
		return false;
	space->task = task;
	space->reading = (struct job){ .type = &reading_job,
				       .priority = JOB_URGENT,
				       .subject = hash_u64(space->pid, space->start) };
	sandbox_submit(space->all->sandbox, &space->reading, moment->owner);
	return true;
}

static struct space *space_at(struct address_spaces *spaces, const struct moment *moment)
{
	struct space *space = moment->pid ? current(spaces, moment->pid) : NULL;

	while (space && space->start > moment->time)
		space = space->earlier;
	return space;
}

/* An exec that was missed would have moved the mapping that BPF saw. */
static bool agrees_with_witness(struct space *space, const struct moment *moment)
{
	const struct vma *seen = &moment->witness;
	const struct mapping *known = search(space, moment->time, seen->start, true);

	return known && known->start == seen->start && known->end == seen->end &&
	       known->offset == seen->offset && (!known->file || known->file == seen->file);
}

enum lookup address_spaces_find(struct address_spaces *spaces, const struct moment *moment,
				uint64_t address, struct waiter *waiter, struct mapping **mapping)
{
	struct space *space = space_at(spaces, moment);

	*mapping = search(space, moment->time, address, false);
	if (*mapping || !space)
		return *mapping ? LOOKUP_FOUND : LOOKUP_FAILED;
	/* The process may be gone, but what it had from its parents is still in theirs. */
	for (struct space *owner = space; owner; owner = inherited(owner, false))
		if (read_proc(owner, owner == space ? moment->tid : owner->pid, moment))
			return waiter_wait(waiter, &owner->waiters);
	if ((space->is_gone || !space->proc_read) && agrees_with_witness(space, moment))
		*mapping = search(space, moment->time, address, true);
	return *mapping ? LOOKUP_FOUND : LOOKUP_FAILED;
}

enum lookup address_spaces_list(struct address_spaces *spaces, const struct moment *moment,
				struct waiter *waiter, mapping_pointer_vec *mappings)
{
	struct space *space = space_at(spaces, moment);

	if (!space)
		return LOOKUP_FAILED;
	if ((!space->proc_read || space->read_failed) && read_proc(space, moment->tid, moment))
		return waiter_wait(waiter, &space->waiters);
	vec_for_each(mapping, &space->from_proc)
		vec_push(mappings, mapping);
	vec_for_each(mapping, &space->recorded)
		vec_push(mappings, mapping);
	return LOOKUP_FOUND;
}

/* Whether the process lives on, although its main thread has ended or may have. */
static bool has_threads(const struct space *space)
{
	scoped_fd tasks = fs_open(O_PATH, "/proc/%u/task", space->pid);
	struct stat st;

	/* The directory has two links, and one for each thread. */
	return tasks >= 0 && !fstat(tasks, &st) && (space->may_have_exited || st.st_nlink > 3);
}

static bool sweep_pid(void *newest, void *context)
{
	uint64_t time = *(uint64_t *)context;
	struct space *space = newest;

	if (space->leader_exit && space->leader_exit < time) {
		if (!has_threads(space)) {
			space->end = space->leader_exit;
			drop_with_earlier(space);
			return true;
		}
		if (space->may_have_exited)
			space->leader_exit = 0;
	}
	while (space->earlier && space->earlier->end >= time)
		space = space->earlier;
	drop_with_earlier(take_ptr(space->earlier));
	return false;
}

void address_spaces_sweep(struct address_spaces *spaces, uint64_t time)
{
	map_remove_if(&spaces->by_pid, sweep_pid, &time);
}
