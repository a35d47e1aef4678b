/* What to tell the operator of each option of opensm.conf that ibsmd.conf has no place for. */
#include <fnmatch.h>

#include "ctl/import/importer.h"

#define TO_THE_JOURNAL "ibsmd logs to standard error, for the journal; see [manager] log_level"
#define NO_TUNING "ibsmd's engines balance and order routes by themselves"
#define OWN_TIMING "a standby finds a dead master in seconds; see [manager] busy_master_timeout"
#define OWN_PACING "ibsmd paces SMPs for each device; see [smp] window"
#define SEE_HEALTH "ibsmd always polls counters; see [health] and ibsmctl health"
#define LINKS_UNTOUCHED "ibsmd leaves link speeds and widths as the devices have them"
#define NO_SHARP \
	"SHARP is not supported; aggregation nodes get routes, and collectives run on the hosts"
#define NO_VIRTUAL_PORTS \
	"virtual ports are not supported; only physical ports and alias GUIDs are managed"
#define NO_CONGESTION "congestion control is not supported; the devices keep their own settings"
#define NO_SUCH_KEYS "ibsmd sets no keys but M_Keys; the devices keep those that they have"
#define NO_CHOICE "ibsmd decides this by itself"

/* The first pattern that matches counts. */
static const struct {
	const char *pattern, *advice;
} advice[] = {
	{ "m_key_per_port", "ibsmd cannot work out NVIDIA's M_Keys, so it can manage no port that "
			    "has one; before the move, have OpenSM give all ports one M_Key" },
	{ "allowed_sm_guids", "ibsmd heeds every manager that has its keys" },
	{ "master_sm_priority", "ibsmd has one priority, which must be above this to take over" },
	{ "master_sm_lid", "give the manager's port its LID in [lids]" },
	{ "tenants_policy_*", "tenants are kept apart by partitions alone; see ibsmctl partition" },
	{ "sa_enhanced_trust_model", "ibsmd always limits what hosts may ask; see [sa]" },
	{ "sa_etm_*", "see [sa]" },
	{ "lmc_esp0", "each switch has one LID" },
	{ "max_op_vls_*", "[subnet] lanes holds for every port" },
	{ "qos_*max_vls", "see [subnet] lanes" },
	{ "qos_sw2sw_*", "trunks get the same tables as the other ports of a switch" },
	{ "force_link_*", LINKS_UNTOUCHED },
	{ "*mepi_*speeds", LINKS_UNTOUCHED },
	{ "part_enforce", "partitions are enforced in both directions" },
	{ "keep_pkey_indexes", "keys always keep their index" },
	{ "reassign_lids", "ports always keep their LIDs" },
	{ "force_heavy_sweep*", "see [manager] audit_interval" },
	{ "sweep_on_trap", "ibsmd always acts on traps" },
	{ "use_ucast_cache", NO_CHOICE },
	{ "connect_roots", NO_CHOICE },
	{ "use_mfttop", NO_CHOICE },
	{ "use_optimized_*", NO_CHOICE },
	{ "honor_guid2lid_file", "the LIDs of guid2lid go to [lids]" },
	{ "consolidate_ipv6_snm_req", "solicited-node groups share multicast LIDs anyway" },
	{ "port_prof*", NO_TUNING },
	{ "*_guid_file", NO_TUNING },
	{ "guid_routing_order*", NO_TUNING },
	{ "hop_weights_file", NO_TUNING },
	{ "port_search_ordering_file", NO_TUNING },
	{ "port_shifting", NO_TUNING },
	{ "*scatter*", NO_TUNING },
	{ "max_reverse_hops", NO_TUNING },
	{ "quasi_ftree_indexing", NO_TUNING },
	{ "do_mesh_analysis", NO_TUNING },
	{ "lash_start_vl", NO_TUNING },
	{ "nue_*", NO_TUNING },
	{ "updn_*", NO_TUNING },
	{ "dfp_*", NO_TUNING },
	{ "routing_flags", NO_TUNING },
	{ "avoid_throttled_links", "see ibsmctl health and ibsmctl drain" },
	{ "held_back_sw_file", "see ibsmctl drain" },
	{ "hm_*", "see [subnet] flap_hold, ibsmctl health and ibsmctl drain" },
	{ "topo_config_*", "see [health] expected_topology" },
	{ "lfts_file", "ibsmd adopts the tables that it finds on the switches" },
	{ "sa_db_*", "hosts are asked to register again" },
	{ "ignore_other_sm", "a subnet never has two masters" },
	{ "sminfo_polling_timeout", OWN_TIMING },
	{ "polling_retry_number", OWN_TIMING },
	{ "max_wire_smps2", OWN_PACING },
	{ "max_smps_timeout", OWN_PACING },
	{ "long_transaction_timeout", OWN_PACING },
	{ "single_thread", "see [routing] threads" },
	{ "daemon", "ibsmd stays in the foreground, under systemd" },
	{ "babbling_port_policy", "see [subnet] flap_hold" },
	{ "*mcgroup_*validation", "every join is validated" },
	{ "fsync_high_avail_files", "state is always stored durably" },
	{ "perfmgr*", SEE_HEALTH },
	{ "event_*", "see ibsmctl events" },
	{ "log_*", TO_THE_JOURNAL },
	{ "*log_fl*", TO_THE_JOURNAL },
	{ "accum_log_file", TO_THE_JOURNAL },
	{ "dump_files_dir", "see ibsmctl topology" },
	{ "disable_multicast", "multicast is always on" },
	{ "console*", "see ibsmctl(8)" },
	{ "*_key_enable", NO_SUCH_KEYS },
	{ "key_mgr_seed", NO_SUCH_KEYS },
	{ "*congestion_control*", NO_CONGESTION },
	{ "cc_*", NO_CONGESTION },
	{ "virt_*", NO_VIRTUAL_PORTS },
	{ "sharp_*", NO_SHARP },
	{ "ar_*", NO_ADAPTIVE },
	{ "*_ar_*", NO_ADAPTIVE },
	{ "adv_routing_engine", NO_ADAPTIVE },
	{ "hbf_*", NO_ADAPTIVE },
	{ "pfrn_*", NO_ADAPTIVE },
	{ "shield_mode", NO_ADAPTIVE },
};

const char *opensm_advice(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(advice); i++)
		if (!fnmatch(advice[i].pattern, key, 0))
			return advice[i].advice;
	return opensm_default(key, true) ? NULL : "the import does not know this option";
}
