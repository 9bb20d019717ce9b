/* The BPF program that walks interpreters' frames. Only the sampler uses it. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "shared.h"

struct bpf_object;

/* Loads it on the sampler's maps, one of which then keeps it alive. */
int walker_load(const struct bpf_object *sampler, const struct config *config, struct error *err);

/* Of its code. */
uint64_t walker_hash(void);
