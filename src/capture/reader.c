#include "capture/reader.h"

#include "base/clock.h"
#include "unwind/stacks.h"

#define DRAIN_INTERVAL (500 * MILLISECOND)
#define EPOCH_LENGTH (30 * SECOND)

/* For samples whose identity was lost with them. */
#define IDENTITY_UNKNOWN 2

static const char *const loss_reasons[LOSSES] = {
	[LOSS_COUNTS_FULL] = "the map of counts was full",
	[LOSS_RING_FULL] = "the ring buffer was full",
};

void intake_deinit(struct intake *intake)
{
	sampler_destroy(intake->sampler);
	sideband_destroy(intake->sideband);
	sightings_deinit(&intake->sightings);
	codes_deinit(&intake->codes);
	jits_deinit(&intake->jits);
	finder_deinit(&intake->finder);
	spaces_deinit(&intake->spaces);
	residents_deinit(&intake->residents);
	map_deinit_with(&intake->stacks, free);
	vec_free(&intake->entries);
	map_deinit_with(&intake->tallies_seen, free);
	vec_free(&intake->counts);
	vec_free(&intake->tallies);
}

static int want_cgroup_ids(struct intake *intake, const char *path, struct error *err)
{
	const struct hierarchies *hierarchies = intake->residents.hierarchies;

	for_each_slot(slot, hierarchies) {
		uint64_t id = hierarchy_id_of(&hierarchies->slots[slot], path);

		if (id &&
		    sampler_want(intake->sampler, (struct wanted){ WANTED_CGROUP, slot, id }, err))
			return -1;
	}
	return 0;
}

static int want_cgroup(struct intake *intake, const char *path, struct error *err)
{
	struct wanted wanted = { .kind = WANTED_CGROUP_PATH };

	for (const char *byte = path; *byte; byte++)
		wanted.value = id_mix(wanted.value, (uint8_t)*byte);
	/* In this order, or one made between the two would be missed. */
	return sampler_want(intake->sampler, wanted, err) ?: want_cgroup_ids(intake, path, err);
}

int intake_select(struct intake *intake, struct error *err)
{
	const struct selector *selector = intake->residents.selector;

	vec_for_each(path, &selector->cgroups)
		if (want_cgroup(intake, *path, err))
			return -1;
	vec_for_each(pid, &selector->pids)
		if (sampler_want(intake->sampler, (struct wanted){ WANTED_PID, 0, *pid }, err))
			return -1;
	vec_for_each(ns, &selector->namespaces)
		if ((!ns->dev || ns->dev == intake->residents.own[NAMESPACE_PID].dev) &&
		    sampler_want(intake->sampler, (struct wanted){ WANTED_NS, ns->type, ns->ino },
				 err))
			return -1;
	return 0;
}

static struct resident *meet(struct intake *intake, const struct identity *identity, pid_t pid)
{
	struct resident *resident = residents_meet(&intake->residents, identity, pid);

	/* The kernel rejects cgroups, and a namespace may share its cgroup with others. */
	if (resident->is_rejected && intake->residents.selector->grouping.by != BY_NS)
		sampler_reject(intake->sampler, resident->place);
	return resident;
}

static void add_entry(struct intake *intake, struct entry entry)
{
	entry.time = clock_now();
	if (entry.count && !entry.resident->is_rejected)
		vec_push(&intake->entries, entry);
}

static void on_unfinished(struct intake *intake, const struct unfinished_record *record,
			  size_t size)
{
	struct resident *resident = meet(intake, &record->identity, (pid_t)record->key.pid);

	intake->saw_foreign_pid |= !record->key.pid;
	if (resident->is_rejected || (int32_t)(record->generation - intake->first_generation) < 0)
		return;
	if (sightings_add(&intake->sightings, record, size))
		finder_need(&intake->finder, resident->place, (pid_t)record->tid);
	else if (record->waiter.task)
		stacks_add(&intake->stacks,
			   &(struct stack_record){ .id = record->key.stack,
						   .epoch = record->stack.epoch,
						   .status = CUT_SIGHT_BUDGET },
			   (const struct frame *)(record + 1));
	else
		add_entry(intake, (struct entry){ .resident = resident,
						  .kind = ENTRY_LOST,
						  .loss = "too many first sights were waiting",
						  .count = record->weight,
						  .generation = record->generation });
}

static void on_cgroup(struct intake *intake, const struct cgroup_record *record)
{
	const struct selector *selector = intake->residents.selector;
	bool is_cut = strlen(record->path) >= MAX_CGROUP_PATH - 1;
	struct error ignored;

	cgroup_cache_note(&intake->residents.cgroups, (int)record->slot, record->id,
			  is_cut ? NULL : record->path, record->type == RECORD_RMDIR);
	if (record->type == RECORD_RMDIR)
		sampler_unwant(intake->sampler,
			       (struct wanted){ WANTED_CGROUP, record->slot, record->id });

	/* The kernel matches new cgroups by the host's paths, which a partial mount lacks. */
	if (record->type == RECORD_MKDIR &&
	    intake->residents.hierarchies->slots[record->slot].is_partial) {
		vec_for_each(path, &selector->cgroups)
			want_cgroup_ids(intake, *path, &ignored);
		intake->epoch_start = 0; /* a new epoch has the kernel judge every place again */
	}
}

void intake_record(void *context, const void *record, size_t size)
{
	struct intake *intake = context;
	const struct stack_record *stack = record;
	const struct exec_record *exec = record;

	switch (*(const __u32 *)record) {
	case RECORD_STACK:
		stacks_add(&intake->stacks, stack, (const struct frame *)(stack + 1));
		intake->epoch_marks++;
		break;
	case RECORD_PAGE:
		sightings_add_page(&intake->sightings, record);
		break;
	case RECORD_UNFINISHED:
		on_unfinished(intake, record, size);
		break;
	case RECORD_EXEC:
		finder_hold(&intake->finder, exec->identity.place, (pid_t)exec->pid);
		meet(intake, &exec->identity, (pid_t)exec->pid);
		intake->epoch_marks++;
		break;
	case RECORD_CODE:
		codes_add(&intake->codes, &intake->finder, record,
			  sampler_phase(intake->sampler).epoch);
		intake->epoch_marks++;
		break;
	case RECORD_JIT:
		jits_announce(&intake->jits, record);
		intake->epoch_marks++;
		break;
	default:
		on_cgroup(intake, record);
	}
}

static void on_sideband(void *context, const struct sideband_record *record)
{
	struct intake *intake = context;
	const struct mapping *mapping = &record->mapping;

	if (record->type == SIDEBAND_KERNEL_SYMBOL)
		kernel_symbols_announce(intake->kernel_symbols, mapping->start, mapping->end,
					mapping->path);
	else
		spaces_apply(&intake->spaces, record);
}

/* After the sampler's ring, so that the picture is never older than a sample. */
static void read_sideband(struct intake *intake)
{
	sideband_read(intake->sideband, sampler_kernel_time(intake->sampler), on_sideband, intake);
}

static void add_tally(struct intake *intake, const struct tally *tally, uint32_t generation)
{
	struct entry entry = { .resident = meet(intake, &tally->identity, 0),
			       .generation = generation };

	entry.kind = ENTRY_TAKEN;
	entry.count = tally->taken;
	add_entry(intake, entry);
	*(entry.resident->is_rejected ? &intake->taken_in_vain : &intake->taken) += tally->taken;

	entry.kind = ENTRY_QUEUED;
	entry.count = tally->queued;
	add_entry(intake, entry);

	entry.kind = ENTRY_LOST;
	for (int loss = 0; loss < LOSSES; loss++) {
		entry.count = tally->lost[loss];
		entry.loss = loss_reasons[loss];
		add_entry(intake, entry);
	}
}

void intake_read_tallies(struct intake *intake, bool ended, uint32_t generation)
{
	sampler_read_tallies(intake->sampler, ended, &intake->tallies);
	vec_for_each(tally, &intake->tallies) {
		scoped_free struct tally *seen = map_set(&intake->tallies_seen, tally->identity.id,
							 mem_dup(tally, sizeof(*tally)));
		uint64_t news = tally->taken -= seen ? seen->taken : 0;

		news |= tally->queued -= seen ? seen->queued : 0;
		for (int loss = 0; loss < LOSSES; loss++)
			news |= tally->lost[loss] -= seen ? seen->lost[loss] : 0;
		if (news)
			add_tally(intake, tally, generation);
	}
	if (ended)
		map_deinit_with(&intake->tallies_seen, free);
}

void intake_drain(struct intake *intake, bool end_interval)
{
	bool ends = end_interval || !intake->has_long_intervals;
	uint32_t generation = sampler_phase(intake->sampler).generation;
	uint64_t now = clock_now();
	bool new_epoch = now - intake->epoch_start > EPOCH_LENGTH ||
			 intake->epoch_marks > sampler_epoch_capacity(intake->sampler) * 3 / 4;

	if (new_epoch) {
		intake->epoch_start = now;
		intake->epoch_marks = 0;
	}
	sampler_sweep_waits(intake->sampler);
	intake->last_drain = now;
	intake->next_drain = now + DRAIN_INTERVAL;
	sampler_flip(intake->sampler, new_epoch, ends, &intake->counts);
	read_sideband(intake);

	intake_read_tallies(intake, ends, generation);
	if (!intake->has_long_intervals)
		sampler_commit(intake->sampler);

	uint64_t untallied = sampler_take_untallied(intake->sampler);

	if (untallied)
		add_tally(intake,
			  &(struct tally){ .taken = untallied,
					   .lost[LOSS_COUNTS_FULL] = untallied,
					   .identity.id = IDENTITY_UNKNOWN },
			  generation);
	vec_for_each(count, &intake->counts) {
		struct resident *resident = residents_find(&intake->residents, count->key.identity);

		if (resident)
			add_entry(intake, (struct entry){ .resident = resident,
							  .key = count->key,
							  .count = count->count,
							  .generation = generation });
	}
}

void intake_poll(struct intake *intake)
{
	sampler_consume(intake->sampler);
	read_sideband(intake);
	finder_expire(&intake->finder,
		      intake->sightings.first ? intake->sightings.first->arrival : clock_now());
	if (clock_now() >= intake->next_drain)
		intake_drain(intake, false);
}
