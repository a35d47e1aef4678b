#include "qos/plain.h"
#include "sm/manager.h"
#include "util/hash.h"

enum {
	SL2VL_ALL_INPUTS = 1 << 17,
	SL2VL_SIZE = SL_COUNT / 2,
	OPTIMIZED_PATIENCE = 2,
	/* The link waits for its tables, so one that is never answered is soon given up. */
	WRITE_ATTEMPTS = 2,
	ENTRIES_PER_BLOCK = 32,
	FIRST_LOW_BLOCK = 1,
	FIRST_HIGH_BLOCK = 3,
};

static bool is_configured(const struct compiled_lanes *lanes, enum lane_table table)
{
	return table == TABLE_SL2VL ? lanes->tables.has_sl2vl : lanes->tables.has_arbitration;
}

/* The two arbitration tables make sense only together. */
static void note_disturbed(struct manager *m, enum port_role role, enum lane_table table)
{
	bool *disturbed = m->lanes.disturbed[role];

	if (table == TABLE_SL2VL)
		disturbed[TABLE_SL2VL] = true;
	else
		disturbed[TABLE_LOW] = disturbed[TABLE_HIGH] = true;
}

static bool is_written(struct manager *m, const struct compiled_lanes *lanes, enum lane_table table)
{
	return is_configured(lanes, table) || m->lanes.disturbed[lanes->shape.role][table];
}

static struct compiled_lanes *compile(struct manager *m, const struct config *config,
				      const struct port_shape *shape)
{
	vec_foreach(known, &m->lanes.compiled)
		if (known->config == config && !memcmp(&known->shape, shape, sizeof(*shape)))
			return known;

	struct compiled_lanes *new = vec_add(&m->lanes.compiled);
	struct lane_tables *tables = &new->tables;
	struct error warning = { "" };

	new->config = config;
	new->shape = *shape;
	lanes_compile(config->qos, shape, tables, &warning);
	plain_fill(shape, tables);
	new->hash[TABLE_LOW] = hash_bytes(tables->low, sizeof(tables->low));
	new->hash[TABLE_HIGH] = hash_bytes(tables->high, sizeof(tables->high));
	new->hash[TABLE_SL2VL] = hash_bytes(tables->sl2vl, sizeof(tables->sl2vl));
	if (warning.text[0] && config == m->sm.config)
		sm_log(&m->sm, LOG_WARNING, "QoS: %s", warning.text);
	return new;
}

const struct lane_tables *lane_setup_tables(struct manager *m, const struct config *config,
					    const struct port_shape *shape)
{
	return &compile(m, config, shape)->tables;
}

void lane_setup_forget(struct manager *m, const struct config *config)
{
	for (uint32_t i = m->lanes.compiled.count; i--;)
		if (m->lanes.compiled.at[i].config == config)
			vec_remove(&m->lanes.compiled, i);
}

static struct compiled_lanes *lanes_of(struct manager *m, const struct config *config,
				       uint32_t port)
{
	struct port_shape shape = subnet_port_shape(&m->sm.subnet, port);

	return compile(m, config, &shape);
}

static bool is_optimized(struct manager *m, uint32_t port)
{
	return fabric_on_switch(live_fabric(m), port) &&
	       subnet_switch_field(&m->sm.subnet, port_at(m, port)->node,
				   IB_SW_OPT_SLTOVL_MAPPING_F);
}

/* A switch has a row for each pair of ports. We write every input, so that hot-plugs need none. */
static unsigned sl2vl_rows(struct manager *m, uint32_t port, const struct compiled_lanes *lanes)
{
	bool mapped = subnet_capabilities(&m->sm.subnet, port) & CAP_SL_MAPPING ||
		      (lanes->shape.role == ROLE_SWITCH_PORT && lanes->shape.lanes > 1);

	if (!mapped)
		return 0;
	if (!fabric_on_switch(live_fabric(m), port))
		return 1;
	return fabric_node_of(live_fabric(m), port)->port_count + 1;
}

/* How many SMPs hold a table: rows or blocks. */
static unsigned parts_of(struct manager *m, uint32_t port, const struct compiled_lanes *lanes,
			 enum lane_table table)
{
	const struct port_shape *shape = &lanes->shape;

	if (subnet_is_base_port0(&m->sm.subnet, port))
		return 0;
	if (table == TABLE_SL2VL)
		return sl2vl_rows(m, port, lanes);
	if (shape->lanes == 1)
		return 0;
	return DIV_ROUND_UP(table == TABLE_LOW ? shape->low_capacity : shape->high_capacity,
			    ENTRIES_PER_BLOCK);
}

static struct mad_request request_for(struct manager *m, uint32_t port,
				      const struct lane_tables *tables, enum lane_table table,
				      unsigned part)
{
	struct mad_request request = { .port = port };
	unsigned number = fabric_on_switch(live_fabric(m), port) ? port_at(m, port)->number : 0;

	if (table == TABLE_SL2VL) {
		request.attribute = UMAD_SM_ATTR_SLVL_TABLE;
		request.modifier = sl2vl_modifier(part, number);
		for (unsigned sl = 0; sl < SL_COUNT; sl++)
			request.data[sl / 2] |= tables->sl2vl[sl] << sl2vl_shift(sl);
		return request;
	}
	request.attribute = UMAD_SM_ATTR_VL_ARB_TABLE;
	request.modifier = arbitration_modifier(
		part + (table == TABLE_LOW ? FIRST_LOW_BLOCK : FIRST_HIGH_BLOCK), number);
	memcpy(request.data,
	       (table == TABLE_LOW ? tables->low : tables->high) + part * ENTRIES_PER_BLOCK,
	       SMP_DATA_SIZE);
	return request;
}

static enum lane_table table_of(const struct mad_request *request)
{
	if (request->attribute == UMAD_SM_ATTR_SLVL_TABLE)
		return TABLE_SL2VL;
	return request->modifier < arbitration_modifier(FIRST_HIGH_BLOCK, 0) ? TABLE_LOW
									     : TABLE_HIGH;
}

static bool is_behind(struct manager *m, uint32_t port, const struct compiled_lanes *lanes,
		      enum lane_table table)
{
	const struct port_lanes *state = &port_work(m, port)->lanes;
	unsigned written = state->hash[table] == lanes->hash[table] ? state->written[table] : 0;

	return is_written(m, lanes, table) && written < parts_of(m, port, lanes, table);
}

bool lane_setup_differs(struct manager *m, const struct config *config, uint32_t port,
			uint16_t attribute)
{
	const struct compiled_lanes *lanes = lanes_of(m, config, port);

	if (attribute == UMAD_SM_ATTR_SLVL_TABLE)
		return is_behind(m, port, lanes, TABLE_SL2VL);
	return is_behind(m, port, lanes, TABLE_LOW) || is_behind(m, port, lanes, TABLE_HIGH);
}

/* Reads a table that we do not write, to see whether someone else has. The request has no tag. */
static void inspect(struct manager *m, uint32_t port, const struct compiled_lanes *lanes,
		    enum lane_table table, struct mad_client *client)
{
	if (is_written(m, lanes, table) || !parts_of(m, port, lanes, table))
		return;

	struct mad_request request = request_for(m, port, &lanes->tables, table, 0);

	request.method = UMAD_METHOD_GET;
	request.priority = client == &m->lanes.sampler ? PRIORITY_DISCOVERY : PRIORITY_BACKGROUND;
	sm_submit(&m->sm, client, &request);
}

/* A port that is past Init when we first come to it was set up by another manager. */
static void sample_if_running(struct manager *m, uint32_t port, struct compiled_lanes *lanes)
{
	struct port_lanes *state = &port_work(m, port)->lanes;
	bool was_running = !state->seen && port_link_state(m, port) > LINK_INIT;

	state->seen = true;
	if (!was_running || lanes->sampled)
		return;
	lanes->sampled = true;
	for (enum lane_table table = 0; table < TABLE_COUNT; table++)
		inspect(m, port, lanes, table, &m->lanes.sampler);
}

static enum refusal refusal_of(enum lane_table table)
{
	return table == TABLE_SL2VL ? REFUSES_SL2VL : REFUSES_ARBITRATION;
}

/* A link without its QoS is still better than no link, so a refused table is passed over. */
static bool is_due(struct manager *m, uint32_t port, const struct compiled_lanes *lanes,
		   enum lane_table table)
{
	return is_behind(m, port, lanes, table) && !refusal_rests(m, port, refusal_of(table));
}

bool lane_setup_next_write(struct manager *m, uint32_t port, struct mad_request *request)
{
	struct compiled_lanes *lanes = lanes_of(m, m->sm.config, port);
	struct port_lanes *state = &port_work(m, port)->lanes;
	enum lane_table table = 0;

	sample_if_running(m, port, lanes);
	while (table < TABLE_COUNT && !is_due(m, port, lanes, table))
		table++;
	if (table == TABLE_COUNT) {
		refusal_lapse(m, port, REFUSES_ARBITRATION);
		refusal_lapse(m, port, REFUSES_SL2VL);
		return false;
	}
	if (state->hash[table] != lanes->hash[table])
		state->written[table] = 0;
	state->hash[table] = lanes->hash[table];
	note_disturbed(m, lanes->shape.role, table);
	*request = request_for(m, port, &lanes->tables, table, state->written[table]);
	request->attempts = WRITE_ATTEMPTS;

	/* A switch that has failed the short form twice may still take the rows one by one. */
	const struct retry *retry = &port_work(m, port)->writing.retries[JOB_SL2VL];
	bool doubted = retry->refusals + retry->losses > 1;

	if (table == TABLE_SL2VL && is_optimized(m, port) && !state->written[table] && !doubted) {
		request->modifier = SL2VL_ALL_INPUTS | port_at(m, port)->number;
		request->patience = OPTIMIZED_PATIENCE;
	}
	return true;
}

void lane_setup_written(struct manager *m, const struct mad_request *request)
{
	enum lane_table table = table_of(request);
	uint16_t *written = &port_work(m, request->port)->lanes.written[table];
	bool whole = table == TABLE_SL2VL && request->modifier & SL2VL_ALL_INPUTS;

	*written = whole ? UINT16_MAX : *written + 1;
}

void lane_setup_audit(struct manager *m, uint32_t port)
{
	if (!port_work(m, port)->writing.settled)
		return;

	const struct compiled_lanes *lanes = lanes_of(m, m->sm.config, port);
	uint64_t sample = hash_mix(m->lanes.audits++);

	inspect(m, port, lanes, sample % TABLE_COUNT, &m->lanes.auditor);
	for (enum lane_table table = 0; table < TABLE_COUNT; table++) {
		unsigned parts = parts_of(m, port, lanes, table);

		if (!parts || !is_written(m, lanes, table) ||
		    refusal_stands(m, port, refusal_of(table)))
			continue;

		struct mad_request request =
			request_for(m, port, &lanes->tables, table, sample % parts);

		request.method = UMAD_METHOD_GET;
		request.priority = PRIORITY_BACKGROUND;
		request.tag = lanes->hash[table];
		sm_submit(&m->sm, &m->lanes.auditor, &request);
	}
}

/* Arbitration entries with no weight do nothing, and may lie beyond the port's table. */
bool lane_setup_reads_back(const struct mad_request *request, const uint8_t *data)
{
	if (request->attribute == UMAD_SM_ATTR_SLVL_TABLE)
		return !memcmp(request->data, data, SL2VL_SIZE);
	for (unsigned at = 0; at < SMP_DATA_SIZE; at += 2)
		if (request->data[at + 1] != data[at + 1] ||
		    (data[at + 1] && request->data[at] != data[at]))
			return false;
	return true;
}

static bool is_plain(const struct port_shape *shape, enum lane_table table, const uint8_t *data)
{
	struct arbitration_entry entries[ENTRIES_PER_BLOCK];
	uint8_t sl2vl[SL_COUNT];

	if (table == TABLE_SL2VL) {
		for (unsigned sl = 0; sl < SL_COUNT; sl++)
			sl2vl[sl] = data[sl / 2] >> sl2vl_shift(sl) & 0xf;
		return plain_sl2vl(shape, sl2vl);
	}
	memcpy(entries, data, sizeof(entries));
	if (table == TABLE_LOW)
		return plain_low(shape, entries, MIN(shape->low_capacity, ENTRIES_PER_BLOCK));
	return plain_high(shape, entries, MIN(shape->high_capacity, ENTRIES_PER_BLOCK));
}

/* A policy covers every port of a role, so one that holds a leftover speaks for the rest. */
static void look_for_leftover(struct manager *m, const struct mad_request *request,
			      const struct mad_reply *reply)
{
	struct port_shape shape = subnet_port_shape(&m->sm.subnet, request->port);
	enum lane_table table = table_of(request);

	if (reply->outcome != MAD_OK || m->lanes.disturbed[shape.role][table] ||
	    is_plain(&shape, table, reply->data))
		return;
	summary_event(m, LOG_NOTICE,
		      "QoS: %s holds %s of a policy that is no longer configured; %s ports get "
		      "plain tables",
		      port_name(m, request->port).text,
		      table == TABLE_SL2VL ? "the SL2VL table" : "the arbitration tables",
		      port_role_name(shape.role));
	note_disturbed(m, shape.role, table);
	ports_unsettle_all(m);
	converge_request(m);
}

static void sampled(struct mad_client *client, const struct mad_request *request,
		    const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, lanes.sampler);

	look_for_leftover(m, request, reply);
	converge_note_read(m, reply);
}

static void audited(struct mad_client *client, const struct mad_request *request,
		    const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, lanes.auditor);
	struct port_work *work = port_work(m, request->port);

	if (!request->tag) {
		look_for_leftover(m, request, reply);
		return;
	}
	if (reply->outcome != MAD_OK || lane_setup_reads_back(request, reply->data) ||
	    work->lanes.hash[table_of(request)] != request->tag || !work->writing.settled)
		return;
	summary_event(m, LOG_WARNING, "drift: the QoS tables of %s have changed",
		      port_name(m, request->port).text);
	work->lanes = (struct port_lanes){ 0 };
	ports_review(m, request->port);
}

void lane_setup_init(struct manager *m)
{
	m->lanes.sampler.done = sampled;
	m->lanes.auditor.done = audited;
}

void lane_setup_halt(struct manager *m)
{
	mad_engine_cancel(m->sm.engine, &m->lanes.sampler);
	mad_engine_cancel(m->sm.engine, &m->lanes.auditor);
	vec_free(&m->lanes.compiled);
}
