/*
 * Ports that must be looked at again later, and the reason for each that is out of service. A
 * fault is logged once, and retried with a growing back-off.
 */
#pragma once

#include "sm/subnet/core.h"

enum port_fault {
	FAULT_NONE,
	FAULT_SILENT,	/* its far end does not answer */
	FAULT_NONSENSE, /* or gives an invalid NodeInfo */
	FAULT_DUPLICATE,
	FAULT_PLANES,
	FAULT_SWITCH_FOR_HOST,
	FAULT_TOO_FAR,
	FAULT_TOO_MANY,
	FAULT_FAR_END_GIVEN_UP,
	FAULT_GIVEN_UP,
	FAULT_LOCKED,
};

struct port_faults *faults_create(const struct core *core,
				  void (*retry)(void *context, uint32_t port), void *context);
void faults_destroy(struct port_faults *faults);

enum port_fault faults_kind(struct port_faults *faults, uint32_t port);

/* Since the port last worked. */
unsigned faults_failures(struct port_faults *faults, uint32_t port);

/* Counts a failure and plans a retry. True once it has happened too often to be chance. */
bool faults_count(struct port_faults *faults, uint32_t port);

/* Counts a first failure, for which the caller will see to the retry. */
void faults_count_first(struct port_faults *faults, uint32_t port);

/* Logs why the port is out of service, unless that is known already. */
PRINTF_LIKE(4, 5)
void faults_report(struct port_faults *faults, uint32_t port, enum port_fault kind,
		   const char *format, ...);

/* The same for a fault that the log has told of in other words. */
void faults_mark(struct port_faults *faults, uint32_t port, enum port_fault kind);
void faults_clear(struct port_faults *faults, uint32_t port);

/*
 * Both ends of the port's link have been read: notes whether it is live with another MTU or other
 * VLs at each end. Only retraining the link can mend that.
 */
void faults_check_link(struct port_faults *faults, uint32_t port);
bool faults_link_is_mismatched(struct port_faults *faults, uint32_t port);

/*
 * No link is made to a port in quarantine. That lasts for a time that doubles while it keeps
 * happening. Returns whether this is the first time lately.
 */
bool faults_quarantine(struct port_faults *faults, uint32_t port);
bool faults_in_quarantine(struct port_faults *faults, uint32_t port);

/* Whether some port waits for a retry that may well succeed. */
bool faults_are_undecided(const struct port_faults *faults);

/*
 * Whether a link that carries traffic has failed its first probe, and so may hide a master; or is
 * silent while we wait for the leases of ports to end.
 */
bool faults_hide_running_part(const struct port_faults *faults);
