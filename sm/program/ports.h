/*
 * Each port's way into service: P_Keys, settings, lane tables, Armed, Active. A port has one Set
 * in flight at most, and after each reply looks afresh at what is still missing. Ports move on
 * their own, as far as the round has cleared them to, so a slow one holds up no other.
 */
#pragma once

#include "mad/retry.h"
#include "sm/sm.h"

struct manager;

enum clearance {
	CLEARED_FOR_NOTHING,
	CLEARED_TO_ARM,
	CLEARED_TO_ACTIVATE
};

/* What a Set is for. Each fails, and is given up, on its own. */
enum port_job {
	JOB_PORT_INFO,
	JOB_PKEYS,
	JOB_SL2VL,
	JOB_ARBITRATION,
	JOB_COUNT
};

struct port_writing {
	struct retry retries[JOB_COUNT];
	uint32_t tolerated; /* the port_info_difference() that was left after a Set */
	uint8_t clearance;
	bool settled; /* nothing to do until something changes */
	bool in_flight;
	bool sets_port_info;
	bool announced; /* it has been told to register with us again */
	bool awaited;	/* the round waits for it to be Active */
};

/* Ports that have been cleared are set going a slice at a time, which bounds the queue too. */
struct port_writer {
	struct mad_client client;
	struct timer timer;
	uint32_t next_port; /* to look at; NONE when all have been */
};

void ports_init(struct manager *m);
void ports_halt(struct manager *m);

/* Clearance only rises. */
void ports_clear(struct manager *m, uint32_t port, enum clearance clearance);
void ports_revoke(struct manager *m, uint32_t port);

bool ports_are_busy(const struct manager *m);

/* Revokes, and takes the port out of service. */
void ports_void(struct manager *m, uint32_t port);

/* Something has been learnt about the port. */
void ports_review(struct manager *m, uint32_t port);

/* What we want has changed: every port is looked at when it is next cleared. */
void ports_unsettle_all(struct manager *m);

/* Our LID has changed: end ports hear of it once it is routed. */
void ports_announce_again(struct manager *m);

void ports_preview(struct manager *m, const struct config *config, sm_preview_fn *report,
		   void *context);
