#include "qos/partitions.h"
#include "sm/election/sm_info.h"
#include "sm/manager.h"

enum {
	TOLERATED_ABSENT_NODES = 1024
};

static void log_line(struct sm *sm, int level, const char *line)
{
	sm->env->ops->log(sm->env, level, line);
	if (level <= LOG_INFO)
		NOTIFY(manager_of(sm), logged, level, line);
}

void sm_log(struct sm *sm, int level, const char *format, ...)
{
	struct buffer text = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	log_line(sm, level, text.data);
	buffer_free(&text);
}

void sm_log_limited(struct sm *sm, struct log_limit *limit, int level, const char *format, ...)
{
	struct buffer text = { 0 };
	va_list args;

	if (!log_limit_allows(limit, env_now(sm->env)))
		return;
	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	if (limit->suppressed)
		buffer_printf(&text, " (%u similar messages were left out)", limit->suppressed);
	limit->suppressed = 0;
	log_line(sm, level, text.data);
	buffer_free(&text);
}

/* Every port is at least a limited member of the default partition, and we are a full one. */
static uint16_t default_pkey_index(struct manager *m)
{
	const struct port_state *local = port_state(m, m->sm.subnet.local_port);

	for (uint16_t index = 0; index < local->pkey_count; index++)
		if (local->pkeys[index] == (PKEY_FULL | PKEY_DEFAULT))
			return index;
	return 0;
}

/* The last guard of "one master writes": it is asked as each Set leaves, not when it is queued. */
static bool may_send(struct manager *m, const struct mad_request *request)
{
	return request->method == UMAD_METHOD_GET || request->attribute == UMAD_SM_ATTR_SM_INFO ||
	       mastership_may_write(m) ||
	       (m->sm.state == SM_DISCOVERING && request->attribute == UMAD_SM_ATTR_SWITCH_INFO);
}

static bool locate(void *context, const struct mad_request *request, unsigned attempt,
		   struct mad_destination *to)
{
	struct manager *m = context;
	uint32_t port = request->port;

	if (!may_send(m, request))
		return false;
	if (request->performance) {
		to->address = (struct mad_address){
			.lid = port_at(m, fabric_end_port(live_fabric(m), port))->lid,
			.qpn = 1,
			.sl = m->sm.config->sm_sl,
			.pkey_index = default_pkey_index(m),
		};
		return to->address.lid && reach_possible(m, port);
	}
	to->m_key = mkey_to_send(m, port, request->beyond, attempt);
	if (port == NONE)
		return true; /* our own port, before we know it */
	return request->beyond ? reach_path_beyond(m, port, &to->path)
			       : reach_path(m, port, &to->path);
}

void sm_submit(struct sm *sm, struct mad_client *client, struct mad_request *request)
{
	uint32_t node = request->port == NONE ? 0 : sm->subnet.fabric.ports.at[request->port].node;

	/* A node's two agents queue apart, and either can be silent without the other. */
	request->device = 2 * node + request->performance;
	mad_engine_submit(sm->engine, client, request);
}

static void receive(void *context, const struct mad_packet *packet)
{
	struct manager *m = context;
	const struct umad_hdr *header = (const void *)packet->mad;
	bool is_smp = header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
		      header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;

	if (header->mgmt_class == UMAD_CLASS_SUBN_ADM) {
		if (m->sm.state == SM_MASTER)
			NOTIFY(m, sa_packet, packet);
	} else if (packet->expired || header->method & UMAD_METHOD_RESP_MASK) {
		mad_engine_receive(m->sm.engine, packet);
	} else if (is_smp && packet->length >= MAD_SIZE) {
		if (header->method == UMAD_METHOD_TRAP)
			traps_receive(m, packet);
		else if (header->method == UMAD_METHOD_GET || header->method == UMAD_METHOD_SET)
			sm_info_receive(m, packet);
	}
}

void manager_halt(struct manager *m)
{
	converge_halt(m);
	lft_halt(m);
	ports_halt(m);
	pkeys_halt(m);
	lane_setup_halt(m);
	mkey_halt(m);
	audit_halt(m);
	trouble_halt(m);
	switches_halt(m);
	discover_halt(m);
	peers_halt(m);
	m->summary.busy = m->summary.subnet_up = false;
}

static void forget_subnet(struct manager *m)
{
	subnet_clear(&m->sm.subnet);
	held_keys_forget(m);
	vec_free(&m->ports);
	vec_free(&m->nodes);
	vec_free(&m->sm.peers);
	m->lids.highest = m->lids.lacking = m->most_present = 0;
}

void manager_start_over(struct manager *m)
{
	mastership_halt(m);
	forget_subnet(m);
	summary_begin(m);
	discover_start(m);
}

void manager_shed_history(struct manager *m)
{
	uint32_t present = 0;

	vec_foreach(node, &live_fabric(m)->nodes)
		present += node->present;
	m->most_present = MAX(m->most_present, present);
	if (m->sm.state == SM_MASTER &&
	    m->nodes.count > 2 * m->most_present + TOLERATED_ABSENT_NODES)
		mastership_start_afresh(m);
}

static void configure(struct manager *m)
{
	mad_engine_pace(m->sm.engine, &m->sm.config->pacing);
	mkey_configure(m);
	lids_configure(m);
}

static void greet(struct timer *timer)
{
	struct manager *m = container_of(timer, struct manager, greeting);

	reload_start(m);
	draining_start(m);
	damage_start(m);
}

struct sm *sm_create(struct env *env, struct transport *transport, struct config *config,
		     struct error *error)
{
	struct manager *m = xcalloc(1, sizeof(*m));

	m->sm.env = env;
	m->sm.transport = transport;
	m->sm.config = config;
	TAILQ_INIT(&m->sm.observers);
	if (!changes_init(m, error)) {
		config_free(config);
		free(m);
		return NULL;
	}
	m->greeting.fire = greet;
	env_timer_start(env, &m->greeting, 0);
	m->sm.engine = mad_engine_create(env, transport, locate, m);
	m->sm.stats.started_at = env_now(env);
	forget_subnet(m);
	reload_init(m);
	draining_init(m);
	converge_init(m);
	discover_init(m);
	switches_init(m);
	trouble_init(m);
	audit_init(m);
	lft_init(m);
	ports_init(m);
	pkeys_init(m);
	lane_setup_init(m);
	mkey_init(m);
	peers_init(m);
	mastership_init(m);
	configure(m);
	transport->receive = receive;
	transport->context = m;
	return &m->sm;
}

void sm_destroy(struct sm *sm)
{
	struct manager *m = manager_of(sm);

	sm->transport->receive = NULL;
	manager_halt(m);
	mastership_free(m);
	mad_engine_destroy(sm->engine);
	forget_subnet(m);
	lids_free(m);
	mkey_free(m);
	env_timer_stop(sm->env, &m->greeting);
	damage_free(m);
	changes_free(m);
	reload_free(m);
	alarms_free(m);
	config_free(sm->config);
	free(m);
}

void sm_observe(struct sm *sm, struct sm_observer *observer)
{
	TAILQ_INSERT_TAIL(&sm->observers, observer, link);
}

void sm_unobserve(struct sm *sm, struct sm_observer *observer)
{
	TAILQ_REMOVE(&sm->observers, observer, link);
}

static void converge_on_reload(struct manager *m, const struct config *old)
{
	const struct config *config = m->sm.config;

	for (uint32_t port = 0; port < m->ports.count; port++)
		if (fabric_is_attached(live_fabric(m), port) && port_work(m, port)->reading.fresh)
			subnet_agree_link(&m->sm.subnet, port, config->max_mtu, config->max_lanes);
	/* A run-time edit shares the QoS policy; it was checked, and the file's slips are known. */
	if (config->qos != old->qos)
		m->summary.config_checked = false;
	ports_unsettle_all(m);
	/* The round under way was safe when it began, and a repair must not wait for reloads to
	 * end. */
	converge_request(m);
	converge_poke(m);
	if (config->rebalance != old->rebalance || config->rebalance_after != old->rebalance_after)
		converge_restart_rebalance_timer(m);
	if (!routing_options_alike(&old->routing, &config->routing))
		converge_request_goal(m, PLAN_AFRESH);
	audit_reloaded(m);
}

void manager_reconfigure(struct manager *m, struct config *config)
{
	struct sm *sm = &m->sm;
	struct config *old = sm->config;

	sm->config = config;
	configure(m);
	if (config->priority != old->priority)
		m->mastership.giver = 0;
	if (sm->state == SM_MASTER)
		converge_on_reload(m, old);
	NOTIFY(m, reloaded);
	lane_setup_forget(m, old);
	config_free(old);
}

void sm_preview(struct sm *sm, const struct config *config, sm_preview_fn *report, void *context)
{
	if (sm->state != SM_MASTER)
		return;
	ports_preview(manager_of(sm), config, report, context);
	lane_setup_forget(manager_of(sm), config);
}

void sm_sweep(struct sm *sm)
{
	if (mastership_may_write(manager_of(sm)))
		audit_sweep(manager_of(sm));
}

bool sm_is_converged(const struct sm *sm)
{
	struct manager *m = manager_of(sm);

	if (sm_is_changing(sm))
		return false;
	return mastership_may_write(m) && !m->summary.busy && converge_is_quiet(m);
}
