#include "routing/update/update_order.h"

enum {
	ALWAYS = -1,	      /* as a stage: before the first */
	MAX_DELAY_ROUNDS = 8, /* waits that are still growing by then go round in a circle */
};

void update_order_init(struct update_order *order, const struct cdg *cdg,
		       const struct tables *installed, const struct tables *wanted,
		       struct caution caution)
{
	const struct graph *graph = cdg->allowed.graph;

	*order = (struct update_order){
		.cdg = cdg,
		.installed = installed,
		.wanted = wanted,
		.caution = caution,
		.entries = xcalloc(graph->vertex_count, sizeof(*order->entries)),
		.nearest_first = indices_create(graph->vertex_count),
		.counts = indices_create(graph->vertex_count + 1),
	};
	turns_init(&order->passing[0], graph);
	turns_init(&order->passing[1], graph);
	column_init(&order->old, graph);
	column_init(&order->new, graph);
}

void update_order_free(struct update_order *order)
{
	free(order->entries);
	free(order->nearest_first);
	free(order->counts);
	turns_free(&order->passing[0]);
	turns_free(&order->passing[1]);
	column_free(&order->old);
	column_free(&order->new);
}

static void read_columns(struct update_order *order, uint32_t lid)
{
	struct column *old = &order->old, *new = &order->new;
	const struct graph *graph = old->graph;

	column_read(old, order->installed, lid);
	column_read(new, order->wanted, lid);
	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		uint32_t row = graph->vertices[v].row;
		bool stale = tables_is_stale(order->installed, row, lid / LIDS_PER_BLOCK);

		if (stale)
			old->out[v] = NONE;
		if (stale && v == old->home)
			old->home = NONE;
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

		order->entries[v].works =
			column_arrives(old, v) &&
			(c == NONE || (graph->channels[c].active &&
				       order->entries[graph->channels[c].to].works));
	}
}

static void postpone_late_turns(struct update_order *order)
{
	const struct column *new = &order->new;

	for (uint32_t v = 0; v < new->graph->vertex_count; v++) {
		uint32_t next = new->out[v] == NONE ? v : new->graph->channels[new->out[v]].to;

		if (new->out[next] != NONE &&
		    turns_has(&order->caution.early->refused, new->out[v], new->out[next]))
			order->entries[order->entries[v].changes ? v : next].postponed = LATE_STAGE;
	}
}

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
	return (struct outlook){ next->loop_free > 0 ? next->loop_free : ALWAYS,
				 MAX(next->ready, 0) };
}

static void order_change(struct update_order *order, uint32_t v, struct outlook new)
{
	const struct graph_channel *channels = order->new.graph->channels;
	struct entry_order *entry = &order->entries[v];
	uint32_t c = order->old.out[v], *hops = order->new.hops;
	struct outlook old;

	/* Even a broken route may come to work meanwhile, unless it ends here. */
	entry->stage = (c == NONE ? new.loop_free : new.ready) + 1;
	entry->stage = MAX(entry->stage, MAX(entry->earliest, entry->postponed));
	entry->blanked =
		entry->stage && c != NONE &&
		(order->caution.clear_first ? !entry->works : order->old.hops[v] == HOPS_LOOP);
	old = (struct outlook){ entry->stage, entry->stage };
	if (c == NONE || (!entry->stage && !channels[c].active))
		old.loop_free = ALWAYS;
	else if (entry->blanked)
		old.loop_free = 0;
	else if (hops[channels[c].to] < hops[v] && (channels[c].active || channels[c].usable))
		old = look_through(order, c); /* it leads nearer, like a new entry */
	entry->loop_free = MAX(new.loop_free, MIN(old.loop_free, entry->stage));
	entry->ready = MAX(new.ready, MIN(old.ready, entry->stage));
}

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

static struct window window_of(const struct update_order *order, uint32_t v, bool new)
{
	const struct entry_order *entry = &order->entries[v];
	struct window window = { order->new.out[v], entry->stage, INT32_MAX };

	if (!new)
		window = (struct window){ entry->changes ? order->old.out[v] : NONE, 0,
					  entry->blanked ? 0 : entry->stage };
	if (window.channel != NONE &&
	    (order->caution.clear_first || !order->new.graph->channels[window.channel].active))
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
	return out.first <= out.last ? out : (struct window){ .channel = NONE };
}

static bool may_turn_unsafely(const struct update_order *order, struct window in, bool new)
{
	const struct cdg *early = order->caution.early ? order->caution.early : order->cdg;
	struct window out = turn_after(order, in, new);

	return out.channel != NONE &&
	       ((out.first < LATE_STAGE && !cdg_is_safe(early, in.channel, out.channel)) ||
		(out.last >= LATE_STAGE && !cdg_is_safe(order->cdg, in.channel, out.channel)));
}

static bool delay(struct entry_order *entry, const struct entry_order *until)
{
	if (!entry->changes || entry->earliest > until->stage)
		return false;
	entry->earliest = until->stage + 1;
	entry->delayed |= until->works;
	return true;
}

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

	if (out.channel != NONE && out.first < LATE_STAGE)
		turns_add(&order->passing[0], in.channel, out.channel);
	if (out.channel != NONE && out.last >= LATE_STAGE)
		turns_add(&order->passing[1], in.channel, out.channel);
}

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
			order->pauses |= update_order_pause_bit(entry->stage);
	}
}

void update_order_find(struct update_order *order, uint32_t lid)
{
	read_columns(order, lid);
	if (order->caution.early)
		postpone_late_turns(order);
	sort_by_hops(order);
	order_entries(order);
	for (unsigned round = 1; round <= MAX_DELAY_ROUNDS && delay_unsafe_turns(order); round++) {
		for (uint32_t v = 0;
		     round == MAX_DELAY_ROUNDS && v < order->new.graph->vertex_count; v++)
			order->entries[v].earliest = order->entries[v].delayed = 0;
		order_entries(order);
	}
	note_passing_turns(order);
}
