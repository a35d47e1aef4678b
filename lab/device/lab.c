#include "lab/device/lab.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "fabric/topology.h"
#include "lab/device/device.h"
#include "lab/device/driver.h"
#include "lab/device/flaws.h"

static void event_fire(struct timer *timer)
{
	struct lab_event *event = container_of(timer, struct lab_event, timer);

	event->happen(event);
}

struct lab_event *lab_event_create(uint32_t subject, size_t size)
{
	struct lab_event *event = xcalloc(1, size);

	event->subject = subject;
	return event;
}

void lab_schedule(struct lab *lab, struct lab_event *event, usec_t delay,
		  void (*happen)(struct lab_event *event))
{
	event->lab = lab;
	event->happen = happen;
	event->timer.fire = event_fire;
	timer_set(&lab->timers, &event->timer, lab->now + delay);
}

bool lab_step(struct lab *lab, usec_t deadline)
{
	usec_t next = timer_queue_next(&lab->timers);

	if (next > deadline || next == NEVER) {
		if (deadline != NEVER)
			lab->now = MAX(lab->now, deadline);
		return false;
	}
	lab->now = MAX(lab->now, next);
	timer_queue_run(&lab->timers, lab->now);
	return true;
}

void lab_run(struct lab *lab, usec_t duration)
{
	usec_t deadline = lab->now + duration;

	while (lab_step(lab, deadline))
		;
}

const char *lab_violation_name(enum lab_violation_kind kind)
{
	static const char *const names[LAB_VIOLATION_KINDS] = {
		[LAB_ILLEGAL_SET] = "illegal-set",
		[LAB_FORWARDING_LOOP] = "forwarding-loop",
		[LAB_CREDIT_LOOP] = "credit-loop",
		[LAB_ROUTE_INTERRUPTED] = "route-interrupted",
		[LAB_LIVE_LINK_CHANGED] = "live-link-changed",
		[LAB_LINK_MISMATCHED] = "link-mismatched",
		[LAB_PKEY_MOVED] = "pkey-moved",
	};

	return names[kind];
}

bool lab_violation(struct lab *lab, struct lab_violation violation, const char *format, ...)
{
	char text[512];
	va_list args;

	if (lab->watcher && lab->watcher->excuses(lab->watcher, &violation))
		return false;
	if (lab->violation_count++ >= LAB_MAX_VIOLATIONS)
		return true;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	vec_push(&lab->violations,
		 xasprintf("at %.6f s, %s: %s", (double)lab->now / SECOND,
			   fabric_port_name(&lab->fabric, violation.port).text, text));
	return true;
}

uint64_t lab_violations(struct lab *lab)
{
	lab_forwarding_settle(lab);
	lab_credit_settle(lab);
	return lab->violation_count;
}

void lab_forget_violations(struct lab *lab)
{
	lab_forwarding_settle(lab);
	lab_credit_settle(lab);
	vec_foreach(text, &lab->violations)
		free(*text);
	vec_free(&lab->violations);
	lab->violation_count = 0;
}

static void reset_port(struct lab *lab, uint32_t index)
{
	struct lab_port *port = &lab->ports[index];

	lab_trap_forget(lab, index);
	lab_driver_tell(lab, index);
	free(port->set.pkeys);
	free(port->set.sl2vl);
	free(port->set.vlarb);
	free(port->set.guids);
	free(port->counters);
	port->counters = NULL;
	port->set = (struct lab_settings){ .prefix = UINT64_C(0xfe80) << 48,
					   .fdr10_off = node_at(lab, index)->hardware.fdr10_off };
	port->fdr10_was_off = port->set.fdr10_off;
}

void lab_reset_node(struct lab *lab, uint32_t node)
{
	const struct node *n = &lab->fabric.nodes.at[node];

	for (unsigned number = 0; number <= n->port_count; number++)
		reset_port(lab, n->first_port + number);
	if (n->type != NODE_SWITCH)
		return;
	lab->ports[n->first_port].state = n->enhanced_port0 ? LAB_INIT : LAB_ACTIVE;
	lab_forwarding_reset(lab, node);
}

/* A port with no cable is taken to be as good as the node's best. */
static struct link_rate rate_idle_ports(struct lab *lab, const struct node *node)
{
	struct port *ports = lab->fabric.ports.at;
	struct link_rate best = { 4, SPEED_SDR };

	node_foreach_port(port, node)
		if (ports[port].peer != NONE)
			best.speed = MAX(best.speed, ports[port].rate.speed);
	for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
	     port++) {
		if (ports[port].peer == NONE)
			ports[port].rate = best;
		lab->ports[port].rate = ports[port].rate;
		lab->ports[port].state = LAB_DOWN;
	}
	return best;
}

/* Only some devices have FDR10, so a node of no known make that runs at it is taken for one. */
static void guess_device(struct fabric *fabric, struct node *node)
{
	enum {
		MELLANOX = 0x02c9,
		SWITCHX = 0xc738,
		CONNECTX3 = 0x1003
	};

	node_foreach_port(port, node) {
		if (node->device_id || fabric->ports.at[port].rate.speed != SPEED_FDR10)
			continue;
		node->vendor_id = MELLANOX;
		node->device_id = node->type == NODE_SWITCH ? SWITCHX : CONNECTX3;
	}
}

static void build_node(struct lab *lab, uint32_t index)
{
	const struct node *node = &lab->fabric.nodes.at[index];
	bool is_switch = node->type == NODE_SWITCH, quirks = is_switch && lab->options.quirks;
	uint8_t speed = rate_idle_ports(lab, node).speed;

	guess_device(&lab->fabric, &lab->fabric.nodes.at[index]);
	lab->nodes[index].best_speed = speed;
	lab->nodes[index].hardware = (struct lab_hardware){
		.lft_capacity = MAX_UNICAST_LID + 1,
		.mft_capacity = 1024,
		.pkey_capacity = is_switch ? 8 : 128,
		.enforcement_capacity = 32,
		.vlarb_capacity = 8,
		.mtu = speed >= SPEED_QDR ? MTU_4096 : MTU_2048,
		.vls = 4,
		.optimized_sl2vl = is_switch && node->switch_index % 2 == 0,
		.hides_speeds = quirks && node->switch_index % 3 == 1,
		.wild_top = quirks && node->switch_index % 5 == 2,
		.extended_counters = speed >= SPEED_QDR,
		.multicast_top = is_switch && speed >= SPEED_FDR10,
	};
	memcpy(lab->nodes[index].description, node->description, strlen(node->description));
	lab_reset_node(lab, index);
}

/* Takes the fabric over. */
static struct lab *lab_create(struct fabric *fabric, const struct lab_options *options)
{
	struct lab *lab = xcalloc(1, sizeof(*lab));

	lab->fabric = *fabric;
	*fabric = (struct fabric){ 0 };
	lab->options = *options;
	lab->rng.state = options->seed;
	lab->nodes = xcalloc(lab->fabric.nodes.count, sizeof(*lab->nodes));
	lab->ports = xcalloc(lab->fabric.ports.count, sizeof(*lab->ports));
	lab->switches = xcalloc(lab->fabric.switches.count, sizeof(*lab->switches));
	lab_forwarding_create(lab);
	lab_credit_create(lab);
	for (uint32_t node = 0; node < lab->fabric.nodes.count; node++)
		build_node(lab, node);
	for (uint32_t port = 0; port < lab->fabric.ports.count; port++) {
		lab->ports[port].set.lid = lab->fabric.ports.at[port].lid;
		lab->ports[port].set.lmc = lab->fabric.ports.at[port].lmc;
		if (port_peer(lab, port) != NONE)
			lab->ports[port].state = LAB_INIT;
	}
	return lab;
}

struct lab *lab_load(const char *source, const struct lab_options *options, struct error *error)
{
	struct fabric fabric = { 0 };

	return topology_load(source, &fabric, error) ? lab_create(&fabric, options) : NULL;
}

void lab_destroy(struct lab *lab)
{
	lab_forget_violations(lab);
	lab_credit_destroy(lab);
	lab_forwarding_destroy(lab);
	for (uint32_t port = 0; port < lab->fabric.ports.count; port++)
		reset_port(lab, port);
	for (uint32_t node = 0; node < lab->fabric.nodes.count; node++)
		lab_remove_flaws(lab, node);
	vec_foreach(timer, &lab->timers.heap) {
		assert((*timer)->fire == event_fire);
		free(*timer);
	}
	timer_queue_free(&lab->timers);
	fabric_free(&lab->fabric);
	free(lab->nodes);
	free(lab->ports);
	free(lab->switches);
	free(lab);
}

/* How many descriptions are 'name' followed by 'end'; '*found' is the last of them. */
static unsigned match_descriptions(const struct lab *lab, const char *name, char end,
				   uint32_t *found)
{
	size_t length = strlen(name);
	unsigned count = 0;

	for (uint32_t node = 0; node < lab->fabric.nodes.count; node++) {
		const char *description = lab->fabric.nodes.at[node].description;

		if (!strncasecmp(description, name, length) && description[length] == end) {
			*found = node;
			count++;
		}
	}
	return count;
}

/* Also in the form that names a node in a topology file: H-0002c9030006db4c. */
static bool parse_guid(const char *name, uint64_t *guid)
{
	return text_parse_guid(name[0] && name[1] == '-' ? name + 2 : name, guid);
}

uint32_t lab_find_node(const struct lab *lab, const char *name)
{
	uint32_t node = NONE;
	unsigned count = match_descriptions(lab, name, '\0', &node);
	uint64_t guid;

	if (!count)
		count = match_descriptions(lab, name, ' ', &node);
	if (count || !parse_guid(name, &guid))
		return count == 1 ? node : NONE;

	uint32_t port = map_get(&lab->fabric.port_by_guid, guid);

	node = map_get(&lab->fabric.node_by_guid, guid);
	return node == NONE && port != NONE ? lab->fabric.ports.at[port].node : node;
}

static uint32_t first_end_port(const struct lab *lab, const struct node *node)
{
	if (node->type == NODE_SWITCH)
		return node->first_port;
	node_foreach_port(port, node)
		if (port_peer(lab, port) != NONE)
			return port;
	return node->first_port + 1;
}

uint32_t lab_find_port(const struct lab *lab, const char *name)
{
	uint32_t node = lab_find_node(lab, name);
	const char *colon = strrchr(name, ':');
	uint64_t number;

	if (parse_guid(name, &number) && map_get(&lab->fabric.port_by_guid, number) != NONE)
		return map_get(&lab->fabric.port_by_guid, number);
	if (node != NONE)
		return first_end_port(lab, &lab->fabric.nodes.at[node]);
	if (!colon || !text_parse_number(colon + 1, &number))
		return NONE;
	node = lab_find_node(lab, text_label("%.*s", (int)(colon - name), name).text);
	if (node == NONE || number > lab->fabric.nodes.at[node].port_count ||
	    (!number && lab->fabric.nodes.at[node].type != NODE_SWITCH))
		return NONE;
	return fabric_port(&lab->fabric, node, number);
}
