#include "sm/multicast/mft_io.h"

#include "sm/subnet/journal.h"
#include "sm/subnet/sender.h"

enum {
	MAX_PENDING = 2 * MAD_MAX_WINDOW,
	/* Every join waits for a pass, so a silent switch is soon left to be probed instead. */
	WRITE_ATTEMPTS = 2,
	POSITION_SHIFT = 28,
	BLOCK_MASK = 0x1ff,
};

struct mft_io {
	const struct core *core;
	struct mfts *mfts;
	struct mft_io_hooks hooks;

	/* Switches take turns, each with no more in flight than it can answer at once. */
	TAILQ_HEAD(mft_queue, mft) to_read, to_write;
	struct mad_client reads, writes, probes, audits;
	enum mft_pass pass;
	uint64_t blocked[BIT_WORDS(MLID_COUNT + 1)]; /* MLIDs to which no trunk may be added yet */
	uint32_t sets; /* how many were sent, so that an audit knows when one has overtaken it */
	struct log_limit failures;
};

static const struct node *node_of(const struct mft_io *io, const struct mft *mft)
{
	return node_at(io->core, mft->node);
}

static void enqueue(struct mft *mft, struct mft_queue *queue)
{
	if (mft->queue)
		TAILQ_REMOVE(mft->queue, mft, link);
	if (queue)
		TAILQ_INSERT_TAIL(queue, mft, link);
	mft->queue = queue;
}

static struct mad_request request_for(const struct mft_io *io, const struct mft *mft,
				      uint32_t index, uint8_t method)
{
	return (struct mad_request){
		.port = node_of(io, mft)->first_port,
		.modifier =
			index % mft->position_count << POSITION_SHIFT | index / mft->position_count,
		.tag = mft->epoch,
		.attribute = UMAD_SM_ATTR_MCAST_FT,
		.method = method,
		.priority = PRIORITY_BULK,
	};
}

static struct mft *target_of(struct mft_io *io, const struct mad_request *request)
{
	return mft_of(io->mfts, port_at(io->core, request->port)->node);
}

static void complain(struct mft_io *io, const struct mft *mft, const struct mad_request *request,
		     const struct mad_reply *reply)
{
	struct label why = text_label("status 0x%x", reply->status);

	if (reply->outcome == MAD_LOST)
		why = text_label("it does not answer");
	else if (reply->outcome == MAD_OK)
		why = text_label("it does not keep it");
	journal_limited(io->core->journal, &io->failures, LOG_WARNING,
			"cannot %s multicast table block %u of %s: %s",
			request->method == UMAD_METHOD_GET ? "read" : "write",
			request->modifier & BLOCK_MASK, node_name(io->core, mft->node).text,
			why.text);
}

void mft_io_reset(struct mft_io *io, uint32_t node, bool was_running)
{
	struct mft *mft = mft_of(io->mfts, node);

	mft_forget(mft, 0);
	if (was_running)
		mft->blocks_known = DIV_ROUND_UP(mft_forwarded(io->mfts, node), MLIDS_PER_BLOCK);
	mft->next_read = 0;
	mft->epoch++;
	mft->silent = false;
	enqueue(mft, &io->to_read);
}

/* The bits of an entry that stand for ports. */
static uint16_t real_ports(const struct node *node, uint32_t position)
{
	return (1 << MIN(node->port_count + 1 - position * PORTS_PER_POSITION,
			 PORTS_PER_POSITION)) -
	       1;
}

static void take_position(struct mft_io *io, struct mft *mft, uint32_t modifier,
			  const uint8_t *data)
{
	static const uint8_t empty[SMP_DATA_SIZE];
	const struct node *node = node_of(io, mft);
	uint32_t block = modifier & BLOCK_MASK, position = modifier >> POSITION_SHIFT;
	uint32_t first = position * PORTS_PER_POSITION;
	uint16_t real = real_ports(node, position);

	if (!mft_find_block(mft, block) && !memcmp(data, empty, sizeof(empty)))
		return;

	struct mft_position *masks = &mft_block(mft, block)[position];

	for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
		uint32_t offset = block * MLIDS_PER_BLOCK + i;
		uint16_t ports = offset < MLID_COUNT ? get_be16(data + 2 * i) & real : 0;

		masks->sure[i] = masks->maybe[i] = ports;
		for (; ports; ports &= ports - 1)
			io->hooks.found(io->hooks.context, offset,
					node->first_port + first + __builtin_ctz(ports));
	}
}

static void repeat(struct mft_io *io, struct mad_client *client, const struct mad_request *request)
{
	struct mad_request again = *request;

	sender_submit(io->core->sender, client, &again);
}

static void read_done(struct mad_client *client, const struct mad_request *request,
		      const struct mad_reply *reply)
{
	struct mft_io *io = container_of(client, struct mft_io, reads);
	struct mft *mft = target_of(io, request);
	uint32_t block = request->modifier & BLOCK_MASK;
	enum retry_verdict verdict =
		retry_weigh(&mft->read_retry, sender_attempt(io->core->sender, client, request,
							     reply->outcome, mft->epoch));

	if (verdict == RETRY_PAUSED)
		return;

	/* All multicast waits for these reads, so a silent switch is rewritten, not asked again. */
	if (verdict == RETRY_AGAIN && reply->outcome == MAD_WAITED) {
		repeat(io, client, request);
		return;
	}
	if (verdict == RETRY_SUCCEEDED) {
		take_position(io, mft, request->modifier, reply->data);
	} else if (verdict != RETRY_STALE && block < mft->blocks_known) {
		complain(io, mft, request, reply);
		mft_forget(mft, block);
	}
	mft->reads--;
	enqueue(mft, &io->to_read);
	if (mft_io_read(io))
		io->hooks.finished(io->hooks.context);
}

bool mft_io_read(struct mft_io *io)
{
	struct mft *mft;

	while (io->reads.pending < MAX_PENDING && (mft = TAILQ_FIRST(&io->to_read))) {
		enqueue(mft, NULL);
		if (mft->next_read >= mft->blocks_known * mft->position_count)
			continue;

		struct mad_request request =
			request_for(io, mft, mft->next_read++, UMAD_METHOD_GET);

		sender_submit(io->core->sender, &io->reads, &request);
		if (++mft->reads < io->core->config->pacing.device_window)
			enqueue(mft, &io->to_read);
	}
	return !io->reads.pending;
}

/* One that is not in the view yet has no place in the trees, and keeps what it holds till then. */
static bool is_writable(const struct mft_io *io, const struct mft *mft)
{
	const struct fabric *planned = io->core->view->fabric;

	return !mft->silent && node_of(io, mft)->present && mft->node < planned->nodes.count &&
	       planned->nodes.at[mft->node].present;
}

static uint16_t trunks_at(const struct mft_io *io, const struct mft *mft, uint32_t position)
{
	const struct node *node = node_of(io, mft);
	uint32_t first = position * PORTS_PER_POSITION;
	uint16_t trunks = 0;

	for (uint32_t bit = 0; bit < PORTS_PER_POSITION && first + bit <= node->port_count; bit++)
		if (is_trunk(io->core, node->first_port + first + bit))
			trunks |= 1 << bit;
	return trunks;
}

/* Finds what this pass should write at a position. False if nothing. */
static bool next_contents(const struct mft_io *io, const struct mft *mft, uint32_t index,
			  uint16_t *contents)
{
	uint32_t block = index / mft->position_count, position = index % mft->position_count;
	const struct mft_position *positions = mft_find_block(mft, block);
	uint16_t change = 0;

	if (!positions || mft_position_is_exact(&positions[position]))
		return false;
	if (io->pass == MFT_WIPE && !mft_position_is_unknown(&positions[position]))
		return false;

	const struct mft_position *masks = &positions[position];
	uint16_t dead_ends = mft_dead_ends(io->mfts, mft, position);

	for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
		if (io->pass != MFT_GRAFT) {
			contents[i] = masks->sure[i] & masks->wanted[i];
			change |= masks->maybe[i] & ~masks->wanted[i];
			continue;
		}
		contents[i] = masks->wanted[i] & (masks->sure[i] | ~dead_ends);
		if (bit_test(io->blocked, block * MLIDS_PER_BLOCK + i))
			contents[i] &= masks->sure[i] | ~trunks_at(io, mft, position);
		change |= contents[i] ^ masks->sure[i];
	}
	return change;
}

/* Sends the switch's next Set of this pass. False if there is none. */
static bool write_next(struct mft_io *io, struct mft *mft)
{
	uint16_t contents[MLIDS_PER_BLOCK] = { 0 };
	uint32_t end = mft->blocks.count * mft->position_count;

	while (mft->next_write < end && !next_contents(io, mft, mft->next_write, contents))
		mft->next_write++;
	if (mft->next_write == end)
		return false;

	uint32_t index = mft->next_write++;
	struct mft_position *masks =
		&mft->blocks.at[index / mft->position_count][index % mft->position_count];
	struct mad_request request = request_for(io, mft, index, UMAD_METHOD_SET);

	for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
		put_be16(request.data + 2 * i, contents[i]);
		masks->sure[i] &= contents[i];
		masks->maybe[i] |= contents[i];
	}
	request.attempts = WRITE_ATTEMPTS;
	sender_submit(io->core->sender, &io->writes, &request);
	io->sets++;
	io->core->stats->mft_writes++;
	return true;
}

static void feed_writes(struct mft_io *io)
{
	struct mft *mft;

	while (io->writes.pending < MAX_PENDING && (mft = TAILQ_FIRST(&io->to_write))) {
		enqueue(mft, NULL);
		if (is_writable(io, mft) && write_next(io, mft) &&
		    ++mft->writes < io->core->config->pacing.device_window)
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
	struct mft_io *io = container_of(client, struct mft_io, writes);
	struct mft *mft = target_of(io, request);
	struct mft_position *masks =
		&mft->blocks
			 .at[request->modifier & BLOCK_MASK][request->modifier >> POSITION_SHIFT];
	struct attempt attempt =
		sender_attempt(io->core->sender, client, request, reply->outcome, mft->epoch);

	if (reply->outcome == MAD_OK && !was_kept(node_of(io, mft), request, reply->data))
		attempt.outcome = MAD_REFUSED;

	enum retry_verdict verdict = retry_weigh(&mft->write_retry, attempt);

	if (verdict == RETRY_PAUSED)
		return;
	if (verdict == RETRY_AGAIN && reply->outcome == MAD_WAITED && is_writable(io, mft)) {
		repeat(io, client, request);
		return;
	}
	if (verdict == RETRY_SUCCEEDED) {
		for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++)
			masks->sure[i] = masks->maybe[i] = get_be16(request->data + 2 * i);
	} else if (verdict != RETRY_STALE && is_writable(io, mft)) {
		if (!mft->refuses)
			complain(io, mft, request, reply);
		if (verdict == RETRY_GIVE_UP)
			mft_set_refusing(io->mfts, mft, true);
		mft->silent = reply->outcome == MAD_LOST;
	}
	mft->writes--;
	enqueue(mft, &io->to_write);
	feed_writes(io);
	if (!mft_io_is_writing(io))
		io->hooks.finished(io->hooks.context);
}

/* A trunk that we failed to take out could close a loop, if the new tree leads to its switch. */
static void block_unpruned(struct mft_io *io, const struct mft *mft, uint32_t block)
{
	const struct mft_position *positions = mft->blocks.at[block];
	uint16_t wanted[MLIDS_PER_BLOCK] = { 0 }, stale[MLIDS_PER_BLOCK] = { 0 };

	for (uint32_t position = 0; position < mft->position_count; position++) {
		const struct mft_position *masks = &positions[position];
		uint16_t trunks = mft_position_is_exact(masks) ? 0 : trunks_at(io, mft, position);

		for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
			wanted[i] |= masks->wanted[i];
			stale[i] |= masks->maybe[i] & ~masks->wanted[i] & trunks;
		}
	}
	for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
		uint32_t offset = block * MLIDS_PER_BLOCK + i;

		/* No tree is led to a switch that refuses, so only an old one can reach it. */
		if (wanted[i] && stale[i] &&
		    (!mft->refuses || mft_may_receive(io->mfts, mft, offset)))
			bit_set(io->blocked, offset);
	}
}

void mft_io_start_pass(struct mft_io *io, enum mft_pass pass)
{
	io->pass = pass;
	if (pass != MFT_GRAFT)
		mft_add_unknown_blocks(io->mfts);
	memset(io->blocked, 0, sizeof(io->blocked));
	vec_foreach(entry, &io->mfts->by_switch) {
		struct mft *mft = *entry;

		if (!mft || !mft->dirty)
			continue;
		for (uint32_t block = 0; pass == MFT_GRAFT && block < mft->blocks.count; block++)
			if (mft->blocks.at[block])
				block_unpruned(io, mft, block);
		mft->next_write = mft->writes = 0;
		enqueue(mft, &io->to_write);
	}
	feed_writes(io);
}

void mft_io_cancel_pass(struct mft_io *io)
{
	if (io->writes.pending)
		sender_cancel(io->core->sender, &io->writes);
	while (!TAILQ_EMPTY(&io->to_write))
		enqueue(TAILQ_FIRST(&io->to_write), NULL);
}

bool mft_io_is_writing(const struct mft_io *io)
{
	return io->writes.pending;
}

static void probe_done(struct mad_client *client, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	struct mft_io *io = container_of(client, struct mft_io, probes);
	struct mft *mft = target_of(io, request);

	if (request->attribute == UMAD_SM_ATTR_SWITCH_INFO) {
		if (reply->outcome == MAD_OK && node_of(io, mft)->present)
			mft_set_refusing(io->mfts, mft, true);
		return;
	}
	if (reply->outcome == MAD_LOST) {
		struct attempt attempt =
			sender_attempt(io->core->sender, client, request, MAD_LOST, mft->epoch);
		struct mad_request other = *request;

		/* If it answers something else, it is only this table that it will not serve. */
		other.attribute = UMAD_SM_ATTR_SWITCH_INFO;
		if (retry_weigh(&mft->write_retry, attempt) == RETRY_GIVE_UP)
			sender_submit(io->core->sender, client, &other);
		return;
	}
	mft->silent = false;
	io->hooks.needs_round(io->hooks.context);
}

void mft_io_probe(struct mft_io *io)
{
	if (io->probes.pending)
		return;
	vec_foreach(entry, &io->mfts->by_switch) {
		if (!*entry || !(*entry)->silent || !node_of(io, *entry)->present)
			continue;

		struct mad_request request = request_for(io, *entry, 0, UMAD_METHOD_GET);

		sender_submit(io->core->sender, &io->probes, &request);
	}
}

static void audit_position(struct mft_io *io, const struct mft *mft, uint32_t index)
{
	struct mad_request request = request_for(io, mft, index, UMAD_METHOD_GET);

	request.priority = PRIORITY_BACKGROUND;
	request.tag = io->sets;
	if (!mft->dirty &&
	    index < MIN(mft->blocks_known, io->mfts->blocks_in_use) * mft->position_count)
		sender_submit(io->core->sender, &io->audits, &request);
}

void mft_io_audit(struct mft_io *io, uint32_t node)
{
	audit_position(io, mft_of(io->mfts, node), 0);
}

static void audit_done(struct mad_client *client, const struct mad_request *request,
		       const struct mad_reply *reply)
{
	struct mft_io *io = container_of(client, struct mft_io, audits);
	struct mft *mft = target_of(io, request);
	uint32_t block = request->modifier & BLOCK_MASK,
		 position = request->modifier >> POSITION_SHIFT;
	uint16_t real = real_ports(node_of(io, mft), position), drift = 0;
	uint8_t believed[SMP_DATA_SIZE];

	/* A reply that writes may have overtaken proves nothing. */
	if (reply->outcome != MAD_OK || mft->dirty || request->tag != io->sets)
		return;
	mft_get_block(io->mfts, node_of(io, mft)->switch_index, block, position, believed);
	for (uint32_t at = 0; at < SMP_DATA_SIZE; at += 2)
		drift |= get_be16(reply->data + at) ^ get_be16(believed + at);
	if (!(drift & real)) {
		audit_position(io, mft, block * mft->position_count + position + 1);
		return;
	}
	journal_limited(io->core->journal, &io->failures, LOG_WARNING,
			"drift: the multicast table of %s has changed",
			node_name(io->core, mft->node).text);
	mft_forget(mft, block);
	io->hooks.needs_round(io->hooks.context);
}

struct mft_io *mft_io_create(struct mfts *mfts, struct mft_io_hooks hooks)
{
	struct mft_io *io = xmalloc(sizeof(*io));

	*io = (struct mft_io){ .core = mfts->core,
			       .mfts = mfts,
			       .hooks = hooks,
			       .reads.done = read_done,
			       .writes.done = write_done,
			       .probes.done = probe_done,
			       .audits.done = audit_done };
	TAILQ_INIT(&io->to_read);
	TAILQ_INIT(&io->to_write);
	return io;
}

void mft_io_destroy(struct mft_io *io)
{
	sender_cancel(io->core->sender, &io->reads);
	sender_cancel(io->core->sender, &io->writes);
	sender_cancel(io->core->sender, &io->probes);
	sender_cancel(io->core->sender, &io->audits);
	free(io);
}
