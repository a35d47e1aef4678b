/* Which P_Keys each port should hold, which switch ports enforce them, and what if they cannot. */
#pragma once

#include "sm/program/program.h"
#include "sm/subnet/refusals.h"

enum {
	MAX_PKEYS = 1024
};

/* P_Keys are the first row of the table of attributes. */
#define REFUSES_PKEYS REFUSES_ATTRIBUTE

/* How many the port says that it can hold. */
unsigned isolation_capacity(const struct core *core, uint32_t port);

/* Whether some ports are to be kept from others. */
bool isolation_is_needed(const struct core *core);

bool isolation_enforced_at(const struct core *core, const struct config *config, uint32_t port);

/* Whether the host on this port's link must be kept out, since its keys cannot be enforced. */
bool isolation_bars_link(const struct core *core, uint32_t port);

/* The end port whose keys this port's table should hold, or NONE if it needs none. */
uint32_t isolation_owner(const struct core *core, const struct config *config, uint32_t port);

/* The port at the other end of the cable, if its table must agree with this port's; or NONE. */
uint32_t isolation_partner(const struct core *core, const struct config *config, uint32_t port);

/* For a port that has an owner, and whose table is known. Returns how many keys do not fit. */
unsigned isolation_table(struct program *program, const struct config *config, uint32_t port,
			 uint16_t wanted[MAX_PKEYS]);

/* The same count for an end port, with the reason and the cure if it is not 0. */
unsigned isolation_left_out(struct program *program, const struct config *config, uint32_t port,
			    struct error *why);
