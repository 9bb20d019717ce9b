/* Chooses a proxy by http_proxy, https_proxy, all_proxy and no_proxy, as curl does. */
#pragma once

#include "net/url.h"

/* `proxy` is left zeroed if the URL is to be reached directly. */
int proxy_choose(struct url *proxy, const struct url *url, struct error *err);
