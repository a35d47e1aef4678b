/*
 * Slurm wants a tree in which a switch lists either hosts or lower switches, under names that are
 * unique and plain, in which each host is under one leaf, and some switch is above every host.
 */
#include "fabric/export.h"
#include "fabric/host_groups.h"
#include "fabric/hosts.h"
#include "util/bytes.h"
#include "util/hash.h"

enum {
	MAX_SWITCH_NAME = 40 /* leaves room for a GUID and a suffix, within Slurm's 64 */
};

struct slurm_switch {
	struct label name; /* "" until it is written, which it is only if it has hosts below it */
	uint64_t *below;   /* a bit for each switch with hosts that is at or below it */
	uint32_t listed_by;
};

struct slurm {
	const struct drawing *drawing;
	const struct fabric *fabric;
	struct slurm_switch *switches; /* by switch index */
	struct host_groups groups;
	struct map names; /* the hashes of those that are taken */
	uint64_t *with_hosts;
	size_t words; /* in each set of switches */
	struct buffer *out;
};

static bool claim(struct map *taken, const char *name)
{
	uint64_t key = hash_bytes(name, strlen(name));
	bool is_free = map_get(taken, key) == NONE;

	map_put(taken, key, 0);
	return is_free;
}

static struct label unique_name(struct slurm *slurm, const char *wanted, uint64_t guid)
{
	struct label plain = text_label("%.*s", MAX_SWITCH_NAME, wanted);

	for (char *at = plain.text; *at; at++)
		*at = host_character_is_plain(*at) ? *at : '_';

	struct label name = plain;

	while (!claim(&slurm->names, name.text))
		name = text_label("%s-%" PRIx64, plain.text, guid++);
	return name;
}

static void list_add(struct buffer *list, const char *name)
{
	buffer_printf(list, "%s%s", list->length ? "," : "", name);
}

static void list_lower_switches(struct slurm *slurm, const struct node *node, struct buffer *list)
{
	const uint8_t *levels = slurm->drawing->levels;
	uint32_t self = node->switch_index;

	node_foreach_port(port, node) {
		if (!fabric_is_trunk(slurm->fabric, port))
			continue;

		uint32_t peer = slurm->fabric->ports.at[port].peer;
		uint32_t index =
			slurm->groups.leaders[fabric_node_of(slurm->fabric, peer)->switch_index];
		struct slurm_switch *lower = &slurm->switches[index];

		if (levels[index] >= levels[self] || !lower->name.text[0] ||
		    lower->listed_by == self)
			continue;
		lower->listed_by = self;
		list_add(list, lower->name.text);
		for (size_t word = 0; word < slurm->words; word++)
			slurm->switches[self].below[word] |= lower->below[word];
	}
}

static void write_switch(struct slurm *slurm, uint32_t index)
{
	const struct node *node = &slurm->fabric->nodes.at[index];
	struct slurm_switch *self = &slurm->switches[node->switch_index];
	struct label wanted = fabric_node_name(slurm->fabric, index);
	struct buffer hosts = { 0 }, lower = { 0 };

	hostlist_write(&slurm->groups.hosts[node->switch_index], &hosts);
	list_lower_switches(slurm, node, &lower);
	if (hosts.length || lower.length)
		self->name = unique_name(slurm, wanted.text, node->guid);
	if (hosts.length) {
		struct label name = self->name;

		if (lower.length) {
			name = unique_name(slurm, text_label("hosts-%s", wanted.text).text,
					   node->guid);
			list_add(&lower, name.text);
		}
		buffer_printf(slurm->out, "SwitchName=%s Nodes=%s\n", name.text, hosts.data);
		bit_set(self->below, node->switch_index);
		bit_set(slurm->with_hosts, node->switch_index);
	}
	if (lower.length)
		buffer_printf(slurm->out, "SwitchName=%s Switches=%s\n", self->name.text,
			      lower.data);
	buffer_free(&hosts);
	buffer_free(&lower);
}

static void write_root_if_needed(struct slurm *slurm)
{
	struct buffer tops = { 0 };
	bool needed = true;

	for (uint32_t i = 0; i < slurm->fabric->switches.count; i++) {
		const struct slurm_switch *top = &slurm->switches[i];

		if (!top->name.text[0] || top->listed_by != NONE)
			continue;
		list_add(&tops, top->name.text);
		needed &=
			memcmp(top->below, slurm->with_hosts, slurm->words * sizeof(uint64_t)) != 0;
	}
	if (needed && tops.length)
		buffer_printf(slurm->out,
			      "# No one switch is above all hosts, so this one is made up.\n"
			      "SwitchName=%s Switches=%s\n",
			      unique_name(slurm, "fabric", 0).text, tops.data);
	buffer_free(&tops);
}

static void write_left_out(const struct slurm *slurm)
{
	const struct fabric *fabric = slurm->fabric;
	const index_vec *nameless = &slurm->groups.nameless;

	if (nameless->count)
		buffer_printf(slurm->out,
			      "# Left out, for want of a host's name: %u adapter port%s\n",
			      nameless->count, text_plural(nameless->count));
	vec_foreach(port, nameless)
		buffer_printf(slurm->out, "#   0x%016" PRIx64 ", on %s\n",
			      fabric->ports.at[*port].guid,
			      fabric_port_name(fabric, fabric->ports.at[*port].peer).text);
}

void export_slurm(const struct drawing *drawing, struct buffer *out)
{
	uint32_t count = drawing->fabric.switches.count;
	size_t words = BIT_WORDS(count);
	struct slurm slurm = {
		.drawing = drawing,
		.fabric = &drawing->fabric,
		.switches = xcalloc(count, sizeof(*slurm.switches)),
		.with_hosts = xcalloc((count + 1) * words, sizeof(uint64_t)),
		.words = words,
		.out = out,
	};
	unsigned top = 0;

	for (uint32_t i = 0; i < count; i++) {
		slurm.switches[i].below = slurm.with_hosts + (i + 1) * words;
		slurm.switches[i].listed_by = NONE;
		top = MAX(top, drawing->levels[i]);
	}
	host_groups_find(&slurm.groups, drawing);
	buffer_puts(out, "# topology.conf for Slurm's topology/tree plugin, written by ibsmd\n");
	for (unsigned level = 0; level <= top; level++) {
		for (uint32_t i = 0; i < drawing->order.count; i++) {
			const struct node *node = &slurm.fabric->nodes.at[drawing->order.at[i]];

			if (node->type == NODE_SWITCH &&
			    drawing->levels[node->switch_index] == level)
				write_switch(&slurm, drawing->order.at[i]);
		}
	}
	write_root_if_needed(&slurm);
	write_left_out(&slurm);
	host_groups_free(&slurm.groups);
	map_free(&slurm.names);
	free(slurm.with_hosts);
	free(slurm.switches);
}

/* Appends the groups at a switch and one hop from it, unless they are listed. */
static void list_groups_near(const struct slurm *slurm, const struct node *node, bool *is_listed,
			     index_vec *groups)
{
	const struct fabric *fabric = slurm->fabric;

	for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
	     port++) {
		uint32_t at = fabric_is_trunk(fabric, port) ? fabric->ports.at[port].peer : port;
		uint32_t leader = slurm->groups.leaders[fabric_node_of(fabric, at)->switch_index];

		if (!is_listed[leader] && slurm->groups.hosts[leader].count)
			vec_push(groups, leader);
		is_listed[leader] = true;
	}
}

/* Slurm makes larger blocks of neighbouring lines, so those under one spine go together. */
static void order_blocks(const struct slurm *slurm, index_vec *groups)
{
	bool *is_listed = xcalloc(slurm->fabric->switches.count, sizeof(bool));

	for (unsigned pass = 0; pass < 2; pass++) {
		vec_foreach(index, &slurm->drawing->order) {
			const struct node *node = &slurm->fabric->nodes.at[*index];

			if (node->type == NODE_SWITCH &&
			    (pass || slurm->drawing->levels[node->switch_index] == 1))
				list_groups_near(slurm, node, is_listed, groups);
		}
	}
	free(is_listed);
}

void export_slurm_blocks(const struct drawing *drawing, struct buffer *out)
{
	struct slurm slurm = { .drawing = drawing, .fabric = &drawing->fabric, .out = out };
	uint32_t smallest = UINT32_MAX;
	index_vec groups = { 0 };

	host_groups_find(&slurm.groups, drawing);
	order_blocks(&slurm, &groups);
	buffer_puts(out, "# topology.conf for Slurm's topology/block plugin, written by ibsmd\n");
	vec_foreach(group, &groups) {
		uint32_t node = slurm.fabric->switches.at[*group];
		struct label name = unique_name(&slurm, fabric_node_name(slurm.fabric, node).text,
						slurm.fabric->nodes.at[node].guid);

		buffer_printf(out, "BlockName=%s Nodes=", name.text);
		hostlist_write(&slurm.groups.hosts[*group], out);
		buffer_puts(out, "\n");
		smallest = MIN(smallest, slurm.groups.hosts[*group].count);
	}
	for (uint32_t blocks = 1; blocks <= groups.count; blocks *= 2)
		buffer_printf(out, "%s%u%s", blocks == 1 ? "BlockSizes=" : ",", blocks * smallest,
			      2 * blocks > groups.count ? "\n" : "");
	write_left_out(&slurm);
	host_groups_free(&slurm.groups);
	map_free(&slurm.names);
	vec_free(&groups);
}
