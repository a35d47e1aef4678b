#include "sm/image.h"

#include "sm/discovery/recall.h"
#include "sm/program/attributes.h"
#include "sm/program/lft.h"
#include "sm/program/lids.h"
#include "sm/program/ports.h"
#include "sm/state/additions.h"

enum {
	MAX_BLOCKS = (MAX_UNICAST_LID + 1) / LIDS_PER_BLOCK
};

uint32_t image_count(const struct sm *sm)
{
	return 1 + sm->subnet.fabric.nodes.count;
}

static void write_head(struct sm *sm, struct buffer *out)
{
	const struct core *core = &sm->core;

	encode_u64(out, port_at(core, own_port(core))->guid);
	encode_u64(out, config_digest(sm->config));
	encode_u64(out, partitions_digest(sm->config->partitions));
	encode_u32(out, lft_installed(sm->parts->program->lft)->block_count);
}

bool image_read_head(const struct volume *volume, struct image_head *head)
{
	if (!volume->records.count)
		return false;

	struct decoder in = volume_record(volume, 0);

	head->master_guid = decode_u64(&in);
	head->config_digest = decode_u64(&in);
	head->partitions_digest = decode_u64(&in);
	head->block_count = decode_u32(&in);
	return decoder_is_done(&in) && head->block_count && head->block_count <= MAX_BLOCKS;
}

static void write_program(struct program *program, uint32_t index, struct buffer *out)
{
	const struct node *node = node_at(program->core, index);

	for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
	     port++) {
		if (is_end_port(program->core, port))
			lids_write_record(program->lids, port, out);
		if (!is_attached(program->core, port))
			continue;
		ports_write_record(program->ports, port, out);
		attributes_write_record(program->attributes, port, out);
	}
	if (node->type == NODE_SWITCH)
		lft_write_record(program->lft, index, out);
}

static bool adopt_program(struct program *program, uint32_t index, struct decoder *in)
{
	const struct node *node = node_at(program->core, index);

	for (uint32_t port = node->first_port; port <= node->first_port + node->port_count;
	     port++) {
		if (is_end_port(program->core, port) && !lids_adopt(program->lids, port, in))
			return false;
		if (!is_attached(program->core, port))
			continue;
		ports_adopt(program->ports, port, in);
		if (!attributes_adopt(program->attributes, port, in))
			return false;
	}
	if (node->type == NODE_SWITCH)
		lft_adopt(program->lft, index, in);
	return decoder_is_done(in);
}

void image_write(struct sm *sm, uint32_t index, struct buffer *out)
{
	if (!index) {
		write_head(sm, out);
		return;
	}
	recall_write_node(&sm->core, index - 1, out);
	write_program(sm->parts->program, index - 1, out);
}

/* The matrix is made first, so its size must be borne out by what has come. */
static bool holds_tables(const struct sm *sm, const struct decoder *rests, uint32_t block_count)
{
	vec_foreach(node, &sm->subnet.fabric.switches)
		if (rests[*node].left < block_count * LIDS_PER_BLOCK)
			return false;
	return true;
}

/* What was written refers to links, so it can be taken in only when every node is there. */
bool image_adopt(struct sm *sm, const struct volume *volume, uint64_t own_guid)
{
	struct sm_parts *parts = sm->parts;
	struct image_head head;

	if (!image_read_head(volume, &head))
		return false;

	uint32_t count = volume->records.count - 1;
	struct decoder *rests = xcalloc(count + 1, sizeof(*rests));
	bool good = true;

	for (uint32_t node = 0; good && node < count; node++) {
		rests[node] = volume_record(volume, node + 1);
		good = recall_node(parts->discovery, &sm->subnet, &rests[node]);
	}
	good = good && recall_finish(parts->discovery, &sm->subnet, own_guid) &&
	       holds_tables(sm, rests, head.block_count);
	if (good)
		lft_prepare_adoption(parts->program->lft, head.block_count);
	for (uint32_t node = 0; good && node < count; node++)
		good = adopt_program(parts->program, node, &rests[node]);
	free(rests);
	return good && sm->assigned.highest_lid < head.block_count * LIDS_PER_BLOCK;
}
