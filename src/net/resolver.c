#include "net/resolver.h"

#include <arpa/inet.h>
#include <event2/util.h>

static const struct evutil_addrinfo hints = { .ai_socktype = SOCK_STREAM };

struct evdns_base *resolver_create(struct event_base *events)
{
	struct evdns_base *resolver = evdns_base_new(events, 0);

	if (!resolver)
		return NULL;
	/* Some name servers do not echo a question's case, and their answers would be dropped. */
	evdns_base_set_option(resolver, "randomize-case", "0");
	/* It fails if there is no such file, but /etc/hosts and addresses still work. */
	evdns_base_resolv_conf_parse(resolver, DNS_OPTIONS_ALL, "/etc/resolv.conf");
	return resolver;
}

static void add_addresses(struct resolution *resolution, const struct evutil_addrinfo *found)
{
	for (; found; found = found->ai_next) {
		const void *bytes = &((struct sockaddr_in *)found->ai_addr)->sin_addr;
		struct numeric_host address;

		if (found->ai_family == AF_INET6)
			bytes = &((struct sockaddr_in6 *)found->ai_addr)->sin6_addr;
		if (inet_ntop(found->ai_family, bytes, address.text, sizeof(address.text)))
			vec_push(&resolution->addresses, address);
	}
}

/* It is also called for a request that was cancelled, when its resolution is gone. */
static void on_resolved(int failure, struct evutil_addrinfo *found, void *data)
{
	scoped_free struct resolution **link = data;
	struct resolution *resolution = *link;

	if (resolution) {
		/* This blocks, but only NSS knows the names of mDNS, LDAP and the like. */
		if (!found)
			evutil_getaddrinfo(resolution->host, NULL, &hints, &found);
		add_addresses(resolution, found);
		resolution->failure = failure ?: EVUTIL_EAI_NONAME;
		resolution->is_done = true;
	}
	if (found)
		evutil_freeaddrinfo(found);
}

void resolution_start(struct resolution *resolution, struct evdns_base *resolver, const char *host)
{
	*resolution = (struct resolution){ .host = host, .link = mem_new(struct resolution *) };
	*resolution->link = resolution;
	resolution->request =
		evdns_getaddrinfo(resolver, host, NULL, &hints, on_resolved, resolution->link);
}

void resolution_deinit(struct resolution *resolution)
{
	if (resolution->request && !resolution->is_done) {
		*resolution->link = NULL;
		evdns_getaddrinfo_cancel(resolution->request);
	}
	vec_free(&resolution->addresses);
	*resolution = (struct resolution){};
}
