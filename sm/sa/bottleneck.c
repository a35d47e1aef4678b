#include "sm/sa/bottleneck.h"

#include "sm/sa/state.h"

enum {
	FASTEST_RATE = 26,
	PORTS_PER_PATH = 32, /* that can be surveyed in the time that it takes to follow one */
	/* How much of the tables to scan in one go on the loop: about a millisecond's worth. */
	MAX_SCANNED_ENTRIES = 1 << 20,
};

struct lid_bottleneck {
	uint32_t port; /* the host port that has the LID, if it is cabled to a switch; or NONE */
	struct bottleneck link;	  /* its cable, both ways */
	struct bottleneck trunks; /* no trunk that leads to it is narrower */
};

static const struct bottleneck unlimited = { MTU_4096, FASTEST_RATE, 0 };

static struct bottleneck narrower(struct bottleneck a, struct bottleneck b)
{
	return (struct bottleneck){ MIN(a.mtu, b.mtu),
				    a.rate == b.rate ? a.rate : rate_code_min(a.rate, b.rate),
				    a.dropped_levels | b.dropped_levels };
}

static bool narrows(struct bottleneck other, struct bottleneck least)
{
	struct bottleneck both = narrower(other, least);

	return both.mtu != least.mtu || both.rate != least.rate ||
	       both.dropped_levels != least.dropped_levels;
}

enum {
	MAX_LINK_WIDTH = 12
};

struct bottlenecks {
	uint8_t rates[MAX_LINK_WIDTH + 1][SPEED_XDR + 1]; /* the code of each link rate */
	uint16_t dropped_levels[ROLE_COUNT][MAX_DATA_VLS + 1];
	VEC(struct lid_bottleneck) by_lid; /* empty when it has to be worked out again */
	uint32_t followed;		   /* paths since it was emptied */
};

struct bottlenecks *bottlenecks_create(void)
{
	return xcalloc(1, sizeof(struct bottlenecks));
}

void bottleneck_forget(struct sa *sa)
{
	vec_free(&sa->bottlenecks->by_lid);
	sa->bottlenecks->followed = 0;
}

void bottleneck_configure(struct sa *sa)
{
	for (unsigned width = 1; width <= MAX_LINK_WIDTH; width++)
		for (unsigned speed = 0; speed <= SPEED_XDR; speed++)
			sa->bottlenecks->rates[width][speed] = rate_code_of_nominal(
				link_rate_nominal((struct link_rate){ width, speed }));
	for (unsigned role = 0; role < ROLE_COUNT; role++) {
		for (unsigned vls = 0; vls <= MAX_DATA_VLS; vls++) {
			struct port_shape shape = { role, vls, MAX_ARBITRATION_ENTRIES,
						    MAX_ARBITRATION_ENTRIES, MTU_4096 };
			uint16_t *dropped = &sa->bottlenecks->dropped_levels[role][vls];
			struct vl_tables tables;
			struct error warning;

			*dropped = 0;
			if (vls != vls_of_code(vls_code(vls)))
				continue;
			vls_compile(sa->sm->config->qos, &shape, &tables, &warning);
			for (unsigned sl = 0; tables.has_sl2vl && sl < SL_COUNT; sl++)
				*dropped |= (tables.sl2vl[sl] == DROP_VL) << sl;
		}
	}
	bottleneck_forget(sa);
}

uint8_t bottleneck_port_mtu(const struct subnet *subnet, uint32_t port)
{
	uint8_t mtu = subnet->fabric.ports.at[port].mtu;

	/* Port 0 of a switch has no link to agree one for. */
	if (!mtu)
		mtu = subnet_port_field(subnet, port, IB_PORT_MTU_CAP_F);
	return mtu_bytes(mtu) ? mtu : MTU_256;
}

uint8_t bottleneck_port_rate(const struct subnet *subnet, uint32_t port)
{
	struct link_rate rate = subnet->fabric.ports.at[port].rate;

	return rate_code_of_nominal(
		link_rate_nominal(rate.width ? rate : subnet_best_rate(subnet, port)));
}

void bottleneck_cap(const struct config *config, const struct traffic_terms *terms, uint8_t *mtu,
		    uint8_t *rate)
{
	if (terms->mtu_limit)
		*mtu = MIN(*mtu, terms->mtu_limit);
	if (terms->rate_limit)
		*rate = rate_code_min(*rate, terms->rate_limit);
	if (config->max_rate)
		*rate = rate_code_min(*rate, config->max_rate);
}

/* The view says which links a route takes; the live fabric knows best what they can carry. */
static struct bottleneck of_port(const struct sa *sa, uint32_t index)
{
	const struct subnet *subnet = &sa->sm->subnet;
	const struct port *port = &subnet->fabric.ports.at[index];
	enum port_role role = subnet_port_role(subnet, index);
	struct bottleneck own = unlimited;

	own.mtu = bottleneck_port_mtu(subnet, index);
	if (port->number) {
		own.rate = port->rate.width
				   ? sa->bottlenecks->rates[port->rate.width][port->rate.speed]
				   : bottleneck_port_rate(subnet, index);
		own.dropped_levels =
			sa->bottlenecks->dropped_levels[role][MIN(port->vls, MAX_DATA_VLS)];
	}
	return own;
}

static bool follow(const struct sa *sa, uint32_t from, uint32_t to, uint16_t lid,
		   struct bottleneck *least)
{
	const struct view *view = &sa->sm->view;
	struct route route;

	if (from >= view->fabric->ports.count ||
	    !tables_trace(view->tables, view->fabric, from, lid, &route) || route.end != to)
		return false;
	for (uint32_t hop = 0; hop < route.count; hop++)
		*least = narrower(*least, of_port(sa, route.ports[hop]));
	return true;
}

/* Notes the host ports, and returns a bottleneck that no host's link is wider than. */
static struct bottleneck note_hosts(struct sa *sa)
{
	const struct fabric *fabric = sa->sm->view.fabric;
	struct bottleneck widest = { MTU_256, rate_code_of_rank(1), UINT16_MAX };

	for (uint32_t index = 0; index < fabric->ports.count; index++) {
		const struct port *port = &fabric->ports.at[index];

		if (!port->lid || port->peer == NONE || !fabric_on_switch(fabric, port->peer))
			continue;

		struct bottleneck link = narrower(of_port(sa, index), of_port(sa, port->peer));
		uint32_t end = MIN(port->lid + (1U << port->lmc), sa->bottlenecks->by_lid.count);

		for (uint32_t lid = port->lid; lid < end; lid++)
			sa->bottlenecks->by_lid.at[lid] =
				(struct lid_bottleneck){ index, link, unlimited };
		widest.mtu = MAX(widest.mtu, link.mtu);
		if (rate_code_min(widest.rate, link.rate) == widest.rate)
			widest.rate = link.rate;
		widest.dropped_levels &= link.dropped_levels;
	}
	return widest;
}

/* Finds each trunk of a switch that could narrow a path. Returns the narrowest of them all. */
static struct bottleneck find_weak_trunks(const struct sa *sa, const struct node *node,
					  struct bottleneck widest, struct bottleneck *by_number)
{
	struct bottleneck weakest = unlimited;

	for (unsigned number = 0; number <= NO_ROUTE; number++)
		by_number[number] = unlimited;
	node_foreach_port(port, node) {
		if (!fabric_is_trunk(sa->sm->view.fabric, port) ||
		    !narrows(of_port(sa, port), widest))
			continue;
		by_number[port - node->first_port] = of_port(sa, port);
		weakest = narrower(weakest, of_port(sa, port));
	}
	return weakest;
}

static void survey(struct sa *sa)
{
	const struct view *view = &sa->sm->view;
	uint32_t lid_count = tables_lid_count(view->tables), scanned = 0;
	struct bottleneck anywhere = unlimited, by_number[NO_ROUTE + 1];

	for (uint32_t lid = 0; lid < lid_count; lid++)
		vec_add(&sa->bottlenecks->by_lid)->port = NONE;

	struct lid_bottleneck *by_lid = sa->bottlenecks->by_lid.at;
	struct bottleneck widest = note_hosts(sa);

	for (uint32_t row = 0; row < view->fabric->switches.count; row++) {
		const struct node *node = &view->fabric->nodes.at[view->fabric->switches.at[row]];
		const uint8_t *entries = tables_row(view->tables, row);
		struct bottleneck weakest = find_weak_trunks(sa, node, widest, by_number);

		if (!narrows(weakest, widest))
			continue;
		if (scanned > MAX_SCANNED_ENTRIES) {
			anywhere = narrower(anywhere, weakest);
			continue;
		}
		scanned += lid_count;
		for (uint32_t lid = 0; lid < lid_count; lid++)
			if (memcmp(&by_number[entries[lid]], &unlimited, sizeof(unlimited)) != 0)
				by_lid[lid].trunks =
					narrower(by_lid[lid].trunks, by_number[entries[lid]]);
	}
	for (uint32_t lid = 0; lid < lid_count; lid++)
		by_lid[lid].trunks = narrower(by_lid[lid].trunks, anywhere);
}

/* A view is verified to have a route between any two of its ports. */
static bool hosts_are_narrowest(struct sa *sa, uint32_t source, uint16_t slid, uint32_t destination,
				uint16_t dlid, struct bottleneck *least)
{
	/* Until then, links are still being given their MTUs and VLs. */
	if (!trees_are_routed(sa->sm->trees) || source == destination)
		return false;
	/* A survey pays only once following routes has cost as much. */
	if (!sa->bottlenecks->by_lid.count &&
	    ++sa->bottlenecks->followed > sa->sm->view.fabric->ports.count / PORTS_PER_PATH)
		survey(sa);
	if (MAX(slid, dlid) >= sa->bottlenecks->by_lid.count)
		return false;

	const struct lid_bottleneck *from = &sa->bottlenecks->by_lid.at[slid];
	const struct lid_bottleneck *to = &sa->bottlenecks->by_lid.at[dlid];

	*least = narrower(from->link, to->link);
	return from->port == source && to->port == destination &&
	       !narrows(narrower(from->trunks, to->trunks), *least);
}

enum reach bottleneck_between(struct sa *sa, uint32_t source, uint16_t slid, uint32_t destination,
			      uint16_t dlid, struct bottleneck *least)
{
	if (hosts_are_narrowest(sa, source, slid, destination, dlid, least))
		return REACH_BOTH_WAYS;
	*least = unlimited;
	least->mtu = bottleneck_port_mtu(&sa->sm->subnet, source);
	if (source == destination)
		least->rate = bottleneck_port_rate(&sa->sm->subnet, source);
	if (!follow(sa, source, destination, dlid, least))
		return REACH_NONE;
	return follow(sa, destination, source, slid, least) ? REACH_BOTH_WAYS : REACH_ONE_WAY;
}
