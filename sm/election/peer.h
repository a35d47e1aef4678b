/* Another subnet manager. */
#pragma once

#include "mad/wire.h"
#include "util/vec.h"

struct sm_peer {
	uint32_t port;
	uint64_t guid;		     /* of that port */
	uint8_t info[SMP_DATA_SIZE]; /* SMInfo, with the key zero */
	bool answered;		     /* 'info' has been filled */
	bool trusted;		     /* it has our keys */
	bool asking;		     /* a request to it is pending */
	usec_t answered_at;
	usec_t silent_since; /* 0 while it answers */
};

typedef VEC(struct sm_peer) sm_peer_vec;

/* What it last said. */
static inline enum sm_state peer_state(const struct sm_peer *peer)
{
	uint32_t state = wire_get(peer->info, IB_SMINFO_STATE_F);

	return state <= SM_MASTER ? state : SM_NOT_ACTIVE;
}

static inline unsigned peer_priority(const struct sm_peer *peer)
{
	return wire_get(peer->info, IB_SMINFO_PRIO_F);
}

/* Whether it wins an election against a manager with this priority and port GUID. */
static inline bool peer_beats(const struct sm_peer *peer, unsigned priority, uint64_t guid)
{
	if (peer_priority(peer) != priority)
		return peer_priority(peer) > priority;
	return peer->guid < guid;
}
