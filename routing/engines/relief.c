#include "routing/engines/relief.h"

#include <math.h>

#include "routing/search/escape_tree.h"
#include "util/sets.h"

/*
 * For its rate, against the faster trunks of its switch. A trunk at half rate stays below this: it
 * does about as well with its full share, since the routes that left it would crowd others.
 */
#define OVERLOAD 2.5F

#define CRAWL 15.0F	  /* times slower than some way round it; a little under 4xQDR to 1xSDR */
#define PROBING_STEPS 4e6 /* in channels weighed; the most overloaded trunks come first */

enum {
	PROBES_PER_CHANNEL = 4,
	MAX_SUSPECTS = 32, /* more channels than this at one rate are old hardware, and no fault */
	SHEDDING_PASSES = 3,
	MAX_PROBING_PASSES = 16,
};

/* A channel that carries too much for its rate. */
struct overloaded {
	uint32_t channel;
	float overload;
};

typedef VEC(struct overloaded) suspect_vec;

struct relief {
	const struct graph *graph;
	struct router *router;
	uint32_t fixed_lid; /* it has to follow the escape tree; or 0 */
	bool *slow;	    /* by channel: it is being relieved */
	index_vec channels; /* the same, as a list */
	bool *probed;	    /* by channel: only the one in hand */
	double steps;	    /* left for probing */
};

/* Adds a channel to those that routes are to be moved off. */
static void enlist(struct relief *relief, uint32_t c)
{
	relief->slow[c] = true;
	vec_push(&relief->channels, c);
}

static void discharge_all(struct relief *relief)
{
	vec_foreach(c, &relief->channels)
		relief->slow[*c] = false;
	relief->channels.count = 0;
}

static bool is_routed_over(const struct relief *relief, uint32_t lid, uint32_t c)
{
	const struct graph_channel *channel = &relief->graph->channels[c];

	return graph_row(relief->graph, relief->router->tables, channel->from)[lid] ==
	       channel->port;
}

/* How much busier a channel is than the faster ones of its switch, on average; 0 if none is. */
static float overload_of(const struct relief *relief, uint32_t c)
{
	const struct graph_channel *channels = relief->graph->channels;
	struct link_costs *costs = &relief->router->costs;
	uint32_t faster = 0;
	float load = 0;

	graph_foreach_channel(other, relief->graph, channels[c].from) {
		if (!channels[other].usable || channels[other].slowness >= channels[c].slowness)
			continue;
		link_costs_count(costs, 0);
		faster++;
		load += costs->load.routes[other] * channels[other].slowness;
	}
	if (!faster)
		return 0;
	return costs->load.routes[c] * channels[c].slowness / MAX(load / faster, 1);
}

/*
 * Whether any server's route to the LID crosses the channel. An entry that names it is not enough,
 * since no server may send through that switch.
 */
static bool carries_traffic(struct relief *relief, uint32_t c, uint32_t lid)
{
	struct share *share = &relief->router->costs.share;

	if (!is_routed_over(relief, lid, c))
		return false;
	relief->steps -= relief->graph->sources.count;
	share_find(share, lid);
	return share->routes[c];
}

/*
 * A slow trunk may be full because there is no other way, so this tries to move a few of its
 * routes. The gain must be large, or each new manager would stir tables that are good enough.
 */
static bool has_better_way(struct relief *relief, uint32_t c)
{
	const struct graph *graph = relief->graph;
	unsigned probes = 0;
	bool moved = false;

	relief->probed[c] = true;
	vec_foreach(lid, &graph->lids) {
		if (moved || probes == PROBES_PER_CHANNEL)
			break;
		/* The load counts base LIDs only, and the list has those first. */
		if (graph->destinations[*lid].offset)
			break;
		if (!carries_traffic(relief, c, *lid))
			continue;
		probes++;
		relief->steps -= graph->channel_count;
		moved = router_shed(relief->router, *lid, relief->probed, LARGE_GAIN);
	}
	relief->probed[c] = false;
	return moved;
}

static int compare_worst_first(const void *a, const void *b)
{
	const struct overloaded *x = a, *y = b;

	if (x->overload != y->overload)
		return COMPARE(y->overload, x->overload);
	return COMPARE(x->channel, y->channel);
}

/* The least slowness of a usable channel that is over some floor; INFINITY if there is none. */
static float next_slowness(const struct graph *graph, float floor)
{
	float least = INFINITY;

	for (uint32_t c = 0; c < graph->channel_count; c++)
		if (graph->channels[c].usable && graph->channels[c].slowness > floor)
			least = MIN(least, graph->channels[c].slowness);
	return least;
}

/*
 * Lists the overloaded channels, the worst first. If there are too many, the fabric mixes rates by
 * design, so it leaves out the fastest rate among them and looks again.
 */
static void find_suspects(const struct relief *relief, suspect_vec *suspects)
{
	const struct graph *graph = relief->graph;
	float floor = 0;

	do {
		floor = next_slowness(graph, floor);
		suspects->count = 0;
		for (uint32_t c = 0; c < graph->channel_count; c++) {
			if (graph->channels[c].slowness <= floor)
				continue;

			float overload = overload_of(relief, c);

			if (overload > OVERLOAD)
				*vec_add(suspects) = (struct overloaded){ c, overload };
		}
	} while (suspects->count > MAX_SUSPECTS);
	vec_sort(suspects, compare_worst_first);
}

/* Enlists only the overloaded channels that it could move a route off. True if there are any. */
static bool probe_overloaded(struct relief *relief)
{
	struct router *router = relief->router;
	struct cdg *cdg = router->cdg;
	struct cdg taken_only = { .mode = CDG_FIXED };
	suspect_vec suspects = { 0 };
	struct table_survey survey = { 0 };
	bool found = false;

	discharge_all(relief);
	find_suspects(relief, &suspects);
	/* Which other turns are allowed differs from plan to plan, so probes take none of them. */
	if (suspects.count) {
		survey_take(&survey, relief->graph, router->tables, SURVEY_OWNED);
		taken_only.allowed = survey.turns;
		router->cdg = &taken_only;
	}
	relief->steps = PROBING_STEPS;
	for (uint32_t i = 0; i < suspects.count && relief->steps > 0; i++) {
		if (has_better_way(relief, suspects.at[i].channel)) {
			enlist(relief, suspects.at[i].channel);
			found = true;
		}
	}
	router->cdg = cdg;
	survey_free(&survey);
	vec_free(&suspects);
	return found;
}

static bool crosses_slow_trunk(const struct relief *relief, uint32_t lid)
{
	vec_foreach(c, &relief->channels)
		if (is_routed_over(relief, lid, *c))
			return true;
	return false;
}

/* True if it moved any route. */
static bool shed_routes(struct relief *relief, float gain)
{
	bool moved = false;

	vec_foreach(lid, &relief->graph->lids)
		if (*lid != relief->fixed_lid && crosses_slow_trunk(relief, *lid))
			moved |= router_shed(relief->router, *lid, relief->slow, gain);
	return moved;
}

void relieve_slow_trunks(struct draft *draft)
{
	const struct graph *graph = draft->graph;
	struct router router;
	struct relief relief = {
		.graph = graph,
		.router = &router,
		.slow = xcalloc(graph->channel_count, sizeof(bool)),
		.probed = xcalloc(graph->channel_count, sizeof(bool)),
	};

	draft_start_router(draft, &router);
	if (draft->cdg.mode != CDG_FIXED)
		relief.fixed_lid = escape_tree_lid(graph, draft->root);

	/* First the trunks known to have become slower, which any gain is worth leaving. */
	for (uint32_t c = 0; c < graph->channel_count; c++)
		if (draft->debts[c] == DEBT_FEWER_ROUTES)
			enlist(&relief, c);
	for (unsigned pass = 0; pass < SHEDDING_PASSES; pass++)
		if (!shed_routes(&relief, SMALLEST_GAIN))
			break;

	/* Then those that only their load gives away. */
	for (unsigned pass = 0; pass < MAX_PROBING_PASSES && probe_overloaded(&relief); pass++)
		shed_routes(&relief, LARGE_GAIN);
	draft_stop_router(draft, &router);
	vec_free(&relief.channels);
	free(relief.probed);
	free(relief.slow);
}

/*
 * It takes each rate in turn, from fast to slow, and joins the switches that far faster trunks
 * connect. A trunk of that rate crawls if both its ends are then in one piece.
 */
void find_crawling_trunks(const struct graph *graph, index_vec *crawling)
{
	const struct graph_channel *channels = graph->channels;
	uint32_t *pieces = sets_create(graph->vertex_count);
	float slowness = next_slowness(graph, CRAWL * next_slowness(graph, 0));

	while (slowness < INFINITY) {
		for (uint32_t c = 0; c < graph->channel_count; c++)
			if (channels[c].usable && CRAWL * channels[c].slowness < slowness)
				sets_join(pieces, channels[c].from, channels[c].to);
		for (uint32_t c = 0; c < graph->channel_count; c++) {
			if (!channels[c].usable || channels[c].slowness != slowness)
				continue;
			if (sets_find(pieces, channels[c].from) ==
			    sets_find(pieces, channels[c].to))
				vec_push(crawling, c);
		}
		slowness = next_slowness(graph, slowness);
	}
	free(pieces);
}
