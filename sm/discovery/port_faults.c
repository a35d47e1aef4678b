#include "sm/manager.h"

enum {
	FAILURES_BY_CHANCE = 2,
	MAX_DOUBLINGS = 6
};

#define FIRST_RETRY (125 * MSEC)
#define FIRST_BAN SECOND
#define BAN_MEMORY (5 * MINUTE)

static const char *const summaries[] = {
	[TROUBLE_SILENT] = "is out of service: its far end does not answer",
	[TROUBLE_NONSENSE] = "is out of service: its far end gives an invalid NodeInfo",
	[TROUBLE_DUPLICATE] = "is out of service: it leads to a duplicate GUID",
	[TROUBLE_TOO_FAR] =
		"is out of service: its far end is beyond the reach of a directed route",
	[TROUBLE_TOO_MANY] = "is out of service: it leads to one node too many",
	[TROUBLE_UNMANAGEABLE] = "is out of service: its far end cannot be configured",
	[TROUBLE_GIVEN_UP] = "is out of service: it cannot be configured",
	[TROUBLE_PLANES] = "is out of service: multi-plane adapters are not supported",
	[TROUBLE_LOCKED] = "is out of service: its M_Key is unknown",
};

static void retry(struct manager *m, uint32_t port)
{
	bool hopeless = port_work(m, port)->trouble.kind != TROUBLE_NONE;

	refusals_review(m, port);
	if (!reach_possible(m, port))
		return;
	discover_port(m, port, hopeless ? AT_LEISURE : PROMPTLY);
	if (port_at(m, port)->number == 0)
		switch_refresh(m, port_at(m, port)->node);
	else
		links_review_hold(m, port);
}

static void retry_due(struct timer *timer)
{
	struct manager *m = container_of(timer, struct manager, troubles.timer);
	index_vec waiting = m->troubles.list;
	usec_t now = manager_now(m);

	m->troubles.list = (index_vec){ 0 };
	vec_foreach(port, &waiting) {
		usec_t when = port_work(m, *port)->trouble.retry_at;

		port_work(m, *port)->trouble.retry_at = 0;
		if (when > now)
			trouble_revisit(m, *port, when);
		else
			retry(m, *port);
	}
	vec_free(&waiting);
	converge_poke(m);
}

void trouble_init(struct manager *m)
{
	m->troubles.timer.fire = retry_due;
}

void trouble_halt(struct manager *m)
{
	env_timer_stop(m->sm.env, &m->troubles.timer);
	vec_free(&m->troubles.list);
}

void trouble_revisit(struct manager *m, uint32_t port, usec_t when)
{
	struct port_trouble *trouble = &port_work(m, port)->trouble;

	if (!trouble->retry_at)
		vec_push(&m->troubles.list, port);
	if (!trouble->retry_at || when < trouble->retry_at)
		trouble->retry_at = when;
	env_timer_start_by(m->sm.env, &m->troubles.timer, when);
}

bool trouble_count(struct manager *m, uint32_t port)
{
	struct port_trouble *trouble = &port_work(m, port)->trouble;

	trouble_revisit(m, port, manager_now(m) + (FIRST_RETRY << trouble->failures));
	trouble->failures += trouble->failures < MAX_DOUBLINGS;
	return trouble->failures > FAILURES_BY_CHANCE;
}

void trouble_report(struct manager *m, uint32_t port, enum trouble kind, const char *format, ...)
{
	struct port_trouble *trouble = &port_work(m, port)->trouble;
	struct buffer text = { 0 };
	va_list args;

	if (trouble->kind == kind)
		return;
	trouble->kind = kind;
	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	summary_event(m, LOG_WARNING, "%s", text.data);
	buffer_free(&text);
}

void trouble_clear(struct manager *m, uint32_t port)
{
	struct port_trouble *trouble = &port_work(m, port)->trouble;

	if (trouble->kind)
		summary_begin(m);
	trouble->kind = TROUBLE_NONE;
	trouble->failures = 0;
}

void trouble_check_link(struct manager *m, uint32_t port)
{
	uint32_t peer = port_at(m, port)->peer;
	bool mismatched = port_link_state(m, port) > LINK_INIT &&
			  port_link_state(m, peer) > LINK_INIT &&
			  (port_field(m, port, IB_PORT_OPER_VLS_F) !=
				   port_field(m, peer, IB_PORT_OPER_VLS_F) ||
			   port_field(m, port, IB_PORT_NEIGHBOR_MTU_F) !=
				   port_field(m, peer, IB_PORT_NEIGHBOR_MTU_F));

	if (mismatched != port_work(m, port)->trouble.mismatched)
		summary_begin(m);
	port_work(m, port)->trouble.mismatched = port_work(m, peer)->trouble.mismatched =
		mismatched;
}

void trouble_ban(struct manager *m, uint32_t port)
{
	struct port_trouble *trouble = &port_work(m, port)->trouble;
	usec_t now = manager_now(m);

	if (now > trouble->banned_until + BAN_MEMORY)
		trouble->bans = 0;
	trouble->banned_until = now + (FIRST_BAN << trouble->bans);
	trouble->bans += trouble->bans < MAX_DOUBLINGS;
}

bool trouble_is_banned(struct manager *m, uint32_t port)
{
	usec_t until = port_work(m, port)->trouble.banned_until;

	if (port_at(m, port)->number && refusal_stands(m, port, REFUSES_PORT_READ))
		return true;
	return until && manager_now(m) < until;
}

bool trouble_undecided(struct manager *m)
{
	vec_foreach(port, &m->troubles.list) {
		const struct port_trouble *trouble = &port_work(m, *port)->trouble;
		bool scan_deferred = port_at(m, *port)->number == 0 &&
				     switch_will_settle(m, port_at(m, *port)->node);

		if (!trouble->kind && (trouble->failures || scan_deferred) &&
		    reach_possible(m, *port))
			return true;
	}
	return false;
}

bool trouble_hides_running_part(struct manager *m)
{
	vec_foreach(port, &m->troubles.list)
		if (port_work(m, *port)->trouble.failures == 1 && port_at(m, *port)->peer == NONE &&
		    port_link_state(m, *port) == LINK_ACTIVE)
			return true;
	return false;
}

static const char *summary_of(struct manager *m, uint32_t port)
{
	enum trouble kind = port_work(m, port)->trouble.kind;

	if (kind && reach_possible(m, port))
		return summaries[kind];
	if (port_at(m, port)->peer == NONE || port_at(m, port)->peer < port)
		return NULL;
	if (port_state(m, port)->held_until && !port_at(m, port)->active)
		return "is out of service: its link is flapping";
	if (port_work(m, port)->trouble.mismatched)
		return "has another MTU or other lanes than its far end; reset the link";
	return NULL;
}

bool trouble_describe(struct manager *m, struct error *alarm)
{
	uint32_t first = NONE, others = 0;
	struct label far_end = { "" };

	if (refusals_describe(m, REFUSES_PORT_READ, alarm))
		return true;
	for (uint32_t port = 0; port < m->ports.count; port++) {
		if (!summary_of(m, port))
			continue;
		others += first != NONE;
		first = MIN(first, port);
	}
	if (first == NONE)
		return refusals_describe(m, REFUSAL_COUNT - 1, alarm);
	if (port_work(m, first)->trouble.kind == TROUBLE_UNMANAGEABLE &&
	    port_at(m, first)->last_peer != NONE)
		far_end = text_label(": %s", port_name(m, port_at(m, first)->last_peer).text);
	error_set(alarm, "%s %s%s%s", port_name(m, first).text, summary_of(m, first), far_end.text,
		  others ? text_label(" (and %u more)", others).text : "");
	return true;
}
