#include "config/options.h"

#include "config/loader.h"
#include "config/values.h"
#include "util/hash.h"

#define CONFIG(field) offsetof(struct config, field)
#define RAW(field) offsetof(struct raw_tables, field)
#define CLASS(field) offsetof(struct traffic_class, field)
#define RULE(field) offsetof(struct traffic_rule, field)
#define PARTITION(field) offsetof(struct partition_draft, partition.field)
#define MULTICAST(field) offsetof(struct fixed_group, field)
#define ROUTE(field) offsetof(struct prefix_route, field)

#define DAY (24 * HOUR)
#define ANY_LIFETIME 31
#define LIST (OPTION_LIST | OPTION_REPEATS)
#define ANY_LIST (LIST | OPTION_MAY_BE_EMPTY)

const char *const config_sections[SECTION_COUNT] = {
	[SECTION_MANAGER] = "manager",
	[SECTION_SUBNET] = "subnet",
	[SECTION_SMP] = "smp",
	[SECTION_ROUTING] = "routing",
	[SECTION_SECURITY] = "security",
	[SECTION_SA] = "sa",
	[SECTION_HEALTH] = "health",
	[SECTION_HTTP] = "http",
	[SECTION_API] = "api",
	[SECTION_LIDS] = "lids",
	[SECTION_GROUP] = "group",
	[SECTION_PARTITION] = "partition",
	[SECTION_MULTICAST] = "multicast",
	[SECTION_CLASS] = "class",
	[SECTION_RULE] = "rule",
	[SECTION_QOS] = "qos",
	[SECTION_ROUTE] = "route",
};

const struct config_option config_options[] = {
	{ SECTION_MANAGER, "port", set_port, CONFIG(port), .flags = OPTION_MAY_BE_EMPTY },
	{ SECTION_MANAGER, "priority", set_number, CONFIG(priority), "0", .max = 15 },
	{ SECTION_MANAGER, "log_level", set_log_level, CONFIG(log_level), .initial = "info" },
	{ SECTION_MANAGER, "node_name_map", set_path, CONFIG(node_name_map),
	  .flags = OPTION_MAY_BE_EMPTY },
	{ SECTION_MANAGER, "sweep_interval", set_interval, CONFIG(sweep_interval), "10s",
	  100 * MSEC, .max = DAY },
	{ SECTION_MANAGER, "audit_interval", set_interval, CONFIG(audit_interval), "10min", SECOND,
	  .max = 30 * DAY },
	{ SECTION_MANAGER, "busy_master_timeout", set_duration, CONFIG(busy_master_timeout), "2min",
	  SECOND, .max = HOUR },

	{ SECTION_SUBNET, "prefix", set_prefix, CONFIG(prefix), .initial = "fe80::" },
	{ SECTION_SUBNET, "lmc", set_number, CONFIG(lmc), "0", .max = 7 },
	{ SECTION_SUBNET, "sm_sl", set_number, CONFIG(sm_sl), "0", .max = SL_COUNT - 1 },
	{ SECTION_SUBNET, "mtu", set_mtu, CONFIG(max_mtu), .initial = "4096" },
	{ SECTION_SUBNET, "lanes", set_vls, CONFIG(max_vls), .initial = "15" },
	{ SECTION_SUBNET, "subnet_timeout", set_lifetime, CONFIG(subnet_timeout), "1s",
	  .max = ANY_LIFETIME },
	{ SECTION_SUBNET, "switch_lifetime", set_lifetime, CONFIG(switch_lifetime), "1s",
	  .max = ENDLESS_LIFETIME },
	{ SECTION_SUBNET, "head_of_queue_lifetime", set_lifetime, CONFIG(head_of_queue_lifetime),
	  "1s", .max = ENDLESS_LIFETIME },
	{ SECTION_SUBNET, "host_head_of_queue_lifetime", set_lifetime,
	  CONFIG(host_head_of_queue_lifetime), "268ms", .max = ENDLESS_LIFETIME },
	{ SECTION_SUBNET, "flap_hold", set_interval, CONFIG(flap_hold), "10s", 100 * MSEC,
	  .max = DAY },
	{ SECTION_SUBNET, "enable_fdr10", set_bool, CONFIG(enable_fdr10), .initial = "yes" },

	{ SECTION_SMP, "window", set_number, CONFIG(pacing.window), "64", 1,
	  .max = MAD_MAX_WINDOW },
	{ SECTION_SMP, "device_window", set_number, CONFIG(pacing.device_window), "2", 1,
	  .max = MAD_MAX_WINDOW },
	{ SECTION_SMP, "timeout", set_duration, CONFIG(pacing.timeout), "100ms", MSEC,
	  .max = MINUTE },
	{ SECTION_SMP, "retries", set_number, CONFIG(pacing.retries), "3", .max = 10 },

	{ SECTION_ROUTING, "engine", set_engine, CONFIG(routing.engine), .initial = "auto" },
	{ SECTION_ROUTING, "roots", add_guid, CONFIG(routing.roots), .flags = ANY_LIST },
	{ SECTION_ROUTING, "allow_credit_loops", set_bool, CONFIG(routing.allow_credit_loops),
	  .initial = "no" },
	{ SECTION_ROUTING, "threads", set_number, CONFIG(routing.threads), "0", .max = 256,
	  .flags = OPTION_OWN },
	{ SECTION_ROUTING, "rebalance", set_bool, CONFIG(rebalance), .initial = "yes" },
	{ SECTION_ROUTING, "rebalance_after", set_duration, CONFIG(rebalance_after), "1min", SECOND,
	  .max = 30 * DAY },

	{ SECTION_SECURITY, "protect", set_bool, CONFIG(protect), .initial = "yes" },
	{ SECTION_SECURITY, "m_key_protection", set_number, CONFIG(m_key_protection), .max = 2 },
	{ SECTION_SECURITY, "sm_key", set_sm_key, CONFIG(sm_key), .flags = OPTION_SECRET },
	{ SECTION_SECURITY, "sa_key", set_key, CONFIG(sa_key), .flags = OPTION_SECRET },
	{ SECTION_SECURITY, "m_key_file", set_m_key_file, CONFIG(m_keys),
	  .flags = OPTION_MAY_BE_EMPTY | OPTION_SECRET | OPTION_OWN },
	{ SECTION_SECURITY, "m_key_lease", set_duration, CONFIG(m_key_lease), "60s", SECOND,
	  .max = UINT16_MAX * SECOND },
	{ SECTION_SECURITY, "enforce_partitions", set_bool, CONFIG(enforce_partitions),
	  .initial = "yes" },

	{ SECTION_SA, "max_rate", set_rate, .offset = CONFIG(max_rate) },
	{ SECTION_SA, "max_groups_per_port", set_number, CONFIG(max_groups_per_port), "16384", 1,
	  .max = 1 << 20 },
	{ SECTION_SA, "max_services_per_port", set_number, CONFIG(max_services_per_port), "64",
	  .max = 1 << 16 },
	{ SECTION_SA, "max_subscriptions_per_port", set_number, CONFIG(max_subscriptions_per_port),
	  "32", .max = 1 << 16 },
	{ SECTION_SA, "max_reply_size", set_size, CONFIG(max_reply_size), "64M", 1 << 10,
	  .max = 1 << 30 },
	{ SECTION_SA, "allow_proxy_joins", set_bool, CONFIG(allow_proxy_joins), .initial = "no" },

	{ SECTION_HEALTH, "counter_interval", set_interval, CONFIG(counter_interval), "30s",
	  100 * MSEC, .max = DAY },
	{ SECTION_HEALTH, "hold_out", set_bool, CONFIG(hold_out), .initial = "yes" },
	{ SECTION_HEALTH, "expected_topology", set_path, CONFIG(expected_topology),
	  .flags = OPTION_MAY_BE_EMPTY },

	{ SECTION_HTTP, "listen", set_listen, CONFIG(http_listen), .flags = OPTION_MAY_BE_EMPTY },
	{ SECTION_HTTP, "hosts", add_host_name, CONFIG(http_hosts), .flags = ANY_LIST },

	{ SECTION_API, "listen", set_listen, CONFIG(api_listen), .flags = OPTION_MAY_BE_EMPTY },
	{ SECTION_API, "credentials_file", set_credentials_file, CONFIG(api_users),
	  .flags = OPTION_MAY_BE_EMPTY | OPTION_SECRET },
	{ SECTION_API, "certificate_file", set_path, CONFIG(api_certificate),
	  .flags = OPTION_MAY_BE_EMPTY },
	{ SECTION_API, "key_file", set_path, CONFIG(api_key), .flags = OPTION_MAY_BE_EMPTY },
	{ SECTION_API, "pkeys", add_range, CONFIG(api_pkeys), .max = PKEY_DEFAULT - 1,
	  .flags = LIST },
	{ SECTION_API, "exclusive", set_bool, CONFIG(api_exclusive), .initial = "no" },
	{ SECTION_API, "max_requests_per_second", set_number, CONFIG(api_max_rate), "1000", 1,
	  .max = 1000000 },

	{ SECTION_GROUP, "ports", add_ports, offsetof(struct port_group, ports),
	  .flags = ANY_LIST },

	{ SECTION_PARTITION, "pkey", set_pkey, .offset = PARTITION(pkey) },
	{ SECTION_PARTITION, "full", add_member, .flags = ANY_LIST },
	{ SECTION_PARTITION, "limited", add_member, .flags = ANY_LIST },
	{ SECTION_PARTITION, "both", add_member, .flags = ANY_LIST },
	{ SECTION_PARTITION, "index0", set_bool, PARTITION(index0), .initial = "no" },
	{ SECTION_PARTITION, "ipoib", set_bool, PARTITION(ipoib), .initial = "yes" },
	{ SECTION_PARTITION, "ipoib_mtu", set_mtu, PARTITION(ipoib_mtu), .initial = "2048" },
	{ SECTION_PARTITION, "ipoib_rate", set_rate, PARTITION(ipoib_rate), .initial = "10G" },
	{ SECTION_PARTITION, "ipoib_sl", set_number, offsetof(struct partition_draft, ipoib_sl),
	  .max = SL_COUNT - 1 },

	{ SECTION_MULTICAST, "mgid", set_mgid, MULTICAST(mgid), .flags = OPTION_REQUIRED },
	{ SECTION_MULTICAST, "partition", set_partition, MULTICAST(pkey), .initial = "default" },
	{ SECTION_MULTICAST, "qkey", set_number, MULTICAST(qkey), "0x0b1b", .max = UINT32_MAX },
	{ SECTION_MULTICAST, "mtu", set_mtu, .offset = MULTICAST(mtu) },
	{ SECTION_MULTICAST, "rate", set_rate, .offset = MULTICAST(rate) },
	{ SECTION_MULTICAST, "sl", set_number, MULTICAST(sl), .max = SL_COUNT - 1 },
	{ SECTION_MULTICAST, "traffic_class", set_number, MULTICAST(traffic_class), "0",
	  .max = UINT8_MAX },
	{ SECTION_MULTICAST, "flow_label", set_number, MULTICAST(flow_label), "0", .max = 0xfffff },

	{ SECTION_CLASS, "sl", set_number, CLASS(sl), .max = SL_COUNT - 1,
	  .flags = OPTION_REQUIRED },
	{ SECTION_CLASS, "share", set_share, .offset = CLASS(share) },
	{ SECTION_CLASS, "priority", set_priority, CLASS(strict), .initial = "normal" },
	{ SECTION_CLASS, "mtu", set_mtu, .offset = CLASS(mtu) },
	{ SECTION_CLASS, "rate", set_rate, .offset = CLASS(rate) },
	{ SECTION_CLASS, "lifetime", set_lifetime, CLASS(lifetime), .max = ANY_LIFETIME },

	{ SECTION_RULE, "class", set_class, RULE(class_index), .flags = OPTION_REQUIRED },
	{ SECTION_RULE, "protocol", add_protocol, RULE(protocols), .flags = LIST },
	{ SECTION_RULE, "service_id", add_range, RULE(service_ids), .max = UINT64_MAX,
	  .flags = LIST },
	{ SECTION_RULE, "qos_class", add_range, RULE(qos_classes), .max = 0xfff, .flags = LIST },
	{ SECTION_RULE, "partition", add_partition, RULE(pkeys), .flags = LIST },
	{ SECTION_RULE, "source", add_port_criterion, RULE(source), .flags = LIST },
	{ SECTION_RULE, "destination", add_port_criterion, RULE(destination), .flags = LIST },
	{ SECTION_RULE, "endpoint", add_port_criterion, RULE(endpoint), .flags = LIST },

	{ SECTION_QOS, "sl2vl", add_sl2vl, RAW(sl2vl), .flags = OPTION_LIST },
	{ SECTION_QOS, "vlarb_high", add_arbitration, RAW(high), .flags = OPTION_LIST },
	{ SECTION_QOS, "vlarb_low", add_arbitration, RAW(low), .flags = OPTION_LIST },
	{ SECTION_QOS, "high_limit", set_number, RAW(high_limit), .max = UNLIMITED_HIGH_PRIORITY },

	{ SECTION_ROUTE, "prefix", set_remote_prefix, ROUTE(prefix), .flags = OPTION_REQUIRED },
	{ SECTION_ROUTE, "routers", add_router, .flags = OPTION_LIST | OPTION_REQUIRED },
	{ SECTION_ROUTE, "mtu", set_mtu, .offset = ROUTE(mtu) },
	{ SECTION_ROUTE, "rate", set_rate, .offset = ROUTE(rate) },
	{ SECTION_ROUTE, "lifetime", set_lifetime, ROUTE(lifetime), .max = ANY_LIFETIME },
};

const size_t config_option_count = ARRAY_SIZE(config_options);

static_assert(ARRAY_SIZE(config_options) <= MAX_OPTIONS, "raise MAX_OPTIONS");

uint64_t section_key(enum section_id id, const char *name)
{
	return hash_name(hash_mix(id + 1), name);
}
