#include "sm/control/http.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http_struct.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>

#include "sm/control/gate.h"

enum {
	MAX_CONNECTIONS = 256,
	MAX_HEADERS_SIZE = 16 << 10,
	PART_SIZE = 128 << 10,	    /* a reply goes out in parts of about this size */
	RUN_AHEAD_LIMIT = 16 << 20, /* for all replies together */
	KERNEL_UNSENT_LIMIT = 32 << 10,
	BACKLOG = 128,
};

struct http {
	struct http_setup setup;
	struct evhttp *server;
	struct evconnlistener *listener;
	struct gate *gate;
	SSL_CTX *tls; /* NULL for plain HTTP */
	struct bufferevent *newcomer;
	struct event *greet;
	size_t run_ahead; /* bytes that replies hold beyond their first part */
};

/* A connection carries one exchange at a time, so this is the record of both. */
struct http_exchange {
	struct http *http;
	struct guest guest;
	struct evhttp_connection *connection;
	struct evbuffer_cb_entry *input_watch;

	struct evhttp_request *request; /* NULL unless the reply is still ours to make */
	struct http_producer *producer;
	struct evbuffer *held; /* not yet sent, so that a short reply can still be an error */
	size_t run_ahead;      /* its part of http->run_ahead */
	bool in_parts;	       /* the status has been sent, and the end has not */
};

static void set_type(struct http_exchange *exchange, const char *type)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(exchange->request);

	evhttp_remove_header(headers, "Content-Type");
	evhttp_add_header(headers, "Content-Type", type);
}

static void hold(struct http_exchange *exchange, const char *data, size_t length)
{
	if (evhttp_request_get_command(exchange->request) != EVHTTP_REQ_HEAD)
		evbuffer_add(exchange->held, data, length);
}

static void end_run_ahead(struct http_exchange *exchange)
{
	exchange->http->run_ahead -= exchange->run_ahead;
	exchange->run_ahead = 0;
}

/*
 * While it replies, evhttp reads on, and takes silence or a client that has shut down its sending
 * side for one that has gone. It turns reading on at each send, and again for the next request.
 */
static void stop_reading(struct bufferevent *stream)
{
	bufferevent_disable(stream, EV_READ);
}

static void on_part_sent(UNUSED struct evhttp_connection *connection, void *context)
{
	struct http_exchange *exchange = context;

	end_run_ahead(exchange);
	if (exchange->producer)
		exchange->producer->resume(exchange->producer);
}

static void start_parts(struct http_exchange *exchange)
{
	struct evhttp_request *request = exchange->request;

	/* Before HTTP/1.1 there are no chunks, so only a close can mark the end. */
	if (request->major == 0 || request->minor == 0) {
		while (!evhttp_remove_header(evhttp_request_get_input_headers(request),
					     "Connection"))
			;
	}
	evhttp_send_reply_start(request, HTTP_OK, NULL);
	exchange->in_parts = true;
}

void http_defer(struct http_exchange *exchange, struct http_producer *producer)
{
	exchange->producer = producer;
	set_type(exchange, producer->type);
}

bool http_write(struct http_exchange *exchange, const char *data, size_t length)
{
	struct http *http = exchange->http;

	hold(exchange, data, length);
	if (evbuffer_get_length(exchange->held) < PART_SIZE)
		return true;
	if (exchange->producer->runs_ahead && http->run_ahead + length <= RUN_AHEAD_LIMIT) {
		http->run_ahead += length;
		exchange->run_ahead += length;
		return true;
	}
	if (!exchange->in_parts)
		start_parts(exchange);
	evhttp_send_reply_chunk_with_cb(exchange->request, exchange->held, on_part_sent, exchange);
	stop_reading(exchange->guest.stream);
	return false;
}

void http_finish(struct http_exchange *exchange, int status)
{
	struct evhttp_request *request = exchange->request;
	struct bufferevent *stream = exchange->guest.stream;

	exchange->request = NULL;
	exchange->producer = NULL;
	if (exchange->in_parts && status != HTTP_OK) {
		evhttp_connection_free(exchange->connection);
		return;
	}
	/* If nothing is left to send, ending the reply may close the connection at once. */
	bufferevent_incref(stream);
	if (exchange->in_parts) {
		evhttp_send_reply_chunk(request, exchange->held);
		evhttp_send_reply_end(request);
	} else {
		evhttp_send_reply(request, status, NULL, exchange->held);
	}
	stop_reading(stream);
	bufferevent_decref(stream);
}

void http_reply(struct http_exchange *exchange, int status, const char *type, const char *text)
{
	set_type(exchange, type);
	hold(exchange, text, strlen(text));
	http_finish(exchange, status);
}

static void on_reply_sent(UNUSED struct evhttp_request *request, void *context)
{
	struct http_exchange *exchange = context;

	exchange->in_parts = false;
	end_run_ahead(exchange);
	guest_await_request(&exchange->guest);
}

/* evhttp has no place for a connection's owner, but the gate knows every stream. */
static void on_request(struct evhttp_request *request, void *context)
{
	struct http *http = context;
	struct bufferevent *stream =
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
	struct http_exchange *exchange =
		container_of(gate_find(http->gate, stream), struct http_exchange, guest);

	stop_reading(stream);
	guest_has_asked(&exchange->guest);
	exchange->request = request;
	evhttp_request_set_on_complete_cb(request, on_reply_sent, exchange);
	http->setup.handle(exchange, request, http->setup.context);
}

/* evhttp does not limit every line that it waits for, such as the size of a chunk. */
static void on_input(struct evbuffer *input, UNUSED const struct evbuffer_cb_info *change,
		     void *context)
{
	struct http_exchange *exchange = context;

	if (evbuffer_get_length(input) > 2 * MAX_HEADERS_SIZE + exchange->http->setup.max_body)
		guest_dismiss_soon(&exchange->guest);
}

/* An orderly close would look like the end of the reply to a client of HTTP/1.0. */
static void reset_connection(struct bufferevent *stream)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	(void)connect(bufferevent_getfd(stream), &nowhere, sizeof(nowhere));
}

static void on_closed(UNUSED struct evhttp_connection *connection, void *context)
{
	struct http_exchange *exchange = context;
	struct bufferevent *stream = exchange->guest.stream;

	if (exchange->in_parts)
		reset_connection(stream);
	if (exchange->producer)
		exchange->producer->abandoned(exchange->producer);
	/* libevent has either detached the request, and left it to us, or is about to free it. */
	if (exchange->request && !evhttp_request_get_connection(exchange->request))
		evhttp_request_free(exchange->request);
	end_run_ahead(exchange);
	evbuffer_remove_cb_entry(bufferevent_get_input(stream), exchange->input_watch);
	guest_leave(&exchange->guest);
	evbuffer_free(exchange->held);
	free(exchange);
}

static void dismiss(struct guest *guest)
{
	evhttp_connection_free(container_of(guest, struct http_exchange, guest)->connection);
}

static void admit(struct http *http, struct evhttp_connection *connection)
{
	struct bufferevent *stream = evhttp_connection_get_bufferevent(connection);
	struct http_exchange *exchange = xmalloc(sizeof(*exchange));

	*exchange = (struct http_exchange){
		.http = http,
		.connection = connection,
		.held = evbuffer_new(),
		.input_watch = evbuffer_add_cb(bufferevent_get_input(stream), on_input, exchange),
	};
	if (!exchange->held || !exchange->input_watch)
		abort();
	/* Otherwise the kernel takes megabytes, and a steady reader seems stalled for minutes. */
	setsockopt(bufferevent_getfd(stream), IPPROTO_TCP, TCP_NOTSENT_LOWAT,
		   &(int){ KERNEL_UNSENT_LIMIT }, sizeof(int));
	evhttp_connection_set_closecb(connection, on_closed, exchange);
	gate_admit(http->gate, &exchange->guest, stream);
}

/*
 * libevent 2.1 does not announce a connection until its request is complete. It does ask us for
 * the stream, and then makes the connection that stream's context. So we look just afterwards,
 * before anything is read.
 */
static void greet(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct http *http = context;
	struct bufferevent *stream = http->newcomer;
	void *connection;

	http->newcomer = NULL;
	bufferevent_getcb(stream, NULL, NULL, NULL, &connection);
	bufferevent_decref(stream);
	if (connection)
		admit(http, connection);
	else
		evconnlistener_enable(http->listener);
}

static struct bufferevent *new_tls_stream(struct event_base *base, SSL_CTX *tls)
{
	SSL *session = SSL_new(tls);

	return session ? bufferevent_openssl_socket_new(base, -1, session,
							BUFFEREVENT_SSL_ACCEPTING,
							BEV_OPT_CLOSE_ON_FREE)
		       : NULL;
}

static struct bufferevent *new_stream(struct event_base *base, void *context)
{
	struct http *http = context;

	assert(!http->newcomer);
	http->newcomer =
		http->tls ? new_tls_stream(base, http->tls) : bufferevent_socket_new(base, -1, 0);
	if (!http->newcomer)
		abort();
	bufferevent_incref(http->newcomer);
	evconnlistener_disable(http->listener);
	event_active(http->greet, EV_TIMEOUT, 0);
	return http->newcomer;
}

struct label http_full_address(const char *address)
{
	return text_label("%s%s", strchr(address, ':') ? "" : "127.0.0.1:", address);
}

static struct evconnlistener *listen_on(struct event_base *base, const char *address,
					struct error *error)
{
	struct label whole = http_full_address(address);
	struct sockaddr_storage storage;
	int length = sizeof(storage);

	if (evutil_parse_sockaddr_port(whole.text, (struct sockaddr *)&storage, &length)) {
		error_set(error, "%s is not an address and a port", address);
		return NULL;
	}

	struct evconnlistener *listener = evconnlistener_new_bind(
		base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
		BACKLOG, (struct sockaddr *)&storage, length);

	if (!listener)
		error_set(error, "cannot listen on %s: %s", whole.text, strerror(errno));
	return listener;
}

struct http *http_create(struct event_base *base, const struct http_setup *setup,
			 struct error *error)
{
	struct evconnlistener *listener = listen_on(base, setup->address, error);

	if (!listener)
		return NULL;

	struct http *http = xcalloc(1, sizeof(*http));

	http->setup = *setup;
	http->listener = listener;
	http->server = evhttp_new(base);
	http->greet = evtimer_new(base, greet, http);
	if (!http->server || !http->greet || !evhttp_bind_listener(http->server, listener))
		abort();
	http->gate = gate_create(listener, MAX_CONNECTIONS, dismiss);
	evhttp_set_allowed_methods(http->server, setup->methods);
	evhttp_set_max_headers_size(http->server, MAX_HEADERS_SIZE);
	evhttp_set_max_body_size(http->server, setup->max_body);
	evhttp_set_timeout(http->server, STALL_SECONDS);
	evhttp_set_bevcb(http->server, new_stream, http);
	evhttp_set_gencb(http->server, on_request, http);
	return http;
}

void http_use_tls(struct http *http, SSL_CTX *tls)
{
	SSL_CTX_free(http->tls);
	http->tls = tls;
}

void http_destroy(struct http *http)
{
	if (http->newcomer)
		bufferevent_decref(http->newcomer);
	event_free(http->greet);
	gate_destroy(http->gate);
	evhttp_free(http->server);
	SSL_CTX_free(http->tls);
	free(http);
}
