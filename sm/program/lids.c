#include "sm/program/lids.h"

#include "sm/discovery/port_reader.h"
#include "sm/program/port_info.h"
#include "sm/program/ports.h"
#include "sm/state/leases.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"

struct port_lids {
	bool settled;
	uint16_t bequest; /* a LID to move to, or 0 */
	bool read_twice;  /* it showed a LID that is leased to another */
};

struct lids {
	const struct core *core;
	struct program *program;
	struct assigned *assigned;
	VEC(struct port_lids) ports; /* by port index */
	struct map pinned;	     /* port GUID to LID */
	uint32_t lacking;	     /* ports for which none was left */
};

/* Ports stand in a line that does not depend on the order of discovery. */
enum applicant_rank {
	RANK_OWN_PORT,
	RANK_SWITCH,
	RANK_HOST, /* switch by switch, and port by port */
};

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

enum lid_claim {
	CLAIM_PINNED,
	CLAIM_SHOWN_AND_LEASED,
	CLAIM_SHOWN_AND_RUNNING,
	CLAIM_LEASED,
	CLAIM_SHOWN,
	CLAIM_COUNT,
};

static struct port_lids *lids_of(struct lids *lids, uint32_t port)
{
	vec_extend(&lids->ports, port_count(lids->core));
	return &lids->ports.at[port];
}

bool lids_is_settled(struct lids *lids, uint32_t port)
{
	return lids_of(lids, port)->settled;
}

void lids_void(struct lids *lids, uint32_t port)
{
	lids_of(lids, port)->settled = false;
}

void lids_bequeath(struct lids *lids, uint32_t port, uint16_t lid)
{
	lids_of(lids, port)->bequest = lid;
	lids_void(lids, port);
}

static bool is_running(const struct core *core, uint32_t port)
{
	if (is_port0(core, port))
		return subnet_has_link_in(core->subnet, port_at(core, port)->node, LINK_ACTIVE);
	return link_state_of(core, port) == LINK_ACTIVE;
}

static bool is_available(struct lids *lids, uint32_t port, uint32_t lid, uint32_t limit,
			 bool spare_leases)
{
	const struct core *core = lids->core;
	unsigned count = 1U << port_info_lmc(core, core->config, port);

	if (!lid || lid % count || lid + count - 1 > limit)
		return false;
	for (unsigned i = 0; i < count; i++) {
		uint32_t owner = core->assigned->port_by_lid[lid + i];
		uint64_t holder = leases_holder(leases_of(core->state), lid + i);

		if (owner != NONE && lids_is_settled(lids, owner))
			return false;
		if (spare_leases && holder && holder != port_at(core, port)->guid)
			return false;
	}
	return true;
}

static void release(struct lids *lids, uint32_t port)
{
	struct port_assignment *assignment = &lids->assigned->ports.at[port];

	ports_void(lids->program->ports, port);
	for (unsigned i = 0; assignment->lid && i < 1U << assignment->lmc; i++)
		lids->assigned->port_by_lid[assignment->lid + i] = NONE;
	assignment->lid = assignment->lmc = 0;
}

static void take(struct lids *lids, uint32_t port, uint16_t lid)
{
	const struct core *core = lids->core;
	struct assigned *assigned = lids->assigned;
	struct port_assignment *assignment = &assigned->ports.at[port];
	uint32_t shown = port_field(core, port, IB_PORT_LID_F);
	unsigned lmc = port_info_lmc(core, core->config, port);

	lids_of(lids, port)->settled = true;
	lids_of(lids, port)->bequest = 0;
	leases_grant(leases_of(core->state), port_at(core, port)->guid, (struct lease){ lid, lmc });
	if (assignment->lid == lid && assignment->lmc == lmc)
		return;
	if (shown != lid && is_unicast_lid(shown) && is_running(core, port))
		journal_event(core->journal, LOG_WARNING,
			      "LID changed: %s cannot keep %u, and gets %u",
			      port_name(core, port).text, shown, lid);
	release(lids, port);
	for (unsigned i = 0; i < 1U << lmc; i++) {
		if (assigned->port_by_lid[lid + i] != NONE)
			release(lids, assigned->port_by_lid[lid + i]);
		assigned->port_by_lid[lid + i] = port;
	}
	assignment->lid = lid;
	assignment->lmc = lmc;
	assigned->highest_lid = MAX(assigned->highest_lid, lid + (1 << lmc) - 1);
	if (port == own_port(core))
		ports_reregister_all(lids->program->ports);
}

/* 0 if the port has no claim of this kind. */
static uint32_t claimed_lid(const struct lids *lids, uint32_t port, enum lid_claim claim)
{
	const struct core *core = lids->core;
	uint64_t guid = port_at(core, port)->guid;
	uint32_t shown = port_field(core, port, IB_PORT_LID_F), pinned;

	switch (claim) {
	case CLAIM_PINNED:
		pinned = map_get(&lids->pinned, guid);
		return pinned == NONE ? lids->ports.at[port].bequest : pinned;
	case CLAIM_SHOWN_AND_LEASED:
		return shown == leases_find(leases_of(core->state), guid).lid ? shown : 0;
	case CLAIM_SHOWN_AND_RUNNING:
		return is_running(core, port) ? shown : 0;
	case CLAIM_LEASED:
		return leases_find(leases_of(core->state), guid).lid;
	default:
		return shown;
	}
}

static void weigh_claims(struct lids *lids, const struct allocation *allocation,
			 enum lid_claim claim)
{
	/* A LID that a port merely shows is not worth a lease, or a switch that cannot route it. */
	bool is_weak = claim == CLAIM_SHOWN;
	uint32_t limit = is_weak ? allocation->safe_limit : allocation->common_limit;

	vec_foreach(applicant, &allocation->applicants) {
		uint32_t port = applicant->port;

		if (lids_is_settled(lids, port))
			continue;

		uint32_t lid = claimed_lid(lids, port, claim);

		if (is_available(lids, port, lid, limit, is_weak))
			take(lids, port, lid);
		else if (claim == CLAIM_PINNED && lid && !lids_of(lids, port)->bequest)
			journal_event(lids->core->journal, LOG_WARNING,
				      "%s cannot have LID %u from [lids]: it is in use, above %u, "
				      "or not a multiple of 2^lmc",
				      port_name(lids->core, port).text, lid, limit);
	}
}

static void hand_out(struct lids *lids, const struct allocation *allocation, bool spare_leases)
{
	/* A gap that is too small for a host's LMC may still do for a switch. */
	uint32_t next_for_switch = 1, next_for_host = 1, limit = allocation->common_limit;

	vec_foreach(applicant, &allocation->applicants) {
		uint32_t port = applicant->port;
		uint32_t *lid = is_port0(lids->core, port) ? &next_for_switch : &next_for_host;

		for (; !lids_is_settled(lids, port) && *lid <= limit; ++*lid)
			if (is_available(lids, port, *lid, limit, spare_leases))
				take(lids, port, *lid);
	}
}

static int by_place_in_line(const void *left, const void *right)
{
	const struct applicant *a = left, *b = right;

	if (a->rank != b->rank)
		return COMPARE(a->rank, b->rank);
	if (a->guid != b->guid)
		return COMPARE(a->guid, b->guid);
	return COMPARE(a->number, b->number);
}

static struct applicant applicant_for(const struct core *core, uint32_t port)
{
	uint32_t place = is_port0(core, port) ? port : peer_of(core, port);
	struct applicant applicant = { .rank = is_port0(core, port) ? RANK_SWITCH : RANK_HOST,
				       .guid = fabric_node_of(live_fabric(core), place)->guid,
				       .number = port_at(core, place)->number,
				       .port = port };

	if (port == own_port(core))
		applicant.rank = RANK_OWN_PORT;
	return applicant;
}

static bool can_have_lid(const struct core *core, uint32_t port)
{
	return is_fresh(core, port) && is_end_port(core, port) && is_attached(core, port);
}

/* One small switch must not shrink the subnet, and one large one must not grow it. */
static void find_limits(const struct core *core, struct allocation *allocation)
{
	index_vec limits = { 0 };

	vec_foreach(node, &live_fabric(core)->switches)
		if (core->subnet->nodes.at[*node].knowledge != SWITCH_UNREAD)
			vec_push(&limits, subnet_lid_limit(core->subnet, *node));
	if (!limits.count)
		vec_push(&limits, MAX_UNICAST_LID);
	vec_sort(&limits, indices_compare);
	allocation->safe_limit = limits.at[0];
	allocation->common_limit = limits.at[limits.count / 2];
	vec_free(&limits);
}

static void note_lacking(struct lids *lids, const struct allocation *allocation)
{
	const struct core *core = lids->core;
	uint32_t before = lids->lacking, first = NONE;

	lids->lacking = 0;
	vec_foreach(applicant, &allocation->applicants) {
		if (lids_is_settled(lids, applicant->port))
			continue;
		release(lids, applicant->port);
		if (!lids->lacking++)
			first = applicant->port;
	}
	if (lids->lacking > before)
		journal_log(
			core->journal, LOG_ERR,
			"out of LIDs: the switches hold %u, so %u port%s left out, first %s; %s",
			allocation->common_limit, lids->lacking,
			lids->lacking == 1 ? " is" : "s are", port_name(core, first).text,
			core->config->lmc ? "lower lmc in [subnet]" : "split the subnet");
}

bool lids_describe_lack(const struct lids *lids, struct error *alarm)
{
	if (!lids->lacking)
		return false;
	error_set(alarm, "out of LIDs: %u port%s without one", lids->lacking,
		  text_plural(lids->lacking));
	return true;
}

bool lids_read_again(struct lids *lids)
{
	const struct core *core = lids->core;
	bool any = false;

	for (uint32_t port = 0; port < port_count(core); port++) {
		struct port_lids *at_port = lids_of(lids, port);

		if (at_port->settled || at_port->read_twice || !can_have_lid(core, port))
			continue;

		uint32_t shown = port_field(core, port, IB_PORT_LID_F);
		uint64_t holder = leases_holder(leases_of(core->state), shown);

		if (holder && holder != port_at(core, port)->guid && is_running(core, port)) {
			any = at_port->read_twice = true;
			reader_read(lids->program->discovery->reader, port, PROMPTLY);
		}
	}
	return any;
}

void lids_assign(struct lids *lids)
{
	const struct core *core = lids->core;
	struct allocation allocation = { 0 };

	for (uint32_t port = 0; port < port_count(core); port++)
		if (!lids_is_settled(lids, port) && can_have_lid(core, port))
			vec_push(&allocation.applicants, applicant_for(core, port));
	vec_sort(&allocation.applicants, by_place_in_line);
	find_limits(core, &allocation);
	for (enum lid_claim claim = 0; claim < CLAIM_COUNT; claim++)
		weigh_claims(lids, &allocation, claim);
	hand_out(lids, &allocation, true);
	hand_out(lids, &allocation, false);
	note_lacking(lids, &allocation);
	leases_record(core->state);
	vec_free(&allocation.applicants);
}

void lids_learn(struct lids *lids, bool as_leases)
{
	const struct core *core = lids->core;

	for (uint32_t port = 0; port < port_count(core); port++) {
		const struct port *shown = port_at(core, port);

		if (!can_have_lid(core, port) || !is_running(core, port))
			continue;
		if (!shown->lid || shown->lid % (1 << shown->lmc))
			continue;
		if (as_leases)
			leases_grant(leases_of(core->state), shown->guid,
				     (struct lease){ shown->lid, shown->lmc });
		lids->assigned->ports.at[port].lid = shown->lid;
		lids->assigned->ports.at[port].lmc = shown->lmc;
		lids->assigned->port_by_lid[shown->lid] = port;
	}
	leases_record(core->state);
}

void lids_renew_leases(struct lids *lids)
{
	const struct core *core = lids->core;

	for (uint32_t port = 0; port < lids->ports.count; port++) {
		const struct port_assignment *assignment = assignment_of(core, port);

		if (lids_is_settled(lids, port))
			leases_grant(leases_of(core->state), port_at(core, port)->guid,
				     (struct lease){ assignment->lid, assignment->lmc });
	}
	leases_record(core->state);
}

void lids_write_record(struct lids *lids, uint32_t port, struct buffer *out)
{
	encode_u16(out, assignment_of(lids->core, port)->lid);
	encode_u8(out, assignment_of(lids->core, port)->lmc);
	encode_u8(out, lids_is_settled(lids, port));
}

bool lids_adopt(struct lids *lids, uint32_t port, struct decoder *in)
{
	const struct core *core = lids->core;
	struct assigned *assigned = lids->assigned;
	uint32_t lid = decode_u16(in);
	unsigned lmc = decode_u8(in);
	bool is_settled = decode_u8(in);

	if (!lid)
		return !is_settled;
	if (lmc > MAX_LMC || lid % (1U << lmc) || lid > MAX_UNICAST_LID ||
	    !port_at(core, port)->guid)
		return false;
	for (unsigned i = 0; i < 1U << lmc; i++) {
		if (assigned->port_by_lid[lid + i] != NONE)
			return false;
		assigned->port_by_lid[lid + i] = port;
	}
	assigned->ports.at[port].lid = lid;
	assigned->ports.at[port].lmc = lmc;
	assigned->highest_lid = MAX(assigned->highest_lid, lid + (1 << lmc) - 1);
	lids_of(lids, port)->settled = is_settled;
	if (is_settled)
		leases_grant(leases_of(core->state), port_at(core, port)->guid,
			     (struct lease){ lid, lmc });
	return true;
}

bool lids_would_move(const struct lids *lids, const struct config *config, uint32_t port)
{
	vec_foreach(pin, &config->pinned_lids) {
		if (pin->guid != port_at(lids->core, port)->guid)
			continue;
		/* A pin that is in force already, and could not be honoured, is not tried again. */
		return pin->lid != assignment_of(lids->core, port)->lid &&
		       pin->lid != map_get(&lids->pinned, pin->guid);
	}
	return false;
}

void lids_configure(struct lids *lids)
{
	const struct core *core = lids->core;
	struct leases *leases = leases_of(core->state);
	struct map pinned_before = lids->pinned;

	lids->pinned = (struct map){ 0 };
	vec_foreach(pin, &core->config->pinned_lids) {
		map_put(&lids->pinned, pin->guid, pin->lid);
		if (!leases_holder(leases, pin->lid) && !leases_find(leases, pin->guid).lid)
			leases_grant(leases, pin->guid, (struct lease){ .lid = pin->lid });
	}
	for (uint32_t port = 0; port < lids->ports.count; port++) {
		uint64_t guid = port_at(core, port)->guid;

		if (!lids_is_settled(lids, port))
			continue;
		if (assignment_of(core, port)->lmc == port_info_lmc(core, core->config, port) &&
		    map_get(&pinned_before, guid) == map_get(&lids->pinned, guid))
			continue;
		lids_void(lids, port);
		/* The round under way has given out its LIDs, and would leave the port out. */
		agenda_abandon_round(core->agenda);
	}
	map_free(&pinned_before);
}

struct lids *lids_create(struct program *program, struct assigned *assigned)
{
	struct lids *lids = xmalloc(sizeof(*lids));

	*lids = (struct lids){ .core = program->core, .program = program, .assigned = assigned };
	lids_configure(lids);
	return lids;
}

void lids_destroy(struct lids *lids)
{
	vec_free(&lids->ports);
	map_free(&lids->pinned);
	free(lids);
}
