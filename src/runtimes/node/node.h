/* What the files of this folder share. */
#pragma once

#include "runtimes/runtime.h"

#define NODE_VERSIONS "Node 18 to 26"

extern const struct advice_ops node_advice;

bool node_owns_file(const char *name);

/* These run in a parser, as members of struct runtime and its operations. */
bool node_detect(const struct elf_file *elf, struct runtime_file *file, uint64_t *globals);
bool node_split_name(const char *symbol, struct jit_name *name);
bool node_read_script(struct process_memory *memory, const struct script_ref *script,
		      uint32_t *first_line, u32_vec *line_ends);
