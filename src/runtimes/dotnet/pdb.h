/* Portable PDBs, which lead from a method's IL to its source. */
#pragma once

#include "runtimes/dotnet/metadata.h"

#define MAX_PDB_SIZE (32 * MIB)

/* It must not move once it is read. With no rows, it gives no lines. */
struct pdb {
	struct process_memory bytes;
	struct metadata metadata;
};

/* `fd` may be -1. The PDB stays empty unless it is the one that was written with the image. */
void pdb_read(struct pdb *pdb, int fd, const struct image *image);
void pdb_deinit(struct pdb *pdb);

/* Returns the line and appends the file's path, or returns 0. */
uint32_t pdb_find_line(const struct pdb *pdb, uint32_t method, uint32_t il_offset,
		       struct buffer *file);
