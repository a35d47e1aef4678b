/* A port's tables: P_Keys, SL2VL, arbitration and alias GUIDs. Each is allocated when first set. */
#include "lab/device/device.h"

enum {
	PKEYS_PER_BLOCK = 32,
	SL_COUNT = 16,
	SL2VL_SIZE = SL_COUNT / 2,
	ALL_OUTPUTS = 1 << 16,
	ALL_INPUTS = 1 << 17,
	VLARB_BLOCKS = 4,
	VLARB_ENTRIES_PER_BLOCK = 32,
	GUID_SIZE = 8,
};

static unsigned vl_count(uint8_t code)
{
	return MIN(1 << (code - 1), MANAGEMENT_VL);
}

/* A switch takes the port from the modifier; anything else uses the port of arrival. */
static uint32_t subject_of(const struct smp *smp, uint32_t number)
{
	if (!fabric_on_switch(&smp->lab->fabric, smp->port))
		return smp->port;
	return port_sibling(smp->lab, smp->port, number);
}

unsigned lab_port_pkey_capacity(const struct lab *lab, uint32_t port)
{
	const struct lab_hardware *hardware = &node_at(lab, port)->hardware;

	return fabric_is_end_port(&lab->fabric, port) ? hardware->pkey_capacity
						      : hardware->enforcement_capacity;
}

uint16_t lab_pkey(const struct lab *lab, uint32_t port, unsigned index)
{
	const uint16_t *pkeys = lab->ports[port].set.pkeys;

	if (index >= lab_port_pkey_capacity(lab, port))
		return 0;
	return pkeys ? pkeys[index] : index ? 0 : FULL_MEMBER | DEFAULT_PARTITION;
}

/* A host's queue pairs hold the index of their key. */
static void check_keys_stay(struct smp *smp, uint32_t port, unsigned first)
{
	const uint16_t *old = smp->lab->ports[port].set.pkeys;

	for (unsigned to = first; to < first + PKEYS_PER_BLOCK; to++) {
		uint16_t key = get_be16(smp->set + 2 * (to - first)) & ~FULL_MEMBER;

		if (!key || key == (lab_pkey(smp->lab, port, to) & ~FULL_MEMBER))
			continue;
		for (unsigned from = first; from < first + PKEYS_PER_BLOCK; from++)
			if (key == (old[from] & ~FULL_MEMBER) &&
			    key != (get_be16(smp->set + 2 * (from - first)) & ~FULL_MEMBER))
				lab_violation(smp->lab,
					      (struct lab_violation){ .kind = LAB_PKEY_MOVED,
								      .port = port },
					      "a P_Key moved from index %u to %u on an Active port",
					      from, to);
	}
}

static void set_pkeys(struct smp *smp, uint32_t port, unsigned first)
{
	struct lab *lab = smp->lab;
	uint16_t **pkeys = &lab->ports[port].set.pkeys;
	unsigned capacity = lab_port_pkey_capacity(lab, port);

	if (!*pkeys) {
		*pkeys = xcalloc(roundup(capacity, PKEYS_PER_BLOCK), sizeof(**pkeys));
		**pkeys = FULL_MEMBER | DEFAULT_PARTITION;
	}
	if (lab->ports[port].state == LAB_ACTIVE && !fabric_on_switch(&lab->fabric, port))
		check_keys_stay(smp, port, first);
	for (unsigned i = 0; i < PKEYS_PER_BLOCK; i++) {
		uint16_t key = get_be16(smp->set + 2 * i);

		if (first + i < capacity)
			(*pkeys)[first + i] = key;
		else if (key & ~FULL_MEMBER)
			sma_refuse(smp, port, "index %u, in a table of %u", first + i, capacity);
	}
}

void sma_pkey_table(struct smp *smp)
{
	uint32_t port = subject_of(smp, smp->modifier >> 16);
	unsigned first = (smp->modifier & 0xffff) * PKEYS_PER_BLOCK;

	if (port == NONE || first >= lab_port_pkey_capacity(smp->lab, port)) {
		sma_refuse(smp, smp->port, "modifier 0x%x", smp->modifier);
		return;
	}
	if (smp->set)
		set_pkeys(smp, port, first);
	for (unsigned i = 0; i < PKEYS_PER_BLOCK; i++)
		put_be16(smp->reply + 2 * i, lab_pkey(smp->lab, port, first + i));
}

static unsigned vl_in(const uint8_t *map, unsigned sl)
{
	return map[sl / 2] >> (sl % 2 ? 0 : 4) & 15;
}

/* Until it is written, the table spreads the SLs over the VLs that are in operation. */
static void get_sl2vl(const struct lab *lab, uint32_t port, unsigned in, uint8_t *map)
{
	const uint8_t *table = lab->ports[port].set.sl2vl;
	unsigned vls = vl_count(lab_port_vls(lab, port));

	for (unsigned i = 0; i < SL2VL_SIZE; i++)
		map[i] = table ? table[in * SL2VL_SIZE + i] : 2 * i % vls << 4 | (2 * i + 1) % vls;
}

bool lab_port_carries(const struct lab *lab, uint32_t port, unsigned in, unsigned sl)
{
	const uint8_t *table = lab->ports[port].set.sl2vl;

	in = fabric_on_switch(&lab->fabric, port) ? in : 0;
	return !table || vl_in(table + in * SL2VL_SIZE, sl) < vl_count(lab_port_vls(lab, port));
}

static void set_sl2vl(struct smp *smp, uint32_t port, unsigned in)
{
	const struct node *node = fabric_node_of(&smp->lab->fabric, port);
	unsigned inputs = node->type == NODE_SWITCH ? node->port_count + 1 : 1;
	uint8_t **table = &smp->lab->ports[port].set.sl2vl;

	if (!*table) {
		uint8_t *fresh = xcalloc(inputs, SL2VL_SIZE);

		for (unsigned i = 0; i < inputs; i++)
			get_sl2vl(smp->lab, port, i, fresh + i * SL2VL_SIZE);
		*table = fresh;
	}
	for (unsigned i = 0; i < inputs; i++)
		if (i == in || smp->modifier & ALL_INPUTS)
			memcpy(*table + i * SL2VL_SIZE, smp->set, SL2VL_SIZE);
}

static bool fits_vls(struct smp *smp, uint32_t port)
{
	unsigned vls = vl_count(node_at(smp->lab, port)->hardware.vls);

	for (unsigned sl = 0; sl < SL_COUNT; sl++) {
		unsigned vl = vl_in(smp->set, sl);

		if (vl >= vls && vl != MANAGEMENT_VL) {
			sma_refuse(smp, port, "SL %u to VL %u, of %u lanes", sl, vl, vls);
			return false;
		}
	}
	return true;
}

void sma_sl2vl_table(struct smp *smp)
{
	struct lab *lab = smp->lab;
	const struct node *node = fabric_node_of(&lab->fabric, smp->port);
	bool is_switch = node->type == NODE_SWITCH, all_outputs = smp->modifier & ALL_OUTPUTS;
	unsigned in = is_switch ? smp->modifier >> 8 & 0xff : 0;
	uint32_t port = subject_of(smp, all_outputs ? 1 : smp->modifier & 0xff);

	if (port == NONE || in > node->port_count || port_is_base_port0(lab, port) ||
	    (smp->modifier >> 16 && !node_at(lab, port)->hardware.optimized_sl2vl)) {
		sma_refuse(smp, smp->port, "modifier 0x%x", smp->modifier);
		return;
	}
	if (smp->set && fits_vls(smp, port)) {
		uint32_t last = all_outputs ? node->first_port + node->port_count : port;

		for (uint32_t out = port - (all_outputs && node->enhanced_port0); out <= last;
		     out++)
			set_sl2vl(smp, out, in);
	}
	get_sl2vl(lab, port, in, smp->reply);
}

static void set_vlarb(struct smp *smp, uint32_t port, unsigned block, unsigned entries)
{
	unsigned vls = vl_count(node_at(smp->lab, port)->hardware.vls);
	uint8_t **table = &smp->lab->ports[port].set.vlarb;

	for (unsigned i = 0; i < VLARB_ENTRIES_PER_BLOCK; i++) {
		unsigned vl = smp->set[2 * i] & 15, weight = smp->set[2 * i + 1];

		if (weight && (i >= entries || vl >= vls)) {
			sma_refuse(smp, port, "VL %u in entry %u, with %u lanes and %u entries", vl,
				   i, vls, entries);
			return;
		}
	}
	if (!*table)
		*table = xcalloc(VLARB_BLOCKS, LAB_SMP_DATA_SIZE);
	memcpy(*table + block * LAB_SMP_DATA_SIZE, smp->set, 2 * entries);
}

void sma_vlarb_table(struct smp *smp)
{
	struct lab *lab = smp->lab;
	const struct lab_hardware *hardware = &node_at(lab, smp->port)->hardware;
	uint32_t port = subject_of(smp, smp->modifier & 0xffff), block = (smp->modifier >> 16) - 1;
	unsigned first = block % 2 * VLARB_ENTRIES_PER_BLOCK;

	if (port == NONE || port_is_base_port0(lab, port) || block >= VLARB_BLOCKS ||
	    first >= hardware->vlarb_capacity || hardware->vls == 1) {
		sma_refuse(smp, smp->port, "modifier 0x%x", smp->modifier);
		return;
	}
	if (smp->set)
		set_vlarb(smp, port, block,
			  MIN(hardware->vlarb_capacity - first, VLARB_ENTRIES_PER_BLOCK));
	if (lab->ports[port].set.vlarb)
		memcpy(smp->reply, lab->ports[port].set.vlarb + block * LAB_SMP_DATA_SIZE,
		       LAB_SMP_DATA_SIZE);
}

/* The first GUID is the port's own, and a Set does not change it. */
void sma_guid_info(struct smp *smp)
{
	uint32_t port = fabric_end_port(&smp->lab->fabric, smp->port);
	uint8_t **table = &smp->lab->ports[port].set.guids;

	if (smp->modifier >= GUID_CAPACITY * GUID_SIZE / LAB_SMP_DATA_SIZE) {
		sma_refuse(smp, port, "block %u", smp->modifier);
		return;
	}
	if (smp->set && !*table)
		*table = xcalloc(GUID_CAPACITY, GUID_SIZE);
	if (smp->set)
		memcpy(*table + smp->modifier * LAB_SMP_DATA_SIZE, smp->set, LAB_SMP_DATA_SIZE);
	if (*table)
		memcpy(smp->reply, *table + smp->modifier * LAB_SMP_DATA_SIZE, LAB_SMP_DATA_SIZE);
	if (!smp->modifier)
		put_be64(smp->reply, lab_port_guid(smp->lab, port));
}
