/*
 * The subnet administrator: paths, multicast and records for hosts, while we are master.
 *
 * It observes the manager, and tells it the members of each tree and the alias GUIDs of each port.
 * The rest of this header only reads, for the control socket and the metrics.
 */
#pragma once

#include "qos/classify.h"
#include "sm/sm.h"

enum {
	GID_SIZE = 16
};

struct sa *sa_create(struct sm *sm);
void sa_destroy(struct sa *sa);

struct sa_stats {
	/* Since the start. */
	uint64_t requests;
	uint64_t refused;      /* answered with an error status */
	uint64_t dropped;      /* unanswered: malformed, wrong key, stale, or the queue was full */
	uint64_t path_records; /* sent */
	uint64_t joins, leaves;
	uint64_t joins_without_group; /* refused, since they could not create it */
	uint64_t reports, reports_lost;

	/* Now. */
	uint32_t queued; /* requests not yet answered */
	uint32_t groups, mlids;
	uint32_t services, subscriptions, aliases;
};

void sa_get_stats(const struct sa *sa, struct sa_stats *stats);

/* Whether every request is answered, and every multicast table written. */
bool sa_is_idle(const struct sa *sa);

/* MCMemberRecord.JoinState */
enum {
	JOIN_FULL = 1,
	JOIN_NON_MEMBER = 2,
	JOIN_SEND_ONLY = 4,
	JOIN_SEND_ONLY_FULL = 8,
};

struct sa_member {
	uint64_t guid;	    /* the GUID that joined: the port's own, or an alias of it */
	uint64_t port_guid; /* look it up in the fabric's port_by_guid */
	uint8_t join_state;
};

struct sa_group {
	uint8_t mgid[GID_SIZE];
	uint32_t qkey;
	uint32_t flow_label;
	uint16_t mlid;
	uint16_t pkey;
	uint8_t mtu;	  /* enum mtu_code */
	uint8_t rate;	  /* the SA's code */
	uint8_t lifetime; /* a lifetime code */
	uint8_t sl;
	uint8_t traffic_class;
	uint8_t hop_limit;
	bool standing; /* from the configuration: it exists with no members too */
	VEC(struct sa_member) members;
};

/* The groups, in no order; NULL past the last. Index and pointer last until the loop runs again. */
const struct sa_group *sa_group_at(const struct sa *sa, uint32_t index);

/* How many members of groups this configuration would make join again, on new terms. */
uint32_t sa_count_rejoins(const struct sa *sa, const struct config *config);

/* A GID as text: "ff12:401b:ffff::ffff:ffff". */
struct label sa_gid_text(const uint8_t *gid);

struct sa_path {
	uint16_t slid, dlid;
	uint16_t pkey;
	uint8_t sl;
	uint8_t mtu;	  /* enum mtu_code */
	uint8_t rate;	  /* the SA's code */
	uint8_t lifetime; /* a lifetime code */
	bool reversible;
	struct traffic_terms terms;		 /* the class, and the rule that chose it */
	struct route route;			 /* in the view's fabric */
	const struct prefix_route *prefix_route; /* if it goes on to another subnet; or NULL */
};

/*
 * The path that the source would be told if it asked for one to the destination. Of 'traffic' it
 * reads the ports and whichever of the service ID, QoS class and P_Key are flagged as given.
 */
bool sa_find_path(struct sa *sa, const struct traffic *traffic, struct sa_path *path,
		  struct error *error);

/* The same, to a GID in another subnet. It makes the router traffic->destination. */
bool sa_find_remote_path(struct sa *sa, struct traffic *traffic, const uint8_t *gid,
			 struct sa_path *path, struct error *error);

/* Whether a GID has this subnet's prefix; and the port that is up with it, or NONE. */
bool sa_is_local_gid(const struct sa *sa, const uint8_t *gid);
uint32_t sa_port_of_gid(const struct sa *sa, const uint8_t *gid);
