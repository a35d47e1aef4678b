#include "sm/manager.h"

enum {
	SWEEP_DEPTH = 512
};

#define POLL_STEP (2 * SECOND)
#define AUDIT_STEP (2 * SECOND)
#define SWEEP_STEP MSEC

/* The audit gives way to other work, but a manager that is never idle must still be audited. */
#define LONGEST_DEFERRAL (4 * SECOND)

/* On a large fabric the audit takes longer than configured, rather than go faster than this. */
#define AUDIT_TIME_PER_SMP (20 * MSEC)

static void poll_some(struct timer *timer)
{
	struct manager *m = container_of(timer, struct manager, audit.poll_timer);
	const index_vec *switches = &live_fabric(m)->switches;
	usec_t interval = m->sm.config->sweep_interval, step = MIN(POLL_STEP, interval);
	struct audit *audit = &m->audit;

	if (!interval)
		return;
	if (m->switches.poller.pending < switches->count)
		audit->poll_credit += step * switches->count;
	for (; switches->count && audit->poll_credit >= interval; audit->poll_credit -= interval)
		switch_poll(m, switches->at[audit->next_switch++ % switches->count]);
	env_timer_start(m->sm.env, timer, step);
}

static uint32_t reads_under_way(const struct manager *m)
{
	return m->discovery.leisurely.pending + m->pkeys.reader.pending + m->lanes.auditor.pending +
	       m->lft.auditor.pending + m->switches.poller.pending;
}

static void audit_port(struct manager *m, uint32_t port)
{
	if (!reach_possible(m, port))
		return;
	if (fabric_is_end_port(live_fabric(m), port))
		discover_description(m, port, AT_LEISURE);
	if (port_at(m, port)->peer != NONE &&
	    (port == m->sm.subnet.local_port || fabric_on_switch(live_fabric(m), port)))
		discover_probe(m, port, AT_LEISURE);
	lane_setup_audit(m, port);
	pkeys_audit(m, port);
	discover_port(m, port, AT_LEISURE);
}

/* Returns about how many SMPs it takes. */
static uint32_t audit_node(struct manager *m, uint32_t index)
{
	const struct node *node = node_at(m, index);
	uint32_t before = reads_under_way(m);
	bool is_switch = node->type == NODE_SWITCH && node->present;

	for (uint32_t number = !is_switch; number <= node->port_count; number++)
		audit_port(m, node->first_port + number);
	if (is_switch) {
		switch_poll(m, index);
		lft_audit(m, index);
		NOTIFY(m, auditing, index);
	}
	return reads_under_way(m) - before + (is_switch ? m->lft.installed.block_count : 0);
}

static void sweep_some(struct manager *m)
{
	struct audit *audit = &m->audit;

	while (audit->next_node < m->nodes.count && reads_under_way(m) < SWEEP_DEPTH)
		audit_node(m, audit->next_node++);
	if (reads_under_way(m)) {
		env_timer_start(m->sm.env, &audit->audit_timer, SWEEP_STEP);
		return;
	}
	audit->sweeping = false;
	env_timer_start(m->sm.env, &audit->audit_timer, m->sm.config->audit_interval / 10);
	converge_poke(m);
}

static bool may_audit(struct manager *m)
{
	struct audit *audit = &m->audit;

	if (sm_is_converged(&m->sm)) {
		audit->busy_since = 0;
		return true;
	}
	if (!audit->busy_since)
		audit->busy_since = manager_stamp(m);
	return manager_now(m) >= audit->busy_since + LONGEST_DEFERRAL && m->sm.view.fabric &&
	       mastership_may_write(m);
}

static void audit_some(struct timer *timer)
{
	struct manager *m = container_of(timer, struct manager, audit.audit_timer);
	struct audit *audit = &m->audit;
	usec_t delay = SECOND;

	if (audit->sweeping) {
		sweep_some(m);
		return;
	}
	if (!m->sm.config->audit_interval)
		return;
	if (may_audit(m)) {
		usec_t share = m->sm.config->audit_interval / m->nodes.count;

		/* Waking up costs more than an SMP does, so small nodes go several at a time. */
		for (delay = 0; delay < AUDIT_STEP;) {
			audit->next_node %= m->nodes.count;

			usec_t cost = audit_node(m, audit->next_node++) * AUDIT_TIME_PER_SMP;

			delay += MAX(MAX(cost, share), AUDIT_TIME_PER_SMP);
		}
	}
	env_timer_start(m->sm.env, timer, delay);
}

void audit_start(struct manager *m)
{
	env_timer_start(m->sm.env, &m->audit.poll_timer, POLL_STEP);
	/* All has just been read. */
	env_timer_start(m->sm.env, &m->audit.audit_timer, m->sm.config->audit_interval / 10);
}

void audit_reloaded(struct manager *m)
{
	usec_t now = manager_now(m);

	/* A timer only ever moves closer, or frequent reloads would put the work off for ever. */
	env_timer_start_by(m->sm.env, &m->audit.poll_timer, now + POLL_STEP);
	env_timer_start_by(m->sm.env, &m->audit.audit_timer,
			   now + MAX(m->sm.config->audit_interval / 10, AUDIT_STEP));
}

void audit_sweep(struct manager *m)
{
	m->audit.sweeping = true;
	m->audit.next_node = 0;
	env_timer_start(m->sm.env, &m->audit.audit_timer, 0);
	summary_begin(m);
}

void audit_init(struct manager *m)
{
	m->audit = (struct audit){ .poll_timer.fire = poll_some, .audit_timer.fire = audit_some };
}

void audit_halt(struct manager *m)
{
	env_timer_stop(m->sm.env, &m->audit.poll_timer);
	env_timer_stop(m->sm.env, &m->audit.audit_timer);
	audit_init(m);
}
