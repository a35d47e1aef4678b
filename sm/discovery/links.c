#include "sm/discovery/links.h"

#include "sm/discovery/descriptions.h"
#include "sm/discovery/observe.h"
#include "sm/discovery/port_faults.h"
#include "sm/discovery/port_reader.h"
#include "sm/discovery/switches.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/refusals.h"
#include "sm/subnet/sender.h"

struct links {
	const struct core *core;
	struct discovery *discovery;
	trunk_lost_fn *trunk_lost;
	struct subnet *subnet;
	struct map lost_unseen; /* ports whose last link was up again before we saw it down */
};

struct links *links_create(struct discovery *discovery, struct subnet *subnet,
			   trunk_lost_fn *trunk_lost)
{
	struct links *links = xmalloc(sizeof(*links));

	*links = (struct links){ .core = discovery->core,
				 .discovery = discovery,
				 .subnet = subnet,
				 .trunk_lost = trunk_lost };
	return links;
}

void links_destroy(struct links *links)
{
	map_free(&links->lost_unseen);
	free(links);
}

static void own_port_failed(struct links *links, const char *reason)
{
	links->discovery->events->own_port_failed(links->discovery->context, reason);
}

static void detach_end(struct links *links, uint32_t port)
{
	const struct core *core = links->core;
	uint32_t index = port_at(core, port)->node;
	struct node *node = &links->subnet->fabric.nodes.at[index];

	observe_void(links->discovery->observations, port);
	if (node->type == NODE_SWITCH || index == port_at(core, own_port(core))->node)
		return;
	node->present = fabric_has_link(&links->subnet->fabric, node);
}

static void cut(struct links *links, uint32_t port, bool went_down)
{
	struct discovery *discovery = links->discovery;
	uint32_t peer = peer_of(links->core, port);

	if (peer == NONE)
		return;
	discovery->events->link_ending(discovery->context, port, went_down);
	fabric_unlink(&links->subnet->fabric, port);
	detach_end(links, port);
	detach_end(links, peer);
}

static void forget_port(struct links *links, uint32_t port)
{
	observe_void(links->discovery->observations, port);
	faults_clear(links->discovery->faults, port);
	refusals_void_port(links->core->refusals, port);
}

static void remove_switch(struct links *links, uint32_t index)
{
	struct node *node = &links->subnet->fabric.nodes.at[index];

	node->present = false;
	directed_set_last_hop(links->core->directed, index, NONE);
	node_foreach_port(port, node) {
		cut(links, port, false);
		forget_port(links, port);
	}
	forget_port(links, node->first_port);
	switches_depart(links->discovery->switches, index);
}

static void remove_cut_off(struct links *links)
{
	const struct core *core = links->core;
	index_vec cut_off = { 0 };

	directed_rebuild(core->directed, &cut_off);
	vec_foreach(node, &cut_off) {
		journal_event(core->journal, LOG_WARNING, "switch lost: %s",
			      node_name(core, *node).text);
		remove_switch(links, *node);
	}
	vec_free(&cut_off);
	mad_engine_review_routes(sender_engine(core->sender));
}

/* A switch that has lost a link may have rebooted, or lost others. */
static void read_loose_end(struct links *links, uint32_t port)
{
	const struct core *core = links->core;

	if (port == NONE || !can_reach(core, port))
		return;
	reader_read(links->discovery->reader, port, PROMPTLY);
	if (!on_switch(core, port))
		return;
	switches_note_lost_link(links->discovery->switches, port_at(core, port)->node);
	switches_refresh(links->discovery->switches, port_at(core, port)->node);
}

static void suspect_far_end(struct links *links, uint32_t port)
{
	if (!can_reach(links->core, port))
		return;
	switches_note_lost_link(links->discovery->switches, port_at(links->core, port)->node);
	links->trunk_lost(links->discovery, port);
}

/* Whether the directed route to the switch at the far end goes out by this port. */
static bool leads_to_switch(const struct core *core, uint32_t port)
{
	uint32_t peer = peer_of(core, port);

	return on_switch(core, peer) && directed_last_hop(core->directed, peer) == port;
}

static void drop(struct links *links, uint32_t port, bool went_down)
{
	const struct core *core = links->core;
	uint32_t peer = peer_of(core, port);

	if (peer == NONE)
		return;

	bool carried_smps = leads_to_switch(core, port) || leads_to_switch(core, peer);

	agenda_request_round(core->agenda);
	cut(links, port, went_down);
	if (carried_smps)
		remove_cut_off(links);
	read_loose_end(links, port);
	if (went_down && on_switch(core, port) && on_switch(core, peer))
		suspect_far_end(links, peer);
	else
		read_loose_end(links, peer);
	if (port == own_port(core) || peer == own_port(core))
		own_port_failed(links, "has lost its link");
}

void links_drop(struct links *links, uint32_t port)
{
	drop(links, port, false);
}

void links_note_unseen_loss(struct links *links, uint32_t port)
{
	map_put(&links->lost_unseen, port, true);
	map_put(&links->lost_unseen, peer_of(links->core, port), true);
}

void links_note_loss(struct links *links, uint32_t port)
{
	const struct core *core = links->core;

	if (port_at(core, port)->active)
		journal_event(core->journal, is_trunk(core, port) ? LOG_WARNING : LOG_NOTICE,
			      "link down: %s to %s", port_name(core, port).text,
			      port_name(core, peer_of(core, port)).text);
	if (link_state_of(core, port) != LINK_DOWN)
		links_note_unseen_loss(links, port);
	drop(links, port, true);
}

void links_drop_switch(struct links *links, uint32_t node)
{
	const struct core *core = links->core;
	index_vec neighbours = { 0 };

	agenda_request_round(core->agenda);
	node_foreach_port(port, node_at(core, node))
		vec_push(&neighbours, peer_of(core, port));
	remove_switch(links, node);
	remove_cut_off(links);
	vec_foreach(port, &neighbours) {
		read_loose_end(links, *port);
		if (*port == own_port(core))
			own_port_failed(links, "has lost its switch");
	}
	vec_free(&neighbours);
}

/* A port that is marked is retried at leisure. */
static void mark_if_reachable(struct links *links, uint32_t port, enum port_fault kind)
{
	if (port != NONE && can_reach(links->core, port))
		faults_mark(links->discovery->faults, port, kind);
}

void links_give_up(struct links *links, uint32_t port, const char *reason)
{
	const struct core *core = links->core;
	uint32_t node = port_at(core, port)->node, peer = peer_of(core, port);
	struct label name = is_port0(core, port) ? node_name(core, node) : port_name(core, port);

	if (port == own_port(core)) {
		own_port_failed(links, reason);
		return;
	}
	if (faults_quarantine(links->discovery->faults, port))
		journal_event(core->journal, LOG_WARNING, "%s %s; carrying on without it",
			      name.text, reason);
	if (is_port0(core, port)) {
		node_foreach_port(each, node_at(core, node))
			mark_if_reachable(links, peer_of(core, each), FAULT_FAR_END_GIVEN_UP);
		links_drop_switch(links, node);
		return;
	}
	links_drop(links, port);
	mark_if_reachable(links, port, FAULT_GIVEN_UP);
	mark_if_reachable(links, peer, FAULT_FAR_END_GIVEN_UP);
}

void links_start_at(struct links *links, uint32_t port)
{
	struct discovery *discovery = links->discovery;
	uint32_t node = port_at(links->core, port)->node;

	links->subnet->local_port = port;
	links->subnet->fabric.nodes.at[node].present = true;
	descriptions_read(discovery->descriptions, port, PROMPTLY);
	if (on_switch(links->core, port))
		switches_arrive(discovery->switches, node);
	else
		reader_read(discovery->reader, port, PROMPTLY);
}

/* Then SMPs that we sent down the old cable may have gone to the nodes behind the new one. */
static bool has_moved_unseen(const struct links *links, uint32_t port, uint32_t new_peer)
{
	const struct core *core = links->core;
	uint32_t old_peer = port_at(core, port)->last_peer;

	if (map_get(&links->lost_unseen, port) == NONE || old_peer == new_peer)
		return false;
	/* One adapter in another's place is read in full, and leads nowhere. */
	return on_switch(core, old_peer) || on_switch(core, new_peer);
}

void links_join(struct links *links, uint32_t near, uint32_t far)
{
	const struct core *core = links->core;
	struct discovery *discovery = links->discovery;
	uint32_t node = port_at(core, far)->node;
	bool arrives = !node_at(core, node)->present;

	if (has_moved_unseen(links, near, far) || has_moved_unseen(links, far, near))
		discovery->events->misled(discovery->context,
					  "a cable was moved while no news of it could arrive");
	map_remove(&links->lost_unseen, near);
	map_remove(&links->lost_unseen, far);

	agenda_request_round(core->agenda);
	fabric_link(&links->subnet->fabric, near, far);
	links->subnet->fabric.ports.at[far].rate = port_at(core, near)->rate;
	links->subnet->fabric.nodes.at[node].present = true;
	if (arrives)
		descriptions_read(discovery->descriptions, far, PROMPTLY);
	if (arrives && on_switch(core, far)) {
		directed_set_last_hop(core->directed, node, near);
		switches_arrive(discovery->switches, node);
	} else {
		observe_far_end(discovery->observations, far);
	}
}
