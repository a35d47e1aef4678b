/* Packets: how they cross the fabric, and who takes them at the far end. */
#pragma once

#include "lab/device/device.h"
#include "lab/device/driver.h"
#include "mad/transport.h"

struct lab_packet {
	struct lab_event event;	 /* its subject is the port that the packet is at */
	struct mad_address from; /* as the receiver sees it */
	uint32_t qpn;		 /* that it is for */
	uint16_t pkey;		 /* as sent; 0 in an SMP */
	uint8_t dgid[16];	 /* if it has a GRH */
	size_t length;
	_Alignas(8) uint8_t mad[];
};

/* Copies a MAD, padded to 256 bytes unless it is RMPP. Release it with free(). */
struct lab_packet *lab_packet_create(const uint8_t *mad, size_t length);

static inline struct mad_packet lab_packet_view(const struct lab_packet *packet)
{
	return (struct mad_packet){ .address = packet->from,
				    .mad = packet->mad,
				    .length = packet->length };
}

/*
 * Takes the packet over, and sends it from a queue pair of an end port. Its way is that of the
 * tables at this moment. Returns false if it will not arrive.
 */
bool lab_packet_send(struct lab *lab, uint32_t port, uint32_t qpn, const struct mad_address *to,
		     struct lab_packet *packet, usec_t delay);

/* The same for a packet that is no MAD. It arrives at once, and only at ports with a driver. */
void lab_data_send(struct lab *lab, uint32_t port, const struct lab_datagram *datagram);

/* Makes a request that has arrived into its own response. */
void lab_packet_turn_round(struct lab_packet *packet, uint16_t status);

/* Turns round a request from the port's own host, with no queueing. False if it is ignored. */
bool lab_agent_answer_now(struct lab *lab, uint32_t port, struct lab_packet *packet);

/* An arriving packet is offered to each of these in turn. One that returns true has taken it. */
bool lab_agent_take(struct lab_packet *packet);
bool lab_driver_take(struct lab_packet *packet);
bool lab_kernel_take(struct lab_packet *packet);
bool lab_client_take(struct lab_packet *packet);
