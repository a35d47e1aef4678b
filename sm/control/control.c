#include "sm/control/control.h"

#include "sm/control/http.h"
#include "sm/control/server.h"
#include "sm/control/web.h"

#define LISTEN_RETRY (10 * SECOND)

struct control {
	struct event_base *base;
	struct server *server;

	/* Once there is a manager. */
	struct sm *sm;
	struct sm_observer observer;
	struct console *console;
	struct web *web;
	char *http_address; /* that was last asked for, or NULL */
	struct timer http_retry;
};

static void stop_http(struct control *control)
{
	env_timer_stop(control->sm->env, &control->http_retry);
	if (control->web)
		web_destroy(control->web);
	free(control->http_address);
	control->web = NULL;
	control->http_address = NULL;
}

/* A port that is taken, or an address that is not up yet, is no reason to stop managing. */
static bool try_http(struct control *control, struct error *error)
{
	control->web = web_create(control->base, control->console, control->sm,
				  control->http_address, error);
	if (control->web)
		sm_log(control->sm, LOG_INFO, "serving the status page and metrics on %s",
		       http_full_address(control->http_address).text);
	else
		env_timer_start(control->sm->env, &control->http_retry, LISTEN_RETRY);
	return control->web;
}

static void retry_http(struct timer *timer)
{
	struct error error;

	try_http(container_of(timer, struct control, http_retry), &error);
}

static void follow_config(struct sm_observer *observer)
{
	struct control *control = container_of(observer, struct control, observer);
	const char *wanted = control->server ? control->sm->config->http_listen : NULL;
	struct error error;

	if (wanted && control->http_address && !strcmp(wanted, control->http_address))
		return;
	stop_http(control);
	if (!wanted)
		return;
	control->http_address = xstrdup(wanted);
	if (!try_http(control, &error))
		sm_log(control->sm, LOG_ERR, "no status page or metrics: %s; trying again every %s",
		       error.text, text_duration(LISTEN_RETRY).text);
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
	control->http_retry.fire = retry_http;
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
		stop_http(control);
		sm_unobserve(control->sm, &control->observer);
		console_destroy(control->console);
	}
	free(control);
}
