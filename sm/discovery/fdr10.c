#include "sm/discovery/fdr10.h"

#include "sm/discovery/gets.h"

enum {
	ANY_VENDOR = 0,
	BULL = 0x119f,
};

/* Those that infiniband-diags asks. */
static const struct {
	uint32_t vendor;
	uint16_t first, last;
} devices[] = {
	{ ANY_VENDOR, 0x1003, 0x101b }, /* ConnectX-3 to ConnectX-6 */
	{ ANY_VENDOR, 0xa2d2, 0xa2d2 }, /* BlueField */
	{ ANY_VENDOR, 0xc738, 0xc73b }, /* SwitchX */
	{ ANY_VENDOR, 0xc839, 0xc839 }, /* a switch's router */
	{ ANY_VENDOR, 0xcb20, 0xcb20 }, /* Switch-IB */
	{ ANY_VENDOR, 0xcf08, 0xcf09 }, /* Switch-IB 2, and its aggregation node */
	{ ANY_VENDOR, 0xd2f0, 0xd2f0 }, /* Quantum */
	{ BULL, 0x1b02, 0x1b02 },	{ BULL, 0x1b33, 0x1b33 }, { BULL, 0x1b40, 0x1b41 },
	{ BULL, 0x1b50, 0x1b50 },	{ BULL, 0x1b60, 0x1b61 }, { BULL, 0x1b73, 0x1b73 },
	{ BULL, 0x1b83, 0x1b83 },	{ BULL, 0x1b93, 0x1b94 }, { BULL, 0x1ba0, 0x1ba0 },
	{ BULL, 0x1bb4, 0x1bb5 },	{ BULL, 0x1bc4, 0x1bc6 }, { BULL, 0x1bd0, 0x1bd5 },
	{ BULL, 0x1bf0, 0x1bf0 },
};

struct fdr10_reader {
	const struct core *core;
	struct discovery *discovery;
	struct subnet *subnet;
	fdr10_answered_fn *answered;
	struct gets gets;
	VEC(uint8_t *) while_off; /* by port: see fdr10_if_off() */
};

static bool has_attribute(const struct node *node)
{
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++) {
		if (devices[i].vendor != ANY_VENDOR && devices[i].vendor != node->vendor_id)
			continue;
		if (node->device_id >= devices[i].first && node->device_id <= devices[i].last)
			return true;
	}
	return false;
}

const uint8_t *fdr10_if_off(const struct fdr10_reader *reader, uint32_t port)
{
	return port < reader->while_off.count ? reader->while_off.at[port] : NULL;
}

static void forget_attribute(struct fdr10_reader *reader, uint32_t port)
{
	if (port >= reader->while_off.count)
		return;
	free(reader->while_off.at[port]);
	reader->while_off.at[port] = NULL;
}

void fdr10_note_enabled(struct fdr10_reader *reader, uint32_t port)
{
	forget_attribute(reader, port);
}

void fdr10_void(struct fdr10_reader *reader, uint32_t port)
{
	reader->subnet->ports.at[port].fdr10 = 0;
	forget_attribute(reader, port);
}

static bool may_run_at_fdr10(const struct core *core, uint32_t port)
{
	enum link_speed speed = port_at(core, port)->rate.speed;

	if (is_port0(core, port) || link_state_of(core, port) == LINK_DOWN)
		return false;
	return (speed == SPEED_QDR || speed == SPEED_FDR10) &&
	       has_attribute(node_at(core, port_at(core, port)->node));
}

/* A link in Init may have trained again unseen, and the audit reads at leisure. */
static bool is_in_doubt(const struct core *core, const struct mad_request *request)
{
	return !(core->subnet->ports.at[request->port].fdr10 & FDR10_ANSWERED) ||
	       link_state_of(core, request->port) == LINK_INIT ||
	       gets_urgency(request) == AT_LEISURE;
}

void fdr10_note_port(struct fdr10_reader *reader, const struct mad_request *request)
{
	const struct core *core = reader->core;
	uint32_t port = request->port;

	if (!may_run_at_fdr10(core, port)) {
		fdr10_void(reader, port);
		return;
	}
	if (request->method != UMAD_METHOD_GET || !is_in_doubt(core, request))
		return;

	struct mad_request get = { .port = port,
				   .attribute = IB_ATTR_MLNX_EXT_PORT_INFO,
				   .modifier = port_at(core, port)->number,
				   .tag = epoch_of(core, port) };

	gets_send(&reader->gets, get, gets_urgency(request));
}

static void store(struct fdr10_reader *reader, uint32_t port, const uint8_t *info)
{
	uint8_t *shown = &reader->subnet->ports.at[port].fdr10;

	if (!(wire_get(info, IB_MLNX_EXT_PORT_LINK_SPEED_SUPPORTED_F) & FDR10_BIT))
		return;
	*shown |= FDR10_SUPPORTED;
	if (wire_get(info, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F) & FDR10_BIT)
		*shown |= FDR10_ACTIVE;
	if (wire_get(info, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F) & FDR10_BIT)
		return;
	vec_extend(&reader->while_off, port + 1);
	reader->while_off.at[port] = xmemdup(info, SMP_DATA_SIZE);
}

static void replied(struct gets *gets, UNUSED struct mad_client *client,
		    const struct mad_request *request, const struct mad_reply *reply)
{
	struct fdr10_reader *reader = container_of(gets, struct fdr10_reader, gets);
	uint32_t port = request->port;

	if (reply->outcome == MAD_LOST || request->tag != epoch_of(reader->core, port) ||
	    !may_run_at_fdr10(reader->core, port))
		return;
	fdr10_void(reader, port);
	reader->subnet->ports.at[port].fdr10 = FDR10_ANSWERED;
	if (reply->outcome == MAD_OK)
		store(reader, port, reply->data);
	reader->answered(reader->discovery, port);
}

uint32_t fdr10_background_reads(const struct fdr10_reader *reader)
{
	return reader->gets.leisurely.pending;
}

struct fdr10_reader *fdr10_create(struct discovery *discovery, struct subnet *subnet,
				  fdr10_answered_fn *answered)
{
	struct fdr10_reader *reader = xmalloc(sizeof(*reader));

	*reader = (struct fdr10_reader){ .core = discovery->core,
					 .discovery = discovery,
					 .subnet = subnet,
					 .answered = answered,
					 .gets = { .core = discovery->core, .done = replied } };
	gets_open(&reader->gets);
	return reader;
}

void fdr10_destroy(struct fdr10_reader *reader)
{
	gets_close(&reader->gets);
	vec_foreach(info, &reader->while_off)
		free(*info);
	vec_free(&reader->while_off);
	free(reader);
}
