/* Whole BPF hash maps, a batch of entries for each system call. */
#pragma once

#include <bpf/libbpf.h>

typedef void batch_visitor(void *context, const void *key, const void *value);

/* `visit` may be NULL. */
void batch_read(const struct bpf_map *map, bool remove, batch_visitor *visit, void *context);

static inline void batch_empty(const struct bpf_map *map)
{
	batch_read(map, true, NULL, NULL);
}
