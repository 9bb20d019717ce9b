#include "net/proxy.h"

#include "base/text.h"

#define DEFAULT_PROXY_PORT 1080

/* The name of the first that is set and not empty, or NULL. */
static const char *either_variable(const char *lower, const char *upper)
{
	return *(getenv(lower) ?: "") ? lower : upper && *(getenv(upper) ?: "") ? upper : NULL;
}

/* `entry` is an address, or a network such as 10.0.0.0/8. */
static bool is_in_network(const unsigned char *address, size_t size, char *entry)
{
	const char *start = strsep(&entry, "/");
	unsigned char network[16];
	uint64_t bits = 8 * size;

	if (url_host_address(start, network) != size || (entry && !text_to_u64(entry, &bits)) ||
	    bits > 8 * size)
		return false;
	return !memcmp(address, network, bits / 8) &&
	       !(bits % 8 && (address[bits / 8] ^ network[bits / 8]) >> (8 - bits % 8));
}

static bool is_in_domain(const char *host, char *domain)
{
	scoped_free char *name = mem_strdup(host);

	text_cut_suffix(name, ".");
	text_cut_suffix(domain, ".");
	domain += domain[0] == '.';

	size_t length = strlen(name), wanted = strlen(domain);

	return wanted && wanted <= length && !strcasecmp(name + length - wanted, domain) &&
	       (wanted == length || name[length - wanted - 1] == '.');
}

static bool is_exempt(const char *host)
{
	const char *variable = either_variable("no_proxy", "NO_PROXY");
	scoped_free char *list = variable ? mem_strdup(getenv(variable)) : NULL;
	unsigned char address[16];
	size_t size = url_host_address(host, address);

	for (char *rest = list, *entry; (entry = strsep(&rest, ", \t"));)
		if (!strcmp(entry, "*") ||
		    (size ? is_in_network(address, size, entry) : is_in_domain(host, entry)))
			return true;
	return false;
}

int proxy_choose(struct url *proxy, const struct url *url, struct error *err)
{
	/* HTTP_PROXY is ignored, since under CGI a request's Proxy header sets it. */
	const char *variable = url->is_https ? either_variable("https_proxy", "HTTPS_PROXY")
					     : either_variable("http_proxy", NULL);
	struct error cause;

	*proxy = (struct url){};
	variable = variable ?: either_variable("all_proxy", "ALL_PROXY");
	if (!variable || is_exempt(url->host))
		return 0;
	if (url_parse(proxy, getenv(variable) ?: "", DEFAULT_PROXY_PORT, &cause))
		return error_set(err, "the proxy in %s: %s", variable, cause.text);
	if (!proxy->is_https)
		return 0;
	url_deinit(proxy);
	return error_set(err, "the proxy in %s: https:// is not supported", variable);
}
