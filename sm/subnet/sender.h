/* Sends requests to ports: SMPs by directed route with the right M_Key, and PerfMgt by LID. */
#pragma once

#include "mad/retry.h"
#include "sm/subnet/core.h"

struct sender *sender_create(const struct core *core, struct transport *transport);
void sender_destroy(struct sender *sender);

struct mad_engine *sender_engine(const struct sender *sender);

/* Queues a request for request->port, and fills in its device. */
void sender_submit(struct sender *sender, struct mad_client *client, struct mad_request *request);
void sender_cancel(struct sender *sender, struct mad_client *client);

/* Answers an SMP that we have received, to where it came from. */
void sender_answer(struct sender *sender, const struct mad_address *to, const struct umad_smp *smp);

/* Of queue pair 1 at a LID, in the default partition. Our own port must be known. */
struct mad_address sender_address(const struct sender *sender, uint16_t lid);

/* Gives a MAD its TID, and sends it once. No response is awaited. */
void sender_post(struct sender *sender, const struct mad_address *to, uint8_t *mad);

/* What retry_weigh() needs to know of a request that has come back. */
struct attempt sender_attempt(const struct sender *sender, struct mad_client *client,
			      const struct mad_request *request, enum mad_outcome outcome,
			      uint32_t current_tag);
