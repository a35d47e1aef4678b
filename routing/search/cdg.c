#include "routing/search/cdg.h"

void cdg_init(struct cdg *cdg, const struct graph *graph, enum cdg_mode mode)
{
	*cdg = (struct cdg){ .mode = mode };
	turns_init(&cdg->allowed, graph);
	if (mode != CDG_GROWING)
		return;
	turns_init(&cdg->refused, graph);
	cdg->order = indices_create(graph->channel_count);
	cdg->place = indices_create(graph->channel_count);
	cdg->stack = indices_create(graph->channel_count);
	cdg->reached = xcalloc(graph->channel_count, sizeof(bool));
	for (uint32_t c = 0; c < graph->channel_count; c++)
		cdg->order[c] = cdg->place[c] = c;
}

void cdg_free(struct cdg *cdg)
{
	turns_free(&cdg->allowed);
	turns_free(&cdg->refused);
	free(cdg->order);
	free(cdg->place);
	free(cdg->stack);
	free(cdg->reached);
	*cdg = (struct cdg){ 0 };
}

void cdg_admit_all(struct cdg *cdg, const struct turns *turns)
{
	for (uint32_t in = 0; in < turns->graph->channel_count; in++)
		turns_foreach(out, turns, in)
			cdg_admit(cdg, in, out);
}

void cdg_reset(struct cdg *cdg, const struct turns *required, const struct turns *wanted)
{
	bool all_fit;

	turns_clear(&cdg->refused);
	turns_clear(&cdg->allowed);
	turns_merge(&cdg->allowed, required);
	turns_merge(&cdg->allowed, wanted);
	all_fit = turns_sort(&cdg->allowed, cdg->order, NULL);
	for (uint32_t i = 0; i < wanted->graph->channel_count; i++)
		cdg->place[cdg->order[i]] = i;
	if (all_fit)
		return;
	/* They make a cycle together, so take them one by one, the required ones first. */
	turns_clear(&cdg->allowed);
	cdg_admit_all(cdg, required);
	cdg_admit_all(cdg, wanted);
}

/*
 * Whether allowed turns lead from 'start' to 'goal'. They only lead forward in the order, so it
 * need not look past 'goal'. If they do not, the channels that it reached are left marked.
 */
static bool leads_to(struct cdg *cdg, uint32_t start, uint32_t goal)
{
	const struct turns *allowed = &cdg->allowed;
	uint32_t *found = cdg->stack, count = 0, limit = cdg->place[goal];

	found[count++] = start;
	cdg->reached[start] = true;
	for (uint32_t head = 0; head < count && !cdg->reached[goal]; head++) {
		uint32_t first = turns_first_out(allowed, found[head]);

		for (uint32_t word = 0; word < allowed->words; word++, first += 64) {
			uint64_t bits = turns_from(allowed, found[head])[word];

			for (; bits; bits &= bits - 1) {
				uint32_t out = first + __builtin_ctzll(bits);

				if (cdg->place[out] > limit || cdg->reached[out])
					continue;
				found[count++] = out;
				cdg->reached[out] = true;
			}
		}
	}
	if (!cdg->reached[goal])
		return false;
	while (count)
		cdg->reached[found[--count]] = false;
	return true;
}

/* Moves the marked channels behind the others, within a stretch of the order. */
static void move_marked_back(struct cdg *cdg, uint32_t first, uint32_t last)
{
	uint32_t moved = 0, at = first;

	for (uint32_t i = first; i <= last; i++) {
		uint32_t c = cdg->order[i];

		if (cdg->reached[c])
			cdg->stack[moved++] = c;
		else
			cdg->order[at++] = c;
		cdg->reached[c] = false;
	}
	memcpy(cdg->order + at, cdg->stack, moved * sizeof(*cdg->order));
	for (uint32_t i = first; i <= last; i++)
		cdg->place[cdg->order[i]] = i;
}

bool cdg_admit(struct cdg *cdg, uint32_t in, uint32_t out)
{
	if (cdg->mode == CDG_ABSENT || turns_has(&cdg->allowed, in, out))
		return true;
	if (!cdg_may_admit(cdg, in, out))
		return false;
	/*
	 * A turn that leads backward closes a cycle, or else the order can be changed to suit it.
	 */
	if (cdg->place[in] >= cdg->place[out]) {
		if (leads_to(cdg, out, in)) {
			turns_add(&cdg->refused, in, out);
			return false;
		}
		move_marked_back(cdg, cdg->place[out], cdg->place[in]);
	}
	turns_add(&cdg->allowed, in, out);
	return true;
}

bool cdg_is_offended_at(const struct cdg *cdg, const struct turns *taken, uint32_t v)
{
	graph_foreach_channel(in, taken->graph, v)
		for (uint32_t word = 0; word < taken->words; word++)
			if (turns_from(taken, in)[word] & ~turns_from(&cdg->allowed, in)[word])
				return true;
	return false;
}

uint32_t cdg_find_offenders(const struct cdg *cdg, const struct tables *tables,
			    const struct turns *taken, bool *marked)
{
	const struct graph *graph = taken->graph;
	uint32_t count = 0;

	for (uint32_t v = 0; v < graph->vertex_count; v++) {
		if (!cdg_is_offended_at(cdg, taken, v))
			continue;
		vec_foreach(lid, &graph->lids) {
			if (!marked[*lid] && cdg_forbids_entry(cdg, tables, v, *lid)) {
				marked[*lid] = true;
				count++;
			}
		}
	}
	return count;
}
