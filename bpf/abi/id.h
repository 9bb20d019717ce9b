/* The hash behind every id that BPF and userspace share. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* For code that compiles both as BPF and as plain C. */
#define shared_inline static inline __attribute__((always_inline))

/*
 * One step of the hash. Ids are never 0. It sees only `id ^ value`, so `id`
 * must be 0 or a hash: small differences on both sides would cancel out.
 */
shared_inline __u64 id_mix(__u64 id, __u64 value)
{
	id = (id ^ value) * 0x9e3779b97f4a7c15ULL;
	id = (id ^ id >> 32) * 0xd6e8feb86659fd93ULL;
	return id ^ id >> 29;
}
