/* The same bytes as a server's certificate, as all that it sends, and as a file of CAs. */
#include "net/tls.h"
#include "fuzz.h"

/* It is its own CA, and is for 10.0.0.1 and a.test. */
#define CERTIFICATE BUILD_DIRECTORY "/fuzz/seeds/certificate.pem"
#define MAX_CERTIFICATE (15 * KIB) /* it must fit in one record */

static struct tls_config *config;

static void add_number(struct buffer *out, size_t number, int bytes)
{
	while (bytes--)
		buffer_add(out, &(uint8_t){ number >> 8 * bytes }, 1);
}

/* TLS 1.2's ServerHello, for ECDHE-ECDSA-AES128-GCM-SHA256, and its Certificate. */
static void add_greeting(struct buffer *out, const uint8_t *certificate, size_t size)
{
	static const char hello[] = "\x16\3\3\0\x31\2\0\0\x2d\3\3"
				    "thirty-two bytes, said at random"
				    "\0\xc0\x2b\0\0\5\xff\1\0\1\0";

	buffer_add(out, hello, sizeof(hello) - 1);
	buffer_add_string(out, "\x16\3\3");
	add_number(out, size + 10, 2);
	buffer_add_string(out, "\x0b");
	for (size_t lengths_after = 3; lengths_after--;)
		add_number(out, size + 3 * lengths_after, 3);
	buffer_add(out, certificate, size);
}

/* No input can finish a handshake, so the request must never leave. */
static enum tls_state shake_hands(const char *host, const void *answer, size_t size)
{
	struct evbuffer *from = evbuffer_new(), *to = evbuffer_new(), *plain = evbuffer_new();
	struct error err;
	struct tls *tls = tls_create(config, host, from, to, &err);

	evbuffer_add(plain, "?", 1);
	evbuffer_add(from, answer, size);

	enum tls_state state = tls_advance(tls, plain, plain, &err);

	assert(evbuffer_get_length(plain) == 1);
	tls_destroy(tls);
	evbuffer_free(from);
	evbuffer_free(to);
	evbuffer_free(plain);
	return state;
}

static enum tls_state present(const char *host, const uint8_t *certificate, size_t size)
{
	scoped_buffer greeting = {};

	add_greeting(&greeting, certificate, MIN(size, MAX_CERTIFICATE));
	return shake_hands(host, greeting.items, greeting.count);
}

static void set_up(void)
{
	scoped_buffer real = {};
	struct error err;

	assert((config = tls_config_create(CERTIFICATE, &err)));
	assert(!fs_read(&real, BUILD_DIRECTORY "/fuzz/seeds/tls/certificate"));
	assert(present("10.0.0.1", (uint8_t *)real.items, real.count) == TLS_OPEN);
	assert(present("a.test", (uint8_t *)real.items, real.count) == TLS_OPEN);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd file = as_file(data, size);
	scoped_free char *path = mem_printf("/proc/self/fd/%d", file);
	struct error err;

	if (!config)
		set_up();
	assert(present(size % 2 ? "b.test" : "10.0.0.2", data, size) == TLS_FAILED);
	assert(present("fd00::1", data, size) == TLS_FAILED);
	shake_hands("a.test", data, size);
	tls_config_destroy(tls_config_create(path, &err));
	return 0;
}
