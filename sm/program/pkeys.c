#include "sm/program/pkeys.h"

#include "qos/partitions.h"
#include "sm/discovery/port_reader.h"
#include "sm/program/attribute.h"
#include "sm/program/held_keys.h"
#include "sm/program/isolation.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/sender.h"

struct port_pkeys {
	uint16_t *draft; /* the table that is being read; NULL if none is */
	struct retry retry;
	uint16_t draft_count;
	uint8_t epoch;
	bool assumed;	/* the table could not be read, and is taken to be as at power-on */
	bool overflows; /* an end port that lacks keys, for want of room here or at its switch */
};

struct pkeys {
	const struct core *core;
	struct program *program;
	struct assigned *assigned;
	VEC(struct port_pkeys) ports; /* by port index */
	struct mad_client reader;
};

static struct port_pkeys *pkeys_of(struct pkeys *pkeys, uint32_t port)
{
	vec_extend(&pkeys->ports, port_count(pkeys->core));
	return &pkeys->ports.at[port];
}

static struct mad_request request_for(const struct core *core, uint32_t port, unsigned block)
{
	uint32_t number = on_switch(core, port) ? port_at(core, port)->number : 0;

	return (struct mad_request){ .port = port,
				     .attribute = UMAD_SM_ATTR_PKEY_TABLE,
				     .modifier = pkey_modifier(number, block) };
}

static unsigned block_of(const struct mad_request *request)
{
	return request->modifier & UINT16_MAX;
}

/* How many entries of a table of 'count' lie in a block. */
static unsigned entries_in(unsigned block, unsigned count)
{
	unsigned first = block * PKEYS_PER_BLOCK;

	return first < count ? MIN(count - first, PKEYS_PER_BLOCK) : 0;
}

static void decode_block(uint16_t *table, unsigned count, unsigned block, const uint8_t *data)
{
	for (unsigned i = 0; i < entries_in(block, count); i++)
		table[block * PKEYS_PER_BLOCK + i] = get_be16(data + 2 * i);
}

static void read_block(struct pkeys *pkeys, uint32_t port, unsigned block)
{
	struct mad_request request = request_for(pkeys->core, port, block);

	request.method = UMAD_METHOD_GET;
	request.priority = PRIORITY_DISCOVERY;
	request.tag = pkeys_of(pkeys, port)->epoch;
	sender_submit(pkeys->core->sender, &pkeys->reader, &request);
}

static void read_table(struct pkeys *pkeys, uint32_t port)
{
	struct port_pkeys *at_port = pkeys_of(pkeys, port);

	if (at_port->draft)
		return;
	at_port->draft_count = isolation_capacity(pkeys->core, port);
	at_port->draft = xcalloc(MAX(at_port->draft_count, 1), sizeof(*at_port->draft));
	read_block(pkeys, port, 0);
}

static void read_unless_known(struct pkeys *pkeys, uint32_t port)
{
	bool worth_another_try = pkeys_of(pkeys, port)->assumed &&
				 !refusal_rests(pkeys->core->refusals, port, REFUSES_PKEYS);

	if (!assignment_of(pkeys->core, port)->pkeys || worth_another_try)
		read_table(pkeys, port);
}

static void port_read(void *state, uint32_t port)
{
	struct pkeys *pkeys = state;

	if (is_end_port(pkeys->core, port))
		read_unless_known(pkeys, port);
}

static void audit(void *state, uint32_t port)
{
	struct pkeys *pkeys = state;

	if (assignment_of(pkeys->core, port)->pkeys)
		read_table(pkeys, port);
}

static uint32_t reads_under_way(const void *state)
{
	const struct pkeys *pkeys = state;

	return pkeys->reader.pending;
}

static void forget(void *state, uint32_t port)
{
	struct pkeys *pkeys = state;
	struct port_pkeys *at_port = pkeys_of(pkeys, port);
	struct port_assignment *held = &pkeys->assigned->ports.at[port];

	free(at_port->draft);
	*at_port = (struct port_pkeys){ .epoch = at_port->epoch + 1 };
	free(held->pkeys);
	held->pkeys = NULL;
	held->pkey_count = 0;
}

/* The first 'count' entries of the draft become what the port is known to hold. */
static void take_draft(struct pkeys *pkeys, uint32_t port, unsigned count)
{
	const struct core *core = pkeys->core;
	struct program *program = pkeys->program;
	struct port_pkeys *at_port = pkeys_of(pkeys, port);
	struct port_assignment *held = &pkeys->assigned->ports.at[port];
	bool is_new = !held->pkeys;
	bool changed =
		!is_new && (count != held->pkey_count ||
			    memcmp(held->pkeys, at_port->draft, count * sizeof(uint16_t)) != 0);

	free(held->pkeys);
	held->pkeys = at_port->draft;
	held->pkey_count = count;
	at_port->draft = NULL;
	if (!at_port->assumed)
		held_keys_note(program->held_keys, port, isolation_owner(core, core->config, port));
	if (is_new && is_end_port(core, port))
		agenda_request_round(core->agenda); /* snapshots have left it out so far */
	if (changed)
		program->events->pkeys_changed(program->context, port);
	program->review(program, port);

	/* The other end of the cable has counted on more room than there is. */
	if (count < isolation_capacity(core, port) && peer_of(core, port) != NONE)
		program->review(program, peer_of(core, port));
}

static void give_up_reading(struct pkeys *pkeys, uint32_t port, enum mad_outcome outcome)
{
	struct port_pkeys *at_port = pkeys_of(pkeys, port);
	unsigned count = MAX(at_port->draft_count, 1);

	if (reader_give_up_if_silent(pkeys->program->discovery->reader, port, &at_port->retry,
				     outcome))
		return;

	/* A table that we knew stays as we knew it. */
	if (assignment_of(pkeys->core, port)->pkeys && !at_port->assumed) {
		free(at_port->draft);
		at_port->draft = NULL;
		pkeys->program->review(pkeys->program, port);
		return;
	}
	memset(at_port->draft, 0, count * sizeof(*at_port->draft));
	at_port->draft[0] = PKEY_FULL | PKEY_DEFAULT;
	at_port->assumed = true;
	refusal_note(pkeys->core->refusals, port, REFUSES_PKEYS);
	take_draft(pkeys, port, count);
}

/* 'data' is NULL if the table has turned out to end before this block. */
static void take_block(struct pkeys *pkeys, uint32_t port, unsigned block, const uint8_t *data)
{
	struct port_pkeys *at_port = pkeys_of(pkeys, port);

	if (data)
		decode_block(at_port->draft, at_port->draft_count, block, data);
	if (data && entries_in(block + 1, at_port->draft_count)) {
		read_block(pkeys, port, block + 1);
		return;
	}
	at_port->assumed = false;
	take_draft(pkeys, port, data ? at_port->draft_count : block * PKEYS_PER_BLOCK);
}

static void block_read(struct mad_client *client, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	struct pkeys *pkeys = container_of(client, struct pkeys, reader);
	struct port_reader *reader = pkeys->program->discovery->reader;
	uint32_t port = request->port;
	struct port_pkeys *at_port = pkeys_of(pkeys, port);
	unsigned block = block_of(request);

	/* Some tables are shorter than they claim. A later block that is refused twice ends one. */
	bool ends = reply->outcome == MAD_REFUSED && block && at_port->retry.refusals;
	struct attempt attempt = sender_attempt(pkeys->core->sender, client, request,
						ends ? MAD_OK : reply->outcome, at_port->epoch);

	switch (retry_weigh(&at_port->retry, attempt)) {
	case RETRY_STALE:
	case RETRY_PAUSED:
		break;
	case RETRY_SUCCEEDED:
		take_block(pkeys, port, block, ends ? NULL : reply->data);
		break;
	case RETRY_AGAIN:
		if (reply->outcome == MAD_LOST) {
			reader_suspect_route(reader, port);
			reader_read(reader, port, PROMPTLY); /* which tells if the node is silent */
		}
		read_block(pkeys, port, block);
		break;
	case RETRY_GIVE_UP:
		give_up_reading(pkeys, port, reply->outcome);
		break;
	}
	agenda_note_read(pkeys->core->agenda, reply);
}

/* A host that must give keys up keeps those that its switch port lets through. */
static bool must_know_partner(const struct core *core, uint32_t port, uint32_t partner)
{
	const struct port_assignment *held = assignment_of(core, port);
	unsigned keys = 0;

	if (partner == NONE || !on_switch(core, partner) || assignment_of(core, partner)->pkeys)
		return false;
	for (unsigned i = 0; i < held->pkey_count; i++)
		if (held->pkeys[i] & PKEY_BASE_MASK)
			keys++;
	return keys > isolation_capacity(core, partner);
}

static void note_overflow(struct pkeys *pkeys, uint32_t port, bool overflows)
{
	const struct core *core = pkeys->core;
	struct port_pkeys *at_port = pkeys_of(pkeys, port);
	struct error why;

	if (overflows == at_port->overflows)
		return;
	at_port->overflows = overflows;
	agenda_note_news(core->agenda);
	if (overflows && isolation_left_out(pkeys->program, core->config, port, &why))
		journal_event(core->journal, LOG_WARNING, "%s", why.text);
}

/* NONE if the port holds what is wanted. */
static uint32_t first_block_to_write(const struct port_assignment *held, const uint16_t *wanted)
{
	for (unsigned i = 0; i < held->pkey_count; i++)
		if (wanted[i] != held->pkeys[i])
			return i / PKEYS_PER_BLOCK;
	return NONE;
}

static enum attribute_need next(void *state, uint32_t port, UNUSED const struct retry *failures,
				struct mad_request *request)
{
	struct pkeys *pkeys = state;
	const struct core *core = pkeys->core;
	const struct port_assignment *held = assignment_of(core, port);
	uint32_t owner = isolation_owner(core, core->config, port);
	uint16_t wanted[MAX_PKEYS];

	if (owner == NONE)
		return NEEDS_NOTHING;
	read_unless_known(pkeys, port);

	uint32_t partner = isolation_partner(core, core->config, port);

	if (must_know_partner(core, port, partner)) {
		read_unless_known(pkeys, partner);
		return NEEDS_TIME;
	}
	if (pkeys_of(pkeys, port)->draft)
		return NEEDS_TIME;

	unsigned left_out = isolation_table(pkeys->program, core->config, port, wanted);
	uint32_t block = first_block_to_write(held, wanted);

	if (owner == port)
		note_overflow(pkeys, port, left_out);
	if (block == NONE)
		return NEEDS_NOTHING;
	*request = request_for(core, port, block);
	for (unsigned i = 0; i < entries_in(block, held->pkey_count); i++)
		put_be16(request->data + 2 * i, wanted[block * PKEYS_PER_BLOCK + i]);
	return NEEDS_SET;
}

static bool differs(void *state, const struct config *config, uint32_t port)
{
	struct pkeys *pkeys = state;
	const struct port_assignment *held = assignment_of(pkeys->core, port);
	uint16_t wanted[MAX_PKEYS];

	if (isolation_owner(pkeys->core, config, port) == NONE)
		return false;
	if (!held->pkeys)
		return true;
	isolation_table(pkeys->program, config, port, wanted);
	return first_block_to_write(held, wanted) != NONE;
}

/* An entry with no key is empty, whatever its membership bit says. */
static bool was_kept(void *state, const struct mad_request *request, const uint8_t *data)
{
	const struct pkeys *pkeys = state;
	unsigned count = assignment_of(pkeys->core, request->port)->pkey_count;

	for (unsigned i = 0; i < entries_in(block_of(request), count); i++) {
		uint16_t sent = get_be16(request->data + 2 * i), kept = get_be16(data + 2 * i);

		if (sent != kept && (sent | kept) & PKEY_BASE_MASK)
			return false;
	}
	return true;
}

static void written(void *state, const struct mad_request *request, enum mad_outcome outcome)
{
	struct pkeys *pkeys = state;
	struct port_assignment *held = &pkeys->assigned->ports.at[request->port];

	if (outcome != MAD_OK || !held->pkeys) {
		read_table(pkeys, request->port);
		return;
	}
	decode_block(held->pkeys, held->pkey_count, block_of(request), request->data);
	held_keys_note(pkeys->program->held_keys, request->port,
		       isolation_owner(pkeys->core, pkeys->core->config, request->port));
	pkeys->program->events->pkeys_changed(pkeys->program->context, request->port);
}

/* The empty entries at the end of a table are only counted. */
static void write_record(void *state, uint32_t port, struct buffer *out)
{
	struct pkeys *pkeys = state;
	const struct port_assignment *held = assignment_of(pkeys->core, port);
	unsigned count = pkeys_of(pkeys, port)->assumed ? 0 : held->pkey_count, used = count;

	while (used && !held->pkeys[used - 1])
		used--;
	encode_u16(out, count);
	encode_u16(out, used);
	for (unsigned i = 0; i < used; i++)
		encode_u16(out, held->pkeys[i]);
}

static bool adopt(void *state, uint32_t port, struct decoder *in)
{
	struct pkeys *pkeys = state;
	struct port_assignment *held = &pkeys->assigned->ports.at[port];
	unsigned count = decode_u16(in);
	unsigned used = decode_u16(in);

	if (!count)
		return !used;
	if (used > count || count > isolation_capacity(pkeys->core, port))
		return false;
	held->pkeys = xcalloc(count, sizeof(*held->pkeys));
	held->pkey_count = count;
	for (unsigned i = 0; i < used; i++)
		held->pkeys[i] = decode_u16(in);
	return true;
}

/* A switch has room for few keys and needs none but the default, so the log is enough for it. */
bool pkeys_describe_overflow(const void *state, struct error *alarm)
{
	const struct pkeys *pkeys = state;
	uint32_t first = NONE, count = 0;

	for (uint32_t port = 0; port < pkeys->ports.count; port++) {
		if (pkeys->ports.at[port].overflows && peer_of(pkeys->core, port) != NONE) {
			first = MIN(first, port);
			count++;
		}
	}
	if (!count || !isolation_left_out(pkeys->program, pkeys->core->config, first, alarm))
		return false;
	if (count > 1)
		error_prefix(alarm, "%u host ports are in too many partitions: ", count);
	return true;
}

static void *create(struct attribute_setup setup)
{
	struct pkeys *pkeys = xmalloc(sizeof(*pkeys));

	assert(setup.refusal == REFUSES_PKEYS);
	*pkeys = (struct pkeys){ .core = setup.program->core,
				 .program = setup.program,
				 .assigned = setup.assigned,
				 .reader.done = block_read };
	agenda_add_reader(pkeys->core->agenda, &pkeys->reader);
	return pkeys;
}

static void destroy(void *state)
{
	struct pkeys *pkeys = state;

	agenda_remove_reader(pkeys->core->agenda, &pkeys->reader);
	sender_cancel(pkeys->core->sender, &pkeys->reader);
	vec_foreach(at_port, &pkeys->ports)
		free(at_port->draft);
	vec_free(&pkeys->ports);
	free(pkeys);
}

const struct port_attribute pkey_attribute = {
	.id = UMAD_SM_ATTR_PKEY_TABLE,
	.name = "P_KeyTable",
	.refusal_text = "does not show or take its P_Keys",
	.goes_before_settings = true,
	.create = create,
	.destroy = destroy,
	.next = next,
	.port_read = port_read,
	.was_kept = was_kept,
	.written = written,
	.differs = differs,
	.audit = audit,
	.reads_under_way = reads_under_way,
	.write_record = write_record,
	.adopt = adopt,
	.forget = forget,
};
