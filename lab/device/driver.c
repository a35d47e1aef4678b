/* Translates between a driver's datagrams and the lab's MADs. */
#include "lab/device/driver.h"

#include "lab/device/wire.h"

#define QP1_QKEY UINT32_C(0x80010000)

enum {
	GRH_FLOW = 0, /* version, traffic class and flow label */
	GRH_NEXT_HEADER = 6,
	GRH_HOP_LIMIT = 7,
	GRH_SOURCE = 8,
	GRH_DESTINATION = 24,

	GRH_VERSION = 6,
	NEXT_HEADER_IBA = 0x1b,
	FLOW_LABEL_BITS = 20,
};

static void read_grh(const uint8_t *grh, struct mad_address *to)
{
	uint32_t flow = get_be32(grh + GRH_FLOW);

	to->has_grh = true;
	to->traffic_class = flow >> FLOW_LABEL_BITS;
	to->flow_label = flow & ((1 << FLOW_LABEL_BITS) - 1);
	to->hop_limit = grh[GRH_HOP_LIMIT];
	memcpy(to->gid, grh + GRH_DESTINATION, sizeof(to->gid));
}

static void write_grh(const struct lab_packet *packet, uint8_t *grh)
{
	const struct mad_address *from = &packet->from;

	put_be32(grh + GRH_FLOW,
		 GRH_VERSION << 28 | from->traffic_class << FLOW_LABEL_BITS | from->flow_label);
	grh[GRH_NEXT_HEADER] = NEXT_HEADER_IBA;
	grh[GRH_HOP_LIMIT] = from->hop_limit;
	memcpy(grh + GRH_SOURCE, from->gid, sizeof(from->gid));
	memcpy(grh + GRH_DESTINATION, packet->dgid, sizeof(packet->dgid));
}

static uint32_t index_of_pkey(const struct lab *lab, uint32_t port, uint16_t pkey)
{
	for (unsigned index = 0; index < lab_port_pkey_capacity(lab, port); index++)
		if (lab_pkey(lab, port, index) == pkey)
			return index;
	return NONE;
}

/* Queue pair 0 takes SMPs, with any keys. Queue pair 1 takes the other MADs, with its own Q_Key. */
static bool suits_queue_pair(const struct lab_datagram *datagram)
{
	if (datagram->length != LAB_MAD_SIZE)
		return false;
	if (datagram->qpn == 0)
		return datagram->source_qpn == 0 && mad_is_smp(datagram->payload);
	return datagram->qkey == QP1_QKEY && !mad_is_smp(datagram->payload);
}

void lab_driver_send(struct lab *lab, uint32_t port, const struct lab_datagram *datagram)
{
	uint32_t pkey_index = index_of_pkey(lab, port, datagram->pkey);

	if (datagram->qpn != 0 && pkey_index == NONE)
		return;
	if (datagram->qpn > 1) {
		lab_data_send(lab, port, datagram);
		return;
	}
	if (!suits_queue_pair(datagram))
		return;

	struct mad_address to = { .qpn = datagram->qpn,
				  .lid = datagram->dlid,
				  .pkey_index = pkey_index,
				  .sl = datagram->sl,
				  .path_bits = datagram->slid };

	if (datagram->grh)
		read_grh(datagram->grh, &to);
	lab_packet_send(lab, port, datagram->source_qpn, &to,
			lab_packet_create(datagram->payload, datagram->length), 0);
}

/* The lab has moved the hop pointer past the end of the route, which is the host's to do. */
static void undo_last_hop(uint8_t *mad)
{
	if (!mad[AT_HOP_COUNT])
		return;
	mad[AT_HOP_POINTER] = mad[AT_STATUS] & RETURNING ? 1 : mad[AT_HOP_COUNT];
}

bool lab_driver_take(struct lab_packet *packet)
{
	struct lab *lab = packet->event.lab;
	uint32_t port = packet->event.subject;
	struct lab_driver *driver = lab->ports[port].driver;
	uint8_t grh[LAB_GRH_SIZE] = { 0 };

	if (!driver)
		return false;

	struct lab_datagram datagram = {
		.source_qpn = packet->from.qpn,
		.qpn = packet->qpn,
		.qkey = packet->qpn ? QP1_QKEY : 0,
		.slid = packet->from.lid,
		.dlid = lab_lid(lab, port) | packet->from.path_bits,
		.pkey = packet->pkey,
		.sl = packet->from.sl,
		.payload = packet->mad,
		.length = LAB_MAD_SIZE,
	};

	if (packet->from.has_grh) {
		write_grh(packet, grh);
		datagram.grh = grh;
	}
	if (packet->mad[AT_CLASS] == CLASS_DIRECTED)
		undo_last_hop(packet->mad);
	driver->receive(driver, &datagram);
	free(packet);
	return true;
}

bool lab_driver_call(struct lab *lab, uint32_t port, uint8_t mad[LAB_MAD_SIZE])
{
	struct lab_packet *packet = lab_packet_create(mad, LAB_MAD_SIZE);
	bool answered = lab_agent_answer_now(lab, port, packet);

	memcpy(mad, packet->mad, LAB_MAD_SIZE);
	free(packet);
	return answered;
}
