#include "sm/sa/sa.h"

#include "sm/sa/access.h"
#include "sm/sa/dispatch.h"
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
	aliases_cancel(sa);
	mft_io_clear(sa);
	mft_clear(sa);
	trees_clear(sa);
}

static void forgotten(struct sm_observer *observer)
{
	struct sa *sa = sa_of(observer);

	drop_indices(sa);
	vec_foreach(group, &sa->groups.all)
		trees_touch(sa, (*group)->public.mlid - FIRST_MULTICAST_LID);
	sa->groups.started = false;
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

static void drop_port(struct sa *sa, struct registrant *registrant)
{
	reports_drop_port(registrant);
	groups_drop_port(sa, registrant);
	services_drop_port(sa, registrant);
}

static void port_changed(struct sm_observer *observer, uint32_t port)
{
	struct sa *sa = sa_of(observer);
	const struct subnet *subnet = &sa->sm->subnet;
	struct registrant *registrant = registry_of_port(sa, port);
	bool in_service = sa->sm->assigned.ports.at[port].in_service;

	access_note_port(sa, port);
	if (registrant && !in_service)
		drop_port(sa, registrant);
	reports_announce_port(
		sa, in_service ? UMAD_SM_GID_IN_SERVICE_TRAP : UMAD_SM_GID_OUT_OF_SERVICE_TRAP,
		port, subnet->fabric.ports.at[port].guid);
	if (registrant)
		aliases_port_changed(sa, registrant, port);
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
	vec_foreach(registrant, &sa->registry.all)
		if (registry_port(sa, *registrant) == NONE)
			drop_port(sa, *registrant);
}

static void reloaded(struct sm_observer *observer)
{
	struct sa *sa = sa_of(observer);

	bottleneck_configure(sa);
	if (sa->groups.started)
		groups_configure(sa);
}

static bool has_room(struct sm_observer *observer, const struct config *config, struct error *error)
{
	return groups_have_room(sa_of(observer), config, error);
}

static bool is_alarmed(struct sm_observer *observer, struct error *alarm)
{
	return groups_describe_shortage(sa_of(observer), alarm);
}

static void published(struct sm_observer *observer)
{
	trees_published(sa_of(observer));
}

static void routed(struct sm_observer *observer)
{
	bottleneck_forget(sa_of(observer));
	trees_routed(sa_of(observer));
}

static void pkeys_changed(struct sm_observer *observer, uint32_t port)
{
	access_note_port(sa_of(observer), port);
	groups_check_pkeys(sa_of(observer), port);
}

static void switch_reset(struct sm_observer *observer, uint32_t node, bool was_running)
{
	trees_switch_reset(sa_of(observer), node, was_running);
}

static void auditing(struct sm_observer *observer, uint32_t node)
{
	mft_io_audit(sa_of(observer), node);
}

static void trap(struct sm_observer *observer, uint32_t port, const uint8_t *notice)
{
	reports_forward_trap(sa_of(observer), port, notice);
}

static void sa_packet(struct sm_observer *observer, const struct mad_packet *packet)
{
	dispatch_packet(sa_of(observer), packet);
}

struct sa *sa_create(struct sm *sm)
{
	struct sa *sa = xcalloc(1, sizeof(*sa));

	sa->sm = sm;
	sa->observer = (struct sm_observer){
		.deposed = deposed,
		.forgotten = forgotten,
		.published = published,
		.routed = routed,
		.converged = converged,
		.port_changed = port_changed,
		.pkeys_changed = pkeys_changed,
		.switch_reset = switch_reset,
		.auditing = auditing,
		.trap = trap,
		.reloaded = reloaded,
		.has_room = has_room,
		.is_alarmed = is_alarmed,
		.sa_packet = sa_packet,
	};
	backlog_init(sa);
	groups_init(sa);
	services_init(sa);
	reports_init(sa);
	aliases_init(sa);
	trees_init(sa);
	mft_io_init(sa);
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
	backlog_free(sa);
	query_free_spares(sa);
	groups_free(sa);
	free(sa);
}

void sa_get_stats(const struct sa *sa, struct sa_stats *stats)
{
	*stats = sa->stats;
}

bool sa_is_idle(const struct sa *sa)
{
	return !sa->stats.queued && trees_are_idle(sa) && aliases_are_written(sa);
}
