#include "sm/health/memory.h"

#include "sm/health/quarantine.h"

#define REST SECOND /* between two looks at the fabric */
#define RECORDING_REST (100 * MSEC)
#define LATE_LOOK (10 * SECOND) /* descriptions come at leisure, and change with no convergence */

static_assert((int)ERROR_COUNTERS == ERROR_KINDS, "the log has a tally for each error counter");

struct health_memory {
	struct sm *sm;
	struct sm_observer observer;
	struct timer look, record;
	usec_t next_look; /* the soonest */
	bool has_unrecorded_errors;
};

static void learn(struct health_memory *memory)
{
	struct sm *sm = memory->sm;
	const struct view *view = &sm->view;

	/* Then the plan has a level for each switch. */
	if (!sm_may_remember(sm) || !view->plan ||
	    view->fabric->switches.count != sm->subnet.fabric.switches.count)
		return;
	if (sm_is_converged(sm) &&
	    roster_learn(roster_of(sm->core.state), &sm->subnet.fabric, view->plan->levels))
		sm_remember_roster(sm);
}

static void look(struct timer *timer)
{
	struct health_memory *memory = container_of(timer, struct health_memory, look);
	struct env *env = memory->sm->env;

	if (memory->sm->state != SM_MASTER)
		return;
	learn(memory);
	quarantine_review(memory->sm);
	memory->next_look = env_now(env) + REST;
	env_timer_start(env, timer, LATE_LOOK);
}

static void on_converged(struct sm_observer *observer)
{
	struct health_memory *memory = container_of(observer, struct health_memory, observer);
	struct env *env = memory->sm->env;

	env_timer_start(env, &memory->look, MAX(memory->next_look, env_now(env)) - env_now(env));
}

static void record_errors(struct health_memory *memory)
{
	struct sm *sm = memory->sm;

	if (!memory->has_unrecorded_errors || !sm_may_remember(sm))
		return;
	memory->has_unrecorded_errors = false;
	sm_remember_errors(sm, error_log_prune(error_log_of(sm->core.state), env_date(sm->env),
					       &sm->subnet.fabric, &(index_vec){ 0 }));
}

/* The first errors are recorded at once, and those that follow soon after together. */
static void record_due(struct timer *timer)
{
	struct health_memory *memory = container_of(timer, struct health_memory, record);

	if (memory->has_unrecorded_errors && memory->sm->state == SM_MASTER)
		env_timer_start(memory->sm->env, timer, RECORDING_REST);
	record_errors(memory);
}

static bool any_rose(const uint64_t *rises, bool only_damage)
{
	for (enum counter counter = 0; counter < ERROR_COUNTERS; counter++)
		if (rises[counter] && (!only_damage || counter_shows_damage(counter)))
			return true;
	return false;
}

static enum repair_state repair_after(enum repair_state state, const uint64_t *rises)
{
	if (rises[COUNTER_LINK_DOWNS])
		return REPAIR_REPLUGGED;
	if (any_rose(rises, true))
		return REPAIR_NONE;
	return state == REPAIR_NONE ? REPAIR_NONE : REPAIR_HOLDS;
}

void health_memory_note_errors(void *context, uint32_t port, const uint64_t *rises, usec_t interval)
{
	struct health_memory *memory = context;
	struct sm *sm = memory->sm;
	const struct fabric *fabric = &sm->subnet.fabric;
	struct error_log *log = error_log_of(sm->core.state);

	/* A host that reboots takes its link down once, and training it again makes errors. */
	bool is_reboot = rises[COUNTER_LINK_DOWNS] == 1 && !fabric_is_trunk(fabric, port);
	bool is_news = any_rose(rises, false) && !is_reboot;

	if (is_news) {
		quarantine_consider(sm, port, rises, interval);
		error_log_add(log, fabric, port, rises, env_date(sm->env));
	}

	struct error_record *record = error_log_find(log, fabric, port);

	if (!record || (!is_news && record->repair == repair_after(record->repair, rises)))
		return;
	record->repair = repair_after(record->repair, rises);
	memory->has_unrecorded_errors = true;
	if (!timer_is_set(&memory->record))
		env_timer_start(sm->env, &memory->record, 0);
}

struct health_memory *health_memory_create(struct sm *sm)
{
	struct health_memory *memory = xmalloc(sizeof(*memory));

	*memory = (struct health_memory){ .sm = sm,
					  .observer.converged = on_converged,
					  .look.fire = look,
					  .record.fire = record_due };
	sm_observe(sm, &memory->observer);
	return memory;
}

void health_memory_destroy(struct health_memory *memory)
{
	learn(memory);
	record_errors(memory);
	env_timer_stop(memory->sm->env, &memory->look);
	env_timer_stop(memory->sm->env, &memory->record);
	sm_unobserve(memory->sm, &memory->observer);
	free(memory);
}
