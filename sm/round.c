#include "sm/manager.h"
#include "sm/planner.h"
#include "sm/snapshot.h"
#include "sm/state/assemble.h"

/* Reads that never end, as in a trap storm, delay a round for no longer than this. */
#define LONGEST_WAIT SECOND
#define LONGEST_THOROUGH_WAIT (30 * SECOND)

/* Queues empty in microseconds unless they are deadlocked, and then HOQLife clears them. */
#define DRAIN_TIME (20 * MSEC)

static void wake_at(struct manager *m, usec_t when)
{
	env_timer_start_by(m->sm.env, &m->round.timer, when);
}

void converge_poke(struct manager *m)
{
	wake_at(m, manager_now(m));
}

void converge_request(struct manager *m)
{
	if (m->round.wanted)
		return;
	m->round.wanted = true;
	m->round.wanted_at = manager_now(m);
	if (m->sm.view.fabric)
		peers_roll_call(m); /* whatever has changed may have made a standby take over */
	summary_begin(m);
}

void converge_request_goal(struct manager *m, enum plan_goal goal)
{
	m->round.next_goal = MAX(m->round.next_goal, goal);
	converge_request(m);
}

void converge_abandon(struct manager *m)
{
	m->round.abandoned = m->round.phase != PHASE_IDLE;
	converge_request(m);
	converge_poke(m);
}

void converge_lose_switch(struct manager *m, uint32_t node)
{
	const struct round *round = &m->round;
	const struct fabric *planned = round->snapshot ? round->snapshot : round->published_fabric;

	if (round->phase < PHASE_PLANNING ||
	    (node < planned->nodes.count && planned->nodes.at[node].present))
		converge_abandon(m);
	else
		converge_request(m);
}

void converge_note_read(struct manager *m, const struct mad_reply *reply)
{
	if (reply->outcome != MAD_LOST)
		m->round.answered_at = manager_now(m);
	if (!discover_pending(m))
		converge_poke(m);
}

void converge_note_new_node(struct manager *m)
{
	m->round.wanted_at = manager_now(m);
}

void converge_be_thorough(struct manager *m)
{
	m->round.thorough = true;
}

void converge_await(struct manager *m, bool *flag)
{
	m->round.awaited += !*flag;
	*flag = true;
}

void converge_release(struct manager *m, bool *flag)
{
	if (*flag && !--m->round.awaited)
		converge_poke(m);
	*flag = false;
}

bool converge_reads_are_overdue(struct manager *m)
{
	return manager_now(m) - m->round.wanted_at > LONGEST_THOROUGH_WAIT;
}

bool converge_is_quiet(struct manager *m)
{
	return m->round.phase == PHASE_IDLE && !m->round.wanted && !discover_pending(m) &&
	       !ports_are_busy(m) && !m->audit.sweeping && !trouble_undecided(m);
}

/* A read that is slow to be answered is a straggler: it will ask for a round of its own. */
static bool reads_have_settled(struct manager *m)
{
	const struct round *round = &m->round;
	const struct mad_pacing *pacing = &m->sm.config->pacing;
	usec_t silence =
		round->thorough ? pacing->timeout << (pacing->retries + 1) : pacing->timeout;
	usec_t longest = round->thorough ? LONGEST_THOROUGH_WAIT : LONGEST_WAIT;
	usec_t limit = MIN(MAX(round->answered_at, round->wanted_at) + silence,
			   round->wanted_at + longest);

	if (!discover_pending(m) || manager_now(m) >= limit)
		return true;
	wake_at(m, limit);
	return false;
}

static void begin_round(struct manager *m)
{
	m->round.wanted = m->round.thorough = false;
	m->round.phase = PHASE_STORING;
	lids_assign(m);
}

static void end_round(struct manager *m)
{
	m->round.phase = PHASE_IDLE;
	m->round.abandoned = false;
	m->round.resume_at = 0;
}

static void plan_done(void *context, struct plan *plan, const struct error *error)
{
	struct manager *m = context;

	m->round.planner = NULL;
	m->round.plan = plan;
	m->round.plan_error = *error;
	m->sm.stats.last_plan_time = manager_now(m) - m->round.plan_started_at;
	converge_poke(m);
}

static void clear_to_arm(struct manager *m, const struct fabric *snapshot, uint32_t port)
{
	const struct port *p = &snapshot->ports.at[port];

	bool guards_silent_host = port_at(m, port)->peer == NONE && p->last_peer != NONE &&
				  port_work(m, port)->reading.fresh &&
				  pkeys_enforced_at(m, m->sm.config, port);

	if (!guards_silent_host && (!fabric_is_attached(snapshot, port) || (!p->number && !p->lid)))
		return;
	if (p->excluded && !p->active)
		ports_revoke(m, port);
	else
		ports_clear(m, port, CLEARED_TO_ARM);
}

static void stop_rebalance_timer(struct manager *m)
{
	env_timer_stop(m->sm.env, &m->round.rebalance_timer);
	m->round.rebalance_due = false;
}

/* Only a round that plans breaks the quiet, so reloads and booting hosts cannot put this off. */
static void start_rebalance_timer(struct manager *m)
{
	struct round *round = &m->round;

	if (round->may_rebalance && m->sm.config->rebalance && !round->rebalance_due &&
	    !timer_is_set(&round->rebalance_timer))
		env_timer_start(m->sm.env, &round->rebalance_timer, m->sm.config->rebalance_after);
}

void converge_restart_rebalance_timer(struct manager *m)
{
	stop_rebalance_timer(m);
	start_rebalance_timer(m);
}

static void start_plan(struct manager *m)
{
	struct round *round = &m->round;
	struct plan_request request = { .fabric = round->snapshot,
					.installed = &m->lft.installed,
					.previous = round->published_plan,
					.options = &m->sm.config->routing,
					.goal = round->next_goal };

	lft_grow(m);
	stop_rebalance_timer(m);
	round->goal = round->next_goal;
	round->next_goal = PLAN_REPAIR;
	round->phase = PHASE_PLANNING;
	round->plan_started_at = manager_now(m);
	round->planner = planner_start(m->sm.env, &request, plan_done, m);
}

static void discard_draft(struct round *round)
{
	plan_free(round->plan);
	snapshot_free(round->snapshot);
	round->plan = NULL;
	round->snapshot = NULL;
}

/* The snapshot becomes the view, with the new plan if there is one. */
static void publish(struct manager *m)
{
	struct round *round = &m->round;
	struct fabric *old_view = round->published_fabric, *old_planned = round->planned_fabric;
	struct plan *old_plan = round->plan ? round->published_plan : NULL;

	m->sm.view.fabric = round->published_fabric = round->snapshot;
	if (round->plan) {
		summary_note_plan(m, round->plan, old_plan);
		round->planned_fabric = round->snapshot;
		round->plan_is_installed = false;
		m->sm.view.plan = round->published_plan = round->plan;
		m->sm.view.tables = &round->plan->tables;
	}
	round->snapshot = NULL;
	round->plan = NULL;
	round->failure.text[0] = '\0';
	NOTIFY(m, published);
	plan_free(old_plan);
	if (old_view != old_planned)
		snapshot_free(old_view);
	if (old_planned != round->planned_fabric)
		snapshot_free(old_planned);
}

static void note_plan_failure(struct manager *m)
{
	struct round *round = &m->round;

	if (strcmp(round->failure.text, round->plan_error.text) != 0)
		sm_log(&m->sm, LOG_ERR, "no safe routes: %s; the installed tables stay",
		       round->plan_error.text);
	round->failure = round->plan_error;
	m->sm.stats.plan_failures++;
}

/* New routing options have not had their effect until a plan made afresh has been written. */
static void keep_goal(struct round *round)
{
	if (round->goal == PLAN_AFRESH)
		round->next_goal = PLAN_AFRESH;
}

/* What lies above the top of a switch with no Active link can do no harm, so the top goes first. */
static void open_idle_switches(struct manager *m)
{
	const struct fabric *fabric = m->sm.view.fabric;

	m->round.phase = PHASE_OPENING;
	vec_foreach(node, &fabric->switches)
		if (fabric->nodes.at[*node].present && switch_is_idle(m, *node))
			switch_configure(m, *node, lft_top(m));
}

static void start_first_writes(struct manager *m)
{
	struct round *round = &m->round;

	round->phase = PHASE_FIRST_WRITES;
	round->stage = 1;
	lft_write(m, round->published_plan, &round->published_plan->stages.at[0]);
}

static void take_plan(struct manager *m)
{
	struct round *round = &m->round;

	if (!round->plan) {
		note_plan_failure(m);
		keep_goal(round);
		discard_draft(round);
		end_round(m);
		return;
	}

	round->may_rebalance |= round->published_plan && plan_count_writes(round->plan);
	round->may_rebalance &= round->goal == PLAN_REPAIR;
	publish(m);
	open_idle_switches(m);
}

static void configure_switches(struct manager *m)
{
	const struct fabric *fabric = m->sm.view.fabric;

	m->round.phase = PHASE_CONFIGURING;
	vec_foreach(node, &fabric->switches)
		if (fabric->nodes.at[*node].present)
			switch_configure(m, *node, lft_top(m));
}

/* Hosts that leave and come back as they were need no plan: the last one covers them. */
static void take_snapshot(struct manager *m)
{
	struct round *round = &m->round;

	round->snapshot = snapshot_take(m);
	if (!round->snapshot) {
		end_round(m);
		return;
	}
	for (uint32_t port = 0; port < round->snapshot->ports.count; port++)
		clear_to_arm(m, round->snapshot, port);

	bool covered = round->plan_is_installed &&
		       snapshot_is_covered(round->snapshot, round->planned_fabric);

	if (covered && round->rebalance_due)
		round->next_goal = MAX(round->next_goal, PLAN_REBALANCE);
	if (!covered || round->next_goal != PLAN_REPAIR) {
		start_plan(m);
		return;
	}
	round->goal = PLAN_REPAIR;
	round->stage = 0;
	publish(m);
	configure_switches(m);
}

/* A port whose link has changed since the snapshot has lost its clearance, and is passed over. */
static void activate_ports(struct manager *m, bool trunks)
{
	const struct fabric *fabric = m->sm.view.fabric;

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		struct port_writing *writing = &port_work(m, port)->writing;

		if (writing->settled || !writing->clearance || fabric->ports.at[port].excluded ||
		    !fabric_is_attached(fabric, port) || fabric_is_trunk(fabric, port) != trunks)
			continue;
		if (trunks && port_link_state(m, port) != LINK_ACTIVE)
			converge_await(m, &writing->awaited);
		ports_clear(m, port, CLEARED_TO_ACTIVATE);
	}
}

/* The switches now hold the plan's tables, so one copy is enough. */
static void finish_round(struct manager *m)
{
	plan_trim(m->round.published_plan);
	m->round.plan_is_installed = true;
	m->sm.view.tables = &m->lft.installed;
	end_round(m);
	if (m->round.postponed)
		converge_request(m);
	m->round.harried = m->round.postponed = false;
	start_rebalance_timer(m);
	NOTIFY(m, routed);
	activate_ports(m, false);
}

/* False while it must wait. */
static bool write_next_stage(struct manager *m)
{
	struct round *round = &m->round;
	const struct plan *plan = round->published_plan;

	if (round->stage == plan->stages.count) {
		finish_round(m);
		return true;
	}
	if (plan->stages.at[round->stage].pause_first && !round->resume_at)
		round->resume_at = manager_now(m) + DRAIN_TIME;
	if (manager_now(m) < round->resume_at) {
		wake_at(m, round->resume_at);
		return false;
	}
	round->resume_at = 0;
	lft_write(m, plan, &plan->stages.at[round->stage++]);
	return true;
}

/* LIDs are stored before they are sent, and so are the keys and partitions that we started with. */
static usec_t stored_at(struct manager *m)
{
	usec_t leases = state_usable_at(m->state, &leases_document);

	return m->sm.view.fabric ? leases : MAX(leases, assemble_usable_at(m->state));
}

/* Nothing is cut short: the next plan must know which writes and which trunks are in effect. */
static bool phase_is_over(struct manager *m)
{
	const struct round *round = &m->round;

	if (round->phase == PHASE_STORING && manager_now(m) < stored_at(m)) {
		wake_at(m, stored_at(m));
		return false;
	}
	return lft_is_idle(m) && !round->planner && !round->awaited;
}

static void abandon_round(struct manager *m)
{
	if (m->round.phase >= PHASE_PLANNING)
		keep_goal(&m->round);
	m->round.may_rebalance = m->round.harried = true;
	discard_draft(&m->round);
	end_round(m);
}

/* Takes one step. False when there is none to take for now. */
static bool advance(struct manager *m)
{
	struct round *round = &m->round;

	if (!phase_is_over(m))
		return false;
	if (round->abandoned) {
		abandon_round(m);
		return true;
	}
	switch (round->phase) {
	case PHASE_IDLE:
		if (!round->wanted || m->sm.subnet.local_port == NONE || !reads_have_settled(m))
			return false;
		if (lids_read_again(m))
			round->wanted_at = manager_now(m);
		else
			begin_round(m);
		break;
	case PHASE_STORING:
		round->phase = PHASE_READING;
		lft_read(m);
		break;
	case PHASE_READING:
		if (!lft_make_room(m))
			take_snapshot(m);
		break;
	case PHASE_PLANNING:
		take_plan(m);
		break;
	case PHASE_OPENING:
		start_first_writes(m);
		break;
	case PHASE_FIRST_WRITES:
		configure_switches(m);
		break;
	case PHASE_CONFIGURING:
		round->phase = PHASE_ACTIVATING;
		activate_ports(m, true);
		break;
	case PHASE_ACTIVATING:
		round->phase = PHASE_WRITING;
		break;
	case PHASE_WRITING:
		return write_next_stage(m);
	}
	return true;
}

static void poked(struct timer *timer)
{
	struct manager *m = container_of(timer, struct manager, round.timer);

	mastership_review(m);
	while (mastership_may_write(m) && advance(m))
		;
	if (!m->summary.busy || !mastership_may_write(m) || !converge_is_quiet(m))
		return;
	summary_end(m);
	manager_shed_history(m);
}

static void rebalance_due(struct timer *timer)
{
	struct manager *m = container_of(timer, struct manager, round.rebalance_timer);

	m->round.rebalance_due = true;
	converge_request(m);
}

void converge_init(struct manager *m)
{
	m->round = (struct round){ .timer.fire = poked,
				   .rebalance_timer.fire = rebalance_due,
				   .thorough = true };
}

void converge_halt(struct manager *m)
{
	struct round *round = &m->round;

	if (round->planner) {
		planner_abandon(round->planner, round->snapshot, &m->lft.installed,
				round->published_plan);
		round->snapshot = NULL;
		round->published_plan = NULL;
	}
	env_timer_stop(m->sm.env, &round->timer);
	env_timer_stop(m->sm.env, &round->rebalance_timer);
	m->sm.view = (struct view){ 0 };
	discard_draft(round);
	if (round->published_fabric != round->planned_fabric)
		snapshot_free(round->published_fabric);
	snapshot_free(round->planned_fabric);
	plan_free(round->published_plan);
	converge_init(m);
}
