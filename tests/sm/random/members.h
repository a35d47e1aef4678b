/*
 * Hosts that join multicast groups, as Linux does: once, and again only when told to register
 * again or when the port's link or LID has changed. A join that was acknowledged must stay good.
 */
#pragma once

#include "tests/support/testbed.h"

enum {
	MEMBERS_BROADCAST,
	MEMBERS_GROUPS = 4
};

struct members *members_create(struct lab *lab);
void members_destroy(struct members *members);

/* Runs the lab until the SA has answered, or the host has given up. */
void members_join(struct members *members, uint32_t port, unsigned group);

/* Each host that has had cause to join again does so. */
void members_rejoin(struct members *members);

/* Whether a packet from any member reaches each other member that it could, once. */
bool members_are_heard(struct members *members, struct error *error);
