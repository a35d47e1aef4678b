#include "sm/discovery/port_faults.h"

#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/refusals.h"
#include "sm/subnet/reminders.h"

enum {
	FAILURES_BY_CHANCE = 2,
	MAX_DOUBLINGS = 6
};

#define FIRST_RETRY (125 * MSEC)
#define FIRST_QUARANTINE SECOND
#define QUARANTINE_MEMORY (5 * MINUTE)

struct fault_record {
	usec_t quarantined_until;
	uint8_t kind;	  /* enum port_fault */
	uint8_t failures; /* since it last worked */
	uint8_t quarantines;
	bool mismatched;
};

struct port_faults {
	const struct core *core;
	VEC(struct fault_record) ports; /* by port index */
	struct reminders retries;
	void (*retry)(void *context, uint32_t port);
	void *context;
};

static struct fault_record *record_of(struct port_faults *faults, uint32_t port)
{
	vec_extend(&faults->ports, port_count(faults->core));
	return &faults->ports.at[port];
}

static void retry_due(struct reminders *retries, uint32_t port)
{
	struct port_faults *faults = container_of(retries, struct port_faults, retries);

	faults->retry(faults->context, port);
}

struct port_faults *faults_create(const struct core *core,
				  void (*retry)(void *context, uint32_t port), void *context)
{
	struct port_faults *faults = xmalloc(sizeof(*faults));

	*faults = (struct port_faults){ .core = core, .retry = retry, .context = context };
	reminders_init(&faults->retries, core->env, retry_due);
	return faults;
}

void faults_destroy(struct port_faults *faults)
{
	reminders_clear(&faults->retries);
	vec_free(&faults->ports);
	free(faults);
}

enum port_fault faults_kind(struct port_faults *faults, uint32_t port)
{
	return record_of(faults, port)->kind;
}

unsigned faults_failures(struct port_faults *faults, uint32_t port)
{
	return record_of(faults, port)->failures;
}

bool faults_count(struct port_faults *faults, uint32_t port)
{
	struct fault_record *record = record_of(faults, port);

	reminders_set(&faults->retries, port,
		      core_now(faults->core) + (FIRST_RETRY << record->failures));
	if (record->failures < MAX_DOUBLINGS)
		record->failures++;
	return record->failures > FAILURES_BY_CHANCE;
}

void faults_count_first(struct port_faults *faults, uint32_t port)
{
	record_of(faults, port)->failures = 1;
}

void faults_mark(struct port_faults *faults, uint32_t port, enum port_fault kind)
{
	struct fault_record *record = record_of(faults, port);

	if (record->kind != kind)
		agenda_note_news(faults->core->agenda);
	record->kind = kind;
}

void faults_report(struct port_faults *faults, uint32_t port, enum port_fault kind,
		   const char *format, ...)
{
	struct buffer text = { 0 };
	va_list args;

	if (faults_kind(faults, port) == kind)
		return;
	faults_mark(faults, port, kind);
	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	journal_event(faults->core->journal, LOG_WARNING, "%s", text.data);
	buffer_free(&text);
}

void faults_clear(struct port_faults *faults, uint32_t port)
{
	faults_mark(faults, port, FAULT_NONE);
	record_of(faults, port)->failures = 0;
}

static bool ends_disagree(const struct core *core, uint32_t port, uint32_t peer)
{
	if (link_state_of(core, port) <= LINK_INIT || link_state_of(core, peer) <= LINK_INIT)
		return false;
	return port_field(core, port, IB_PORT_OPER_VLS_F) !=
		       port_field(core, peer, IB_PORT_OPER_VLS_F) ||
	       port_field(core, port, IB_PORT_NEIGHBOR_MTU_F) !=
		       port_field(core, peer, IB_PORT_NEIGHBOR_MTU_F);
}

void faults_check_link(struct port_faults *faults, uint32_t port)
{
	uint32_t peer = peer_of(faults->core, port);
	bool mismatched = ends_disagree(faults->core, port, peer);

	if (mismatched != record_of(faults, port)->mismatched)
		agenda_note_news(faults->core->agenda);
	record_of(faults, port)->mismatched = mismatched;
	record_of(faults, peer)->mismatched = mismatched;
}

bool faults_link_is_mismatched(struct port_faults *faults, uint32_t port)
{
	return record_of(faults, port)->mismatched;
}

bool faults_quarantine(struct port_faults *faults, uint32_t port)
{
	struct fault_record *record = record_of(faults, port);
	usec_t now = core_now(faults->core);

	if (now > record->quarantined_until + QUARANTINE_MEMORY)
		record->quarantines = 0;
	record->quarantined_until = now + (FIRST_QUARANTINE << record->quarantines);
	if (record->quarantines < MAX_DOUBLINGS)
		record->quarantines++;
	return record->quarantines == 1;
}

bool faults_in_quarantine(struct port_faults *faults, uint32_t port)
{
	const struct core *core = faults->core;

	/* A link to a port that cannot be read would only be dropped again. */
	if (!is_port0(core, port) && refusal_stands(core->refusals, port, REFUSES_PORT_READ))
		return true;
	return core_now(core) < record_of(faults, port)->quarantined_until;
}

bool faults_are_undecided(const struct port_faults *faults)
{
	vec_foreach(retry, &faults->retries.list) {
		const struct fault_record *record = &faults->ports.at[retry->port];

		if (record->kind == FAULT_NONE && record->failures &&
		    can_reach(faults->core, retry->port))
			return true;
	}
	return false;
}

static bool runs_unseen(const struct core *core, uint32_t port)
{
	return peer_of(core, port) == NONE && link_state_of(core, port) == LINK_ACTIVE;
}

bool faults_hide_running_part(const struct port_faults *faults)
{
	const struct core *core = faults->core;

	if (mkeys_leases_are_running(core->mkeys))
		for (uint32_t port = 0; port < faults->ports.count; port++)
			if (faults->ports.at[port].failures && runs_unseen(core, port))
				return true;
	vec_foreach(retry, &faults->retries.list)
		if (faults->ports.at[retry->port].failures == 1 && runs_unseen(core, retry->port))
			return true;
	return false;
}
