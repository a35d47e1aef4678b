#include "sm/election/ranking.h"

/* How strong a reason a peer gives us to stand by. */
enum peer_claim {
	CLAIM_NONE,
	CLAIM_BETTER_CANDIDATE,
	CLAIM_BUSY_MASTER,
	CLAIM_MASTER
};

static bool beats_us(const struct candidacy *us, const struct sm_peer *peer)
{
	return peer_beats(peer, us->priority, us->guid);
}

static bool beats(const struct sm_peer *peer, const struct sm_peer *other)
{
	return peer_beats(peer, peer_priority(other), other->guid);
}

static bool is_given_up(const struct candidacy *us, const struct sm_peer *peer)
{
	return map_get(us->given_up, peer->guid) != NONE;
}

static bool is_trusted_in(const struct sm_peer *peer, enum sm_state state)
{
	return peer->trusted && !peer->silent_since && peer_state(peer) == state;
}

static enum peer_claim claim_of(const struct candidacy *us, const struct sm_peer *peer)
{
	if (peer->answered && !peers_may_lead(us->peers, peer))
		return CLAIM_NONE;
	/* A newcomer yields even to another key, since two masters are worse than a wrong one. */
	if (!peer->silent_since && peer_state(peer) == SM_MASTER)
		return peer->trusted || !us->has_been_master ? CLAIM_MASTER : CLAIM_NONE;
	if (is_given_up(us, peer))
		return CLAIM_NONE;
	if (peers_is_busy_master(us->peers, peer))
		return CLAIM_BUSY_MASTER;
	if (!beats_us(us, peer))
		return CLAIM_NONE;
	if (is_trusted_in(peer, SM_DISCOVERING))
		return CLAIM_BETTER_CANDIDATE;
	if (is_trusted_in(peer, SM_STANDBY) && us->waits_for_standbys)
		return CLAIM_BETTER_CANDIDATE;
	return CLAIM_NONE;
}

const struct sm_peer *ranking_find_leader(const struct candidacy *us)
{
	const struct sm_peer *leader = NULL;
	enum peer_claim best = CLAIM_NONE;

	vec_foreach(peer, peers_list(us->peers)) {
		enum peer_claim claim = claim_of(us, peer);

		if (claim > best || (leader && claim == best && beats(peer, leader))) {
			leader = peer;
			best = claim;
		}
	}
	return leader;
}

const struct sm_peer *ranking_find_rival(const struct candidacy *us)
{
	const struct sm_peer *rival = NULL;

	vec_foreach(peer, peers_list(us->peers)) {
		bool is_master = is_trusted_in(peer, SM_MASTER);

		if (is_master && beats_us(us, peer))
			return peer;
		if (is_given_up(us, peer))
			continue;
		if (is_master || peers_is_busy_master(us->peers, peer))
			rival = peer;
	}
	return rival;
}

bool ranking_can_succeed(const struct sm_peer *peer)
{
	return is_trusted_in(peer, SM_STANDBY);
}

bool ranking_is_behind(const struct candidacy *us, const struct sm_peer *peer)
{
	struct step_report step = replication_report(us->replication, peer);

	return step.shares && !step.in_step;
}

bool ranking_is_ready(const struct candidacy *us, const struct sm_peer *peer)
{
	struct step_report step = replication_report(us->replication, peer);

	return !step.shares || (step.in_step && step.is_ready);
}

static bool is_better_successor(const struct candidacy *us, const struct sm_peer *peer,
				const struct sm_peer *other)
{
	if (ranking_is_behind(us, peer) != ranking_is_behind(us, other))
		return ranking_is_behind(us, other);
	return beats(peer, other);
}

const struct sm_peer *ranking_best_in(const struct candidacy *us, enum sm_state state)
{
	const struct sm_peer *best = NULL;

	vec_foreach(peer, peers_list(us->peers))
		if (is_trusted_in(peer, state) && (!best || is_better_successor(us, peer, best)))
			best = peer;
	return best;
}
