#include "routing/engines/steering.h"

#include "routing/engines/regroup.h"
#include "routing/search/detour.h"

#define PRICE_RISE 0.25F
#define SHIFT_WEIGHT                                                                \
	MOVE_COST /* shifts load many entries, so each move must spare a whole flow \
		   */
#define SLOW_LINK_COST 0.5F
#define MAX_STEPS 100e6 /* in channels weighed, after which each job gets one pass */

enum {
	MAX_PHASES = 64, /* later ones are counted with earlier ones */
	RING_BARGAINING_PASSES = 40,
	SHIFT_BARGAINING_PASSES = 8,
	SETTLING_PASSES = 3,
};

struct flow_source {
	uint32_t vertex, phase;
};

/* The flows from one switch to one LID, which have to share a path. */
struct bundle {
	uint32_t first, end; /* among the senders */
	uint32_t vertex;
};

/* One channel in one phase. */
struct phase_slot {
	uint16_t flows;	  /* of the job in hand */
	uint16_t clashes; /* so far, which make it dear */
};

struct steering {
	struct draft *draft;
	const struct graph *graph;
	struct detours *detours;
	float *others; /* by channel: the mean flows of the jobs that are not in hand */
	index_vec path;
	bool has_moved;

	/* The job in hand. */
	const struct cluster_job *job;
	index_vec lids; /* by member; 0 for one that has no home */
	uint32_t phase_count, all_phases;
	float fold;		  /* the one over the other */
	struct phase_slot *slots; /* by channel, and then by phase */
	bool is_bargaining, has_loose_flows, is_unsettled;

	/* The LID in hand. */
	uint32_t lid;
	VEC(struct flow_source) senders;
	VEC(struct bundle) bundles;
	const struct bundle *bundle;
};

static void take_job(struct steering *steering, const struct cluster_job *job)
{
	const struct graph *graph = steering->graph;

	steering->job = job;
	steering->all_phases = job_count_phases(job);
	steering->phase_count = MIN(steering->all_phases, MAX_PHASES);
	steering->has_loose_flows = false;
	steering->lids.count = 0;
	vec_foreach(member, &job->members) {
		uint32_t port = map_get(&graph->fabric->port_by_guid, member->guid);
		uint32_t lid = port == NONE ? 0 : graph->fabric->ports.at[port].lid;
		bool has_home = lid < graph->lid_count && graph->destinations[lid].home != NONE &&
				graph->destinations[lid].owner == port;

		vec_push(&steering->lids, has_home ? lid : 0);
	}
}

static void take_lid(struct steering *steering, struct rail rail, uint32_t receiver)
{
	enum job_pattern pattern = steering->job->pattern;
	const struct destination *destinations = steering->graph->destinations;
	const uint32_t *lids = steering->lids.at + rail.first;

	steering->lid = lids[receiver];
	steering->senders.count = steering->bundles.count = 0;
	for (uint32_t phase = 0; phase < pattern_count_phases(pattern, rail.count); phase++) {
		uint32_t lid = lids[pattern_sender(pattern, rail.count, receiver, phase)];
		uint32_t v = destinations[lid].home, count = steering->senders.count;

		if (!lid || v == destinations[steering->lid].home)
			continue;
		if (!count || steering->senders.at[count - 1].vertex != v)
			*vec_add(&steering->bundles) = (struct bundle){ count, count, v };
		steering->bundles.at[steering->bundles.count - 1].end++;
		*vec_add(&steering->senders) = (struct flow_source){ v, phase % MAX_PHASES };
	}
	detours_begin(steering->detours, steering->lid);
}

/* Calls back with each of the job's LIDs in hand. */
static void for_each_lid(struct steering *steering, void (*visit)(struct steering *steering))
{
	for (struct rail rail = { 0 }; job_next_rail(steering->job, &rail);) {
		for (uint32_t i = 0; i < rail.count && !graph_is_cancelled(steering->graph); i++) {
			if (!steering->lids.at[rail.first + i])
				continue;
			take_lid(steering, rail, i);
			visit(steering);
		}
	}
}

static uint32_t next_of(const struct steering *steering, uint32_t v)
{
	return graph_next(steering->graph, steering->draft->tables, v, steering->lid);
}

static uint32_t next_after(const struct steering *steering, uint32_t c)
{
	return next_of(steering, steering->graph->channels[c].to);
}

/* Lists the installed route from a switch. False unless it works, and is one to keep. */
static bool list_installed_path(struct steering *steering, uint32_t v)
{
	const struct graph *graph = steering->graph;
	const struct tables *installed = steering->draft->installed->tables;

	steering->path.count = 0;
	while (v != graph->destinations[steering->lid].home) {
		uint32_t c = graph_next(graph, installed, v, steering->lid);

		if (c == NONE || steering->path.count == graph->vertex_count)
			return false;
		if (!graph->channels[c].usable || !graph->channels[c].active ||
		    steering->draft->debts[c] == DEBT_FEWER_ROUTES)
			return false;
		vec_push(&steering->path, c);
		v = graph->channels[c].to;
	}
	return true;
}

static bool takes_listed_path(const struct steering *steering)
{
	vec_foreach(c, &steering->path)
		if (next_of(steering, steering->graph->channels[*c].from) != *c)
			return false;
	return true;
}

static bool is_running(struct steering *steering, const struct bundle *bundle)
{
	return !steering->job->is_new && list_installed_path(steering, bundle->vertex) &&
	       takes_listed_path(steering);
}

static void restore_paths(struct steering *steering)
{
	vec_foreach(bundle, &steering->bundles) {
		if (steering->job->is_new || !list_installed_path(steering, bundle->vertex)) {
			steering->has_loose_flows = true;
		} else if (!takes_listed_path(steering)) {
			steering->has_loose_flows |=
				!detours_take(steering->detours, &steering->path);
			steering->has_moved = true;
		}
	}
}

static void count_among_others(struct steering *steering, float sign)
{
	float weight = sign / MAX(steering->all_phases, 1);

	vec_foreach(bundle, &steering->bundles)
		for (uint32_t c = next_of(steering, bundle->vertex); c != NONE;
		     c = next_after(steering, c))
			steering->others[c] += weight * (bundle->end - bundle->first);
}

static struct phase_slot *slot_of(const struct steering *steering, uint32_t c, uint32_t sender)
{
	return &steering->slots[(size_t)c * steering->phase_count +
				steering->senders.at[sender].phase];
}

static void count_bundle(struct steering *steering, const struct bundle *bundle, int sign)
{
	for (uint32_t c = next_of(steering, bundle->vertex); c != NONE; c = next_after(steering, c))
		for (uint32_t i = bundle->first; i < bundle->end; i++)
			slot_of(steering, c, i)->flows += sign;
}

static void add_to_others(struct steering *steering)
{
	count_among_others(steering, 1);
}

static void take_from_others(struct steering *steering)
{
	count_among_others(steering, -1);
	vec_foreach(bundle, &steering->bundles)
		count_bundle(steering, bundle, 1);
}

static bool is_ring(const struct steering *steering)
{
	return steering->all_phases == 1;
}

/* The flows that one of the bundle in hand would meet on a channel. */
static float company_of(const struct steering *steering, uint32_t c, const struct phase_slot *slot)
{
	return steering->others[c] + slot->flows * steering->fold;
}

static float cost_of(const void *context, uint32_t c)
{
	const struct steering *steering = context;
	float slowness = MAX(steering->graph->channels[c].slowness, 1), cost = 0;

	for (uint32_t i = steering->bundle->first; i < steering->bundle->end; i++) {
		const struct phase_slot *slot = slot_of(steering, c, i);

		cost += company_of(steering, c, slot) *
			(steering->is_bargaining ? 1 + slot->clashes * PRICE_RISE : 1);
	}
	if (!is_ring(steering))
		cost *= SHIFT_WEIGHT;
	return cost * slowness + (slowness - 1) * SLOW_LINK_COST;
}

static void raise_prices(struct steering *steering, const struct bundle *bundle)
{
	for (uint32_t c = next_of(steering, bundle->vertex); c != NONE;
	     c = next_after(steering, c)) {
		for (uint32_t i = bundle->first; i < bundle->end; i++) {
			struct phase_slot *slot = slot_of(steering, c, i);

			if (company_of(steering, c, slot) < 1)
				continue;
			slot->clashes++;
			steering->is_unsettled = true;
		}
	}
}

static void place_bundle(struct steering *steering, const struct bundle *bundle)
{
	steering->bundle = bundle;
	if (detours_improve(steering->detours, bundle->vertex))
		steering->has_moved = steering->is_unsettled = true;
	if (steering->is_bargaining)
		raise_prices(steering, bundle);
	detours_hold(steering->detours, bundle->vertex);
	count_bundle(steering, bundle, 1);
}

/* One bundle's detour may take others with it, so none is counted until it has been placed. */
static void place_bundles(struct steering *steering)
{
	vec_foreach(bundle, &steering->bundles) {
		count_bundle(steering, bundle, -1);
		if (is_running(steering, bundle))
			detours_hold(steering->detours, bundle->vertex);
	}
	vec_foreach(bundle, &steering->bundles)
		place_bundle(steering, bundle);
}

static void make_passes(struct steering *steering, unsigned most)
{
	steering->is_unsettled = true;
	for (unsigned pass = 0; pass < most && steering->is_unsettled; pass++) {
		if (pass && detours_steps(steering->detours) > MAX_STEPS)
			break;
		steering->is_unsettled = false;
		for_each_lid(steering, place_bundles);
	}
}

static void steer_job(struct steering *steering)
{
	steering->slots = xcalloc(steering->graph->channel_count,
				  steering->phase_count * sizeof(struct phase_slot));
	steering->fold = (float)steering->phase_count / steering->all_phases;
	for_each_lid(steering, take_from_others);
	steering->is_bargaining = true;
	make_passes(steering, is_ring(steering) ? RING_BARGAINING_PASSES : SHIFT_BARGAINING_PASSES);
	steering->is_bargaining = false;
	make_passes(steering, SETTLING_PASSES);
	for_each_lid(steering, add_to_others);
	free(steering->slots);
}

void steer_jobs(struct draft *draft, const job_vec *jobs)
{
	if (!jobs->count || graph_is_cancelled(draft->graph))
		return;

	struct steering steering = {
		.draft = draft,
		.graph = draft->graph,
		.others = xcalloc(draft->graph->channel_count, sizeof(float)),
	};
	index_vec loose = { 0 };

	steering.detours = detours_create(draft->tables, &draft->cdg, cost_of, &steering);
	for (uint32_t i = 0; i < jobs->count; i++) {
		take_job(&steering, &jobs->at[i]);
		if (jobs->at[i].is_new)
			steering.has_moved |= regroup_routes(draft, &steering.lids);
		for_each_lid(&steering, restore_paths);
		for_each_lid(&steering, add_to_others);
		if (steering.has_loose_flows)
			vec_push(&loose, i);
	}
	vec_foreach(i, &loose) {
		take_job(&steering, &jobs->at[*i]);
		steer_job(&steering);
	}
	if (steering.has_moved)
		draft_forget_loads(draft);
	detours_free(steering.detours);
	vec_free(&loose);
	vec_free(&steering.path);
	vec_free(&steering.lids);
	vec_free(&steering.senders);
	vec_free(&steering.bundles);
	free(steering.others);
}
