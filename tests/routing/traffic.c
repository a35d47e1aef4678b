/* The judge's own measures of balance. They walk the fabric and its tables, and not a graph. */
#include "tests/routing/fixture.h"

enum {
	FLOWS = 60000, /* in all rounds together */
};

static index_vec find_hosts(const struct fabric *fabric)
{
	index_vec hosts = { 0 };

	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (!fabric_on_switch(fabric, port) && fabric->ports.at[port].lid &&
		    fabric->ports.at[port].peer != NONE)
			vec_push(&hosts, port);
	return hosts;
}

/* The ports by which a packet leaves each node, from one host to another. */
static void walk(const struct routing_fixture *fixture, uint32_t from, uint32_t to,
		 index_vec *exits)
{
	const struct fabric *fabric = &fixture->net.fabric;

	exits->count = 0;
	vec_push(exits, from);
	for (uint32_t in = fabric->ports.at[from].peer; in != to;) {
		const struct node *node = fabric_node_of(fabric, in);
		unsigned entry = tables_lookup(&fixture->net.installed, node->switch_index,
					       fabric->ports.at[to].lid);

		assert_in_range(entry, 1, node->port_count);
		assert_in_range(exits->count, 1, fabric->switches.count);
		vec_push(exits, node->first_port + entry);
		in = fabric->ports.at[node->first_port + entry].peer;
		assert_int_not_equal(in, NONE);
	}
}

uint32_t fixture_routes_through(const struct routing_fixture *fixture, uint32_t port)
{
	index_vec hosts = find_hosts(&fixture->net.fabric), exits = { 0 };
	uint32_t count = 0;

	vec_foreach(from, &hosts) {
		vec_foreach(to, &hosts) {
			walk(fixture, *from, *to, &exits);
			vec_foreach(exit, &exits)
				count += *exit == port;
		}
	}
	vec_free(&hosts);
	vec_free(&exits);
	return count;
}

static double rate_of(const struct routing_fixture *fixture, uint32_t port)
{
	return link_rate_payload(fixture->net.fabric.ports.at[port].rate);
}

/* Each host sends to the next in the list, and the last to the first. */
static double mean_share(const struct routing_fixture *fixture, const index_vec *ring)
{
	uint32_t *flows = xcalloc(fixture->net.fabric.ports.count, sizeof(*flows));
	index_vec exits = { 0 };
	double sum = 0;

	for (uint32_t i = 0; i < ring->count; i++) {
		walk(fixture, ring->at[i], ring->at[(i + 1) % ring->count], &exits);
		vec_foreach(exit, &exits)
			flows[*exit]++;
	}
	for (uint32_t i = 0; i < ring->count; i++) {
		uint32_t from = ring->at[i], to = ring->at[(i + 1) % ring->count];
		double line = MIN(rate_of(fixture, from), rate_of(fixture, to)), got = line;

		walk(fixture, from, to, &exits);
		vec_foreach(exit, &exits)
			got = MIN(got, rate_of(fixture, *exit) / flows[*exit]);
		sum += got / line;
	}
	vec_free(&exits);
	free(flows);
	return sum / ring->count;
}

double fixture_bandwidth(const struct routing_fixture *fixture)
{
	index_vec ring = find_hosts(&fixture->net.fabric);
	uint32_t rounds = DIV_ROUND_UP(FLOWS, MAX(ring.count, 1));
	struct rng rng = { FLOWS };
	double sum = 0;

	assert_true(ring.count > 1);
	for (uint32_t round = 0; round < rounds; round++) {
		for (uint32_t left = ring.count; left > 1; left--) {
			uint32_t pick = rng_below(&rng, left), host = ring.at[pick];

			ring.at[pick] = ring.at[left - 1];
			ring.at[left - 1] = host;
		}
		sum += mean_share(fixture, &ring);
	}
	vec_free(&ring);
	return sum / rounds;
}
