/* The way of a multicast packet through the switches. */
#include "lab/device/delivery.h"
#include "lab/device/device.h"

bool lab_copies_to(const struct lab *lab, uint32_t port, uint16_t mlid)
{
	return lab->ports[port].state == LAB_ACTIVE &&
	       lab_multicast_route(lab, lab->fabric.ports.at[port].node, mlid,
				   port_number(lab, port));
}

bool lab_flood(const struct lab *lab, uint32_t port, uint16_t mlid, index_vec *receivers)
{
	const struct fabric *fabric = &lab->fabric;
	bool *seen = xcalloc(fabric->nodes.count, sizeof(*seen)), once = true;
	index_vec arrivals = { 0 };

	if (lab->ports[port].state == LAB_ACTIVE)
		vec_push(&arrivals, port_number(lab, port) ? port_peer(lab, port) : port);
	for (uint32_t i = 0; once && i < arrivals.count; i++) {
		uint32_t in = arrivals.at[i];
		const struct node *node = fabric_node_of(fabric, in);

		if (node->type != NODE_SWITCH) {
			vec_push(receivers, in);
			continue;
		}
		once = !seen[node - fabric->nodes.at];
		seen[node - fabric->nodes.at] = true;
		if (in != node->first_port && lab_copies_to(lab, node->first_port, mlid))
			vec_push(receivers, node->first_port);
		node_foreach_port(out, node)
			if (out != in && lab_copies_to(lab, out, mlid))
				vec_push(&arrivals, port_peer(lab, out));
	}
	vec_free(&arrivals);
	free(seen);
	return once;
}
