#include "kernel/walker.h"

#include "base/hash.h"
#include "base/log.h"
#include "kernel/skeleton.h"

#include "walker.skel.h"

static int share_maps(struct walker_bpf *walker, const struct bpf_object *sampler)
{
	struct bpf_map *map;

	/* The kernel refuses a program that uses a variable of a map that was not made. */
	bpf_map__set_autocreate(walker->maps.bss, false);
	bpf_object__for_each_map(map, walker->obj)
		if (!bpf_map__is_internal(map) &&
		    bpf_map__reuse_fd(map,
				      bpf_object__find_map_fd_by_name(sampler, bpf_map__name(map))))
			return -1;
	return 0;
}

static int install(struct walker_bpf *walker, const struct bpf_object *sampler, struct error *err)
{
	bool waits = walker->rodata->config.measure == MEASURE_WAITS;

	bpf_program__set_autoload(walker->progs.for_samples, !waits);
	bpf_program__set_autoload(walker->progs.for_waits, waits);
	if (share_maps(walker, sampler) || bpf_object__load(walker->obj))
		return error_errno(err, "load the BPF walker");

	int fd = bpf_program__fd(waits ? walker->progs.for_waits : walker->progs.for_samples);

	if (bpf_map_update_elem(bpf_object__find_map_fd_by_name(sampler, "walker"), &(__u32){ 0 },
				&fd, BPF_ANY))
		return error_errno(err, "hand the BPF walker to the sampler");
	log_detail(
		"the walker of interpreters is loaded: the verifier went through %u instructions",
		verified_instructions(walker->obj));
	return 0;
}

int walker_load(const struct bpf_object *sampler, const struct config *config, struct error *err)
{
	struct walker_bpf *walker = walker_bpf__open();

	if (!walker)
		return error_errno(err, "open the BPF walker");
	walker->rodata->config = *config;

	int result = install(walker, sampler, err);

	walker_bpf__destroy(walker);
	return result;
}

uint64_t walker_hash(void)
{
	size_t size;
	const void *object = walker_bpf__elf_bytes(&size);

	return hash_bytes(0, object, size);
}
