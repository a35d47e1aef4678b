/* What a request to the partition routes of UFM's REST API asks for. Nothing in one is trusted. */
#pragma once

#include <event2/http.h>

#include "util/text.h"
#include "util/vec.h"

enum {
	MAX_ORDER_SIZE = 1 << 20,

	STATUS_UNAUTHORIZED = 401,
	STATUS_FORBIDDEN = 403,
	STATUS_CONFLICT = 409,
	STATUS_TOO_MANY = 429,
};

enum order_kind {
	ORDER_VERSION,
	ORDER_SETTINGS,
	ORDER_PORTS,
	ORDER_PARTITIONS,
	ORDER_PARTITION,

	/* These change something. */
	ORDER_CREATE,
	ORDER_DELETE,
	ORDER_SET_QOS,
	ORDER_ADD_MEMBERS,
	ORDER_SET_MEMBERS,
	ORDER_REMOVE_MEMBERS,
};

/* Its text is in the notation of ibsmd.conf, and "" where the request says nothing. */
struct api_order {
	enum order_kind kind;
	unsigned pkey;
	bool shows_members, shows_qos;

	VEC(char *) guids;
	VEC(uint8_t) memberships; /* enum membership, for each of those */
	struct label name, mtu, rate, sl;
	bool index0, no_ipoib;
};

/* Fills a zeroed order, which needs order_free() in any case. Returns HTTP_OK, or why not. */
int order_parse(struct api_order *order, enum evhttp_cmd_type method, const struct evhttp_uri *uri,
		const char *body, size_t length, struct error *error);
void order_free(struct api_order *order);
