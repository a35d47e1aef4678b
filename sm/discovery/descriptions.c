#include "sm/discovery/descriptions.h"

#include "sm/discovery/gets.h"
#include "sm/subnet/agenda.h"
#include "sm/subnet/sender.h"

struct descriptions {
	const struct core *core;
	struct subnet *subnet;
	struct gets gets;
	VEC(struct retry) retries; /* by node index */
};

void descriptions_read(struct descriptions *descriptions, uint32_t port, enum urgency urgency)
{
	struct mad_request request = { .port = port, .attribute = UMAD_SM_ATTR_NODE_DESC };

	gets_send(&descriptions->gets, request, urgency);
}

static void store(struct descriptions *descriptions, uint32_t index, const uint8_t *data)
{
	if (!memcmp(descriptions->subnet->nodes.at[index].description, data, SMP_DATA_SIZE))
		return;
	subnet_store_description(descriptions->subnet, index, data);
	if (node_at(descriptions->core, index)->type == NODE_SWITCH)
		descriptions->core->stats->switch_names++;
	agenda_note_new_name(descriptions->core->agenda);
}

static void replied(struct gets *gets, UNUSED struct mad_client *client,
		    const struct mad_request *request, const struct mad_reply *reply)
{
	struct descriptions *descriptions = container_of(gets, struct descriptions, gets);
	const struct core *core = descriptions->core;
	uint32_t node = port_at(core, request->port)->node;
	struct attempt attempt = sender_attempt(core->sender, &gets->leisurely, request,
						reply->outcome, request->tag);

	vec_extend(&descriptions->retries, node_count(core));

	enum retry_verdict verdict = retry_weigh(&descriptions->retries.at[node], attempt);

	if (verdict == RETRY_SUCCEEDED)
		store(descriptions, node, reply->data);
	else if (verdict == RETRY_AGAIN && can_reach(core, request->port))
		descriptions_read(descriptions, request->port, AT_LEISURE);
}

uint32_t descriptions_background_reads(const struct descriptions *descriptions)
{
	return descriptions->gets.leisurely.pending;
}

struct descriptions *descriptions_create(const struct core *core, struct subnet *subnet)
{
	struct descriptions *descriptions = xmalloc(sizeof(*descriptions));

	*descriptions = (struct descriptions){ .core = core,
					       .subnet = subnet,
					       .gets = { .core = core, .done = replied } };
	gets_open(&descriptions->gets);
	return descriptions;
}

void descriptions_destroy(struct descriptions *descriptions)
{
	gets_close(&descriptions->gets);
	vec_free(&descriptions->retries);
	free(descriptions);
}
