/* Links that come and go, the nodes that go with them, and damping of links that flap. */
#pragma once

#include "util/base.h"

struct manager;

struct port_flaps {
	usec_t last_loss;
	uint8_t losses; /* close together */
	uint8_t holds;	/* since it was last stable */
};

/* Records a link found by a probe through 'near'. The far node becomes present. */
void links_join(struct manager *m, uint32_t near, uint32_t far);

/* Forgets a port's link and all that only it led to. Both ends are read again. */
void links_drop(struct manager *m, uint32_t port);
void links_drop_switch(struct manager *m, uint32_t node);

/* Drops a link that has been seen to go down, which is logged and counted as a flap. */
void links_lost(struct manager *m, uint32_t port);

/* The link that is about to be dropped may have led elsewhere for some time. */
void links_note_unseen_loss(struct manager *m, uint32_t port);

/* Carries on without a switch (by its port 0) or a link that cannot be managed. */
void links_give_up(struct manager *m, uint32_t port, const char *reason);

/* Voids what we know of a port and what we have written to it. */
void links_void_port(struct manager *m, uint32_t port);

/* Lets a held link back in, if its time is up. */
void links_review_hold(struct manager *m, uint32_t port);
