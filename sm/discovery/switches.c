#include "sm/discovery/switches.h"

#include "sm/discovery/links.h"
#include "sm/discovery/observe.h"
#include "sm/discovery/port_reader.h"
#include "sm/discovery/switch_settings.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/refusals.h"
#include "sm/subnet/reminders.h"
#include "sm/subnet/role.h"
#include "sm/subnet/sender.h"

enum {
	MAX_BACK_OFF = 7 /* doublings, which come to about a second */
};

#define SHORTEST_SCAN_GAP (8 * MSEC)
#define CALM (2 * SECOND) /* without a scan, after which the back-off starts again */

enum refresh_state {
	REFRESH_IDLE,
	REFRESH_AWAITING_PORT0,
	REFRESH_READING,
	REFRESH_WRITING,
};

struct refresh {
	usec_t scanned_at; /* 0 until the first scan */
	struct retry get_retry, set_retry;
	uint32_t serial;     /* changes with the state, which voids a reply on its way */
	uint16_t sent_top;   /* LinearFDBTop in a Set whose fate is unknown; or 0 */
	uint8_t state;	     /* enum refresh_state */
	uint8_t back_off;    /* how many scans have followed each other closely */
	uint8_t ports_read;  /* of a switch not yet surveyed: all up to this number are */
	bool again;	     /* another refresh must follow this one */
	bool scan_wanted;    /* whatever the change bit says */
	bool left_to_master; /* the change bit, after our one attempt to clear it failed */
	bool awaited;	     /* the round waits for LinearFDBTop */
};

struct switches {
	const struct core *core;
	struct discovery *discovery;
	struct subnet *subnet;
	VEC(struct refresh) refreshes; /* by switch index */
	struct mad_client refresher, poller;
	struct reminders deferred_scans; /* by port 0 */
};

static struct refresh *refresh_of(struct switches *switches, uint32_t node)
{
	vec_extend(&switches->refreshes, live_fabric(switches->core)->switches.count);
	return &switches->refreshes.at[node_at(switches->core, node)->switch_index];
}

static struct node_state *state_of(struct switches *switches, uint32_t node)
{
	return &switches->subnet->nodes.at[node];
}

static bool shows_change(const uint8_t *info)
{
	return wire_get(info, IB_SW_STATE_CHANGE_F);
}

static struct mad_request request_for(struct switches *switches, uint32_t node, uint8_t method)
{
	return (struct mad_request){ .port = port0_of(switches->core, node),
				     .attribute = UMAD_SM_ATTR_SWITCH_INFO,
				     .method = method,
				     .priority = PRIORITY_REPAIR,
				     .tag = refresh_of(switches, node)->serial };
}

/* Enters a state, and sends the request that it stands for. 'wanted' is for REFRESH_WRITING. */
static void change_state(struct switches *switches, uint32_t node, enum refresh_state state,
			 const uint8_t *wanted)
{
	const struct core *core = switches->core;
	struct refresh *refresh = refresh_of(switches, node);
	struct mad_request request;

	refresh->state = state;
	refresh->serial++;
	switch (state) {
	case REFRESH_IDLE:
		break;
	case REFRESH_AWAITING_PORT0:
		if (!reader_is_reading(switches->discovery->reader, port0_of(core, node)))
			reader_read(switches->discovery->reader, port0_of(core, node), PROMPTLY);
		break;
	case REFRESH_READING:
		refresh->again = false;
		request = request_for(switches, node, UMAD_METHOD_GET);
		sender_submit(core->sender, &switches->refresher, &request);
		break;
	case REFRESH_WRITING:
		refresh->sent_top = switch_info_top(wanted);
		request = request_for(switches, node, UMAD_METHOD_SET);
		memcpy(request.data, wanted, SMP_DATA_SIZE);
		if (!role_is_master(core->role))
			request.attempts =
				1; /* a repeat could undo what a master has since written */
		sender_submit(core->sender, &switches->refresher, &request);
		break;
	}
}

static bool is_under_way(const struct refresh *refresh)
{
	return refresh->state == REFRESH_READING || refresh->state == REFRESH_WRITING;
}

static bool read_is_over(const struct core *core, uint32_t port)
{
	return is_fresh(core, port) || refusal_stands(core->refusals, port, REFUSES_PORT_READ);
}

void switches_refresh(struct switches *switches, uint32_t node)
{
	const struct core *core = switches->core;
	struct refresh *refresh = refresh_of(switches, node);

	if (!node_at(core, node)->present)
		return;
	if (is_under_way(refresh))
		refresh->again = true;
	else if (read_is_over(core, port0_of(core, node)))
		change_state(switches, node, REFRESH_READING, NULL);
	else
		change_state(switches, node, REFRESH_AWAITING_PORT0, NULL);
}

bool switches_is_refreshing(struct switches *switches, uint32_t node)
{
	const struct refresh *refresh = refresh_of(switches, node);

	return refresh->state != REFRESH_IDLE || refresh->scan_wanted;
}

static void follow_survey(struct switches *switches, uint32_t index)
{
	const struct node *node = node_at(switches->core, index);
	struct refresh *refresh = refresh_of(switches, index);

	if (state_of(switches, index)->knowledge != SWITCH_INFO_READ)
		return;
	while (refresh->ports_read < node->port_count &&
	       read_is_over(switches->core, node->first_port + refresh->ports_read + 1))
		refresh->ports_read++;
	if (refresh->ports_read == node->port_count)
		state_of(switches, index)->knowledge = SWITCH_SURVEYED;
}

void switches_note_port(struct switches *switches, uint32_t port)
{
	uint32_t node = port_at(switches->core, port)->node;

	if (!is_port0(switches->core, port))
		follow_survey(switches, node);
	else if (refresh_of(switches, node)->state == REFRESH_AWAITING_PORT0)
		switches_refresh(switches, node);
}

/* True if the ports may be scanned now. Otherwise the switch is refreshed again when they may. */
static bool scan_is_due(struct switches *switches, uint32_t node)
{
	const struct refresh *refresh = refresh_of(switches, node);
	usec_t due = refresh->scanned_at + (SHORTEST_SCAN_GAP << refresh->back_off);

	if (!refresh->scanned_at || core_now(switches->core) >= due)
		return true;
	reminders_set(&switches->deferred_scans, port0_of(switches->core, node), due);
	return false;
}

static void deferred_scan_due(struct reminders *reminders, uint32_t port0)
{
	struct switches *switches = container_of(reminders, struct switches, deferred_scans);

	switches_refresh(switches, port_at(switches->core, port0)->node);
	agenda_wake(switches->core->agenda);
}

/* A switch whose trap cannot be repressed asks for scans without end, and is not waited for. */
bool switches_will_scan(const struct switches *switches)
{
	vec_foreach(scan, &switches->deferred_scans.list) {
		const struct node *node = fabric_node_of(live_fabric(switches->core), scan->port);
		const struct refresh *refresh = &switches->refreshes.at[node->switch_index];

		if (node->present && refresh->scan_wanted && refresh->back_off < MAX_BACK_OFF)
			return true;
	}
	return false;
}

bool switches_scan(struct switches *switches, uint32_t node)
{
	refresh_of(switches, node)->scan_wanted = true;
	if (!scan_is_due(switches, node))
		return false;
	switches_refresh(switches, node);
	return true;
}

void switches_poll(struct switches *switches, uint32_t node)
{
	if (!node_at(switches->core, node)->present || is_under_way(refresh_of(switches, node)))
		return;

	struct mad_request request = request_for(switches, node, UMAD_METHOD_GET);

	request.priority = PRIORITY_BACKGROUND;
	sender_submit(switches->core->sender, &switches->poller, &request);
}

uint32_t switches_polls(const struct switches *switches)
{
	return switches->poller.pending;
}

void switches_arrive(struct switches *switches, uint32_t node)
{
	switches->discovery->events->switch_arrived(switches->discovery->context, node);
	switches_scan(switches, node);
}

static void void_tables(struct switches *switches, uint32_t node)
{
	struct discovery *discovery = switches->discovery;

	switch_settings_want_top(discovery->switch_settings, node, 0);
	agenda_release(switches->core->agenda, &refresh_of(switches, node)->awaited);
	discovery->events->switch_voided(discovery->context, node);
}

void switches_depart(struct switches *switches, uint32_t node)
{
	struct refresh *refresh = refresh_of(switches, node);

	void_tables(switches, node);
	change_state(switches, node, REFRESH_IDLE, NULL);
	*refresh = (struct refresh){ .serial = refresh->serial };
	switch_settings_forget(switches->discovery->switch_settings, node);
	state_of(switches, node)->knowledge = SWITCH_UNREAD;
}

void switches_note_lost_link(struct switches *switches, uint32_t node)
{
	/* With no link left that has stayed up, nothing shows that the switch itself has. */
	if (!subnet_has_link_in(switches->subnet, node, LINK_ARMED))
		void_tables(switches, node);
}

void switches_note_reboot(struct switches *switches, uint32_t node)
{
	const struct core *core = switches->core;
	struct discovery *discovery = switches->discovery;

	if (core->view->fabric)
		journal_event(core->journal, LOG_WARNING, "switch reset: %s has lost its settings",
			      node_name(core, node).text);
	switches_depart(switches, node);
	observe_void(discovery->observations, port0_of(core, node));
	node_foreach_port(port, node_at(core, node))
		refusals_void_link(core->refusals, port);
	discovery->events->switch_rebooted(discovery->context, node);
	switches_scan(switches, node);
}

static bool settings_differ(struct switches *switches, uint32_t node)
{
	return switch_settings_differ(switches->discovery->switch_settings, switches->core->config,
				      node);
}

void switches_configure(struct switches *switches, uint32_t node, uint16_t top)
{
	switch_settings_want_top(switches->discovery->switch_settings, node, top);
	if (!settings_differ(switches, node))
		return;
	agenda_await(switches->core->agenda, &refresh_of(switches, node)->awaited);
	switches_refresh(switches, node);
}

void switches_set_multicast_top(struct switches *switches, uint16_t mlid)
{
	const struct core *core = switches->core;

	if (!switch_settings_want_multicast_top(switches->discovery->switch_settings, mlid) ||
	    !role_may_write(core->role))
		return;
	/* A switch may look right only because a Set of the previous top has not reached it yet. */
	vec_foreach(node, &live_fabric(core)->switches)
		if (refresh_of(switches, *node)->sent_top || settings_differ(switches, *node))
			switches_refresh(switches, *node);
}

static void note_no_change(struct switches *switches, uint32_t node)
{
	if (refresh_of(switches, node)->scan_wanted)
		return;
	node_foreach_port(port, node_at(switches->core, node))
		reader_note_no_change(switches->discovery->reader, port);
}

static void scan_ports(struct switches *switches, uint32_t node)
{
	const struct core *core = switches->core;
	struct port_reader *reader = switches->discovery->reader;
	struct refresh *refresh = refresh_of(switches, node);

	if (refresh->scanned_at) {
		if (core_now(core) - refresh->scanned_at >= CALM)
			refresh->back_off = 0;
		else if (refresh->back_off < MAX_BACK_OFF)
			refresh->back_off++;
		/* Its LID shows a reboot. Before the first scan it has only just been read. */
		reader_read(reader, port0_of(core, node), PROMPTLY);
	}
	refresh->scanned_at = core_stamp(core);
	refresh->scan_wanted = false;
	node_foreach_port(port, node_at(core, node))
		reader_rescan(reader, port);
}

static void finish(struct switches *switches, uint32_t node, bool scan)
{
	const struct core *core = switches->core;
	struct refresh *refresh = refresh_of(switches, node);

	change_state(switches, node, REFRESH_IDLE, NULL);
	retry_restart(&refresh->set_retry);
	switch_settings_conclude(switches->discovery->switch_settings, node);
	refusal_lapse(core->refusals, port0_of(core, node), REFUSES_SWITCH_INFO);
	if (scan)
		scan_ports(switches, node);
	if (refresh->again || (refresh->awaited && settings_differ(switches, node)))
		switches_refresh(switches, node);
	else
		agenda_release(core->agenda, &refresh->awaited);
}

/* SwitchInfo is the master's to write, unless no master has ever programmed the switch. */
static bool may_write(struct switches *switches, uint32_t node)
{
	const struct core *core = switches->core;

	if (mkeys_knowledge(core->mkeys, port0_of(core, node)) == MKEY_LOCKED)
		return false;
	if (role_may_write(core->role))
		return true;
	return role_state(core->role) == SM_DISCOVERING && !subnet_switch_top(core->subnet, node) &&
	       !refresh_of(switches, node)->left_to_master;
}

static void store_info(struct switches *switches, uint32_t node, const uint8_t *info)
{
	struct node_state *state = state_of(switches, node);

	memcpy(state->switch_info, info, SMP_DATA_SIZE);
	switches->subnet->fabric.nodes.at[node].enhanced_port0 =
		wire_get(info, IB_SW_ENHANCED_PORT0_F);
	refresh_of(switches, node)->sent_top = 0;
	if (state->knowledge != SWITCH_UNREAD)
		return;
	state->knowledge = SWITCH_INFO_READ;
	follow_survey(switches, node);

	/* A running switch may have a master behind it. */
	if (switch_info_top(info))
		agenda_wait_for_all_reads(switches->core->agenda);
}

/* Whether LinearFDBTop is neither what it was nor what a Set of ours may have made it. */
static bool top_is_foreign(struct switches *switches, uint32_t node, const uint8_t *info)
{
	uint16_t top = switch_info_top(info), sent_top = refresh_of(switches, node)->sent_top;

	if (state_of(switches, node)->knowledge == SWITCH_UNREAD)
		return false;
	if (sent_top && top == sent_top)
		return false;
	return top != subnet_switch_top(switches->subnet, node);
}

/* A change bit that we may not clear stays set, and is news only the first time that it shows. */
static bool change_is_news(struct switches *switches, uint32_t node, const uint8_t *info)
{
	if (!shows_change(info))
		return false;
	return may_write(switches, node) || !shows_change(state_of(switches, node)->switch_info);
}

/* Fills in the Set that should follow a read. False if none should. */
static bool draft_set(struct switches *switches, uint32_t node, bool clear, uint8_t *wanted)
{
	const struct core *core = switches->core;
	uint16_t top = subnet_switch_top(core->subnet, node);

	memcpy(wanted, state_of(switches, node)->switch_info, SMP_DATA_SIZE);
	wire_set(wanted, IB_SW_LINEAR_FDB_TOP_F, top);
	wire_set(wanted, IB_SW_STATE_CHANGE_F, clear); /* 1 clears it, and 0 leaves it alone */

	bool differs = switch_settings_apply(switches->discovery->switch_settings, core->config,
					     node, wanted);

	if (!clear && !differs)
		return false;
	/* A switch that refuses every Set is left in peace, unless it cannot be routed without. */
	if (switch_info_top(wanted) == top &&
	    refusal_rests(core->refusals, port0_of(core, node), REFUSES_SWITCH_INFO))
		return false;
	return may_write(switches, node);
}

/*
 * The heart of handling a trap. If a port has changed, the bit must be cleared first and the ports
 * read second: a change that comes in between then sets the bit again. If the scan must wait for
 * its back-off, the bit is left set, so that a poll would find it too.
 */
static void take_read(struct switches *switches, uint32_t node, const uint8_t *info)
{
	struct discovery *discovery = switches->discovery;
	struct refresh *refresh = refresh_of(switches, node);
	uint8_t wanted[SMP_DATA_SIZE];

	if (top_is_foreign(switches, node, info)) {
		/* A reboot leaves none at all. */
		if (switch_info_top(info))
			discovery->events->misled(
				discovery->context,
				"a switch has a LinearFDBTop that we did not set");
		switches_note_reboot(switches, node);
		return;
	}
	if (change_is_news(switches, node, info))
		refresh->scan_wanted = true;
	note_no_change(switches, node);
	store_info(switches, node, info);

	bool scan = refresh->scan_wanted && scan_is_due(switches, node);

	if (draft_set(switches, node, scan && shows_change(info), wanted)) {
		change_state(switches, node, REFRESH_WRITING, wanted);
		return;
	}
	agenda_release(switches->core->agenda, &refresh->awaited);
	finish(switches, node, scan);
}

static void take_written(struct switches *switches, uint32_t node, const uint8_t *sent,
			 const uint8_t *info)
{
	const struct core *core = switches->core;
	struct refresh *refresh = refresh_of(switches, node);
	bool scan = shows_change(sent); /* the bit has been cleared */

	refusal_end(core->refusals, port0_of(core, node), REFUSES_SWITCH_INFO);
	switch_settings_note_kept(switches->discovery->switch_settings, node, sent, info);
	store_info(switches, node, info);

	/* A scan may have been asked for since. If the bit is set, it takes another refresh. */
	if (!scan && refresh->scan_wanted && scan_is_due(switches, node)) {
		if (shows_change(info))
			refresh->again = true;
		else
			scan = true;
	}
	finish(switches, node, scan);
}

static void start_again(struct switches *switches, const struct mad_request *request,
			enum mad_outcome outcome)
{
	struct discovery *discovery = switches->discovery;
	uint32_t node = port_at(switches->core, request->port)->node;
	const struct retry *sets = &refresh_of(switches, node)->set_retry;

	change_state(switches, node, REFRESH_IDLE, NULL);
	if (outcome == MAD_LOST)
		reader_suspect_route(discovery->reader, request->port);
	if (request->method == UMAD_METHOD_SET) {
		reader_read(discovery->reader, request->port, PROMPTLY); /* for a new M_Key */
		switch_settings_note_failures(discovery->switch_settings, node,
					      sets->refusals + sets->losses);
	}
	switches_refresh(switches, node);
}

static void give_up(struct switches *switches, const struct mad_request *request,
		    enum mad_outcome outcome)
{
	const struct core *core = switches->core;
	uint32_t node = port_at(core, request->port)->node;
	struct refresh *refresh = refresh_of(switches, node);
	bool refuses_set = request->method == UMAD_METHOD_SET && outcome != MAD_LOST;

	/* It can still be routed, if its LinearFDBTop need not change. */
	if (refuses_set &&
	    switch_info_top(request->data) == subnet_switch_top(core->subnet, node)) {
		refusal_note(core->refusals, request->port, REFUSES_SWITCH_INFO);
		switch_settings_note_failures(switches->discovery->switch_settings, node, 0);
		if (refresh->awaited)
			refresh->again = true;
		finish(switches, node, shows_change(request->data));
		return;
	}
	change_state(switches, node, REFRESH_IDLE, NULL);
	refresh->get_retry = refresh->set_retry = (struct retry){ 0 };
	links_give_up(switches->discovery->links, request->port,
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
	if (request->method == UMAD_METHOD_SET &&
	    switch_info_top(reply->data) != switch_info_top(request->data))
		return MAD_REFUSED;
	return MAD_OK;
}

static void take_reply(struct switches *switches, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	const struct core *core = switches->core;
	uint32_t node = port_at(core, request->port)->node;
	struct refresh *refresh = refresh_of(switches, node);
	bool is_get = request->method == UMAD_METHOD_GET;
	struct attempt attempt = sender_attempt(core->sender, &switches->refresher, request,
						outcome_of(request, reply), refresh->serial);

	if (request->attempts == 1 && attempt.outcome != MAD_OK &&
	    request->tag == refresh->serial) {
		refresh->left_to_master = true;
		start_again(switches, request, attempt.outcome);
		return;
	}
	switch (retry_weigh(is_get ? &refresh->get_retry : &refresh->set_retry, attempt)) {
	case RETRY_STALE:
	case RETRY_PAUSED:
		break;
	case RETRY_SUCCEEDED:
		state_of(switches, node)->answered_at = core_now(core);
		if (is_get)
			take_read(switches, node, reply->data);
		else
			take_written(switches, node, request->data, reply->data);
		break;
	case RETRY_AGAIN:
		start_again(switches, request, attempt.outcome);
		break;
	case RETRY_GIVE_UP:
		give_up(switches, request, attempt.outcome);
		break;
	}
}

static void refreshed(struct mad_client *client, const struct mad_request *request,
		      const struct mad_reply *reply)
{
	struct switches *switches = container_of(client, struct switches, refresher);

	take_reply(switches, request, reply);
	agenda_note_read(switches->core->agenda, reply);
}

static void polled(struct mad_client *client, const struct mad_request *request,
		   const struct mad_reply *reply)
{
	struct switches *switches = container_of(client, struct switches, poller);
	uint32_t node = port_at(switches->core, request->port)->node;
	struct node_state *state = state_of(switches, node);

	if (reply->outcome != MAD_OK) {
		switches_refresh(switches, node);
		return;
	}
	state->answered_at = core_now(switches->core);
	if (shows_change(reply->data) ||
	    memcmp(reply->data, state->switch_info, SMP_DATA_SIZE) != 0)
		switches_refresh(switches, node);
	else
		note_no_change(switches, node);
}

struct switches *switches_create(struct discovery *discovery, struct subnet *subnet)
{
	const struct core *core = discovery->core;
	struct switches *switches = xmalloc(sizeof(*switches));

	*switches = (struct switches){ .core = core,
				       .discovery = discovery,
				       .subnet = subnet,
				       .refresher.done = refreshed,
				       .poller.done = polled };
	reminders_init(&switches->deferred_scans, core->env, deferred_scan_due);
	agenda_add_reader(core->agenda, &switches->refresher);
	return switches;
}

void switches_destroy(struct switches *switches)
{
	const struct core *core = switches->core;

	agenda_remove_reader(core->agenda, &switches->refresher);
	sender_cancel(core->sender, &switches->refresher);
	sender_cancel(core->sender, &switches->poller);
	reminders_clear(&switches->deferred_scans);
	vec_free(&switches->refreshes);
	free(switches);
}
