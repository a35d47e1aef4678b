#include "sm/replication/link.h"

#include <sodium.h>
#include <stdalign.h>

#include "sm/replication/framing.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/sender.h"

enum {
	WINDOW = 64, /* segments */
	ROOM = 2 * WINDOW * SEGMENT_SIZE,
	/* Silence is counted in probes, not in time, so a stall of our own is blamed on nobody. */
	MAX_PROBES = 12,
	MAX_RESEND_DOUBLINGS = 3,
};

/* The callee waits longer, so on an idle link only the caller asks. */
#define CALLER_QUIET (250 * MSEC)
#define CALLEE_QUIET (350 * MSEC)
#define PROBE_INTERVAL (50 * MSEC)
#define RESEND_DELAY (20 * MSEC)

enum link_phase {
	LINK_CALLING,
	LINK_WELCOMING,
	LINK_OPEN,
	LINK_FAILED,
};

struct link {
	const struct core *core;
	enum link_phase phase;
	const char *failure;
	bool is_caller;
	struct mad_address address;
	struct greeting greeting;
	struct link_key key, sending_key, receiving_key;
	uint64_t sent_counter, received_counter;
	struct timer probe;
	unsigned probes;

	/* The bytes from 'acknowledged' on are yet to arrive. */
	struct buffer outgoing;
	size_t acknowledged;
	uint8_t lengths[WINDOW]; /* of the segments in flight, by number */
	uint32_t oldest, next;	 /* their numbers run from the one up to the other */
	size_t in_flight;	 /* in bytes */
	struct timer resend;
	unsigned resends;

	struct buffer incoming;
	uint32_t expected;
	struct timer answer;
};

static void change_phase(struct link *link, enum link_phase phase)
{
	struct env *env = link->core->env;

	link->phase = phase;
	if (phase == LINK_FAILED) {
		env_timer_stop(env, &link->probe);
		env_timer_stop(env, &link->resend);
		env_timer_stop(env, &link->answer);
	}
	agenda_wake(link->core->agenda);
}

void link_fail(struct link *link, const char *reason)
{
	if (link->failure)
		return;
	link->failure = reason;
	change_phase(link, LINK_FAILED);
}

static void greet(struct link *link)
{
	alignas(8) uint8_t mad[MAD_SIZE];

	packet_write_greeting(mad, link->is_caller ? PACKET_HELLO : PACKET_WELCOME, &link->greeting,
			      &link->key);
	sender_post(link->core->sender, &link->address, mad);
}

static void transmit(struct link *link, struct segment *segment)
{
	alignas(8) uint8_t mad[MAD_SIZE];

	segment->expected = link->expected;
	packet_write_segment(mad, link->greeting.link_id, ++link->sent_counter, segment,
			     &link->sending_key);
	sender_post(link->core->sender, &link->address, mad);
	env_timer_stop(link->core->env, &link->answer);
}

/* 'offset' is counted from the first byte that is yet to arrive. */
static void transmit_piece(struct link *link, uint32_t number, size_t offset)
{
	struct segment segment = { .number = number,
				   .wants_answer = true,
				   .length = link->lengths[number % WINDOW] };

	memcpy(segment.bytes, link->outgoing.data + link->acknowledged + offset, segment.length);
	transmit(link, &segment);
}

static size_t backlog(const struct link *link)
{
	return link->outgoing.length - link->acknowledged;
}

static void fill_window(struct link *link)
{
	while (link->next - link->oldest < WINDOW && link->in_flight < backlog(link)) {
		size_t length = MIN(backlog(link) - link->in_flight, SEGMENT_SIZE);

		link->lengths[link->next % WINDOW] = length;
		transmit_piece(link, link->next++, link->in_flight);
		link->in_flight += length;
	}
	if (link->in_flight && !timer_is_set(&link->resend))
		env_timer_start(link->core->env, &link->resend, RESEND_DELAY << link->resends);
}

static void resend_due(struct timer *timer)
{
	struct link *link = container_of(timer, struct link, resend);
	size_t offset = 0;

	for (uint32_t number = link->oldest; number != link->next; number++) {
		transmit_piece(link, number, offset);
		offset += link->lengths[number % WINDOW];
	}
	if (link->resends < MAX_RESEND_DOUBLINGS)
		link->resends++;
	fill_window(link);
}

static void answer_due(struct timer *timer)
{
	transmit(container_of(timer, struct link, answer), &(struct segment){ 0 });
}

static void probe_due(struct timer *timer)
{
	struct link *link = container_of(timer, struct link, probe);

	if (link->probes++ == MAX_PROBES) {
		link_fail(link, "does not answer");
		return;
	}
	if (link->phase == LINK_OPEN)
		transmit(link, &(struct segment){ .wants_answer = true });
	else if (link->is_caller)
		greet(link);
	env_timer_start(link->core->env, timer, PROBE_INTERVAL);
}

static void note_life(struct link *link)
{
	link->probes = 0;
	env_timer_start(link->core->env, &link->probe,
			link->is_caller ? CALLER_QUIET : CALLEE_QUIET);
}

static struct link *create(const struct core *core, enum link_phase phase)
{
	struct link *link = xmalloc(sizeof(*link));

	*link = (struct link){ .core = core,
			       .phase = phase,
			       .is_caller = phase == LINK_CALLING,
			       .probe.fire = probe_due,
			       .resend.fire = resend_due,
			       .answer.fire = answer_due };
	env_timer_start(core->env, &link->probe, PROBE_INTERVAL);
	return link;
}

static void derive_keys(struct link *link)
{
	link->sending_key = packet_link_key(&link->key, &link->greeting, link->is_caller);
	link->receiving_key = packet_link_key(&link->key, &link->greeting, !link->is_caller);
}

struct link *link_call(const struct core *core, uint64_t own_guid, uint64_t guid, uint16_t lid,
		       unsigned attempt)
{
	struct link *link = create(core, LINK_CALLING);

	link->address = sender_address(core->sender, lid);
	link->key = packet_key(core->config, attempt % packet_key_count(core->config));
	link->greeting = (struct greeting){ .caller = own_guid, .callee = guid };
	while (!link->greeting.link_id)
		env_random(core->env, &link->greeting.link_id, sizeof(link->greeting.link_id));
	env_random(core->env, link->greeting.caller_nonce, NONCE_SIZE);
	greet(link);
	return link;
}

struct link *link_accept(const struct core *core, uint64_t own_guid,
			 const struct mad_packet *packet)
{
	struct greeting greeting;

	if (packet_kind(packet->mad) != PACKET_HELLO)
		return NULL;
	for (uint32_t i = 0; i < packet_key_count(core->config); i++) {
		struct link_key key = packet_key(core->config, i);

		if (!packet_read_greeting(packet->mad, &key, &greeting) ||
		    greeting.callee != own_guid || !greeting.link_id)
			continue;

		struct link *link = create(core, LINK_WELCOMING);

		link->address = packet->address;
		link->key = key;
		link->greeting = greeting;
		env_random(core->env, link->greeting.callee_nonce, NONCE_SIZE);
		derive_keys(link);
		greet(link);
		return link;
	}
	return NULL;
}

void link_destroy(struct link *link)
{
	env_timer_stop(link->core->env, &link->probe);
	env_timer_stop(link->core->env, &link->resend);
	env_timer_stop(link->core->env, &link->answer);
	buffer_free(&link->outgoing);
	buffer_free(&link->incoming);
	sodium_memzero(link, sizeof(*link));
	free(link);
}

void link_check_key(struct link *link)
{
	const struct config *config = link->core->config;

	for (uint32_t i = 0; i < packet_key_count(config); i++) {
		struct link_key key = packet_key(config, i);

		if (!sodium_memcmp(key.bytes, link->key.bytes, KEY_SIZE))
			return;
	}
	link_fail(link, "used a key that is no longer ours");
}

static void take_welcome(struct link *link, const uint8_t *mad)
{
	struct greeting greeting;

	if (!packet_read_greeting(mad, &link->key, &greeting) ||
	    memcmp(greeting.caller_nonce, link->greeting.caller_nonce, NONCE_SIZE) != 0)
		return;
	memcpy(link->greeting.callee_nonce, greeting.callee_nonce, NONCE_SIZE);
	derive_keys(link);
	note_life(link);
	change_phase(link, LINK_OPEN);
}

static void take_acknowledgement(struct link *link, uint32_t expected)
{
	bool had_room = link_has_room(link);

	if (expected == link->oldest || expected - link->oldest > link->next - link->oldest)
		return;
	for (; link->oldest != expected; link->oldest++) {
		link->acknowledged += link->lengths[link->oldest % WINDOW];
		link->in_flight -= link->lengths[link->oldest % WINDOW];
	}
	if (link->acknowledged >= backlog(link)) {
		buffer_drop_front(&link->outgoing, link->acknowledged);
		link->acknowledged = 0;
	}
	link->resends = 0;
	env_timer_stop(link->core->env, &link->resend);
	if (link_is_flushed(link) || link_has_room(link) != had_room)
		agenda_wake(link->core->agenda);
}

/* What does not fit is not acknowledged, and comes again. */
static void take_bytes(struct link *link, const struct segment *segment)
{
	if (!segment->length || segment->number != link->expected)
		return;
	if (link->incoming.length > ROOM && framing_is_ready(&link->incoming))
		return;
	link->expected++;
	buffer_add(&link->incoming, segment->bytes, segment->length);
	if (framing_is_ready(&link->incoming))
		agenda_wake(link->core->agenda);
}

static void take_segment(struct link *link, const struct mad_packet *packet)
{
	struct segment segment;
	uint64_t counter;

	if (!packet_read_segment(packet->mad, &link->receiving_key, &counter, &segment) ||
	    counter <= link->received_counter)
		return;
	link->received_counter = counter;
	if (link->phase == LINK_WELCOMING) {
		link->address = packet->address;
		change_phase(link, LINK_OPEN);
	}
	note_life(link);
	take_acknowledgement(link, segment.expected);
	take_bytes(link, &segment);

	/* One answer does for all that comes in this turn of the loop. */
	if (segment.wants_answer && !timer_is_set(&link->answer))
		env_timer_start(link->core->env, &link->answer, 0);
	fill_window(link);
}

void link_receive(struct link *link, const struct mad_packet *packet)
{
	enum packet_kind kind = packet_kind(packet->mad);

	if (kind == PACKET_HELLO && link->phase == LINK_WELCOMING)
		greet(link);
	else if (kind == PACKET_WELCOME && link->phase == LINK_CALLING)
		take_welcome(link, packet->mad);
	else if (kind == PACKET_SEGMENT && (link->phase == LINK_WELCOMING || link_is_open(link)))
		take_segment(link, packet);
}

void link_send(struct link *link, struct buffer *message)
{
	if (message->length > MAX_MESSAGE_SIZE)
		link_fail(link, "cannot be sent so much");
	if (link_is_open(link)) {
		framing_append(&link->outgoing, message);
		fill_window(link);
	}
	buffer_free(message);
}

bool link_take(struct link *link, struct buffer *message)
{
	if (!link_is_open(link))
		return false;

	enum framing_result result = framing_take(&link->incoming, message);

	if (result == FRAMING_NONSENSE)
		link_fail(link, "sent nonsense");
	return result == FRAMING_WHOLE;
}

bool link_has_room(const struct link *link)
{
	return backlog(link) < ROOM;
}

bool link_is_flushed(const struct link *link)
{
	return !backlog(link);
}

uint32_t link_id(const struct link *link)
{
	return link->greeting.link_id;
}

bool link_is_caller(const struct link *link)
{
	return link->is_caller;
}

bool link_is_open(const struct link *link)
{
	return link->phase == LINK_OPEN;
}

uint64_t link_guid(const struct link *link)
{
	return link->is_caller ? link->greeting.callee : link->greeting.caller;
}

uint16_t link_lid(const struct link *link)
{
	return link->address.lid;
}

const char *link_failure(const struct link *link)
{
	return link->failure;
}
