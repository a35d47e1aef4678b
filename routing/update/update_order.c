#include "routing/update/update_order.h"

#include "routing/model/column.h"

enum {
	PAUSE_BITS = 64,
	ALWAYS = -1,	      /* as a stage: before the first */
	MAX_DELAY_ROUNDS = 8, /* waits that are still growing by then go round in a circle */
};

struct update_order {
	const struct cdg *cdg;
	const struct tables *installed, *wanted;
	struct caution caution;

	/* For all LIDs so far. */
	struct turns passing[2]; /* by phase */
	uint64_t pauses; /* a bit for each stage; the top one stands for all later stages too */

	/* The LID in hand. */
	struct entry_order *entries; /* by vertex */
	struct column old, new;
	uint32_t *nearest_first; /* vertices, by the length of their new routes */
	uint32_t *counts;	 /* for sorting those */
};

struct update_order *update_order_create(const struct cdg *cdg, const struct tables *installed,
					 const struct tables *wanted, struct caution caution)
{
	const struct graph *graph = cdg->allowed.graph;
	struct update_order *order = xmalloc(sizeof(*order));

	*order = (struct update_order){
		.cdg = cdg,
		.installed = installed,
		.wanted = wanted,
		.caution = caution,
		.entries = xcalloc(graph->vertex_count, sizeof(*order->entries)),
		.nearest_first = indices_create(graph->vertex_count),
		.counts = indices_create(graph->vertex_count + 1),
	};
	turns_init(&order->passing[PHASE_EARLY], graph);
	turns_init(&order->passing[PHASE_LATE], graph);
	column_init(&order->old, graph);
	column_init(&order->new, graph);
	return order;
}

void update_order_free(struct update_order *order)
{
	free(order->entries);
	free(order->nearest_first);
	free(order->counts);
	turns_free(&order->passing[PHASE_EARLY]);
	turns_free(&order->passing[PHASE_LATE]);
	column_free(&order->old);
	column_free(&order->new);
	free(order);
}

const struct turns *update_order_turns(const struct update_order *order, enum update_phase phase)
{
	return &order->passing[phase];
}

static uint64_t pause_bit(uint32_t stage)
{
	return UINT64_C(1) << MIN(stage, PAUSE_BITS - 1);
}

bool update_order_needs_pause(const struct update_order *order, uint32_t stage)
{
	return order->pauses & pause_bit(stage);
}

/* Reads the old and new routes, and finds which entries change and which work now. */
static void read_columns(struct update_order *order, uint32_t lid)
{
	struct column *old = &order->old, *new = &order->new;
	const struct graph *graph = old->graph;

	column_read(old, order->installed, lid);
	column_read(new, order->wanted, lid);
	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		uint32_t row = graph->vertices[v].row;
		bool stale = tables_is_stale(order->installed, row, lid / LIDS_PER_BLOCK);

		/* A stale block carries no traffic, whatever the tables say that it holds. */
		if (stale) {
			old->out[v] = NONE;
			if (v == old->home)
				old->home = NONE;
		}
		order->entries[v] = (struct entry_order){
			.postponed = order->caution.clear_first,
			.changes = stale || tables_row(order->installed, row)[lid] !=
						    tables_row(order->wanted, row)[lid],
		};
	}
	column_follow(old);
	column_follow(new);
	for (uint32_t i = 0; i < graph->vertex_count; i++) {
		uint32_t v = old->order[i], c = old->out[v];

		if (!column_arrives(old, v))
			continue;
		if (c == NONE)
			order->entries[v].works = true; /* it delivers the LID itself */
		else if (graph->channels[c].active)
			order->entries[v].works = order->entries[graph->channels[c].to].works;
	}
}

/* A new turn that the first phase has no room for must not appear before the second. */
static void postpone_late_turns(struct update_order *order)
{
	const struct column *new = &order->new;

	for (uint32_t v = 0; v < new->graph->vertex_count; v++) {
		uint32_t in = new->out[v];

		if (in == NONE)
			continue;

		uint32_t next = new->graph->channels[in].to, out = new->out[next];

		if (out == NONE || !turns_has(&order->caution.early->refused, in, out))
			continue;
		/* A turn takes two entries, so it is enough to hold back one that changes. */
		if (order->entries[v].changes)
			order->entries[v].postponed = LATE_STAGE;
		else
			order->entries[next].postponed = LATE_STAGE;
	}
}

/*
 * A counting sort. A LID that nobody delivers has no hop counts, so there it is enough that each
 * switch comes after its next hop.
 */
static void sort_by_hops(struct update_order *order)
{
	const struct column *new = &order->new;
	uint32_t count = new->graph->vertex_count, *counts = order->counts;

	if (new->home == NONE) {
		memcpy(order->nearest_first, new->order, count * sizeof(*new->order));
		return;
	}
	memset(counts, 0, (count + 1) * sizeof(*counts));
	for (uint32_t v = 0; v < count; v++)
		counts[new->hops[v] + 1]++;
	for (uint32_t hops = 0; hops < count; hops++)
		counts[hops + 1] += counts[hops];
	for (uint32_t v = 0; v < count; v++)
		order->nearest_first[counts[new->hops[v]]++] = v;
}

/* The stages after which packets that go some way can no longer loop, and are sure to arrive. */
struct outlook {
	int32_t loop_free, ready;
};

/* For packets sent through a channel. One that is not active drops them until after stage 0. */
static inline struct outlook look_through(const struct update_order *order, uint32_t c)
{
	if (c == NONE)
		return (struct outlook){ ALWAYS, ALWAYS };

	const struct graph_channel *channel = &order->new.graph->channels[c];
	const struct entry_order *next = &order->entries[channel->to];

	if (channel->active)
		return (struct outlook){ next->loop_free, next->ready };
	return (struct outlook){
		.loop_free = next->loop_free > 0 ? next->loop_free : ALWAYS,
		.ready = MAX(next->ready, 0),
	};
}

/* Whether an entry that has to wait should drop its packets meanwhile. */
static bool must_blank(const struct update_order *order, uint32_t v)
{
	const struct entry_order *entry = &order->entries[v];

	if (entry->stage == 0 || order->old.out[v] == NONE)
		return false;
	if (order->caution.clear_first)
		return !entry->works;
	return order->old.hops[v] == HOPS_LOOP;
}

/* For packets that take a switch's old entry before it is replaced. */
static struct outlook look_through_old(const struct update_order *order, uint32_t v)
{
	const struct entry_order *entry = &order->entries[v];
	uint32_t c = order->old.out[v];

	/* An entry that leads nowhere, or over a trunk that is not yet Active, cannot loop. */
	if (c == NONE)
		return (struct outlook){ ALWAYS, entry->stage };

	const struct graph_channel *channel = &order->new.graph->channels[c];
	bool leads_nearer = order->new.hops[channel->to] < order->new.hops[v];

	if (entry->stage == 0 && !channel->active)
		return (struct outlook){ ALWAYS, entry->stage };
	if (entry->blanked)
		return (struct outlook){ 0, entry->stage };
	/* One that leads nearer to the home is as good as a new entry. */
	if (leads_nearer && (channel->active || channel->usable))
		return look_through(order, c);
	/* Of any other, nothing is sure until it has been replaced. */
	return (struct outlook){ entry->stage, entry->stage };
}

/* Gives a changing entry its stage. 'new' is the outlook through its new channel. */
static void order_change(struct update_order *order, uint32_t v, struct outlook new)
{
	struct entry_order *entry = &order->entries[v];
	struct outlook old;

	/*
	 * A dead end has no traffic to lose, and need only avoid a loop. Any other entry waits for
	 * a working route, since even a broken one may come to work meanwhile.
	 */
	if (order->old.out[v] == NONE)
		entry->stage = new.loop_free + 1;
	else
		entry->stage = new.ready + 1;
	entry->stage = MAX(entry->stage, MAX(entry->earliest, entry->postponed));
	entry->blanked = must_blank(order, v);

	/* The old entry matters only until it is replaced. */
	old = look_through_old(order, v);
	entry->loop_free = MAX(new.loop_free, MIN(old.loop_free, entry->stage));
	entry->ready = MAX(new.ready, MIN(old.ready, entry->stage));
}

/* It goes out from the home, so that each switch's next hop is done before it. */
static void order_entries(struct update_order *order)
{
	for (uint32_t i = 0; i < order->new.graph->vertex_count; i++) {
		uint32_t v = order->nearest_first[i];
		struct entry_order *entry = &order->entries[v];
		struct outlook new = look_through(order, order->new.out[v]);

		if (entry->changes) {
			order_change(order, v, new);
		} else {
			entry->stage = ALWAYS;
			entry->loop_free = new.loop_free;
			entry->ready = new.ready;
		}
	}
}

/* A switch's old or new channel, and the stages in which packets may take it. */
struct window {
	uint32_t channel;
	int32_t first, last;
};

static inline struct window window_of(const struct update_order *order, uint32_t v, bool new)
{
	const struct entry_order *entry = &order->entries[v];
	struct window window = { .channel = NONE };

	if (new)
		window = (struct window){ order->new.out[v], entry->stage, INT32_MAX };
	else if (entry->changes)
		window = (struct window){ order->old.out[v], 0, entry->blanked ? 0 : entry->stage };
	if (window.channel == NONE)
		return window;

	/* Stage 0 does not count if it only blanks entries, or if the trunk is not yet Active. */
	if (order->caution.clear_first || !order->new.graph->channels[window.channel].active)
		window.first = MAX(window.first, 1);
	return window;
}

/* What a packet may take after a window's channel, on an old or new entry, and when. */
static struct window turn_after(const struct update_order *order, struct window in, bool new)
{
	if (in.channel == NONE)
		return in;

	struct window out = window_of(order, order->new.graph->channels[in.channel].to, new);

	out.first = MAX(in.first, out.first);
	out.last = MIN(in.last, out.last);
	/* The two entries are never in place together. */
	if (out.first > out.last)
		out.channel = NONE;
	return out;
}

static bool may_turn_unsafely(const struct update_order *order, struct window in, bool new)
{
	const struct cdg *early = order->caution.early ? order->caution.early : order->cdg;
	struct window out = turn_after(order, in, new);

	if (out.channel == NONE)
		return false;
	if (out.first < LATE_STAGE && !cdg_is_safe(early, in.channel, out.channel))
		return true;
	return out.last >= LATE_STAGE && !cdg_is_safe(order->cdg, in.channel, out.channel);
}

/* Makes one entry wait until another has been written. False if it does already, or stays. */
static bool delay(struct entry_order *entry, const struct entry_order *until)
{
	if (!entry->changes || entry->earliest > until->stage)
		return false;
	entry->earliest = until->stage + 1;
	if (until->works)
		entry->delayed = true;
	return true;
}

/*
 * Where an old entry and a new one would make an unsafe turn, the new one waits until the old one
 * has been replaced. True if any has to wait longer than before.
 */
static bool delay_unsafe_turns(struct update_order *order)
{
	const struct graph *graph = order->new.graph;
	struct entry_order *entries = order->entries;
	bool delayed = false;

	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		if (!entries[v].changes)
			continue;

		struct window old = window_of(order, v, false), new = window_of(order, v, true);

		if (may_turn_unsafely(order, old, true))
			delayed |= delay(&entries[graph->channels[old.channel].to], &entries[v]);
		if (may_turn_unsafely(order, new, false))
			delayed |= delay(&entries[v], &entries[graph->channels[new.channel].to]);
	}
	return delayed;
}

static void note_turn(struct update_order *order, uint32_t v, bool new_in, bool new_out)
{
	struct window in = window_of(order, v, new_in);
	struct window out = turn_after(order, in, new_out);

	if (out.channel == NONE)
		return;
	if (out.first < LATE_STAGE)
		turns_add(&order->passing[PHASE_EARLY], in.channel, out.channel);
	if (out.last >= LATE_STAGE)
		turns_add(&order->passing[PHASE_LATE], in.channel, out.channel);
}

/*
 * Records the turns from new to old, old to old, and old to new. Those between two new entries are
 * the final tables' own.
 */
static void note_passing_turns(struct update_order *order)
{
	const struct graph *graph = order->new.graph;

	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		const struct entry_order *entry = &order->entries[v];
		uint32_t c = order->new.out[v];

		if (c != NONE && order->entries[graph->channels[c].to].changes)
			note_turn(order, v, true, false);
		if (!entry->changes)
			continue;
		note_turn(order, v, false, false);
		note_turn(order, v, false, true);
		if (entry->delayed)
			order->pauses |= pause_bit(entry->stage);
	}
}

static void forget_delays(struct update_order *order)
{
	for (uint32_t v = 0; v < order->new.graph->vertex_count; v++) {
		order->entries[v].earliest = 0;
		order->entries[v].delayed = false;
	}
}

const struct entry_order *update_order_find(struct update_order *order, uint32_t lid)
{
	read_columns(order, lid);
	if (order->caution.early)
		postpone_late_turns(order);
	sort_by_hops(order);
	order_entries(order);
	/* One delay moves the stages that depend on it, which may call for others. */
	for (unsigned round = 1; round <= MAX_DELAY_ROUNDS; round++) {
		if (!delay_unsafe_turns(order))
			break;
		/* Give up. The unsafe turns are recorded, so the caller sees any cycle. */
		if (round == MAX_DELAY_ROUNDS)
			forget_delays(order);
		order_entries(order);
	}
	note_passing_turns(order);
	return order->entries;
}
