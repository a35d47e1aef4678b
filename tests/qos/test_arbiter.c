/*
 * The compiler's tables, judged by a packet-by-packet model of a port's arbiter that shares no code
 * with it. With an argument, it prints how often random policies are met on each size of table.
 */
#include <math.h>
#include <stdio.h>

#include "qos/vls.h"
#include "tests/support/config_fixture.h"
#include "util/buffer.h"
#include "util/hash.h"

enum {
	HEADER_BYTES = 26, /* LRH, BTH and both CRCs */
	PACKETS = 20000,
	MAX_CLASSES = 8
};

#define ALLOWED_MISS 2.0

/* Weighted round robin: an entry sends whole packets for as long as it has any weight left. */
struct cursor {
	const struct arbitration_entry *table;
	unsigned size, at;
	int weight;
};

static struct cursor cursor_on(const struct arbitration_entry *table, unsigned size)
{
	while (size && !table[size - 1].weight)
		size--;
	return (struct cursor){ table, size, 0, table[0].weight };
}

static int next_vl(struct cursor *cursor, const bool *busy, int packet_bytes)
{
	for (unsigned tried = 0; cursor->size && tried <= cursor->size; tried++) {
		int vl = cursor->table[cursor->at].vl;

		if (cursor->weight > 0 && busy[vl]) {
			cursor->weight -= (packet_bytes + 63) / 64;
			return vl;
		}
		cursor->at = (cursor->at + 1) % cursor->size;
		cursor->weight = cursor->table[cursor->at].weight;
	}
	return -1;
}

/* Every SL in the mask always has a packet waiting. Gives the percentage that each one sends. */
static void run_arbiter(const struct vl_tables *tables, const struct port_shape *shape,
			unsigned sls, int payload, double percent[SL_COUNT])
{
	struct cursor high = cursor_on(tables->high, shape->high_capacity);
	struct cursor low = cursor_on(tables->low, shape->low_capacity);
	unsigned sent[SL_COUNT] = { 0 }, sharers[SL_COUNT] = { 0 };
	int bytes = payload + HEADER_BYTES, high_bytes_left = tables->high_limit * 4096;
	bool busy[SL_COUNT] = { false };

	for (unsigned sl = 0; sl < SL_COUNT; sl++) {
		busy[tables->sl2vl[sl]] |= sls >> sl & 1;
		sharers[tables->sl2vl[sl]] += sls >> sl & 1;
	}
	for (unsigned i = 0; i < PACKETS; i++) {
		bool must_yield = high_bytes_left < 0 && tables->high_limit != 255;
		int vl = must_yield ? -1 : next_vl(&high, busy, bytes);

		high_bytes_left -= bytes;
		if (vl < 0) {
			vl = shape->vls == 1 ? 0 : next_vl(&low, busy, bytes);
			high_bytes_left = tables->high_limit * 4096;
		}
		if (vl >= 0)
			sent[vl]++;
	}
	for (unsigned sl = 0; sl < SL_COUNT; sl++) {
		unsigned vl = tables->sl2vl[sl];

		percent[sl] = sls >> sl & 1 ? 100.0 * sent[vl] / PACKETS / sharers[vl] : 0;
	}
}

struct arbiter_policy {
	struct config *config;
	unsigned shared_sls, strict_sls;
	double wanted[SL_COUNT];
};

static unsigned unused_sl(struct rng *rng, const struct arbiter_policy *policy)
{
	unsigned sl = rng_below(rng, SL_COUNT);

	while ((policy->shared_sls | policy->strict_sls) >> sl & 1)
		sl = (sl + 1) % SL_COUNT;
	return sl;
}

/* Whole percentages that add up to 100, from cuts at random points. */
static struct arbiter_policy random_policy(struct rng *rng, unsigned classes, bool with_strict)
{
	struct arbiter_policy policy = { 0 };
	struct buffer text = { 0 };
	bool cut[101] = { [100] = true };

	for (unsigned cuts = 1; cuts < classes;) {
		unsigned at = 1 + rng_below(rng, 99);

		cuts += !cut[at];
		cut[at] = true;
	}
	for (unsigned at = 1, last = 0; at <= 100; at++) {
		if (!cut[at])
			continue;

		unsigned sl = unused_sl(rng, &policy);

		buffer_printf(&text, "[class c%u]\nsl = %u\nshare = %u%%\n", sl, sl, at - last);
		policy.shared_sls |= 1U << sl;
		policy.wanted[sl] = at - last;
		last = at;
	}
	if (with_strict) {
		unsigned sl = unused_sl(rng, &policy);

		buffer_printf(&text, "[class urgent]\nsl = %u\npriority = strict\n", sl);
		policy.strict_sls = 1U << sl;
	}
	policy.config = parsed(text.data);
	buffer_free(&text);
	return policy;
}

static double worst_miss(const struct arbiter_policy *policy, const struct vl_tables *tables,
			 const struct port_shape *shape)
{
	double percent[SL_COUNT], worst = 0;

	for (int payload = 2048; payload <= (int)mtu_bytes(shape->mtu); payload *= 2) {
		run_arbiter(tables, shape, policy->shared_sls, payload, percent);
		for (unsigned sl = 0; sl < SL_COUNT; sl++)
			worst = fmax(worst, fabs(percent[sl] - policy->wanted[sl]));
	}
	return worst;
}

struct arbiter_survey {
	unsigned met;
	double worst;
};

/* On the way, it checks that a policy which is not met always brings a warning. */
static struct arbiter_survey survey(unsigned policies, unsigned classes, uint8_t entries,
				    uint8_t mtu)
{
	struct port_shape shape = { ROLE_SWITCH_PORT, 15, entries, entries, mtu };
	struct rng rng = { classes };
	struct arbiter_survey result = { 0 };

	for (unsigned i = 0; i < policies; i++) {
		struct arbiter_policy policy = random_policy(&rng, classes, i % 2);
		struct vl_tables tables;
		struct error warning;

		vls_compile(policy.config->qos, &shape, &tables, &warning);

		double miss = worst_miss(&policy, &tables, &shape);

		/* The model stops in mid-round, which blurs the last tenth of a point. */
		assert_true(*warning.text ? miss > ALLOWED_MISS - 0.1 : miss < ALLOWED_MISS + 0.1);
		result.met += miss <= ALLOWED_MISS;
		result.worst = fmax(result.worst, miss);
		config_free(policy.config);
	}
	return result;
}

static void shares_are_within_two_points(UNUSED void **state)
{
	for (unsigned classes = 2; classes <= MAX_CLASSES; classes++) {
		assert_int_equal(survey(30, classes, 64, MTU_4096).met, 30);
		assert_int_equal(survey(30, classes, 32, MTU_4096).met, 30);
		assert_int_equal(survey(30, classes, 32, MTU_2048).met, 30);
	}
}

static void short_tables_meet_the_policy_or_warn(UNUSED void **state)
{
	assert_in_range(survey(60, 2, 8, MTU_4096).met, 55, 60);
	assert_in_range(survey(60, 7, 8, MTU_4096).met, 0, 59);
}

static void weights_in_proportion_to_shares_fail_the_model(UNUSED void **state)
{
	struct port_shape shape = { ROLE_SWITCH_PORT, 4, 8, 8, MTU_4096 };
	struct arbiter_policy policy = { .shared_sls = 7, .wanted = { 60, 30, 10 } };
	struct vl_tables naive = { .sl2vl = { 0, 1, 2 },
				   .low = { { 0, 60 }, { 1, 30 }, { 2, 10 } } };

	assert_true(worst_miss(&policy, &naive, &shape) > 20);
}

static void strict_traffic_goes_first_but_starves_nothing(UNUSED void **state)
{
	struct rng rng = { 1 };
	struct arbiter_policy policy = random_policy(&rng, 3, true);
	struct port_shape shape = { ROLE_ADAPTER, 4, 8, 8, MTU_4096 };
	struct vl_tables tables;
	struct error warning;
	double percent[SL_COUNT];

	vls_compile(policy.config->qos, &shape, &tables, &warning);
	for (int payload = 2048; payload <= 4096; payload *= 2) {
		run_arbiter(&tables, &shape, policy.shared_sls | policy.strict_sls, payload,
			    percent);
		assert_true(percent[__builtin_ctz(policy.strict_sls)] > 100 - ALLOWED_MISS);
		for (unsigned sl = 0; sl < SL_COUNT; sl++)
			assert_int_equal(percent[sl] > 0,
					 (policy.shared_sls | policy.strict_sls) >> sl & 1);
	}
	config_free(policy.config);
}

static void no_sl_starves_on_any_port(UNUSED void **state)
{
	struct rng rng = { 2 };

	for (unsigned i = 0; i < 400; i++) {
		struct arbiter_policy policy = random_policy(&rng, 1 + rng_below(&rng, 15), i % 2);
		struct port_shape shape = { ROLE_ADAPTER, vls_of_code(1 + i % 5),
					    rng_below(&rng, 4), 1 + rng_below(&rng, 12), MTU_4096 };
		struct vl_tables tables;
		struct error warning;
		double percent[SL_COUNT];

		vls_compile(policy.config->qos, &shape, &tables, &warning);
		run_arbiter(&tables, &shape, UINT16_MAX, 4096, percent);
		for (unsigned sl = 0; sl < SL_COUNT; sl++) {
			assert_true(tables.sl2vl[sl] < shape.vls);
			assert_true(percent[sl] > 0);
		}
		if (__builtin_popcount(policy.shared_sls | policy.strict_sls) > shape.vls)
			assert_true(*warning.text);
		config_free(policy.config);
	}
}

static void reported_shares_agree_with_the_model(UNUSED void **state)
{
	struct rng rng = { 3 };

	for (unsigned i = 0; i < 100; i++) {
		struct arbiter_policy policy = random_policy(&rng, 1 + rng_below(&rng, 6), i % 2);
		struct port_shape shape = { ROLE_ADAPTER, vls_of_code(1 + i % 5), 8, 8, MTU_4096 };
		struct class_share *shares;
		struct vl_tables tables;
		struct error warning;
		double percent[SL_COUNT];
		unsigned count = vls_class_shares(policy.config->qos, &shape, &shares);

		vls_compile(policy.config->qos, &shape, &tables, &warning);
		run_arbiter(&tables, &shape, policy.shared_sls | policy.strict_sls, 4096, percent);
		assert_int_equal(count, __builtin_popcount(policy.shared_sls | policy.strict_sls));
		for (unsigned c = 0; c < count; c++) {
			assert_true(fabs(shares[c].loaded_share - percent[shares[c].sl]) < 0.2);
			assert_true(fabs(shares[c].wanted - policy.wanted[shares[c].sl]) < 0.01);
		}
		free(shares);
		config_free(policy.config);
	}
}

static int print_survey(void)
{
	puts("classes, then for 8, 16, 32 and 64 entries: % of 1000 policies met (worst miss)");
	for (unsigned classes = 2; classes <= MAX_CLASSES; classes++) {
		printf("%u", classes);
		for (unsigned entries = 8; entries <= 64; entries *= 2) {
			struct arbiter_survey result = survey(1000, classes, entries, MTU_4096);

			printf("\t%5.1f (%.1f)", result.met / 10.0, result.worst);
		}
		putchar('\n');
	}
	return 0;
}

int main(int argc, UNUSED char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shares_are_within_two_points),
		cmocka_unit_test(short_tables_meet_the_policy_or_warn),
		cmocka_unit_test(weights_in_proportion_to_shares_fail_the_model),
		cmocka_unit_test(strict_traffic_goes_first_but_starves_nothing),
		cmocka_unit_test(no_sl_starves_on_any_port),
		cmocka_unit_test(reported_shares_agree_with_the_model),
	};

	return argc > 1 ? print_survey() : cmocka_run_group_tests(tests, NULL, NULL);
}
