#include "routing/update/obstacles.h"

#include "routing/search/cdg.h"

enum {
	LIGHTEST_SHARE = 4 /* one in so many of the routes that are in the way */
};

/* A turn that the final tables do not take. */
struct old_turn {
	uint32_t in, out;
	uint64_t routes; /* between hosts */
};

struct clearing {
	struct transition *transition;
	enum obstacle_class class;
	uint32_t stage;

	VEC(struct old_turn) turns;
	struct map places;	 /* in 'turns' */
	struct turns in_the_way; /* all that do not fit */
	struct turns doomed;	 /* those that go, whatever they carry */

	/* By vertex, for the LID in hand. */
	bool *works;
	uint32_t *routes;
};

/* Trunks become Active after stage 0. */
static void measure_column(struct clearing *clearing)
{
	struct column *now = &clearing->transition->now;
	const struct graph *graph = now->graph;
	bool is_server = graph->destinations[clearing->transition->lid].server;

	column_follow(now);
	for (uint32_t i = 0; i < graph->vertex_count; i++) {
		uint32_t v = now->order[i], c = now->out[v];
		bool works = column_arrives(now, v);

		if (works && c != NONE)
			works = clearing->works[graph->channels[c].to] &&
				(graph->channels[c].active || clearing->stage);
		clearing->works[v] = works;
		clearing->routes[v] = works && is_server ? graph->vertices[v].servers : 0;
	}
}

static void pass_routes_on(struct clearing *clearing, uint32_t v, uint32_t next)
{
	if (clearing->works[v])
		clearing->routes[next] += clearing->routes[v];
}

static void weigh_turn(struct clearing *clearing, uint32_t in, uint32_t out, uint32_t routes)
{
	if (out == NONE || turns_has(&clearing->transition->final, in, out))
		return;

	uint64_t key = (uint64_t)in << 32 | out;
	uint32_t place = map_get(&clearing->places, key);

	if (place == NONE) {
		place = clearing->turns.count;
		map_put(&clearing->places, key, place);
		*vec_add(&clearing->turns) = (struct old_turn){ .in = in, .out = out };
	}
	clearing->turns.at[place].routes += routes;
}

/* From the far end, so that each switch has the routes of all behind it. */
static void weigh_column(struct clearing *clearing)
{
	const struct column *now = &clearing->transition->now, *new = &clearing->transition->new;

	for (uint32_t i = now->graph->vertex_count; i--;) {
		uint32_t v = now->order[i], in = now->out[v];

		if (in == NONE)
			continue;

		uint32_t next = now->graph->channels[in].to;

		pass_routes_on(clearing, v, next);
		weigh_turn(clearing, in, now->out[next], clearing->routes[v]);
		if (new->out[next] != now->out[next])
			weigh_turn(clearing, in, new->out[next], clearing->routes[v]);
	}
}

static int busiest_first(const void *a, const void *b)
{
	const struct old_turn *x = a, *y = b;

	if (x->routes != y->routes)
		return COMPARE(y->routes, x->routes);
	return x->in != y->in ? COMPARE(x->in, y->in) : COMPARE(x->out, y->out);
}

static void find_obstacles(struct clearing *clearing)
{
	struct transition *transition = clearing->transition;
	uint64_t all_routes = 0, doomed_routes = 0;
	struct cdg cdg;

	vec_foreach(lid, &transition->lids) {
		transition_load(transition, *lid);
		measure_column(clearing);
		weigh_column(clearing);
	}
	vec_sort(&clearing->turns, busiest_first);
	cdg_init(&cdg, transition->graph, CDG_GROWING);
	cdg_reset(&cdg, &transition->final, &transition->final);
	vec_foreach(turn, &clearing->turns) {
		if (cdg_admit(&cdg, turn->in, turn->out))
			continue;
		turns_add(&clearing->in_the_way, turn->in, turn->out);
		all_routes += turn->routes;
	}
	cdg_free(&cdg);
	for (uint32_t i = clearing->turns.count; i-- && clearing->class >= OBSTACLES_LIGHTEST;) {
		const struct old_turn *turn = &clearing->turns.at[i];

		if (clearing->class == OBSTACLES_LIGHTEST &&
		    doomed_routes * LIGHTEST_SHARE > all_routes)
			break;
		if (!turns_has(&clearing->in_the_way, turn->in, turn->out))
			continue;
		turns_add(&clearing->doomed, turn->in, turn->out);
		doomed_routes += turn->routes;
	}
}

static bool must_go(const struct clearing *clearing, uint32_t v, uint32_t in, uint32_t out)
{
	if (out == NONE)
		return false;
	if (clearing->class == OBSTACLES_BROKEN)
		return !clearing->works[v];
	return turns_has(clearing->routes[v] ? &clearing->doomed : &clearing->in_the_way, in, out);
}

/* The first entry of a turn is the one to blank, since all that it carries takes that turn. */
static uint64_t clear_column(struct clearing *clearing)
{
	struct transition *transition = clearing->transition;
	const struct column *now = &transition->now, *new = &transition->new;
	uint64_t paused = 0;

	for (uint32_t i = now->graph->vertex_count; i--;) {
		uint32_t v = now->order[i], in = now->out[v];

		if (in == NONE)
			continue;

		uint32_t next = now->graph->channels[in].to;

		if (must_go(clearing, v, in, now->out[next]) ||
		    must_go(clearing, v, in, new->out[next])) {
			transition_blank(transition, v, clearing->stage);
			paused += clearing->routes[v];
		} else {
			pass_routes_on(clearing, v, next);
		}
	}
	return paused;
}

uint64_t obstacles_blank(struct transition *transition, enum obstacle_class class, uint32_t stage)
{
	const struct graph *graph = transition->graph;
	struct clearing clearing = { .transition = transition,
				     .class = class,
				     .stage = stage,
				     .works = xcalloc(graph->vertex_count, sizeof(bool)),
				     .routes = indices_create(graph->vertex_count) };
	uint64_t paused = 0;

	turns_init(&clearing.in_the_way, graph);
	turns_init(&clearing.doomed, graph);
	if (class != OBSTACLES_BROKEN)
		find_obstacles(&clearing);
	turns_clear(&transition->present);
	turns_merge(&transition->present, &transition->fixed);
	vec_foreach(lid, &transition->lids) {
		transition_load(transition, *lid);
		measure_column(&clearing);
		paused += clear_column(&clearing);
		column_add_turns(&transition->now, &transition->present);
	}
	turns_free(&clearing.in_the_way);
	turns_free(&clearing.doomed);
	vec_free(&clearing.turns);
	map_free(&clearing.places);
	free(clearing.works);
	free(clearing.routes);
	return paused;
}
