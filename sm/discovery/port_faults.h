/*
 * Ports that must be looked at again later, and the reason for each that is out of service.
 * Trouble is logged once, retried with growing back-off, and summed up in the alarm.
 */
#pragma once

#include "util/timer.h"

struct manager;

enum trouble {
	TROUBLE_NONE,
	TROUBLE_SILENT,
	TROUBLE_NONSENSE,
	TROUBLE_DUPLICATE,
	TROUBLE_TOO_FAR,
	TROUBLE_TOO_MANY,
	TROUBLE_UNMANAGEABLE, /* its far end was given up */
	TROUBLE_GIVEN_UP,
	TROUBLE_PLANES,
	TROUBLE_LOCKED,
};

struct port_trouble {
	usec_t retry_at;     /* 0 if the port is not in the list */
	usec_t banned_until; /* no link is made to it before then */
	uint8_t kind;	     /* enum trouble */
	uint8_t failures;    /* since it last worked */
	uint8_t bans;
	bool mismatched; /* its link is live, with another MTU or other lanes at the far end */
};

struct troubles {
	index_vec list;
	struct timer timer;
};

void trouble_init(struct manager *m);
void trouble_halt(struct manager *m);

/* Reads the port again at that time, or sooner. For port 0, that is its whole switch. */
void trouble_revisit(struct manager *m, uint32_t port, usec_t when);

/* Counts a failure and plans a retry. True once it has happened too often to be chance. */
bool trouble_count(struct manager *m, uint32_t port);

/* Logs why the port is out of service, unless that is known already. */
PRINTF_LIKE(4, 5)
void trouble_report(struct manager *m, uint32_t port, enum trouble kind, const char *format, ...);
void trouble_clear(struct manager *m, uint32_t port);

/* Both ends of the port's link have been read. Only retraining the link can mend a mismatch. */
void trouble_check_link(struct manager *m, uint32_t port);

/* Refuses links to the port for a time that doubles while it keeps being banned. */
void trouble_ban(struct manager *m, uint32_t port);
bool trouble_is_banned(struct manager *m, uint32_t port);

/* Whether some port waits for a retry that may well succeed. */
bool trouble_undecided(struct manager *m);

/* Whether a link that carries traffic has failed its first probe, and so may hide a master. */
bool trouble_hides_running_part(struct manager *m);

/* False if no port is in trouble, or refuses anything. */
bool trouble_describe(struct manager *m, struct error *alarm);
