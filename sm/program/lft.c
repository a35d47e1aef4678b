#include "sm/manager.h"

enum {
	RUNS_IN_FLIGHT = 2 * MAD_MAX_WINDOW,
	REFUSALS_BY_CHANCE = 1
};

static struct switch_tables *tables_of(struct manager *m, uint32_t node)
{
	return &node_work(m, node)->tables;
}

static uint32_t node_of_run(struct manager *m, const struct table_write *run)
{
	return live_fabric(m)->switches.at[run->switch_index];
}

/* The blocks of the matrix that fit in a switch. */
static uint32_t blocks_held(struct manager *m, uint32_t node)
{
	return switch_lid_limit(m, node) / LIDS_PER_BLOCK + 1;
}

static uint32_t blocks_in_use(struct manager *m, uint32_t node)
{
	uint32_t top = switch_top(m, node);

	return top ? MIN(top / LIDS_PER_BLOCK + 1, blocks_held(m, node)) : 0;
}

void lft_distrust(struct manager *m, uint32_t node)
{
	tables_of(m, node)->trusted = false;
	tables_of(m, node)->retry = (struct retry){ 0 };
	converge_request(m);
}

uint16_t lft_top(const struct manager *m)
{
	return tables_lid_count(&m->lft.installed) - 1;
}

static bool top_must_rise(struct manager *m, uint32_t node)
{
	return switch_top(m, node) < MIN(lft_top(m), switch_lid_limit(m, node));
}

static bool reaches_above_top(struct manager *m, uint32_t node, uint32_t block)
{
	return top_must_rise(m, node) && (block + 1) * LIDS_PER_BLOCK - 1 > switch_top(m, node);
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

static void send_block(struct manager *m, uint32_t run_index, uint32_t block, uint8_t method)
{
	bool repairs = m->lft.transfer != TRANSFER_READ && m->sm.stats.convergences;
	struct mad_request request = {
		.port = node_at(m, node_of_run(m, &m->lft.runs[run_index]))->first_port,
		.attribute = UMAD_SM_ATTR_LINEAR_FT,
		.method = method,
		.priority = repairs ? PRIORITY_REPAIR : PRIORITY_BULK,
		.modifier = block,
		.tag = run_index,
	};

	if (method == UMAD_METHOD_SET)
		contents_of(&m->lft, run_index, block, request.data);
	sm_submit(&m->sm, &m->lft.client, &request);
}

static void start_block(struct manager *m, uint32_t run_index, uint32_t block)
{
	send_block(m, run_index, block,
		   m->lft.transfer == TRANSFER_READ ? UMAD_METHOD_GET : UMAD_METHOD_SET);
}

static void install(struct manager *m, uint32_t switch_index, uint32_t block,
		    const uint8_t *entries)
{
	memcpy(tables_block(&m->lft.installed, switch_index, block), entries, LIDS_PER_BLOCK);
	tables_set_stale(&m->lft.installed, switch_index, block, false);
}

/* Goes on with a run from this block. False if it has ended. */
static bool continue_run(struct manager *m, uint32_t run_index, uint32_t block)
{
	const struct table_write *run = &m->lft.runs[run_index];
	uint32_t node = node_of_run(m, run), end = run->first_block + run->block_count;

	if ((m->round.abandoned && m->lft.transfer != TRANSFER_WIPE) || !node_at(m, node)->present)
		return false;
	if (block < MIN(end, blocks_held(m, node))) {
		start_block(m, run_index, block);
		return true;
	}
	/* What a small switch cannot hold counts as written, or every plan would ask for it. */
	for (; m->lft.transfer == TRANSFER_WRITE && block < end; block++)
		install(m, run->switch_index, block,
			plan_block(m->lft.plan, run, block - run->first_block));
	tables_of(m, node)->trusted |= m->lft.transfer == TRANSFER_READ;
	return false;
}

static void start_runs(struct manager *m)
{
	struct lft *lft = &m->lft;

	for (; lft->client.pending < RUNS_IN_FLIGHT && lft->next_run < lft->run_count;
	     lft->next_run++)
		continue_run(m, lft->next_run, lft->runs[lft->next_run].first_block);
	if (!lft->client.pending)
		converge_poke(m);
}

static void start_transfer(struct manager *m, enum transfer transfer,
			   const struct table_write *runs, uint32_t count)
{
	assert(lft_is_idle(m));
	m->lft.transfer = transfer;
	m->lft.runs = runs;
	m->lft.run_count = count;
	m->lft.next_run = 0;
	start_runs(m);
}

/* Entries above LinearFDBTop route nothing now, but would as soon as it rises. */
static void install_as_read(struct manager *m, uint32_t node, uint32_t block, const uint8_t *data)
{
	uint32_t row = node_at(m, node)->switch_index, top = switch_top(m, node);
	uint8_t entries[LIDS_PER_BLOCK];

	memcpy(entries, data, sizeof(entries));
	blank_above(entries, block, top);
	install(m, row, block, entries);
	tables_set_stale(&m->lft.installed, row, block,
			 memcmp(entries, data, sizeof(entries)) != 0);
}

static void void_row(struct tables *tables, uint32_t row, uint32_t first_block)
{
	memset(tables_block(tables, row, first_block), NO_ROUTE,
	       (size_t)(tables->block_count - first_block) * LIDS_PER_BLOCK);
	for (uint32_t block = first_block; block < tables->block_count; block++)
		tables_set_stale(tables, row, block, true);
}

/* LID 0 is never routed, and a table may end in the middle of a block. */
static bool was_kept(struct manager *m, const struct mad_request *request, const uint8_t *data)
{
	uint32_t first_lid = request->modifier * LIDS_PER_BLOCK, start = first_lid ? 0 : 1;
	uint32_t limit = switch_lid_limit(m, port_at(m, request->port)->node);

	if (limit < first_lid + start)
		return true;

	uint32_t end = MIN(limit + 1 - first_lid, LIDS_PER_BLOCK);
	uint8_t sent[LIDS_PER_BLOCK];

	contents_of(&m->lft, request->tag, request->modifier, sent);
	return !memcmp(sent + start, data + start, end - start);
}

static void block_succeeded(struct manager *m, const struct mad_request *request,
			    const uint8_t *data)
{
	uint32_t node = port_at(m, request->port)->node, block = request->modifier;

	if (m->lft.transfer == TRANSFER_READ) {
		install_as_read(m, node, block, data);
	} else {
		uint8_t sent[LIDS_PER_BLOCK];

		m->sm.stats.lft_writes++;
		contents_of(&m->lft, request->tag, block, sent);
		install(m, node_at(m, node)->switch_index, block, sent);
	}
	continue_run(m, request->tag, block + 1);
}

/* True if the switch's top is to blame for a block that keeps failing, and will go first. */
static bool blame_top(struct manager *m, uint32_t node, uint32_t block)
{
	struct switch_tables *tables = tables_of(m, node);

	if (m->lft.transfer != TRANSFER_WRITE || !reaches_above_top(m, node, block))
		return false;
	if (tables->order == TOP_FIRST)
		return m->round.abandoned; /* another of its runs has found that out */
	tables->order = TOP_FIRST;
	tables->retry = (struct retry){ 0 };
	summary_event(m, LOG_NOTICE,
		      "%s keeps no forwarding table above LinearFDBTop, so that is raised first",
		      node_name(m, node).text);
	converge_abandon(m);
	return true;
}

/* A table that cannot be read can still be written, all of it. */
static void give_up_block(struct manager *m, const struct mad_request *request,
			  enum mad_outcome outcome)
{
	uint32_t node = port_at(m, request->port)->node;
	struct switch_tables *tables = tables_of(m, node);

	if (discover_give_up_if_silent(m, request->port, &tables->retry, outcome) ||
	    blame_top(m, node, request->modifier))
		return;
	tables->retry = (struct retry){ 0 };
	if (m->lft.transfer != TRANSFER_READ) {
		links_give_up(m, request->port,
			      outcome == MAD_LOST ? "does not answer for its forwarding table"
						  : "refuses its forwarding table");
		return;
	}
	summary_event(m, LOG_WARNING,
		      "%s does not show its forwarding table, which is written anew",
		      node_name(m, node).text);
	void_row(&m->lft.installed, node_at(m, node)->switch_index, request->modifier);
	tables->trusted = true;
}

/* A Set that was lost may have been applied. It is safe either way, and harmless to repeat. */
static void repeat_block(struct manager *m, const struct mad_request *request,
			 enum mad_outcome outcome)
{
	uint32_t node = port_at(m, request->port)->node;

	if (port_work(m, request->port)->key.locked) {
		links_give_up(m, request->port, "does not answer for its forwarding table");
		return;
	}
	if (tables_of(m, node)->retry.refusals > REFUSALS_BY_CHANCE &&
	    blame_top(m, node, request->modifier))
		return;
	if (outcome == MAD_LOST) {
		discover_suspect_path(m, request->port);
		discover_port(m, request->port, PROMPTLY); /* its M_Key may have changed */
	}
	start_block(m, request->tag, request->modifier);
}

static void take_block(struct manager *m, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	uint32_t node = port_at(m, request->port)->node;
	enum mad_outcome outcome = reply->outcome;

	if (outcome == MAD_OK && m->lft.transfer != TRANSFER_READ &&
	    !was_kept(m, request, reply->data))
		outcome = MAD_REFUSED;
	if (outcome != MAD_OK && !node_at(m, node)->present)
		return;

	/* Above the top, even a faithful reply may be only an echo. */
	if (outcome == MAD_OK && request->method == UMAD_METHOD_SET && node_at(m, node)->present &&
	    reaches_above_top(m, node, request->modifier)) {
		send_block(m, request->tag, request->modifier, UMAD_METHOD_GET);
		return;
	}
	switch (retry_weigh(&tables_of(m, node)->retry,
			    manager_attempt(m, &m->lft.client, request, outcome, request->tag))) {
	case RETRY_STALE:
	case RETRY_PAUSED:
		break;
	case RETRY_SUCCEEDED:
		block_succeeded(m, request, reply->data);
		break;
	case RETRY_AGAIN:
		repeat_block(m, request, outcome);
		break;
	case RETRY_GIVE_UP:
		give_up_block(m, request, outcome);
		break;
	}
}

static void block_done(struct mad_client *client, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, lft.client);

	if (!mastership_may_write(m))
		return; /* the round will never go on */
	take_block(m, request, reply);
	start_runs(m);
}

static bool must_resolve(struct manager *m, uint32_t node)
{
	return node_at(m, node)->present && !tables_of(m, node)->trusted &&
	       switch_is_surveyed(m, node);
}

static bool is_running(struct manager *m, uint32_t node)
{
	return switch_top(m, node) && switch_has_link_in(m, node, LINK_ACTIVE);
}

void lft_grow(struct manager *m)
{
	uint32_t blocks = m->lids.highest / LIDS_PER_BLOCK + 1;

	vec_foreach(node, &live_fabric(m)->switches)
		if (must_resolve(m, *node) && is_running(m, *node))
			blocks = MAX(blocks, blocks_in_use(m, *node));
	tables_grow(&m->lft.installed, live_fabric(m)->switches.count, blocks);
}

void lft_read(struct manager *m)
{
	lft_grow(m);
	m->lft.reads.count = 0;
	vec_foreach(node, &live_fabric(m)->switches) {
		if (!must_resolve(m, *node))
			continue;

		bool running = is_running(m, *node);
		struct table_write run = { .switch_index = node_at(m, *node)->switch_index,
					   .block_count = running ? blocks_in_use(m, *node) : 0 };

		void_row(&m->lft.installed, run.switch_index, run.block_count);
		vec_push(&m->lft.reads, run);
		m->round.may_rebalance |= running;
		m->round.plan_is_installed = false;
		NOTIFY(m, switch_reset, *node, running);
	}
	m->lft.next_switch = 0;
	start_transfer(m, TRANSFER_READ, m->lft.reads.at, m->lft.reads.count);
}

static void wipe_exposed(struct manager *m)
{
	struct lft *lft = &m->lft;
	uint32_t node = lft->exposed, first = (lft->safe_top + 1) / LIDS_PER_BLOCK;
	uint32_t end = MIN(blocks_in_use(m, node), lft->installed.block_count);

	lft->exposed = NONE;
	if (!tables_of(m, node)->trusted || first >= end)
		return;
	lft->wipe = (struct table_write){ .switch_index = node_at(m, node)->switch_index,
					  .first_block = first,
					  .block_count = end - first };
	start_transfer(m, TRANSFER_WIPE, &lft->wipe, 1);
}

bool lft_make_room(struct manager *m)
{
	const index_vec *switches = &live_fabric(m)->switches;
	struct lft *lft = &m->lft;

	if (lft->exposed != NONE) {
		wipe_exposed(m);
		return true;
	}
	while (lft->next_switch < switches->count) {
		uint32_t node = switches->at[lft->next_switch++];
		const struct switch_tables *tables = tables_of(m, node);

		if (tables->order != TOP_FIRST || !tables->trusted || !node_at(m, node)->present ||
		    !top_must_rise(m, node) || switch_is_idle(m, node))
			continue;
		lft->exposed = node;
		lft->safe_top = switch_top(m, node);
		switch_configure(m, node, lft_top(m));
		return true;
	}
	return false;
}

void lft_write(struct manager *m, const struct plan *plan, const struct write_stage *stage)
{
	m->lft.plan = plan;
	start_transfer(m, TRANSFER_WRITE, stage->writes.at, stage->writes.count);
}

bool lft_is_idle(const struct manager *m)
{
	return !m->lft.client.pending;
}

static void audit_block(struct manager *m, uint32_t node, uint32_t block)
{
	struct mad_request request = {
		.port = node_at(m, node)->first_port,
		.attribute = UMAD_SM_ATTR_LINEAR_FT,
		.method = UMAD_METHOD_GET,
		.priority = PRIORITY_BACKGROUND,
		.modifier = block,
		.tag = m->sm.stats.lft_writes,
	};

	if (block < MIN(blocks_in_use(m, node), m->lft.installed.block_count) &&
	    tables_of(m, node)->trusted)
		sm_submit(&m->sm, &m->lft.auditor, &request);
}

void lft_audit(struct manager *m, uint32_t node)
{
	audit_block(m, node, 0);
}

static void block_audited(struct mad_client *client, const struct mad_request *request,
			  const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, lft.auditor);
	uint32_t node = port_at(m, request->port)->node, block = request->modifier;
	uint32_t row = node_at(m, node)->switch_index;

	/* A reply that writes may have overtaken proves nothing. */
	bool comparable = reply->outcome == MAD_OK && lft_is_idle(m) &&
			  request->tag == (uint32_t)m->sm.stats.lft_writes &&
			  tables_of(m, node)->trusted &&
			  !tables_is_stale(&m->lft.installed, row, block);

	if (comparable &&
	    memcmp(reply->data, tables_block(&m->lft.installed, row, block), LIDS_PER_BLOCK) != 0) {
		summary_event(m, LOG_WARNING, "drift: the forwarding table of %s has changed",
			      node_name(m, node).text);
		/* What changed one table may have changed others, and the order of writes needs
		 * all. */
		vec_foreach(each, &live_fabric(m)->switches)
			lft_distrust(m, *each);
		converge_abandon(m);
	} else if (reply->outcome != MAD_LOST) {
		audit_block(m, node, block + 1);
	}
}

void lft_init(struct manager *m)
{
	m->lft.client.done = block_done;
	m->lft.auditor.done = block_audited;
	m->lft.exposed = NONE;
}

void lft_halt(struct manager *m)
{
	mad_engine_cancel(m->sm.engine, &m->lft.client);
	mad_engine_cancel(m->sm.engine, &m->lft.auditor);
	vec_free(&m->lft.reads);
	m->lft.exposed = NONE;
	tables_free(&m->lft.installed);
}
