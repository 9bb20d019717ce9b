/* All that is derived from one binary's bytes. Each part is built when it is first needed. */
#pragma once

#include "base/buffer.h"
#include "elf/cfi.h"
#include "elf/go_table.h"
#include "elf/symtab.h"

struct object {
	int fds[OBJECT_FILES];
	struct elf_file files[OBJECT_FILES];
	struct elf_file embedded;
	struct elf_file split; /* the one .dwo or .dwp in use. Its descriptor is owned */
	uint64_t split_key;
	struct go_table go;
	struct cfi cfi;
	struct symtab symtab;
	struct debug_info *debug_info;
	bool has_cfi, has_symtab, has_debug_info;
};

/* Takes the descriptors. */
struct object *object_create(const int fds[OBJECT_FILES], const struct go_location *go);
void object_destroy(struct object *object);

/* Replaces the split file, and takes `fd`. That may be -1. `key` is only stored. */
void object_set_split(struct object *object, int fd, uint64_t key);

const struct cfi *object_cfi(struct object *object);

/* Appends one chunk's rows, packed. */
void object_rows(struct object *object, uint64_t chunk, struct buffer *out);
