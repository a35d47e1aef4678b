/*
 * Firmware that is not perfect: requests that a node does not serve as it should. What a flaw
 * turns away is never a violation. A flaw outlasts a reboot.
 */
#pragma once

#include "lab/device/lab.h"

/* Which requests a flaw meets. */
enum lab_subject {
	LAB_NODE_DESCRIPTION,
	LAB_NODE_INFO,
	LAB_SWITCH_INFO,
	LAB_PORT_INFO,
	LAB_GUID_INFO,
	LAB_PKEY_TABLE,
	LAB_SL2VL_TABLE,
	LAB_VLARB_TABLE,
	LAB_LFT,
	LAB_MFT,
	LAB_PERFORMANCE,
	LAB_ACTIVATION,	   /* a Set of PortInfo that asks for Active */
	LAB_MULTICAST_TOP, /* a Set of SwitchInfo that changes MulticastFDBTop, which stays 0 */
	LAB_LIFETIME,	   /* a Set of SwitchInfo that changes LifeTimeValue */
	LAB_LFT_ABOVE_TOP, /* a block that starts above LinearFDBTop */
	LAB_VENDOR_PORT_INFO,
	LAB_SUBJECTS
};

/* What becomes of them. None of these changes anything in the node. */
enum lab_manner {
	LAB_REFUSES, /* with an error status */
	LAB_IGNORES, /* with success: a Set gets the old value back, and a Get gets zeros */
	LAB_DROPS,   /* with no reply */
	LAB_FEIGNS,  /* with success and the request's own data; only for LAB_LFT_ABOVE_TOP */
};

enum lab_methods {
	LAB_GETS_AND_SETS,
	LAB_GETS,
	LAB_SETS
};

struct lab_flaw {
	uint32_t port;
	bool whole_node; /* otherwise only requests about this port; a switch's own are port 0's */
	bool starts_when_met; /* the duration runs from the first request that it meets, not now */
	enum lab_subject subject;
	enum lab_manner manner;
	enum lab_methods methods;
	usec_t duration; /* 0 for ever */
	usec_t ends_at;	 /* the lab's own */
};

void lab_add_flaw(struct lab *lab, struct lab_flaw flaw);

/* Ends all the flaws of a node. */
void lab_remove_flaws(struct lab *lab, uint32_t node);

/* Reboots an adapter whose ports are then planes, which all show the GUID of port 1. */
void lab_make_planes(struct lab *lab, uint32_t node);

/* What a manager may have to do without. Flaws that will end by themselves excuse nothing. */

/* It cannot be identified or, if it is a switch, routed. */
bool lab_node_is_unusable(const struct lab *lab, uint32_t node);

/* This port, or the other end of its link, cannot be read or brought to Active. */
bool lab_port_is_unusable(const struct lab *lab, uint32_t port);

/* The port is at either end of a host's link, and one end does not take P_Keys. */
bool lab_port_is_unkeyed(const struct lab *lab, uint32_t port);
