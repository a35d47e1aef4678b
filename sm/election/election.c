#include "sm/manager.h"

enum {
	TICKS_PER_SLOW_POLL = 4,
	HANDOVER_ATTEMPTS = 3,
	MAX_STALL_DOUBLINGS = 4,
	MAX_DOUBT_DOUBLINGS = 10,
	DOUBTS_WITHOUT_DELAY = 2,
};

#define TICK (250 * MSEC)
#define RESTART_INTERVAL SECOND
#define FOLLOW_GRACE SECOND	   /* for the one we follow to become master */
#define STANDBY_GRACE (3 * SECOND) /* for a better standby to notice that there is none */
#define HANDOVER_BACK_OFF MINUTE
#define SHORTEST_STALL (3 * SECOND)
#define DOUBT_MEMORY HOUR

static usec_t since(struct manager *m, usec_t time)
{
	return manager_now(m) - time;
}

/*
 * If we have been stopped for long, a standby may have given up on us. Work under way goes stale
 * much sooner: a part of the fabric may have split off, and come back with other tables.
 */
static bool has_stalled(struct manager *m)
{
	bool at_risk = m->summary.busy && m->peers.any_met;
	usec_t limit = at_risk ? 0 : m->sm.config->busy_master_timeout / 2;

	return since(m, m->mastership.ticked_at) >
	       MAX(limit, SHORTEST_STALL << m->mastership.stalls);
}

/* Twin switches can raise doubts without end, and the subnet must be managed between them. */
static bool doubt_is_due(struct manager *m)
{
	const struct mastership *ms = &m->mastership;

	if (!ms->doubt)
		return false;
	return ms->doubts < DOUBTS_WITHOUT_DELAY ||
	       since(m, ms->doubted_at) >= SECOND << ms->doubts;
}

void mastership_doubt_all(struct manager *m, const char *reason)
{
	struct mastership *ms = &m->mastership;

	if (m->sm.state != SM_MASTER && m->sm.state != SM_DISCOVERING)
		return;
	if (since(m, ms->doubted_at) > DOUBT_MEMORY)
		ms->doubts = 0;
	ms->doubt = reason;
	converge_poke(m);
}

bool mastership_may_write(struct manager *m)
{
	return m->sm.state == SM_MASTER && !m->mastership.suspended_since &&
	       !m->mastership.restarting && !has_stalled(m) && !doubt_is_due(m);
}

static void leave_state(struct manager *m, enum sm_state next)
{
	if (m->sm.state == SM_MASTER && next == SM_MASTER)
		NOTIFY(m, forgotten);
	else if (m->sm.state == SM_MASTER)
		NOTIFY(m, deposed);
	if (next != SM_MASTER)
		alarms_drop_fabric(m);
	m->sm.state = next;
	m->mastership.suspended_since = 0;
	m->mastership.restarting = false;
	m->mastership.doubt = NULL;
	manager_halt(m);
}

static void rediscover(struct manager *m)
{
	leave_state(m, SM_DISCOVERING);
	m->mastership.restarted_at = manager_stamp(m);
	m->mastership.roll_called = false;
	if (!m->mastership.leaderless_since)
		m->mastership.leaderless_since = manager_stamp(m);
	manager_start_over(m);
}

static void take_office(struct manager *m)
{
	struct mastership *ms = &m->mastership;

	m->sm.state = SM_MASTER;
	ms->has_reigned = true;
	ms->leaderless_since = ms->announced = 0;
	ms->succeeding = ms->isolation_logged = false;
	audit_start(m);
	converge_request(m);
}

void mastership_start_afresh(struct manager *m)
{
	leave_state(m, SM_MASTER);
	manager_start_over(m);
	take_office(m);
}

static void act_on_doubt(struct manager *m)
{
	struct mastership *ms = &m->mastership;

	ms->doubted_at = manager_now(m);
	if (ms->doubts < MAX_DOUBT_DOUBLINGS)
		ms->doubts++;
	if (m->sm.state != SM_MASTER) {
		rediscover(m);
		return;
	}
	sm_log(&m->sm, LOG_WARNING, "%s; reading the whole subnet again", ms->doubt);
	mastership_start_afresh(m);
}

static void win_election(struct manager *m)
{
	sm_log(&m->sm, LOG_NOTICE, "now master at %s, priority %u",
	       port_name(m, m->sm.subnet.local_port).text, m->sm.config->priority);
	take_office(m);
	/*
	 * Links may have changed since we read the ports. A change bit that was not ours to clear
	 * says so. But on a switch that has never been programmed, any manager that was discovering
	 * beside us may have cleared the bit, and taken the news with it.
	 */
	vec_foreach(node, &live_fabric(m)->switches) {
		if (m->peers.others_discovered && !switch_top(m, *node))
			switch_scan(m, *node);
		else if (subnet_switch_field(&m->sm.subnet, *node, IB_SW_STATE_CHANGE_F))
			switch_refresh(m, *node);
	}
}

static void stand_by(struct manager *m, const struct sm_peer *leader)
{
	struct mastership *ms = &m->mastership;
	bool was_discovering = m->sm.state == SM_DISCOVERING;

	leave_state(m, SM_STANDBY);
	ms->followed = peer_guid(m, leader);
	ms->followed_since = manager_now(m);
	ms->succeeding = ms->isolation_logged = false;
	ms->giver = 0;
	if (was_discovering)
		lids_learn(m);
	if (ms->announced != ms->followed)
		sm_log(&m->sm, LOG_NOTICE, "now standby to the subnet manager at %s",
		       port_name(m, leader->port).text);
	ms->announced = ms->followed;
}

static bool is_given_up(struct manager *m, const struct sm_peer *peer)
{
	return map_get(&m->mastership.given_up, peer_guid(m, peer)) != NONE;
}

/* How strong a reason a peer gives us to stand by. */
enum claim {
	CLAIM_NONE,
	CLAIM_BETTER_CANDIDATE,
	CLAIM_BUSY_MASTER,
	CLAIM_MASTER
};

static enum claim claim_of(struct manager *m, const struct sm_peer *peer)
{
	enum sm_state state = peer->silent_since ? SM_NOT_ACTIVE : peer_state(peer);

	/* A newcomer yields even to another key, since two masters are worse than a wrong one. */
	if (state == SM_MASTER)
		return peer->trusted || !m->mastership.has_reigned ? CLAIM_MASTER : CLAIM_NONE;
	if (is_given_up(m, peer))
		return CLAIM_NONE;
	if (peer_is_busy_master(m, peer))
		return CLAIM_BUSY_MASTER;
	if (!peer->trusted || !peer_outranks(&m->sm, peer, NULL))
		return CLAIM_NONE;
	if (state == SM_DISCOVERING ||
	    (state == SM_STANDBY && since(m, m->mastership.leaderless_since) < STANDBY_GRACE))
		return CLAIM_BETTER_CANDIDATE;
	return CLAIM_NONE;
}

static void log_isolation(struct manager *m, const char *reason)
{
	if (!m->mastership.isolation_logged)
		sm_log(&m->sm, LOG_WARNING, "our own port %s; waiting for that to change", reason);
	m->mastership.isolation_logged = true;
}

/* Discovery can take long, and others may have been elected, or cables plugged in, meanwhile. */
static void call_the_roll(struct manager *m)
{
	m->mastership.roll_called = true;
	peers_roll_call(m);
	vec_foreach(node, &live_fabric(m)->switches)
		switch_refresh(m, *node);
	converge_poke(m);
}

static void elect(struct manager *m)
{
	uint32_t local = m->sm.subnet.local_port;
	const struct sm_peer *leader = NULL;

	if (local == NONE || (discover_pending(m) && !converge_reads_are_overdue(m)) ||
	    (!m->mastership.succeeding && trouble_hides_running_part(m)))
		return;
	if (!fabric_is_attached(live_fabric(m), local)) {
		if (port_link_state(m, local) == LINK_DOWN)
			log_isolation(m, "has no link");
		m->mastership.leaderless_since = manager_stamp(m);
		return;
	}
	vec_foreach(peer, &m->sm.peers) {
		enum claim claim = claim_of(m, peer),
			   best = leader ? claim_of(m, leader) : CLAIM_NONE;

		if (claim > best || (claim && claim == best && peer_outranks(&m->sm, peer, leader)))
			leader = peer;
	}
	if (leader)
		stand_by(m, leader);
	else if (m->peers.master_left)
		rediscover(m); /* while it ruled, it cleared the change bits that we rely on */
	else if (!m->mastership.roll_called)
		call_the_roll(m);
	else
		win_election(m);
}

static void give_up_on(struct manager *m, const struct sm_peer *peer, const char *what)
{
	sm_log(&m->sm, LOG_ERR, "the subnet manager at %s has %s for %s; going on without it",
	       port_name(m, peer->port).text, what,
	       text_duration(m->sm.config->busy_master_timeout).text);
	map_put(&m->mastership.given_up, peer_guid(m, peer), true);
}

/* Returns whether the one we follow still deserves it. */
static bool keep_following(struct manager *m, const struct sm_peer *leader)
{
	struct mastership *ms = &m->mastership;
	usec_t patience = m->sm.config->busy_master_timeout;

	if (leader->silent_since) {
		if (since(m, leader->silent_since) <= patience)
			return true;
		give_up_on(m, leader, "not answered");
		return false;
	}
	if (peer_state(leader) == SM_MASTER) {
		ms->followed_since = manager_now(m);
		ms->leaderless_since = ms->no_handover_until = 0;
		map_remove(&ms->given_up, ms->followed);
		return true;
	}
	if (!ms->leaderless_since)
		ms->leaderless_since = manager_stamp(m);
	if (peer_state(leader) == SM_DISCOVERING && peer_outranks(&m->sm, leader, NULL)) {
		ms->followed_since = manager_now(m);
		if (since(m, ms->leaderless_since) <= patience)
			return true;
		give_up_on(m, leader, "been discovering");
		return false;
	}
	return peer_state(leader) != SM_NOT_ACTIVE && since(m, ms->followed_since) < FOLLOW_GRACE;
}

static void watch_leader(struct manager *m)
{
	const struct sm_peer *leader = peers_find(m, m->mastership.followed);

	if (m->mastership.commander.pending || (leader && keep_following(m, leader)))
		return;
	if (!leader) {
		sm_log(&m->sm, LOG_WARNING, "the master does not answer; looking for another");
		m->mastership.announced = 0;
		m->mastership.succeeding = true;
	}
	rediscover(m);
}

/* We stop first, so that there is no moment with two masters. If it fails, we are elected again. */
static void hand_over(struct manager *m, struct sm_peer *heir)
{
	struct mad_request request = { .port = heir->port,
				       .attribute = UMAD_SM_ATTR_SM_INFO,
				       .method = UMAD_METHOD_SET,
				       .modifier = SM_COMMAND_HANDOVER,
				       .priority = PRIORITY_MASTERSHIP,
				       .attempts = HANDOVER_ATTEMPTS };

	sm_log(&m->sm, LOG_NOTICE, "handing mastership over to %s", port_name(m, heir->port).text);
	sm_info_encode(m, request.data);
	stand_by(m, heir);
	m->mastership.no_handover_until = manager_now(m) + HANDOVER_BACK_OFF;
	sm_submit(&m->sm, &m->mastership.commander, &request);
}

static void handed_over(struct mad_client *client, const struct mad_request *request,
			const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, mastership.commander);

	if (reply->outcome != MAD_OK)
		sm_log(&m->sm, LOG_WARNING, "%s %s the handover", port_name(m, request->port).text,
		       reply->outcome == MAD_LOST ? "did not confirm" : "refused");
	m->mastership.followed_since = manager_now(m);
	converge_poke(m);
}

static bool can_inherit(const struct sm_peer *peer)
{
	return peer->trusted && !peer->silent_since && peer_state(peer) == SM_STANDBY;
}

static struct sm_peer *best_heir(struct manager *m)
{
	struct sm_peer *best = NULL;

	vec_foreach(peer, &m->sm.peers)
		if (can_inherit(peer) && (!best || peer_outranks(&m->sm, peer, best)))
			best = peer;
	return best;
}

/* An activity count that has gone back shows a restart. */
static bool giver_still_declines(struct manager *m)
{
	struct mastership *ms = &m->mastership;
	const struct sm_peer *giver = peers_find(m, ms->giver);

	if (!giver || !peer_outranks(&m->sm, giver, NULL) || peer_state(giver) == SM_NOT_ACTIVE ||
	    (int32_t)(wire_get(giver->info, IB_SMINFO_ACT_F) - ms->giver_activity) < 0)
		ms->giver = 0;
	else
		ms->giver_activity = wire_get(giver->info, IB_SMINFO_ACT_F);
	return ms->giver;
}

static struct sm_peer *find_rival(struct manager *m)
{
	struct sm_peer *rival = NULL;

	vec_foreach(peer, &m->sm.peers) {
		bool is_master =
			peer->trusted && !peer->silent_since && peer_state(peer) == SM_MASTER;

		if (is_master && peer_outranks(&m->sm, peer, NULL))
			return peer;
		if ((is_master || peer_is_busy_master(m, peer)) && !is_given_up(m, peer))
			rival = peer;
		else if (is_given_up(m, peer) && !is_master && !peer->silent_since &&
			 peer->answered)
			map_remove(&m->mastership.given_up, peer_guid(m, peer));
	}
	return rival;
}

static void face_rival(struct manager *m, struct sm_peer *rival)
{
	struct mastership *ms = &m->mastership;

	if (!rival->silent_since && peer_outranks(&m->sm, rival, NULL)) {
		hand_over(m, rival);
	} else if (!ms->suspended_since) {
		sm_log(&m->sm, LOG_WARNING, "%s is also master; writing nothing until it gives way",
		       port_name(m, rival->port).text);
		ms->suspended_since = manager_stamp(m);
	} else if (since(m, ms->suspended_since) > m->sm.config->busy_master_timeout) {
		give_up_on(m, rival, "not given way");
	}
}

static void reign(struct manager *m)
{
	struct sm_peer *rival = find_rival(m), *heir = best_heir(m);

	if (rival)
		face_rival(m, rival);
	else if (m->mastership.suspended_since)
		mastership_start_afresh(m); /* the other may have written anything */
	else if (sm_is_converged(&m->sm) && !giver_still_declines(m) && heir &&
		 peer_outranks(&m->sm, heir, NULL) &&
		 manager_now(m) >= m->mastership.no_handover_until)
		hand_over(m, heir);
}

void mastership_review(struct manager *m)
{
	struct mastership *ms = &m->mastership;
	void (*retired)(void *) = ms->retired;

	if (m->sm.subnet.local_port != NONE)
		ms->guid = port_at(m, m->sm.subnet.local_port)->guid;
	if (retired && !ms->commander.pending) {
		ms->retired = NULL;
		retired(ms->retired_context);
	} else if (ms->restarting && since(m, ms->restarted_at) >= RESTART_INTERVAL) {
		rediscover(m);
	} else if (ms->restarting) {
		leave_state(m, SM_DISCOVERING);
		ms->restarting = true;
	} else if (doubt_is_due(m)) {
		act_on_doubt(m);
	} else if (m->sm.state == SM_DISCOVERING) {
		elect(m);
	} else if (m->sm.state == SM_STANDBY) {
		watch_leader(m);
	} else if (m->sm.state == SM_MASTER && !has_stalled(m)) {
		reign(m);
	}
}

void mastership_isolated(struct manager *m, const char *reason)
{
	log_isolation(m, reason);
	m->mastership.restarting = true;
	converge_poke(m);
}

static void poll_peers(struct manager *m)
{
	struct mastership *ms = &m->mastership;
	bool slow_poll = ms->ticks % TICKS_PER_SLOW_POLL == 0;
	bool standby = m->sm.state == SM_STANDBY;

	if (m->sm.state == SM_NOT_ACTIVE || ms->restarting || m->sm.subnet.local_port == NONE)
		return;
	vec_foreach(peer, &m->sm.peers)
		if (standby ? peer_guid(m, peer) == ms->followed
			    : slow_poll || m->sm.state == SM_DISCOVERING || ms->suspended_since)
			peers_ask(m, peer);
	/* No trap tells us about our own link, nor a standby about its M_Key. */
	if (slow_poll)
		discover_port(m, m->sm.subnet.local_port, AT_LEISURE);
}

static void tick(struct timer *timer)
{
	struct manager *m = container_of(timer, struct manager, mastership.tick);
	struct mastership *ms = &m->mastership;
	bool stalled = m->sm.state == SM_MASTER && has_stalled(m);
	bool is_first = !ms->ticks;

	ms->ticks++;
	if (stalled)
		sm_log(&m->sm, LOG_WARNING, "we were stopped for %s; checking who is master",
		       text_duration(since(m, ms->ticked_at)).text);
	ms->ticked_at = manager_now(m);
	/* On a host that is merely overloaded, starting over would stall again. */
	ms->stalls = sm_is_converged(&m->sm) && !stalled
			     ? 0
			     : MIN(ms->stalls + stalled, MAX_STALL_DOUBLINGS);
	env_timer_start(m->sm.env, timer, TICK);
	if (stalled || (is_first && m->sm.state == SM_DISCOVERING))
		rediscover(m);
	poll_peers(m);
	converge_poke(m);
}

static void accept_handover(struct manager *m, const uint8_t *sender)
{
	struct mastership *ms = &m->mastership;
	uint64_t giver = wire_get64(sender, IB_SMINFO_GUID_F);
	uint32_t activity = wire_get(sender, IB_SMINFO_ACT_F);

	if (m->sm.state == SM_MASTER && giver == ms->giver && activity == ms->giver_activity)
		return; /* our reply was lost */

	const struct sm_peer *peer = peers_find(m, giver);

	sm_log(&m->sm, LOG_NOTICE, "now master: %s has handed over",
	       (peer ? port_name(m, peer->port) : text_label("0x%016" PRIx64, giver)).text);
	ms->giver = giver;
	ms->giver_activity = activity;
	ms->ticked_at = manager_now(m);
	mastership_start_afresh(m);
}

bool mastership_command(struct manager *m, enum sm_command command, const uint8_t *sender)
{
	enum sm_state state = m->sm.state;

	if (m->mastership.retiring)
		return false;
	if (command == SM_COMMAND_HANDOVER && state != SM_NOT_ACTIVE) {
		accept_handover(m, sender);
	} else if (command == SM_COMMAND_DISABLE && state == SM_STANDBY) {
		sm_log(&m->sm, LOG_WARNING, "the master has disabled this standby");
		leave_state(m, SM_NOT_ACTIVE);
	} else if (command == SM_COMMAND_STANDBY && state == SM_NOT_ACTIVE) {
		sm_log(&m->sm, LOG_NOTICE, "the master has enabled this standby");
		leave_state(m, SM_STANDBY);
	} else if (command == SM_COMMAND_DISCOVER && state == SM_STANDBY) {
		rediscover(m);
	} else {
		return command == SM_COMMAND_ACKNOWLEDGE;
	}
	return true;
}

bool sm_handover(struct sm *sm, uint64_t guid, struct error *error)
{
	struct manager *m = manager_of(sm);
	struct sm_peer *heir = guid ? peers_find(m, guid) : best_heir(m);

	if (sm->state != SM_MASTER)
		return error_set(error, "this manager is not the master");
	if (!heir || !can_inherit(heir))
		return error_set(error, "%s that answers and has our keys; see \"ibsmctl status\"",
				 guid ? "that is not a standby" : "there is no standby");
	hand_over(m, heir);
	return true;
}

void sm_retire(struct sm *sm, void (*retired)(void *context), void *context)
{
	struct manager *m = manager_of(sm);
	struct sm_peer *heir = best_heir(m);

	/* One that was still discovering when last asked would be slow to see us go. */
	vec_foreach(peer, &sm->peers)
		if (!heir && peer->trusted && !peer->silent_since &&
		    peer_state(peer) == SM_DISCOVERING)
			heir = peer;
	if (sm->state == SM_MASTER && heir)
		hand_over(m, heir);
	leave_state(m, SM_NOT_ACTIVE);
	m->mastership.retiring = true;
	m->mastership.retired = retired;
	m->mastership.retired_context = context;
	converge_poke(m);
}

void mastership_halt(struct manager *m)
{
	mad_engine_cancel(m->sm.engine, &m->mastership.commander);
}

void mastership_init(struct manager *m)
{
	m->sm.state = SM_DISCOVERING;
	m->mastership.tick.fire = tick;
	m->mastership.commander.done = handed_over;
	env_timer_start(m->sm.env, &m->mastership.tick, 0);
}

void mastership_free(struct manager *m)
{
	mastership_halt(m);
	env_timer_stop(m->sm.env, &m->mastership.tick);
	map_free(&m->mastership.given_up);
}
