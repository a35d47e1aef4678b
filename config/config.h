/* ibsmd.conf: parsed whole into an immutable value, which is then put in force or thrown away. */
#pragma once

#include "mad/engine.h"
#include "routing/plan.h"

enum {
	SECRET_SIZE = 32,
	MAX_M_KEYS = 8
};

/* One line of the M_Key file. */
struct m_key_source {
	bool fixed;		     /* the first 8 bytes, big-endian, are the key of every port */
	uint8_t secret[SECRET_SIZE]; /* otherwise each port's key is derived from this */
};

struct pinned_lid {
	uint64_t guid;
	uint16_t lid;
};

struct config {
	/* [manager] */
	char *port; /* a port GUID, "mlx5_0" or "mlx5_0:1"; NULL for the first with a link */
	unsigned priority;
	int log_level;
	char *node_name_map;   /* a path, or NULL */
	usec_t sweep_interval; /* between polls of each switch for lost traps; 0 for never */
	usec_t audit_interval; /* to compare the whole fabric with what we believe; 0 for never */
	usec_t busy_master_timeout; /* for a master that holds its port but does not answer */

	/* [subnet]: lifetimes and the MTU are wire codes here */
	uint64_t prefix;
	unsigned lmc;
	unsigned sm_sl;
	unsigned max_mtu;
	unsigned max_vls;
	unsigned subnet_timeout;
	unsigned switch_lifetime;
	unsigned head_of_queue_lifetime;
	unsigned host_head_of_queue_lifetime;
	usec_t flap_hold; /* how long a flapping link is first held out; 0 for never */

	/* [smp] */
	struct mad_pacing pacing;

	/* [routing] */
	struct routing_options routing;
	bool rebalance;
	usec_t rebalance_after; /* how long the fabric must have been quiet */

	/* [security] */
	uint64_t sm_key;
	uint64_t sa_key;		 /* 0 if no one is trusted */
	VEC(struct m_key_source) m_keys; /* from m_key_file: the first is set, all are tried */
	usec_t m_key_lease;
	bool enforce_partitions; /* see partitions_enforced() */

	/* [sa] */
	unsigned max_rate; /* the SA's code; 0 for no cap */
	unsigned max_groups_per_port;
	unsigned max_services_per_port;
	unsigned max_subscriptions_per_port;
	size_t max_reply_size;
	bool allow_proxy_joins;

	/* [health] */
	usec_t counter_interval; /* 0 for never */
	char *expected_topology; /* a path, or NULL */

	/* [http] */
	char *http_listen; /* a port, on loopback, or an address and port; NULL for off */
	char *http_hosts;  /* more names to answer to, separated by spaces; or NULL */

	/* [lids] */
	VEC(struct pinned_lid) pinned_lids;

	struct qos_policy *qos;		     /* never NULL */
	struct partition_policy *partitions; /* never NULL */
	uint64_t settings_digest;	     /* see config_digest() */
	bool from_file;			     /* the file existed */
};

/* A value from the command line, which wins over the file: { "routing", "engine", "minhop" }. */
struct config_override {
	const char *section;
	const char *key;
	const char *value;
};

/* Where a configuration comes from, at start and at each reload. */
struct config_source {
	const char *path;
	bool optional; /* an absent file counts as empty */
	const struct config_override *overrides;
	size_t override_count;
};

/* Each returns NULL, with file and line in the error, unless all of it is good. */
struct config *config_load(const struct config_source *source, struct error *error);
struct config *config_parse(const char *text, const char *name, struct error *error);

/* Of all that bears on the fabric, and so should be the same for each of its managers. */
uint64_t config_digest(const struct config *config);

struct config *config_copy(const struct config *config);
void config_free(struct config *config);

/* A path that 'file' names: a relative one starts from its folder. A string to free(). */
char *config_path_beside(const char *file, const char *path);
