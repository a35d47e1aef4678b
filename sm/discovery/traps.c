#include "sm/discovery/traps.h"

#include <endian.h>

#include "sm/discovery/descriptions.h"
#include "sm/discovery/port_reader.h"
#include "sm/discovery/probes.h"
#include "sm/discovery/suspects.h"
#include "sm/discovery/switches.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/role.h"
#include "sm/subnet/sender.h"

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

/* One kind of error at one port. */
struct complaint {
	usec_t quiet_until;
	usec_t pause;
	uint32_t left_out;
};

/* A port that has reported a local change lately. */
struct recent_change {
	uint32_t port;
	bool repeated; /* it has reported another since, with this notice */
	uint8_t notice[SMP_DATA_SIZE];
};

struct traps {
	const struct core *core;
	struct discovery *discovery;
	VEC(struct complaint) complaints;
	struct map complaint_by_key; /* the port and the trap's number */
	VEC(struct recent_change) changes;
	struct map change_by_port;
	struct timer change_timer;
	usec_t polled_all_at;
};

static void repress(struct traps *traps, const struct mad_packet *packet, uint32_t port)
{
	struct umad_smp smp;
	struct mad_address sender = packet->address;

	memcpy(&smp, packet->mad, sizeof(smp));
	smp.method = UMAD_METHOD_TRAP_REPRESS;
	smp.status = 0;
	smp.mkey = htobe64(mkeys_to_send(traps->core->mkeys, port, false, 0));
	if (!sender.lid && port != NONE)
		sender.lid = port_field(traps->core, port, IB_PORT_LID_F);
	sender_answer(traps->core->sender, &sender, &smp);
}

/* A trap from a LID that we do not know still means that something has changed somewhere. */
static void poll_all(struct traps *traps)
{
	usec_t now = core_now(traps->core);

	if (switches_polls(traps->discovery->switches))
		return;
	if (traps->polled_all_at && now - traps->polled_all_at < POLL_ALL_INTERVAL)
		return;
	traps->polled_all_at = now;
	vec_foreach(node, &live_fabric(traps->core)->switches)
		switches_poll(traps->discovery->switches, *node);
}

/* A switch sends every trap from port 0, and says in the notice which port it is about. */
static uint32_t named_port(struct traps *traps, uint32_t sender, unsigned number)
{
	const struct node *node = fabric_node_of(live_fabric(traps->core), sender);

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

static void complain(struct traps *traps, uint32_t port, unsigned trap, const char *what)
{
	struct complaint *complaint = complaint_of(traps, port, trap);
	usec_t now = core_now(traps->core);

	if (now < complaint->quiet_until) {
		complaint->left_out++;
		return;
	}

	uint32_t peer = port_at(traps->core, port)->peer;
	struct buffer line = { 0 };

	buffer_printf(&line, "%s %s", port_name(traps->core, port).text, what);
	if (peer != NONE)
		buffer_printf(&line, "; it is cabled to %s", port_name(traps->core, peer).text);
	if (complaint->left_out)
		buffer_printf(&line, " (%u similar messages were left out)", complaint->left_out);
	journal_log(traps->core->journal, LOG_WARNING, "%s", line.data);
	buffer_free(&line);

	if (now < complaint->quiet_until + complaint->pause)
		complaint->pause = MIN(2 * complaint->pause, LONGEST_PAUSE);
	else
		complaint->pause = FIRST_PAUSE;
	complaint->quiet_until = now + complaint->pause;
	complaint->left_out = 0;
}

static void log_link_error(struct traps *traps, uint32_t port, unsigned trap, const uint8_t *notice)
{
	static const char *const causes[] = { "reports link integrity errors",
					      "reports buffer overruns",
					      "reports a flow control timeout" };

	complain(traps, named_port(traps, port, notice[LINK_ERROR_PORT]), trap,
		 causes[trap - UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP]);
}

static void log_violation(struct traps *traps, uint32_t port, unsigned trap, const char *key,
			  const uint8_t *notice)
{
	uint16_t sender = get_be16(notice + BAD_KEY_SENDER);
	struct label what = text_label("dropped a packet with a wrong %s", key);

	/* For an M_Key, some devices give their own LID in place of the sender's. */
	if (is_unicast_lid(sender) &&
	    sender != assignment_of(traps->core, end_port_of(traps->core, port))->lid)
		what = text_label("%s from LID %u", what.text, sender);
	complain(traps, port, trap, what.text);
}

static void pass_on(struct traps *traps, uint32_t port, const uint8_t *notice)
{
	traps->discovery->events->trap(traps->discovery->context, port, notice);
}

static void follow_change(struct traps *traps, uint32_t port, const uint8_t *notice)
{
	descriptions_read(traps->discovery->descriptions, port, AT_LEISURE);
	reader_read(traps->discovery->reader, port, AT_LEISURE);
	pass_on(traps, port, notice);
}

static void follow_repeated_changes(struct timer *timer)
{
	struct traps *traps = container_of(timer, struct traps, change_timer);
	uint32_t kept = 0;

	for (uint32_t i = 0; i < traps->changes.count; i++) {
		struct recent_change change = traps->changes.at[i];

		if (!change.repeated || !can_reach(traps->core, change.port)) {
			map_remove(&traps->change_by_port, change.port);
			continue;
		}
		follow_change(traps, change.port, change.notice);
		map_put(&traps->change_by_port, change.port, kept);
		traps->changes.at[kept++] = (struct recent_change){ .port = change.port };
	}
	traps->changes.count = kept;
	if (kept)
		env_timer_start(traps->core->env, timer, CHANGE_INTERVAL);
}

static bool is_only_a_new_name(struct traps *traps, uint32_t port, const uint8_t *notice)
{
	return get_be16(notice + CHANGE_FLAGS) == CHANGED_DESCRIPTION &&
	       get_be32(notice + CHANGE_CAPABILITIES) ==
		       port_field(traps->core, port, IB_PORT_CAPMASK_F);
}

/* A port's first change is followed at once. Of those that come soon after, the last is. */
static void local_change(struct traps *traps, uint32_t port, const uint8_t *notice)
{
	uint32_t index = map_get(&traps->change_by_port, port);

	if (index == NONE) {
		map_put(&traps->change_by_port, port, traps->changes.count);
		vec_add(&traps->changes)->port = port;
		if (!timer_is_set(&traps->change_timer))
			env_timer_start(traps->core->env, &traps->change_timer, CHANGE_INTERVAL);
		follow_change(traps, port, notice);
		return;
	}
	traps->changes.at[index].repeated = true;
	memcpy(traps->changes.at[index].notice, notice, SMP_DATA_SIZE);

	/* Other news, such as that a manager has started there, cannot wait. */
	if (!is_only_a_new_name(traps, port, notice)) {
		reader_read(traps->discovery->reader, port, AT_LEISURE);
		pass_on(traps, port, notice);
	}
}

static void act_on(struct traps *traps, uint32_t port, const uint8_t *notice)
{
	unsigned number = wire_get(notice, IB_NOTICE_TRAP_NUMBER_F);
	bool is_switch = on_switch(traps->core, port);
	uint32_t last_hop = directed_last_hop(traps->core->directed, port);

	switch (number) {
	case UMAD_SM_LINK_STATE_CHANGED_TRAP:
		if (is_switch)
			suspects_note_trap(traps->discovery->suspects, port);
		break;
	case UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP:
	case UMAD_SM_BUFFER_OVERRUN_THRESHOLD_TRAP:
	case UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP:
		log_link_error(traps, port, number, notice);
		break;
	case UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP:
		if (last_hop != NONE)
			probes_send(traps->discovery->probes, last_hop, AT_LEISURE);
		break;
	case UMAD_SM_BAD_MKEY_TRAP:
		log_violation(traps, port, number, "M_Key", notice);
		if (is_switch)
			probes_note_wrong_key(traps->discovery->probes, port);
		/* The right key stops the port's lease. */
		reader_read(traps->discovery->reader, port, AT_LEISURE);
		break;
	case UMAD_SM_BAD_QKEY_TRAP:
		log_violation(traps, port, number, "Q_Key", notice);
		break;
	case UMAD_SM_BAD_PKEY_TRAP:
		log_violation(traps, port, number, "P_Key", notice);
		break;
	case UMAD_SM_BAD_SWITCH_PKEY_TRAP:
		port = named_port(traps, port, notice[BAD_KEY_SWITCH_PORT]);
		/* A new master may hold the full default key before its switch port does. */
		if (port != peer_of(traps->core, own_port(traps->core)))
			log_violation(traps, port, number, "P_Key", notice);
		break;
	default:
		break;
	}
}

void traps_receive(struct traps *traps, const struct mad_packet *packet)
{
	const uint8_t *notice = packet->mad + offsetof(struct umad_smp, data);
	const struct umad_hdr *header = (const void *)packet->mad;
	uint32_t port = own_port(traps->core); /* whose traps come from LID 0 */

	if (be16toh(header->attr_id) != UMAD_ATTR_NOTICE)
		return;
	if (packet->address.lid)
		port = assigned_port_by_lid(traps->core->assigned, packet->address.lid);
	if (port != NONE && !can_reach(traps->core, port))
		port = NONE;
	/* Before we are master a trap is left to repeat, for whoever will be. */
	if (!role_is_master(traps->core->role))
		return;
	traps->core->stats->traps++;
	repress(traps, packet, port);

	bool is_generic = wire_get(notice, IB_NOTICE_IS_GENERIC_F);

	if (port != NONE && is_generic &&
	    wire_get(notice, IB_NOTICE_TRAP_NUMBER_F) == UMAD_SM_LOCAL_CHANGES_TRAP) {
		local_change(traps, port, notice);
		return;
	}
	if (port == NONE)
		poll_all(traps);
	else if (is_generic)
		act_on(traps, port, notice);
	pass_on(traps, port, notice);
}

struct traps *traps_create(struct discovery *discovery)
{
	struct traps *traps = xmalloc(sizeof(*traps));

	*traps = (struct traps){ .core = discovery->core,
				 .discovery = discovery,
				 .change_timer.fire = follow_repeated_changes };
	return traps;
}

void traps_destroy(struct traps *traps)
{
	env_timer_stop(traps->core->env, &traps->change_timer);
	vec_free(&traps->complaints);
	map_free(&traps->complaint_by_key);
	vec_free(&traps->changes);
	map_free(&traps->change_by_port);
	free(traps);
}
