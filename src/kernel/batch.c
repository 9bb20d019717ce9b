#include "kernel/batch.h"

#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "base/mem.h"

/* A batch must hold a whole bucket, and this is far more than any has. */
#define BATCH_SIZE 256

void batch_read(const struct bpf_map *map, bool remove, batch_visitor *visit, void *context)
{
	size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
	scoped_free char *keys = mem_resize(NULL, BATCH_SIZE, key_size);
	scoped_free char *values = mem_resize(NULL, BATCH_SIZE, value_size);
	uint64_t position;

	/* ENOENT comes with the last batch. */
	for (int status = 0, round = 0; !status; round++) {
		uint32_t count = BATCH_SIZE;

		status = (remove ? bpf_map_lookup_and_delete_batch
				 : bpf_map_lookup_batch)(bpf_map__fd(map), round ? &position : NULL,
							 &position, keys, values, &count, NULL);
		for (uint32_t i = 0; visit && i < count && (!status || status == -ENOENT); i++)
			visit(context, keys + i * key_size, values + i * value_size);
	}
}
