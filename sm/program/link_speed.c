/* Enables FDR10 on a QDR port that has it off. The link speeds up when it next trains. */
#include "sm/discovery/fdr10.h"
#include "sm/program/attribute.h"

enum {
	CHANGE_SPEED = 1 /* in StateChangeEnable, which says what a Set is to change */
};

static bool differs(void *state, const struct config *config, uint32_t port)
{
	return config->enable_fdr10 &&
	       fdr10_if_off(((struct program *)state)->discovery->fdr10, port);
}

static enum attribute_need next(void *state, uint32_t port, UNUSED const struct retry *failures,
				struct mad_request *request)
{
	struct program *program = state;

	if (!differs(program, program->core->config, port))
		return NEEDS_NOTHING;
	*request = (struct mad_request){ .attribute = IB_ATTR_MLNX_EXT_PORT_INFO,
					 .modifier = port_at(program->core, port)->number };
	memcpy(request->data, fdr10_if_off(program->discovery->fdr10, port), SMP_DATA_SIZE);
	wire_set(request->data, IB_MLNX_EXT_PORT_STATE_CHG_ENABLE_F, CHANGE_SPEED);
	wire_set(request->data, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F, FDR10_BIT);
	return NEEDS_SET;
}

static bool was_kept(UNUSED void *state, UNUSED const struct mad_request *request,
		     const uint8_t *data)
{
	return wire_get(data, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F) & FDR10_BIT;
}

static void written(void *state, const struct mad_request *request, enum mad_outcome outcome)
{
	struct program *program = state;

	if (outcome == MAD_OK)
		fdr10_note_enabled(program->discovery->fdr10, request->port);
}

static void *create(struct attribute_setup setup)
{
	return setup.program;
}

const struct port_attribute link_speed_attribute = {
	.id = IB_ATTR_MLNX_EXT_PORT_INFO,
	.name = "MlnxExtPortInfo",
	.refusal_text = "does not enable FDR10",
	.create = create,
	.next = next,
	.was_kept = was_kept,
	.written = written,
	.differs = differs,
};
