#include "sm/multicast/inherited.h"

#include "util/sets.h"

static bool contains(const index_vec *ports, uint32_t port)
{
	return ports->count &&
	       bsearch(&port, ports->at, ports->count, sizeof(port), indices_compare) != NULL;
}

static bool is_in_use(const struct fabric *fabric, uint32_t port)
{
	return port < fabric->ports.count && fabric_is_attached(fabric, port);
}

/* The end port to which a switch port delivers, or NONE if it is a trunk. */
static uint32_t receiver_of(const struct fabric *fabric, uint32_t port)
{
	if (fabric_is_trunk(fabric, port))
		return NONE;
	return fabric->ports.at[port].number ? fabric->ports.at[port].peer : port;
}

static uint32_t switch_of(const struct fabric *fabric, uint32_t port)
{
	return fabric_node_of(fabric, port)->switch_index;
}

/* Joins the switches along the trunks. False if one is unused, one-way, or closes a loop. */
static bool join_switches(const struct fabric *fabric, const index_vec *ports, uint32_t *sets)
{
	vec_foreach(port, ports) {
		uint32_t peer = fabric->ports.at[*port].peer;

		if (!fabric_is_trunk(fabric, *port) || (peer < *port && contains(ports, peer)))
			continue;
		if (fabric->ports.at[*port].excluded || !contains(ports, peer) ||
		    !sets_join(sets, switch_of(fabric, *port), switch_of(fabric, peer)))
			return false;
	}
	return true;
}

static bool serves(const struct fabric *fabric, const index_vec *ports, uint32_t *sets,
		   const struct multicast_member *member)
{
	if (!fabric_is_attached(fabric, member->port))
		return true;

	uint32_t facing = fabric_on_switch(fabric, member->port)
				  ? member->port
				  : fabric->ports.at[member->port].peer;

	if (member->receives)
		return contains(ports, facing);
	return fabric_on_switch(fabric, facing) &&
	       sets_find(sets, switch_of(fabric, facing)) ==
		       sets_find(sets, switch_of(fabric, ports->at[0]));
}

static bool is_sound(const struct fabric *fabric, const index_vec *ports, const member_vec *members)
{
	uint32_t *sets = sets_create(fabric->switches.count);
	bool sound = join_switches(fabric, ports, sets);
	uint32_t root = sets_find(sets, switch_of(fabric, ports->at[0]));

	vec_foreach(port, ports)
		sound &= sets_find(sets, switch_of(fabric, *port)) == root;
	vec_foreach(member, members)
		sound &= serves(fabric, ports, sets, member);
	free(sets);
	return sound;
}

bool inherited_keep(const struct fabric *fabric, index_vec *found, const member_vec *members,
		    index_vec *ports)
{
	indices_sort_unique(found, 0); /* a switch may have been read twice */
	vec_foreach(port, found)
		if (is_in_use(fabric, *port))
			vec_push(ports, *port);
	if (ports->count && is_sound(fabric, ports, members))
		return true;
	ports->count = 0;
	return false;
}

/* A host that only sends leaves no mark but that its switch is on the tree. */
void inherited_add_members(const struct fabric *fabric, const index_vec *found, member_vec *members)
{
	uint32_t last_switch = NONE;

	vec_foreach(port, found) {
		if (*port >= fabric->ports.count)
			continue;

		uint32_t own_port = fabric_end_port(fabric, *port);
		uint32_t receiver = receiver_of(fabric, *port);

		if (receiver != NONE)
			*vec_add(members) = (struct multicast_member){ receiver, true };
		if (own_port != last_switch)
			*vec_add(members) = (struct multicast_member){ own_port, false };
		last_switch = own_port;
	}
}

bool inherited_within_partition(const struct core *core, const index_vec *found, uint16_t pkey)
{
	vec_foreach(port, found) {
		uint32_t receiver = receiver_of(live_fabric(core), *port);

		if (receiver == NONE || !assignment_of(core, receiver)->pkeys)
			continue;
		if (!assigned_key(assignment_of(core, receiver), pkey))
			return false;
	}
	return true;
}
