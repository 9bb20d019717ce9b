#include "kernel/unwinders.h"

#include "base/cleanup.h"
#include "bpf/abi/counts.h"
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
		  const struct config *config, bool for_pages, struct error *err)
{
	scoped(cleanup_object) struct bpf_object *object =
		bpf_object__open_mem(bytes.base, bytes.size, NULL);
	const struct {
		const char *program, *map;
		bool is_wanted;
	} hooks[] = {
		{ "for_samples", "unwinders", !for_pages && config->measure != MEASURE_NONE },
		{ "for_waits", "wait_unwinders", !for_pages && config->waits },
		{ "for_wakers", "waker_unwinders", !for_pages && config->wakers },
		{ "for_pages", "unwinders", for_pages },
	};

	if (!object)
		return error_errno(err, "open its BPF unwinder");
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++)
		bpf_program__set_autoload(
			bpf_object__find_program_by_name(object, hooks[i].program),
			hooks[i].is_wanted);
	if (share_maps(object, sampler) || bpf_object__load(object))
		return error_errno(err, "load its BPF unwinder");
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
		int fd =
			bpf_program__fd(bpf_object__find_program_by_name(object, hooks[i].program));
		int map = bpf_object__find_map_fd_by_name(sampler, hooks[i].map);

		if (hooks[i].is_wanted && bpf_map_update_elem(map, &runtime, &fd, BPF_ANY))
			return error_errno(err, "hand its BPF unwinder to the sampler");
	}
	return (int)verified_instructions(object);
}
