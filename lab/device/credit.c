/*
 * The watch for credit loops, on one VL, with unicast and multicast together.
 *
 * A turn is a trunk port and the port by which some of its packets leave the next switch. Turns are
 * noted as writes make them, and the ports are kept in an order in which every turn leads forward.
 * No turn is taken out when a write ends it. So when one seems to close a cycle, all are worked out
 * afresh from the tables, and only a cycle that is still there counts.
 *
 * A link that goes Active adds many turns. Looking for those is put off, but not beyond anything
 * that could take one away.
 */
#include "lab/device/delivery.h"
#include "lab/device/device.h"

#define LOOK_DELAY (20 * MSEC)

struct lab_credit {
	struct lab *lab;
	uint32_t words;	 /* for each port */
	uint64_t *turns; /* by port: the numbers of those that follow it */
	uint32_t *order; /* ports */
	uint32_t *place; /* by port, in that order */
	bool *marked;	 /* by port; all false between calls */

	index_vec pending; /* switches whose turns have yet to be noted */
	bool *is_pending;
	bool is_looped; /* then no write is blamed, until a look finds the loop gone */
	bool may_have_ended;
	struct timer timer;
};

static uint64_t *turns_of(const struct lab_credit *credit, uint32_t port)
{
	return credit->turns + (size_t)port * credit->words;
}

static uint32_t first_port_beyond(const struct lab *lab, uint32_t port)
{
	return fabric_node_of(&lab->fabric, port_peer(lab, port))->first_port;
}

static bool sends_on(const struct lab *lab, uint32_t port)
{
	return fabric_on_switch(&lab->fabric, port) &&
	       switch_at(lab, port)->next[port_number(lab, port)] != NONE;
}

/* Appends the ports that follow one, leaving out links that have gone down. */
static void list_followers(const struct lab_credit *credit, uint32_t port, index_vec *followers)
{
	const struct lab *lab = credit->lab;

	if (!sends_on(lab, port))
		return;

	uint32_t first = first_port_beyond(lab, port);

	for (uint32_t word = 0; word < credit->words; word++)
		for (uint64_t bits = turns_of(credit, port)[word]; bits; bits &= bits - 1)
			vec_push(followers, first + word * 64 + __builtin_ctzll(bits));
}

/* Puts the ports in order, each once all that lead to it are. False if a cycle stops that. */
static bool sort_ports(struct lab_credit *credit)
{
	uint32_t count = credit->lab->fabric.ports.count, placed = 0;
	uint32_t *leaders = xcalloc(count, sizeof(*leaders));
	index_vec followers = { 0 };

	for (uint32_t port = 0; port < count; port++) {
		followers.count = 0;
		list_followers(credit, port, &followers);
		vec_foreach(follower, &followers)
			leaders[*follower]++;
		credit->place[port] = NONE;
	}
	for (uint32_t port = 0; port < count; port++)
		if (!leaders[port])
			credit->order[placed++] = port;
	for (uint32_t i = 0; i < placed; i++) {
		credit->place[credit->order[i]] = i;
		followers.count = 0;
		list_followers(credit, credit->order[i], &followers);
		vec_foreach(follower, &followers)
			if (!--leaders[*follower])
				credit->order[placed++] = *follower;
	}
	vec_free(&followers);
	free(leaders);
	return placed == count;
}

/* Moves all that 'late' leads to behind 'early'. False if that is among them. */
static bool move_behind(struct lab_credit *credit, uint32_t early, uint32_t late)
{
	uint32_t first = credit->place[late], last = credit->place[early], at = first;
	index_vec moving = { 0 }, followers = { 0 };

	credit->marked[late] = true;
	for (uint32_t i = first; i <= last; i++) {
		uint32_t port = credit->order[i];

		if (!credit->marked[port]) {
			credit->order[at++] = port;
			continue;
		}
		vec_push(&moving, port);
		followers.count = 0;
		list_followers(credit, port, &followers);
		vec_foreach(follower, &followers)
			credit->marked[*follower] |= credit->place[*follower] <= last;
	}

	bool is_acyclic = !credit->marked[early];

	vec_foreach(port, &moving) {
		credit->order[at++] = *port;
		credit->marked[*port] = false;
	}
	for (uint32_t i = first; i <= last; i++)
		credit->place[credit->order[i]] = i;
	vec_free(&moving);
	vec_free(&followers);
	return is_acyclic;
}

/* False if it seems to close a cycle. Without 'keep_order' that is not looked into. */
static bool note_turn(struct lab_credit *credit, uint32_t in, uint32_t out, bool keep_order)
{
	unsigned number = port_number(credit->lab, out);

	if (bit_test(turns_of(credit, in), number))
		return true;
	if (keep_order && credit->place[in] >= credit->place[out] && !move_behind(credit, in, out))
		return false;
	bit_set(turns_of(credit, in), number);
	return true;
}

/* Notes where the packets that a port sends for a multicast LID go next. */
static bool note_copies(struct lab_credit *credit, uint32_t port, uint16_t mlid, bool keep_order)
{
	const struct lab *lab = credit->lab;

	if (!sends_on(lab, port) || !lab_copies_to(lab, port, mlid))
		return true;
	node_foreach_port(out, fabric_node_of(&lab->fabric, port_peer(lab, port)))
		if (out != port_peer(lab, port) && sends_on(lab, out) &&
		    lab_copies_to(lab, out, mlid) && !note_turn(credit, port, out, keep_order))
			return false;
	return true;
}

static void note_block(struct lab_credit *credit, const struct lab_switch *sw, unsigned block)
{
	struct lab *lab = credit->lab;
	const uint8_t *all = lab_lft_blocks(lab, block);
	const uint8_t *entries = all + (sw - lab->switches) * LAB_SMP_DATA_SIZE;
	uint32_t port0 = lab->fabric.nodes.at[sw->node].first_port;

	for (unsigned i = !block; i < LAB_SMP_DATA_SIZE; i++) {
		unsigned lid = block * LAB_SMP_DATA_SIZE + i;
		uint32_t next = sw->next[entries[i]];

		if (next == NONE || lid > sw->top || lid > lab->switches[next].top)
			continue;

		uint8_t number = all[next * LAB_SMP_DATA_SIZE + i];

		if (lab->switches[next].next[number] != NONE)
			bit_set(turns_of(credit, port0 + entries[i]), number);
	}
}

static void note_pending(struct lab_credit *credit)
{
	struct lab *lab = credit->lab;
	unsigned top = 0;

	vec_foreach(index, &credit->pending)
		top = MAX(top, lab->switches[*index].top);
	for (unsigned block = 0; top && block <= top / LAB_SMP_DATA_SIZE; block++)
		vec_foreach(index, &credit->pending)
			note_block(credit, &lab->switches[*index], block);
	vec_foreach(index, &credit->pending) {
		uint32_t node = lab->switches[*index].node;

		for (unsigned mlid = lab_next_multicast_route(lab, node, FIRST_MULTICAST_LID); mlid;
		     mlid = lab_next_multicast_route(lab, node, mlid + 1))
			node_foreach_port(port, &lab->fabric.nodes.at[node])
				note_copies(credit, port, mlid, false);
		credit->is_pending[*index] = false;
	}
	credit->pending.count = 0;
}

static void add_pending(struct lab_credit *credit, uint32_t index)
{
	if (!credit->is_pending[index])
		vec_push(&credit->pending, index);
	credit->is_pending[index] = true;
}

static void start_afresh(struct lab_credit *credit)
{
	const struct fabric *fabric = &credit->lab->fabric;

	memset(credit->turns, 0, (size_t)fabric->ports.count * credit->words * sizeof(uint64_t));
	for (uint32_t index = 0; index < fabric->switches.count; index++)
		add_pending(credit, index);
	note_pending(credit);
	credit->is_looped = !sort_ports(credit);
	credit->may_have_ended = false;
}

/* Each port that could not be placed has another such leading to it. */
static void find_cycle(const struct lab_credit *credit, index_vec *cycle)
{
	uint32_t count = credit->lab->fabric.ports.count, on_cycle = NONE;
	uint32_t *leader = xcalloc(count, sizeof(*leader));
	index_vec followers = { 0 };

	for (uint32_t port = 0; port < count; port++) {
		if (credit->place[port] != NONE)
			continue;
		on_cycle = port;
		followers.count = 0;
		list_followers(credit, port, &followers);
		vec_foreach(follower, &followers)
			leader[*follower] = port;
	}
	for (uint32_t step = 0; step < count; step++)
		on_cycle = leader[on_cycle];
	do {
		vec_push(cycle, on_cycle);
		on_cycle = leader[on_cycle];
	} while (on_cycle != cycle->at[0]);
	vec_free(&followers);
	free(leader);
}

static void look_into_cycle(struct lab_credit *credit, const char *cause)
{
	index_vec cycle = { 0 };

	start_afresh(credit);
	if (!credit->is_looped)
		return;
	find_cycle(credit, &cycle);
	lab_violation(credit->lab,
		      (struct lab_violation){
			      .kind = LAB_CREDIT_LOOP, .port = cycle.at[0], .cycle = &cycle },
		      "credit loop of %u links, %s", cycle.count, cause);
	vec_free(&cycle);
}

static bool is_watching(const struct lab_credit *credit)
{
	return !credit->lab->allow_credit_loops && !credit->is_looped;
}

/* While the watch is off, turns go unnoted. */
static void note_unwatched(struct lab_credit *credit)
{
	credit->is_looped = credit->may_have_ended = true;
	timer_set(&credit->lab->timers, &credit->timer, credit->lab->now + LOOK_DELAY);
}

void lab_credit_prepare(struct lab *lab)
{
	struct lab_credit *credit = lab->credit;

	if (!is_watching(credit)) {
		note_unwatched(credit);
		return;
	}
	if (!credit->pending.count)
		return;
	note_pending(credit);
	if (!sort_ports(credit))
		look_into_cycle(credit, "once a link went Active or a table's top rose");
}

void lab_credit_settle(struct lab *lab)
{
	struct lab_credit *credit = lab->credit;

	if (is_watching(credit))
		lab_credit_prepare(lab);
	else if (credit->may_have_ended && !lab->allow_credit_loops)
		start_afresh(credit);
	timer_cancel(&lab->timers, &credit->timer);
}

static void settle_due(struct timer *timer)
{
	lab_credit_settle(container_of(timer, struct lab_credit, timer)->lab);
}

void lab_credit_excuse(struct lab *lab)
{
	note_unwatched(lab->credit);
}

void lab_credit_note_switch(struct lab *lab, const struct lab_switch *sw)
{
	node_foreach_port(port, &lab->fabric.nodes.at[sw->node]) {
		if (!fabric_is_trunk(&lab->fabric, port))
			continue;
		if (sends_on(lab, port))
			add_pending(lab->credit, sw - lab->switches);
		if (sends_on(lab, port_peer(lab, port)))
			add_pending(lab->credit,
				    switch_at(lab, port_peer(lab, port)) - lab->switches);
	}
	timer_set(&lab->timers, &lab->credit->timer, lab->now + LOOK_DELAY);
}

void lab_credit_note_link_down(struct lab *lab, uint32_t port)
{
	lab_credit_prepare(lab);
	memset(turns_of(lab->credit, port), 0, lab->credit->words * sizeof(uint64_t));
}

/* The trunk port by which a switch sends a LID on, or NONE. */
static uint32_t way_on(struct lab *lab, uint32_t node, uint16_t lid)
{
	uint32_t port =
		port_sibling(lab, fabric_port(&lab->fabric, node, 0), lab_route(lab, node, lid));

	return port != NONE && sends_on(lab, port) ? port : NONE;
}

static bool note_entry(struct lab_credit *credit, uint32_t node, uint16_t lid)
{
	struct lab *lab = credit->lab;
	const struct port *ports = lab->fabric.ports.at;
	uint32_t out = way_on(lab, node, lid);

	if (out == NONE)
		return true;

	uint32_t next = way_on(lab, ports[ports[out].peer].node, lid);

	if (next != NONE && !note_turn(credit, out, next, true))
		return false;
	node_foreach_port(port, &lab->fabric.nodes.at[node]) {
		uint32_t in = ports[port].peer;

		if (in == NONE || bit_test(turns_of(credit, in), ports[out].number) ||
		    !sends_on(lab, in))
			continue;
		if (way_on(lab, ports[in].node, lid) == in && !note_turn(credit, in, out, true))
			return false;
	}
	return true;
}

void lab_credit_note_routes(struct lab *lab, uint32_t node, uint16_t first_lid, uint64_t changed)
{
	for (; changed && is_watching(lab->credit); changed &= changed - 1) {
		if (!note_entry(lab->credit, node, first_lid + __builtin_ctzll(changed))) {
			look_into_cycle(lab->credit, "closed by a write");
			return;
		}
	}
}

static bool note_group(struct lab_credit *credit, uint32_t node, uint16_t mlid)
{
	const struct lab *lab = credit->lab;

	node_foreach_port(port, &lab->fabric.nodes.at[node])
		if (fabric_is_trunk(&lab->fabric, port) &&
		    (!note_copies(credit, port, mlid, true) ||
		     !note_copies(credit, port_peer(lab, port), mlid, true)))
			return false;
	return true;
}

void lab_credit_note_groups(struct lab *lab, uint32_t node, uint16_t first_mlid, uint32_t changed)
{
	for (; changed && is_watching(lab->credit); changed &= changed - 1) {
		if (!note_group(lab->credit, node, first_mlid + __builtin_ctz(changed))) {
			look_into_cycle(lab->credit, "closed by a multicast write");
			return;
		}
	}
}

void lab_credit_create(struct lab *lab)
{
	struct lab_credit *credit = xcalloc(1, sizeof(*credit));
	uint32_t count = lab->fabric.ports.count, most_ports = 0;

	vec_foreach(node, &lab->fabric.nodes)
		most_ports = MAX(most_ports, node->port_count);
	credit->lab = lab;
	credit->words = BIT_WORDS(most_ports + 1);
	credit->turns = xcalloc((size_t)count * credit->words, sizeof(uint64_t));
	credit->order = xcalloc(count, sizeof(*credit->order));
	credit->place = xcalloc(count, sizeof(*credit->place));
	credit->marked = xcalloc(count, sizeof(*credit->marked));
	credit->is_pending = xcalloc(lab->fabric.switches.count, sizeof(*credit->is_pending));
	credit->timer.fire = settle_due;
	for (uint32_t port = 0; port < count; port++)
		credit->order[port] = credit->place[port] = port;
	lab->credit = credit;
}

void lab_credit_destroy(struct lab *lab)
{
	struct lab_credit *credit = lab->credit;

	timer_cancel(&lab->timers, &credit->timer);
	free(credit->turns);
	free(credit->order);
	free(credit->place);
	free(credit->marked);
	free(credit->is_pending);
	vec_free(&credit->pending);
	free(credit);
}
