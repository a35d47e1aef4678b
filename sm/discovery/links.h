/* Links that come and go, and the nodes that go with them. */
#pragma once

#include "sm/discovery/discovery.h"

/* This port of a switch has lost its trunk, as the other end shows. It has not been read. */
typedef void trunk_lost_fn(struct discovery *discovery, uint32_t port);

struct links *links_create(struct discovery *discovery, struct subnet *subnet,
			   trunk_lost_fn *trunk_lost);
void links_destroy(struct links *links);

/* Our own port has answered. Its node becomes present, and is read. */
void links_start_at(struct links *links, uint32_t port);

/* Records a link found by a probe through 'near'. The far node becomes present. */
void links_join(struct links *links, uint32_t near, uint32_t far);

/* Forgets a port's link and all that only it led to. Both ends are read again. */
void links_drop(struct links *links, uint32_t port);
void links_drop_switch(struct links *links, uint32_t node);

/* Drops a link that the port's PortInfo shows to have gone down, and logs that. */
void links_note_loss(struct links *links, uint32_t port);

/* The link that is about to be dropped may have led elsewhere for some time. */
void links_note_unseen_loss(struct links *links, uint32_t port);

/* Carries on without a switch (by its port 0) or a link that cannot be managed. */
void links_give_up(struct links *links, uint32_t port, const char *reason);
