#include "qos/partitions.h"
#include "sm/manager.h"

enum {
	MAX_PKEYS = 1024,
	NAMES_LENGTH = 100, /* after which a list of partitions is cut short */
};

static unsigned capacity_of(struct manager *m, uint32_t port)
{
	const struct node_state *node = &m->sm.subnet.nodes.at[port_at(m, port)->node];
	uint32_t capacity = fabric_is_end_port(live_fabric(m), port)
				    ? wire_get(node->info, IB_NODE_PARTITION_CAP_F)
				    : wire_get(node->switch_info, IB_SW_PARTITION_ENFORCE_CAP_F);

	return MIN(capacity, MAX_PKEYS);
}

static struct mad_request request_for(struct manager *m, uint32_t port, unsigned block)
{
	uint32_t number = fabric_on_switch(live_fabric(m), port) ? port_at(m, port)->number : 0;

	return (struct mad_request){ .port = port,
				     .attribute = UMAD_SM_ATTR_PKEY_TABLE,
				     .modifier = pkey_modifier(number, block) };
}

static unsigned block_of(const struct mad_request *request)
{
	return request->modifier & UINT16_MAX;
}

static void decode_block(uint16_t *table, unsigned count, unsigned block, const uint8_t *data)
{
	for (unsigned i = 0; i < PKEYS_PER_BLOCK && block * PKEYS_PER_BLOCK + i < count; i++)
		table[block * PKEYS_PER_BLOCK + i] = get_be16(data + 2 * i);
}

static void read_block(struct manager *m, uint32_t port, unsigned block)
{
	struct mad_request request = request_for(m, port, block);

	request.method = UMAD_METHOD_GET;
	request.priority = PRIORITY_DISCOVERY;
	request.tag = port_work(m, port)->pkeys.epoch;
	sm_submit(&m->sm, &m->pkeys.reader, &request);
}

static void read_table(struct manager *m, uint32_t port)
{
	struct port_pkeys *pkeys = &port_work(m, port)->pkeys;
	unsigned capacity = capacity_of(m, port);

	if (pkeys->in_flight)
		return;
	pkeys->in_flight = true;
	pkeys->draft_count = capacity;
	pkeys->draft = xcalloc(capacity, sizeof(*pkeys->draft));
	read_block(m, port, 0);
}

void pkeys_learn(struct manager *m, uint32_t port)
{
	bool worth_another_try =
		port_work(m, port)->pkeys.assumed && !refusal_rests(m, port, REFUSES_PKEYS);

	if (!port_state(m, port)->pkeys || worth_another_try)
		read_table(m, port);
}

void pkeys_audit(struct manager *m, uint32_t port)
{
	if (port_state(m, port)->pkeys && !port_work(m, port)->writing.in_flight)
		read_table(m, port);
}

void pkeys_void(struct manager *m, uint32_t port)
{
	struct port_pkeys *pkeys = &port_work(m, port)->pkeys;

	free(pkeys->draft);
	*pkeys = (struct port_pkeys){ .epoch = pkeys->epoch + 1 };
	free(port_state(m, port)->pkeys);
	port_state(m, port)->pkeys = NULL;
	port_state(m, port)->pkey_count = 0;
}

static uint32_t owner_of(struct manager *m, const struct config *config, uint32_t port);

static void table_read(struct manager *m, uint32_t port, unsigned count)
{
	struct port_pkeys *pkeys = &port_work(m, port)->pkeys;
	struct port_state *state = port_state(m, port);
	bool is_new = !state->pkeys;
	bool changed = is_new || count != state->pkey_count ||
		       memcmp(state->pkeys, pkeys->draft, count * sizeof(*pkeys->draft)) != 0;

	free(state->pkeys);
	state->pkeys = pkeys->draft;
	state->pkey_count = count;
	pkeys->draft = NULL;
	pkeys->in_flight = false;
	if (!pkeys->assumed)
		held_keys_note(m, port, owner_of(m, m->sm.config, port));
	if (is_new && fabric_is_end_port(live_fabric(m), port))
		converge_request(m);
	if (changed && !is_new)
		NOTIFY(m, pkeys_changed, port);
	ports_review(m, port);

	/* The other end of the cable has counted on more room than there is. */
	if (count < capacity_of(m, port) && port_at(m, port)->peer != NONE)
		ports_review(m, port_at(m, port)->peer);
}

/* A table that we knew stays as we knew it. */
static void give_up_reading(struct manager *m, uint32_t port, enum mad_outcome outcome)
{
	struct port_pkeys *pkeys = &port_work(m, port)->pkeys;
	const struct port_state *state = port_state(m, port);

	if (discover_give_up_if_silent(m, port, &pkeys->retry, outcome))
		return;
	free(pkeys->draft);
	if (state->pkeys && !pkeys->assumed) {
		pkeys->draft = NULL;
		pkeys->in_flight = false;
		ports_review(m, port);
		return;
	}

	unsigned count = MAX(pkeys->draft_count, 1);

	pkeys->draft = xcalloc(count, sizeof(*pkeys->draft));
	pkeys->draft[0] = PKEY_FULL | PKEY_DEFAULT;
	pkeys->assumed = true;
	refusal_note(m, port, REFUSES_PKEYS);
	table_read(m, port, count);
}

static void block_read(struct manager *m, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	uint32_t port = request->port;
	struct port_pkeys *pkeys = &port_work(m, port)->pkeys;
	unsigned block = block_of(request), count = pkeys->draft_count;
	enum mad_outcome outcome = reply->outcome;

	/* Some tables are shorter than they claim. A later block that is refused twice ends one. */
	bool ends = outcome == MAD_REFUSED && block && pkeys->retry.refusals;

	switch (retry_weigh(&pkeys->retry,
			    manager_attempt(m, &m->pkeys.reader, request, ends ? MAD_OK : outcome,
					    pkeys->epoch))) {
	case RETRY_STALE:
	case RETRY_PAUSED:
		break;
	case RETRY_SUCCEEDED:
		if (!ends)
			decode_block(pkeys->draft, count, block, reply->data);
		if (!ends && (block + 1) * PKEYS_PER_BLOCK < count) {
			read_block(m, port, block + 1);
			break;
		}
		pkeys->assumed = false;
		table_read(m, port, ends ? block * PKEYS_PER_BLOCK : count);
		break;
	case RETRY_AGAIN:
		if (outcome == MAD_LOST) {
			discover_suspect_path(m, port);
			discover_port(m, port, PROMPTLY); /* which tells if the node is silent */
		}
		read_block(m, port, block);
		break;
	case RETRY_GIVE_UP:
		give_up_reading(m, port, outcome);
		break;
	}
}

static void read_done(struct mad_client *client, const struct mad_request *request,
		      const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, pkeys.reader);

	block_read(m, request, reply);
	converge_note_read(m, reply);
}

/* A host that has stopped answering can still send, so its switch port must follow the policy. */
static uint32_t far_end(struct manager *m, uint32_t port)
{
	const struct port *p = port_at(m, port);
	bool still_there = p->last_peer != NONE && port_at(m, p->last_peer)->last_peer == port &&
			   port_link_state(m, port) == LINK_ACTIVE;

	return still_there ? p->last_peer : p->peer;
}

bool pkeys_enforced_at(struct manager *m, const struct config *config, uint32_t port)
{
	uint32_t peer = far_end(m, port);
	bool enforced = partitions_enforced(config->partitions) ||
			(held_keys_apply(m) && config->partitions->may_enforce);

	return enforced && peer != NONE && fabric_on_switch(live_fabric(m), port) &&
	       !fabric_on_switch(live_fabric(m), peer) && capacity_of(m, port);
}

bool pkeys_isolate(struct manager *m)
{
	const struct partition_policy *policy = m->sm.config->partitions;

	return policy->partitions.count > 1 || partitions_isolate(policy) || held_keys_apply(m);
}

static bool cannot_enforce(struct manager *m, uint32_t port)
{
	uint32_t node = port_at(m, port)->node;

	if (!pkeys_enforced_at(m, m->sm.config, port))
		return false;
	if (refusal_stands(m, port, REFUSES_PKEYS))
		return true;
	return refuses_port_info(m, port) && !port_field(m, port, IB_PORT_PART_EN_INB_F) &&
	       subnet_switch_field(&m->sm.subnet, node, IB_SW_PARTITION_ENF_INB_F);
}

bool pkeys_bar_link(struct manager *m, uint32_t port)
{
	uint32_t peer = far_end(m, port), local = m->sm.subnet.local_port;

	if (peer == NONE || port == local || peer == local)
		return false;

	bool on_switch = fabric_on_switch(live_fabric(m), port);
	uint32_t host = on_switch ? peer : port, facing = on_switch ? port : peer;

	if (fabric_on_switch(live_fabric(m), host))
		return false;
	return (refusal_stands(m, host, REFUSES_PKEYS) || cannot_enforce(m, facing)) &&
	       pkeys_isolate(m);
}

/* The end port whose keys this port's table should hold, or NONE. */
static uint32_t owner_of(struct manager *m, const struct config *config, uint32_t port)
{
	if (fabric_is_end_port(live_fabric(m), port))
		return port;
	return pkeys_enforced_at(m, config, port) ? far_end(m, port) : NONE;
}

/* The port at the other end of the cable, if its table must agree with this port's; or NONE. */
static uint32_t partner_of(struct manager *m, const struct config *config, uint32_t port)
{
	uint32_t peer = port_at(m, port)->peer;

	if (!fabric_is_end_port(live_fabric(m), port))
		return far_end(m, port);
	if (peer == NONE || !pkeys_enforced_at(m, config, peer))
		return NONE;

	uint32_t node = port_at(m, peer)->node;
	bool filters = subnet_switch_field(&m->sm.subnet, node, IB_SW_PARTITION_ENF_INB_F) ||
		       subnet_switch_field(&m->sm.subnet, node, IB_SW_PARTITION_ENF_OUTB_F);

	return filters ? peer : NONE;
}

static struct key_table table_at(struct manager *m, uint32_t port)
{
	const struct port_state *state = port_state(m, port);

	return (struct key_table){ state->pkeys,
				   state->pkeys ? state->pkey_count : capacity_of(m, port) };
}

static unsigned count_keys(struct key_table table)
{
	unsigned count = 0;

	for (unsigned i = 0; table.keys && i < table.capacity; i++)
		if (table.keys[i] & PKEY_BASE_MASK)
			count++;
	return count;
}

bool pkeys_are_known(struct manager *m, uint32_t port)
{
	if (owner_of(m, m->sm.config, port) == NONE)
		return true;
	pkeys_learn(m, port);

	uint32_t partner = partner_of(m, m->sm.config, port);

	/* A host that must give keys up keeps those that its switch port lets through. */
	if (partner != NONE && fabric_on_switch(live_fabric(m), partner) &&
	    !port_state(m, partner)->pkeys &&
	    count_keys(table_at(m, port)) > capacity_of(m, partner)) {
		pkeys_learn(m, partner);
		return false;
	}
	return !port_work(m, port)->pkeys.in_flight;
}

/* For a port that has an owner, and whose table is known. Returns how many keys do not fit. */
static unsigned wanted_table(struct manager *m, const struct config *config, uint32_t port,
			     uint16_t wanted[MAX_PKEYS])
{
	const struct port_state *state = port_state(m, port);
	uint32_t owner = owner_of(m, config, port), partner = partner_of(m, config, port);
	struct key_table facing = { NULL, MAX_PKEYS };

	if (partner != NONE)
		facing = table_at(m, partner);
	memcpy(wanted, state->pkeys, state->pkey_count * sizeof(*wanted));

	unsigned left_out = partitions_fill_table(config->partitions, live_fabric(m), owner,
						  owner == m->sm.subnet.local_port, wanted,
						  state->pkey_count, &facing);

	held_keys_keep(m, port, owner, wanted, state->pkey_count);
	return left_out;
}

static void name_missing(struct manager *m, const struct config *config, uint32_t port,
			 const uint16_t *table, struct buffer *names)
{
	index_vec missing = { 0 };
	uint32_t named = 0;

	partitions_find_missing(
		config->partitions, live_fabric(m), port, port == m->sm.subnet.local_port,
		&(struct key_table){ table, port_state(m, port)->pkey_count }, &missing);
	for (; named < missing.count && names->length < NAMES_LENGTH; named++)
		buffer_printf(names, "%s%s", named ? ", " : "",
			      config->partitions->partitions.at[missing.at[named]].name);
	if (named < missing.count)
		buffer_printf(names, " and %u more", missing.count - named);
	vec_free(&missing);
}

unsigned pkeys_left_out(struct manager *m, const struct config *config, uint32_t port,
			struct error *why)
{
	uint16_t wanted[MAX_PKEYS];
	unsigned left_out = port_state(m, port)->pkeys ? wanted_table(m, config, port, wanted) : 0;

	if (!left_out)
		return 0;

	uint32_t partner = partner_of(m, config, port);
	unsigned room = port_state(m, port)->pkey_count;
	struct label holder = text_label("it");
	struct buffer names = { 0 };

	if (partner != NONE && table_at(m, partner).capacity < room) {
		room = table_at(m, partner).capacity;
		holder = port_name(m, partner);
	}
	name_missing(m, config, port, wanted, &names);
	error_set(why,
		  "%s (0x%016" PRIx64 ") needs %u P_Keys, but %s holds %u, which leaves out %s; "
		  "take it out of %u partition%s",
		  port_name(m, port).text, port_at(m, port)->guid, room + left_out, holder.text,
		  room, buffer_text(&names), left_out, text_plural(left_out));
	buffer_free(&names);
	return left_out;
}

/* A switch has room for few keys and needs none but the default, so the log is enough for it. */
bool pkeys_describe_overflow(struct manager *m, struct error *alarm)
{
	uint32_t first = NONE, count = 0;

	for (uint32_t port = 0; port < m->ports.count; port++) {
		if (port_work(m, port)->pkeys.overflows && port_at(m, port)->peer != NONE) {
			first = MIN(first, port);
			count++;
		}
	}
	if (!count || !pkeys_left_out(m, m->sm.config, first, alarm))
		return false;
	if (count > 1)
		error_prefix(alarm, "%u host ports are in too many partitions: ", count);
	return true;
}

static void note_overflow(struct manager *m, uint32_t port, bool overflows)
{
	struct port_pkeys *pkeys = &port_work(m, port)->pkeys;
	struct error why;

	if (overflows && !pkeys->overflows && pkeys_left_out(m, m->sm.config, port, &why))
		summary_event(m, LOG_WARNING, "%s", why.text);
	pkeys->overflows = overflows;
}

bool pkeys_next_write(struct manager *m, const struct config *config, uint32_t port,
		      struct mad_request *request)
{
	const struct port_state *state = port_state(m, port);
	uint32_t owner = owner_of(m, config, port);
	unsigned count = state->pkey_count, first = 0;
	uint16_t wanted[MAX_PKEYS];

	if (owner == NONE || !state->pkeys)
		return owner != NONE; /* only a preview asks before the table is read */

	unsigned left_out = wanted_table(m, config, port, wanted);

	if (config == m->sm.config && owner == port)
		note_overflow(m, port, left_out);
	while (first < count && wanted[first] == state->pkeys[first])
		first++;
	if (first == count)
		return false;
	*request = request_for(m, port, first / PKEYS_PER_BLOCK);
	first -= first % PKEYS_PER_BLOCK;
	for (unsigned i = 0; i < PKEYS_PER_BLOCK && first + i < count; i++)
		put_be16(request->data + 2 * i, wanted[first + i]);
	return true;
}

/* An entry with no key is empty, whatever its membership bit says. */
bool pkeys_were_kept(struct manager *m, const struct mad_request *request, const uint8_t *data)
{
	unsigned first = block_of(request) * PKEYS_PER_BLOCK;
	unsigned count = port_state(m, request->port)->pkey_count;

	for (unsigned i = 0; i < PKEYS_PER_BLOCK && first + i < count; i++) {
		uint16_t sent = get_be16(request->data + 2 * i), kept = get_be16(data + 2 * i);

		if (sent != kept && (sent | kept) & PKEY_BASE_MASK)
			return false;
	}
	return true;
}

void pkeys_written(struct manager *m, const struct mad_request *request, bool succeeded)
{
	struct port_state *state = port_state(m, request->port);

	if (!succeeded || !state->pkeys) {
		read_table(m, request->port);
		return;
	}
	decode_block(state->pkeys, state->pkey_count, block_of(request), request->data);
	NOTIFY(m, pkeys_changed, request->port);
}

void pkeys_init(struct manager *m)
{
	m->pkeys.reader.done = read_done;
}

void pkeys_halt(struct manager *m)
{
	mad_engine_cancel(m->sm.engine, &m->pkeys.reader);
	vec_foreach(work, &m->ports) {
		free(work->pkeys.draft);
		work->pkeys.draft = NULL;
	}
}
