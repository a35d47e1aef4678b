/*
 * Notices, and the Reports that carry them to subscribers.
 *
 * Notices go into one ring, which each subscriber reads at its own pace, a Report at a time. A slow
 * one thus costs no memory and holds one place; it loses the notices that the ring has lapped.
 */
#pragma once

#include "sm/sa/registry.h"

enum {
	NOTICE_SIZE = 80,
	NOTICE_RING_SIZE = 4096,
	MAX_REPORTS_IN_FLIGHT = 16, /* recent kernels hold any more back */
	MAX_UNANSWERED_REPORTS = 4, /* in a row; then the subscriber is taken to be gone */
};

/* InformInfo, which says what a subscription is for. */
struct inform_info {
	uint8_t gid[GID_SIZE];
	uint8_t first_lid[2], last_lid[2];
	uint8_t reserved[2];
	uint8_t is_generic;
	uint8_t subscribe;
	uint8_t type[2];
	uint8_t number[2];	 /* of the trap, or the vendor's device */
	uint8_t qpn_response[4]; /* 24 bits of QPN, then RespTimeValue */
	uint8_t producer[4];	 /* 24 bits of producer type, or of vendor */
};

/* One queue pair of a port. */
struct subscriber {
	struct sa *sa;
	struct sa_client *client;
	struct mad_address address;
	bool trusted;
	VEC(struct inform_info) subscriptions;

	uint32_t index; /* in reports.subscribers */
	uint64_t next;	/* the number of the first notice that it has not been through */
	uint32_t tid;	/* of the Report in flight, while 'deadline' is set */
	struct timer deadline;
	unsigned unanswered;
};

struct reports *reports_create(struct sa *sa);
void reports_clear(struct sa *sa);

/* One that has no subscriptions yet, and will be told only of what happens from now on. */
struct subscriber *reports_add_subscriber(struct sa *sa, struct sa_client *client);
void reports_remove_subscriber(struct subscriber *subscriber);
void reports_drop_port(struct sa_client *client);

/* Traps 64 and 65, for a port's own GUID or an alias; 66 and 67; and a trap from the subnet. */
void reports_announce_port(struct sa *sa, uint16_t trap, uint32_t port, uint64_t guid);
void reports_announce_group(struct sa *sa, uint16_t trap, const struct sa_group *group);
void reports_forward_trap(struct sa *sa, uint32_t port, const uint8_t *notice);

/* Takes a ReportResp, or a Report that has expired. */
void reports_receive(struct sa *sa, const struct mad_packet *packet);
