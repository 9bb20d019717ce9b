/*
 * A server's or a proxy's answer, from a listener of our own on loopback.
 *
 * The request is a POST, so no redirect is followed and the input never chooses an address. The
 * target `request` parses the Location header.
 */
#include <arpa/inet.h>
#include <signal.h>

#include "base/clock.h"
#include "fuzz.h"
#include "net/http_client.h"

#define MAX_ANSWER (16 * KIB) /* the socket takes that much with no reader */
#define MAX_BODY (64 * KIB)

static struct http_client *client;
static int listener;
static char url[32], proxy[64];

static void set_up(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	socklen_t size = sizeof(address);
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	listener = socket(AF_INET, SOCK_STREAM, 0);
	assert(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 1) &&
	       !getsockname(listener, (struct sockaddr *)&address, &size));
	snprintf(url, sizeof(url), "127.0.0.1:%d", ntohs(address.sin_port));
	snprintf(proxy, sizeof(proxy), "http_proxy=%s", url);
	client = http_client_create(NULL, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct http_request request = { url, .body = "", .max_size = MAX_BODY };
	char **inherited = environ;
	struct error err;

	if (!client)
		set_up();
	environ = (char *[]){ size % 2 ? proxy : NULL, NULL };

	struct http_transfer *transfer = http_transfer_start(client, &request);

	environ = inherited;
	assert(http_transfer_state(transfer, &err) == HTTP_PENDING);

	scoped_fd server = accept(listener, NULL, NULL);

	fs_write_all(server, data, MIN(size, MAX_ANSWER));
	shutdown(server, SHUT_WR);
	while (http_transfer_state(transfer, &err) == HTTP_PENDING)
		http_client_wait(client, clock_now() + SECOND);
	assert(http_transfer_body(transfer)->count <= MAX_BODY);
	http_transfer_destroy(transfer);
	return 0;
}
