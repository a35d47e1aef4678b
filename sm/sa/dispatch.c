#include "sm/sa/dispatch.h"

#include "sm/sa/access.h"
#include "sm/sa/aliases.h"
#include "sm/sa/backlog.h"
#include "sm/sa/inform_record.h"
#include "sm/sa/inventory.h"
#include "sm/sa/member_record.h"
#include "sm/sa/path_record.h"
#include "sm/sa/readback.h"
#include "sm/sa/reports.h"
#include "sm/sa/services.h"
#include "sm/sa/state.h"

struct attribute {
	uint16_t id;
	bool reads_wire; /* to list */
	const struct layout *layout;
	query_fn *list, *set, *delete; /* NULL for a method that it does not have */
};

/* clang-format off */
static const struct attribute attributes[] = {
	{ UMAD_SA_ATTR_PATH_REC,        .layout = &path_layout, .list = path_record_list },
	{ UMAD_SA_ATTR_MCMEMBER_REC,    .layout = &member_layout, .list = member_record_list,
	                                .set = member_record_join, .delete = member_record_leave },
	{ UMAD_ATTR_CLASS_PORT_INFO,    .layout = &class_port_info_layout,
	                                .list = inventory_class_port_info },
	{ UMAD_SA_ATTR_NODE_REC,        .layout = &node_layout, .list = inventory_nodes },
	{ UMAD_SA_ATTR_PORT_INFO_REC,   .layout = &port_info_layout, .list = inventory_ports },
	{ UMAD_SA_ATTR_LINK_REC,        .layout = &link_layout, .list = inventory_links },
	{ UMAD_SA_ATTR_SWITCH_INFO_REC, .layout = &switch_info_layout, .list = inventory_switches },
	{ UMAD_SA_ATTR_LINEAR_FT_REC,   .layout = &lft_layout, .list = inventory_unicast_tables },
	{ UMAD_SA_ATTR_MCAST_FT_REC,    .layout = &mft_layout, .list = inventory_multicast_tables },
	{ UMAD_SA_ATTR_SM_INFO_REC,     .layout = &sm_info_layout, .list = inventory_managers },
	{ UMAD_SA_ATTR_SLVL_REC,        .layout = &sl2vl_layout, .list = readback_sl2vl,
	                                .reads_wire = true },
	{ UMAD_SA_ATTR_VL_ARB_REC,      .layout = &arbitration_layout, .list = readback_arbitration,
	                                .reads_wire = true },
	{ UMAD_SA_ATTR_PKEY_TABLE_REC,  .layout = &pkey_layout, .list = readback_pkeys,
	                                .reads_wire = true },
	{ UMAD_SA_ATTR_GUID_INFO_REC,   .layout = &guid_info_layout, .list = readback_guids,
	                                .reads_wire = true,
	                                .set = aliases_set, .delete = aliases_delete },
	{ UMAD_SA_ATTR_SERVICE_REC,     .layout = &service_layout, .list = services_list,
	                                .set = services_register, .delete = services_delete },
	{ UMAD_ATTR_INFORM_INFO,        .layout = &inform_layout, .set = inform_record_set },
	{ UMAD_SA_ATTR_INFORM_INFO_REC, .layout = &inform_record_layout,
	                                .list = inform_record_list },
	{ UMAD_SA_ATTR_MULTI_PATH_REC,  .layout = &multipath_layout,
	                                .list = path_record_list_multi },
};
/* clang-format on */

static_assert(ARRAY_SIZE(attributes) <= MAX_ATTRIBUTES, "each needs a log limit");

static bool is_known_method(uint8_t method)
{
	return method == UMAD_METHOD_GET || method == UMAD_METHOD_SET ||
	       (method >= UMAD_SA_METHOD_GET_TABLE && method <= UMAD_SA_METHOD_DELETE &&
		method != UMAD_SA_METHOD_GET_TRACE_TABLE);
}

static query_fn *handler_of(const struct attribute *attribute, uint8_t method)
{
	if (method == UMAD_METHOD_SET)
		return attribute->set;
	if (method == UMAD_SA_METHOD_DELETE)
		return attribute->delete;
	if ((method == UMAD_SA_METHOD_GET_MULTI) != (attribute->id == UMAD_SA_ATTR_MULTI_PATH_REC))
		return NULL;
	if (method == UMAD_SA_METHOD_GET_TABLE && attribute->id == UMAD_ATTR_CLASS_PORT_INFO)
		return NULL;
	return attribute->list;
}

/* Returns the MAD status: 0 if a handler was found. */
static uint16_t find_handler(struct query *query, const struct umad_hdr *header)
{
	size_t i = 0;

	if (header->base_version != UMAD_BASE_VERSION ||
	    header->class_version != UMAD_SA_CLASS_VERSION)
		return UMAD_STATUS_BAD_VERSION;
	if (!is_known_method(header->method))
		return UMAD_STATUS_METHOD_NOT_SUPPORTED;
	while (i < ARRAY_SIZE(attributes) && attributes[i].id != be16toh(header->attr_id))
		i++;
	if (i == ARRAY_SIZE(attributes) || !handler_of(&attributes[i], header->method))
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	query->layout = attributes[i].layout;
	query->handler = handler_of(&attributes[i], header->method);
	query->reads_wire = attributes[i].reads_wire && query->handler == attributes[i].list;
	query->refusals = &query->sa->refusals[i];
	return 0;
}

static enum progress answer_unsupported(struct query *query)
{
	const uint8_t *header = query->header;

	sm_log_limited(query->sm, &query->sa->unsupported, LOG_INFO,
		       "refused an SA request from %s: version %u.%u, method 0x%x, attribute 0x%x "
		       "is not supported",
		       query_sender_name(query->sm, query->address.lid).text, header[0], header[2],
		       query->method, get_be16(header + offsetof(struct umad_hdr, attr_id)));
	return QUERY_DONE;
}

static bool expects_reply(uint8_t method)
{
	return !(method & UMAD_METHOD_RESP_MASK) && method != UMAD_METHOD_SEND &&
	       method != UMAD_METHOD_TRAP && method != UMAD_METHOD_TRAP_REPRESS;
}

/* A router passes on the GIDs of other subnets. */
static bool has_its_own_gid(const struct sa *sa, const struct mad_address *from)
{
	const struct sm *sm = sa->sm;
	uint32_t port = assigned_port_by_lid(&sm->assigned, from->lid);

	if (!from->has_grh)
		return true;
	if (port == NONE)
		return false;
	if (!access_is_local_gid(sm, from->gid))
		return fabric_node_of(&sm->subnet.fabric, port)->type == NODE_ROUTER;
	return access_port_of_gid(sa, from->gid) == port;
}

/* A wrong key gets silence, as the specification has it, so that guessing is slow. */
static bool is_acceptable(struct sa *sa, const struct mad_packet *packet)
{
	uint16_t lid = packet->address.lid;

	if (packet->length < SA_HEADER_SIZE || !lid || lid > MAX_UNICAST_LID)
		return false;
	if (!has_its_own_gid(sa, &packet->address)) {
		sm_log_limited(sa->sm, &sa->wrong_keys, LOG_WARNING,
			       "dropped an SA request from %s: its source GID is not that port's",
			       query_sender_name(sa->sm, lid).text);
		return false;
	}

	uint64_t key = get_be64(packet->mad + SA_KEY_OFFSET);

	if (!key || key == sa->sm->config->sa_key)
		return true;
	sm_log_limited(sa->sm, &sa->wrong_keys, LOG_WARNING,
		       "dropped an SA request from %s: its SM_Key is neither 0 nor our sa_key",
		       query_sender_name(sa->sm, lid).text);
	return false;
}

void dispatch_packet(struct sa *sa, const struct mad_packet *packet)
{
	const struct umad_hdr *header = (const void *)packet->mad;

	if (header->method == (packet->expired ? UMAD_METHOD_REPORT : UMAD_METHOD_REPORT_RESP))
		reports_receive(sa, packet);
	if (packet->expired || !expects_reply(header->method))
		return;
	sa->stats.requests++;
	if (!is_acceptable(sa, packet)) {
		sa->stats.dropped++;
		return;
	}

	struct query *query = query_create(sa, packet);

	query->trusted = get_be64(packet->mad + SA_KEY_OFFSET);
	query->status = find_handler(query, header);
	if (query->status)
		query->handler = answer_unsupported;
	backlog_add(query);
}
