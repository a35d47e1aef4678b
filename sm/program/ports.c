#include "sm/program/ports.h"

#include "sm/discovery/links.h"
#include "sm/discovery/port_reader.h"
#include "sm/program/attributes.h"
#include "sm/program/isolation.h"
#include "sm/program/lids.h"
#include "sm/program/port_info.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/role.h"
#include "sm/subnet/sender.h"

enum {
	/* Ports are set going a slice at a time, which bounds the engine's queue too. */
	PORTS_PER_SLICE = 512,
	QUEUE_DEPTH = 8192,

	LOSSES_PER_TIMEOUT_SHIFT = 4,
	MAX_TIMEOUT_SHIFT = 2,
	/* It cannot be read back, and each repeat makes the host drop its groups again. */
	REREGISTER_TIMEOUT_SHIFT = 3,
};

enum write_state {
	PORT_UNSETTLED,
	PORT_WRITING,
	PORT_SETTLED,
};

/* PortInfo and each attribute fail, and are given up, on their own. */
struct port_failures {
	struct retry port_info;
	struct retry attributes[MAX_ATTRIBUTES_PER_PORT];
};

struct port_writing {
	struct port_failures *failures; /* NULL until a Set fails */
	uint32_t tolerated;		/* the port_info_difference() that was left after a Set */
	uint8_t state;			/* enum write_state */
	uint8_t target;			/* enum port_target */
	bool reregistered;		/* it has been told to register with us */
	bool awaited;			/* the round waits for it to be Active */
};

struct ports {
	const struct core *core;
	struct program *program;
	struct assigned *assigned;
	VEC(struct port_writing) ports; /* by port index */
	struct mad_client client;
	struct timer feeder;
	uint32_t next_port; /* for the feeder to look at; NONE when all have been */
};

static struct port_writing *writing_of(struct ports *ports, uint32_t port)
{
	vec_extend(&ports->ports, port_count(ports->core));
	return &ports->ports.at[port];
}

static struct port_reader *reader_of(const struct ports *ports)
{
	return ports->program->discovery->reader;
}

static void change_state(struct ports *ports, uint32_t port, enum write_state state)
{
	struct port_writing *writing = writing_of(ports, port);

	writing->state = state;
	if (state == PORT_SETTLED)
		agenda_release(ports->core->agenda, &writing->awaited);
}

static void unsettle(struct ports *ports, uint32_t port)
{
	if (port != NONE && writing_of(ports, port)->state == PORT_SETTLED)
		change_state(ports, port, PORT_UNSETTLED);
}

static const struct port_failures *failures_of(struct ports *ports, uint32_t port)
{
	static const struct port_failures none;
	const struct port_failures *failures = writing_of(ports, port)->failures;

	return failures ? failures : &none;
}

static void restart_retries(struct port_writing *writing)
{
	if (!writing->failures)
		return;
	retry_restart(&writing->failures->port_info);
	for (unsigned row = 0; row < attributes_count(); row++)
		retry_restart(&writing->failures->attributes[row]);
}

static void send_set(struct ports *ports, uint32_t port, struct mad_request *request)
{
	change_state(ports, port, PORT_WRITING);
	request->port = port;
	request->method = UMAD_METHOD_SET;
	request->priority = PRIORITY_DISCOVERY;
	request->tag = epoch_of(ports->core, port);
	sender_submit(ports->core->sender, &ports->client, request);
}

static bool may_set_port_info(const struct core *core, uint32_t port)
{
	return !refusal_stands(core->refusals, port, REFUSES_PORT_READ) &&
	       !refusal_rests(core->refusals, port, REFUSES_PORT_SETTINGS);
}

static bool must_reregister(struct ports *ports, uint32_t port)
{
	const struct core *core = ports->core;

	return !writing_of(ports, port)->reregistered && is_end_port(core, port) &&
	       subnet_capabilities(core->subnet, port) & CAP_CLIENT_REREGISTER;
}

/* A port whose Sets keep being lost may only be slow. */
static unsigned timeout_shift_for(struct ports *ports, uint32_t port)
{
	unsigned tolerance = mad_engine_tolerance(sender_engine(ports->core->sender));
	unsigned losses = failures_of(ports, port)->port_info.losses / tolerance;

	return MIN(losses / LOSSES_PER_TIMEOUT_SHIFT, MAX_TIMEOUT_SHIFT);
}

static void set_port_info(struct ports *ports, uint32_t port, enum link_state state)
{
	const struct core *core = ports->core;
	struct port_writing *writing = writing_of(ports, port);
	uint8_t wanted[SMP_DATA_SIZE];

	port_info_wanted(ports->program->port_info, core->config, port, wanted);
	if (port_info_changes_what_host_caches(core->subnet->ports.at[port].info, wanted))
		writing->reregistered = false;

	struct mad_request request = port_info_set_request(core, port, wanted);
	bool will_be_active = state == LINK_ACTIVE || port_info_state(core, port) == LINK_ACTIVE;

	wire_set(request.data, IB_PORT_STATE_F, state);
	request.timeout_shift = timeout_shift_for(ports, port);

	/* A host rejoins its groups at once, so it is told only when the routes are there. */
	if (will_be_active && writing->target == TARGET_ACTIVE && must_reregister(ports, port)) {
		wire_set(request.data, IB_PORT_CLIENT_REREG_F, 1);
		request.timeout_shift = REREGISTER_TIMEOUT_SHIFT;
	}
	reader_begin_set(reader_of(ports), port, state);
	send_set(ports, port, &request);
}

bool ports_settings_differ(struct ports *ports, const struct config *config, uint32_t port)
{
	uint32_t difference = port_info_difference(ports->program->port_info, config, port);

	return difference && difference != writing_of(ports, port)->tolerated;
}

/* Tables that were written for another number of VLs may not survive the change. */
static bool vls_will_change(struct ports *ports, uint32_t port)
{
	uint8_t wanted[SMP_DATA_SIZE];

	port_info_wanted(ports->program->port_info, ports->core->config, port, wanted);
	return wire_get(wanted, IB_PORT_OPER_VLS_F) !=
	       port_field(ports->core, port, IB_PORT_OPER_VLS_F);
}

/* A running host that only needs to hear of its new master gets one Set, not two. */
static bool settings_can_wait(struct ports *ports, uint32_t port)
{
	const struct core *core = ports->core;

	if (writing_of(ports, port)->target == TARGET_ACTIVE || !must_reregister(ports, port))
		return false;
	if (is_port0(core, port) || port == own_port(core))
		return false;
	return link_state_of(core, port) == LINK_ACTIVE && port_info_has_its_lid(core, port);
}

static void set_in_service(struct ports *ports, uint32_t port, bool in_service)
{
	struct port_assignment *assignment = &ports->assigned->ports.at[port];

	if (assignment->in_service == in_service)
		return;
	assignment->in_service = in_service;
	ports->program->events->service_changed(ports->program->context, port);
}

/*
 * What the first attribute that is behind needs, of those that go before the settings or of the
 * others. One that is refused is passed over: a link without its QoS is better than no link.
 */
static enum attribute_need next_attribute(struct ports *ports, uint32_t port, bool before_settings,
					  struct mad_request *request)
{
	struct refusals *refusals = ports->core->refusals;

	for (unsigned row = 0; row < attributes_count(); row++) {
		const struct port_attribute *attribute = attributes_row(row);
		enum refusal refusal = REFUSES_ATTRIBUTE + row;

		if (attribute->goes_before_settings != before_settings)
			continue;

		enum attribute_need need =
			attribute->next(attributes_state(ports->program->attributes, row), port,
					&failures_of(ports, port)->attributes[row], request);

		if (need == NEEDS_SET && refusal_rests(refusals, port, refusal))
			continue;
		if (need != NEEDS_NOTHING)
			return need;
		if (refusal_stands(refusals, port, refusal) &&
		    !refusal_rests(refusals, port, refusal)) {
			refusal_end(refusals, port, refusal);
			unsettle(ports, peer_of(ports->core, port)); /* it may have been kept out */
		}
	}
	return NEEDS_NOTHING;
}

/* A link that is taken down trains again, and then stays short of Active. */
static void keep_out(struct ports *ports, uint32_t port)
{
	const struct core *core = ports->core;
	bool runs = port_at(core, port)->active || link_state_of(core, port) == LINK_ACTIVE;

	set_in_service(ports, port, false);
	if (runs && may_set_port_info(core, port))
		set_port_info(ports, port, LINK_DOWN);
}

/* Sends the next Set on the way to Armed. Returns true when there is none left. */
static bool prepare(struct ports *ports, uint32_t port)
{
	const struct core *core = ports->core;
	struct mad_request request;
	enum attribute_need need = next_attribute(ports, port, true, &request);

	if (need == NEEDS_SET)
		send_set(ports, port, &request);
	if (need != NEEDS_NOTHING)
		return false;
	if (isolation_bars_link(core, port)) {
		keep_out(ports, port);
		return false;
	}

	bool may_set = may_set_port_info(core, port);
	bool must_arm = port_info_state(core, port) == LINK_INIT;

	need = next_attribute(ports, port, false, &request);
	if (may_set && ports_settings_differ(ports, core->config, port) &&
	    !settings_can_wait(ports, port)) {
		bool arm_too = must_arm && need == NEEDS_NOTHING && !vls_will_change(ports, port);

		set_port_info(ports, port, arm_too ? LINK_ARMED : LINK_NO_CHANGE);
		return false;
	}
	if (need == NEEDS_SET)
		send_set(ports, port, &request);
	if (need != NEEDS_NOTHING)
		return false;
	if (may_set && must_arm) {
		set_port_info(ports, port, LINK_ARMED);
		return false;
	}
	return true;
}

/* A host speaks as soon as it is Active, so its switch port goes first. */
static bool peer_is_ready(const struct core *core, uint32_t port)
{
	uint32_t peer = peer_of(core, port);

	if (peer == NONE)
		return true;
	if (!on_switch(core, port) && on_switch(core, peer))
		return link_state_of(core, peer) == LINK_ACTIVE;
	return link_state_of(core, peer) >= LINK_ARMED;
}

static void activate(struct ports *ports, uint32_t port)
{
	const struct core *core = ports->core;

	if (!may_set_port_info(core, port)) {
		change_state(ports, port, PORT_SETTLED);
		if (!port_info_has_its_lid(core, port))
			set_in_service(ports, port, false);
	} else if (port_info_state(core, port) == LINK_ARMED) {
		if (peer_is_ready(core, port))
			set_port_info(ports, port, LINK_ACTIVE);
	} else if (must_reregister(ports, port)) {
		set_port_info(ports, port, LINK_NO_CHANGE);
	} else {
		change_state(ports, port, PORT_SETTLED);
		refusal_end(core->refusals, port, REFUSES_PORT_SETTINGS);
		set_in_service(ports, port, is_end_port(core, port));
	}
}

static bool may_step(struct ports *ports, uint32_t port)
{
	const struct core *core = ports->core;
	const struct port_writing *writing = writing_of(ports, port);

	if (writing->state != PORT_UNSETTLED || writing->target == TARGET_NONE)
		return false;
	if (is_end_port(core, port) && !lids_is_settled(ports->program->lids, port))
		return false;
	return !reader_is_reading(reader_of(ports), port) && role_may_write(core->role);
}

static void step(struct ports *ports, uint32_t port)
{
	const struct core *core = ports->core;

	if (!may_step(ports, port) || !prepare(ports, port))
		return;

	struct port_writing *writing = writing_of(ports, port);

	/* An excluded trunk never gets a higher target, so it must get over its refusal here. */
	if (is_trunk(core, port))
		refusal_lapse(core->refusals, port, REFUSES_PORT_SETTINGS);
	if (writing->target == TARGET_ACTIVE)
		activate(ports, port);
	if (writing->state != PORT_WRITING)
		restart_retries(writing);
}

void ports_review(struct ports *ports, uint32_t port)
{
	const struct core *core = ports->core;
	uint16_t own_lid = assignment_of(core, own_port(core))->lid;

	if (is_end_port(core, port) && port_field(core, port, IB_PORT_SMLID_F) != own_lid)
		writing_of(ports, port)->reregistered = false;
	/* A switch port whose host was given up keeps its target while its link runs. */
	if (!is_attached(core, port) && link_state_of(core, port) != LINK_ACTIVE)
		ports_withdraw_target(ports, port);
	unsettle(ports, port);
	if (isolation_bars_link(core, port))
		unsettle(ports, peer_of(core, port));
	step(ports, port);
	if (peer_of(core, port) != NONE)
		step(ports, peer_of(core, port));
}

void ports_review_all(struct ports *ports)
{
	for (uint32_t port = 0; port < ports->ports.count; port++)
		unsettle(ports, port);
	agenda_request_round(ports->core->agenda);
}

static void feed_soon(struct ports *ports)
{
	bool queue_has_room = ports->client.pending + PORTS_PER_SLICE <= QUEUE_DEPTH;

	if (ports->next_port != NONE && queue_has_room && !timer_is_set(&ports->feeder))
		env_timer_start(ports->core->env, &ports->feeder, 0);
}

static void feed(struct timer *timer)
{
	struct ports *ports = container_of(timer, struct ports, feeder);
	unsigned steps = 0;

	while (steps < PORTS_PER_SLICE && ports->next_port < ports->ports.count) {
		uint32_t port = ports->next_port++;

		if (ports->ports.at[port].target && !ports_is_settled(ports, port)) {
			step(ports, port);
			steps++;
		}
	}
	if (ports->next_port < ports->ports.count) {
		feed_soon(ports);
		return;
	}
	ports->next_port = NONE;
	agenda_wake(ports->core->agenda);
}

bool ports_is_settled(struct ports *ports, uint32_t port)
{
	return writing_of(ports, port)->state == PORT_SETTLED;
}

bool ports_are_busy(const struct ports *ports)
{
	return ports->client.pending || ports->next_port != NONE;
}

enum port_target ports_target(struct ports *ports, uint32_t port)
{
	return writing_of(ports, port)->target;
}

void ports_raise_target(struct ports *ports, uint32_t port, enum port_target target)
{
	struct port_writing *writing = writing_of(ports, port);

	writing->target = MAX(writing->target, target);
	if (writing->state == PORT_SETTLED)
		return;
	ports->next_port = MIN(ports->next_port, port);
	feed_soon(ports);
}

void ports_write_record(struct ports *ports, uint32_t port, struct buffer *out)
{
	encode_u32(out, writing_of(ports, port)->tolerated);
}

void ports_adopt(struct ports *ports, uint32_t port, struct decoder *in)
{
	writing_of(ports, port)->tolerated = decode_u32(in);
}

void ports_inherit(struct ports *ports, uint32_t port)
{
	const struct core *core = ports->core;

	if (!assignment_of(core, port)->lid || !port_info_has_its_lid(core, port) ||
	    port_info_state(core, port) != LINK_ACTIVE)
		return;
	set_in_service(ports, port, true);
	ports_raise_target(ports, port, TARGET_ACTIVE);
}

void ports_await(struct ports *ports, uint32_t port)
{
	agenda_await(ports->core->agenda, &writing_of(ports, port)->awaited);
}

static void withdraw_at(struct ports *ports, uint32_t port)
{
	struct port_writing *writing = writing_of(ports, port);

	writing->target = TARGET_NONE;
	unsettle(ports, port);
	restart_retries(writing);
	agenda_release(ports->core->agenda, &writing->awaited);
}

void ports_withdraw_target(struct ports *ports, uint32_t port)
{
	withdraw_at(ports, port);
	/* The other end of a trunk would wait for this one for ever, and the round with it. */
	if (is_trunk(ports->core, port))
		withdraw_at(ports, peer_of(ports->core, port));
}

void ports_void(struct ports *ports, uint32_t port)
{
	ports_withdraw_target(ports, port);
	writing_of(ports, port)->tolerated = 0;
	writing_of(ports, port)->reregistered = false;
	set_in_service(ports, port, false);
}

void ports_reregister(struct ports *ports, uint32_t port)
{
	writing_of(ports, port)->reregistered = false;
	unsettle(ports, port);
	agenda_request_round(ports->core->agenda);
}

void ports_reregister_all(struct ports *ports)
{
	for (uint32_t port = 0; port < port_count(ports->core); port++) {
		if (is_end_port(ports->core, port)) {
			ports_withdraw_target(ports, port);
			writing_of(ports, port)->reregistered = false;
		}
	}
}

void ports_audit(struct ports *ports, uint32_t port)
{
	const struct port_writing *writing = writing_of(ports, port);

	if (writing->target != TARGET_NONE && writing->state != PORT_WRITING)
		attributes_audit(ports->program->attributes, port);
}

/* Whether all that still differs after this Set is what the device does not show. */
static bool was_complete(struct ports *ports, const struct mad_request *request)
{
	const struct core *core = ports->core;
	uint32_t port = request->port;
	uint8_t wanted[SMP_DATA_SIZE];

	if (is_end_port(core, port) && mkeys_knowledge(core->mkeys, port) != MKEY_KNOWN)
		return false;
	/* A reload may have changed what we want meanwhile. */
	memcpy(wanted, request->data, sizeof(wanted));
	port_info_apply(ports->program->port_info, core->config, port, wanted);
	return port_info_has_its_lid(core, port) && !memcmp(wanted, request->data, sizeof(wanted));
}

static void log_link_up(const struct core *core, uint32_t port)
{
	uint32_t peer = peer_of(core, port);

	/* Once for each link, and not for the thousands of a cold start. */
	if (peer == NONE || link_state_of(core, peer) == LINK_ACTIVE ||
	    !agenda_has_settled(core->agenda))
		return;
	journal_event(core->journal, LOG_NOTICE, "link up: %s to %s, %s",
		      port_name(core, port).text, port_name(core, peer).text,
		      link_rate_name(port_at(core, port)->rate).text);
}

static void port_info_accepted(struct ports *ports, const struct mad_request *request,
			       const uint8_t *info)
{
	const struct core *core = ports->core;
	uint32_t port = request->port, state = wire_get(request->data, IB_PORT_STATE_F);

	reader_end_set(reader_of(ports), request, info);
	if (request->tag != epoch_of(core, port))
		return; /* the reply has shown that the link is gone */

	struct port_writing *writing = writing_of(ports, port);

	if (wire_get(request->data, IB_PORT_CLIENT_REREG_F))
		writing->reregistered = true;
	if (was_complete(ports, request))
		writing->tolerated =
			port_info_difference(ports->program->port_info, core->config, port);
	if (state == LINK_DOWN)
		reader_read(reader_of(ports), port, PROMPTLY);
	if (state == LINK_ACTIVE)
		log_link_up(core, port);
}

/* A switch forwards without its port 0, and a running link of it can be left as it is. */
static void give_up_port_info(struct ports *ports, uint32_t port)
{
	const struct core *core = ports->core;
	uint32_t peer = peer_of(core, port);
	bool runs = link_state_of(core, port) == LINK_ACTIVE &&
		    (peer == NONE || link_state_of(core, peer) == LINK_ACTIVE);
	bool can_do_without = on_switch(core, port) && (runs || is_port0(core, port));

	if (can_do_without && port != own_port(core))
		refusal_note(core->refusals, port, REFUSES_PORT_SETTINGS);
	else
		links_give_up(ports->program->discovery->links, port, "does not take its settings");
}

/* 'row' is NONE for PortInfo. Returns the verdict, and where the failures are counted. */
static enum retry_verdict weigh(struct ports *ports, const struct mad_request *request,
				enum mad_outcome outcome, uint32_t row, struct retry **retry)
{
	const struct core *core = ports->core;
	struct port_writing *writing = writing_of(ports, request->port);
	struct attempt attempt = sender_attempt(core->sender, &ports->client, request, outcome,
						epoch_of(core, request->port));

	if (outcome == MAD_OK && !writing->failures)
		return request->tag == attempt.current_tag ? RETRY_SUCCEEDED : RETRY_STALE;
	if (!writing->failures)
		writing->failures = xcalloc(1, sizeof(*writing->failures));
	*retry = row == NONE ? &writing->failures->port_info : &writing->failures->attributes[row];
	return retry_weigh(*retry, attempt);
}

static enum retry_verdict take_port_info(struct ports *ports, const struct mad_request *request,
					 const struct mad_reply *reply)
{
	const struct core *core = ports->core;
	uint32_t port = request->port, peer = peer_of(core, port);
	enum mad_outcome outcome = reply->outcome;
	struct retry *retry = NULL;

	if (outcome == MAD_OK && !port_info_took_effect(core, request, reply->data))
		outcome = MAD_REFUSED;

	enum retry_verdict verdict = weigh(ports, request, outcome, NONE, &retry);

	if (verdict == RETRY_SUCCEEDED) {
		port_info_accepted(ports, request, reply->data);
		return verdict;
	}
	if (outcome == MAD_WAITED)
		return verdict; /* the port was read back before the pause */

	reader_end_set(reader_of(ports), request, NULL);
	/* The switch may have a new M_Key, which port 0 shows. */
	if (outcome == MAD_LOST && !is_end_port(core, port) && mkeys_in_use(core->mkeys))
		reader_read(reader_of(ports), end_port_of(core, port), PROMPTLY);
	/* The far end may not be Armed after all. */
	if (outcome == MAD_REFUSED && peer != NONE)
		reader_read(reader_of(ports), peer, PROMPTLY);
	if (verdict == RETRY_GIVE_UP &&
	    !reader_give_up_if_silent(reader_of(ports), port, retry, outcome))
		give_up_port_info(ports, port);
	return verdict;
}

static enum retry_verdict take_attribute(struct ports *ports, const struct mad_request *request,
					 const struct mad_reply *reply)
{
	const struct core *core = ports->core;
	uint32_t port = request->port, row = attributes_find(request->attribute);
	const struct port_attribute *attribute = attributes_row(row);
	void *state = attributes_state(ports->program->attributes, row);
	enum mad_outcome outcome = reply->outcome;
	struct retry *retry = NULL;

	if (outcome == MAD_OK && attribute->was_kept &&
	    !attribute->was_kept(state, request, reply->data))
		outcome = MAD_REFUSED;

	enum retry_verdict verdict = weigh(ports, request, outcome, row, &retry);

	if (verdict == RETRY_STALE) {
		reader_read(reader_of(ports), port, PROMPTLY);
		return verdict;
	}
	if (outcome != MAD_WAITED)
		attribute->written(state, request, outcome);
	if (outcome == MAD_LOST)
		reader_read(reader_of(ports), end_port_of(core, port), PROMPTLY);
	if (verdict == RETRY_GIVE_UP &&
	    !reader_give_up_if_silent(reader_of(ports), port, retry, outcome))
		refusal_note(core->refusals, port, REFUSES_ATTRIBUTE + row);
	return verdict;
}

static void set_ended(struct mad_client *client, const struct mad_request *request,
		      const struct mad_reply *reply)
{
	struct ports *ports = container_of(client, struct ports, client);
	const struct core *core = ports->core;
	uint32_t port = request->port;
	bool is_port_info = request->attribute == UMAD_SM_ATTR_PORT_INFO;
	enum retry_verdict verdict = RETRY_STALE;

	feed_soon(ports);
	if (!client->pending)
		agenda_wake(core->agenda);
	if (!can_reach(core, port) || !role_may_write(core->role)) {
		if (is_port_info && reply->outcome != MAD_WAITED)
			reader_end_set(reader_of(ports), request, NULL);
	} else if (is_port_info) {
		verdict = take_port_info(ports, request, reply);
	} else {
		verdict = take_attribute(ports, request, reply);
	}
	if (verdict == RETRY_PAUSED)
		return;
	change_state(ports, port, PORT_UNSETTLED);
	ports_review(ports, port);
}

struct ports *ports_create(struct program *program, struct assigned *assigned)
{
	struct ports *ports = xmalloc(sizeof(*ports));

	*ports = (struct ports){ .core = program->core,
				 .program = program,
				 .assigned = assigned,
				 .client.done = set_ended,
				 .feeder.fire = feed,
				 .next_port = NONE };
	return ports;
}

void ports_destroy(struct ports *ports)
{
	sender_cancel(ports->core->sender, &ports->client);
	env_timer_stop(ports->core->env, &ports->feeder);
	vec_foreach(writing, &ports->ports)
		free(writing->failures);
	vec_free(&ports->ports);
	free(ports);
}
