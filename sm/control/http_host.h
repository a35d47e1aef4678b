/*
 * The guard against DNS rebinding. Any web page can point a name of its own at our address, and its
 * browser will then let it read our replies. Only the name in the request gives it away.
 */
#pragma once

#include <event2/http.h>

#include "util/base.h"

/*
 * We answer to numeric addresses, "localhost", this host's name, and 'names', which are separated
 * by spaces. If that is NULL, a request that came from the network may bear any name.
 */
bool http_host_is_ours(struct evhttp_request *request, const char *names);
