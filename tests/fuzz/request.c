/* A request's query and Host header, and the values that people type. */
#include "base/values.h"
#include "fuzz.h"
#include "server/listener.h"
#include "server/query.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(query_deinit) struct query query = { .seconds = 1 };
	scoped_free char *text = as_text(data, size);
	scoped_listener listener;
	struct error err;
	uint64_t value;

	if (!query_parse(&query, text, &err))
		assert(query.seconds && query.seconds <= MAX_SECONDS);
	listener_is_loopback_host(text);
	listener_parse(&listener, text, &err);
	value_parse_duration(text, &value);
	value_parse_size(text, &value);
	value_parse_time(text, 1UL << 60, &value);
	return 0;
}
