#include "server/listener.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/mem.h"
#include "base/text.h"

#define BACKLOG 4096 /* clients wait here while every connection is in use */

/* Returns the host of HOST[:PORT] without its brackets, to be freed. */
static char *split_host(const char *text, const char **port)
{
	const char *end = *text == '[' ? strchr(text, ']') : NULL;
	size_t length = end ? (size_t)(end + 1 - text) : strcspn(text, ":");

	*port = text + length;
	return end ? mem_strndup(text + 1, length - 2) : mem_strndup(text, length);
}

static bool parse_host(const char *host, uint16_t port, struct sockaddr_storage *address,
		       bool *is_loopback)
{
	struct sockaddr_in *v4 = (void *)address;
	struct sockaddr_in6 *v6 = (void *)address;

	*v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(port) };
	if (inet_pton(AF_INET, strcasecmp(host, "localhost") ? host : "127.0.0.1", &v4->sin_addr) >
	    0) {
		*is_loopback = ntohl(v4->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
		return true;
	}
	*v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = htons(port) };
	if (inet_pton(AF_INET6, host, &v6->sin6_addr) <= 0)
		return false;
	*is_loopback = IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
	return true;
}

bool listener_is_loopback_host(const char *host)
{
	const char *port;
	scoped_free char *name = split_host(host, &port);
	struct sockaddr_storage address;
	bool is_loopback = false;
	uint64_t number;

	return (!*port || (*port == ':' && text_to_u64(port + 1, &number))) &&
	       parse_host(name, 0, &address, &is_loopback) && is_loopback;
}

static const char *every_address(void)
{
	scoped_fd probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);

	return probe < 0 ? "0.0.0.0" : "::";
}

int listener_parse(struct listener *listener, const char *text, struct error *err)
{
	const char *path = text_after(text, "unix:")
				   ?: strchr(text, '/') && !strstr(text, "://") ? text
										: NULL;
	const char *port;
	scoped_free char *host = split_host(text, &port);
	uint64_t number;

	*listener = (struct listener){ .fd = -1,
				       .is_unix = path,
				       .address = mem_new(struct sockaddr_storage) };
	if (path) {
		struct sockaddr_un *address = (void *)listener->address;

		if (!*path || strlen(path) >= sizeof(address->sun_path))
			return error_set(err, "--listen %s: a socket's path has 1 to %zu bytes",
					 text, sizeof(address->sun_path) - 1);
		address->sun_family = AF_UNIX;
		memcpy(address->sun_path, path, strlen(path));
	} else if (*port != ':' || !text_to_u64(port + 1, &number) || number > UINT16_MAX ||
		   !parse_host(*host ? host : every_address(), number, listener->address,
			       &listener->is_loopback)) {
		return error_set(err,
				 "--listen %s: expected an address and port such as " DEFAULT_LISTEN
				 " or [::1]:6464, or a socket's path such as /run/ctrprof.sock",
				 text);
	}
	listener->name = mem_strdup(path ?: text);
	return 0;
}

static socklen_t size_of(const struct listener *listener)
{
	return listener->is_unix ? sizeof(struct sockaddr_un) : sizeof(*listener->address);
}

/* A socket file that refuses connections was left by a server that was killed. */
static void remove_stale_socket(const struct listener *listener)
{
	scoped_fd probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct stat st;

	if (!lstat(listener->name, &st) && S_ISSOCK(st.st_mode) &&
	    connect(probe, (void *)listener->address, size_of(listener)) && errno == ECONNREFUSED)
		unlink(listener->name);
}

/* Sets the name to the bound URL. For port 0, that has the port that the kernel chose. */
static void name_by_url(struct listener *listener)
{
	struct sockaddr_in *v4 = (void *)listener->address;
	struct sockaddr_in6 *v6 = (void *)listener->address;
	bool is_v6 = v6->sin6_family == AF_INET6;
	char host[INET6_ADDRSTRLEN];

	getsockname(listener->fd, (void *)listener->address, &(socklen_t){ size_of(listener) });
	inet_ntop(v4->sin_family, is_v6 ? (void *)&v6->sin6_addr : &v4->sin_addr, host,
		  sizeof(host));
	free(listener->name);
	listener->name =
		mem_printf(is_v6 ? "http://[%s]:%u" : "http://%s:%u", host, ntohs(v4->sin_port));
}

int listener_open(struct listener *listener, struct error *err)
{
	scoped_fd fd =
		socket(listener->address->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (listener->is_unix)
		remove_stale_socket(listener);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (listener->address->ss_family == AF_INET6)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	/* A client that is slow to send its first bytes waits in the kernel, where it is not
	 * dropped. */
	if (!listener->is_unix)
		setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){ 1 }, sizeof(int));

	mode_t mask = umask(0177); /* a Unix socket gets mode 0600 */
	bool failed = fd < 0 || bind(fd, (void *)listener->address, size_of(listener)) ||
		      listen(fd, BACKLOG);

	umask(mask);
	if (failed) {
		error_format(err, errno, "listen on %s", listener->name);
		error_hint(err, "choose another address with --listen");
		return -1;
	}
	listener->fd = take_fd(&fd);
	if (!listener->is_unix)
		name_by_url(listener);
	return 0;
}

void listener_deinit(struct listener *listener)
{
	if (listener->is_unix && listener->fd >= 0)
		unlink(listener->name);
	fd_close(&listener->fd);
	free(listener->name);
	free(listener->address);
}
