/* Passing what was stored for a switch or an adapter on to the one that has taken its place. */
#include "sm/changes.h"
#include "sm/program/lids.h"
#include "sm/state/additions.h"
#include "sm/state/leases.h"
#include "sm/subnet/agenda.h"
#include "util/hash.h"

/* The documents that an operator has filled. Each writes a GUID as 0x and sixteen digits. */
static const struct state_document *const heritable[] = { &additions_document, &drains_document,
							  &disabled_document };

struct succession {
	const struct roster_node *old;
	const struct node *new;
	const struct fabric *fabric;
};

static bool swap_guid(char *line, uint64_t old, uint64_t new)
{
	struct label from = text_label("0x%016" PRIx64, old), to = text_label("0x%016" PRIx64, new);
	bool has_swapped = false;

	if (!old || !new || old == new)
		return false;
	for (char *at = line; (at = strstr(at, from.text)); at++) {
		memcpy(at, to.text, strlen(to.text));
		has_swapped = true;
	}
	return has_swapped;
}

static bool swap_guids(const struct succession *succession, char *line)
{
	const struct roster_node *old = succession->old;
	const struct port *ports = succession->fabric->ports.at + succession->new->first_port;
	bool has_swapped = false;

	for (unsigned number = 0;
	     number < old->ports.count && number <= succession->new->port_count; number++)
		has_swapped |= swap_guid(line, old->ports.at[number].guid, ports[number].guid);
	return swap_guid(line, old->guid, succession->new->guid) || has_swapped;
}

static uint64_t hash_key(const struct state_document *document, const char *line)
{
	struct span key = ledger_key_of(document, line);

	return hash_bytes(key.text, key.length);
}

/* NULL if the document does not name the old node. What the new one has already stands. */
static void *pass_on(const struct succession *succession, const struct state *state,
		     const struct state_document *document)
{
	void *value = document->create();
	VEC(char *) swapped = { 0 };
	struct buffer text = { 0 };
	struct map keys = { 0 };

	document->format(state_value(state, document), &text);
	for (char *cursor = text.data, *line; cursor && (line = text_next_line(&cursor));) {
		if (swap_guids(succession, line)) {
			vec_push(&swapped, line);
			continue;
		}
		map_put(&keys, hash_key(document, line), true);
		document->parse_line(value, line);
	}
	vec_foreach(line, &swapped)
		if (map_get(&keys, hash_key(document, *line)) == NONE)
			document->parse_line(value, *line);
	if (!swapped.count) {
		document->destroy(value);
		value = NULL;
	}
	vec_free(&swapped);
	buffer_free(&text);
	map_free(&keys);
	return value;
}

static void pass_on_lids(struct sm *sm, const struct succession *succession)
{
	const struct roster_node *old = succession->old;

	for (unsigned number = 0;
	     number < old->ports.count && number <= succession->new->port_count; number++) {
		struct lease lease =
			leases_find(leases_of(sm->core.state), old->ports.at[number].guid);

		if (lease.lid)
			lids_bequeath(sm->parts->program->lids,
				      succession->new->first_port + number, lease.lid);
	}
	agenda_request_round(sm->core.agenda);
}

static bool check(const struct succession *succession, struct error *error)
{
	if (!succession->old || roster_present_as(succession->old, succession->fabric) != NONE)
		return error_as(error, ERROR_CONFLICT, "the old node must be one that is missing");
	if (!succession->new || !succession->new->present)
		return error_as(error, ERROR_CONFLICT, "the new node must be in the fabric");
	return succession->old->type == succession->new->type ||
	       error_as(error, ERROR_INVALID,
			"only a switch replaces a switch, and an adapter an adapter");
}

bool sm_replace(struct sm *sm, uint64_t old_guid, uint64_t new_guid, struct error *error)
{
	const struct fabric *fabric = &sm->subnet.fabric;
	uint32_t index = map_get(&fabric->node_by_guid, new_guid);
	struct succession succession = { roster_find(roster_of(sm->core.state), old_guid),
					 index == NONE ? NULL : &fabric->nodes.at[index], fabric };
	struct change change = { 0 };

	if (!check(&succession, error))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(heritable); i++) {
		if (!changes_may_store(sm->parts->changes, heritable[i], error))
			return false;

		void *value = pass_on(&succession, sm->core.state, heritable[i]);

		if (!value)
			continue;
		change.recomposes = heritable[i] == &additions_document;
		error_set(&change.note, "passing the %s of 0x%016" PRIx64 " on to 0x%016" PRIx64,
			  heritable[i]->name, old_guid, new_guid);
		changes_propose(sm->parts->changes, change, heritable[i], value, NULL);
		return true;
	}
	pass_on_lids(sm, &succession);

	struct roster *roster = roster_copy(roster_of(sm->core.state));

	roster_retire_node(roster, roster_find(roster, old_guid));
	error_set(&change.note, "%s (0x%016" PRIx64 ") replaces 0x%016" PRIx64,
		  succession.new->description, new_guid, old_guid);
	changes_propose(sm->parts->changes, change, &roster_document, roster, NULL);
	return true;
}
