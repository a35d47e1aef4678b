#include "sm/control/census.h"

#include "fabric/link_ends.h"

static void count_port(struct census *census, const struct subnet *subnet, uint32_t index)
{
	const struct fabric *fabric = &subnet->fabric;
	const struct port *port = &fabric->ports.at[index];

	if (port->lid && fabric_is_attached(fabric, index))
		census->lids += 1U << port->lmc;
	if (port->peer == NONE)
		return;
	if (!fabric_on_switch(fabric, index)) {
		census->host_ports++;
		census->host_ports_in_service += subnet->ports.at[index].in_service;
	}
	if (link_end_leads(fabric, index, port->peer)) {
		census->links++;
		census->links_active += port->active;
	}
}

struct census census_take(const struct subnet *subnet)
{
	struct census census = { 0 };

	vec_foreach(node, &subnet->fabric.switches)
		census.switches += subnet->fabric.nodes.at[*node].present;
	for (uint32_t port = 0; port < subnet->fabric.ports.count; port++)
		count_port(&census, subnet, port);
	return census;
}
