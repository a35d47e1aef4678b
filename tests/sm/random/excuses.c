#include "tests/sm/random/excuses.h"

#include <endian.h>
#include <stdio.h>

struct node_marks {
	uint8_t stale_routes; /* enum cause: its table may not be what a manager believes */
	uint8_t mistaken;     /* for another node, or another for it */
	uint8_t lost_lid;
	bool has_stuck_trees;
	const struct testbed_manager *router; /* the last to write to its forwarding table */
};

struct excuses {
	struct testbed *bed;
	struct lab *lab;
	struct lab_watcher watcher;
	struct regain *regain;
	bool verbose;
	bool ended;
	enum cause screen; /* what could hide two masters from each other, if anything */

	struct node_marks *nodes;
	uint8_t *misleading; /* by port, an enum cause: a directed route out of it may go astray */
	uint16_t *lids;	     /* by port */
	bool used[CAUSE_COUNT][OFFENCE_COUNT];
};

static const char *const cause_names[CAUSE_COUNT] = {
	[CAUSE_TWINS] = "twins",
	[CAUSE_DEAF_SWITCH] = "a switch that could not be managed",
	[CAUSE_STUCK_TREES] = "a switch that refused its multicast table",
	[CAUSE_KEPT_ROUTE] = "a route kept for a LID that was out of sight",
	[CAUSE_UNHEARD_SWAP] = "cables swapped unheard",
	[CAUSE_UNSHARED_LEASE] = "a lease that only another manager had",
};

static const char *offence_name(unsigned offence)
{
	return offence == LID_CHANGED ? "lid-changed" : lab_violation_name(offence);
}

static struct node_marks *marks_at(struct excuses *excuses, uint32_t port)
{
	return &excuses->nodes[excuses->lab->fabric.ports.at[port].node];
}

void excuses_mark_cable(struct excuses *excuses, uint32_t port, enum cause cause)
{
	excuses->misleading[port] = cause;
	excuses->misleading[excuses->lab->fabric.ports.at[port].peer] = cause;
}

void excuses_mark_node(struct excuses *excuses, uint32_t node, enum cause cause)
{
	const struct fabric *fabric = &excuses->lab->fabric;
	struct node_marks *marks = &excuses->nodes[node];

	if (cause == CAUSE_STUCK_TREES) {
		marks->has_stuck_trees = true;
		return;
	}
	if (fabric->nodes.at[node].type == NODE_SWITCH && cause != CAUSE_UNSHARED_LEASE)
		excuses->screen = cause;
	if (cause == CAUSE_DEAF_SWITCH) {
		marks->stale_routes = cause;
		return;
	}
	marks->lost_lid = cause;
	if (cause != CAUSE_TWINS || fabric->nodes.at[node].type != NODE_SWITCH)
		return;
	marks->stale_routes = marks->mistaken = cause;
	node_foreach_port(port, &fabric->nodes.at[node])
		excuses->misleading[port] = cause;
}

/* The port by which a directed route leaves a node that it has entered by 'at', or NONE. */
static uint32_t exit_port(const struct fabric *fabric, uint32_t at, unsigned number)
{
	const struct node *node = fabric_node_of(fabric, at);

	return number <= node->port_count ? node->first_port + number : NONE;
}

static enum cause misleading_hop(const struct excuses *excuses, uint32_t from,
				 const struct umad_smp *smp)
{
	const struct fabric *fabric = &excuses->lab->fabric;

	for (unsigned hop = 1; hop <= smp->hop_cnt; hop++) {
		uint32_t out = exit_port(fabric, from, smp->initial_path[hop]);

		if (excuses->misleading[out])
			return excuses->misleading[out];
		from = fabric->ports.at[out].peer;
	}
	return CAUSE_NONE;
}

/* The node of the lab that a manager takes the route to end at, or NONE. */
static uint32_t addressee(const struct excuses *excuses, const struct sm *sm,
			  const struct umad_smp *smp)
{
	const struct fabric *belief = &sm->subnet.fabric;
	uint32_t at = sm->subnet.local_port;

	for (unsigned hop = 1; hop <= smp->hop_cnt && at != NONE; hop++) {
		uint32_t out = exit_port(belief, at, smp->initial_path[hop]);

		at = out == NONE ? NONE : belief->ports.at[out].peer;
	}
	if (at == NONE)
		return NONE;
	return map_get(&excuses->lab->fabric.node_by_guid, fabric_node_of(belief, at)->guid);
}

static void follow_stray(struct excuses *excuses, uint32_t from, uint32_t to,
			 const struct umad_smp *smp)
{
	enum cause cause = misleading_hop(excuses, from, smp);

	if (!cause)
		return;

	uint32_t meant = addressee(excuses, manager_at(excuses->bed, from)->sm, smp);
	struct node_marks *reached = marks_at(excuses, to);

	if (meant == NONE && smp->method == UMAD_METHOD_GET)
		return; /* a probe, which expects nobody */
	if (meant == excuses->lab->fabric.ports.at[to].node)
		return;
	if (meant != NONE)
		excuses->nodes[meant].stale_routes = excuses->nodes[meant].mistaken = cause;
	if (smp->method == UMAD_METHOD_GET)
		return;
	reached->stale_routes = reached->mistaken = cause;
	if (be16toh(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO)
		reached->lost_lid = cause;
}

static bool are_two_masters(const struct testbed_manager *a, const struct testbed_manager *b)
{
	if (!a || !b || a == b || !a->sm || !b->sm)
		return false;
	return a->sm->state == SM_MASTER && b->sm->state == SM_MASTER;
}

/* Two masters can both reach a switch, and yet not reach each other. */
static void follow_routers(struct excuses *excuses, uint32_t from, uint32_t to)
{
	struct node_marks *marks = marks_at(excuses, to);
	const struct testbed_manager *router = manager_at(excuses->bed, from),
				     *other = marks->router;

	if (excuses->screen && are_two_masters(router, other))
		marks->stale_routes = excuses->screen;
	marks->router = router;
}

/* A port that has lost its LID may be given one that another holds, in another part. */
static void follow_lid(struct excuses *excuses, uint32_t to, uint16_t lid)
{
	enum cause cause = marks_at(excuses, to)->lost_lid;

	for (uint32_t port = 0; cause && lid && port < excuses->lab->fabric.ports.count; port++)
		if (excuses->lids[port] >> 1 == lid >> 1 && !marks_at(excuses, port)->lost_lid)
			marks_at(excuses, port)->lost_lid = cause;
}

static void sent(struct lab_watcher *watcher, uint32_t from, uint32_t to, const uint8_t *mad)
{
	struct excuses *excuses = container_of(watcher, struct excuses, watcher);
	const struct umad_smp *smp = (const void *)mad;

	regain_watch(excuses->regain, from, to, mad);
	if (smp->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
	    smp->method & UMAD_METHOD_RESP_MASK)
		return;
	if (!excuses->ended)
		follow_stray(excuses, from, to, smp);
	if (smp->method != UMAD_METHOD_SET)
		return;
	if (be16toh(smp->attr_id) == UMAD_SM_ATTR_LINEAR_FT)
		follow_routers(excuses, from, to);
	if (be16toh(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO)
		follow_lid(excuses, to, wire_get(smp->data, IB_PORT_LID_F));
}

static enum cause cause_of_loop(struct excuses *excuses, const struct lab_violation *loop)
{
	const struct fabric *fabric = &excuses->lab->fabric;
	uint32_t out = loop->port;

	do {
		if (excuses->misleading[out])
			return excuses->misleading[out];
		if (marks_at(excuses, out)->stale_routes)
			return marks_at(excuses, out)->stale_routes;
		if (excuses->screen && are_two_masters(marks_at(excuses, out)->router,
						       marks_at(excuses, loop->port)->router))
			return excuses->screen;

		uint32_t next = fabric->ports.at[fabric->ports.at[out].peer].node;

		out = fabric_port(fabric, next, lab_route(excuses->lab, next, loop->lid));
	} while (out != loop->port);
	return CAUSE_NONE;
}

static bool is_blind_to(const struct sm *sm, const struct fabric *real, uint32_t port)
{
	const struct fabric *view = sm->view.fabric;
	uint32_t seen = fabric_find_port(view, fabric_node_of(real, port)->guid,
					 real->ports.at[port].number);

	return seen != NONE && fabric_node_of(view, seen)->present &&
	       view->ports.at[seen].peer == NONE;
}

static bool is_out_of_sight(const struct sm *sm, uint16_t lid)
{
	uint32_t owner = assigned_port_by_lid(&sm->assigned, lid);

	return owner >= sm->view.fabric->ports.count || !fabric_is_attached(sm->view.fabric, owner);
}

/* To cut such a route could stop hosts that still run, so routing/blind_ports.h keeps it. */
static bool is_turn_of_kept_route(struct excuses *excuses, const struct sm *sm, uint32_t in,
				  uint32_t out)
{
	struct lab *lab = excuses->lab;
	const struct port *first = &lab->fabric.ports.at[in], *second = &lab->fabric.ports.at[out];

	if (!sm || !sm->view.fabric || !is_blind_to(sm, &lab->fabric, in))
		return false;
	for (uint32_t lid = 1; lid < tables_lid_count(sm->view.tables); lid++)
		if (lab_route(lab, first->node, lid) == first->number &&
		    lab_route(lab, second->node, lid) == second->number && is_out_of_sight(sm, lid))
			return true;
	return false;
}

/* A cycle is listed backwards: a packet leaves by at[i + 1], and then by at[i]. */
static bool passes_by_kept_route(struct excuses *excuses, const index_vec *cycle)
{
	for (uint32_t i = 0; i < cycle->count; i++)
		vec_foreach(manager, &excuses->bed->managers)
			if (is_turn_of_kept_route(excuses, (*manager)->sm,
						  cycle->at[(i + 1) % cycle->count], cycle->at[i]))
				return true;
	return false;
}

/* A manager orders its writes by what it believes of every switch on the cycle, and beside it. */
static enum cause cause_of_credit_loop(struct excuses *excuses, const index_vec *cycle)
{
	const struct testbed_manager *router = marks_at(excuses, cycle->at[0])->router;

	vec_foreach(port, cycle) {
		const struct node_marks *marks = marks_at(excuses, *port);

		if (excuses->misleading[*port])
			return excuses->misleading[*port];
		if (marks->stale_routes)
			return marks->stale_routes;
		if (marks->has_stuck_trees)
			return CAUSE_STUCK_TREES;
		if (excuses->screen && are_two_masters(marks->router, router))
			return excuses->screen;
	}
	return CAUSE_NONE;
}

static enum cause cause_of(struct excuses *excuses, const struct lab_violation *violation)
{
	uint32_t peer = excuses->lab->fabric.ports.at[violation->port].peer;
	enum cause here = marks_at(excuses, violation->port)->mistaken;

	switch (violation->kind) {
	case LAB_FORWARDING_LOOP:
		return cause_of_loop(excuses, violation);
	case LAB_CREDIT_LOOP:
		return cause_of_credit_loop(excuses, violation->cycle);
	case LAB_ROUTE_INTERRUPTED:
		return CAUSE_NONE;
	case LAB_ILLEGAL_SET: /* such as Active, when Armed has gone astray at the other end */
	case LAB_LINK_MISMATCHED:
		return here || peer == NONE ? here : marks_at(excuses, peer)->mistaken;
	default:
		return here;
	}
}

static void use(struct excuses *excuses, enum cause cause, unsigned offence, uint32_t port)
{
	if (excuses->verbose && !excuses->used[cause][offence])
		fprintf(stderr, "%11.6f == excused: %s at %s, because of %s\n",
			(double)excuses->lab->now / SECOND, offence_name(offence),
			fabric_port_name(&excuses->lab->fabric, port).text, cause_names[cause]);
	excuses->used[cause][offence] = true;
}

/* On a mesh, a repair may pause routes if it says so. */
static bool is_announced_pause(struct excuses *excuses, const struct lab_violation *violation)
{
	const struct testbed_manager *router = marks_at(excuses, violation->port)->router;
	const struct plan *plan = router && router->sm ? router->sm->view.plan : NULL;

	return violation->kind == LAB_ROUTE_INTERRUPTED && plan && plan->engine == ENGINE_ACYCLIC &&
	       plan->schedule.routes_paused;
}

static bool is_excused(struct lab_watcher *watcher, const struct lab_violation *violation)
{
	struct excuses *excuses = container_of(watcher, struct excuses, watcher);

	if (is_announced_pause(excuses, violation))
		return true;

	enum cause cause = excuses->ended ? CAUSE_NONE : cause_of(excuses, violation);

	/* A master that is locked out stays blind for an M_Key lease, which outlasts the faults. */
	if (!cause && violation->kind == LAB_CREDIT_LOOP &&
	    passes_by_kept_route(excuses, violation->cycle))
		cause = CAUSE_KEPT_ROUTE;
	if (cause)
		use(excuses, cause, violation->kind, violation->port);
	return cause;
}

void excuses_end(struct excuses *excuses)
{
	lab_violations(excuses->lab); /* finishes the search for loops */
	excuses->ended = true;
}

void excuses_note_lids(struct excuses *excuses)
{
	for (uint32_t port = 0; port < excuses->lab->fabric.ports.count; port++)
		excuses->lids[port] = excuses->lab->ports[port].set.lid;
}

bool excuses_check_lids(struct excuses *excuses, struct error *error)
{
	const struct lab *lab = excuses->lab;

	for (uint32_t port = 0; port < lab->fabric.ports.count; port++) {
		uint16_t now = lab->ports[port].set.lid, before = excuses->lids[port];
		enum cause cause = marks_at(excuses, port)->lost_lid;

		if (!now || !before || now == before)
			continue;
		if (!cause)
			return error_set(error, "%s has LID %u, and had %u",
					 fabric_port_name(&lab->fabric, port).text, now, before);
		use(excuses, cause, LID_CHANGED, port);
	}
	return true;
}

struct excuses *excuses_create(struct testbed *bed, struct regain *regain, bool verbose)
{
	struct excuses *excuses = xmalloc(sizeof(*excuses));
	const struct fabric *fabric = &bed->lab->fabric;

	*excuses = (struct excuses){
		.bed = bed,
		.lab = bed->lab,
		.watcher = { .sent = sent, .excuses = is_excused },
		.regain = regain,
		.verbose = verbose,
		.nodes = xcalloc(fabric->nodes.count, sizeof(*excuses->nodes)),
		.misleading = xcalloc(fabric->ports.count, sizeof(*excuses->misleading)),
		.lids = xcalloc(fabric->ports.count, sizeof(*excuses->lids)),
	};
	bed->lab->watcher = &excuses->watcher;
	return excuses;
}

void excuses_destroy(struct excuses *excuses, struct excuse_tally *tally)
{
	bool violation = false, credit_loop = false, lid_change = false;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		for (unsigned offence = 0; offence < OFFENCE_COUNT; offence++) {
			if (!excuses->used[cause][offence])
				continue;
			tally->by_kind[cause][offence]++;
			if (offence == LID_CHANGED)
				lid_change = true;
			else if (offence == LAB_CREDIT_LOOP)
				credit_loop = true;
			else
				violation = true;
		}
	}
	tally->with_violation += violation;
	tally->with_credit_loop += credit_loop;
	tally->with_lid_change += lid_change;
	tally->with_regained_key += regain_was_excused(excuses->regain);
	excuses->lab->watcher = NULL;
	free(excuses->nodes);
	free(excuses->misleading);
	free(excuses->lids);
	free(excuses);
}

void excuses_print(const struct excuse_tally *tally)
{
	printf("excused: a credit loop in %" PRIu64 " runs, another violation in %" PRIu64
	       ", a change of LID in %" PRIu64 ", a regained key in %" PRIu64 "\n",
	       tally->with_credit_loop, tally->with_violation, tally->with_lid_change,
	       tally->with_regained_key);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		for (unsigned offence = 0; offence < OFFENCE_COUNT; offence++)
			if (tally->by_kind[cause][offence])
				printf("%8" PRIu64 " %s, because of %s\n",
				       tally->by_kind[cause][offence], offence_name(offence),
				       cause_names[cause]);
}
