/*
 * Two port attributes, SL2VL and VL arbitration, which differ only in how they are laid out.
 *
 * A table that the policy does not configure is left alone, unless ports may hold an earlier
 * policy's: then they get the plain one. We know that if the policy was ours. To find another
 * manager's, we read one port of each shape that was running before we came; the audit reads all.
 */
#include "qos/plain.h"
#include "sm/program/attribute.h"
#include "sm/program/vl_plans.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/sender.h"
#include "util/hash.h"

enum {
	SL2VL_ALL_INPUTS = 1 << 17,
	SL2VL_SIZE = SL_COUNT / 2,
	ALL_INPUTS_TIMEOUT_SHIFT = 2,
	ENTRIES_PER_BLOCK = 32,
	FIRST_LOW_BLOCK = 1,
	FIRST_HIGH_BLOCK = 3,
	/* The link waits for its tables, so one that is never answered is soon given up. */
	WRITE_ATTEMPTS = 2,
	INSPECTION = 0, /* the tag of a Get of a table that we do not write */
};

/*
 * A table takes several SMPs, which we call its parts: rows of SL2VL, or blocks of arbitration.
 * Parts that change together make a section. Only arbitration has a second: its high priority.
 */
enum section {
	SECTION_MAIN,
	SECTION_HIGH,
	SECTION_COUNT,
};

struct vl_progress {
	uint32_t hash[SECTION_COUNT];	 /* of the contents that are being written */
	uint16_t written[SECTION_COUNT]; /* parts acknowledged */
	bool seen;			 /* since its link came up, or we did */
};

struct vl_table {
	const struct core *core;
	struct program *program;
	bool is_sl2vl;
	enum refusal refusal;
	VEC(struct vl_progress) ports; /* by port index */
	bool disturbed[ROLE_COUNT];    /* some policy has been written there */
	VEC(struct port_shape) sampled;
	struct mad_client sampler, auditor;
	uint32_t audits;
};

static struct vl_progress *progress_of(struct vl_table *table, uint32_t port)
{
	vec_extend(&table->ports, port_count(table->core));
	return &table->ports.at[port];
}

static const struct vl_plan *plan_for(struct vl_table *table, uint32_t port)
{
	return vl_plans_for(table->program->vl_plans, table->core->config, port);
}

static enum section section_of(const struct vl_table *table, const struct mad_request *request)
{
	if (table->is_sl2vl || request->modifier < arbitration_modifier(FIRST_HIGH_BLOCK, 0))
		return SECTION_MAIN;
	return SECTION_HIGH;
}

/* Never 0, which stands for nothing written, and tags an inspection. */
static uint32_t hash_in(const struct vl_table *table, const struct vl_plan *plan,
			enum section section)
{
	if (table->is_sl2vl)
		return plan->sl2vl_hash | 1;
	return (section == SECTION_HIGH ? plan->high_hash : plan->low_hash) | 1;
}

static bool is_ours_to_write(const struct vl_table *table, const struct vl_plan *plan)
{
	bool configured = table->is_sl2vl ? plan->tables.has_sl2vl : plan->tables.has_arbitration;

	return configured || table->disturbed[plan->shape.role];
}

/* A switch has a row for each pair of ports. We write every input, so that hot-plugs need none. */
static unsigned sl2vl_rows(const struct core *core, uint32_t port, const struct port_shape *shape)
{
	bool must_map = shape->role == ROLE_SWITCH_PORT && shape->vls > 1;

	if (!must_map && !(subnet_capabilities(core->subnet, port) & CAP_SL_MAPPING))
		return 0;
	return on_switch(core, port) ? fabric_node_of(live_fabric(core), port)->port_count + 1 : 1;
}

static unsigned low_blocks(const struct port_shape *shape)
{
	return DIV_ROUND_UP(shape->low_capacity, ENTRIES_PER_BLOCK);
}

static unsigned parts_of(const struct vl_table *table, uint32_t port, const struct vl_plan *plan)
{
	const struct port_shape *shape = &plan->shape;

	if (subnet_is_base_port0(table->core->subnet, port))
		return 0;
	if (table->is_sl2vl)
		return sl2vl_rows(table->core, port, shape);
	if (shape->vls == 1)
		return 0;
	return low_blocks(shape) + DIV_ROUND_UP(shape->high_capacity, ENTRIES_PER_BLOCK);
}

static struct mad_request request_for(const struct vl_table *table, uint32_t port,
				      const struct vl_plan *plan, unsigned part)
{
	struct mad_request request = { .port = port };
	unsigned number = on_switch(table->core, port) ? port_at(table->core, port)->number : 0;

	if (table->is_sl2vl) {
		request.attribute = UMAD_SM_ATTR_SLVL_TABLE;
		request.modifier = sl2vl_modifier(part, number);
		for (unsigned sl = 0; sl < SL_COUNT; sl++)
			request.data[sl / 2] |= plan->tables.sl2vl[sl] << sl2vl_shift(sl);
		return request;
	}

	const struct arbitration_entry *entries = plan->tables.low;
	unsigned first_block = FIRST_LOW_BLOCK;

	if (part >= low_blocks(&plan->shape)) {
		part -= low_blocks(&plan->shape);
		entries = plan->tables.high;
		first_block = FIRST_HIGH_BLOCK;
	}
	request.attribute = UMAD_SM_ATTR_VL_ARB_TABLE;
	request.modifier = arbitration_modifier(first_block + part, number);
	memcpy(request.data, entries + part * ENTRIES_PER_BLOCK, SMP_DATA_SIZE);
	return request;
}

static unsigned parts_written(struct vl_table *table, uint32_t port, const struct vl_plan *plan,
			      enum section section)
{
	const struct vl_progress *progress = progress_of(table, port);

	if (progress->hash[section] != hash_in(table, plan, section))
		return 0;
	return progress->written[section];
}

/* NONE if there is nothing to write. */
static uint32_t next_part(struct vl_table *table, uint32_t port, const struct vl_plan *plan)
{
	if (!is_ours_to_write(table, plan))
		return NONE;

	unsigned parts = parts_of(table, port, plan);
	unsigned main_parts = table->is_sl2vl ? parts : MIN(low_blocks(&plan->shape), parts);
	unsigned part = parts_written(table, port, plan, SECTION_MAIN);

	if (part >= main_parts)
		part = main_parts + parts_written(table, port, plan, SECTION_HIGH);
	return part < parts ? part : NONE;
}

static bool is_behind(struct vl_table *table, uint32_t port, const struct vl_plan *plan)
{
	return next_part(table, port, plan) != NONE;
}

static bool differs(void *state, const struct config *config, uint32_t port)
{
	struct vl_table *table = state;

	return is_behind(table, port, vl_plans_for(table->program->vl_plans, config, port));
}

static void read_part(struct vl_table *table, struct mad_client *client, struct mad_request request,
		      uint32_t tag)
{
	request.method = UMAD_METHOD_GET;
	request.priority = client == &table->sampler ? PRIORITY_DISCOVERY : PRIORITY_BACKGROUND;
	request.tag = tag;
	sender_submit(table->core->sender, client, &request);
}

/* The first row shows whether someone else has written SL2VL; or the first block of each kind. */
static void inspect(struct vl_table *table, struct mad_client *client, uint32_t port,
		    const struct vl_plan *plan)
{
	unsigned parts = parts_of(table, port, plan), first_high = low_blocks(&plan->shape);

	if (parts)
		read_part(table, client, request_for(table, port, plan, 0), INSPECTION);
	if (!table->is_sl2vl && first_high && first_high < parts)
		read_part(table, client, request_for(table, port, plan, first_high), INSPECTION);
}

/* A port that is past Init when we first come to it was set up by another manager. */
static void sample_if_running(struct vl_table *table, uint32_t port, const struct vl_plan *plan)
{
	struct vl_progress *progress = progress_of(table, port);
	bool was_running = !progress->seen && link_state_of(table->core, port) > LINK_INIT;

	progress->seen = true;
	if (!was_running || is_ours_to_write(table, plan))
		return;
	vec_foreach(shape, &table->sampled)
		if (!memcmp(shape, &plan->shape, sizeof(*shape)))
			return;
	vec_push(&table->sampled, plan->shape);
	inspect(table, &table->sampler, port, plan);
}

static bool takes_all_inputs_at_once(const struct core *core, uint32_t port)
{
	return on_switch(core, port) && subnet_switch_field(core->subnet, port_at(core, port)->node,
							    IB_SW_OPT_SLTOVL_MAPPING_F);
}

static enum attribute_need next(void *state, uint32_t port, const struct retry *failures,
				struct mad_request *request)
{
	struct vl_table *table = state;
	const struct vl_plan *plan = plan_for(table, port);
	struct vl_progress *progress = progress_of(table, port);

	sample_if_running(table, port, plan);

	uint32_t part = next_part(table, port, plan);

	if (part == NONE)
		return NEEDS_NOTHING;
	table->disturbed[plan->shape.role] = true;
	*request = request_for(table, port, plan, part);
	request->attempts = WRITE_ATTEMPTS;

	enum section section = section_of(table, request);

	progress->written[section] = parts_written(table, port, plan, section);
	progress->hash[section] = hash_in(table, plan, section);

	/* A switch that has failed the short form twice may still take the rows one by one. */
	bool short_form_fails = failures->refusals + failures->losses > 1;

	if (table->is_sl2vl && part == 0 && !short_form_fails &&
	    takes_all_inputs_at_once(table->core, port)) {
		request->modifier = SL2VL_ALL_INPUTS | port_at(table->core, port)->number;
		request->timeout_shift = ALL_INPUTS_TIMEOUT_SHIFT;
	}
	return NEEDS_SET;
}

static bool was_kept(void *state, const struct mad_request *request, const uint8_t *data)
{
	const struct vl_table *table = state;

	if (table->is_sl2vl)
		return !memcmp(request->data, data, SL2VL_SIZE);

	/* An entry with no weight does nothing, and may lie beyond the port's table. */
	for (unsigned at = 0; at < SMP_DATA_SIZE; at += 2) {
		uint8_t weight = data[at + 1];

		if (weight != request->data[at + 1] || (weight && data[at] != request->data[at]))
			return false;
	}
	return true;
}

static void written(void *state, const struct mad_request *request, enum mad_outcome outcome)
{
	struct vl_table *table = state;
	struct vl_progress *progress = progress_of(table, request->port);

	if (outcome != MAD_OK)
		return;
	if (table->is_sl2vl && request->modifier & SL2VL_ALL_INPUTS)
		progress->written[SECTION_MAIN] = UINT16_MAX;
	else
		progress->written[section_of(table, request)]++;
}

static void forget(void *state, uint32_t port)
{
	*progress_of(state, port) = (struct vl_progress){ 0 };
}

static void write_record(void *state, uint32_t port, struct buffer *out)
{
	const struct vl_progress *progress = progress_of(state, port);

	for (enum section section = 0; section < SECTION_COUNT; section++) {
		encode_u32(out, progress->hash[section]);
		encode_u16(out, progress->written[section]);
	}
}

static bool adopt(void *state, uint32_t port, struct decoder *in)
{
	struct vl_table *table = state;
	struct vl_progress *progress = progress_of(table, port);

	progress->seen = true;
	for (enum section section = 0; section < SECTION_COUNT; section++) {
		progress->hash[section] = decode_u32(in);
		progress->written[section] = decode_u16(in);
		if (progress->hash[section])
			table->disturbed[subnet_port_role(table->core->subnet, port)] = true;
	}
	return true;
}

/* Reads another part each time. */
static void audit(void *state, uint32_t port)
{
	struct vl_table *table = state;
	const struct vl_plan *plan = plan_for(table, port);
	unsigned parts = parts_of(table, port, plan);
	uint64_t draw = hash_mix(table->audits++);

	if (!parts || refusal_stands(table->core->refusals, port, table->refusal))
		return;
	if (is_ours_to_write(table, plan)) {
		struct mad_request request = request_for(table, port, plan, draw % parts);

		read_part(table, &table->auditor, request,
			  hash_in(table, plan, section_of(table, &request)));
	} else if (draw % 3 == 0) { /* one port is enough to give a leftover away */
		inspect(table, &table->auditor, port, plan);
	}
}

static uint32_t reads_under_way(const void *state)
{
	const struct vl_table *table = state;

	return table->auditor.pending;
}

static bool is_plain(const struct port_shape *shape, const struct mad_request *request,
		     const uint8_t *data)
{
	struct arbitration_entry entries[ENTRIES_PER_BLOCK];
	uint8_t sl2vl[SL_COUNT];

	if (request->attribute == UMAD_SM_ATTR_SLVL_TABLE) {
		for (unsigned sl = 0; sl < SL_COUNT; sl++)
			sl2vl[sl] = data[sl / 2] >> sl2vl_shift(sl) & 0xf;
		return plain_sl2vl(shape, sl2vl);
	}
	memcpy(entries, data, sizeof(entries));
	if (request->modifier < arbitration_modifier(FIRST_HIGH_BLOCK, 0))
		return plain_low(shape, entries, MIN(shape->low_capacity, ENTRIES_PER_BLOCK));
	return plain_high(shape, entries, MIN(shape->high_capacity, ENTRIES_PER_BLOCK));
}

/* A policy covers every port of a role, so one that holds a leftover speaks for the rest. */
static void look_for_leftover(struct vl_table *table, const struct mad_request *request,
			      const struct mad_reply *reply)
{
	const struct core *core = table->core;
	struct port_shape shape = subnet_port_shape(core->subnet, request->port);

	if (reply->outcome != MAD_OK || table->disturbed[shape.role] ||
	    is_plain(&shape, request, reply->data))
		return;
	journal_event(core->journal, LOG_NOTICE,
		      "QoS: %s holds %s of a policy that is no longer configured; %s ports get "
		      "plain tables",
		      port_name(core, request->port).text,
		      table->is_sl2vl ? "the SL2VL table" : "the arbitration tables",
		      port_role_name(shape.role));
	table->disturbed[shape.role] = true;
	table->program->review(table->program, NONE);
}

static void sampled(struct mad_client *client, const struct mad_request *request,
		    const struct mad_reply *reply)
{
	struct vl_table *table = container_of(client, struct vl_table, sampler);

	look_for_leftover(table, request, reply);
	agenda_note_read(table->core->agenda, reply);
}

static void audited(struct mad_client *client, const struct mad_request *request,
		    const struct mad_reply *reply)
{
	struct vl_table *table = container_of(client, struct vl_table, auditor);
	const struct core *core = table->core;
	uint32_t port = request->port;

	if (request->tag == INSPECTION) {
		look_for_leftover(table, request, reply);
		return;
	}
	if (reply->outcome != MAD_OK || was_kept(table, request, reply->data))
		return;
	/* A reply that Sets may have overtaken proves nothing. */
	if (progress_of(table, port)->hash[section_of(table, request)] != request->tag ||
	    is_behind(table, port, plan_for(table, port)))
		return;
	journal_event(core->journal, LOG_WARNING, "drift: the QoS tables of %s have changed",
		      port_name(core, port).text);
	agenda_note_news(core->agenda);
	progress_of(table, port)->written[section_of(table, request)] = 0;
	table->program->review(table->program, port);
}

static struct vl_table *create(struct attribute_setup setup, bool is_sl2vl)
{
	struct vl_table *table = xmalloc(sizeof(*table));

	*table = (struct vl_table){ .core = setup.program->core,
				    .program = setup.program,
				    .is_sl2vl = is_sl2vl,
				    .refusal = setup.refusal,
				    .sampler.done = sampled,
				    .auditor.done = audited };
	agenda_add_reader(table->core->agenda, &table->sampler);
	return table;
}

static void *create_sl2vl(struct attribute_setup setup)
{
	return create(setup, true);
}

static void *create_arbitration(struct attribute_setup setup)
{
	return create(setup, false);
}

static void destroy(void *state)
{
	struct vl_table *table = state;

	agenda_remove_reader(table->core->agenda, &table->sampler);
	sender_cancel(table->core->sender, &table->sampler);
	sender_cancel(table->core->sender, &table->auditor);
	vec_free(&table->ports);
	vec_free(&table->sampled);
	free(table);
}

const struct port_attribute sl2vl_attribute = {
	.id = UMAD_SM_ATTR_SLVL_TABLE,
	.name = "SLtoVLMappingTable",
	.refusal_text = "does not take its SL2VL table",
	.create = create_sl2vl,
	.destroy = destroy,
	.next = next,
	.was_kept = was_kept,
	.written = written,
	.differs = differs,
	.audit = audit,
	.reads_under_way = reads_under_way,
	.write_record = write_record,
	.adopt = adopt,
	.forget = forget,
};

const struct port_attribute arbitration_attribute = {
	.id = UMAD_SM_ATTR_VL_ARB_TABLE,
	.name = "VLArbitrationTable",
	.refusal_text = "does not take its VL arbitration table",
	.create = create_arbitration,
	.destroy = destroy,
	.next = next,
	.was_kept = was_kept,
	.written = written,
	.differs = differs,
	.audit = audit,
	.reads_under_way = reads_under_way,
	.write_record = write_record,
	.adopt = adopt,
	.forget = forget,
};
