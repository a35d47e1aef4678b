#include "sm/manager.h"

enum {
	FAILURES_BY_CHANCE = 1,
	MAX_HASTE = 7
};

#define FIRST_HOLD_OFF (8 * MSEC)
#define CALM (2 * SECOND)

static struct switch_reading *reading_of(struct manager *m, uint32_t node)
{
	return &node_work(m, node)->reading;
}

static uint8_t *info_of(struct manager *m, uint32_t node)
{
	return m->sm.subnet.nodes.at[node].switch_info;
}

static uint16_t top_in(const uint8_t *info)
{
	uint32_t top = wire_get(info, IB_SW_LINEAR_FDB_TOP_F);

	return top <= MAX_UNICAST_LID ? top : 0; /* some switches power up with all ones */
}

uint16_t switch_top(struct manager *m, uint32_t node)
{
	return top_in(info_of(m, node));
}

uint16_t switch_lid_limit(struct manager *m, uint32_t node)
{
	uint32_t capacity = wire_get(info_of(m, node), IB_SW_LINEAR_FDB_CAP_F);

	return MIN(MAX(capacity, 1) - 1, MAX_UNICAST_LID);
}

bool switch_has_link_in(struct manager *m, uint32_t node, enum link_state state)
{
	node_foreach_port(port, node_at(m, node))
		if (port_work(m, port)->reading.fresh && port_link_state(m, port) >= state)
			return true;
	return false;
}

bool switch_is_idle(struct manager *m, uint32_t node)
{
	node_foreach_port(port, node_at(m, node))
		if (port_at(m, port)->active || port_link_state(m, port) == LINK_ACTIVE ||
		    !port_work(m, port)->reading.fresh)
			return false;
	return true;
}

static bool read_is_over(struct manager *m, uint32_t port)
{
	return port_work(m, port)->reading.fresh || refusal_stands(m, port, REFUSES_PORT_READ);
}

bool switch_is_surveyed(struct manager *m, uint32_t node)
{
	struct switch_reading *reading = reading_of(m, node);

	if (reading->surveyed || !reading->known)
		return reading->surveyed;
	node_foreach_port(port, node_at(m, node))
		if (!read_is_over(m, port))
			return false;
	reading->surveyed = true;
	return true;
}

static void submit(struct manager *m, uint32_t node, struct mad_client *client, const uint8_t *data)
{
	struct mad_request request = {
		.port = node_at(m, node)->first_port,
		.attribute = UMAD_SM_ATTR_SWITCH_INFO,
		.method = data ? UMAD_METHOD_SET : UMAD_METHOD_GET,
		.priority = client == &m->switches.poller ? PRIORITY_BACKGROUND : PRIORITY_REPAIR,
		.tag = reading_of(m, node)->epoch,
		/* A repeat could undo what the master has written since. */
		.attempts = data && m->sm.state != SM_MASTER ? 1 : 0,
	};

	if (data)
		memcpy(request.data, data, SMP_DATA_SIZE);
	sm_submit(&m->sm, client, &request);
}

void switch_refresh(struct manager *m, uint32_t node)
{
	struct switch_reading *reading = reading_of(m, node);
	uint32_t port0 = node_at(m, node)->first_port;

	if (!node_at(m, node)->present)
		return;
	if (reading->in_flight) {
		reading->again = true;
	} else if (!read_is_over(m, port0)) {
		reading->awaits_port0 = true;
		if (!port_work(m, port0)->reading.in_flight[PROMPTLY])
			discover_port(m, port0, PROMPTLY);
	} else {
		reading->in_flight = true;
		reading->again = reading->awaits_port0 = false;
		submit(m, node, &m->switches.client, NULL);
	}
}

void switch_resume(struct manager *m, uint32_t node)
{
	if (reading_of(m, node)->awaits_port0)
		switch_refresh(m, node);
}

/* True if the ports may be scanned now. Otherwise the switch is put on the list for later. */
static bool scan_is_due(struct manager *m, uint32_t node)
{
	const struct switch_reading *reading = reading_of(m, node);
	usec_t due = reading->scanned_at + (FIRST_HOLD_OFF << reading->haste);

	if (!reading->known || !reading->scanned_at || manager_now(m) >= due)
		return true;
	trouble_revisit(m, node_at(m, node)->first_port, due);
	return false;
}

bool switch_will_settle(struct manager *m, uint32_t node)
{
	const struct switch_reading *reading = reading_of(m, node);

	return reading->scan_wanted && reading->haste < MAX_HASTE;
}

void switch_scan(struct manager *m, uint32_t node)
{
	reading_of(m, node)->scan_wanted = true;
	if (scan_is_due(m, node))
		switch_refresh(m, node);
}

void switch_poll(struct manager *m, uint32_t node)
{
	if (node_at(m, node)->present && !reading_of(m, node)->in_flight)
		submit(m, node, &m->switches.poller, NULL);
}

void switch_arrive(struct manager *m, uint32_t node)
{
	lft_distrust(m, node);
	switch_scan(m, node);
}

void switch_depart(struct manager *m, uint32_t node)
{
	struct switch_reading *reading = reading_of(m, node);

	converge_release(m, &reading->awaited);
	*reading = (struct switch_reading){ .epoch = reading->epoch + 1 };
	converge_lose_switch(m, node);
}

static void void_tables(struct manager *m, uint32_t node)
{
	reading_of(m, node)->wanted_top = 0;
	converge_release(m, &reading_of(m, node)->awaited);
	lft_distrust(m, node);
	converge_lose_switch(m, node);
}

void switch_link_lost(struct manager *m, uint32_t node)
{
	/* With no link left that has stayed up, nothing shows that the switch itself has. */
	if (!switch_has_link_in(m, node, LINK_ARMED))
		void_tables(m, node);
	switch_refresh(m, node);
}

void switch_rebooted(struct manager *m, uint32_t node)
{
	struct switch_reading *reading = reading_of(m, node);

	if (m->sm.view.fabric)
		summary_event(m, LOG_WARNING, "switch reset: %s has lost its settings",
			      node_name(m, node).text);
	void_tables(m, node);
	*reading = (struct switch_reading){ .epoch = reading->epoch + 1 };
	links_void_port(m, node_at(m, node)->first_port);
	node_foreach_port(port, node_at(m, node)) {
		port_work(m, port)->lanes = (struct port_lanes){ 0 };
		pkeys_void(m, port);
		refusals_void_link(m, port);
		ports_revoke(m, port);
	}
	switch_scan(m, node);
}

/* 0 if the switch is to be given none. */
static uint16_t wanted_multicast_top(struct manager *m, uint32_t node, const uint8_t *info)
{
	uint32_t capabilities = subnet_capabilities(&m->sm.subnet, node_at(m, node)->first_port);
	uint32_t room = wire_get(info, IB_SW_MCAST_FDB_CAP_F);

	if (!(capabilities & CAP_MULTICAST_FDB_TOP))
		return 0;
	return MIN(m->switches.multicast_top, MAX_UNICAST_LID + room);
}

static unsigned options_differing(struct manager *m, const struct config *config, uint32_t node,
				  const uint8_t *info)
{
	const struct switch_reading *reading = reading_of(m, node);
	uint16_t multicast_top = wanted_multicast_top(m, node, info);
	unsigned options = 0;

	if (config->switch_lifetime != wire_get(info, IB_SW_LIFE_TIME_F) &&
	    config->switch_lifetime + 1 != reading->ignored_lifetime)
		options |= OPTION_LIFETIME;
	if (multicast_top && multicast_top != wire_get(info, IB_SW_MCAST_FDB_TOP_F) &&
	    multicast_top != reading->ignored_multicast_top)
		options |= OPTION_MULTICAST_TOP;
	return options;
}

static unsigned options_to_send(struct manager *m, uint32_t node)
{
	const struct switch_reading *reading = reading_of(m, node);
	unsigned options = ALL_SWITCH_OPTIONS & ~reading->suspected & ~reading->needless;

	if (refusal_rests(m, node_at(m, node)->first_port, REFUSES_LIFETIME))
		options &= ~OPTION_LIFETIME;
	if (refusal_rests(m, node_at(m, node)->first_port, REFUSES_MULTICAST_TOP))
		options &= ~OPTION_MULTICAST_TOP;
	return options;
}

/* Makes a copy of SwitchInfo into what we want. Returns whether that changed anything. */
static bool apply_settings(struct manager *m, const struct config *config, uint32_t node,
			   uint8_t *info)
{
	uint16_t top = reading_of(m, node)->wanted_top;
	uint16_t multicast_top = wanted_multicast_top(m, node, info);
	unsigned options = options_to_send(m, node);
	bool differs = top != top_in(info) || options & options_differing(m, config, node, info);

	wire_set(info, IB_SW_LINEAR_FDB_TOP_F, top);
	if (options & OPTION_LIFETIME)
		wire_set(info, IB_SW_LIFE_TIME_F, config->switch_lifetime);
	if (options & OPTION_MULTICAST_TOP && multicast_top)
		wire_set(info, IB_SW_MCAST_FDB_TOP_F, multicast_top);
	return differs;
}

bool switch_differs(struct manager *m, const struct config *config, uint32_t node)
{
	uint8_t info[SMP_DATA_SIZE];

	memcpy(info, info_of(m, node), sizeof(info));
	return reading_of(m, node)->wanted_top && apply_settings(m, config, node, info);
}

void switch_configure(struct manager *m, uint32_t node, uint16_t top)
{
	struct switch_reading *reading = reading_of(m, node);

	reading->wanted_top = MIN(top, switch_lid_limit(m, node));
	if (switch_differs(m, m->sm.config, node)) {
		converge_await(m, &reading->awaited);
		switch_refresh(m, node);
	}
}

static void note_no_change(struct manager *m, uint32_t node)
{
	if (reading_of(m, node)->scan_wanted)
		return;
	node_foreach_port(port, node_at(m, node))
		port_work(m, port)->reading.armed_lately &= port_link_state(m, port) == LINK_INIT;
}

static void scan_ports(struct manager *m, uint32_t node)
{
	struct switch_reading *reading = reading_of(m, node);
	usec_t now = manager_now(m);

	if (reading->scanned_at) {
		reading->haste =
			now - reading->scanned_at < CALM ? MIN(reading->haste + 1, MAX_HASTE) : 0;
		discover_port(m, node_at(m, node)->first_port, PROMPTLY);
	}
	reading->scanned_at = manager_stamp(m);
	reading->scan_wanted = false;
	node_foreach_port(port, node_at(m, node)) {
		struct port_reading *link = &port_work(m, port)->reading;

		/*
		 * A link in Init looks the same after it has been moved, and we may have Armed it
		 * since.
		 */
		if (port_at(m, port)->peer != NONE && link->fresh &&
		    (link->armed_lately || port_link_state(m, port) == LINK_INIT))
			discover_probe(m, port, PROMPTLY);
		link->armed_lately = false;
		discover_port(m, port, PROMPTLY);
	}
}

/* The switch is as we want it, apart from the options that were left out. */
static void review_options(struct manager *m, uint32_t node)
{
	struct switch_reading *reading = reading_of(m, node);
	uint32_t port0 = node_at(m, node)->first_port;
	const uint8_t *info = info_of(m, node);
	unsigned lacking = reading->wanted_top ? options_differing(m, m->sm.config, node, info) : 0;
	unsigned refused = reading->suspected & lacking;

	reading->suspected = 0;
	if (refused & OPTION_LIFETIME)
		refusal_note(m, port0, REFUSES_LIFETIME);
	else if (!(lacking & OPTION_LIFETIME))
		refusal_clear(m, port0, REFUSES_LIFETIME);

	if (refused & OPTION_MULTICAST_TOP && !wire_get(info, IB_SW_MCAST_FDB_TOP_F)) {
		reading->needless |= OPTION_MULTICAST_TOP; /* a top of 0 limits nothing */
		summary_event(m, LOG_NOTICE, "%s refuses MulticastFDBTop, and does not need it",
			      node_name(m, node).text);
	} else if (refused & OPTION_MULTICAST_TOP) {
		refusal_note(m, port0, REFUSES_MULTICAST_TOP);
	}
	if (!(lacking & ~reading->needless & OPTION_MULTICAST_TOP))
		refusal_clear(m, port0, REFUSES_MULTICAST_TOP);
}

static void finish(struct manager *m, uint32_t node, bool scan)
{
	struct switch_reading *reading = reading_of(m, node);

	reading->in_flight = false;
	retry_restart(&reading->set_retry);
	review_options(m, node);
	refusal_lapse(m, node_at(m, node)->first_port, REFUSES_SWITCH_INFO);
	if (scan)
		scan_ports(m, node);
	if (reading->again || (reading->awaited && switch_differs(m, m->sm.config, node)))
		switch_refresh(m, node);
	else
		converge_release(m, &reading->awaited);
}

/* The change bit is the master's to clear, unless no master has ever programmed the switch. */
static bool may_clear(struct manager *m, uint32_t node)
{
	if (port_work(m, node_at(m, node)->first_port)->key.locked)
		return false;
	return mastership_may_write(m) || (m->sm.state == SM_DISCOVERING && !switch_top(m, node) &&
					   !reading_of(m, node)->left_to_master);
}

static void store_info(struct manager *m, uint32_t node, const uint8_t *info)
{
	bool arrives = !reading_of(m, node)->known;

	memcpy(info_of(m, node), info, SMP_DATA_SIZE);
	node_at(m, node)->enhanced_port0 = wire_get(info, IB_SW_ENHANCED_PORT0_F);
	reading_of(m, node)->known = true;
	if (arrives && top_in(info))
		converge_be_thorough(m); /* a running switch may have a master behind it */
}

static bool top_is_foreign(struct manager *m, uint32_t node, const uint8_t *info)
{
	const struct switch_reading *reading = reading_of(m, node);

	return reading->known && top_in(info) != switch_top(m, node) &&
	       (!reading->sent_top || top_in(info) != reading->sent_top);
}

static void info_read(struct manager *m, uint32_t node, const uint8_t *info)
{
	struct switch_reading *reading = reading_of(m, node);
	bool changed = wire_get(info, IB_SW_STATE_CHANGE_F);
	uint8_t wanted[SMP_DATA_SIZE];

	if (top_is_foreign(m, node, info)) {
		/* A reboot leaves none at all. */
		if (top_in(info))
			mastership_doubt_all(m, "a switch has a LinearFDBTop that we did not set");
		switch_rebooted(m, node);
		return;
	}
	reading->scan_wanted |= changed && (may_clear(m, node) ||
					    !wire_get(info_of(m, node), IB_SW_STATE_CHANGE_F));
	reading->sent_top = 0;
	note_no_change(m, node);

	bool scan = reading->scan_wanted && scan_is_due(m, node);
	bool clear = scan && changed;

	store_info(m, node, info);
	memcpy(wanted, info, sizeof(wanted));
	wire_set(wanted, IB_SW_LINEAR_FDB_TOP_F, top_in(info));
	wire_set(wanted, IB_SW_STATE_CHANGE_F, clear);

	bool differs = reading->wanted_top && apply_settings(m, m->sm.config, node, wanted);
	bool worth_trying = top_in(wanted) != top_in(info) ||
			    !refusal_rests(m, node_at(m, node)->first_port, REFUSES_SWITCH_INFO);

	if ((clear || differs) && worth_trying && may_clear(m, node)) {
		reading->sent_top = top_in(wanted);
		submit(m, node, &m->switches.client, wanted);
		return;
	}
	converge_release(m, &reading->awaited);
	finish(m, node, scan);
}

static void info_written(struct manager *m, uint32_t node, const uint8_t *sent, const uint8_t *info)
{
	struct switch_reading *reading = reading_of(m, node);
	uint32_t lifetime = wire_get(sent, IB_SW_LIFE_TIME_F);
	uint32_t multicast_top = wire_get(sent, IB_SW_MCAST_FDB_TOP_F);

	refusal_clear(m, node_at(m, node)->first_port, REFUSES_SWITCH_INFO);
	reading->sent_top = 0;
	reading->ignored_lifetime =
		lifetime == wire_get(info, IB_SW_LIFE_TIME_F) ? 0 : lifetime + 1;
	reading->ignored_multicast_top =
		multicast_top == wire_get(info, IB_SW_MCAST_FDB_TOP_F) ? 0 : multicast_top;
	store_info(m, node, info);

	bool scan = wire_get(sent, IB_SW_STATE_CHANGE_F);

	/* A change bit must be cleared before a scan, which takes another refresh. */
	if (!scan && reading->scan_wanted && scan_is_due(m, node)) {
		if (wire_get(info, IB_SW_STATE_CHANGE_F))
			reading->again = true;
		else
			scan = true;
	}
	finish(m, node, scan);
}

static void refresh_again(struct manager *m, const struct mad_request *request,
			  enum mad_outcome outcome)
{
	uint32_t node = port_at(m, request->port)->node;
	struct switch_reading *reading = reading_of(m, node);
	unsigned failures = reading->set_retry.refusals + reading->set_retry.losses;

	reading->in_flight = false;
	if (outcome == MAD_LOST)
		discover_suspect_path(m, request->port);
	if (request->method == UMAD_METHOD_SET)
		discover_port(m, request->port, PROMPTLY); /* its M_Key may have changed */

	/* Each option is left out in turn, and then all of them. */
	if (request->method == UMAD_METHOD_SET && failures > FAILURES_BY_CHANCE)
		reading->suspected = 1 + (failures - FAILURES_BY_CHANCE - 1) % ALL_SWITCH_OPTIONS;
	switch_refresh(m, node);
}

static void give_up_refresh(struct manager *m, const struct mad_request *request,
			    enum mad_outcome outcome)
{
	uint32_t node = port_at(m, request->port)->node;
	struct switch_reading *reading = reading_of(m, node);
	bool is_set = request->method == UMAD_METHOD_SET;

	if (is_set && outcome != MAD_LOST && top_in(request->data) == switch_top(m, node)) {
		refusal_note(m, request->port, REFUSES_SWITCH_INFO);
		reading->suspected = 0;
		reading->again |= reading->awaited;
		finish(m, node, wire_get(request->data, IB_SW_STATE_CHANGE_F));
		return;
	}
	reading->in_flight = false;
	reading->get_retry = reading->set_retry = (struct retry){ 0 };
	links_give_up(m, request->port,
		      outcome == MAD_LOST ? "does not answer" : "refuses SwitchInfo");
}

/* A blank reply is as good as a refusal, and so is one without the LinearFDBTop that was sent. */
static enum mad_outcome outcome_of(const struct mad_request *request, const struct mad_reply *reply)
{
	static const uint8_t blank[SMP_DATA_SIZE];

	if (reply->outcome != MAD_OK)
		return reply->outcome;
	if (!memcmp(reply->data, blank, sizeof(blank)))
		return MAD_REFUSED;
	if (request->method == UMAD_METHOD_SET && top_in(reply->data) != top_in(request->data))
		return MAD_REFUSED;
	return MAD_OK;
}

static void take_reply(struct manager *m, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	uint32_t node = port_at(m, request->port)->node;
	struct switch_reading *reading = reading_of(m, node);
	bool is_get = request->method == UMAD_METHOD_GET;
	enum mad_outcome outcome = outcome_of(request, reply);

	if (request->attempts == 1 && outcome != MAD_OK && request->tag == reading->epoch) {
		reading->left_to_master = true;
		refresh_again(m, request, outcome);
		return;
	}
	switch (retry_weigh(
		is_get ? &reading->get_retry : &reading->set_retry,
		manager_attempt(m, &m->switches.client, request, outcome, reading->epoch))) {
	case RETRY_STALE:
	case RETRY_PAUSED:
		break;
	case RETRY_SUCCEEDED:
		node_work(m, node)->answered_at = manager_now(m);
		if (is_get)
			info_read(m, node, reply->data);
		else
			info_written(m, node, request->data, reply->data);
		break;
	case RETRY_AGAIN:
		refresh_again(m, request, outcome);
		break;
	case RETRY_GIVE_UP:
		give_up_refresh(m, request, outcome);
		break;
	}
}

static void refreshed(struct mad_client *client, const struct mad_request *request,
		      const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, switches.client);

	take_reply(m, request, reply);
	converge_note_read(m, reply);
}

static void polled(struct mad_client *client, const struct mad_request *request,
		   const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, switches.poller);
	uint32_t node = port_at(m, request->port)->node;

	if (reply->outcome == MAD_OK)
		node_work(m, node)->answered_at = manager_now(m);
	if (reply->outcome != MAD_OK || memcmp(reply->data, info_of(m, node), SMP_DATA_SIZE) != 0 ||
	    wire_get(reply->data, IB_SW_STATE_CHANGE_F))
		switch_refresh(m, node);
	else
		note_no_change(m, node);
}

void sm_set_multicast_top(struct sm *sm, uint16_t mlid)
{
	struct manager *m = manager_of(sm);

	if (m->switches.multicast_top == mlid)
		return;
	m->switches.multicast_top = mlid;
	vec_foreach(node, &live_fabric(m)->switches)
		if (mastership_may_write(m) && switch_differs(m, sm->config, *node))
			switch_refresh(m, *node);
}

void switches_init(struct manager *m)
{
	m->switches.client.done = refreshed;
	m->switches.poller.done = polled;
}

void switches_halt(struct manager *m)
{
	mad_engine_cancel(m->sm.engine, &m->switches.client);
	mad_engine_cancel(m->sm.engine, &m->switches.poller);
	m->switches.multicast_top = 0;
}
