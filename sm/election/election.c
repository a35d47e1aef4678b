#include "sm/election/election.h"

#include "sm/discovery/port_faults.h"
#include "sm/discovery/port_reader.h"
#include "sm/discovery/switches.h"
#include "sm/election/doubt.h"
#include "sm/election/heartbeat.h"
#include "sm/election/ranking.h"
#include "sm/state/keyring.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/role.h"
#include "sm/subnet/sender.h"

enum {
	TICKS_PER_SLOW_POLL = 4,
	HANDOVER_ATTEMPTS = 3,
};

#define TICK (250 * MSEC)
#define DISCOVERY_INTERVAL SECOND  /* while our own port fails */
#define FOLLOW_GRACE SECOND	   /* for the one we follow to become master */
#define STANDBY_GRACE (3 * SECOND) /* for a better standby to notice that there is none */
#define CATCH_UP_TIME SECOND	   /* for the documents of a peer to come */
#define HANDOVER_BACK_OFF MINUTE

enum election_state {
	ELECTION_STARTING,
	ELECTION_WAITING,
	ELECTION_DISCOVERING,
	ELECTION_CALLING_ROLL,
	ELECTION_ELECTED,
	ELECTION_STANDBY,
	ELECTION_DISABLED,
	ELECTION_MASTER,
	ELECTION_CONTESTED,
	ELECTION_RETIRED,
};

struct election {
	const struct core *core;
	struct discovery *discovery;
	struct peers *peers;
	role_changed_fn *changed;
	void *context;

	enum election_state state;
	usec_t entered_at;
	usec_t discovery_began_at;
	uint64_t guid; /* of our port */
	struct map given_up;

	struct timer tick;
	uint32_t ticks;
	struct heartbeat heartbeat;

	/* News from discovery, which waits for a review. */
	struct doubt doubt;
	bool own_port_failed;
	bool own_port_logged;

	bool has_been_master;
	bool saw_master_die; /* so the election need not be cautious */

	/* As standby. */
	uint64_t followed;
	usec_t followed_since;	 /* when it last gave us reason to */
	usec_t leaderless_since; /* 0 while there is a master */
	uint64_t logged_master;

	/* A better manager that handed over to us on purpose does not get it straight back. */
	uint64_t previous_master;
	uint32_t previous_activity;
	usec_t no_handover_until;
	struct mad_client handover;

	void (*retired)(void *context);
	void *retired_context;
};

static enum sm_state sm_state_of(enum election_state state)
{
	switch (state) {
	case ELECTION_MASTER:
	case ELECTION_CONTESTED:
		return SM_MASTER;
	case ELECTION_STANDBY:
		return SM_STANDBY;
	case ELECTION_DISABLED:
	case ELECTION_RETIRED:
		return SM_NOT_ACTIVE;
	default:
		return SM_DISCOVERING;
	}
}

static bool is_master(const struct election *election)
{
	return sm_state_of(election->state) == SM_MASTER;
}

static bool is_candidate(const struct election *election)
{
	return election->state == ELECTION_DISCOVERING || election->state == ELECTION_CALLING_ROLL;
}

static usec_t since(const struct election *election, usec_t time)
{
	return core_now(election->core) - time;
}

static struct label name_of(const struct election *election, const struct sm_peer *peer)
{
	return port_name(election->core, peer->port);
}

static struct candidacy candidacy_of(const struct election *election)
{
	return (struct candidacy){
		.peers = election->peers,
		.replication = election->core->replication,
		.priority = election->core->config->priority,
		.guid = election->guid,
		.given_up = &election->given_up,
		.has_been_master = election->has_been_master,
		.waits_for_standbys = since(election, election->leaderless_since) < STANDBY_GRACE,
	};
}

static bool beats_us(const struct election *election, const struct sm_peer *peer)
{
	return peer_beats(peer, election->core->config->priority, election->guid);
}

static void publish_role(struct election *election)
{
	const struct core *core = election->core;
	struct write_lease lease = { 0 };
	bool is_sure =
		!election->own_port_failed && !doubt_is_due(&election->doubt, core_now(core));

	if (election->state == ELECTION_MASTER && is_sure)
		lease = heartbeat_lease(&election->heartbeat, core);
	role_set(core->role, sm_state_of(election->state), lease);
}

static void change_state(struct election *election, enum election_state next)
{
	const struct core *core = election->core;
	bool wins = election->state == ELECTION_ELECTED;
	bool keeps_role = next == ELECTION_CALLING_ROLL || next == ELECTION_ELECTED ||
			  next == ELECTION_CONTESTED;
	struct role_change change = {
		.from = sm_state_of(election->state),
		.to = sm_state_of(next),
		.halts = !wins,
		.afresh = next == ELECTION_DISCOVERING || (next == ELECTION_MASTER && !wins),
		.yields = next == ELECTION_STANDBY && election->state == ELECTION_MASTER,
	};

	election->state = next;
	election->entered_at = core_now(core);
	if (!keeps_role && !wins) {
		doubt_dismiss(&election->doubt);
		election->own_port_failed = false;
	}
	if (next == ELECTION_DISCOVERING) {
		election->discovery_began_at = core_now(core);
		if (!election->leaderless_since)
			election->leaderless_since = core_stamp(core);
	}
	if (next == ELECTION_MASTER || next == ELECTION_STANDBY)
		election->saw_master_die = election->own_port_logged = false;
	if (next == ELECTION_MASTER) {
		election->has_been_master = true;
		election->leaderless_since = election->logged_master = 0;
	}
	if (change.afresh)
		sender_cancel(core->sender, &election->handover); /* it names a port by index */
	publish_role(election);
	if (!keeps_role)
		election->changed(election->context, change);
}

void election_start_afresh(struct election *election)
{
	change_state(election, ELECTION_MASTER);
}

static void stand_by(struct election *election, struct sm_peer leader)
{
	election->followed = leader.guid;
	election->followed_since = core_now(election->core);
	election->previous_master = 0;
	change_state(election, ELECTION_STANDBY);
	if (election->logged_master != leader.guid)
		journal_log(election->core->journal, LOG_NOTICE,
			    "now standby to the subnet manager at %s",
			    name_of(election, &leader).text);
	election->logged_master = leader.guid;
}

static void log_own_port(struct election *election, const char *reason)
{
	if (!election->own_port_logged)
		journal_log(election->core->journal, LOG_WARNING,
			    "our own port %s; waiting for that to change", reason);
	election->own_port_logged = true;
}

/* Discovery can take long, and others may have been elected, or cables plugged in, meanwhile. */
static void call_the_roll(struct election *election)
{
	const struct core *core = election->core;

	change_state(election, ELECTION_CALLING_ROLL);
	peers_call_roll(election->peers);
	vec_foreach(node, &live_fabric(core)->switches)
		switches_refresh(election->discovery->switches, *node);
	agenda_wake(core->agenda);
}

static void win(struct election *election)
{
	const struct core *core = election->core;
	struct switches *switches = election->discovery->switches;

	journal_log(core->journal, LOG_NOTICE, "now master at %s, priority %u",
		    port_name(core, own_port(core)).text, core->config->priority);
	change_state(election, ELECTION_ELECTED);
	change_state(election, ELECTION_MASTER);

	/*
	 * Links may have changed since we read the ports. A change bit that was not ours to clear
	 * says so. But on a switch that has never been programmed, any manager that was discovering
	 * beside us may have cleared the bit, and taken the news with it.
	 */
	vec_foreach(node, &live_fabric(core)->switches) {
		if (peers_met_any(election->peers) && !subnet_switch_top(core->subnet, *node))
			switches_scan(switches, *node);
		else if (subnet_switch_field(core->subnet, *node, IB_SW_STATE_CHANGE_F))
			switches_refresh(switches, *node);
	}
}

static bool has_read_enough(const struct election *election)
{
	const struct core *core = election->core;

	if (own_port(core) == NONE)
		return false;
	if (agenda_is_reading(core->agenda) && !agenda_reads_are_overdue(core->agenda))
		return false;
	return election->saw_master_die || !faults_hide_running_part(election->discovery->faults);
}

static void elect(struct election *election)
{
	const struct core *core = election->core;

	if (!has_read_enough(election))
		return;
	if (!is_attached(core, own_port(core))) {
		if (link_state_of(core, own_port(core)) == LINK_DOWN)
			log_own_port(election, "has no link");
		election->leaderless_since = core_stamp(core);
		return;
	}

	struct candidacy us = candidacy_of(election);
	const struct sm_peer *leader = ranking_find_leader(&us);

	if (leader)
		stand_by(election, *leader);
	else if (peers_master_has_left(election->peers))
		change_state(election, ELECTION_DISCOVERING); /* it cleared change bits meanwhile */
	else if (election->state == ELECTION_DISCOVERING)
		call_the_roll(election);
	else if (!replication_lacks_any_news(core->replication) ||
		 since(election, election->entered_at) >= CATCH_UP_TIME)
		win(election);
}

static void give_up_on(struct election *election, const struct sm_peer *peer, const char *what)
{
	journal_log(election->core->journal, LOG_ERR,
		    "the subnet manager at %s has %s for %s; going on without it",
		    name_of(election, peer).text, what,
		    text_duration(election->core->config->busy_master_timeout).text);
	map_put(&election->given_up, peer->guid, true);
}

/* Returns whether the one we follow still deserves it. */
static bool keep_following(struct election *election, const struct sm_peer *leader)
{
	const struct core *core = election->core;
	usec_t longest_wait = core->config->busy_master_timeout;

	if (leader->silent_since) {
		if (since(election, leader->silent_since) <= longest_wait)
			return true;
		give_up_on(election, leader, "not answered");
		return false;
	}
	if (!peers_may_lead(election->peers, leader))
		return false;
	if (peer_state(leader) == SM_MASTER) {
		election->followed_since = core_now(core);
		election->leaderless_since = election->no_handover_until = 0;
		map_remove(&election->given_up, leader->guid);
		return true;
	}
	if (!election->leaderless_since)
		election->leaderless_since = core_stamp(core);
	if (peer_state(leader) == SM_DISCOVERING && beats_us(election, leader)) {
		election->followed_since = core_now(core);
		if (since(election, election->leaderless_since) <= longest_wait)
			return true;
		give_up_on(election, leader, "been discovering");
		return false;
	}
	return peer_state(leader) != SM_NOT_ACTIVE &&
	       since(election, election->followed_since) < FOLLOW_GRACE;
}

static void watch_leader(struct election *election)
{
	const struct sm_peer *leader = peers_find(election->peers, election->followed);

	if (election->handover.pending || (leader && keep_following(election, leader)))
		return;
	if (!leader) {
		journal_log(election->core->journal, LOG_WARNING,
			    "the master does not answer; looking for another");
		election->logged_master = 0;
		election->saw_master_die = true;
	}
	change_state(election, ELECTION_DISCOVERING);
}

/* We stop first, so that there is no moment with two masters. If it fails, we are elected again. */
static void hand_over(struct election *election, const struct sm_peer *successor)
{
	const struct core *core = election->core;
	struct mad_request request = { .port = successor->port,
				       .attribute = UMAD_SM_ATTR_SM_INFO,
				       .method = UMAD_METHOD_SET,
				       .modifier = SM_COMMAND_HANDOVER,
				       .priority = PRIORITY_MASTERSHIP,
				       .attempts = HANDOVER_ATTEMPTS };

	journal_log(core->journal, LOG_NOTICE, "handing mastership over to %s",
		    name_of(election, successor).text);
	election_own_info(election, request.data);
	keyring_sign(core->config, core->state, request.data);
	stand_by(election, *successor);
	election->no_handover_until = core_now(core) + HANDOVER_BACK_OFF;
	sender_submit(core->sender, &election->handover, &request);
}

static void handed_over(struct mad_client *client, const struct mad_request *request,
			const struct mad_reply *reply)
{
	struct election *election = container_of(client, struct election, handover);
	const struct core *core = election->core;

	if (reply->outcome != MAD_OK)
		journal_log(core->journal, LOG_WARNING, "%s %s the handover",
			    port_name(core, request->port).text,
			    reply->outcome == MAD_LOST ? "did not confirm" : "refused");
	election->followed_since = core_now(core);
	agenda_wake(core->agenda);
}

/* One that handed over on purpose stays passed over until a restart resets its activity count. */
static void watch_previous_master(struct election *election)
{
	const struct sm_peer *peer = peers_find(election->peers, election->previous_master);
	uint32_t activity = peer ? wire_get(peer->info, IB_SMINFO_ACT_F) : 0;

	if (!peer || !beats_us(election, peer) || peer_state(peer) == SM_NOT_ACTIVE)
		election->previous_master = 0;
	if ((int32_t)(activity - election->previous_activity) < 0)
		election->previous_master = 0;
	election->previous_activity = activity;
}

static void offer_to_better_standby(struct election *election)
{
	const struct core *core = election->core;
	struct candidacy us = candidacy_of(election);
	const struct sm_peer *best = ranking_best_in(&us, SM_STANDBY);

	if (agenda_is_busy(core->agenda) || agenda_is_reading(core->agenda))
		return;
	watch_previous_master(election);
	if (election->previous_master || core_now(core) < election->no_handover_until)
		return;
	if (best && beats_us(election, best) && ranking_is_ready(&us, best))
		hand_over(election, best);
}

static void face_rival(struct election *election, const struct sm_peer *rival)
{
	const struct core *core = election->core;

	if (!rival->silent_since && beats_us(election, rival)) {
		hand_over(election, rival);
	} else if (election->state != ELECTION_CONTESTED) {
		journal_log(core->journal, LOG_WARNING,
			    "%s is also master; writing nothing until it gives way",
			    name_of(election, rival).text);
		change_state(election, ELECTION_CONTESTED);
	} else if (since(election, election->entered_at) > core->config->busy_master_timeout) {
		give_up_on(election, rival, "not given way");
	}
}

static void watch_others(struct election *election)
{
	/* One that was given up on is heeded again once it answers, and is no longer master. */
	vec_foreach(peer, peers_list(election->peers))
		if (peer->answered && !peer->silent_since &&
		    !(peer->trusted && peer_state(peer) == SM_MASTER))
			map_remove(&election->given_up, peer->guid);

	struct candidacy us = candidacy_of(election);
	const struct sm_peer *rival = ranking_find_rival(&us);

	if (rival)
		face_rival(election, rival);
	else if (election->state == ELECTION_CONTESTED)
		election_start_afresh(election); /* the other may have written anything */
	else
		offer_to_better_standby(election);
}

static void act_on_doubt(struct election *election)
{
	const char *reason = doubt_act(&election->doubt, core_now(election->core));

	if (!is_master(election)) {
		change_state(election, ELECTION_DISCOVERING);
		return;
	}
	journal_log(election->core->journal, LOG_WARNING, "%s; reading the whole subnet again",
		    reason);
	election_start_afresh(election);
}

static void finish_retiring(struct election *election)
{
	void (*retired)(void *context) = election->retired;

	if (!retired || election->handover.pending)
		return;
	election->retired = NULL;
	retired(election->retired_context);
}

void election_review(struct election *election)
{
	const struct core *core = election->core;

	if (own_port(core) != NONE)
		election->guid = port_at(core, own_port(core))->guid;
	if (peers_met_any(election->peers) && !election->heartbeat.has_met_others) {
		heartbeat_note_others(&election->heartbeat);
		publish_role(election);
	}
	if (election->own_port_failed)
		change_state(election, ELECTION_WAITING);
	else if (doubt_is_due(&election->doubt, core_now(core)))
		act_on_doubt(election);

	switch (election->state) {
	case ELECTION_WAITING:
		if (since(election, election->discovery_began_at) >= DISCOVERY_INTERVAL)
			change_state(election, ELECTION_DISCOVERING);
		break;
	case ELECTION_DISCOVERING:
	case ELECTION_CALLING_ROLL:
		elect(election);
		break;
	case ELECTION_STANDBY:
		watch_leader(election);
		break;
	case ELECTION_MASTER:
	case ELECTION_CONTESTED:
		if (!heartbeat_has_stalled(&election->heartbeat, core))
			watch_others(election);
		break;
	case ELECTION_RETIRED:
		finish_retiring(election);
		break;
	case ELECTION_STARTING:
	case ELECTION_ELECTED:
	case ELECTION_DISABLED:
		break;
	}
}

void election_note_misled(struct election *election, const char *reason)
{
	if (!is_master(election) && !is_candidate(election))
		return;
	doubt_raise(&election->doubt, reason, core_now(election->core));
	publish_role(election);
	agenda_wake(election->core->agenda);
}

void election_note_own_port_failed(struct election *election, const char *reason)
{
	log_own_port(election, reason);
	election->own_port_failed = true;
	publish_role(election);
	agenda_wake(election->core->agenda);
}

void election_hint(struct election *election, uint32_t port)
{
	if (is_master(election) || is_candidate(election))
		peers_hint(election->peers, port);
}

void election_reconsider(struct election *election)
{
	election->previous_master = 0;
}

static void poll_peers(struct election *election)
{
	const struct core *core = election->core;
	bool is_slow_poll = election->ticks % TICKS_PER_SLOW_POLL == 0;

	if (own_port(core) == NONE || election->state == ELECTION_WAITING ||
	    sm_state_of(election->state) == SM_NOT_ACTIVE)
		return;
	vec_foreach(peer, peers_list(election->peers)) {
		if (election->state == ELECTION_STANDBY && peer->guid != election->followed)
			continue;
		if (election->state != ELECTION_MASTER || is_slow_poll)
			peers_ask(election->peers, peer);
	}
	/* No trap tells us about our own link, nor a standby about its M_Key. */
	if (is_slow_poll)
		reader_read(election->discovery->reader, own_port(core), AT_LEISURE);
}

static void tick(struct timer *timer)
{
	struct election *election = container_of(timer, struct election, tick);
	const struct core *core = election->core;
	bool stalled = is_master(election) && heartbeat_has_stalled(&election->heartbeat, core);

	if (stalled) {
		journal_log(core->journal, LOG_WARNING,
			    "we were stopped for %s; checking who is master",
			    text_duration(since(election, election->heartbeat.beat_at)).text);
		heartbeat_note_stall(&election->heartbeat);
	} else if (election->state == ELECTION_MASTER && !agenda_is_busy(core->agenda)) {
		heartbeat_note_converged(&election->heartbeat);
	}
	election->ticks++;
	heartbeat_beat(&election->heartbeat, core);
	env_timer_start(core->env, timer, TICK);
	if (stalled || election->state == ELECTION_STARTING)
		change_state(election, ELECTION_DISCOVERING);
	publish_role(election);
	poll_peers(election);
	agenda_wake(core->agenda);
}

static void accept_handover(struct election *election, const uint8_t *sender)
{
	uint64_t guid = wire_get64(sender, IB_SMINFO_GUID_F);
	uint32_t activity = wire_get(sender, IB_SMINFO_ACT_F);
	const struct sm_peer *peer = peers_find(election->peers, guid);
	struct label name = peer ? name_of(election, peer) : text_label("0x%016" PRIx64, guid);

	if (is_master(election) && guid == election->previous_master &&
	    activity == election->previous_activity)
		return; /* our reply was lost */
	journal_log(election->core->journal, LOG_NOTICE, "now master: %s has handed over",
		    name.text);
	election->previous_master = guid;
	election->previous_activity = activity;
	heartbeat_beat(&election->heartbeat, election->core);
	election_start_afresh(election);
}

bool election_obey(struct election *election, enum sm_command command, const uint8_t *sender)
{
	struct journal *journal = election->core->journal;
	enum election_state state = election->state;

	if (state == ELECTION_RETIRED)
		return false;
	if (command == SM_COMMAND_HANDOVER && state != ELECTION_DISABLED) {
		accept_handover(election, sender);
	} else if (command == SM_COMMAND_DISABLE && state == ELECTION_STANDBY) {
		journal_log(journal, LOG_WARNING, "the master has disabled this standby");
		change_state(election, ELECTION_DISABLED);
	} else if (command == SM_COMMAND_STANDBY && state == ELECTION_DISABLED) {
		journal_log(journal, LOG_NOTICE, "the master has enabled this standby");
		change_state(election, ELECTION_STANDBY);
	} else if (command == SM_COMMAND_DISCOVER && state == ELECTION_STANDBY) {
		change_state(election, ELECTION_DISCOVERING);
	} else {
		return command == SM_COMMAND_ACKNOWLEDGE;
	}
	return true;
}

void election_own_info(const struct election *election, uint8_t *info)
{
	const struct core *core = election->core;
	const struct mad_counters *sent = mad_engine_counters(sender_engine(core->sender));

	memset(info, 0, SMP_DATA_SIZE);
	wire_set64(info, IB_SMINFO_GUID_F, election->guid);
	wire_set(info, IB_SMINFO_ACT_F, sent->gets + sent->sets + election->ticks);
	wire_set(info, IB_SMINFO_PRIO_F, core->config->priority);
	wire_set(info, IB_SMINFO_STATE_F, sm_state_of(election->state));
	replication_mark(core->replication, info);
}

const struct sm_peer *election_leader(const struct election *election)
{
	if (election->state != ELECTION_STANDBY)
		return NULL;
	return peers_find(election->peers, election->followed);
}

bool election_hand_over(struct election *election, uint64_t guid, struct error *error)
{
	struct candidacy us = candidacy_of(election);
	const struct sm_peer *successor =
		guid ? peers_find(election->peers, guid) : ranking_best_in(&us, SM_STANDBY);

	if (!is_master(election))
		return error_as(error, ERROR_NOT_MASTER, "this manager is not the master");
	if (!successor || !ranking_can_succeed(successor))
		return error_set(error, "%s that answers and has our keys; see \"ibsmctl status\"",
				 guid ? "that is not a standby" : "there is no standby");
	if (ranking_is_behind(&us, successor))
		return error_set(error, "the standby at %s is not in step; see \"ibsmctl status\"",
				 name_of(election, successor).text);
	hand_over(election, successor);
	return true;
}

void election_yield(struct election *election)
{
	struct candidacy us = candidacy_of(election);
	const struct sm_peer *successor = ranking_best_in(&us, SM_STANDBY);

	/* One that was still discovering when last asked would be slow to see us go. */
	if (!successor)
		successor = ranking_best_in(&us, SM_DISCOVERING);
	if (is_master(election) && successor)
		hand_over(election, successor);
}

void election_retire(struct election *election, void (*retired)(void *context), void *context)
{
	election_yield(election); /* we may have been elected again */
	change_state(election, ELECTION_RETIRED);
	election->retired = retired;
	election->retired_context = context;
	agenda_wake(election->core->agenda);
}

void election_use(struct election *election, struct discovery *discovery, struct peers *peers)
{
	election->discovery = discovery;
	election->peers = peers;
}

struct election *election_create(const struct core *core, role_changed_fn *changed, void *context)
{
	struct election *election = xmalloc(sizeof(*election));

	*election = (struct election){ .core = core,
				       .guid = core->port_guid,
				       .changed = changed,
				       .context = context,
				       .tick.fire = tick,
				       .handover.done = handed_over };
	env_timer_start(core->env, &election->tick, 0);
	return election;
}

void election_destroy(struct election *election)
{
	sender_cancel(election->core->sender, &election->handover);
	env_timer_stop(election->core->env, &election->tick);
	map_free(&election->given_up);
	free(election);
}
