#include "sm/discovery/discovery.h"

#include "sm/discovery/descriptions.h"
#include "sm/discovery/fdr10.h"
#include "sm/discovery/identify.h"
#include "sm/discovery/links.h"
#include "sm/discovery/observe.h"
#include "sm/discovery/port_faults.h"
#include "sm/discovery/port_reader.h"
#include "sm/discovery/probes.h"
#include "sm/discovery/suspects.h"
#include "sm/discovery/switch_settings.h"
#include "sm/discovery/switches.h"
#include "sm/discovery/traps.h"
#include "sm/subnet/agenda.h"

void discovery_revisit(struct discovery *discovery, uint32_t port)
{
	const struct core *core = discovery->core;
	bool is_hopeless = faults_kind(discovery->faults, port) != FAULT_NONE;

	agenda_wake(core->agenda);
	if (!can_reach(core, port))
		return;
	reader_read(discovery->reader, port, is_hopeless ? AT_LEISURE : PROMPTLY);
	if (is_port0(core, port))
		switches_refresh(discovery->switches, port_at(core, port)->node);
}

static void retry_port(void *context, uint32_t port)
{
	discovery_revisit(context, port);
}

static void trunk_lost(struct discovery *discovery, uint32_t port)
{
	suspects_add(discovery->suspects, port);
}

static void fdr10_answered(struct discovery *discovery, uint32_t port)
{
	observe_fdr10(discovery->observations, port);
}

struct discovery *discovery_create(const struct core *core, struct subnet *subnet,
				   const struct discovery_events *events, void *context)
{
	struct discovery *discovery = xmalloc(sizeof(*discovery));

	*discovery = (struct discovery){ .core = core, .events = events, .context = context };
	discovery->reader = reader_create(discovery);
	discovery->observations = observations_create(discovery, subnet);
	discovery->probes = probes_create(discovery);
	discovery->identifier = identifier_create(discovery, subnet);
	discovery->links = links_create(discovery, subnet, trunk_lost);
	discovery->switches = switches_create(discovery, subnet);
	discovery->switch_settings = switch_settings_create(core);
	discovery->descriptions = descriptions_create(core, subnet);
	discovery->fdr10 = fdr10_create(discovery, subnet, fdr10_answered);
	discovery->faults = faults_create(core, retry_port, discovery);
	discovery->suspects = suspects_create(discovery);
	discovery->traps = traps_create(discovery);
	return discovery;
}

void discovery_destroy(struct discovery *discovery)
{
	traps_destroy(discovery->traps);
	suspects_destroy(discovery->suspects);
	faults_destroy(discovery->faults);
	fdr10_destroy(discovery->fdr10);
	descriptions_destroy(discovery->descriptions);
	switch_settings_destroy(discovery->switch_settings);
	switches_destroy(discovery->switches);
	links_destroy(discovery->links);
	identifier_destroy(discovery->identifier);
	probes_destroy(discovery->probes);
	observations_destroy(discovery->observations);
	reader_destroy(discovery->reader);
	free(discovery);
}

bool discovery_is_undecided(const struct discovery *discovery)
{
	return faults_are_undecided(discovery->faults) || switches_will_scan(discovery->switches);
}

uint32_t discovery_background_reads(const struct discovery *discovery)
{
	return reader_background_reads(discovery->reader) +
	       probes_background_reads(discovery->probes) +
	       descriptions_background_reads(discovery->descriptions) +
	       fdr10_background_reads(discovery->fdr10) + switches_polls(discovery->switches);
}
