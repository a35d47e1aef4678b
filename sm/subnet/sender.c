#include "sm/subnet/sender.h"

#include "qos/partitions.h"
#include "sm/subnet/directed.h"
#include "sm/subnet/mkeys.h"
#include "sm/subnet/role.h"

struct sender {
	const struct core *core;
	struct transport *transport;
	struct mad_engine *engine;
	uint32_t posts;
};

/* Every port is at least a limited member of the default partition, and a master a full one. */
static uint16_t default_pkey_index(const struct core *core)
{
	const struct port_assignment *own = assignment_of(core, own_port(core));
	uint16_t key = assigned_key(own, PKEY_DEFAULT);

	for (uint16_t index = 0; key && index < own->pkey_count; index++)
		if (own->pkeys[index] == key)
			return index;
	return 0;
}

struct mad_address sender_address(const struct sender *sender, uint16_t lid)
{
	return (struct mad_address){ .lid = lid,
				     .qpn = 1,
				     .sl = sender->core->config->sm_sl,
				     .pkey_index = default_pkey_index(sender->core) };
}

/* The last guard of "one master writes": it is asked as each Set leaves, not when it is queued. */
static bool may_send(const struct core *core, const struct mad_request *request)
{
	if (request->method == UMAD_METHOD_GET || role_may_write(core->role))
		return true;
	/* A handover is sent after we have stopped being master, and our own port is our affair. */
	if (request->priority == PRIORITY_MASTERSHIP)
		return true;
	/* Discovery clears the change bit of a switch that no master has programmed. */
	return request->attribute == UMAD_SM_ATTR_SWITCH_INFO &&
	       role_state(core->role) == SM_DISCOVERING;
}

static bool locate_by_lid(const struct core *core, uint32_t port, struct mad_destination *to)
{
	to->address =
		sender_address(core->sender, assignment_of(core, end_port_of(core, port))->lid);
	return to->address.lid && can_reach(core, port);
}

static bool locate(void *context, const struct mad_request *request, unsigned attempt,
		   struct mad_destination *to)
{
	const struct sender *sender = context;
	const struct core *core = sender->core;

	if (!may_send(core, request))
		return false;
	if (request->mgmt_class != MAD_CLASS_SMP)
		return locate_by_lid(core, request->port, to);
	to->m_key = mkeys_to_send(core->mkeys, request->port, request->beyond, attempt);
	if (request->port == NONE)
		return true; /* our own port, before we know it */
	if (request->beyond)
		return directed_path_beyond(core->directed, request->port, &to->path);
	return directed_path(core->directed, request->port, &to->path);
}

struct sender *sender_create(const struct core *core, struct transport *transport)
{
	struct sender *sender = xmalloc(sizeof(*sender));

	*sender = (struct sender){ .core = core, .transport = transport };
	sender->engine = mad_engine_create(core->env, transport, locate, sender);
	return sender;
}

void sender_destroy(struct sender *sender)
{
	mad_engine_destroy(sender->engine);
	free(sender);
}

struct mad_engine *sender_engine(const struct sender *sender)
{
	return sender->engine;
}

void sender_submit(struct sender *sender, struct mad_client *client, struct mad_request *request)
{
	uint32_t node = request->port == NONE ? 0 : port_at(sender->core, request->port)->node;

	/* A node's agents queue apart, and one can be silent without the others. */
	request->device = node * MAD_CLASS_COUNT + request->mgmt_class;
	mad_engine_submit(sender->engine, client, request);
}

void sender_cancel(struct sender *sender, struct mad_client *client)
{
	mad_engine_cancel(sender->engine, client);
}

void sender_answer(struct sender *sender, const struct mad_address *to, const struct umad_smp *smp)
{
	struct mad_packet packet = { .address = *to,
				     .mad = (const uint8_t *)smp,
				     .length = sizeof(*smp) };

	sender->transport->send(sender->transport, &packet, 0, 0);
}

/* The kernel refuses a MAD that has the TID of one that it is still sending. */
void sender_post(struct sender *sender, const struct mad_address *to, uint8_t *mad)
{
	struct mad_packet packet = { .address = *to, .mad = mad, .length = MAD_SIZE };

	put_be64(mad + offsetof(struct umad_hdr, tid), ++sender->posts);
	sender->transport->send(sender->transport, &packet, 0, 0);
}

struct attempt sender_attempt(const struct sender *sender, struct mad_client *client,
			      const struct mad_request *request, enum mad_outcome outcome,
			      uint32_t current_tag)
{
	return (struct attempt){ .engine = sender->engine,
				 .client = client,
				 .request = request,
				 .outcome = outcome,
				 .current_tag = current_tag };
}
