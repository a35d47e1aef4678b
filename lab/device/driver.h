/*
 * An adapter port whose host is outside the lab. The port's firmware stays here, so M_Keys, traps,
 * counters, faults and violations apply as to any other. The driver gets what a host would.
 */
#pragma once

#include "lab/device/lab.h"

enum {
	LAB_GRH_SIZE = 40,
};

/* An unreliable datagram. One for queue pair 0 or 1 holds a MAD. */
struct lab_datagram {
	uint32_t source_qpn, qpn, qkey;
	uint16_t slid, dlid, pkey;
	uint8_t sl;
	const uint8_t *grh; /* or NULL */
	const uint8_t *payload;
	size_t length;
};

/* Embed one for each port, and point lab_port.driver at it. Neither callback may send. */
struct lab_driver {
	/* The port has checked the P_Key against its table. The rest is up to the queue pair. */
	void (*receive)(struct lab_driver *driver, const struct lab_datagram *datagram);
	/* What the port's attributes say may have changed, or may be about to. */
	void (*changed)(struct lab_driver *driver);
};

/*
 * Sends from a port, by the tables of this moment. Every link on the way must be Active, carry the
 * SL, have room for the payload, and admit the P_Key if it filters. Data arrives before this
 * returns, and a MAD when the lab next runs.
 */
void lab_driver_send(struct lab *lab, uint32_t port, const struct lab_datagram *datagram);

/* Has the port's own agent turn a request into its response. False if it gives none. */
bool lab_driver_call(struct lab *lab, uint32_t port, uint8_t mad[LAB_MAD_SIZE]);

/* For the lab itself: call it at any change to an end port that its host could see. */
static inline void lab_driver_tell(const struct lab *lab, uint32_t port)
{
	struct lab_driver *driver = lab->ports[port].driver;

	if (driver)
		driver->changed(driver);
}
