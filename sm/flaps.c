#include "sm/flaps.h"

#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/reminders.h"

enum {
	LOSSES_TO_HOLD = 3,
	MAX_HOLD_DOUBLINGS = 8
};

#define FLAP_WINDOW MINUTE

struct port_flaps {
	usec_t last_loss;
	usec_t held_until;
	uint8_t losses; /* close together */
	uint8_t holds;	/* since it was last stable */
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

void flaps_note_loss(struct flaps *flaps, uint32_t port)
{
	const struct core *core = flaps->core;
	uint32_t peer = peer_of(core, port);

	vec_extend(&flaps->ports, MAX(port, peer) + 1);

	struct port_flaps *link = &flaps->ports.at[port];
	usec_t hold = count_loss(core, link);

	if (hold && !link->held_until)
		journal_event(core->journal, LOG_WARNING,
			      "link flapping: %s to %s; held out until stable for %s",
			      port_name(core, port).text, port_name(core, peer).text,
			      text_duration(hold).text);
	if (hold) {
		link->held_until = core_now(core) + hold;
		reminders_set(&flaps->releases, port, link->held_until);
		reminders_set(&flaps->releases, peer, link->held_until);
	}
	flaps->ports.at[peer] = *link;
}

static void release_due(struct reminders *releases, uint32_t port)
{
	struct flaps *flaps = container_of(releases, struct flaps, releases);
	struct port_flaps *link = &flaps->ports.at[port];

	if (link->held_until > core_now(flaps->core)) {
		reminders_set(releases, port, link->held_until);
		return;
	}
	link->held_until = 0;
	agenda_request_round(flaps->core->agenda);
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
