#include "fabric/export.h"

#include "fabric/link_ends.h"
#include "fabric/topology.h"

void export_ibnetdiscover(const struct drawing *drawing, struct buffer *out)
{
	buffer_puts(out, "#\n# Topology file: written by ibsmd\n#\n\n");
	for (uint32_t i = 0; i < drawing->order.count; i++)
		topology_write_node(&drawing->fabric, drawing->order.at[i], out);
}

/* Within quotes, Graphviz acts on backslashes and on HTML entities. */
static void add_dot_text(struct buffer *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '&')
			buffer_puts(out, "&amp;");
		else
			buffer_printf(out, *text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
	}
}

static void add_dot_node(const struct drawing *drawing, uint32_t index, struct buffer *out)
{
	const struct node *node = &drawing->fabric.nodes.at[index];

	buffer_printf(out, "\tn%016" PRIx64 " [label=\"", node->guid);
	add_dot_text(out, fabric_node_name(&drawing->fabric, index).text);
	buffer_puts(out, node->type == NODE_SWITCH ? "\", shape=box, style=filled];\n" : "\"];\n");
}

/* Hosts are at 0, and leaves at 1. */
static unsigned height_of(const struct drawing *drawing, const struct node *node)
{
	return node->type == NODE_SWITCH ? drawing->levels[node->switch_index] + 1 : 0;
}

/* dot draws the first node of an edge above the second, so each edge starts at its upper end. */
static void add_dot_edges(const struct drawing *drawing, const struct node *node,
			  struct buffer *out)
{
	const struct fabric *fabric = &drawing->fabric;

	node_foreach_port(index, node) {
		const struct port *port = &fabric->ports.at[index];

		if (port->peer == NONE)
			continue;

		const struct node *other = fabric_node_of(fabric, port->peer);
		int above = COMPARE(height_of(drawing, node), height_of(drawing, other));

		if (above > 0 || (!above && link_end_leads(fabric, index, port->peer)))
			buffer_printf(out,
				      "\tn%016" PRIx64 " -- n%016" PRIx64
				      " [taillabel=%u, headlabel=%u, tooltip=\"%s\"%s];\n",
				      node->guid, other->guid, port->number,
				      fabric->ports.at[port->peer].number,
				      link_rate_name(port->rate).text,
				      port->excluded ? ", style=dashed" : "");
	}
}

void export_graphviz(const struct drawing *drawing, struct buffer *out)
{
	buffer_puts(out, "graph fabric {\n\tranksep=2;\n\tedge [fontsize=8];\n");
	for (uint32_t i = 0; i < drawing->order.count; i++)
		add_dot_node(drawing, drawing->order.at[i], out);
	for (uint32_t i = 0; i < drawing->order.count; i++)
		add_dot_edges(drawing, &drawing->fabric.nodes.at[drawing->order.at[i]], out);
	buffer_puts(out, "}\n");
}
