#include "sm/takeover.h"

#include "sm/audit.h"
#include "sm/discovery/port_reader.h"
#include "sm/discovery/probes.h"
#include "sm/discovery/recall.h"
#include "sm/discovery/switches.h"
#include "sm/election/election.h"
#include "sm/image.h"
#include "sm/program/attributes.h"
#include "sm/program/held_keys.h"
#include "sm/program/lft.h"
#include "sm/program/ports.h"
#include "sm/replication/replication.h"
#include "sm/round.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"

/* A host that is slow to answer must not keep the rest of the subnet waiting. */
#define LONGEST_TELLING (500 * MSEC)

#define LATE_NEWS (100 * MSEC) /* a dead master's messages may be in our queue for so long */

enum takeover_phase {
	TAKEOVER_NONE,
	TAKEOVER_ELECTING,
	TAKEOVER_TELLING,
	TAKEOVER_SCANNING,
	TAKEOVER_CHECKING,
};

struct takeover {
	struct sm *sm;
	enum takeover_phase phase;
	uint64_t partitions_digest; /* from the records */
	uint32_t last_master;	    /* its port, or NONE */
	usec_t began_at, telling_until;
	bool is_in_doubt; /* the master may have written what the records do not show */
	bool was_handed_over;
	bool has_heard_master; /* since we began */
	bool holds_rounds;
};

struct takeover *takeover_create(struct sm *sm)
{
	struct takeover *takeover = xmalloc(sizeof(*takeover));

	*takeover = (struct takeover){ .sm = sm };
	return takeover;
}

void takeover_destroy(struct takeover *takeover)
{
	free(takeover);
}

static const struct replica *replica_of(const struct sm *sm)
{
	return replication_replica(sm->core.replication);
}

bool takeover_is_possible(const struct sm *sm)
{
	const struct volume *volume = replica_volume(replica_of(sm), VOLUME_FABRIC);
	struct image_head head;

	/* Keys that are held must be read from the ports. */
	if (!volume || !replica_predecessor(replica_of(sm)) || held_keys_apply(&sm->core))
		return false;
	return image_read_head(volume, &head) && head.config_digest == config_digest(sm->config);
}

/* A switch's port 0 shows whether another has been master since. */
static void call_on_switches(struct discovery *discovery)
{
	const struct core *core = discovery->core;

	vec_foreach(node, &live_fabric(core)->switches) {
		if (node_at(core, *node)->present) {
			switches_refresh(discovery->switches, *node);
			reader_read(discovery->reader, port0_of(core, *node), PROMPTLY);
		}
	}
}

bool takeover_begin(struct takeover *takeover)
{
	struct sm *sm = takeover->sm;
	const struct core *core = &sm->core;
	const struct volume *volume = replica_volume(replica_of(sm), VOLUME_FABRIC);
	struct image_head head;

	if (!image_read_head(volume, &head) ||
	    !image_adopt(sm, volume, replication_own_guid(core->replication))) {
		journal_log(
			core->journal, LOG_WARNING,
			"what the master told us of the subnet does not fit; reading all of it");
		return false;
	}

	uint32_t master = map_get(&live_fabric(core)->port_by_guid, head.master_guid);

	if (master != NONE && is_attached(core, master))
		recall_doubt_manager(sm->parts->discovery, &sm->subnet, master);
	for (uint32_t port = 0; port < port_count(core); port++)
		if (is_end_port(core, port) && is_attached(core, port))
			peers_note_port(sm->parts->peers, port);
	reader_read(sm->parts->discovery->reader, own_port(core), PROMPTLY);
	call_on_switches(sm->parts->discovery);
	takeover->began_at = core_now(core);
	takeover->last_master = master;
	takeover->was_handed_over = sm->state == SM_MASTER;
	takeover->partitions_digest = head.partitions_digest;
	takeover->phase = TAKEOVER_ELECTING;
	return true;
}

/* No Set goes to a port while it is being read, so each is written from what it really holds. */
static void doubt_end_ports(struct takeover *takeover)
{
	struct sm *sm = takeover->sm;
	const struct core *core = &sm->core;
	bool keys_differ = takeover->partitions_digest != partitions_digest(sm->config->partitions);

	for (uint32_t port = 0; port < port_count(core); port++) {
		if (!is_attached(core, port))
			continue;
		if (keys_differ)
			attributes_audit(sm->parts->program->attributes, port);
		if (is_end_port(core, port) && !is_port0(core, port))
			reader_read(sm->parts->discovery->reader, port, PROMPTLY);
	}
}

/* A master that is only cut off from us goes on writing, and cannot tell us so. */
static bool last_master_has_stopped(const struct takeover *takeover)
{
	const struct core *core = &takeover->sm->core;
	uint32_t port = takeover->last_master;

	if (takeover->was_handed_over)
		return true;
	if (port == NONE || !is_attached(core, port) ||
	    core->subnet->nodes.at[port_at(core, port)->node].answered_at <= takeover->began_at)
		return false;
	return !(port_field(core, port, IB_PORT_CAPMASK_F) & CAP_IS_SM);
}

bool takeover_lead(struct takeover *takeover)
{
	struct sm *sm = takeover->sm;
	const struct core *core = &sm->core;

	if (takeover->phase != TAKEOVER_ELECTING)
		return false;
	takeover->phase = TAKEOVER_TELLING;
	takeover->telling_until = core_now(core) + LONGEST_TELLING;
	takeover->is_in_doubt =
		!replica_is_current(replica_of(sm)) || !last_master_has_stopped(takeover);
	journal_log(core->journal, LOG_INFO, "starting from what the last master told us%s",
		    takeover->is_in_doubt
			    ? "; it may have been at work, so all is read before a route moves"
			    : "");
	vec_foreach(node, &live_fabric(core)->switches)
		if (node_at(core, *node)->present)
			trees_switch_reset(sm->trees, *node, true);
	round_inherit(sm->parts->round);
	if (takeover->is_in_doubt) {
		doubt_end_ports(takeover);
		agenda_await(core->agenda, &takeover->holds_rounds);
	}
	return true;
}

static void scan_switches(struct sm *sm)
{
	const struct core *core = &sm->core;

	vec_foreach(node, &live_fabric(core)->switches) {
		if (node_at(core, *node)->present) {
			lft_distrust(sm->parts->program->lft, *node);
			switches_scan(sm->parts->discovery->switches, *node);
		}
	}
	agenda_note_more_to_read(core->agenda);
}

/* A cable that was moved, and activated again, shows in no PortInfo. */
static void probe_cables(struct sm *sm)
{
	const struct core *core = &sm->core;

	vec_foreach(node, &live_fabric(core)->switches) {
		if (!node_at(core, *node)->present)
			continue;
		node_foreach_port(port, node_at(core, *node))
			if (peer_of(core, port) != NONE)
				probes_send(sm->parts->discovery->probes, port, PROMPTLY);
	}
	agenda_note_more_to_read(core->agenda);
}

static void end_telling(struct takeover *takeover)
{
	const struct core *core = &takeover->sm->core;

	takeover->phase = takeover->is_in_doubt ? TAKEOVER_SCANNING : TAKEOVER_CHECKING;
	agenda_request_round(core->agenda);
	if (takeover->is_in_doubt)
		scan_switches(takeover->sm);
}

/* Probes follow the scan, since one that is sent down a dead cable costs a timeout. */
static void end_scanning(struct takeover *takeover)
{
	takeover->phase = TAKEOVER_CHECKING;
	probe_cables(takeover->sm);
	agenda_release(takeover->sm->core.agenda, &takeover->holds_rounds);
}

void takeover_review(struct takeover *takeover)
{
	const struct core *core = &takeover->sm->core;
	struct sm_parts *parts = takeover->sm->parts;

	/* The cabling is not as we were told, since the master finds us and we do not find it. */
	if (takeover->phase == TAKEOVER_ELECTING && !takeover->was_handed_over &&
	    !takeover->has_heard_master &&
	    replica_heard_at(replica_of(takeover->sm)) > takeover->began_at + LATE_NEWS) {
		takeover->has_heard_master = true;
		election_note_misled(parts->election, "the master is still there");
	}
	if (takeover->phase == TAKEOVER_TELLING) {
		bool is_telling =
			ports_are_busy(parts->program->ports) || agenda_is_reading(core->agenda);

		if (is_telling && core_now(core) < takeover->telling_until)
			agenda_wake_at(core->agenda, takeover->telling_until);
		else
			end_telling(takeover);
	}
	/* The last master answers hosts until then, even if the telling has outlasted its phase. */
	if (takeover->phase > TAKEOVER_TELLING && !ports_are_busy(parts->program->ports))
		replication_note_hosts_told(core->replication);
	if (takeover->phase == TAKEOVER_SCANNING && !agenda_is_reading(core->agenda))
		end_scanning(takeover);
	if (takeover->phase == TAKEOVER_CHECKING && round_is_idle(parts->round)) {
		takeover->phase = TAKEOVER_NONE;
		audit_sweep(parts->audit);
	}
}

bool takeover_is_over(const struct takeover *takeover)
{
	return takeover->phase == TAKEOVER_NONE;
}
