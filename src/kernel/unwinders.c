#include "kernel/unwinders.h"

#include "base/cleanup.h"
#include "kernel/skeleton.h"

static void cleanup_object(struct bpf_object **object)
{
	bpf_object__close(*object);
}

/* Those that the sampler lacks are the unwinder's own. */
static int share_maps(struct bpf_object *object, const struct bpf_object *sampler)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		struct bpf_map *shared = bpf_object__find_map_by_name(sampler, bpf_map__name(map));

		if (shared && !bpf_map__is_internal(map) &&
		    bpf_map__reuse_fd(map, bpf_map__fd(shared)))
			return -1;
	}
	return 0;
}

int unwinder_load(const struct bpf_object *sampler, uint32_t runtime, struct cursor bytes,
		  bool for_waits, struct error *err)
{
	scoped(cleanup_object) struct bpf_object *object =
		bpf_object__open_mem(bytes.base, bytes.size, NULL);
	struct bpf_program *program, *wanted;

	if (!object)
		return error_errno(err, "open its BPF unwinder");
	wanted = bpf_object__find_program_by_name(object, for_waits ? "for_waits" : "for_samples");
	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, program == wanted);
	if (share_maps(object, sampler) || bpf_object__load(object))
		return error_errno(err, "load its BPF unwinder");

	int fd = bpf_program__fd(wanted);

	if (bpf_map_update_elem(bpf_object__find_map_fd_by_name(sampler, "unwinders"), &runtime,
				&fd, BPF_ANY))
		return error_errno(err, "hand its BPF unwinder to the sampler");
	return (int)verified_instructions(object);
}
