#include "routing/update/stepwise.h"

#include "routing/update/obstacles.h"

enum {
	/* Each epoch costs a pause, and broken routes may be waiting. */
	PATIENCE_IN_REPAIR = 6,
	PATIENCE = 64,
};

struct stepper {
	struct transition transition;
	struct stepwise_order *order;
	struct cdg cdg;	   /* the turns that packets may take in this epoch */
	uint32_t *settled; /* by vertex: the stage from which its route is wholly new, or NONE */
	uint32_t first_stage, next_stage;
	bool has_moved;
};

/* Whether a switch can take its new channel, with all that may now be sending to it. */
static bool admit_change(struct stepper *stepper, uint32_t v)
{
	const struct transition *transition = &stepper->transition;
	const struct graph *graph = transition->graph;
	uint32_t out = transition->new.out[v];

	if (out == NONE)
		return true;

	uint32_t next = transition->new.out[graph->channels[out].to];

	if (next != NONE && !cdg_admit(&stepper->cdg, out, next))
		return false;
	graph_foreach_channel(c, graph, v) {
		const struct graph_channel *channel = &graph->channels[c];

		if (transition->now.out[channel->to] == channel->back &&
		    !cdg_admit(&stepper->cdg, channel->back, out))
			return false;
	}
	return true;
}

/* Gives a stage to each entry of the LID in hand that can have one. False if some cannot. */
static bool advance(struct stepper *stepper)
{
	struct transition *transition = &stepper->transition;
	const struct graph *graph = transition->graph;
	bool is_finished = true;

	for (uint32_t i = 0; i < graph->vertex_count; i++) {
		uint32_t v = transition->new.order[i], out = transition->new.out[v];
		uint32_t stage = out == NONE ? stepper->first_stage
					     : stepper->settled[graph->channels[out].to];
		struct entry_change *change = transition_waiting(transition, v);

		stepper->settled[v] = stage;
		if (!change)
			continue;
		if (stage == NONE || !admit_change(stepper, v)) {
			stepper->settled[v] = NONE;
			is_finished = false;
			continue;
		}
		change->written = stage;
		stepper->settled[v] = stage + 1;
		stepper->next_stage = MAX(stepper->next_stage, stage + 1);
		stepper->has_moved = true;
	}
	return is_finished;
}

static void run_epoch(struct stepper *stepper)
{
	struct transition *transition = &stepper->transition;
	uint32_t kept = 0;

	cdg_reset(&stepper->cdg, &transition->present, &transition->present);
	turns_clear(&transition->present);
	stepper->first_stage = stepper->next_stage;
	stepper->has_moved = false;
	vec_push(&stepper->order->pauses, stepper->first_stage);
	vec_foreach(lid, &transition->lids) {
		if (graph_is_cancelled(transition->graph))
			break;
		transition_load(transition, *lid);
		if (advance(stepper)) {
			column_add_turns(&transition->new, &transition->fixed);
			continue;
		}
		transition->lids.at[kept++] = *lid;
		transition_refresh(transition);
		column_add_turns(&transition->now, &transition->present);
	}
	transition->lids.count = kept;
	turns_merge(&transition->present, &transition->fixed);
}

static void blank(struct stepper *stepper, enum obstacle_class class)
{
	stepper->order->routes_paused +=
		obstacles_blank(&stepper->transition, class, stepper->next_stage++);
}

static bool is_acyclic(const struct turns *turns)
{
	return turns_sort(turns, NULL, NULL);
}

/* The old multicast trees stay if they fit the routes, both as they are and as they will be. */
static void place_trees(struct stepper *stepper, const struct turns *old_trees,
			const struct turns *new_trees)
{
	struct transition *transition = &stepper->transition;
	struct turns trees;

	turns_copy(&trees, old_trees);
	if (!turns_fit(&transition->final, &trees) ||
	    (!turns_fit(&transition->present, &trees) && !turns_contain(new_trees, &trees))) {
		stepper->order->prunes_multicast_first = true;
		turns_intersect(&trees, new_trees);
	}
	turns_merge(&transition->fixed, &trees);
	turns_merge(&transition->present, &trees);
	turns_merge(&transition->final, &trees);
	turns_free(&trees);
}

/* Stage 0 only takes turns away, so that new trunks can become Active after it. */
static bool clear_the_way(struct stepper *stepper, bool may_pause)
{
	struct transition *transition = &stepper->transition;

	if (may_pause)
		obstacles_blank(transition, OBSTACLES_WITHOUT_HOSTS, 0);
	stepper->next_stage = 1;
	if (is_acyclic(&transition->present))
		return true;
	obstacles_blank(transition, OBSTACLES_BROKEN, 0);
	return is_acyclic(&transition->present);
}

static enum stepwise_outcome take_steps(struct stepper *stepper, bool may_pause)
{
	struct transition *transition = &stepper->transition;
	unsigned patience = transition->has_broken_routes ? PATIENCE_IN_REPAIR : PATIENCE;
	enum obstacle_class next_resort = OBSTACLES_LIGHTEST;

	for (unsigned epoch = 1;; epoch++) {
		run_epoch(stepper);
		if (!transition->lids.count)
			return STEPWISE_FOUND;
		if (stepper->has_moved && epoch < patience)
			continue;
		if (!may_pause)
			return STEPWISE_NEEDS_PAUSE;
		blank(stepper, next_resort);
		next_resort = OBSTACLES_ALL;
		patience = epoch + PATIENCE_IN_REPAIR / 2;
	}
}

enum stepwise_outcome stepwise_find(struct stepwise_order *order,
				    const struct differences *differences,
				    const struct some_lids *some, const struct turns *old_trees,
				    const struct turns *new_trees, bool may_pause)
{
	const struct graph *graph = differences->graph;
	struct stepper stepper = { .order = order, .settled = indices_create(graph->vertex_count) };
	enum stepwise_outcome outcome;

	*order =
		(struct stepwise_order){ .changes = xcalloc(graph->lid_count, sizeof(change_vec)) };
	transition_init(&stepper.transition, differences, some, order->changes);
	cdg_init(&stepper.cdg, graph, CDG_GROWING);
	place_trees(&stepper, old_trees, new_trees);
	if (order->prunes_multicast_first && !may_pause)
		outcome = STEPWISE_NEEDS_PAUSE;
	else if (!clear_the_way(&stepper, may_pause))
		outcome = STEPWISE_HAS_LOOP;
	else
		outcome = take_steps(&stepper, may_pause);
	order->stage_count = stepper.next_stage;
	cdg_free(&stepper.cdg);
	transition_free(&stepper.transition);
	free(stepper.settled);
	return outcome;
}

void stepwise_free(struct stepwise_order *order, const struct graph *graph)
{
	for (uint32_t lid = 0; order->changes && lid < graph->lid_count; lid++)
		vec_free(&order->changes[lid]);
	free(order->changes);
	vec_free(&order->pauses);
}
