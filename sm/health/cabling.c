#include "sm/health/cabling.h"

#include "fabric/link_ends.h"
#include "util/hash.h"

enum {
	AMBIGUOUS = NONE - 1
};

struct comparison {
	const struct fabric *saved, *live;
	uint32_t *match;  /* by saved node: the live one, or NONE */
	bool *spoken_for; /* by live port: its link is as saved, or has been reported */
	bool *is_missed;  /* by saved node: it has been reported */
	struct findings *findings;
};

static uint64_t description_key(const struct node *node)
{
	return hash_bytes(node->description, strlen(node->description)) + node->type;
}

static uint32_t present_node(const struct fabric *fabric, uint64_t guid)
{
	uint32_t node = map_get(&fabric->node_by_guid, guid);

	return node != NONE && fabric->nodes.at[node].present ? node : NONE;
}

/* Indexes by description the nodes of one fabric that the other lacks. */
static void index_strangers(const struct fabric *fabric, const struct fabric *other,
			    struct map *index)
{
	for (uint32_t i = 0; i < fabric->nodes.count; i++) {
		const struct node *node = &fabric->nodes.at[i];

		if (!node->present || !node->description[0] ||
		    present_node(other, node->guid) != NONE)
			continue;

		uint64_t key = description_key(node);

		map_put(index, key, map_get(index, key) == NONE ? i : AMBIGUOUS);
	}
}

static uint32_t *match_nodes(const struct fabric *saved, const struct fabric *live)
{
	uint32_t *match = xcalloc(saved->nodes.count, sizeof(*match));
	struct map gone = { 0 }, new = { 0 };

	for (uint32_t node = 0; node < saved->nodes.count; node++)
		match[node] = present_node(live, saved->nodes.at[node].guid);
	index_strangers(saved, live, &gone);
	index_strangers(live, saved, &new);
	map_foreach(slot, &gone) {
		uint32_t replacement = map_get(&new, slot->key);

		if (slot->value != AMBIGUOUS && replacement != AMBIGUOUS)
			match[slot->value] = replacement;
	}
	map_free(&gone);
	map_free(&new);
	return match;
}

/* The live port that stands where a saved one did, or NONE. */
static uint32_t live_port(const struct comparison *comparison, uint32_t saved_port)
{
	const struct port *port = &comparison->saved->ports.at[saved_port];
	uint32_t node = comparison->match[port->node];

	if (node == NONE || port->number > comparison->live->nodes.at[node].port_count)
		return NONE;
	return fabric_port(comparison->live, node, port->number);
}

static uint32_t live_peer(const struct comparison *comparison, uint32_t port)
{
	return port == NONE ? NONE : comparison->live->ports.at[port].peer;
}

static void compare_rates(const struct comparison *comparison, uint32_t saved_port, uint32_t port)
{
	struct link_rate then = comparison->saved->ports.at[saved_port].rate;
	struct link_rate now = comparison->live->ports.at[port].rate;

	if (!now.width || link_rate_nominal(now) >= link_rate_nominal(then))
		return;
	findings_add(comparison->findings, comparison->live, port, PROBLEM_SLOWER, SEVERITY_INFO)
		->detail = text_label("runs at %s; the saved topology has %s",
				      link_rate_name(now).text, link_rate_name(then).text);
}

static void report_miscabled(const struct comparison *comparison, uint32_t port, uint32_t expected)
{
	struct finding *finding = findings_add(comparison->findings, comparison->live, port,
					       PROBLEM_MISCABLED, SEVERITY_WARNING);

	finding->expected = place_of(comparison->saved, expected);

	/*
	 * If the node that is there has taken the expected one's name, that is the thing to show.
	 */
	if (strcmp(finding->expected.description, finding->peer.description) != 0)
		place_rename(&finding->expected, comparison->live);
	finding->detail = text_label("should lead to");
}

static void report_missing(const struct comparison *comparison, uint32_t saved_port)
{
	struct finding *finding = findings_add(comparison->findings, comparison->saved, saved_port,
					       PROBLEM_MISSING, SEVERITY_WARNING);

	place_rename(&finding->port, comparison->live);
	place_rename(&finding->peer, comparison->live);
	finding->detail = text_label("is in the saved topology, but not in the fabric");
}

/* A switch that is missing is one finding. False if the port is on no such switch. */
static bool report_missing_switch(const struct comparison *comparison, uint32_t saved_port)
{
	const struct fabric *saved = comparison->saved;
	uint32_t node = saved->ports.at[saved_port].node;

	if (!fabric_on_switch(saved, saved_port) || comparison->match[node] != NONE)
		return false;
	if (!comparison->is_missed[node])
		report_missing(comparison, saved->nodes.at[node].first_port);
	comparison->is_missed[node] = true;
	return true;
}

static void compare_link(const struct comparison *comparison, uint32_t saved_a, uint32_t saved_b)
{
	uint32_t a = live_port(comparison, saved_a), b = live_port(comparison, saved_b);
	uint32_t linked = live_peer(comparison, a) != NONE ? a : b;
	uint32_t peer = live_peer(comparison, linked);

	if (peer == NONE) {
		bool lacks_a = report_missing_switch(comparison, saved_a);
		bool lacks_b = report_missing_switch(comparison, saved_b);

		if (!lacks_a && !lacks_b)
			report_missing(comparison, saved_a);
		return;
	}
	comparison->spoken_for[linked] = comparison->spoken_for[peer] = true;
	if (linked == a && peer == b)
		compare_rates(comparison, saved_a, a);
	else
		report_miscabled(comparison, linked, linked == a ? saved_b : saved_a);
}

void cabling_compare(const struct fabric *saved, const struct fabric *live,
		     struct findings *findings)
{
	struct comparison comparison = {
		.saved = saved,
		.live = live,
		.match = match_nodes(saved, live),
		.spoken_for = xcalloc(live->ports.count, sizeof(bool)),
		.is_missed = xcalloc(saved->nodes.count, sizeof(bool)),
		.findings = findings,
	};

	for (uint32_t port = 0; port < saved->ports.count; port++)
		if (link_is_led_by(saved, port))
			compare_link(&comparison, port, saved->ports.at[port].peer);
	for (uint32_t port = 0; port < live->ports.count; port++)
		if (link_is_led_by(live, port) && !comparison.spoken_for[port])
			findings_add(findings, live, port, PROBLEM_UNEXPECTED, SEVERITY_INFO)
				->detail = text_label("is not in the saved topology");
	free(comparison.match);
	free(comparison.is_missed);
	free(comparison.spoken_for);
}
