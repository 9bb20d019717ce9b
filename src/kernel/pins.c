#include "kernel/pins.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/mem.h"

/* bpffs allows no dot, and the maps of globals are named like "sampler.bss". */
static char *path_of(const struct bpf_map *map, const char *directory)
{
	const char *name = bpf_map__name(map), *dot = strchr(name, '.');

	return mem_printf("%s/map-%s", directory, dot ? dot + 1 : name);
}

int pins_open(const char *path)
{
	int fd = bpf_obj_get(path);

	return fd < 0 ? -1 : fd;
}

int pins_save_maps(struct bpf_object *object, const char *directory, struct error *err)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		scoped_free char *path = path_of(map, directory);

		if (bpf_obj_pin(bpf_map__fd(map), path))
			return error_errno(err, "pin %s", path);
	}
	return 0;
}

int pins_save_link(struct bpf_link *link, const char *directory, size_t number, struct error *err)
{
	scoped_free char *path = mem_printf("%s/link-%zu", directory, number);

	if (bpf_obj_pin(bpf_link__fd(link), path))
		return error_errno(err, "pin %s", path);
	return 0;
}

int pins_save_program(int program, const char *directory, struct error *err)
{
	scoped_free char *path = mem_printf("%s/program", directory);

	return bpf_obj_pin(program, path) ? error_errno(err, "pin %s", path) : 0;
}

int pins_open_program(const char *directory, struct error *err)
{
	scoped_free char *path = mem_printf("%s/program", directory);
	int fd = bpf_obj_get(path);

	return fd < 0 ? error_errno(err, "adopt %s", path) : fd;
}

int pins_reuse(struct bpf_object *object, const char *directory, struct error *err)
{
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		scoped_free char *path = path_of(map, directory);
		scoped_fd fd = bpf_obj_get(path);

		if (fd < 0 || bpf_map__reuse_fd(map, fd))
			return error_errno(err, "adopt %s", path);
	}
	bpf_object__for_each_program(program, object)
		if (strcmp(bpf_program__section_name(program), "raw_tp") != 0 &&
		    bpf_program__expected_attach_type(program) != BPF_TRACE_ITER)
			bpf_program__set_autoload(program, false);
	return 0;
}

int pins_map_globals(const struct bpf_map *map, void *globals, int protection, struct error *err)
{
	if (mmap(globals, bpf_map__value_size(map), protection, MAP_SHARED | MAP_FIXED,
		 bpf_map__fd(map), 0) == MAP_FAILED)
		return error_errno(err, "map the recorder's %s", bpf_map__name(map));
	return 0;
}
