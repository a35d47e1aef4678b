#include "sm/subnet/refusals.h"

#include "sm/subnet/agenda.h"
#include "sm/subnet/reminders.h"

#define FIRST_REST SECOND

enum {
	MAX_REST_DOUBLINGS = 6
};

struct port_refusals {
	usec_t rest_until;
	uint16_t standing; /* a bit for each enum refusal */
	uint16_t resting;  /* those of them that are not to be tried now */
	uint8_t rests;	   /* in a row */
};

struct refusals {
	const struct core *core;
	struct refusal_hooks hooks;
	VEC(struct port_refusals) ports; /* by port index, as far as any has refused */
	struct reminders rests;
};

static void rest_ended(struct reminders *rests, uint32_t port)
{
	struct refusals *refusals = container_of(rests, struct refusals, rests);
	struct port_refusals *at_port = &refusals->ports.at[port];

	if (at_port->resting && core_now(refusals->core) < at_port->rest_until) {
		reminders_set(rests, port, at_port->rest_until);
		return;
	}
	at_port->resting = 0;
	refusals->hooks.rested(refusals->hooks.context, port);
}

struct refusals *refusals_create(const struct core *core, struct refusal_hooks hooks)
{
	struct refusals *refusals = xmalloc(sizeof(*refusals));

	*refusals = (struct refusals){ .core = core, .hooks = hooks };
	reminders_init(&refusals->rests, core->env, rest_ended);
	return refusals;
}

void refusals_clear(struct refusals *refusals)
{
	reminders_clear(&refusals->rests);
	vec_free(&refusals->ports);
}

void refusals_destroy(struct refusals *refusals)
{
	refusals_clear(refusals);
	free(refusals);
}

bool refuses_anything(const struct refusals *refusals, uint32_t port)
{
	return port < refusals->ports.count && refusals->ports.at[port].standing;
}

bool refusal_stands(const struct refusals *refusals, uint32_t port, enum refusal refusal)
{
	return port < refusals->ports.count && refusals->ports.at[port].standing & 1U << refusal;
}

bool refusal_rests(const struct refusals *refusals, uint32_t port, enum refusal refusal)
{
	return port < refusals->ports.count && refusals->ports.at[port].resting & 1U << refusal;
}

bool refuses_port_info(const struct refusals *refusals, uint32_t port)
{
	return refusal_stands(refusals, port, REFUSES_PORT_READ) ||
	       refusal_stands(refusals, port, REFUSES_PORT_SETTINGS);
}

static void post_change(struct refusals *refusals, enum refusal refusal)
{
	/* These decide which trunks and switches a snapshot has. */
	if (refusal == REFUSES_PORT_READ || refusal == REFUSES_PORT_SETTINGS ||
	    refusal == REFUSES_MFT)
		agenda_request_round(refusals->core->agenda);
	agenda_note_news(refusals->core->agenda);
}

void refusal_note(struct refusals *refusals, uint32_t port, enum refusal refusal)
{
	vec_extend(&refusals->ports, port + 1);

	struct port_refusals *at_port = &refusals->ports.at[port];

	if (!at_port->resting) {
		at_port->rest_until = core_now(refusals->core) + (FIRST_REST << at_port->rests);
		if (at_port->rests < MAX_REST_DOUBLINGS)
			at_port->rests++;
		reminders_set(&refusals->rests, port, at_port->rest_until);
	}
	at_port->resting |= 1U << refusal;
	if (refusal_stands(refusals, port, refusal))
		return;
	at_port->standing |= 1U << refusal;
	post_change(refusals, refusal);
	refusals->hooks.began(refusals->hooks.context, port, refusal);
}

void refusal_end(struct refusals *refusals, uint32_t port, enum refusal refusal)
{
	if (!refusal_stands(refusals, port, refusal))
		return;

	struct port_refusals *at_port = &refusals->ports.at[port];

	at_port->standing &= ~(1U << refusal);
	at_port->resting &= ~(1U << refusal);
	if (!at_port->standing)
		at_port->rests = 0;
	post_change(refusals, refusal);
}

void refusal_lapse(struct refusals *refusals, uint32_t port, enum refusal refusal)
{
	if (!refusal_rests(refusals, port, refusal))
		refusal_end(refusals, port, refusal);
}

void refusals_void_link(struct refusals *refusals, uint32_t port)
{
	for (enum refusal refusal = REFUSES_PORT_SETTINGS; refusal < REFUSAL_LIMIT; refusal++)
		refusal_end(refusals, port, refusal);
}

void refusals_void_port(struct refusals *refusals, uint32_t port)
{
	for (enum refusal refusal = 0; refusal < REFUSAL_LIMIT; refusal++)
		refusal_end(refusals, port, refusal);
}
