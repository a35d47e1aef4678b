/* ibsmd.conf: parsed whole into an immutable value, which is then put in force or thrown away. */
#pragma once

#include "config/prefix_routes.h"
#include "mad/engine.h"
#include "qos/policy.h"
#include "routing/plan.h"

enum {
	SECRET_SIZE = 32,
	USUAL_SM_KEY = 1,
	MAX_M_KEYS = 8
};

/* One line of the M_Key file. */
struct m_key_source {
	bool fixed;		     /* the first 8 bytes, big-endian, are the key of every port */
	uint8_t secret[SECRET_SIZE]; /* otherwise each port's key is derived from this */
};

/* What follows from [security], the partitions and what is stored: see sm/state/keyring.h. */
struct keyring {
	struct m_key_source sources[MAX_M_KEYS]; /* the first is set, and each admits a manager */
	uint32_t count;
	unsigned level; /* of protection, for a port that has a key */
	uint64_t sm_key;
	bool protects;	 /* a master must have a secret, and make one if need be */
	bool is_guarded; /* that has been done, so a manager without it counts for nothing */
};

/* One line of the API's credentials_file. */
struct api_user {
	char name[64];
	uint8_t digest[32]; /* of its secret */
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
	bool enable_fdr10;

	/* [smp] */
	struct mad_pacing pacing;

	/* [routing] */
	struct routing_options routing;
	bool rebalance;
	usec_t rebalance_after; /* how long the fabric must have been quiet */

	/* [security] */
	uint64_t sm_key;
	uint64_t sa_key;		 /* 0 if no one is trusted */
	VEC(struct m_key_source) m_keys; /* the lines of m_key_file */
	usec_t m_key_lease;
	unsigned m_key_protection; /* NONE if it is not given */
	bool protect;
	bool has_sm_key;
	bool enforce_partitions; /* see partitions_enforced() */

	/* [sa] */
	unsigned max_rate; /* the SA's code; 0 for no cap */
	unsigned max_groups_per_port;
	unsigned max_services_per_port;
	unsigned max_subscriptions_per_port;
	size_t max_reply_size;
	bool allow_proxy_joins;

	/* [health] */
	bool hold_out;		 /* of trunks whose errors keep rising */
	usec_t counter_interval; /* 0 for never */
	char *expected_topology; /* a path, or NULL */

	/* [http] */
	char *http_listen; /* a port, on loopback, or an address and port; NULL for off */
	char *http_hosts;  /* more names to answer to, separated by spaces; or NULL */

	/* [api] */
	char *api_listen; /* as http_listen */
	VEC(struct api_user) api_users;
	char *api_certificate, *api_key; /* paths; both NULL without TLS */
	range_vec api_pkeys;		 /* none stands for all */
	unsigned api_max_rate;		 /* requests a second, for each user */
	bool api_exclusive;

	/* [lids] */
	VEC(struct pinned_lid) pinned_lids;

	/* [route NAME], in the order of the file */
	VEC(struct prefix_route) routes;

	struct keyring keyring;		     /* the manager fills it in */
	struct qos_policy *qos;		     /* never NULL */
	struct partition_policy *partitions; /* never NULL */
	uint64_t settings_digest;	     /* see config_digest() */
	char *listing;	/* a line for each setting, with no secret in it; NULL in a copy */
	bool from_file; /* the file existed */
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

/* The API user with this secret, and this name unless it is NULL; or NULL. */
const struct api_user *config_find_user(const struct config *config, const char *name,
					const char *secret);
