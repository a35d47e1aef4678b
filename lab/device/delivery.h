/* Where data goes, by the tables and the links of this moment. */
#pragma once

#include "lab/device/lab.h"

/* The end port that a data packet from this end port reaches, or NONE. P_Keys are not checked. */
uint32_t lab_reach(struct lab *lab, uint32_t port, uint16_t lid);

/*
 * Sends a multicast packet from an end port, and adds each end port that gets a copy to
 * 'receivers'. Returns false if a switch gets it twice.
 */
bool lab_flood(const struct lab *lab, uint32_t port, uint16_t mlid, index_vec *receivers);

/* Whether a switch sends the packets of a multicast LID out of this port. */
bool lab_copies_to(const struct lab *lab, uint32_t port, uint16_t mlid);
