#include "tests/sm/random/postconditions.h"

#include "util/sets.h"

enum {
	GENTLE_FAULTS = 3
};

static bool is_master(const struct testbed_manager *manager)
{
	return manager->sm && manager->sm->state == SM_MASTER;
}

/* The manager's index for a port of the lab, or NONE. */
static uint32_t believed(const struct fabric *belief, const struct fabric *truth, uint32_t port)
{
	uint32_t node = map_get(&belief->node_by_guid, fabric_node_of(truth, port)->guid);

	if (node == NONE || !belief->nodes.at[node].present)
		return NONE;
	return fabric_port(belief, node, truth->ports.at[port].number);
}

static bool knows_links(const struct testbed_manager *manager, struct error *error)
{
	const struct lab *lab = manager->bed->lab;
	const struct fabric *truth = &lab->fabric, *belief = &manager->sm->subnet.fabric;

	for (uint32_t port = 0; port < truth->ports.count; port++) {
		uint32_t near = believed(belief, truth, port), peer = truth->ports.at[port].peer;
		bool is_up = peer != NONE && lab->ports[port].state != LAB_DOWN;

		if (near == NONE)
			continue;

		const struct port *known = &belief->ports.at[near];

		if (known->peer != (is_up ? believed(belief, truth, peer) : NONE) ||
		    (is_up &&
		     memcmp(&known->rate, &lab->ports[port].rate, sizeof(known->rate)) != 0))
			return error_set(error, "the master at %s is wrong about the link of %s",
					 fabric_port_name(truth, manager->host->port).text,
					 fabric_port_name(truth, port).text);
	}
	return true;
}

bool postcondition_is_known(struct testbed *bed, struct error *error)
{
	vec_foreach(each, &bed->managers)
		if (is_master(*each) && !knows_links(*each, error))
			return false;
	return true;
}

bool postcondition_sweeps_quietly(struct testbed *bed, struct error *error)
{
	struct lab_stats before = bed->lab->stats;

	vec_foreach(each, &bed->managers)
		if (is_master(*each))
			sm_sweep((*each)->sm);
	if (!testbed_try_settle(bed, MINUTE, error))
		return false;
	return (bed->lab->stats.lft_writes == before.lft_writes &&
		bed->lab->stats.mft_writes == before.mft_writes) ||
	       error_set(error, "a further sweep wrote to the tables");
}

static void join_broadcast(struct testbed *bed, struct members *members)
{
	struct lab *lab = bed->lab;
	uint32_t sm_port = testbed_master(bed)->host->port;

	vec_foreach(node, &lab->fabric.nodes) {
		uint32_t port = node->first_port + 1;

		if (node->type == NODE_ADAPTER &&
		    lab_reach(lab, port, lab_lid(lab, sm_port)) == sm_port)
			members_join(members, port, MEMBERS_BROADCAST);
	}
}

static bool is_whole_without(const struct lab *lab, uint32_t trunk)
{
	const struct port *ports = lab->fabric.ports.at;
	uint32_t *pieces = sets_create(lab->fabric.nodes.count);

	for (uint32_t port = 0; port < lab->fabric.ports.count; port++)
		if (ports[port].peer != NONE && lab->ports[port].state == LAB_ACTIVE &&
		    port != trunk && ports[port].peer != trunk)
			sets_join(pieces, ports[port].node, ports[ports[port].peer].node);

	bool whole = !sets_join(pieces, ports[trunk].node, ports[ports[trunk].peer].node);

	free(pieces);
	return whole;
}

bool postcondition_repairs_gently(struct testbed *bed, struct members *members, struct rng *rng,
				  struct error *error)
{
	struct lab *lab = bed->lab;
	bool good = true;

	members_rejoin(members);
	join_broadcast(bed, members);
	lab->watch_routes = LAB_WATCH_HOSTS;
	for (unsigned tries = 0, faults = 0; good && faults < GENTLE_FAULTS && tries < 100;
	     tries++) {
		uint32_t port = rng_below(rng, lab->fabric.ports.count);

		if (!fabric_is_trunk(&lab->fabric, port) || !is_whole_without(lab, port))
			continue;
		faults++;
		(lab->ports[port].unplugged ? lab_plug : lab_unplug)(lab, port);
		good = (testbed_try_settle(bed, HOUR, error) &&
			members_are_heard(members, error)) ||
		       error_prefix(error,
				    "once %s %s: ", fabric_port_name(&lab->fabric, port).text,
				    lab->ports[port].unplugged ? "failed" : "returned");
	}
	return good;
}
