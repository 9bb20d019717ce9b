/* Where profiles are pushed, and with what credentials. */
#pragma once

#include "export/protocol.h"
#include "net/tls.h"
#include "net/url.h"

/* As they were typed. Zeroed is none. */
struct push_options {
	const char *pyroscope, *otlp;
	const char *token_file, *ca_file, *tenant;
	string_vec headers; /* each "Name: value", or "@FILE" with one on each line */
	string_vec labels;
	uint64_t interval, timeout, max_age;
};

struct target {
	const struct push_options *options;
	const struct protocol *protocol;
	struct url url;
	char *address;	/* of the requests. It has no password, so it may be shown */
	char *identity; /* that, the tenant and the selection: what a cursor belongs to */
	label_vec labels;
	struct interner memory; /* for the labels */

	/* Set by target_refresh(). */
	string_vec headers, secrets;
	struct interner credentials;
	struct tls_config *tls; /* for https */
};

#define scoped_target scoped(target_deinit) struct target

/* Checks the options, and that their files can be read. It borrows them. `target` starts zeroed. */
int target_init(struct target *target, const struct push_options *options, const char *selection,
		struct error *err);
void target_deinit(struct target *target);

/* Reads the token and the headers again, since they may have been rotated; and the CAs if asked. */
int target_refresh(struct target *target, bool with_cas, struct error *err);

/* Appends `text` with no secret in it. A server's message may quote the request. */
void target_add_scrubbed(const struct target *target, const char *text, struct buffer *out);

/* Whether the options themselves hold what may be a secret, and not only the name of its file. */
bool push_options_hold_secret(const struct push_options *options);
