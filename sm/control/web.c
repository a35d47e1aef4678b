#include "sm/control/web.h"

#include <event2/keyvalq_struct.h>

#include "sm/control/http.h"
#include "sm/control/http_host.h"

#define JSON "application/json"
#define METRICS "text/plain; version=0.0.4; charset=utf-8"
#define PLAIN "text/plain; charset=utf-8"

/* The page may run its own script and ask us for data, and nothing else. */
#define PAGE_POLICY                                                                   \
	"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; " \
	"img-src data:; connect-src 'self'"

enum {
	MAX_AT_WORK = 16, /* commands for one route, not counting those that wait for a reader */
	STATUS_FORBIDDEN = 403,
};

/* Made from page/ by the build. */
extern const char status_page[];

#define COMMAND(text) .words = (text), .length = sizeof(text)

static const struct web_route {
	const char *path, *type;
	const char *words;
	size_t length;
	bool copies_fabric; /* which few commands may do at a time */
	bool takes_node;    /* as "?node=NAME" */
} routes[] = {
	{ "/metrics", METRICS, COMMAND("metrics") },
	{ "/metrics/ports", METRICS, COMMAND("metrics\0--ports") },
	{ "/api/status", JSON, COMMAND("status") },
	{ "/api/health", JSON, COMMAND("health") },
	{ "/api/topology", JSON, COMMAND("topology"), .copies_fabric = true },
	{ "/api/drains", JSON, COMMAND("drains") },
	{ "/api/events", JSON, COMMAND("events") },
	{ "/api/history", JSON, COMMAND("events\0--last=4096") },
	{ "/api/nodes", JSON, COMMAND("nodes") },
	{ "/api/links", JSON, COMMAND("links"), .takes_node = true },
	{ "/api/busiest", JSON, COMMAND("links\0--busiest") },
	{ "/api/jobs", JSON, COMMAND("jobs"), .copies_fabric = true },
	{ "/api/partitions", JSON, COMMAND("partitions") },
};

struct web {
	struct console *console;
	const struct sm *sm;
	struct http *http;
	unsigned at_work[ARRAY_SIZE(routes)];
};

/* Carries a command's output to a client. */
struct relay {
	struct http_exchange *exchange;
	struct http_producer producer;
	struct caller caller;
	struct call *call;
	unsigned *route_at_work;
	bool at_work;
};

static void set_at_work(struct relay *relay, bool at_work)
{
	if (at_work && !relay->at_work)
		++*relay->route_at_work;
	else if (!at_work && relay->at_work)
		--*relay->route_at_work;
	relay->at_work = at_work;
}

static void free_relay(struct relay *relay)
{
	set_at_work(relay, false);
	free(relay);
}

static bool take_output(struct caller *caller, const char *data, size_t length)
{
	struct relay *relay = container_of(caller, struct relay, caller);

	set_at_work(relay, http_write(relay->exchange, data, length));
	return relay->at_work;
}

static void take_outcome(struct caller *caller, const char *failure)
{
	struct relay *relay = container_of(caller, struct relay, caller);

	http_finish(relay->exchange, failure ? HTTP_SERVUNAVAIL : HTTP_OK);
	free_relay(relay);
}

static void resume(struct http_producer *producer)
{
	struct relay *relay = container_of(producer, struct relay, producer);

	set_at_work(relay, true);
	call_resume(relay->call);
}

static void abandon(struct http_producer *producer)
{
	struct relay *relay = container_of(producer, struct relay, producer);

	call_abandon(relay->call);
	free_relay(relay);
}

static void run_command(struct web *web, struct http_exchange *exchange,
			const struct web_route *route, const struct buffer *words)
{
	unsigned *at_work = &web->at_work[route - routes];

	if (*at_work >= MAX_AT_WORK) {
		http_reply(exchange, HTTP_SERVUNAVAIL, PLAIN, "too many requests at once\n");
		return;
	}

	struct relay *relay = xmalloc(sizeof(*relay));

	*relay = (struct relay){
		.exchange = exchange,
		.producer = { .type = route->type,
			      .runs_ahead = route->copies_fabric,
			      .resume = resume,
			      .abandoned = abandon },
		.caller = { .json = !strcmp(route->type, JSON),
			    .write = take_output,
			    .finish = take_outcome },
		.route_at_work = at_work,
	};
	set_at_work(relay, true);
	http_defer(exchange, &relay->producer);
	relay->call = console_call(web->console, &relay->caller, words->data, words->length);
}

static void serve_route(struct web *web, struct http_exchange *exchange,
			const struct web_route *route, const char *query)
{
	struct evkeyvalq values;
	struct buffer words = { 0 };

	buffer_add(&words, route->words, route->length);
	if (route->takes_node && query && !evhttp_parse_query_str(query, &values)) {
		const char *node = evhttp_find_header(&values, "node");

		if (node) {
			buffer_add(&words, "--", sizeof("--"));
			buffer_add(&words, node, strlen(node) + 1);
		}
		evhttp_clear_headers(&values);
	}
	run_command(web, exchange, route, &words);
	buffer_free(&words);
}

static const struct web_route *find_route(const char *path)
{
	for (size_t i = 0; path && i < ARRAY_SIZE(routes); i++)
		if (!strcmp(path, routes[i].path))
			return &routes[i];
	return NULL;
}

static void handle(struct http_exchange *exchange, struct evhttp_request *request, void *context)
{
	struct web *web = context;
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
	const struct web_route *route = find_route(path);

	evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evhttp_add_header(headers, "Content-Security-Policy", PAGE_POLICY);
	if (!http_host_is_ours(request, web->sm->config->http_hosts))
		http_reply(
			exchange, STATUS_FORBIDDEN, PLAIN,
			"ibsmd does not answer to this host name; add it to 'hosts' in [http]\n");
	else if (route)
		serve_route(web, exchange, route,
			    evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)));
	else if (path && !strcmp(path, "/"))
		http_reply(exchange, HTTP_OK, "text/html; charset=utf-8", status_page);
	else
		http_reply(exchange, HTTP_NOTFOUND, PLAIN, "not found; try / or /metrics\n");
}

struct web *web_create(struct event_base *base, struct console *console, const struct sm *sm,
		       const char *address, struct error *error)
{
	struct web *web = xcalloc(1, sizeof(*web));
	const struct http_setup setup = {
		.address = address,
		.methods = EVHTTP_REQ_GET | EVHTTP_REQ_HEAD,
		.handle = handle,
		.context = web,
	};

	web->console = console;
	web->sm = sm;
	web->http = http_create(base, &setup, error);
	if (web->http)
		return web;
	free(web);
	return NULL;
}

void web_destroy(struct web *web)
{
	http_destroy(web->http);
	free(web);
}
