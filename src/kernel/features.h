/*
 * What this kernel's BPF can do. Each answer comes from trying it, and never from the version
 * number, because vendors backport. Differences in the kernel's types are left to CO-RE.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "bpf/abi/features.h"

struct bpf_object;

/* Returns a set of enum feature, less those that $CTRPROF_WITHOUT names; or -1. */
int features_probe(struct error *err);

/* Appends the names of those that are not in the set. */
void features_list_missing(uint32_t features, struct buffer *names);

/* Before loading: removes what an older verifier rejects even where it cannot be reached. */
void features_edit_programs(uint32_t features, struct bpf_object *object);

/* These say why a load has failed. */
bool features_kernel_is_too_old(void);
bool features_kernel_is_locked_down(void);
bool features_maps_are_locked_memory(void);
