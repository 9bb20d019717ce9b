/*
 * libevent's client can look names up, which a static C library cannot do without the node's shared
 * one. The server never does, so a static build links these, which fail, in their place.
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
