#include "sm/sa/sa.h"

#include "sm/sa/access.h"
#include "sm/sa/aliases.h"
#include "sm/sa/backlog.h"
#include "sm/sa/bequest.h"
#include "sm/sa/bottleneck.h"
#include "sm/sa/dispatch.h"
#include "sm/sa/groups.h"
#include "sm/sa/joins.h"
#include "sm/sa/reports.h"
#include "sm/sa/services.h"
#include "sm/sa/state.h"

static struct sa *sa_of(struct sm_observer *observer)
{
	return container_of(observer, struct sa, observer);
}

/* Queries go first: they may be parked on the lists of the other modules. */
static void drop_indices(struct sa *sa)
{
	backlog_clear(sa);
	access_forget(sa);
	bottleneck_forget(sa);
	routers_forget(sa);
	aliases_forget(sa);
	groups_forget_trees(sa);
}

static void forgotten(struct sm_observer *observer)
{
	struct sa *sa = sa_of(observer);

	drop_indices(sa);
	sa->must_find_absentees = true;
}

static void deposed(struct sm_observer *observer)
{
	struct sa *sa = sa_of(observer);

	drop_indices(sa);
	reports_clear(sa);
	services_clear(sa);
	aliases_clear(sa);
	groups_clear(sa);
	registry_clear(sa);
}

static void drop_port(struct sa *sa, struct sa_client *client)
{
	reports_drop_port(client);
	groups_drop_port(sa, client);
	services_drop_port(sa, client);
}

static void port_changed(struct sm_observer *observer, uint32_t port)
{
	struct sa *sa = sa_of(observer);
	const struct subnet *subnet = &sa->sm->subnet;
	struct sa_client *client = registry_of_port(sa, port);
	bool in_service = sa->sm->assigned.ports.at[port].in_service;

	access_note_port(sa, port);
	if (client && !in_service)
		drop_port(sa, client);
	reports_announce_port(
		sa, in_service ? UMAD_SM_GID_IN_SERVICE_TRAP : UMAD_SM_GID_OUT_OF_SERVICE_TRAP,
		port, subnet->fabric.ports.at[port].guid);
	if (client)
		aliases_port_changed(sa, client, port);
	if (in_service)
		groups_check_pkeys(sa, port);
}

static void converged(struct sm_observer *observer)
{
	struct sa *sa = sa_of(observer);

	bottleneck_forget(sa);
	if (!sa->must_find_absentees)
		return;
	sa->must_find_absentees = false;
	vec_foreach(client, &sa->registry.all)
		if (registry_port(sa, *client) == NONE)
			drop_port(sa, *client);
}

static void reloaded(struct sm_observer *observer)
{
	struct sa *sa = sa_of(observer);

	bottleneck_configure(sa);
	if (groups_have_started(sa))
		groups_configure(sa);
}

static void partition_changed(struct sm_observer *observer, unsigned pkey)
{
	struct sa *sa = sa_of(observer);

	if (groups_have_started(sa))
		groups_configure_partition(sa, pkey);
}

static bool has_room(struct sm_observer *observer, const struct config *config, unsigned pkey,
		     struct error *error)
{
	return groups_have_room(sa_of(observer), config, pkey, error);
}

static bool is_alarmed(struct sm_observer *observer, struct error *alarm)
{
	return groups_describe_shortage(sa_of(observer), alarm);
}

static void routed(struct sm_observer *observer)
{
	bottleneck_forget(sa_of(observer));
}

static void pkeys_changed(struct sm_observer *observer, uint32_t port)
{
	access_note_port(sa_of(observer), port);
	groups_check_pkeys(sa_of(observer), port);
}

static void wrote_aliases(struct sm_observer *observer, uint32_t port, unsigned block,
			  bool accepted)
{
	aliases_written(sa_of(observer), port, block, accepted);
}

static void trees_ready(struct sm_observer *observer)
{
	groups_prepare_round(sa_of(observer));
}

static void trees_began(struct sm_observer *observer)
{
	joins_begin_round(sa_of(observer));
}

static void list_members(struct sm_observer *observer, uint32_t offset, member_vec *members)
{
	groups_list_members(sa_of(observer), offset, members);
}

static void trees_ended(struct sm_observer *observer)
{
	joins_end_round(sa_of(observer));
	sm_note_records_changed(sa_of(observer)->sm); /* standing groups come without a request */
}

static void trap(struct sm_observer *observer, uint32_t port, const uint8_t *notice)
{
	reports_forward_trap(sa_of(observer), port, notice);
}

static void sa_packet(struct sm_observer *observer, const struct mad_packet *packet)
{
	dispatch_packet(sa_of(observer), packet);
}

static void count_records(struct sm_observer *observer, uint32_t *count)
{
	*count = bequest_count(sa_of(observer));
}

static void write_record(struct sm_observer *observer, uint32_t index, struct buffer *out)
{
	bequest_write(sa_of(observer), index, out);
}

static void take_records(struct sm_observer *observer, const struct volume *volume)
{
	bequest_take(sa_of(observer), volume);
}

struct sa *sa_create(struct sm *sm)
{
	struct sa *sa = xcalloc(1, sizeof(*sa));

	sa->sm = sm;
	sa->observer = (struct sm_observer){
		.deposed = deposed,
		.forgotten = forgotten,
		.routed = routed,
		.converged = converged,
		.port_changed = port_changed,
		.pkeys_changed = pkeys_changed,
		.aliases_written = wrote_aliases,
		.trees_ready = trees_ready,
		.trees_began = trees_began,
		.list_members = list_members,
		.trees_ended = trees_ended,
		.trap = trap,
		.reloaded = reloaded,
		.partition_changed = partition_changed,
		.has_room = has_room,
		.is_alarmed = is_alarmed,
		.sa_packet = sa_packet,
		.count_records = count_records,
		.write_record = write_record,
		.take_records = take_records,
	};
	sa->backlog = backlog_create(sa);
	sa->groups = groups_create();
	sa->services = services_create(sa);
	sa->reports = reports_create(sa);
	sa->joins = joins_create();
	sa->bottlenecks = bottlenecks_create();
	reloaded(&sa->observer);
	sm_observe(sm, &sa->observer);
	return sa;
}

void sa_destroy(struct sa *sa)
{
	if (!sa)
		return;
	sm_unobserve(sa->sm, &sa->observer);
	deposed(&sa->observer);
	backlog_destroy(sa->backlog);
	query_free_spares(sa);
	groups_destroy(sa->groups);
	free(sa->services);
	free(sa->reports);
	free(sa->joins);
	free(sa->bottlenecks);
	free(sa);
}

void sa_get_stats(const struct sa *sa, struct sa_stats *stats)
{
	*stats = sa->stats;
}

bool sa_is_idle(const struct sa *sa)
{
	return !sa->stats.queued && trees_are_idle(sa->sm->trees);
}
