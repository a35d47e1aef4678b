#include "sm/flaps.h"

#include "fabric/link_ends.h"
#include "sm/state/holds.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/reminders.h"
#include "sm/subnet/role.h"

enum {
	LOSSES_TO_HOLD = 3,
	MAX_HOLD_DOUBLINGS = 8
};

#define FLAP_WINDOW MINUTE
#define LONGEST_HOLD_FOR_ERRORS (24 * HOUR)

struct port_flaps {
	usec_t last_loss;
	usec_t held_until;
	uint8_t losses; /* close together */
	uint8_t holds;	/* since it was last stable */
	bool is_for_errors;
};

struct flaps {
	const struct core *core;
	VEC(struct port_flaps) ports; /* by port index, as far as any has flapped */
	struct reminders releases;
};

usec_t flaps_held_until(const struct flaps *flaps, uint32_t port)
{
	return port < flaps->ports.count ? flaps->ports.at[port].held_until : 0;
}

static usec_t hold_time(const struct core *core, unsigned doublings)
{
	return core->config->flap_hold << MIN(doublings, MAX_HOLD_DOUBLINGS);
}

/* Returns how long to hold the link out for, or 0. */
static usec_t count_loss(const struct core *core, struct port_flaps *link)
{
	usec_t calm = core_now(core) - link->last_loss;
	/* A link that was held lately must stay up for longer before it is forgiven. */
	usec_t probation = FLAP_WINDOW + (link->holds ? hold_time(core, link->holds) : 0);

	link->last_loss = core_now(core);
	if (link->held_until)
		return hold_time(core, link->holds - 1); /* the same hold starts again */
	if (calm > probation)
		link->losses = link->holds = 0;
	if (link->losses < LOSSES_TO_HOLD)
		link->losses++;
	if (link->losses < LOSSES_TO_HOLD)
		return 0;
	if (link->holds <= MAX_HOLD_DOUBLINGS)
		link->holds++;
	return hold_time(core, link->holds - 1);
}

bool flaps_is_held_for_errors(const struct flaps *flaps, uint32_t port)
{
	return flaps_held_until(flaps, port) && flaps->ports.at[port].is_for_errors;
}

/* Gives the far end the same standing, and stores that of both. */
static void share_hold(struct flaps *flaps, uint32_t port, uint32_t far_end)
{
	const struct core *core = flaps->core;
	const struct port_flaps *link = &flaps->ports.at[port];
	const uint32_t ends[] = { port, far_end };
	usec_t date = env_date(core->env);
	struct stored_hold holds[ARRAY_SIZE(ends)];

	flaps->ports.at[far_end] = *link;
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		holds[i] = (struct stored_hold){
			.node_guid = fabric_node_of(live_fabric(core), ends[i])->guid,
			.number = port_at(core, ends[i])->number,
			.until = link->held_until ? date + link->held_until - core_now(core) : 0,
			.count = link->is_for_errors ? 0 : link->holds,
		};
		if (link->held_until)
			reminders_set(&flaps->releases, ends[i], link->held_until);
	}
	if (role_is_master(core->role))
		holds_record(core->state, holds, port == far_end ? 1 : 2, date);
}

static struct port_flaps *link_at(struct flaps *flaps, uint32_t port)
{
	vec_extend(&flaps->ports, port_count(flaps->core));
	return &flaps->ports.at[port];
}

void flaps_note_loss(struct flaps *flaps, uint32_t port)
{
	const struct core *core = flaps->core;
	uint32_t peer = peer_of(core, port);

	if (flaps_is_held_for_errors(flaps, port))
		return;

	struct port_flaps *link = link_at(flaps, port);
	usec_t hold = count_loss(core, link);

	flaps->ports.at[peer] = *link;
	if (!hold)
		return;
	if (!link->held_until)
		journal_event(core->journal, LOG_WARNING,
			      "link flapping: %s to %s; held out until stable for %s",
			      port_name(core, port).text, port_name(core, peer).text,
			      text_duration(hold).text);
	link->held_until = core_now(core) + hold;
	link->is_for_errors = false;
	share_hold(flaps, port, peer);
}

void flaps_hold_for_errors(struct flaps *flaps, uint32_t port, usec_t time)
{
	const struct core *core = flaps->core;
	struct port_flaps *link = link_at(flaps, port);

	time = MIN(time, LONGEST_HOLD_FOR_ERRORS);
	if (link->held_until >= core_now(core) + time)
		return;
	if (!flaps_is_held_for_errors(flaps, port)) {
		journal_event(core->journal, LOG_WARNING,
			      "link errors keep rising: %s to %s; held out until clean for %s",
			      port_name(core, port).text, port_name(core, peer_of(core, port)).text,
			      text_duration(time).text);
		agenda_request_round(core->agenda);
	}
	link->held_until = core_now(core) + time;
	link->is_for_errors = true;
	share_hold(flaps, port, peer_of(core, port));
}

void flaps_release(struct flaps *flaps, uint32_t port)
{
	uint32_t far_end = link_other_end(live_fabric(flaps->core), port);

	if (!flaps_held_until(flaps, port))
		return;
	*link_at(flaps, port) = (struct port_flaps){ 0 };
	share_hold(flaps, port, far_end == NONE ? port : far_end);
	agenda_request_round(flaps->core->agenda);
}

static void adopt(struct flaps *flaps, const struct stored_hold *hold)
{
	const struct core *core = flaps->core;
	uint32_t port = fabric_find_port(live_fabric(core), hold->node_guid, hold->number);
	usec_t longest = hold->count ? hold_time(core, hold->count - 1) : LONGEST_HOLD_FOR_ERRORS;
	usec_t date = env_date(core->env), left = MIN(MAX(hold->until, date) - date, longest);

	if (!left || port == NONE)
		return;

	struct port_flaps *link = link_at(flaps, port);

	/* What we have seen for ourselves is later. */
	if (link->last_loss || link->held_until)
		return;
	*link = (struct port_flaps){ .last_loss = core_now(core),
				     .held_until = core_now(core) + left,
				     .losses = hold->count ? LOSSES_TO_HOLD : 0,
				     .holds = MIN(hold->count, MAX_HOLD_DOUBLINGS + 1),
				     .is_for_errors = !hold->count };
	reminders_set(&flaps->releases, port, link->held_until);
}

void flaps_adopt_stored(struct flaps *flaps)
{
	const hold_vec *holds = holds_of(flaps->core->state);

	vec_foreach(hold, holds)
		adopt(flaps, hold);
}

static void release_due(struct reminders *releases, uint32_t port)
{
	struct flaps *flaps = container_of(releases, struct flaps, releases);
	const struct core *core = flaps->core;
	struct port_flaps *link = &flaps->ports.at[port];

	if (link->held_until > core_now(core)) {
		reminders_set(releases, port, link->held_until);
		return;
	}
	if (flaps_is_held_for_errors(flaps, port) && link_is_led_by(live_fabric(core), port))
		journal_event(core->journal, LOG_NOTICE, "link clean again: %s to %s",
			      port_name(core, port).text,
			      port_name(core, peer_of(core, port)).text);
	link->held_until = 0;
	agenda_request_round(core->agenda);
}

struct flaps *flaps_create(const struct core *core)
{
	struct flaps *flaps = xcalloc(1, sizeof(*flaps));

	flaps->core = core;
	reminders_init(&flaps->releases, core->env, release_due);
	return flaps;
}

void flaps_destroy(struct flaps *flaps)
{
	reminders_clear(&flaps->releases);
	vec_free(&flaps->ports);
	free(flaps);
}
