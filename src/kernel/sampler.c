/* Loads the programs, and runs those that answer questions about the kernel. */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernel/denial.h"
#include "kernel/features.h"
#include "kernel/perf.h"
#include "kernel/pins.h"
#include "kernel/sampler_private.h"
#include "kernel/types.h"

#define LEAST_CHUNKS 8192
#define LEAST_CACHED 4096
#define MAX_RECLAIMERS 2048 /* tasks at once */
#define MAX_RECLAIMS 512    /* contexts between two drains */

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && log_enabled(LOG_VERBOSE) ? vfprintf(stderr, format, args)
								 : 0;
}

uint32_t sampler_features(const struct sampler *sampler)
{
	return sampler->bpf->rodata->kernel_features;
}

static void size_maps(struct sampler *sampler, const struct tuning *tuning)
{
	__typeof__(sampler->bpf->maps) *maps = &sampler->bpf->maps;

	bpf_map__set_max_entries(maps->cpus, sampler->cpu_count);
	bpf_map__set_max_entries(maps->held_events, sampler->cpu_count * TIMERS_PER_CPU);
	bpf_map__set_max_entries(maps->ring, tuning->ring_kib * KIB);
	bpf_map__set_max_entries(maps->pool,
				 tuning->pool_kib * KIB / (POOL_PAGE_WORDS * sizeof(__u32)));
	bpf_map__set_max_entries(maps->chunks, MAX(tuning->pool_kib, LEAST_CHUNKS));
	bpf_map__set_max_entries(maps->counts_even, tuning->counts);
	bpf_map__set_max_entries(maps->counts_odd, tuning->counts);
	bpf_map__set_max_entries(maps->counters_even, tuning->containers);
	bpf_map__set_max_entries(maps->counters_odd, tuning->containers);
	bpf_map__set_max_entries(maps->shares, tuning->containers);
	bpf_map__set_max_entries(maps->verdicts, MAX(tuning->containers, LEAST_CACHED));
	bpf_map__set_max_entries(maps->hints, MAX(tuning->containers, LEAST_CACHED));
	bpf_map__set_max_entries(maps->sent, 4 * tuning->counts);
	if (sampler->bpf->rodata->config.shortage) {
		bpf_map__set_max_entries(maps->reclaim_starts, MAX_RECLAIMERS);
		bpf_map__set_max_entries(maps->reclaims, MAX_RECLAIMS);
	}
	if (measures_waits(sampler)) {
		/* One container alone can have all the threads that were asked for. */
		uint32_t waits = tuning->threads + tuning->threads / WAITS_FOR_EACH_FREE + 1;

		sampler->bpf->rodata->config.max_waits = waits;
		/* A wait has up to three parts, and a sweep counts every blocked thread. */
		bpf_map__set_max_entries(maps->counts_even, 3 * tuning->counts + waits);
		bpf_map__set_max_entries(maps->counts_odd, 3 * tuning->counts + waits);
		bpf_map__set_max_entries(maps->turns, sampler->cpu_count);
		bpf_map__set_max_entries(maps->waits, waits);
		bpf_map__set_max_entries(maps->samples, 2);
	}
}

static void choose_programs(struct sampler *sampler)
{
	__typeof__(sampler->bpf->progs) *programs = &sampler->bpf->progs;
	bool waits = measures_waits(sampler), shortage = sampler->bpf->rodata->config.shortage;
	bool has_snprintf = sampler_features(sampler) & FEATURE_SNPRINTF;

	bpf_program__set_autoload(programs->on_sample, has_perf_events(sampler));
	bpf_program__set_autoload(programs->on_waking, sampler->bpf->rodata->config.wakers);
	bpf_program__set_autoload(programs->on_switch, waits);
	bpf_program__set_autoload(programs->on_wakeup, waits);
	bpf_program__set_autoload(programs->on_new_task, waits);
	bpf_program__set_autoload(programs->sweep_waits, waits);
	bpf_program__set_autoload(programs->on_reclaim, shortage);
	bpf_program__set_autoload(programs->on_reclaimed, shortage);
	bpf_program__set_autoload(programs->on_signal, shortage);
	bpf_program__set_autoload(programs->on_victim, shortage);
	page_sampler_choose_programs(sampler->bpf, false);
	bpf_program__set_autoload(programs->name_address, has_snprintf);
	bpf_program__set_autoload(programs->print_address, !has_snprintf);
	features_edit_programs(sampler_features(sampler), sampler->bpf->obj);
}

static int make_iterators(struct sampler *sampler, struct error *err)
{
	__typeof__(sampler->bpf->progs) *programs = &sampler->bpf->progs;
	union bpf_iter_link_info globals = { .map.map_fd = bpf_map__fd(sampler->bpf->maps.bss) };
	LIBBPF_OPTS(bpf_iter_attach_opts, once, .link_info = &globals,
		    .link_info_len = sizeof(globals));

	if (measures_waits(sampler) &&
	    !(sampler->sweep = bpf_program__attach_iter(programs->sweep_waits, NULL)))
		return error_errno(err, "make an iterator over tasks");
	if (bpf_program__autoload(programs->print_address) &&
	    !(sampler->address_printer = bpf_program__attach_iter(programs->print_address, &once)))
		return error_errno(err, "make an iterator that names kernel addresses");
	return 0;
}

static int load(struct sampler *sampler, const struct sampler_options *options, struct error *err)
{
	scoped_fd types = memfd_create("ctrprof-types", MFD_CLOEXEC);
	scoped_free char *types_path = mem_printf("/proc/self/fd/%d", types);
	LIBBPF_OPTS(bpf_object_open_opts, opening, .btf_custom_path = types_path);
	struct config *config;
	int features;

	libbpf_set_print(print_libbpf);
	if ((features = features_probe(err)) < 0)
		return -1;
	sampler->cpu_count = perf_cpu_count();
	if (types < 0 || !(sampler->bpf = sampler_bpf__open_opts(&opening)))
		return error_errno(err, "open the built-in BPF object");
	if (kernel_types_write(types, bpf_object__btf(sampler->bpf->obj), err))
		return -1;
	sampler->bpf->rodata->kernel_features = features;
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
		denial_explain_bpf(err);
		return -1;
	}
	if (options->pinning.adopt &&
	    (pins_map_globals(sampler->bpf->maps.bss, sampler->bpf->bss, PROT_READ | PROT_WRITE,
			      err) ||
	     pins_map_globals(sampler->bpf->maps.rodata, sampler->bpf->rodata, PROT_READ, err)))
		return -1;
	if (config->max_pages && page_sampler_load(sampler, &opening, err))
		return -1;
	return make_iterators(sampler, err);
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
	void *cpus = mmap(NULL, sampler->cpu_count * sizeof(*sampler->cpus), PROT_READ | PROT_WRITE,
			  MAP_SHARED, bpf_map__fd(sampler->bpf->maps.cpus), 0);

	if (cpus == MAP_FAILED)
		return error_errno(err, "map the sampler's counters");
	sampler->cpus = cpus;
	sampler->ring =
		ring_buffer__new(bpf_map__fd(sampler->bpf->maps.ring), pass_record, sampler, NULL);
	return sampler->ring ? 0 : error_errno(err, "map the sampler's ring buffer");
}

/* Finding a mapping, or a task's registers, may rely on layouts that BTF does not describe. */
static int test_layouts(struct sampler *sampler, struct error *err)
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
	if (probe.system_call != SYS_bpf) {
		error_format(err, 0, "the sampler cannot find a task's registers on this kernel");
		error_hint(
			err,
			"its stacks are of an unusual size, as with KASAN: boot an ordinary one");
		return -1;
	}
	/* A small difference is only the time since the probe. */
	int64_t ahead = (int64_t)(probe.time - clock_now());

	sampler->time_offset = llabs(ahead) < (int64_t)SECOND ? 0 : ahead;
	return 0;
}

struct sampler *sampler_create(const struct sampler_options *options, struct error *err)
{
	struct sampler *sampler = mem_new(struct sampler);

	sampler->adopted_program = -1;
	sampler->on_record = options->on_record;
	sampler->context = options->context;
	if (load(sampler, options, err) || map_shared_memory(sampler, err) ||
	    test_layouts(sampler, err)) {
		sampler_destroy(sampler);
		return NULL;
	}
	if (options->pinning.adopt)
		sampler_take_over(sampler);
	if (verified_instructions(sampler->bpf->obj)) /* kernels before 5.16 do not say */
		log_detail("the verifier went through %u instructions",
			   verified_instructions(sampler->bpf->obj));
	return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	page_sampler_destroy(sampler->pages);
	sampler_detach(sampler);
	bpf_link__destroy(sampler->sweep);
	bpf_link__destroy(sampler->address_printer);
	fd_close(&sampler->adopted_program);
	ring_buffer__free(sampler->ring);
	if (sampler->cpus)
		munmap(sampler->cpus, sampler->cpu_count * sizeof(*sampler->cpus));
	if (sampler->generated_rules)
		munmap(sampler->generated_rules, GENERATED_RULES_SIZE);
	sampler_bpf__destroy(sampler->bpf);
	free(sampler);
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
	memset(name, 0, KERNEL_NAME_SIZE);
	sampler->bpf->bss->kernel_address = address;
	if (sampler->address_printer) {
		scoped_fd fd = bpf_iter_create(bpf_link__fd(sampler->address_printer));

		if (read(fd, name, KERNEL_NAME_SIZE - 1) < 0)
			return;
	} else if (run_program(sampler->bpf->progs.name_address, 0, 0, 0)) {
		memcpy(name, sampler->bpf->bss->kernel_name, KERNEL_NAME_SIZE - 1);
	}
	/* It may go on with an offset and a module. */
	name[strcspn(name, "+ ")] = '\0';
}

uint64_t sampler_clock_offset(const struct sampler *sampler)
{
	return sampler->time_offset;
}

uint64_t sampler_kernel_time(const struct sampler *sampler)
{
	return clock_now() + sampler->time_offset;
}
