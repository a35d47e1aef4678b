#include "qos/arbitration.h"

#include <math.h>

#include "fabric/rate.h"

enum {
	CREDIT_BYTES = 64,
	HIGH_LIMIT_BYTES = 4096,
	MAX_WEIGHT = 255
};

/* In percentage points. A longer round could come closer, but VLs would wait longer. */
#define CLOSE_ENOUGH 0.25

/* One pass over the table, counted in packets. */
struct arbitration_round {
	unsigned vls;
	unsigned packets_per_entry;
	double shares[MAX_DATA_VLS]; /* they add up to 1 */
	unsigned packets[MAX_DATA_VLS];
	double miss; /* the worst, in percentage points */
};

/* Below 2 KB, a packet's header outweighs what finer weights would gain. */
static unsigned packet_credits(uint8_t mtu)
{
	return mtu_bytes(mtu && mtu < MTU_4096 ? MTU_2048 : MTU_4096) / CREDIT_BYTES;
}

/* Deals packets, each to the VL furthest below its share that still has room in the table. */
static void deal(struct arbitration_round *round, unsigned total, unsigned capacity)
{
	unsigned spare_entries = capacity - round->vls, dealt = round->vls;

	for (unsigned i = 0; i < round->vls; i++)
		round->packets[i] = 1;
	for (; dealt < total; dealt++) {
		uint32_t neediest = NONE;
		double most = -INFINITY;

		for (unsigned i = 0; i < round->vls; i++) {
			double need = round->shares[i] * total - round->packets[i];

			if (need > most &&
			    (spare_entries || round->packets[i] % round->packets_per_entry)) {
				neediest = i;
				most = need;
			}
		}
		assert(neediest != NONE);
		spare_entries -= round->packets[neediest]++ % round->packets_per_entry == 0;
	}
	round->miss = 0;
	for (unsigned i = 0; i < round->vls; i++)
		round->miss = MAX(round->miss,
				  100 * fabs((double)round->packets[i] / dealt - round->shares[i]));
}

static struct arbitration_round best_round(struct arbitration_round round, unsigned capacity)
{
	struct arbitration_round best = { .miss = INFINITY };

	for (unsigned total = round.vls;
	     total <= capacity * round.packets_per_entry && best.miss > CLOSE_ENOUGH; total++) {
		deal(&round, total, capacity);
		if (round.miss < best.miss)
			best = round;
	}
	return best;
}

/* Spreads each VL's entries evenly through the table, so that none waits a whole round. */
static void lay_out(struct arbitration_entry *table, const struct arbitration_round *round,
		    unsigned credits, const struct vl_demand *demands)
{
	unsigned sent[MAX_DATA_VLS] = { 0 };

	for (unsigned at = 0; at < MAX_ARBITRATION_ENTRIES; at++) {
		uint32_t next = NONE;
		double soonest = INFINITY;

		for (unsigned i = 0; i < round->vls; i++) {
			double due = (sent[i] + round->packets_per_entry / 2.0) / round->packets[i];

			if (sent[i] < round->packets[i] && due < soonest) {
				next = i;
				soonest = due;
			}
		}
		if (next == NONE)
			return;

		unsigned packets = MIN(round->packets[next] - sent[next], round->packets_per_entry);

		table[at].vl = demands[next].vl;
		table[at].weight = MIN(packets * credits, MAX_WEIGHT);
		sent[next] += packets;
	}
}

double arbitration_fill(struct arbitration_entry *table, unsigned capacity, uint8_t mtu,
			const struct vl_demand *demands, unsigned count)
{
	unsigned credits = packet_credits(mtu);
	struct arbitration_round round = { count,
					   .packets_per_entry = DIV_ROUND_UP(MAX_WEIGHT, credits) };
	double total = 0;

	assert(count <= capacity && count <= MAX_DATA_VLS);
	if (!count)
		return 0;
	for (unsigned i = 0; i < count; i++)
		total += demands[i].share;
	for (unsigned i = 0; i < count; i++)
		round.shares[i] = demands[i].share / total;
	round = best_round(round, capacity);
	lay_out(table, &round, credits, demands);
	return round.miss;
}

static unsigned packet_bytes(uint8_t mtu)
{
	return mtu_bytes(mtu) ? mtu_bytes(mtu) : mtu_bytes(MTU_4096);
}

bool arbitration_shares(const struct arbitration_entry *table, uint8_t mtu, double shares[SL_COUNT])
{
	unsigned packets[SL_COUNT] = { 0 }, total = 0;

	for (unsigned i = 0; i < MAX_ARBITRATION_ENTRIES; i++) {
		unsigned turn = DIV_ROUND_UP(table[i].weight * CREDIT_BYTES, packet_bytes(mtu));

		packets[table[i].vl] += turn;
		total += turn;
	}
	for (unsigned vl = 0; vl < SL_COUNT; vl++)
		shares[vl] = total ? 100.0 * packets[vl] / total : 0;
	return total;
}

double arbitration_high_fraction(uint8_t high_limit, uint8_t mtu)
{
	unsigned burst = MAX(1, high_limit * HIGH_LIMIT_BYTES / packet_bytes(mtu));

	return high_limit == UNLIMITED_HIGH_PRIORITY ? 1 : burst / (burst + 1.0);
}
