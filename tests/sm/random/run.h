/* One seeded run, as its parts share it. */
#pragma once

#include "tests/sm/random/excuses.h"
#include "tests/sm/random/members.h"
#include "tests/sm/random/orders.h"

enum {
	POLICY_COUNT = 3
};

struct run {
	struct testbed *bed;
	struct lab *lab;
	struct rng rng;
	bool verbose;
	struct excuses *excuses;
	struct members *members;
	struct orders *orders;
	struct regain *regain;
	struct error error;

	/* The same for every manager. */
	unsigned lmc;
	bool has_m_key;
	uint32_t policy; /* NONE if each manager draws its own */

	bool is_about_tenants; /* three managers, and mostly edits, crashes and splits */
	usec_t paused_until;   /* when the last manager that was stalled wakes */
};

static inline uint32_t pick(struct run *run, uint32_t bound)
{
	return rng_below(&run->rng, bound);
}

/* Says what the run is doing, if it is the only one. */
PRINTF_LIKE(2, 3) void tell(struct run *run, const char *format, ...);

/* As likely to be microseconds as seconds, so that faults land in the middle of repairs. */
usec_t pick_time(struct run *run);

/* Each tells of the fault, and of what it has picked. */
uint32_t pick_cable(struct run *run, const char *fault);
uint32_t pick_node(struct run *run, const char *fault);
struct testbed_manager *pick_manager(struct run *run, const char *fault);
struct config *pick_config(struct run *run);

/* Whether a manager runs, or has run, on the node. */
bool hosts_manager(const struct run *run, uint32_t node);

/* hardware.c: cables, power, packets and firmware. */
void draw_hardware_fault(struct run *run);
void draw_split_or_join(struct run *run);
void draw_flaws_from_the_start(struct run *run);
void mend_hardware(struct run *run);

/* operators.c: what becomes of managers, and what operators and hosts ask of them. */
void draw_operation(struct run *run);

/* An edit, a crash, a restart, a split or a join. */
void draw_tenant_event(struct run *run);
