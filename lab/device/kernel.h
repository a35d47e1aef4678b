/*
 * The umad and issm devices of an end port, as Linux provides them. Managers in this process and
 * programs on the soft HCA both go through here.
 *
 * A method has one agent. A request's TID gets its agent's number as its top half, and its response
 * is delivered only while it is awaited. A request that is never answered comes back as its header.
 * An agent may await only so many SMPs or SA MADs, as in recent kernels; the rest wait their turn.
 */
#pragma once

#include "lab/device/lab.h"
#include "mad/transport.h"

enum {
	LAB_MAX_AGENTS = 32
};

struct lab_registration {
	uint64_t methods[2]; /* bit n: the agent takes requests with method n */
	uint8_t class, version;
	uint8_t qpn;
	bool rmpp;
};

/* Called from the lab's timers. It must not close the file. */
typedef void lab_deliver_fn(void *context, unsigned agent, const struct mad_packet *packet);

struct lab_file *lab_file_open(struct lab *lab, uint32_t port, lab_deliver_fn *deliver,
			       void *context);
void lab_file_close(struct lab_file *file);

/* Each returns 0 or an errno. */
int lab_file_register(struct lab_file *file, const struct lab_registration *registration,
		      unsigned *agent);
int lab_file_unregister(struct lab_file *file, unsigned agent);
int lab_file_send(struct lab_file *file, unsigned agent, const struct mad_packet *packet,
		  usec_t timeout, unsigned retries);

/* Holding the issm device sets IsSM. Returns false if it is held already. */
bool lab_issm_take(struct lab *lab, uint32_t port);
void lab_issm_release(struct lab *lab, uint32_t port);
