#include "sm/manager.h"

/* A port that waits for LIDs, and its place in a line that does not depend on discovery's order. */
struct applicant {
	uint8_t rank;
	uint8_t number;
	uint32_t port;
	uint64_t guid;
};

struct allocation {
	VEC(struct applicant) applicants;
	uint16_t common_limit; /* the highest LID that most switches can route */
	uint16_t safe_limit;   /* and that all can */
};

enum claim {
	CLAIM_PINNED,
	CLAIM_SHOWN_AND_LEASED,
	CLAIM_SHOWN_AND_RUNNING,
	CLAIM_LEASED,
	CLAIM_SHOWN,
	CLAIM_COUNT,
};

unsigned lids_lmc(struct manager *m, const struct config *config, uint32_t port)
{
	return port_at(m, port)->number ? config->lmc : 0;
}

static bool is_running(struct manager *m, uint32_t port)
{
	if (port_at(m, port)->number)
		return port_link_state(m, port) == LINK_ACTIVE;
	return switch_has_link_in(m, port_at(m, port)->node, LINK_ACTIVE);
}

static bool is_available(struct manager *m, uint32_t port, uint32_t lid, uint32_t limit,
			 bool spare_leases)
{
	unsigned count = 1U << lids_lmc(m, m->sm.config, port);

	if (!lid || lid % count || lid + count - 1 > limit)
		return false;
	for (unsigned i = 0; i < count; i++) {
		uint32_t owner = m->sm.subnet.port_by_lid[lid + i];
		uint64_t holder = leases_holder(leases_of(m->state), lid + i);

		if (owner != NONE && port_work(m, owner)->lid_settled)
			return false;
		if (spare_leases && holder && holder != port_at(m, port)->guid)
			return false;
	}
	return true;
}

static void release(struct manager *m, uint32_t port)
{
	struct port *p = port_at(m, port);

	ports_void(m, port);
	for (unsigned i = 0; p->lid && i < 1U << p->lmc; i++)
		m->sm.subnet.port_by_lid[p->lid + i] = NONE;
	p->lid = p->lmc = 0;
}

static void take(struct manager *m, uint32_t port, uint16_t lid)
{
	struct port *p = port_at(m, port);
	uint32_t *owners = m->sm.subnet.port_by_lid, shown = port_field(m, port, IB_PORT_LID_F);
	unsigned lmc = lids_lmc(m, m->sm.config, port);

	port_work(m, port)->lid_settled = true;
	leases_grant(leases_of(m->state), p->guid, (struct lease){ lid, lmc });
	if (p->lid == lid && p->lmc == lmc)
		return;
	if (shown != lid && shown && shown <= MAX_UNICAST_LID && is_running(m, port))
		summary_event(m, LOG_WARNING, "LID changed: %s cannot keep %u, and gets %u",
			      port_name(m, port).text, shown, lid);
	release(m, port);
	for (unsigned i = 0; i < 1U << lmc; i++) {
		if (owners[lid + i] != NONE)
			release(m, owners[lid + i]);
		owners[lid + i] = port;
	}
	p->lid = lid;
	p->lmc = lmc;
	m->lids.highest = MAX(m->lids.highest, lid + (1 << lmc) - 1);
	if (port == m->sm.subnet.local_port)
		ports_announce_again(m);
}

static uint32_t claimed_lid(struct manager *m, uint32_t port, enum claim claim)
{
	uint64_t guid = port_at(m, port)->guid;
	uint32_t shown = port_field(m, port, IB_PORT_LID_F), pinned;

	switch (claim) {
	case CLAIM_PINNED:
		pinned = map_get(&m->lids.pinned, guid);
		return pinned == NONE ? 0 : pinned;
	case CLAIM_SHOWN_AND_LEASED:
		return shown == leases_find(leases_of(m->state), guid).lid ? shown : 0;
	case CLAIM_SHOWN_AND_RUNNING:
		return is_running(m, port) ? shown : 0;
	case CLAIM_LEASED:
		return leases_find(leases_of(m->state), guid).lid;
	default:
		return shown;
	}
}

static void weigh_claims(struct manager *m, const struct allocation *allocation, enum claim claim)
{
	vec_foreach(applicant, &allocation->applicants) {
		uint32_t port = applicant->port;

		if (port_work(m, port)->lid_settled)
			continue;

		uint32_t lid = claimed_lid(m, port, claim);
		uint32_t limit =
			claim == CLAIM_SHOWN ? allocation->safe_limit : allocation->common_limit;

		if (is_available(m, port, lid, limit, claim == CLAIM_SHOWN))
			take(m, port, lid);
		else if (claim == CLAIM_PINNED && lid)
			summary_event(m, LOG_WARNING,
				      "%s cannot have LID %u from [lids]: it is in use, above %u, "
				      "or not a multiple of 2^lmc",
				      port_name(m, port).text, lid, limit);
	}
}

static void hand_out(struct manager *m, const struct allocation *allocation, bool spare_leases)
{
	uint32_t next[2] = { 1, 1 }; /* for switches, and for ports that take the LMC */

	vec_foreach(applicant, &allocation->applicants) {
		uint32_t port = applicant->port, *lid = &next[port_at(m, port)->number != 0];

		for (; !port_work(m, port)->lid_settled && *lid <= allocation->common_limit; ++*lid)
			if (is_available(m, port, *lid, allocation->common_limit, spare_leases))
				take(m, port, *lid);
	}
}

static int by_place(const void *left, const void *right)
{
	const struct applicant *a = left, *b = right;

	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	return a->guid != b->guid ? COMPARE(a->guid, b->guid) : COMPARE(a->number, b->number);
}

/* We come first, then the switches, then the hosts switch by switch. */
static struct applicant applicant_for(struct manager *m, uint32_t port)
{
	uint32_t place = port_at(m, port)->number ? port_at(m, port)->peer : port;

	return (struct applicant){
		.rank = port == m->sm.subnet.local_port ? 0 : 1 + (place != port),
		.guid = fabric_node_of(live_fabric(m), place)->guid,
		.number = port_at(m, place)->number,
		.port = port,
	};
}

static bool has_been_read(struct manager *m, uint32_t port)
{
	return port_work(m, port)->reading.fresh && fabric_is_end_port(live_fabric(m), port) &&
	       fabric_is_attached(live_fabric(m), port);
}

/* One small switch must not shrink the subnet, and one large one must not grow it. */
static void find_limits(struct manager *m, struct allocation *allocation)
{
	index_vec limits = { 0 };

	vec_foreach(node, &live_fabric(m)->switches)
		if (node_work(m, *node)->reading.known)
			vec_push(&limits, switch_lid_limit(m, *node));
	if (!limits.count)
		vec_push(&limits, MAX_UNICAST_LID);
	vec_sort(&limits, indices_compare);
	allocation->safe_limit = limits.at[0];
	allocation->common_limit = limits.at[limits.count / 2];
	vec_free(&limits);
}

static void note_lacking(struct manager *m, const struct allocation *allocation)
{
	uint32_t before = m->lids.lacking, first = NONE;

	m->lids.lacking = 0;
	m->lids.limit = allocation->common_limit;
	vec_foreach(applicant, &allocation->applicants) {
		if (port_work(m, applicant->port)->lid_settled)
			continue;
		release(m, applicant->port);
		first = m->lids.lacking++ ? first : applicant->port;
	}
	if (m->lids.lacking > before)
		sm_log(&m->sm, LOG_ERR,
		       "out of LIDs: the switches hold %u, so %u port%s left out, first %s; %s",
		       m->lids.limit, m->lids.lacking, m->lids.lacking == 1 ? " is" : "s are",
		       port_name(m, first).text,
		       m->sm.config->lmc ? "lower lmc in [subnet]" : "split the subnet");
}

bool lids_read_again(struct manager *m)
{
	bool any = false;

	for (uint32_t port = 0; port < m->ports.count; port++) {
		struct port_work *work = port_work(m, port);

		if (work->lid_settled || work->lid_doubted || !has_been_read(m, port))
			continue;

		uint32_t shown = port_field(m, port, IB_PORT_LID_F);
		uint64_t holder = leases_holder(leases_of(m->state), shown);

		if (holder && holder != port_at(m, port)->guid && is_running(m, port)) {
			any = work->lid_doubted = true;
			discover_port(m, port, PROMPTLY);
		}
	}
	return any;
}

void lids_assign(struct manager *m)
{
	struct allocation allocation = { 0 };

	for (uint32_t port = 0; port < m->ports.count; port++)
		if (!port_work(m, port)->lid_settled && has_been_read(m, port))
			vec_push(&allocation.applicants, applicant_for(m, port));
	vec_sort(&allocation.applicants, by_place);
	find_limits(m, &allocation);
	for (enum claim claim = 0; claim < CLAIM_COUNT; claim++)
		weigh_claims(m, &allocation, claim);
	hand_out(m, &allocation, true);
	hand_out(m, &allocation, false);
	note_lacking(m, &allocation);
	if (allocation.applicants.count)
		leases_record(m->state);
	vec_free(&allocation.applicants);
}

void lids_learn(struct manager *m)
{
	for (uint32_t port = 0; port < m->ports.count; port++) {
		if (!has_been_read(m, port) || !is_running(m, port))
			continue;

		struct lease shown = { port_field(m, port, IB_PORT_LID_F),
				       port_field(m, port, IB_PORT_LMC_F) };

		if (!shown.lid || shown.lid > MAX_UNICAST_LID || shown.lid % (1 << shown.lmc))
			continue;
		leases_grant(leases_of(m->state), port_at(m, port)->guid, shown);
		port_at(m, port)->lid = shown.lid;
		port_at(m, port)->lmc = shown.lmc;
		m->sm.subnet.port_by_lid[shown.lid] = port;
	}
	leases_record(m->state);
}

bool lids_would_move(struct manager *m, const struct config *config, uint32_t port)
{
	vec_foreach(pin, &config->pinned_lids)
		if (pin->guid == port_at(m, port)->guid)
			return pin->lid != port_at(m, port)->lid &&
			       pin->lid != map_get(&m->lids.pinned, pin->guid);
	return false;
}

/* The round under way would leave the port out, since it has already given out its LIDs. */
static void unsettle(struct manager *m, uint32_t port)
{
	if (!port_work(m, port)->lid_settled)
		return;
	port_work(m, port)->lid_settled = false;
	converge_abandon(m);
}

void lids_configure(struct manager *m)
{
	struct lids *lids = &m->lids;
	struct leases *leases = leases_of(m->state);
	struct map pinned_before = lids->pinned;

	lids->pinned = (struct map){ 0 };
	vec_foreach(pin, &m->sm.config->pinned_lids) {
		map_put(&lids->pinned, pin->guid, pin->lid);
		if (!leases_holder(leases, pin->lid) && !leases_find(leases, pin->guid).lid)
			leases_grant(leases, pin->guid, (struct lease){ .lid = pin->lid });
	}
	for (uint32_t port = 0; port < m->ports.count; port++) {
		const struct port *p = port_at(m, port);

		if (p->lmc != lids_lmc(m, m->sm.config, port) ||
		    map_get(&pinned_before, p->guid) != map_get(&lids->pinned, p->guid))
			unsettle(m, port);
	}
	map_free(&pinned_before);
}

void lids_free(struct manager *m)
{
	map_free(&m->lids.pinned);
}
