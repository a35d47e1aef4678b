/* What the other managers mean for us: whom to follow or beware of, and who may succeed us. */
#pragma once

#include "sm/election/peers.h"
#include "sm/replication/replication.h"
#include "util/map.h"

struct candidacy {
	const struct peers *peers;
	const struct replication *replication;
	unsigned priority;
	uint64_t guid;
	const struct map *given_up; /* GUIDs of managers that we have waited for long enough */
	bool has_been_master;
	bool waits_for_standbys; /* a better standby may not yet know that there is no master */
};

/* Whom a discovering manager must stand by to; NULL if it wins. */
const struct sm_peer *ranking_find_leader(const struct candidacy *us);

/* Another master, or NULL. One that we must give way to comes first. */
const struct sm_peer *ranking_find_rival(const struct candidacy *us);

bool ranking_can_succeed(const struct sm_peer *peer);

/* Whether the peer speaks the protocol, but does not have all that has been acknowledged. */
bool ranking_is_behind(const struct candidacy *us, const struct sm_peer *peer);

/* Whether it has our records too, or has no use for them. */
bool ranking_is_ready(const struct candidacy *us, const struct sm_peer *peer);

/* The best manager in this state that answers and has our keys, or NULL. One behind comes last. */
const struct sm_peer *ranking_best_in(const struct candidacy *us, enum sm_state state);
