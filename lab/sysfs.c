#include "lab/sysfs.h"

#include <rdma/ib_user_mad.h>

#include "lab/device/device.h"

#define DEVICE_NAME "lab0"

struct lookup {
	struct lab *lab;
	uint32_t node;
	char *rest; /* of the path */
	struct buffer *content;
};

struct sysfs_entry {
	const char *name;
	struct label text;
};

uint32_t lab_device_port(const struct lab *lab, uint32_t node, uint64_t number)
{
	const struct node *n = &lab->fabric.nodes.at[node];
	bool is_switch = n->type == NODE_SWITCH;

	if (lab->nodes[node].off || number >= (is_switch ? 1 : n->port_count))
		return NONE;
	return n->first_port + !is_switch + number;
}

static const char *next_name(struct lookup *lookup)
{
	return text_next_word(&lookup->rest, "/");
}

static enum lab_entry file(struct lookup *lookup, struct label text)
{
	buffer_printf(lookup->content, "%s\n", text.text);
	return next_name(lookup) ? LAB_NO_ENTRY : LAB_FILE;
}

/* The named file among these, or with no name their list, after the names of any folders. */
static enum lab_entry choose(struct lookup *lookup, const char *name, const char *folders,
			     const struct sysfs_entry *entries, size_t count)
{
	if (!name)
		buffer_puts(lookup->content, folders);
	for (size_t i = 0; i < count; i++) {
		if (!name)
			buffer_printf(lookup->content, "%s\n", entries[i].name);
		else if (!strcmp(name, entries[i].name))
			return file(lookup, entries[i].text);
	}
	return name ? LAB_NO_ENTRY : LAB_FOLDER;
}

static enum lab_entry list_numbers(struct lookup *lookup, const char *prefix, unsigned first,
				   unsigned count)
{
	for (unsigned number = first; number < first + count; number++)
		buffer_printf(lookup->content, "%s%u\n", prefix, number);
	return LAB_FOLDER;
}

static struct label grouped(uint64_t guid)
{
	return text_label("%04x:%04x:%04x:%04x", (uint16_t)(guid >> 48), (uint16_t)(guid >> 32),
			  (uint16_t)(guid >> 16), (uint16_t)guid);
}

static enum lab_entry read_pkeys(struct lookup *lookup, uint32_t port)
{
	unsigned capacity = lab_port_pkey_capacity(lookup->lab, port);
	const char *name = next_name(lookup);
	uint64_t index;

	if (!name)
		return list_numbers(lookup, "", 0, capacity);
	if (!text_parse_number(name, &index) || index >= capacity)
		return LAB_NO_ENTRY;
	return file(lookup, text_label("0x%04x", lab_pkey(lookup->lab, port, index)));
}

static enum lab_entry read_port(struct lookup *lookup, uint32_t index)
{
	static const char *const states[] = { "", "DOWN", "INIT", "ARMED", "ACTIVE" };
	const struct lab_port *port = &lookup->lab->ports[index];
	const char *name = next_name(lookup);

	if (name && !strcmp(name, "pkeys"))
		return read_pkeys(lookup, index);
	if (name && !strcmp(name, "gids")) {
		struct sysfs_entry gid = {
			"0", text_label("%s:%s", grouped(port->set.prefix).text,
					grouped(lab_port_guid(lookup->lab, index)).text)
		};

		return choose(lookup, next_name(lookup), "", &gid, 1);
	}

	const struct sysfs_entry entries[] = {
		{ "cap_mask", text_label("0x%08x", lab_port_capabilities(lookup->lab, index)) },
		{ "lid", text_label("0x%x", port_shown_lid(lookup->lab, index)) },
		{ "lid_mask_count", text_label("%u", port->set.lmc) },
		{ "link_layer", { "InfiniBand" } },
		{ "phys_state", text_label("%s", port->state != LAB_DOWN ? "5: LinkUp"
						 : port->set.disabled	 ? "3: Disabled"
									 : "2: Polling") },
		{ "rate", text_label("%g Gb/sec (%s)", link_rate_nominal(port->rate) / 1e3,
				     link_rate_name(port->rate).text) },
		{ "sm_lid", text_label("0x%x", port->set.sm_lid) },
		{ "sm_sl", text_label("%u", port->set.sm_sl) },
		{ "state", text_label("%u: %s", port->state, states[port->state]) },
	};

	return choose(lookup, name, "gids\npkeys\n", entries, ARRAY_SIZE(entries));
}

static enum lab_entry read_ports(struct lookup *lookup)
{
	const struct node *node = &lookup->lab->fabric.nodes.at[lookup->node];
	unsigned first = node->type != NODE_SWITCH;
	const char *name = next_name(lookup);
	uint64_t number;
	uint32_t port;

	if (!name)
		return list_numbers(lookup, "", first, first ? node->port_count : 1);
	if (!text_parse_number(name, &number) ||
	    (port = lab_device_port(lookup->lab, lookup->node, number - first)) == NONE)
		return LAB_NO_ENTRY;
	return read_port(lookup, port);
}

static enum lab_entry read_device(struct lookup *lookup)
{
	static const char *const types[] = { "", "CA", "switch", "router" };
	const struct node *node = &lookup->lab->fabric.nodes.at[lookup->node];
	uint64_t shift = lookup->lab->nodes[lookup->node].guid_shift;
	const char *name = next_name(lookup);

	if (name && !strcmp(name, "ports"))
		return read_ports(lookup);

	const struct sysfs_entry entries[] = {
		{ "fw_ver", { "1.0.0" } },
		{ "hca_type", { "ibsmlab" } },
		{ "hw_rev", { "0x0" } },
		{ "node_desc",
		  text_label("%.*s", DESCRIPTION_LENGTH,
			     (const char *)lookup->lab->nodes[lookup->node].description) },
		{ "node_guid", grouped(node->guid + shift) },
		{ "node_type", text_label("%u: %s", node->type, types[node->type]) },
		{ "sys_image_guid", grouped(node->system_guid + shift) },
	};

	return choose(lookup, name, "ports\n", entries, ARRAY_SIZE(entries));
}

static enum lab_entry read_devices(struct lookup *lookup)
{
	bool present = !lookup->lab->nodes[lookup->node].off;
	const char *name = next_name(lookup);

	if (!name)
		return choose(lookup, NULL, present ? DEVICE_NAME "\n" : "", NULL, 0);
	return present && !strcmp(name, DEVICE_NAME) ? read_device(lookup) : LAB_NO_ENTRY;
}

static enum lab_entry read_mad_devices(struct lookup *lookup)
{
	struct sysfs_entry version = { "abi_version", text_label("%u", IB_USER_MAD_ABI_VERSION) };
	const char *name = next_name(lookup);
	uint64_t number = 0;

	if (!name) {
		while (lab_device_port(lookup->lab, lookup->node, number) != NONE)
			number++;
		list_numbers(lookup, "umad", 0, number);
		list_numbers(lookup, "issm", 0, number);
	}
	if (!name || (strncmp(name, "umad", 4) != 0 && strncmp(name, "issm", 4) != 0) ||
	    !text_parse_number(name + 4, &number))
		return choose(lookup, name, "", &version, 1);

	uint32_t port = lab_device_port(lookup->lab, lookup->node, number);

	if (port == NONE)
		return LAB_NO_ENTRY;

	const struct sysfs_entry entries[] = {
		{ "ibdev", { DEVICE_NAME } },
		{ "port", text_label("%u", port_number(lookup->lab, port)) },
	};

	return choose(lookup, next_name(lookup), "", entries, ARRAY_SIZE(entries));
}

enum lab_entry lab_sysfs_read(struct lab *lab, uint32_t node, char *path, struct buffer *content)
{
	struct lookup lookup = { lab, node, path, content };
	const char *name = NULL;

	for (unsigned depth = 0; depth < 3; depth++) /* sys, class, and which class */
		name = next_name(&lookup);
	if (name && !strcmp(name, "infiniband"))
		return read_devices(&lookup);
	return name && !strcmp(name, "infiniband_mad") ? read_mad_devices(&lookup) : LAB_NO_ENTRY;
}
