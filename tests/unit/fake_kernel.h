/*
 * Stands in for the sampler and for helpers' confinement, so that the layers above them run with no
 * privilege and under sanitizers. The helpers themselves are real processes.
 */
#pragma once

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "binary/cache.h"
#include "container/process.h"
#include "kernel/sampler.h"
#include "sandbox/confine.h"
#include "unit.h"

#define FAKE_POOL_SIZE (4 * MIB)

static struct {
	struct map chunks; /* by chunk_id() */
	size_t chunk_capacity;
	int pool;
} kernel = { .chunk_capacity = SIZE_MAX };

static inline uint64_t chunk_id(struct chunk_key key)
{
	return id_mix(id_mix(0, key.file), key.index);
}

static inline struct file_probe probe_path(const char *path)
{
	struct stat st = {};

	stat(path, &st);

	struct inode_key inode = { st.st_ino, major(st.st_dev) << 20 | minor(st.st_dev), 0 };

	return (struct file_probe){ id_mix(id_mix(id_mix(0, st.st_ino), st.st_size),
					   st.st_mtim.tv_sec * SECOND + st.st_mtim.tv_nsec),
				    inode, inode, 0, 0 };
}

bool sampler_probe_file(struct sampler *sampler, pid_t helper, uint64_t address, int fd,
			struct file_probe *probe)
{
	scoped_free char *path = mem_printf("/proc/%d/fd/%d", helper, fd);

	*probe = probe_path(path);
	return true;
}

bool sampler_link_chunk(struct sampler *sampler, struct chunk_key key, const struct chunk *chunk)
{
	if (kernel.chunks.count >= kernel.chunk_capacity)
		return false;
	map_set(&kernel.chunks, chunk_id(key), &kernel);
	return true;
}

void sampler_unlink_chunk(struct sampler *sampler, struct chunk_key key)
{
	map_remove(&kernel.chunks, chunk_id(key));
}

int sampler_pool_fd(const struct sampler *sampler)
{
	if (!kernel.pool) {
		kernel.pool = memfd_create("pool", MFD_CLOEXEC);
		assert_int_equal(ftruncate(kernel.pool, FAKE_POOL_SIZE), 0);
	}
	return kernel.pool;
}

struct generated_set *sampler_generated_rules(struct sampler *sampler)
{
	static struct generated_set sets[GENERATED_SETS];

	return sets;
}

/* clang-format off */
void sampler_wait_for_samples(struct sampler *sampler) {}
void sampler_forget_rules(struct sampler *sampler) {}
union phase sampler_phase(const struct sampler *sampler) { return (union phase){}; }
bool sampler_still_waits(const struct sampler *sampler, struct waiter_id waiter) { return true; }
bool sampler_keeps_lines(const struct sampler *sampler) { return false; }
int sampler_load_unwinder(struct sampler *sampler, uint32_t id, struct cursor object, struct error *err) { return 1; }
bool sampler_set_runtime(struct sampler *sampler, uint64_t file, const struct runtime_file *runtime) { return true; }

int confine_opener(struct error *err) { return 0; }
int confine_parser(struct error *err) { return 0; }
int confine_as_nobody(struct error *err) { return 0; }
int confine_as_user(uid_t uid, gid_t gid, struct error *err) { return 0; }
void confine_memory(uint64_t size) {}
/* clang-format on */

/* A sandbox, and containers whose one process is this one. */
struct world {
	struct hierarchies hierarchies;
	struct selector selector;
	struct sandbox *sandbox;
	struct task_contexts *contexts;
	struct roots *roots;
};

static inline void world_init(struct world *world)
{
	struct error err;

	*world = (struct world){ .sandbox = sandbox_create(
					 (struct sandbox_limits){ 60 * SECOND, 60 * SECOND, 0 },
					 &err) };
	assert_non_null(world->sandbox);
	world->contexts =
		task_contexts_create(&world->hierarchies, &world->selector, false, world->sandbox);
	world->roots = roots_create(world->sandbox, world->contexts);
}

static inline void world_deinit(struct world *world)
{
	roots_destroy(world->roots);
	task_contexts_destroy(world->contexts);
	sandbox_destroy(world->sandbox);
	map_deinit(&kernel.chunks);
}

static inline struct process_ref world_process(struct world *world, uint64_t container)
{
	struct task_context ids = { .id = container, .cgroup_key = container };
	struct namespace_id own[NAMESPACE_TYPES];

	process_namespaces(getpid(), own);
	ids.ns_inode[NS_MNT] = own[NAMESPACE_MNT].ino;
	return process_ref_of(task_contexts_get_or_create(world->contexts, &ids, 0), getpid(),
			      getpid());
}
