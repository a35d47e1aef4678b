#include "sm/summary.h"

#include "qos/advice.h"
#include "qos/partitions.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/sender.h"

struct summary {
	const struct core *core;
	bool subnet_up;	     /* there has been a convergence in this role */
	bool config_checked; /* against the fabric */
	uint64_t events;     /* in the journal, at the last convergence */

	/* When the agenda became busy. */
	usec_t started_at;
	struct mad_counters counters_before;
	uint64_t moved_before;
};

struct summary *summary_create(const struct core *core)
{
	struct summary *summary = xmalloc(sizeof(*summary));

	*summary = (struct summary){ .core = core };
	return summary;
}

void summary_destroy(struct summary *summary)
{
	free(summary);
}

static const struct mad_counters *counters_of(const struct core *core)
{
	return mad_engine_counters(sender_engine(core->sender));
}

void summary_begin(struct summary *summary)
{
	const struct core *core = summary->core;

	summary->started_at = core_now(core);
	summary->counters_before = *counters_of(core);
	summary->moved_before = core->stats->routes_moved;
}

void summary_restart(struct summary *summary)
{
	summary->subnet_up = false;
}

void summary_note_new_file(struct summary *summary)
{
	summary->config_checked = false;
}

void summary_note_plan(struct summary *summary, const struct plan *plan,
		       const struct plan *previous)
{
	const struct core *core = summary->core;
	uint64_t paused = plan->schedule.routes_paused;

	core->stats->routes_moved += plan->schedule.routes_moved;
	core->stats->routes_paused += paused;
	if (paused)
		journal_event(core->journal, LOG_WARNING,
			      "%" PRIu64
			      " route%s between hosts will pause while the tables change, to "
			      "rule out a credit loop",
			      paused, text_plural(paused));
	if (!previous || previous->engine != plan->engine)
		journal_log(core->journal, LOG_NOTICE, "routing engine %s: %s",
			    routing_engine_name(plan->engine), plan->reason.text);
	if (plan->warning.text[0] &&
	    (!previous || strcmp(plan->warning.text, previous->warning.text) != 0))
		journal_log(core->journal, LOG_WARNING, "routing: %s", plan->warning.text);
}

static void log_subnet_up(const struct core *core, const char *cost)
{
	uint32_t switches = 0, hosts = 0;

	for (uint32_t port = 0; port < port_count(core); port++) {
		if (!assignment_of(core, port)->in_service)
			continue;
		if (is_port0(core, port))
			switches++;
		else
			hosts++;
	}
	journal_log(core->journal, LOG_NOTICE, "subnet up: %u switch%s, %u host port%s; %s",
		    switches, switches == 1 ? "" : "es", hosts, text_plural(hosts), cost);
}

static void check_qos(const struct core *core)
{
	advice_vec advice = qos_advice(core->config->qos);

	vec_foreach(warning, &advice)
		journal_event(core->journal, LOG_WARNING, "QoS: %s", warning->text);
	vec_free(&advice);
}

/* A member that is merely absent is no slip. */
static void check_members(const struct core *core, const struct partition *partition)
{
	struct error why;

	vec_foreach(member, &partition->members)
		if (!selector_may_match(&member->selector, live_fabric(core), &why))
			journal_event(core->journal, LOG_WARNING,
				      "partition %s: %s %s, so it matches nothing", partition->name,
				      selector_name(&member->selector).text, why.text);
}

static void check_roots(const struct core *core)
{
	vec_foreach(root, &core->config->routing.roots) {
		uint32_t node = map_get(&live_fabric(core)->node_by_guid, *root);

		if (node == NONE || node_at(core, node)->type != NODE_SWITCH)
			journal_event(core->journal, LOG_WARNING,
				      "roots: 0x%016" PRIx64 " is not a switch of this subnet",
				      *root);
	}
}

/* Warns of slips in a file that is valid. */
static void check_config(const struct core *core)
{
	check_qos(core);
	vec_foreach(partition, &core->config->partitions->partitions)
		check_members(core, partition);
	check_roots(core);
}

void summary_end(struct summary *summary)
{
	const struct core *core = summary->core;
	struct sm_stats *stats = core->stats;
	uint64_t sets = counters_of(core)->sets - summary->counters_before.sets;
	uint64_t smps = counters_of(core)->gets - summary->counters_before.gets + sets;
	uint64_t moved = stats->routes_moved - summary->moved_before;

	if (!summary->config_checked)
		check_config(core);
	summary->config_checked = true;
	stats->convergences++;
	stats->converged_at = core_now(core);
	stats->last_convergence_time = stats->converged_at - summary->started_at;

	bool eventful = sets || journal_event_count(core->journal) != summary->events;
	struct label cost = text_label("%" PRIu64 " route%s moved, %" PRIu64 " SMP%s, %s", moved,
				       text_plural(moved), smps, text_plural(smps),
				       text_duration(stats->last_convergence_time).text);

	summary->events = journal_event_count(core->journal);
	journal_flush(core->journal);
	if (!summary->subnet_up && core->view->fabric) {
		log_subnet_up(core, cost.text);
		summary->subnet_up = true;
	} else {
		journal_log(core->journal, eventful ? LOG_NOTICE : LOG_DEBUG, "converged: %s",
			    cost.text);
	}
}
