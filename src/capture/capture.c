#include "capture/capture.h"

#include <sys/resource.h>

#include "base/log.h"
#include "capture/loop.h"
#include "container/selection.h"
#include "kernel/privilege.h"

#define FIRST_DRAIN (200 * MILLISECOND)
/* A 20 ms container is missed if ctrprof queues behind it. This takes no more CPU, only sooner. */
#define CAPTURE_NICE (-10)

/* Waits and software events come in bursts, so -F lets ten times as many of them be unwound. */
#define WALKS_FOR_EACH_HZ 10
/* With wakers a wait costs two walks, so fewer are picked, down to this many a second. */
#define WAKERS_FOR_EACH_HZ 2
#define LEAST_WAKERS 200

struct capture {
	struct capture_options options;
	struct loop loop;
};

static bool source_wait(void *capture, struct pollfd *fds, size_t count, uint64_t deadline)
{
	return loop_run(&((struct capture *)capture)->loop, fds, count, deadline);
}

static void drain_interval(struct loop *loop, bool is_ending)
{
	reader_drain(&loop->reader, true);
	aggregate_measure_limits(&loop->aggregate);
	loop_settle(loop, is_ending);
}

static struct profile *end_profile(struct loop *loop, uint64_t end)
{
	memory_watch_publish(&loop->reader.memory);
	return aggregate_end_profile(&loop->aggregate, end);
}

static struct profile *source_take(void *capture)
{
	struct loop *loop = &((struct capture *)capture)->loop;

	drain_interval(loop, false);
	return end_profile(loop, loop->reader.last_drain);
}

struct profile_source capture_source(struct capture *capture)
{
	return (struct profile_source){ source_wait, source_take, capture, NULL };
}

static void log_statistics(const struct loop *loop)
{
	const struct parts *parts = &loop->parts;
	struct binary_cache_size cached = binary_cache_size(parts->native.cache);
	struct unwind_tables_counts chunks = unwind_tables_counts(parts->tables);

	log_detail(
		"%lu deferred unwinds; %zu files of %zu contents kept; %lu chunks of rows loaded, %lu evicted",
		deferred_count(parts->deferred), cached.files, cached.binaries, chunks.loads,
		chunks.evictions);
	if (loop->reader.taken_in_vain)
		log_detail("%lu samples were of containers that were then rejected by name",
			   loop->reader.taken_in_vain);
	if (address_spaces_losses(parts->spaces))
		log_detail("sideband records were lost %lu times, and /proc was read instead",
			   address_spaces_losses(parts->spaces));
}

struct profile *capture_finish(struct capture *capture)
{
	struct loop *loop = &capture->loop;
	struct parts *parts = &loop->parts;
	uint64_t end = clock_now();

	sampler_sweep_waits(parts->sampler, SWEEP_LAST);
	sampler_stop(parts->sampler);
	sandbox_hurry(parts->sandbox);
	debug_files_end_retries(parts->native.debug);
	drain_interval(loop, true);
	log_statistics(loop);
	if (loop->reader.saw_foreign_pid)
		log_warning(
			"some processes are outside ctrprof's PID namespace, and their code cannot be named: it needs the host's PID namespace (hostPID, --pid=host)");
	return end_profile(loop, end);
}

uint64_t capture_interval(const struct capture *capture)
{
	return sampler_interval(capture->loop.parts.sampler);
}

void capture_commit(struct capture *capture)
{
	sampler_commit(capture->loop.parts.sampler);
}

struct profile *capture_take_orphans(struct capture *capture)
{
	struct loop *loop = &capture->loop;

	loop->reader.memory.is_closing =
		true; /* kills belong to the interval that covers the gap */
	reader_read_counters(&loop->reader, true, loop->reader.first_generation - 1);
	loop_settle(loop, false);
	return end_profile(loop, loop->aggregate.profile_start);
}

uint64_t capture_samples_taken(const struct capture *capture)
{
	if (capture->options.event == &event_memory)
		return capture->loop.aggregate.ledger.samples;
	return capture->loop.reader.taken;
}

static uint32_t rate_limit_for(const struct capture_options *options)
{
	uint32_t limit = WALKS_FOR_EACH_HZ * options->frequency;

	if (!options->wakers)
		return limit;
	return MIN(limit, MAX(WAKERS_FOR_EACH_HZ * options->frequency, LEAST_WAKERS));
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
		.times = options->times,
		.waits = options->event->with_waits,
		.wakers = options->wakers,
		.shortage = capture_watches_memory(options),
		.max_pages = options->memory ? options->tuning.pages : 0,
		.kept_pid = options->kept_pid,
		.min_wait = options->min_wait,
		.period = SECOND / MICROSECOND / options->frequency,
		.idle = selector_is_empty(selector),
		.lines = options->lines,
		.measure = options->event->measure,
		.rate_limit = rate_limit_for(options),
		.queues = options->for_table && options->event->measure == MEASURE_TIMER,
	};

	for_each_slot(slot, options->hierarchies)
		config.hierarchy_ids[slot] = options->hierarchies->slots[slot].id;
	return config;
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

static int attach(struct parts *parts, const struct capture_options *options, struct error *err)
{
	const struct pinning *pinning = &options->pinning;

	if (!pinning->adopt &&
	    (sampler_watch(parts->sampler, err) ||
	     selection_send(parts->sampler, options->hierarchies, options->selector, err)))
		return -1;
	if (capture_watches_memory(options))
		task_contexts_scan(parts->contexts);
	if (!(parts->sideband = sideband_create(&options->tuning, err)))
		return -1;
	if (sampler_start(parts->sampler, options->event, options->frequency, pinning, err))
		return -1;
	if (!pinning->directory || pinning->adopt)
		return 0;
	return sampler_pin(parts->sampler, pinning->directory, err);
}

static int start(struct capture *capture, struct error *err)
{
	const struct capture_options *options = &capture->options;
	struct loop *loop = &capture->loop;
	struct reader *reader = &loop->reader;
	struct sampler_options sampling = { options->pinning, config_for(options), options->tuning,
					    reader_take_record, reader };

	loop->aggregate = (struct aggregate){ .parts = &loop->parts, .options = options };
	*reader = (struct reader){ .parts = &loop->parts,
				   .aggregate = &loop->aggregate,
				   .options = options };
	if (privilege_check_btf(err) || check_frequency(options->frequency, err))
		return -1;
	raise_limits();
	if (parts_init(&loop->parts, options, &sampling, reader_observer(reader), err))
		return -1;
	reader->first_generation = sampler_phase(loop->parts.sampler).generation;
	timing_read_clocks(&loop->aggregate.clocks, loop->parts.sampler);
	timing_align_buckets(&loop->aggregate.clocks, loop->parts.sampler);
	if (attach(&loop->parts, options, err))
		return -1;
	reader->last_drain = reader->epoch_start = clock_now();
	reader->next_drain = reader->last_drain + FIRST_DRAIN;
	reader->previous_drain = reader->last_drain;
	reader_begin_watch(reader);
	sampler_sweep_waits(loop->parts.sampler, SWEEP_COUNT);
	loop->has_ready_samples = true;
	aggregate_measure_limits(&loop->aggregate);
	aggregate_begin_profile(&loop->aggregate, reader->last_drain);
	memory_watch_start(&reader->memory, &loop->aggregate);
	log_detail("sampling has started");
	return 0;
}

struct capture *capture_start(const struct capture_options *options, struct error *err)
{
	scoped_capture capture = mem_new(struct capture);
	bool is_rate_limited =
		options->event->measure == MEASURE_EVENTS || options->event->with_waits;

	capture->options = *options;
	tuning_complete(&capture->options.tuning, MAX(sysconf(_SC_NPROCESSORS_ONLN), 1),
			options->frequency * (is_rate_limited ? WALKS_FOR_EACH_HZ : 1));
	return start(capture, err) ? NULL : take_ptr(capture);
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	reader_deinit(&capture->loop.reader);
	aggregate_deinit(&capture->loop.aggregate);
	parts_deinit(&capture->loop.parts);
	free(capture);
}
