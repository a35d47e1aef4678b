#include "sm/program/guid_info.h"

#include "sm/program/attribute.h"

enum {
	MAX_BLOCKS = 32 /* GUIDCap is a byte, and a block holds eight */
};

struct guid_blocks {
	uint8_t wanted[MAX_BLOCKS][SMP_DATA_SIZE];
	uint32_t in_use, unwritten; /* a bit for each block */
};

struct guid_info {
	struct program *program;
	VEC(struct guid_blocks *) ports; /* NULL for a port that has never had an alias */
};

static struct guid_blocks *blocks_of(const struct guid_info *guid_info, uint32_t port)
{
	return port < guid_info->ports.count ? guid_info->ports.at[port] : NULL;
}

void guid_info_want(struct guid_info *guid_info, uint32_t port, unsigned block,
		    const uint8_t *guids)
{
	vec_extend(&guid_info->ports, port + 1);
	if (!guid_info->ports.at[port])
		guid_info->ports.at[port] = xcalloc(1, sizeof(struct guid_blocks));

	struct guid_blocks *blocks = guid_info->ports.at[port];

	memcpy(blocks->wanted[block], guids, SMP_DATA_SIZE);
	blocks->in_use |= 1U << block;
	blocks->unwritten |= 1U << block;
	guid_info->program->review(guid_info->program, port);
}

static enum attribute_need next(void *state, uint32_t port, UNUSED const struct retry *failures,
				struct mad_request *request)
{
	const struct guid_blocks *blocks = blocks_of(state, port);

	if (!blocks || !blocks->unwritten)
		return NEEDS_NOTHING;
	*request = (struct mad_request){ .attribute = UMAD_SM_ATTR_GUID_INFO,
					 .modifier = __builtin_ctz(blocks->unwritten) };
	memcpy(request->data, blocks->wanted[request->modifier], SMP_DATA_SIZE);
	return NEEDS_SET;
}

static void written(void *state, const struct mad_request *request, enum mad_outcome outcome)
{
	struct guid_info *guid_info = state;
	struct program *program = guid_info->program;
	struct guid_blocks *blocks = guid_info->ports.at[request->port];
	unsigned block = request->modifier;

	if (outcome == MAD_LOST || memcmp(request->data, blocks->wanted[block], SMP_DATA_SIZE) != 0)
		return;
	blocks->unwritten &= ~(1U << block);
	if (outcome == MAD_REFUSED)
		blocks->in_use &= ~(1U << block);
	program->events->aliases_written(program->context, request->port, block, outcome == MAD_OK);
}

static void forget(void *state, uint32_t port)
{
	struct guid_blocks *blocks = blocks_of(state, port);

	if (blocks)
		blocks->unwritten = blocks->in_use;
}

static void *create(struct attribute_setup setup)
{
	struct guid_info *guid_info = xcalloc(1, sizeof(*guid_info));

	guid_info->program = setup.program;
	return guid_info;
}

static void destroy(void *state)
{
	struct guid_info *guid_info = state;

	vec_foreach(blocks, &guid_info->ports)
		free(*blocks);
	vec_free(&guid_info->ports);
	free(guid_info);
}

const struct port_attribute guid_info_attribute = {
	.id = UMAD_SM_ATTR_GUID_INFO,
	.name = "GUIDInfo",
	.refusal_text = "does not take its alias GUIDs",
	.create = create,
	.destroy = destroy,
	.next = next,
	.written = written,
	.forget = forget,
};
