/* What the manager believes about the fabric, after a long history or a spell of lies. */
#include <stdio.h>

#include "tests/support/testbed.h"
#include "tests/support/unit.h"

enum {
	SEEDS = 15,
	CHANGES = 30,
	REPLACEMENTS = 1500
};

static const char *const topologies[] = {
	"fat2,radix=8,leaves=5,absent=0.3,shuffle=1",
	"fat3,radix=4,absent=0.2",
	"torus,x=3,y=3,z=1,hosts=2",
};

static unsigned seed_count(void)
{
	const char *more = getenv("IBSM_TEST_SEEDS");

	return more ? strtoul(more, NULL, 10) : SEEDS;
}

static uint32_t random_switch_port(struct lab *lab, struct rng *rng)
{
	const struct fabric *fabric = &lab->fabric;
	const struct node *node =
		&fabric->nodes.at[fabric->switches.at[rng_below(rng, fabric->switches.count)]];

	return node->first_port + 1 + rng_below(rng, node->port_count);
}

/* A cable takes time to move. Moved at once, it could take SMPs on their way to the wrong node. */
static void move_cable(struct lab *lab, uint32_t a, uint32_t b)
{
	if (lab->fabric.ports.at[a].peer != NONE)
		lab_unplug(lab, a);
	if (lab->fabric.ports.at[b].peer != NONE)
		lab_unplug(lab, b);
	lab_run(lab, 2 * SECOND);
	lab_connect(lab, a, b);
}

/* Anything but the manager's own cable. */
static void change_something(struct lab *lab, struct rng *rng, uint32_t home)
{
	uint32_t a = random_switch_port(lab, rng), b = random_switch_port(lab, rng);
	uint32_t peer = lab->fabric.ports.at[a].peer;

	if (a == b || peer == b || peer == home || lab->fabric.ports.at[b].peer == home)
		return;
	if (peer == NONE)
		move_cable(lab, a, b);
	else if (lab->ports[a].unplugged)
		lab_plug(lab, a);
	else if (rng_chance(rng, 0.3))
		move_cable(lab, peer, b);
	else if (rng_chance(rng, 0.3))
		lab_retrain(lab, a, (struct link_rate){ 1, SPEED_QDR });
	else if (rng_chance(rng, 0.3))
		lab_reboot(lab, lab->fabric.ports.at[peer].node, rng_below(rng, SECOND));
	else
		lab_unplug(lab, a);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(((const struct label *)a)->text, ((const struct label *)b)->text);
}

/* Every attached port, in an order that does not depend on how it was found. */
static struct buffer describe(const struct fabric *fabric)
{
	VEC(struct label) lines = { 0 };
	struct buffer text = { 0 };

	for (uint32_t port = 0; port < fabric->ports.count; port++) {
		const struct port *p = &fabric->ports.at[port];

		if (fabric_is_attached(fabric, port))
			*vec_add(&lines) = text_label(
				"%s lid %u to %s %s mtu %u lanes %u active %d\n",
				fabric_port_name(fabric, port).text, p->lid,
				p->number ? fabric_port_name(fabric, p->peer).text : "none",
				link_rate_name(p->rate).text, p->mtu, p->vls, p->active);
	}
	vec_sort(&lines, by_text);
	vec_foreach(line, &lines)
		buffer_puts(&text, line->text);
	vec_free(&lines);
	return text;
}

static void assert_restart_finds_the_same(struct testbed *bed, struct testbed_manager *manager)
{
	struct buffer incremental = describe(&manager->sm->subnet.fabric);

	manager_kill(manager);
	manager = testbed_start(bed, "host0", "");
	testbed_settle(bed);

	struct buffer full = describe(&manager->sm->subnet.fabric);

	assert_true(full.length > 0);
	assert_string_equal(buffer_text(&incremental), buffer_text(&full));
	buffer_free(&incremental);
	buffer_free(&full);
}

static void incremental_discovery_equals_full_discovery(UNUSED void **state)
{
	for (unsigned seed = 1; seed <= seed_count(); seed++) {
		struct testbed *bed =
			testbed_create(topologies[seed % ARRAY_SIZE(topologies)], seed);
		struct testbed_manager *manager = testbed_start(
			bed, "host0", "[manager]\naudit_interval = 0\n[subnet]\nflap_hold = 0\n");
		struct rng rng = { seed };

		testbed_settle(bed);
		for (unsigned i = 0; i < CHANGES; i++) {
			change_something(bed->lab, &rng, manager->host->port);
			lab_run(bed->lab, rng_below(&rng, UINT32_C(16) << rng_below(&rng, 16)));
		}
		lab_run(bed->lab, 30 * SECOND);
		testbed_settle(bed);
		assert_restart_finds_the_same(bed, manager);
		testbed_destroy(bed);
	}
}

/* The manager never changes the MTU or VLs of a live link: that is left to an operator. */
static void retrain_mismatched_links(struct lab *lab)
{
	for (uint32_t port = 0; port < lab->fabric.ports.count; port++) {
		uint32_t peer = lab->fabric.ports.at[port].peer;

		if (peer != NONE && port < peer &&
		    (lab->ports[port].set.mtu != lab->ports[peer].set.mtu ||
		     lab->ports[port].set.vls != lab->ports[peer].set.vls))
			lab_flap(lab, port, MSEC, 1);
	}
	lab_run(lab, SECOND);
}

/* A lie can make the manager write something wrong. The audit must undo it. */
static void the_audit_undoes_what_lies_have_done(UNUSED void **state)
{
	for (unsigned seed = 1; seed <= seed_count(); seed++) {
		struct testbed *bed =
			testbed_create(topologies[seed % ARRAY_SIZE(topologies)], seed);
		struct testbed_manager *manager = testbed_start(bed, "host0", "");
		struct error error;

		bed->lab->noise.lies = 0.03;
		lab_run(bed->lab, SECOND);
		sm_sweep(manager->sm);
		lab_run(bed->lab, SECOND);
		bed->lab->noise.lies = 0;
		lab_run(bed->lab, 25 * MINUTE);
		retrain_mismatched_links(bed->lab);
		lab_forget_violations(bed->lab);
		if (!testbed_try_settle(bed, MINUTE, &error)) {
			testbed_explain(bed);
			fail_msg("seed %u: %s", seed, error.text);
		}
		testbed_destroy(bed);
	}
}

static void nodes_that_have_left_are_forgotten_in_the_end(UNUSED void **state)
{
	struct testbed *bed = testbed_create("fat2,radix=4", 1);
	struct testbed_manager *manager =
		testbed_start(bed, "host0", "[manager]\nlog_level = error\n");
	uint32_t replaced = testbed_node(bed, "host5"), bystander = testbed_port(bed, "host3");

	testbed_settle(bed);

	uint16_t lid = lab_lid(bed->lab, bystander);

	for (uint64_t i = 1; i <= REPLACEMENTS; i++) {
		lab_power(bed->lab, replaced, false);
		bed->lab->nodes[replaced].guid_shift = i % REPLACEMENTS << 32;
		lab_power(bed->lab, replaced, true);
		lab_run(bed->lab, 3 * SECOND);
	}
	testbed_settle(bed);
	assert_in_range(manager->sm->subnet.fabric.nodes.count, 1, REPLACEMENTS / 2);
	assert_int_equal(lab_lid(bed->lab, bystander), lid);
	testbed_destroy(bed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(incremental_discovery_equals_full_discovery),
		cmocka_unit_test(the_audit_undoes_what_lies_have_done),
		cmocka_unit_test(nodes_that_have_left_are_forgotten_in_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
