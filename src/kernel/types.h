/*
 * The part of the kernel's BTF that a BPF object's relocations can refer to. libbpf searches all of
 * the kernel's types once for each type that it relocates, which would be two fifths of start-up.
 */
#pragma once

#include "base/error.h"

struct btf;

/* Writes, as raw BTF, the kernel's types that share a name with one in `ours`, and their parts. */
int kernel_types_write(int fd, const struct btf *ours, struct error *err);
