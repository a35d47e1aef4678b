#include "sm/multicast/mft.h"

#include "sm/subnet/refusals.h"

static struct mft *find(const struct mfts *mfts, uint32_t switch_index)
{
	return switch_index < mfts->by_switch.count ? mfts->by_switch.at[switch_index] : NULL;
}

struct mft *mft_of(struct mfts *mfts, uint32_t node_index)
{
	const struct node *node = node_at(mfts->core, node_index);
	struct mft *mft = find(mfts, node->switch_index);

	if (mft)
		return mft;
	vec_extend(&mfts->by_switch, node->switch_index + 1);
	mft = xcalloc(1, sizeof(*mft));
	mft->node = node_index;
	mft->position_count = mft_positions(node);
	mfts->by_switch.at[node->switch_index] = mft;
	return mft;
}

struct mft_position *mft_find_block(const struct mft *mft, uint32_t block)
{
	return mft && block < mft->blocks.count ? mft->blocks.at[block] : NULL;
}

static void forget_block(const struct mft *mft, struct mft_position *positions)
{
	for (uint32_t position = 0; position < mft->position_count; position++) {
		memset(positions[position].sure, 0, sizeof(positions->sure));
		memset(positions[position].maybe, 0xff, sizeof(positions->maybe));
	}
}

void mft_forget(struct mft *mft, uint32_t first_block)
{
	mft->blocks_known = MIN(mft->blocks_known, first_block);
	mft->dirty = true;
	for (uint32_t block = first_block; block < mft->blocks.count; block++)
		if (mft->blocks.at[block])
			forget_block(mft, mft->blocks.at[block]);
}

struct mft_position *mft_block(struct mft *mft, uint32_t block)
{
	while (mft->blocks.count <= block)
		vec_push(&mft->blocks, NULL);
	if (!mft->blocks.at[block]) {
		mft->blocks.at[block] = xcalloc(mft->position_count, sizeof(struct mft_position));
		if (block >= mft->blocks_known)
			forget_block(mft, mft->blocks.at[block]);
	}
	return mft->blocks.at[block];
}

static uint32_t capacity_of(const struct mfts *mfts, uint32_t node)
{
	return MIN(subnet_switch_field(mfts->core->subnet, node, IB_SW_MCAST_FDB_CAP_F),
		   MLID_COUNT);
}

void mft_survey(struct mfts *mfts)
{
	const struct fabric *fabric = live_fabric(mfts->core);

	mfts->capacity = MLID_COUNT;
	vec_foreach(node, &fabric->switches) {
		uint32_t capacity = capacity_of(mfts, *node);

		/* A switch with no table at all cannot be served, and need not limit the others. */
		if (fabric->nodes.at[*node].present && capacity)
			mfts->capacity = MIN(mfts->capacity, capacity);
	}
}

uint32_t mft_forwarded(const struct mfts *mfts, uint32_t node)
{
	const struct subnet *subnet = mfts->core->subnet;
	uint32_t capabilities = subnet_capabilities(subnet, fabric_port(&subnet->fabric, node, 0));
	uint32_t top = subnet_switch_field(subnet, node, IB_SW_MCAST_FDB_TOP_F);

	/* A top of 0 is one that no manager has set, and limits nothing. */
	if (!top || !(capabilities & CAP_MULTICAST_FDB_TOP))
		return capacity_of(mfts, node);
	return MIN(capacity_of(mfts, node), MAX(top, MAX_UNICAST_LID) - MAX_UNICAST_LID);
}

bool mft_all_forward(const struct mfts *mfts, uint32_t count)
{
	const struct fabric *fabric = live_fabric(mfts->core);

	vec_foreach(node, &fabric->switches)
		if (fabric->nodes.at[*node].present &&
		    mft_forwarded(mfts, *node) < MIN(count, capacity_of(mfts, *node)))
			return false;
	return true;
}

void mft_use(struct mfts *mfts, uint32_t offset)
{
	mfts->blocks_in_use = MAX(mfts->blocks_in_use, offset / MLIDS_PER_BLOCK + 1);
}

static uint32_t blocks_to_keep(const struct mfts *mfts, uint32_t node)
{
	return MIN(mfts->blocks_in_use, DIV_ROUND_UP(capacity_of(mfts, node), MLIDS_PER_BLOCK));
}

void mft_add_unknown_blocks(struct mfts *mfts)
{
	vec_foreach(node, &live_fabric(mfts->core)->switches) {
		struct mft *mft = mft_of(mfts, *node);

		while (mft->blocks_known < mfts->blocks_in_use &&
		       mft->blocks_known < blocks_to_keep(mfts, *node)) {
			mft_block(mft, mft->blocks_known);
			mft->blocks_known++;
			mft->dirty = true;
		}
	}
}

void mft_want(struct mfts *mfts, uint32_t port, uint32_t offset, bool wanted)
{
	const struct port *p = port_at(mfts->core, port);

	if (offset >= capacity_of(mfts, p->node) && wanted)
		return;

	struct mft *mft = mft_of(mfts, p->node);

	if (!wanted && !mft_find_block(mft, offset / MLIDS_PER_BLOCK))
		return;

	struct mft_position *masks =
		&mft_block(mft, offset / MLIDS_PER_BLOCK)[p->number / PORTS_PER_POSITION];
	uint16_t *entry = &masks->wanted[offset % MLIDS_PER_BLOCK];
	uint16_t bit = 1 << p->number % PORTS_PER_POSITION;

	*entry = wanted ? *entry | bit : *entry & ~bit;
	mft->dirty = true;
}

/*
 * A switch that trees avoid wants an empty table, which it may hold without taking any write. So
 * one that refuses is asked for a harmless entry too: holding that proves that it has recovered.
 */
void mft_set_refusing(struct mfts *mfts, struct mft *mft, bool refuses)
{
	uint32_t port0 = port0_of(mfts->core, mft->node);

	if (refuses)
		refusal_note(mfts->core->refusals, port0, REFUSES_MFT);
	else
		refusal_end(mfts->core->refusals, port0, REFUSES_MFT);
	if (refuses == mft->refuses)
		return;
	mft->refuses = refuses;
	if (refuses)
		mfts->refusing++;
	else
		mfts->refusing--;
	mft_want(mfts, port0, MLIDS_PER_BLOCK - 1, refuses);
}

/* The table of the switch at the other end of a trunk, or NULL. */
static const struct mft *far_end(const struct mfts *mfts, uint32_t trunk)
{
	const struct fabric *fabric = live_fabric(mfts->core);

	return find(mfts, fabric_node_of(fabric, fabric->ports.at[trunk].peer)->switch_index);
}

uint16_t mft_dead_ends(const struct mfts *mfts, const struct mft *mft, uint32_t position)
{
	const struct fabric *fabric = live_fabric(mfts->core);
	uint16_t ports = 0;

	if (!mfts->refusing)
		return 0;
	node_foreach_port(port, &fabric->nodes.at[mft->node]) {
		unsigned number = fabric->ports.at[port].number;

		if (number / PORTS_PER_POSITION != position || !fabric_is_trunk(fabric, port))
			continue;

		const struct mft *far = far_end(mfts, port);

		if (far && far->refuses)
			ports |= 1 << number % PORTS_PER_POSITION;
	}
	return ports;
}

bool mft_may_receive(const struct mfts *mfts, const struct mft *mft, uint32_t offset)
{
	const struct fabric *fabric = live_fabric(mfts->core);
	uint32_t block = offset / MLIDS_PER_BLOCK;

	node_foreach_port(port, &fabric->nodes.at[mft->node]) {
		if (!fabric_is_trunk(fabric, port))
			continue;

		const struct mft *far = far_end(mfts, port);
		const struct mft_position *positions = mft_find_block(far, block);
		unsigned number = fabric->ports.at[fabric->ports.at[port].peer].number;

		if (!far || (!positions && block >= far->blocks_known))
			return true;
		if (positions &&
		    positions[number / PORTS_PER_POSITION].maybe[offset % MLIDS_PER_BLOCK] &
			    1 << number % PORTS_PER_POSITION)
			return true;
	}
	return false;
}

bool mft_position_is_exact(const struct mft_position *masks)
{
	return !memcmp(masks->sure, masks->wanted, sizeof(masks->sure)) &&
	       !memcmp(masks->maybe, masks->wanted, sizeof(masks->maybe));
}

bool mft_position_is_unknown(const struct mft_position *masks)
{
	for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++)
		if (masks->sure[i] || masks->maybe[i] != UINT16_MAX)
			return false;
	return true;
}

static void list_block(const struct mfts *mfts, const struct mft *mft, uint32_t block,
		       index_vec ports[MLIDS_PER_BLOCK])
{
	const struct mft_position *positions = mft_find_block(mft, block);

	for (uint32_t position = 0; positions && position < mft->position_count; position++) {
		const struct node *node = node_at(mfts->core, mft->node);

		if (mft_position_is_unknown(&positions[position]))
			continue;
		for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
			for (unsigned bits = positions[position].maybe[i]; bits; bits &= bits - 1) {
				unsigned number =
					position * PORTS_PER_POSITION + __builtin_ctz(bits);

				if (number && number <= node->port_count &&
				    !last_led_to_host(mfts->core, node->first_port + number))
					vec_push(&ports[i], node->first_port + number);
			}
		}
	}
}

void mft_list_trunks(const struct mfts *mfts, index_vec *ports)
{
	for (uint32_t block = 0; block < mfts->blocks_in_use; block++) {
		index_vec by_mlid[MLIDS_PER_BLOCK] = { 0 };

		vec_foreach(mft, &mfts->by_switch)
			list_block(mfts, *mft, block, by_mlid);
		for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++) {
			vec_foreach(port, &by_mlid[i])
				vec_push(ports, *port);
			if (by_mlid[i].count)
				vec_push(ports, NONE);
			vec_free(&by_mlid[i]);
		}
	}
}

/* Whether the switch holds what it should. Frees the blocks that are rightly empty. */
static bool holds_wanted(struct mft *mft)
{
	static const struct mft_position empty;
	bool all_exact = true;

	for (uint32_t block = 0; block < mft->blocks.count; block++) {
		struct mft_position *positions = mft->blocks.at[block];
		bool needed = block >= mft->blocks_known;

		for (uint32_t position = 0; positions && position < mft->position_count;
		     position++) {
			all_exact &= mft_position_is_exact(&positions[position]);
			needed |= memcmp(&positions[position], &empty, sizeof(empty)) != 0;
		}
		if (!needed) {
			free(positions);
			mft->blocks.at[block] = NULL;
		}
	}
	return all_exact;
}

bool mft_settle(struct mfts *mfts)
{
	bool settled = true;

	vec_foreach(entry, &mfts->by_switch) {
		struct mft *mft = *entry;

		if (mft && mft->dirty && node_at(mfts->core, mft->node)->present) {
			mft->dirty = mft->silent || !holds_wanted(mft);
			settled &= !mft->dirty;
		}
	}
	return settled;
}

bool mft_end_refusals(struct mfts *mfts)
{
	uint32_t before = mfts->refusing;

	vec_foreach(entry, &mfts->by_switch) {
		struct mft *mft = *entry;

		if (!mft || !mft->refuses)
			continue;
		if (!mft->dirty || !node_at(mfts->core, mft->node)->present)
			mft_set_refusing(mfts, mft, false);
	}
	return mfts->refusing != before;
}

bool mft_holds(const struct mfts *mfts, uint32_t port, uint32_t offset)
{
	const struct port *p = port_at(mfts->core, port);
	const struct mft *mft = find(mfts, node_at(mfts->core, p->node)->switch_index);
	const struct mft_position *positions = mft_find_block(mft, offset / MLIDS_PER_BLOCK);

	return positions &&
	       positions[p->number / PORTS_PER_POSITION].sure[offset % MLIDS_PER_BLOCK] &
		       1 << p->number % PORTS_PER_POSITION;
}

bool mft_is_written(const struct mfts *mfts, uint32_t switch_index, uint32_t offset)
{
	const struct mft *mft = find(mfts, switch_index);
	const struct mft_position *positions = mft_find_block(mft, offset / MLIDS_PER_BLOCK);
	uint32_t i = offset % MLIDS_PER_BLOCK;

	for (uint32_t position = 0; positions && position < mft->position_count; position++)
		if (positions[position].wanted[i] & ~positions[position].sure[i] &
		    ~mft_dead_ends(mfts, mft, position))
			return false;
	return true;
}

void mft_get_block(const struct mfts *mfts, uint32_t switch_index, unsigned block,
		   unsigned position, uint8_t *data)
{
	const struct mft_position *positions = mft_find_block(find(mfts, switch_index), block);

	for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++)
		put_be16(data + 2 * i, positions ? positions[position].sure[i] : 0);
}

void mft_free_all(struct mfts *mfts)
{
	vec_foreach(entry, &mfts->by_switch) {
		if (!*entry)
			continue;
		vec_foreach(positions, &(*entry)->blocks)
			free(*positions);
		vec_free(&(*entry)->blocks);
		free(*entry);
	}
	vec_free(&mfts->by_switch);
}
