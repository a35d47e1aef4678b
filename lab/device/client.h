/*
 * A queue pair from which a test acts as a host. It is raw: TIDs are left alone (keep them under
 * 2^32), nothing is retried, and every reply and Report for that queue pair is kept, unless a
 * umad agent claims it. RMPP messages travel whole. MADs obey the programmed tables and P_Keys.
 */
#pragma once

#include "lab/device/lab.h"
#include "mad/transport.h"

/* Queue pair 1 also sends SMPs, and receives their replies. */
struct lab_client *lab_client_open(struct lab *lab, uint32_t port, uint32_t qpn);
void lab_client_close(struct lab_client *client);

/* The SA, as the port knows it: its SM LID and SL, and the index of the default P_Key. */
struct mad_address lab_client_sa_address(const struct lab_client *client);

/*
 * With no address it goes to the SA, or by directed route if it is of that class. A MAD under 256
 * bytes is padded, unless it is RMPP. Returns 0 or an errno.
 */
int lab_client_send(struct lab_client *client, const struct mad_address *address, const void *mad,
		    size_t length);

/*
 * The oldest MAD received, after running the lab for up to 'patience' to get one; or NULL. It
 * lasts until the next is received.
 */
const struct mad_packet *lab_client_receive(struct lab_client *client, usec_t patience);

/* Sends, and waits up to five seconds for the response with that TID. Other MADs stay queued. */
const struct mad_packet *lab_client_call(struct lab_client *client,
					 const struct mad_address *address, const void *mad,
					 size_t length);
