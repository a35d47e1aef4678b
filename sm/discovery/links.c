#include "sm/manager.h"

enum {
	LOSSES_TO_HOLD = 3,
	MAX_HOLD_DOUBLINGS = 8
};

#define FLAP_WINDOW MINUTE

void links_void_port(struct manager *m, uint32_t port)
{
	struct port_work *work = port_work(m, port);

	work->epoch++;
	work->reading.fresh = false;
	work->lid_settled = false;
	work->lanes = (struct port_lanes){ 0 };
	work->key = (struct port_key){ 0 };
	ports_void(m, port);
	pkeys_void(m, port);
	refusals_void_link(m, port);
}

static void detach_end(struct manager *m, uint32_t port)
{
	uint32_t node = port_at(m, port)->node;

	links_void_port(m, port);
	if (fabric_on_switch(live_fabric(m), port))
		return;
	peers_note_port(m, port);
	if (!fabric_has_link(live_fabric(m), node_at(m, node)) &&
	    node != port_at(m, m->sm.subnet.local_port)->node)
		node_at(m, node)->present = false;
}

static void cut(struct manager *m, uint32_t port)
{
	uint32_t peer = port_at(m, port)->peer;

	if (peer == NONE)
		return;
	if (fabric_is_trunk(live_fabric(m), port) && port_work(m, port)->writing.clearance)
		converge_abandon(m);
	fabric_unlink(live_fabric(m), port);
	detach_end(m, port);
	detach_end(m, peer);
}

static void remove_switch(struct manager *m, uint32_t node)
{
	struct node *n = node_at(m, node);

	n->present = false;
	node_work(m, node)->entry = NONE;
	node_foreach_port(port, n) {
		cut(m, port);
		links_void_port(m, port);
		trouble_clear(m, port);
		refusals_void_all(m, port);
	}
	links_void_port(m, n->first_port);
	trouble_clear(m, n->first_port);
	refusals_void_all(m, n->first_port);
	peers_note_port(m, n->first_port);
	switch_depart(m, node);
}

static void remove_cut_off(struct manager *m)
{
	index_vec cut_off = { 0 };

	reach_rebuild(m, &cut_off);
	vec_foreach(node, &cut_off) {
		summary_event(m, LOG_WARNING, "switch lost: %s", node_name(m, *node).text);
		remove_switch(m, *node);
	}
	vec_free(&cut_off);
}

/* A switch that has lost a link may have rebooted, or lost others. */
static void reread(struct manager *m, uint32_t port)
{
	if (port == NONE || !reach_possible(m, port))
		return;
	discover_port(m, port, PROMPTLY);
	if (fabric_on_switch(live_fabric(m), port))
		switch_link_lost(m, port_at(m, port)->node);
}

static bool leads_smps(struct manager *m, uint32_t port)
{
	uint32_t peer = port_at(m, port)->peer;

	return fabric_on_switch(live_fabric(m), peer) &&
	       node_work(m, port_at(m, peer)->node)->entry == port;
}

void links_drop(struct manager *m, uint32_t port)
{
	uint32_t peer = port_at(m, port)->peer;

	if (peer == NONE)
		return;

	bool in_tree = leads_smps(m, port) || leads_smps(m, peer);

	cut(m, port);
	if (in_tree)
		remove_cut_off(m);
	reread(m, port);
	reread(m, peer);
	if (port == m->sm.subnet.local_port || peer == m->sm.subnet.local_port)
		mastership_isolated(m, "has lost its link");
	converge_request(m);
}

static usec_t hold_time(struct manager *m, unsigned holds)
{
	return m->sm.config->flap_hold << MIN(holds, MAX_HOLD_DOUBLINGS);
}

/* Returns how long to hold the link out for, or 0. One that was held lately gets no new chances. */
static usec_t count_flap(struct manager *m, uint32_t port)
{
	struct port_flaps *flaps = &port_work(m, port)->flaps;
	usec_t now = manager_now(m), calm = now - flaps->last_loss;

	flaps->last_loss = now;
	if (port_state(m, port)->held_until)
		return hold_time(m, MAX(flaps->holds, 1) - 1);
	if (calm > FLAP_WINDOW + (flaps->holds ? hold_time(m, flaps->holds) : 0))
		flaps->losses = flaps->holds = 0;
	flaps->losses += flaps->losses < LOSSES_TO_HOLD;
	if (flaps->losses < LOSSES_TO_HOLD)
		return 0;
	flaps->holds += flaps->holds <= MAX_HOLD_DOUBLINGS;
	return hold_time(m, flaps->holds - 1);
}

/* Only trunks are damped. A host's link moves no routes, and bounces in any ordinary boot. */
static void damp(struct manager *m, uint32_t port, uint32_t peer)
{
	usec_t hold = count_flap(m, port);

	port_work(m, peer)->flaps = port_work(m, port)->flaps;
	if (!hold)
		return;
	if (!port_state(m, port)->held_until)
		summary_event(
			m, LOG_WARNING, "link flapping: %s to %s; held out until stable for %s",
			port_name(m, port).text, port_name(m, peer).text, text_duration(hold).text);
	port_state(m, port)->held_until = port_state(m, peer)->held_until = manager_now(m) + hold;
	links_review_hold(m, port);
	links_review_hold(m, peer);
}

void links_review_hold(struct manager *m, uint32_t port)
{
	usec_t *until = &port_state(m, port)->held_until;

	if (*until > manager_now(m)) {
		trouble_revisit(m, port, *until);
	} else if (*until) {
		*until = 0;
		converge_request(m);
	}
}

void links_note_unseen_loss(struct manager *m, uint32_t port)
{
	port_work(m, port)->reading.lost_unseen = true;
	port_work(m, port_at(m, port)->peer)->reading.lost_unseen = true;
}

void links_lost(struct manager *m, uint32_t port)
{
	uint32_t peer = port_at(m, port)->peer;
	bool was_active = port_at(m, port)->active;

	if (was_active)
		summary_event(m, fabric_is_trunk(live_fabric(m), port) ? LOG_WARNING : LOG_NOTICE,
			      "link down: %s to %s", port_name(m, port).text,
			      port_name(m, peer).text);
	if (fabric_is_trunk(live_fabric(m), port) &&
	    (port_work(m, port)->writing.clearance || port_state(m, port)->held_until))
		damp(m, port, peer);
	if (port_link_state(m, port) != LINK_DOWN)
		links_note_unseen_loss(m, port);
	links_drop(m, port);
}

/* Marks the port that leads to a node we have given up on, so that it is retried at leisure. */
static void mark_way_to(struct manager *m, uint32_t port)
{
	if (port != NONE && reach_possible(m, port))
		port_work(m, port)->trouble.kind = TROUBLE_UNMANAGEABLE;
}

void links_drop_switch(struct manager *m, uint32_t node)
{
	index_vec neighbours = { 0 };

	node_foreach_port(port, node_at(m, node))
		vec_push(&neighbours, port_at(m, port)->peer);
	remove_switch(m, node);
	remove_cut_off(m);
	vec_foreach(port, &neighbours) {
		reread(m, *port);
		if (*port == m->sm.subnet.local_port)
			mastership_isolated(m, "has lost its switch");
	}
	vec_free(&neighbours);
	converge_request(m);
}

void links_give_up(struct manager *m, uint32_t port, const char *reason)
{
	uint32_t peer = port_at(m, port)->peer;
	bool is_switch = port_at(m, port)->number == 0;
	struct label name = is_switch ? node_name(m, port_at(m, port)->node) : port_name(m, port);

	if (port == m->sm.subnet.local_port) {
		mastership_isolated(m, reason);
		return;
	}
	trouble_ban(m, port);
	if (port_work(m, port)->trouble.bans == 1)
		summary_event(m, LOG_WARNING, "%s %s; carrying on without it", name.text, reason);
	if (is_switch) {
		node_foreach_port(each, fabric_node_of(live_fabric(m), port))
			mark_way_to(m, port_at(m, each)->peer);
		links_drop_switch(m, port_at(m, port)->node);
	} else {
		links_drop(m, port);
		if (reach_possible(m, port))
			port_work(m, port)->trouble.kind = TROUBLE_GIVEN_UP;
		mark_way_to(m, peer);
	}
}

/* Then SMPs that we sent down the old cable may have gone to the nodes behind the new one. */
static bool has_moved_unseen(struct manager *m, uint32_t port, uint32_t new_peer)
{
	uint32_t old_peer = port_at(m, port)->last_peer;

	if (!port_work(m, port)->reading.lost_unseen || old_peer == new_peer)
		return false;
	/* One adapter in another's place is read in full, and leads nowhere. */
	return fabric_on_switch(live_fabric(m), old_peer) ||
	       fabric_on_switch(live_fabric(m), new_peer);
}

void links_join(struct manager *m, uint32_t near, uint32_t far)
{
	uint32_t node = port_at(m, far)->node;
	bool arrives = !node_at(m, node)->present;

	if (has_moved_unseen(m, near, far) || has_moved_unseen(m, far, near))
		mastership_doubt_all(m, "a cable was moved while no news of it could arrive");
	port_work(m, near)->reading.lost_unseen = port_work(m, far)->reading.lost_unseen = false;
	fabric_link(live_fabric(m), near, far);
	port_at(m, far)->rate = port_at(m, near)->rate;
	node_at(m, node)->present = true;
	if (arrives)
		discover_description(m, far, PROMPTLY);
	if (arrives && node_at(m, node)->type == NODE_SWITCH) {
		node_work(m, node)->entry = near;
		switch_arrive(m, node);
	} else {
		discover_far_end(m, far);
	}
	links_review_hold(m, near);
	links_review_hold(m, far);
	converge_request(m);
}
