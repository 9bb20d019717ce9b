#include "net/url.h"

#include <arpa/inet.h>
#include <event2/http.h>
#include <sodium.h>

#include "base/text.h"

static void cleanup_uri(struct evhttp_uri **uri)
{
	if (*uri)
		evhttp_uri_free(*uri);
}

#define scoped_uri scoped(cleanup_uri) struct evhttp_uri *

/* Servers send characters that RFC 3986 forbids, but none may end a request line. */
static struct evhttp_uri *parse_uri(const char *text)
{
	for (const char *at = text; *at; at++)
		if ((unsigned char)*at <= ' ')
			return NULL;
	return evhttp_uri_parse_with_flags(text, EVHTTP_URI_NONCONFORMANT);
}

static char *basic_authorization(const char *user_info)
{
	scoped_free char *pair = mem_printf("%s%s", user_info, strchr(user_info, ':') ? "" : ":");
	size_t size = 0;
	scoped_free char *plain = evhttp_uridecode(pair, false, &size);
	size_t room = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
	scoped_free char *encoded = mem_zalloc(room);

	sodium_bin2base64(encoded, room, (unsigned char *)plain, size,
			  sodium_base64_VARIANT_ORIGINAL);
	return mem_printf("Basic %s", encoded);
}

int url_parse(struct url *url, const char *text, int default_port, struct error *err)
{
	scoped_free char *whole = mem_printf("%s%s", strstr(text, "://") ? "" : "http://", text);
	scoped_uri uri = parse_uri(whole);
	const char *scheme = uri ? evhttp_uri_get_scheme(uri) : NULL;
	const char *host = uri ? evhttp_uri_get_host(uri) : NULL;
	const char *at = strrchr(text, '@');

	*url = (struct url){};
	if (!scheme || !host || !*host)
		return error_set(err, "%s%s is not a valid URL", at ? "..." : "", at ?: text);
	url->is_https = !strcasecmp(scheme, "https");
	if (!url->is_https && strcasecmp(scheme, "http") != 0)
		return error_set(err, "%s:// is not supported", scheme);

	const char *path = evhttp_uri_get_path(uri), *query = evhttp_uri_get_query(uri);
	const char *user_info = evhttp_uri_get_userinfo(uri);
	int port = evhttp_uri_get_port(uri), usual_port = url->is_https ? 443 : 80;

	url->host = host[0] == '[' ? mem_strndup(host + 1, strlen(host) - 2) : mem_strdup(host);
	url->port = port >= 0 ? port : default_port ?: usual_port;
	url->authority =
		url->port == usual_port ? mem_strdup(host) : mem_printf("%s:%d", host, url->port);
	url->origin = mem_printf("%s://%s", url->is_https ? "https" : "http", url->authority);
	url->target = mem_printf("%s%s%s", *path ? path : "/", query ? "?" : "", query ?: "");
	url->user_info = mem_strdup(user_info);
	url->authorization = user_info ? basic_authorization(user_info) : NULL;
	return 0;
}

/* Segments such as ".." are left for the server to resolve. */
static char *make_absolute(const struct url *base, const char *location)
{
	scoped_uri uri = parse_uri(location);
	scoped_free char *path = mem_strndup(base->target, strcspn(base->target, "?"));

	if (uri && evhttp_uri_get_scheme(uri))
		return mem_strdup(location);
	if (text_after(location, "//"))
		return mem_printf("%s:%s", base->is_https ? "https" : "http", location);
	if (location[0] == '/')
		path[0] = '\0';
	else if (location[0] != '?')
		path[text_basename(path) - path] = '\0';
	return mem_printf("%s%s%s", base->origin, path, location);
}

int url_follow(struct url *url, const char *location, struct error *err)
{
	scoped_free char *absolute = make_absolute(url, location);
	struct url next;

	if (url_parse(&next, absolute, 0, err))
		return -1;
	if (url->is_https && !next.is_https) {
		error_format(err, 0, "refused a redirect from https to %s", next.origin);
		url_deinit(&next);
		return -1;
	}
	if (!next.authorization && !strcasecmp(next.origin, url->origin))
		next.authorization = take_ptr(url->authorization);
	url_deinit(url);
	*url = next;
	return 0;
}

char *url_authorization_with(const struct url *url, const char *password)
{
	scoped_free char *encoded = evhttp_encode_uri(password);
	scoped_free char *pair = mem_printf("%.*s:%s", (int)strcspn(url->user_info, ":"),
					    url->user_info, encoded ?: "");

	return basic_authorization(pair);
}

void url_deinit(struct url *url)
{
	free(url->host);
	free(url->authority);
	free(url->origin);
	free(url->target);
	free(url->user_info);
	free(url->authorization);
	*url = (struct url){};
}

size_t url_host_address(const char *host, unsigned char address[16])
{
	return inet_pton(AF_INET, host, address) == 1	 ? 4
	       : inet_pton(AF_INET6, host, address) == 1 ? 16
							 : 0;
}
