/* The other subnet managers: the ports that have IsSM, and what each says when it is asked. */
#pragma once

#include "sm/discovery/discovery.h"
#include "sm/election/peer.h"

/* It keeps 'list', which anyone may read, and asks discovery to read the ports of managers. */
struct peers *peers_create(struct discovery *discovery, sm_peer_vec *list);

/* Cancels its questions. The list stays as it is. */
void peers_destroy(struct peers *peers);

const sm_peer_vec *peers_list(const struct peers *peers);
const struct sm_peer *peers_find(const struct peers *peers, uint64_t guid);

/* An end port has been read, or its link has changed. */
void peers_note_port(struct peers *peers, uint32_t port);

/* There may be a manager at or beyond this port, which can be NONE. */
void peers_hint(struct peers *peers, uint32_t port);

/* Asks all that have been answering. Rounds and elections wait for that. False if there is none. */
bool peers_call_roll(struct peers *peers);

/* Unless it is being asked already. If it is silent, its port is asked whether it is still held. */
void peers_ask(struct peers *peers, const struct sm_peer *peer);

/* It does not answer, but its own port names it as master: it is probably just busy. */
bool peers_is_busy_master(const struct peers *peers, const struct sm_peer *peer);

/* False for one that must never be stood by to, since it cannot prove our secret. */
bool peers_may_lead(const struct peers *peers, const struct sm_peer *peer);

/* Since peers_create(): whether any was met, and whether one has stopped being master. */
bool peers_met_any(const struct peers *peers);
bool peers_master_has_left(const struct peers *peers);

/* False unless there is a manager with another key. */
bool peers_describe_foreign(const struct peers *peers, struct error *alarm);
