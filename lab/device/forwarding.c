/*
 * A switch's SwitchInfo and forwarding tables, and the search for forwarding loops.
 *
 * A write can close a loop only through its own switch, so each changed entry is followed from
 * there at once. A link that goes Active, or a LinearFDBTop that rises, can close one for any LID.
 * That search is put off, to be shared by the thousands of links of a cold start. No loop escapes:
 * a block is searched before anything is allowed to change that could open a loop in it again.
 */
#include "lab/device/delivery.h"
#include "lab/device/device.h"
#include "lab/device/faults.h"

#define SEARCH_DELAY (20 * MSEC)

enum {
	LIDS_PER_BLOCK = 64,
	LFT_BLOCKS = (MAX_UNICAST_LID + 1) / LIDS_PER_BLOCK,
	MLIDS_PER_BLOCK = 32,
	PORTS_PER_POSITION = 16,

	SI_LFT_CAPACITY = 0,
	SI_MFT_CAPACITY = 4,
	SI_TOP = 6,
	SI_LIFETIME = 11,
	SI_ENFORCEMENT_CAPACITY = 14,
	SI_FLAGS = 16,
	SI_MULTICAST_TOP = 18,

	STATE_CHANGED = 0x04, /* beside the lifetime; so is the next */
	OPTIMIZED_SL2VL = 0x01,
	CAN_ENFORCE = 0xc0,
	ENHANCED_PORT0 = 0x08,
};

struct lab_forwarding {
	struct lab *lab;
	uint8_t *blocks[LFT_BLOCKS]; /* each holds that block of every switch, as a walk needs it */

	index_vec suspects;	       /* switches that a new loop may pass through */
	uint32_t searched[LFT_BLOCKS]; /* how many of them each block has been searched from */
	uint32_t most_searched;
	uint32_t *listed; /* by switch: how many suspects there were once it was added */
	struct timer timer;

	uint64_t *visits; /* by switch: the last walk that passed it */
	uint64_t walk;
};

static void fill_with_garbage(struct lab *lab, uint32_t index, unsigned block)
{
	uint8_t *entries = lab->forwarding->blocks[block] + index * LIDS_PER_BLOCK;
	uint16_t choices = lab->fabric.nodes.at[lab->fabric.switches.at[index]].port_count + 1;
	struct rng rng = { lab->options.seed + index * LFT_BLOCKS + block };
	uint8_t bytes[LIDS_PER_BLOCK];

	for (unsigned i = 0; i < LIDS_PER_BLOCK; i += 8)
		put_be64(bytes + i, rng_next(&rng));
	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
		entries[i] = bytes[i] * choices >> 8;
}

static uint8_t *block_of(struct lab *lab, uint32_t index, unsigned block)
{
	uint8_t **all = &lab->forwarding->blocks[block];

	if (!*all) {
		*all = xreallocarray(NULL, lab->fabric.switches.count, LIDS_PER_BLOCK);
		for (uint32_t i = 0; i < lab->fabric.switches.count; i++)
			fill_with_garbage(lab, i, block);
	}
	return *all + index * LIDS_PER_BLOCK;
}

const uint8_t *lab_lft_blocks(struct lab *lab, unsigned block)
{
	return block_of(lab, 0, block);
}

uint8_t lab_route(struct lab *lab, uint32_t node, uint16_t lid)
{
	uint32_t index = lab->fabric.nodes.at[node].switch_index;

	if (!lid || lid > lab->switches[index].top)
		return LAB_NO_ROUTE;
	return block_of(lab, index, lid / LIDS_PER_BLOCK)[lid % LIDS_PER_BLOCK];
}

/* A switch on the loop that this LID runs into, or NONE. Walks after 'since' are not repeated. */
static uint32_t find_loop(struct lab *lab, uint32_t at, unsigned lid, uint64_t since)
{
	const uint8_t *entries = block_of(lab, 0, lid / LIDS_PER_BLOCK) + lid % LIDS_PER_BLOCK;
	uint64_t *visits = lab->forwarding->visits, walk = ++lab->forwarding->walk;

	while (visits[at] <= since) {
		const struct lab_switch *sw = &lab->switches[at];

		visits[at] = walk;
		if (lid > sw->top || (at = sw->next[entries[at * LIDS_PER_BLOCK]]) == NONE)
			return NONE;
	}
	return visits[at] == walk ? at : NONE;
}

static bool report_loop(struct lab *lab, uint32_t index, unsigned lid, const char *cause)
{
	uint32_t node = lab->switches[index].node;
	struct lab_violation loop = {
		.kind = LAB_FORWARDING_LOOP,
		.port = fabric_port(&lab->fabric, node, lab_route(lab, node, lid)),
		.lid = lid,
	};

	return lab_violation(lab, loop, "forwarding loop for LID %u, %s", lid, cause);
}

static bool report_interruption(struct lab *lab, uint32_t port0, unsigned lid, const char *how)
{
	struct lab_violation cut = { .kind = LAB_ROUTE_INTERRUPTED, .port = port0, .lid = lid };

	return lab_violation(lab, cut, "the working route to LID %u was %s", lid, how);
}

static void search_block(struct lab *lab, unsigned block)
{
	struct lab_forwarding *f = lab->forwarding;
	uint32_t first = f->searched[block], count = f->suspects.count, found;

	f->searched[block] = f->most_searched = count;
	for (unsigned i = !block; first < count && i < LIDS_PER_BLOCK; i++) {
		unsigned lid = block * LIDS_PER_BLOCK + i;
		uint64_t since = f->walk;

		for (uint32_t n = first; n < count; n++) {
			uint32_t suspect = f->suspects.at[n];

			if (lid <= lab->switches[suspect].top &&
			    (found = find_loop(lab, suspect, lid, since)) != NONE) {
				if (report_loop(lab, found, lid,
						"once a link went Active or LinearFDBTop rose"))
					return;
			}
		}
	}
}

void lab_forwarding_settle(struct lab *lab)
{
	struct lab_forwarding *f = lab->forwarding;
	unsigned top = 0;

	if (!f->suspects.count)
		return;
	vec_foreach(suspect, &f->suspects) {
		top = MAX(top, lab->switches[*suspect].top);
		f->listed[*suspect] = 0;
	}
	for (unsigned block = 0; block <= top / LIDS_PER_BLOCK; block++)
		search_block(lab, block);
	memset(f->searched, 0, sizeof(f->searched));
	f->suspects.count = f->most_searched = 0;
	timer_cancel(&lab->timers, &f->timer);
}

/* A block at a time, so that a server goes on answering. */
static void search_in_background(struct timer *timer)
{
	struct lab_forwarding *f = container_of(timer, struct lab_forwarding, timer);

	for (unsigned block = 0; block < LFT_BLOCKS; block++) {
		if (f->blocks[block] && f->searched[block] < f->suspects.count) {
			search_block(f->lab, block);
			timer_set(&f->lab->timers, timer, f->lab->now + MSEC);
			return;
		}
	}
	lab_forwarding_settle(f->lab);
}

static void suspect(struct lab *lab, uint32_t index)
{
	struct lab_forwarding *f = lab->forwarding;

	if (f->listed[index] <= f->most_searched) {
		vec_push(&f->suspects, index);
		f->listed[index] = f->suspects.count;
	}
	timer_set(&lab->timers, &f->timer, lab->now + SEARCH_DELAY);
}

void lab_forwarding_port_changed(struct lab *lab, uint32_t port)
{
	struct lab_switch *sw = switch_at(lab, port);
	uint32_t *next = &sw->next[port_number(lab, port)];

	if (lab->ports[port].state == LAB_ACTIVE && fabric_is_trunk(&lab->fabric, port)) {
		*next = switch_at(lab, port_peer(lab, port)) - lab->switches;
		suspect(lab, sw - lab->switches);
		lab_credit_note_switch(lab, sw);
	} else if (*next != NONE) {
		lab_forwarding_settle(lab);
		lab_credit_note_link_down(lab, port);
		*next = NONE;
	}
}

/* Whether some host other than the LID's owner sends it by way of this switch. */
static bool has_sender(struct lab *lab, uint32_t node, unsigned lid, uint32_t owner)
{
	const struct fabric *fabric = &lab->fabric;
	index_vec upstream = { 0 };
	bool found = false;

	vec_push(&upstream, node);
	for (uint32_t i = 0; i < upstream.count && !found; i++) {
		node_foreach_port(port, &fabric->nodes.at[upstream.at[i]]) {
			uint32_t far = port_peer(lab, port);

			if (far == NONE || far == owner || lab->ports[far].state != LAB_ACTIVE)
				continue;
			if (fabric_host_at(fabric, port) != NONE)
				found = true;
			else if (fabric_on_switch(fabric, far) &&
				 lab_route(lab, fabric->ports.at[far].node, lid) ==
					 port_number(lab, far))
				vec_push(&upstream, fabric->ports.at[far].node);
		}
	}
	vec_free(&upstream);
	return found;
}

/* Whether a switch's route to a LID works, and is one that is watched. */
static bool is_working(struct lab *lab, uint32_t port0, unsigned lid)
{
	uint32_t owner = lab->watch_routes ? lab_reach(lab, port0, lid) : NONE;

	if (owner == NONE || lab->watch_routes == LAB_WATCH_ALL)
		return owner != NONE;
	return port_number(lab, owner) &&
	       fabric_host_at(&lab->fabric, port_peer(lab, owner)) != NONE &&
	       has_sender(lab, lab->fabric.ports.at[port0].node, lid, owner);
}

static void write_block(struct smp *smp, struct lab_switch *sw, uint8_t *entries)
{
	struct lab *lab = smp->lab;
	const struct node *node = &lab->fabric.nodes.at[sw->node];
	bool blameless = true; /* one violation a block is enough */
	uint64_t changed = 0;

	search_block(lab, smp->modifier);
	lab_credit_prepare(lab);
	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++) {
		unsigned lid = smp->modifier * LIDS_PER_BLOCK + i, out = smp->set[i];

		if (out == entries[i])
			continue;
		if (out > node->port_count && out != LAB_NO_ROUTE) {
			sma_refuse(smp, node->first_port, "LID %u to port %u", lid, out);
			break;
		}

		bool worked = is_working(lab, node->first_port, lid);

		lab->stats.routes_changed += lid && lid <= sw->top && entries[i] != LAB_NO_ROUTE;
		entries[i] = out;
		changed |= (uint64_t)(sw->next[out] != NONE) << i;
		if (blameless && lid && sw->next[out] != NONE &&
		    find_loop(lab, node->switch_index, lid, lab->forwarding->walk) ==
			    node->switch_index) {
			blameless = !report_loop(lab, node->switch_index, lid, "closed by a write");
		} else if (blameless && worked && lab_reach(lab, node->first_port, lid) == NONE) {
			blameless = !report_interruption(lab, node->first_port, lid,
							 "interrupted by a write");
		}
	}
	lab_credit_note_routes(lab, sw->node, smp->modifier * LIDS_PER_BLOCK, changed);
}

void sma_lft(struct smp *smp)
{
	struct lab *lab = smp->lab;
	struct lab_switch *sw = switch_at(lab, smp->port);
	unsigned capacity = node_at(lab, smp->port)->hardware.lft_capacity;

	if (smp->modifier >= DIV_ROUND_UP(capacity, LIDS_PER_BLOCK)) {
		sma_refuse(smp, smp->port, "block %u, with LinearFDBCap %u", smp->modifier,
			   capacity);
		return;
	}

	uint8_t *entries = block_of(lab, sw - lab->switches, smp->modifier);

	if (smp->set) {
		lab->stats.lft_writes++;
		lab->stats.last_lft_write = lab->now;
		write_block(smp, sw, entries);
	}
	memcpy(smp->reply, entries, LIDS_PER_BLOCK);
}

void lab_corrupt_route(struct lab *lab, uint32_t node, uint16_t lid, uint8_t number)
{
	search_block(lab, lid / LIDS_PER_BLOCK);
	lab_credit_prepare(lab);
	lab_credit_excuse(lab);
	block_of(lab, lab->fabric.nodes.at[node].switch_index,
		 lid / LIDS_PER_BLOCK)[lid % LIDS_PER_BLOCK] = number;
}

static void set_top(struct lab *lab, struct lab_switch *sw, unsigned top)
{
	uint32_t port0 = lab->fabric.nodes.at[sw->node].first_port;

	if (top < sw->top) {
		lab_forwarding_settle(lab);
		lab_credit_prepare(lab);
	}
	if (top > sw->top) {
		suspect(lab, sw - lab->switches);
		lab_credit_note_switch(lab, sw);
	}
	for (unsigned lid = top + 1; lid <= sw->top; lid++)
		if (is_working(lab, port0, lid))
			report_interruption(lab, port0, lid, "cut off by LinearFDBTop");
	sw->top = top;
	sw->top_set = true;
}

static void set_switch_info(struct smp *smp, struct lab_switch *sw)
{
	const struct lab_hardware *hardware = &node_at(smp->lab, smp->port)->hardware;
	unsigned top = get_be16(smp->set + SI_TOP);
	unsigned multicast_top = get_be16(smp->set + SI_MULTICAST_TOP);

	if (top >= hardware->lft_capacity)
		sma_refuse(smp, smp->port, "LinearFDBTop %u, with LinearFDBCap %u", top,
			   hardware->lft_capacity);
	else
		set_top(smp->lab, sw, top);
	sw->lifetime = smp->set[SI_LIFETIME] >> 3;
	if (smp->set[SI_LIFETIME] & STATE_CHANGED)
		sw->state_changed = false;
	if (!hardware->multicast_top)
		return;
	if (multicast_top && multicast_top - MAX_UNICAST_LID > hardware->mft_capacity) {
		sma_refuse(smp, smp->port, "MulticastFDBTop 0x%x", multicast_top);
	} else if (multicast_top != sw->multicast_top) {
		lab_credit_prepare(smp->lab);
		sw->multicast_top = multicast_top;
		if (sw->mft)
			lab_credit_note_switch(smp->lab, sw);
	}
}

void sma_switch_info(struct smp *smp)
{
	const struct lab_hardware *hardware = &node_at(smp->lab, smp->port)->hardware;
	struct lab_switch *sw = switch_at(smp->lab, smp->port);
	uint8_t *info = smp->reply;

	if (smp->set)
		set_switch_info(smp, sw);
	put_be16(info + SI_LFT_CAPACITY, hardware->lft_capacity);
	put_be16(info + SI_MFT_CAPACITY, hardware->mft_capacity);
	put_be16(info + SI_TOP, hardware->wild_top && !sw->top_set ? UINT16_MAX : sw->top);
	info[SI_LIFETIME] = sw->lifetime << 3 | (sw->state_changed ? STATE_CHANGED : 0) |
			    (hardware->optimized_sl2vl ? OPTIMIZED_SL2VL : 0);
	put_be16(info + SI_ENFORCEMENT_CAPACITY, hardware->enforcement_capacity);
	info[SI_FLAGS] = (hardware->enforcement_capacity ? CAN_ENFORCE : 0) |
			 (smp->lab->fabric.nodes.at[sw->node].enhanced_port0 ? ENHANCED_PORT0 : 0);
	put_be16(info + SI_MULTICAST_TOP, hardware->multicast_top ? sw->multicast_top : 0);
}

/* The table is kept as one row of masks, of this length, for each position. */
static unsigned mft_row_length(const struct lab *lab, uint32_t node)
{
	return roundup(lab->nodes[node].hardware.mft_capacity, MLIDS_PER_BLOCK);
}

static void set_mft(struct smp *smp, struct lab_switch *sw, unsigned position, size_t start)
{
	unsigned last_port = smp->lab->fabric.nodes.at[sw->node].port_count;
	unsigned ports_here =
		MIN(last_port + 1 - position * PORTS_PER_POSITION, PORTS_PER_POSITION);
	uint32_t changed = 0;

	smp->lab->stats.mft_writes++;
	lab_credit_prepare(smp->lab);
	if (!sw->mft)
		sw->mft = xcalloc((last_port / PORTS_PER_POSITION + 1) *
					  mft_row_length(smp->lab, sw->node),
				  sizeof(*sw->mft));
	for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++) {
		uint16_t ports = get_be16(smp->set + 2 * i);

		if (ports >> ports_here) {
			sma_refuse(smp, smp->port, "a port past the last, %u", last_port);
			continue;
		}
		changed |= (uint32_t)((ports & ~sw->mft[start + i]) != 0) << i;
		sw->mft[start + i] = ports;
	}
	lab_credit_note_groups(smp->lab, sw->node,
			       FIRST_MULTICAST_LID + start % mft_row_length(smp->lab, sw->node),
			       changed);
}

void sma_mft(struct smp *smp)
{
	struct lab_switch *sw = switch_at(smp->lab, smp->port);
	unsigned position = smp->modifier >> 28, block = smp->modifier & 0xfffffff;
	unsigned length = mft_row_length(smp->lab, sw->node);
	size_t start = position * length + block * MLIDS_PER_BLOCK;

	if (block >= length / MLIDS_PER_BLOCK ||
	    port_sibling(smp->lab, smp->port, position * PORTS_PER_POSITION) == NONE) {
		sma_refuse(smp, smp->port, "block %u at position %u", block, position);
		return;
	}
	if (smp->set)
		set_mft(smp, sw, position, start);
	for (unsigned i = 0; sw->mft && i < MLIDS_PER_BLOCK; i++)
		put_be16(smp->reply + 2 * i, sw->mft[start + i]);
}

bool lab_multicast_route(const struct lab *lab, uint32_t node, uint16_t mlid, unsigned number)
{
	const struct lab_hardware *hardware = &lab->nodes[node].hardware;
	const struct lab_switch *sw = &lab->switches[lab->fabric.nodes.at[node].switch_index];
	unsigned index = mlid - FIRST_MULTICAST_LID;

	if (!sw->mft || index >= hardware->mft_capacity ||
	    (hardware->multicast_top && sw->multicast_top && mlid > sw->multicast_top))
		return false;

	uint16_t mask = sw->mft[number / PORTS_PER_POSITION * mft_row_length(lab, node) + index];

	return mask >> number % PORTS_PER_POSITION & 1;
}

unsigned lab_next_multicast_route(const struct lab *lab, uint32_t node, unsigned mlid)
{
	const struct node *n = &lab->fabric.nodes.at[node];
	const uint16_t *mft = lab->switches[n->switch_index].mft;
	unsigned length = mft_row_length(lab, node);

	for (unsigned index = mlid - FIRST_MULTICAST_LID; mft && index < length; index++)
		for (unsigned position = 0; position <= n->port_count / PORTS_PER_POSITION;
		     position++)
			if (mft[position * length + index])
				return FIRST_MULTICAST_LID + index;
	return 0;
}

void lab_cut_multicast(struct lab *lab, uint32_t port)
{
	struct lab_switch *sw = switch_at(lab, port);
	unsigned number = port_number(lab, port), length = mft_row_length(lab, sw->node);

	if (!sw->mft)
		return;

	uint16_t *masks = sw->mft + number / PORTS_PER_POSITION * length;

	lab_credit_prepare(lab);
	for (unsigned i = 0; i < length; i++)
		masks[i] &= ~(1 << number % PORTS_PER_POSITION);
}

void lab_forwarding_reset(struct lab *lab, uint32_t node)
{
	uint32_t index = lab->fabric.nodes.at[node].switch_index;
	struct lab_switch *sw = &lab->switches[index];

	free(sw->mft);
	*sw = (struct lab_switch){ .node = node,
				   .multicast_top = MAX_UNICAST_LID,
				   .state_changed = true };
	memset(sw->next, 0xff, sizeof(sw->next));
	for (unsigned block = 0; block < LFT_BLOCKS; block++)
		if (lab->forwarding->blocks[block])
			fill_with_garbage(lab, index, block);
}

void lab_forwarding_create(struct lab *lab)
{
	struct lab_forwarding *f = xcalloc(1, sizeof(*f));

	f->lab = lab;
	f->timer.fire = search_in_background;
	f->listed = xcalloc(lab->fabric.switches.count, sizeof(*f->listed));
	f->visits = xcalloc(lab->fabric.switches.count, sizeof(*f->visits));
	lab->forwarding = f;
}

void lab_forwarding_destroy(struct lab *lab)
{
	struct lab_forwarding *f = lab->forwarding;

	for (unsigned block = 0; block < LFT_BLOCKS; block++)
		free(f->blocks[block]);
	for (uint32_t i = 0; i < lab->fabric.switches.count; i++)
		free(lab->switches[i].mft);
	timer_cancel(&lab->timers, &f->timer);
	vec_free(&f->suspects);
	free(f->listed);
	free(f->visits);
	free(f);
}
