/* What becomes of managers, and what operators and hosts ask of them. */
#include <errno.h>

#include "tests/sm/random/run.h"

enum {
	FAVOURITE_HOSTS = 3
};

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

/* Edits are of a few hosts, so that they come to undo each other. */
static uint32_t pick_favourite_host(struct run *run)
{
	const struct fabric *fabric = &run->lab->fabric;
	index_vec hosts = { 0 };

	vec_foreach(node, &fabric->nodes)
		if (node->type == NODE_ADAPTER)
			vec_push(&hosts, node->first_port + 1);
	assert(hosts.count);

	uint32_t port = hosts.at[pick(run, FAVOURITE_HOSTS) * hosts.count / FAVOURITE_HOSTS];

	vec_free(&hosts);
	return port;
}

static void edit_tenant(struct run *run)
{
	struct testbed_manager *manager = pick_manager(run, "change the tenants of");

	for (unsigned left = 1 + pick(run, 6); manager->sm && left; left--) {
		bool member = pick(run, 2);
		unsigned tenant = pick(run, TENANT_COUNT);
		uint32_t port = pick_favourite_host(run);

		tell(run, "tenant %u: %s %s", tenant, member ? "admit" : "expel",
		     fabric_port_name(&run->lab->fabric, port).text);
		orders_admit(run->orders, manager, tenant, port, member,
			     pick(run, 4) ? MINUTE : pick_time(run));
	}
}

static void replace_standby(struct run *run)
{
	struct testbed_manager *manager = pick_manager(run, "if a standby, replace the disk of");

	if (!manager->sm || manager->sm->state != SM_STANDBY)
		return;
	manager_kill(manager);
	lab_run(run->lab, SECOND); /* so that nobody takes it to be in step */
	lab_host_wipe_disk(manager->host);
	orders_note_lost_disk(run->orders, manager);
	manager_start(manager, pick_config(run));
}

void draw_tenant_event(struct run *run)
{
	static void (*const events[])(struct run * run) = {
		edit_tenant,
		edit_tenant,
		edit_tenant,
		edit_tenant,
		drain,
		crash,
		crash,
		crash,
		restart,
		hand_over,
		draw_split_or_join,
		draw_split_or_join,
		replace_standby,
	};

	events[pick(run, ARRAY_SIZE(events))](run);
}

void draw_operation(struct run *run)
{
	static void (*const operations[])(struct run * run) = {
		crash,	   restart, reload,	 reload_in_a_burst, stall,	 hand_over,
		fill_disk, drain,   edit_tenant, join_groups,	    join_groups,
	};

	operations[pick(run, ARRAY_SIZE(operations))](run);
}
