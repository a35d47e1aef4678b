#include "sm/port_alarms.h"

#include "sm/program/attributes.h"
#include "sm/program/isolation.h"
#include "sm/subnet/journal.h"

static const char *const fault_texts[] = {
	[FAULT_SILENT] = "is out of service: its far end does not answer",
	[FAULT_NONSENSE] = "is out of service: its far end gives an invalid NodeInfo",
	[FAULT_DUPLICATE] = "is out of service: it leads to a duplicate GUID",
	[FAULT_PLANES] = "is out of service: multi-plane adapters are not supported",
	[FAULT_SWITCH_FOR_HOST] =
		"is out of service: a switch answers where a host was; see \"ibsmctl forget\"",
	[FAULT_TOO_FAR] = "is out of service: its far end is beyond the reach of a directed route",
	[FAULT_TOO_MANY] = "is out of service: it leads to one node too many",
	[FAULT_FAR_END_GIVEN_UP] = "is out of service: its far end cannot be configured",
	[FAULT_GIVEN_UP] = "is out of service: it cannot be configured",
	[FAULT_LOCKED] = "is out of service: its M_Key is unknown",
};

static const char *const refusal_texts[REFUSES_ATTRIBUTE] = {
	[REFUSES_PORT_READ] = "gives no valid PortInfo",
	[REFUSES_MFT] = "does not take its multicast table",
	[REFUSES_MULTICAST_TOP] = "refuses MulticastFDBTop",
	[REFUSES_SWITCH_INFO] = "refuses SwitchInfo",
	[REFUSES_LIFETIME] = "refuses its packet lifetime",
	[REFUSES_PORT_SETTINGS] = "does not take its settings",
};

static const char *cost_of_port_info(const struct core *core, uint32_t port)
{
	if (is_port0(core, port))
		return "the switch forwards, but may have no LID, send no traps and drop multicast";
	if (is_trunk(core, port))
		return "routes avoid its link";
	if (peer_of(core, port) != NONE && !isolation_bars_link(core, port))
		return "its link runs on as it is";
	if (isolation_is_needed(core))
		return "it is out of service; if its link is still Active, a host there keeps the "
		       "P_Keys that it had until the cable is pulled";
	return "it is out of service";
}

static const char *cost_of(const struct core *core, uint32_t port, enum refusal refusal)
{
	switch (refusal) {
	case REFUSES_PKEYS:
		if (isolation_bars_link(core, port))
			return "partitions isolate, so the host on its link is kept out";
		return "it runs with those that it has";
	case REFUSES_PORT_READ:
	case REFUSES_PORT_SETTINGS:
		return cost_of_port_info(core, port);
	case REFUSES_MFT:
		if (fabric_first_host(live_fabric(core), port_at(core, port)->node) == NONE)
			return "routes avoid the switch";
		return "its hosts cannot join groups";
	case REFUSES_MULTICAST_TOP:
		return "it drops the groups above the value that it has";
	default:
		return "it runs with what it has";
	}
}

static struct label who_refuses(const struct core *core, uint32_t port, enum refusal refusal)
{
	if (!is_port0(core, port))
		return port_name(core, port);

	struct label name = node_name(core, port_at(core, port)->node);

	if (refusal == REFUSES_PORT_READ || refusal >= REFUSES_PORT_SETTINGS)
		return text_label("%s port 0", name.text);
	return name;
}

static void describe_refusal(const struct core *core, uint32_t port, enum refusal refusal,
			     struct error *text)
{
	const char *what = refusal < REFUSES_ATTRIBUTE
				   ? refusal_texts[refusal]
				   : attributes_row(refusal - REFUSES_ATTRIBUTE)->refusal_text;

	error_set(text, "%s %s; %s", who_refuses(core, port, refusal).text, what,
		  cost_of(core, port, refusal));
}

void port_alarms_log_refusal(const struct core *core, uint32_t port, enum refusal refusal)
{
	struct error text;

	describe_refusal(core, port, refusal, &text);
	journal_event(core->journal, LOG_WARNING, "%s", text.text);
}

static struct label and_more(uint32_t count)
{
	return count > 1 ? text_label(" (and %u more)", count - 1) : (struct label){ "" };
}

/* Names the first port that has this refusal, and counts all that have any. */
static bool describe_first(const struct core *core, enum refusal refusal, struct error *alarm)
{
	uint32_t first = NONE, count = 0;
	struct error text;

	for (uint32_t port = 0; port < port_count(core); port++) {
		count += refuses_anything(core->refusals, port);
		if (first == NONE && refusal_stands(core->refusals, port, refusal))
			first = port;
	}
	if (first == NONE)
		return false;
	describe_refusal(core, first, refusal, &text);
	error_set(alarm, "%s%s", text.text, and_more(count).text);
	return true;
}

static bool anything_is_refused(const struct core *core)
{
	for (uint32_t port = 0; port < port_count(core); port++)
		if (refuses_anything(core->refusals, port))
			return true;
	return false;
}

/* NULL if it has none. A link's fault is told at its first end. */
static const char *fault_of(const struct core *core, struct port_faults *faults,
			    const struct flaps *flaps, uint32_t port)
{
	enum port_fault kind = faults_kind(faults, port);

	if (kind != FAULT_NONE && can_reach(core, port))
		return fault_texts[kind];
	if (peer_of(core, port) == NONE || peer_of(core, port) < port)
		return NULL;
	if (flaps_held_until(flaps, port) && !port_at(core, port)->active)
		return flaps_is_held_for_errors(flaps, port)
			       ? "is out of service: its link is held out for errors"
			       : "is out of service: its link is flapping";
	if (faults_link_is_mismatched(faults, port))
		return "has another MTU or other lanes than its far end; reset the link";
	return NULL;
}

static bool describe_faults(const struct core *core, struct port_faults *faults,
			    const struct flaps *flaps, struct error *alarm)
{
	uint32_t first = NONE, count = 0;
	struct label far_end = { "" };

	for (uint32_t port = 0; port < port_count(core); port++) {
		if (!fault_of(core, faults, flaps, port))
			continue;
		first = MIN(first, port);
		count++;
	}
	if (first == NONE)
		return false;

	uint32_t last_peer = port_at(core, first)->last_peer;

	if (faults_kind(faults, first) == FAULT_FAR_END_GIVEN_UP && last_peer != NONE)
		far_end = text_label(": %s", port_name(core, last_peer).text);
	error_set(alarm, "%s %s%s%s", port_name(core, first).text,
		  fault_of(core, faults, flaps, first), far_end.text, and_more(count).text);
	return true;
}

bool port_alarms_describe(const struct core *core, struct port_faults *faults,
			  const struct flaps *flaps, struct error *alarm)
{
	if (!anything_is_refused(core))
		return describe_faults(core, faults, flaps, alarm);

	/* These two can let one tenant into another, so nothing may hide them. */
	if (describe_first(core, REFUSES_PKEYS, alarm) ||
	    describe_first(core, REFUSES_PORT_READ, alarm))
		return true;
	if (describe_faults(core, faults, flaps, alarm) ||
	    describe_first(core, REFUSES_PORT_SETTINGS, alarm))
		return true;
	for (enum refusal refusal = 0; refusal < REFUSAL_LIMIT; refusal++)
		if (describe_first(core, refusal, alarm))
			return true;
	return false;
}
