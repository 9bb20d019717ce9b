/* A request's head, query and Host header, and the values that people type. */
#include "server/request.h"
#include "cli/values.h"
#include "fuzz.h"
#include "server/listener.h"
#include "server/query.h"
#include "server/url.h"

static void parse_head(const char *bytes, size_t size)
{
	scoped(request_deinit) struct request request = {};
	size_t head = request_head_size(bytes, size);
	struct error err;

	assert(head <= size);
	/* A head ends at the same byte, however its bytes are split among reads. */
	assert(!head ||
	       (request_head_size(bytes, head) == head && !request_head_size(bytes, head - 1)));
	if (head && request_parse(&request, bytes, head, &err) == STATUS_OK)
		assert(request.path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(query_deinit) struct query query = { .seconds = 1 };
	scoped_free char *text = as_text(data, size);
	scoped_listener listener;
	struct error err;
	uint64_t value;

	if (!query_parse(&query, text, &err))
		assert(query.seconds && query.seconds <= MAX_SECONDS);
	parse_head((const char *)data, size);

	/* So that short inputs reach the parsers of the target and of the headers. */
	scoped_free char *head =
		mem_printf("GET %s HTTP/1.1\r\n%s\r\n\r\n", strchr(text, ':') ? "/" : text, text);

	parse_head(head, strlen(head));

	scoped_free char *encoded = url_encode(text);
	scoped_free char *decoded = url_decode(encoded);

	assert(decoded && !strcmp(decoded, text));
	listener_is_loopback_host(text);
	listener_parse(&listener, text, &err);
	value_parse_duration(text, &value);
	value_parse_size(text, &value);
	value_parse_time(text, 1UL << 60, &value);
	return 0;
}
