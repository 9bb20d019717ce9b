/* A request's query and Host header, a redirect's Location, and the values that people type. */
#include "base/values.h"
#include "cli/option_values.h"
#include "fuzz.h"
#include "net/proxy.h"
#include "profile/time_options.h"
#include "server/listener.h"
#include "server/query.h"

/* Nothing here makes a connection. The text is also the proxy, and the hosts that need none. */
static void parse_urls(const char *text)
{
	scoped_free char *proxy_variable = mem_printf("all_proxy=%s", text);
	scoped_free char *exempt_variable = mem_printf("no_proxy=%s", text);
	char **inherited = environ;
	scoped_url url = {};
	scoped_url proxy = {};
	struct error err;

	if (url_parse(&url, text, 0, &err))
		url_parse(&url, strlen(text) % 2 ? "https://me@a.test/b/c?d" : "10.1.2.3", 0, &err);
	if (url.user_info)
		free(url_authorization_with(&url, text));
	environ = (char *[]){ proxy_variable, exempt_variable, NULL };
	proxy_choose(&proxy, &url, &err);
	environ = inherited;

	bool was_https = url.is_https;

	url_follow(&url, text, &err);
	assert(url.is_https >= was_https && !strchr(url.origin, '@'));
	assert(!strpbrk(url.target, " \r\n") && !strpbrk(url.authority, " \r\n"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(query_deinit) struct query query = { .seconds = 1 };
	scoped_free char *text = as_text(data, size);
	scoped_listener listener;
	struct error err;
	struct time_range range;
	uint64_t value;

	if (!query_parse(&query, text, &err))
		assert(query.seconds && query.seconds <= MAX_SECONDS);
	listener_is_loopback_host(text);
	listener_parse(&listener, text, &err);
	value_parse_duration(text, &value);
	value_parse_size(text, &value);
	value_parse_time(text, 1UL << 60, &value);
	option_parse_range(&range, text, &err);
	option_parse_requests((double[2]){}, text, &err);
	parse_urls(text);
	return 0;
}
