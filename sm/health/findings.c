#include "sm/health/findings.h"

#include "fabric/link_ends.h"

enum {
	CONGESTED_WAIT_RATE = 1000000, /* PortXmitWait ticks a second */
	MANY_OLD_ERRORS = 1000,
	MISSES_TO_REPORT = 3,
	CONNECTOR_WIDTH = 4,
};

/* How far each error counter must have risen in the last hour for each severity. */
static const struct {
	enum problem problem;
	const char *noun;
	uint64_t from[SEVERITY_COUNT];
} limits[ERROR_COUNTERS] = {
	[COUNTER_SYMBOL_ERRORS] = { PROBLEM_SYMBOL_ERRORS, "symbol error", { 1, 10, 120 } },
	[COUNTER_RECOVERIES] = { PROBLEM_RECOVERIES, "link retraining", { 1, 1, 10 } },
	[COUNTER_LINK_DOWNS] = { PROBLEM_LINK_DOWNS, "link failure", { 2, 3, UINT64_MAX } },
	[COUNTER_RECEIVE_ERRORS] = { PROBLEM_RECEIVE_ERRORS, "bad packet", { 1, 10, 120 } },
	[COUNTER_DISCARDS] = { PROBLEM_DISCARDS, "discarded packet", { 1, 100, UINT64_MAX } },
	[COUNTER_INTEGRITY_ERRORS] = { PROBLEM_INTEGRITY_ERRORS, "integrity error", { 1, 1, 10 } },
	[COUNTER_OVERRUNS] = { PROBLEM_OVERRUNS, "buffer overrun", { 1, 1, 10 } },
};

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { "info", "warning", "critical" };

	return names[severity];
}

const char *problem_name(enum problem problem)
{
	static const char *const names[PROBLEM_COUNT] = {
		[PROBLEM_SWITCH_LOST] = "switch-lost",
		[PROBLEM_REPLACED] = "replaced",
		[PROBLEM_HOST_DOWN] = "host-down",
		[PROBLEM_SYMBOL_ERRORS] = "symbol-errors",
		[PROBLEM_RECOVERIES] = "recoveries",
		[PROBLEM_RECEIVE_ERRORS] = "receive-errors",
		[PROBLEM_INTEGRITY_ERRORS] = "integrity-errors",
		[PROBLEM_OVERRUNS] = "overruns",
		[PROBLEM_HELD_OUT] = "held-out",
		[PROBLEM_LINK_DOWNS] = "link-downs",
		[PROBLEM_DOWN] = "down",
		[PROBLEM_NOT_ACTIVE] = "not-active",
		[PROBLEM_WIDTH] = "width",
		[PROBLEM_SPEED] = "speed",
		[PROBLEM_MTU] = "mtu",
		[PROBLEM_DISCARDS] = "discards",
		[PROBLEM_MISCABLED] = "miscabled",
		[PROBLEM_MISSING] = "missing",
		[PROBLEM_SLOWER] = "slower",
		[PROBLEM_UNEXPECTED] = "unexpected",
		[PROBLEM_CONGESTION] = "congestion",
		[PROBLEM_OLD_ERRORS] = "old-errors",
		[PROBLEM_NO_COUNTERS] = "no-counters",
	};

	return names[problem];
}

enum severity severity_of_rise(enum counter counter, uint64_t rise)
{
	const uint64_t *from = limits[counter].from;

	if (rise < from[SEVERITY_INFO])
		return SEVERITY_COUNT;
	return (rise >= from[SEVERITY_WARNING]) + (rise >= from[SEVERITY_CRITICAL]);
}

struct finding *findings_add_at(struct findings *findings, struct place port, struct place peer,
				enum problem problem, enum severity severity)
{
	if (findings->list.count == 2 * MAX_FINDINGS)
		findings_sort(findings);

	struct finding *finding = vec_add(&findings->list);

	findings->counts[problem][severity]++;
	*finding = (struct finding){
		.problem = problem, .severity = severity, .port = port, .peer = peer
	};
	return finding;
}

struct finding *findings_add(struct findings *findings, const struct fabric *fabric, uint32_t port,
			     enum problem problem, enum severity severity)
{
	return findings_add_at(findings, place_of(fabric, port),
			       place_of(fabric, fabric->ports.at[port].last_peer), problem,
			       severity);
}

/* The port that is being judged. */
struct check {
	const struct sm *sm;
	const struct fabric *fabric;
	uint32_t port, peer;
	struct findings *findings;
};

static void found(const struct check *check, enum problem problem, enum severity severity,
		  uint64_t amount, struct label detail)
{
	struct finding *finding =
		findings_add(check->findings, check->fabric, check->port, problem, severity);

	finding->amount = amount;
	finding->detail = detail;
}

/* A link that is down may have no known far end, but the roster has it. */
static struct place far_place(const struct check *check)
{
	const struct port *port = &check->fabric->ports.at[check->port];

	if (port->last_peer != NONE)
		return place_of(check->fabric, port->last_peer);
	return roster_far_place(roster_of(check->sm->core.state),
				check->fabric->nodes.at[port->node].guid, port->number);
}

static void check_errors(const struct check *check)
{
	const struct sm *sm = check->sm;
	const struct error_record *record =
		error_log_find(error_log_of(sm->core.state), check->fabric, check->port);

	if (!record || !fabric_node_of(check->fabric, check->port)->present)
		return;
	for (enum counter counter = 0; counter < ERROR_COUNTERS; counter++) {
		uint64_t rise = error_record_count(record, counter, env_date(sm->env));
		enum severity severity = severity_of_rise(counter, rise);

		if (severity == SEVERITY_COUNT)
			continue;

		struct finding *finding =
			findings_add_at(check->findings, place_of(check->fabric, check->port),
					far_place(check), limits[counter].problem, severity);

		finding->amount = rise;
		finding->detail = text_label("%" PRIu64 " %s%s in the last hour", rise,
					     limits[counter].noun, text_plural(rise));
		finding->last_error = record->tallies[counter].last_date;
		finding->has_stopped =
			record->repair == REPAIR_HOLDS && counter != COUNTER_DISCARDS;
	}
}

static void check_counters(const struct check *check, const struct counters *counters)
{
	const struct port_counters *state = counters_of(counters, check->port);

	if (!state || check->peer == NONE)
		return;
	if (state->wait_rate >= CONGESTED_WAIT_RATE)
		found(check, PROBLEM_CONGESTION, SEVERITY_INFO, state->wait_rate,
		      text_label("waited to send for %.1f million ticks a second",
				 state->wait_rate / 1e6));
	if (state->inherited >= MANY_OLD_ERRORS && !state->total[COUNTER_SYMBOL_ERRORS] &&
	    env_now(check->sm->env) - state->inherited_at < HOUR)
		found(check, PROBLEM_OLD_ERRORS, SEVERITY_INFO, state->inherited,
		      text_label("%u symbol errors before polling began, none since",
				 state->inherited));
	if (state->misses >= MISSES_TO_REPORT)
		found(check, PROBLEM_NO_COUNTERS, SEVERITY_INFO, 0,
		      text_label("the port does not report its counters"));
}

static void check_rate(const struct check *check)
{
	struct link_rate now = check->fabric->ports.at[check->port].rate;
	struct link_rate here = subnet_best_rate(&check->sm->subnet, check->port);
	struct link_rate there = subnet_best_rate(&check->sm->subnet, check->peer);
	struct link_rate best = { MIN(here.width, there.width), MIN(here.speed, there.speed) };

	/* A chip that could gang its ports into 8x or 12x says so even behind a 4x connector. */
	if (now.width <= CONNECTOR_WIDTH)
		best.width = MIN(best.width, CONNECTOR_WIDTH);
	if (!now.width || !now.speed || (now.width >= best.width && now.speed >= best.speed))
		return;

	uint32_t has = link_rate_nominal(now), could = MAX(link_rate_nominal(best), has);

	found(check, now.width < best.width ? PROBLEM_WIDTH : PROBLEM_SPEED, SEVERITY_WARNING,
	      100 - 100 * has / could,
	      text_label("runs at %s; both ends support %s", link_rate_name(now).text,
			 link_rate_name(best).text));
}

static unsigned best_mtu(const struct check *check, uint32_t port)
{
	return mtu_bytes(MIN(subnet_port_field(&check->sm->subnet, port, IB_PORT_MTU_CAP_F),
			     check->sm->config->max_mtu));
}

static void check_mtu(const struct check *check)
{
	const struct subnet *subnet = &check->sm->subnet;
	unsigned here = mtu_bytes(subnet_port_field(subnet, check->port, IB_PORT_NEIGHBOR_MTU_F));
	unsigned there = mtu_bytes(subnet_port_field(subnet, check->peer, IB_PORT_NEIGHBOR_MTU_F));
	unsigned best_here = best_mtu(check, check->port),
		 best_there = best_mtu(check, check->peer);

	if (here != there)
		found(check, PROBLEM_MTU, SEVERITY_CRITICAL, 0,
		      text_label("MTU is %u at this end and %u at the other", here, there));
	else if (here < MAX(best_here, best_there))
		found(check, PROBLEM_MTU,
		      here < MIN(best_here, best_there) ? SEVERITY_WARNING : SEVERITY_INFO, 0,
		      text_label("MTU is %u; this end supports %u and the other %u", here,
				 best_here, best_there));
}

static bool is_excluded(const struct check *check)
{
	const struct fabric *planned = check->sm->view.fabric;

	return planned && check->port < planned->ports.count &&
	       planned->ports.at[check->port].excluded;
}

static void check_link(const struct check *check, uint32_t other)
{
	const struct subnet *subnet = &check->sm->subnet;
	usec_t held_until =
		MAX(sm_held_until(check->sm, check->port), sm_held_until(check->sm, other));
	usec_t now = env_now(check->sm->env);

	if (sm_is_held_for_errors(check->sm, check->port)) {
		found(check, PROBLEM_HELD_OUT, SEVERITY_WARNING, 0,
		      text_label("its errors kept rising, so it is held out until it is clean"));
	} else if (held_until > now) {
		found(check, PROBLEM_HELD_OUT, SEVERITY_WARNING, (held_until - now) / SECOND,
		      text_label("flapped, and is held out for another %s",
				 text_duration(held_until - now).text));
	} else if (check->peer == NONE) {
		return;
	} else if (!check->fabric->ports.at[check->port].active) {
		if (sm_is_converged(check->sm) && !is_excluded(check))
			found(check, PROBLEM_NOT_ACTIVE, SEVERITY_WARNING, 0,
			      text_label("is cabled, but not Active"));
	} else if (subnet_knows_port(subnet, check->port) && subnet_knows_port(subnet, other)) {
		check_rate(check);
		check_mtu(check);
	}
}

void findings_check_port(const struct sm *sm, const struct counters *counters, uint32_t port,
			 struct findings *findings)
{
	const struct fabric *fabric = &sm->subnet.fabric;
	const struct check check = { sm, fabric, port, fabric->ports.at[port].peer, findings };
	uint32_t other = link_other_end(fabric, port);

	check_errors(&check);
	if (other == NONE)
		return;
	check_counters(&check, counters);
	if (link_end_leads(fabric, port, other))
		check_link(&check, other);
}

static int compare_findings(const void *first, const void *second)
{
	const struct finding *a = first, *b = second;

	if (a->severity != b->severity)
		return COMPARE(b->severity, a->severity);
	if (a->problem != b->problem)
		return COMPARE(a->problem, b->problem);
	if (a->amount != b->amount)
		return COMPARE(b->amount, a->amount);
	if (a->port.node_guid != b->port.node_guid)
		return COMPARE(a->port.node_guid, b->port.node_guid);
	return COMPARE(a->port.number, b->port.number);
}

void findings_sort(struct findings *findings)
{
	vec_sort(&findings->list, compare_findings);
	findings->list.count = MIN(findings->list.count, MAX_FINDINGS);
}

uint32_t findings_count(const struct findings *findings, enum severity severity)
{
	uint32_t count = 0;

	for (unsigned problem = 0; problem < PROBLEM_COUNT; problem++)
		count += findings->counts[problem][severity];
	return count;
}
