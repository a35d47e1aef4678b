/*
 * Managers running in the lab, for tests:
 *
 *	struct testbed *bed = testbed_create("fat2,radix=4", seed);
 *	struct testbed_manager *manager = testbed_start(bed, "host0", "[subnet]\nlmc = 1\n");
 *
 *	testbed_settle(bed);
 *	lab_unplug(bed->lab, testbed_port(bed, "leaf0:3"));
 *	testbed_settle(bed);
 *	testbed_destroy(bed);
 *
 * A function with no error to fill prints what went wrong, with the logs, and exits. With
 * IBSM_TEST_LOG=1 in the environment, logs are printed as they come; with 2, every MAD is too.
 */
#pragma once

#include "lab/device/faults.h"
#include "lab/host.h"
#include "lab/judge.h"
#include "sm/sa/sa.h"

struct testbed_manager {
	struct testbed *bed;
	struct lab_host *host;
	struct sm *sm; /* NULL while it is not running */
	struct sa *sa; /* if the testbed is 'with_sa' */
	void *extra;   /* the test's own */
};

struct testbed {
	struct lab *lab;
	VEC(struct testbed_manager *) managers;
	unsigned allow; /* for lab_judge() */
	bool with_sa;	/* managers that start from now on get a subnet administrator */

	/* Optional: for building on a manager once it is made, and undoing that before it goes. */
	void (*attach)(struct testbed_manager *manager);
	void (*detach)(struct testbed_manager *manager);
};

struct testbed *testbed_create(const char *topology, uint64_t seed);

/* Fails the test if the lab has recorded a violation. */
void testbed_destroy(struct testbed *bed);

/* As lab_find_port() and lab_find_node(), but the name must exist. */
uint32_t testbed_port(struct testbed *bed, const char *name);
uint32_t testbed_node(struct testbed *bed, const char *name);

/* Starts a manager from the text of an ibsmd.conf. A port's disk and log last between runs. */
struct testbed_manager *testbed_start(struct testbed *bed, const char *port, const char *config);

/* The first running master, or NULL. */
struct testbed_manager *testbed_master(struct testbed *bed);

/*
 * Whether all is well: no violation, every manager either a converged master whose fabric passes
 * lab_judge() or the standby of one. A manager that is cut off is left out, but one must be left.
 */
bool testbed_is_settled(struct testbed *bed, struct error *error);

/* Runs the lab until then. testbed_settle() allows a minute. */
bool testbed_try_settle(struct testbed *bed, usec_t patience, struct error *error);
void testbed_settle(struct testbed *bed);

/* Prints the violations, and the end of each log, on standard error. */
void testbed_explain(struct testbed *bed);

/* The machine at a port, whether or not a manager has run there. */
struct testbed_manager *manager_at(struct testbed *bed, uint32_t port);

/* Each starts it as the daemon does, from a configuration as its file gives it, and the disk. */
bool manager_try_start(struct testbed_manager *manager, struct config *config, struct error *error);
void manager_start(struct testbed_manager *manager, struct config *config);
void manager_kill(struct testbed_manager *manager);

/* Copies the state file "secret" from another manager, as an operator does for a standby. */
void manager_enrol(struct testbed_manager *manager);

/* Whether its own port is down or silent, or the node at the far end is silent. */
bool manager_is_cut_off(const struct testbed_manager *manager);

/* A clean stop, which runs the lab until the manager has retired. */
void manager_stop(struct testbed_manager *manager);
