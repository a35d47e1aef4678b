#include "routing/offline.h"

#include "util/sets.h"

void offline_free(struct offline *offline)
{
	fabric_free(&offline->fabric);
	vec_free(&offline->options.roots);
	jobs_free(&offline->jobs);
	tables_free(&offline->installed);
	plan_free(offline->plan);
	*offline = (struct offline){ 0 };
}

/* Takes a port's range of LIDs, if it is valid, aligned and free. */
static bool claim_lids(bool *taken, uint32_t lid, unsigned lmc)
{
	uint32_t count = 1U << lmc;

	if (!lid || lid + count - 1 > MAX_UNICAST_LID)
		return false;
	if (lid % count || memchr(taken + lid, true, count))
		return false;
	memset(taken + lid, true, count);
	return true;
}

static int compare_port_guids(const void *a, const void *b, void *fabric)
{
	const struct port *ports = ((const struct fabric *)fabric)->ports.at;

	return COMPARE(ports[*(const uint32_t *)a].guid, ports[*(const uint32_t *)b].guid);
}

/* Claims the LIDs that ports already have, and lists the ports that need new ones, by GUID. */
static void keep_valid_lids(struct fabric *fabric, unsigned lmc, bool *taken, index_vec *needy)
{
	for (uint32_t i = 0; i < fabric->ports.count; i++) {
		struct port *port = &fabric->ports.at[i];
		bool end_port = fabric_is_end_port(fabric, i);

		port->lmc = port->number ? lmc : 0;
		if (end_port && claim_lids(taken, port->lid, port->lmc))
			continue;
		port->lid = 0;
		if (end_port && fabric_is_attached(fabric, i))
			vec_push(needy, i);
	}
	if (needy->count)
		qsort_r(needy->at, needy->count, sizeof(*needy->at), compare_port_guids, fabric);
}

/* False if the LIDs run out. */
static bool give_new_lids(struct fabric *fabric, bool *taken, const index_vec *needy)
{
	/* Single LIDs are sought apart from ranges, so that they fill the gaps between those. */
	uint32_t next_single = 0, next_range = 0;

	vec_foreach(i, needy) {
		struct port *port = &fabric->ports.at[*i];
		uint32_t *lid = port->lmc ? &next_range : &next_single;

		while (!claim_lids(taken, *lid, port->lmc)) {
			*lid += 1U << port->lmc;
			if (*lid > MAX_UNICAST_LID)
				return false;
		}
		port->lid = *lid;
	}
	return true;
}

bool offline_assign_lids(struct offline *offline, unsigned lmc, struct error *error)
{
	if (!plan_is_possible(&offline->fabric, error))
		return false;

	struct fabric *fabric = &offline->fabric;
	bool *taken = xcalloc(MAX_UNICAST_LID + 1, sizeof(bool));
	uint32_t top = MAX_UNICAST_LID;
	index_vec needy = { 0 };
	bool enough;

	keep_valid_lids(fabric, lmc, taken, &needy);
	enough = give_new_lids(fabric, taken, &needy);
	while (top && !taken[top])
		top--;
	vec_free(&needy);
	free(taken);
	if (!enough)
		return error_set(error,
				 "with LMC %u the fabric needs more than the %u LIDs of a subnet",
				 lmc, MAX_UNICAST_LID);
	tables_grow(&offline->installed, fabric->switches.count, top / LIDS_PER_BLOCK + 1);
	return true;
}

void offline_remove_node(struct offline *offline, uint32_t node)
{
	node_foreach_port(port, &offline->fabric.nodes.at[node])
		fabric_unlink(&offline->fabric, port);
	offline->fabric.nodes.at[node].present = false;
}

/* Sets of end ports: an adapter does not join the subnets that its ports are on. */
static uint32_t *find_pieces(const struct fabric *fabric, uint32_t *largest)
{
	uint32_t *pieces = sets_create(fabric->ports.count);
	uint32_t *sizes = xcalloc(fabric->ports.count, sizeof(*sizes));

	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (fabric->ports.at[port].peer != NONE)
			sets_join(pieces, fabric_end_port(fabric, port),
				  fabric_end_port(fabric, fabric->ports.at[port].peer));
	*largest = 0;
	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		uint32_t piece = sets_find(pieces, port);

		if (fabric_is_end_port(fabric, port) && fabric_is_attached(fabric, port))
			sizes[piece]++;
		if (sizes[piece] > sizes[*largest])
			*largest = piece;
	}
	free(sizes);
	return pieces;
}

uint32_t offline_keep_largest_piece(struct offline *offline)
{
	struct fabric *fabric = &offline->fabric;
	uint32_t largest, removed = 0, *pieces = find_pieces(fabric, &largest);

	for (uint32_t i = 0; i < fabric->nodes.count; i++) {
		struct node *node = &fabric->nodes.at[i];
		bool inside = sets_find(pieces, node->first_port) == largest;

		node_foreach_port(port, node) {
			if (sets_find(pieces, fabric_end_port(fabric, port)) == largest)
				inside = true;
			else
				fabric_unlink(fabric, port);
		}
		if (node->present && !inside) {
			node->present = false;
			removed++;
		}
	}
	free(pieces);
	return removed;
}

void offline_add_job(struct offline *offline, const struct cluster_job *job)
{
	index_vec replaced = { 0 };

	jobs_find_replaced(&offline->jobs, job, &replaced);
	for (uint32_t i = replaced.count; i--;) {
		vec_free(&offline->jobs.at[replaced.at[i]].members);
		vec_remove(&offline->jobs, replaced.at[i]);
	}
	vec_free(&replaced);
	jobs_add_copy(&offline->jobs, job);
}

struct plan *offline_plan(struct offline *offline, enum plan_goal goal, struct error *error)
{
	struct plan_request request = {
		.fabric = &offline->fabric,
		.installed = &offline->installed,
		.previous = offline->plan,
		.options = &offline->options,
		.goal = goal,
		.jobs = offline->jobs,
		.previous_is_installed = offline->plan && !offline->is_disturbed,
	};

	if (request.previous_is_installed)
		request.spare = &offline->plan->tables;
	return plan_compute(&request, error);
}

void offline_install(struct offline *offline, struct plan *plan)
{
	vec_foreach(stage, &plan->schedule.stages) {
		vec_foreach(write, &stage->writes) {
			for (uint32_t i = 0; i < write->block_count; i++) {
				uint32_t row = write->switch_index, block = write->first_block + i;

				memcpy(tables_block(&offline->installed, row, block),
				       plan_block(plan, write, i), LIDS_PER_BLOCK);
				tables_set_stale(&offline->installed, row, block, false);
			}
		}
	}
	offline->is_disturbed = false;
	vec_foreach(job, &offline->jobs)
		job->is_new = false;
	for (uint32_t port = 0; port < offline->fabric.ports.count; port++)
		if (!offline->fabric.ports.at[port].excluded)
			fabric_set_active(&offline->fabric, port, true);
	plan_trim(plan);
	plan_free(offline->plan);
	offline->plan = plan;
}
