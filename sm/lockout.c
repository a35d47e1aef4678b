#include "sm/lockout.h"

#include <endian.h>

#include "sm/alarms.h"
#include "sm/changes.h"
#include "sm/election/election.h"
#include "sm/election/sm_info.h"
#include "sm/program/port_info.h"
#include "sm/state/keyring.h"
#include "sm/state/secrets.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/sender.h"

enum {
	PASSES = 2, /* nothing answers, so a loss would go unseen */
	KNOCKS = PASSES * MAX_UNICAST_LID,
	KNOCKS_AT_ONCE = 32,
};

#define LOOK_INTERVAL SECOND
#define PATIENCE (3 * SECOND) /* a master asks each second */
#define KNOCK_INTERVAL MSEC
#define KNOCKING_REST (15 * MINUTE)

struct lockout {
	struct sm *sm;
	struct timer look, knock;
	usec_t created_at;
	usec_t shut_since; /* 0 unless we are shut out */
	struct mad_client unveiler;
	usec_t rests_until;
	uint32_t knocks;
};

/* Our own port does not answer, or else the far end of its cable does not. */
static bool is_shut_out(const struct sm *sm)
{
	const struct core *core = &sm->core;
	uint32_t port = own_port(core);

	if (sm->state != SM_DISCOVERING || !sm->config->protect)
		return false;
	if (port == NONE || !is_fresh(core, port))
		return true;
	if (!sm->config->keyring.protects && !sm->config->keyring.count)
		return false;
	return !is_attached(core, port) && link_state_of(core, port) != LINK_DOWN;
}

static bool follows_a_stranger(const struct sm *sm)
{
	const struct sm_peer *leader = election_leader(sm->parts->election);

	return sm->config->keyring.protects && leader && leader->answered && !leader->trusted;
}

static void knock_at(const struct core *core, uint16_t lid)
{
	struct umad_smp smp = { .base_version = UMAD_BASE_VERSION,
				.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
				.class_version = 1,
				.method = UMAD_METHOD_GET,
				.attr_id = htobe16(UMAD_SM_ATTR_NODE_INFO) };

	sender_post(core->sender, &(struct mad_address){ .lid = lid }, (uint8_t *)&smp);
}

static void knock(struct timer *timer)
{
	struct lockout *lockout = container_of(timer, struct lockout, knock);
	const struct core *core = &lockout->sm->core;

	for (unsigned i = 0; i < KNOCKS_AT_ONCE && lockout->knocks < KNOCKS; i++)
		knock_at(core, 1 + lockout->knocks++ % MAX_UNICAST_LID);
	mkeys_note_leases_started(core->mkeys);
	if (lockout->knocks < KNOCKS && lockout->shut_since)
		env_timer_start(core->env, timer, KNOCK_INTERVAL);
}

static bool is_forgotten(const struct lockout *lockout)
{
	const struct sm *sm = lockout->sm;
	usec_t asked_at = MAX(sm_info_asked_at(sm->parts->sm_info), lockout->created_at);

	return env_now(sm->env) >= asked_at + PATIENCE;
}

/*
 * If our cable has been moved, the master does not know which key to send us, and our own reads
 * keep our lease from ending. So we let our port be read, until the master sets it again.
 */
static void unveil_own_port(struct lockout *lockout)
{
	const struct core *core = &lockout->sm->core;
	uint32_t port = own_port(core);

	if (port == NONE || !is_fresh(core, port) || !core->config->protect ||
	    port_field(core, port, IB_PORT_MKEY_PROT_BITS_F) <= LEVEL_HIDES_KEY ||
	    lockout->unveiler.pending)
		return;
	if (lockout->sm->state == SM_MASTER && is_attached(core, port))
		return;

	struct mad_request request =
		port_info_set_request(core, port, core->subnet->ports.at[port].info);

	wire_set64(request.data, IB_PORT_MKEY_F, mkeys_held_by(core->mkeys, port));
	wire_set(request.data, IB_PORT_MKEY_PROT_BITS_F, LEVEL_HIDES_KEY);
	request.priority = PRIORITY_MASTERSHIP;
	sender_submit(core->sender, &lockout->unveiler, &request);
}

static void unveiled(UNUSED struct mad_client *client, UNUSED const struct mad_request *request,
		     UNUSED const struct mad_reply *reply)
{
	/* The next reading of our port shows whether to try again. */
}

void lockout_halt(struct lockout *lockout)
{
	sender_cancel(lockout->sm->core.sender, &lockout->unveiler);
}

static void start_leases_if_alone(struct lockout *lockout)
{
	struct sm *sm = lockout->sm;

	if (env_now(sm->env) < lockout->rests_until || !is_forgotten(lockout))
		return;
	journal_log(sm->core.journal, LOG_NOTICE,
		    "no master is heard; protected ports should open in %s, when their lease ends",
		    text_duration(sm->config->m_key_lease).text);
	lockout->rests_until = env_now(sm->env) + KNOCKING_REST;
	lockout->knocks = 0;
	knock(&lockout->knock);
}

static void look(struct timer *timer)
{
	struct lockout *lockout = container_of(timer, struct lockout, look);
	struct sm *sm = lockout->sm;
	struct error alarm = { 0 };

	if (!is_shut_out(sm))
		lockout->shut_since = 0;
	else if (!lockout->shut_since)
		lockout->shut_since = core_stamp(&sm->core);

	bool has_waited = lockout->shut_since && env_now(sm->env) >= lockout->shut_since + PATIENCE;

	if (is_forgotten(lockout))
		unveil_own_port(lockout);
	if (has_waited)
		start_leases_if_alone(lockout);
	if (has_waited || follows_a_stranger(sm))
		error_set(&alarm, "the subnet seems to be protected by a secret that we lack; %s",
			  sm->config->m_keys.count
				  ? "give us the master's m_key_file, and reload"
				  : "copy the state file \"secret\" from the master");
	alarms_note_lockout(sm->parts->alarms, &alarm);
	if (lockout->shut_since || alarm.text[0]) {
		own_secret_read_again(sm->core.state);
		changes_record_current(sm->parts->changes);
	}
	env_timer_start(sm->env, timer, LOOK_INTERVAL);
}

struct lockout *lockout_create(struct sm *sm)
{
	struct lockout *lockout = xmalloc(sizeof(*lockout));

	*lockout = (struct lockout){ .sm = sm,
				     .created_at = env_now(sm->env),
				     .look.fire = look,
				     .knock.fire = knock,
				     .unveiler.done = unveiled };
	env_timer_start(sm->env, &lockout->look, 0);
	return lockout;
}

void lockout_destroy(struct lockout *lockout)
{
	lockout_halt(lockout);
	env_timer_stop(lockout->sm->env, &lockout->look);
	env_timer_stop(lockout->sm->env, &lockout->knock);
	free(lockout);
}
