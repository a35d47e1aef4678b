/*
 * P_Key tables: those of end ports, and of the switch ports that enforce their host's. A table is
 * read before it is written, since a key must never move to another index.
 */
#pragma once

#include "config/config.h"
#include "mad/retry.h"

struct manager;

struct port_pkeys {
	uint16_t *draft; /* the table being read */
	uint16_t draft_count;
	uint8_t epoch;
	struct retry retry; /* of the read */
	bool assumed;	    /* the table could not be read, and is taken to be as at power-on */
	bool in_flight;
	bool overflows; /* an end port that lacks keys, for want of room here or at its switch */
};

struct pkeys {
	struct mad_client reader;
};

void pkeys_init(struct manager *m);
void pkeys_halt(struct manager *m);

/* Reads the port's table, unless it is known. */
void pkeys_learn(struct manager *m, uint32_t port);

/* Reads a known table again. */
void pkeys_audit(struct manager *m, uint32_t port);
void pkeys_void(struct manager *m, uint32_t port);

bool pkeys_enforced_at(struct manager *m, const struct config *config, uint32_t port);

/*
 * How many of an end port's keys would find no room, in its own table or its switch port's. If
 * there are any, 'why' names the port, the partitions and the cure.
 */
unsigned pkeys_left_out(struct manager *m, const struct config *config, uint32_t port,
			struct error *why);

/* Whether some host lacks a key for want of room. */
bool pkeys_describe_overflow(struct manager *m, struct error *alarm);

/* Whether the partitions keep any ports apart, so that a wrong key could let a host in. */
bool pkeys_isolate(struct manager *m);

/*
 * Whether the port is on a host's link that must carry no traffic: partitions isolate, and the
 * host's keys cannot be set, or cannot be enforced where they should be. Never our own link.
 */
bool pkeys_bar_link(struct manager *m, uint32_t port);

/* False if the port needs a table that must be read first; ports_review() follows the read. */
bool pkeys_are_known(struct manager *m, uint32_t port);

/* Fills in a Set of the first block that differs. False if none does. */
bool pkeys_next_write(struct manager *m, const struct config *config, uint32_t port,
		      struct mad_request *request);

/* Whether a Set's reply shows the keys that were sent. */
bool pkeys_were_kept(struct manager *m, const struct mad_request *request, const uint8_t *data);

/* After a Set that failed, the table is read again. */
void pkeys_written(struct manager *m, const struct mad_request *request, bool succeeded);
