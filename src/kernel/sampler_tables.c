/* Gives the programs unwind tables and runtimes. */
#include <sys/mman.h>

#include "base/gzip.h"
#include "kernel/batch.h"
#include "kernel/sampler_private.h"
#include "kernel/unwinders.h"

#define MAX_OBJECT_SIZE (16 * MIB)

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

int sampler_load_unwinder(struct sampler *sampler, uint32_t runtime, struct cursor packed,
			  struct error *err)
{
	const struct config *config = &sampler->bpf->rodata->config;
	scoped_buffer bytes = {};

	if (gzip_expand(packed.base, packed.size, MAX_OBJECT_SIZE, &bytes, err))
		return -1;

	struct cursor object = cursor_over(bytes.items, bytes.count);

	if (sampler->pages && unwinder_load(page_sampler_object(sampler->pages), runtime, object,
					    config, true, err) < 0)
		return -1;
	return unwinder_load(sampler->bpf->obj, runtime, object, config, false, err);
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

struct generated_set *sampler_generated_rules(struct sampler *sampler)
{
	void *sets = sampler->generated_rules
			     ?: mmap(NULL, GENERATED_RULES_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
				     bpf_map__fd(sampler->bpf->maps.generated_rules), 0);

	sampler->generated_rules = sets == MAP_FAILED ? NULL : sets;
	return sampler->generated_rules;
}

int sampler_pool_fd(const struct sampler *sampler)
{
	return bpf_map__fd(sampler->bpf->maps.pool);
}
