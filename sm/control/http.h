/*
 * An HTTP listener and its connections. It knows no routes: each whole request goes to a handler,
 * which answers at once with http_reply(), or in parts with http_write() and http_finish().
 */
#pragma once

#include <event2/http.h>
#include <openssl/types.h>

#include "util/text.h"

/* One request and its reply. It ends with http_reply(), http_finish() or 'abandoned'. */
struct http_exchange;

struct http_setup {
	const char *address; /* "PORT" for loopback, "ADDRESS:PORT" or "[ADDRESS]:PORT" */
	uint16_t methods;    /* EVHTTP_REQ_GET and so on; others are refused */
	size_t max_body;
	/* Reads the request, and sets the reply's headers, with evhttp's own functions. */
	void (*handle)(struct http_exchange *exchange, struct evhttp_request *request,
		       void *context);
	void *context;
};

/* NULL if it cannot listen. */
struct http *http_create(struct event_base *base, const struct http_setup *setup,
			 struct error *error);

/* Takes it over, for connections from now on. NULL, as at first, is plain HTTP. */
void http_use_tls(struct http *http, SSL_CTX *tls);

/* Abandons every exchange. */
void http_destroy(struct http *http);

/* With the loopback address before a bare port. */
struct label http_full_address(const char *address);

void http_reply(struct http_exchange *exchange, int status, const char *type, const char *text);

/* What makes a reply over time. Embed one; the callbacks use container_of(). */
struct http_producer {
	const char *type;
	/* It holds something that others need, so it is not made to wait for a slow reader. */
	bool runs_ahead;
	void (*resume)(struct http_producer *producer);
	void (*abandoned)(struct http_producer *producer); /* the client has gone */
};

/* A handler that returns without having replied calls this first. */
void http_defer(struct http_exchange *exchange, struct http_producer *producer);

/* Returns false to have no more until 'resume'. */
bool http_write(struct http_exchange *exchange, const char *data, size_t length);

/* A long reply has already begun with 200, so any other status breaks its connection instead. */
void http_finish(struct http_exchange *exchange, int status);
