/* http and https URLs, split into what a request needs. */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"
#include "base/error.h"

struct url {
	bool is_https;
	char *host; /* an IPv6 address has no brackets */
	int port;
	char *authority;     /* the value of a Host header */
	char *origin;	     /* the scheme and authority. It has no password, so it may be shown */
	char *target;	     /* the path and query */
	char *user_info;     /* USER or USER:PASSWORD, still encoded; or NULL */
	char *authorization; /* the value of that header, if the URL has a user; or NULL */
};

#define scoped_url scoped(url_deinit) struct url

/* Text with no scheme is http, as for curl. A `default_port` of 0 means the scheme's own. */
int url_parse(struct url *url, const char *text, int default_port, struct error *err);

/* Replaces `url` with where a Location header leads. It refuses to go from https to http. */
int url_follow(struct url *url, const char *location, struct error *err);

/* The value of an Authorization header for its user, with this password. The caller frees it. */
char *url_authorization_with(const struct url *url, const char *password);

void url_deinit(struct url *url);

/* If `host` is an IP address, this stores its bytes and returns how many they are; else 0. */
size_t url_host_address(const char *host, unsigned char address[16]);
