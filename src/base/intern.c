#include "base/intern.h"

#include "base/hash.h"
#include "base/mem.h"

#define FIRST_BLOCK_SIZE (1 * KIB)
#define MAX_BLOCK_SIZE (256 * KIB)

struct intern_block {
	struct intern_block *older;
	size_t used, size;
	char bytes[];
};

struct entry {
	size_t size;
	char bytes[];
};

void interner_deinit(struct interner *interner)
{
	while (interner->block) {
		struct intern_block *older = interner->block->older;

		free(interner->block);
		interner->block = older;
	}
	map_deinit(&interner->index);
}

void *interner_alloc(struct interner *interner, size_t size)
{
	struct intern_block *block = interner->block;

	size = roundup(size, sizeof(uint64_t));
	if (!block || block->size - block->used < size) {
		size_t usual = block ? MIN(2 * block->size, MAX_BLOCK_SIZE) : FIRST_BLOCK_SIZE;

		block = mem_zalloc(sizeof(*block) + MAX(usual, size));
		block->size = MAX(usual, size);
		block->older = interner->block;
		interner->block = block;
	}
	block->used += size;
	return block->bytes + block->used - size;
}

const void *intern_bytes(struct interner *interner, const void *bytes, size_t size)
{
	uint64_t key = hash_bytes(0, bytes, size);
	struct entry *entry;

	/* Values whose hashes collide take the keys that follow. */
	for (; (entry = map_get(&interner->index, key)); key++)
		if (entry->size == size && !memcmp(entry->bytes, bytes, size))
			return entry->bytes;

	entry = interner_alloc(interner, sizeof(*entry) + size + 1);
	entry->size = size;
	memcpy(entry->bytes, bytes, size);
	map_set(&interner->index, key, entry);
	return entry->bytes;
}

const char *intern_string(struct interner *interner, const char *text)
{
	return text ? intern_bytes(interner, text, strlen(text)) : NULL;
}
