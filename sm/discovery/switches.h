/*
 * SwitchInfo. A refresh reads it, notices a reboot, writes it back if we want it otherwise, and,
 * if a port has changed state, clears that bit and only then scans the ports, so that no change
 * falls between the two. A switch that keeps changing is scanned less and less often.
 *
 * Forwarding needs only LinearFDBTop. A Set that is refused is repeated without the other fields,
 * and a switch that takes no Set at all is given up only once its LinearFDBTop must change.
 */
#pragma once

#include "config/config.h"
#include "mad/retry.h"

struct manager;

/* The fields of SwitchInfo that a switch can do without. */
enum switch_option {
	OPTION_MULTICAST_TOP = 1 << 0,
	OPTION_LIFETIME = 1 << 1,
	ALL_SWITCH_OPTIONS = OPTION_MULTICAST_TOP | OPTION_LIFETIME,
};

struct switch_reading {
	usec_t scanned_at;
	uint16_t wanted_top; /* LinearFDBTop; 0 to leave it alone */
	uint16_t sent_top;   /* in a Set whose fate is unknown */
	uint16_t epoch;
	uint8_t haste; /* how many scans have followed each other closely */
	struct retry get_retry, set_retry;
	uint8_t suspected; /* options left out of the next Set, to see whether it is then taken */
	uint8_t needless;  /* options that it refused, and works as well without */
	/* What the switch acknowledged but did not keep, so that it is not sent again; or 0. */
	uint8_t ignored_lifetime; /* plus one */
	uint16_t ignored_multicast_top;
	bool known;    /* SwitchInfo has been read since the switch arrived */
	bool surveyed; /* and so has every port */
	bool in_flight;
	bool again;
	bool scan_wanted;
	bool left_to_master; /* the change bit, after our one attempt to clear it failed */
	bool awaits_port0;
	bool awaited; /* the round waits for wanted_top */
};

struct switches {
	struct mad_client client;
	struct mad_client poller;
	uint16_t multicast_top;
};

void switches_init(struct manager *m);
void switches_halt(struct manager *m);

void switch_arrive(struct manager *m, uint32_t node);
void switch_depart(struct manager *m, uint32_t node);

void switch_refresh(struct manager *m, uint32_t node);

/* A refresh that scans the ports whatever the change bit says. */
void switch_scan(struct manager *m, uint32_t node);

/*
 * Whether a scan has been put off, and is worth waiting for. It is not once the switch has been
 * reporting changes for seconds on end, as one does whose trap cannot be repressed.
 */
bool switch_will_settle(struct manager *m, uint32_t node);

/* A look in the background, and a refresh if it shows anything. */
void switch_poll(struct manager *m, uint32_t node);

/* Port 0 has been read, so its key and capabilities are known; or it cannot be. */
void switch_resume(struct manager *m, uint32_t node);

void switch_link_lost(struct manager *m, uint32_t node);
void switch_rebooted(struct manager *m, uint32_t node);

/* Has the round wait until SwitchInfo is as we want it, with this LinearFDBTop. */
void switch_configure(struct manager *m, uint32_t node, uint16_t top);

/* Whether SwitchInfo differs from what this configuration wants. */
bool switch_differs(struct manager *m, const struct config *config, uint32_t node);

/* Whether all of it has been read. */
bool switch_is_surveyed(struct manager *m, uint32_t node);

/* Whether any of its links is in that state or a later one. */
bool switch_has_link_in(struct manager *m, uint32_t node, enum link_state state);

/* Whether no link of it carries traffic, so that what its table holds can do no harm. */
bool switch_is_idle(struct manager *m, uint32_t node);

uint16_t switch_top(struct manager *m, uint32_t node);

/* The highest LID that its table can hold. */
uint16_t switch_lid_limit(struct manager *m, uint32_t node);
