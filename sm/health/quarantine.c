#include "sm/health/quarantine.h"

#include "sm/health/findings.h"
#include "sm/state/holds.h"

#define SHORTEST_QUARANTINE (10 * MINUTE)

enum {
	CLEAN_READINGS = 3
};

static bool carries_routes(const struct sm *sm, uint32_t port)
{
	const struct fabric *fabric = &sm->subnet.fabric;

	return fabric->ports.at[port].active && !sm_held_until(sm, port) &&
	       !drains_cover(sm_drains(sm), fabric, port);
}

/* The roster also has the trunks that are down. */
static bool switch_can_spare(const struct sm *sm, uint32_t port)
{
	const struct fabric *fabric = &sm->subnet.fabric;
	const struct roster *roster = roster_of(sm->core.state);
	const struct node *live = fabric_node_of(fabric, port);
	const struct roster_node *node = roster_find(roster, live->guid);
	const struct roster_node *far =
		roster_find(roster, fabric_node_of(fabric, fabric->ports.at[port].peer)->guid);
	unsigned trunks = 0, left = 0;

	for (unsigned number = 1;
	     node && far && number < node->ports.count && number <= live->port_count; number++) {
		const struct roster_node *other = roster_far_end(roster, node, number);

		if (!other || other->type != NODE_SWITCH || other->level != far->level)
			continue;
		trunks++;
		left += live->first_port + number != port &&
			carries_routes(sm, live->first_port + number);
	}
	return left && 2 * left >= trunks;
}

static bool can_spare(const struct sm *sm, uint32_t port)
{
	return sm->config->hold_out && switch_can_spare(sm, port) &&
	       switch_can_spare(sm, sm->subnet.fabric.ports.at[port].peer);
}

static bool is_critical_and_rising(const struct sm *sm, uint32_t port, const uint64_t *rises)
{
	const struct error_record *record =
		error_log_find(error_log_of(sm->core.state), &sm->subnet.fabric, port);

	for (enum counter counter = 0; record && counter < ERROR_COUNTERS; counter++) {
		uint64_t before = error_record_count(record, counter, env_date(sm->env));

		if (rises[counter] && counter_shows_damage(counter) &&
		    severity_of_rise(counter, before) == SEVERITY_CRITICAL)
			return true;
	}
	return false;
}

void quarantine_consider(struct sm *sm, uint32_t port, const uint64_t *rises, usec_t interval)
{
	/* A new cable makes errors as it trains. */
	if (!fabric_is_trunk(&sm->subnet.fabric, port) || rises[COUNTER_LINK_DOWNS])
		return;
	if (is_critical_and_rising(sm, port, rises) && can_spare(sm, port))
		sm_hold_for_errors(sm, port, MAX(SHORTEST_QUARANTINE, CLEAN_READINGS * interval));
}

/* A port that must be released, or NONE. */
static uint32_t find_needed(const struct sm *sm)
{
	const struct fabric *fabric = &sm->subnet.fabric;
	const hold_vec *holds = holds_of(sm->core.state);

	vec_foreach(hold, holds) {
		uint32_t port = fabric_find_port(fabric, hold->node_guid, hold->number);

		if (port != NONE && sm_is_held_for_errors(sm, port) &&
		    fabric_is_trunk(fabric, port) && !can_spare(sm, port))
			return port;
	}
	return NONE;
}

void quarantine_review(struct sm *sm)
{
	for (uint32_t port; (port = find_needed(sm)) != NONE;) {
		struct place place = place_of(&sm->subnet.fabric, port);

		sm_log(sm, LOG_WARNING, "%s is no longer held out for its errors, since %s",
		       names_place(sm->names, &place).text,
		       sm->config->hold_out ? "too few other trunks are left" : "hold_out is off");
		sm_release_hold(sm, port);
	}
}
