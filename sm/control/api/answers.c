#include "sm/control/api/answers.h"

#include "sm/control/commands/commands.h"

bool answers_may_change(const struct config *config, unsigned pkey, struct error *error)
{
	const struct partition *partition = partitions_by_pkey(config->partitions, pkey);

	if (partition && !partition->run_time)
		return error_set(error, "P_Key 0x%x belongs to ibsmd.conf", pkey);
	return !config->api_pkeys.count || ranges_contain(&config->api_pkeys, pkey) ||
	       error_set(error, "P_Key 0x%x is not among the pkeys of [api]", pkey);
}

static const char *given(const struct label *text)
{
	return text->text[0] ? text->text : NULL;
}

static enum partition_action action_for(const struct api_order *order, bool exists)
{
	switch (order->kind) {
	case ORDER_DELETE:
		return PARTITION_REMOVE;
	case ORDER_REMOVE_MEMBERS:
		return PARTITION_REMOVE_MEMBERS;
	case ORDER_SET_QOS:
		return PARTITION_SET;
	case ORDER_CREATE:
		return exists ? PARTITION_SET : PARTITION_ADD;
	default:
		return exists || !order->guids.count ? PARTITION_ADD_MEMBERS : PARTITION_ADD;
	}
}

/* Clients repeat a change until they hear that it is done, so each may come twice. */
static void change(struct call *call)
{
	const struct api_order *order = &container_of(call->caller, struct api_call, caller)->order;
	const struct config *config = call->sm->config;
	const struct partition *old = partitions_by_pkey(config->partitions, order->pkey);
	struct label pkey = text_label("0x%04x", order->pkey);
	struct label name =
		given(&order->name) ? order->name : text_label("api_pkey_0x%x", order->pkey);
	enum partition_action action = action_for(order, old);
	struct partition_edit edit = {
		.action = action,
		.name = action == PARTITION_ADD ? name.text : pkey.text,
		.pkey = pkey.text,
		.no_ipoib = order->no_ipoib,
		.index0 = order->kind == ORDER_CREATE && order->index0,
		.ipoib_mtu = given(&order->mtu),
		.mtu = given(&order->mtu),
		.rate = given(&order->rate),
		.sl = given(&order->sl),
		.members = (const char *const *)order->guids.at,
		.member_count = order->guids.count,
		.memberships = order->memberships.at,
		.members_index0 = order->index0,
		.is_exclusive = config->api_exclusive && order->kind != ORDER_REMOVE_MEMBERS,
		.replaces = order->kind == ORDER_SET_MEMBERS,
		.ends_if_empty = true,
		.may_be_absent = action != PARTITION_ADD && action != PARTITION_SET &&
				 (action != PARTITION_ADD_MEMBERS || !order->guids.count),
	};

	if (!call_needs_view(call))
		return;
	if (old && given(&order->name) && strcmp(old->name, name.text) != 0)
		call_refuse(call, ERROR_CONFLICT, "that P_Key is partition %s", old->name);
	else if (answers_may_change(config, order->pkey, &call->failure))
		call_edit_partitions(call, &edit, change);
	else
		error_classify(&call->failure, ERROR_CONFLICT); /* a reload has come meanwhile */
}

void answer_order(struct call *call)
{
	static step_fn *const listings[ORDER_CREATE] = {
		[ORDER_VERSION] = list_version,	     [ORDER_SETTINGS] = list_settings,
		[ORDER_PORTS] = list_ports,	     [ORDER_PARTITIONS] = list_partitions,
		[ORDER_PARTITION] = list_partitions,
	};
	enum order_kind kind = container_of(call->caller, struct api_call, caller)->order.kind;

	if (kind < ORDER_CREATE)
		listings[kind](call);
	else
		change(call);
}
