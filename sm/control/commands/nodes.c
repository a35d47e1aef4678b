/* "nodes" and "links": what the fabric is made of. */
#include "fabric/link_ends.h"
#include "sm/control/commands/commands.h"

enum {
	BUSIEST_LINKS = 100
};

struct listing {
	index_vec nodes;
	uint32_t port; /* the only one that was asked for, or NONE */
	bool whole_fabric;
	void (*report_node)(struct call *call, const struct node *node);
};

static void release_listing(void *state)
{
	vec_free(&((struct listing *)state)->nodes);
}

static void list_more(struct call *call)
{
	struct listing *listing = call->state;

	while (call->cursor < listing->nodes.count && call->report.out.length < BYTES_PER_STEP)
		listing->report_node(call,
				     &call->fabric->nodes.at[listing->nodes.at[call->cursor++]]);
	if (call->cursor < listing->nodes.count)
		call_next(call, list_more);
}

static void list(struct call *call, const char *key,
		 void (*report_node)(struct call *call, const struct node *node))
{
	struct listing *listing = call_state(call, sizeof(*listing), release_listing);
	struct target_scope scope = call_scope(call);
	struct error error;

	listing->whole_fabric = !call->request.operands.count;
	listing->port = NONE;
	if (!call_needs_view(call))
		return;
	if (listing->whole_fabric) {
		names_sort_nodes(call->sm->names, call->fabric, &listing->nodes);
	} else if (!target_find_all(&scope, call->request.operands.at[0], &listing->nodes,
				    &listing->port, &error)) {
		call_pass_on(call, &error);
		return;
	}
	listing->report_node = report_node;
	report_table(&call->report, key);
	call_next(call, list_more);
}

static const char *link_state(const struct call *call, uint32_t port)
{
	const struct port *p = &call->fabric->ports.at[port];
	usec_t held_until = p->last_peer == NONE ? 0 : sm_held_until(call->sm, p->last_peer);

	if (MAX(held_until, sm_held_until(call->sm, port)) > env_now(call->sm->env))
		return "held-out";
	if (p->peer == NONE)
		return "down";
	if (drains_cover(sm_drains(call->sm), call->fabric, port))
		return sm_link_in_use(call->sm, port) ? "in-use" : "drained";
	return p->active ? "active" : "init";
}

static const char *end_port_state(const struct call *call, const struct node *node, uint32_t port)
{
	if (node->type != NODE_SWITCH)
		return link_state(call, port);
	if (!node->present)
		return "down";
	if (drains_find(sm_drains(call->sm), node->guid, 0))
		return "drained";
	return call->sm->assigned.ports.at[port].in_service ? "active" : "init";
}

static const char *type_name(const struct fabric *fabric, const struct node *node)
{
	if (node->type == NODE_ADAPTER)
		return fabric_is_inside_switch(fabric, node) ? "aggregator" : "adapter";
	return node->type == NODE_SWITCH ? "switch" : "router";
}

static void report_end_port(struct call *call, const struct node *node, uint32_t index)
{
	const struct port *port = &call->fabric->ports.at[index];
	struct report *report = &call->report;

	report_row(report);
	report_text(report, "name", names_node(call->sm->names, node).text);
	report_text(report, "type", type_name(call->fabric, node));
	report_uint(report, "port", port->number);
	report_guid(report, "port_guid", port->guid);
	report_uint(report, "lid", port->lid);
	report_text(report, "state", end_port_state(call, node, index));
	call_report_port(call, "cabled_to", port->last_peer);
	report_details(report);
	report_guid(report, "guid", node->guid);
	report_guid(report, "system_guid", node->system_guid);
	report_text(report, "description", node->description);
	report_uint(report, "lmc", port->lmc);
	report_uint(report, "port_count", node->port_count);
	report_uint(report, "vendor_id", node->vendor_id);
	report_uint(report, "device_id", node->device_id);
	report_close(report);
}

static bool is_wanted(const struct call *call, uint32_t port)
{
	const struct listing *listing = call->state;

	return listing->port == NONE || listing->port == port;
}

static void report_end_ports(struct call *call, const struct node *node)
{
	if (node->type == NODE_SWITCH) {
		report_end_port(call, node, node->first_port);
		return;
	}
	node_foreach_port(port, node)
		if (call->fabric->ports.at[port].guid && is_wanted(call, port))
			report_end_port(call, node, port);
}

void command_nodes(struct call *call)
{
	list(call, "nodes", report_end_ports);
}

static void report_link(struct call *call, uint32_t index, uint32_t other)
{
	const struct port *port = &call->fabric->ports.at[index];
	struct report *report = &call->report;

	report_row(report);
	call_report_port(call, "from", index);
	call_report_port(call, "to", other);
	report_text(report, "state", link_state(call, index));
	report_text(report, "speed", port->rate.width ? link_rate_name(port->rate).text : NULL);
	report_rate(report, "rate", port->rate.width ? link_rate_nominal(port->rate) : 0);
	report_uint(report, "mtu", mtu_bytes(port->mtu));
	report_uint(report, "lanes", port->vls);
	if (!request_option(&call->request, "--busiest"))
		report_details(report);
	report_share(report, "use",
		     counters_link_use(health_counters(call->console->health), index));
	report_close(report);
}

static void report_links(struct call *call, const struct node *node)
{
	const struct listing *listing = call->state;

	node_foreach_port(port, node) {
		uint32_t other = link_other_end(call->fabric, port);

		if (other == NONE || !is_wanted(call, port))
			continue;
		if (!listing->whole_fabric || link_end_leads(call->fabric, port, other) ||
		    !fabric_node_of(call->fabric, other)->present)
			report_link(call, port, other);
	}
}

struct busy_link {
	uint32_t port;
	double use;
};

static int compare_busiest_first(const void *first, const void *second)
{
	const struct busy_link *a = first, *b = second;

	return a->use != b->use ? COMPARE(b->use, a->use) : COMPARE(a->port, b->port);
}

static void report_busiest(struct call *call)
{
	VEC(struct busy_link) links = { 0 };
	struct target only = { NONE, NONE };

	if (!call_needs_view(call) ||
	    (call->request.operands.count && !call_find(call, call->request.operands.at[0], &only)))
		return;
	for (uint32_t port = 0; port < call->fabric->ports.count; port++) {
		if (only.node == NONE ? !link_is_led_by(call->fabric, port)
				      : call->fabric->ports.at[port].node != only.node)
			continue;
		if (only.port != NONE && port != only.port)
			continue;

		double use = counters_link_use(health_counters(call->console->health), port);

		if (use > 0)
			*vec_add(&links) = (struct busy_link){ port, use };
	}
	vec_sort(&links, compare_busiest_first);
	if (!links.count)
		report_say(&call->report, "No traffic has been counted.");
	report_table(&call->report, "links");
	for (uint32_t i = 0; i < MIN(links.count, BUSIEST_LINKS); i++)
		report_link(call, links.at[i].port, call->fabric->ports.at[links.at[i].port].peer);
	vec_free(&links);
}

void command_links(struct call *call)
{
	if (request_option(&call->request, "--jobs"))
		command_job_links(call);
	else if (request_option(&call->request, "--busiest"))
		report_busiest(call);
	else
		list(call, "links", report_links);
}
