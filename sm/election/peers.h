/* The other subnet managers: the ports that have IsSM, and what each says when it is asked. */
#pragma once

#include "sm/sm.h"

struct manager;

struct peers {
	struct mad_client prompt_asker; /* counts as discovery */
	struct mad_client asker;
	bool any_met; /* ever */

	/* Since discovery began. */
	bool master_left; /* one that was master has gone, or is master no more */
	bool others_discovered;
};

void peers_init(struct manager *m);
void peers_halt(struct manager *m);

/* An end port has been read, or has left. */
void peers_note_port(struct manager *m, uint32_t port);

/* There may be a manager at or beyond this port, which can be NONE. */
void peers_hint(struct manager *m, uint32_t port);

/* Asks all that have been answering, as part of discovery, so that a decision waits for them. */
void peers_roll_call(struct manager *m);

/* Unless it is being asked already. If it is silent, its port is asked whether it is still held. */
void peers_ask(struct manager *m, struct sm_peer *peer);

struct sm_peer *peers_find(struct manager *m, uint64_t guid);
uint64_t peer_guid(struct manager *m, const struct sm_peer *peer);

/* It does not answer, but its own port names it as master: it is probably just busy. */
bool peer_is_busy_master(struct manager *m, const struct sm_peer *peer);

/* False unless there is a manager with another key. */
bool peers_describe_stranger(struct manager *m, struct error *alarm);
