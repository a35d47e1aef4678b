#include "tests/support/testbed.h"

#include <stdio.h>

#define RETIREMENT_PATIENCE (10 * SECOND)

enum {
	LOG_TAIL = 2500, /* bytes */
	VIOLATIONS_SHOWN = 5,
};

static int verbosity(void)
{
	const char *level = getenv("IBSM_TEST_LOG");

	return level ? (int)strtol(level, NULL, 10) : 0;
}

static struct label name_of(const struct testbed_manager *manager)
{
	return fabric_port_name(&manager->bed->lab->fabric, manager->host->port);
}

void testbed_explain(struct testbed *bed)
{
	vec_foreach(each, &bed->managers) {
		const struct buffer *log = &(*each)->host->log;
		const char *tail = buffer_text(log);

		if (log->length > LOG_TAIL)
			tail = strchrnul(tail + log->length - LOG_TAIL, '\n');
		if (!verbosity())
			fprintf(stderr, "--- the log at %s:\n%s", name_of(*each).text, tail);
	}
	for (uint32_t i = 0; i < MIN(lab_violations(bed->lab), VIOLATIONS_SHOWN); i++)
		fprintf(stderr, "violation %s\n", bed->lab->violations.at[i]);
}

static _Noreturn void give_up(struct testbed *bed, const char *why)
{
	testbed_explain(bed);
	fprintf(stderr, "FAILED: %s\n", why);
	exit(EXIT_FAILURE);
}

struct testbed *testbed_create(const char *topology, uint64_t seed)
{
	struct testbed *bed = xcalloc(1, sizeof(*bed));
	struct lab_options options = LAB_DEFAULT_OPTIONS;
	struct error error;

	options.seed = seed;
	bed->lab = lab_load(topology, &options, &error);
	if (!bed->lab) {
		fprintf(stderr, "FAILED: %s\n", error.text);
		exit(EXIT_FAILURE);
	}
	bed->lab->trace = verbosity() > 1;
	return bed;
}

void testbed_destroy(struct testbed *bed)
{
	if (lab_violations(bed->lab))
		give_up(bed, "the lab recorded a violation");
	vec_foreach(each, &bed->managers) {
		manager_kill(*each);
		lab_host_destroy((*each)->host);
		free(*each);
	}
	vec_free(&bed->managers);
	lab_destroy(bed->lab);
	free(bed);
}

uint32_t testbed_port(struct testbed *bed, const char *name)
{
	uint32_t port = lab_find_port(bed->lab, name);

	if (port == NONE)
		give_up(bed, text_label("there is no port %s", name).text);
	return port;
}

uint32_t testbed_node(struct testbed *bed, const char *name)
{
	return bed->lab->fabric.ports.at[testbed_port(bed, name)].node;
}

struct testbed_manager *manager_at(struct testbed *bed, uint32_t port)
{
	vec_foreach(each, &bed->managers)
		if ((*each)->host->port == port)
			return *each;

	struct testbed_manager *manager = xcalloc(1, sizeof(*manager));

	manager->bed = bed;
	manager->host = lab_host_create(bed->lab, port);
	manager->host->echo = verbosity();
	vec_push(&bed->managers, manager);
	return manager;
}

bool manager_try_start(struct testbed_manager *manager, struct config *config, struct error *error)
{
	struct transport *transport = lab_host_open(manager->host);

	if (!transport)
		give_up(manager->bed, "a manager holds that port already");
	manager->sm = sm_create(&manager->host->env, transport, config, error);
	if (!manager->sm) {
		lab_host_close(manager->host);
		return false;
	}
	if (manager->bed->with_sa)
		manager->sa = sa_create(manager->sm);
	if (manager->bed->attach)
		manager->bed->attach(manager);
	return true;
}

void manager_start(struct testbed_manager *manager, struct config *config)
{
	struct error error;

	if (!manager_try_start(manager, config, &error))
		give_up(manager->bed, error.text);
}

void manager_kill(struct testbed_manager *manager)
{
	if (!manager->sm)
		return;
	if (manager->bed->detach)
		manager->bed->detach(manager);
	if (manager->sa)
		sa_destroy(manager->sa);
	sm_destroy(manager->sm);
	manager->sa = NULL;
	manager->sm = NULL;
	if (timer_queue_next(&manager->host->env.timers) != NEVER)
		give_up(manager->bed, "a destroyed manager has left a timer or a job behind");
	lab_host_close(manager->host);
}

static void note_retired(void *context)
{
	*(bool *)context = true;
}

void manager_stop(struct testbed_manager *manager)
{
	struct lab *lab = manager->bed->lab;
	usec_t deadline = lab->now + RETIREMENT_PATIENCE;
	bool retired = false;

	lab_host_pause(manager->host, 0);
	sm_retire(manager->sm, note_retired, &retired);
	while (!retired)
		if (!lab_step(lab, deadline))
			give_up(manager->bed, "a manager that was told to stop has not retired");
	sm_flush(manager->sm);
	manager_kill(manager);
}

struct testbed_manager *testbed_start(struct testbed *bed, const char *port, const char *config)
{
	struct testbed_manager *manager = manager_at(bed, testbed_port(bed, port));
	struct error error;
	struct config *parsed = config_parse(config, "ibsmd.conf", &error);

	if (!parsed)
		give_up(bed, error.text);
	manager_start(manager, parsed);
	return manager;
}

static bool is_master(const struct testbed_manager *manager)
{
	return manager->sm && manager->sm->state == SM_MASTER;
}

struct testbed_manager *testbed_master(struct testbed *bed)
{
	vec_foreach(each, &bed->managers)
		if (is_master(*each))
			return *each;
	return NULL;
}

bool manager_is_cut_off(const struct testbed_manager *manager)
{
	const struct lab *lab = manager->bed->lab;
	const struct port *port = &lab->fabric.ports.at[manager->host->port];

	return lab->ports[manager->host->port].state == LAB_DOWN || lab->nodes[port->node].silent ||
	       (port->peer != NONE && lab->nodes[lab->fabric.ports.at[port->peer].node].silent);
}

static bool is_served(const struct testbed_manager *manager)
{
	struct lab *lab = manager->bed->lab;
	uint32_t port = manager->host->port;
	uint32_t sm_port = lab_reach(lab, port, lab->ports[port].set.sm_lid);

	vec_foreach(each, &manager->bed->managers)
		if (is_master(*each) && (*each)->host->port == sm_port)
			return true;
	return false;
}

static bool is_drained(const struct testbed_manager *master, uint32_t port)
{
	const struct fabric *fabric = &master->bed->lab->fabric;

	return drains_cover_place(sm_drains(master->sm), fabric_node_of(fabric, port)->guid,
				  fabric->ports.at[port].number);
}

/* A drained cable that is plugged in again is not activated. No other may be, on that account. */
static unsigned allowance_for_drains(const struct testbed_manager *master)
{
	struct lab *lab = master->bed->lab;
	uint32_t sm_port = master->host->port;

	if (!drains_count(sm_drains(master->sm)))
		return 0;
	for (uint32_t port = 0; port < lab->fabric.ports.count; port++) {
		if (!lab_is_idle_trunk(lab, port) || is_drained(master, port) ||
		    is_drained(master, lab->fabric.ports.at[port].peer))
			continue;
		if (lab_reach(lab, fabric_end_port(&lab->fabric, port), lab_lid(lab, sm_port)) ==
		    sm_port)
			return 0;
	}
	return LAB_ALLOW_IDLE_TRUNKS;
}

static bool has_settled(const struct testbed_manager *manager, struct error *error)
{
	if (!is_master(manager))
		return (manager->sm->state == SM_STANDBY && is_served(manager)) ||
		       error_set(error, "neither master, nor the standby of one");
	if (!sm_is_converged(manager->sm) || (manager->sa && !sa_is_idle(manager->sa)))
		return error_set(error, "has not converged");
	return lab_judge(manager->bed->lab, manager->host->port,
			 manager->bed->allow | allowance_for_drains(manager), error);
}

bool testbed_is_settled(struct testbed *bed, struct error *error)
{
	unsigned judged = 0;

	vec_foreach(each, &bed->managers) {
		if (!(*each)->sm || manager_is_cut_off(*each))
			continue;
		if (!has_settled(*each, error))
			return error_prefix(error, "the manager at %s: ", name_of(*each).text);
		judged++;
	}
	if (!judged)
		return error_set(error, "no manager is running on a port that works");
	return !lab_violations(bed->lab) ||
	       error_set(error, "violation %s", bed->lab->violations.at[0]);
}

/* Judging is costly, so it is done less often the longer the wait. */
bool testbed_try_settle(struct testbed *bed, usec_t patience, struct error *error)
{
	usec_t waited = 0;

	do {
		usec_t step = MIN(MAX(MSEC, waited / 16), patience - waited);

		lab_run(bed->lab, step);
		waited += step;
		if (testbed_is_settled(bed, error))
			return true;
		if (bed->lab->violation_count)
			return error_set(error, "violation %s", bed->lab->violations.at[0]);
	} while (waited < patience);
	return error_prefix(error, "not settled after %s: ", text_duration(patience).text);
}

void testbed_settle(struct testbed *bed)
{
	struct error error;

	if (!testbed_try_settle(bed, MINUTE, &error))
		give_up(bed, error.text);
}

void manager_enrol(struct testbed_manager *manager)
{
	struct env *env = &manager->host->env;

	vec_foreach(other, &manager->bed->managers) {
		const struct buffer *secret = lab_host_file((*other)->host, "secret");

		if (secret && *other != manager) {
			env->ops->save(env, "secret", secret);
			return;
		}
	}
}
