#include <stdarg.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/host.h"
#include "base/text.h"
#include "cli/options.h"
#include "container/process.h"
#include "kernel/features.h"
#include "kernel/privilege.h"
#include "kernel/sampler.h"
#include "runtimes/runtime.h"
#include "sandbox/self_test.h"

enum verdict_level {
	FINE,
	WARN,
	FAIL
};

struct checkup {
	struct hierarchies hierarchies;
	unsigned int failures;
	unsigned int gvisor, kata;
};

static printf_like(4, 5) void report(struct checkup *checkup, enum verdict_level level,
				     const char *topic, const char *format, ...)
{
	static const char *const marks[] = { "ok", "warn", "FAIL" };
	char text[sizeof(((struct error *)NULL)->text)], *rest = text;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	printf("%-5s %-14s %s\n", marks[level], topic, strsep(&rest, "\n"));
	for (const char *line; (line = strsep(&rest, "\n"));)
		printf("%-20s fix: %s\n", "", line + strspn(line, " "));
	checkup->failures += level == FAIL;
}

static void check_kernel(struct checkup *checkup)
{
	struct utsname system;
	struct error err;

	uname(&system);
	report(checkup, FINE, "kernel", "Linux %s on %s", system.release, system.machine);
	if (privilege_check_btf(&err))
		report(checkup, FAIL, "BTF", "%s", err.text);
	else
		report(checkup, FINE, "BTF", KERNEL_BTF);
}

static void check_capabilities(struct checkup *checkup)
{
	for (const struct capability *cap = capabilities; cap->name; cap++) {
		if (capability_is_held(cap))
			report(checkup, FINE, "capability", "%s, to %s", cap->name, cap->purpose);
		else
			report(checkup, cap->need == NEEDED_TO_SAMPLE ? FAIL : WARN, "capability",
			       "%s is missing, to %s\nrun as root, or grant it", cap->name,
			       cap->purpose);
	}
}

static void check_namespaces(struct checkup *checkup)
{
	struct error err;

	if (privilege_own_pid_namespace())
		report(checkup, WARN, "PID namespace",
		       "not the host's: processes outside it cannot be named\nshare the host's (hostPID, --pid=host)");
	else
		report(checkup, FINE, "PID namespace", "the host's");

	if (hierarchies_init(&checkup->hierarchies, &err))
		report(checkup, FAIL, "cgroups", "%s", err.text);
	for_each_slot(slot, &checkup->hierarchies) {
		const struct hierarchy *hierarchy = &checkup->hierarchies.slots[slot];

		report(checkup, hierarchy->is_partial ? WARN : FINE, "cgroups", "%s at %s%s",
		       slot == SLOT_V2 ? "v2" : "v1", hierarchy->mount_point,
		       hierarchy->is_partial
			       ? " shows only part of the tree\nshare the host's cgroup namespace, or mount the host's /sys/fs/cgroup"
			       : "");
	}
}

static void check_unwinders(struct checkup *checkup, struct sampler *sampler)
{
	const struct runtime *runtime;
	struct error err;

	for (uint32_t id = 1; (runtime = runtime_by_id(id)); id++) {
		if (!runtime->interpreter)
			continue;
		if (sampler_load_unwinder(sampler, id, interpreter_object(runtime->interpreter),
					  &err) < 0)
			report(checkup, WARN, runtime->name,
			       "%s\nits stacks will be native: use a newer ctrprof", err.text);
		else
			report(checkup, FINE, runtime->name, "its unwinder loads");
	}
}

static void check_features(struct checkup *checkup, const struct sampler *sampler)
{
	scoped_buffer missing = {};

	features_list_missing(sampler_features(sampler), &missing);
	if (missing.count)
		report(checkup, FINE, "BPF", "substitutes are used for what this kernel lacks: %s",
		       missing.items);
	if (!sampler_sees_run_queues(sampler))
		report(checkup, WARN, "run queues",
		       "this kernel has no group scheduling, so `top` cannot show WAIT%%\nuse --off-cpu");
}

static void check_sampling(struct checkup *checkup)
{
	struct sampler_options options = {
		.config = { .has_v2 = true, .by_cgroup = true, .by_ns = true, .idle = true }
	};
	struct error err;
	int cpus = event_try(&event_cpu_clock, &err);

	if (cpus < 0)
		report(checkup, FAIL, "perf events", "%s", err.text);
	else
		report(checkup, FINE, "perf events", "cpu-clock on %d CPUs", cpus);

	tuning_complete(&options.tuning, 1, 1);

	struct sampler *sampler = sampler_create(&options, &err);

	if (!sampler) {
		report(checkup, FAIL, "BPF", "%s", err.text);
		return;
	}
	report(checkup, FINE, "BPF", "the sampler loads and finds mappings");
	check_features(checkup, sampler);
	check_unwinders(checkup, sampler);
	sampler_destroy(sampler);
}

static void check_events(struct checkup *checkup)
{
	scoped_buffer names = {};
	const struct event *event;
	bool has_counters = false;

	for (size_t i = 0; (event = event_at(i)); i++) {
		struct error ignored;

		if (event_try(event, &ignored) < 0)
			continue;
		has_counters |= event->measure == MEASURE_COUNTER;
		buffer_printf(&names, "%s%s", names.count ? " " : "", event->name);
	}
	if (names.count)
		report(checkup, FINE, "events", "%s%s", names.items,
		       has_counters ? "" : "; no hardware counters");
}

static void check_helpers(struct checkup *checkup)
{
	struct error err;

	if (sandbox_self_test(&err))
		report(checkup, FAIL, "helpers",
		       "a test file could not be read: %s\nallow ctrprof to run itself and to use seccomp",
		       err.text);
	else
		report(checkup, FINE, "helpers",
		       "containers' files are parsed without privilege, under seccomp");
}

static void count_sandbox(const struct process_cgroups *process, void *context)
{
	struct checkup *checkup = context;
	scoped_buffer arguments = {};

	if (fs_read(&arguments, "/proc/%d/cmdline", process->pid))
		return;
	checkup->gvisor += !strcmp(text_basename(arguments.items), "runsc-sandbox");
	checkup->kata += !!text_after(text_basename(arguments.items), "containerd-shim-kata");
}

static void check_sandboxes(struct checkup *checkup)
{
	process_scan(&checkup->hierarchies, count_sandbox, checkup);
	if (checkup->gvisor || checkup->kata)
		report(checkup, WARN, "sandboxes",
		       "%u gVisor and %u Kata pods have kernels of their own: only their CPU use shows, not their code\nuse the language's own profiler inside them",
		       checkup->gvisor, checkup->kata);
	else
		report(checkup, FINE, "sandboxes", "no gVisor or Kata pods");
}

static int run(struct options *options, struct error *err)
{
	struct checkup checkup = {};

	host_set_root(options->host_root);
	check_kernel(&checkup);
	check_capabilities(&checkup);
	check_namespaces(&checkup);
	check_sampling(&checkup);
	check_events(&checkup);
	check_helpers(&checkup);
	check_sandboxes(&checkup);
	hierarchies_deinit(&checkup.hierarchies);
	fflush(stdout);
	return checkup.failures
		       ? error_set(
				 err,
				 "cannot sample on this machine until what is marked FAIL is fixed")
		       : 0;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check what this machine allows, and say how to fix what is missing",
	.examples = "  sudo ctrprof doctor\n",
	.option_sets = OPTIONS_GENERAL | OPTIONS_HOST,
	.run = run,
};
