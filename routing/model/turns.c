#include "routing/model/turns.h"

static size_t word_count(const struct turns *turns)
{
	return (size_t)turns->graph->channel_count * turns->words;
}

void turns_init(struct turns *turns, const struct graph *graph)
{
	*turns = (struct turns){ .graph = graph, .words = BIT_WORDS(graph->max_degree) };
	turns->bits = xcalloc(word_count(turns), sizeof(uint64_t));
}

void turns_copy(struct turns *to, const struct turns *from)
{
	*to = *from;
	to->bits = xmemdup(from->bits, word_count(from) * sizeof(uint64_t));
}

void turns_clear(struct turns *turns)
{
	memset(turns->bits, 0, word_count(turns) * sizeof(uint64_t));
}

void turns_free(struct turns *turns)
{
	free(turns->bits);
	turns->bits = NULL;
}

void turns_merge(struct turns *to, const struct turns *from)
{
	for (size_t i = 0, count = word_count(to); i < count; i++)
		to->bits[i] |= from->bits[i];
}

void turns_intersect(struct turns *to, const struct turns *with)
{
	for (size_t i = 0, count = word_count(to); i < count; i++)
		to->bits[i] &= with->bits[i];
}

void turns_drop_channel(struct turns *turns, uint32_t c)
{
	const struct graph *graph = turns->graph;
	uint32_t from = graph->channels[c].from;

	memset(turns_from(turns, c), 0, turns->words * sizeof(uint64_t));
	graph_foreach_channel(other, graph, from)
		bit_clear(turns_from(turns, graph->channels[other].back),
			  c - graph->vertices[from].first);
}

void turns_add_tree(struct turns *turns, const index_vec *channels)
{
	const struct graph *graph = turns->graph;
	uint64_t *branches = xcalloc((size_t)graph->vertex_count * turns->words, sizeof(uint64_t));

	vec_foreach(c, channels) {
		uint32_t from = graph->channels[*c].from;

		bit_set(branches + (size_t)from * turns->words, *c - graph->vertices[from].first);
	}
	vec_foreach(c, channels) {
		const uint64_t *onward = branches + (size_t)graph->channels[*c].to * turns->words;
		uint32_t back = graph->channels[*c].back - turns_first_out(turns, *c);

		for (uint32_t word = 0; word < turns->words; word++) {
			uint64_t but_back =
				word == back / 64 ? ~(UINT64_C(1) << back % 64) : UINT64_MAX;

			turns_from(turns, *c)[word] |= onward[word] & but_back;
		}
	}
	free(branches);
}

bool turns_contain(const struct turns *all, const struct turns *some)
{
	for (size_t i = 0, count = word_count(all); i < count; i++)
		if (some->bits[i] & ~all->bits[i])
			return false;
	return true;
}

/*
 * A depth-first search for a cycle, which also sorts the channels. A turn into a channel that has
 * been entered but not finished closes a cycle. 'finished' has the same layout as a channel's
 * turns, so that it can pass over 64 at a time.
 */
struct cycle_search {
	const struct turns *turns;
	uint64_t *finished; /* for each vertex, by slot */
	bool *entered;
	struct search_step {
		uint32_t channel;
		uint32_t next_slot;
	} * path;
	uint32_t *order;
	uint32_t unplaced;
	index_vec *cycle;
	bool acyclic;
};

static uint32_t next_unfinished(const struct cycle_search *search, struct search_step *step)
{
	const struct turns *turns = search->turns;
	uint32_t to = turns->graph->channels[step->channel].to;
	const uint64_t *finished = search->finished + (size_t)to * turns->words;

	for (uint32_t slot = step->next_slot; slot / 64 < turns->words; slot = (slot | 63) + 1) {
		uint64_t open = turns_from(turns, step->channel)[slot / 64] & ~finished[slot / 64];

		open >>= slot % 64;
		if (open) {
			slot += __builtin_ctzll(open);
			step->next_slot = slot + 1;
			return turns->graph->vertices[to].first + slot;
		}
	}
	return NONE;
}

static size_t finished_bit(const struct cycle_search *search, uint32_t channel)
{
	const struct graph *graph = search->turns->graph;
	uint32_t from = graph->channels[channel].from;

	return (size_t)from * search->turns->words * 64 + channel - graph->vertices[from].first;
}

/* Only the first cycle is recorded: the end of the path, from 'start' on. */
static void note_cycle(struct cycle_search *search, uint32_t depth, uint32_t start)
{
	uint32_t at = depth - 1;

	if (search->acyclic && search->cycle) {
		while (search->path[at].channel != start)
			at--;
		for (; at < depth; at++)
			vec_push(search->cycle, search->path[at].channel);
	}
	search->acyclic = false;
}

static void search_from(struct cycle_search *search, uint32_t start)
{
	uint32_t depth = 1;

	search->path[0] = (struct search_step){ .channel = start };
	search->entered[start] = true;
	while (depth) {
		struct search_step *step = &search->path[depth - 1];
		uint32_t out = next_unfinished(search, step);

		if (out == NONE) {
			bit_set(search->finished, finished_bit(search, step->channel));
			if (search->order)
				search->order[--search->unplaced] = step->channel;
			depth--;
		} else if (search->entered[out]) {
			note_cycle(search, depth, out);
		} else {
			search->entered[out] = true;
			search->path[depth++] = (struct search_step){ .channel = out };
		}
	}
}

bool turns_sort(const struct turns *turns, uint32_t *order, index_vec *cycle)
{
	const struct graph *graph = turns->graph;
	struct cycle_search search = {
		.turns = turns,
		.finished = xcalloc((size_t)graph->vertex_count * turns->words, sizeof(uint64_t)),
		.entered = xcalloc(graph->channel_count, sizeof(bool)),
		.path = xcalloc(graph->channel_count, sizeof(struct search_step)),
		.order = order,
		.unplaced = graph->channel_count,
		.cycle = cycle,
		.acyclic = true,
	};

	for (uint32_t c = 0; c < graph->channel_count; c++) {
		/* One cycle settles the answer, unless the order is wanted too. */
		if (!search.acyclic && !order)
			break;
		if (!search.entered[c])
			search_from(&search, c);
	}
	free(search.finished);
	free(search.entered);
	free(search.path);
	return search.acyclic;
}

bool turns_fit(const struct turns *some, const struct turns *others)
{
	struct turns all;

	turns_copy(&all, some);
	turns_merge(&all, others);

	bool acyclic = turns_sort(&all, NULL, NULL);

	turns_free(&all);
	return acyclic;
}
