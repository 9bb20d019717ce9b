/* Loads a runtime's BPF program beside the sampler. Only the sampler uses this. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "bpf/abi/config.h"

struct bpf_object;

/*
 * The program shares the sampler's maps, one of which then keeps it alive. Returns how many
 * instructions the verifier went through, or -1.
 */
int unwinder_load(const struct bpf_object *sampler, uint32_t runtime, struct cursor object,
		  const struct config *config, bool for_pages, struct error *err);
