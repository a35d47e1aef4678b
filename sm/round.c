#include "sm/round.h"

#include "sm/discovery/switches.h"
#include "sm/planner.h"
#include "sm/program/isolation.h"
#include "sm/program/lft.h"
#include "sm/program/lids.h"
#include "sm/program/ports.h"
#include "sm/replication/replication.h"
#include "sm/snapshot.h"
#include "sm/state/assemble.h"
#include "sm/state/doubts.h"
#include "sm/state/leases.h"
#include "sm/state/neighbours.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/role.h"

/* Queues empty in microseconds unless they are deadlocked, and then HOQLife clears them. */
#define DRAIN_TIME (20 * MSEC)
#define REBALANCE_RETRY SECOND /* after it has given way to news that needed no plan */

enum round_phase {
	PHASE_IDLE,
	PHASE_CALLING_ROLL,
	PHASE_STORING,
	PHASE_READING,
	PHASE_HOLDING,
	PHASE_PLANNING,
	PHASE_OPENING,
	PHASE_FIRST_WRITES,
	PHASE_CONFIGURING,
	PHASE_ACTIVATING,
	PHASE_WRITING,
};

/*
 * A flapping link that is the only way to a switch could spoil every round in turn. So the round
 * after one that was abandoned leaves such links out, and another round then takes them in.
 */
enum flap_policy {
	FLAPS_INCLUDED,
	FLAPS_TO_BE_LEFT_OUT,
	FLAPS_WERE_LEFT_OUT,
};

enum rebalance_state {
	REBALANCE_NEEDLESS,
	REBALANCE_WORTHWHILE, /* routes have been repaired since the last one */
	REBALANCE_DUE,	      /* and the fabric has since been quiet for long enough */
};

struct round {
	const struct core *core;
	struct round_setup parts;

	enum round_phase phase;
	enum flap_policy flap_policy;
	enum plan_goal goal, next_goal;
	uint32_t stage;	  /* the next of the plan's to write */
	usec_t resume_at; /* the end of a pause between stages; 0 outside one */

	enum rebalance_state rebalance;
	struct timer rebalance_timer;
	bool has_given_way; /* so the next round is for the news alone */

	/* The draft, until it is published. */
	struct fabric *snapshot;
	struct planner *planner; /* NULL unless a plan is being made */
	struct plan *plan;
	usec_t plan_started_at;
	struct error plan_error;
	struct error failure; /* why the last plan failed; "" if it did not */

	/* What the view points to. */
	struct fabric *published_fabric;
	struct plan *published_plan;
	struct fabric *planned_fabric; /* what that was made for: the same, or an earlier one */
	bool plan_is_installed;
	struct job_routes jobs;
};

static struct lft *lft_of(const struct round *round)
{
	return round->parts.program->lft;
}

bool round_is_idle(const struct round *round)
{
	return round->phase == PHASE_IDLE && !agenda_wants_round(round->core->agenda);
}

const char *round_failure(const struct round *round)
{
	return round->failure.text[0] ? round->failure.text : NULL;
}

void round_lose_switch(struct round *round, uint32_t node)
{
	const struct fabric *planned = round->snapshot ? round->snapshot : round->published_fabric;

	if (round->phase < PHASE_HOLDING ||
	    (node < planned->nodes.count && planned->nodes.at[node].present))
		agenda_abandon_round(round->core->agenda);
	else
		agenda_request_round(round->core->agenda);
}

static void note_repair(struct round *round)
{
	if (round->rebalance == REBALANCE_NEEDLESS)
		round->rebalance = REBALANCE_WORTHWHILE;
}

void round_note_table_reset(struct round *round, bool was_running)
{
	round->plan_is_installed = false;
	if (was_running)
		note_repair(round); /* whoever made those routes may have left them uneven */
}

static bool has_new_jobs(const struct round *round)
{
	return !job_routes_has_all(&round->jobs, job_book_of(round->core->state));
}

void round_note_jobs(struct round *round)
{
	if (role_is_master(round->core->role) && has_new_jobs(round))
		agenda_request_round(round->core->agenda);
}

const struct job_routes *round_job_routes(const struct round *round)
{
	return &round->jobs;
}

void round_plan_afresh(struct round *round)
{
	round->next_goal = PLAN_AFRESH;
	agenda_request_round(round->core->agenda);
}

static void stop_rebalance_timer(struct round *round)
{
	env_timer_stop(round->core->env, &round->rebalance_timer);
	if (round->rebalance == REBALANCE_DUE)
		round->rebalance = REBALANCE_WORTHWHILE;
}

/* Only a repair breaks the quiet, so reloads, jobs and booting hosts cannot put this off. */
static void start_rebalance_timer(struct round *round)
{
	const struct config *config = round->core->config;

	if (config->rebalance && round->rebalance == REBALANCE_WORTHWHILE &&
	    !timer_is_set(&round->rebalance_timer))
		env_timer_start(round->core->env, &round->rebalance_timer, config->rebalance_after);
}

void round_restart_rebalance_timer(struct round *round)
{
	stop_rebalance_timer(round);
	start_rebalance_timer(round);
}

static void rebalance_due(struct timer *timer)
{
	struct round *round = container_of(timer, struct round, rebalance_timer);

	round->rebalance = REBALANCE_DUE;
	round->has_given_way = false;
	agenda_request_round(round->core->agenda);
}

static void plan_done(void *context, struct plan *plan, const struct error *error)
{
	struct round *round = context;

	round->planner = NULL;
	round->plan = plan;
	round->plan_error = *error;
	round->core->stats->last_plan_time = core_now(round->core) - round->plan_started_at;
	agenda_wake(round->core->agenda);
}

static void start_plan(struct round *round)
{
	struct plan_request request = { .fabric = round->snapshot,
					.installed = lft_installed(lft_of(round)),
					.previous = round->published_plan,
					.options = &round->core->config->routing,
					.goal = round->next_goal,
					.previous_is_installed = round->plan_is_installed };

	if (round->plan_is_installed)
		request.spare = &round->published_plan->tables;
	trees_describe(round->parts.trees, &request.multicast_ports);
	snapshot_list_blind_ports(round->core, round->snapshot, &request.blind_ports);
	job_routes_begin_plan(&round->jobs, job_book_of(round->core->state), &request.jobs);
	lft_grow(lft_of(round));
	round->goal = round->next_goal;
	round->next_goal = PLAN_REPAIR;
	round->plan_started_at = core_now(round->core);
	round->planner = planner_start(round->core->env, &request, plan_done, round);
}

/*
 * What lies above the top of a switch with no Active link can do no harm, so its top may go first.
 */
static void raise_tops(struct round *round, bool only_idle)
{
	const struct fabric *fabric = round->published_fabric;

	vec_foreach(node, &fabric->switches) {
		if (!fabric->nodes.at[*node].present)
			continue;
		if (!only_idle || subnet_switch_is_idle(round->core->subnet, *node))
			switches_configure(round->parts.program->discovery->switches, *node,
					   lft_top(lft_of(round)));
	}
}

static void activate_ports(struct round *round, bool trunks)
{
	const struct fabric *fabric = round->published_fabric;
	struct ports *ports = round->parts.program->ports;

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		if (!fabric_is_attached(fabric, port) || fabric->ports.at[port].excluded ||
		    fabric_is_trunk(fabric, port) != trunks)
			continue;
		/* A port whose link has changed since the snapshot has lost its target. */
		if (ports_target(ports, port) == TARGET_NONE || ports_is_settled(ports, port))
			continue;
		if (trunks && link_state_of(round->core, port) != LINK_ACTIVE)
			ports_await(ports, port);
		ports_raise_target(ports, port, TARGET_ACTIVE);
	}
}

static void write_next_stage(struct round *round)
{
	const struct plan *plan = round->published_plan;

	round->resume_at = 0;
	lft_write(lft_of(round), plan, &plan->schedule.stages.at[round->stage++]);
}

static void discard_draft(struct round *round)
{
	plan_free(round->plan);
	snapshot_free(round->snapshot);
	round->plan = NULL;
	round->snapshot = NULL;
}

/* Enters a phase, and starts its work. */
static void change_phase(struct round *round, enum round_phase phase)
{
	const struct core *core = round->core;

	round->phase = phase;
	switch (phase) {
	case PHASE_IDLE:
		discard_draft(round);
		round->resume_at = 0;
		round->goal = PLAN_REPAIR;
		trees_release(round->parts.trees);
		agenda_end_round(core->agenda);
		break;
	case PHASE_CALLING_ROLL:
		/* Whatever has changed may have made a standby take over. */
		if (round->published_fabric && peers_call_roll(round->parts.peers))
			agenda_note_more_to_read(core->agenda);
		break;
	case PHASE_STORING:
		agenda_begin_round(core->agenda);
		lids_assign(round->parts.program->lids);
		round->parts.events->lids_assigned(round->parts.context);
		break;
	case PHASE_READING:
		lft_read(lft_of(round),
			 replica_met_foreign_master(replication_replica(core->replication)));
		break;
	case PHASE_HOLDING:
		trees_hold(round->parts.trees);
		break;
	case PHASE_PLANNING:
		start_plan(round);
		break;
	case PHASE_OPENING:
		raise_tops(round, true);
		lft_write(lft_of(round), round->published_plan,
			  &round->published_plan->schedule.cuts);
		break;
	case PHASE_FIRST_WRITES:
		write_next_stage(round);
		break;
	case PHASE_CONFIGURING:
		raise_tops(round, false);
		break;
	case PHASE_ACTIVATING:
		activate_ports(round, true);
		break;
	case PHASE_WRITING:
		break;
	}
}

/* The snapshot becomes the view, with the new plan if there is one. */
static void publish(struct round *round)
{
	struct view *view = round->parts.view;
	struct fabric *old_view = round->published_fabric, *old_planned = round->planned_fabric;
	struct plan *replaced = NULL;
	bool has_new_plan = round->plan;

	view->fabric = round->published_fabric = round->snapshot;
	if (has_new_plan) {
		replaced = round->published_plan;
		round->planned_fabric = round->snapshot;
		round->plan_is_installed = false;
		view->plan = round->published_plan = round->plan;
		view->tables = &round->plan->tables;
	}
	round->snapshot = NULL;
	round->plan = NULL;
	round->stage = 0;
	round->failure.text[0] = '\0';
	round->parts.events->published(round->parts.context, has_new_plan, replaced);
	plan_free(replaced);
	if (old_view != old_planned)
		snapshot_free(old_view);
	if (old_planned != round->planned_fabric)
		snapshot_free(old_planned);
}

void round_inherit(struct round *round)
{
	struct fabric *snapshot = snapshot_take(round->parts.program, round->parts.flaps, NULL);

	note_repair(round); /* the last master may have been waiting to rebalance */
	if (!snapshot)
		return;
	for (uint32_t port = 0; port < snapshot->ports.count; port++)
		if (fabric_is_end_port(snapshot, port) && fabric_is_attached(snapshot, port))
			ports_inherit(round->parts.program->ports, port);
	round->snapshot = snapshot;
	round->parts.view->tables = lft_installed(lft_of(round));
	publish(round);
}

/* New routing options have not had their effect until a plan made afresh has been written. */
static void keep_goal(struct round *round)
{
	if (round->goal == PLAN_AFRESH)
		round->next_goal = PLAN_AFRESH;
}

static void note_plan_failure(struct round *round)
{
	if (strcmp(round->failure.text, round->plan_error.text) != 0)
		journal_log(round->core->journal, LOG_ERR,
			    "no safe routes: %s; the installed tables stay",
			    round->plan_error.text);
	round->failure = round->plan_error;
	round->core->stats->plan_failures++;
}

/* It is asked before any table is made. */
static bool is_too_large(struct round *round)
{
	if (plan_is_possible(live_fabric(round->core), &round->plan_error))
		return false;
	agenda_begin_round(round->core->agenda);
	note_plan_failure(round);
	return true;
}

static enum round_phase after_planning(struct round *round)
{
	if (!round->plan) {
		note_plan_failure(round);
		keep_goal(round);
		return PHASE_IDLE;
	}
	if (round->goal != PLAN_REPAIR)
		round->rebalance = REBALANCE_NEEDLESS;
	else if (round->published_plan && plan_count_writes(round->plan))
		note_repair(round);
	publish(round);
	return PHASE_OPENING;
}

/* A host that was given up can still send, so its switch port must go on following the policy. */
static bool guards_silent_host(const struct core *core, uint32_t port)
{
	return peer_of(core, port) == NONE && port_at(core, port)->last_peer != NONE &&
	       is_fresh(core, port) && isolation_enforced_at(core, core->config, port);
}

static void arm_ports(struct round *round)
{
	const struct fabric *snapshot = round->snapshot;
	struct ports *ports = round->parts.program->ports;

	for (uint32_t index = 0; index < snapshot->ports.count; index++) {
		const struct port *port = &snapshot->ports.at[index];
		bool lacks_lid = !port->number && !port->lid;
		bool takes_part = fabric_is_attached(snapshot, index) && !lacks_lid;

		if (!takes_part && !guards_silent_host(round->core, index))
			continue;
		if (port->excluded && !port_at(round->core, index)->active)
			ports_withdraw_target(ports, index);
		else
			ports_raise_target(ports, index, TARGET_ARMED);
	}
}

static void take_snapshot(struct round *round)
{
	index_vec left_out = { 0 };

	round->snapshot = snapshot_take(round->parts.program, round->parts.flaps,
					round->flap_policy == FLAPS_INCLUDED ? NULL : &left_out);
	vec_foreach(port, &left_out) {
		ports_withdraw_target(round->parts.program->ports, *port);
		round->flap_policy = FLAPS_WERE_LEFT_OUT;
	}
	vec_free(&left_out);
}

static enum round_phase after_reading(struct round *round)
{
	take_snapshot(round);
	if (!round->snapshot)
		return PHASE_IDLE;
	round->parts.events->snapshot_taken(round->parts.context);
	arm_ports(round);

	/* Hosts that leave and come back as they were need no plan: the last one covers them. */
	bool covered = round->plan_is_installed &&
		       snapshot_is_covered(round->snapshot, round->planned_fabric);

	if (!covered || round->next_goal == PLAN_AFRESH) {
		stop_rebalance_timer(round);
		return PHASE_HOLDING;
	}
	if (has_new_jobs(round)) {
		round->has_given_way = round->rebalance == REBALANCE_DUE;
		return PHASE_HOLDING;
	}
	if (round->rebalance == REBALANCE_DUE && !round->has_given_way) {
		round->next_goal = PLAN_REBALANCE;
		return PHASE_HOLDING;
	}
	publish(round);
	return PHASE_CONFIGURING;
}

static void finish(struct round *round)
{
	plan_trim(round->published_plan);
	round->plan_is_installed = true;
	job_routes_end_plan(&round->jobs);
	round->parts.view->tables = lft_installed(lft_of(round));
	change_phase(round, PHASE_IDLE);
	if (round->flap_policy == FLAPS_WERE_LEFT_OUT)
		agenda_request_round(round->core->agenda);
	round->flap_policy = FLAPS_INCLUDED;
	if (round->rebalance != REBALANCE_DUE)
		round->has_given_way = false;
	if (round->has_given_way && !timer_is_set(&round->rebalance_timer))
		env_timer_start(round->core->env, &round->rebalance_timer, REBALANCE_RETRY);
	start_rebalance_timer(round);
	round->parts.events->routed(round->parts.context);
	activate_ports(round, false);
}

static void abandon(struct round *round)
{
	keep_goal(round);
	round->has_given_way = round->goal == PLAN_REBALANCE;
	if (round->next_goal == PLAN_REBALANCE)
		round->next_goal = PLAN_REPAIR;
	if (round->flap_policy == FLAPS_INCLUDED)
		round->flap_policy = FLAPS_TO_BE_LEFT_OUT;
	note_repair(round);
	change_phase(round, PHASE_IDLE);
}

/* True once the time has come. Until then the agenda is set to wake us. */
static bool has_come(struct round *round, usec_t time)
{
	if (core_now(round->core) >= time)
		return true;
	agenda_wake_at(round->core->agenda, time);
	return false;
}

/* LIDs are stored before they are sent, and so are doubts, cabling and our first keys. */
static usec_t stored_at(const struct round *round)
{
	const struct state *state = round->core->state;
	usec_t time = MAX(state_usable_at(state, &leases_document),
			  state_usable_at(state, &doubts_document));

	time = MAX(time, state_usable_at(state, &neighbours_document));
	return round->published_fabric ? time : MAX(time, assemble_usable_at(state));
}

static bool reads_have_settled(struct round *round)
{
	const struct core *core = round->core;

	return !agenda_is_reading(core->agenda) ||
	       has_come(round, agenda_reads_deadline(core->agenda, &core->config->pacing));
}

/* Nothing is cut short: the next plan must know which writes and which trunks are in effect. */
static bool work_has_ended(struct round *round)
{
	if (round->phase == PHASE_CALLING_ROLL && !reads_have_settled(round))
		return false;
	if (round->phase == PHASE_STORING && !has_come(round, stored_at(round)))
		return false;
	return lft_is_idle(lft_of(round)) && !round->planner &&
	       !agenda_awaits_any(round->core->agenda);
}

/* False while the next stage must wait for packets that follow the old entries to age out. */
static bool has_drained(struct round *round)
{
	const write_stage_vec *stages = &round->published_plan->schedule.stages;

	if (round->stage < stages->count && stages->at[round->stage].pause_first &&
	    !round->resume_at)
		round->resume_at = core_now(round->core) + DRAIN_TIME;
	return has_come(round, round->resume_at);
}

static bool go_on_writing(struct round *round)
{
	const struct plan *plan = round->published_plan;

	if (round->stage == plan->schedule.stages.count) {
		finish(round);
		return true;
	}
	if (!has_drained(round))
		return false;
	write_next_stage(round);
	return true;
}

/* Takes one step. False when there is none to take for now. */
static bool take_step(struct round *round)
{
	const struct core *core = round->core;

	if (round->goal == PLAN_REBALANCE && agenda_wants_round(core->agenda) &&
	    !agenda_round_is_abandoned(core->agenda))
		agenda_abandon_round(core->agenda);
	if (round->planner && agenda_round_is_abandoned(core->agenda))
		planner_cancel(round->planner);
	if (!work_has_ended(round))
		return false;
	if (agenda_round_is_abandoned(core->agenda)) {
		abandon(round);
		return true;
	}
	switch (round->phase) {
	case PHASE_IDLE:
		if (!agenda_wants_round(core->agenda) || own_port(core) == NONE)
			return false;
		change_phase(round, PHASE_CALLING_ROLL);
		break;
	case PHASE_CALLING_ROLL:
		if (lids_read_again(round->parts.program->lids))
			agenda_note_more_to_read(core->agenda);
		else if (is_too_large(round))
			change_phase(round, PHASE_IDLE);
		else
			change_phase(round, PHASE_STORING);
		break;
	case PHASE_READING:
		if (!lft_make_room(lft_of(round)))
			change_phase(round, after_reading(round));
		break;
	case PHASE_HOLDING:
		if (!trees_are_still(round->parts.trees))
			return false;
		change_phase(round, PHASE_PLANNING);
		break;
	case PHASE_PLANNING:
		change_phase(round, after_planning(round));
		break;
	case PHASE_WRITING:
		return go_on_writing(round);
	case PHASE_OPENING:
	case PHASE_CONFIGURING:
		/* New turns, a new trunk's too, must not meet those that have just been ended. */
		if (!has_drained(round))
			return false;
		change_phase(round, round->phase + 1);
		break;
	case PHASE_STORING:
	case PHASE_FIRST_WRITES:
	case PHASE_ACTIVATING:
		change_phase(round, round->phase + 1);
		break;
	}
	return true;
}

void round_advance(struct round *round)
{
	while (role_may_write(round->core->role) && take_step(round))
		;
}

struct round *round_create(struct round_setup setup)
{
	struct round *round = xmalloc(sizeof(*round));

	*round = (struct round){ .core = setup.program->core,
				 .parts = setup,
				 .rebalance_timer.fire = rebalance_due };
	round->jobs.since = env_date(round->core->env);
	return round;
}

void round_destroy(struct round *round)
{
	if (round->planner) {
		planner_abandon(round->planner, round->snapshot, lft_installed(lft_of(round)),
				round->published_plan);
		round->snapshot = NULL;
		round->published_plan = NULL;
	}
	env_timer_stop(round->core->env, &round->rebalance_timer);
	*round->parts.view = (struct view){ 0 };
	discard_draft(round);
	if (round->published_fabric != round->planned_fabric)
		snapshot_free(round->published_fabric);
	snapshot_free(round->planned_fabric);
	plan_free(round->published_plan);
	job_routes_free(&round->jobs);
	free(round);
}
