#include "sm/control/api/api.h"

#include <event2/buffer.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sodium.h>
#include <strings.h>

#include "sm/control/api/answers.h"
#include "sm/control/http.h"
#include "util/hash.h"

#define JSON "application/json"
#define SCHEME "Basic "

enum {
	MAX_AT_WORK = 128,
	LONGEST_CREDENTIAL = 1024,
	ALLOWANCE_COUNT = 256,
	FAILED_LOGINS_PER_SECOND = 10,
};

struct api {
	struct console *console;
	struct sm *sm;
	struct http *http;
	unsigned at_work;
	struct log_limit failed_logins;

	/* When each will be whole again: by the hash of a user's name, and of an address. */
	usec_t requests[ALLOWANCE_COUNT], failures[ALLOWANCE_COUNT];
};

/* A request that is being carried out. */
struct api_errand {
	struct api *api;
	struct api_call asked;
	struct http_exchange *exchange;
	struct http_producer producer;
	struct call *call;
};

/* An allowance holds one second's worth. */
static bool is_spent(const struct api *api, const usec_t *allowance)
{
	return *allowance >= env_now(api->sm->env) + SECOND;
}

static void spend(const struct api *api, usec_t *allowance, unsigned per_second)
{
	*allowance = MAX(*allowance, env_now(api->sm->env)) + SECOND / per_second;
}

static usec_t *allowance_of(usec_t *allowances, const char *name)
{
	return &allowances[hash_name(0, name) % ALLOWANCE_COUNT];
}

static void refuse(struct http_exchange *exchange, int status, const char *why)
{
	struct buffer body = { 0 };
	struct json json = { .out = &body, .one_line = true };

	json_open_object(&json, NULL);
	json_text(&json, "error", why);
	json_end(&json);
	http_reply(exchange, status, JSON, body.data);
	buffer_free(&body);
}

/* A token follows the word "Basic" too, as it is. */
static const struct api_user *authenticate(const struct config *config, const char *header)
{
	char decoded[LONGEST_CREDENTIAL + 1] = { 0 };

	if (!header || strncasecmp(header, SCHEME, strlen(SCHEME)) != 0)
		return NULL;

	const char *credential = header + strlen(SCHEME);
	const struct api_user *user = config_find_user(config, NULL, credential);

	if (user || sodium_base642bin((uint8_t *)decoded, LONGEST_CREDENTIAL, credential,
				      strlen(credential), NULL, NULL, NULL,
				      sodium_base64_VARIANT_ORIGINAL) < 0)
		return user;

	char *secret = strchr(decoded, ':');

	if (!secret)
		return NULL;
	*secret++ = '\0';
	return config_find_user(config, decoded, secret);
}

/* Returns HTTP_OK, having said who it is, or else why not. */
static int admit(struct api *api, struct evhttp_request *request, struct label *who,
		 struct error *error)
{
	const struct config *config = api->sm->config;
	struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
	char *address;

	evhttp_connection_get_peer(evhttp_request_get_connection(request), &address,
				   &(uint16_t){ 0 });

	usec_t *failures = allowance_of(api->failures, address);
	const struct api_user *user =
		authenticate(config, evhttp_find_header(headers, "Authorization"));

	error_set(error, "too many requests; try again");
	if (is_spent(api, failures))
		return STATUS_TOO_MANY;
	if (!user) {
		spend(api, failures, FAILED_LOGINS_PER_SECOND);
		sm_log_limited(api->sm, &api->failed_logins, LOG_WARNING,
			       "refused an API request from %s: wrong or no credentials", address);
		evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate",
				  "Basic realm=\"ibsmd\"");
		error_set(error, "wrong or no credentials");
		return STATUS_UNAUTHORIZED;
	}
	if (is_spent(api, allowance_of(api->requests, user->name)) || api->at_work == MAX_AT_WORK)
		return STATUS_TOO_MANY;
	spend(api, allowance_of(api->requests, user->name), config->api_max_rate);

	/* A browser that has been given the credentials would lend them to any page. */
	if (evhttp_find_header(headers, "Origin")) {
		error_set(error, "the API is not for web pages");
		return STATUS_FORBIDDEN;
	}
	*who = text_label("the API user %s at %s", user->name, address);
	error_set(error, "this manager is not the master");
	return api->sm->state == SM_MASTER ? HTTP_OK : HTTP_SERVUNAVAIL;
}

static bool is_change(const struct api_errand *errand)
{
	return errand->asked.order.kind >= ORDER_CREATE;
}

static void free_errand(struct api_errand *errand)
{
	errand->api->at_work--;
	order_free(&errand->asked.order);
	free(errand);
}

static bool take_output(struct caller *caller, const char *data, size_t length)
{
	struct api_errand *errand = container_of(caller, struct api_errand, asked.caller);

	return is_change(errand) || http_write(errand->exchange, data, length);
}

static int status_of(enum error_code code)
{
	switch (code) {
	case ERROR_INVALID:
		return HTTP_BADREQUEST;
	case ERROR_NOT_FOUND:
		return HTTP_NOTFOUND;
	case ERROR_CONFLICT:
	case ERROR_NO_ROOM:
		return STATUS_CONFLICT;
	default:
		return HTTP_SERVUNAVAIL;
	}
}

static void take_outcome(struct caller *caller, const char *failure)
{
	struct api_errand *errand = container_of(caller, struct api_errand, asked.caller);

	if (!is_change(errand))
		http_finish(errand->exchange, failure ? HTTP_SERVUNAVAIL : HTTP_OK);
	else if (failure)
		refuse(errand->exchange, status_of(caller->failure_code), failure);
	else if (errand->api->sm->state != SM_MASTER)
		refuse(errand->exchange, HTTP_SERVUNAVAIL, "this manager is no longer the master");
	else
		http_reply(errand->exchange, HTTP_OK, JSON, "{}");
	free_errand(errand);
}

static void resume(struct http_producer *producer)
{
	call_resume(container_of(producer, struct api_errand, producer)->call);
}

static void abandon(struct http_producer *producer)
{
	struct api_errand *errand = container_of(producer, struct api_errand, producer);

	call_abandon(errand->call);
	free_errand(errand);
}

static int read_order(struct api_errand *errand, struct evhttp_request *request,
		      struct error *error)
{
	struct evbuffer *body = evhttp_request_get_input_buffer(request);
	struct api_order *order = &errand->asked.order;
	int status = order_parse(
		order, evhttp_request_get_command(request), evhttp_request_get_evhttp_uri(request),
		(const char *)evbuffer_pullup(body, -1), evbuffer_get_length(body), error);

	if (status == HTTP_OK && is_change(errand) &&
	    !answers_may_change(errand->api->sm->config, order->pkey, error))
		return STATUS_FORBIDDEN;
	return status;
}

static void handle(struct http_exchange *exchange, struct evhttp_request *request, void *context)
{
	struct api_errand *errand = xmalloc(sizeof(*errand));
	struct api *api = context;
	struct error error;

	*errand = (struct api_errand){
		.api = api,
		.asked.caller = { .write = take_output, .finish = take_outcome },
		.exchange = exchange,
		.producer = { .type = JSON, .resume = resume, .abandoned = abandon },
	};

	int status = admit(api, request, &errand->asked.caller.who, &error);

	api->at_work++;
	if (status == HTTP_OK)
		status = read_order(errand, request, &error);
	if (status != HTTP_OK) {
		refuse(exchange, status, error.text);
		free_errand(errand);
		return;
	}
	http_defer(exchange, &errand->producer);
	errand->call = call_create(api->console, &errand->asked.caller, answer_order);
}

static SSL_CTX *load_certificate(const struct config *config, struct error *error)
{
	SSL_CTX *tls = SSL_CTX_new(TLS_server_method());
	const char *file = config->api_certificate;

	if (!tls)
		abort();
	SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
	SSL_CTX_set_default_passwd_cb_userdata(tls, ""); /* or it would ask at the terminal */
	ERR_clear_error();
	if (SSL_CTX_use_certificate_chain_file(tls, file) == 1) {
		file = config->api_key;
		if (SSL_CTX_use_PrivateKey_file(tls, file, SSL_FILETYPE_PEM) == 1 &&
		    SSL_CTX_check_private_key(tls) == 1)
			return tls;
	}

	unsigned long cause = ERR_get_error();

	error_set(error, "%s cannot be used: %s", file,
		  ERR_SYSTEM_ERROR(cause) ? strerror(ERR_GET_REASON(cause))
					  : ERR_reason_error_string(cause));
	ERR_clear_error();
	SSL_CTX_free(tls);
	return NULL;
}

bool api_renew_certificate(struct api *api, struct error *error)
{
	const struct config *config = api->sm->config;
	SSL_CTX *tls = config->api_key ? load_certificate(config, error) : NULL;

	if (config->api_key && !tls)
		return false;
	http_use_tls(api->http, tls);
	return true;
}

struct api *api_create(struct event_base *base, struct console *console, struct error *error)
{
	struct api *api = xcalloc(1, sizeof(*api));
	const struct http_setup setup = {
		.address = console->sm->config->api_listen,
		.methods = EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE,
		.max_body = MAX_ORDER_SIZE,
		.handle = handle,
		.context = api,
	};

	api->console = console;
	api->sm = console->sm;
	api->http = http_create(base, &setup, error);
	if (api->http && api_renew_certificate(api, error))
		return api;
	api_destroy(api);
	return NULL;
}

void api_destroy(struct api *api)
{
	if (api->http)
		http_destroy(api->http);
	free(api);
}
