#include "sm/multicast/mft_io.h"

#include "sm/sa/state.h"

enum {
	MAX_PENDING = 2 * MAD_MAX_WINDOW,
	/* Every join waits for a pass, so a silent switch is soon left to be probed instead. */
	WRITE_ATTEMPTS = 2,
	POSITION_SHIFT = 28,
	BLOCK_MASK = 0x1ff,
};

static const struct node *node_of(const struct sa *sa, const struct mft *mft)
{
	return &sa->sm->subnet.fabric.nodes.at[mft->node];
}

static void enqueue(struct mft *mft, struct mft_queue *queue)
{
	if (mft->queue)
		TAILQ_REMOVE(mft->queue, mft, link);
	if (queue)
		TAILQ_INSERT_TAIL(queue, mft, link);
	mft->queue = queue;
}

static struct mad_request request_for(const struct sa *sa, const struct mft *mft, uint32_t tile,
				      uint8_t method)
{
	return (struct mad_request){
		.port = node_of(sa, mft)->first_port,
		.modifier = tile % mft->positions << POSITION_SHIFT | tile / mft->positions,
		.tag = mft->epoch,
		.attribute = UMAD_SM_ATTR_MCAST_FT,
		.method = method,
		.priority = PRIORITY_BULK,
	};
}

static struct mft *target_of(struct sa *sa, const struct mad_request *request)
{
	return mft_of(sa, sa->sm->subnet.fabric.ports.at[request->port].node);
}

static void complain(struct sa *sa, const struct mft *mft, const struct mad_request *request,
		     const struct mad_reply *reply)
{
	struct label why = text_label("status 0x%x", reply->status);

	if (reply->outcome == MAD_LOST)
		why = text_label("it does not answer");
	else if (reply->outcome == MAD_OK)
		why = text_label("it does not keep it");
	sm_log_limited(sa->sm, &sa->mft_io.failures, LOG_WARNING,
		       "cannot %s multicast table block %u of %s: %s",
		       request->method == UMAD_METHOD_GET ? "read" : "write",
		       request->modifier & BLOCK_MASK,
		       fabric_node_name(&sa->sm->subnet.fabric, mft->node).text, why.text);
}

void mft_io_reset(struct sa *sa, uint32_t node, bool was_running)
{
	struct mft *mft = mft_of(sa, node);

	mft_forget(mft, 0);
	if (was_running)
		mft->blocks_known = DIV_ROUND_UP(mft_forwarded(sa, node), MLIDS_PER_BLOCK);
	mft->next_read = 0;
	mft->epoch++;
	mft->silent = false;
	enqueue(mft, &sa->mft_io.to_read);
}

/* The bits of an entry that stand for ports. */
static uint16_t real_ports(const struct node *node, uint32_t position)
{
	return (1 << MIN(node->port_count + 1 - position * PORTS_PER_POSITION,
			 PORTS_PER_POSITION)) -
	       1;
}

static void take_tile(struct sa *sa, struct mft *mft, uint32_t modifier, const uint8_t *data)
{
	static const uint8_t empty[SMP_DATA_SIZE];
	const struct node *node = node_of(sa, mft);
	uint32_t block = modifier & BLOCK_MASK, position = modifier >> POSITION_SHIFT;
	uint32_t first = position * PORTS_PER_POSITION;
	uint16_t real = real_ports(node, position);

	if (!mft_find_block(mft, block) && !memcmp(data, empty, sizeof(empty)))
		return;

	struct tile *tile = &mft_block(mft, block)[position];

	for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
		uint32_t offset = block * MLIDS_PER_BLOCK + i;
		uint16_t ports = offset < MLID_COUNT ? get_be16(data + 2 * i) & real : 0;

		tile->sure[i] = tile->maybe[i] = ports;
		for (; ports; ports &= ports - 1)
			trees_inherit(sa, offset, node->first_port + first + __builtin_ctz(ports));
	}
}

static void repeat(struct sa *sa, struct mad_client *client, const struct mad_request *request)
{
	struct mad_request again = *request;

	sm_submit(sa->sm, client, &again);
}

static void read_done(struct mad_client *client, const struct mad_request *request,
		      const struct mad_reply *reply)
{
	struct sa *sa = container_of(client, struct sa, mft_io.reads);
	struct mft *mft = target_of(sa, request);
	uint32_t block = request->modifier & BLOCK_MASK;
	enum retry_verdict verdict =
		retry_weigh(&mft->read_retry, (struct attempt){ sa->sm->engine, client, request,
								reply->outcome, mft->epoch });

	if (verdict == RETRY_PAUSED)
		return;

	/* All multicast waits for these reads, so a silent switch is rewritten, not asked again. */
	if (verdict == RETRY_AGAIN && reply->outcome == MAD_WAITED) {
		repeat(sa, client, request);
		return;
	}
	if (verdict == RETRY_SUCCEEDED) {
		take_tile(sa, mft, request->modifier, reply->data);
	} else if (verdict != RETRY_STALE && block < mft->blocks_known) {
		complain(sa, mft, request, reply);
		mft_forget(mft, block);
	}
	mft->reads--;
	enqueue(mft, &sa->mft_io.to_read);
	if (mft_io_read(sa))
		trees_wake(sa);
}

bool mft_io_read(struct sa *sa)
{
	struct mft_io *io = &sa->mft_io;
	struct mft *mft;

	while (io->reads.pending < MAX_PENDING && (mft = TAILQ_FIRST(&io->to_read))) {
		enqueue(mft, NULL);
		if (mft->next_read >= mft->blocks_known * mft->positions)
			continue;

		struct mad_request request =
			request_for(sa, mft, mft->next_read++, UMAD_METHOD_GET);

		sm_submit(sa->sm, &io->reads, &request);
		if (++mft->reads < sa->sm->config->pacing.device_window)
			enqueue(mft, &io->to_read);
	}
	return !io->reads.pending;
}

/* One that is not in the view yet has no place in the trees, and keeps what it holds till then. */
static bool is_writable(const struct sa *sa, const struct mft *mft)
{
	const struct fabric *planned = sa->sm->view.fabric;

	return !mft->silent && node_of(sa, mft)->present && mft->node < planned->nodes.count &&
	       planned->nodes.at[mft->node].present;
}

static uint16_t trunks_at(const struct sa *sa, const struct mft *mft, uint32_t position)
{
	const struct node *node = node_of(sa, mft);
	uint32_t first = position * PORTS_PER_POSITION;
	uint16_t trunks = 0;

	for (uint32_t bit = 0; bit < PORTS_PER_POSITION && first + bit <= node->port_count; bit++)
		if (fabric_is_trunk(&sa->sm->subnet.fabric, node->first_port + first + bit))
			trunks |= 1 << bit;
	return trunks;
}

/* Finds what this pass should write to a tile. False if nothing. */
static bool next_contents(const struct sa *sa, const struct mft *mft, uint32_t index,
			  uint16_t *contents)
{
	uint32_t block = index / mft->positions, position = index % mft->positions;
	const struct tile *tiles = mft_find_block(mft, block);
	uint16_t change = 0;

	if (!tiles || mft_tile_is_exact(&tiles[position]))
		return false;

	const struct tile *tile = &tiles[position];
	uint16_t dead_ends = mft_dead_ends(sa, mft, position);

	for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
		if (sa->mft_io.pass == MFT_PRUNE) {
			contents[i] = tile->sure[i] & tile->wanted[i];
			change |= tile->maybe[i] & ~tile->wanted[i];
			continue;
		}
		contents[i] = tile->wanted[i] & (tile->sure[i] | ~dead_ends);
		if (bit_test(sa->mft_io.blocked, block * MLIDS_PER_BLOCK + i))
			contents[i] &= tile->sure[i] | ~trunks_at(sa, mft, position);
		change |= contents[i] ^ tile->sure[i];
	}
	return change;
}

/* Sends the switch's next Set of this pass. False if there is none. */
static bool write_next(struct sa *sa, struct mft *mft)
{
	uint16_t contents[MLIDS_PER_BLOCK] = { 0 };
	uint32_t end = mft->blocks.count * mft->positions;

	while (mft->next_write < end && !next_contents(sa, mft, mft->next_write, contents))
		mft->next_write++;
	if (mft->next_write == end)
		return false;

	uint32_t index = mft->next_write++;
	struct tile *tile = &mft->blocks.at[index / mft->positions][index % mft->positions];
	struct mad_request request = request_for(sa, mft, index, UMAD_METHOD_SET);

	for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
		put_be16(request.data + 2 * i, contents[i]);
		tile->sure[i] &= contents[i];
		tile->maybe[i] |= contents[i];
	}
	request.attempts = WRITE_ATTEMPTS;
	sm_submit(sa->sm, &sa->mft_io.writes, &request);
	sa->stats.mft_writes++;
	return true;
}

static void feed_writes(struct sa *sa)
{
	struct mft_io *io = &sa->mft_io;
	struct mft *mft;

	while (io->writes.pending < MAX_PENDING && (mft = TAILQ_FIRST(&io->to_write))) {
		enqueue(mft, NULL);
		if (is_writable(sa, mft) && write_next(sa, mft) &&
		    ++mft->writes < sa->sm->config->pacing.device_window)
			enqueue(mft, &io->to_write);
	}
}

static bool was_kept(const struct node *node, const struct mad_request *request,
		     const uint8_t *data)
{
	uint16_t real = real_ports(node, request->modifier >> POSITION_SHIFT);

	for (uint32_t at = 0; at < SMP_DATA_SIZE; at += 2)
		if ((get_be16(request->data + at) ^ get_be16(data + at)) & real)
			return false;
	return true;
}

static void write_done(struct mad_client *client, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	struct sa *sa = container_of(client, struct sa, mft_io.writes);
	struct mft *mft = target_of(sa, request);
	struct tile *tile =
		&mft->blocks
			 .at[request->modifier & BLOCK_MASK][request->modifier >> POSITION_SHIFT];
	struct attempt attempt = { sa->sm->engine, client, request, reply->outcome, mft->epoch };

	if (reply->outcome == MAD_OK && !was_kept(node_of(sa, mft), request, reply->data))
		attempt.outcome = MAD_REFUSED;

	enum retry_verdict verdict = retry_weigh(&mft->write_retry, attempt);

	if (verdict == RETRY_PAUSED)
		return;
	if (verdict == RETRY_AGAIN && reply->outcome == MAD_WAITED && is_writable(sa, mft)) {
		repeat(sa, client, request);
		return;
	}
	if (verdict == RETRY_SUCCEEDED) {
		for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++)
			tile->sure[i] = tile->maybe[i] = get_be16(request->data + 2 * i);
	} else if (verdict != RETRY_STALE && is_writable(sa, mft)) {
		if (!mft->refuses)
			complain(sa, mft, request, reply);
		if (verdict == RETRY_GIVE_UP)
			mft_set_refusing(sa, mft, true);
		mft->silent = reply->outcome == MAD_LOST;
	}
	mft->writes--;
	enqueue(mft, &sa->mft_io.to_write);
	feed_writes(sa);
	if (!mft_io_is_writing(sa))
		trees_wake(sa);
}

/* A trunk that we failed to take out could close a loop, if the new tree leads to its switch. */
static void block_unpruned(struct sa *sa, const struct mft *mft, uint32_t block)
{
	const struct tile *tiles = mft->blocks.at[block];
	uint16_t wanted[MLIDS_PER_BLOCK] = { 0 }, stale[MLIDS_PER_BLOCK] = { 0 };

	for (uint32_t position = 0; position < mft->positions; position++) {
		const struct tile *tile = &tiles[position];
		uint16_t trunks = mft_tile_is_exact(tile) ? 0 : trunks_at(sa, mft, position);

		for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
			wanted[i] |= tile->wanted[i];
			stale[i] |= tile->maybe[i] & ~tile->wanted[i] & trunks;
		}
	}
	for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
		uint32_t offset = block * MLIDS_PER_BLOCK + i;

		/* No tree is led to a switch that refuses, so only an old one can reach it. */
		if (wanted[i] && stale[i] && (!mft->refuses || mft_may_receive(sa, mft, offset)))
			bit_set(sa->mft_io.blocked, offset);
	}
}

void mft_io_start_pass(struct sa *sa, enum mft_pass pass)
{
	struct mft_io *io = &sa->mft_io;

	io->pass = pass;
	if (pass == MFT_PRUNE)
		mft_add_unknown_blocks(sa);
	memset(io->blocked, 0, sizeof(io->blocked));
	vec_foreach(entry, &sa->mfts.by_switch) {
		struct mft *mft = *entry;

		if (!mft || !mft->dirty)
			continue;
		for (uint32_t block = 0; pass == MFT_GRAFT && block < mft->blocks.count; block++)
			if (mft->blocks.at[block])
				block_unpruned(sa, mft, block);
		mft->next_write = mft->writes = 0;
		enqueue(mft, &io->to_write);
	}
	feed_writes(sa);
}

void mft_io_cancel_pass(struct sa *sa)
{
	if (sa->mft_io.writes.pending)
		mad_engine_cancel(sa->sm->engine, &sa->mft_io.writes);
	while (!TAILQ_EMPTY(&sa->mft_io.to_write))
		enqueue(TAILQ_FIRST(&sa->mft_io.to_write), NULL);
}

bool mft_io_is_writing(const struct sa *sa)
{
	return sa->mft_io.writes.pending;
}

static void probe_done(struct mad_client *client, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	struct sa *sa = container_of(client, struct sa, mft_io.probes);
	struct mft *mft = target_of(sa, request);

	if (request->attribute == UMAD_SM_ATTR_SWITCH_INFO) {
		if (reply->outcome == MAD_OK && node_of(sa, mft)->present)
			mft_set_refusing(sa, mft, true);
		return;
	}
	if (reply->outcome == MAD_LOST) {
		struct attempt attempt = { sa->sm->engine, client, request, MAD_LOST, mft->epoch };
		struct mad_request other = *request;

		/* If it answers something else, it is only this table that it will not serve. */
		other.attribute = UMAD_SM_ATTR_SWITCH_INFO;
		if (retry_weigh(&mft->write_retry, attempt) == RETRY_GIVE_UP)
			sm_submit(sa->sm, client, &other);
		return;
	}
	mft->silent = false;
	trees_request_round(sa);
}

void mft_io_probe(struct sa *sa)
{
	if (sa->mft_io.probes.pending)
		return;
	vec_foreach(entry, &sa->mfts.by_switch) {
		if (!*entry || !(*entry)->silent || !node_of(sa, *entry)->present)
			continue;

		struct mad_request request = request_for(sa, *entry, 0, UMAD_METHOD_GET);

		sm_submit(sa->sm, &sa->mft_io.probes, &request);
	}
}

static void audit_tile(struct sa *sa, const struct mft *mft, uint32_t index)
{
	struct mad_request request = request_for(sa, mft, index, UMAD_METHOD_GET);

	request.priority = PRIORITY_BACKGROUND;
	request.tag = sa->stats.mft_writes;
	if (!mft->dirty && index < MIN(mft->blocks_known, sa->mfts.blocks_in_use) * mft->positions)
		sm_submit(sa->sm, &sa->mft_io.audits, &request);
}

void mft_io_audit(struct sa *sa, uint32_t node)
{
	audit_tile(sa, mft_of(sa, node), 0);
}

static void audit_done(struct mad_client *client, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	struct sa *sa = container_of(client, struct sa, mft_io.audits);
	struct mft *mft = target_of(sa, request);
	uint32_t block = request->modifier & BLOCK_MASK,
		 position = request->modifier >> POSITION_SHIFT;
	uint16_t real = real_ports(node_of(sa, mft), position), drift = 0;
	uint8_t believed[SMP_DATA_SIZE];

	/* A reply that writes may have overtaken proves nothing. */
	if (reply->outcome != MAD_OK || mft->dirty ||
	    request->tag != (uint32_t)sa->stats.mft_writes)
		return;
	mft_get_block(sa, node_of(sa, mft)->switch_index, block, position, believed);
	for (uint32_t at = 0; at < SMP_DATA_SIZE; at += 2)
		drift |= get_be16(reply->data + at) ^ get_be16(believed + at);
	if (!(drift & real)) {
		audit_tile(sa, mft, block * mft->positions + position + 1);
		return;
	}
	sm_log_limited(sa->sm, &sa->mft_io.failures, LOG_WARNING,
		       "drift: the multicast table of %s has changed",
		       fabric_node_name(&sa->sm->subnet.fabric, mft->node).text);
	mft_forget(mft, block);
	trees_request_round(sa);
}

void mft_io_init(struct sa *sa)
{
	sa->mft_io = (struct mft_io){ .reads.done = read_done,
				      .writes.done = write_done,
				      .probes.done = probe_done,
				      .audits.done = audit_done };
	TAILQ_INIT(&sa->mft_io.to_read);
	TAILQ_INIT(&sa->mft_io.to_write);
}

void mft_io_clear(struct sa *sa)
{
	mad_engine_cancel(sa->sm->engine, &sa->mft_io.reads);
	mad_engine_cancel(sa->sm->engine, &sa->mft_io.writes);
	mad_engine_cancel(sa->sm->engine, &sa->mft_io.probes);
	mad_engine_cancel(sa->sm->engine, &sa->mft_io.audits);
	mft_io_init(sa);
}
