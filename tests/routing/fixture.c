#include "tests/routing/fixture.h"

#include <stdio.h>

#include "fabric/topology.h"
#include "routing/check/verify.h"
#include "routing/history.h"
#include "routing/multicast.h"
#include "util/sets.h"

enum {
	GROUPS_CHECKED = 8,
	STATES_CHECKED = 16, /* for credit loops, in each schedule, besides the ends of stages */
};

enum fate {
	ARRIVES,
	LOST,
	LOOPS
};

void fixture_create(struct routing_fixture *fixture, const char *shape, enum routing_engine engine,
		    unsigned lmc)
{
	struct error error;

	*fixture = (struct routing_fixture){ .rng = { hash_bytes(shape, strlen(shape)) } };
	fixture->net.options.engine = engine;
	if (!topology_load(shape, &fixture->net.fabric, &error) ||
	    !offline_assign_lids(&fixture->net, lmc, &error))
		fail_msg("%s", error.text);
}

void fixture_start(struct routing_fixture *fixture, const char *shape, enum routing_engine engine,
		   unsigned lmc)
{
	fixture_create(fixture, shape, engine, lmc);
	fixture_settle(fixture, PLAN_REPAIR);
}

void fixture_free(struct routing_fixture *fixture)
{
	offline_free(&fixture->net);
}

void fixture_forget(struct routing_fixture *fixture)
{
	plan_free(fixture->net.plan);
	fixture->net.plan = NULL;
}

static PRINTF_LIKE(2, 3) void object(struct routing_fixture *fixture, const char *format, ...)
{
	va_list arguments;

	if (fixture->objection.text[0])
		return;
	va_start(arguments, format);
	vsnprintf(fixture->objection.text, sizeof(fixture->objection.text), format, arguments);
	va_end(arguments);
	if (!fixture->tamper)
		fail_msg("%s", fixture->objection.text);
}

/* Whatever the planner has carried over from plan to plan must be what a full look finds. */
static void check_against_full_verifier(const struct routing_fixture *fixture,
					const struct plan *plan)
{
	const struct route_memory *memory = &plan->history->memory;
	struct verdict verdict;
	struct graph graph;
	struct turns turns;
	struct load load;

	graph_build(&graph, &fixture->net.fabric, tables_lid_count(&plan->tables), 1);
	if (!verify_graph(&graph, &plan->tables, &verdict, &turns))
		assert_true(verdict.credit_loop && plan->warnings & WARNING_CREDIT_LOOP);
	if (memory->graph) {
		assert_true(turns_contain(&memory->turns, &turns));
		load_init(&load, &graph, &plan->tables);
		load_count(&load, 0);
		assert_memory_equal(load.routes, memory->loads,
				    graph.channel_count * sizeof(*load.routes));
		load_free(&load);
	}
	turns_free(&turns);
	graph_free(&graph);
}

static bool is_installed(const struct plan *plan, const struct tables *installed)
{
	if (plan->tables.switch_count != installed->switch_count ||
	    plan->tables.block_count != installed->block_count)
		return false;
	for (uint32_t row = 0; row < installed->switch_count; row++)
		for (uint32_t block = 0; block < installed->block_count; block++)
			if (tables_is_stale(installed, row, block))
				return false;
	return !installed->switch_count ||
	       !memcmp(plan->tables.entries, installed->entries,
		       (size_t)installed->switch_count * tables_lid_count(installed));
}

static struct plan *make_plan(struct routing_fixture *fixture, enum plan_goal goal)
{
	struct error error;

	fixture->net.is_disturbed =
		fixture->net.plan && !is_installed(fixture->net.plan, &fixture->net.installed);

	struct plan *plan = offline_plan(&fixture->net, goal, &error);

	if (!plan) {
		fail_msg("%s", error.text);
		abort();
	}
	check_against_full_verifier(fixture, plan);
	plan_free(fixture->net.plan);
	fixture->net.plan = plan;
	if (fixture->tamper)
		fixture->tamper(fixture, plan);
	fixture->writes = plan_count_writes(plan);
	fixture->warnings = plan->warnings;
	assert_int_equal(!plan->warnings, !plan->warning.text[0]);
	if (plan->warnings & ~fixture->tolerated)
		object(fixture, "an unexpected warning: %s", plan->warning.text);
	return plan;
}

void fixture_settle(struct routing_fixture *fixture, enum plan_goal goal)
{
	struct plan *plan = make_plan(fixture, goal);

	fixture->net.plan = NULL;
	offline_install(&fixture->net, plan);
}

/* The port by which a switch sends a LID, or NONE. */
static uint32_t exit_port(const struct routing_fixture *fixture, const struct node *node,
			  uint32_t lid)
{
	const struct tables *tables = &fixture->net.installed;
	unsigned entry = tables_lookup(tables, node->switch_index, lid);

	if (entry > node->port_count ||
	    tables_is_stale(tables, node->switch_index, lid / LIDS_PER_BLOCK))
		return NONE;
	return node->first_port + entry;
}

static bool is_active_trunk(const struct fabric *fabric, uint32_t port)
{
	return port != NONE && fabric_is_trunk(fabric, port) && fabric->ports.at[port].active;
}

/* Follows a packet, and sums up its path in a hash. */
static enum fate follow(const struct routing_fixture *fixture, uint32_t row, uint32_t lid,
			uint64_t *path)
{
	const struct fabric *fabric = &fixture->net.fabric;
	const struct node *node = &fabric->nodes.at[fabric->switches.at[row]];
	uint32_t out;

	*path = 1;
	for (uint32_t hops = 0; is_active_trunk(fabric, out = exit_port(fixture, node, lid));
	     hops++) {
		if (hops > fabric->switches.count)
			return LOOPS;
		*path = hash_mix(*path + out);
		node = fabric_node_of(fabric, fabric->ports.at[out].peer);
	}
	if (out == NONE || !node->present || !fabric_is_attached(fabric, out))
		return LOST;

	const struct port *end = &fabric->ports.at[out];

	/* Port 0 is the switch itself. Any other leads to a host. */
	if (end->number)
		end = &fabric->ports.at[end->peer];
	if (!end->lid || lid < end->lid || lid >= end->lid + (1U << end->lmc))
		return LOST;
	return ARRIVES;
}

/* By port: the ports of the next switch that it waits for. */
typedef uint64_t port_set[BIT_WORDS(MAX_PORTS + 1)];

/* Frees each port that waits only for free ones. Any that are left wait for each other. */
static bool has_cycle(const struct fabric *fabric, port_set *waits)
{
	bool *free_to_go = xcalloc(fabric->ports.count, sizeof(bool));
	bool progress = true, stuck = false;

	while (progress) {
		progress = stuck = false;
		for (uint32_t port = 0; port < fabric->ports.count; port++) {
			if (free_to_go[port] || !is_active_trunk(fabric, port))
				continue;

			const struct node *next =
				fabric_node_of(fabric, fabric->ports.at[port].peer);
			bool blocked = false;

			node_foreach_port(out, next)
				blocked |= bit_test(waits[port], out - next->first_port) &&
					   !free_to_go[out];
			free_to_go[port] = !blocked;
			progress |= !blocked;
			stuck |= blocked;
		}
	}
	free(free_to_go);
	return stuck;
}

static void add_multicast_waits(const struct routing_fixture *fixture, uint16_t mlid,
				port_set *waits)
{
	const struct fabric *fabric = &fixture->net.fabric;
	VEC(struct multicast_member) members = { 0 };
	index_vec ports = { 0 };

	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (fabric_is_end_port(fabric, port))
			*vec_add(&members) = (struct multicast_member){ port, false };
	multicast_tree(fixture->net.plan, fabric, mlid, members.at, members.count, &ports);
	vec_foreach(in, &ports) {
		assert_true(is_active_trunk(fabric, *in) && !fabric->ports.at[*in].excluded);
		vec_foreach(out, &ports)
			if (out != in && fabric->ports.at[*out].node == fabric->ports.at[*in].node)
				bit_set(waits[fabric->ports.at[*in].peer],
					fabric->ports.at[*out].number);
	}
	vec_free(&members);
	vec_free(&ports);
}

bool fixture_has_credit_loop(const struct routing_fixture *fixture, bool with_multicast)
{
	const struct fabric *fabric = &fixture->net.fabric;
	port_set *waits = xcalloc(fabric->ports.count, sizeof(*waits));
	bool found;

	vec_foreach(node, &fabric->switches) {
		for (uint32_t lid = 0; lid < tables_lid_count(&fixture->net.installed); lid++) {
			uint32_t in = exit_port(fixture, &fabric->nodes.at[*node], lid), out;

			if (!is_active_trunk(fabric, in))
				continue;
			out = exit_port(fixture, fabric_node_of(fabric, fabric->ports.at[in].peer),
					lid);
			if (is_active_trunk(fabric, out))
				bit_set(waits[in], fabric->ports.at[out].number);
		}
	}
	for (unsigned group = 0; with_multicast && group < GROUPS_CHECKED; group++)
		add_multicast_waits(fixture, FIRST_MULTICAST_LID + group, waits);
	found = has_cycle(fabric, waits);
	free(waits);
	return found;
}

struct replay {
	struct routing_fixture *fixture;
	const struct plan *plan;
	uint32_t lid_count, row_count;
	uint64_t *paths;  /* by LID and switch, at the start; 0 unless it arrived */
	bool *works;	  /* the same: it arrived when last followed */
	bool *was_paused; /* the same */
	bool is_optional;
	bool *looped;	   /* by LID: at the start */
	bool found_looped; /* a credit loop was there at the start, and has not been seen to go */
	uint32_t written;
};

static void note_start(struct replay *replay)
{
	replay->paths = xcalloc(replay->lid_count, replay->row_count * sizeof(uint64_t));
	replay->works = xcalloc(replay->lid_count, replay->row_count * sizeof(bool));
	replay->was_paused = xcalloc(replay->lid_count, replay->row_count * sizeof(bool));
	replay->looped = xcalloc(replay->lid_count, sizeof(bool));
	for (uint32_t lid = 0; lid < replay->lid_count; lid++) {
		for (uint32_t row = 0; row < replay->row_count; row++) {
			uint64_t path;
			enum fate fate = follow(replay->fixture, row, lid, &path);

			replay->paths[lid * replay->row_count + row] = fate == ARRIVES ? path : 0;
			replay->looped[lid] |= fate == LOOPS;
		}
	}
	replay->found_looped = fixture_has_credit_loop(replay->fixture, false);
	replay->fixture->excuses.replayed++;
	if (replay->found_looped)
		replay->fixture->excuses.found_looped++;
	else if (replay->plan->warnings & WARNING_FOUND_LOOP)
		object(replay->fixture, "it blames a credit loop that is not there");
	replay->fixture->excuses.pausing += replay->plan->schedule.routes_paused > 0;
}

static bool is_host_lid(const struct fabric *fabric, uint32_t lid)
{
	vec_foreach(port, &fabric->ports)
		if (port->number && port->peer != NONE && port->lid &&
		    lid >> port->lmc == (uint32_t)port->lid >> port->lmc)
			return fabric_host_at(fabric, port->peer) != NONE;
	return false;
}

static void note_pause(const struct replay *replay, uint32_t lid, uint32_t row)
{
	struct routing_fixture *fixture = replay->fixture;
	const struct fabric *fabric = &fixture->net.fabric;

	replay->was_paused[lid * replay->row_count + row] = true;
	node_foreach_port(port, &fabric->nodes.at[fabric->switches.at[row]])
		if (fabric_host_at(fabric, port) != NONE && is_host_lid(fabric, lid))
			fixture->paused++;
	if (replay->is_optional || fixture->paused > replay->plan->schedule.routes_paused)
		object(fixture, "LID %u is interrupted from switch %u", lid, row);
}

/* Breaking a loop by dropping packets may undo what another write has just mended. */
static void judge_lid(const struct replay *replay, uint32_t lid, bool dropped)
{
	for (uint32_t row = 0; row < replay->row_count; row++) {
		uint64_t path;
		enum fate fate = follow(replay->fixture, row, lid, &path);
		size_t at = lid * replay->row_count + row;

		if (fate == LOOPS && !replay->looped[lid])
			object(replay->fixture, "LID %u loops from switch %u", lid, row);
		if (fate != ARRIVES && replay->works[at] && !dropped)
			object(replay->fixture, "LID %u is led astray from switch %u", lid, row);
		if (fate != ARRIVES && replay->paths[at] && !replay->was_paused[at])
			note_pause(replay, lid, row);
		replay->works[at] = fate == ARRIVES;
	}
}

static void judge_credit(struct replay *replay)
{
	if (replay->fixture->net.options.allow_credit_loops ||
	    replay->plan->warnings & WARNING_FOUND_LOOP)
		return;
	if (!fixture_has_credit_loop(replay->fixture, false))
		replay->found_looped = false;
	else if (!replay->found_looped)
		object(replay->fixture, "a credit loop after %u writes", replay->written);
}

static void write_block(struct replay *replay, const struct table_write *write)
{
	struct tables *tables = &replay->fixture->net.installed;
	uint8_t *block = tables_block(tables, write->switch_index, write->first_block);
	bool stale = tables_is_stale(tables, write->switch_index, write->first_block);
	struct table_block old;

	memcpy(old.entries, block, LIDS_PER_BLOCK);
	memcpy(block, plan_block(replay->plan, write, 0), LIDS_PER_BLOCK);
	tables_set_stale(tables, write->switch_index, write->first_block, false);
	for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
		if (stale || old.entries[i] != block[i])
			judge_lid(replay, write->first_block * LIDS_PER_BLOCK + i,
				  block[i] == NO_ROUTE);
	replay->written++;
	if (rng_below(&replay->fixture->rng, replay->fixture->writes) < STATES_CHECKED)
		judge_credit(replay);
}

static bool is_abandoned(const struct replay *replay)
{
	return replay->fixture->write_limit && replay->written >= replay->fixture->write_limit;
}

static void write_stage(struct replay *replay, const struct write_stage *stage)
{
	VEC(struct table_write) blocks = { 0 };

	vec_foreach(write, &stage->writes)
		for (uint32_t i = 0; i < write->block_count; i++)
			*vec_add(&blocks) = (struct table_write){
				write->switch_index, write->first_block + i, 1,
				write->interim == NONE ? NONE : write->interim + i
			};
	while (blocks.count && !is_abandoned(replay)) {
		uint32_t next = rng_below(&replay->fixture->rng, blocks.count);

		write_block(replay, &blocks.at[next]);
		vec_remove(&blocks, next);
	}
	vec_free(&blocks);
	judge_credit(replay);
}

/* Links only add ways to loop, so it is enough to judge once they are all active. */
static void activate_links(struct replay *replay)
{
	struct fabric *fabric = &replay->fixture->net.fabric;

	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (!fabric->ports.at[port].excluded)
			fabric_set_active(fabric, port, true);
	memset(replay->looped, false, replay->lid_count);
	for (uint32_t lid = 0; lid < replay->lid_count; lid++)
		judge_lid(replay, lid, false);
	judge_credit(replay);
}

static void judge_port(struct replay *replay, const struct port *port)
{
	const struct fabric *fabric = &replay->fixture->net.fabric;

	for (uint32_t lid = port->lid; lid < port->lid + (1U << port->lmc); lid++) {
		for (uint32_t row = 0; row < replay->row_count; row++) {
			const struct node *node = &fabric->nodes.at[fabric->switches.at[row]];
			uint64_t before = replay->paths[lid * replay->row_count + row], path;

			if (!node->present)
				continue;
			assert_int_equal(follow(replay->fixture, row, lid, &path), ARRIVES);
			assert_false(
				fabric->ports.at[exit_port(replay->fixture, node, lid)].excluded);
			if (before && before != path)
				replay->fixture->healthy_moved++;
		}
	}
}

static void judge_result(struct replay *replay)
{
	struct routing_fixture *fixture = replay->fixture;
	const struct fabric *fabric = &fixture->net.fabric;

	assert_memory_equal(fixture->net.installed.entries, replay->plan->tables.entries,
			    (size_t)replay->lid_count * replay->row_count);
	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (fabric->ports.at[port].lid && fabric_is_attached(fabric, port))
			judge_port(replay, &fabric->ports.at[port]);
	if (!(replay->plan->warnings & WARNING_CREDIT_LOOP) &&
	    fixture_has_credit_loop(fixture, true))
		object(fixture, "a credit loop in the result");
}

static void replay_plan(struct replay *replay)
{
	const struct plan *plan = replay->plan;

	for (uint32_t stage = 0; stage < plan->schedule.stages.count && !is_abandoned(replay);
	     stage++) {
		write_stage(replay, &plan->schedule.stages.at[stage]);
		if (!stage && !is_abandoned(replay))
			activate_links(replay);
	}
	if (!is_abandoned(replay))
		judge_result(replay);
}

void fixture_replay(struct routing_fixture *fixture, enum plan_goal goal)
{
	struct plan *plan = make_plan(fixture, goal);
	struct replay replay = { .fixture = fixture,
				 .plan = plan,
				 .lid_count = tables_lid_count(&fixture->net.installed),
				 .row_count = fixture->net.fabric.switches.count };

	vec_foreach(job, &fixture->net.jobs)
		job->is_new = false;
	fixture->healthy_moved = fixture->paused = 0;
	replay.is_optional = fixture->pauses_nothing;
	note_start(&replay);
	replay_plan(&replay);
	plan_trim(plan);
	free(replay.paths);
	free(replay.works);
	free(replay.was_paused);
	free(replay.looped);
}

uint32_t fixture_port(const struct routing_fixture *fixture, const char *node, unsigned number)
{
	vec_foreach(candidate, &fixture->net.fabric.nodes)
		if (!strcmp(candidate->description, node))
			return candidate->first_port + number;
	fail_msg("there is no %s", node);
	return NONE;
}

uint32_t fixture_random_trunk(struct routing_fixture *fixture)
{
	const struct fabric *fabric = &fixture->net.fabric;
	uint32_t chosen = NONE, seen = 0;

	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (fabric_is_trunk(fabric, port) && !rng_below(&fixture->rng, ++seen))
			chosen = port;
	return chosen;
}

bool fixture_cut(struct routing_fixture *fixture, uint32_t trunk)
{
	struct fabric *fabric = &fixture->net.fabric;
	const struct port *ports = fabric->ports.at;
	uint32_t *pieces = sets_create(fabric->nodes.count), peer = ports[trunk].peer;
	bool spare;

	for (uint32_t port = 0; port < fabric->ports.count; port++)
		if (fabric_is_trunk(fabric, port) && port != trunk && port != peer)
			sets_join(pieces, ports[port].node, ports[ports[port].peer].node);
	spare = !sets_join(pieces, ports[trunk].node, ports[peer].node);
	if (spare)
		fabric_unlink(fabric, trunk);
	free(pieces);
	return spare;
}

void fixture_relink(struct routing_fixture *fixture, uint32_t port)
{
	fabric_link(&fixture->net.fabric, port, fixture->net.fabric.ports.at[port].last_peer);
}

void fixture_retrain(struct routing_fixture *fixture, uint32_t port, const char *rate, bool bounce)
{
	struct port *ports = fixture->net.fabric.ports.at;

	assert_true(link_rate_parse(rate, &ports[port].rate));
	ports[ports[port].peer].rate = ports[port].rate;
	if (bounce)
		fabric_set_active(&fixture->net.fabric, port, false);
}

unsigned fixture_seed_count(unsigned usual)
{
	const char *text = getenv("IBSM_TEST_SEEDS");
	uint64_t count;

	return text && text_parse_number(text, &count) ? count : usual;
}

uint32_t fixture_trunk(const struct routing_fixture *fixture, const char *from, const char *to)
{
	const struct fabric *fabric = &fixture->net.fabric;

	node_foreach_port(port, fabric_node_of(fabric, fixture_port(fixture, from, 0)))
		if (fabric_is_trunk(fabric, port) &&
		    !strcmp(fabric_node_of(fabric, fabric->ports.at[port].peer)->description, to))
			return port;
	fail_msg("no trunk joins %s and %s", from, to);
	return NONE;
}
