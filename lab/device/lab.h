/*
 * The lab: a simulated fabric that refuses what hardware refuses, on a virtual clock.
 *
 * It exchanges wire bytes only, and shares no logic with the manager. Whatever a manager does
 * wrong is recorded as a violation. A seed replays a whole run.
 *
 *	faults.h    what can go wrong			client.h  a test's own MADs
 *	flaws.h     firmware that is not perfect	kernel.h  the umad devices
 *	delivery.h  where data goes			driver.h  a host outside the lab
 *
 * Built on these, in lab/: host.h is a machine for a manager to run on, judge.h says whether the
 * fabric works, command.h takes faults in words, and guest/ makes a real kernel a port's host.
 *
 * Nodes and ports have the indices of lab->fabric. Tests may read everything here.
 */
#pragma once

#include <sys/queue.h>

#include "fabric/fabric.h"
#include "util/hash.h"
#include "util/timer.h"

enum {
	LAB_MAD_SIZE = 256,
	LAB_SMP_DATA_SIZE = 64,
	LAB_NO_ROUTE = 0xff,
	LAB_MAX_VIOLATIONS = 1000, /* that are kept; all are counted */
};

struct lab_options {
	uint64_t seed;
	usec_t smp_time;     /* that an agent takes for each SMP */
	usec_t hop_time;     /* that a packet takes for each link */
	unsigned vl15_queue; /* SMPs that an agent can hold; 0 for any number */
	bool quirks;	     /* some switches have hides_speeds, and some wild_top */
};

#define LAB_DEFAULT_OPTIONS \
	((struct lab_options){ .smp_time = 50, .hop_time = 1, .vl15_queue = 4, .quirks = true })

/* What a node can do. A test may change it before a manager has looked. */
struct lab_hardware {
	uint16_t lft_capacity;
	uint16_t mft_capacity;
	uint16_t pkey_capacity;	       /* of an end port */
	uint16_t enforcement_capacity; /* P_Keys of a switch's other ports */
	uint16_t vlarb_capacity;       /* of each of the two tables */
	uint16_t mtu;		       /* a wire code */
	uint16_t vls;		       /* a wire code */
	uint16_t optimized_sl2vl;      /* this and the rest are 0 or 1 */
	uint16_t hides_speeds;	       /* unless the PortInfo modifier has bit 31 */
	uint16_t wild_top;	       /* LinearFDBTop reads as 0xffff until it is set */
	uint16_t extended_counters;
	uint16_t multicast_top;
	uint16_t stateless_port0; /* a base port 0 shows PortState 0 */
	uint16_t fdr10_off;	  /* from power-on, until a manager enables it */
};

enum lab_port_state {
	LAB_DOWN = 1,
	LAB_INIT,
	LAB_ARMED,
	LAB_ACTIVE,
};

/* What a manager sets on a port. All of it is lost with the power. */
struct lab_settings {
	uint64_t m_key, prefix;
	usec_t lease_ends; /* 0 unless an M_Key violation has started the lease */
	uint16_t lid, sm_lid, lease_period;
	uint16_t m_key_violations, p_key_violations;
	uint8_t lmc, sm_sl, protection;
	uint8_t mtu, vls; /* wire codes; 0 until set */
	uint8_t enforcement, lifetimes, vl_high_limit, subnet_timeout, thresholds; /* wire bytes */
	uint8_t width_enabled, speed_enabled, extended_enabled;			   /* 0 for all */
	bool sleeps, disabled, fdr10_off;

	/* Each is NULL until written: use lab_read(), or lab_pkey(). */
	uint16_t *pkeys;
	uint8_t *sl2vl, *vlarb, *guids;
};

struct lab_port {
	struct lab_settings set;
	uint8_t state;	       /* enum lab_port_state */
	bool unplugged;	       /* the same at both ends */
	struct link_rate rate; /* as trained; lab->fabric has the best that the port can do */
	bool fdr10_was_off;    /* at this end, when the link last trained */
	usec_t excused_until;  /* a manager may not have heard yet that the link changed */
	uint32_t reregistrations;
	struct lab_counters *counters;
	struct lab_traps *traps;
	LIST_HEAD(, lab_file) files;
	LIST_HEAD(, lab_client) clients;
	struct lab_driver *driver; /* or NULL */
	bool is_sm;
};

struct lab_node {
	struct lab_hardware hardware;
	uint64_t guid_shift; /* added to its node and port GUIDs, to make it another's twin */
	uint8_t description[DESCRIPTION_LENGTH];
	uint8_t best_speed;
	bool off, silent;
	bool has_planes; /* all its ports show the GUID of port 1 */
	struct lab_flaw *flaws;
	uint32_t flaw_count;
	unsigned queued; /* SMPs at its agent */
	usec_t busy_until;
};

struct lab_switch {
	uint32_t node;
	uint16_t top, multicast_top;
	uint8_t lifetime;
	bool state_changed, top_set;
	uint16_t *mft;
	uint32_t next[UINT8_MAX + 1]; /* the switch that each port sends data to, or NONE */
};

/* The share of packets that meet each fate. A test may change them at any time. */
struct lab_noise {
	double loss;	  /* of SMPs, half of it on the way back */
	double late;	  /* replies that take up to two seconds */
	double duplicate; /* replies */
	double malformed; /* replies with a wrong header */
	double lies;	  /* replies with a wrong byte of data */
	double trap_loss;
	double gmp_loss;	/* of SA and PerfMgt MADs */
	double reregister_loss; /* ClientReregister is accepted, but the host is not told */
};

/* A test may zero these at any time. */
struct lab_stats {
	uint64_t smps; /* requests sent, retries included */
	uint64_t sets; /* that reached an agent; so too the next three */
	uint64_t lft_writes, mft_writes, port_writes;
	uint64_t routes_changed; /* entries that led somewhere, and now lead elsewhere */
	uint64_t gmps, traps, vl15_drops, m_key_refusals, reregistrations;
	uint64_t flaws_met; /* requests that a flaw turned away */
	usec_t last_fault, last_lft_write, last_activation;
};

enum lab_violation_kind {
	LAB_ILLEGAL_SET,
	LAB_FORWARDING_LOOP,
	LAB_CREDIT_LOOP,
	LAB_ROUTE_INTERRUPTED,
	LAB_LIVE_LINK_CHANGED, /* its MTU or its VLs */
	LAB_LINK_MISMATCHED,   /* made Active with an MTU or VLs unlike the other end's */
	LAB_PKEY_MOVED,
	LAB_VIOLATION_KINDS
};

struct lab_violation {
	enum lab_violation_kind kind;
	uint32_t port;		/* for a loop, one by which the LID leaves a switch on it */
	uint16_t lid;		/* of a loop, or of a route that was interrupted */
	const index_vec *cycle; /* the ports of a credit loop */
};

/* A test's eyes on the lab. Embed one; the callbacks use container_of(). */
struct lab_watcher {
	/* A MAD has left an end port, and will arrive at 'to'. */
	void (*sent)(struct lab_watcher *watcher, uint32_t from, uint32_t to, const uint8_t *mad);
	/* Asked while the fabric still shows the violation. If true, it is not recorded. */
	bool (*excuses)(struct lab_watcher *watcher, const struct lab_violation *violation);
};

/* The working routes that a write must not interrupt. */
enum lab_watch {
	LAB_WATCH_NONE,
	LAB_WATCH_HOSTS, /* from one host to another */
	LAB_WATCH_ALL,
};

struct lab {
	struct fabric fabric; /* the nodes, and the cables whether or not they work */
	struct lab_options options;
	struct lab_node *nodes;
	struct lab_port *ports;
	struct lab_switch *switches;
	struct lab_forwarding *forwarding;
	struct lab_credit *credit;

	usec_t now;
	struct timer_queue timers;
	struct rng rng;
	uint32_t last_tid;

	struct lab_noise noise;
	enum lab_watch watch_routes;
	bool allow_credit_loops;
	bool trace;		     /* print each MAD that is sent, on standard error */
	struct lab_watcher *watcher; /* or NULL */
	struct lab_stats stats;
	VEC(char *) violations;
	uint64_t violation_count; /* read it through lab_violations() */
};

/*
 * Powers on the fabric of a topology file or a generator's description: links are in Init, and
 * tables hold garbage. NULL if it cannot be loaded.
 */
struct lab *lab_load(const char *source, const struct lab_options *options, struct error *error);

/* Destroy hosts, clients and files first. */
void lab_destroy(struct lab *lab);

/* Runs what is due at the next moment, unless that is after 'deadline': then it returns false. */
bool lab_step(struct lab *lab, usec_t deadline);
void lab_run(struct lab *lab, usec_t duration);

/* How many there have been. lab->violations then has the first of them, in words. */
uint64_t lab_violations(struct lab *lab);
void lab_forget_violations(struct lab *lab);

/* One word, such as "forwarding-loop". */
const char *lab_violation_name(enum lab_violation_kind kind);

/* By description, its first word, or GUID. NONE if there is no such node, or several. */
uint32_t lab_find_node(const struct lab *lab, const char *name);

/* "leaf3:7", or a node alone for its first end port that has a cable. NONE if there is none. */
uint32_t lab_find_port(const struct lab *lab, const char *name);

/* What a Get arriving at this port would return, with no M_Key check. Returns the MAD status. */
uint16_t lab_read(struct lab *lab, uint32_t port, uint16_t attribute, uint32_t modifier,
		  uint8_t data[LAB_SMP_DATA_SIZE]);

/* The port on which a switch sends a LID, or LAB_NO_ROUTE. */
uint8_t lab_route(struct lab *lab, uint32_t node, uint16_t lid);

/* Whether a switch copies a multicast LID to the port with this number. */
bool lab_multicast_route(const struct lab *lab, uint32_t node, uint16_t mlid, unsigned number);

/* Takes a switch's port out of every multicast tree, behind the manager's back. */
void lab_cut_multicast(struct lab *lab, uint32_t port);

/* An entry of a port's P_Key table; 0 past its end. */
uint16_t lab_pkey(const struct lab *lab, uint32_t port, unsigned index);

static inline uint16_t lab_lid(const struct lab *lab, uint32_t port)
{
	return lab->ports[fabric_end_port(&lab->fabric, port)].set.lid;
}

static inline uint64_t lab_port_guid(const struct lab *lab, uint32_t port)
{
	const struct port *end = &lab->fabric.ports.at[fabric_end_port(&lab->fabric, port)];

	if (lab->nodes[end->node].has_planes)
		end = &lab->fabric.ports.at[fabric_port(&lab->fabric, end->node, 1)];
	return end->guid + lab->nodes[end->node].guid_shift;
}
