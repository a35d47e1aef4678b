/* "topology": the cabling as a file or, in JSON with no format, the switches by level. */
#include <strings.h>

#include "fabric/export.h"
#include "sm/control/commands/commands.h"
#include "sm/control/view_copy.h"
#include "sm/health/absences.h"

static const struct format {
	const char *name;
	void (*write)(const struct drawing *drawing, struct buffer *out);
} formats[] = {
	{ "ibnetdiscover", export_ibnetdiscover },
	{ "graphviz", export_graphviz },
	{ "slurm", export_slurm },
	{ "slurm-block", export_slurm_blocks },
};

struct exporting {
	struct drawing drawing;
	const struct format *format; /* NULL for the switches in JSON */
	struct buffer text;
};

static void release_exporting(void *state)
{
	struct exporting *exporting = state;

	fabric_free(&exporting->drawing.fabric);
	vec_free(&exporting->drawing.order);
	free(exporting->drawing.levels);
	buffer_free(&exporting->text);
}

/* The copy bears the map's names as its descriptions. */
static void copy_view(const struct call *call, struct drawing *drawing)
{
	const struct view *view = &call->sm->view;

	view_copy_fabric(&drawing->fabric, call->sm);
	drawing->levels = xmemdup(view->plan->levels, view->fabric->switches.count);
	vec_foreach(node, &drawing->fabric.nodes) {
		const char *name = names_lookup(call->sm->names, node->guid, NULL);

		if (!name)
			continue;
		text_sanitize(node->description, name, DESCRIPTION_LENGTH);
		node->has_namesake = false;
	}
}

static void sort_and_write(struct call *call)
{
	struct exporting *exporting = call->state;
	struct drawing *drawing = &exporting->drawing;

	names_sort_nodes(&(struct names){ 0 }, &drawing->fabric, &drawing->order);
	if (exporting->format)
		exporting->format->write(drawing, &exporting->text);
}

static void report_switch(struct call *call, const struct drawing *drawing, const struct node *node)
{
	const struct fabric *fabric = &drawing->fabric;
	struct report *report = &call->report;
	unsigned hosts = 0;

	report_row(report);
	report_text(report, "name", names_node(call->sm->names, node).text);
	report_guid(report, "guid", node->guid);
	report_uint(report, "level", drawing->levels[node->switch_index]);
	report_bool(report, "drained", drains_find(sm_drains(call->sm), node->guid, 0));
	report_list(report, "neighbours", NULL);
	node_foreach_port(port, node) {
		uint32_t peer = fabric->ports.at[port].peer;

		if (fabric_is_trunk(fabric, port))
			report_guid(report, NULL, fabric_node_of(fabric, peer)->guid);
		hosts += fabric_host_at(fabric, port) != NONE;
	}
	report_close(report);
	report_uint(report, "host_port_count", hosts);
	report_close(report);
}

static void report_switches(struct call *call)
{
	const struct drawing *drawing = &((struct exporting *)call->state)->drawing;

	for (; call->cursor < drawing->order.count; call->cursor++) {
		const struct node *node =
			&drawing->fabric.nodes.at[drawing->order.at[call->cursor]];

		if (node->type != NODE_SWITCH)
			return;
		if (call->report.out.length >= BYTES_PER_STEP) {
			call_next(call, report_switches);
			return;
		}
		report_switch(call, drawing, node);
	}
}

static void report_lost_switch(struct call *call, const struct roster *roster,
			       const struct roster_node *node)
{
	struct place place = roster_place(node, 0);
	struct report *report = &call->report;

	report_row(report);
	report_text(report, "name", names_place_node(call->sm->names, &place).text);
	report_guid(report, "guid", node->guid);
	report_uint(report, "level", node->level);
	report_list(report, "neighbours", NULL);
	for (unsigned number = 1; number < node->ports.count; number++) {
		const struct roster_node *far = roster_far_end(roster, node, number);

		if (far && far->type == NODE_SWITCH)
			report_guid(report, NULL, far->guid);
	}
	report_close(report);
	report_close(report);
}

static void report_lost_switches(struct call *call)
{
	const struct roster *roster = roster_of(call->sm->core.state);
	index_vec lost = { 0 };

	absences_list_switches(call->sm, &lost);
	report_table(&call->report, "lost_switches");
	vec_foreach(index, &lost)
		report_lost_switch(call, roster, &roster->nodes.at[*index]);
	report_close(&call->report);
	vec_free(&lost);
}

static void report_export(struct call *call)
{
	const struct exporting *exporting = call->state;

	if (exporting->format) {
		call_report_document(call, exporting->format->name, &exporting->text);
		return;
	}
	report_lost_switches(call);
	report_table(&call->report, "switches");
	report_switches(call);
}

void command_topology(struct call *call)
{
	const char *name = request_option(&call->request, "--format");
	const struct format *format = name || call->report.is_json ? NULL : formats;

	for (size_t i = 0; name && i < ARRAY_SIZE(formats); i++)
		if (!strcasecmp(name, formats[i].name))
			format = &formats[i];
	if (!call_needs_plan(call, command_topology) ||
	    !call_take_turn(call, TURN_COPY, command_topology))
		return;

	struct exporting *exporting = call_state(call, sizeof(*exporting), release_exporting);

	exporting->format = format;
	copy_view(call, &exporting->drawing);
	call_work(call, sort_and_write, report_export);
}
