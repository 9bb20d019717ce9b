/* A fast 64-bit hash for tables. It does not resist an adversary. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_u64(uint64_t seed, uint64_t value)
{
	__uint128_t product = (__uint128_t)(seed ^ value ^ 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15;

	return ((uint64_t)product ^ (uint64_t)(product >> 64)) + value;
}

static inline uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
	const char *at = bytes;
	uint64_t word;

	seed = hash_u64(seed, size);
	for (; size >= sizeof(word); size -= sizeof(word), at += sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		seed = hash_u64(seed, word);
	}
	word = 0;
	if (size)
		memcpy(&word, at, size);
	return hash_u64(seed, word);
}

static inline uint64_t hash_string(const char *text)
{
	return hash_bytes(0, text, strlen(text));
}
