#include "sm/manager.h"

enum {
	RUNS_IN_FLIGHT = 2 * MAD_MAX_WINDOW,
	FAILURES_TO_GIVE_UP = 5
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
	tables_of(m, node)->failures = 0;
	converge_request(m);
}

static void send_block(struct manager *m, uint32_t run_index, uint32_t block)
{
	const struct table_write *run = &m->lft.runs[run_index];
	struct mad_request request = {
		.port = node_at(m, node_of_run(m, run))->first_port,
		.attribute = UMAD_SM_ATTR_LINEAR_FT,
		.method = m->lft.plan ? UMAD_METHOD_SET : UMAD_METHOD_GET,
		.priority =
			m->lft.plan && m->sm.stats.convergences ? PRIORITY_REPAIR : PRIORITY_BULK,
		.modifier = block,
		.tag = run_index,
	};

	if (m->lft.plan)
		memcpy(request.data, plan_block(m->lft.plan, run, block - run->first_block),
		       LIDS_PER_BLOCK);
	sm_submit(&m->sm, &m->lft.client, &request);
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

	if (m->round.abandoned || !node_at(m, node)->present)
		return false;
	if (block < MIN(end, blocks_held(m, node))) {
		send_block(m, run_index, block);
		return true;
	}
	/* What a small switch cannot hold counts as written, or every plan would ask for it. */
	for (; m->lft.plan && block < end; block++)
		install(m, run->switch_index, block,
			plan_block(m->lft.plan, run, block - run->first_block));
	tables_of(m, node)->trusted |= !m->lft.plan;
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

static void start_transfer(struct manager *m, const struct plan *plan,
			   const struct table_write *runs, uint32_t count)
{
	assert(lft_is_idle(m));
	m->lft.plan = plan;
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

	for (uint32_t i = 0; i < LIDS_PER_BLOCK; i++)
		entries[i] = block * LIDS_PER_BLOCK + i <= top ? data[i] : NO_ROUTE;
	install(m, row, block, entries);
	tables_set_stale(&m->lft.installed, row, block,
			 memcmp(entries, data, sizeof(entries)) != 0);
}

/* A Set that was lost may have been applied. It is safe either way, and harmless to repeat. */
static void block_failed(struct manager *m, const struct mad_request *request,
			 enum mad_outcome outcome)
{
	uint32_t node = port_at(m, request->port)->node;

	if (!node_at(m, node)->present)
		return;
	if (++tables_of(m, node)->failures >= FAILURES_TO_GIVE_UP ||
	    port_work(m, request->port)->key.locked) {
		links_give_up(m, request->port,
			      outcome == MAD_LOST ? "does not answer for its forwarding table"
						  : "refuses its forwarding table");
		return;
	}
	if (outcome == MAD_LOST) {
		discover_suspect_path(m, request->port);
		discover_port(m, request->port, PROMPTLY); /* its M_Key may have changed */
	}
	send_block(m, request->tag, request->modifier);
}

static void block_done(struct mad_client *client, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	struct manager *m = container_of(client, struct manager, lft.client);
	uint32_t node = port_at(m, request->port)->node, block = request->modifier;

	if (!mastership_may_write(m))
		return; /* the round will never go on */
	if (reply->outcome == MAD_OK) {
		tables_of(m, node)->failures = 0;
		m->sm.stats.lft_writes += m->lft.plan != NULL;
		if (m->lft.plan)
			install(m, node_at(m, node)->switch_index, block, request->data);
		else
			install_as_read(m, node, block, reply->data);
		continue_run(m, request->tag, block + 1);
	} else {
		block_failed(m, request, reply->outcome);
	}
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

static void void_row(struct tables *tables, uint32_t row, uint32_t first_block)
{
	memset(tables_block(tables, row, first_block), NO_ROUTE,
	       (size_t)(tables->block_count - first_block) * LIDS_PER_BLOCK);
	for (uint32_t block = first_block; block < tables->block_count; block++)
		tables_set_stale(tables, row, block, true);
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
	start_transfer(m, NULL, m->lft.reads.at, m->lft.reads.count);
}

void lft_write(struct manager *m, const struct plan *plan, const struct write_stage *stage)
{
	start_transfer(m, plan, stage->writes.at, stage->writes.count);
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
}

void lft_halt(struct manager *m)
{
	mad_engine_cancel(m->sm.engine, &m->lft.client);
	mad_engine_cancel(m->sm.engine, &m->lft.auditor);
	vec_free(&m->lft.reads);
	tables_free(&m->lft.installed);
}
