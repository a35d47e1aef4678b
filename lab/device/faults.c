/* Links and power: the physical half of the port state machine. */
#include "lab/device/faults.h"

#include "lab/device/device.h"
#include "lab/device/driver.h"

/* Time enough to poll a switch whose trap was lost, even with retries. */
#define TIME_TO_NOTICE (30 * SECOND)

struct flap {
	struct lab_event event;
	usec_t half_period;
	uint64_t changes_left;
};

static bool is_willing(const struct lab *lab, uint32_t port)
{
	return !lab->ports[port].unplugged && !lab->ports[port].set.disabled &&
	       !node_at(lab, port)->off;
}

static void enter(struct lab *lab, uint32_t port, enum lab_port_state state)
{
	lab->ports[port].state = state;
	lab->ports[port].fdr10_was_off = lab->ports[port].set.fdr10_off;
	lab_driver_tell(lab, port);
	lab->ports[port].excused_until = lab->now + TIME_TO_NOTICE;
	if (state == LAB_DOWN)
		lab_counter_add(lab, port, LAB_LINK_DOWNED, 1);
	if (!fabric_on_switch(&lab->fabric, port))
		return;
	lab_forwarding_port_changed(lab, port);
	switch_at(lab, port)->state_changed = true;
	lab_trap_raise(lab, port, 128, NULL);
}

static void link_set(struct lab *lab, uint32_t port, bool up)
{
	uint32_t peer = port_peer(lab, port);

	if (peer == NONE || up == (lab->ports[port].state != LAB_DOWN))
		return;
	enter(lab, port, up ? LAB_INIT : LAB_DOWN);
	enter(lab, peer, up ? LAB_INIT : LAB_DOWN);
}

/* Brings a link up to Init, or down, if its cable and both of its ends now say so. */
static void refresh_link(struct lab *lab, uint32_t port)
{
	uint32_t peer = port_peer(lab, port);

	link_set(lab, port, peer != NONE && is_willing(lab, port) && is_willing(lab, peer));
}

void lab_link_bounce(struct lab *lab, uint32_t port)
{
	link_set(lab, port, false);
	refresh_link(lab, port);
}

static void set_unplugged(struct lab *lab, uint32_t port, bool unplugged)
{
	if (port_peer(lab, port) == NONE)
		return;
	lab->ports[port].unplugged = lab->ports[port_peer(lab, port)].unplugged = unplugged;
	lab->stats.last_fault = lab->now;
	refresh_link(lab, port);
}

void lab_unplug(struct lab *lab, uint32_t port)
{
	set_unplugged(lab, port, true);
}

void lab_plug(struct lab *lab, uint32_t port)
{
	set_unplugged(lab, port, false);
}

static void flap_once(struct lab_event *event)
{
	struct flap *flap = container_of(event, struct flap, event);

	set_unplugged(event->lab, event->subject, --flap->changes_left % 2);
	if (flap->changes_left)
		lab_schedule(event->lab, event, flap->half_period, flap_once);
	else
		free(flap);
}

void lab_flap(struct lab *lab, uint32_t port, usec_t period, unsigned count)
{
	if (!count)
		return;

	struct flap *flap = (struct flap *)lab_event_create(port, sizeof(*flap));

	flap->half_period = period / 2;
	flap->changes_left = 2 * (uint64_t)count;
	lab_schedule(lab, &flap->event, 0, flap_once);
}

void lab_retrain(struct lab *lab, uint32_t port, struct link_rate rate)
{
	uint32_t peer = port_peer(lab, port);

	if (peer == NONE)
		return;

	struct link_rate a = lab->fabric.ports.at[port].rate, b = lab->fabric.ports.at[peer].rate;

	rate.width = MIN(rate.width, MIN(a.width, b.width));
	rate.speed = MIN(rate.speed, MIN(a.speed, b.speed));
	lab->ports[port].rate = lab->ports[peer].rate = rate;
	lab->stats.last_fault = lab->now;
	lab_link_bounce(lab, port);
}

void lab_connect(struct lab *lab, uint32_t a, uint32_t b)
{
	link_set(lab, a, false);
	link_set(lab, b, false);
	fabric_link(&lab->fabric, a, b);
	lab->ports[a].unplugged = lab->ports[b].unplugged = false;
	lab_retrain(lab, a, lab->fabric.ports.at[a].rate);
}

void lab_power(struct lab *lab, uint32_t node, bool on)
{
	if (lab->nodes[node].off == !on)
		return;
	lab->nodes[node].off = !on;
	lab->stats.last_fault = lab->now;
	node_foreach_port(port, &lab->fabric.nodes.at[node])
		refresh_link(lab, port);
	lab_reset_node(lab, node);
	lab->ports[lab->fabric.nodes.at[node].first_port].excused_until = lab->now + TIME_TO_NOTICE;
}

static void power_returns(struct lab_event *event)
{
	lab_power(event->lab, event->subject, true);
	free(event);
}

void lab_reboot(struct lab *lab, uint32_t node, usec_t downtime)
{
	lab_power(lab, node, false);
	if (downtime)
		lab_schedule(lab, lab_event_create(node, sizeof(struct lab_event)), downtime,
			     power_returns);
	else
		lab_power(lab, node, true);
}

void lab_silence(struct lab *lab, uint32_t node, bool silent)
{
	lab->nodes[node].silent = silent;
	lab->stats.last_fault = lab->now;
}

void lab_duplicate_guid(struct lab *lab, uint32_t node, uint32_t twin)
{
	lab->nodes[node].guid_shift =
		lab->fabric.nodes.at[twin].guid - lab->fabric.nodes.at[node].guid;
	lab_reboot(lab, node, 0);
}

void lab_describe(struct lab *lab, uint32_t node, const void *text, size_t length)
{
	const struct node *n = &lab->fabric.nodes.at[node];

	memset(lab->nodes[node].description, 0, DESCRIPTION_LENGTH);
	memcpy(lab->nodes[node].description, text, MIN(length, DESCRIPTION_LENGTH));
	for (uint32_t port = n->first_port; port <= n->first_port + n->port_count; port++)
		if (fabric_is_end_port(&lab->fabric, port))
			lab_trap(lab, port, 144);
}

void lab_corrupt_lid(struct lab *lab, uint32_t port, uint16_t lid)
{
	end_settings(lab, port)->lid = lid;
	lab_driver_tell(lab, port);
}
