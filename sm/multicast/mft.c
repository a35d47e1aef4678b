#include "sm/multicast/mft.h"

#include "sm/sa/state.h"

static struct mft *find(const struct sa *sa, uint32_t switch_index)
{
	return switch_index < sa->mfts.by_switch.count ? sa->mfts.by_switch.at[switch_index] : NULL;
}

struct mft *mft_of(struct sa *sa, uint32_t node_index)
{
	const struct node *node = &sa->sm->subnet.fabric.nodes.at[node_index];
	struct mft *mft = find(sa, node->switch_index);

	if (mft)
		return mft;
	while (sa->mfts.by_switch.count <= node->switch_index)
		vec_push(&sa->mfts.by_switch, NULL);
	mft = xcalloc(1, sizeof(*mft));
	mft->node = node_index;
	mft->positions = mft_positions(node);
	sa->mfts.by_switch.at[node->switch_index] = mft;
	return mft;
}

struct tile *mft_find_block(const struct mft *mft, uint32_t block)
{
	return mft && block < mft->blocks.count ? mft->blocks.at[block] : NULL;
}

static void forget_block(const struct mft *mft, struct tile *tiles)
{
	for (uint32_t position = 0; position < mft->positions; position++) {
		memset(tiles[position].sure, 0, sizeof(tiles->sure));
		memset(tiles[position].maybe, 0xff, sizeof(tiles->maybe));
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

struct tile *mft_block(struct mft *mft, uint32_t block)
{
	while (mft->blocks.count <= block)
		vec_push(&mft->blocks, NULL);
	if (!mft->blocks.at[block]) {
		mft->blocks.at[block] = xcalloc(mft->positions, sizeof(struct tile));
		if (block >= mft->blocks_known)
			forget_block(mft, mft->blocks.at[block]);
	}
	return mft->blocks.at[block];
}

static uint32_t capacity_of(const struct sa *sa, uint32_t node)
{
	return MIN(subnet_switch_field(&sa->sm->subnet, node, IB_SW_MCAST_FDB_CAP_F), MLID_COUNT);
}

void mft_survey(struct sa *sa)
{
	const struct fabric *fabric = &sa->sm->subnet.fabric;

	sa->mfts.capacity = MLID_COUNT;
	vec_foreach(node, &fabric->switches) {
		uint32_t capacity = capacity_of(sa, *node);

		/* A switch with no table at all cannot be served, and need not limit the others. */
		if (fabric->nodes.at[*node].present && capacity)
			sa->mfts.capacity = MIN(sa->mfts.capacity, capacity);
	}
}

uint32_t mft_forwarded(const struct sa *sa, uint32_t node)
{
	const struct subnet *subnet = &sa->sm->subnet;
	uint32_t capabilities = subnet_capabilities(subnet, fabric_port(&subnet->fabric, node, 0));
	uint32_t top = subnet_switch_field(subnet, node, IB_SW_MCAST_FDB_TOP_F);

	/* A top of 0 is one that no manager has set, and limits nothing. */
	if (!top || !(capabilities & CAP_MULTICAST_FDB_TOP))
		return capacity_of(sa, node);
	return MIN(capacity_of(sa, node), MAX(top, MAX_UNICAST_LID) - MAX_UNICAST_LID);
}

bool mft_all_forward(const struct sa *sa, uint32_t count)
{
	const struct fabric *fabric = &sa->sm->subnet.fabric;

	vec_foreach(node, &fabric->switches)
		if (fabric->nodes.at[*node].present &&
		    mft_forwarded(sa, *node) < MIN(count, capacity_of(sa, *node)))
			return false;
	return true;
}

void mft_use(struct sa *sa, uint32_t offset)
{
	sa->mfts.blocks_in_use = MAX(sa->mfts.blocks_in_use, offset / MLIDS_PER_BLOCK + 1);
}

static uint32_t blocks_to_keep(const struct sa *sa, uint32_t node)
{
	return MIN(sa->mfts.blocks_in_use, DIV_ROUND_UP(capacity_of(sa, node), MLIDS_PER_BLOCK));
}

void mft_add_unknown_blocks(struct sa *sa)
{
	vec_foreach(node, &sa->sm->subnet.fabric.switches) {
		struct mft *mft = mft_of(sa, *node);

		while (mft->blocks_known < sa->mfts.blocks_in_use &&
		       mft->blocks_known < blocks_to_keep(sa, *node)) {
			mft_block(mft, mft->blocks_known);
			mft->blocks_known++;
			mft->dirty = true;
		}
	}
}

void mft_want(struct sa *sa, uint32_t port, uint32_t offset, bool wanted)
{
	const struct port *p = &sa->sm->subnet.fabric.ports.at[port];

	if (offset >= capacity_of(sa, p->node) && wanted)
		return;

	struct mft *mft = mft_of(sa, p->node);

	if (!wanted && !mft_find_block(mft, offset / MLIDS_PER_BLOCK))
		return;

	struct tile *tile =
		&mft_block(mft, offset / MLIDS_PER_BLOCK)[p->number / PORTS_PER_POSITION];
	uint16_t *entry = &tile->wanted[offset % MLIDS_PER_BLOCK];
	uint16_t bit = 1 << p->number % PORTS_PER_POSITION;

	*entry = wanted ? *entry | bit : *entry & ~bit;
	mft->dirty = true;
}

/*
 * A switch that trees avoid wants an empty table, which it may hold without taking any write. So
 * one that refuses is asked for a harmless entry too: holding that proves that it has recovered.
 */
void mft_set_refusing(struct sa *sa, struct mft *mft, bool refuses)
{
	uint32_t port0 = sa->sm->subnet.fabric.nodes.at[mft->node].first_port;

	sm_note_multicast_table(sa->sm, mft->node, refuses);
	if (refuses == mft->refuses)
		return;
	mft->refuses = refuses;
	if (refuses)
		sa->mfts.refusing++;
	else
		sa->mfts.refusing--;
	mft_want(sa, port0, MLIDS_PER_BLOCK - 1, refuses);
}

/* The table of the switch at the other end of a trunk, or NULL. */
static const struct mft *beyond(const struct sa *sa, uint32_t trunk)
{
	const struct fabric *fabric = &sa->sm->subnet.fabric;

	return find(sa, fabric_node_of(fabric, fabric->ports.at[trunk].peer)->switch_index);
}

uint16_t mft_dead_ends(const struct sa *sa, const struct mft *mft, uint32_t position)
{
	const struct fabric *fabric = &sa->sm->subnet.fabric;
	uint16_t ports = 0;

	if (!sa->mfts.refusing)
		return 0;
	node_foreach_port(port, &fabric->nodes.at[mft->node]) {
		unsigned number = fabric->ports.at[port].number;

		if (number / PORTS_PER_POSITION != position || !fabric_is_trunk(fabric, port))
			continue;

		const struct mft *far = beyond(sa, port);

		if (far && far->refuses)
			ports |= 1 << number % PORTS_PER_POSITION;
	}
	return ports;
}

bool mft_may_receive(const struct sa *sa, const struct mft *mft, uint32_t offset)
{
	const struct fabric *fabric = &sa->sm->subnet.fabric;
	uint32_t block = offset / MLIDS_PER_BLOCK;

	node_foreach_port(port, &fabric->nodes.at[mft->node]) {
		if (!fabric_is_trunk(fabric, port))
			continue;

		const struct mft *far = beyond(sa, port);
		const struct tile *tiles = mft_find_block(far, block);
		unsigned number = fabric->ports.at[fabric->ports.at[port].peer].number;

		if (!far || (!tiles && block >= far->blocks_known))
			return true;
		if (tiles && tiles[number / PORTS_PER_POSITION].maybe[offset % MLIDS_PER_BLOCK] &
				     1 << number % PORTS_PER_POSITION)
			return true;
	}
	return false;
}

bool mft_tile_is_exact(const struct tile *tile)
{
	return !memcmp(tile->sure, tile->wanted, sizeof(tile->sure)) &&
	       !memcmp(tile->maybe, tile->wanted, sizeof(tile->maybe));
}

/* Whether the switch holds what it should. Frees the blocks that are rightly empty. */
static bool holds_wanted(struct mft *mft)
{
	static const struct tile empty;
	bool all_exact = true;

	for (uint32_t block = 0; block < mft->blocks.count; block++) {
		struct tile *tiles = mft->blocks.at[block];
		bool needed = block >= mft->blocks_known;

		for (uint32_t position = 0; tiles && position < mft->positions; position++) {
			all_exact &= mft_tile_is_exact(&tiles[position]);
			needed |= memcmp(&tiles[position], &empty, sizeof(empty)) != 0;
		}
		if (!needed) {
			free(tiles);
			mft->blocks.at[block] = NULL;
		}
	}
	return all_exact;
}

bool mft_settle(struct sa *sa)
{
	bool settled = true;

	vec_foreach(entry, &sa->mfts.by_switch) {
		struct mft *mft = *entry;

		if (mft && mft->dirty && sa->sm->subnet.fabric.nodes.at[mft->node].present) {
			mft->dirty = mft->silent || !holds_wanted(mft);
			settled &= !mft->dirty;
		}
		if (mft && mft->refuses &&
		    (!mft->dirty || !sa->sm->subnet.fabric.nodes.at[mft->node].present)) {
			mft_set_refusing(sa, mft, false);
			trees_request_round(sa);
		}
	}
	return settled;
}

bool mft_is_written(const struct sa *sa, uint32_t switch_index, uint32_t offset)
{
	const struct mft *mft = find(sa, switch_index);
	const struct tile *tiles = mft_find_block(mft, offset / MLIDS_PER_BLOCK);
	uint32_t i = offset % MLIDS_PER_BLOCK;

	for (uint32_t position = 0; tiles && position < mft->positions; position++)
		if (tiles[position].wanted[i] & ~tiles[position].sure[i] &
		    ~mft_dead_ends(sa, mft, position))
			return false;
	return true;
}

void mft_get_block(const struct sa *sa, uint32_t switch_index, unsigned block, unsigned position,
		   uint8_t *data)
{
	const struct tile *tiles = mft_find_block(find(sa, switch_index), block);

	for (uint32_t i = 0; i < MLIDS_PER_BLOCK; i++)
		put_be16(data + 2 * i, tiles ? tiles[position].sure[i] : 0);
}

void mft_clear(struct sa *sa)
{
	struct mfts *mfts = &sa->mfts;

	vec_foreach(entry, &mfts->by_switch) {
		if (!*entry)
			continue;
		vec_foreach(tiles, &(*entry)->blocks)
			free(*tiles);
		vec_free(&(*entry)->blocks);
		free(*entry);
	}
	vec_free(&mfts->by_switch);
	*mfts = (struct mfts){ 0 };
}
