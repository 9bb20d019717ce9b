/* Stands in for the sampler, where nothing is sampled: it takes every table, and has no programs.
 */
#pragma once

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "fuzz.h"
#include "kernel/sampler.h"

struct sampler {
	int pool;
	struct generated_set generated[GENERATED_SETS];
};

struct sampler *sampler_create(const struct sampler_options *options, struct error *err)
{
	struct sampler *sampler = mem_new(struct sampler);

	sampler->pool = memfd_create("pool", 0);
	assert(!ftruncate(sampler->pool, (off_t)(options->tuning.pool_kib * KIB)));
	return sampler;
}

void sampler_destroy(struct sampler *sampler)
{
	close(sampler->pool);
	free(sampler);
}

int sampler_pool_fd(const struct sampler *sampler)
{
	return sampler->pool;
}

struct generated_set *sampler_generated_rules(struct sampler *sampler)
{
	return sampler->generated;
}

bool sampler_probe_file(struct sampler *sampler, pid_t helper, uint64_t address, int fd,
			struct file_probe *probe)
{
	struct stat st;

	assert(!fstat(fd, &st));

	struct inode_key key = { st.st_ino, major(st.st_dev) << 20 | minor(st.st_dev), 0 };

	*probe = (struct file_probe){ id_mix(key.dev, key.ino), key, key, 0, 0 };
	return true;
}

bool sampler_link_chunk(struct sampler *sampler, struct chunk_key key, const struct chunk *chunk)
{
	return true;
}

int sampler_load_unwinder(struct sampler *sampler, uint32_t runtime, struct cursor packed,
			  struct error *err)
{
	return 0;
}

bool sampler_set_runtime(struct sampler *sampler, uint64_t file, const struct runtime_file *runtime)
{
	return true;
}

bool sampler_keeps_lines(const struct sampler *sampler)
{
	return true;
}

bool sampler_still_waits(const struct sampler *sampler, struct waiter_id waiter)
{
	return true;
}

union phase sampler_phase(const struct sampler *sampler)
{
	return (union phase){};
}

uint64_t sampler_kernel_time(const struct sampler *sampler)
{
	return clock_now();
}

void sampler_name_kernel_address(struct sampler *sampler, uint64_t address,
				 char name[KERNEL_NAME_SIZE])
{
	*name = '\0';
}

void sampler_unlink_chunk(struct sampler *sampler, struct chunk_key key)
{
}

void sampler_wait_for_samples(struct sampler *sampler)
{
}

void sampler_forget_rules(struct sampler *sampler)
{
}
