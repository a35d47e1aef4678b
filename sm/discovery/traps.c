#include <endian.h>

#include "sm/manager.h"

/* Offsets in a Notice. The key in trap 256 is never read. */
enum {
	DETAILS = 10,
	LINK_ERROR_PORT = DETAILS + 4,
	BAD_KEY_SENDER = DETAILS + 2,
	BAD_KEY_SWITCH_PORT = DETAILS + 50,
	CHANGE_CAPABILITIES = DETAILS + 6,
	CHANGE_FLAGS = DETAILS + 10,
};

enum {
	CHANGED_DESCRIPTION = 1
};

#define POLL_ALL_INTERVAL SECOND
#define CHANGE_INTERVAL SECOND

/* The pause between a port's log lines doubles for as long as it keeps complaining. */
#define FIRST_PAUSE MINUTE
#define LONGEST_PAUSE HOUR

static void repress(struct manager *m, const struct mad_packet *packet, uint32_t port)
{
	struct umad_smp smp;
	struct mad_packet reply = { .address = packet->address,
				    .mad = (const uint8_t *)&smp,
				    .length = sizeof(smp) };

	memcpy(&smp, packet->mad, sizeof(smp));
	smp.method = UMAD_METHOD_TRAP_REPRESS;
	smp.status = 0;
	smp.mkey = htobe64(mkey_to_send(m, port, false, 0));
	if (!reply.address.lid && port != NONE)
		reply.address.lid = port_field(m, port, IB_PORT_LID_F);
	m->sm.transport->send(m->sm.transport, &reply, 0, 0);
}

/* A trap from a LID that we do not know still means that something has changed somewhere. */
static void poll_all(struct manager *m)
{
	usec_t now = manager_now(m);

	if (m->switches.poller.pending ||
	    (m->traps.polled_all_at && now - m->traps.polled_all_at < POLL_ALL_INTERVAL))
		return;
	m->traps.polled_all_at = now;
	vec_foreach(node, &live_fabric(m)->switches)
		switch_poll(m, *node);
}

/* A switch sends every trap from port 0, and says in the notice which port it is about. */
static uint32_t named_port(struct manager *m, uint32_t sender, unsigned number)
{
	const struct node *node = fabric_node_of(live_fabric(m), sender);

	if (node->type != NODE_SWITCH || number > node->port_count)
		return sender;
	return node->first_port + number;
}

static struct complaint *complaint_of(struct traps *traps, uint32_t port, unsigned trap)
{
	uint64_t key = (uint64_t)port << 16 | trap;
	uint32_t index = map_get(&traps->complaint_by_key, key);

	if (index != NONE)
		return &traps->complaints.at[index];
	map_put(&traps->complaint_by_key, key, traps->complaints.count);
	return vec_add(&traps->complaints);
}

static void complain(struct manager *m, uint32_t port, unsigned trap, const char *what)
{
	struct complaint *complaint = complaint_of(&m->traps, port, trap);
	usec_t now = manager_now(m);

	if (now < complaint->quiet_until) {
		complaint->left_out++;
		return;
	}

	uint32_t peer = port_at(m, port)->peer;
	struct buffer line = { 0 };

	buffer_printf(&line, "%s %s", port_name(m, port).text, what);
	if (peer != NONE)
		buffer_printf(&line, "; it is cabled to %s", port_name(m, peer).text);
	if (complaint->left_out)
		buffer_printf(&line, " (%u similar messages were left out)", complaint->left_out);
	sm_log(&m->sm, LOG_WARNING, "%s", line.data);
	buffer_free(&line);

	if (now < complaint->quiet_until + complaint->pause)
		complaint->pause = MIN(2 * complaint->pause, LONGEST_PAUSE);
	else
		complaint->pause = FIRST_PAUSE;
	complaint->quiet_until = now + complaint->pause;
	complaint->left_out = 0;
}

static void log_link_error(struct manager *m, uint32_t port, unsigned trap, const uint8_t *notice)
{
	static const char *const causes[] = { "reports link integrity errors",
					      "reports buffer overruns",
					      "reports a flow control timeout" };

	complain(m, named_port(m, port, notice[LINK_ERROR_PORT]), trap,
		 causes[trap - UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP]);
}

static void log_violation(struct manager *m, uint32_t port, unsigned trap, const char *key,
			  const uint8_t *notice)
{
	struct label what = text_label("dropped a packet with a wrong %s from LID %u", key,
				       get_be16(notice + BAD_KEY_SENDER));

	complain(m, port, trap, what.text);
}

static void follow_change(struct manager *m, uint32_t port, const uint8_t *notice)
{
	discover_description(m, port, AT_LEISURE);
	discover_port(m, port, AT_LEISURE);
	NOTIFY(m, trap, port, notice);
}

static void follow_repeated_changes(struct timer *timer)
{
	struct manager *m = container_of(timer, struct manager, traps.change_timer);
	struct traps *traps = &m->traps;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < traps->changes.count; i++) {
		struct recent_change change = traps->changes.at[i];

		if (!change.repeated || !reach_possible(m, change.port)) {
			map_remove(&traps->change_by_port, change.port);
			continue;
		}
		follow_change(m, change.port, change.notice);
		map_put(&traps->change_by_port, change.port, kept);
		traps->changes.at[kept++] = (struct recent_change){ .port = change.port };
	}
	traps->changes.count = kept;
	if (kept)
		env_timer_start(m->sm.env, timer, CHANGE_INTERVAL);
}

static bool is_only_a_new_name(struct manager *m, uint32_t port, const uint8_t *notice)
{
	return get_be16(notice + CHANGE_FLAGS) == CHANGED_DESCRIPTION &&
	       get_be32(notice + CHANGE_CAPABILITIES) == port_field(m, port, IB_PORT_CAPMASK_F);
}

/* A port's first change is followed at once. Of those that come soon after, the last is. */
static void local_change(struct manager *m, uint32_t port, const uint8_t *notice)
{
	struct traps *traps = &m->traps;
	uint32_t index = map_get(&traps->change_by_port, port);

	if (index == NONE) {
		map_put(&traps->change_by_port, port, traps->changes.count);
		vec_add(&traps->changes)->port = port;
		if (!timer_is_set(&traps->change_timer))
			env_timer_start(m->sm.env, &traps->change_timer, CHANGE_INTERVAL);
		follow_change(m, port, notice);
		return;
	}
	traps->changes.at[index].repeated = true;
	memcpy(traps->changes.at[index].notice, notice, SMP_DATA_SIZE);

	/* Other news, such as that a manager has started there, cannot wait. */
	if (!is_only_a_new_name(m, port, notice)) {
		discover_port(m, port, AT_LEISURE);
		NOTIFY(m, trap, port, notice);
	}
}

static void act_on(struct manager *m, uint32_t port, const uint8_t *notice)
{
	unsigned number = wire_get(notice, IB_NOTICE_TRAP_NUMBER_F);
	uint32_t node = port_at(m, port)->node;
	bool is_switch = fabric_on_switch(live_fabric(m), port);
	uint32_t way_in = reach_way_in(m, port);

	switch (number) {
	case UMAD_SM_LINK_STATE_CHANGED_TRAP:
		if (is_switch)
			switch_scan(m, node);
		break;
	case UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP:
	case UMAD_SM_BUFFER_OVERRUN_THRESHOLD_TRAP:
	case UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP:
		log_link_error(m, port, number, notice);
		break;
	case UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP:
		if (way_in != NONE)
			discover_probe(m, way_in, AT_LEISURE);
		break;
	case UMAD_SM_BAD_MKEY_TRAP:
		log_violation(m, port, number, "M_Key", notice);
		discover_port(m, port, AT_LEISURE); /* the right key stops the port's lease */
		break;
	case UMAD_SM_BAD_QKEY_TRAP:
		log_violation(m, port, number, "Q_Key", notice);
		break;
	case UMAD_SM_BAD_PKEY_TRAP:
		log_violation(m, port, number, "P_Key", notice);
		break;
	case UMAD_SM_BAD_SWITCH_PKEY_TRAP:
		log_violation(m, named_port(m, port, notice[BAD_KEY_SWITCH_PORT]), number, "P_Key",
			      notice);
		break;
	default:
		break;
	}
}

void traps_receive(struct manager *m, const struct mad_packet *packet)
{
	const uint8_t *notice = packet->mad + offsetof(struct umad_smp, data);
	const struct umad_hdr *header = (const void *)packet->mad;
	uint32_t port = packet->address.lid ? subnet_port_by_lid(&m->sm.subnet, packet->address.lid)
					    : m->sm.subnet.local_port;

	if (be16toh(header->attr_id) != UMAD_ATTR_NOTICE)
		return;
	if (port != NONE && !reach_possible(m, port))
		port = NONE;
	/* Before we are master a trap is left to repeat, for whoever will be. */
	if (m->sm.state != SM_MASTER)
		return;
	m->sm.stats.traps++;
	repress(m, packet, port);

	bool is_generic = wire_get(notice, IB_NOTICE_IS_GENERIC_F);

	if (port != NONE && is_generic &&
	    wire_get(notice, IB_NOTICE_TRAP_NUMBER_F) == UMAD_SM_LOCAL_CHANGES_TRAP) {
		local_change(m, port, notice);
		return;
	}
	if (port == NONE)
		poll_all(m);
	else if (is_generic)
		act_on(m, port, notice);
	NOTIFY(m, trap, port, notice);
}

void traps_init(struct manager *m)
{
	m->traps = (struct traps){ .change_timer.fire = follow_repeated_changes };
}

void traps_halt(struct manager *m)
{
	struct traps *traps = &m->traps;

	env_timer_stop(m->sm.env, &traps->change_timer);
	vec_free(&traps->complaints);
	map_free(&traps->complaint_by_key);
	vec_free(&traps->changes);
	map_free(&traps->change_by_port);
	traps_init(m);
}
