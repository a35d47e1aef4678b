/*
 * Reading ports, and probing what is cabled to them. Each reply updates the subnet and asks for
 * whatever it shows to be missing, so one read of our own port finds the whole fabric, and one
 * read of a changed port finds just the change. Each link is probed from one end only.
 */
#pragma once

#include "mad/retry.h"

struct manager;

enum urgency {
	PROMPTLY, /* a round waits for the answer */
	AT_LEISURE,
	URGENCY_COUNT,
};

/* A leisurely read can be queued for long, so it neither stands for a prompt one nor bars it. */
struct port_reading {
	bool fresh;	   /* its PortInfo has been read since its link last changed */
	bool armed_lately; /* since its switch last showed that no link had changed */
	bool contradicted; /* the last probe did not find the known peer */
	bool lost_unseen;  /* its last link had come up again before we saw that it went down */
	bool identified;   /* NodeInfo has just shown that SMPs for it do reach it */
	bool in_flight[URGENCY_COUNT];
	bool again[URGENCY_COUNT]; /* the read in flight may be out of date */
	bool probing[URGENCY_COUNT];
	uint8_t version; /* counts what may overtake a read: Sets, and prompt reads */
	struct retry retry;
	struct retry identity_retry;
};

struct discovery {
	struct mad_client prompt;
	struct mad_client leisurely;
};

void discover_init(struct manager *m);
void discover_halt(struct manager *m);

/* Begins at our own port, in an empty subnet. */
void discover_start(struct manager *m);

void discover_port(struct manager *m, uint32_t port, enum urgency urgency);
void discover_probe(struct manager *m, uint32_t port, enum urgency urgency);
void discover_description(struct manager *m, uint32_t port, enum urgency urgency);

/* Learns what is not yet known about the far end of a link that was just found. */
void discover_far_end(struct manager *m, uint32_t port);

/* Takes in a PortInfo from a Get or a Set. False if it cannot be used. */
bool discover_note_port(struct manager *m, const struct mad_request *request, const uint8_t *info);

/* An SMP to the port was lost: tries another way, and checks the one that failed. */
void discover_suspect_path(struct manager *m, uint32_t port);

/*
 * For a job that was given up: if it was for losses, and the node has answered nothing else in
 * that time, gives up the node (of an adapter, this port) and returns true.
 */
bool discover_give_up_if_silent(struct manager *m, uint32_t port, struct retry *retry,
				enum mad_outcome outcome);

/* Reads that a round should wait for, of any module. */
uint32_t discover_pending(const struct manager *m);
