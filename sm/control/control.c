#include "sm/control/control.h"

#include "sm/control/api/api.h"
#include "sm/control/http.h"
#include "sm/control/server.h"
#include "sm/control/web.h"

#define LISTEN_RETRY (10 * SECOND)

/* Something that is served over HTTP, at an address from the configuration. */
struct site {
	struct control *control;
	const char *purpose;
	bool (*open)(struct control *control, struct error *error);
	void (*close)(struct control *control);
	char *address; /* that was last asked for, or NULL */
	struct timer retry;
};

struct control {
	struct event_base *base;
	struct server *server;

	/* Once there is a manager. */
	struct sm *sm;
	struct sm_observer observer;
	struct console *console;
	const struct qos_policy *last_policy; /* each reading of the file makes another */
	struct site web_site, api_site;
	struct web *web;
	struct api *api;
};

static bool open_web(struct control *control, struct error *error)
{
	control->web = web_create(control->base, control->console, control->sm,
				  control->web_site.address, error);
	return control->web;
}

static void close_web(struct control *control)
{
	if (control->web)
		web_destroy(control->web);
	control->web = NULL;
}

static bool open_api(struct control *control, struct error *error)
{
	control->api = api_create(control->base, control->console, error);
	return control->api;
}

static void close_api(struct control *control)
{
	if (control->api)
		api_destroy(control->api);
	control->api = NULL;
}

/* A port that is taken, or an address that is not up yet, is no reason to stop managing. */
static bool try_site(struct site *site, struct error *error)
{
	struct sm *sm = site->control->sm;

	if (!site->open(site->control, error)) {
		env_timer_start(sm->env, &site->retry, LISTEN_RETRY);
		return false;
	}
	sm_log(sm, LOG_INFO, "serving %s on %s", site->purpose,
	       http_full_address(site->address).text);
	return true;
}

static void retry_site(struct timer *timer)
{
	struct error error;

	try_site(container_of(timer, struct site, retry), &error);
}

/* 'address' is NULL to close it. */
static void move_site(struct site *site, const char *address)
{
	struct sm *sm = site->control->sm;
	struct error error;

	if (address && site->address && !strcmp(address, site->address))
		return;
	env_timer_stop(sm->env, &site->retry);
	site->close(site->control);
	free(site->address);
	site->address = address ? xstrdup(address) : NULL;
	if (address && !try_site(site, &error))
		sm_log(sm, LOG_ERR, "not serving %s: %s; trying again every %s", site->purpose,
		       error.text, text_duration(LISTEN_RETRY).text);
}

static void follow_config(struct sm_observer *observer)
{
	struct control *control = container_of(observer, struct control, observer);
	const struct config *config = control->sm->config;
	struct error error;

	if (!control->server || config->qos == control->last_policy)
		return;
	control->last_policy = config->qos;
	if (control->api && !api_renew_certificate(control->api, &error))
		sm_log(control->sm, LOG_ERR, "the API keeps its old certificate: %s", error.text);
	move_site(&control->web_site, config->http_listen);
	move_site(&control->api_site, config->api_listen);
}

struct control *control_create(struct event_base *base, const char *socket_path,
			       struct stand_in *stand_in, struct error *error)
{
	struct server *server = NULL;

	if (socket_path && !(server = server_create(base, stand_in, socket_path, error)))
		return NULL;

	struct control *control = xcalloc(1, sizeof(*control));

	control->base = base;
	control->server = server;
	return control;
}

void control_attach(struct control *control, const struct console_setup *setup)
{
	control->sm = setup->sm;
	control->console = console_create(setup);
	control->observer.reloaded = follow_config;
	control->web_site = (struct site){ control, "the status page and metrics", open_web,
					   close_web, .retry.fire = retry_site };
	control->api_site =
		(struct site){ control, "the API", open_api, close_api, .retry.fire = retry_site };
	sm_observe(control->sm, &control->observer);
	if (control->server)
		server_attach(control->server, control->console);
	follow_config(&control->observer);
}

void control_destroy(struct control *control)
{
	if (control->server)
		server_destroy(control->server);
	if (control->sm) {
		move_site(&control->web_site, NULL);
		move_site(&control->api_site, NULL);
		sm_unobserve(control->sm, &control->observer);
		console_destroy(control->console);
	}
	free(control);
}
