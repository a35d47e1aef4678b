#include "sm/daemon/daemon.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/names.h"
#include "mad/umad/hca.h"
#include "sm/control/control.h"
#include "sm/daemon/check.h"
#include "sm/daemon/notify.h"
#include "sm/daemon/outcome.h"

#define PORT_SEARCH_INTERVAL (500 * MSEC)
#define REVIEW_INTERVAL SECOND
#define ONCE_REVIEW_INTERVAL (10 * MSEC)
#define SHED_REPORT_INTERVAL MINUTE

struct daemon {
	const struct options *options;
	struct loop *loop;
	struct env *env;
	struct notifier notifier;
	struct event *signals;
	struct control *control;
	int exit_status;
	bool stopping;

	/* Until there is a port. */
	struct config *config;
	struct timer port_search;
	struct stand_in stand_in;

	/* From then on. */
	struct label port_setting; /* as it was when the port was chosen */
	struct hca *hca;
	struct event *mads;
	struct console_setup parts;
	struct sm_observer observer;
	struct timer review;
	usec_t standby_since; /* 0 in any other state */
	uint64_t shed;	      /* MADs dropped and not yet reported */
	usec_t next_shed_report;
};

static void fail(struct daemon *daemon, const char *why)
{
	log_write(LOG_ERR, why);
	notify_status(&daemon->notifier, "%s", why);
	daemon->exit_status = EXIT_FAILURE;
	daemon->stopping = true;
	loop_stop(daemon->loop);
}

static void retired(void *context)
{
	struct daemon *daemon = context;

	loop_stop(daemon->loop);
}

/* Asked twice, it does not wait for the handover. */
static void stop(struct daemon *daemon, int exit_status)
{
	if (daemon->stopping) {
		loop_stop(daemon->loop);
		return;
	}
	daemon->stopping = true;
	daemon->exit_status = exit_status;
	notify_stopping();
	if (daemon->parts.sm)
		sm_retire(daemon->parts.sm, retired, daemon);
	else
		loop_stop(daemon->loop);
}

static void adopt_config(struct daemon *daemon, struct config *config)
{
	config_free(daemon->config);
	daemon->config = config;
	log_set_level(config->log_level);
}

/* Reads the file again, and refuses what a running manager's reload would. */
static struct config *reread_config(const struct daemon *daemon, struct error *error)
{
	struct config_source file = daemon->options->source;
	struct names names = { 0 };

	if (daemon->config->from_file)
		file.optional = false;

	struct config *config = config_load(&file, error);
	bool good = config && check_against_state(daemon->env, config, file.path, NULL, error) ==
				      CHECK_PASSED;

	if (good && config->node_name_map && !names_load(&names, config->node_name_map, error))
		good = error_prefix(error, "node_name_map: ");
	names_free(&names);
	if (good)
		return config;
	config_free(config);
	return NULL;
}

static bool reload_while_waiting(struct stand_in *stand_in, bool dry_run, struct error *error)
{
	struct daemon *daemon = container_of(stand_in, struct daemon, stand_in);
	struct config *config = reread_config(daemon, error);
	bool good = config;

	if (dry_run) {
		config_free(config);
	} else if (good) {
		adopt_config(daemon, config);
		log_write(LOG_NOTICE, "configuration reloaded");
	} else {
		struct error why = *error;

		log_printf(LOG_ERR, "reload refused, and the old configuration stays: %s",
			   why.text);
		error_set(error, "%s; the old configuration stays in force", why.text);
	}
	return good;
}

static struct label port_setting(const struct config *config)
{
	return text_label("%s", config->port ? config->port : "");
}

/* A master with the lesser claim is given time to finish its sweep and hand over. */
static bool stays_standby(const struct daemon *daemon, enum outcome outcome)
{
	return outcome == OUTCOME_OUTRANKED ||
	       (outcome == OUTCOME_STANDBY &&
		env_now(daemon->env) - daemon->standby_since >
			daemon->parts.sm->config->busy_master_timeout);
}

static void conclude_once(struct daemon *daemon, enum outcome outcome, const char *description)
{
	if (outcome == OUTCOME_UP && sa_is_idle(daemon->parts.sa)) {
		stop(daemon, EXIT_SUCCESS);
	} else if (outcome == OUTCOME_ALARM) {
		log_printf(LOG_ERR, "the subnet is not fully up: %s", daemon->parts.sm->alarm.text);
		stop(daemon, EXIT_FAILURE);
	} else if (stays_standby(daemon, outcome)) {
		log_printf(LOG_ERR,
			   "another manager has the subnet, so nothing was configured (%s)",
			   description);
		stop(daemon, EXIT_FAILURE);
	}
}

static void report_shed(struct daemon *daemon)
{
	if (!daemon->shed || env_now(daemon->env) < daemon->next_shed_report)
		return;
	sm_log(daemon->parts.sm, LOG_WARNING,
	       "dropped %" PRIu64 " MAD%s that came faster than they could be served", daemon->shed,
	       text_plural(daemon->shed));
	daemon->shed = 0;
	daemon->next_shed_report = env_now(daemon->env) + SHED_REPORT_INTERVAL;
}

static void review(struct timer *timer)
{
	struct daemon *daemon = container_of(timer, struct daemon, review);
	struct error description;
	enum outcome outcome = outcome_of(daemon->parts.sm, &description);

	if (daemon->stopping)
		return;
	if (outcome != OUTCOME_STANDBY)
		daemon->standby_since = 0;
	else if (!daemon->standby_since)
		daemon->standby_since = env_now(daemon->env);
	notify_status(&daemon->notifier, "%s", description.text);
	report_shed(daemon);
	if (daemon->options->once)
		conclude_once(daemon, outcome, description.text);
	env_timer_start(daemon->env, timer,
			daemon->options->once ? ONCE_REVIEW_INTERVAL : REVIEW_INTERVAL);
}

static void review_soon(struct sm_observer *observer)
{
	struct daemon *daemon = container_of(observer, struct daemon, observer);

	env_timer_start(daemon->env, &daemon->review, 0);
}

static void reloaded(struct sm_observer *observer)
{
	struct daemon *daemon = container_of(observer, struct daemon, observer);
	struct sm *sm = daemon->parts.sm;

	log_set_level(sm->config->log_level);
	if (strcmp(port_setting(sm->config).text, daemon->port_setting.text) != 0)
		sm_log(sm, LOG_WARNING, "the new 'port' setting takes effect when ibsmd restarts");
}

static void deliver_mads(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct daemon *daemon = context;
	struct error error;

	if (!hca_deliver(daemon->hca, &daemon->shed, &error))
		fail(daemon, error.text);
}

/* A run that ends by itself takes no commands, unless it is told where to listen. */
static const char *socket_path(const struct options *options)
{
	return options->socket || options->once ? options->socket : CONTROL_DEFAULT_SOCKET;
}

static bool start_listening(struct daemon *daemon, struct error *error)
{
	if (!daemon->control)
		daemon->control = control_create(daemon->loop->base, socket_path(daemon->options),
						 &daemon->stand_in, error);
	return daemon->control;
}

static void log_choice(const struct daemon *daemon, const struct hca_opened *opened)
{
	log_printf(LOG_NOTICE, "ibsmd " PACKAGE_VERSION " on %s, GUID 0x%016" PRIx64,
		   hca_port_name(&opened->choice.smi).text, opened->choice.smi.guid);
	for (uint32_t i = 0; i < opened->others.count; i++)
		log_printf(LOG_NOTICE, "not chosen: %s", opened->others.at[i].why.text);
	if (opened->others.count && !daemon->config->port)
		log_write(LOG_NOTICE, "to choose another port, set 'port' in [manager]");
}

static void start_manager(struct daemon *daemon, struct hca *hca)
{
	struct console_setup *parts = &daemon->parts;
	struct event_base *base = daemon->loop->base;
	struct error error;

	daemon->port_setting = port_setting(daemon->config);
	parts->sm = sm_create(daemon->env, hca_transport(hca), daemon->config, &error);
	daemon->config = NULL;
	if (!parts->sm) {
		hca_close(hca);
		fail(daemon, error.text);
		return;
	}
	daemon->hca = hca;
	daemon->mads = event_new(base, hca_fd(hca), EV_READ | EV_PERSIST, deliver_mads, daemon);
	event_add(daemon->mads, NULL);
	parts->sa = sa_create(parts->sm);
	parts->health = health_create(parts->sm);
	sm_observe(parts->sm, &daemon->observer);
	review_soon(&daemon->observer);
	control_attach(daemon->control, parts);
}

static void destroy_manager(struct daemon *daemon)
{
	if (!daemon->hca)
		return;
	env_timer_stop(daemon->env, &daemon->review);
	sm_unobserve(daemon->parts.sm, &daemon->observer);
	health_destroy(daemon->parts.health);
	sa_destroy(daemon->parts.sa);
	sm_flush(daemon->parts.sm);
	sm_destroy(daemon->parts.sm);
	event_free(daemon->mads);
	hca_close(daemon->hca);
}

static void wait_for_port(struct daemon *daemon, const struct error *why)
{
	daemon->stand_in.waiting_for = *why;
	if (notify_status(&daemon->notifier, "waiting for a port: %s", why->text))
		log_write(LOG_NOTICE, daemon->notifier.status.data);
	env_timer_start(daemon->env, &daemon->port_search, PORT_SEARCH_INTERVAL);
}

static void search_for_port(struct timer *timer)
{
	struct daemon *daemon = container_of(timer, struct daemon, port_search);
	struct hca_opened opened;
	struct error error;
	enum hca_result result = hca_open(daemon->config->port, &opened, &error);

	if (result == HCA_UNUSABLE || (result == HCA_NOT_YET && daemon->options->once)) {
		fail(daemon, error.text);
	} else if (!start_listening(daemon, &error)) {
		if (opened.hca)
			hca_close(opened.hca);
		fail(daemon, error.text);
	} else if (result == HCA_NOT_YET) {
		wait_for_port(daemon, &error);
	} else {
		log_choice(daemon, &opened);
		start_manager(daemon, opened.hca);
	}
	vec_free(&opened.others);
}

static void reload(struct daemon *daemon)
{
	struct error error;

	if (daemon->stopping)
		return;
	notify_reloading(&daemon->notifier);
	if (daemon->parts.sm) {
		sm_name_author(daemon->parts.sm, "SIGHUP");
		sm_reload_file(daemon->parts.sm, &daemon->options->source, &error);
	} else {
		reload_while_waiting(&daemon->stand_in, false, &error);
	}
	notify_ready();
}

static void obey_signal(evutil_socket_t fd, UNUSED short what, void *context)
{
	struct daemon *daemon = context;
	struct signalfd_siginfo signal;

	if (read(fd, &signal, sizeof(signal)) != sizeof(signal))
		return;
	if (signal.ssi_signo == SIGHUP) {
		reload(daemon);
		return;
	}
	log_printf(LOG_NOTICE, "stopping on SIG%s; the fabric keeps its tables",
		   signal.ssi_signo == SIGINT ? "INT" : "TERM");
	stop(daemon, daemon->options->once ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* Threads inherit the mask, so no signal ever interrupts one. */
static struct event *catch_signals(struct daemon *daemon)
{
	sigset_t set;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);

	struct event *event =
		event_new(daemon->loop->base, signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC),
			  EV_READ | EV_PERSIST, obey_signal, daemon);

	event_add(event, NULL);
	return event;
}

static int serve(struct daemon *daemon)
{
	daemon->signals = catch_signals(daemon);
	notify_init(&daemon->notifier, daemon->env);
	/* A port not there yet must not hold up the boot. One that cannot be had fails it. */
	search_for_port(&daemon->port_search);
	if (!daemon->stopping) {
		notify_ready();
		loop_run(daemon->loop);
	}
	if (daemon->control)
		control_destroy(daemon->control);
	destroy_manager(daemon);
	env_timer_stop(daemon->env, &daemon->port_search);
	notify_free(&daemon->notifier);

	int signal_fd = event_get_fd(daemon->signals);

	event_free(daemon->signals);
	close(signal_fd);
	return daemon->exit_status;
}

static int refuse(const struct error *error, int exit_status)
{
	log_write(LOG_ERR, error->text);
	return exit_status;
}

static int start(struct daemon *daemon)
{
	struct error error;

	if (!loop_claim_state(daemon->loop, &error))
		return refuse(&error, EXIT_FAILURE);

	const struct config_source *source = &daemon->options->source;
	struct config *config = config_load(source, &error);

	if (!config)
		return refuse(&error, EXIT_USAGE);
	adopt_config(daemon, config);

	/* The manager checks the same, but it may be long before there is a port. */
	switch (check_against_state(daemon->env, config, source->path, NULL, &error)) {
	case CHECK_BAD_CONFIG:
		return refuse(&error, EXIT_USAGE);
	case CHECK_BAD_STATE:
		return refuse(&error, EXIT_FAILURE);
	default:
		return serve(daemon);
	}
}

int daemon_run(struct loop *loop, const struct options *options)
{
	struct daemon daemon = {
		.options = options,
		.loop = loop,
		.env = &loop->env,
		.port_search.fire = search_for_port,
		.stand_in.reload = reload_while_waiting,
		.review.fire = review,
		.observer = { .converged = review_soon,
			      .deposed = review_soon,
			      .reloaded = reloaded },
		.parts = { .source = &options->source },
	};
	int exit_status = start(&daemon);

	config_free(daemon.config);
	return exit_status;
}
