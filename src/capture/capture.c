/*
 * One thread does three kinds of work, and each waits for a worker only while doing the kinds
 * before it, so that a slow file delays nothing more urgent:
 *
 *   intake     rings, maps and holds; never waits
 *   finishing  first-sight samples; waits for the reader, which inspects files and makes rows
 *   publishing counts into the profile; waits for the namer. Only this frees what others borrow
 */
#include "capture/capture.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "unwind/deferred_walk.h"
#include "capture/reader.h"
#include "container/throttling.h"
#include "symbolize/symbolizer.h"
#include "kernel/privilege.h"
#include "profile/filter.h"

#define FIRST_DRAIN (200 * MILLISECOND)
/* How long a busy queue of first sights may keep the caller waiting. */
#define FINISHING_SLICE (50 * MILLISECOND)
#define FETCH_POLL (20 * MILLISECOND)
#define KEEP_SPACES (2 * SECOND)
#define KEEP_RESIDENTS (30 * SECOND)
/* How long samples wait for a file that is gone to turn up elsewhere. */
#define PATIENCE (10 * SECOND)
/* A 20 ms container is missed if ctrprof queues behind it. This takes no more CPU, only sooner. */
#define CAPTURE_NICE (-10)

/* Waits and software events come in bursts, so -F lets ten times as many of them be walked. */
#define WALKS_FOR_EACH_HZ 10

_Static_assert((int)WAIT_THROTTLED == REASON_THROTTLED && (int)WAIT_REASONS == REASONS,
	       "reasons are in the sampler's order");

struct capture {
	struct capture_options options;
	struct intake intake;
	struct worker reader, namer;
	struct tables tables;
	struct library library;
	struct naming naming;
	struct limits limits;
	struct profile *profile;
	uint64_t profile_start;
	uint32_t published; /* the first generation that is not */
	uint32_t swept_epoch;
	uint64_t sightings, runs;
	bool warned_of_threads;
};

enum level {
	INTAKE,
	FINISHING,
	PUBLISHING
};

static void finish_one(struct capture *capture)
{
	struct intake *intake = &capture->intake;
	const struct unfinished_record *record = &intake->sightings.first->record;
	struct entry entry = {
		.resident = residents_meet(&intake->residents, &record->identity, 0),
		.key = record->key,
		.count = record->weight,
		.generation = record->generation,
		.time = clock_now(),
	};

	entry.key.stack = finish_sighting(&capture->library, intake, entry.resident);
	if (entry.count)
		vec_push(&intake->entries, entry);
	sightings_drop_first(&intake->sightings);
	capture->sightings++;
}

static void finish_for_a_while(struct capture *capture)
{
	for (uint64_t end = clock_now() + FINISHING_SLICE;
	     capture->intake.sightings.first && clock_now() < end;) {
		finish_one(capture);
		intake_poll(&capture->intake);
	}
}

/* CPUs write to the ring side by side, so generations overlap in the queue. */
static void finish_all_queued(struct capture *capture)
{
	const struct sighting *last = capture->intake.sightings.last;

	for (bool done = !capture->intake.sightings.first; !done;) {
		done = capture->intake.sightings.first == last;
		finish_one(capture);
	}
}

static struct raw_stack *stack_of(const struct capture *capture, const struct entry *entry)
{
	return entry->kind == ENTRY_STACK ? map_get(&capture->intake.stacks, entry->key.stack)
					  : NULL;
}

static void add_to_profile(struct capture *capture, const struct entry *entry)
{
	struct raw_stack *stack = stack_of(capture, entry);
	char process[COMM_SIZE + 1] = "", thread[COMM_SIZE + 1] = "";
	struct profile_sample sample = {
		.origin = resident_origin(entry->resident, capture->profile),
		.count = entry->count,
	};

	if (entry->kind == ENTRY_TAKEN) {
		sample.origin->taken += entry->count;
		return;
	}
	if (entry->kind == ENTRY_QUEUED) {
		sample.origin->queued_time += entry->count * capture->profile->period;
		return;
	}
	if (stack) {
		sample.wait = entry->key.wait % WAIT_REASONS;
		sample.stack = naming_stack(&capture->naming, capture->profile, stack);
		sample.process = memcpy(process, entry->key.process, COMM_SIZE);
		sample.thread = memcpy(thread, entry->key.thread, COMM_SIZE);
		sample.pid = capture->options.pids ? entry->key.pid : 0;
	} else {
		sample.loss = entry->loss ?: "its stack was sent to a keeper that died";
	}
	profile_add_sample(capture->profile, sample);
}

/* Whether an entry can be named now. One that waits keeps all that it refers to. */
static bool is_ready(struct capture *capture, struct entry *entry, bool patient)
{
	struct raw_stack *stack = stack_of(capture, entry);
	uint64_t waited = clock_now() - entry->time;

	entry->resident->last_seen = clock_now();
	if (!stack) /* one that was sent to a dead keeper comes again if it recurs */
		return entry->kind != ENTRY_STACK || !patient;

	struct naming_use use = { entry->resident->place, (pid_t)entry->key.pid, entry->time,
				  sampler_phase(capture->intake.sampler).epoch,
				  !patient || waited > PATIENCE };
	bool waits = naming_touch(&capture->naming, stack, &use) && patient &&
		     waited <= PATIENCE + capture->library.fetcher.time_limit;

	if (waits || entry->key.wait) /* a wait may go on, and be counted again */
		stack->epoch = use.epoch;
	return !waits;
}

static void sweep(struct capture *capture, union phase phase, uint64_t drained_at)
{
	struct intake *intake = &capture->intake;
	const struct sighting *oldest = intake->sightings.first;

	if (phase.epoch != capture->swept_epoch) {
		/* A wait's stack is sent as it begins, and may be first counted an epoch later. */
		stacks_sweep(&intake->stacks, phase.epoch - capture->naming.is_off_cpu);
		codes_sweep(&intake->codes, phase.epoch - 1);
		capture->swept_epoch = phase.epoch;
	}
	spaces_sweep(&intake->spaces,
		     (oldest ? oldest->record.time : sampler_kernel_time(intake->sampler)) -
			     KEEP_SPACES);
	if (drained_at > KEEP_RESIDENTS)
		residents_sweep(&intake->residents, capture->profile, drained_at - KEEP_RESIDENTS);
	library_sweep(&capture->library, drained_at);
	tables_unmap(&capture->tables);
}

/* Puts every ended generation into the profile. With `patient`, samples may await names. */
static void publish(struct capture *capture, bool patient)
{
	struct intake *intake = &capture->intake;
	union phase phase = sampler_phase(intake->sampler);
	uint64_t drained_at = intake->last_drain;
	scoped_vec entry_vec ready = {};

	finish_all_queued(capture);
	library_collect(&capture->library);
	jits_refresh(&intake->jits);

	/* More entries arrive during any wait. */
	scoped_vec entry_vec entries = intake->entries;

	intake->entries = (entry_vec){};
	vec_for_each(entry, &entries) {
		bool ended = (int32_t)(entry->generation - phase.generation) < 0;

		if (entry->resident->is_rejected)
			continue;
		if (ended && is_ready(capture, entry, patient))
			vec_push(&ready, *entry);
		else
			vec_push(&intake->entries, *entry);
	}
	if (capture->library.has_new_names) {
		capture->library.has_new_names = false;
		naming_reset(&capture->naming, &intake->stacks);
	}
	do {
		vec_for_each(entry, &ready)
			if (stack_of(capture, entry))
				naming_want(&capture->naming, stack_of(capture, entry));
	} while (naming_ask(&capture->naming));
	vec_for_each(entry, &ready)
		add_to_profile(capture, entry);
	capture->published = phase.generation;
	sweep(capture, phase, drained_at);
}

static bool work_until(struct capture *capture, enum level level, struct pollfd *fds, size_t count,
		       uint64_t deadline)
{
	struct intake *intake = &capture->intake;
	struct pollfd all[2 + MAX_WATCHED_FDS] = {
		{ sampler_ring_fd(intake->sampler), POLLIN, 0 },
		{ sideband_fd(intake->sideband), POLLIN, 0 },
	};
	bool ready = false;

	do {
		bool busy = level >= FINISHING && intake->sightings.first;

		for (size_t i = 0; i < count; i++)
			all[2 + i] = (struct pollfd){ fds[i].fd, fds[i].events, 0 };
		poll(all, 2 + count, busy ? 0 : clock_ms_until(MIN(deadline, intake->next_drain)));
		for (size_t i = 0; i < count; i++)
			ready |= (fds[i].revents = all[2 + i].revents) != 0;

		intake_poll(intake);
		if (level >= FINISHING)
			finish_for_a_while(capture);
		if (level >= PUBLISHING &&
		    capture->published != sampler_phase(intake->sampler).generation)
			publish(capture, true);
	} while (!ready && clock_now() < deadline);
	return ready;
}

/* The work that was done meanwhile may have run past the deadline, so look once more. */
static bool wait_for_worker(struct capture *capture, enum level level, int fd, short events,
			    uint64_t deadline)
{
	struct pollfd worker = { fd, events, 0 };

	return work_until(capture, level, &worker, 1, deadline) || poll(&worker, 1, 0) > 0;
}

static bool wait_for_reader(void *capture, int fd, short events, uint64_t deadline)
{
	return wait_for_worker(capture, INTAKE, fd, events, deadline);
}

static bool wait_for_namer(void *capture, int fd, short events, uint64_t deadline)
{
	return wait_for_worker(capture, FINISHING, fd, events, deadline);
}

static void measure_limits(struct capture *capture)
{
	if (capture->options.for_table)
		limits_measure(&capture->limits, &capture->intake.residents);
}

static void begin_profile(struct capture *capture, uint64_t start)
{
	const struct event *event = capture->options.event;

	capture->profile = profile_create();
	if (event->measure == MEASURE_TIMER)
		capture->profile->period = SECOND / capture->options.frequency;
	else
		capture->profile->event = event->name;
	if (event->measure == MEASURE_WAITS)
		capture->profile->period = MICROSECOND;
	capture->profile->start_time = clock_read(CLOCK_REALTIME) - (clock_now() - start);
	capture->profile_start = start;
	naming_reset(&capture->naming, &capture->intake.stacks);
}

static void note_sampling(struct capture *capture, struct profile *profile)
{
	const struct sampler *sampler = capture->intake.sampler;
	uint64_t runs = sampler_runs(sampler) - capture->runs, taken = 0;

	vec_for_each(origin, &profile->origins) {
		(*origin)->queue_measured = sampler_counts_queues(sampler);
		taken += (*origin)->taken;
	}
	capture->runs += runs;
	if (!profile->period && runs)
		profile->coarsest_period = taken / runs;
	if (sampler_untimed_waits(sampler) && !capture->warned_of_threads)
		log_warning(
			"some waits were not timed, since there are too many threads: raise --tune threads");
	capture->warned_of_threads |= sampler_untimed_waits(sampler) > 0;
}

static struct profile *end_profile(struct capture *capture, uint64_t end)
{
	struct profile *profile = capture->profile;

	profile->duration = end - capture->profile_start;
	residents_end_profile(&capture->intake.residents, profile, capture->options.for_table);
	note_sampling(capture, profile);
	filter_by_names(profile, capture->options.selector);
	begin_profile(capture, end);
	return profile;
}

static bool source_wait(void *capture, struct pollfd *fds, size_t count, uint64_t deadline)
{
	return work_until(capture, PUBLISHING, fds, count, deadline);
}

static struct profile *source_take(void *context)
{
	struct capture *capture = context;

	intake_drain(&capture->intake, true);
	measure_limits(capture);

	uint64_t end = capture->intake.last_drain;

	publish(capture, false);
	return end_profile(capture, end);
}

struct profile_source capture_source(struct capture *capture)
{
	return (struct profile_source){ source_wait, source_take, capture };
}

static void await_names(struct capture *capture, uint64_t end)
{
	const entry_vec *entries = &capture->intake.entries;

	for (bool waits = true; waits;) {
		/* This starts the downloads for files that are gone, and finds the names that JVMs
		 * owe. */
		for (size_t i = 0; i < entries->count; i++) {
			struct entry entry = entries->items[i];

			entry.time = MIN(entry.time, end);
			is_ready(capture, &entry, false);
		}
		waits = jits_hurry(&capture->intake.jits, end);
		if (waits || (waits = library_collect(&capture->library))) {
			log_progress("waiting for names from debuginfod or a JVM");
			work_until(capture, INTAKE, NULL, 0, clock_now() + FETCH_POLL);
		}
	}
	log_progress_end();
}

struct profile *capture_finish(struct capture *capture)
{
	struct intake *intake = &capture->intake;
	uint64_t end = clock_now();

	capture->library.is_ending = true;
	sampler_sweep_waits(intake->sampler);
	sampler_stop(intake->sampler);
	intake_drain(intake, true);
	measure_limits(capture);
	finish_all_queued(capture);
	await_names(capture, end);
	publish(capture, false);
	jits_print_advice(&intake->jits);

	log_detail(
		"%lu first sights; %zu files of %zu contents kept; %lu chunks of rows loaded, %lu evicted",
		capture->sightings, capture->library.files.count, capture->library.binaries.count,
		capture->tables.loads, capture->tables.evictions);
	if (intake->taken_in_vain)
		log_detail("%lu samples were of containers that were then rejected by name",
			   intake->taken_in_vain);
	if (intake->spaces.losses)
		log_detail("sideband records were lost %lu times, and /proc was read instead",
			   intake->spaces.losses);
	if (intake->saw_foreign_pid)
		log_warning(
			"some processes are outside ctrprof's PID namespace, and their code cannot be named: it needs the host's PID namespace (hostPID, --pid=host)");
	return end_profile(capture, end);
}

uint64_t capture_interval(const struct capture *capture)
{
	return sampler_interval(capture->intake.sampler);
}

void capture_commit(struct capture *capture)
{
	sampler_commit(capture->intake.sampler);
}

struct profile *capture_take_orphans(struct capture *capture)
{
	intake_read_tallies(&capture->intake, true, capture->intake.first_generation - 1);
	publish(capture, false);
	return end_profile(capture, capture->profile_start);
}

uint64_t capture_samples_taken(const struct capture *capture)
{
	return capture->intake.taken;
}

static struct config config_for(const struct capture_options *options)
{
	const struct selector *selector = options->selector;
	struct config config = {
		.pid_ns = privilege_own_pid_namespace(),
		.has_v2 = options->hierarchies->slots[SLOT_V2].mount_point,
		.by_cgroup = selector->cgroups.count,
		.by_pid = selector->pids.count,
		.by_ns = selector->namespaces.count,
		.threads = options->threads,
		.idle = selector_is_empty(selector),
		.lines = options->lines,
		.measure = options->event->measure,
		.pace = WALKS_FOR_EACH_HZ * options->frequency,
		.queues = options->for_table && options->event->measure == MEASURE_TIMER,
	};

	for_each_slot(slot, options->hierarchies)
		config.hierarchy_ids[slot] = options->hierarchies->slots[slot].id;
	return config;
}

static void connect_parts(struct capture *capture)
{
	const struct capture_options *options = &capture->options;
	uint64_t parse_limit = options->tuning.parse_seconds * SECOND;
	struct intake *intake = &capture->intake;

	residents_init(&intake->residents, options->hierarchies, options->selector,
		       options->list_all);
	intake->finder.residents = &intake->residents;
	intake->kernel_symbols = &capture->naming.kernel;
	capture->reader = (struct worker){ .name = "ctrprof-reader",
					   .time_limit = parse_limit,
					   .waiter = { wait_for_reader, capture } };
	capture->namer = (struct worker){ .name = "ctrprof-namer",
					  .time_limit = parse_limit,
					  .waiter = { wait_for_namer, capture } };
	capture->tables =
		(struct tables){ .worker = &capture->reader,
				 .size = options->tuning.pool_kib * KIB / sizeof(uint32_t) };
	capture->library = (struct library){
		.finder = &intake->finder,
		.tables = &capture->tables,
		.reader = &capture->reader,
		.namer = &capture->namer,
		.debug_directories = options->debug_directories,
		.walks_interpreters = !options->tuning.native_only,
		.fetcher.time_limit = options->tuning.fetch_seconds * SECOND,
	};
	capture->naming.is_off_cpu = options->event->measure == MEASURE_WAITS;
	intake->jits = (struct jits){ .library = &capture->library,
				      .residents = &intake->residents,
				      .may_attach = options->jvm_attach };
	capture->naming.codes = &intake->codes;
	capture->naming.jits = &intake->jits;
	capture->naming.library = &capture->library;
}

/* Each CPU takes three descriptors, and each sampled file one. */
static void raise_limits(void)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	if (!getpriority(PRIO_PROCESS, 0))
		setpriority(PRIO_PROCESS, 0, CAPTURE_NICE);
}

static int check_frequency(unsigned int frequency, struct error *err)
{
	long most = kernel_setting("perf_event_max_sample_rate", frequency);

	if (frequency <= most)
		return 0;
	error_format(err, 0, "the kernel allows at most %ld samples a second, not %u", most,
		     frequency);
	error_hint(err, "lower -F, or raise kernel.perf_event_max_sample_rate");
	return -1;
}

static int start(struct capture *capture, struct error *err)
{
	const struct capture_options *options = &capture->options;
	struct sampler_options sampling = { options->pinning, config_for(options), options->tuning,
					    intake_record, &capture->intake };
	const struct pinning *pinning = &options->pinning;
	struct intake *intake = &capture->intake;

	if (privilege_check_btf(err) || check_frequency(options->frequency, err) ||
	    worker_start(&capture->namer, err))
		return -1;
	raise_limits();
	if (worker_start(&capture->reader, err) ||
	    !(intake->sampler = sampler_create(&sampling, err)))
		return -1;
	intake->finder.sampler = capture->tables.sampler = capture->naming.kernel.sampler =
		intake->sampler;

	intake->has_long_intervals = pinning->directory;
	intake->first_generation = capture->published = sampler_phase(intake->sampler).generation;

	if (!pinning->adopt && (sampler_watch(intake->sampler, err) || intake_select(intake, err)))
		return -1;
	if (options->for_table)
		task_contexts_scan(&intake->residents);
	if (!(intake->sideband = sideband_create(&options->tuning, err)))
		return -1;
	if (!pinning->adopt &&
	    (sampler_start(intake->sampler, options->event, options->frequency, err) ||
	     (pinning->directory && sampler_pin(intake->sampler, pinning->directory, err))))
		return -1;
	intake->last_drain = intake->epoch_start = clock_now();
	sampler_sweep_waits(intake->sampler);
	measure_limits(capture);
	intake->next_drain = intake->last_drain + FIRST_DRAIN;
	begin_profile(capture, intake->last_drain);
	log_detail("sampling has started");
	return 0;
}

struct capture *capture_start(const struct capture_options *options, struct error *err)
{
	scoped_capture capture = mem_new(struct capture);

	capture->options = *options;
	bool is_paced = options->event->measure == MEASURE_EVENTS ||
			options->event->measure == MEASURE_WAITS;

	tuning_complete(&capture->options.tuning, MAX(sysconf(_SC_NPROCESSORS_ONLN), 1),
			options->frequency * (is_paced ? WALKS_FOR_EACH_HZ : 1));
	connect_parts(capture);
	return start(capture, err) ? NULL : take_ptr(capture);
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	worker_deinit(&capture->reader);
	worker_deinit(&capture->namer);
	naming_deinit(&capture->naming);
	limits_deinit(&capture->limits);
	library_deinit(&capture->library);
	tables_deinit(&capture->tables);
	intake_deinit(&capture->intake);
	profile_destroy(capture->profile);
	free(capture);
}
