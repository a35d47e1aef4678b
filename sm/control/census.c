#include "sm/control/census.h"

#include "fabric/link_ends.h"

static void count_port(struct census *census, const struct core *core, uint32_t index)
{
	const struct fabric *fabric = live_fabric(core);
	const struct port *port = &fabric->ports.at[index];

	if (port->lid && fabric_is_attached(fabric, index))
		census->lids += 1U << port->lmc;
	if (port->peer == NONE)
		return;
	if (!fabric_on_switch(fabric, index)) {
		census->host_ports++;
		census->aggregation_nodes += fabric_host_at(fabric, port->peer) == NONE;
		census->host_ports_in_service += assignment_of(core, index)->in_service;
	}
	if (link_end_leads(fabric, index, port->peer)) {
		census->links++;
		census->links_active += port->active;
	}
}

struct census census_take(const struct core *core)
{
	const struct subnet *subnet = core->subnet;
	struct census census = { 0 };

	vec_foreach(node, &subnet->fabric.switches)
		census.switches += subnet->fabric.nodes.at[*node].present;
	for (uint32_t port = 0; port < subnet->fabric.ports.count; port++)
		count_port(&census, core, port);
	return census;
}
