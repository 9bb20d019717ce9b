/* A collision-resistant digest, for what containers must not be able to forge. It is BLAKE2b. */
#pragma once

#include <sodium.h>

#define DIGEST_SIZE crypto_generichash_BYTES

typedef crypto_generichash_state digest_state;

static inline void digest_begin(digest_state *state)
{
	if (sodium_init() < 0) /* it picks the code for this processor */
		abort();
	crypto_generichash_init(state, NULL, 0, DIGEST_SIZE);
}

static inline void digest_add(digest_state *state, const void *bytes, size_t size)
{
	crypto_generichash_update(state, bytes, size);
}

static inline void digest_end(digest_state *state, uint8_t digest[DIGEST_SIZE])
{
	crypto_generichash_final(state, digest, DIGEST_SIZE);
}
