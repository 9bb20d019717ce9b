#include "net/tls.h"

#include <mbedtls/error.h>
#include <mbedtls/ssl.h>
#include <mbedtls/version.h>
#include <sodium.h>

#include "base/text.h"
#include "net/trust.h"
#include "net/url.h"

#define RECORD_SIZE (16 * KIB)
/* RFC 5280's tag for an IP address among a certificate's names. */
#define NAME_IS_ADDRESS (MBEDTLS_ASN1_CONTEXT_SPECIFIC | 7)

struct tls_config {
	mbedtls_ssl_config ssl;
	mbedtls_x509_crt authorities;
};

struct tls {
	mbedtls_ssl_context ssl;
	struct evbuffer *from_server, *to_server;
	char *host;
	bool is_verified;
};

static int describe(struct error *err, const char *operation, int failure)
{
	char text[256];

	mbedtls_strerror(failure, text, sizeof(text));
	return error_set(err, "%s: %s", operation, text);
}

static int fill_randomly(void *unused, unsigned char *bytes, size_t size)
{
	randombytes_buf(bytes, size);
	return 0;
}

static int configure(struct tls_config *config, struct error *err)
{
	int failure = mbedtls_ssl_config_defaults(&config->ssl, MBEDTLS_SSL_IS_CLIENT,
						  MBEDTLS_SSL_TRANSPORT_STREAM,
						  MBEDTLS_SSL_PRESET_DEFAULT);

	if (failure)
		return describe(err, "set up TLS", failure);
#if MBEDTLS_VERSION_MAJOR < 3
	/* TLS 1.2, which is the oldest that version 3 has. */
	mbedtls_ssl_conf_min_version(&config->ssl, MBEDTLS_SSL_MAJOR_VERSION_3,
				     MBEDTLS_SSL_MINOR_VERSION_3);
#else
	if (psa_crypto_init() != PSA_SUCCESS)
		return error_set(err, "set up TLS: its cryptography could not be initialised");
#endif
	mbedtls_ssl_conf_authmode(&config->ssl, MBEDTLS_SSL_VERIFY_REQUIRED);
	mbedtls_ssl_conf_ca_chain(&config->ssl, &config->authorities, NULL);
	mbedtls_ssl_conf_rng(&config->ssl, fill_randomly, NULL);
	return 0;
}

struct tls_config *tls_config_create(const char *ca_file, struct error *err)
{
	struct tls_config *config = mem_new(struct tls_config);

	mbedtls_ssl_config_init(&config->ssl);
	mbedtls_x509_crt_init(&config->authorities);
	if (!configure(config, err) && !trust_load(&config->authorities, ca_file, err))
		return config;
	tls_config_destroy(config);
	return NULL;
}

void tls_config_destroy(struct tls_config *config)
{
	if (!config)
		return;
	mbedtls_ssl_config_free(&config->ssl);
	mbedtls_x509_crt_free(&config->authorities);
	free(config);
}

static int send_records(void *context, const unsigned char *bytes, size_t size)
{
	const struct tls *tls = context;

	return evbuffer_add(tls->to_server, bytes, size) ? MBEDTLS_ERR_SSL_ALLOC_FAILED : (int)size;
}

static int receive_records(void *context, unsigned char *bytes, size_t size)
{
	const struct tls *tls = context;
	int got = evbuffer_remove(tls->from_server, bytes, size);

	return got > 0 ? got : MBEDTLS_ERR_SSL_WANT_READ;
}

/* Mbed TLS 2 compares only DNS names. */
static int verify_address(void *context, mbedtls_x509_crt *certificate, int depth, uint32_t *flaws)
{
	const struct tls *tls = context;
	unsigned char address[16];
	size_t size = url_host_address(tls->host, address);

	if (depth)
		return 0;
	for (const mbedtls_x509_sequence *name = &certificate->subject_alt_names; name;
	     name = name->next)
		if (name->buf.tag == NAME_IS_ADDRESS && name->buf.len == size &&
		    !memcmp(name->buf.p, address, size))
			return 0;
	*flaws |= MBEDTLS_X509_BADCERT_CN_MISMATCH;
	return 0;
}

struct tls *tls_create(const struct tls_config *config, const char *host,
		       struct evbuffer *from_server, struct evbuffer *to_server, struct error *err)
{
	struct tls *tls = mem_new(struct tls);
	unsigned char address[16];
	bool is_address = url_host_address(host, address);

	tls->from_server = from_server;
	tls->to_server = to_server;
	tls->host = mem_strdup(host);
	text_cut_suffix(tls->host, ".");
	mbedtls_ssl_init(&tls->ssl);

	/* The name is also sent to the server, and RFC 6066 forbids an address there. */
	int failure = mbedtls_ssl_setup(&tls->ssl, &config->ssl)
			      ?: mbedtls_ssl_set_hostname(&tls->ssl, is_address ? NULL : tls->host);

	if (failure) {
		describe(err, "set up TLS", failure);
		tls_destroy(tls);
		return NULL;
	}
	if (is_address)
		mbedtls_ssl_set_verify(&tls->ssl, verify_address, tls);
	mbedtls_ssl_set_bio(&tls->ssl, tls, send_records, receive_records, NULL);
	return tls;
}

void tls_destroy(struct tls *tls)
{
	if (!tls)
		return;
	mbedtls_ssl_free(&tls->ssl);
	free(tls->host);
	free(tls);
}

static void describe_certificate(const struct tls *tls, struct error *err)
{
	uint32_t flaws = mbedtls_ssl_get_verify_result(&tls->ssl);
	char text[256] = "";

	mbedtls_x509_crt_verify_info(text, sizeof(text), "", flaws);
	if (flaws & MBEDTLS_X509_BADCERT_NOT_TRUSTED)
		error_format(
			err, 0,
			"its certificate is not from a trusted CA; SSL_CERT_FILE can name one");
	else if (flaws & MBEDTLS_X509_BADCERT_CN_MISMATCH)
		error_format(err, 0, "its certificate is not for %s", tls->host);
	else if (flaws & MBEDTLS_X509_BADCERT_EXPIRED)
		error_format(err, 0, "its certificate has expired");
	else
		error_format(err, 0, "its certificate was refused: %.*s", (int)strcspn(text, "\n"),
			     text);
}

static void describe_handshake(const struct tls *tls, int failure, struct error *err)
{
	if (failure == MBEDTLS_ERR_X509_CERT_VERIFY_FAILED) {
		describe_certificate(tls, err);
		return;
	}
	describe(err, "the TLS handshake failed", failure);
#ifndef MBEDTLS_SSL_PROTO_TLS1_3
	if (failure == MBEDTLS_ERR_SSL_FATAL_ALERT_MESSAGE)
		error_hint(err, "This build of ctrprof needs the server to allow TLS 1.2.");
#endif
}

/* Both return 0 or a failure of Mbed TLS. */
static int encrypt_all(struct tls *tls, struct evbuffer *to_send)
{
	for (size_t size; (size = MIN(evbuffer_get_length(to_send), RECORD_SIZE));) {
		int sent =
			mbedtls_ssl_write(&tls->ssl, evbuffer_pullup(to_send, (ssize_t)size), size);

		if (sent < 0)
			return sent;
		evbuffer_drain(to_send, sent);
	}
	return 0;
}

static int decrypt_all(struct tls *tls, struct evbuffer *received)
{
	unsigned char bytes[RECORD_SIZE];

	for (;;) {
		int got = mbedtls_ssl_read(&tls->ssl, bytes, sizeof(bytes));

		if (got > 0 && evbuffer_add(received, bytes, got))
			return MBEDTLS_ERR_SSL_ALLOC_FAILED;
		/* It also asks for more after a message that has no data, such as a session ticket.
		 */
		if (got == MBEDTLS_ERR_SSL_WANT_READ && !evbuffer_get_length(tls->from_server))
			return 0;
#ifdef MBEDTLS_ERR_SSL_RECEIVED_NEW_SESSION_TICKET
		if (got == MBEDTLS_ERR_SSL_RECEIVED_NEW_SESSION_TICKET)
			continue;
#endif
		if (got < 0 && got != MBEDTLS_ERR_SSL_WANT_READ)
			return got;
		if (!got && !evbuffer_get_length(tls->from_server))
			return 0;
	}
}

enum tls_state tls_advance(struct tls *tls, struct evbuffer *to_send, struct evbuffer *received,
			   struct error *err)
{
	int failure = tls->is_verified ? 0 : mbedtls_ssl_handshake(&tls->ssl);

	if (failure == MBEDTLS_ERR_SSL_WANT_READ)
		return TLS_OPEN;
	if (failure) {
		describe_handshake(tls, failure, err);
		return TLS_FAILED;
	}
	tls->is_verified = true;
	failure = encrypt_all(tls, to_send) ?: decrypt_all(tls, received);
	if (!failure || failure == MBEDTLS_ERR_SSL_PEER_CLOSE_NOTIFY)
		return failure ? TLS_CLOSED : TLS_OPEN;
	describe(err, "TLS failed", failure);
	return TLS_FAILED;
}
