/* The replies to what the API reads, in UFM's forms. None of them holds a key. */
#include "qos/partitions.h"
#include "sm/control/api/answers.h"
#include "util/bytes.h"

enum {
	WELL_KNOWN_KEY = 1,
	FASTEST_KNOWN_MBPS = 300000, /* one client fails on a listing that has a higher rate */
};

struct api_listing {
	struct json json;
	struct partition_policy *policy; /* a copy, since edits may come between steps */
	const struct api_order *order;
};

static void release_listing(void *state)
{
	struct api_listing *listing = state;

	if (listing->policy)
		partitions_free(listing->policy);
}

static struct api_listing *start_listing(struct call *call)
{
	struct api_listing *listing = call_state(call, sizeof(*listing), release_listing);

	listing->json = (struct json){ .out = &call->report.out, .one_line = true };
	listing->order = &container_of(call->caller, struct api_call, caller)->order;
	return listing;
}

void list_version(struct call *call)
{
	struct json *json = &start_listing(call)->json;

	json_open_object(json, NULL);
	json_text(json, "ufm_release_version", PACKAGE_VERSION "-ibsmd");
	json_end(json);
}

/* Clients look only for the values that mean "no protection", which are no secret. */
void list_settings(struct call *call)
{
	const struct config *config = call->sm->config;
	const struct keyring *keyring = &config->keyring;
	bool is_per_port = keyring->count && !keyring->sources->fixed;
	bool has_m_key = is_per_port || (keyring->count && get_be64(keyring->sources->secret));
	struct json *json = &start_listing(call)->json;

	json_open_object(json, NULL);
	json_text(json, "subnet_prefix", text_label("0x%016" PRIx64, config->prefix).text);
	json_text(json, "m_key", has_m_key ? "hidden" : "0x0");
	json_text(json, "sm_key", keyring->sm_key == WELL_KNOWN_KEY ? "0x1" : "hidden");
	json_text(json, "sa_key", config->sa_key == WELL_KNOWN_KEY ? "0x1" : "hidden");
	json_bool(json, "m_key_per_port", is_per_port);
	json_end(json);
}

static struct label bare_guid(uint64_t guid)
{
	return text_label("%016" PRIx64, guid);
}

static const char *state_name(enum link_state state)
{
	switch (state) {
	case LINK_INIT:
		return "Initialize";
	case LINK_ARMED:
		return "Armed";
	case LINK_ACTIVE:
		return "Active";
	default:
		return "Down";
	}
}

static void list_port(struct call *call, struct json *json, uint32_t index)
{
	const struct port *port = &call->fabric->ports.at[index];
	const struct node *node = fabric_node_of(call->fabric, index);
	bool is_up = fabric_is_attached(call->fabric, index);

	if (node->type != NODE_ADAPTER || !port->guid)
		return;
	json_open_object(json, NULL);
	json_text(json, "guid", bare_guid(port->guid).text);
	json_text(json, "name", text_label("%s_%u", bare_guid(port->guid).text, port->number).text);
	json_text(json, "systemID", bare_guid(node->guid).text);
	json_text(json, "dname", text_label("%u", port->number).text);
	json_text(json, "system_name", names_node(call->sm->names, node).text);
	json_uint(json, "lid", port->lid);
	json_text(json, "physical_state", is_up ? "Link Up" : "Polling");
	json_text(json, "logical_state",
		  state_name(is_up ? link_state_of(&call->sm->core, index) : LINK_DOWN));
	json_end(json);
}

static void list_more_ports(struct call *call)
{
	struct api_listing *listing = call->state;
	uint32_t count = call->fabric->ports.count;

	for (uint32_t end = MIN(call->cursor + ROWS_PER_STEP, count); call->cursor < end;
	     call->cursor++)
		list_port(call, &listing->json, call->cursor);
	if (call->cursor < count)
		call_next(call, list_more_ports);
	else
		json_end(&listing->json);
}

void list_ports(struct call *call)
{
	if (!call_needs_view(call))
		return;
	json_open_array(&start_listing(call)->json, NULL);
	list_more_ports(call);
}

static const char *membership_word(enum membership membership)
{
	return membership >= MEMBER_FULL ? "full" : "limited";
}

static enum membership membership_of_hosts(const struct partition *partition)
{
	enum membership of_all = MEMBER_LIMITED;

	vec_foreach(member, &partition->members) {
		if (member->selector.kind == SELECT_ADAPTERS)
			return member->membership;
		if (member->selector.kind == SELECT_ALL)
			of_all = member->membership;
	}
	return of_all;
}

/* UFM knows members only by GUID, so those that are named otherwise are left out. */
static void list_members(struct json *json, const struct partition *partition)
{
	json_open_array(json, "guids");
	vec_foreach(member, &partition->members) {
		if (member->selector.kind != SELECT_GUID)
			continue;
		json_open_object(json, NULL);
		json_text(json, "guid", bare_guid(member->selector.id).text);
		json_bool(json, "index0", member->index0 || partition->index0);
		json_text(json, "membership", membership_word(member->membership));
		json_end(json);
	}
	json_end(json);
	if (partition->pkey == PKEY_DEFAULT)
		json_text(json, "membership", membership_word(membership_of_hosts(partition)));
}

static void list_qos(struct json *json, const struct config *config,
		     const struct partition *partition)
{
	const struct partition_terms *terms = &partition->terms;
	const struct traffic_class *class = qos_find_class(config->qos, terms->class);
	unsigned mtu = terms->mtu ? terms->mtu : partition->ipoib_mtu;
	uint32_t mbps = terms->rate ? rate_code_nominal(terms->rate) : FASTEST_KNOWN_MBPS;

	json_open_object(json, "qos_conf");
	json_uint(json, "mtu_limit", mtu == MTU_4096 ? 4 : 2);
	json_uint(json, "service_level", class ? class->sl : terms->sl);
	json_double(json, "rate_limit", MIN(mbps, FASTEST_KNOWN_MBPS) / 1e3);
	json_end(json);
}

static void list_partition(struct call *call, const char *key, const struct partition *partition)
{
	struct api_listing *listing = call->state;
	struct json *json = &listing->json;

	json_open_object(json, key);
	json_text(json, "partition",
		  partition->pkey == PKEY_DEFAULT ? "management" : partition->name);
	json_bool(json, "ip_over_ib", partition->ipoib);
	if (listing->order->shows_members)
		list_members(json, partition);
	if (listing->order->shows_qos)
		list_qos(json, call->sm->config, partition);
	json_end(json);
}

static void list_more_partitions(struct call *call)
{
	struct api_listing *listing = call->state;
	uint32_t count = listing->policy->partitions.count;

	for (; call->cursor < count && call->report.out.length < BYTES_PER_STEP; call->cursor++) {
		const struct partition *partition = &listing->policy->partitions.at[call->cursor];

		list_partition(call, text_label("0x%x", partition->pkey).text, partition);
	}
	if (call->cursor < count)
		call_next(call, list_more_partitions);
	else
		json_end(&listing->json);
}

void list_partitions(struct call *call)
{
	struct api_listing *listing = start_listing(call);
	const struct partition_policy *policy = call->sm->config->partitions;
	const struct partition *one = partitions_by_pkey(policy, listing->order->pkey);

	if (listing->order->kind == ORDER_PARTITIONS) {
		listing->policy = partitions_copy(policy);
		json_open_object(&listing->json, NULL);
		list_more_partitions(call);
	} else if (one) {
		list_partition(call, NULL, one);
	} else {
		buffer_puts(&call->report.out, "{}"); /* a client compares these very bytes */
	}
}
