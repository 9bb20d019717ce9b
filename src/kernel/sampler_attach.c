/* Selects tasks, and starts, stops and pins the programs. */
#include "kernel/batch.h"
#include "kernel/pins.h"
#include "kernel/sampler_private.h"

bool attach_raw(link_vec *links, const struct bpf_program *program, const char *tracepoint)
{
	struct bpf_link *link = bpf_program__attach_raw_tracepoint(program, tracepoint);

	if (link)
		vec_push(links, link);
	return link;
}

void detach_all(link_vec *links)
{
	while (links->count)
		bpf_link__destroy(links->items[--links->count]);
	vec_free(links);
}

void sampler_detach(struct sampler *sampler)
{
	detach_all(&sampler->links);
	cpu_events_close(&sampler->events);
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
	const struct bpf_program *watchers[] = { programs->on_exec, programs->on_mkdir,
						 programs->on_rmdir, programs->on_hotplug };

	for (size_t i = 0; i < ARRAY_SIZE(watchers); i++)
		if (attach(sampler, watchers[i], err))
			return -1;
	return 0;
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

static int start_waits(struct sampler *sampler, struct error *err)
{
	__typeof__(sampler->bpf->progs) *programs = &sampler->bpf->progs;

	if (attach(sampler, programs->on_wakeup, err) || attach(sampler, programs->on_switch, err))
		return -1;
	if (sampler->bpf->rodata->config.wakers && attach(sampler, programs->on_waking, err))
		return -1;
	return attach(sampler, programs->on_new_task, err);
}

/* A kernel without the memory controller lacks the last pair. */
static int watch_shortage(struct sampler *sampler, struct error *err)
{
	__typeof__(sampler->bpf->progs) *programs = &sampler->bpf->progs;
	link_vec *links = &sampler->links;

	if (attach(sampler, programs->on_signal, err) || attach(sampler, programs->on_victim, err))
		return -1;
	if (!attach_raw(links, programs->on_reclaimed, "mm_vmscan_direct_reclaim_end") ||
	    !attach_raw(links, programs->on_reclaim, "mm_vmscan_direct_reclaim_begin"))
		return error_errno(err, "attach to the reclaim of memory");
	if (attach_raw(links, programs->on_reclaimed, "mm_vmscan_memcg_reclaim_end"))
		attach_raw(links, programs->on_reclaim, "mm_vmscan_memcg_reclaim_begin");
	return 0;
}

static int adopt_program(struct sampler *sampler, const char *directory, struct error *err)
{
	sampler->events.program = sampler->adopted_program = pins_open_program(directory, err);
	return sampler->adopted_program < 0 ? -1 : 0;
}

int sampler_start(struct sampler *sampler, const struct event *event, unsigned int frequency,
		  const struct pinning *pinning, struct error *err)
{
	sampler->is_started = true;
	sampler->events = (struct cpu_events){
		.event = event,
		.frequency = frequency,
		.timers = timers_choose(frequency),
		.program = bpf_program__fd(sampler->bpf->progs.on_sample),
		.holder = pinning->directory ? bpf_map__fd(sampler->bpf->maps.held_events) : -1,
	};
	if (!pinning->adopt) /* those of execs before the selection was complete */
		batch_empty(sampler->bpf->maps.verdicts);
	if (sampler->pages && page_sampler_start(sampler->pages, err))
		return -1;
	if (pinning->adopt)
		return has_perf_events(sampler) ? adopt_program(sampler, pinning->directory, err)
						: 0;
	if (sampler->bpf->rodata->config.shortage && watch_shortage(sampler, err))
		return -1;
	for (size_t cpu = 0; cpu < sampler->cpu_count; cpu++)
		if (sampler_restart_cpu(sampler, (int)cpu, err))
			return -1;
	return measures_waits(sampler) ? start_waits(sampler, err) : 0;
}

uint64_t sampler_take_hotplug(struct sampler *sampler, int cpu)
{
	__u64 *time = &sampler->cpus[cpu].hotplug_time;

	if (!sampler->is_started || !__atomic_load_n(time, __ATOMIC_RELAXED))
		return 0;
	return __atomic_exchange_n(time, 0, __ATOMIC_SEQ_CST);
}

int sampler_restart_cpu(struct sampler *sampler, int cpu, struct error *err)
{
	return has_perf_events(sampler) ? cpu_events_open(&sampler->events, cpu, err) : 0;
}

/* For waits the programs stay, since userspace must still learn when one ends. */
void sampler_stop(struct sampler *sampler)
{
	sampler->is_started = false;
	sampler->bpf->bss->stopped = true;
	cpu_events_close(&sampler->events);
	page_sampler_stop(sampler->pages);
	if (!measures_waits(sampler))
		sampler_detach(sampler);
}

char *sampler_build_pin(void)
{
	return mem_strdup(PIN_BUILD_PREFIX BPF_SOURCES_ID);
}

int sampler_pin(struct sampler *sampler, const char *directory, struct error *err)
{
	scoped_free char *name = sampler_build_pin();
	scoped_free char *mark = mem_printf("%s/%s", directory, name);

	if (pins_save_maps(sampler->bpf->obj, directory, err) ||
	    (has_perf_events(sampler) &&
	     pins_save_program(sampler->events.program, directory, err)))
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
