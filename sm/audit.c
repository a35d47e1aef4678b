#include "sm/audit.h"

#include "sm/discovery/descriptions.h"
#include "sm/discovery/port_reader.h"
#include "sm/discovery/probes.h"
#include "sm/discovery/switches.h"
#include "sm/program/attributes.h"
#include "sm/program/lft.h"
#include "sm/program/ports.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/role.h"

enum {
	SWEEP_DEPTH = 512 /* reads under way */
};

#define POLL_STEP (2 * SECOND)
#define AUDIT_STEP (2 * SECOND)
#define SWEEP_STEP MSEC

/* The audit gives way to other work, but a manager that is never idle must still be audited. */
#define LONGEST_DEFERRAL (4 * SECOND)

/* On a large fabric the audit takes longer than configured, rather than go faster than this. */
#define AUDIT_TIME_PER_SMP (20 * MSEC)

struct audit {
	const struct core *core;
	struct program *program;
	audit_switch_fn *at_switch;
	void *context;

	struct timer poll_timer;
	uint32_t next_switch;
	usec_t poll_credit; /* a switch is polled for each sweep_interval of it */

	struct timer audit_timer;
	uint32_t next_node;
	usec_t busy_since; /* when the audit first found other work under way; or 0 */
	bool sweeping;
};

static void poll_some(struct timer *timer)
{
	struct audit *audit = container_of(timer, struct audit, poll_timer);
	const struct core *core = audit->core;
	struct switches *switches = audit->program->discovery->switches;
	const index_vec *nodes = &live_fabric(core)->switches;
	usec_t interval = core->config->sweep_interval, step = MIN(POLL_STEP, interval);

	if (!interval)
		return;
	if (switches_polls(switches) < nodes->count)
		audit->poll_credit += step * nodes->count;
	while (nodes->count && audit->poll_credit >= interval) {
		switches_poll(switches, nodes->at[audit->next_switch++ % nodes->count]);
		audit->poll_credit -= interval;
	}
	env_timer_start(core->env, timer, step);
}

static uint32_t reads_under_way(const struct audit *audit)
{
	const struct program *program = audit->program;

	return discovery_background_reads(program->discovery) +
	       attributes_reads_under_way(program->attributes) + lft_audits_under_way(program->lft);
}

static void audit_port(struct audit *audit, uint32_t port)
{
	const struct core *core = audit->core;
	struct discovery *discovery = audit->program->discovery;

	if (!can_reach(core, port))
		return;
	if (is_end_port(core, port))
		descriptions_read(discovery->descriptions, port, AT_LEISURE);
	/* No SMP can be sent on through another adapter. */
	if (peer_of(core, port) != NONE && (port == own_port(core) || on_switch(core, port)))
		probes_send(discovery->probes, port, AT_LEISURE);
	ports_audit(audit->program->ports, port);
	reader_read(discovery->reader, port, AT_LEISURE);
}

/* Returns about how many SMPs it takes. */
static uint32_t audit_node(struct audit *audit, uint32_t index)
{
	const struct node *node = node_at(audit->core, index);
	struct lft *lft = audit->program->lft;
	uint32_t before = reads_under_way(audit);
	bool is_switch = node->type == NODE_SWITCH && node->present;

	if (is_switch)
		audit_port(audit, node->first_port);
	node_foreach_port(port, node)
		audit_port(audit, port);
	if (!is_switch)
		return reads_under_way(audit) - before;
	switches_poll(audit->program->discovery->switches, index);
	lft_audit(lft, index);
	audit->at_switch(audit->context, index);
	return reads_under_way(audit) - before + lft_installed(lft)->block_count;
}

/* For when all has just been read. */
static void rest(struct audit *audit)
{
	env_timer_start(audit->core->env, &audit->audit_timer,
			audit->core->config->audit_interval / 10);
}

static void sweep_some(struct audit *audit)
{
	while (audit->next_node < node_count(audit->core) && reads_under_way(audit) < SWEEP_DEPTH)
		audit_node(audit, audit->next_node++);
	if (reads_under_way(audit)) {
		env_timer_start(audit->core->env, &audit->audit_timer, SWEEP_STEP);
		return;
	}
	audit->sweeping = false;
	rest(audit);
	agenda_wake(audit->core->agenda);
}

static bool may_audit(struct audit *audit)
{
	const struct core *core = audit->core;

	if (!core->view->fabric || !role_may_write(core->role))
		return false;
	if (!agenda_is_busy(core->agenda)) {
		audit->busy_since = 0;
		return true;
	}
	if (!audit->busy_since)
		audit->busy_since = core_stamp(core);
	return core_now(core) >= audit->busy_since + LONGEST_DEFERRAL;
}

/* Returns the time that it has used up. Waking costs more than an SMP, so small nodes share one. */
static usec_t audit_next_nodes(struct audit *audit)
{
	const struct core *core = audit->core;
	usec_t share = MAX(core->config->audit_interval / node_count(core), AUDIT_TIME_PER_SMP);
	usec_t used = 0;

	while (used < AUDIT_STEP) {
		audit->next_node %= node_count(core);

		usec_t cost = audit_node(audit, audit->next_node++) * AUDIT_TIME_PER_SMP;

		used += MAX(cost, share);
	}
	return used;
}

static void audit_some(struct timer *timer)
{
	struct audit *audit = container_of(timer, struct audit, audit_timer);
	const struct core *core = audit->core;

	if (audit->sweeping)
		sweep_some(audit);
	else if (core->config->audit_interval)
		env_timer_start(core->env, timer,
				may_audit(audit) ? audit_next_nodes(audit) : SECOND);
}

void audit_start(struct audit *audit)
{
	env_timer_start(audit->core->env, &audit->poll_timer, POLL_STEP);
	rest(audit);
}

/* A timer only ever moves closer, or frequent reloads would put the work off for ever. */
void audit_reschedule(struct audit *audit)
{
	const struct core *core = audit->core;
	usec_t now = core_now(core);

	env_timer_start_by(core->env, &audit->poll_timer, now + POLL_STEP);
	env_timer_start_by(core->env, &audit->audit_timer,
			   now + MAX(core->config->audit_interval / 10, AUDIT_STEP));
}

void audit_sweep(struct audit *audit)
{
	audit->sweeping = true;
	audit->next_node = 0;
	env_timer_start(audit->core->env, &audit->audit_timer, 0);
	agenda_note_news(audit->core->agenda);
}

bool audit_is_sweeping(const struct audit *audit)
{
	return audit->sweeping;
}

struct audit *audit_create(struct program *program, audit_switch_fn *at_switch, void *context)
{
	struct audit *audit = xmalloc(sizeof(*audit));

	*audit = (struct audit){ .core = program->core,
				 .program = program,
				 .at_switch = at_switch,
				 .context = context,
				 .poll_timer.fire = poll_some,
				 .audit_timer.fire = audit_some };
	return audit;
}

void audit_destroy(struct audit *audit)
{
	env_timer_stop(audit->core->env, &audit->poll_timer);
	env_timer_stop(audit->core->env, &audit->audit_timer);
	free(audit);
}
