#include "kernel/sampler.h"

#include <sched.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernel/batch.h"
#include "kernel/pins.h"
#include "kernel/privilege.h"
#include "kernel/skeleton.h"
#include "kernel/types.h"
#include "kernel/unwinders.h"

#include "sampler.skel.h"

#define LEAST_CHUNKS 8192

struct sampler {
	struct sampler_bpf *bpf;
	struct ring_buffer *ring;
	VEC(struct bpf_link *) links; /* a perf event's owns it */
	struct bpf_link *sweep;
	struct cpu_state *cpus;
	size_t cpu_count;
	uint64_t overflow;
	uint64_t time_offset;
	size_t allowance; /* the bytes that this round of consuming may still take */
	uint64_t last_sweep;
	record_handler *on_record;
	void *context;
};

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && log_enabled(LOG_VERBOSE) ? vfprintf(stderr, format, args)
								 : 0;
}

static bool measures_waits(const struct sampler *sampler)
{
	return sampler->bpf->rodata->config.measure == MEASURE_WAITS;
}

static void size_maps(struct sampler *sampler, const struct tuning *tuning)
{
	__typeof__(sampler->bpf->maps) *maps = &sampler->bpf->maps;

	bpf_map__set_max_entries(maps->cpus, sampler->cpu_count);
	bpf_map__set_max_entries(maps->ring, tuning->ring_kib * KIB);
	bpf_map__set_max_entries(maps->pool,
				 tuning->pool_kib * KIB / (POOL_PAGE_WORDS * sizeof(__u32)));
	bpf_map__set_max_entries(maps->chunks, MAX(tuning->pool_kib, LEAST_CHUNKS));
	bpf_map__set_max_entries(maps->counts_even, tuning->counts);
	bpf_map__set_max_entries(maps->counts_odd, tuning->counts);
	bpf_map__set_max_entries(maps->counters_even, tuning->containers);
	bpf_map__set_max_entries(maps->counters_odd, tuning->containers);
	bpf_map__set_max_entries(maps->shares, tuning->containers);
	bpf_map__set_max_entries(maps->verdicts, MAX(tuning->containers, 4096));
	bpf_map__set_max_entries(maps->sent, 4 * tuning->counts);
	if (measures_waits(sampler)) {
		/* One container alone can have all the threads that were asked for. */
		uint32_t waits = tuning->threads + tuning->threads / WAITS_FOR_EACH_FREE + 1;

		sampler->bpf->rodata->config.max_waits = waits;
		/* A sweep counts every blocked thread under a key of its own. */
		bpf_map__set_max_entries(maps->counts_even, tuning->counts + waits);
		bpf_map__set_max_entries(maps->counts_odd, tuning->counts + waits);
		bpf_map__set_max_entries(maps->waits, waits);
		bpf_map__set_max_entries(maps->samples, 2);
	}
}

static void choose_programs(struct sampler *sampler)
{
	__typeof__(sampler->bpf->progs) *programs = &sampler->bpf->progs;
	bool waits = measures_waits(sampler);

	bpf_program__set_autoload(programs->on_sample, !waits);
	bpf_program__set_autoload(programs->on_switch, waits);
	bpf_program__set_autoload(programs->on_wakeup, waits);
	bpf_program__set_autoload(programs->on_new_task, waits);
	bpf_program__set_autoload(programs->sweep_waits, waits);
}

static int load(struct sampler *sampler, const struct sampler_options *options, struct error *err)
{
	scoped_fd types = memfd_create("ctrprof-types", MFD_CLOEXEC);
	scoped_free char *types_path = mem_printf("/proc/self/fd/%d", types);
	LIBBPF_OPTS(bpf_object_open_opts, opening, .btf_custom_path = types_path);
	struct config *config;

	libbpf_set_print(print_libbpf);
	sampler->cpu_count = MAX(libbpf_num_possible_cpus(), 1);
	if (types < 0 || !(sampler->bpf = sampler_bpf__open_opts(&opening)))
		return error_errno(err, "open the built-in BPF object");
	if (kernel_types_write(types, bpf_object__btf(sampler->bpf->obj), err))
		return -1;
	config = &sampler->bpf->rodata->config;
	*config = options->config;
	config->page_shift = __builtin_ctz(getpagesize());
	config->copy_pages = options->tuning.copy_pages;
	size_maps(sampler, &options->tuning);
	choose_programs(sampler);
	sampler->bpf->bss->interval = options->pinning.first_interval;
	sampler->bpf->bss->phase.page = options->pinning.first_interval & 1;
	if (options->pinning.adopt &&
	    pins_reuse(sampler->bpf->obj, options->pinning.directory, err))
		return -1;
	if (sampler_bpf__load(sampler->bpf)) {
		error_format(err, errno, "load the BPF sampler");
		privilege_explain_bpf(err);
		return -1;
	}
	if (options->pinning.adopt &&
	    (pins_map_globals(sampler->bpf->maps.bss, sampler->bpf->bss, PROT_READ | PROT_WRITE,
			      err) ||
	     pins_map_globals(sampler->bpf->maps.rodata, sampler->bpf->rodata, PROT_READ, err)))
		return -1;
	if (measures_waits(sampler) &&
	    !(sampler->sweep = bpf_program__attach_iter(sampler->bpf->progs.sweep_waits, NULL)))
		return error_errno(err, "make an iterator over tasks");
	return 0;
}

static int pass_record(void *context, void *record, size_t size)
{
	struct sampler *sampler = context;

	sampler->on_record(sampler->context, record, size);
	sampler->allowance -= MIN(size, sampler->allowance);
	return sampler->allowance ? 0 : -EAGAIN;
}

static int map_shared_memory(struct sampler *sampler, struct error *err)
{
	void *cpus = mmap(NULL, sampler->cpu_count * sizeof(*sampler->cpus), PROT_READ, MAP_SHARED,
			  bpf_map__fd(sampler->bpf->maps.cpus), 0);

	if (cpus == MAP_FAILED)
		return error_errno(err, "map the sampler's counters");
	sampler->cpus = cpus;
	sampler->ring =
		ring_buffer__new(bpf_map__fd(sampler->bpf->maps.ring), pass_record, sampler, NULL);
	return sampler->ring ? 0 : error_errno(err, "map the sampler's ring buffer");
}

/* The walk of the maple tree relies on layouts that BTF does not describe. */
static int test_mapping_walk(struct sampler *sampler, struct error *err)
{
	scoped_fd fd = memfd_create("ctrprof-probe", MFD_CLOEXEC);
	struct file_probe probe;

	if (fd < 0)
		return error_errno(err, "make a file to test the sampler with");

	void *mapping = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	bool found = sampler_probe_file(sampler, 0, (uintptr_t)mapping, fd, &probe);

	if (mapping != MAP_FAILED)
		munmap(mapping, 1);
	if (!found || probe.mapped.ino != probe.opened.ino) {
		error_format(err, 0, "the sampler cannot find mappings on this kernel");
		error_hint(
			err,
			"the kernel's layout of address spaces has changed: use a newer ctrprof");
		return -1;
	}
	/* A small difference is only the time since the probe. */
	int64_t ahead = (int64_t)(probe.time - clock_now());

	sampler->time_offset = llabs(ahead) < (int64_t)SECOND ? 0 : ahead;
	return 0;
}

static const struct bpf_map *counts_map(const struct sampler *sampler, uint32_t generation)
{
	return generation & 1 ? sampler->bpf->maps.counts_odd : sampler->bpf->maps.counts_even;
}

/* The kernel writes whole records, but a read may end inside one. */
static void read_sweep(struct sampler *sampler, record_handler *on_record)
{
	scoped_fd fd = bpf_iter_create(bpf_link__fd(sampler->sweep));
	scoped_free struct deferred_record *record =
		mem_zalloc(sizeof(*record) + FRAME_SLOTS * sizeof(struct frame));
	scoped_file in = fdopen(fd, "r");

	if (in)
		take_fd(&fd);
	while (in && fread(record, sizeof(*record), 1, in)) {
		size_t frames = MIN(record->stack.frame_count, FRAME_SLOTS);

		if (fread(record + 1, sizeof(struct frame), frames, in) == frames && on_record)
			on_record(sampler->context, record,
				  sizeof(*record) + frames * sizeof(struct frame));
	}
}

void sampler_sweep_waits(struct sampler *sampler)
{
	uint64_t now = clock_now() / MICROSECOND;

	if (!sampler->sweep || sampler->bpf->bss->stopped)
		return;
	sampler->bpf->bss->since_last_sweep = now - (sampler->last_sweep ?: now);
	sampler->last_sweep = now;
	read_sweep(sampler, sampler->on_record);
}

bool sampler_still_waits(const struct sampler *sampler, struct waiter_id waiter)
{
	struct wait wait;

	return !bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.waits), &waiter.task, &wait) &&
	       wait.since && wait.began == waiter.began;
}

bool sampler_counts_queues(const struct sampler *sampler)
{
	return sampler->bpf->rodata->config.queues && sampler->bpf->bss->knows_run_queues;
}

/* The kernel must send again all that only the dead daemon knew: stacks, and files to open. */
static void take_over(struct sampler *sampler)
{
	struct sampler_bpf__bss *bss = sampler->bpf->bss;

	bss->interval -=
		(bss->interval & 1) != bss->phase.page; /* it died in the middle of a flip */
	sampler->overflow = bss->overflow_stored;
	batch_empty(counts_map(sampler, bss->phase.generation + 1));
	batch_empty(sampler->bpf->maps.chunks);
	batch_empty(sampler->bpf->maps.runtime_files);
	batch_empty(sampler->bpf->maps.sent);
	if (sampler->sweep) {
		/* The waits in progress have stacks that died with it. They begin afresh. */
		read_sweep(sampler, NULL);
		bss->stopped = true;
		sampler_wait_for_samples(sampler);
		batch_empty(sampler->bpf->maps.waits);
		batch_empty(sampler->bpf->maps.shares);
		bss->waits_used = 0;
		bss->stopped = false;
	}
	sampler_forget_rules(sampler);
	sampler_wait_for_samples(sampler);
}

struct sampler *sampler_create(const struct sampler_options *options, struct error *err)
{
	struct sampler *sampler = mem_new(struct sampler);

	sampler->on_record = options->on_record;
	sampler->context = options->context;
	if (load(sampler, options, err) || map_shared_memory(sampler, err) ||
	    test_mapping_walk(sampler, err)) {
		sampler_destroy(sampler);
		return NULL;
	}
	if (options->pinning.adopt)
		take_over(sampler);
	log_detail("the verifier went through %u instructions",
		   sampler_verified_instructions(sampler));
	return sampler;
}

static void detach(struct sampler *sampler)
{
	vec_for_each(link, &sampler->links)
		bpf_link__destroy(*link);
	vec_free(&sampler->links);
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	detach(sampler);
	bpf_link__destroy(sampler->sweep);
	ring_buffer__free(sampler->ring);
	if (sampler->cpus)
		munmap(sampler->cpus, sampler->cpu_count * sizeof(*sampler->cpus));
	sampler_bpf__destroy(sampler->bpf);
	free(sampler);
}

static int attach(struct sampler *sampler, const struct bpf_program *program, struct error *err)
{
	struct bpf_link *link = bpf_program__attach(program);

	if (!link)
		return error_errno(err, "attach to %s", bpf_program__section_name(program));
	vec_push(&sampler->links, link);
	return 0;
}

int sampler_watch(struct sampler *sampler, struct error *err)
{
	__typeof__(sampler->bpf->progs) *programs = &sampler->bpf->progs;

	return attach(sampler, programs->on_exec, err) ?: attach(sampler, programs->on_mkdir, err) ?: attach(sampler, programs->on_rmdir, err);
}

int sampler_want(struct sampler *sampler, struct wanted wanted, struct error *err)
{
	if (bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.wanted), &wanted, &(__u32){ 0 },
				BPF_ANY))
		return error_set(err, "too many selectors: the limit is %u",
				 bpf_map__max_entries(sampler->bpf->maps.wanted));
	return 0;
}

void sampler_unwant(struct sampler *sampler, struct wanted wanted)
{
	bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.wanted), &wanted);
}

int sampler_start(struct sampler *sampler, const struct event *sampled, unsigned int frequency,
		  struct error *err)
{
	scoped(fd_vec_close) fd_vec events = {};

	batch_empty(sampler->bpf->maps.verdicts); /* of execs before the selection was complete */
	if (measures_waits(sampler))
		return attach(sampler, sampler->bpf->progs.on_wakeup, err)
			       ?: attach(sampler, sampler->bpf->progs.on_switch, err) ?: attach(sampler, sampler->bpf->progs.on_new_task, err);
	if (event_open_all(sampled, frequency, &events, err))
		return -1;
	vec_for_each(event, &events) {
		struct bpf_link *link =
			bpf_program__attach_perf_event(sampler->bpf->progs.on_sample, *event);

		if (!link)
			return error_errno(err, "attach the sampler to a perf event");
		take_fd(event);
		vec_push(&sampler->links, link);
	}
	return 0;
}

/* For waits the programs stay, since userspace must still learn when one ends. */
void sampler_stop(struct sampler *sampler)
{
	if (measures_waits(sampler))
		sampler->bpf->bss->stopped = true;
	else
		detach(sampler);
}

char *sampler_build_pin(void)
{
	return mem_strdup(PIN_BUILD_PREFIX BPF_SOURCES_ID);
}

int sampler_pin(struct sampler *sampler, const char *directory, struct error *err)
{
	scoped_free char *name = sampler_build_pin();
	scoped_free char *mark = mem_printf("%s/%s", directory, name);

	if (pins_save_maps(sampler->bpf->obj, directory, err))
		return -1;
	for (size_t i = 0; i < sampler->links.count; i++)
		if (pins_save_link(sampler->links.items[i], directory, i, err))
			return -1;
	return bpf_obj_pin(bpf_map__fd(sampler->bpf->maps.cpus), mark)
		       ? error_errno(err, "pin %s", mark)
		       : 0;
}

void sampler_reject(struct sampler *sampler, uint64_t cgroup_key)
{
	bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.verdicts), &cgroup_key,
			    &(__u32){ VERDICT_SKIP }, BPF_ANY);
}

int sampler_ring_fd(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.ring);
}

/* All that is in the ring now, but not all that keeps coming: other work must get its turn. */
void sampler_consume(struct sampler *sampler)
{
	sampler->allowance = bpf_map__max_entries(sampler->bpf->maps.ring);
	ring_buffer__consume(sampler->ring);
}

void sampler_wait_for_samples(struct sampler *sampler)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++) {
		const __u64 *sequence = &sampler->cpus[cpu].sequence;
		__u64 seen = __atomic_load_n(sequence, __ATOMIC_ACQUIRE);

		while ((seen & 1) && __atomic_load_n(sequence, __ATOMIC_ACQUIRE) == seen)
			sched_yield();
	}
}

union phase sampler_phase(const struct sampler *sampler)
{
	return sampler->bpf->bss->phase;
}

static void add_count(void *counts, const void *key, const void *value)
{
	vec_push((count_vec *)counts,
		 (struct count){ *(const struct count_key *)key, *(const uint64_t *)value });
}

static void add_counters(void *counters, const void *key, const void *value)
{
	vec_push((counters_vec *)counters, *(const struct sample_counters *)value);
}

static void drop_unused_share(void *map, const void *key, const void *value)
{
	if (((const struct share_use *)value)->waits <= 0)
		bpf_map_delete_elem(bpf_map__fd(map), key);
}

void sampler_flip(struct sampler *sampler, bool new_epoch, bool new_interval, count_vec *counts)
{
	union phase next = sampler_phase(sampler);
	const struct bpf_map *ended = counts_map(sampler, next.generation++);

	/* Each CPU remembers a verdict for a phase, so an old one must not reach the next. */
	if (new_epoch)
		batch_empty(sampler->bpf->maps.verdicts);
	next.epoch += new_epoch;
	next.page = (sampler->bpf->bss->interval += new_interval) & 1;
	__atomic_store_n(&sampler->bpf->bss->phase.word, next.word, __ATOMIC_SEQ_CST);
	sampler_wait_for_samples(sampler);

	counts->count = 0;
	batch_read(ended, true, add_count, counts);
	if (new_epoch) {
		batch_empty(sampler->bpf->maps.sent);
		batch_empty(sampler->bpf->maps.hints);
		batch_empty(sampler->bpf->maps.verdicts);
		batch_read(sampler->bpf->maps.shares, false, drop_unused_share,
			   sampler->bpf->maps.shares);
	}

	/* A newer sample's half-written record would hide the ended generation's behind it. */
	sampler_wait_for_samples(sampler);
	sampler_consume(sampler);
}

uint64_t sampler_interval(const struct sampler *sampler)
{
	return sampler->bpf->bss->interval;
}

static const struct bpf_map *counters_map(const struct sampler *sampler, bool ended)
{
	bool current_is_odd = sampler_phase(sampler).page;

	return current_is_odd != ended ? sampler->bpf->maps.counters_odd
				       : sampler->bpf->maps.counters_even;
}

void sampler_read_counters(struct sampler *sampler, bool ended, counters_vec *counters)
{
	counters->count = 0;
	batch_read(counters_map(sampler, ended), false, add_counters, counters);
}

void sampler_commit(struct sampler *sampler)
{
	batch_empty(counters_map(sampler, true));
	sampler->bpf->bss->overflow_stored = sampler->overflow;
}

uint64_t sampler_runs(const struct sampler *sampler)
{
	uint64_t steps = 0;

	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++)
		steps += __atomic_load_n(&sampler->cpus[cpu].sequence, __ATOMIC_RELAXED);
	return steps / 2;
}

uint64_t sampler_take_overflow(struct sampler *sampler)
{
	uint64_t before = sampler->overflow;

	sampler->overflow = 0;
	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++)
		sampler->overflow +=
			__atomic_load_n(&sampler->cpus[cpu].overflow, __ATOMIC_RELAXED);
	return sampler->overflow - before;
}

size_t sampler_epoch_capacity(const struct sampler *sampler)
{
	return bpf_map__max_entries(sampler->bpf->maps.sent);
}

static bool run_program(const struct bpf_program *program, __u64 first, __u64 second, __u64 third)
{
	__u64 arguments[] = { first, second, third };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	return !bpf_prog_test_run_opts(bpf_program__fd(program), &run) && !run.retval;
}

bool sampler_probe_file(struct sampler *sampler, pid_t helper, uint64_t address, int fd,
			struct file_probe *probe)
{
	bool ran = run_program(sampler->bpf->progs.probe_file, address, fd, helper);

	*probe = sampler->bpf->bss->file_probe;
	return ran && probe->file;
}

void sampler_name_kernel_address(struct sampler *sampler, uint64_t address,
				 char name[KERNEL_NAME_SIZE])
{
	bool ran = run_program(sampler->bpf->progs.name_address, address, 0, 0);

	snprintf(name, KERNEL_NAME_SIZE, "%s", ran ? sampler->bpf->bss->kernel_name : "");
}

uint64_t sampler_kernel_time(const struct sampler *sampler)
{
	return clock_now() + sampler->time_offset;
}

bool sampler_link_chunk(struct sampler *sampler, struct chunk_key key, const struct chunk *chunk)
{
	return !bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.chunks), &key, chunk, BPF_ANY);
}

void sampler_unlink_chunk(struct sampler *sampler, struct chunk_key key)
{
	bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.chunks), &key);
}

void sampler_forget_rules(struct sampler *sampler)
{
	volatile __u64 *version = &sampler->bpf->bss->table_version;

	__atomic_store_n(version, id_mix(*version, 1), __ATOMIC_SEQ_CST);
}

int sampler_load_unwinder(struct sampler *sampler, uint32_t runtime, struct cursor object,
			  struct error *err)
{
	return unwinder_load(sampler->bpf->obj, runtime, object, measures_waits(sampler), err);
}

bool sampler_set_runtime(struct sampler *sampler, uint64_t file, const struct runtime_file *runtime)
{
	int fd = bpf_map__fd(sampler->bpf->maps.runtime_files);

	if (!runtime)
		return !bpf_map_delete_elem(fd, &file);
	if (bpf_map_update_elem(fd, &file, runtime, BPF_ANY))
		return false;
	batch_empty(sampler->bpf->maps.hints); /* some say that a process has no runtime */
	sampler->bpf->bss->runtime_styles |= runtime->style;
	sampler_forget_rules(sampler); /* and with them the mappings that each CPU remembers */
	return true;
}

bool sampler_keeps_lines(const struct sampler *sampler)
{
	return sampler->bpf->rodata->config.lines;
}

int sampler_pool_fd(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.pool);
}

unsigned int sampler_verified_instructions(const struct sampler *sampler)
{
	return verified_instructions(sampler->bpf->obj);
}
