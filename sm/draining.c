#include "sm/draining.h"

#include "sm/changes.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "util/sets.h"

/* Each change to the drains has a number, which follows its routes to the switches. */
struct draining {
	struct sm *sm;
	uint64_t wanted, planned, published, routed;
};

const struct drains *sm_drains(const struct sm *sm)
{
	return drains_of(sm->core.state);
}

static bool forwards_to_a_host(const struct view *view, uint32_t port)
{
	const struct fabric *fabric = view->fabric;
	uint32_t row = fabric_node_of(fabric, port)->switch_index;

	vec_foreach(node, &fabric->switches) {
		node_foreach_port(exit, &fabric->nodes.at[*node]) {
			uint32_t host = fabric_host_at(fabric, exit);

			if (host != NONE &&
			    tables_lookup(view->tables, row, fabric->ports.at[host].lid) ==
				    fabric->ports.at[port].number)
				return true;
		}
	}
	return false;
}

/* The cable that a switch keeps for its own management leads to hosts in one direction only. */
bool sm_link_in_use(const struct sm *sm, uint32_t port)
{
	const struct fabric *fabric = sm->view.fabric;

	if (!fabric || port >= fabric->ports.count)
		return false;
	if (!fabric_is_trunk(fabric, port))
		return fabric_host_at(fabric, port) != NONE;
	return !fabric->ports.at[port].excluded && forwards_to_a_host(&sm->view, port) &&
	       forwards_to_a_host(&sm->view, fabric->ports.at[port].peer);
}

static bool end_in_use(const struct sm *sm, const struct place *end)
{
	struct port_span ports = drains_ports_of(&sm->subnet.fabric, end);

	for (uint32_t port = ports.first; port < ports.end; port++)
		if (sm_link_in_use(sm, port))
			return true;
	return false;
}

bool sm_drain_in_use(const struct sm *sm, const struct drain *drain)
{
	return end_in_use(sm, &drain->ends[0]) || end_in_use(sm, &drain->ends[1]);
}

static uint32_t *join_switches(const struct drains *drains, const struct fabric *fabric)
{
	uint32_t *pieces = sets_create(fabric->nodes.count);

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		const struct port *p = &fabric->ports.at[port];

		if (p->active && port < p->peer && fabric_is_trunk(fabric, port) &&
		    !drains_cover(drains, fabric, port))
			sets_join(pieces, p->node, fabric->ports.at[p->peer].node);
	}
	return pieces;
}

/*
 * How many host ports could not reach the largest group of hosts over trunks that are Active and
 * not drained. 'example' is one of them.
 */
static uint32_t count_stranded(const struct drains *drains, const struct fabric *fabric,
			       uint32_t *example)
{
	uint32_t *pieces = join_switches(drains, fabric);
	uint32_t *hosts = xcalloc(fabric->nodes.count, sizeof(*hosts));
	uint32_t largest = 0, total = 0;

	for (uint32_t i = 0; i < fabric->switches.count; i++) {
		uint32_t node = fabric->switches.at[i], piece = sets_find(pieces, node);

		node_foreach_port(port, &fabric->nodes.at[node]) {
			bool is_host = fabric_host_at(fabric, port) != NONE;

			hosts[piece] += is_host;
			total += is_host;
		}
		if (hosts[piece] > hosts[largest])
			largest = piece;
	}
	*example = NONE;
	for (uint32_t i = 0; i < fabric->switches.count && *example == NONE; i++)
		if (sets_find(pieces, fabric->switches.at[i]) != largest)
			*example = fabric_first_host(fabric, fabric->switches.at[i]);
	total -= total ? hosts[largest] : 0;
	free(pieces);
	free(hosts);
	return total;
}

static struct label drain_name(const struct sm *sm, const struct drain *drain)
{
	if (drain->ends[0].number)
		return names_place(sm->names, &drain->ends[0]);
	return names_place_node(sm->names, &drain->ends[0]);
}

/* Only a trunk, or a switch that has no hosts, has a way round it. */
static bool check_place(const struct sm *sm, const struct drain *drain, struct error *error)
{
	const struct fabric *fabric = &sm->subnet.fabric;
	const struct place *end = &drain->ends[0];
	uint32_t port = fabric_find_port(fabric, end->node_guid, end->number);

	if (port == NONE)
		return error_set(error, "%s is not in this subnet", drain_name(sm, drain).text);
	if (!fabric_on_switch(fabric, port))
		return error_set(error, "refused: %s is not a switch, and has no other way in",
				 names_place_node(sm->names, end).text);

	uint32_t far = fabric->ports.at[port].last_peer;

	if (!end->number)
		far = fabric_first_host(fabric, fabric->ports.at[port].node);
	else if (far == NONE)
		return error_set(error, "%s has no cable", drain_name(sm, drain).text);
	if (far == NONE || fabric_on_switch(fabric, far))
		return true;
	return error_as(error, ERROR_CONFLICT, "refused: draining %s would cut off %s%s",
			drain_name(sm, drain).text,
			names_node(sm->names, fabric_node_of(fabric, far)).text,
			end->number ? "" : ", and any other host on it");
}

static bool check_drains(const struct sm *sm, const struct drains *wanted,
			 const struct drain *added, struct error *error)
{
	const struct fabric *fabric = &sm->subnet.fabric;
	uint32_t example;

	if (drains_count(wanted) > MAX_DRAINS)
		return error_set(error, "there are %d drains already, which is the limit",
				 MAX_DRAINS);
	if (!sm->view.fabric)
		return true; /* a standby knows too little of the fabric to judge */
	if (!check_place(sm, added, error))
		return false;

	uint32_t before = count_stranded(sm_drains(sm), fabric, &example);
	uint32_t after = count_stranded(wanted, fabric, &example);

	if (after <= before)
		return true;
	return error_as(error, ERROR_CONFLICT,
			"refused: draining %s would cut off %u host port%s, such as %s",
			drain_name(sm, added).text, after, text_plural(after),
			names_node(sm->names, fabric_node_of(fabric, example)).text);
}

bool sm_drain(struct sm *sm, uint64_t node_guid, unsigned number, struct error *error)
{
	struct drain drain = { .ends[0] = { .node_guid = node_guid, .number = number },
			       .date = env_date(sm->env) };
	struct change change = { 0 };
	struct buffer asked = { 0 };

	if (!node_guid || number > MAX_PORTS)
		return error_as(error, ERROR_NOT_FOUND, "there is no such switch port");
	if (!changes_may_store(sm->parts->changes, &drains_document, error))
		return false;
	if (sm->view.fabric)
		drain = drain_completed(&drain, &sm->subnet.fabric);

	bool is_new = !drains_find(sm_drains(sm), node_guid, number);
	struct drains *wanted = drains_edit(sm_drains(sm), NULL, is_new ? &drain : NULL);

	if (!check_drains(sm, wanted, &drain, error)) {
		drains_free(wanted);
		return false;
	}
	error_set(&change.note, "draining %s", drain_name(sm, &drain).text);
	drain_format(&drain, &asked);
	changes_propose(sm->parts->changes, change, &drains_document, wanted, asked.data);
	buffer_free(&asked);
	return true;
}

bool sm_undrain(struct sm *sm, uint64_t node_guid, unsigned number, struct error *error)
{
	const struct drain *stored = drains_find(sm_drains(sm), node_guid, number);
	struct change change = { 0 };

	if (!changes_may_store(sm->parts->changes, &drains_document, error))
		return false;
	if (!stored)
		return error_as(error, ERROR_NOT_FOUND,
				"port %u of 0x%016" PRIx64 " is not drained", number, node_guid);

	struct drain drain = drain_completed(stored, &sm->subnet.fabric);

	error_set(&change.note, "no longer draining %s", drain_name(sm, &drain).text);
	changes_propose(sm->parts->changes, change, &drains_document,
			drains_edit(sm_drains(sm), stored, NULL), NULL);
	return true;
}

void draining_note_change(struct draining *draining)
{
	draining->wanted++;
	if (draining->sm->state == SM_MASTER)
		agenda_request_round(draining->sm->core.agenda);
}

void draining_note_snapshot(struct draining *draining)
{
	draining->planned = draining->wanted;
}

void draining_note_published(struct draining *draining)
{
	draining->published = draining->planned;
}

bool sm_drains_are_routed(const struct sm *sm)
{
	return sm->parts->draining->routed == sm->parts->draining->wanted;
}

void draining_note_routed(struct draining *draining)
{
	struct sm *sm = draining->sm;
	const struct drains *drains = sm_drains(sm);
	uint32_t in_use = 0;

	draining->routed = draining->published;
	if (!sm_drains_are_routed(sm))
		return;
	for (uint32_t i = 0; i < drains_count(drains); i++)
		in_use += sm_drain_in_use(sm, drains_at(drains, i));
	if (in_use > sm->stats.drains_in_use)
		journal_log(sm->core.journal, LOG_WARNING,
			    "a drained cable or switch carries traffic, since some hosts have no "
			    "other way; see \"ibsmctl drains\"");
	sm->stats.drains_in_use = in_use;
}

void draining_start(struct draining *draining)
{
	uint32_t count = drains_count(sm_drains(draining->sm));

	if (count)
		journal_log(draining->sm->core.journal, LOG_INFO, "%u stored drain%s in force",
			    count, count == 1 ? " is" : "s are");
}

struct draining *draining_create(struct sm *sm)
{
	struct draining *draining = xmalloc(sizeof(*draining));

	*draining = (struct draining){ .sm = sm };
	return draining;
}

void draining_destroy(struct draining *draining)
{
	free(draining);
}
