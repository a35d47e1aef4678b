#include "sm/discovery/fdr10.h"

#include "sm/discovery/gets.h"
#include "sm/subnet/sender.h"

enum {
	ANY_VENDOR = 0,
	BULL = 0x119f,
};

/* Devices that are known to have the attribute. The list is that of infiniband-diags. */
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

struct fdr10_port {
	struct retry retry;
	uint8_t *while_off; /* see fdr10_if_off() */
};

struct fdr10_reader {
	const struct core *core;
	struct discovery *discovery;
	struct subnet *subnet;
	fdr10_answered_fn *answered;
	struct gets gets;
	VEC(struct fdr10_port) ports; /* by port index, as far as the last that was asked */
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
	return port < reader->ports.count ? reader->ports.at[port].while_off : NULL;
}

static void forget_attribute(struct fdr10_reader *reader, uint32_t port)
{
	if (port >= reader->ports.count)
		return;
	free(reader->ports.at[port].while_off);
	reader->ports.at[port].while_off = NULL;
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

static void ask(struct fdr10_reader *reader, uint32_t port, enum urgency urgency)
{
	struct mad_request get = { .port = port,
				   .attribute = IB_ATTR_MLNX_EXT_PORT_INFO,
				   .modifier = port_at(reader->core, port)->number,
				   .tag = epoch_of(reader->core, port) };

	vec_extend(&reader->ports, port + 1);
	/* No round should wait for it to fail again. */
	gets_send(&reader->gets, get, reader->ports.at[port].retry.given_up ? AT_LEISURE : urgency);
}

/* A link can train again unseen, so each read is followed up; but ours is polled every second. */
void fdr10_note_port(struct fdr10_reader *reader, const struct mad_request *request)
{
	uint32_t port = request->port;
	bool is_poll = port == own_port(reader->core) && gets_urgency(request) == AT_LEISURE;

	if (!may_run_at_fdr10(reader->core, port))
		fdr10_void(reader, port);
	else if (request->method == UMAD_METHOD_GET && !is_poll)
		ask(reader, port, gets_urgency(request));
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
	reader->ports.at[port].while_off = xmemdup(info, SMP_DATA_SIZE);
}

static void replied(struct gets *gets, struct mad_client *client, const struct mad_request *request,
		    const struct mad_reply *reply)
{
	struct fdr10_reader *reader = container_of(gets, struct fdr10_reader, gets);
	const struct core *core = reader->core;
	uint32_t port = request->port;

	if (!can_reach(core, port) || !may_run_at_fdr10(core, port))
		return;

	/* A refusal is an answer: the device does not have the attribute after all. */
	enum mad_outcome outcome = reply->outcome == MAD_REFUSED ? MAD_OK : reply->outcome;
	enum retry_verdict verdict = retry_weigh(
		&reader->ports.at[port].retry,
		sender_attempt(core->sender, client, request, outcome, epoch_of(core, port)));

	if (verdict == RETRY_AGAIN)
		ask(reader, port, AT_LEISURE);
	if (verdict != RETRY_SUCCEEDED)
		return;
	fdr10_void(reader, port);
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
	vec_foreach(port, &reader->ports)
		free(port->while_off);
	vec_free(&reader->ports);
	free(reader);
}
