#include "export/target.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/text.h"
#include "net/token.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TENANT_HEADER "X-Scope-OrgID:"
#define MAX_LABEL_KEY 256
/* A shorter word of a header is taken for no secret, since hiding it would garble messages. */
#define SHORTEST_SECRET 6

static bool is_printable(const char *text)
{
	scoped_buffer printable = {};

	text_add_printable(&printable, text);
	return !strcmp(text, printable.items ?: "");
}

/* Frees `text`. */
static const char *keep(struct interner *memory, char *text)
{
	const char *kept = intern_string(memory, text);

	free(text);
	return kept;
}

/* ---- Labels ---- */

/* Pyroscope takes no "-" or "/", and keeps names that start with "__" for itself. */
static bool is_label_key(const struct protocol *protocol, const char *key)
{
	const char *letters =
		protocol == &otlp_protocol ? LETTERS "0123456789_.-/" : LETTERS "0123456789_.";

	return *key && !key[strspn(key, letters)] && !isdigit((unsigned char)*key) &&
	       !text_after(key, "__") && strlen(key) <= MAX_LABEL_KEY;
}

static int add_label(struct target *target, const char *text, struct error *err)
{
	const char *key = keep(&target->memory, mem_strndup(text, strcspn(text, "=")));
	const char *value = text_after(text + strlen(key), "=");

	if (!value || !*value || !is_label_key(target->protocol, key))
		return error_set(
			err,
			"--label %s: expected KEY=VALUE, where KEY is letters, digits, _ and . and starts with no digit or __",
			text);
	if (strlen(value) > MAX_LABEL_VALUE || !is_printable(value))
		return error_set(err, "--label %s: its value must be text of at most %d bytes", key,
				 MAX_LABEL_VALUE);
	vec_keep_if(label, &target->labels, label->key != key);
	vec_push(&target->labels, (struct label){ key, value });
	return target->labels.count > MAX_EXTRA_LABELS
		       ? error_set(err, "at most %d labels can be added", MAX_EXTRA_LABELS)
		       : 0;
}

/* ---- Credentials ---- */

static const char *tenant_in(const char *header)
{
	if (strncasecmp(header, TENANT_HEADER, strlen(TENANT_HEADER)) != 0)
		return NULL;
	header += strlen(TENANT_HEADER);
	return header + strspn(header, " ");
}

/* Each word of a value may be one, as in "session=SECRET; path=/". */
static void add_secrets(struct target *target, const char *value)
{
	scoped_free char *copy = mem_strdup(value);

	for (char *rest = copy, *word; (word = strsep(&rest, " ;,=\""));)
		if (strlen(word) >= SHORTEST_SECRET && strcasecmp(word, "Bearer") != 0)
			vec_push(&target->secrets, intern_string(&target->credentials, word));
}

/* It replaces any with its name. Frees `line`. The error never quotes it. */
static int add_header(struct target *target, char *line, struct error *err)
{
	const char *header = keep(&target->credentials, line);
	size_t length = strspn(header, LETTERS "0123456789_.-");

	if (!length || header[length] != ':' || !is_printable(header))
		return error_set(err, "a header must be one line of the form Name: value");

	vec_keep_if(other, &target->headers, strncasecmp(*other, header, length + 1) != 0);
	vec_push(&target->headers, header);
	if (!tenant_in(header))
		add_secrets(target, header + length + 1);
	return 0;
}

static int add_headers_of_file(struct target *target, const char *path, struct error *err)
{
	scoped_buffer text = {};

	if (token_read_file(path, &text, err))
		return -1;
	for (char *rest = text.items, *line; (line = strsep(&rest, "\r\n"));)
		if (*line && add_header(target, mem_strdup(line), err))
			return error_set(err, "each line of %s must be of the form Name: value",
					 path);
	return 0;
}

/* With a user in the URL, the token is that user's password. */
static int add_authorization(struct target *target, struct error *err)
{
	const struct url *url = &target->url;
	const char *password = url->user_info ? strchr(url->user_info, ':') : NULL;
	scoped_free char *value = NULL;
	scoped_buffer token = {};

	if (password && password[1])
		vec_push(&target->secrets, password + 1);
	if (!target->options->token_file) {
		value = mem_strdup(url->authorization);
	} else if (token_read(target->options->token_file, &token, err)) {
		return -1;
	} else {
		vec_push(&target->secrets, intern_string(&target->credentials, token.items));
		value = url->user_info ? url_authorization_with(url, token.items)
				       : mem_printf("Bearer %s", token.items);
	}
	return value ? add_header(target, mem_printf("Authorization: %s", value), err) : 0;
}

int target_refresh(struct target *target, bool with_cas, struct error *err)
{
	const struct push_options *options = target->options;

	target->headers.count = target->secrets.count = 0;
	interner_deinit(&target->credentials);
	for (const char *const *header = target->protocol->headers; *header; header++)
		vec_push(&target->headers, *header);
	if (options->tenant &&
	    add_header(target, mem_printf(TENANT_HEADER " %s", options->tenant), err))
		return error_set(err, "--tenant must be one line of text");
	vec_for_each(header, &options->headers)
		if (**header == '@' ? add_headers_of_file(target, *header + 1, err)
				    : add_header(target, mem_strdup(*header), err))
			return -1;
	if (add_authorization(target, err))
		return -1;
	if (!target->url.is_https || (target->tls && !with_cas))
		return 0;

	/* The node's CAs are out of reach once privilege is dropped. The old ones then stay. */
	struct tls_config *tls = tls_config_create(options->ca_file, err);

	if (tls) {
		tls_config_destroy(target->tls);
		target->tls = tls;
	}
	return target->tls ? 0 : -1;
}

void target_add_scrubbed(const struct target *target, const char *text, struct buffer *out)
{
	while (*text) {
		size_t hidden = 0;

		vec_for_each(secret, &target->secrets)
			if (text_after(text, *secret))
				hidden = MAX(hidden, strlen(*secret));
		if (hidden)
			buffer_add_string(out, "[secret]");
		else
			buffer_add(out, text, 1);
		text += hidden ?: 1;
	}
}

bool push_options_hold_secret(const struct push_options *options)
{
	scoped_url url = {};
	struct error ignored;

	vec_for_each(header, &options->headers)
		if (**header != '@' && !tenant_in(*header))
			return true;
	/* A user alone may be a token too. */
	return !url_parse(&url, options->pyroscope ?: options->otlp ?: "", 0, &ignored) &&
	       url.user_info && (strchr(url.user_info, ':') || !options->token_file);
}

/* ---- The target ---- */

static int parse_address(struct target *target, const char *text, struct error *err)
{
	if (url_parse(&target->url, text, 0, err))
		return -1;

	scoped_free char *base = mem_strdup(target->url.target);
	size_t length = strlen(base);

	if (strchr(base, '?'))
		return error_set(err, "--%s takes the server's base address, with no query",
				 target->protocol->name);
	while (length && base[length - 1] == '/')
		base[--length] = '\0';
	target->address = mem_printf(
		"%s%s%s", target->url.origin, base,
		text_ends_with(base, target->protocol->path) ? "" : target->protocol->path);
	return 0;
}

/* A pipe could be read only once. */
static int check_rereadable(const char *path, struct error *err)
{
	struct stat st;

	if (path && !stat(path, &st) && !S_ISREG(st.st_mode))
		return error_set(err, "%s must be a regular file, since it is read again and again",
				 path);
	return 0;
}

int target_init(struct target *target, const struct push_options *options, const char *selection,
		struct error *err)
{
	const char *tenant = NULL;

	target->options = options;
	target->protocol = options->otlp ? &otlp_protocol : &pyroscope_protocol;
	if (!options->otlp == !options->pyroscope)
		return error_set(err, "give one server to push to: --pyroscope URL or --otlp URL");
	if (parse_address(target, options->otlp ?: options->pyroscope, err))
		return -1;
	vec_for_each(label, &options->labels)
		if (add_label(target, *label, err))
			return -1;
	vec_for_each(header, &options->headers)
		if (check_rereadable(text_after(*header, "@"), err))
			return -1;
	if (check_rereadable(options->token_file, err) || check_rereadable(options->ca_file, err) ||
	    target_refresh(target, true, err))
		return -1;
	vec_for_each(header, &target->headers)
		tenant = tenant ?: tenant_in(*header);
	target->identity = mem_printf("%s%s%s%s", target->address, tenant ? " as " : "",
				      tenant ?: "", selection);
	return 0;
}

void target_deinit(struct target *target)
{
	url_deinit(&target->url);
	free(target->address);
	free(target->identity);
	vec_free(&target->labels);
	vec_free(&target->headers);
	vec_free(&target->secrets);
	interner_deinit(&target->memory);
	interner_deinit(&target->credentials);
	tls_config_destroy(target->tls);
}
