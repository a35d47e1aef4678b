#include "sm/sm.h"

#include <infiniband/umad_sa.h>

#include "sm/alarms.h"
#include "sm/audit.h"
#include "sm/changes.h"
#include "sm/damage.h"
#include "sm/disabling.h"
#include "sm/discovery/traps.h"
#include "sm/doubting.h"
#include "sm/draining.h"
#include "sm/election/sm_info.h"
#include "sm/flaps.h"
#include "sm/lifecycle.h"
#include "sm/lockout.h"
#include "sm/observers.h"
#include "sm/port_alarms.h"
#include "sm/program/attributes.h"
#include "sm/program/guid_info.h"
#include "sm/program/held_keys.h"
#include "sm/program/ports.h"
#include "sm/reconfigure.h"
#include "sm/reload.h"
#include "sm/replication/replication.h"
#include "sm/retirement.h"
#include "sm/round.h"
#include "sm/sharing.h"
#include "sm/state/assemble.h"
#include "sm/state/chronicle.h"
#include "sm/state/documents.h"
#include "sm/state/doubts.h"
#include "sm/state/isolation.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/role.h"
#include "sm/subnet/sender.h"
#include "sm/summary.h"

static void logged(void *context, int level, const char *line)
{
	struct sm *sm = context;

	NOTIFY(sm, logged, level, line);
}

static void became_busy(void *context)
{
	struct sm *sm = context;

	summary_begin(sm->parts->summary);
	replication_note_busy(sm->core.replication);
}

static void review(void *context)
{
	struct sm *sm = context;

	lifecycle_review(sm->parts->lifecycle);
}

static void role_changed(void *context, struct role_change change)
{
	struct sm *sm = context;

	lifecycle_change_role(sm->parts->lifecycle, change);
}

static void refusal_began(void *context, uint32_t port, enum refusal refusal)
{
	struct sm *sm = context;

	port_alarms_log_refusal(&sm->core, port, refusal);
}

static void refusal_rested(void *context, uint32_t port)
{
	struct sm *sm = context;

	discovery_revisit(sm->parts->discovery, port);
}

static void document_changed(struct sm *sm, const struct state_document *document)
{
	bool bears_on_held_keys = document == &doubts_document || document == &isolation_document;

	replication_note_document(sm->core.replication, document);
	if (document == &events_document)
		NOTIFY(sm, events_stored);
	if (document == &disabled_document)
		disabling_review(sm->parts->disabling);
	if (document == &doubts_document)
		agenda_note_news(sm->core.agenda); /* one from a peer must be looked into too */
	if (document == &drains_document)
		draining_note_change(sm->parts->draining);
	if (document == &jobs_document)
		round_note_jobs(sm->parts->round);
	if (bears_on_held_keys && held_keys_review(sm->parts->program->held_keys))
		reconfigure(sm, config_copy(sm->config));
}

static bool is_for_our_sa(const struct sm *sm, const struct umad_hdr *header)
{
	if (lifecycle_is_lingering(sm->parts->lifecycle))
		return header->method != UMAD_METHOD_SET && header->method != UMAD_SA_METHOD_DELETE;
	return sm->state == SM_MASTER;
}

static void receive(void *context, const struct mad_packet *packet)
{
	struct sm *sm = context;
	const struct umad_hdr *header = (const void *)packet->mad;
	bool is_smp = header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
		      header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;

	if (header->mgmt_class == UMAD_CLASS_SUBN_ADM) {
		if (is_for_our_sa(sm, header))
			NOTIFY(sm, sa_packet, packet);
	} else if (header->mgmt_class == REPLICATION_CLASS) {
		replication_receive(sm->core.replication, packet);
	} else if (packet->expired || header->method & UMAD_METHOD_RESP_MASK) {
		mad_engine_receive(sm->engine, packet);
	} else if (is_smp && packet->length >= MAD_SIZE) {
		if (header->method == UMAD_METHOD_TRAP)
			traps_receive(sm->parts->discovery->traps, packet);
		else if (header->method == UMAD_METHOD_GET || header->method == UMAD_METHOD_SET)
			sm_info_receive(sm->parts->sm_info, packet);
	}
}

static void create_core(struct sm *sm, struct state *state)
{
	struct core *core = &sm->core;

	*core = (struct core){ .env = sm->env,
			       .config = sm->config,
			       .subnet = &sm->subnet,
			       .assigned = &sm->assigned,
			       .view = &sm->view,
			       .port_guid = sm->transport->port_guid,
			       .state = state,
			       .stats = &sm->stats };
	core->journal = journal_create(sm->env, logged, sm);
	core->agenda = agenda_create(sm->env, (struct agenda_hooks){ became_busy, review, sm });
	core->role = role_create(core);
	core->directed = directed_create(core);
	core->mkeys = mkeys_create(core);
	core->sender = sender_create(core, sm->transport);
	core->refusals =
		refusals_create(core, (struct refusal_hooks){ refusal_began, refusal_rested, sm });
}

static void destroy_core(struct core *core)
{
	refusals_destroy(core->refusals);
	sender_destroy(core->sender);
	mkeys_destroy(core->mkeys);
	directed_destroy(core->directed);
	role_destroy(core->role);
	agenda_destroy(core->agenda);
	journal_destroy(core->journal);
	state_close(core->state);
}

static void create_parts(struct sm *sm)
{
	struct sm_parts *parts = xcalloc(1, sizeof(*parts));

	sm->parts = parts;
	parts->summary = summary_create(&sm->core);
	parts->alarms = alarms_create(sm);
	parts->draining = draining_create(sm);
	parts->damage = damage_create(sm);
	parts->retirement = retirement_create(sm);
	parts->doubting = doubting_create(sm);
	parts->election = election_create(&sm->core, role_changed, sm);
	parts->sm_info = sm_info_create(&sm->core, parts->election);
	parts->lifecycle = lifecycle_create(sm);
	parts->lockout = lockout_create(sm);
	parts->changes = changes_create(sm, document_changed); /* last: it may report one at once */
}

static void destroy_parts(struct sm_parts *parts)
{
	lockout_destroy(parts->lockout);
	lifecycle_destroy(parts->lifecycle);
	sm_info_destroy(parts->sm_info);
	election_destroy(parts->election);
	doubting_destroy(parts->doubting);
	retirement_destroy(parts->retirement);
	damage_destroy(parts->damage);
	draining_destroy(parts->draining);
	changes_destroy(parts->changes);
	alarms_destroy(parts->alarms);
	summary_destroy(parts->summary);
	free(parts);
}

static void greet(struct timer *timer)
{
	struct sm *sm = container_of(timer, struct sm, greeting);

	reload_first_names(sm);
	draining_start(sm->parts->draining);
	damage_start(sm->parts->damage);
}

/* Opens the stored state, and completes the first configuration with it. */
static struct state *open_state(struct env *env, struct config *config, struct error *error)
{
	struct state *state = state_open(env, state_documents, error);

	if (state && !assemble_config(state, config, NULL, error)) {
		state_close(state);
		return NULL;
	}
	return state;
}

struct sm *sm_create(struct env *env, struct transport *transport, struct config *config,
		     struct error *error)
{
	struct state *state = open_state(env, config, error);

	if (!state) {
		config_free(config);
		return NULL;
	}

	struct sm *sm = xcalloc(1, sizeof(*sm));

	sm->env = env;
	sm->transport = transport;
	sm->config = config;
	sm->names = xcalloc(1, sizeof(*sm->names));
	sm->state = SM_DISCOVERING;
	sm->stats.started_at = env_now(env);
	sm->greeting.fire = greet;
	TAILQ_INIT(&sm->observers);
	env_timer_start(env, &sm->greeting, 0);
	create_core(sm, state);
	sm->engine = sender_engine(sm->core.sender);
	sm->core.replication = sharing_create_replication(sm);
	create_parts(sm);
	mad_engine_pace(sm->engine, &config->pacing);
	mkeys_configure(sm->core.mkeys);
	transport->receive = receive;
	transport->context = sm;
	return sm;
}

void sm_destroy(struct sm *sm)
{
	sm->transport->receive = NULL;
	env_timer_stop(sm->env, &sm->greeting);
	destroy_parts(sm->parts);
	replication_destroy(sm->core.replication);
	destroy_core(&sm->core);
	names_free(sm->names);
	free(sm->names);
	config_free(sm->config);
	free(sm);
}

bool sm_is_converged(const struct sm *sm)
{
	return !sm_is_changing(sm) && role_may_write(sm->core.role) &&
	       !agenda_is_busy(sm->core.agenda) && lifecycle_is_quiet(sm->parts->lifecycle);
}

bool sm_is_checking_keys(const struct sm *sm)
{
	return sm->state == SM_MASTER && doubts_of(sm->core.state)->count &&
	       agenda_is_busy(sm->core.agenda) && !doubting_is_holding(sm->parts->doubting);
}

void sm_sweep(struct sm *sm)
{
	if (role_may_write(sm->core.role))
		audit_sweep(sm->parts->audit);
}

bool sm_handover(struct sm *sm, uint64_t guid, struct error *error)
{
	return election_hand_over(sm->parts->election, guid, error);
}

void sm_own_info(const struct sm *sm, uint8_t *info)
{
	election_own_info(sm->parts->election, info);
}

void sm_reregister(struct sm *sm, uint32_t port)
{
	ports_reregister(sm->parts->program->ports, port);
}

void sm_set_aliases(struct sm *sm, uint32_t port, unsigned block, const uint8_t *guids)
{
	struct attributes *attributes = sm->parts->program->attributes;

	guid_info_want(attributes_state(attributes, attributes_find(UMAD_SM_ATTR_GUID_INFO)), port,
		       block, guids);
}

void sm_review_alarms(struct sm *sm)
{
	agenda_note_news(sm->core.agenda);
}

void sm_submit(struct sm *sm, struct mad_client *client, struct mad_request *request)
{
	sender_submit(sm->core.sender, client, request);
}

struct mad_address sm_address_of(const struct sm *sm, uint16_t lid)
{
	return sender_address(sm->core.sender, lid);
}

void sm_log(struct sm *sm, int level, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	journal_vlog(sm->core.journal, NULL, level, format, args);
	va_end(args);
}

void sm_log_limited(struct sm *sm, struct log_limit *limit, int level, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	journal_vlog(sm->core.journal, limit, level, format, args);
	va_end(args);
}
