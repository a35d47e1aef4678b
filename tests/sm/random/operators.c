/* What becomes of managers, and what operators and hosts ask of them. */
#include <errno.h>

#include "tests/sm/random/run.h"

static void crash(struct run *run)
{
	struct testbed_manager *manager = pick_manager(run, "kill or start");

	if (manager->sm)
		manager_kill(manager);
	else
		manager_start(manager, pick_config(run));
}

static void restart(struct run *run)
{
	struct testbed_manager *manager = pick_manager(run, "restart");

	if (manager->sm)
		manager_stop(manager);
	lab_run(run->lab, pick_time(run));
	manager_start(manager, pick_config(run));
}

static void reload(struct run *run)
{
	struct testbed_manager *manager = pick_manager(run, "reload");

	if (manager->sm)
		sm_reload(manager->sm, pick_config(run));
}

static void stall(struct run *run)
{
	struct testbed_manager *manager = pick_manager(run, "pause");

	if (!manager->sm)
		return;

	usec_t time = pick_time(run);

	run->paused_until = MAX(run->paused_until, run->lab->now + time);
	lab_host_pause(manager->host, time);
}

static void hand_over(struct run *run)
{
	struct testbed_manager *manager = pick_manager(run, "hand over from");

	if (manager->sm)
		sm_handover(manager->sm, 0, &run->error);
}

static void fill_disk(struct run *run)
{
	pick_manager(run, "fill the disk of")->host->disk_error = ENOSPC;
}

static void reload_in_a_burst(struct run *run)
{
	usec_t gap = pick_time(run) / 64;

	for (unsigned left = 2 + pick(run, 8); left; left--) {
		reload(run);
		lab_run(run->lab, gap);
	}
}

static void join_groups(struct run *run)
{
	const struct fabric *fabric = &run->lab->fabric;
	unsigned group = pick(run, MEMBERS_GROUPS);

	for (unsigned left = 2 + pick(run, 6); left; left--) {
		const struct node *node = &fabric->nodes.at[pick(run, fabric->nodes.count)];

		if (node->type != NODE_ADAPTER)
			continue;
		tell(run, "%s joins group %u", node->description, group);
		members_join(run->members, node->first_port + 1, group);
	}
}

static void drain(struct run *run)
{
	struct testbed_manager *manager = pick_manager(run, "change the drains of");

	for (unsigned left = 1 + pick(run, 3); manager->sm && left; left--) {
		bool drained = pick(run, 4);
		uint32_t port = pick_cable(run, drained ? "drain" : "undrain");

		if (fabric_is_trunk(&run->lab->fabric, port))
			orders_drain(run->orders, manager, port, drained, pick_time(run));
	}
}

static void edit_tenant(struct run *run)
{
	struct testbed_manager *manager = pick_manager(run, "change the tenant of");

	for (unsigned left = 1 + pick(run, 6); manager->sm && left; left--) {
		bool member = pick(run, 3);
		uint32_t port = pick_cable(run, member ? "admit" : "expel");

		if (!fabric_on_switch(&run->lab->fabric, port))
			orders_admit(run->orders, manager, port, member, pick_time(run));
	}
}

void draw_operation(struct run *run)
{
	static void (*const operations[])(struct run * run) = {
		crash,	   restart, reload,	 reload_in_a_burst, stall,	 hand_over,
		fill_disk, drain,   edit_tenant, join_groups,	    join_groups,
	};

	operations[pick(run, ARRAY_SIZE(operations))](run);
}
