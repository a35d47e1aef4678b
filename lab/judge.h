/* Whether the fabric works, judged from what its switches and ports hold, and nothing else. */
#pragma once

#include "lab/device/delivery.h"

/* What lab_judge() may overlook. */
enum {
	LAB_ALLOW_HELD_LINKS = 1 << 0, /* trunks in Init, if all can be reached without them */
	LAB_ALLOW_CREDIT_LOOPS = 1 << 1,
	LAB_ALLOW_UNKEYED_HOSTS = 1 << 2, /* left out: see lab_port_is_unkeyed() */
	LAB_ALLOW_IDLE_TRUNKS = 1 << 3,	  /* see lab_is_idle_trunk() */
};

/* Whether a trunk is up, but carries nothing because an end of it is not Active. */
bool lab_is_idle_trunk(const struct lab *lab, uint32_t port);

/*
 * Judges all that a manager at 'sm_port' can reach, apart from silent nodes and twins: links are
 * Active with MTU and VLs agreed; LIDs are valid and unique; SM LID and prefix are the manager's;
 * every LID is reached from every switch; and unicast and multicast routes together have no credit
 * loop on one VL. The error names the first fault.
 *
 * Of what flaws.h calls unusable nothing is asked, but no route may lead into a link that is not
 * Active at both ends.
 */
bool lab_judge(struct lab *lab, uint32_t sm_port, unsigned allow, struct error *error);
