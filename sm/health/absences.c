#include "sm/health/absences.h"

struct roll {
	const struct sm *sm;
	const struct fabric *fabric;
	const struct roster *roster;
	struct map replaced; /* GUIDs of nodes whose stand-ins are present */
};

static bool is_present(const struct roll *roll, const struct roster_node *node)
{
	return roster_present_as(node, roll->fabric) != NONE;
}

/* The missing node that one which is present has taken the place of, or NULL. */
static const struct roster_node *predecessor(const struct roll *roll,
					     const struct roster_node *node)
{
	const struct roster_node *old =
		node->stands_for ? roster_find(roll->roster, node->stands_for) : NULL;

	return old && is_present(roll, node) && !is_present(roll, old) ? old : NULL;
}

static struct roll open_roll(const struct sm *sm)
{
	struct roll roll = { sm, &sm->subnet.fabric, .roster = roster_of(sm->core.state) };

	vec_foreach(node, &roll.roster->nodes)
		if (predecessor(&roll, node))
			map_put(&roll.replaced, node->stands_for, true);
	return roll;
}

static bool belongs(const struct roll *roll, const struct roster_node *node)
{
	return node->guid && !node->is_inside_switch &&
	       map_get(&roll->replaced, node->guid) == NONE;
}

static bool is_lost_switch(const struct roll *roll, const struct roster_node *node)
{
	return node->type == NODE_SWITCH && belongs(roll, node) && !is_present(roll, node);
}

/* NONE if that node is not in the fabric. */
static uint32_t live_port(const struct roll *roll, const struct roster_node *node, unsigned number)
{
	return is_present(roll, node) ? fabric_find_port(roll->fabric, node->guid, number) : NONE;
}

static bool has_trained(const struct roll *roll, const struct roster_node *node, unsigned number)
{
	uint32_t port = live_port(roll, node, number);

	return port != NONE && roll->fabric->ports.at[port].peer == NONE &&
	       subnet_link_state(&roll->sm->subnet, port) > LINK_DOWN;
}

static void report_switch(const struct roll *roll, const struct roster_node *node,
			  struct findings *findings)
{
	unsigned trunks = 0, hosts = 0;
	bool has_link = false;

	for (unsigned number = 1; number < node->ports.count; number++) {
		const struct roster_node *far = roster_far_end(roll->roster, node, number);

		if (!far || far->is_inside_switch)
			continue;
		++*(far->type == NODE_SWITCH ? &trunks : &hosts);
		has_link |= has_trained(roll, far, node->ports.at[number].far_number);
	}

	struct finding *finding =
		findings_add_at(findings, roster_place(node, 0), (struct place){ 0 },
				PROBLEM_SWITCH_LOST, hosts ? SEVERITY_CRITICAL : SEVERITY_WARNING);

	finding->amount = trunks + hosts;
	finding->detail = text_label("%s, with %u trunk%s and %u host port%s",
				     has_link ? "has a link, but cannot be managed" : "is gone",
				     trunks, text_plural(trunks), hosts, text_plural(hosts));
}

static void report_trunk(const struct roll *roll, const struct roster_node *node, unsigned number,
			 struct findings *findings)
{
	const struct roster_node *far = roster_far_end(roll->roster, node, number);
	unsigned far_number = node->ports.at[number].far_number;
	uint32_t port = live_port(roll, node, number);

	if (!far || far->type != NODE_SWITCH || !is_present(roll, far))
		return;
	if (far->guid < node->guid || (far == node && far_number < number))
		return;
	if (port != NONE && roll->fabric->ports.at[port].last_peer != NONE &&
	    sm_held_until(roll->sm, port))
		return;
	findings_add_at(findings, roster_place(node, number), roster_place(far, far_number),
			PROBLEM_DOWN, SEVERITY_WARNING)
		->detail = text_label("was up, and is down now");
}

static void report_host(const struct roll *roll, const struct roster_node *node, unsigned number,
			struct findings *findings)
{
	const struct roster_port *port = &node->ports.at[number];
	const struct roster_node *far = roster_find(roll->roster, port->far_guid);

	findings_add_at(findings, roster_place(node, number),
			far ? roster_place(far, port->far_number) : (struct place){ 0 },
			PROBLEM_HOST_DOWN, SEVERITY_INFO)
		->detail = text_label(
		far && !is_present(roll, far) ? "is behind a switch that is lost" : "is down");
}

/* Whether a partition has the node as a member, by one of its GUIDs. */
static bool is_member(const struct roll *roll, const struct roster_node *node)
{
	vec_foreach(partition, &roll->sm->config->partitions->partitions)
		vec_foreach(member, &partition->members)
			vec_foreach(port, &node->ports)
				if (member->selector.id && (member->selector.id == port->guid ||
							    member->selector.id == node->guid))
					return true;
	return false;
}

static void report_replaced(const struct roll *roll, const struct roster_node *node,
			    struct findings *findings)
{
	const struct roster_node *old = predecessor(roll, node);

	if (!old)
		return;
	findings_add_at(findings, roster_place(node, 0), (struct place){ 0 }, PROBLEM_REPLACED,
			node->type == NODE_SWITCH || is_member(roll, old) ? SEVERITY_WARNING
									  : SEVERITY_INFO)
		->detail =
		text_label("has taken another's place; run \"ibsmctl replace 0x%016" PRIx64
			   " 0x%016" PRIx64 "\"",
			   old->guid, node->guid);
}

void absences_find(const struct sm *sm, struct findings *findings)
{
	struct roll roll = open_roll(sm);

	vec_foreach(node, &roll.roster->nodes) {
		if (!belongs(&roll, node))
			continue;
		if (is_lost_switch(&roll, node)) {
			report_switch(&roll, node, findings);
			continue;
		}
		report_replaced(&roll, node, findings);
		for (unsigned number = 1; number < node->ports.count; number++) {
			if (!roster_port_is_down(node, number, roll.fabric))
				continue;
			if (node->type == NODE_SWITCH)
				report_trunk(&roll, node, number, findings);
			else
				report_host(&roll, node, number, findings);
		}
	}
	map_free(&roll.replaced);
}

struct absence_counts absences_count(const struct sm *sm)
{
	struct absence_counts counts = { 0 };
	struct roll roll = open_roll(sm);

	vec_foreach(node, &roll.roster->nodes) {
		counts.switches += is_lost_switch(&roll, node);
		if (node->type == NODE_SWITCH || !belongs(&roll, node))
			continue;
		for (unsigned number = 1; number < node->ports.count; number++)
			counts.host_ports += roster_port_is_down(node, number, roll.fabric);
	}
	map_free(&roll.replaced);
	return counts;
}

void absences_list_switches(const struct sm *sm, index_vec *switches)
{
	struct roll roll = open_roll(sm);

	vec_foreach(node, &roll.roster->nodes)
		if (is_lost_switch(&roll, node))
			vec_push(switches, node - roll.roster->nodes.at);
	map_free(&roll.replaced);
}
