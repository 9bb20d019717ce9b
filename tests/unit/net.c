/* URLs, the choice of a proxy, and what the HTTP client does that no download needs. */
#include "unit.h"

#include <arpa/inet.h>
#include <pthread.h>

#include "base/clock.h"
#include "net/http_client.h"
#include "net/proxy.h"

static void clear_proxies(void)
{
	static const char *const names[] = { "http_proxy",  "HTTP_PROXY", "https_proxy",
					     "HTTPS_PROXY", "all_proxy",  "ALL_PROXY",
					     "no_proxy",    "NO_PROXY" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		unsetenv(names[i]);
}

TEST(a_url_is_split_and_its_password_is_kept_apart)
{
	static const char *const invalid[] = { "",
					       "http://",
					       "http://a b/",
					       "http://a/b\r\nX: y",
					       "http://a:99999",
					       "http://[::1",
					       "gopher://a" };
	scoped_url url = {};
	struct error err;

	assert_int_equal(url_parse(&url, "HTTPS://Aladdin:open%20sesame@[::1]:8443?q#f", 0, &err),
			 0);
	assert_text(url.host, "::1");
	assert_text(url.origin, "https://[::1]:8443");
	assert_text(url.target, "/?q");
	assert_text(url.authorization, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="); /* from RFC 7617 */
	url_deinit(&url);
	for (size_t i = 0; i < ARRAY_SIZE(invalid); i++)
		assert_int_equal(url_parse(&url, invalid[i], 0, &err), -1);
}

TEST(a_location_is_relative_to_its_url)
{
	static const struct {
		const char *location, *expected;
		bool keeps_user;
	} cases[] = {
		{ "d", "https://a/b/d", true },
		{ "?z", "https://a/b/c?z", true },
		{ "/d?u=http://e", "https://a/d?u=http://e", true },
		{ "https://a:443/d", "https://a/d", true },
		{ "//e/d", "https://e/d", false },
		{ "https://a:444", "https://a:444/", false },
		{ "http://a/", NULL, false },
		{ "file:///etc/passwd", NULL, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scoped_url url = {};
		struct error err;

		assert_int_equal(url_parse(&url, "https://me@a/b/c?x/y", 0, &err), 0);

		scoped_free char *got = url_follow(&url, cases[i].location, &err)
						? NULL
						: mem_printf("%s%s", url.origin, url.target);

		assert_text(got, cases[i].expected);
		if (got)
			assert_int_equal(!!url.authorization, cases[i].keeps_user);
	}
}

static void assert_proxy(const char *text, const char *expected)
{
	scoped_url url = {};
	scoped_url proxy = {};
	struct error err;

	assert_int_equal(url_parse(&url, text, 0, &err), 0);
	assert_int_equal(proxy_choose(&proxy, &url, &err), 0);
	assert_text(proxy.authority, expected);
}

TEST(the_most_specific_variable_chooses_the_proxy)
{
	clear_proxies();
	setenv("HTTP_PROXY", "ignored:1", true);
	assert_proxy("http://a", NULL);
	setenv("ALL_PROXY", "all", true);
	setenv("https_proxy", "", true);
	assert_proxy("https://a", "all:1080");
	setenv("HTTPS_PROXY", "upper:1", true);
	assert_proxy("https://a", "upper:1");
	setenv("https_proxy", "http://lower:1/", true);
	assert_proxy("https://a", "lower:1");
	assert_proxy("http://a", "all:1080");
}

TEST(no_proxy_takes_domains_addresses_and_networks)
{
	static const char *const direct[] = { "corp.test",  "a.CORP.test.", "b.lab",
					      "172.31.0.1", "[::1]",	    "[fd12::5]" };
	static const char *const proxied[] = { "mycorp.test", "test",	 "172.32.0.1",
					       "[::2]",	      "9.9.0.1", "8.0.0.1" };

	clear_proxies();
	setenv("all_proxy", "p:1", true);
	setenv("NO_PROXY", "corp.test, .lab,,172.16.0.0/12 ::1,fc00::/7,0.1,8.0.0.1/33", true);
	for (size_t i = 0; i < ARRAY_SIZE(direct); i++)
		assert_proxy(direct[i], NULL);
	for (size_t i = 0; i < ARRAY_SIZE(proxied); i++)
		assert_proxy(proxied[i], "p:1");
	setenv("no_proxy", "*", true);
	assert_proxy("test", NULL);
}

/* A server on loopback. It reads one request as far as `request_end`, answers, and hangs up. */
struct script {
	const char *request_end, *answer;
	int listener;
	struct buffer request;
	int status;
	struct buffer body;
};

static void script_deinit(struct script *script)
{
	vec_free(&script->request);
	vec_free(&script->body);
}

static void *serve_once(void *data)
{
	struct script *script = data;
	scoped_fd client = accept(script->listener, NULL, NULL);
	size_t length = strlen(script->request_end);
	char block[4096];

	for (ssize_t got; (got = read(client, block, sizeof(block))) > 0;) {
		buffer_add(&script->request, block, got);
		if (script->request.count >= length &&
		    !strcmp(script->request.items + script->request.count - length,
			    script->request_end))
			break;
	}
	fs_write_all(client, script->answer, strlen(script->answer));
	return NULL;
}

static enum http_state run_script(struct script *script, struct http_request request)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	socklen_t size = sizeof(address);
	scoped_fd listener = script->listener = socket(AF_INET, SOCK_STREAM, 0);
	struct error err;
	struct http_client *client = http_client_create(NULL, &err);
	enum http_state result;
	pthread_t server = 0;

	clear_proxies();
	assert_int_equal(bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
				 getsockname(listener, (struct sockaddr *)&address, &size) ||
				 pthread_create(&server, NULL, serve_once, script),
			 0);

	scoped_free char *url = mem_printf("127.0.0.1:%d/in?x=1", ntohs(address.sin_port));

	request.url = url;
	request.max_size = KIB;

	struct http_transfer *transfer = http_transfer_start(client, &request);
	uint64_t deadline = clock_now() + 90 * SECOND;

	while ((result = http_transfer_state(transfer, &err)) == HTTP_PENDING)
		assert_true(http_client_wait(client, deadline));
	script->status = http_transfer_status(transfer);
	buffer_add_string(&script->body, http_transfer_body(transfer)->items ?: "");
	http_transfer_destroy(transfer);
	http_client_destroy(client);
	pthread_join(server, NULL);
	return result;
}

TEST(a_post_sends_its_headers_and_all_of_its_body_and_is_not_redirected)
{
	scoped(script_deinit) struct script script = {
		.request_end = "end",
		.answer = "HTTP/1.1 307 Moved\r\nLocation: /b\r\nContent-Length: 5\r\n\r\nthere"
	};
	scoped_free char *body = mem_printf("%*s", (int)MIB, "end");
	const char *header = "Content-Type:  text/x-test";

	assert_int_equal(run_script(&script, (struct http_request){ .headers = { &header, 1, 1 },
								    .body = body,
								    .body_size = MIB }),
			 HTTP_DONE);
	assert_int_equal(script.status, 307);
	assert_text(script.body.items, "there");
	assert_ptr_equal(strstr(script.request.items, "POST /in?x=1 HTTP/1.1\r\n"),
			 script.request.items);
	assert_non_null(strstr(script.request.items, "\r\nContent-Type: text/x-test\r\n"));
	assert_non_null(strstr(script.request.items, "\r\nContent-Length: 1048576\r\n"));
	assert_int_equal(strlen(strstr(script.request.items, "\r\n\r\n") + 4), MIB);
}

TEST(an_answer_is_done_only_if_it_is_complete)
{
	static const struct {
		const char *answer;
		enum http_state expected;
	} cases[] = {
		{ "HTTP/1.0 200 OK\r\n\r\nuntil the end", HTTP_DONE },
		{ "HTTP/1.1 204 None\r\n\r\n", HTTP_DONE },
		{ "", HTTP_BROKEN },
		{ "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", HTTP_BROKEN },
		{ "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", HTTP_BROKEN },
		{ "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n\x1f\x8b", HTTP_BROKEN },
		{ "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nplain", HTTP_FAILED },
		{ "HTTP/1.1 200 OK\r\nContent-Length: 1025\r\n\r\n", HTTP_FAILED },
		{ "SSH-2.0-server\r\n", HTTP_FAILED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scoped(script_deinit) struct script script = { .request_end = "\r\n\r\n",
							       .answer = cases[i].answer };

		if (run_script(&script, (struct http_request){}) != cases[i].expected)
			fail_msg("the wrong state for: %s", cases[i].answer);
	}
}

RUN_TESTS(T(a_url_is_split_and_its_password_is_kept_apart), T(a_location_is_relative_to_its_url),
	  T(the_most_specific_variable_chooses_the_proxy),
	  T(no_proxy_takes_domains_addresses_and_networks),
	  T(a_post_sends_its_headers_and_all_of_its_body_and_is_not_redirected),
	  T(an_answer_is_done_only_if_it_is_complete))
