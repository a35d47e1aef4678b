/* The two clients through which a part of discovery sends its Gets: one for each urgency. */
#pragma once

#include "mad/engine.h"
#include "sm/discovery/discovery.h"

/* Embed one; the callback uses container_of(). */
struct gets {
	const struct core *core;
	struct mad_client prompt, leisurely;
	void (*done)(struct gets *gets, struct mad_client *client,
		     const struct mad_request *request, const struct mad_reply *reply);
};

/* 'core' and 'done' must be set. */
void gets_open(struct gets *gets);

/* Cancels those that are under way. */
void gets_close(struct gets *gets);

/* Fills in the request's method and priority. */
void gets_send(struct gets *gets, struct mad_request request, enum urgency urgency);

enum urgency gets_urgency(const struct mad_request *request);
