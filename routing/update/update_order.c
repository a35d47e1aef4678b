#include "routing/update/update_order.h"

#include "routing/model/column.h"

enum {
	ALWAYS = -1,	      /* as a stage: before the first */
	MAX_DELAY_ROUNDS = 8, /* waits that are still growing by then go round in a circle */
};

/* One switch's entry for the LID. */
struct entry_order {
	uint32_t lid;  /* plus one; if it is another, the rest is void */
	int32_t stage; /* of its write; ALWAYS if it stays */
	bool blanked;  /* it drops packets from stage 0 until then */

	bool changes;
	bool works;	   /* its installed route arrives, over Active trunks */
	bool delayed;	   /* it waits for a working route to give up a turn */
	int32_t earliest;  /* the first stage in which it makes no unsafe turn */
	int32_t loop_free; /* after this stage, no packet from here can loop */
	int32_t ready;	   /* after this stage, every packet from here arrives */
};

struct update_order {
	const struct cdg *cdg;
	const struct tables *installed, *wanted;

	/* For all LIDs so far. */
	struct turns mixed;
	VEC(bool) pauses; /* by stage */

	/* The LID in hand. The columns hold only the switches that are concerned. */
	uint32_t lid;
	struct entry_order *entries; /* by vertex */
	struct column old, new;
	index_vec concerned; /* first those that change */
	uint32_t change_count;
	uint32_t *nearest_first; /* the same, by the length of their new routes */
	uint32_t *counts;	 /* for sorting those */
};

struct update_order *update_order_create(const struct cdg *cdg, const struct tables *installed,
					 const struct tables *wanted)
{
	const struct graph *graph = cdg->allowed.graph;
	struct update_order *order = xmalloc(sizeof(*order));

	*order = (struct update_order){
		.cdg = cdg,
		.installed = installed,
		.wanted = wanted,
		.entries = xcalloc(graph->vertex_count, sizeof(*order->entries)),
		.concerned.at = indices_create(graph->vertex_count),
		.nearest_first = indices_create(graph->vertex_count),
		.counts = indices_create(graph->vertex_count + 1),
	};
	turns_init(&order->mixed, graph);
	column_init(&order->old, graph);
	column_init(&order->new, graph);
	return order;
}

void update_order_conclude(struct update_order *order, struct turns *mixed, index_vec *pauses)
{
	turns_merge(mixed, &order->mixed);
	for (uint32_t stage = 0; stage < order->pauses.count; stage++)
		if (order->pauses.at[stage])
			vec_push(pauses, stage);
	free(order->entries);
	free(order->concerned.at);
	free(order->nearest_first);
	free(order->counts);
	turns_free(&order->mixed);
	vec_free(&order->pauses);
	column_free(&order->old);
	column_free(&order->new);
	free(order);
}

static void concern(struct update_order *order, uint32_t v, bool changes)
{
	if (order->entries[v].lid == order->lid + 1)
		return;
	order->entries[v] = (struct entry_order){ .lid = order->lid + 1, .changes = changes };
	order->concerned.at[order->concerned.count++] = v;
}

/* A stale block carries no traffic, whatever the tables say that it holds. */
static uint8_t old_entry(const struct update_order *order, uint32_t v)
{
	uint32_t row = order->old.graph->vertices[v].row;

	if (tables_is_stale(order->installed, row, order->lid / LIDS_PER_BLOCK))
		return NO_ROUTE;
	return tables_row(order->installed, row)[order->lid];
}

/* Reads the old and new routes of the switches that change, as far as they go. */
static void read_routes(struct update_order *order, const change_vec *changes)
{
	struct column *old = &order->old, *new = &order->new;
	const struct graph *graph = old->graph;
	const struct destination *d = &graph->destinations[order->lid];

	order->concerned.count = 0;
	order->change_count = changes->count;
	vec_foreach(change, changes)
		concern(order, change->vertex, true);
	for (uint32_t i = 0; i < order->concerned.count; i++) {
		uint32_t v = order->concerned.at[i];

		old->out[v] = new->out[v] = graph_next(graph, order->wanted, v, order->lid);
		if (new->out[v] != NONE)
			concern(order, graph->channels[new->out[v]].to, false);
		if (i >= changes->count)
			continue;
		old->out[v] = graph_channel(graph, v, old_entry(order, v));
		if (old->out[v] != NONE)
			concern(order, graph->channels[old->out[v]].to, false);
	}
	new->home = d->home;
	old->home = d->home != NONE && old_entry(order, d->home) == d->port ? d->home : NONE;
	column_follow_some(old, &order->concerned);
	column_follow_some(new, &order->concerned);
}

static void find_working(struct update_order *order)
{
	const struct column *old = &order->old;
	const struct graph_channel *channels = old->graph->channels;

	for (uint32_t i = 0; i < order->concerned.count; i++) {
		uint32_t v = old->order[i], c = old->out[v];

		if (!column_arrives(old, v))
			continue;
		if (c == NONE)
			order->entries[v].works = true; /* it delivers the LID itself */
		else if (channels[c].active)
			order->entries[v].works = order->entries[channels[c].to].works;
	}
}

/*
 * A counting sort. A LID that nobody delivers has no hop counts, so there it is enough that each
 * switch comes after its next hop.
 */
static void sort_by_hops(struct update_order *order)
{
	const struct column *new = &order->new;
	uint32_t count = order->concerned.count, *counts = order->counts;

	if (new->home == NONE) {
		memcpy(order->nearest_first, new->order, count * sizeof(*new->order));
		return;
	}
	memset(counts, 0, (count + 1) * sizeof(*counts));
	vec_foreach(v, &order->concerned)
		counts[new->hops[*v] + 1]++;
	for (uint32_t hops = 0; hops < count; hops++)
		counts[hops + 1] += counts[hops];
	vec_foreach(v, &order->concerned)
		order->nearest_first[counts[new->hops[*v]]++] = *v;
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
	entry->stage = MAX(entry->stage, entry->earliest);
	entry->blanked = entry->stage && order->old.hops[v] == HOPS_LOOP;

	/* The old entry matters only until it is replaced. */
	old = look_through_old(order, v);
	entry->loop_free = MAX(new.loop_free, MIN(old.loop_free, entry->stage));
	entry->ready = MAX(new.ready, MIN(old.ready, entry->stage));
}

/* It goes out from the home, so that each switch's next hop is done before it. */
static void order_entries(struct update_order *order)
{
	for (uint32_t i = 0; i < order->concerned.count; i++) {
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

	/* Stage 0 does not count if the trunk is not yet Active. */
	if (!order->new.graph->channels[window.channel].active)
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
	struct window out = turn_after(order, in, new);

	return out.channel != NONE && !cdg_is_safe(order->cdg, in.channel, out.channel);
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

	for (uint32_t i = 0; i < order->change_count; i++) {
		uint32_t v = order->concerned.at[i];
		struct window old = window_of(order, v, false), new = window_of(order, v, true);

		if (may_turn_unsafely(order, old, true))
			delayed |= delay(&entries[graph->channels[old.channel].to], &entries[v]);
		if (may_turn_unsafely(order, new, false))
			delayed |= delay(&entries[v], &entries[graph->channels[new.channel].to]);
	}
	return delayed;
}

static void note_turn(struct update_order *order, uint32_t v, bool is_new)
{
	struct window in = window_of(order, v, is_new);
	struct window out = turn_after(order, in, !is_new);

	if (out.channel != NONE)
		turns_add(&order->mixed, in.channel, out.channel);
}

static void forget_delays(struct update_order *order)
{
	vec_foreach(v, &order->concerned) {
		order->entries[*v].earliest = 0;
		order->entries[*v].delayed = false;
	}
}

void update_order_find(struct update_order *order, uint32_t lid, change_vec *changes)
{
	order->lid = lid;
	read_routes(order, changes);
	find_working(order);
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
	vec_foreach(change, changes) {
		const struct entry_order *entry = &order->entries[change->vertex];

		note_turn(order, change->vertex, true);
		note_turn(order, change->vertex, false);
		change->written = entry->stage;
		change->blanked = entry->blanked ? 0 : NO_STAGE;
		if (entry->delayed) {
			vec_extend(&order->pauses, entry->stage + 1U);
			order->pauses.at[entry->stage] = true;
		}
	}
}
