#include "sm/manager.h"
#include "sm/program/port_info.h"

enum {
	STEPS_PER_SLICE = 512,
	QUEUE_DEPTH = 8192
};

enum {
	LOSSES_PER_PATIENCE = 4,
	MAX_PATIENCE = 2,
	/* It cannot be read back, and each repeat makes the host drop its groups again. */
	PATIENCE_FOR_REREGISTER = 3,
};

static struct port_writing *writing_of(struct manager *m, uint32_t port)
{
	return &port_work(m, port)->writing;
}

/* A port whose Sets keep being lost may only be slow. */
static unsigned patience_for(struct manager *m, uint32_t port)
{
	unsigned losses = writing_of(m, port)->retries[JOB_PORT_INFO].losses;

	return MIN(losses / mad_engine_tolerance(m->sm.engine) / LOSSES_PER_PATIENCE, MAX_PATIENCE);
}

static void restart_retries(struct port_writing *writing)
{
	for (enum port_job job = 0; job < JOB_COUNT; job++)
		retry_restart(&writing->retries[job]);
}

static bool may_set_port_info(struct manager *m, uint32_t port)
{
	return !refusal_stands(m, port, REFUSES_PORT_READ) &&
	       !refusal_rests(m, port, REFUSES_PORT_SETTINGS);
}

static void submit(struct manager *m, struct mad_request *request)
{
	struct port_work *work = port_work(m, request->port);

	work->writing.in_flight = true;
	request->method = UMAD_METHOD_SET;
	request->priority = PRIORITY_DISCOVERY;
	request->tag = work->epoch;
	sm_submit(&m->sm, &m->port_writer.client, request);
}

static bool must_announce(struct manager *m, uint32_t port)
{
	return !writing_of(m, port)->announced && fabric_is_end_port(live_fabric(m), port) &&
	       subnet_capabilities(&m->sm.subnet, port) & CAP_CLIENT_REREGISTER;
}

/* A host reads these when it is told to register again, and otherwise goes on with the old ones. */
static bool changes_what_host_caches(struct manager *m, uint32_t port, const uint8_t *wanted)
{
	const uint8_t *shown = port_state(m, port)->info;

	return wire_get64(wanted, IB_PORT_GID_PREFIX_F) !=
		       wire_get64(shown, IB_PORT_GID_PREFIX_F) ||
	       wire_get(wanted, IB_PORT_SMSL_F) != wire_get(shown, IB_PORT_SMSL_F);
}

static void set_port_info(struct manager *m, uint32_t port, enum link_state state)
{
	struct port_work *work = port_work(m, port);
	uint8_t info[SMP_DATA_SIZE];

	port_info_current(m, port, info);
	port_info_apply(m, m->sm.config, port, info);
	if (changes_what_host_caches(m, port, info))
		work->writing.announced = false;

	struct mad_request request = port_info_set_request(m, port, info);
	bool in_service = state == LINK_ACTIVE || port_link_state(m, port) == LINK_ACTIVE ||
			  subnet_is_base_port0(&m->sm.subnet, port);

	/* A host rejoins its groups at once, so it is told only when the routes are there. */
	wire_set(request.data, IB_PORT_CLIENT_REREG_F,
		 in_service && work->writing.clearance == CLEARED_TO_ACTIVATE &&
			 must_announce(m, port));
	wire_set(request.data, IB_PORT_STATE_F, state);
	request.patience = wire_get(request.data, IB_PORT_CLIENT_REREG_F) ? PATIENCE_FOR_REREGISTER
									  : patience_for(m, port);
	work->writing.sets_port_info = true;
	work->reading.armed_lately |= state == LINK_ARMED;
	work->reading.version++;
	submit(m, &request);
}

static bool port_info_differs(struct manager *m, const struct config *config, uint32_t port)
{
	uint32_t difference = port_info_difference(m, config, port);

	return difference && difference != writing_of(m, port)->tolerated;
}

static bool lanes_change(struct manager *m, uint32_t port)
{
	uint8_t info[SMP_DATA_SIZE];

	port_info_current(m, port, info);
	port_info_apply(m, m->sm.config, port, info);
	return wire_get(info, IB_PORT_OPER_VLS_F) != port_field(m, port, IB_PORT_OPER_VLS_F);
}

static bool has_its_lid(struct manager *m, uint32_t port)
{
	return !fabric_is_end_port(live_fabric(m), port) ||
	       (port_field(m, port, IB_PORT_LID_F) == port_at(m, port)->lid &&
		port_field(m, port, IB_PORT_LMC_F) == port_at(m, port)->lmc);
}

/* A running host that only needs to hear of its new master gets one Set, not two. */
static bool can_wait(struct manager *m, uint32_t port)
{
	return writing_of(m, port)->clearance < CLEARED_TO_ACTIVATE && port_at(m, port)->number &&
	       port != m->sm.subnet.local_port && port_link_state(m, port) == LINK_ACTIVE &&
	       must_announce(m, port) && has_its_lid(m, port);
}

static void set_in_service(struct manager *m, uint32_t port, bool in_service)
{
	if (port_state(m, port)->in_service == in_service)
		return;
	port_state(m, port)->in_service = in_service;
	NOTIFY(m, port_changed, port);
}

static void unsettle_peer(struct manager *m, uint32_t port)
{
	if (port_at(m, port)->peer != NONE)
		writing_of(m, port_at(m, port)->peer)->settled = false;
}

/* A link that is taken down trains again, and then stays short of Active. */
static void keep_out(struct manager *m, uint32_t port)
{
	bool runs = port_at(m, port)->active || port_link_state(m, port) == LINK_ACTIVE;

	set_in_service(m, port, false);
	if (runs && may_set_port_info(m, port))
		set_port_info(m, port, LINK_DOWN);
}

/* Returns false when everything that comes before Active is done. */
static bool prepare(struct manager *m, uint32_t port)
{
	struct mad_request request;
	bool must_arm =
		port_link_state(m, port) == LINK_INIT && !subnet_is_base_port0(&m->sm.subnet, port);

	if (!pkeys_are_known(m, port))
		return true;
	if (!refusal_rests(m, port, REFUSES_PKEYS) &&
	    pkeys_next_write(m, m->sm.config, port, &request)) {
		submit(m, &request);
		return true;
	}
	if (refusal_stands(m, port, REFUSES_PKEYS) && !refusal_rests(m, port, REFUSES_PKEYS)) {
		refusal_clear(m, port, REFUSES_PKEYS);
		unsettle_peer(m, port);
	}
	if (pkeys_bar_link(m, port)) {
		keep_out(m, port);
		return true;
	}

	bool tables_due = lane_setup_next_write(m, port, &request);

	if (!may_set_port_info(m, port)) {
		if (tables_due)
			submit(m, &request);
	} else if (port_info_differs(m, m->sm.config, port) && !can_wait(m, port)) {
		bool arm_too = must_arm && !tables_due && !lanes_change(m, port);

		set_port_info(m, port, arm_too ? LINK_ARMED : LINK_NO_CHANGE);
	} else if (tables_due) {
		submit(m, &request);
	} else if (must_arm) {
		set_port_info(m, port, LINK_ARMED);
	}
	return writing_of(m, port)->in_flight;
}

/* A host speaks as soon as it is Active, so its switch port goes first. */
static bool peer_is_ready(struct manager *m, uint32_t port)
{
	uint32_t peer = port_at(m, port)->peer;

	if (peer == NONE)
		return true;
	if (!fabric_on_switch(live_fabric(m), port) && fabric_on_switch(live_fabric(m), peer))
		return port_link_state(m, peer) == LINK_ACTIVE;
	return port_link_state(m, peer) >= LINK_ARMED;
}

static void activate(struct manager *m, uint32_t port)
{
	struct port_writing *writing = writing_of(m, port);

	if (!may_set_port_info(m, port)) {
		writing->settled = true;
		converge_release(m, &writing->awaited);
		if (!has_its_lid(m, port))
			set_in_service(m, port, false);
	} else if (port_link_state(m, port) == LINK_ARMED &&
		   !subnet_is_base_port0(&m->sm.subnet, port)) {
		if (peer_is_ready(m, port))
			set_port_info(m, port, LINK_ACTIVE);
	} else if (must_announce(m, port)) {
		set_port_info(m, port, LINK_NO_CHANGE);
	} else {
		writing->settled = true;
		converge_release(m, &writing->awaited);
		refusal_clear(m, port, REFUSES_PORT_SETTINGS);
		set_in_service(m, port, fabric_is_end_port(live_fabric(m), port));
	}
}

static void step(struct manager *m, uint32_t port)
{
	struct port_work *work = port_work(m, port);

	if (work->writing.settled || work->writing.in_flight || !work->writing.clearance ||
	    work->reading.in_flight[PROMPTLY] || !mastership_may_write(m) ||
	    (fabric_is_end_port(live_fabric(m), port) && !work->lid_settled))
		return;
	if (!prepare(m, port)) {
		/* An excluded trunk is cleared no further, so it must get over its refusal here. */
		if (fabric_is_trunk(live_fabric(m), port))
			refusal_lapse(m, port, REFUSES_PORT_SETTINGS);
		if (work->writing.clearance == CLEARED_TO_ACTIVATE)
			activate(m, port);
	}
	if (!work->writing.in_flight && !work->pkeys.in_flight)
		restart_retries(&work->writing);
}

void ports_review(struct manager *m, uint32_t port)
{
	uint32_t local = m->sm.subnet.local_port;

	if (fabric_is_end_port(live_fabric(m), port) &&
	    port_field(m, port, IB_PORT_SMLID_F) != port_at(m, local)->lid)
		writing_of(m, port)->announced = false;
	if (!fabric_is_attached(live_fabric(m), port) && port_link_state(m, port) != LINK_ACTIVE)
		ports_revoke(m, port);
	writing_of(m, port)->settled = false;
	if (pkeys_bar_link(m, port))
		unsettle_peer(m, port);
	step(m, port);
	if (port_at(m, port)->peer != NONE)
		step(m, port_at(m, port)->peer);
}

static void feed_soon(struct manager *m)
{
	struct port_writer *writer = &m->port_writer;

	if (writer->next_port != NONE && !timer_is_set(&writer->timer) &&
	    writer->client.pending + STEPS_PER_SLICE <= QUEUE_DEPTH)
		env_timer_start(m->sm.env, &writer->timer, 0);
}

static void feed(struct timer *timer)
{
	struct manager *m = container_of(timer, struct manager, port_writer.timer);
	uint32_t *port = &m->port_writer.next_port;

	for (unsigned steps = 0; steps < STEPS_PER_SLICE && *port < m->ports.count; ++*port) {
		if (writing_of(m, *port)->clearance && !writing_of(m, *port)->settled) {
			step(m, *port);
			steps++;
		}
	}
	if (*port < m->ports.count) {
		feed_soon(m);
		return;
	}
	*port = NONE;
	converge_poke(m);
}

bool ports_are_busy(const struct manager *m)
{
	return m->port_writer.client.pending || m->port_writer.next_port != NONE;
}

void ports_clear(struct manager *m, uint32_t port, enum clearance clearance)
{
	struct port_writing *writing = writing_of(m, port);

	writing->clearance = MAX(writing->clearance, clearance);
	if (writing->settled)
		return;
	m->port_writer.next_port = MIN(m->port_writer.next_port, port);
	feed_soon(m);
}

static void revoke_end(struct manager *m, uint32_t port)
{
	struct port_writing *writing = writing_of(m, port);

	writing->clearance = CLEARED_FOR_NOTHING;
	writing->settled = false;
	restart_retries(writing);
	converge_release(m, &writing->awaited);
}

/* One end of a trunk would wait for the other for ever, and the round with it. */
void ports_revoke(struct manager *m, uint32_t port)
{
	revoke_end(m, port);
	if (fabric_is_trunk(live_fabric(m), port))
		revoke_end(m, port_at(m, port)->peer);
}

void ports_void(struct manager *m, uint32_t port)
{
	ports_revoke(m, port);
	writing_of(m, port)->tolerated = 0;
	writing_of(m, port)->announced = false;
	set_in_service(m, port, false);
}

void sm_reregister(struct sm *sm, uint32_t port)
{
	struct manager *m = manager_of(sm);

	writing_of(m, port)->announced = writing_of(m, port)->settled = false;
	converge_request(m);
	converge_poke(m);
}

void ports_announce_again(struct manager *m)
{
	for (uint32_t port = 0; port < m->ports.count; port++) {
		if (fabric_is_end_port(live_fabric(m), port)) {
			ports_revoke(m, port);
			writing_of(m, port)->announced = false;
		}
	}
}

void ports_unsettle_all(struct manager *m)
{
	vec_foreach(work, &m->ports)
		work->writing.settled = false;
}

/* Whether the Set carried what we want now, which a reload may have changed meanwhile. */
static bool is_current(struct manager *m, const struct mad_request *request)
{
	uint8_t wanted[SMP_DATA_SIZE];

	memcpy(wanted, request->data, sizeof(wanted));
	port_info_apply(m, m->sm.config, request->port, wanted);
	return !memcmp(wanted, request->data, sizeof(wanted));
}

static void port_info_accepted(struct manager *m, const struct mad_request *request)
{
	uint32_t port = request->port, state = wire_get(request->data, IB_PORT_STATE_F);
	struct port_work *work = port_work(m, port);
	bool key_settled = work->key.known == fabric_is_end_port(live_fabric(m), port);

	work->writing.announced |= wire_get(request->data, IB_PORT_CLIENT_REREG_F);
	if (work->reading.again[PROMPTLY] || state == LINK_DOWN)
		discover_port(m, port, PROMPTLY);
	if (key_settled && has_its_lid(m, port) && is_current(m, request))
		work->writing.tolerated = port_info_difference(m, m->sm.config, port);
	if (state == LINK_ACTIVE && port_at(m, port)->peer != NONE &&
	    port_link_state(m, port_at(m, port)->peer) != LINK_ACTIVE)
		summary_link_up(m, port);
}

/* Some devices do not show every field that they accept, but these they all must. */
static bool took_effect(struct manager *m, const struct mad_request *request, const uint8_t *info)
{
	static const enum MAD_FIELDS addresses[] = { IB_PORT_LID_F, IB_PORT_LMC_F,
						     IB_PORT_SMLID_F };
	uint32_t state = wire_get(info, IB_PORT_STATE_F);

	if (!port_info_is_valid(m, request->port, info))
		return false;
	if (state < wire_get(request->data, IB_PORT_STATE_F))
		return false;
	if (!fabric_is_end_port(live_fabric(m), request->port))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
		if (wire_get(info, addresses[i]) != wire_get(request->data, addresses[i]))
			return false;
	return true;
}

/* Whatever went wrong, the port may have taken all, part or none of it: reads it back. */
static void read_back(struct manager *m, uint32_t port, enum mad_outcome outcome)
{
	uint32_t peer = port_at(m, port)->peer, end = fabric_end_port(live_fabric(m), port);

	discover_port(m, port, PROMPTLY);
	if (outcome == MAD_LOST && end != port && m->keyring.sources.count)
		discover_port(m, end, PROMPTLY); /* its M_Key may have changed */
	if (outcome == MAD_REFUSED && peer != NONE)
		discover_port(m, peer, PROMPTLY);
}

/* A switch forwards without its port 0, and a link of its that is running can be left to. */
static void give_up_port_info(struct manager *m, uint32_t port)
{
	uint32_t peer = port_at(m, port)->peer;
	bool runs = port_link_state(m, port) == LINK_ACTIVE &&
		    (peer == NONE || port_link_state(m, peer) == LINK_ACTIVE);

	if (port != m->sm.subnet.local_port && fabric_on_switch(live_fabric(m), port) &&
	    (runs || !port_at(m, port)->number))
		refusal_note(m, port, REFUSES_PORT_SETTINGS);
	else
		links_give_up(m, port, "does not take its settings");
}

static enum port_job job_of(const struct mad_request *request)
{
	switch (request->attribute) {
	case UMAD_SM_ATTR_PORT_INFO:
		return JOB_PORT_INFO;
	case UMAD_SM_ATTR_PKEY_TABLE:
		return JOB_PKEYS;
	case UMAD_SM_ATTR_SLVL_TABLE:
		return JOB_SL2VL;
	default:
		return JOB_ARBITRATION;
	}
}

static void give_up_job(struct manager *m, const struct mad_request *request,
			enum mad_outcome outcome)
{
	static const enum refusal refusals[JOB_COUNT] = { [JOB_PKEYS] = REFUSES_PKEYS,
							  [JOB_SL2VL] = REFUSES_SL2VL,
							  [JOB_ARBITRATION] = REFUSES_ARBITRATION };
	uint32_t port = request->port;
	enum port_job job = job_of(request);

	if (discover_give_up_if_silent(m, port, &writing_of(m, port)->retries[job], outcome))
		return;
	if (job == JOB_PORT_INFO)
		give_up_port_info(m, port);
	else
		refusal_note(m, port, refusals[job]);
}

/* A Set that is acknowledged, but whose reply shows something else, was refused. */
static enum mad_outcome outcome_of(struct manager *m, const struct mad_request *request,
				   const struct mad_reply *reply)
{
	bool kept;

	if (reply->outcome != MAD_OK)
		return reply->outcome;
	if (job_of(request) == JOB_PORT_INFO)
		kept = took_effect(m, request, reply->data);
	else if (job_of(request) == JOB_PKEYS)
		kept = pkeys_were_kept(m, request, reply->data);
	else
		kept = lane_setup_reads_back(request, reply->data);
	return kept ? MAD_OK : MAD_REFUSED;
}

static void take_success(struct manager *m, const struct mad_request *request, const uint8_t *data)
{
	if (job_of(request) == JOB_PKEYS) {
		pkeys_written(m, request, true);
	} else if (job_of(request) != JOB_PORT_INFO) {
		lane_setup_written(m, request);
	} else {
		discover_note_port(m, request, data);
		if (request->tag == port_work(m, request->port)->epoch)
			port_info_accepted(m, request);
	}
}

static void take_failure(struct manager *m, const struct mad_request *request,
			 enum mad_outcome outcome)
{
	if (job_of(request) == JOB_PORT_INFO) {
		read_back(m, request->port, outcome);
		return;
	}
	if (job_of(request) == JOB_PKEYS)
		pkeys_written(m, request, false);
	if (outcome == MAD_LOST)
		discover_port(m, fabric_end_port(live_fabric(m), request->port), PROMPTLY);
}

/* False if the port must pause before its next Set. */
static bool take_reply(struct manager *m, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	struct port_work *work = port_work(m, request->port);
	enum mad_outcome outcome = outcome_of(m, request, reply);
	enum retry_verdict verdict = retry_weigh(
		&work->writing.retries[job_of(request)],
		manager_attempt(m, &m->port_writer.client, request, outcome, work->epoch));

	if (verdict == RETRY_STALE)
		discover_port(m, request->port, PROMPTLY);
	else if (verdict == RETRY_SUCCEEDED)
		take_success(m, request, reply->data);
	else if (outcome != MAD_WAITED)
		take_failure(m, request, outcome);
	if (verdict == RETRY_GIVE_UP)
		give_up_job(m, request, outcome);
	return verdict != RETRY_PAUSED;
}

static void written(struct mad_client *client, const struct mad_request *request,
		    const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, port_writer.client);
	uint32_t port = request->port;
	struct port_work *work = port_work(m, port);
	bool is_port_info = work->writing.sets_port_info;

	feed_soon(m);
	work->writing.sets_port_info = false;
	work->reading.version += is_port_info;
	if (!reach_possible(m, port) || !mastership_may_write(m)) {
		work->writing.in_flight = false;
		converge_poke(m);
		return;
	}
	if (!take_reply(m, request, reply))
		return;
	work->writing.in_flight = false;
	ports_review(m, port);
	if (!client->pending)
		converge_poke(m);
}

void ports_preview(struct manager *m, const struct config *config, sm_preview_fn *report,
		   void *context)
{
	struct mad_request request;

	for (uint32_t port = 0; port < m->ports.count; port++) {
		if (!writing_of(m, port)->clearance)
			continue;
		if (pkeys_next_write(m, config, port, &request))
			report(context, port, UMAD_SM_ATTR_PKEY_TABLE);
		if (port_info_differs(m, config, port) || lids_would_move(m, config, port))
			report(context, port, UMAD_SM_ATTR_PORT_INFO);
		if (lane_setup_differs(m, config, port, UMAD_SM_ATTR_SLVL_TABLE))
			report(context, port, UMAD_SM_ATTR_SLVL_TABLE);
		if (lane_setup_differs(m, config, port, UMAD_SM_ATTR_VL_ARB_TABLE))
			report(context, port, UMAD_SM_ATTR_VL_ARB_TABLE);
		if (!port_at(m, port)->number && switch_differs(m, config, port_at(m, port)->node))
			report(context, port, UMAD_SM_ATTR_SWITCH_INFO);
	}
}

void ports_init(struct manager *m)
{
	m->port_writer = (struct port_writer){ .client.done = written,
					       .timer.fire = feed,
					       .next_port = NONE };
}

void ports_halt(struct manager *m)
{
	mad_engine_cancel(m->sm.engine, &m->port_writer.client);
	env_timer_stop(m->sm.env, &m->port_writer.timer);
	ports_init(m);
}
