/* Which drains are allowed, and how far the routes have come in following them. */
#pragma once

#include "sm/sm.h"

struct manager;

/* Each change to the drains has a number, which follows its routes to the switches. */
struct draining {
	uint64_t wanted, planned, published, routed;
	struct sm_observer observer;
};

void draining_init(struct manager *m);

/* Logs how many drains were stored. */
void draining_start(struct manager *m);

/* Other drains are now in force. */
void draining_changed(struct manager *m);

/* A plan is about to be made for this snapshot: excludes the trunks that it must avoid. */
void draining_exclude(struct manager *m, struct fabric *snapshot);
