#include "sm/control/http_host.h"

#include <arpa/inet.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <limits.h>
#include <strings.h>
#include <sys/queue.h>
#include <unistd.h>

#include "util/text.h"

/* A listener on every address is on loopback too, so the connection's own address decides. */
static bool came_from_network(struct evhttp_request *request)
{
	int fd = bufferevent_getfd(
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)));
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} local = { .v6 = { 0 } };

	if (getsockname(fd, &local.any, &(socklen_t){ sizeof(local) }))
		return false;
	if (local.any.sa_family == AF_INET)
		return ntohl(local.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET;
	if (IN6_IS_ADDR_V4MAPPED(&local.v6.sin6_addr))
		return local.v6.sin6_addr.s6_addr[12] != IN_LOOPBACKNET;
	return !IN6_IS_ADDR_LOOPBACK(&local.v6.sin6_addr);
}

static bool is_listed(const char *name, const char *names)
{
	char *copy = xstrdup(names), *rest = copy, *word;
	bool found = false;

	while (!found && (word = text_next_word(&rest, " ")))
		found = !strcasecmp(word, name);
	free(copy);
	return found;
}

/* Cuts the port, and the dot that may end a full name, off what a Host header says. */
static void trim_host(char *host)
{
	char *colon = strrchr(host, ':');

	if (colon && !colon[1 + strspn(colon + 1, "0123456789")])
		*colon = '\0';

	char *dot = strrchr(host, '.');

	if (dot && !dot[1])
		*dot = '\0';
}

/* No name can begin with a bracket: that is an IPv6 address. */
static bool is_numeric(const char *host)
{
	struct in_addr address;

	return host[0] == '[' || inet_pton(AF_INET, host, &address) == 1;
}

static bool is_our_name(const char *given, const char *names)
{
	char *host = xstrdup(given), own[HOST_NAME_MAX + 1] = "";

	trim_host(host);
	gethostname(own, sizeof(own));

	bool ours = is_numeric(host) || !strcasecmp(host, "localhost") || !strcasecmp(host, own) ||
		    (names && is_listed(host, names));

	free(host);
	return ours;
}

/* A request that names no host is not a browser's. */
bool http_host_is_ours(struct evhttp_request *request, const char *names)
{
	const char *in_target = evhttp_uri_get_host(evhttp_request_get_evhttp_uri(request));
	const struct evkeyval *header;

	if (!names && came_from_network(request))
		return true;
	if (in_target && !is_our_name(in_target, names))
		return false;
	TAILQ_FOREACH(header, evhttp_request_get_input_headers(request), next) {
		if (!strcasecmp(header->key, "Host") && !is_our_name(header->value, names))
			return false;
	}
	return true;
}
