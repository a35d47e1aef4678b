#include "sm/reconfigure.h"

#include "sm/alarms.h"
#include "sm/audit.h"
#include "sm/discovery/observe.h"
#include "sm/discovery/switch_settings.h"
#include "sm/election/election.h"
#include "sm/observers.h"
#include "sm/program/attributes.h"
#include "sm/program/held_keys.h"
#include "sm/program/lids.h"
#include "sm/program/ports.h"
#include "sm/program/vl_plans.h"
#include "sm/replication/replication.h"
#include "sm/round.h"
#include "sm/state/additions.h"
#include "sm/state/keyring.h"
#include "sm/subnet/mkeys.h"
#include "sm/summary.h"

/*
 * The round under way goes on: it was safe when it began, and a repair must not wait for reloads.
 */
static void tell_master(struct sm *sm, const struct config *old)
{
	const struct config *config = sm->config;
	struct sm_parts *parts = sm->parts;

	if (config->max_mtu != old->max_mtu || config->max_vls != old->max_vls)
		observe_new_limits(parts->discovery->observations);
	ports_review_all(parts->program->ports);
	if (config->rebalance != old->rebalance || config->rebalance_after != old->rebalance_after)
		round_restart_rebalance_timer(parts->round);
	if (!routing_options_alike(&old->routing, &config->routing))
		round_plan_afresh(parts->round);
	audit_reschedule(parts->audit);
}

void reconfigure(struct sm *sm, struct config *config)
{
	struct sm_parts *parts = sm->parts;
	struct config *old = sm->config;
	struct error clash = { 0 };

	sm->core.config = sm->config = config;
	additions_strip(config->partitions);
	additions_merge(additions_of(sm->core.state), config->partitions, &clash);
	config->keyring = keyring_for(config, sm->core.state);
	alarms_note_clash(parts->alarms, &clash);
	held_keys_review(parts->program->held_keys);
	held_keys_name(parts->program->held_keys, config->partitions);
	mad_engine_pace(sm->engine, &config->pacing);
	mkeys_configure(sm->core.mkeys);
	lids_configure(parts->program->lids);
	if (config->priority != old->priority)
		election_reconsider(parts->election);
	/* A run-time edit shares the QoS policy; it was checked, and the file's slips are known. */
	if (config->qos != old->qos)
		summary_note_new_file(parts->summary);
	if (config->qos != old->qos || !keyrings_are_alike(&config->keyring, &old->keyring))
		replication_note_reload(sm->core.replication);
	if (sm->state == SM_MASTER)
		tell_master(sm, old);
	NOTIFY(sm, reloaded);
	vl_plans_forget(parts->program->vl_plans, old);
	config_free(old);
}

void reconfigure_partition(struct sm *sm, unsigned pkey)
{
	struct additions *section = state_read_section(sm->core.state, &additions_document, pkey);

	if (held_keys_apply(&sm->core) ||
	    !additions_merge_section(section, pkey, sm->config->partitions)) {
		reconfigure(sm, config_copy(sm->config));
	} else {
		if (sm->state == SM_MASTER)
			ports_review_all(sm->parts->program->ports);
		NOTIFY(sm, partition_changed, pkey);
	}
	additions_free(section);
}

void reconfigure_keys(struct sm *sm)
{
	struct keyring keyring = keyring_for(sm->config, sm->core.state);

	if (!keyrings_are_alike(&keyring, &sm->config->keyring))
		reconfigure(sm, config_copy(sm->config));
}

static void preview_port(struct program *program, const struct config *config, uint32_t port,
			 sm_preview_fn *report, void *context)
{
	const struct core *core = program->core;

	if (ports_settings_differ(program->ports, config, port) ||
	    lids_would_move(program->lids, config, port))
		report(context, port, "PortInfo");
	for (unsigned row = 0; row < attributes_count(); row++) {
		const struct port_attribute *attribute = attributes_row(row);

		if (attribute->differs &&
		    attribute->differs(attributes_state(program->attributes, row), config, port))
			report(context, port, attribute->name);
	}
	if (is_port0(core, port) && switch_settings_differ(program->discovery->switch_settings,
							   config, port_at(core, port)->node))
		report(context, port, "SwitchInfo");
}

void sm_preview(struct sm *sm, const struct config *config, sm_preview_fn *report, void *context)
{
	struct program *program = sm->parts->program;

	if (sm->state != SM_MASTER)
		return;
	for (uint32_t port = 0; port < port_count(&sm->core); port++)
		if (ports_target(program->ports, port) != TARGET_NONE)
			preview_port(program, config, port, report, context);
	vl_plans_forget(program->vl_plans, config);
}
