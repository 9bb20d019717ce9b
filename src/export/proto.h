/* Builds protobuf-c's messages in an interner's memory, so that none needs to be freed. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"
#include "base/intern.h"

/* A copy of a message. With it, a compound literal can outlive its block. */
#define proto_keep(memory, ...)                                                                    \
	({                                                                                         \
		__typeof__(__VA_ARGS__) *kept_ = interner_alloc(memory, sizeof(*kept_));           \
		*kept_ = __VA_ARGS__;                                                              \
		kept_;                                                                             \
	})

/* Makes room in a repeated field. */
#define proto_reserve(memory, message, field, count)                                               \
	((message)->field = interner_alloc(memory, (count) * sizeof(__typeof__(*(message)->field))))

/* Appends to a field that has room. */
#define proto_append(message, field, ...) ((message)->field[(message)->n_##field++] = (__VA_ARGS__))

/* Appends it. */
static inline void proto_pack(const ProtobufCMessage *message, struct buffer *out)
{
	vec_reserve(out, protobuf_c_message_get_packed_size(message) + 1);
	out->count += protobuf_c_message_pack(message, (uint8_t *)out->items + out->count);
	out->items[out->count] = '\0';
}
