/* Which chunks and runtimes the kernel has under each file's id. Only the tables use this. */
#pragma once

#include "base/map.h"
#include "binary/binary.h"
#include "bpf/abi/table.h"

struct sampler;

/* Set the first two, and zero the rest. */
struct links {
	struct sampler *sampler;
	bool native_only;
	struct map by_file;
	struct map runtimes; /* the files that the kernel has one for */
	struct map noted;    /* the paths of runtimes that are not supported */
	enum {
		UNWINDER_UNTRIED,
		UNWINDER_LOADED,
		UNWINDER_REFUSED
	} unwinders[MAX_RUNTIMES + 1];
};

void links_deinit(struct links *links);

/* Returns whether it is the file's first. If the kernel's map is full, the heaviest owner loses. */
bool links_add(struct links *links, struct chunk_key key, const struct chunk *chunk,
	       uint64_t owner);
bool links_has(const struct links *links, struct chunk_key key);
void links_remove(struct links *links, struct chunk_key key);

/* The file cannot be read now. After a number of these, the kernel stops asking for a while. */
void links_note_miss(struct links *links, struct chunk_key key, uint64_t owner);

/* Returns the runtime's style if its frames can be walked; else 0. */
uint32_t links_add_runtime(struct links *links, const struct file *file);
void links_remove_runtime(struct links *links, const struct file *file);

/* Its chunks go, and its runtime stays. */
void links_remove_file(struct links *links, const struct file *file);

/* Ends the pauses that are over. */
void links_sweep(struct links *links);
