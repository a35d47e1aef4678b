#include "ctl/plan_dump.h"

#include <errno.h>
#include <stdio.h>

static const char *const type_names[] = {
	[NODE_ADAPTER] = "Channel Adapter",
	[NODE_SWITCH] = "Switch",
	[NODE_ROUTER] = "Router",
};

/* What follows a LID's output port, on every switch alike. NULL for a LID that is not in use. */
static char *describe_lid(const struct fabric *fabric, const uint32_t *port_by_lid, uint32_t lid)
{
	uint32_t owner = lid <= MAX_UNICAST_LID ? port_by_lid[lid] : NONE;

	if (owner == NONE || !fabric_is_attached(fabric, owner))
		return NULL;

	const struct port *port = &fabric->ports.at[owner];
	const struct node *node = fabric_node_of(fabric, owner);

	if (lid != port->lid)
		return xasprintf("path #%u out of %u: portguid 0x%016" PRIx64, lid - port->lid + 1,
				 1U << port->lmc, port->guid);
	return xasprintf("%s portguid 0x%016" PRIx64 ": '%s'", type_names[node->type], port->guid,
			 node->description);
}

static void dump_switch(FILE *file, const struct fabric *fabric, const struct node *node,
			const uint8_t *row, char *const *owners, uint32_t top)
{
	uint32_t valid = 0;

	fprintf(file,
		"Unicast lids [0x0-0x%x] of switch Lid %u guid 0x%016" PRIx64 " (%s):\n"
		"  Lid  Out   Destination\n"
		"       Port     Info \n",
		top, fabric->ports.at[node->first_port].lid, node->guid, node->description);
	for (uint32_t lid = 1; lid <= top; lid++) {
		if (!owners[lid])
			continue;
		fprintf(file, "0x%04x %03u : (%s)\n", lid, row[lid], owners[lid]);
		valid++;
	}
	fprintf(file, "%u valid lids dumped \n", valid);
}

bool dump_tables(const char *path, const struct fabric *fabric, const uint32_t *port_by_lid,
		 const struct tables *tables, struct error *error)
{
	FILE *file = fopen(path, "w");
	uint32_t top = 0;
	char **owners;
	int failure;

	if (!file)
		return error_set(error, "%s: %s", path, strerror(errno));
	owners = xcalloc(tables_lid_count(tables), sizeof(*owners));
	for (uint32_t lid = 1; lid < tables_lid_count(tables); lid++) {
		owners[lid] = describe_lid(fabric, port_by_lid, lid);
		top = owners[lid] ? lid : top;
	}
	for (uint32_t row = 0; row < fabric->switches.count && !ferror(file); row++) {
		const struct node *node = &fabric->nodes.at[fabric->switches.at[row]];

		if (node->present)
			dump_switch(file, fabric, node, tables_row(tables, row), owners, top);
	}
	failure = ferror(file) ? errno : 0;
	if (fclose(file) && !failure)
		failure = errno;
	for (uint32_t lid = 1; lid <= top; lid++)
		free(owners[lid]);
	free(owners);
	return !failure || error_set(error, "%s: %s", path, strerror(failure));
}
