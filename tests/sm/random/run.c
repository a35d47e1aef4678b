#include "tests/sm/random/run.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/bytes.h"

void tell(struct run *run, const char *format, ...)
{
	va_list args;

	if (!run->verbose)
		return;
	fprintf(stderr, "%11.6f == ", (double)run->lab->now / SECOND);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
}

usec_t pick_time(struct run *run)
{
	return pick(run, UINT32_C(64) << pick(run, 19));
}

uint32_t pick_cable(struct run *run, const char *fault)
{
	const struct fabric *fabric = &run->lab->fabric;
	uint32_t port;

	do
		port = pick(run, fabric->ports.count);
	while (fabric->ports.at[port].peer == NONE);
	tell(run, "%s %s", fault, fabric_port_name(fabric, port).text);
	return port;
}

uint32_t pick_node(struct run *run, const char *fault)
{
	const struct fabric *fabric = &run->lab->fabric;
	uint32_t node = pick(run, 2) ? fabric->switches.at[pick(run, fabric->switches.count)]
				     : pick(run, fabric->nodes.count);

	tell(run, "%s %s", fault, fabric_node_name(fabric, node).text);
	return node;
}

struct testbed_manager *pick_manager(struct run *run, const char *fault)
{
	struct testbed_manager *manager =
		run->bed->managers.at[pick(run, run->bed->managers.count)];

	tell(run, "%s %s", fault, fabric_port_name(&run->lab->fabric, manager->host->port).text);
	return manager;
}

struct config *pick_config(struct run *run)
{
	static const char *const policies[POLICY_COUNT] = {
		"",
		"[qos]\nsl2vl = 0,1,2,3,0,1,2,3,0,1,2,3,0,1,2,3\nvlarb_low = 0:64,1:32,2:32,3:8\n",
		"[partition default]\nfull = all\n[partition jobs]\npkey = 0x10\nfull = adapters\n",
	};
	unsigned priority = pick(run, 3);
	unsigned policy = run->policy == NONE ? pick(run, POLICY_COUNT) : run->policy;
	bool has_partitions = strstr(policies[policy], "[partition");
	/* A manager with no partitions at all would not follow one that has some. */
	const char *open =
		run->policy == NONE && !has_partitions ? "[partition default]\nfull = all\n" : "";
	char *text = xasprintf("[manager]\npriority = %u\n[subnet]\nlmc = %u\n%s%s", priority,
			       run->lmc, policies[policy], open);
	struct config *config = config_parse(text, "ibsmd.conf", &run->error);

	assert(config);
	tell(run, "with priority %u and policy %u", priority, policy);
	/* With no secret in common, a master that made one would shut the others out. */
	config->protect = run->has_m_key;
	if (run->has_m_key)
		put_be64(vec_add(&config->m_keys)->secret, UINT64_C(0x5ec2e7));
	free(text);
	return config;
}

bool hosts_manager(const struct run *run, uint32_t node)
{
	vec_foreach(each, &run->bed->managers)
		if (run->lab->fabric.ports.at[(*each)->host->port].node == node)
			return true;
	return false;
}
