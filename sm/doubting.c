#include "sm/doubting.h"

#include "sm/program/held_keys.h"
#include "sm/program/lft.h"
#include "sm/program/ports.h"
#include "sm/replication/replication.h"
#include "sm/state/additions.h"
#include "sm/state/doubts.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/role.h"

/* For a link to fail, for the peer to be asked again, and for a new link to open. */
#define LONGEST_WAIT (3 * SECOND)

enum verdict {
	VERDICT_NONE,
	VERDICT_WAITING,
	VERDICT_HOLDING,
};

struct doubting {
	struct sm *sm;
	uint16_t predecessor;
	struct map named; /* by each port that we have yet to write: the manager that it names */
	enum verdict verdict;
	usec_t waiting_until;
	struct key_difference difference; /* while holding */
};

struct doubting *doubting_create(struct sm *sm)
{
	struct doubting *doubting = xmalloc(sizeof(*doubting));

	*doubting = (struct doubting){ .sm = sm };
	return doubting;
}

void doubting_destroy(struct doubting *doubting)
{
	map_free(&doubting->named);
	free(doubting);
}

void doubting_restart(struct doubting *doubting, uint16_t predecessor)
{
	map_free(&doubting->named);
	doubting->predecessor = predecessor;
	doubting->verdict = VERDICT_NONE;
}

static bool is_ours(const struct core *core, uint32_t lid)
{
	return lid == assignment_of(core, own_port(core))->lid ||
	       lid == port_at(core, own_port(core))->lid;
}

static bool is_answered(const struct core *core, uint32_t lid)
{
	return lid != DOUBT_OF_NOBODY &&
	       (is_ours(core, lid) || replication_vouches_for(core->replication, lid));
}

static void doubt(struct doubting *doubting, uint32_t lid)
{
	const struct core *core = &doubting->sm->core;

	if (!is_unicast_lid(lid) || lid == doubting->predecessor || is_answered(core, lid) ||
	    doubts_include(core->state, lid))
		return;
	doubts_add(core->state, lid);
	doubting->verdict = VERDICT_NONE;
}

static bool bears_witness(const struct sm *sm, uint32_t port)
{
	const struct core *core = &sm->core;

	if (ports_target(sm->parts->program->ports, port) != TARGET_NONE ||
	    !is_attached(core, port) || !is_fresh(core, port))
		return false;
	if (is_port0(core, port))
		return !lft_top_is_foreign(core, port_at(core, port)->node);

	uint32_t facing = peer_of(core, port);

	return link_state_of(core, port) == LINK_ACTIVE && on_switch(core, facing) &&
	       !lft_top_is_foreign(core, port_at(core, facing)->node);
}

/* A port that cannot be written names its manager in every round, but is heard only once. */
static void hear_port(struct doubting *doubting, uint32_t port)
{
	uint32_t lid = port_field(&doubting->sm->core, port, IB_PORT_SMLID_F);

	if (!bears_witness(doubting->sm, port)) {
		map_remove(&doubting->named, port);
	} else if (map_get(&doubting->named, port) != lid) {
		map_put(&doubting->named, port, lid);
		doubt(doubting, lid);
	}
}

void doubting_look(struct doubting *doubting)
{
	struct sm *sm = doubting->sm;
	const struct core *core = &sm->core;

	for (uint32_t port = 0; port < port_count(core); port++)
		if (is_end_port(core, port))
			hear_port(doubting, port);
	if (agenda_has_settled(core->agenda))
		return;
	vec_foreach(peer, &sm->peers)
		if (replication_lacks_news(core->replication, peer))
			doubt(doubting, assignment_of(core, peer->port)->lid);
}

void doubting_review(struct doubting *doubting)
{
	const struct core *core = &doubting->sm->core;

	if (!role_is_master(core->role) || own_port(core) == NONE)
		return;
	/* A rival may have changed a host's keys, and be cut off before any switch names it. */
	vec_foreach(peer, &doubting->sm->peers)
		if (peer_state(peer) == SM_MASTER &&
		    replication_lacks_news(core->replication, peer))
			doubt(doubting, port_field(core, peer->port, IB_PORT_LID_F));
	for (uint32_t i = doubts_of(core->state)->count; i--;) {
		uint32_t lid = doubts_of(core->state)->at[i];

		if (is_answered(core, lid)) {
			doubts_remove(core->state, lid);
			agenda_wake(core->agenda);
			break; /* the list is a new one */
		}
	}
	if (!doubts_of(core->state)->count)
		doubting->verdict = VERDICT_NONE;
}

bool doubting_conclude(struct doubting *doubting)
{
	struct sm *sm = doubting->sm;
	const struct core *core = &sm->core;

	if (!doubts_of(core->state)->count ||
	    state_is_undecided(core->state, &additions_document) || !core->view->fabric) {
		doubting->predecessor = 0;
		return true;
	}
	if (doubting->verdict == VERDICT_NONE) {
		doubting->verdict = VERDICT_WAITING;
		doubting->waiting_until = core_now(core) + LONGEST_WAIT;
	}
	if (core_now(core) < doubting->waiting_until &&
	    replication_lacks_any_news(core->replication))
		return false;
	doubting->difference = held_keys_compare(sm->parts->program->held_keys);
	if (doubting->difference.count) {
		doubting->verdict = VERDICT_HOLDING;
		doubting->predecessor = 0;
		return true;
	}
	doubting->verdict = VERDICT_NONE;
	doubts_clear(core->state);
	agenda_wake(core->agenda);
	return false;
}

bool doubting_is_holding(const struct doubting *doubting)
{
	return doubting->verdict == VERDICT_HOLDING && doubts_of(doubting->sm->core.state)->count;
}

static struct label manager_name(const struct core *core, uint32_t lid)
{
	uint32_t port = assigned_port_by_lid(core->assigned, lid);

	if (lid == DOUBT_OF_NOBODY)
		return text_label("a manager that has them");
	if (port == NONE)
		return text_label("the manager that had LID %u", lid);
	return text_label("the manager at %s", port_name(core, port).text);
}

bool doubting_describe(const struct doubting *doubting, struct error *alarm)
{
	const struct core *core = &doubting->sm->core;
	const struct key_difference *difference = &doubting->difference;

	if (!doubting_is_holding(doubting))
		return false;
	error_set(alarm,
		  "our run-time partitions may be out of date, so ports keep the P_Keys that they "
		  "hold: %u differ%s, such as %s; start %s, or run \"ibsmctl resolve found\" to "
		  "keep those keys, or \"ibsmctl resolve stored\" to replace them",
		  difference->count, difference->count == 1 ? "s" : "",
		  port_name(core, difference->example).text,
		  manager_name(core, doubts_of(core->state)->at[0]).text);
	return true;
}
