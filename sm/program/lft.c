#include "sm/program/lft.h"

#include "sm/discovery/links.h"
#include "sm/discovery/port_reader.h"
#include "sm/discovery/switches.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/journal.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/role.h"
#include "sm/subnet/sender.h"

enum {
	RUNS_IN_FLIGHT = 2 * MAD_MAX_WINDOW,
	REFUSALS_BY_CHANCE = 1
};

enum transfer {
	TRANSFER_READ,
	TRANSFER_WRITE,
	TRANSFER_WIPE
};

struct switch_tables {
	struct retry retry;
	bool trusted;	/* its row of the matrix is what it holds */
	bool top_first; /* it has failed to keep a block above its top */
};

struct lft {
	const struct core *core;
	struct program *program;
	struct tables installed;
	VEC(struct switch_tables) switches; /* by switch index */
	struct mad_client client;
	struct mad_client auditor;
	uint32_t version; /* of the matrix: it changes with each block that is written */

	/* The transfer under way: each run of blocks has one SMP in flight. */
	enum transfer transfer;
	const struct table_write *runs;
	uint32_t run_count;
	uint32_t next_run;
	const struct plan *plan; /* of a write */
	VEC(struct table_write) reads;
	bool after_foreign_master;

	/* For lft_make_room(). */
	uint32_t next_switch;
	uint32_t exposed;  /* the switch whose top has risen over garbage, or NONE */
	uint16_t safe_top; /* what that was before */
	struct table_write wipe;
};

static struct switch_tables *tables_of(struct lft *lft, uint32_t node)
{
	vec_extend(&lft->switches, live_fabric(lft->core)->switches.count);
	return &lft->switches.at[node_at(lft->core, node)->switch_index];
}

struct tables *lft_installed(struct lft *lft)
{
	return &lft->installed;
}

bool lft_is_trusted(struct lft *lft, uint32_t node)
{
	return tables_of(lft, node)->trusted;
}

static uint32_t node_of_run(struct lft *lft, const struct table_write *run)
{
	return live_fabric(lft->core)->switches.at[run->switch_index];
}

/* The blocks of the matrix that fit in a switch. */
static uint32_t blocks_held(struct lft *lft, uint32_t node)
{
	return subnet_lid_limit(lft->core->subnet, node) / LIDS_PER_BLOCK + 1;
}

static uint32_t blocks_in_use(struct lft *lft, uint32_t node)
{
	uint32_t top = subnet_switch_top(lft->core->subnet, node);

	return top ? MIN(top / LIDS_PER_BLOCK + 1, blocks_held(lft, node)) : 0;
}

void lft_distrust(struct lft *lft, uint32_t node)
{
	tables_of(lft, node)->trusted = false;
	tables_of(lft, node)->retry = (struct retry){ 0 };
	agenda_request_round(lft->core->agenda);
}

uint16_t lft_top(const struct lft *lft)
{
	return tables_lid_count(&lft->installed) - 1;
}

static bool top_must_rise(struct lft *lft, uint32_t node)
{
	return subnet_switch_top(lft->core->subnet, node) <
	       MIN(lft_top(lft), subnet_lid_limit(lft->core->subnet, node));
}

static bool reaches_above_top(struct lft *lft, uint32_t node, uint32_t block)
{
	return top_must_rise(lft, node) &&
	       (block + 1) * LIDS_PER_BLOCK - 1 > subnet_switch_top(lft->core->subnet, node);
}

static void blank_above(uint8_t *entries, uint32_t block, uint32_t top)
{
	for (uint32_t i = 0; i < LIDS_PER_BLOCK; i++)
		if (block * LIDS_PER_BLOCK + i > top)
			entries[i] = NO_ROUTE;
}

/* What a write or a wipe puts in a block. */
static void contents_of(const struct lft *lft, uint32_t run_index, uint32_t block, uint8_t *entries)
{
	const struct table_write *run = &lft->runs[run_index];

	if (lft->transfer == TRANSFER_WRITE) {
		memcpy(entries, plan_block(lft->plan, run, block - run->first_block),
		       LIDS_PER_BLOCK);
		return;
	}
	memcpy(entries, tables_block(&lft->installed, run->switch_index, block), LIDS_PER_BLOCK);
	blank_above(entries, block, lft->safe_top);
}

static void send_block(struct lft *lft, uint32_t run_index, uint32_t block, uint8_t method)
{
	bool repairs = lft->transfer != TRANSFER_READ && agenda_has_settled(lft->core->agenda);
	struct mad_request request = {
		.port = node_at(lft->core, node_of_run(lft, &lft->runs[run_index]))->first_port,
		.attribute = UMAD_SM_ATTR_LINEAR_FT,
		.method = method,
		.priority = repairs ? PRIORITY_REPAIR : PRIORITY_BULK,
		.modifier = block,
		.tag = run_index,
	};

	if (method == UMAD_METHOD_SET)
		contents_of(lft, run_index, block, request.data);
	sender_submit(lft->core->sender, &lft->client, &request);
}

static void start_block(struct lft *lft, uint32_t run_index, uint32_t block)
{
	send_block(lft, run_index, block,
		   lft->transfer == TRANSFER_READ ? UMAD_METHOD_GET : UMAD_METHOD_SET);
}

static void install(struct lft *lft, uint32_t switch_index, uint32_t block, const uint8_t *entries)
{
	memcpy(tables_block(&lft->installed, switch_index, block), entries, LIDS_PER_BLOCK);
	tables_set_stale(&lft->installed, switch_index, block, false);
}

/* Goes on with a run from this block. False if it has ended. */
static bool continue_run(struct lft *lft, uint32_t run_index, uint32_t block)
{
	const struct table_write *run = &lft->runs[run_index];
	uint32_t node = node_of_run(lft, run), end = run->first_block + run->block_count;

	if (!node_at(lft->core, node)->present)
		return false;
	/* Garbage that has been exposed must be wiped, whatever becomes of the round. */
	if (agenda_round_is_abandoned(lft->core->agenda) && lft->transfer != TRANSFER_WIPE)
		return false;
	if (block < MIN(end, blocks_held(lft, node))) {
		start_block(lft, run_index, block);
		return true;
	}
	/* What a small switch cannot hold counts as written, or every plan would ask for it. */
	for (; lft->transfer == TRANSFER_WRITE && block < end; block++)
		install(lft, run->switch_index, block,
			plan_block(lft->plan, run, block - run->first_block));
	if (lft->transfer == TRANSFER_READ)
		tables_of(lft, node)->trusted = true;
	return false;
}

static void start_runs(struct lft *lft)
{
	for (; lft->client.pending < RUNS_IN_FLIGHT && lft->next_run < lft->run_count;
	     lft->next_run++)
		continue_run(lft, lft->next_run, lft->runs[lft->next_run].first_block);
	if (!lft->client.pending)
		agenda_wake(lft->core->agenda);
}

static void start_transfer(struct lft *lft, enum transfer transfer, const struct table_write *runs,
			   uint32_t count)
{
	assert(lft_is_idle(lft));
	lft->transfer = transfer;
	lft->runs = runs;
	lft->run_count = count;
	lft->next_run = 0;
	start_runs(lft);
}

/* Entries above LinearFDBTop route nothing now, but would as soon as it rises. */
static void install_as_read(struct lft *lft, uint32_t node, uint32_t block, const uint8_t *data)
{
	uint32_t row = node_at(lft->core, node)->switch_index,
		 top = subnet_switch_top(lft->core->subnet, node);
	uint8_t entries[LIDS_PER_BLOCK];

	memcpy(entries, data, sizeof(entries));
	blank_above(entries, block, top);
	install(lft, row, block, entries);
	tables_set_stale(&lft->installed, row, block, memcmp(entries, data, sizeof(entries)) != 0);
}

static void void_row(struct tables *tables, uint32_t row, uint32_t first_block)
{
	memset(tables_block(tables, row, first_block), NO_ROUTE,
	       (size_t)(tables->block_count - first_block) * LIDS_PER_BLOCK);
	for (uint32_t block = first_block; block < tables->block_count; block++)
		tables_set_stale(tables, row, block, true);
}

/* LID 0 is never routed, and a table may end in the middle of a block. */
static bool was_kept(struct lft *lft, const struct mad_request *request, const uint8_t *data)
{
	uint32_t first_lid = request->modifier * LIDS_PER_BLOCK, start = first_lid ? 0 : 1;
	uint32_t limit =
		subnet_lid_limit(lft->core->subnet, port_at(lft->core, request->port)->node);

	if (limit < first_lid + start)
		return true;

	uint32_t end = MIN(limit + 1 - first_lid, LIDS_PER_BLOCK);
	uint8_t sent[LIDS_PER_BLOCK];

	contents_of(lft, request->tag, request->modifier, sent);
	return !memcmp(sent + start, data + start, end - start);
}

bool lft_top_is_foreign(const struct core *core, uint32_t node)
{
	uint16_t top = subnet_switch_top(core->subnet, node);

	return top && (top + 1) % LIDS_PER_BLOCK && top != subnet_lid_limit(core->subnet, node);
}

static void write_back(struct lft *lft, const struct mad_request *read, const uint8_t *data)
{
	struct mad_request request = *read;

	request.method = UMAD_METHOD_SET;
	memcpy(request.data, data, LIDS_PER_BLOCK);
	lft->core->stats->lft_writes++;
	sender_submit(lft->core->sender, &lft->client, &request);
}

static void block_succeeded(struct lft *lft, const struct mad_request *request, const uint8_t *data)
{
	uint32_t node = port_at(lft->core, request->port)->node, block = request->modifier;

	if (lft->transfer == TRANSFER_READ) {
		install_as_read(lft, node, block, data);
		if (lft->after_foreign_master || lft_top_is_foreign(lft->core, node)) {
			write_back(lft, request, data);
			return;
		}
	} else {
		uint8_t sent[LIDS_PER_BLOCK];

		lft->version++;
		lft->core->stats->lft_writes++;
		contents_of(lft, request->tag, block, sent);
		install(lft, node_at(lft->core, node)->switch_index, block, sent);
	}
	continue_run(lft, request->tag, block + 1);
}

/* True if the switch's top is to blame for a block that keeps failing, and will go first. */
static bool blame_top(struct lft *lft, uint32_t node, uint32_t block)
{
	struct switch_tables *tables = tables_of(lft, node);

	if (lft->transfer != TRANSFER_WRITE || !reaches_above_top(lft, node, block))
		return false;
	if (tables->top_first)
		return agenda_round_is_abandoned(
			lft->core->agenda); /* another of its runs has found that out */
	tables->top_first = true;
	tables->retry = (struct retry){ 0 };
	journal_event(lft->core->journal, LOG_NOTICE,
		      "%s keeps no forwarding table above LinearFDBTop, so that is raised first",
		      node_name(lft->core, node).text);
	agenda_abandon_round(lft->core->agenda);
	return true;
}

/* A table that cannot be read can still be written, all of it. */
static void give_up_block(struct lft *lft, const struct mad_request *request,
			  enum mad_outcome outcome)
{
	uint32_t node = port_at(lft->core, request->port)->node;
	struct switch_tables *tables = tables_of(lft, node);

	if (reader_give_up_if_silent(lft->program->discovery->reader, request->port, &tables->retry,
				     outcome) ||
	    blame_top(lft, node, request->modifier))
		return;
	tables->retry = (struct retry){ 0 };
	if (lft->transfer != TRANSFER_READ) {
		links_give_up(lft->program->discovery->links, request->port,
			      outcome == MAD_LOST ? "does not answer for its forwarding table"
						  : "refuses its forwarding table");
		return;
	}
	journal_event(lft->core->journal, LOG_WARNING,
		      "%s does not show its forwarding table, which is written anew",
		      node_name(lft->core, node).text);
	void_row(&lft->installed, node_at(lft->core, node)->switch_index, request->modifier);
	tables->trusted = true;
}

/* A Set that was lost may have been applied. It is safe either way, and harmless to repeat. */
static void repeat_block(struct lft *lft, const struct mad_request *request,
			 enum mad_outcome outcome)
{
	uint32_t node = port_at(lft->core, request->port)->node;

	if (mkeys_knowledge(lft->core->mkeys, request->port) == MKEY_LOCKED) {
		links_give_up(lft->program->discovery->links, request->port,
			      "does not answer for its forwarding table");
		return;
	}
	if (tables_of(lft, node)->retry.refusals > REFUSALS_BY_CHANCE &&
	    blame_top(lft, node, request->modifier))
		return;
	if (outcome == MAD_LOST) {
		reader_suspect_route(lft->program->discovery->reader, request->port);
		/* Its M_Key may have changed. */
		reader_read(lft->program->discovery->reader, request->port, PROMPTLY);
	}
	start_block(lft, request->tag, request->modifier);
}

static void take_block(struct lft *lft, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	uint32_t node = port_at(lft->core, request->port)->node;
	enum mad_outcome outcome = reply->outcome;

	/* A block that was written back holds the same, whether or not that worked. */
	if (lft->transfer == TRANSFER_READ && request->method == UMAD_METHOD_SET) {
		continue_run(lft, request->tag, request->modifier + 1);
		return;
	}
	if (outcome == MAD_OK && lft->transfer != TRANSFER_READ &&
	    !was_kept(lft, request, reply->data))
		outcome = MAD_REFUSED;
	if (outcome != MAD_OK && !node_at(lft->core, node)->present)
		return;

	/* Above the top, even a faithful reply may be only an echo. */
	if (outcome == MAD_OK && request->method == UMAD_METHOD_SET &&
	    node_at(lft->core, node)->present && reaches_above_top(lft, node, request->modifier)) {
		send_block(lft, request->tag, request->modifier, UMAD_METHOD_GET);
		return;
	}
	switch (retry_weigh(
		&tables_of(lft, node)->retry,
		sender_attempt(lft->core->sender, &lft->client, request, outcome, request->tag))) {
	case RETRY_STALE:
	case RETRY_PAUSED:
		break;
	case RETRY_SUCCEEDED:
		block_succeeded(lft, request, reply->data);
		break;
	case RETRY_AGAIN:
		repeat_block(lft, request, outcome);
		break;
	case RETRY_GIVE_UP:
		give_up_block(lft, request, outcome);
		break;
	}
}

static void block_done(struct mad_client *client, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	struct lft *lft = container_of(client, struct lft, client);

	if (!role_may_write(lft->core->role))
		return; /* the round will never go on */
	take_block(lft, request, reply);
	start_runs(lft);
}

static bool must_resolve(struct lft *lft, uint32_t node)
{
	return node_at(lft->core, node)->present && !tables_of(lft, node)->trusted &&
	       lft->core->subnet->nodes.at[node].knowledge == SWITCH_SURVEYED;
}

static bool is_running(struct lft *lft, uint32_t node)
{
	return subnet_switch_top(lft->core->subnet, node) &&
	       subnet_has_link_in(lft->core->subnet, node, LINK_ACTIVE);
}

void lft_grow(struct lft *lft)
{
	uint32_t blocks = lft->core->assigned->highest_lid / LIDS_PER_BLOCK + 1;

	vec_foreach(node, &live_fabric(lft->core)->switches)
		if (must_resolve(lft, *node) && is_running(lft, *node))
			blocks = MAX(blocks, blocks_in_use(lft, *node));
	tables_grow(&lft->installed, live_fabric(lft->core)->switches.count, blocks);
}

void lft_read(struct lft *lft, bool after_foreign_master)
{
	lft->after_foreign_master = after_foreign_master;
	lft_grow(lft);
	lft->reads.count = 0;
	vec_foreach(node, &live_fabric(lft->core)->switches) {
		if (!must_resolve(lft, *node))
			continue;

		bool running = is_running(lft, *node);
		struct table_write run = { .switch_index = node_at(lft->core, *node)->switch_index,
					   .block_count = running ? blocks_in_use(lft, *node) : 0 };

		void_row(&lft->installed, run.switch_index, run.block_count);
		vec_push(&lft->reads, run);
		lft->program->events->table_reset(lft->program->context, *node, running);
	}
	lft->next_switch = 0;
	start_transfer(lft, TRANSFER_READ, lft->reads.at, lft->reads.count);
}

static void wipe_exposed(struct lft *lft)
{
	uint32_t node = lft->exposed, first = (lft->safe_top + 1) / LIDS_PER_BLOCK;
	uint32_t end = MIN(blocks_in_use(lft, node), lft->installed.block_count);

	lft->exposed = NONE;
	if (!tables_of(lft, node)->trusted || first >= end)
		return;
	lft->wipe = (struct table_write){ .switch_index = node_at(lft->core, node)->switch_index,
					  .first_block = first,
					  .block_count = end - first };
	start_transfer(lft, TRANSFER_WIPE, &lft->wipe, 1);
}

bool lft_make_room(struct lft *lft)
{
	const index_vec *switches = &live_fabric(lft->core)->switches;
	if (lft->exposed != NONE) {
		wipe_exposed(lft);
		return true;
	}
	while (lft->next_switch < switches->count) {
		uint32_t node = switches->at[lft->next_switch++];
		const struct switch_tables *tables = tables_of(lft, node);

		if (!tables->top_first || !tables->trusted || !node_at(lft->core, node)->present)
			continue;
		if (!top_must_rise(lft, node) || subnet_switch_is_idle(lft->core->subnet, node))
			continue;
		lft->exposed = node;
		lft->safe_top = subnet_switch_top(lft->core->subnet, node);
		switches_configure(lft->program->discovery->switches, node, lft_top(lft));
		return true;
	}
	return false;
}

void lft_write(struct lft *lft, const struct plan *plan, const struct write_stage *stage)
{
	lft->plan = plan;
	start_transfer(lft, TRANSFER_WRITE, stage->writes.at, stage->writes.count);
}

bool lft_is_idle(const struct lft *lft)
{
	return !lft->client.pending;
}

static void audit_block(struct lft *lft, uint32_t node, uint32_t block)
{
	struct mad_request request = {
		.port = node_at(lft->core, node)->first_port,
		.attribute = UMAD_SM_ATTR_LINEAR_FT,
		.method = UMAD_METHOD_GET,
		.priority = PRIORITY_BACKGROUND,
		.modifier = block,
		.tag = lft->version,
	};

	if (block < MIN(blocks_in_use(lft, node), lft->installed.block_count) &&
	    tables_of(lft, node)->trusted)
		sender_submit(lft->core->sender, &lft->auditor, &request);
}

void lft_audit(struct lft *lft, uint32_t node)
{
	audit_block(lft, node, 0);
}

static void block_audited(struct mad_client *client, const struct mad_request *request,
			  const struct mad_reply *reply)
{
	struct lft *lft = container_of(client, struct lft, auditor);
	uint32_t node = port_at(lft->core, request->port)->node, block = request->modifier;
	uint32_t row = node_at(lft->core, node)->switch_index;

	/* A reply that writes may have overtaken proves nothing. */
	bool comparable = reply->outcome == MAD_OK && lft_is_idle(lft) &&
			  request->tag == lft->version && tables_of(lft, node)->trusted &&
			  !tables_is_stale(&lft->installed, row, block);

	if (comparable &&
	    memcmp(reply->data, tables_block(&lft->installed, row, block), LIDS_PER_BLOCK) != 0) {
		journal_event(lft->core->journal, LOG_WARNING,
			      "drift: the forwarding table of %s has changed",
			      node_name(lft->core, node).text);
		/*
		 * What changed one table may have changed others, and the order of writes needs
		 * all.
		 */
		vec_foreach(each, &live_fabric(lft->core)->switches)
			lft_distrust(lft, *each);
		agenda_abandon_round(lft->core->agenda);
	} else if (reply->outcome != MAD_LOST) {
		audit_block(lft, node, block + 1);
	}
}

uint32_t lft_audits_under_way(const struct lft *lft)
{
	return lft->auditor.pending;
}

static bool has_stale_block(const struct tables *tables, uint32_t row)
{
	for (uint32_t block = 0; block < tables->block_count; block++)
		if (tables_is_stale(tables, row, block))
			return true;
	return false;
}

/* A row that is not wholly known is sent as one in doubt, for the successor to read. */
void lft_write_record(struct lft *lft, uint32_t node, struct buffer *out)
{
	static const uint8_t nothing[MAX_UNICAST_LID + 1];
	const struct tables *tables = &lft->installed;
	uint32_t row = node_at(lft->core, node)->switch_index;
	bool is_known = row < tables->switch_count && lft_is_trusted(lft, node) &&
			!has_stale_block(tables, row);

	encode_u8(out, is_known);
	buffer_add(out, is_known ? tables_row(tables, row) : nothing, tables_lid_count(tables));
}

void lft_prepare_adoption(struct lft *lft, uint32_t block_count)
{
	tables_grow(&lft->installed, live_fabric(lft->core)->switches.count, block_count);
}

void lft_adopt(struct lft *lft, uint32_t node, struct decoder *in)
{
	struct tables *tables = &lft->installed;
	uint32_t row = node_at(lft->core, node)->switch_index;
	bool is_known = decode_u8(in);

	tables_of(lft, node)->trusted = is_known;
	decode_bytes(in, tables_row(tables, row), tables_lid_count(tables));
	if (!is_known) {
		void_row(tables, row, 0);
		return;
	}
	for (uint32_t block = 0; block < tables->block_count; block++)
		tables_set_stale(tables, row, block, false);
}

struct lft *lft_create(struct program *program)
{
	struct lft *lft = xmalloc(sizeof(*lft));

	*lft = (struct lft){ .core = program->core,
			     .program = program,
			     .client.done = block_done,
			     .auditor.done = block_audited,
			     .exposed = NONE };
	return lft;
}

void lft_destroy(struct lft *lft)
{
	sender_cancel(lft->core->sender, &lft->client);
	sender_cancel(lft->core->sender, &lft->auditor);
	vec_free(&lft->reads);
	vec_free(&lft->switches);
	tables_free(&lft->installed);
	free(lft);
}
