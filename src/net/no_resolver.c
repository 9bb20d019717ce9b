/*
 * libevent refers to the C library's resolver, and a static glibc needs the node's shared one for
 * that. libevent's own resolver does without, so a static build links these failing stubs instead.
 */
#include <netdb.h>
#include <stddef.h>

#ifdef STATIC
int getaddrinfo(const char *node, const char *service, const struct addrinfo *hints,
		struct addrinfo **result)
{
	return EAI_FAIL;
}

void freeaddrinfo(struct addrinfo *result)
{
}

struct protoent *getprotobynumber(int number)
{
	return NULL;
}

struct servent *getservbyname(const char *name, const char *protocol)
{
	return NULL;
}
#endif
