#include "sm/manager.h"

#define FIRST_REST SECOND

enum {
	MAX_REST_DOUBLINGS = 6
};

static const char *const subjects[REFUSAL_COUNT] = {
	[REFUSES_PKEYS] = "does not show or take its P_Keys",
	[REFUSES_PORT_READ] = "gives no valid PortInfo",
	[REFUSES_PORT_SETTINGS] = "does not take its settings",
	[REFUSES_MFT] = "does not take its multicast table",
	[REFUSES_MULTICAST_TOP] = "refuses MulticastFDBTop",
	[REFUSES_SWITCH_INFO] = "refuses SwitchInfo",
	[REFUSES_LIFETIME] = "refuses its packet lifetime",
	[REFUSES_SL2VL] = "does not take its SL2VL table",
	[REFUSES_ARBITRATION] = "does not take its VL arbitration table",
};

static struct port_refusals *refusals_of(struct manager *m, uint32_t port)
{
	return &port_work(m, port)->refusals;
}

bool refusal_stands(struct manager *m, uint32_t port, enum refusal refusal)
{
	return refusals_of(m, port)->standing & 1U << refusal;
}

bool refusal_rests(struct manager *m, uint32_t port, enum refusal refusal)
{
	return refusals_of(m, port)->resting & 1U << refusal;
}

bool refuses_port_info(struct manager *m, uint32_t port)
{
	return refusal_stands(m, port, REFUSES_PORT_READ) ||
	       refusal_stands(m, port, REFUSES_PORT_SETTINGS);
}

static const char *cost_of_port_info(struct manager *m, uint32_t port)
{
	if (!port_at(m, port)->number)
		return "the switch forwards, but may have no LID, send no traps and drop multicast";
	if (fabric_is_trunk(live_fabric(m), port))
		return "routes avoid its link";
	if (port_at(m, port)->peer != NONE && !pkeys_bar_link(m, port))
		return "its link runs on as it is";
	if (pkeys_isolate(m))
		return "it is out of service; if its link is still Active, a host there keeps the "
		       "P_Keys that it had until the cable is pulled";
	return "it is out of service";
}

static const char *cost_of(struct manager *m, uint32_t port, enum refusal refusal)
{
	switch (refusal) {
	case REFUSES_PKEYS:
		if (pkeys_bar_link(m, port))
			return "partitions isolate, so the host on its link is kept out";
		return "it runs with those that it has";
	case REFUSES_PORT_READ:
	case REFUSES_PORT_SETTINGS:
		return cost_of_port_info(m, port);
	case REFUSES_MFT:
		if (fabric_first_host(live_fabric(m), port_at(m, port)->node) == NONE)
			return "routes avoid the switch";
		return "its hosts cannot join groups";
	case REFUSES_MULTICAST_TOP:
		return "it drops the groups above the value that it has";
	default:
		return "it runs with what it has";
	}
}

static void describe(struct manager *m, uint32_t port, enum refusal refusal, struct error *text)
{
	const struct port *p = port_at(m, port);

	if (p->number)
		error_set(text, "%s %s; %s", port_name(m, port).text, subjects[refusal],
			  cost_of(m, port, refusal));
	else
		error_set(text, "%s%s %s; %s", node_name(m, p->node).text,
			  refusal <= REFUSES_PORT_SETTINGS || refusal >= REFUSES_SL2VL ? " port 0"
										       : "",
			  subjects[refusal], cost_of(m, port, refusal));
}

/* These decide which trunks and switches a snapshot has. */
static void announce_change(struct manager *m, enum refusal refusal)
{
	if (refusal == REFUSES_PORT_READ || refusal == REFUSES_PORT_SETTINGS ||
	    refusal == REFUSES_MFT)
		converge_request(m);
	summary_begin(m);
}

void refusal_note(struct manager *m, uint32_t port, enum refusal refusal)
{
	struct port_refusals *refusals = refusals_of(m, port);
	struct error text;

	if (!refusals->resting) {
		refusals->rest_until = manager_now(m) + (FIRST_REST << refusals->rests);
		if (refusals->rests < MAX_REST_DOUBLINGS)
			refusals->rests++;
		trouble_revisit(m, port, refusals->rest_until);
	}
	refusals->resting |= 1U << refusal;
	if (refusal_stands(m, port, refusal))
		return;
	refusals->standing |= 1U << refusal;
	describe(m, port, refusal, &text);
	summary_event(m, LOG_WARNING, "%s", text.text);
	announce_change(m, refusal);
}

void refusal_clear(struct manager *m, uint32_t port, enum refusal refusal)
{
	struct port_refusals *refusals = refusals_of(m, port);

	if (!refusal_stands(m, port, refusal))
		return;
	refusals->standing &= ~(1U << refusal);
	refusals->resting &= ~(1U << refusal);
	if (!refusals->standing)
		refusals->rests = 0;
	announce_change(m, refusal);
}

void refusal_lapse(struct manager *m, uint32_t port, enum refusal refusal)
{
	if (!refusal_rests(m, port, refusal))
		refusal_clear(m, port, refusal);
}

void refusals_void_link(struct manager *m, uint32_t port)
{
	refusal_clear(m, port, REFUSES_PKEYS);
	refusal_clear(m, port, REFUSES_PORT_SETTINGS);
	refusal_clear(m, port, REFUSES_SL2VL);
	refusal_clear(m, port, REFUSES_ARBITRATION);
}

void refusals_void_all(struct manager *m, uint32_t port)
{
	for (enum refusal refusal = 0; refusal < REFUSAL_COUNT; refusal++)
		refusal_clear(m, port, refusal);
}

void refusals_review(struct manager *m, uint32_t port)
{
	struct port_refusals *refusals = refusals_of(m, port);

	if (!refusals->resting)
		return;
	if (manager_now(m) < refusals->rest_until)
		trouble_revisit(m, port, refusals->rest_until);
	else
		refusals->resting = 0;
}

bool refusals_describe(struct manager *m, enum refusal mildest, struct error *alarm)
{
	enum refusal gravest = mildest + 1;
	uint32_t first = NONE, count = 0;
	struct error text;

	for (uint32_t port = 0; port < m->ports.count; port++) {
		if (!refusals_of(m, port)->standing)
			continue;

		enum refusal refusal = __builtin_ctz(refusals_of(m, port)->standing);

		count++;
		if (refusal < gravest) {
			gravest = refusal;
			first = port;
		}
	}
	if (first == NONE)
		return false;
	describe(m, first, gravest, &text);
	error_set(alarm, "%s%s", text.text,
		  count > 1 ? text_label(" (and %u more)", count - 1).text : "");
	return true;
}

void sm_note_multicast_table(struct sm *sm, uint32_t node, bool refused)
{
	struct manager *m = manager_of(sm);

	if (refused)
		refusal_note(m, node_at(m, node)->first_port, REFUSES_MFT);
	else
		refusal_clear(m, node_at(m, node)->first_port, REFUSES_MFT);
}
