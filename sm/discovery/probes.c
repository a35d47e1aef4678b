#include "sm/discovery/probes.h"

#include "sm/discovery/gets.h"
#include "sm/discovery/identify.h"
#include "sm/discovery/port_faults.h"
#include "sm/discovery/port_reader.h"
#include "sm/state/neighbours.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/reminders.h"
#include "sm/subnet/role.h"

enum {
	FAILURES_TO_REPORT = 2
};

#define UNVEILED_FOR (10 * SECOND) /* longer than the pause between probes of a silent link */

enum probe_state {
	PROBE_IDLE,
	PROBE_LEISURELY,
	PROBE_PROMPT,
};

struct probe {
	uint16_t serial; /* of the request that counts */
	uint8_t state;	 /* enum probe_state */
};

struct probes {
	const struct core *core;
	struct discovery *discovery;
	struct gets gets;
	struct reminders veils;	 /* for the switches that are unveiled */
	VEC(struct probe) ports; /* by port index */
};

static struct probe *probe_of(struct probes *probes, uint32_t port)
{
	vec_extend(&probes->ports, port_count(probes->core));
	return &probes->ports.at[port];
}

static uint32_t current_tag(struct probes *probes, uint32_t port)
{
	return (uint32_t)epoch_of(probes->core, port) << 16 | probe_of(probes, port)->serial;
}

void probes_start(struct probes *probes)
{
	struct mad_request request = { .port = NONE, .attribute = UMAD_SM_ATTR_NODE_INFO };

	gets_send(&probes->gets, request, PROMPTLY);
}

static bool is_within_hop_limit(struct probes *probes, uint32_t port)
{
	struct directed *directed = probes->core->directed;
	struct dr_path path;

	if (directed_path_beyond(directed, port, &path))
		return true;
	if (faults_kind(probes->discovery->faults, port) == FAULT_TOO_FAR)
		return false;
	directed_rebuild(directed, NULL); /* the way that it was found by may not be the shortest */
	return directed_path_beyond(directed, port, &path);
}

static void note_too_far(struct probes *probes, uint32_t port)
{
	struct port_faults *faults = probes->discovery->faults;

	if (peer_of(probes->core, port) == NONE && faults_count(faults, port))
		faults_report(faults, port, FAULT_TOO_FAR,
			      "%s is %d hops away, as far as a directed route goes; what lies "
			      "beyond it is left out",
			      port_name(probes->core, port).text, MAX_HOPS);
}

void probes_send(struct probes *probes, uint32_t port, enum urgency urgency)
{
	struct probe *probe = probe_of(probes, port);
	enum probe_state wanted = urgency == PROMPTLY ? PROBE_PROMPT : PROBE_LEISURELY;

	if (probe->state >= wanted || !can_reach(probes->core, port))
		return;
	if (!is_within_hop_limit(probes, port)) {
		note_too_far(probes, port);
		return;
	}
	probe->state = wanted;
	probe->serial++;

	struct mad_request request = { .port = port,
				       .beyond = true,
				       .attribute = UMAD_SM_ATTR_NODE_INFO,
				       .tag = current_tag(probes, port) };

	gets_send(&probes->gets, request, urgency);
}

/*
 * A cable may have been moved between two switches that both refuse reads. Trying keys would give
 * them away if a host is there. So each lets itself be read for a while, and the other finds it.
 */
static void unveil_switch(struct probes *probes, uint32_t port)
{
	const struct core *core = probes->core;
	uint32_t port0 = end_port_of(core, port);

	if (!on_switch(core, port) || !role_is_master(core->role) || !core->config->keyring.count)
		return;
	mkeys_unveil(core->mkeys, port0, true);
	reminders_set(&probes->veils, port0, core_now(core) + UNVEILED_FOR);
	reader_read(probes->discovery->reader, port0, PROMPTLY);
}

void probes_note_wrong_key(struct probes *probes, uint32_t port0)
{
	node_foreach_port(port, fabric_node_of(live_fabric(probes->core), port0)) {
		enum port_fault fault = faults_kind(probes->discovery->faults, port);
		bool awaits_far_end = fault == FAULT_SILENT || fault == FAULT_SWITCH_FOR_HOST;

		if (peer_of(probes->core, port) == NONE && awaits_far_end)
			unveil_switch(probes, port);
	}
}

static void veil_switch(struct reminders *veils, uint32_t port0)
{
	struct probes *probes = container_of(veils, struct probes, veils);

	mkeys_unveil(probes->core->mkeys, port0, false);
	if (can_reach(probes->core, port0))
		reader_read(probes->discovery->reader, port0, PROMPTLY);
}

static void probe_failed(struct probes *probes, uint32_t port, enum mad_outcome outcome)
{
	struct port_faults *faults = probes->discovery->faults;
	bool is_silent = outcome == MAD_LOST;

	if (peer_of(probes->core, port) != NONE)
		return; /* a known node is given up only when it fails to answer for itself */
	if (is_silent && faults_failures(faults, port) <= FAILURES_TO_REPORT &&
	    !neighbours_find(probes->core->state, live_fabric(probes->core), port).is_host)
		unveil_switch(probes, port);
	faults_count(faults, port);
	if (faults_failures(faults, port) < FAILURES_TO_REPORT ||
	    faults_kind(faults, port) != FAULT_NONE)
		return;
	faults_report(faults, port, is_silent ? FAULT_SILENT : FAULT_NONSENSE,
		      "%s is up, but its far end %s; it will join when that changes%s",
		      port_name(probes->core, port).text,
		      is_silent ? "does not answer" : "gives no valid NodeInfo",
		      is_silent && probes->core->config->keyring.protects
			      ? ", or, if it was moved here, when its M_Key lease ends"
			      : "");
}

static void far_end_replied(struct probes *probes, const struct mad_request *request,
			    const struct mad_reply *reply)
{
	struct discovery *discovery = probes->discovery;
	uint32_t port = request->port;

	if ((uint16_t)request->tag != probe_of(probes, port)->serial)
		return; /* a later probe has taken its place */
	probe_of(probes, port)->state = PROBE_IDLE;
	if (!can_reach(probes->core, port))
		return;
	if (request->tag != current_tag(probes, port))
		reader_read(discovery->reader, port, PROMPTLY); /* which probes again if it must */
	else if (reply->outcome == MAD_OK && identify_is_valid(reply->data, false))
		identify_far_end(discovery->identifier, port, reply->data);
	else
		probe_failed(probes, port, reply->outcome);
}

static void replied(struct gets *gets, UNUSED struct mad_client *client,
		    const struct mad_request *request, const struct mad_reply *reply)
{
	struct probes *probes = container_of(gets, struct probes, gets);
	struct discovery *discovery = probes->discovery;

	if (request->beyond)
		far_end_replied(probes, request, reply);
	else if (reply->outcome == MAD_OK && identify_is_valid(reply->data, true))
		identify_own_port(discovery->identifier, reply->data);
	else
		discovery->events->own_port_failed(discovery->context, "does not answer");
}

uint32_t probes_background_reads(const struct probes *probes)
{
	return probes->gets.leisurely.pending;
}

struct probes *probes_create(struct discovery *discovery)
{
	struct probes *probes = xmalloc(sizeof(*probes));

	*probes = (struct probes){ .core = discovery->core,
				   .discovery = discovery,
				   .gets = { .core = discovery->core, .done = replied } };
	gets_open(&probes->gets);
	reminders_init(&probes->veils, probes->core->env, veil_switch);
	return probes;
}

void probes_destroy(struct probes *probes)
{
	gets_close(&probes->gets);
	reminders_clear(&probes->veils);
	vec_free(&probes->ports);
	free(probes);
}
