/* What can go wrong in the lab. Lost and damaged packets are in lab->noise. */
#pragma once

#include "lab/device/lab.h"

/* Each takes either end of a cable. */
void lab_unplug(struct lab *lab, uint32_t port);
void lab_plug(struct lab *lab, uint32_t port);
void lab_flap(struct lab *lab, uint32_t port, usec_t period, unsigned count);
void lab_retrain(struct lab *lab, uint32_t port, struct link_rate rate);

/* Lays a cable, after removing any that either port had. */
void lab_connect(struct lab *lab, uint32_t a, uint32_t b);

/* A node that loses power loses its tables, LIDs and keys. */
void lab_power(struct lab *lab, uint32_t node, bool on);
void lab_reboot(struct lab *lab, uint32_t node, usec_t downtime);

/* A silent node forwards by LID as before, but neither answers nor passes on an SMP. */
void lab_silence(struct lab *lab, uint32_t node, bool silent);

/* Reboots a node with the GUIDs of another; or with its own again, if 'twin' is itself. */
void lab_duplicate_guid(struct lab *lab, uint32_t node, uint32_t twin);

/* Sets NodeDescription to any bytes, with trap 144. The node keeps its name in the lab. */
void lab_describe(struct lab *lab, uint32_t node, const void *text, size_t length);

/* Changes made behind the manager's back. */
void lab_corrupt_route(struct lab *lab, uint32_t node, uint16_t lid, uint8_t number);
void lab_corrupt_lid(struct lab *lab, uint32_t port, uint16_t lid);

/* Raises a trap about this port (128 to 131, 144, 145, 256 to 259), though nothing has happened. */
void lab_trap(struct lab *lab, uint32_t port, uint16_t number);

/* Counts a packet that the port has dropped for its P_Key, and raises trap 257 or 259. */
void lab_trap_bad_pkey(struct lab *lab, uint32_t port, uint16_t slid, uint16_t dlid, uint16_t pkey);

/* In the order of PortCounters. */
enum lab_counter {
	LAB_SYMBOL_ERRORS,
	LAB_LINK_RECOVERIES,
	LAB_LINK_DOWNED,
	LAB_RECEIVE_ERRORS,
	LAB_REMOTE_ERRORS,
	LAB_RELAY_ERRORS,
	LAB_TRANSMIT_DISCARDS,
	LAB_TRANSMIT_CONSTRAINT_ERRORS,
	LAB_RECEIVE_CONSTRAINT_ERRORS,
	LAB_INTEGRITY_ERRORS,
	LAB_BUFFER_OVERRUNS,
	LAB_VL15_DROPS,
	LAB_TRANSMIT_DATA, /* in words of four bytes */
	LAB_RECEIVE_DATA,
	LAB_TRANSMIT_PACKETS,
	LAB_RECEIVE_PACKETS,
	LAB_TRANSMIT_WAIT,
	LAB_COUNTER_COUNT,
};

void lab_counter_add(struct lab *lab, uint32_t port, enum lab_counter counter, uint64_t amount);
void lab_counter_rise(struct lab *lab, uint32_t port, enum lab_counter counter,
		      uint64_t per_second);

/* As when someone runs perfquery -R. */
void lab_counters_clear(struct lab *lab, uint32_t port);
