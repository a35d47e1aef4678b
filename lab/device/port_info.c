/* PortInfo, and the logical half of the port state machine. A Set applies each valid field. */
#include "lab/device/device.h"

#define WITH_EXTENDED_SPEEDS (UINT32_C(1) << 31) /* in the modifier */

enum port_info_offset {
	PI_M_KEY = 0,
	PI_PREFIX = 8,
	PI_LID = 16,
	PI_SM_LID = 18,
	PI_CAPABILITIES = 20,
	PI_LEASE = 26,
	PI_LOCAL_PORT = 28,
	PI_WIDTH_ENABLED = 29,
	PI_WIDTH_SUPPORTED = 30,
	PI_WIDTH_ACTIVE = 31,
	PI_SPEED_SUPPORTED_STATE = 32,
	PI_PHYSICAL_DOWN_DEFAULT = 33,
	PI_PROTECTION_LMC = 34,
	PI_SPEED_ACTIVE_ENABLED = 35,
	PI_MTU_SM_SL = 36,
	PI_VL_CAP = 37,
	PI_VL_HIGH_LIMIT = 38,
	PI_VLARB_HIGH_CAP = 39,
	PI_VLARB_LOW_CAP = 40,
	PI_MTU_CAP = 41,
	PI_LIFETIMES = 42,
	PI_VLS_ENFORCEMENT = 43,
	PI_M_KEY_VIOLATIONS = 44,
	PI_P_KEY_VIOLATIONS = 46,
	PI_GUID_CAP = 50,
	PI_REREGISTER_TIMEOUT = 51,
	PI_RESPONSE_TIME = 52,
	PI_THRESHOLDS = 53,
	PI_EXTENDED2 = 56,
	PI_CAPABILITIES2 = 60,
	PI_EXTENDED_ACTIVE_SUPPORTED = 62,
	PI_EXTENDED_ENABLED = 63,
};

enum {
	CAN_BE_SM = 1 << 1,
	CAN_TRAP = 1 << 3,
	CAN_MAP_SLS = 1 << 6,
	CAN_SHOW_SYSTEM_GUID = 1 << 11,
	CAN_EXTEND_SPEEDS = 1 << 14,
	CAN_SHOW_MASK2 = 1 << 15,
	CAN_NOTICE_CAPABILITIES = 1 << 22,
	CAN_REREGISTER = 1 << 25,
	CAN_NOTICE_CHANGES = 1 << 26,
	CAN_SET_MULTICAST_TOP = 1 << 30,

	CAN2_2X = 1 << 4,
	CAN2_HDR = 1 << 5,
	CAN2_NDR = 1 << 10,
	CAN2_EXTEND_SPEEDS2 = 1 << 11,
	CAN2_XDR = 1 << 12,

	PHYSICAL_SLEEP = 1,
	PHYSICAL_POLLING = 2,
	PHYSICAL_DISABLED = 3,
	PHYSICAL_LINK_UP = 5,

	REREGISTER = 0x80,
	PARTITION_ENFORCEMENT = 0x0c,
	RESPONSE_TIME = 16,
};

uint32_t lab_port_capabilities(const struct lab *lab, uint32_t port)
{
	const struct lab_node *node = node_at(lab, port);
	bool is_adapter = fabric_node_of(&lab->fabric, port)->type == NODE_ADAPTER;

	return CAN_TRAP | CAN_MAP_SLS | CAN_SHOW_SYSTEM_GUID | CAN_NOTICE_CAPABILITIES |
	       CAN_NOTICE_CHANGES | (is_adapter ? CAN_REREGISTER : 0) |
	       (lab->ports[fabric_end_port(&lab->fabric, port)].is_sm ? CAN_BE_SM : 0) |
	       (node->best_speed >= SPEED_FDR ? CAN_EXTEND_SPEEDS : 0) |
	       (node->best_speed >= SPEED_HDR ? CAN_SHOW_MASK2 : 0) |
	       (node->hardware.multicast_top ? CAN_SET_MULTICAST_TOP : 0);
}

uint16_t lab_port_capabilities2(const struct lab *lab, uint32_t port)
{
	uint8_t speed = node_at(lab, port)->best_speed;

	return (speed >= SPEED_HDR ? CAN2_2X | CAN2_HDR : 0) | (speed >= SPEED_NDR ? CAN2_NDR : 0) |
	       (speed >= SPEED_XDR ? CAN2_EXTEND_SPEEDS2 | CAN2_XDR : 0);
}

uint8_t lab_port_mtu(const struct lab *lab, uint32_t port)
{
	if (port_is_base_port0(lab, port))
		return node_at(lab, port)->hardware.mtu;
	return MAX(lab->ports[port].set.mtu, MTU_256);
}

uint8_t lab_port_vls(const struct lab *lab, uint32_t port)
{
	uint8_t vls = lab->ports[port].set.vls;

	return vls ? vls : node_at(lab, port)->hardware.vls;
}

static uint8_t width_bit(unsigned width)
{
	static const uint8_t bits[] = { [1] = 1, [4] = 2, [8] = 4, [12] = 8, [2] = 16 };

	return bits[width];
}

static uint8_t widths_supported(struct link_rate best)
{
	bool has_2x = best.width == 2 || (best.width > 2 && best.speed >= SPEED_HDR);

	return width_bit(1) | width_bit(best.width) | (best.width > 4 ? width_bit(4) : 0) |
	       (has_2x ? width_bit(2) : 0);
}

static uint8_t speed_bit(struct link_rate rate)
{
	return 1 << (MIN(rate.speed, SPEED_QDR) - SPEED_SDR);
}

static uint8_t extended_bit(struct link_rate rate)
{
	return rate.speed < SPEED_FDR ? 0 : 1 << (MIN(rate.speed, SPEED_NDR) - SPEED_FDR);
}

static uint8_t and_all_below(uint8_t bit)
{
	return bit ? 2 * bit - 1 : 0;
}

static uint8_t enabled(uint8_t setting, uint8_t supported)
{
	return setting ? setting : supported;
}

static bool shows_extended_speeds(const struct smp *smp)
{
	return smp->modifier & WITH_EXTENDED_SPEEDS ||
	       !node_at(smp->lab, smp->port)->hardware.hides_speeds;
}

static void get_link(const struct smp *smp, uint32_t index)
{
	const struct lab_port *port = &smp->lab->ports[index];
	struct link_rate best = smp->lab->fabric.ports.at[index].rate;
	uint8_t speeds = and_all_below(speed_bit(best)), *info = smp->reply;
	uint8_t extended = and_all_below(extended_bit(best));
	uint8_t physical = port->state != LAB_DOWN ? PHYSICAL_LINK_UP
			   : port->set.disabled	   ? PHYSICAL_DISABLED
						   : PHYSICAL_POLLING;

	info[PI_WIDTH_ENABLED] = enabled(port->set.width_enabled, widths_supported(best));
	info[PI_WIDTH_SUPPORTED] = widths_supported(best);
	info[PI_WIDTH_ACTIVE] = width_bit(port->rate.width);
	info[PI_SPEED_SUPPORTED_STATE] = speeds << 4 | port->state;
	if (port_is_base_port0(smp->lab, index) &&
	    node_at(smp->lab, index)->hardware.stateless_port0)
		info[PI_SPEED_SUPPORTED_STATE] = speeds << 4;
	info[PI_PHYSICAL_DOWN_DEFAULT] =
		physical << 4 | (port->set.sleeps ? PHYSICAL_SLEEP : PHYSICAL_POLLING);
	info[PI_SPEED_ACTIVE_ENABLED] =
		speed_bit(port->rate) << 4 | enabled(port->set.speed_enabled, speeds);
	if (!shows_extended_speeds(smp))
		return;
	info[PI_EXTENDED_ACTIVE_SUPPORTED] = extended_bit(port->rate) << 4 | extended;
	info[PI_EXTENDED_ENABLED] = enabled(port->set.extended_enabled, extended);
	if (best.speed == SPEED_XDR) /* active, supported and enabled */
		info[PI_EXTENDED2] = (port->rate.speed == SPEED_XDR) << 5 | 1 << 3 | 1;
}

static void get_end_port(const struct smp *smp, uint32_t port)
{
	const struct lab_settings *set = &smp->lab->ports[port].set;
	uint8_t *info = smp->reply;

	put_be64(info + PI_M_KEY, smp->hide_key ? 0 : set->m_key);
	put_be64(info + PI_PREFIX, set->prefix);
	put_be16(info + PI_LID, port_shown_lid(smp->lab, port));
	put_be16(info + PI_SM_LID, set->sm_lid);
	put_be32(info + PI_CAPABILITIES, lab_port_capabilities(smp->lab, port));
	put_be16(info + PI_CAPABILITIES2, lab_port_capabilities2(smp->lab, port));
	put_be16(info + PI_LEASE, set->lease_period);
	put_be16(info + PI_M_KEY_VIOLATIONS, set->m_key_violations);
	put_be16(info + PI_P_KEY_VIOLATIONS, set->p_key_violations);
	info[PI_PROTECTION_LMC] = set->protection << 6 | set->lmc;
	info[PI_GUID_CAP] = GUID_CAPACITY;
	info[PI_REREGISTER_TIMEOUT] |= set->subnet_timeout;
	info[PI_RESPONSE_TIME] = RESPONSE_TIME;
}

static void get(const struct smp *smp, uint32_t port)
{
	const struct lab *lab = smp->lab;
	const struct lab_hardware *hardware = &node_at(lab, port)->hardware;
	const struct lab_settings *set = &lab->ports[port].set;
	uint8_t *info = smp->reply;

	info[PI_LOCAL_PORT] = port_number(lab, smp->port);
	info[PI_MTU_SM_SL] = lab_port_mtu(lab, port) << 4 | set->sm_sl;
	info[PI_VL_CAP] = hardware->vls << 4;
	info[PI_VL_HIGH_LIMIT] = set->vl_high_limit;
	if (!port_is_base_port0(lab, port))
		info[PI_VLARB_HIGH_CAP] = info[PI_VLARB_LOW_CAP] = hardware->vlarb_capacity;
	info[PI_MTU_CAP] = hardware->mtu;
	info[PI_LIFETIMES] = set->lifetimes;
	info[PI_VLS_ENFORCEMENT] = lab_port_vls(lab, port) << 4 | set->enforcement;
	info[PI_THRESHOLDS] = set->thresholds;
	get_link(smp, port);
	if (fabric_is_end_port(&lab->fabric, port))
		get_end_port(smp, port);
}

static void set_lids(struct smp *smp, uint32_t port)
{
	struct lab_settings *set = &smp->lab->ports[port].set;
	uint16_t lid = get_be16(smp->set + PI_LID), sm_lid = get_be16(smp->set + PI_SM_LID);
	uint8_t lmc = smp->set[PI_PROTECTION_LMC] & 7;

	if (!lid || lid > MAX_UNICAST_LID || lid % (1 << lmc)) {
		sma_refuse(smp, port, "LID %u with LMC %u", lid, lmc);
	} else if (lmc && port_is_base_port0(smp->lab, port)) {
		sma_refuse(smp, port, "LMC %u on a base port 0", lmc);
	} else {
		set->lid = lid;
		set->lmc = lmc;
	}
	if (!sm_lid || sm_lid > MAX_UNICAST_LID)
		sma_refuse(smp, port, "MasterSMLID %u", sm_lid);
	else
		set->sm_lid = sm_lid;
}

static bool loses_reregistration(struct lab *lab)
{
	return lab->noise.reregister_loss > 0 && rng_chance(&lab->rng, lab->noise.reregister_loss);
}

static void set_end_port(struct smp *smp, uint32_t port)
{
	struct lab_settings *set = &smp->lab->ports[port].set;
	const uint8_t *info = smp->set;

	set_lids(smp, port);
	set->m_key = get_be64(info + PI_M_KEY);
	set->prefix = get_be64(info + PI_PREFIX);
	set->lease_period = get_be16(info + PI_LEASE);
	set->protection = info[PI_PROTECTION_LMC] >> 6;
	set->sm_sl = info[PI_MTU_SM_SL] & 15;
	set->subnet_timeout = info[PI_REREGISTER_TIMEOUT] & 31;
	if (!get_be16(info + PI_M_KEY_VIOLATIONS))
		set->m_key_violations = 0;
	if (!get_be16(info + PI_P_KEY_VIOLATIONS))
		set->p_key_violations = 0;
	if (!(info[PI_REREGISTER_TIMEOUT] & REREGISTER))
		return;
	if (!(lab_port_capabilities(smp->lab, port) & CAN_REREGISTER)) {
		sma_refuse(smp, port, "ClientReregister, which the port does not offer");
		return;
	}
	if (!loses_reregistration(smp->lab))
		smp->lab->ports[port].reregistrations++;
	smp->lab->stats.reregistrations++;
	smp->reply[PI_REREGISTER_TIMEOUT] = REREGISTER;
}

static void set_enabled(struct smp *smp, uint32_t port, const char *name, uint8_t *setting,
			uint8_t wanted, uint8_t all, uint8_t supported)
{
	if (wanted == all)
		*setting = 0;
	else if (wanted & ~supported)
		sma_refuse(smp, port, "%s 0x%x, of 0x%x supported", name, wanted, supported);
	else if (wanted)
		*setting = wanted;
}

static void set_rates(struct smp *smp, uint32_t port)
{
	struct lab_settings *set = &smp->lab->ports[port].set;
	struct link_rate best = smp->lab->fabric.ports.at[port].rate;

	set_enabled(smp, port, "LinkWidthEnabled", &set->width_enabled, smp->set[PI_WIDTH_ENABLED],
		    0xff, widths_supported(best));
	set_enabled(smp, port, "LinkSpeedEnabled", &set->speed_enabled,
		    smp->set[PI_SPEED_ACTIVE_ENABLED] & 15, 15, and_all_below(speed_bit(best)));
	if (smp->modifier & WITH_EXTENDED_SPEEDS)
		set_enabled(smp, port, "LinkSpeedExtEnabled", &set->extended_enabled,
			    smp->set[PI_EXTENDED_ENABLED] & 31, 31,
			    and_all_below(extended_bit(best)));
}

static bool is_excused(const struct lab *lab, uint32_t port)
{
	return lab->now < lab->ports[port].excused_until;
}

static void set_mtu_and_vls(struct smp *smp, uint32_t port)
{
	struct lab *lab = smp->lab;
	const struct lab_hardware *hardware = &node_at(lab, port)->hardware;
	uint8_t mtu = smp->set[PI_MTU_SM_SL] >> 4, vls = smp->set[PI_VLS_ENFORCEMENT] >> 4;
	bool stays_live = lab->ports[port].state == LAB_ACTIVE && port_number(lab, port) &&
			  (smp->set[PI_SPEED_SUPPORTED_STATE] & 15) != LAB_DOWN;

	vls = vls ? vls : lab_port_vls(lab, port);
	if (!mtu || mtu > hardware->mtu) {
		sma_refuse(smp, port, "NeighborMTU %u with MTUCap %u", mtu, hardware->mtu);
	} else if (vls > hardware->vls) {
		sma_refuse(smp, port, "OperationalVLs %u with VLCap %u", vls, hardware->vls);
	} else {
		if (stays_live &&
		    (mtu != lab_port_mtu(lab, port) || vls != lab_port_vls(lab, port)))
			lab_violation(lab,
				      (struct lab_violation){ .kind = LAB_LIVE_LINK_CHANGED,
							      .port = port },
				      "MTU or lanes changed on an Active link");
		lab->ports[port].set.mtu = mtu;
		lab->ports[port].set.vls = vls;
	}
}

static void set_link(struct smp *smp, uint32_t port)
{
	struct lab_settings *set = &smp->lab->ports[port].set;
	uint8_t enforcement = smp->set[PI_VLS_ENFORCEMENT] & 15;

	set_rates(smp, port);
	set_mtu_and_vls(smp, port);
	set->vl_high_limit = smp->set[PI_VL_HIGH_LIMIT];
	set->lifetimes = smp->set[PI_LIFETIMES];
	set->thresholds = smp->set[PI_THRESHOLDS];
	if (fabric_is_end_port(&smp->lab->fabric, port))
		return;
	if (enforcement & PARTITION_ENFORCEMENT && !lab_port_pkey_capacity(smp->lab, port))
		sma_refuse(smp, port, "partition enforcement, which the switch does not offer");
	else
		set->enforcement = enforcement;
}

static const char *state_name(unsigned state)
{
	static const char *const names[] = { "", "Down", "Init", "Armed", "Active" };

	return names[state];
}

static void activate(struct smp *smp, uint32_t port)
{
	struct lab *lab = smp->lab;
	uint32_t peer = port_peer(lab, port);

	if (peer != NONE && lab->ports[peer].state < LAB_ARMED) {
		smp->status = STATUS_BAD_VALUE;
		if (!is_excused(lab, port))
			sma_refuse(smp, port, "Active, while the other end is not Armed");
		return;
	}
	if (peer != NONE && (lab_port_mtu(lab, port) != lab_port_mtu(lab, peer) ||
			     lab_port_vls(lab, port) != lab_port_vls(lab, peer)))
		lab_violation(lab,
			      (struct lab_violation){ .kind = LAB_LINK_MISMATCHED, .port = port },
			      "made Active with an MTU or lanes unlike the other end's");
	lab->ports[port].state = LAB_ACTIVE;
	lab->stats.last_activation = lab->now;
	if (fabric_on_switch(&lab->fabric, port))
		lab_forwarding_port_changed(lab, port);
}

/* A Set that is repeated, or crosses a change of the link, is refused but is no one's fault. */
static void advance(struct smp *smp, uint32_t port, unsigned wanted)
{
	uint8_t *state = &smp->lab->ports[port].state;

	if (wanted == LAB_ARMED && *state == LAB_INIT)
		*state = LAB_ARMED;
	else if (wanted == LAB_ACTIVE && *state == LAB_ARMED)
		activate(smp, port);
	else if (wanted == *state || is_excused(smp->lab, port))
		smp->status = STATUS_BAD_VALUE;
	else
		sma_refuse(smp, port, "%s, from %s", state_name(wanted), state_name(*state));
}

static void retrain(struct lab_event *event)
{
	lab_link_bounce(event->lab, event->subject);
	free(event);
}

/* It waits for the reply to leave. */
static void take_down(struct lab *lab, uint32_t port, unsigned physical)
{
	if (!port_number(lab, port)) {
		lab->ports[port].state = LAB_INIT;
		return;
	}
	if (physical)
		lab->ports[port].set.disabled = physical != PHYSICAL_POLLING;
	lab_schedule(lab, lab_event_create(port, sizeof(struct lab_event)), 0, retrain);
}

static void set_state(struct smp *smp, uint32_t port)
{
	unsigned state = smp->set[PI_SPEED_SUPPORTED_STATE] & 15;
	unsigned physical = smp->set[PI_PHYSICAL_DOWN_DEFAULT] >> 4;
	unsigned down_default = smp->set[PI_PHYSICAL_DOWN_DEFAULT] & 15;

	if (down_default > PHYSICAL_POLLING)
		sma_refuse(smp, port, "LinkDownDefaultState %u", down_default);
	else if (down_default)
		smp->lab->ports[port].set.sleeps = down_default == PHYSICAL_SLEEP;
	if (!state && !physical)
		return;
	if (port_is_base_port0(smp->lab, port))
		sma_refuse(smp, port, "a change of state on a base port 0");
	else if (physical > PHYSICAL_DISABLED || (physical && state > LAB_DOWN))
		sma_refuse(smp, port, "PortPhysicalState %u with PortState %u", physical, state);
	else if (state == LAB_INIT || state > LAB_ACTIVE)
		sma_refuse(smp, port, "PortState %u", state);
	else if (state <= LAB_DOWN)
		take_down(smp->lab, port, physical);
	else
		advance(smp, port, state);
}

static void set(struct smp *smp, uint32_t port)
{
	struct lab *lab = smp->lab;

	lab->stats.port_writes++;
	if (!fabric_on_switch(&lab->fabric, port) && port != smp->port) {
		lab_violation(lab, (struct lab_violation){ .kind = LAB_ILLEGAL_SET, .port = port },
			      "a Set of PortInfo came through another port, and did nothing");
		return;
	}
	if (fabric_is_end_port(&lab->fabric, port))
		set_end_port(smp, port);
	if (!port_is_base_port0(lab, port))
		set_link(smp, port);
	set_state(smp, port);
}

void sma_port_info(struct smp *smp)
{
	bool extends = lab_port_capabilities(smp->lab, smp->port) & CAN_EXTEND_SPEEDS;
	uint32_t port = port_selected(smp->lab, smp->port,
				      smp->modifier & ~(extends ? WITH_EXTENDED_SPEEDS : 0));

	if (port == NONE) {
		sma_refuse(smp, smp->port, "modifier 0x%x", smp->modifier);
		return;
	}
	if (smp->set)
		set(smp, port);
	get(smp, port);
}

static bool runs_at_fdr10(const struct lab *lab, uint32_t port)
{
	if (lab->ports[port].state == LAB_DOWN || lab->ports[port].rate.speed != SPEED_FDR10)
		return false;
	return port_peer(lab, port) != NONE && !lab->ports[port].fdr10_was_off &&
	       !lab->ports[port_peer(lab, port)].fdr10_was_off;
}

/* A link that could run at FDR10 trains at QDR if either end has that off. */
void sma_vendor_port_info(struct smp *smp)
{
	enum {
		CHANGE_MASK = 3,
		SUPPORTED = 7,
		ENABLED = 11,
		ACTIVE = 15
	};
	struct lab *lab = smp->lab;
	uint32_t port = port_selected(lab, smp->port, smp->modifier);

	if (port == NONE) {
		sma_refuse(smp, smp->port, "modifier 0x%x", smp->modifier);
		return;
	}

	bool is_supported = lab->fabric.ports.at[port].rate.speed >= SPEED_FDR10;

	if (smp->set && smp->set[ENABLED] & 1 && !is_supported)
		sma_refuse(smp, port, "FDR10, which the port does not support");
	else if (smp->set && smp->set[CHANGE_MASK] & 1)
		lab->ports[port].set.fdr10_off = !(smp->set[ENABLED] & 1);
	smp->reply[SUPPORTED] = is_supported;
	smp->reply[ENABLED] = is_supported && !lab->ports[port].set.fdr10_off;
	smp->reply[ACTIVE] = runs_at_fdr10(lab, port);
}
